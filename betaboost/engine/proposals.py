"""Each predictor's best update: which learner, how far, and for what expected gain."""

import math
from typing import NamedTuple

import numpy as np

from betaboost.compiling import kernel
from betaboost.engine.algebra import add_scaled, copy, dot, largest
from betaboost.engine.control import LEAP
from betaboost.engine.design import Design
from betaboost.engine.effects import Effects
from betaboost.engine.fitting import evaluate_fit, fit_learner
from betaboost.engine.search import Search, find_best, search_of
from betaboost.engine.smoothers import Smoothers
from betaboost.engine.state import States
from betaboost.engine.steps import OPTIMAL, optimal_length, profile, score_scale
from betaboost.engine.threads import Threads

# A leap's Newton length must exceed the first, or the second over the number of updates so far.
# Short leaps would cost accuracy while single learners still gain fast.
_EARLY_LEAP, _LEAP_AGE = 10.0, 1000.0
# Of the log precision, over the gain per row. It is 2 for a density; rows that hardly inform the
# precision, such as small counts, hardly depend on it either.
_MOST_RISE = 8.0


class Proposals(NamedTuple):
    records: np.ndarray  # (K,) of PROPOSAL.
    directions: np.ndarray  # (K, n) The winning fit at every row.
    travelled: np.ndarray  # (K, n) The direction of the next leap; (K, 0) without leaps.
    shifts: np.ndarray  # (K, K + F) Of the free parameters, per unit of length.
    due: np.ndarray  # (K,) Begins with the predictors that are to propose.


@kernel
def propose(
    design: Design,
    smoothers: Smoothers,
    searches: Search,
    states: States,
    effects: Effects,
    threads: Threads,
    control: np.void,
    proposals: Proposals,
    index: int,
) -> None:
    k, slot = proposals.due[index], control["slot"]
    proposal, direction, shifts = proposals.records[k], proposals.directions[k], proposals.shifts[k]
    search = search_of(searches, k, proposal["first"], proposal["last"])
    score, fit = states.scores[slot, k], search.fits[0, 0]
    # Forced terms and random effects hide part of a learner from the score: nearly all of a
    # patient-level covariate. Its gain is scaled to what is left.
    if control["corrects_gains"] and control["n_updates"] >= proposal["next_correction"]:
        proposal["next_correction"] = 2 * control["n_updates"]  # They change slowly.
        score_sum = dot(score, states.columns[0])
        for place, learner in enumerate(search.learners):
            fit_learner(
                design, smoothers, learner, score, score_sum, search.fits[0], np.bool_(True)
            )
            evaluate_fit(design, learner, fit, direction)
            _, left, whole = profile(states, effects, slot, k, direction, shifts)
            search.gain_corrections[place] = math.sqrt(whole / left) if left > 1e-9 * whole else 0.0

    learner, inverse_weights = control["known"], smoothers.inverse_weights
    slope = curvature = 0.0
    if learner == LEAP:
        copy(direction, proposals.travelled[k])
        slope, curvature, _ = profile(states, effects, slot, k, direction, shifts)
        proposal["place"] = LEAP
    if slope <= min(_EARLY_LEAP, _LEAP_AGE / (1 + control["n_updates"])) * abs(curvature):
        place = proposal["place"] = find_best(design, smoothers, search, score, threads, learner)
        if place < 0:
            return
        learner = search.learners[place]
        proposal["size"] = evaluate_fit(design, learner, fit, direction)
        slope, curvature, _ = profile(states, effects, slot, k, direction, shifts)
    if control["rule"] == OPTIMAL:
        reach = max(largest(direction), largest(shifts))
        length = proposal["rate"] * optimal_length(slope, curvature, reach)
    else:
        work, total = states.work[k, 0, : len(score)], smoothers.total_weight
        scale = score_scale(control["rule"], score, smoothers.weights, inverse_weights, total, work)
        length = proposal["rate"] / scale
    if 0 <= learner < len(design.lines) and design.lines[learner]["sign"] * fit[1] < 0:
        length = min(length, -search.summed_slopes[proposal["place"]] / fit[1])
    gain = length * (slope - length * curvature / 2)
    proposal["length"], proposal["gain"] = length, gain
    coupled = states.precision >= 0 and states.pairs[k, states.precision] >= 0
    if coupled and length > 0 and not effects.kernels.project:
        # The log-likelihood is nearly proportional to the precision, so a gain raises its score.
        # Foreseeing that spares a constant precision a pass of its own.
        covariance = states.covariance[slot, states.precision]
        excess = covariance[states.precision] * smoothers.total_weight / _MOST_RISE
        add_scaled(shifts, gain / length / max(excess, 1.0), covariance)
