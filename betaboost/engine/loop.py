"""The boosting loop, for any number of predictors and for every family."""

import math
from typing import NamedTuple

import numpy as np

from betaboost.compiling import entry_point, stage
from betaboost.engine.algebra import add_scaled, copy, fill
from betaboost.engine.control import ANY, LEAP, NO_LEARNER, START
from betaboost.engine.design import Design
from betaboost.engine.effects import Effects
from betaboost.engine.elementary import clip
from betaboost.engine.proposals import Proposals, propose
from betaboost.engine.search import Search
from betaboost.engine.smoothers import Smoothers
from betaboost.engine.state import Objective, States, move
from betaboost.engine.steps import OPTIMAL
from betaboost.engine.threads import Threads, for_each

MAX_FAILURES = 6  # After so many failed updates in a row, the loop idles.
_MAX_ATTEMPTS, _MAX_CATCHING_UP = 6, 20
_LAG = 0.05  # How far free parameters may trail behind their maximum between updates.
_QUADRATIC = 0.5  # A step over which the risk is nearly a parabola.
_MOST_STRETCH = 4.0


class Updates(NamedTuple):
    """One row per update."""

    predictors: np.ndarray  # Comes in as whose turn it is, and leaves as who moved.
    learners: np.ndarray  # Comes in as the winner if that is known, and leaves as what was added.
    fits: np.ndarray
    free: np.ndarray
    totals: np.ndarray


@entry_point
def boost(
    design: Design,
    smoothers: Smoothers,
    searches: Search,
    objective: Objective,
    states: States,
    effects: Effects,
    threads: Threads,
    controls: np.ndarray,
    proposals: Proposals,
    updates: Updates,
) -> None:
    control, records = controls[0], proposals.records
    for update in range(len(updates.predictors)):
        turn, known = updates.predictors[update], updates.learners[update]
        updates.learners[update], control["known"] = NO_LEARNER, known
        k, length = 0, 0.0
        if control["n_failures"] < MAX_FAILURES:
            n_due = 0
            for m in range(len(records)):
                records[m]["length"], records[m]["gain"] = 0.0, -math.inf
                ready = records[m]["first"] < records[m]["last"] and not records[m]["waits"]
                if ready and turn in (m, ANY):
                    proposals.due[n_due] = m
                    n_due += 1
            # A thread for each predictor shares out more of the work than threads within a search.
            across, within = threads, Threads(1, 0)
            if threads.size >= 2 * n_due:
                across, within = within, across
            arguments = (design, smoothers, searches, states, effects, within, control, proposals)
            for_each(across, n_due, propose, arguments)

            k, length = _take_step(objective, states, effects, threads, control, turn, proposals)
            settle(objective, states, effects, threads, control, turn, proposals)
            if turn == ANY:
                updates.predictors[update] = k
            if length > 0 and records[k]["place"] == LEAP:
                updates.learners[update], updates.fits[update, 0] = LEAP, length
            elif length > 0:
                place, fit = records[k]["first"] + records[k]["place"], searches.fits[k, 0, 0]
                updates.learners[update] = searches.learners[place]
                add_scaled(updates.fits[update], length, fit[: records[k]["size"]])
                total = searches.summed_slopes[place] + length * fit[1]
                searches.summed_slopes[place] = total if abs(total) > 1e-14 else 0.0

        if known == LEAP:  # A new stretch begins, even while the loop idles.
            for travelled in proposals.travelled:
                fill(travelled, 0.0)
        if length > 0 and proposals.travelled.size:
            add_scaled(proposals.travelled[k], length, proposals.directions[k])
        control["n_updates"] += 1
        copy(updates.free[update], states.free[control["slot"]])
        updates.totals[update] = states.totals[control["slot"]]
        totals = updates.totals[update]
        step, score = totals["precision_step"], totals["held_out_score"]
        if abs(step) < control["precision_tolerance"] < math.inf:
            # One more Newton step squares the error, and needs no pass over the rows.
            updates.free[update, states.precision] += step
            bend = score - totals["held_out_information"]
            totals["held_out_risk"] -= step * (score + step * bend / 2)


@stage
def _take_step(
    objective: Objective,
    states: States,
    effects: Effects,
    threads: Threads,
    control: np.void,
    turn: int,
    proposals: Proposals,
) -> tuple[int, float]:
    """Take the best proposal; return whose it was, and its length."""
    records, guarded = proposals.records, control["rule"] == OPTIMAL
    k, rival = np.intp(0), np.intp(1)
    for other in range(1, len(records)):
        if records[other]["gain"] > records[k]["gain"]:
            k, rival = np.intp(other), k
        elif records[other]["gain"] > records[rival]["gain"]:
            rival = np.intp(other)
    length, share, gain, attempt = records[k]["length"], 1.0 * (turn != START), -math.inf, 0
    while True:
        direction, shifts, last_gain = proposals.directions[k], proposals.shifts[k], gain
        gain = move(
            objective, states, effects, threads, control, k, direction, shifts, length, share
        )
        attempt += 1
        if turn == START:
            control["slot"] = 1 - control["slot"]
            return int(k), 0.0
        if not guarded and math.isfinite(gain):
            # Expected gains are good to about 1%, so the rival needs a trial only in a close call.
            if attempt > 2 or gain >= (last_gain if attempt == 2 else records[rival]["gain"]):
                break
            k, rival, length = rival, k, records[rival]["length"]
        elif gain >= 0 or attempt > _MAX_ATTEMPTS:
            break
        else:  # First without the free parameters' step, then shorter.
            length, share = length / 4 if attempt > 1 else length, 0.0

    if gain > 0 or (not guarded and math.isfinite(gain)):
        control["slot"], control["n_failures"] = 1 - control["slot"], 0
        return int(k), length
    control["n_failures"] += 1
    control["missed_gain"] = max(records[k]["gain"], 0.0)
    return int(k), 0.0


@stage
def settle(
    objective: Objective,
    states: States,
    effects: Effects,
    threads: Threads,
    control: np.void,
    turn: int,
    proposals: Proposals,
) -> None:
    """Newton steps on the free parameters alone: to convergence at the start, later if they lag."""
    k, share, direction, shifts = np.intp(0), 1.0, proposals.directions[0], proposals.shifts[0]
    if turn != START:
        control["newton_steps"] = _MAX_CATCHING_UP
    while control["newton_steps"]:
        totals = states.totals[control["slot"]]
        near = totals["longest_step"] < _LAG and turn != START
        if near and abs(totals["precision_step"]) < control["precision_tolerance"]:
            break
        if share < 0.01 or totals["decrement"] < control["negligible_gain"]:
            break
        gain = move(objective, states, effects, threads, control, k, direction, shifts, 0.0, share)
        if not gain > 0:
            share /= 4
            continue
        control["slot"], control["newton_steps"] = 1 - control["slot"], control["newton_steps"] - 1
        if totals["longest_step"] < _QUADRATIC and not effects.kernels.integrate:
            # The information is the expected one. The gain shows how far off it was, and so how
            # long the next step should be (Barzilai and Borwein 1988).
            bend = (2 - gain / (share * totals["decrement"])) / share
            share = 1 / clip(bend, 1 / _MOST_STRETCH, _MOST_STRETCH)
        else:
            share = min(2 * share, 1.0)
