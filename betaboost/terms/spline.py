"""B-splines of one variable, as piecewise polynomials that continue linearly past their range."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.interpolate import BSpline, PPoly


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
        padded = _pad(self.knots, self.degree)
        return np.convolve(padded[1:-1], np.ones(self.degree) / self.degree, "valid") - 0.5

    def _unit(self, x: np.ndarray) -> np.ndarray:
        unit = (x - self.low) / self.span
        return unit % 1 if self.cyclic else unit

    def evaluate(self, x: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """A row for each x; `coefficients` may have a column for each of several curves."""
        pieces = (self.polynomials @ coefficients).swapaxes(0, 1)[::-1]
        breaks = np.array([-1.0, *self.knots, 2.0])
        return PPoly.construct_fast(np.ascontiguousarray(pieces), breaks)(self._unit(x))

    def locate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each training value's interval and its distance into it. NaN gets the one after all."""
        unit, knots = self._unit(x), np.array(self.knots)
        intervals = np.zeros(len(x), np.uint8)
        for knot in self.knots[1:-1]:  # Several times as fast as a binary search, which branches.
            intervals += (unit >= knot).view(np.uint8)
        positions, missing = unit - knots.take(intervals), np.isnan(x)
        intervals[missing], positions[missing] = len(knots) - 1, 0.0
        return intervals, positions


def _pad(knots: tuple[float, ...], degree: int) -> np.ndarray:
    def beyond(last: float, before: float) -> np.ndarray:
        # Intervals that widen go on widening, so a compressed tail is continued nearly level.
        return last * np.cumsum(min(max(last / before, 1.0), 4.0) ** np.arange(1, degree + 1))

    gaps = np.diff(knots)
    return np.concatenate([-beyond(*gaps[:2])[::-1], knots, 1 + beyond(*gaps[::-1][:2])])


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
