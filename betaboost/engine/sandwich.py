"""White's variance of one free parameter of the first predictor, for independent rows.

Its bread is the observed information. The expected one is right only if the family is, and on
outcomes with outliers it makes the error too small.
"""

import numpy as np

from betaboost.compiling import kernel, stage
from betaboost.engine.algebra import add_scaled, copy_rows, fill
from betaboost.engine.effects import Effects
from betaboost.engine.likelihood import run_passes
from betaboost.engine.state import Objective, States, find_newton_step, rows_of

_NUDGE = 1e-6
_MOST_LEVERAGE = 0.99


@stage
def sandwich(
    objective: Objective,
    states: States,
    effects: Effects,
    slot: int,
    place: int,
    alphas: np.ndarray,
) -> tuple[float, float]:
    """The variance (HC2), and the effective rows behind it. Rows weigh 0 or 1.

    The state is left with the observed information and its Newton step. `alphas` is (K, n) scratch.
    """
    n_rows = alphas.shape[1]
    own, leverages = states.work[0, 0, :n_rows], states.work[0, 2, :n_rows]
    _find_alphas(states, slot, place, alphas)
    effective_rows = _count_effective_rows(states, slot, alphas, own)
    _find_leverages(states, slot, leverages)

    _observe_information(objective, states, slot)
    states.totals[slot]["decrement"] = 0.0  # The next line adds to it.
    find_newton_step(objective, states, effects, slot)
    _find_alphas(states, slot, place, alphas)
    fill(own, 0.0)  # Each row's influence.
    for k in range(len(alphas)):
        for i in range(n_rows):
            own[i] += alphas[k, i] * states.scores[slot, k, i]
    variance = 0.0
    for i in range(n_rows):
        variance += own[i] * own[i] / (1 - min(leverages[i], _MOST_LEVERAGE))
    return variance, effective_rows


@kernel
def _find_alphas(states: States, slot: int, place: int, alphas: np.ndarray) -> None:
    """How far the estimate moves with each row's score of each predictor."""
    for a, k in enumerate(states.owners):
        if a < len(alphas):
            fill(alphas[k], 0.0)
        column = states.columns[max(1 + a - len(alphas), 0)]
        add_scaled(alphas[k], states.covariance[slot, place, a], column)


@stage
def _count_effective_rows(
    states: States, slot: int, alphas: np.ndarray, shares: np.ndarray
) -> float:
    """From each row's expected share of the variance."""
    information = states.information[slot]
    fill(shares, 0.0)
    for k in range(len(alphas)):
        for m in range(k + 1):
            pair, factor = states.pairs[k, m], 1.0 + (k != m)
            for i in range(len(shares) if pair >= 0 else 0):
                shares[i] += factor * alphas[k, i] * alphas[m, i] * information[pair, i]
    total = squares = 0.0
    for i in range(len(shares)):
        total, squares = total + shares[i], squares + shares[i] * shares[i]
    return total * total / (squares + 1e-300)


@stage
def _find_leverages(states: States, slot: int, leverages: np.ndarray) -> None:
    count, information = len(states.pairs), states.information[slot, 0]
    fill(leverages, 0.0)
    for a, k in enumerate(states.owners):
        column = states.columns[max(1 + a - count, 0)]
        for b in range(a + 1 if k == 0 else 0):
            other = states.columns[max(1 + b - count, 0)]
            factor = states.covariance[slot, a, b] * (1 + (a != b))
            for i in range(len(leverages) if states.owners[b] == 0 else 0):
                leverages[i] += factor * column[i] * other[i] * information[i]


@stage
def _observe_information(objective: Objective, states: States, slot: int) -> None:
    """From the fall in the scores as each predictor rises, which serves every family."""
    scores, nudged = states.scores[slot], rows_of(objective, states, 1 - slot)
    for k in range(len(scores)):
        copy_rows(nudged.predictors, states.predictors[slot])
        add_scaled(nudged.predictors[k], _NUDGE, states.columns[0])
        run_passes(objective.passes, nudged, int(np.intp(1)), int(np.intp(0)))
        for m in range(k + 1):
            pair = states.pairs[k, m]
            for i in range(scores.shape[1] if pair >= 0 else 0):
                states.information[slot, pair, i] = (scores[m, i] - nudged.scores[m, i]) / _NUDGE
