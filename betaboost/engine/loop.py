"""The boosting loop, for one parameter or two and for every family."""

import math
from typing import NamedTuple

import numpy as np

from betaboost.compiling import entry_point, stage
from betaboost.engine.algebra import add_scaled, copy
from betaboost.engine.control import EITHER, START
from betaboost.engine.design import Design
from betaboost.engine.effects import Effects
from betaboost.engine.proposals import Proposals, propose, propose_both
from betaboost.engine.search import Search
from betaboost.engine.smoothers import Smoothers
from betaboost.engine.state import N_GAMMAS, Model, move, unsettled
from betaboost.engine.steps import OPTIMAL
from betaboost.families.beta import MU, PHI
from betaboost.families.inflation import SLOPE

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
    controls: np.ndarray,
    proposals: Proposals,
    updates: Updates,
) -> None:
    """Make the updates. `effects` and `threads` cost no compile time while they are `None`."""
    control, (mean, precision) = controls[0], searches
    for update in range(len(updates.parameters)):
        turn, updates.learners[update] = updates.parameters[update], -1
        if 0 < control["slope_held_for"] == control["n_updates"]:
            model.gamma_directions[-1, SLOPE] = 1.0

        if control["n_failures"] < _MAX_FAILURES:
            for k in range(2):
                proposals.lengths[k], proposals.gains[k] = 0.0, -math.inf
            both = turn == EITHER and len(mean.learners) > 0 and len(precision.learners) > 0
            if threads is not None and both and threads < 4:
                propose_both(
                    design, smoothers, mean, precision, model, effects, controls, proposals
                )
            else:
                for k in range(2):
                    if turn in (k, EITHER) and len(searches[k].learners):
                        propose(
                            design,
                            smoothers,
                            searches[k],
                            model,
                            effects,
                            threads,
                            controls,
                            k,
                            proposals,
                        )
            k, length = _take_step(model, effects, threads, control, turn, proposals)
            _settle(model, effects, threads, control, turn, proposals, k)
            if turn == EITHER:
                updates.parameters[update] = k
            if length > 0:
                search, place = searches[k], proposals.places[k]
                updates.learners[update] = search.learners[place]
                add_scaled(updates.fits[update], length, search.fits[0, 0, : proposals.sizes[k]])
                total = search.totals[place] + length * search.fits[0, 0, 1]
                search.totals[place] = total if abs(total) > 1e-14 else 0.0

        control["n_updates"] += 1
        slot = control["slot"]
        copy(updates.free[update], model.free[slot])
        copy(updates.risk[update], model.risk[slot])
        lag, risk = model.precision_lag[slot], updates.risk[update]
        if abs(lag) < control["precision_tolerance"] < math.inf:
            # One more Newton step squares the error, and needs no pass over the rows.
            updates.free[update, N_GAMMAS + PHI] += lag
            if len(risk) > 1:
                risk[1] -= lag * (risk[2] + lag * (risk[2] - risk[3]) / 2)


@stage
def _take_step(
    model: Model,
    effects: Effects | None,
    threads: int | None,
    control: np.void,
    turn: int,
    proposals: Proposals,
) -> tuple[int, float]:
    """Take the better proposal; return whose it was, and its length."""
    gains, values, shifts = proposals.gains, proposals.values, proposals.shifts
    k = PHI if gains[PHI] > gains[MU] else MU
    slot, length, guarded = control["slot"], proposals.lengths[k], control["rule"] == OPTIMAL
    trust = 0.0 if turn == START else control["trust"]
    gain = move(model, effects, threads, slot, k, values[k], length, shifts[k], trust)
    if not guarded and gains[1 - k] > gain:
        # Expected gains are good to about 1%, so the rival needs a trial only in a close call.
        for k in (1 - k, k):  # noqa: B020
            rival, length = gain, proposals.lengths[k]
            gain = move(model, effects, threads, slot, k, values[k], length, shifts[k], trust)
            if gain >= rival:
                break
    if turn == START:
        control["slot"], control["trust"] = 1 - slot, 1.0
        return k, 0.0

    control["trust"] = min(2 * trust, 1.0) if gain >= 0 or not guarded else max(trust / 4, 1e-3)
    for attempt in range(_MAX_ATTEMPTS):  # First without the free parameters' step, then shorter.
        if gain >= 0 or not guarded:
            break
        length /= 4 if attempt else 1
        gain = move(model, effects, threads, slot, k, values[k], length, shifts[k], 0.0)
    if gain > 0 or (not guarded and math.isfinite(gain)):
        control["slot"], control["n_failures"] = 1 - slot, 0
        return k, length
    control["n_failures"] += 1
    return k, 0.0


@stage
def _settle(
    model: Model,
    effects: Effects | None,
    threads: int | None,
    control: np.void,
    turn: int,
    proposals: Proposals,
    k: int,
) -> None:
    """Newton steps on the free parameters alone: to convergence at the start, later if they lag."""
    share, values, shifts = 1.0, proposals.values[k], proposals.shifts[k]
    for _ in range(300 if turn == START else 20):
        slot = control["slot"]
        settled = unsettled(model, effects, slot) < (1e-7 if turn == START else _LAG)
        if share < 0.01 or (
            settled and abs(model.precision_lag[slot]) < control["precision_tolerance"]
        ):
            break
        if move(model, effects, threads, slot, k, values, 0.0, shifts, share) > 0:
            control["slot"], share = 1 - slot, min(2 * share, 1.0)
        else:
            share /= 4
