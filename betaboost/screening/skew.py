"""Tests and intervals that allow for skewed outcomes.

A small group that happens to miss the rare outliers has a mean that is off, and a variance that is
too small just then. Had the true effect been δ away from the estimate, the outliers that make up
that difference would have added δ times a slope to the variance. The test uses that larger
variance, as a score test would. The slope is 0 for equal groups, and for symmetric residuals.
"""

import numpy as np

from betaboost.compiling import entry_point
from betaboost.engine.algebra import add_scaled, copy_rows, dot, fill, invert, multiply
from betaboost.families.base import MU
from betaboost.model.estimates import COLUMNS, critical_values, p_values
from betaboost.screening.batch import Batch
from betaboost.screening.plan import Plan


def find_slopes(plan: Plan, batch: Batch) -> np.ndarray:
    """For each outcome, on the unit scale.

    It is Σw³ / Σw² times Σr³ / Σr², for the coefficient's row weights w and the residuals r.
    Both are those of least squares, so they serve every family and need no fit.
    """
    forced, points, place = plan.catalogue.refitted[MU], batch.points, plan.place
    columns = np.vstack([np.ones(points.shape[1]), forced.columns])
    gram, slopes = columns @ columns.T, np.empty(len(points))
    scratch = np.empty_like(gram), np.empty((2, len(gram))), np.empty((2, points.shape[1]))
    _find_slopes(columns, gram, 1 + place, points, batch.weights, *scratch, slopes)
    return slopes * forced.scales[place]


@entry_point
def _find_slopes(
    columns: np.ndarray,
    gram: np.ndarray,
    place: int,
    points: np.ndarray,
    weights: np.ndarray,
    inverse: np.ndarray,
    small: np.ndarray,
    large: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """`inverse`, `small` and `large` are scratch. An outcome's gaps come off the `gram`."""
    sums, own, residuals, was_whole = small[0], large[0], large[1], False
    for j, present in enumerate(weights):
        is_whole = dot(present, present) == len(present)
        if not (is_whole and was_whole):
            copy_rows(inverse, gram)
            for i in range(len(present)):
                for a in range(len(gram) if not present[i] else 0):
                    for b in range(len(gram)):
                        inverse[a, b] -= columns[a, i] * columns[b, i]
            invert(inverse, small[1])
        was_whole = is_whole

        multiply(residuals, points[j], present)
        for a, column in enumerate(columns):
            sums[a] = dot(column, residuals)
        fill(own, 0.0)
        for a, column in enumerate(columns):
            add_scaled(residuals, -dot(inverse[a], sums), column)
            add_scaled(own, inverse[place, a], column)
        w2 = w3 = r2 = r3 = 0.0
        for i in range(len(present)):
            w, r = own[i] * present[i], residuals[i] * present[i]
            w2, w3, r2, r3 = w2 + w * w, w3 + w * w * w, r2 + r * r, r3 + r * r * r
        slopes[j] = w3 * r3 / (w2 * r2 + 1e-300)


def skewed_columns(
    values: np.ndarray,
    variances: np.ndarray,
    dfs: np.ndarray,
    slopes: np.ndarray,
    confidence: float,
) -> dict[str, np.ndarray]:
    """A table's `COLUMNS`. The interval holds the effects that the test does not reject.

    The extra variance is added in quadrature. Near 5% the other tail, which skew shortens, already
    makes up for most of it.
    """
    errors, critical = np.sqrt(variances), critical_values(dfs, confidence)
    short, half = critical * errors, (critical**2 * slopes) ** 2 / 2
    long = np.sqrt(half + np.hypot(half, short**2))
    lower = values - np.where(slopes < 0, long, short)
    upper = values + np.where(slopes > 0, long, short)
    at_zero = np.sqrt(np.hypot(variances, (-values * slopes).clip(min=0)))
    cells = (values, errors, lower, upper, p_values(values, at_zero, dfs))
    return dict(zip(COLUMNS, cells, strict=True))
