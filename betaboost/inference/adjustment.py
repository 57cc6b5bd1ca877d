"""Some columns and a fit's residuals, both cleared of the model's other terms.

Boosting shrinks a confounder's effect, and the rest of that effect passes to whatever is correlated
with it. Clearing both sides removes this bias to first order.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from betaboost.data.table import Table
from betaboost.engine.learners import varies
from betaboost.families.beta import INFO, MU, PHI, SCORE
from betaboost.families.conditional import InflatedBeta
from betaboost.model.fitted import FittedModel, RandomEffects
from betaboost.model.predictor import Predictor, name_coefficients
from betaboost.model.scoring import Observed
from betaboost.terms.basis import Basis
from betaboost.terms.product import Product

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
    k: int,
    observed: Observed,
    own: Collection[Basis] = (),
) -> Cleared:
    """Clear standardised `columns` of all terms of parameter `k` but their `own`."""
    table, unit, weights = observed
    linear = _linearise(model.conditional(table), model.scale.squeeze(unit), k)
    residuals, root = np.sqrt(weights) * linear
    random = model.random if k == MU else None
    if random:
        residuals += root * random.effects(table).sum(axis=0)

    def weigh(rows: np.ndarray) -> np.ndarray:
        return _absorb(rows, root, random, table) if random else rows

    others = root * _other_columns(columns, model.predictors[k], own, table)
    weighted = weigh(others)
    gram = weighted @ others.T
    inverse = np.linalg.pinv(gram, rcond=1e-10, hermitian=True)
    left = np.vstack([root * columns, residuals])
    left -= left @ weighted.T @ inverse @ others
    left[:-1][np.linalg.norm(left[:-1], axis=1) <= 1e-6 * np.linalg.norm(root)] = 0
    weighted = weigh(left)
    information = weighted[:-1] @ left[:-1].T
    return Cleared(left[:-1], weighted[-1], information, round(np.sum(inverse * gram)))


def forced_corrections(model: FittedModel, k: int, observed: Observed) -> pd.Series:
    """What to add to each forced coefficient to undo the shrinkage of the other terms."""
    predictor = model.predictors[k]
    forced: list[Basis] = [
        basis for basis in predictor.bases if isinstance(basis, Product) and basis.role == "forced"
    ]
    if not forced:
        return pd.Series(dtype=float)
    columns, scales = standardise(np.vstack([basis.columns(observed.table) for basis in forced]))
    left, residuals, information, _ = clear(columns, model, k, observed, forced)
    step = np.linalg.lstsq(information, left @ residuals, rcond=1e-10)[0] / scales
    steps = np.split(step, np.cumsum([basis.size for basis in forced[:-1]], dtype=int))
    return name_coefficients(0.0, list(zip(forced, steps, strict=True))).drop("Intercept")


def standardise(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns with a mean of 0 and a variance of 1, and their scales. Constants become 0."""
    varying = varies(columns.min(axis=1), columns.max(axis=1))
    scales = np.where(varying, columns.std(axis=1), np.inf)
    return (columns - columns.mean(axis=1, keepdims=True)) / scales[:, None], scales


def _linearise(fitted: InflatedBeta, y: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Residuals of unit variance, and how fast their mean moves with this parameter's predictor."""
    if k == PHI:
        rows = fitted.evaluate(y)
        root = np.sqrt(rows[INFO + PHI + PHI].clip(min=0))
        return np.divide(rows[SCORE + PHI], root, out=np.zeros(len(y)), where=root > 0), root
    # Not the mean's score, which a term would bias even if it changed only the precision.
    mean = fitted.mean()
    below, above = (replace(fitted, eta=fitted.eta + shift).mean() for shift in (-0.01, 0.01))
    deviation = np.sqrt(fitted.mean_square(mean))
    return (y - mean) / deviation, (above - below) / 0.02 / deviation


def _absorb(rows: np.ndarray, root: np.ndarray, random: RandomEffects, table: Table) -> np.ndarray:
    """Each row less the part that random effects explain: a product with the inverse covariance."""
    groups, covariates = random.terms.grouping(table)
    z = covariates * root[:, None] * np.sqrt(random.variances)
    precisions = np.tile(np.eye(z.shape[1]), (groups.max() + 1, 1, 1))
    np.add.at(precisions, groups, z[:, :, None] * z[:, None])
    loads = np.zeros((len(precisions), z.shape[1], len(rows)))
    np.add.at(loads, groups, z[:, :, None] * rows.T[:, None])
    return rows - np.einsum("ia,iar->ri", z, np.linalg.solve(precisions, loads)[groups])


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
