"""One parameter's additive predictor: its terms, and the path that their coefficients took."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from betaboost.data.table import Table
from betaboost.terms.basis import Basis, first_coefficients, first_terms
from betaboost.terms.product import Product, products


@dataclass(frozen=True, eq=False)
class Predictor:
    bases: list[Basis]
    intercepts: np.ndarray  # After each iteration, from 0 on.
    # The path: at `iterations[i]`, which is sorted, coefficient `slots[i]` grew by `changes[i]`.
    iterations: np.ndarray
    slots: np.ndarray
    changes: np.ndarray
    # Per term:
    risk_reductions: np.ndarray
    update_counts: np.ndarray
    n_updates: int  # With those that added only a constant, or nothing.

    @classmethod
    def of_intercepts(cls, intercepts: np.ndarray, n_updates: int = 0) -> "Predictor":
        """One without terms."""
        counts, values = np.empty(0, np.int32), np.empty(0)
        return cls([], intercepts, counts, counts, values, values, counts, n_updates)

    @cached_property
    def _starts(self) -> list[int]:
        return first_coefficients(self.bases)

    def split(self, coefficients: np.ndarray) -> list[tuple[Basis, np.ndarray]]:
        ranges = zip(self.bases, self._starts, self._starts[1:], strict=False)
        return [(basis, coefficients[start:stop]) for basis, start, stop in ranges]

    def _sum(self, part: slice) -> np.ndarray:
        return np.bincount(self.slots[part], self.changes[part], self._starts[-1]).astype(float)

    @cached_property
    def fitted(self) -> list[tuple[Basis, np.ndarray]]:
        """Every basis with its final coefficients."""
        return self.split(self._sum(slice(None)))

    @cached_property
    def selected(self) -> list[tuple[Basis, np.ndarray]]:
        """The same, cut down to the terms that have an effect."""
        return [basis.pruned(values) for basis, values in self.fitted if values.any()]

    @property
    def in_model(self) -> list[Basis]:
        """The terms that are selected or forced."""
        return list(
            dict.fromkeys([*(b for b, _ in self.selected), *products(self.bases, "forced")])
        )

    @cached_property
    def _selected_terms(self) -> list[tuple[Basis, int]]:
        bases = (b for b, _ in self.selected if not (isinstance(b, Product) and b.role == "offset"))
        return [(basis, term) for basis in bases for term in range(len(basis.labels))]

    @cached_property
    def selected_columns(self) -> set[str]:
        return {name for basis, term in self._selected_terms for name in basis.sources(term)}

    @property
    def selected_features(self) -> set[str]:
        """As `selected_columns`, but with "x is missing" apart from x."""
        return {name for basis, term in self._selected_terms for name in basis.features(term)}

    @property
    def labels(self) -> list[str]:
        return [label for basis in self.bases for label in basis.labels]

    def terms(self, which: np.ndarray) -> Iterator[tuple[Basis, int]]:
        """The basis of each of these terms, and the term's number within it."""
        firsts = np.array(first_terms(self.bases))
        for term, index in zip(which, firsts.searchsorted(which, "right") - 1, strict=True):
            yield self.bases[index], int(term - firsts[index])

    def link(self, table: Table) -> np.ndarray:
        total = np.full(table.n_rows, self.intercepts[-1])
        for basis, values in self.selected:
            total += basis.effect(table, values)
        return total

    def increments(self) -> Iterator[np.ndarray]:
        """What each iteration, from 0 on, added to the coefficients."""
        ends = self.iterations.searchsorted(np.arange(len(self.intercepts) + 1))
        return (self._sum(slice(*part)) for part in zip(ends, ends[1:], strict=False))

    def staged_links(self, table: Table) -> Iterator[np.ndarray]:
        """The predictor after each iteration, from 0 on."""
        total = np.zeros(table.n_rows)
        for intercept, increment in zip(self.intercepts, self.increments(), strict=True):
            moved = np.unique(np.searchsorted(self._starts, np.flatnonzero(increment), "right") - 1)
            for j in moved:
                total += self.bases[j].effect(
                    table, increment[self._starts[j] : self._starts[j + 1]]
                )
            yield intercept + total

    def effects(self, table: Table) -> np.ndarray:
        """Terms by rows."""
        effects, first = np.zeros((len(self.risk_reductions), table.n_rows)), 0
        for basis, values in self.fitted:
            count = len(basis.labels)
            if values.any():
                effects[first : first + count] = basis.effects(table, values)
            first += count
        return effects

    def slopes(self) -> pd.Series:
        return _name_slopes(self.fitted)

    def coefficients(self) -> pd.Series:
        return name_coefficients(self.intercepts[-1], self.fitted)

    def clamped(self, table: Table) -> "Predictor":
        """With its selected terms level beyond their range in this table."""
        return replace(self, bases=[basis.clamped(table, values) for basis, values in self.fitted])

    def shifted(self, shift: float) -> "Predictor":
        """With this added to its last intercept."""
        return replace(
            self, intercepts=np.append(self.intercepts[:-1], self.intercepts[-1] + shift)
        )

    def without_path(self) -> "Predictor":
        """Only the selected terms and their final coefficients: small enough to keep thousands."""
        changes = np.concatenate([np.empty(0), *(values for _, values in self.selected)])
        zeros = np.zeros(sum(len(basis.labels) for basis, _ in self.selected))
        return replace(
            self,
            bases=[basis for basis, _ in self.selected],
            intercepts=self.intercepts[-1:].copy(),
            iterations=np.zeros(len(changes), np.int32),
            slots=np.arange(len(changes), dtype=np.int32),
            changes=changes,
            risk_reductions=zeros,
            update_counts=zeros,
        )


def name_coefficients(intercept: float, fitted: list[tuple[Basis, np.ndarray]]) -> pd.Series:
    slopes = _name_slopes(fitted)
    names = ["`Intercept`" if name == "Intercept" else name for name in slopes.index.tolist()]
    return pd.Series(np.append(intercept, slopes), ["Intercept", *names])


def _name_slopes(fitted: list[tuple[Basis, np.ndarray]]) -> pd.Series:
    names, values = list[str](), [np.empty(0)]
    for basis, coefficients in fitted:
        names += basis.coefficient_names
        values.append(basis.reported(coefficients))
    series = pd.Series(np.concatenate(values), names)
    # An interaction that was cleared of its lower-order terms has a share in their coefficients.
    return series if series.index.is_unique else series.groupby(level=0, sort=False).sum()
