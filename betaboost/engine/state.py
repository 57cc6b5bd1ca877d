"""The likelihood at a point, and the moves from there.

Besides the boosted terms a model has free parameters, which are never shrunk: the γs, and the
coefficients of free columns (intercepts and forced terms). Their Newton step rides along with the
next boosting step, so that one pass over the rows serves both. There are two states, the current
one in `slot` and a trial in the other.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import prange

from betaboost.compiling import kernel, stage, threaded
from betaboost.engine.algebra import add_scaled, copy, dot, fill, invert, largest, weighted_dot
from betaboost.engine.effects import Effects, integrate_effects, move_effects, remove_absorbed
from betaboost.families.beta import (
    INFO,
    LOG_1MY,
    LOG_Y,
    LOSS,
    MU,
    PHI,
    PREDICTOR,
    SCORE,
    ZETA_INFO,
    ZETA_SCORE,
    evaluate_beta,
)
from betaboost.families.inflation import LOWER, UPPER, add_inflation

N_GAMMAS = 3
LIKELIHOOD, TRAINING, HELD_OUT = range(3)
_LOG_NEAR_BOUND = math.log(1e-5)
_MAX_STEP = 2.0  # Far from the maximum, a Newton step on the link scale overshoots.


class Model(NamedTuple):
    """The arrays from `rows` on have a leading axis for the two states."""

    outcome: np.ndarray
    weights: np.ndarray  # LIKELIHOOD differs from TRAINING only under random effects.
    columns: np.ndarray  # Free columns, within ±1. The first two are the intercepts.
    parameters: np.ndarray  # The predictor that each belongs to.
    active: np.ndarray  # Whether each is being estimated.
    gamma_directions: np.ndarray
    loss_cap: float  # On the loss, for its logit, of a held-out outcome next to a bound.
    changes: np.ndarray  # Scratch: a value per parameter and row, and a small matrix.
    scratch: np.ndarray
    rows: np.ndarray
    risk: np.ndarray  # In training; if rows are held out, their risk, ζ score and ζ information.
    free: np.ndarray  # The γs, then the free columns' coefficients.
    steps: np.ndarray  # Their Newton step.
    inverse_information: np.ndarray  # Of the free columns.
    precision_lag: np.ndarray  # The Newton step of ζ's intercept alone.


@stage
def evaluate(model: Model, effects: Effects | None, threads: int | None, slot: int) -> None:
    """Complete a state whose predictors and free parameters are set."""
    rows, weights, risk, system = model.rows[slot], model.weights, model.risk[slot], model.scratch
    gamma, gamma_step = model.free[slot, :N_GAMMAS], model.steps[slot, :N_GAMMAS]
    if threads is None:
        evaluate_beta(rows, model.outcome, weights[LIKELIHOOD], np.intp(0), rows.shape[1])
    else:
        _evaluate_in_threads(rows, model.outcome, weights[LIKELIHOOD], threads)
    if len(model.gamma_directions):
        add_inflation(rows, model.outcome, weights[LIKELIHOOD], weights[TRAINING], gamma, system)
    risk[0] = dot(rows[LOSS], weights[TRAINING])
    if len(risk) > 1:
        risk[1], risk[2], risk[3] = _held_out_sums(
            rows, model.outcome, weights[HELD_OUT], model.loss_cap
        )
    if effects is not None:
        integrate_effects(
            effects, slot, rows, model.outcome, weights[LIKELIHOOD], gamma, system[N_GAMMAS], risk
        )
    if len(model.gamma_directions):
        _step_gammas(model.gamma_directions, system, gamma, gamma_step)

    inverse, scores = model.inverse_information[slot], model.scratch[0]
    for a in range(len(inverse)):
        fill(inverse[a], 0.0)
        scores[a] = 0.0
        if model.active[a]:
            scores[a] = dot(model.columns[a], rows[SCORE + model.parameters[a]])
            information(model, effects, slot, model.parameters[a], model.columns[a], inverse[a])
    model.precision_lag[slot] = scores[PHI] / (inverse[PHI, PHI] + 1e-300)
    invert(inverse, model.scratch[1])
    steps = model.steps[slot, N_GAMMAS:]
    for a in range(len(inverse)):
        steps[a] = dot(inverse[a], scores)
    _limit(steps, _MAX_STEP)


@kernel
def _held_out_sums(
    rows: np.ndarray, outcome: np.ndarray, weights: np.ndarray, loss_cap: float
) -> tuple[float, float, float]:
    risk = score = info = 0.0
    for i in range(len(weights)):
        log_distance = outcome[LOG_Y, i] + outcome[LOG_1MY, i]
        cap = loss_cap + log_distance if log_distance < _LOG_NEAR_BOUND else 1e300
        counted = weights[i] if rows[LOSS, i] < cap else 0.0
        risk += counted * rows[LOSS, i] + (weights[i] - counted) * cap
        score += counted * rows[ZETA_SCORE, i]
        info += counted * rows[ZETA_INFO, i]
    return risk, score, info


@threaded
def _evaluate_in_threads(
    rows: np.ndarray, outcome: np.ndarray, weights: np.ndarray, threads: int
) -> None:
    size = 64 * (len(weights) // (64 * threads) + 1)  # Whole vectors, so rounding stays the same.
    for thread in prange(threads):
        start = np.intp(thread) * size
        evaluate_beta(rows, outcome, weights, start, min(int(start + size), len(weights)))


@kernel
def information(
    model: Model,
    effects: Effects | None,
    slot: int,
    parameter: int,
    direction: np.ndarray,
    shared: np.ndarray,
) -> np.ndarray:
    """Write the information that a direction shares with each free column to `shared`.

    Returns the part of the direction that random effects do not absorb.
    """
    if effects is not None and parameter == MU:
        copy(model.changes[MU], direction)
        direction = model.changes[MU]
        remove_absorbed(effects, slot, direction)
    for a in range(len(model.columns)):
        shared[a] = 0.0
        if model.active[a]:
            info = model.rows[slot, INFO + parameter + model.parameters[a]]
            shared[a] = weighted_dot(model.columns[a], info, direction)
    return direction


@kernel
def move(
    model: Model,
    effects: Effects | None,
    threads: int | None,
    slot: int,
    parameter: int,
    direction: np.ndarray,
    length: float,
    shifts: np.ndarray,
    trust: float,
) -> float:
    """Make the trial state, and return the fall in training risk.

    The boosting step is `length` times `direction` and the free columns' `shifts`. The free
    parameters also take the share `trust` of their own Newton step.
    """
    free, trial_free = model.free[slot], model.free[1 - slot]
    copy(trial_free, free)
    add_scaled(trial_free, trust, model.steps[slot])
    add_scaled(trial_free[N_GAMMAS:], length, shifts)
    for k in range(2):
        predictor = model.rows[1 - slot, PREDICTOR + k]
        before, change = model.rows[slot, PREDICTOR + k], model.changes[k]
        # The intercept, in one pass with the boosting step.
        constant = trial_free[N_GAMMAS + k] - free[N_GAMMAS + k]
        scale = length if k == parameter else 0.0
        for i in range(len(change)):
            change[i] = constant + scale * direction[i]
        for a in range(2, len(model.columns)):
            if model.parameters[a] == k:
                add_scaled(change, trial_free[N_GAMMAS + a] - free[N_GAMMAS + a], model.columns[a])
        if effects is not None and k == MU:
            move_effects(effects, slot, trust, change)
        for i in range(len(change)):
            predictor[i] = before[i] + change[i]
    evaluate(model, effects, threads, 1 - slot)
    return model.risk[slot, 0] - model.risk[1 - slot, 0]


@kernel
def unsettled(model: Model, effects: Effects | None, slot: int) -> float:
    """The longest step that any free parameter or variance still wants to take."""
    longest = largest(model.steps[slot])
    if effects is not None:
        longest = max(longest, largest(effects.log_variance_steps[slot]) / 10)
    return longest


@kernel
def _step_gammas(
    directions: np.ndarray, system: np.ndarray, gamma: np.ndarray, step: np.ndarray
) -> None:
    """A Newton step within the span of `directions`, from `add_inflation`'s system."""
    size = len(directions)
    inverse, scores = np.empty((size, size)), system[N_GAMMAS + 1]
    for a in range(size):
        scores[a] = dot(directions[a], system[N_GAMMAS])
        for b in range(size):
            inverse[a, b] = 0.0
            for c in range(N_GAMMAS):
                inverse[a, b] += directions[a, c] * dot(directions[b], system[c])
    invert(inverse, system[0])
    fill(step, 0.0)
    for a in range(size):
        add_scaled(step, dot(inverse[a], scores), directions[a])
    _limit(step, _MAX_STEP)
    closing, room = -step[LOWER] - step[UPPER], gamma[LOWER] + gamma[UPPER]
    if closing > room / 2:  # The beta density must keep some mass.
        _limit(step, largest(step) * room / (2 * closing))


@kernel
def _limit(step: np.ndarray, longest: float) -> None:
    scale = min(1.0, longest / (largest(step) + 1e-300))
    for a in range(len(step)):
        step[a] *= scale
