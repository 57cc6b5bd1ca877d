"""What an exposure acts on: the mean or a share, as observed and as predicted."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from betaboost.data.table import Table
from betaboost.estimators.preparation import Prepared
from betaboost.families.base import LOWER, UPPER
from betaboost.model.fitted import FittedModel
from betaboost.model.observed import Observed

_NUDGE = 0.01  # Of the mean's predictor.
_LEAST_SEEN = 1e-3

#: A quantity's observed values, and its prediction for a table, after a shift of that predictor.
_Sides = tuple[Callable[[float], np.ndarray], Callable[[Table, float], np.ndarray]]


class Quantity(NamedTuple):
    predict: Callable[[Table], np.ndarray]
    observed: np.ndarray  # For an interval, what the model expects within it.
    #: How far each residual falls as the prediction rises. Within an interval it is less than 1,
    #: for the expectation follows the prediction.
    seen: np.ndarray


def find_quantity(model: FittedModel, prepared: Prepared, quantity: str | float) -> Quantity:
    rows = Observed(model, prepared.table, prepared.y, prepared.problem.weights)
    observe, predict = _mean(rows) if quantity == "mean" else _share(rows, quantity)
    observed, seen = observe(0.0), np.ones(len(rows.y))
    if not np.ptp(observed):
        raise ValueError(
            f"{prepared.data.title} has quantity={quantity!r} in all rows or in none, so there "
            "is no effect on it to estimate. Choose another cut, or check bounds=."
        )
    if not rows.is_exact.all():
        rise = predict(rows.table, _NUDGE) - predict(rows.table, -_NUDGE)
        seen -= np.divide(observe(_NUDGE) - observe(-_NUDGE), rise, out=0 * seen, where=rise != 0)
    return Quantity(lambda table: predict(table, 0.0), observed, seen.clip(_LEAST_SEEN, 1))


def _mean(rows: Observed) -> _Sides:
    model, family = rows.model, rows.model.family
    links, spread = model.fixed_links(rows.table), model.marginal_spread(rows.table)

    def observe(shift: float) -> np.ndarray:
        return model.scale.from_unit(family.expected(rows.y, family.shifted(links, shift), spread))

    return observe, model.marginal_mean


def _share(rows: Observed, quantity: str | float) -> _Sides:
    """Of the rows on the lower bound, or else of those that reach a cut."""
    model, scale, reaches = rows.model, rows.model.scale, quantity != LOWER
    cut = float({LOWER: scale.lower, UPPER: scale.upper}.get(str(quantity), quantity))

    def share(up_to: Callable[..., np.ndarray], table: Table, shift: float) -> np.ndarray:
        below = up_to(model.marginal(table, rows.given, shift), cut, strictly=reaches)
        return 1 - below if reaches else below

    return partial(share, rows.up_to, rows.table), partial(share, rows.predicted_up_to)
