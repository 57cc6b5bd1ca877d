"""Terms whose columns are written out: expressions, interactions, forced terms and offsets."""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from betaboost.data.curves import quantile_knots
from betaboost.data.table import Table
from betaboost.data.variables import Variable
from betaboost.engine.learners import Dense, Learners, Lines, varies
from betaboost.formula.limits import check_block_size, check_forced_size
from betaboost.formula.terms import Candidate, Forced, Offset, Written
from betaboost.terms.basis import Basis, Style, average_row, fill_missing, row_products
from betaboost.terms.keys import Key, codings

#: Variables to multiply, each with whether a factor is coded against its first level.
Part = tuple[tuple[Variable, bool], ...]
#: The linear and categorical terms of a formula, in the order that their variables are written.
Siblings = dict[frozenset[Variable], tuple[Variable, ...]]

_ROLES = {Candidate: "candidate", Forced: "forced", Offset: "offset"}


@dataclass(frozen=True, eq=False)
class Product(Basis):
    """The last part is the term itself. Those before are lower-order terms it is cleared of."""

    label: str
    role: str
    parts: tuple[Part, ...]
    average: np.ndarray

    @property
    def labels(self) -> Sequence[str]:
        return (self.label,)

    def sources(self, term: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for v, _ in self.parts[-1] for name in v.columns))

    def features(self, term: int) -> tuple[str, ...]:
        if self.role == "gaps":
            return (self.label,) if len(self.parts[-1]) == 1 else ()
        return self.sources(term)

    @property
    def size(self) -> int:
        return len(self.average)

    def columns(self, table: Table) -> np.ndarray:
        return fill_missing(_columns(self.parts, table), self.average)

    def intercept_shift(self) -> np.ndarray:
        # The engine gets centred columns, which stay accurate when a mean dwarfs the spread.
        return -self.average

    @property
    def keys(self) -> list[Key]:
        if self.role == "offset":
            return []
        choices = (itertools.product(*(codings(*coded) for coded in part)) for part in self.parts)
        return [key for part in choices for key in part]

    def reported(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients[:0] if self.role == "offset" else coefficients

    def clamped(self, table: Table, coefficients: np.ndarray) -> "Product":
        if self.role != "candidate" or not coefficients.any():
            return self
        parts = tuple(tuple((v.clamped(table), flag) for v, flag in part) for part in self.parts)
        return replace(self, parts=parts)


def products(bases: Iterable[Basis], *roles: str) -> list[Product]:
    return [basis for basis in bases if isinstance(basis, Product) and basis.role in roles]


class Refitted(NamedTuple):
    """A predictor's forced columns, as the engine gets them."""

    terms: list[Product]  # Those of the formula, then those for rows with gaps.
    columns: np.ndarray  # Centred on `averages`, and times `scales`.
    scales: np.ndarray
    averages: np.ndarray

    @classmethod
    def of(cls, bases: Iterable[Basis], table: Table) -> "Refitted":
        terms = products(bases, "forced", "gaps")
        check_forced_size(sum(term.size for term in products(terms, "forced")))
        columns = np.vstack([np.empty((0, table.n_rows)), *(term.columns(table) for term in terms)])
        averages = np.concatenate([np.empty(0), *(term.average for term in terms)])
        return cls(terms, *_within_one(columns, averages), averages)

    @property
    def keys(self) -> list[Key]:
        """Of the formula's own terms."""
        return [key for term in products(self.terms, "forced") for key in term.keys]


def _within_one(columns: np.ndarray, averages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centred columns within ±1, and the factors that made them so; 0 for a constant."""
    low, high = columns.min(axis=1), columns.max(axis=1)
    reach = np.maximum(high - averages, averages - low)
    scales = np.divide(1.0, reach, out=np.zeros_like(reach), where=varies(low, high))
    return (columns - averages[:, None]) * scales[:, None], scales


def fit_product(
    term: Written, siblings: Siblings, table: Table, weights: np.ndarray, style: Style
) -> tuple[Product, list[Learners]]:
    role = _ROLES[type(term)]
    candidate = role == "candidate"
    lower = list(_lower_order(term, siblings)) if style.balanced and candidate else []
    parts = _parts(term, lower, siblings, table)
    parts = tuple(tuple((_with_knots(v, table, weights), c) for v, c in part) for part in parts)
    sizes = list(map(_size, parts))
    check_block_size(term.label, sum(sizes))
    product = Product(term.label, role, parts, average_row(_columns(parts, table), weights))
    if not candidate or not sizes[-1]:
        return product, []

    values, scales = _within_one(product.columns(table), product.average)
    transform = np.diag(scales)
    if style.balanced:
        values, transform = _clear(values, transform, sum(sizes[:-1]), weights)
    if len(values) <= 1 or not (style.balanced or style.with_constant):
        return product, [Lines.of(values, transform, style.with_constant)]
    block = Dense(
        values=values,
        size=len(values),
        df=1.0 if style.balanced else np.inf,
        transform=transform,
        with_constant=style.with_constant,
    )
    return product, [block] if values.any() else []


def fit_gaps(
    forced: Sequence[Product], names: Sequence[str], table: Table, weights: np.ndarray
) -> list[Product]:
    """Terms that give the rows with an empty forced column coefficients of their own.

    A filled cell adjusts for nothing, so on those rows the other terms take the column's effect.
    """
    if not names:
        return []
    any_gap = (Variable.of_gaps(*names), False)
    parts: list[Part] = [((Variable.of_gaps(name), False),) for name in names]
    parts += [(*t.parts[-1], any_gap) for t in forced if not set(names) <= set(t.sources(0))]
    labels = (":".join(variable.label for variable, _ in part) for part in parts)
    return [
        Product(label, "gaps", (part,), average_row(_columns((part,), table), weights))
        for label, part in zip(labels, parts, strict=True)
    ]


def _with_knots(variable: Variable, table: Table, weights: np.ndarray) -> Variable:
    if not variable.df:
        return variable
    return replace(variable, knots=quantile_knots(variable.numbers(table), weights, variable.df))


def count_columns(term: Written, siblings: Siblings, table: Table) -> int:
    return _size(_parts(term, [], siblings, table)[0])


def _parts(
    term: Written, lower: list[tuple[Variable, ...]], siblings: Siblings, table: Table
) -> tuple[Part, ...]:
    coded = {v: v if isinstance(term, Offset) else v.coded(table) for v in term.variables}
    return tuple(
        tuple((coded[v], _has_margin(variables, v, siblings)) for v in variables)
        for variables in (*lower, term.variables)
    )


def _size(part: Part) -> int:
    return math.prod(len(codings(*variable)) for variable in part)


def _clear(
    values: np.ndarray, transform: np.ndarray, n_lower: int, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An interaction without what its lower-order terms explain, so that it is not their proxy."""
    root = np.sqrt(weights / weights.sum())
    lower, own = values[:n_lower], values[n_lower:]
    loadings = np.linalg.lstsq((lower * root).T, (own * root).T, rcond=1e-10)[0].T
    own, transform = own - loadings @ lower, transform[n_lower:] - loadings @ transform[:n_lower]
    spread = np.linalg.norm(own * root, axis=1)[:, None]
    left = spread[:, 0] > 1e-9
    return own[left] / spread[left], transform[left] / spread[left]


def _lower_order(term: Written, siblings: Siblings) -> Collection[tuple[Variable, ...]]:
    orders = range(1, len(term.variables))
    subsets = (frozenset(c) for k in orders for c in itertools.combinations(term.variables, k))
    return [siblings[subset] for subset in subsets if subset in siblings]


def _has_margin(variables: tuple[Variable, ...], variable: Variable, siblings: Siblings) -> bool:
    """R's rule: a factor drops its first level if the term without it is in the model."""
    rest = frozenset(variables) - {variable}
    return not rest or rest in siblings


def _columns(parts: tuple[Part, ...], table: Table) -> np.ndarray:
    def coded(variable: Variable, contrast: bool) -> np.ndarray:
        return variable.indicators(table)[contrast and variable.levels is not None :]

    return np.vstack([reduce(row_products, (coded(*v) for v in part)) for part in parts])
