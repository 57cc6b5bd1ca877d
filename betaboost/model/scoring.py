"""How well a fitted model explains observed outcomes."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from betaboost.data.inputs import read_outcome, read_weights
from betaboost.data.table import Table
from betaboost.families.base import MU
from betaboost.model.fitted import FittedModel

_MOST_STEPS_SUMMED = 200
_SPACING = 0.15


class Observed(NamedTuple):
    table: Table
    unit: np.ndarray  # The outcome on the unit scale.
    weights: np.ndarray


def observe(model: FittedModel, X: Any, y: Any, sample_weight: Any = None) -> Observed:
    table = model.table(X)
    unit = model.scale.to_unit(*read_outcome(y, model.outcome, table))
    return Observed(table, unit, read_weights(sample_weight, table))


def maddala_r2(model: FittedModel, observed: Observed) -> float:
    table, unit, weights = observed
    gains = model.log_likelihoods(table, unit) - model.null_log_likelihoods(unit)
    return r2_from_gain(np.average(gains, weights=weights))


def crps(model: FittedModel, observed: Observed) -> np.ndarray:
    """Each row's integral of (F(t) - [y ≤ t])², in the outcome's units."""
    (table, unit, _), scale = observed, model.scale
    distribution = model.distribution(table)

    def squares(at: np.ndarray) -> np.ndarray:
        return (distribution.cdf(scale.from_unit(at)) - (unit <= at)) ** 2

    if scale.n_steps and scale.n_steps <= _MOST_STEPS_SUMMED:
        middles = (np.arange(scale.n_steps) + 0.5) / scale.n_steps
        return scale.width / scale.n_steps * sum(map(squares, middles[:, None]), 0 * unit)
    # The nodes of the tanh-sinh rule crowd at the ends of each part, where the integrand is steep.
    centre = scale.unsqueeze(model.family.describe(model.links(table))[MU])
    ends, total = np.sort([0 * unit, unit, centre, 0 * unit + 1], axis=0), np.zeros(len(unit))
    for t in np.arange(-2.4, 2.5, _SPACING):
        share = expit(np.pi * np.sinh(t))
        weights = _SPACING * np.pi * np.cosh(t) * share * (1 - share) * np.diff(ends, axis=0)
        total += np.sum(weights * squares(ends[:-1] + share * np.diff(ends, axis=0)), axis=0)
    return scale.width * total


def r2_from_gain(gain: float) -> float:
    """Maddala's pseudo-R², from the gain in log-likelihood per row over the null model."""
    return float(-np.expm1(min(-2 * gain, 700.0)))
