"""The beta-binomial's expected information, as a series. The observed one is often negative.

The scores of log a and log b are expanded in the distribution's orthogonal (Hahn) polynomials, and
each degree j adds the products of their coefficients. The first degree is the quasi-likelihood's,
and informs η alone. Few more are needed, unless a shape is small and the trials are many.
"""

import math
from typing import NamedTuple

from betaboost.compiling import scalar
from betaboost.engine.elementary import exp, log

_REST = 0.03  # The last term times its degree, as a share of the sum. Under 1% is then left.
_STRIDE = 1 / 6  # High degrees change so smoothly that this share of them is passed at a time.


class Series(NamedTuple):
    a: float
    b: float
    n: float
    j: float
    # The products of degree j without their weight, and their weighted sums from degree 2 on.
    aa: float
    ab: float
    bb: float
    sum_aa: float
    sum_ab: float
    sum_bb: float


@scalar
def first_terms(a: float, b: float, n: float) -> Series:
    """They are written out, for an inner loop would stop the one over rows from vectorising."""
    own = a * b * n / ((a + b) * (a + b + n))
    series = Series(a, b, n, 1.0, own, -own, own, 0.0, 0.0, 0.0)
    series = _next(_next(_next(_next(series))))
    return _next(_next(_next(_next(series))))


@scalar
def is_done(s: Series) -> bool:
    return s.j * _weight(s, s.j) * (s.aa + s.bb) <= _REST * (s.sum_aa + s.sum_bb)


@scalar
def finished(s: Series) -> Series:
    while not is_done(s) and s.j < s.n:
        stride = math.floor(s.j * _STRIDE)
        s = _next(s) if stride < 2 else _leap(s, stride)
    return s


@scalar
def information(s: Series) -> tuple[float, float, float]:
    """Of η, shared, and of ζ."""
    phi = s.a + s.b
    mu, rest = s.a / phi, s.b / phi
    by_a, by_b = rest * s.sum_aa - mu * s.sum_ab, rest * s.sum_ab - mu * s.sum_bb
    first = mu * rest * s.n * (phi + 1) / (phi + s.n)
    return first + rest * by_a - mu * by_b, by_a + by_b, s.sum_aa + 2 * s.sum_ab + s.sum_bb


@scalar
def _weight(s: Series, j: float) -> float:
    return (2 * j + s.a + s.b - 1) / (j * (j + s.a + s.b - 1))


@scalar
def _ratios(s: Series, j: float) -> tuple[float, float, float]:
    """Of the three products, from degree j to the next."""
    a, b, phi = s.a + j, s.b + j, s.a + s.b + j
    fall = j * max(s.n - j, 0.0) / (phi * (phi + s.n) * a * b)
    return fall * b * b, -fall * a * b, fall * a * a


@scalar
def _next(s: Series) -> Series:
    (by_aa, by_ab, by_bb), weight = _ratios(s, s.j), _weight(s, s.j + 1)
    aa, ab, bb = s.aa * by_aa, s.ab * by_ab, s.bb * by_bb
    sums = s.sum_aa + weight * aa, s.sum_ab + weight * ab, s.sum_bb + weight * bb
    return Series(s.a, s.b, s.n, s.j + 1, aa, ab, bb, sums[0], sums[1], sums[2])


@scalar
def _leap(s: Series, stride: float) -> Series:
    """By the trapezoid rule. The terms of `ab` alternate, and cancel but for half of the last."""
    by_aa, _, by_bb = _ratios(s, s.j + (stride - 1) / 2)
    aa = s.aa * exp(max(stride * log(by_aa + 1e-300), -100.0))
    bb = s.bb * exp(max(stride * log(by_bb + 1e-300), -100.0))
    before, after = _weight(s, s.j), _weight(s, s.j + stride) * (stride + 1) / 2
    sum_ab, before = s.sum_ab - before * s.ab / 2, before * (stride - 1) / 2
    sum_aa, sum_bb = s.sum_aa + before * s.aa + after * aa, s.sum_bb + before * s.bb + after * bb
    return Series(s.a, s.b, s.n, s.j + stride, aa, 0.0, bb, sum_aa, sum_ab, sum_bb)
