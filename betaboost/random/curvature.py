"""The likelihood's curvature along the random effects, for any family, from its passes alone."""

import numpy as np

from betaboost.compiling import kernel
from betaboost.engine.algebra import add_scaled, copy, copy_rows, fill
from betaboost.engine.effects import Effects
from betaboost.engine.likelihood import Likelihood, Passes, Rows, run_passes

_NUDGE = 2e-3


def scratch_size(likelihood: Likelihood) -> int:
    """For K predictors: K rows of work, K slopes, the row values of a trial, and one more."""
    return 4 * len(likelihood.parameters) + 2 + int(likelihood.pairs.max()) + 2


@kernel
def expected_coupling(effects: Effects, rows: Rows, coupling: np.ndarray) -> None:
    """The information that the effects share with each predictor, as the family states it."""
    for k in range(len(coupling)):
        fill(coupling[k], 0.0)
        for target in effects.targets:
            if rows.pairs[k, target] >= 0:
                add_scaled(coupling[k], 1.0, rows.information[rows.pairs[k, target]])


@kernel
def observed_coupling(effects: Effects, passes: Passes, rows: Rows, coupling: np.ndarray) -> None:
    """The same from central differences of the scores, which spare families their derivatives.

    The scratch rows from K on receive the slopes: how the effects' own information changes with
    each predictor.
    """
    count, scratch = len(coupling), effects.scratch
    slopes, nudged = scratch[count : 2 * count], scratch[2 * count : 3 * count]
    loss, penalty = scratch[4 * count], scratch[4 * count + 1, : len(rows.penalty)]
    scores, information = scratch[3 * count : 4 * count], scratch[4 * count + 2 :]
    trial = Rows(nudged, loss, penalty, scores, information, rows.pairs, rows.scratch)
    copy_rows(nudged, rows.predictors)
    for side in range(2):
        for k in effects.targets:
            for i in range(len(loss)):
                nudged[k, i] = rows.predictors[k, i] + (2 * side - 1) * _NUDGE
        run_passes(passes, trial, int(np.intp(1)), int(np.intp(0)))
        for k in range(count):
            shared, slope, centre, own = coupling[k], slopes[k], rows.scores[k], scores[k]
            if side == 0:
                copy(shared, own)
                continue
            for i in range(len(loss)):
                slope[i] = ((centre[i] - shared[i]) + (centre[i] - own[i])) * (1 / _NUDGE**2)
                shared[i] = (shared[i] - own[i]) * (0.5 / _NUDGE)


@kernel
def sum_targets(effects: Effects, by_predictor: np.ndarray, total: np.ndarray) -> None:
    """From values for each predictor, those for the effects."""
    fill(total, 0.0)
    for k in effects.targets:
        add_scaled(total, 1.0, by_predictor[k])
