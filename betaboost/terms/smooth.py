"""Spline terms: plain, varying, tensor, periodic and monotone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from betaboost.data.table import Table
from betaboost.data.variables import Variable
from betaboost.engine.learners import Dense, Learners, Lines, Pieces, varies
from betaboost.formula.limits import check_block_size
from betaboost.formula.terms import SplineTerm
from betaboost.terms.basis import Basis, Style, average_row, fill_missing, row_products
from betaboost.terms.knots import knots_at_ranks, place_knots
from betaboost.terms.penalties import ridge_directions
from betaboost.terms.spline import Spline

_KNOTS, _TENSOR_KNOTS, _MONOTONE_KNOTS = 20, 5, 8
_ROWS_PER_KNOT, _FEWEST_KNOTS = 25, 6


@dataclass(frozen=True, eq=False)
class Smooth(Basis):
    """B-spline coefficients, for each level of `by`. Effects are centred on the training data."""

    label: str
    variables: tuple[Variable, ...]
    splines: tuple[Spline, ...]
    by: Variable | None
    average: np.ndarray

    @property
    def labels(self) -> Sequence[str]:
        return (self.label,)

    def sources(self, term: int) -> tuple[str, ...]:
        variables = self.variables + ((self.by,) if self.by else ())
        return tuple(dict.fromkeys(name for variable in variables for name in variable.columns))

    @property
    def size(self) -> int:
        return len(self.average)

    def _multipliers(self, table: Table) -> list[np.ndarray]:
        """What multiplies the last variable's spline."""
        firsts = zip(self.variables[:-1], self.splines, strict=False)
        margins = [s.evaluate(v.numbers(table), np.eye(s.size)).T for v, s in firsts]
        return [self.by.indicators(table), *margins] if self.by else margins

    def raw_columns(self, table: Table) -> np.ndarray:
        spline = self.splines[-1]
        last = spline.evaluate(self.variables[-1].numbers(table), np.eye(spline.size)).T
        return reduce(row_products, [*self._multipliers(table), last])

    def columns(self, table: Table) -> np.ndarray:
        return fill_missing(self.raw_columns(table), self.average)

    def leading_columns(self, table: Table, count: int) -> tuple[np.ndarray, np.ndarray]:
        period = (0.0, 1.0) if self.splines[0].cyclic else None
        term = SplineTerm(self.label, self.variables, self.by, cyclic=period)
        lines = [spline.line[: spline.size] for spline in self.splines]
        directions, n_trends = _directions(lines, term, Style(True, False))
        directions, n_curves = directions[: n_trends + count], self.size // directions.shape[1]
        roughness = np.tile((np.arange(len(directions)) + 1 - n_trends).clip(min=0), n_curves)
        if self.by or len(self.splines) > 1:
            return np.kron(np.eye(n_curves), directions) @ self.columns(table), roughness
        columns = self.splines[0].evaluate(self.variables[0].numbers(table), directions.T).T
        return fill_missing(columns, directions @ self.average), roughness

    def effect(self, table: Table, coefficients: np.ndarray) -> np.ndarray:
        spline, multipliers = self.splines[-1], self._multipliers(table)
        x = self.variables[-1].numbers(table)
        curves = spline.evaluate(x, coefficients.reshape(-1, spline.size).T).T
        if multipliers:
            curves = curves * reduce(row_products, multipliers)
        effect = curves.sum(axis=0) - self.average @ coefficients
        return np.where(np.isnan(effect), 0.0, effect)

    def clamped(self, table: Table, coefficients: np.ndarray) -> "Smooth":
        if not coefficients.any():
            return self
        pairs = zip(self.variables, self.splines, strict=True)
        variables = tuple(v if spline.cyclic else v.clamped(table) for v, spline in pairs)
        return replace(self, variables=variables, by=self.by and self.by.clamped(table))

    def intercept_shift(self) -> np.ndarray:
        return self.average


def fit_smooth(
    term: SplineTerm, table: Table, weights: np.ndarray, style: Style
) -> tuple[Smooth, list[Learners]]:
    variables = term.variables
    by = term.by and term.by.coded(table)
    n_curves = 1 if by is None or by.levels is None else len(by.levels)
    tensor, degree = len(variables) > 1, term.degree
    supported = max(int(weights.sum() / _ROWS_PER_KNOT + 0.01), _FEWEST_KNOTS)
    n_knots = _TENSOR_KNOTS if tensor else min(supported, _KNOTS) if style.balanced else _KNOTS
    n_knots = term.knots or (_MONOTONE_KNOTS if term.monotone else n_knots)
    check_block_size(term.label, n_curves * (n_knots + degree + 1) ** len(variables))
    values = [variable.numbers(table) for variable in variables]
    if term.found:  # In the corners of a product, far-out values would lever twice.
        placed = [knots_at_ranks(x, n_knots, degree) for x in values]
    else:
        placed = [place_knots(x, n_knots, degree, term.cyclic, style.balanced) for x in values]
    splines, trends = zip(*placed, strict=True)
    smooth = Smooth(term.label, variables, splines, by, np.empty(0))

    directions, n_trends = _directions(trends, term, style)
    df = term.df or 1.0
    if not style.balanced:  # R counts the constant and the unpenalised trends.
        df = max((term.df or max(4, n_trends + 3)) - 1 - n_trends, 1e-6)
    block: dict[str, Any] = {
        "df": df,
        "n_unpenalised": n_trends,
        "with_constant": style.with_constant,
    }
    n_lines = n_trends if style.balanced or term.monotone else 0

    if by or tensor or term.monotone or degree > 3:
        raw = smooth.raw_columns(table)
        smooth = replace(smooth, average=average_row(raw, weights))
        columns, learners = fill_missing(raw, smooth.average), list[Learners]()
        sign = {"increasing": 1, "decreasing": -1, None: 0}[term.monotone]
        for curve in np.eye(n_curves):
            transform = np.kron(curve, directions)
            if term.found:
                transform = _without_margins(transform, columns, splines[-1].size, weights)
            own = transform @ columns
            varying = varies(own.min(axis=1), own.max(axis=1))
            lines = np.flatnonzero(varying[:n_lines])
            learners.append(Lines.of(own[lines], transform[lines], style.with_constant, sign))
            if varying[n_trends:].any():
                learners.append(Dense(values=own, size=len(own), transform=transform, **block))
        return smooth, learners

    (spline,), (x,) = splines, values
    cells, positions, average = spline.locate(x, weights)
    polynomials = spline.polynomials[1:].copy()  # The last cell is for missing values.
    smooth = replace(smooth, average=average)
    polynomials[-1] = np.outer([1, 0, 0, 0], smooth.average)
    if not np.fmin.reduce(x) < np.fmax.reduce(x):
        return smooth, []
    polynomials = polynomials @ directions.T
    learners = [
        Pieces(
            cells=cells, positions=positions, polynomials=polynomials, size=len(directions),
            transform=directions, **block,
        )
    ]  # fmt: skip
    if n_lines:
        line = reduce(lambda total, c: total * positions + c, polynomials[:, ::-1, 0].T[:, cells])
        learners.append(Lines.of(line[None], directions[:1], style.with_constant))
    return smooth, learners


def _without_margins(
    directions: np.ndarray, columns: np.ndarray, last: int, weights: np.ndarray
) -> np.ndarray:
    """Directions in a product of two bases, less what is a function of either margin alone."""
    first = len(columns) // last
    margins = np.vstack([np.kron(np.eye(first), np.ones(last)), np.tile(np.eye(last), first)])
    gram = (columns * weights) @ columns.T
    loadings = np.linalg.lstsq(margins @ gram @ margins.T, margins @ gram @ directions.T, 1e-10)[0]
    left = directions - loadings.T @ margins
    before, after = (np.sum(d @ gram * d, axis=1, keepdims=True) for d in (directions, left))
    return left * (after > 1e-9 * before)


def _directions(
    lines: Sequence[np.ndarray], term: SplineTerm, style: Style
) -> tuple[np.ndarray, int]:
    """One curve's directions in coefficient space: so many trends, then the penalised ones.

    `lines` holds each margin's trend. Balanced trends are learners of their own, and the
    penalised curve is orthogonal to them.
    """
    sizes = tuple(map(len, lines))
    if term.monotone:
        # A line and a smooth step at each knot: each is monotone, and so is any positive sum.
        steps = np.vstack([lines[0], np.triu(np.ones((sizes[0], sizes[0])))[1:]])
        return steps, len(steps)
    as_in_r = not style.balanced and len(lines) == 1
    n_powers = 1 if term.cyclic else term.differences if as_in_r else 2
    powers = [line ** np.arange(n_powers)[:, None] for line in lines]
    trends = reduce(np.kron, powers)[0 if term.by else 1 :]
    ridged = ridge_directions(sizes, term.differences, bool(term.cyclic), not as_in_r)
    return np.vstack([trends, ridged]), len(trends)
