"""How well a fitted model explains observed outcomes."""

from typing import Any, NamedTuple

import numpy as np

from betaboost.data.inputs import read_outcome, read_weights
from betaboost.data.table import Table
from betaboost.model.fitted import FittedModel


class Observed(NamedTuple):
    table: Table
    unit: np.ndarray  # The outcome on the unit scale.
    weights: np.ndarray


def observe(model: FittedModel, X: Any, y: Any, sample_weight: Any = None) -> Observed:
    table = model.table(X)
    unit = model.scale.to_unit(*read_outcome(y, model.outcome, table))
    return Observed(table, unit, read_weights(sample_weight, table.n_rows))


def maddala_r2(model: FittedModel, observed: Observed) -> float:
    table, unit, weights = observed
    gains = model.log_likelihoods(table, unit) - model.null_log_likelihoods(unit)
    return r2_from_gain(np.average(gains, weights=weights))


def r2_from_gain(gain: float) -> float:
    """Maddala's pseudo-R², from the gain in log-likelihood per row over the null model."""
    return float(-np.expm1(min(-2 * gain, 700.0)))
