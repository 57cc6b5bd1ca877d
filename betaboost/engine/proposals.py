"""Each parameter's best update: which learner, how far, and for what expected gain."""

import math
from typing import NamedTuple

import numpy as np
from numba import prange

from betaboost.compiling import kernel, stage, threaded
from betaboost.engine.algebra import add_scaled, dot, weighted_dot
from betaboost.engine.design import Design
from betaboost.engine.effects import Effects
from betaboost.engine.fitting import evaluate_fit, fit_learner
from betaboost.engine.search import Search, find_best
from betaboost.engine.smoothers import Smoothers
from betaboost.engine.state import Model
from betaboost.engine.steps import OPTIMAL, excess_noise, optimal_length, profile, score_scale
from betaboost.families.beta import INFO, PHI, SCORE


class Proposals(NamedTuple):
    """Each array has an entry for each parameter."""

    places: np.ndarray  # Of the winner among the candidates.
    sizes: np.ndarray  # Of its fit.
    lengths: np.ndarray
    gains: np.ndarray
    shifts: np.ndarray  # Of the free columns' coefficients, per unit of length.
    values: np.ndarray  # Of the fit, at every row.


def new_proposals(model: Model) -> Proposals:
    n_columns, n_rows = model.columns.shape
    (places, sizes), (lengths, gains) = np.zeros((2, 2), np.int64), np.zeros((2, 2))
    return Proposals(places, sizes, lengths, gains, np.zeros((2, n_columns)), np.zeros((2, n_rows)))


@stage
def propose(
    design: Design,
    smoothers: Smoothers,
    search: Search,
    model: Model,
    effects: Effects | None,
    threads: int | None,
    controls: np.ndarray,
    k: int,
    proposals: Proposals,
) -> None:
    control = controls[0]
    slot, count = control["slot"], control["n_updates"]
    rows, fit, values, shifts = (
        model.rows[slot],
        search.fits[0, 0],
        proposals.values[k],
        proposals.shifts[k],
    )
    score = rows[SCORE + k]
    # Forced terms and random effects hide part of a learner from the score: nearly all of a
    # patient-level covariate. Its strength is scaled to what is left. That changes slowly, so it is
    # measured at updates 2^j and 2^j + 1, which under the cyclic method serves both parameters.
    if control["handicapped"] and (count & (count - 1) == 0 or (count - 1) & (count - 2) == 0):
        score_sum = dot(score, model.columns[0])
        for place, learner in enumerate(search.learners):
            fit_learner(
                design, smoothers, learner, score, score_sum, search.fits[0], np.bool_(True)
            )
            evaluate_fit(design, learner, fit, values)
            left = profile(model, effects, slot, k, values, shifts)[1]
            whole = weighted_dot(values, rows[INFO + 2 * k], values)
            search.handicaps[place] = math.sqrt(whole / left) if left > 1e-9 * whole else 0.0

    place = proposals.places[k] = find_best(design, smoothers, search, score, threads)
    if place < 0:
        return
    learner = search.learners[place]
    proposals.sizes[k] = evaluate_fit(design, learner, fit, values)
    slope, curvature = profile(model, effects, slot, k, values, shifts)
    if control["rule"] == OPTIMAL:
        if k == PHI:
            curvature *= excess_noise(rows, smoothers.inverse_weights, values)
        length = control["rates"][k] * optimal_length(slope, curvature, values)
    else:
        length = control["rates"][k] / score_scale(control["rule"], model, smoothers, slot, k)
    if learner < len(design.lines) and design.lines[learner]["sign"] * fit[1] < 0:
        length = min(length, -search.totals[place] / fit[1])
    gain = length * (slope - length * curvature / 2)
    proposals.lengths[k], proposals.gains[k] = length, gain
    if effects is None and length > 0:
        # The log-likelihood is nearly proportional to φ, so its gain is also a rise in ζ's score.
        add_scaled(shifts, gain / length, model.inverse_information[slot, PHI])


@kernel
def _propose_alone(
    design: Design,
    smoothers: Smoothers,
    searches: tuple[Search, Search],
    model: Model,
    effects: Effects | None,
    controls: np.ndarray,
    k: int,
    proposals: Proposals,
) -> None:
    propose(design, smoothers, searches[k], model, effects, None, controls, k, proposals)


@threaded
def propose_both(
    design: Design,
    smoothers: Smoothers,
    mean: Search,
    precision: Search,
    model: Model,
    effects: Effects | None,
    controls: np.ndarray,
    proposals: Proposals,
) -> None:
    """A thread for each parameter shares out more of the work than threads within a search."""
    for k in prange(2):
        _propose_alone(
            design,
            smoothers,
            (mean, precision),
            model,
            effects,
            controls,
            int(np.intp(k)),
            proposals,
        )
