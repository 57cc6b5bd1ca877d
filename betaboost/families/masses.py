"""The pass for mass on the bounds: which of three parts an outcome falls in.

Each bound has a log odds v = own ± slope × tied, where `own`, `slope` and `tied` are predictors and
the sign is that of the bound. In the multinomial form those are odds against the beta part, and in
the cumulative form against everything else.
"""

import math
from typing import NamedTuple

import numpy as np

from betaboost.compiling import entry_point, scalar
from betaboost.engine.elementary import clip, exp, log
from betaboost.engine.likelihood import Pass, Rows
from betaboost.families.density import ETA, ZETA

NONE = -1  # For a predictor that a log odds does without. A slope is then 1.
NO_MASS = -300.0  # The log odds of a bound without mass; finite, so that a zero cancels it.
_SIGNS = (-1.0, 1.0)
# The pass's constants are the form, the slope's predictor, and each bound's own and tied one.
_CUMULATIVE, _SLOPE, _OWN, _TIED = 0, 1, 2, 4
# Its scratch rows begin with the two log odds; then come their scores and their information.
_SCORES, _INFORMATION = 2, 4


class LogOdds(NamedTuple):
    """The predictors of one bound's log odds."""

    own: int = NONE
    tied: int = NONE


def mass_pass(on_mass: np.ndarray, cumulative: bool, slope: int, *bounds: LogOdds) -> Pass:
    owns, ties = zip(*bounds, strict=True)
    couples = sorted({slope, *owns, *ties} - {NONE})
    return Pass(_evaluate, couples, on_mass, (cumulative, slope, *owns, *ties), n_scratch=7)


def probabilities(log_odds: np.ndarray, cumulative: bool) -> np.ndarray:
    """Of the lower bound, the beta part and the upper bound, from (2, ...) log odds."""
    parts = np.empty((3, log_odds[0].size))
    _fill_probabilities(log_odds.reshape(2, -1), cumulative, parts)
    return parts.reshape(3, *log_odds.shape[1:])


@entry_point
def _fill_probabilities(log_odds: np.ndarray, cumulative: bool, parts: np.ndarray) -> None:
    for i in range(parts.shape[1]):
        parts[0, i], parts[1, i], parts[2, i] = _parts(log_odds[0, i], log_odds[1, i], cumulative)[
            :3
        ]


@scalar
def _parts(v_lower: float, v_upper: float, cumulative: bool) -> tuple[float, ...]:
    """The three probabilities, and the product of the odds if that must stay below 1."""
    lower, upper = exp(clip(v_lower, NO_MASS, -NO_MASS)), exp(clip(v_upper, NO_MASS, -NO_MASS))
    both = lower * upper if cumulative else 0.0
    share = 1.0 / (1.0 + lower + upper + both)
    return (lower + both) * share, (1.0 - both) * share, (upper + both) * share, both


def _evaluate(
    rows: Rows, on_mass: np.ndarray, constants: np.ndarray, start: int, stop: int
) -> None:
    work, predictors, cumulative = rows.scratch, rows.predictors, constants[_CUMULATIVE] > 0
    slope = predictors[int(constants[_SLOPE]), start] if constants[_SLOPE] != NONE else 1.0
    # A missing predictor is stood in for by the first, times zero.
    tied = predictors[max(int(constants[_TIED]), 0)], predictors[max(int(constants[_TIED + 1]), 0)]
    for bound in range(2):
        own, other = predictors[max(int(constants[_OWN + bound]), 0)], tied[bound]
        scale = _SIGNS[bound] * slope * (constants[_TIED + bound] != NONE)
        present = constants[_OWN + bound] != NONE
        for i in range(start, stop):
            work[bound, i] = own[i] + scale * other[i] if present else NO_MASS

    for i in range(start, stop):
        at_lower, at_upper = on_mass[0, i], on_mass[1, i]
        inside = 1.0 - at_lower - at_upper
        lower, middle, upper, both = _parts(work[0, i], work[1, i], cumulative)
        chance = at_lower * lower + inside * middle + at_upper * upper
        rows.loss[i] += -log(max(chance, 1e-300)) if middle > 0 else math.inf
        # In the cumulative form, a row on one bound says nothing of the other.
        pull = inside * both / (1.0 - both)
        lower, upper = lower * (1.0 - cumulative * at_upper), upper * (1.0 - cumulative * at_lower)
        work[_SCORES, i], work[_SCORES + 1, i] = at_lower - lower - pull, at_upper - upper - pull
        bend = pull * (1.0 + pull)
        work[_INFORMATION, i] = lower * (1.0 - lower) + bend
        work[_INFORMATION + 1, i] = bend if cumulative else -lower * upper
        work[_INFORMATION + 2, i] = upper * (1.0 - upper) + bend

    # The chain rule, from the two log odds to the predictors.
    x, z = tied
    for k in range(len(predictors)):
        first = _derivatives(constants, slope, k)
        if k == ZETA or rows.pairs[k, k] < 0:
            continue
        score, adds = rows.scores[k], k == ETA
        for i in range(start, stop):
            by_lower, by_upper = first[0] + first[1] * x[i], first[2] + first[3] * z[i]
            own_score = by_lower * work[_SCORES, i] + by_upper * work[_SCORES + 1, i]
            score[i] = own_score + (score[i] if adds else 0.0)
        for m in range(k + 1):
            if rows.pairs[k, m] < 0:
                continue
            second = _derivatives(constants, slope, m)
            information = rows.information[rows.pairs[k, m]]
            for i in range(start, stop):
                a, b = first[0] + first[1] * x[i], first[2] + first[3] * z[i]
                c, d = second[0] + second[1] * x[i], second[2] + second[3] * z[i]
                shared = a * c * work[_INFORMATION, i] + b * d * work[_INFORMATION + 2, i]
                shared += (a * d + b * c) * work[_INFORMATION + 1, i]
                information[i] = shared + (information[i] if adds else 0.0)


@scalar
def _derivatives(constants: np.ndarray, slope: float, k: int) -> tuple[float, float, float, float]:
    """Of each log odds by predictor `k`: a constant, and a multiple of its tied predictor."""
    is_slope = 1.0 * (constants[_SLOPE] == k)
    return (
        (constants[_OWN] == k) - slope * (constants[_TIED] == k),
        -is_slope * (constants[_TIED] != NONE),
        (constants[_OWN + 1] == k) + slope * (constants[_TIED + 1] == k),
        is_slope * (constants[_TIED + 1] != NONE),
    )
