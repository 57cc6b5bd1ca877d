"""Rows with their outcomes, as scores and checks set them beside a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from betaboost.data.inputs import read_outcome, read_weights
from betaboost.data.table import Table
from betaboost.families.distribution import PredictiveDistribution
from betaboost.families.recording import TRIALS, Links
from betaboost.model.fitted import FittedModel

SLACK = 1e-9  # Of the scale's width. It keeps a score of 3 × 0.1 at 0.3.


@dataclass(frozen=True)
class Observed:
    """Its methods take and give values in the units of `predict`: for counts, shares."""

    model: FittedModel
    table: Table
    y: np.ndarray  # As the family reads it.
    weights: np.ndarray

    @cached_property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each outcome can be."""
        low, high = map(self.model.scale.from_unit, self.model.family.ends(self.y))
        return low, high

    @cached_property
    def is_exact(self) -> np.ndarray:
        return (self.ends[0] == self.ends[1]) | (self.weights == 0)

    @cached_property
    def given(self) -> Links:
        return self.model.family.given(self.y)

    @property
    def sizes(self) -> np.ndarray | float:
        """What turns a value into the units of a distribution."""
        return self.given[TRIALS].clip(min=1) if self.given else 1.0

    @cached_property
    def distribution(self) -> PredictiveDistribution:
        return self.model.distribution(self.table, self.given)

    @cached_property
    def marginal(self) -> PredictiveDistribution:
        return self.model.marginal(self.table, self.given)

    def predicted_up_to(
        self, distribution: PredictiveDistribution, value: Any, strictly: bool = False
    ) -> np.ndarray:
        """Each row's probability of at most this value, or `strictly` of less."""
        return (distribution.below if strictly else distribution.cdf)(value * self.sizes)

    def up_to(
        self, distribution: PredictiveDistribution, value: float, strictly: bool = False
    ) -> np.ndarray:
        """The same given its outcome: 0 or 1, unless that is an interval around the value."""
        (low, high), scale = self.ends, self.model.scale
        slack = SLACK * scale.width * (scale.lower < value < scale.upper)
        shares = 1.0 * (high < value - slack if strictly else high <= value + slack)
        if (around := ~self.is_exact & (low < value) & (value <= high + slack)).any():
            first, middle, last = distribution.cdf([low, np.clip(value, low, high), high])
            # Far out in a tail, all of an interval's mass lies at its nearer end.
            shares[around] = first[around] > 0.5
            np.divide(middle - first, last - first, shares, where=around & (last > first))
        return shares


def observe(model: FittedModel, X: Any, y: Any, sample_weight: Any = None) -> Observed:
    table, family = model.table(X), model.family
    values, title = read_outcome(y, model.outcome, table, family.columns)
    own = family.read(values, model.scale, title)
    return Observed(model, table, own, family.weigh(own, read_weights(sample_weight, table), title))
