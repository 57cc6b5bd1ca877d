"""A categorical term."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betaboost.data.table import Table
from betaboost.data.variables import Variable
from betaboost.engine.learners import Learners, Levels, Lines, Pieces
from betaboost.formula.limits import MAX_KNOTS, check_block_size
from betaboost.terms.basis import Basis, Style, fill_missing
from betaboost.terms.keys import Key, codings


@dataclass(frozen=True, eq=False)
class Factor(Basis):
    """One coefficient per level; effects are reported against the first."""

    variable: Variable
    shares: np.ndarray

    @property
    def labels(self) -> Sequence[str]:
        return (self.variable.label,)

    def sources(self, term: int) -> tuple[str, ...]:
        return self.variable.columns

    @property
    def size(self) -> int:
        return len(self.shares)

    def columns(self, table: Table) -> np.ndarray:
        return fill_missing(self.variable.indicators(table), self.shares)

    def effect(self, table: Table, coefficients: np.ndarray) -> np.ndarray:
        effects = np.append(coefficients, self.shares @ coefficients) - coefficients[0]
        return effects[self.variable.codes(table)]

    def intercept_shift(self) -> np.ndarray:
        return np.eye(1, self.size)[0]

    @property
    def keys(self) -> list[Key]:
        return [(coding,) for coding in codings(self.variable, contrast=True)]

    def reported(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients[1:] - coefficients[:1]


def fit_factor(
    variable: Variable, table: Table, weights: np.ndarray, style: Style
) -> tuple[Factor, list[Learners]]:
    variable, column = variable.coded(table), variable.categories(table)
    size, codes = len(column.values), variable.codes(table)
    cells = np.where(codes < 0, size, codes)
    totals = np.bincount(cells, weights, size + 1)[:size]
    factor = Factor(variable, totals / (totals.sum() or 1.0))
    if size < 2:
        return factor, []

    if size == 2 or not (style.balanced or style.with_constant):
        check_block_size(variable.label, size - 1)
        dummies = np.eye(size)[1:]
        by_cell = np.column_stack([dummies, factor.shares[1:]])
        lines = Lines(
            count=size - 1,
            read=lambda part: by_cell[part].take(cells, axis=1),
            transform=dummies,
            with_constant=style.with_constant,
        )
        return factor, [lines]
    if style.balanced and column.ordered:
        return factor, [_ordered_learner(factor, cells, column.labels)]
    df = 1.0 if style.balanced else np.inf
    return factor, [Levels(cells=cells, size=size, df=df, with_constant=style.with_constant)]


def _ordered_learner(factor: Factor, cells: np.ndarray, in_order: Sequence[str]) -> Pieces:
    """A ridge on the steps between neighbouring levels."""
    if factor.size > MAX_KNOTS:
        raise ValueError(
            f"The ordered factor {factor.variable.label!r} has {factor.size:,} levels, and the "
            f"limit is {MAX_KNOTS}. Convert it to a number and use s()."
        )
    ranks = list(map(in_order.index, factor.variable.levels or ()))
    steps = np.triu(np.ones((factor.size, factor.size)))[1:, ranks]
    polynomials = np.zeros((factor.size + 1, 4, len(steps)))
    polynomials[:, 0] = np.vstack([steps.T, steps @ factor.shares])
    positions = np.zeros(len(cells))
    return Pieces(
        cells=cells, positions=positions, polynomials=polynomials, size=len(steps), df=1.0,
        transform=steps,
    )  # fmt: skip
