"""How well a fitted model explains observed outcomes."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from betaboost.data.inputs import name_rows
from betaboost.families.base import MU
from betaboost.model.observed import Observed

_MOST_STEPS_SUMMED = 200
_SPACING = 0.15


def maddala_r2(observed: Observed) -> float:
    model, y = observed.model, observed.y
    gains = model.log_likelihoods(observed.table, y) - model.null_log_likelihoods(y)
    return r2_from_gain(np.average(gains, weights=observed.weights))


def crps(observed: Observed) -> np.ndarray:
    """Each row's integral of (F(t) - [y ≤ t])², in the units of `predict`."""
    model, scale = observed.model, observed.model.scale
    if not observed.is_exact.all():
        raise ValueError(
            f"The CRPS needs exact values, but the outcome is an interval in "
            f"{name_rows(~observed.is_exact)}. Compare such models by log_likelihood_score."
        )
    unit = model.family.points(observed.y)

    def squares(at: np.ndarray) -> np.ndarray:
        predicted = observed.predicted_up_to(observed.distribution, scale.from_unit(at))
        return (predicted - (unit <= at)) ** 2

    n_steps = np.asarray(observed.sizes if observed.given else scale.n_steps or np.inf, float)
    is_coarse, total = n_steps <= _MOST_STEPS_SUMMED, np.zeros(len(unit))
    for step in range(int(n_steps.max(initial=0, where=is_coarse))):
        total += squares((step + 0.5) / n_steps) / n_steps  # Past the last step, it is 0.
    if not is_coarse.all():
        centre = scale.unsqueeze(model.family.describe(model.links(observed.table))[MU])
        ends = np.sort([0 * unit, unit, centre, 0 * unit + 1], axis=0)
        total = np.where(is_coarse, total, _integrate(squares, ends))
    return scale.width * total


def _integrate(function: Callable[[np.ndarray], np.ndarray], ends: np.ndarray) -> np.ndarray:
    """By the tanh-sinh rule, whose nodes crowd at the ends of each part, where it is steep."""
    total, widths = np.zeros(ends.shape[1]), np.diff(ends, axis=0)
    for t in np.arange(-2.4, 2.5, _SPACING):
        share = expit(np.pi * np.sinh(t))
        weights = _SPACING * np.pi * np.cosh(t) * share * (1 - share) * widths
        total += np.sum(weights * function(ends[:-1] + share * widths), axis=0)
    return total


def r2_from_gain(gain: float) -> float:
    """Maddala's pseudo-R², from the gain in log-likelihood per row over the null model."""
    return float(-np.expm1(min(-2 * gain, 700.0)))
