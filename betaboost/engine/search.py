"""Find the learner that fits a score best, exactly, while fitting as few as possible.

A learner's strength is the root of its fall in the residual sum of squares. No smoother lengthens
a vector, so a strength can grow by at most the distance that the score has moved. Each learner
keeps such a ceiling, and is fitted only when the ceiling reaches the best strength so far.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betaboost.compiling import kernel, scalar, stage
from betaboost.engine.algebra import largest
from betaboost.engine.design import LINE_PADDING, LINE_RANGE, Design
from betaboost.engine.fitting import fit_learner
from betaboost.engine.smoothers import Smoothers
from betaboost.engine.threads import Threads, for_each

_SCORE_RANGE = 32767.0
_LONGEST_TURN = 256  # Candidates that a thread takes at a time.
_TIE = 1 - 1e-10
LEADER = np.dtype([("place", "i8"), ("strength", "f8")])


class Search(NamedTuple):
    """One predictor's candidates, and the winner among them.

    Stacked for all predictors, the first four arrays are joined and the others gain a leading axis.
    """

    learners: np.ndarray  # (candidates,), as are the next three.
    ceilings: np.ndarray
    gain_corrections: np.ndarray  # Factors on the strengths; see `proposals.py`.
    summed_slopes: np.ndarray  # They bound the steps of monotone learners.
    last_score: np.ndarray  # (rows,)
    rounded_score: np.ndarray  # Padded like the lines' whole parts.
    fits: np.ndarray  # (threads, 2, width): a fit and scratch. The first ends as the winner's.
    open_places: np.ndarray  # (threads, turn): the candidates that might still win.
    leaders: np.ndarray  # (threads,) of LEADER.


class _Score(NamedTuple):
    total: float
    norm: float
    constant_strength: float
    unit: float  # Of the rounded score.
    rounding: float  # The summed error of that.


def new_searches(design: Design, candidates: Sequence[np.ndarray], n_threads: int) -> Search:
    learners, n_predictors = np.concatenate(candidates), len(candidates)
    count, width = len(learners), 1 + int(design.blocks["size"].max(initial=1))
    return Search(
        learners=learners,
        ceilings=np.full(count, 1e150),
        gain_corrections=np.ones(count),
        summed_slopes=np.zeros(count),
        last_score=np.zeros((n_predictors, design.fractions.shape[1])),
        rounded_score=np.zeros((n_predictors, design.wholes.shape[1]), np.int16),
        fits=np.zeros((n_predictors, n_threads, 2, width)),
        open_places=np.zeros((n_predictors, n_threads, _LONGEST_TURN), np.uint32),
        leaders=np.zeros((n_predictors, n_threads), LEADER),
    )


@stage
def search_of(searches: Search, k: int, first: int, last: int) -> Search:
    """The view of predictor `k`, whose candidates run from `first` to `last`."""
    return Search(
        searches.learners[first:last],
        searches.ceilings[first:last],
        searches.gain_corrections[first:last],
        searches.summed_slopes[first:last],
        searches.last_score[k],
        searches.rounded_score[k],
        searches.fits[k],
        searches.open_places[k],
        searches.leaders[k],
    )


@stage
def find_best(
    design: Design,
    smoothers: Smoothers,
    search: Search,
    score: np.ndarray,
    threads: Threads,
    known: int,
) -> int:
    """The winner's place in `search.learners`, or -1 if none can improve the fit.

    If a learner is `known` to win, nothing else is tried.
    """
    last_score, rounded, ceilings = search.last_score, search.rounded_score, search.ceilings
    unit = largest(score) / _SCORE_RANGE + 1e-300
    total = squares = moved = rounding = 0.0
    for i in range(len(score)):
        u, change = score[i], score[i] - last_score[i]
        whole = np.rint(u * (1 / unit))
        last_score[i], rounded[i] = u, np.int32(whole)
        total += u
        squares += u * u
        moved += change * change * smoothers.inverse_weights[i]
        rounding += abs(u - whole * unit)
    for place in range(len(ceilings)):
        ceilings[place] += math.sqrt(moved)
    favourite = max(search.leaders[0]["place"], 0)

    summary = _Score(
        total, math.sqrt(squares), abs(total) / math.sqrt(smoothers.total_weight), unit, rounding
    )
    arguments = (design, smoothers, search, score, summary, favourite, threads.size)
    winner, best = -1, 0.0
    if known >= 0:
        for place, learner in enumerate(search.learners):
            winner = place if learner == known else winner
    else:
        for_each(threads, threads.size, _scan, arguments)
        for thread in range(threads.size):
            place, strength = search.leaders[thread]["place"], search.leaders[thread]["strength"]
            if _beats(place, strength, winner, best):
                winner, best = place, strength
    search.leaders[0]["place"] = winner
    if winner >= 0:
        fit_learner(
            design, smoothers, search.learners[winner], score, total, search.fits[0], np.bool_(True)
        )
    return winner


@scalar
def _beats(place: int, strength: float, winner: int, best: float) -> bool:
    """Of learners that tie to within rounding, such as copies of a column, the first wins."""
    return strength > best * (_TIE if place < winner else 1 / _TIE)


@kernel
def _scan(
    design: Design,
    smoothers: Smoothers,
    search: Search,
    score: np.ndarray,
    summary: _Score,
    favourite: int,
    n_threads: int,
    thread: int,
) -> None:
    """Find the leader among one thread's share of the candidates."""
    learners, ceilings, corrections = search.learners, search.ceilings, search.gain_corrections
    fit, count, winner, best = search.fits[thread], len(learners), -1, 0.0
    # The last winner goes first, for a strong start rules out more of the others.
    turn = min(1 + count // 16, _LONGEST_TURN)
    for first in range((thread - n_threads) * turn, count, n_threads * turn):
        last = min(first + turn, count)
        if first < 0:
            first, last = favourite, favourite + 1
        # Listing the open candidates avoids a branch that no processor could predict.
        places, n_open = search.open_places[thread], np.uint64(0)
        for i in range(np.uint64(first), np.uint64(last)):
            places[n_open] = i
            n_open += np.uint64(ceilings[i] * corrections[i] >= best * _TIE)
        for j in range(n_open):
            line = np.uint64(learners[places[j]])
            if line < np.uint64(len(design.lines)):
                ceilings[places[j]] = _line_ceiling(
                    design, smoothers, line, search.rounded_score, summary
                )

        for j in range(n_open):
            if ceilings[places[j]] * corrections[places[j]] < best * _TIE or places[j] == winner:
                continue
            place = int(np.intp(places[j]))
            learner = learners[place]
            gain = fit_learner(
                design, smoothers, learner, score, summary.total, fit, np.bool_(False)
            )
            ceilings[place] = math.sqrt(gain)
            sign = design.lines[learner]["sign"] if learner < len(design.lines) else 0
            blocked = sign * fit[0, 1] < 0 and sign * search.summed_slopes[place] <= 0
            if not blocked and _beats(place, math.sqrt(gain) * corrections[place], winner, best):
                winner, best = place, math.sqrt(gain) * corrections[place]
    search.leaders[thread]["place"], search.leaders[thread]["strength"] = winner, best


@scalar
def _line_ceiling(
    design: Design, smoothers: Smoothers, line: np.uint64, rounded: np.ndarray, summary: _Score
) -> float:
    """The strength from the line's whole parts and the rounded score, plus all that may hide."""
    wholes, product = design.wholes, np.int64(0)
    for start in range(np.uint64(0), np.uint64(len(rounded)), np.uint64(LINE_PADDING)):
        run = np.int32(0)  # A fixed length unrolls into a few instructions, and cannot overflow.
        for i in range(np.uint64(LINE_PADDING)):
            run = np.int32(run + np.int32(wholes[line, start + i]) * rounded[start + i])
        product += run
    centred = abs(summary.unit * product - smoothers.line_means[line] * summary.total)
    error = design.lines[line]["fraction_norm"] * summary.norm + LINE_RANGE * summary.rounding
    z = (centred + error) * smoothers.line_inverse_norms[line]
    return z + design.lines[line]["with_constant"] * summary.constant_strength
