"""What a correction adjusts for, and on which rows."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from betaboost.data.table import Table
from betaboost.engine.learners import varies
from betaboost.model.predictor import Predictor
from betaboost.terms.basis import Basis
from betaboost.terms.linear import Linear
from betaboost.terms.product import products
from betaboost.terms.smooth import Smooth

RIDGE = 1e-4  # In rows' worth of information. It only keeps duplicate columns apart.
TOO_MANY_GAPS = (
    "Too few rows have every forced or selected column. Impute the empty cells, or leave out the "
    "columns that are mostly empty."
)
_ROWS_PER_COLUMN = 4  # With fewer, only columns that predict the outcome or the exposure are kept.
_MOST_COLUMNS, _MOST_LINES = 500, 2000
_ROWS_PER_BEND, _MOST_BENDS = 15, 120  # Of all splines together.
_BENDS_OF_ONE = (2, 12)


class Confounders(NamedTuple):
    columns: np.ndarray  # Standardised, one to a row.
    roughness: np.ndarray  # See `Basis.leading_columns`.
    labels: np.ndarray  # Of each one's term.
    in_model: np.ndarray  # Whether that is selected or forced.

    def take(self, which: np.ndarray | slice) -> "Confounders":
        return Confounders(*(field[which] for field in self))


def informative_rows(
    predictors: Iterable[Predictor], table: Table, despite: Collection[str] = ()
) -> np.ndarray:
    """The rows that have every forced or selected column. A filled cell adjusts for nothing."""
    rows = np.ones(table.n_rows, bool)
    bases = [basis for predictor in predictors for basis in predictor.in_model]
    features = {name for b in bases for j in range(len(b.labels)) for name in b.features(j)}
    for name in features - set(despite):
        if name in table and not (missing := table.is_missing(name)).all():
            rows &= ~missing
    return rows


def find_confounders(
    predictors: Sequence[Predictor],
    table: Table,
    rows: np.ndarray,
    exposures: np.ndarray,
    n_rows: float,
    without: Collection[Basis] = (),
) -> Confounders:
    """The columns of the predictors' terms on these rows, selected by boosting or not.

    `exposures` are standardised, and `n_rows` is the effective number of rows.
    """
    skipped = {*without, *(b for p in predictors for b in products(p.bases, "offset", "gaps"))}
    distinct = {tuple(b.labels): b for p in predictors for b in p.bases if b not in skipped}
    chosen = {label for p in predictors for basis in p.in_model for label in basis.labels}
    bases = [_screened(basis, chosen, table, rows, exposures) for basis in distinct.values()]
    curves = [
        (b, v) for b, v in predictors[0].selected if isinstance(b, Smooth) and b not in skipped
    ]
    columns, roughness, labels = _stack(bases, curves, table, n_rows)
    columns = standardise(columns if rows.all() else columns[:, rows])
    found = Confounders(
        columns, roughness, labels, np.array([own in chosen for own in labels], bool)
    )
    if not (varying := np.any(columns, axis=1)).all():
        found = found.take(np.flatnonzero(varying))

    most = min(n_rows / _ROWS_PER_COLUMN, _MOST_COLUMNS)
    if len(found.columns) <= most:
        return found
    kept = np.flatnonzero(found.in_model)
    kept = kept[np.argsort(found.roughness[kept], kind="stable")][: int(2 * most)]
    n_candidates = (
        len(columns) + sum(b.size for b in distinct.values()) - sum(b.size for b in bases)
    )
    related = (_predictors_of(own, found.columns, n_candidates, int(most / 4)) for own in exposures)
    return found.take(np.unique(np.concatenate([kept, *related])))


def _screened(
    basis: Basis, chosen: set[str], table: Table, rows: np.ndarray, exposures: np.ndarray
) -> Basis:
    """Of very many lines, those that are selected or nearest to an exposure. It spares a copy."""
    if not isinstance(basis, Linear) or basis.size <= _MOST_LINES:
        return basis
    parts = (basis.subset(slice(j, j + _MOST_LINES)) for j in range(0, basis.size, _MOST_LINES))
    sums = (standardise(part.columns(table)[:, rows]) @ exposures.T for part in parts)
    nearness = np.concatenate([np.abs(own).max(axis=1, initial=0) for own in sums])
    nearness[[label in chosen for label in basis.labels]] = np.inf
    return basis.subset(np.sort(np.argsort(-nearness)[:_MOST_LINES]))


def _stack(
    bases: Sequence[Basis], curves: Sequence[tuple[Basis, np.ndarray]], table: Table, n_rows: float
) -> Iterator[np.ndarray]:
    """Their columns, each one's roughness, and its label."""
    n_splines = max(sum(isinstance(basis, Smooth) for basis in bases), 1)
    bends = int(np.clip(min(n_rows / _ROWS_PER_BEND, _MOST_BENDS) / n_splines, *_BENDS_OF_ONE))
    parts = [(np.empty((0, table.n_rows)), np.empty(0), np.empty(0, object))]
    for basis in bases:
        columns, roughness = basis.leading_columns(table, bends)
        parts.append((columns, roughness, np.resize(np.array(basis.labels, object), len(columns))))
    # What shrinkage took from a curve is much like the curve, however few bends there are.
    for basis, values in curves:
        parts.append(
            (basis.effect(table, values)[None], np.ones(1), np.array(basis.labels, object))
        )
    return map(np.concatenate, zip(*parts, strict=True))


def standardise(columns: np.ndarray) -> np.ndarray:
    """With a mean of 0 and a variance of 1. Constants become 0."""
    centred = columns - columns.mean(axis=1, keepdims=True)
    scales = np.sqrt(np.einsum("ji,ji->j", centred, centred) / columns.shape[1])
    centred /= np.where(varies(columns.min(axis=1), columns.max(axis=1)), scales, np.inf)[:, None]
    return centred


def _predictors_of(
    exposure: np.ndarray, columns: np.ndarray, n_candidates: int, most: int
) -> np.ndarray:
    """Forward selection, while a column explains more than the best of as many noise columns."""
    chosen: list[int] = []
    left = exposure
    while len(chosen) < most:
        products = np.abs(columns @ left)
        if products.max() ** 2 <= 2 * np.log(n_candidates + 1) * (left @ left) + 1e-6:
            break
        chosen.append(int(products.argmax()))
        left = exposure - np.linalg.lstsq(columns[chosen].T, exposure)[0] @ columns[chosen]
    return np.array(chosen, int)
