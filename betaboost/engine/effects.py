"""Independent normal random effects on η, integrated out by Laplace's method.

Each group adds b'D⁻¹b / 2 + log|I + D Z'WZ| / 2 to the risk, for its effects b, their variances D
and the rows' information W. Effects never compete with the learners: they follow every step, and
the learners see only the score and curvature that the effects leave. A held-out group fits its
own effects too, which integrates them out of its risk, but it has no weight in anything shared.
"""

import math
from typing import NamedTuple

import numpy as np

from betaboost.compiling import kernel
from betaboost.engine.algebra import invert
from betaboost.families.beta import (
    AT_LOWER,
    AT_UPPER,
    INFO,
    MU,
    PHI,
    PREDICTOR,
    SCORE,
    information_slopes,
)
from betaboost.families.inflation import LOWER, SLOPE, UPPER, inflation_information_slopes
from betaboost.families.special import clip

_START_VARIANCE, _MIN_VARIANCE, _MAX_VARIANCE = 0.25, 1e-8, 100.0


class Effects(NamedTuple):
    """The arrays from `values` on have a leading axis for the current and the trial state."""

    groups: np.ndarray
    covariates: np.ndarray  # Rows by effects, each with a mean square of 1.
    copies: np.ndarray  # How often each group is in training, and held out as a new group.
    scratch: np.ndarray
    values: np.ndarray
    steps: np.ndarray
    covariances: np.ndarray
    variances: np.ndarray
    log_variance_steps: np.ndarray
    information: np.ndarray  # Of each row, for one copy of its group.


def new_effects(groups: np.ndarray, covariates: np.ndarray, copies: np.ndarray) -> Effects:
    n_groups, (n_rows, size) = copies.shape[1], covariates.shape
    return Effects(
        groups,
        covariates,
        copies,
        scratch=np.zeros((2, n_groups, size)),
        values=np.zeros((2, n_groups, size)),
        steps=np.zeros((2, n_groups, size)),
        covariances=np.zeros((2, n_groups, size, size)),
        variances=np.full((2, size), _START_VARIANCE),
        log_variance_steps=np.zeros((2, size)),
        information=np.zeros((2, n_rows)),
    )


@kernel
def _solve_groups(effects: Effects, slot: int, loads: np.ndarray, solution: np.ndarray) -> None:
    """Multiply each group's `loads` by its covariance, and clear them for the next use."""
    covariances, size = effects.covariances[slot], loads.shape[1]
    for g in range(len(loads)):
        for a in range(size):
            total = 0.0
            for b in range(size):
                total += covariances[g, a, b] * loads[g, b]
            solution[g, a] = total
        for a in range(size):
            loads[g, a] = 0.0


@kernel
def _subtract(effects: Effects, values: np.ndarray, scale: np.ndarray, rows: np.ndarray) -> None:
    """rows -= scale * Z values, where an empty `scale` is 1."""
    z = effects.covariates
    for i in range(len(rows)):
        total = 0.0
        for a in range(z.shape[1]):
            total += z[i, a] * values[effects.groups[i], a]
        rows[i] -= total * scale[i] if len(scale) else total


@kernel
def _absorbed(effects: Effects, slot: int, change: np.ndarray) -> np.ndarray:
    """The effects that would best stand in for this change in η."""
    loads, z, information = effects.scratch[0], effects.covariates, effects.information[slot]
    for i in range(len(change)):
        for a in range(z.shape[1]):
            loads[effects.groups[i], a] += z[i, a] * information[i] * change[i]
    _solve_groups(effects, slot, loads, effects.scratch[1])
    return effects.scratch[1]


@kernel
def remove_absorbed(effects: Effects, slot: int, change: np.ndarray) -> None:
    """Reduce a change in η to the part that the effects will not take back."""
    _subtract(effects, _absorbed(effects, slot, change), change[:0], change)


@kernel
def move_effects(effects: Effects, slot: int, trust: float, change: np.ndarray) -> None:
    """Set the trial state's effects after a change in the fixed part of η; add theirs to it."""
    retreat, size = _absorbed(effects, slot, change), effects.variances.shape[1]
    variances, values = effects.variances[slot], effects.values[slot]
    log_steps, covariances = effects.log_variance_steps[slot], effects.covariances[slot]
    for a in range(size):
        effects.variances[1 - slot, a] = variances[a] * math.exp(trust * log_steps[a])
    for g in range(len(values)):
        pace = trust if effects.copies[0, g] > 0 else 1.0
        for a in range(size):
            retreat[g, a] -= pace * clip(effects.steps[slot, g, a], -1.0, 1.0)
            for b in range(size):  # A wider prior lets go of the effects.
                release = trust * log_steps[b] * values[g, b] / variances[b]
                retreat[g, a] -= covariances[g, a, b] * release
            effects.values[1 - slot, g, a] = values[g, a] - retreat[g, a]
    _subtract(effects, retreat, change[:0], change)


@kernel
def integrate_effects(
    effects: Effects,
    slot: int,
    rows: np.ndarray,
    outcome: np.ndarray,
    weights: np.ndarray,
    gamma: np.ndarray,
    gamma_score: np.ndarray,
    risk: np.ndarray,
) -> None:
    """Turn the conditional risk, scores and information into marginal ones."""
    z, groups, size = effects.covariates, effects.groups, effects.covariates.shape[1]
    values, variances, steps = effects.values[slot], effects.variances[slot], effects.steps[slot]
    covariances, information = effects.covariances[slot], effects.information[slot]
    loads = effects.scratch[0]

    for g in range(len(values)):
        for a in range(size):
            loads[g, a] = -values[g, a] / variances[a]
            for b in range(size):
                covariances[g, a, b] = (a == b) / variances[a]
    for i in range(len(groups)):
        information[i] = rows[INFO + MU + MU, i]
        for a in range(size):
            for b in range(size):
                covariances[groups[i], a, b] += z[i, a] * information[i] * z[i, b]
    log_prior, scratch = 0.0, effects.scratch[1, 0]
    for a in range(size):
        log_prior += math.log(variances[a])
    for g in range(len(values)):
        penalty = log_prior + invert(covariances[g], scratch)
        for a in range(size):
            penalty += values[g, a] * values[g, a] / variances[a]
        risk[0] += effects.copies[0, g] * penalty / 2
        if effects.copies[1, g] > 0:
            risk[1] += effects.copies[1, g] * penalty / 2

    # The determinant depends on the other parameters; ignoring that would inflate φ and γ_slope.
    lower, upper = math.exp(-gamma[LOWER]), math.exp(-gamma[UPPER])
    for i in range(len(groups)):
        spread = 0.0
        for a in range(size):
            for b in range(size):
                spread += z[i, a] * covariances[groups[i], a, b] * z[i, b] * weights[i] / 2
        eta, at_lower, at_upper = (
            rows[PREDICTOR + MU, i],
            outcome[AT_LOWER, i],
            outcome[AT_UPPER, i],
        )
        inside = 1.0 - at_lower - at_upper
        by_eta, by_zeta = information_slopes(eta, rows[PREDICTOR + PHI, i])
        bounds = inflation_information_slopes(eta, at_lower, at_upper, gamma[SLOPE], lower, upper)
        rows[SCORE + MU, i] -= spread * (inside * by_eta + bounds[0])
        rows[SCORE + PHI, i] -= spread * inside * by_zeta
        for j in range(3):
            gamma_score[j] -= effects.copies[0, groups[i]] * spread * bounds[1 + j]
        for a in range(size):
            loads[groups[i], a] += z[i, a] * rows[SCORE + MU, i]
    _solve_groups(effects, slot, loads, steps)
    _subtract(effects, steps, information, rows[SCORE + MU])

    for i in range(len(groups)):
        for value in range(SCORE, INFO + PHI + PHI + 1):
            rows[value, i] *= effects.copies[0, groups[i]]
        rows[INFO + MU + PHI, i] = 0.0  # The effects absorb it.

    for a in range(size):  # MacKay's update: squared effects over their effective number.
        squares = number = 1e-300
        for g in range(len(values)):
            effect = values[g, a] + steps[g, a]
            squares += effects.copies[0, g] * effect * effect
            number += effects.copies[0, g] * max(1 - covariances[g, a, a] / variances[a], 0.0)
        target = clip(squares / number, _MIN_VARIANCE, _MAX_VARIANCE)
        effects.log_variance_steps[slot, a] = clip(math.log(target / variances[a]), -0.7, 0.7)
