"""Some columns and a fit's residuals, both cleared of the model's other terms.

Boosting shrinks a confounder's effect, and the rest of that effect passes to whatever is correlated
with it. Clearing both sides removes this bias to first order.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from betaboost.data.table import Table
from betaboost.engine.learners import varies
from betaboost.families.base import MU
from betaboost.model.fitted import FittedModel
from betaboost.model.predictor import Predictor, name_coefficients
from betaboost.model.scoring import Observed
from betaboost.terms.basis import Basis
from betaboost.terms.product import products

_BENDS = 12  # Of each spline. Fewer miss the tails, where the knots are far apart.
_ROWS_PER_COLUMN = 4  # With fewer, only columns that predict the outcome or the term are cleared.


class Cleared(NamedTuple):
    columns: np.ndarray  # Zero where the other terms determine a column.
    residuals: np.ndarray  # Their product with a column is its score.
    information: np.ndarray
    rank: int  # Of the other terms.


def clear(
    columns: np.ndarray,
    model: FittedModel,
    parameter: str,
    observed: Observed,
    own: Collection[Basis] = (),
) -> Cleared:
    """Clear standardised `columns` of all terms of the parameter but their `own`."""
    table, unit, weights = observed
    linear = model.family.residuals(parameter, model.links(table), unit)
    residuals, root = np.sqrt(weights) * linear
    random = model.random if parameter == MU else None
    if random:
        residuals += root * random.effects(table).sum(axis=0)

    def weigh(rows: np.ndarray) -> np.ndarray:
        return random.unexplained(table, root, rows) if random else rows

    others = root * _other_columns(columns, model.predictors[parameter], own, table)
    weighted = weigh(others)
    gram = weighted @ others.T
    inverse = np.linalg.pinv(gram, rcond=1e-10, hermitian=True)
    left = np.vstack([root * columns, residuals])
    left -= left @ weighted.T @ inverse @ others
    left[:-1][np.linalg.norm(left[:-1], axis=1) <= 1e-6 * np.linalg.norm(root)] = 0
    weighted = weigh(left)
    information = weighted[:-1] @ left[:-1].T
    return Cleared(left[:-1], weighted[-1], information, round(np.sum(inverse * gram)))


def forced_corrections(model: FittedModel, parameter: str, observed: Observed) -> pd.Series:
    """What to add to each forced coefficient to undo the shrinkage of the other terms."""
    predictor = model.predictors[parameter]
    forced = list[Basis](products(predictor.bases, "forced"))
    if not forced:
        return pd.Series(dtype=float)
    columns, scales = standardise(np.vstack([basis.columns(observed.table) for basis in forced]))
    left, residuals, information, _ = clear(columns, model, parameter, observed, forced)
    step = np.linalg.lstsq(information, left @ residuals, rcond=1e-10)[0] / scales
    steps = np.split(step, np.cumsum([basis.size for basis in forced[:-1]], dtype=int))
    return name_coefficients(0.0, list(zip(forced, steps, strict=True))).drop("Intercept")


def standardise(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns with a mean of 0 and a variance of 1, and their scales. Constants become 0."""
    varying = varies(columns.min(axis=1), columns.max(axis=1))
    scales = np.where(varying, columns.std(axis=1), np.inf)
    return (columns - columns.mean(axis=1, keepdims=True)) / scales[:, None], scales


def _other_columns(
    targets: np.ndarray, predictor: Predictor, own: Collection[Basis], table: Table
) -> np.ndarray:
    """A constant and the other terms' columns, whether or not boosting selected them."""

    def stack(bases: Iterable[Basis]) -> np.ndarray:
        columns = [basis.leading_columns(table, _BENDS) for basis in bases if basis not in own]
        return standardise(np.vstack([np.empty((0, table.n_rows)), *columns]))[0]

    others = stack(predictor.bases)
    if len(others) * _ROWS_PER_COLUMN > table.n_rows:
        selected = stack(basis for basis, _ in predictor.selected)[: table.n_rows // 2]
        others = np.vstack([selected, *(_predictors(target, others) for target in targets)])
    return np.vstack([np.ones(table.n_rows), others])


def _predictors(target: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Forward selection, while a column explains more than the best of as many noise columns."""
    chosen: list[int] = []
    left = target
    while len(chosen) < len(target) // (4 * _ROWS_PER_COLUMN):
        products = np.abs(columns @ left)
        if products.max() ** 2 <= 2 * np.log(len(columns) + 1) * (left @ left):
            break
        chosen.append(int(products.argmax()))
        left = target - np.linalg.lstsq(columns[chosen].T, target)[0] @ columns[chosen]
    return columns[chosen]
