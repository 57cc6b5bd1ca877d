"""Sums and solves by group. Groups are the last axis, so that loops vectorise.

H is an arrow within each outer group, so its root R, with R H R' = I, has no fill. An inner group
keeps its own lower triangle in the first q rows of `roots`, and in a further row c, its whitened
coupling to the outer effect. That effect's own entry is in `diagonals`.
"""

import math

import numpy as np

from betaboost.compiling import kernel, stage
from betaboost.engine.algebra import copy, fill
from betaboost.engine.effects import Effects

EXPECTED, OBSERVED, SHRINKAGE = range(3)  # In `coupling`, `roots` and `diagonals`.
VALUE, STEP, GRADIENT, WORK = range(4)  # In `modes`; the first two in `factors`.
TRAINING, HELD_OUT = 0, 1  # In `copies`.
_WIDEST = 3.0  # The most that an observed standard deviation may exceed the expected one by.


@stage
def part(effects: Effects, values: np.ndarray, a: int) -> np.ndarray:
    """Of a vector over all effects, those of one kind."""
    n_groups = effects.roots.shape[-1]
    return values[a * n_groups : (a + 1) * n_groups]


@kernel
def factorise(effects: Effects, slot: int, kind: int, information: np.ndarray) -> None:
    """Away from a mode the observed H need not be positive, so the expected one bounds its root."""
    z, roots, groups = effects.covariates[slot], effects.roots[slot, kind], effects.groups[0]
    q, n_groups, weights = effects.n_inner, roots.shape[-1], effects.weights
    for a in range(len(z)):  # Cholesky's method, inverting each row as soon as it is known.
        for b in range(a + 1):
            entry = roots[a, b]
            fill(entry, 0.0)
            for i in range(len(groups)):
                entry[groups[i]] += weights[i] * z[a, i] * information[i] * z[b, i]
        _whiten_within(roots, roots[a, :a])
        for b in range(a):
            for g in range(n_groups):
                roots[a, a, g] -= roots[a, b, g] * roots[a, b, g]
        own = part(effects, effects.diagonals[slot, kind], a)
        expected = part(effects, effects.diagonals[slot, EXPECTED], a)
        fill(own, 1.0)
        for g in range(n_groups):
            own[g if a < q else effects.parents[g]] += roots[a, a, g]
        for g in range(len(own)):
            root = 1 / math.sqrt(max(own[g], 1e-300))
            own[g] = min(root, _WIDEST * expected[g]) if kind == OBSERVED else root
        if a < q:
            copy(roots[a, a], own)
            _colour_within(roots, roots[a, :a])
            for b in range(a):
                for g in range(n_groups):
                    roots[a, b, g] *= -own[g]


@kernel
def _whiten_within(roots: np.ndarray, values: np.ndarray) -> None:
    for a in range(len(values) - 1, -1, -1):
        for g in range(values.shape[1]):
            values[a, g] *= roots[a, a, g]
        for b in range(a):
            for g in range(values.shape[1]):
                values[a, g] += roots[a, b, g] * values[b, g]


@kernel
def _colour_within(roots: np.ndarray, values: np.ndarray) -> None:
    for a in range(len(values)):
        for g in range(values.shape[1]):
            values[a, g] *= roots[a, a, g]
        for b in range(a + 1, len(values)):
            for g in range(values.shape[1]):
                values[a, g] += roots[b, a, g] * values[b, g]


@kernel
def whiten(effects: Effects, slot: int, kind: int, values: np.ndarray) -> None:
    """Multiply a vector by R."""
    roots, q, parents = effects.roots[slot, kind], effects.n_inner, effects.parents
    n_groups = roots.shape[-1]
    inner, outer = values[: q * n_groups].reshape(q, n_groups), values[q * n_groups :]
    _whiten_within(roots, inner)
    for a in range(q):
        for g in range(len(parents)):
            outer[parents[g]] -= roots[q, a, g] * inner[a, g]
    for s in range(len(outer)):
        outer[s] *= effects.diagonals[slot, kind, q * n_groups + s]


@kernel
def solve(effects: Effects, slot: int, values: np.ndarray) -> None:
    """Multiply a vector by the observed H⁻¹ = R'R."""
    roots, q, parents = effects.roots[slot, OBSERVED], effects.n_inner, effects.parents
    n_groups = roots.shape[-1]
    inner, outer = values[: q * n_groups].reshape(q, n_groups), values[q * n_groups :]
    whiten(effects, slot, int(np.intp(OBSERVED)), values)
    for s in range(len(outer)):
        outer[s] *= effects.diagonals[slot, OBSERVED, q * n_groups + s]
    for a in range(q):
        for g in range(len(parents)):
            inner[a, g] -= roots[q, a, g] * outer[parents[g]]
    _colour_within(roots, inner)


@kernel
def sum_by_group(effects: Effects, slot: int, values: np.ndarray, sums: np.ndarray) -> None:
    """Z' times the weighted values."""
    fill(sums, 0.0)
    for a, z in enumerate(effects.covariates[slot]):
        own, groups = part(effects, sums, a), effects.groups[int(a >= effects.n_inner)]
        for i in range(len(values)):
            own[groups[i]] += effects.weights[i] * z[i] * values[i]


@kernel
def spread_over_rows(effects: Effects, slot: int, values: np.ndarray, rows: np.ndarray) -> None:
    """Z times a vector."""
    fill(rows, 0.0)
    for a, z in enumerate(effects.covariates[slot]):
        own, groups = part(effects, values, a), effects.groups[int(a >= effects.n_inner)]
        for i in range(len(rows)):
            rows[i] += z[i] * own[groups[i]]


@kernel
def find_row_variances(effects: Effects, slot: int, variances: np.ndarray) -> None:
    """The diagonal of Z H⁻¹ Z', with the observed H."""
    z, roots, q = effects.covariates[slot], effects.roots[slot, OBSERVED], effects.n_inner
    groups, whitened, left = effects.groups[0], effects.scratch[1], effects.scratch[-1]
    outer = part(effects, effects.diagonals[slot, OBSERVED], q)
    fill(variances, 0.0)
    copy(left, z[-1])
    for a in range(q):
        fill(whitened, 0.0)
        for b in range(a + 1):
            for i in range(len(groups)):
                whitened[i] += roots[a, b, groups[i]] * z[b, i]
        for i in range(len(groups)):
            variances[i] += whitened[i] * whitened[i]
        for i in range(len(groups) if len(outer) else 0):
            left[i] -= roots[q, a, groups[i]] * whitened[i]
    for i in range(len(groups) if len(outer) else 0):
        variances[i] += (left[i] * outer[effects.groups[1, i]]) ** 2


@kernel
def find_shrinkage(effects: Effects, slot: int) -> None:
    """I - H⁻¹ in each group: the share of its effects' variance that its rows explain.

    The lower triangle goes to `roots[slot, SHRINKAGE]`, and above it go the covariances of each
    inner group's effects with the outer one.
    """
    roots, shrinkage = effects.roots[slot, OBSERVED], effects.roots[slot, SHRINKAGE]
    q, parents = effects.n_inner, effects.parents
    outer = part(effects, effects.diagonals[slot, OBSERVED], q)
    for a in range(q):
        for b in range(a + 1):
            own = shrinkage[a, b]
            fill(own, 1.0 * (a == b))
            for c in range(a, q):
                for g in range(len(own)):
                    own[g] -= roots[c, a, g] * roots[c, b, g]
        for g in range(len(parents)):
            shared, variance = 0.0, outer[parents[g]] * outer[parents[g]]
            for c in range(a, q):
                shared -= roots[c, a, g] * roots[q, c, g]
            shrinkage[a, q, g] = shared * variance
            for b in range(a + 1):
                shrinkage[a, b, g] -= shared * shrinkage[b, q, g]
    for s in range(len(outer)):
        shrinkage[q, q, s] = 1 - outer[s] * outer[s]
