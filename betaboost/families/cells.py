"""Integrals of a beta density over a cell: the values that round to one score.

On the logit scale u the density is proportional to exp(g), with g = a u - (a + b) log(1 + eᵘ),
which is smooth and concave. Everything is relative to a reference point in the cell: δ is the
distance in u from it, and g is 0 there. The scores and the information follow from the mean and
the covariance of δ and g within the cell.
"""

import math
from typing import NamedTuple

import numpy as np

from betaboost.compiling import kernel, scalar
from betaboost.engine.elementary import clip, exp, log

N_NODES = 8
NODES, WEIGHTS = np.polynomial.legendre.leggauss(N_NODES)
_PANEL_NODES, _PANEL_WEIGHTS = np.polynomial.legendre.leggauss(16)
_NEGLIGIBLE = 24.0  # A fall in g, to 4e-11.
_LONGEST_SERIES = 30.0  # The value of (a + b) x up to which the series is quicker than panels.


class Moments(NamedTuple):
    log_integral: float  # Of exp(g) over the cell.
    mean_delta: float
    mean_g: float
    var_delta: float
    covariance: float
    var_g: float


class Sums(NamedTuple):
    """Integrals of exp(g) times 1, δ, g, δ², δ g and g²."""

    one: float
    d: float
    g: float
    dd: float
    dg: float
    gg: float


@scalar
def add_node(sums: Sums, weight: float, delta: float, g: float) -> Sums:
    mass = weight * exp(clip(g, -200.0, 200.0))
    d, e = mass * delta, mass * g
    return Sums(
        sums.one + mass,
        sums.d + d,
        sums.g + e,
        sums.dd + d * delta,
        sums.dg + d * g,
        sums.gg + e * g,
    )


@scalar
def moments_of(sums: Sums) -> Moments:
    share = 1.0 / sums.one
    delta, g = sums.d * share, sums.g * share
    return Moments(
        log(sums.one),
        delta,
        g,
        sums.dd * share - delta * delta,
        sums.dg * share - delta * g,
        sums.gg * share - g * g,
    )


@scalar
def height(a: float, b: float, x: float, rest: float, delta: float) -> float:
    """g at a distance δ from the point x, where `rest` is 1 - x."""
    return a * delta - (a + b) * log(rest + x * exp(clip(delta, -600.0, 600.0)))


@kernel
def integrate(a: float, b: float, low: float, high: float, reference: float) -> Moments:
    """Over any cell, given by its logits. If an end is infinite, the reference is the other one."""
    sign = 1.0
    if high == math.inf:  # Mirrored, so that an open end is always the lower one.
        a, b, low, high, reference, sign = b, a, -high, -low, -reference, -1.0
    x, rest = _point(reference)
    if low == -math.inf and x <= 0.5 and (a + b) * x < _LONGEST_SERIES:
        own, shift, rise = _tail_series(a, b, x), 0.0, 0.0
    else:
        peak = clip(math.log(a / b), low, high)
        left, right = _descend(a, b, peak, peak - low), _descend(b, a, -peak, high - peak)
        own = moments_of(
            Sums(
                left.one + right.one,
                left.d - right.d,
                left.g + right.g,
                left.dd + right.dd,
                left.dg - right.dg,
                left.gg + right.gg,
            )
        )
        shift = peak - reference
        rise = height(a, b, x, rest, shift)
    return Moments(
        own.log_integral + rise,
        sign * (own.mean_delta + shift),
        own.mean_g + rise,
        own.var_delta,
        sign * own.covariance,
        own.var_g,
    )


@scalar
def _point(u: float) -> tuple[float, float]:
    odds = math.exp(u)
    return odds / (1 + odds), 1 / (1 + odds)


@scalar
def _tail_series(a: float, b: float, x: float) -> Moments:
    """From 0 to x, the integral is Σ xⁿ (a + b)ₙ / (a)ₙ₊₁. The moments are its derivatives."""
    phi, term = a + b, 1 / a
    delta, g, dd, dg, gg = -term, -1.0, term * term, term, 1.0  # Those of the term's logarithm.
    sums = Sums(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for n in range(1000):
        sums = Sums(
            sums.one + term,
            sums.d + term * delta,
            sums.g + term * g,
            sums.dd + term * (delta * delta + dd),
            sums.dg + term * (delta * g + dg),
            sums.gg + term * (g * g + gg),
        )
        if term < 1e-13 * sums.one and n > 0:
            break
        below, above = 1 / (a + 1 + n), phi / (phi + n)
        term *= x * (phi + n) * below
        delta, g = delta - below, g + (above - a * below)
        dd, dg = dd + below * below, dg + a * below * below
        gg += (a * below - above) * (a * below + above)
    return moments_of(sums)


@kernel
def _descend(a: float, b: float, top: float, reach: float) -> Sums:
    """Gauss-Legendre panels leftwards from the highest point, until nothing is left to add."""
    x, rest = _point(top)
    done, level, bend = 0.0, 0.0, math.log1p(a + b)
    one = d = g = dd = dg = gg = 0.0
    while done < reach and level > -_NEGLIGIBLE:
        # A panel ends where g has fallen far enough, and is short near the bend of log(1 + eᵘ).
        here, other = _point(max(top - done, -600.0))
        slope, curvature = max(a * other - b * here, 0.0), (a + b) * here * other
        fall = 2 * (_NEGLIGIBLE + 1) / (slope + math.sqrt(slope * slope + 50 * curvature))
        width = min(reach - done, fall, max(4.0, (abs(top - done) - bend) / 2))
        end = height(a, b, x, rest, -done - width)
        while level - end > _NEGLIGIBLE + 6:
            width *= 0.7
            end = height(a, b, x, rest, -done - width)
        for j in range(len(_PANEL_NODES)):
            delta = -done - width / 2 * (1 + _PANEL_NODES[j])
            node = add_node(
                Sums(0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
                width / 2 * _PANEL_WEIGHTS[j],
                delta,
                height(a, b, x, rest, delta),
            )
            one, d, g = one + node.one, d + node.d, g + node.g
            dd, dg, gg = dd + node.dd, dg + node.dg, gg + node.gg
        done, level = done + width, end
    return Sums(one, d, g, dd, dg, gg)
