"""The likelihood at a point, and the moves from there.

Besides the boosted terms a model has free parameters, which are never shrunk: an intercept for each
of its K predictors, and the coefficients of F forced columns. They take one joint Newton step,
which rides along with the next boosting step, so that one pass over the rows serves both. There are
two states, the current one in `slot` and a trial in the other.
"""

from typing import NamedTuple

import numpy as np

from betaboost.compiling import kernel, stage
from betaboost.engine.algebra import add_scaled, dot, invert, largest, multiply, weigh
from betaboost.engine.effects import Effects
from betaboost.engine.likelihood import Passes, Rows, run_passes
from betaboost.engine.pointers import call
from betaboost.engine.threads import Threads, for_each

_MAX_STEP = 2.0  # Far from the maximum, a Newton step on the link scale overshoots.


class Objective(NamedTuple):
    """What stays the same during a run."""

    passes: Passes
    training: np.ndarray  # (n,) Row weights.
    held_out: np.ndarray  # (2, n) Row weights and the most that a row may lose; or (2, 0).
    active: np.ndarray  # (K + F,) Whether each free parameter is being estimated.
    prior_means: np.ndarray  # (K + F,)
    prior_precision: np.ndarray  # (K + F, K + F)
    loss: np.ndarray  # The rest are as in `Rows`.
    penalty: np.ndarray
    scratch: np.ndarray


class States(NamedTuple):
    """From `predictors` on, the arrays have a leading axis for the two states."""

    pairs: np.ndarray  # (K, K) As in `Rows`.
    precision: int  # The predictor that is a log precision, or -1.
    columns: np.ndarray  # (1 + F, n) Ones, then the forced columns, within ±1.
    owners: np.ndarray  # (K + F,) The predictor of each free parameter.
    work: np.ndarray  # (K, 3, max(n, K + F, effects)) Scratch for each predictor's thread.
    predictors: np.ndarray  # (2, K, n)
    scores: np.ndarray  # (2, K, n) Times the training weights, as is the next.
    information: np.ndarray  # (2, pairs, n)
    free: np.ndarray  # (2, K + F) The intercepts, then the forced coefficients.
    steps: np.ndarray  # (2, K + F) Their Newton step.
    covariance: np.ndarray  # (2, K + F, K + F) The inverse of their information.
    projections: np.ndarray  # (2, K + F, effects) Of their columns; see `effects.Kernels`.
    totals: np.ndarray  # (2,) of TOTALS.


@kernel
def move(
    objective: Objective,
    states: States,
    effects: Effects,
    threads: Threads,
    control: np.void,
    k: np.intp,
    direction: np.ndarray,
    shifts: np.ndarray,
    length: float,
    share: float,
) -> float:
    """Make the trial state, and return the fall in penalised training risk.

    The boosting step is `length` times `direction` in predictor `k`, and `shifts` in the free
    parameters. Those also take this `share` of their own Newton step.
    """
    slot, n_predictors = control["slot"], len(states.pairs)
    trial = 1 - slot
    for a in range(len(shifts)):
        change = share * states.steps[slot, a] + length * shifts[a]
        states.free[trial, a] = states.free[slot, a] + change
        after = states.predictors[trial, states.owners[a]]
        if a < n_predictors:  # The intercept, in one pass with the boosting step.
            before, scale = states.predictors[slot, a], length if a == k else 0.0
            for i in range(len(after)):
                after[i] = before[i] + (change + scale * direction[i])
        else:
            add_scaled(after, change, states.columns[1 + a - n_predictors])
    if effects.kernels.move:
        call(effects.kernels.move, (effects, slot, share, states.predictors))
    _evaluate(objective, states, effects, threads, trial)
    find_newton_step(objective, states, effects, trial)
    old, new = states.totals[slot], states.totals[trial]
    return (old["risk"] - new["risk"]) + (old["penalty"] - new["penalty"])


@stage
def rows_of(objective: Objective, states: States, slot: int) -> Rows:
    return Rows(
        states.predictors[slot],
        objective.loss,
        objective.penalty,
        states.scores[slot],
        states.information[slot],
        states.pairs,
        objective.scratch,
    )


@stage
def _evaluate(
    objective: Objective, states: States, effects: Effects, threads: Threads, slot: int
) -> None:
    """Fill in the row values and the risks of a state whose predictors are set."""
    rows = rows_of(objective, states, slot)
    for_each(threads, threads.size, run_passes, (objective.passes, rows, threads.size))
    totals, k = states.totals[slot], max(states.precision, 0)
    totals["risk"] = totals["held_out_risk"] = totals["longest_step"] = totals["decrement"] = 0.0
    if effects.kernels.integrate:
        call(effects.kernels.integrate, (effects, slot, objective.passes, rows, states.totals))
    totals["risk"] += dot(rows.loss, objective.training)
    totals["penalty"] = dot(rows.penalty, objective.training)
    information = rows.information[rows.pairs[k, k]]
    _sum_held_out(objective.held_out, rows.loss, rows.scores[k], information, totals)


@kernel
def _sum_held_out(
    held_out: np.ndarray,
    loss: np.ndarray,
    scores: np.ndarray,
    information: np.ndarray,
    totals: np.void,
) -> None:
    risk = sum_scores = sum_information = 0.0
    for i in range(held_out.shape[1]):
        weight, cap = held_out[0, i], held_out[1, i]
        risk += weight * min(loss[i], cap)
        counted = weight if loss[i] < cap else 0.0
        sum_scores += counted * scores[i]
        sum_information += counted * information[i]
    totals["held_out_risk"] += risk
    totals["held_out_score"], totals["held_out_information"] = sum_scores, sum_information


@stage
def find_newton_step(objective: Objective, states: States, effects: Effects, slot: int) -> None:
    """Weigh the row values, and find the free parameters' step and its covariance."""
    n_predictors, size, totals = len(states.pairs), len(states.owners), states.totals[slot]
    matrix, steps, gradient = states.covariance[slot], states.steps[slot], states.work[0, 1, :size]
    for a in range(size):
        k, column = states.owners[a], states.columns[max(1 + a - n_predictors, 0)]
        if a < n_predictors:
            gradient[a] = weigh(states.scores[slot, k], objective.training)
            for b in range(a + 1):
                pair = states.pairs[a, b]
                matrix[a, b] = (
                    weigh(states.information[slot, pair], objective.training) if pair >= 0 else 0.0
                )
        else:
            gradient[a] = dot(column, states.scores[slot, k])
            share_information(states, slot, k, column, matrix[a, : a + 1])
        if effects.kernels.project and objective.active[a]:
            call(effects.kernels.project, (effects, slot, k, column, states.projections[slot, a]))
        for b in range(a + 1):
            absorbed = dot(states.projections[slot, a], states.projections[slot, b])
            total = matrix[a, b] - absorbed + objective.prior_precision[a, b]
            matrix[a, b] = matrix[b, a] = total * (objective.active[a] and objective.active[b])
        steps[a] = states.free[slot, a] - objective.prior_means[a]
    for a in range(size):
        pull = dot(objective.prior_precision[a], steps)
        totals["penalty"] += pull * steps[a] / 2
        gradient[a] = (gradient[a] - pull) * objective.active[a]

    k = states.precision
    totals["precision_step"] = gradient[k] / (matrix[k, k] + 1e-300) if k >= 0 else 0.0
    invert(matrix, steps)
    for a in range(size):
        steps[a] = dot(matrix[a], gradient)
    totals["decrement"] += dot(steps, gradient) / 2
    longest = largest(steps)
    totals["longest_step"] = max(totals["longest_step"], longest)
    for a in range(size):
        steps[a] *= _MAX_STEP / max(longest, _MAX_STEP)


@kernel
def share_information(
    states: States, slot: int, k: int, direction: np.ndarray, shared: np.ndarray
) -> None:
    """Write the information that a direction in predictor `k` shares with the free parameters.

    It is that given any random effects, and for as many parameters as `shared` has room.
    """
    n_predictors, product = len(states.pairs), states.work[k, 0, : len(direction)]
    for m in range(n_predictors):
        pair, shared[m] = states.pairs[k, m], 0.0
        if pair >= 0 and len(shared) == n_predictors:
            shared[m] = dot(states.information[slot, pair], direction)
        elif pair >= 0:
            shared[m] = multiply(product, states.information[slot, pair], direction)
        for a in range(n_predictors, len(shared)):
            if states.owners[a] == m:
                shared[a] = dot(states.columns[1 + a - n_predictors], product) if pair >= 0 else 0.0
