"""How far to go along a learner's fit."""

import math

import numpy as np

from betaboost.compiling import kernel
from betaboost.engine.algebra import dot, largest, weighted_dot
from betaboost.engine.effects import Effects
from betaboost.engine.smoothers import Smoothers
from betaboost.engine.state import N_GAMMAS, TRAINING, Model, information
from betaboost.families.beta import INFO, PHI, SCORE
from betaboost.families.special import clip

STEP_RULES = ("optimal", "fixed", "mad", "l2")
OPTIMAL, FIXED, MAD, L2 = range(4)


@kernel
def profile(
    model: Model,
    effects: Effects | None,
    slot: int,
    parameter: int,
    direction: np.ndarray,
    shifts: np.ndarray,
) -> tuple[float, float]:
    """The log-likelihood's slope and curvature along a direction, as free parameters follow.

    `shifts` receives the free columns' move per unit step.
    """
    rows, shared = model.rows[slot], model.scratch[parameter, : len(shifts)]
    left = information(model, effects, slot, parameter, direction, shared)
    for a in range(len(shifts)):
        shifts[a] = -dot(model.inverse_information[slot, a], shared)
    slope = dot(direction, rows[SCORE + parameter]) - dot(shared, model.steps[slot, N_GAMMAS:])
    curvature = weighted_dot(direction, rows[INFO + 2 * parameter], left) + dot(shared, shifts)
    if parameter == PHI:  # An outlier bends the likelihood in ζ more than its expectation says.
        curvature += max(-weighted_dot(direction, rows[SCORE + PHI], direction), 0.0)
    return slope, curvature


@kernel
def excess_noise(rows: np.ndarray, inverse_weights: np.ndarray, direction: np.ndarray) -> float:
    """How much more ζ's score varies along a direction than the model expects; at least 1.

    One outlier can give that score most of its size. Shortening the step by this factor keeps the
    precision from chasing it, and from winning iterations that the mean would use better.
    """
    observed = expected = 1e-300
    for i in range(len(direction)):
        square, score = direction[i] * direction[i], rows[SCORE + PHI, i]
        observed += square * score * score * inverse_weights[i]
        expected += square * rows[INFO + PHI + PHI, i]
    return max(observed / expected, 1.0)


@kernel
def optimal_length(slope: float, curvature: float, direction: np.ndarray) -> float:
    """A Newton step, kept from throwing any one row far along the link scale."""
    if slope <= 0 or curvature <= 0:
        return 0.0
    return min(slope / curvature, 10.0 / largest(direction))


@kernel
def score_scale(rule: int, model: Model, smoothers: Smoothers, slot: int, parameter: int) -> float:
    """What R's stabilised steps divide the score by."""
    score, inverse_weights = model.rows[slot, SCORE + parameter], smoothers.inverse_weights
    total_weight = smoothers.total_weight
    if rule == L2:
        return clip(
            math.sqrt(weighted_dot(score, inverse_weights, score) / total_weight), 1e-4, 1e4
        )
    if rule == MAD:
        values, weights = model.changes[parameter], model.weights[TRAINING]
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
