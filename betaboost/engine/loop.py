"""The boosting loop, for one parameter or two and for every family."""

import math
from typing import NamedTuple

import numpy as np

from betaboost.compiling import entry_point, stage
from betaboost.engine.algebra import add_scaled, copy, dot, weighted_dot
from betaboost.engine.design import Design
from betaboost.engine.effects import Effects
from betaboost.engine.fitting import evaluate_fit, fit_learner
from betaboost.engine.search import Search, find_best
from betaboost.engine.smoothers import Smoothers
from betaboost.engine.state import Model, move, precision_step, unsettled
from betaboost.engine.steps import OPTIMAL, excess_noise, optimal_length, profile, score_scale
from betaboost.families.beta import INFO, MU, PHI, SCORE
from betaboost.families.inflation import SLOPE

EITHER, START = 2, 3  # Whose turn an update is, besides MU and PHI.

#: What the loop remembers between calls, and its settings.
CONTROL = np.dtype(
    [
        ("slot", "i8"),
        ("n_updates", "i8"),
        ("n_failures", "i8"),
        ("trust", "f8"),
        ("rule", "i8"),
        ("slope_held_for", "i8"),  # So many updates.
        ("precision_tolerance", "f8"),
        ("handicapped", "?"),
    ],
    align=True,
)

_MAX_ATTEMPTS = 6
_MAX_FAILURES = 6  # After so many failed updates in a row, the fit has converged.
_LAG = 0.05  # How far free parameters may trail behind their maximum between updates.


class Updates(NamedTuple):
    """One row per update. `parameters` comes in as whose turn it is, and leaves as who moved."""

    parameters: np.ndarray
    learners: np.ndarray  # -1 where nothing was added.
    fits: np.ndarray
    free: np.ndarray
    risk: np.ndarray


@entry_point
def boost(
    design: Design,
    smoothers: Smoothers,
    searches: tuple[Search, Search],
    model: Model,
    effects: Effects | None,
    threads: int | None,
    rates: np.ndarray,
    controls: np.ndarray,
    updates: Updates,
) -> None:
    """Make the updates. `effects` and `threads` cost no compile time while they are `None`."""
    control = controls[0]
    # Each parameter's proposal: the winner, the size of its fit, its step and expected gain.
    proposals, shifts = np.zeros((2, 4)), np.zeros((2, len(model.columns)))
    for update in range(len(updates.parameters)):
        turn, updates.learners[update] = updates.parameters[update], -1
        if 0 < control["slope_held_for"] <= control["n_updates"]:
            model.gamma_directions[-1, SLOPE] = 1.0
        if (
            control["n_failures"] < _MAX_FAILURES
            or control["n_updates"] <= control["slope_held_for"]
        ):
            for k in range(2):
                proposals[k, 2], proposals[k, 3] = 0.0, -math.inf
                if turn in (k, EITHER) and len(searches[k].learners):
                    _propose(
                        design, smoothers, searches[k], model, effects, threads, control,
                        k, rates[k], proposals[k], shifts[k],
                    )  # fmt: skip
            k, length = _advance(
                model, effects, threads, control, turn, searches, proposals, shifts
            )
            if turn == EITHER:
                updates.parameters[update] = k
            if length > 0:
                search, place = searches[k], int(proposals[k, 0])
                updates.learners[update] = search.learners[place]
                add_scaled(updates.fits[update], length, search.fits[0, 0, : int(proposals[k, 1])])
                total = search.totals[place] + length * search.fits[0, 0, 1]
                search.totals[place] = total if abs(total) > 1e-14 else 0.0
        control["n_updates"] += 1
        copy(updates.free[update], model.free[control["slot"]])
        copy(updates.risk[update], model.risk[control["slot"]])


@stage
def _propose(
    design: Design,
    smoothers: Smoothers,
    search: Search,
    model: Model,
    effects: Effects | None,
    threads: int | None,
    control: np.void,
    parameter: int,
    rate: float,
    proposal: np.ndarray,
    shifts: np.ndarray,
) -> None:
    slot, count = control["slot"], control["n_updates"]
    score, fit, values = model.rows[slot, SCORE + parameter], search.fits[0, 0], search.values
    if control["handicapped"] and (count & (count - 1) == 0 or (count - 1) & (count - 2) == 0):
        # Forced terms and random effects hide part of a learner from the score: nearly all of a
        # patient-level covariate. Its strength is scaled to what is left, which changes slowly.
        score_sum = dot(score, model.columns[0])
        for place, learner in enumerate(search.learners):
            fit_learner(
                design, smoothers, learner, score, score_sum, search.fits[0], np.bool_(True)
            )
            evaluate_fit(design, learner, fit, values)
            left = profile(model, effects, slot, parameter, values, shifts)[1]
            whole = weighted_dot(values, model.rows[slot, INFO + 2 * parameter], values)
            search.handicaps[place] = math.sqrt(whole / left) if left > 1e-9 * whole else 0.0

    place = find_best(design, smoothers, search, score, threads)
    if place < 0:
        return
    learner = search.learners[place]
    size = evaluate_fit(design, learner, fit, values)
    slope, curvature = profile(model, effects, slot, parameter, values, shifts)
    if control["rule"] == OPTIMAL:
        if parameter == PHI:
            curvature *= excess_noise(model.rows[slot], smoothers.inverse_weights, values)
        length = rate * optimal_length(slope, curvature, values)
    else:
        weights, total = smoothers.inverse_weights, smoothers.total_weight
        length = rate / score_scale(control["rule"], model, score, weights, total)
    if learner < len(design.lines) and design.lines[learner]["sign"] * fit[1] < 0:
        length = min(length, -search.totals[place] / fit[1])
    gain = length * (slope - length * curvature / 2)
    if effects is None and length > 0:
        # The log-likelihood is nearly proportional to φ, so its gain is also a rise in ζ's score.
        add_scaled(shifts, gain / length, model.inverse_information[slot, PHI])
    proposal[0], proposal[1], proposal[2], proposal[3] = place, size, length, gain


@stage
def _advance(
    model: Model,
    effects: Effects | None,
    threads: int | None,
    control: np.void,
    turn: int,
    searches: tuple[Search, Search],
    proposals: np.ndarray,
    shifts: np.ndarray,
) -> tuple[int, float]:
    """Take the better proposal and settle the free parameters; return who moved, and how far."""
    k = PHI if proposals[PHI, 3] > proposals[MU, 3] else MU
    slot, length, guarded = control["slot"], proposals[k, 2], control["rule"] == OPTIMAL
    trust = 0.0 if turn == START else control["trust"]
    gain = move(model, effects, threads, slot, k, searches[k].values, length, shifts[k], trust)
    if not guarded and proposals[1 - k, 3] > gain:
        # Expected gains are good to about 1%, so the rival needs a trial only in a close call.
        for k in (1 - k, k):  # noqa: B020
            rival, length = gain, proposals[k, 2]
            gain = move(
                model, effects, threads, slot, k, searches[k].values, length, shifts[k], trust
            )
            if gain >= rival:
                break

    control["trust"] = min(2 * trust, 1.0) if gain >= 0 or not guarded else max(trust / 4, 1e-3)
    for _ in range(_MAX_ATTEMPTS):
        if gain >= 0 or not guarded or turn == START:
            break
        gain = move(model, effects, threads, slot, k, searches[k].values, length, shifts[k], 0.0)
        if not gain >= 0:
            length /= 4
    if gain > 0 or turn == START or (not guarded and math.isfinite(gain)):
        slot, control["n_failures"] = 1 - slot, 0
    else:
        length = 0.0
        control["n_failures"] += 1

    share = 1.0
    for _ in range(300 if turn == START else 20):
        if turn == START:
            control["trust"] = 1.0
            settled = unsettled(model, effects, slot) < 1e-7
        else:
            settled = precision_step(model, slot) < control["precision_tolerance"]
            settled = settled and unsettled(model, effects, slot) < _LAG
        if settled or share < 0.01:
            break
        if move(model, effects, threads, slot, k, searches[k].values, 0.0, shifts[k], share) > 0:
            slot, share = 1 - slot, min(2 * share, 1.0)
        else:
            share /= 4
    control["slot"] = slot
    return k, length
