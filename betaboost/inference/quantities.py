"""What an exposure acts on: the mean or a share, as observed and as predicted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from betaboost.data.table import Table
from betaboost.estimators.preparation import Prepared
from betaboost.families.base import LOWER, UPPER
from betaboost.families.quadrature import average_mean
from betaboost.families.recording import Links
from betaboost.model.fitted import FittedModel
from betaboost.model.observed import Observed

_NUDGE = 0.01  # Of the mean's predictor.
_LEAST_SEEN = 1e-3


class Quantity(NamedTuple):
    predict: Callable[[Table], np.ndarray]
    observed: np.ndarray  # For an interval, what the model expects within it.
    #: How far each residual falls as the prediction rises. Within an interval it is less than 1,
    #: for the expectation follows the prediction.
    seen: np.ndarray


def find_quantity(model: FittedModel, prepared: Prepared, quantity: str | float) -> Quantity:
    rows = Observed(model, prepared.table, prepared.y, prepared.problem.weights)
    own = _Mean(rows) if quantity == "mean" else _Share(rows, quantity)
    family, seen = model.family, np.ones(len(prepared.y))
    links = {**model.fixed_links(rows.table), **rows.given}
    observed = own.observed(links)
    if not np.ptp(observed):
        raise ValueError(
            f"{prepared.data.title} has quantity={quantity!r} in all rows or in none, so there "
            "is no effect on it to estimate. Choose another cut, or check bounds=."
        )
    if not rows.is_exact.all():
        low, high = (family.shifted(links, side * _NUDGE) for side in (-1, 1))
        rise = own.predicted(high, own.spread) - own.predicted(low, own.spread)
        follows = own.observed(high) - own.observed(low)
        seen -= np.divide(follows, rise, out=0 * seen, where=rise != 0)

    def predict(table: Table) -> np.ndarray:
        links = {**model.fixed_links(table, own.reads), **rows.given}
        return own.predicted(links, model.marginal_spread(table))

    return Quantity(predict, observed, seen.clip(_LEAST_SEEN, 1))


class _Mean:
    def __init__(self, rows: Observed) -> None:
        self.rows, self.family = rows, rows.model.family
        self.spread, self.reads = rows.model.marginal_spread(rows.table), self.family.mean_reads

    def observed(self, links: Links) -> np.ndarray:
        return self.family.scale.from_unit(self.family.expected(self.rows.y, links, self.spread))

    def predicted(self, links: Links, spread: np.ndarray) -> np.ndarray:
        return self.family.scale.from_unit(average_mean(self.family, links, spread))


class _Share(_Mean):
    """Of the rows on the lower bound, or else of those that reach a cut."""

    def __init__(self, rows: Observed, quantity: str | float) -> None:
        super().__init__(rows)
        scale, self.reads, self.reaches = self.family.scale, [], quantity != LOWER
        self.cut = float({LOWER: scale.lower, UPPER: scale.upper}.get(str(quantity), quantity))

    def observed(self, links: Links) -> np.ndarray:
        distribution = self.family.distribution(links, self.spread)
        return abs(self.reaches - self.rows.up_to(distribution, self.cut, self.reaches))

    def predicted(self, links: Links, spread: np.ndarray) -> np.ndarray:
        distribution = self.family.distribution(links, spread)
        return abs(self.reaches - self.rows.predicted_up_to(distribution, self.cut, self.reaches))
