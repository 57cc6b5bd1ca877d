"""B-splines of one variable, as piecewise polynomials that continue linearly past their range."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import numpy as np
from scipy.interpolate import BSpline, PPoly

from betaboost.compiling import entry_point


@dataclass(frozen=True, eq=False)
class Spline:
    low: float
    span: float
    #: From 0 to 1, which stand for `low` and `low + span`. `_pad` continues them outwards.
    knots: tuple[float, ...]
    degree: int
    cyclic: bool

    @property
    def size(self) -> int:
        return len(self.knots) - 1 + (0 if self.cyclic else self.degree)

    @property
    def polynomials(self) -> np.ndarray:
        """Intervals by powers by functions, with an interval added on each side."""
        return _polynomials(self.knots, self.degree, self.cyclic)

    @property
    def line(self) -> np.ndarray:
        """The coefficients that give a straight line from -1/2 to 1/2 (Greville's abscissae)."""
        return _line(self.knots, self.degree)

    def _unit(self, x: np.ndarray) -> np.ndarray:
        unit = (x - self.low) / self.span
        return unit % 1 if self.cyclic else unit

    def evaluate(self, x: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """A row for each x; `coefficients` may have a column for each of several curves."""
        pieces = (self.polynomials @ coefficients).swapaxes(0, 1)[::-1]
        breaks = np.array([-1.0, *self.knots, 2.0])
        return PPoly.construct_fast(np.ascontiguousarray(pieces), breaks)(self._unit(x))

    def locate(self, x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each training value's interval and its distance into it, and each cubic's average.

        NaN gets the interval after the last, and no say in the averages.
        """
        intervals, positions = np.zeros(len(x), np.uint8), self._unit(x)
        moments = np.zeros((len(self.knots), 4))
        _locate(np.array(self.knots), weights, intervals, positions, moments)
        sums = moments[:-1].ravel() @ self.polynomials[1:-1].reshape(-1, self.size)
        return intervals, positions, sums / (moments[:-1, 0].sum() or 1.0)


@entry_point
def _locate(
    knots: np.ndarray,
    weights: np.ndarray,
    intervals: np.ndarray,
    x: np.ndarray,
    moments: np.ndarray,
) -> None:
    for k in range(1, len(knots) - 1):  # Counting vectorises, where a binary search would branch.
        knot = knots[k]
        for i in range(len(x)):
            intervals[i] += x[i] >= knot
    for i in range(len(x)):
        missing = np.isnan(x[i])
        interval = intervals[i] = len(knots) - 1 if missing else intervals[i]
        t = x[i] = 0.0 if missing else x[i] - knots[interval]
        for power, value in enumerate((1.0, t, t * t, t * t * t)):
            moments[interval, power] += weights[i] * value


@lru_cache(maxsize=256)
def _line(knots: tuple[float, ...], degree: int) -> np.ndarray:
    return np.convolve(_pad(knots, degree)[1:-1], np.ones(degree) / degree, "valid") - 0.5


def _pad(knots: tuple[float, ...], degree: int) -> np.ndarray:
    def beyond(last: float, before: float) -> list[float]:
        # Intervals that widen go on widening, so a compressed tail is continued nearly level.
        growth = min(max(last / before, 1.0), 4.0)
        return list(accumulate(last * growth ** (j + 1) for j in range(degree)))

    below = beyond(knots[1] - knots[0], knots[2] - knots[1])
    above = beyond(knots[-1] - knots[-2], knots[-2] - knots[-3])
    return np.array([*(-d for d in below[::-1]), *knots, *(1 + d for d in above)])


@lru_cache(maxsize=256)
def _polynomials(knots: tuple[float, ...], degree: int, cyclic: bool) -> np.ndarray:
    size = len(knots) - 1 + degree
    functions = np.eye(size)
    if cyclic:
        functions = np.eye(size - degree)[np.arange(size) % (size - degree)]
    basis, at = BSpline.construct_fast(_pad(knots, degree), functions, degree), np.array(knots)
    table = np.zeros((len(knots) + 1, max(degree, 3) + 1, functions.shape[1]))
    for power in range(degree + 1):
        table[1:, power] = basis(at, nu=power) / math.factorial(power)
    table[0, :2] = table[1, 0] - table[1, 1], table[1, 1]
    table[-1, 2:] = 0
    return table
