"""Plain numeric columns, and indicators of missing values. Both come in bulk: there may be 10⁶."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from betaboost.data.table import Table
from betaboost.data.variables import missing_label
from betaboost.engine.learners import Learners, Lines
from betaboost.terms.basis import Basis, Style

_VALUES_PER_READ = 2**21


@dataclass(frozen=True, eq=False)
class Linear(Basis):
    names: tuple[str, ...]
    #: What a missing value is taken to be. `None` makes the terms "x is missing" instead.
    means: np.ndarray | None
    #: Set by `clamped`: (2, columns), the range that each is kept within.
    limits: np.ndarray | None = None

    @property
    def labels(self) -> Sequence[str]:
        return list(map(missing_label, self.names)) if self.means is None else self.names

    def sources(self, term: int) -> tuple[str, ...]:
        return (self.names[term],)

    def features(self, term: int) -> tuple[str, ...]:
        return (missing_label(self.names[term]),) if self.means is None else self.sources(term)

    @property
    def size(self) -> int:
        return len(self.names)

    def subset(self, which: slice | np.ndarray) -> "Linear":
        names = self.names[which] if isinstance(which, slice) else [self.names[j] for j in which]
        means = None if self.means is None else self.means[which]
        return Linear(tuple(names), means, None if self.limits is None else self.limits[:, which])

    def clamped(self, table: Table, coefficients: np.ndarray) -> "Linear":
        used = np.flatnonzero(coefficients)
        if self.means is None or not len(used):
            return self
        limits = np.outer([-np.inf, np.inf], np.ones(self.size))
        values = self.subset(used).columns(table)
        limits[:, used] = values.min(axis=1), values.max(axis=1)
        return replace(self, limits=limits)

    def columns(self, table: Table) -> np.ndarray:
        if self.means is None:
            return table.gaps(self.names).astype(float)
        values = table.matrix(self.names)
        if not np.isfinite(values).all():
            _refuse_infinity(table, self.names, values)
            values = np.where(np.isnan(values), self.means[:, None], values)
        return values if self.limits is None else values.clip(*self.limits[:, :, None])

    def effect(self, table: Table, coefficients: np.ndarray) -> np.ndarray:
        selected, coefficients = self.pruned(coefficients)
        effect = np.zeros(table.n_rows)
        for part in _parts(selected.size, table):
            effect += coefficients[part] @ selected.subset(part).columns(table)
        return effect

    def effects(self, table: Table, coefficients: np.ndarray) -> np.ndarray:
        effects, used = np.zeros((self.size, table.n_rows)), np.flatnonzero(coefficients)
        effects[used] = coefficients[used, None] * self.subset(used).columns(table)
        return effects

    @property
    def coefficient_names(self) -> Sequence[str]:
        return self.labels

    def reported(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients

    def pruned(self, coefficients: np.ndarray) -> tuple["Linear", np.ndarray]:
        used = np.flatnonzero(coefficients)
        return self.subset(used), coefficients[used]

    def learners(self, table: Table, style: Style) -> list[Learners]:
        def read(part: slice) -> np.ndarray:
            return self.subset(part).columns(table)

        return [Lines(count=self.size, read=read, with_constant=style.with_constant)]


def fit_linear(names: Sequence[str], table: Table, weights: np.ndarray) -> tuple[Linear, list[str]]:
    """The basis, and the columns that have missing values."""
    means, incomplete = np.empty(len(names)), []
    for part in _parts(len(names), table):
        values = table.matrix(names[part])
        with np.errstate(invalid="ignore"):
            means[part] = values @ (weights / weights.sum())
        gaps = np.flatnonzero(~np.isfinite(means[part]))
        if len(gaps):
            _refuse_infinity(table, names[part], values)
            seen = ~np.isnan(values[gaps])
            totals = np.where(seen, values[gaps], 0) @ weights
            means[part][gaps] = totals / np.maximum(seen @ weights, 1e-300)
            incomplete += [names[part.start + j] for j in gaps[seen.any(axis=1)]]
    return Linear(tuple(names), means), incomplete


def _parts(count: int, table: Table) -> Iterator[slice]:
    size = max(1, _VALUES_PER_READ // table.n_rows)
    return (slice(start, start + size) for start in range(0, count, size))


def _refuse_infinity(table: Table, names: Sequence[str], values: np.ndarray) -> None:
    for j in np.flatnonzero(np.isinf(values).any(axis=1)).tolist():
        table.numbers(names[j])  # Reading one column raises the error that names it.
