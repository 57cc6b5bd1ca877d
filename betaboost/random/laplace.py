"""The three kernels that integrate normal random effects out by Laplace's method.

Each outermost group adds u'u / 2 + log|H| / 2 to the risk, for its effects u. A held-out group fits
its own effects too, which integrates them out of its risk, but it has no weight in anything shared.
The risk and its gradient use the observed H at the modes; Newton steps use the expected one.
"""

import math

import numpy as np

from betaboost.compiling import kernel, stage
from betaboost.engine.algebra import add_scaled, copy, dot, fill, largest, multiply, weigh
from betaboost.engine.effects import Effects
from betaboost.engine.elementary import clip, log
from betaboost.engine.likelihood import Passes, Rows, run_passes
from betaboost.random.covariance import (
    add_step_times_modes,
    find_covariance_step,
    reach,
    take_covariance_step,
)
from betaboost.random.curvature import expected_coupling, observed_coupling, sum_targets
from betaboost.random.groups import (
    EXPECTED,
    GRADIENT,
    HELD_OUT,
    OBSERVED,
    STEP,
    TRAINING,
    VALUE,
    WORK,
    factorise,
    find_row_variances,
    part,
    solve,
    spread_over_rows,
    sum_by_group,
    whiten,
)

_AT_MODE = 0.01  # A Newton step so short that its effect on the risk is known without taking it.
_MAX_MODE_STEPS = 50


def integrate(effects: Effects, slot: int, passes: Passes, rows: Rows, both: np.ndarray) -> None:
    totals, work = both[slot], effects.scratch[0]
    modes, steps = effects.modes[slot, VALUE], effects.modes[slot, STEP]
    gradient, pull = effects.modes[slot, GRADIENT], effects.modes[slot, WORK]
    diagonal, coupling = effects.diagonals[slot, OBSERVED], effects.coupling[slot, OBSERVED]
    _find_modes(effects, slot, passes, rows)

    # The determinant depends on the predictors, directly and through the modes.
    find_row_variances(effects, slot, work)
    for k in range(len(coupling)):
        score, slope = rows.scores[k], effects.scratch[len(coupling) + k]
        for i in range(len(work)):
            score[i] -= work[i] * slope[i] / 2
    _find_gradient(effects, slot, rows, pull)
    for j in range(len(modes)):
        at_mode = (gradient[j] - 2 * pull[j]) * steps[j]
        gradient[j] = modes[j] * modes[j] - 2 * log(diagonal[j]) + at_mode
    totals["risk"] += dot(effects.copies[TRAINING], gradient) / 2
    totals["held_out_risk"] += dot(effects.copies[HELD_OUT], gradient) / 2
    solve(effects, slot, pull)
    spread_over_rows(effects, slot, pull, work)
    for k in range(len(coupling)):
        score, shared = rows.scores[k], coupling[k]
        for i in range(len(work)):
            score[i] -= shared[i] * work[i]
    find_covariance_step(effects, slot, pull, totals)


@stage
def _find_modes(effects: Effects, slot: int, passes: Passes, rows: Rows) -> None:
    """Newton's method in every group. It leaves the roots, the gradient and a last, short step."""
    modes, steps, work = effects.modes[slot, VALUE], effects.modes[slot, STEP], effects.scratch[0]
    gradient, last_steps = effects.modes[slot, GRADIENT], effects.modes[slot, WORK]
    for attempt in range(_MAX_MODE_STEPS):
        expected_coupling(effects, rows, effects.coupling[slot, EXPECTED])
        observed_coupling(effects, passes, rows, effects.coupling[slot, OBSERVED])
        for kind in range(2):
            sum_targets(effects, effects.coupling[slot, kind], work)
            factorise(effects, slot, kind, work)
        _find_gradient(effects, slot, rows, gradient)
        copy(steps, gradient)
        solve(effects, slot, steps)
        longest = 0.0
        for a in range(len(effects.design)):
            scale = max(reach(effects, slot, a), 0.1)
            longest = max(longest, scale * largest(part(effects, steps, a)))
        if longest < _AT_MODE or attempt == _MAX_MODE_STEPS - 1:
            break

        for a in range(len(effects.design)):
            own = part(effects, steps, a)
            last = part(effects, last_steps, a)
            most = 1 / reach(effects, slot, a)
            for g in range(len(own)):  # A step back goes at most half way, which ends cycles.
                limit = abs(last[g]) / 2 if attempt > 0 and own[g] * last[g] < 0 else most
                last[g] = clip(own[g], -limit, limit)
        add_scaled(modes, 1.0, last_steps)
        _add_to_predictors(effects, slot, 1.0, last_steps, rows.predictors)
        run_passes(passes, rows, int(np.intp(1)), int(np.intp(0)))


@kernel
def _find_gradient(effects: Effects, slot: int, rows: Rows, gradient: np.ndarray) -> None:
    """Of the rows' scores and the effects' density, by the effects."""
    sum_targets(effects, rows.scores, effects.scratch[0])
    sum_by_group(effects, slot, effects.scratch[0], gradient)
    add_scaled(gradient, -1.0, effects.modes[slot, VALUE])


@kernel
def _add_to_predictors(
    effects: Effects, slot: int, sign: float, changes: np.ndarray, predictors: np.ndarray
) -> None:
    spread_over_rows(effects, slot, changes, effects.scratch[0])
    for k in effects.targets:
        add_scaled(predictors[k], sign, effects.scratch[0])


def project(effects: Effects, slot: int, k: int, direction: np.ndarray, out: np.ndarray) -> None:
    multiply(effects.scratch[k], effects.coupling[slot, EXPECTED, k], direction)
    sum_by_group(effects, slot, effects.scratch[k], out)
    whiten(effects, slot, int(np.intp(EXPECTED)), out)
    for j in range(len(out)):
        out[j] *= math.sqrt(effects.copies[TRAINING, j])


def move(effects: Effects, slot: int, share: float, predictors: np.ndarray) -> None:
    """To first order, the modes take back part of the change, and grow if their variance does."""
    trial, work = 1 - slot, effects.scratch[0]
    modes, changes = effects.modes[trial, VALUE], effects.modes[trial, STEP]
    # `work` is the change in the effects' own score, first from the step in L.
    fill(changes, 0.0)
    add_step_times_modes(effects, slot, -share, int(np.intp(0)), changes)
    spread_over_rows(effects, slot, changes, effects.scratch[1])
    sum_targets(effects, effects.coupling[slot, OBSERVED], work)
    weigh(work, effects.scratch[1])
    for k in range(predictors.shape[1]):
        shared = effects.coupling[slot, OBSERVED, k]
        before, after = predictors[slot, k], predictors[trial, k]
        for i in range(len(work)):
            work[i] += shared[i] * (before[i] - after[i])
    sum_by_group(effects, slot, work, changes)
    add_step_times_modes(effects, slot, share, int(np.intp(1)), changes)
    solve(effects, slot, changes)
    add_scaled(changes, 1.0, effects.modes[slot, STEP])
    for a in range(len(effects.design)):
        own, most = part(effects, changes, a), 2 / max(reach(effects, slot, a), 0.5)
        for g in range(len(own)):
            own[g] = clip(own[g], -most, most)
    copy(modes, effects.modes[slot, VALUE])
    _add_to_predictors(effects, slot, -1.0, modes, predictors[trial])
    add_scaled(modes, 1.0, changes)
    take_covariance_step(effects, slot, share)
    _add_to_predictors(effects, trial, 1.0, modes, predictors[trial])
