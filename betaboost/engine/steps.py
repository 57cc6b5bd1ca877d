"""How far to go along a learner's fit."""

import math

import numpy as np

from betaboost.compiling import kernel
from betaboost.engine.algebra import dot, largest, weighted_dot
from betaboost.engine.effects import Effects
from betaboost.engine.elementary import clip
from betaboost.engine.pointers import call
from betaboost.engine.state import States, share_information

STEP_RULES = ("optimal", "fixed", "mad", "l2")
OPTIMAL, FIXED, MAD, L2 = range(4)


@kernel
def profile(
    states: States, effects: Effects, slot: int, k: int, direction: np.ndarray, shifts: np.ndarray
) -> tuple[float, float, float]:
    """The log-likelihood's slope and curvature along a direction, as free parameters follow.

    The third value is the curvature if nothing followed. `shifts` receives the free parameters'
    move per unit step.
    """
    score, shared = states.scores[slot, k], states.work[k, 1, : len(shifts)]
    share_information(states, slot, k, direction, shared)
    information = states.information[slot, states.pairs[k, k]]
    curvature = whole = weighted_dot(direction, information, direction)
    if effects.kernels.project:
        projection = states.work[k, 2, : states.projections.shape[2]]
        call(effects.kernels.project, (effects, slot, k, direction, projection))
        curvature -= dot(projection, projection)
        for a in range(len(shifts)):
            shared[a] -= dot(states.projections[slot, a], projection)
    for a in range(len(shifts)):
        shifts[a] = -dot(states.covariance[slot, a], shared)
    slope = dot(direction, score) - dot(shared, states.steps[slot])
    return slope, curvature + dot(shared, shifts), whole


@kernel
def optimal_length(slope: float, curvature: float, reach: float) -> float:
    """A Newton step, kept from throwing anything far. `reach` is the largest move per unit."""
    if slope <= 0 or curvature <= 0:
        return 0.0
    return min(slope / curvature, 10.0 / reach)


@kernel
def score_scale(
    rule: int,
    score: np.ndarray,
    weights: np.ndarray,
    inverse_weights: np.ndarray,
    total_weight: float,
    values: np.ndarray,
) -> float:
    """What R's stabilised steps divide the score by. `values` is scratch."""
    if rule == L2:
        return clip(
            math.sqrt(weighted_dot(score, inverse_weights, score) / total_weight), 1e-4, 1e4
        )
    if rule == MAD:
        for i in range(len(values)):
            values[i] = score[i] * inverse_weights[i]
        centre = _weighted_median(values, weights, total_weight)
        for i in range(len(values)):
            values[i] = abs(values[i] - centre)
        return max(_weighted_median(values, weights, total_weight), 1e-4)
    return 1.0


@kernel
def _weighted_median(values: np.ndarray, weights: np.ndarray, total: float) -> float:
    """As if rows were repeated by their weights. Bisection needs no sorting and no copy."""
    high = largest(values)
    low = -high
    while low < high:
        middle = low / 2 + high / 2
        middle = middle if middle < high else low
        weight_below, below, above = 0.0, low, high
        for i in range(len(values)):
            if weights[i] > 0 and values[i] <= middle:
                weight_below, below = weight_below + weights[i], max(below, values[i])
            elif weights[i] > 0:
                above = min(above, values[i])
        if abs(2 * weight_below - total) < 1e-12 * total:
            return (below + above) / 2
        low, high = (low, below) if 2 * weight_below > total else (above, high)
    return low
