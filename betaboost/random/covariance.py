"""Fisher scoring for the effects' covariance LL', by steps from L to L (I + A).

In L a variance of zero and a correlation of 1 are ordinary points, which the steps approach fast.
A is lower triangular, and L's columns are kept orthogonal and in order of length. A direction that
vanishes is then the last, and cannot trap the others as it does in a Cholesky factor.
"""

import math

import numpy as np

from betaboost.compiling import kernel, stage
from betaboost.engine.algebra import add_scaled, copy, dot, fill, invert, weighted_dot
from betaboost.engine.effects import Effects
from betaboost.random.groups import SHRINKAGE, STEP, TRAINING, VALUE, find_shrinkage, part

_SMALLEST, _LARGEST = 1e-4, 10.0  # Of the length of L's columns.
_LONGEST = 0.7  # Of a step: as a share of a column's length, or from one column into another.


@kernel
def reach(effects: Effects, slot: int, a: int) -> float:
    """How far a unit of one kind of effect moves a typical row."""
    total = 0.0
    for value in effects.factors[slot, VALUE, :, a]:
        total += value * value
    return math.sqrt(total)


@stage
def find_covariance_step(effects: Effects, slot: int, pull: np.ndarray, totals: np.void) -> None:
    """`pull` is how the modes would move under the gradient of the whole Laplace approximation."""
    modes, shrinkage = effects.modes[slot, VALUE], effects.roots[slot, SHRINKAGE]
    pairs, q, count = effects.pairs, effects.n_inner, len(effects.pairs)
    information, gradient = effects.system[:count], effects.system[count]
    find_shrinkage(effects, slot)
    for j in range(count):
        a, b = pairs[j, 0], pairs[j, 1]
        copies = part(effects, effects.copies[TRAINING], a)
        u = part(effects, modes, a)
        v = part(effects, modes, b)
        gradient[j] = weighted_dot(u, copies, v) - dot(copies, shrinkage[a, b])
        gradient[j] += weighted_dot(u, copies, part(effects, pull, b))
        gradient[j] += weighted_dot(v, copies, part(effects, pull, a))
        for k in range(j + 1):
            c, d, total = pairs[k, 0], pairs[k, 1], 0.0
            if (a < q) == (c < q):
                total += weighted_dot(
                    copies, shrinkage[max(a, c), min(a, c)], shrinkage[max(b, d), min(b, d)]
                )
                total += weighted_dot(
                    copies, shrinkage[max(a, d), min(a, d)], shrinkage[max(b, c), min(b, c)]
                )
            information[j, k] = information[k, j] = total
    for j in range(count):  # LL' is quadratic in L, which bends the likelihood near a boundary.
        for k in range(count):
            if pairs[k, 0] == pairs[k, 1] == pairs[j, 0]:
                information[j, j] += abs(gradient[k])
    for j in range(count):
        a, size = pairs[j, 0], reach(effects, slot, pairs[j, 0])
        if a != pairs[j, 1]:  # Keeps a turn that the data hardly determine from slowing the rest.
            information[j, j] += abs(gradient[j]) * size / _LONGEST
        elif size < 1.01 * _SMALLEST if gradient[j] < 0 else size > _LARGEST:
            information[j, j] = 1e100
    invert(information, effects.system[count + 1])

    steps, longest = effects.factors[slot, STEP], _LONGEST
    for j in range(count):
        a, b = pairs[j, 0], pairs[j, 1]
        steps[a, b] = dot(information[j], gradient)
        longest = max(longest, abs(steps[a, b]) * (1.0 if a == b else reach(effects, slot, a)))
    for j in range(count):
        a, b = pairs[j, 0], pairs[j, 1]
        steps[a, b] *= _LONGEST / longest
        totals["decrement"] += steps[a, b] * gradient[j] / 2
        totals["longest_step"] = max(totals["longest_step"], (a == b) * abs(steps[a, b]) / 5)


@kernel
def add_step_times_modes(
    effects: Effects, slot: int, share: float, side: int, sums: np.ndarray
) -> None:
    """Add a share of A u; or of A'u if `side` is 1."""
    for j in range(len(effects.pairs)):
        step = share * effects.factors[slot, STEP, effects.pairs[j, 0], effects.pairs[j, 1]]
        modes = part(effects, effects.modes[slot, VALUE], effects.pairs[j, 1 - side])
        add_scaled(part(effects, sums, effects.pairs[j, side]), step, modes)


@stage
def take_covariance_step(effects: Effects, slot: int, share: float) -> None:
    """Set the trial state's L and covariates. Its modes turn with L."""
    old, steps = effects.factors[slot, VALUE], effects.factors[slot, STEP]
    new, z = effects.factors[1 - slot, VALUE], effects.covariates[1 - slot]
    modes = effects.modes[1 - slot, VALUE]
    for c in range(len(new)):
        copy(new[c], old[c])
        for a in range(len(new)):
            add_scaled(new[c], share * old[c, a], steps[a])
    for j in range(len(effects.pairs)):
        a, b = effects.pairs[j, 0], effects.pairs[j, 1]
        if a != b:
            _rotate(new, b, a, part(effects, modes, b), part(effects, modes, a))
    for a in range(len(z)):
        fill(z[a], 0.0)
        lift = max(_SMALLEST / reach(effects, 1 - slot, a), 1.0)
        for c in range(len(z)):
            new[c, a] *= lift
            add_scaled(z[a], new[c, a], effects.design[c])


@stage
def _rotate(factor: np.ndarray, first: int, second: int, u: np.ndarray, v: np.ndarray) -> None:
    """Jacobi's rotation of two columns and their effects: orthogonal, and the longer one first."""
    product = excess = 0.0
    for c in range(len(factor)):
        x, y = factor[c, first], factor[c, second]
        product, excess = product + x * y, excess + (x * x - y * y)
    angle = math.atan2(2 * product, excess) / 2
    cos, sin = math.cos(angle), math.sin(angle)
    for c in range(len(factor)):
        x, y = factor[c, first], factor[c, second]
        factor[c, first], factor[c, second] = cos * x + sin * y, cos * y - sin * x
    for g in range(len(u)):
        u[g], v[g] = cos * u[g] + sin * v[g], cos * v[g] - sin * u[g]
