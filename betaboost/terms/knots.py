"""Where a spline's knots go, and what counts as its trend.

A few far-out values would claim most of a set of even knots, and give a straight line the leverage
to wreck predictions. Balanced splines therefore live on a scale that is x itself across the bulk
of the data and levels off in the tails; for a skewed column it is half that and half the rank.
Their knots are even, and their trend straight, on it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from betaboost.terms.spline import Spline

_BULK = 2.5  # Its reach to each side of the median, in robust standard deviations.
_TAIL = 3.0  # How much further a tail reaches on the compressed scale, however long it is.
_SKEW = 0.15  # How far from the middle of that scale the median of a skewed column lies.


class _Tails(NamedTuple):
    centre: float
    spread: float

    def compress(self, x: np.ndarray) -> np.ndarray:
        z = (x - self.centre) / self.spread
        bulk = z.clip(-_BULK, _BULK)
        return bulk + (z - bulk) / (1 + np.abs(z - bulk) / _TAIL)

    def expand(self, z: np.ndarray) -> np.ndarray:
        bulk = z.clip(-_BULK, _BULK)
        return self.centre + self.spread * (bulk + (z - bulk) / (1 - np.abs(z - bulk) / _TAIL))


def place_knots(
    x: np.ndarray, n_knots: int, degree: int, period: tuple[float, float] | None, robust: bool
) -> tuple[Spline, np.ndarray]:
    """The spline, and the coefficients of its trend."""
    x = x[~np.isnan(x)]
    low, high = period or ((x.min(), x.max()) if len(x) else (0.0, 0.0))
    span, knots = float(high - low) or 1.0, np.arange(n_knots + 2) / (n_knots + 1)
    spline = Spline(float(low), span, tuple(knots.tolist()), degree, period is not None)
    if not robust or period or high == low:
        return spline, spline.line[: spline.size]

    # Of distinct values, so that neither weights nor a heap at zero move them.
    ordered = np.sort((x - low) / span)
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    tails = _find_tails(distinct)
    compressed = tails.compress(distinct) if tails else distinct
    first, width = compressed[0], compressed[-1] - compressed[0]
    if abs((compressed[len(distinct) // 2] - first) / width - 0.5) > _SKEW and len(distinct) > 9:
        scale = ((compressed - first) / width + np.arange(len(distinct)) / (len(distinct) - 1)) / 2
        knots[1:-1] = np.interp(knots[1:-1], scale, distinct)
        return replace(spline, knots=tuple(knots.tolist())), np.linspace(-0.5, 0.5, spline.size)
    if not tails:
        return spline, spline.line
    knots[1:-1] = tails.expand(first + width * knots[1:-1])
    spline = replace(spline, knots=tuple(knots.tolist()))
    return spline, (tails.compress(spline.line + 0.5) - first) / width - 0.5


def knots_at_ranks(x: np.ndarray, n_knots: int, degree: int) -> tuple[Spline, np.ndarray]:
    """A spline with as many rows between any two knots, and a trend that follows the ranks."""
    values, counts = np.unique(x[~np.isnan(x)], return_counts=True)
    ranks, span = counts.cumsum() - counts / 2, values[-1] - values[0]
    knots = np.interp(
        np.linspace(ranks[0], ranks[-1], n_knots + 2), ranks, (values - values[0]) / span
    )
    spline = Spline(float(values[0]), float(span), tuple(knots.tolist()), degree, False)
    return spline, np.linspace(-0.5, 0.5, spline.size)


def _find_tails(distinct: np.ndarray) -> _Tails | None:
    ranks = np.arange(len(distinct))
    lower, centre, upper = np.interp(np.array([0.25, 0.5, 0.75]) * ranks[-1], ranks, distinct)
    spread = max((upper - lower) / 1.349, 1e-12)
    return _Tails(centre, spread) if _BULK * spread < max(centre, 1 - centre) else None
