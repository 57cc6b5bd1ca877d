"""A ceiling on the precision of tied outcomes, whose density would otherwise grow without bound.

Equal values show that the outcome was rounded, and no precision is believable beyond that of the
rounding. Above it a row pays half the squared excess in ζ; below it, nothing changes.
"""

import numpy as np

from betaboost.engine.likelihood import Pass, Rows
from betaboost.families.density import ZETA, ZETA_ZETA


def tie_passes(y: np.ndarray, inside: np.ndarray, people: np.ndarray) -> list[Pass]:
    """No pass, unless some of the outcomes `inside` the beta part are tied."""
    if np.diff(np.sort(y[inside])).all() and people[inside].max(initial=1) == 1:
        return []
    values, which = np.unique(y[inside], return_inverse=True)
    repeats = np.bincount(which, people[inside])
    # The step is at most the smallest gap. A heap among finer values is coarser than they are.
    gaps = np.diff(np.r_[0, values, 1])
    steps = np.where(repeats > 2 * np.median(repeats), np.median(gaps), gaps.min())
    highest = np.log1p(12 * values * (1 - values) / steps.clip(1e-100) ** 2)
    ceilings = np.full(len(y), np.inf)
    ceilings[inside] = np.where(repeats > 1, highest, np.inf)[which]
    return [Pass(_penalise, (ZETA,), ceilings[None], penalises=True)]


def _penalise(rows: Rows, ceilings: np.ndarray, _: np.ndarray, start: int, stop: int) -> None:
    for i in range(start, stop):
        excess = max(rows.predictors[ZETA, i] - ceilings[0, i], 0.0)
        rows.penalty[i] = excess * excess / 2
        rows.scores[ZETA, i] -= excess
        rows.information[ZETA_ZETA, i] += excess > 0
