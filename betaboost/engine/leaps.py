"""Leaps: steps along a predictor's recent net movement.

On collinear columns, boosting zigzags, and only the sum of many updates points down the valley.
Every so many iterations, a predictor therefore looks along that sum. If the maximum lies many times
as far again, it proposes a step towards it in place of a learner. A leap adds no new term.
"""

import numpy as np

from betaboost.engine.control import LEAP, NO_LEARNER
from betaboost.engine.loop import Updates

_STRETCH = 10


def may_leap(iterations: np.ndarray) -> np.ndarray:
    return (iterations > 0) & (iterations % _STRETCH == 0)


def _stretch_before(updates: Updates, leap: int) -> np.ndarray:
    """The updates that a leap continues. The first may be a leap too."""
    before = np.arange(leap - _STRETCH, leap)
    moved = updates.learners[before] != NO_LEARNER
    return before[moved & (updates.predictors[before] == updates.predictors[leap])]


def credited_gains(updates: Updates, last: int) -> np.ndarray:
    """Each update's fall in risk, up to the `last`. A leap's goes to the updates it continues."""
    risks = updates.totals["risk"][: last + 1]
    gains = -np.diff(risks, prepend=risks[0])
    for leap in np.flatnonzero(updates.learners[: last + 1] == LEAP)[::-1]:
        before = _stretch_before(updates, leap)
        shares = gains[before].clip(min=1e-300)
        gains[before] += gains[leap] * (shares / shares.sum())
        gains[leap] = 0.0
    return gains


def spell_out(updates: Updates, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The updates, learners and fits that predictor `k` added; a leap has one for each learner."""
    own = updates.predictors == k
    plain = np.flatnonzero(own & (updates.learners >= 0))
    parts = {0: (plain, updates.learners[plain], updates.fits[plain])}
    for leap in np.flatnonzero(own & (updates.learners == LEAP)).tolist():
        before = _stretch_before(updates, leap).tolist()
        steps = [parts.get(u) or ([u], updates.learners[[u]], updates.fits[[u]]) for u in before]
        _, learners, fits = map(np.concatenate, zip(*steps, strict=True))
        learners, which = np.unique(learners, return_inverse=True)
        sums = np.zeros((len(learners), fits.shape[1]))
        np.add.at(sums, which, updates.fits[leap, 0] * fits)
        parts[leap] = np.full(len(learners), leap), learners, sums
    moves, learners, fits = map(np.concatenate, zip(*parts.values(), strict=True))
    return moves, learners, fits
