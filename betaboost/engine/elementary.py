"""exp and log, free of branches and library calls so that loops vectorise."""

import numpy as np

from betaboost.compiling import scalar

_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest integer in the low bits.
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


@scalar
def clip(x: float, low: float, high: float) -> float:
    x = x if x > low else low
    return x if x < high else high


@scalar
def exp(x: float) -> float:
    """For |x| < 700: 2^k times a Taylor polynomial of the remainder."""
    rounded = x * 1.4426950408889634 + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LOG2_HIGH - k * _LOG2_LOW
    r2 = r * r
    even = 1 / 24 + r2 * (1 / 720 + r2 * (1 / 40320 + r2 * (1 / 3628800 + r2 * (1 / 479001600))))
    odd = 1 / 6 + r2 * (1 / 120 + r2 * (1 / 5040 + r2 * (1 / 362880 + r2 * (1 / 39916800))))
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return (1.0 + (r + r2 * (0.5 + r * odd + r2 * even))) * power


@scalar
def log(x: float) -> float:
    """For normal positive x = 2^k m with m near 1: k log 2 + 2 artanh((m - 1) / (m + 1))."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _SQRT_HALF_BITS) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    s = (m - 1.0) / (m + 1.0)
    s2 = s * s
    s4 = s2 * s2
    even = 2 / 3 + s4 * (2 / 7 + s4 * (2 / 11 + s4 * (2 / 15 + s4 * (2 / 19))))
    odd = 2 / 5 + s4 * (2 / 9 + s4 * (2 / 13 + s4 * (2 / 17)))
    return np.float64(np.int32(k)) * 0.6931471805599453 + s * (2.0 + s2 * (even + s2 * odd))
