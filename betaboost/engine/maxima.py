"""The maxima of many outcomes on one design with nothing to boost, in one compiled call.

A run costs more to set up than a small fit takes. Here the outcomes use one run's arrays in turn.
"""

from typing import NamedTuple

import numpy as np

from betaboost.compiling import entry_point
from betaboost.engine.algebra import copy, copy_rows, fill, largest
from betaboost.engine.control import START
from betaboost.engine.effects import Effects
from betaboost.engine.likelihood import Likelihood
from betaboost.engine.loop import settle
from betaboost.engine.proposals import Proposals
from betaboost.engine.run import Run
from betaboost.engine.sandwich import sandwich
from betaboost.engine.start import prior_precision
from betaboost.engine.state import Objective, States, move
from betaboost.engine.threads import Threads

_MOST_STEPS = 200
# It leaves an estimate within 0.015 standard errors, and the sandwich's Newton step squares that.
_NEGLIGIBLE_GAIN = 1e-4

#: Of one outcome, and for one of its free parameters.
MAXIMUM = np.dtype(
    [
        ("value", "f8"),
        ("variance", "f8"),  # The model's own.
        ("robust_variance", "f8"),
        ("effective_rows", "f8"),
        ("shortfall", "f8"),  # The gain that its last step promised.
        ("rank", "i8"),  # The free parameters that its rows determine.
        ("farthest_precision", "f8"),  # The largest magnitude of the log precision.
    ]
)


class Outcomes(NamedTuple):
    """M outcomes of n rows each."""

    likelihood: Likelihood  # Of all of them, end to end.
    intercepts: np.ndarray  # (M, K) A guess.
    weights: np.ndarray  # (M, n) 0 or 1.
    informs_precision: np.ndarray  # (M, n)


class _Packed(NamedTuple):
    rows: np.ndarray  # (any, M, n) What the passes need of the outcomes.
    intercepts: np.ndarray
    weights: np.ndarray
    priors: np.ndarray  # (M, K + F, K + F)
    offsets: np.ndarray  # (K, n)


def find_maxima(run: Run, outcomes: Outcomes, place: int) -> np.ndarray:
    """A `MAXIMUM` for each. The run, which has the same passes as they do, is used up."""
    likelihood, intercepts, weights, informs = outcomes
    problem, states, (count, n_rows) = run.problem, run.states, weights.shape
    priors = np.tile(run.objective.prior_precision, (count, 1, 1))
    if (own := (informs != problem.target.informs_precision).any(axis=1)).any():
        priors[own] = prior_precision(problem, states, weights[own], informs[own])
    packed = _Packed(
        likelihood.packed.outcome.reshape(-1, count, n_rows),
        intercepts,
        weights,
        priors,
        np.array([own.offset + np.zeros(n_rows) for own in problem.predictors]),
    )
    run.control["negligible_gain"], maxima = _NEGLIGIBLE_GAIN, np.empty(count, MAXIMUM)
    model = (run.objective, states, run.effects, Threads(1, 0), run.control, run.proposals)
    _find_maxima(*model, packed, place, maxima)
    return maxima


@entry_point
def _find_maxima(
    objective: Objective,
    states: States,
    effects: Effects,
    threads: Threads,
    controls: np.ndarray,
    proposals: Proposals,
    outcomes: _Packed,
    place: int,
    maxima: np.ndarray,
) -> None:
    control, passes, first = controls[0], objective.passes, np.intp(0)
    direction, shifts = proposals.directions[0], proposals.shifts[0]
    for j, maximum in enumerate(maxima):
        copy_rows(objective.prior_precision, outcomes.priors[j])
        copy(objective.training, outcomes.weights[j])
        for row in range(len(passes.outcome)):
            copy(passes.outcome[row], outcomes.rows[row, j])
        copy_rows(states.predictors[0], outcomes.offsets)
        fill(states.free[0], 0.0)
        fill(states.steps[0], 0.0)
        copy(states.steps[0], outcomes.intercepts[j])  # The first step goes to the guess.
        fill(direction, 0.0)
        control["slot"] = 0
        move(objective, states, effects, threads, control, first, direction, shifts, 0.0, 1.0)
        control["slot"], control["newton_steps"] = 1, _MOST_STEPS
        settle(objective, states, effects, threads, control, int(np.intp(START)), proposals)

        slot = control["slot"]
        maximum["variance"] = states.covariance[slot, place, place]
        maximum["farthest_precision"] = largest(states.predictors[slot, states.precision])
        robust = sandwich(objective, states, effects, slot, place, proposals.directions)
        maximum["robust_variance"], maximum["effective_rows"] = robust
        maximum["value"] = states.free[slot, place] + states.steps[slot, place]
        maximum["shortfall"], maximum["rank"] = states.totals[slot]["decrement"], 0
        for a in range(len(shifts)):
            maximum["rank"] += states.covariance[slot, a, a] > 0
