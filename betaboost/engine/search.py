"""Find the learner that fits a score best, exactly, while fitting as few as possible.

A learner's strength is the root of its fall in the residual sum of squares. No smoother lengthens
a vector, so a strength can grow by at most the distance that the score has moved. Each learner
keeps such a ceiling, and is fitted only when the ceiling reaches the best strength so far.
"""

import math
from typing import NamedTuple

import numpy as np

from betaboost.compiling import kernel
from betaboost.engine.algebra import copy, largest
from betaboost.engine.design import LINE_RANGE, Design
from betaboost.engine.fitting import fit_learner
from betaboost.engine.smoothers import Smoothers

_SCORE_RANGE = 32767.0
_RUN = 512  # So many products of a line and a rounded score fit into 32 bits.


class Search(NamedTuple):
    """One parameter's candidates, and the winner among them."""

    learners: np.ndarray
    ceilings: np.ndarray
    handicaps: np.ndarray  # Factors on the strengths; see `loop.py`.
    totals: np.ndarray  # Summed coefficients, which bound the steps of monotone learners.
    last_score: np.ndarray
    rounded_score: np.ndarray
    fits: np.ndarray  # The winner's, the one in hand, and scratch.
    values: np.ndarray  # The winner's fit at every row.


def new_search(design: Design, learners: np.ndarray, n_rows: int) -> Search:
    count, width = len(learners), 1 + int(design.blocks["size"].max(initial=1))
    return Search(
        learners=learners,
        ceilings=np.full(count, 1e150),
        handicaps=np.ones(count),
        totals=np.zeros(count),
        last_score=np.zeros(n_rows),
        rounded_score=np.empty(n_rows, np.int16),
        fits=np.zeros((3, width)),
        values=np.zeros(n_rows),
    )


@kernel
def find_best(design: Design, smoothers: Smoothers, search: Search, score: np.ndarray) -> int:
    """The winner's place in `search.learners`, or -1 if none can improve the fit."""
    learners, ceilings, handicaps = search.learners, search.ceilings, search.handicaps
    last_score, rounded = search.last_score, search.rounded_score
    unit = largest(score) / _SCORE_RANGE + 1e-300
    score_sum = squares = moved = rounding = 0.0
    for i in range(len(score)):
        u, change = score[i], score[i] - last_score[i]
        whole = np.rint(u * (1 / unit))
        last_score[i], rounded[i] = u, np.int32(whole)
        score_sum += u
        squares += u * u
        moved += change * change * smoothers.inverse_weights[i]
        rounding += abs(u - whole * unit)
    moved, norm = math.sqrt(moved), math.sqrt(squares)
    constant_gain = score_sum * score_sum / smoothers.total_weight

    favourite = 0
    for place in range(len(learners)):
        ceilings[place] += moved
        if ceilings[place] > ceilings[favourite]:
            favourite = place

    winner, best = -1, 0.0
    best_fit, fit, scratch = search.fits[0], search.fits[1], search.fits[2]
    for turn in range(-1, len(learners)):
        place = favourite if turn < 0 else turn  # A strong start rules out more of the others.
        if turn == favourite or ceilings[place] * handicaps[place] < best:
            continue
        learner, sign = learners[place], 0
        if learner < len(design.lines):
            line = design.lines[learner]
            sign = line["sign"]
            product = unit * _rough_product(design.wholes, learner, rounded)
            centred = abs(product - smoothers.line_means[learner] * score_sum)
            error = line["fraction_norm"] * norm + LINE_RANGE * rounding
            z = (centred + error) * smoothers.line_inverse_norms[learner]
            ceilings[place] = math.sqrt(z * z + line["with_constant"] * constant_gain)
            if ceilings[place] * handicaps[place] < best:
                continue
        gain = fit_learner(design, smoothers, learner, score, score_sum, fit, scratch)
        ceilings[place] = math.sqrt(gain)
        if sign * fit[1] < 0 and sign * search.totals[place] <= 0:
            continue
        # Of learners that tie to within rounding, such as copies of a column, the first wins.
        strength = ceilings[place] * handicaps[place]
        if strength > best * (1 - 1e-10 if place < winner else 1 + 1e-10):
            winner, best = place, strength * (1 - 1e-10)
            copy(best_fit, fit)
    return winner


@kernel
def _rough_product(wholes: np.ndarray, line: int, rounded: np.ndarray) -> float:
    total = 0.0
    for start in range(0, len(rounded), _RUN):
        run = np.int32(0)
        for i in range(np.uint64(start), np.uint64(min(start + _RUN, len(rounded)))):
            run = np.int32(run + wholes[line, i] * rounded[i])
        total += run
    return total
