"""Sums and small matrices by group. Groups are the last axis, so that loops vectorise."""

import math

import numpy as np

from betaboost.compiling import kernel
from betaboost.engine.algebra import fill
from betaboost.engine.effects import Effects

PLAIN, WEIGHTED = 0, 1  # In `covariates`.


@kernel
def factorise(
    effects: Effects,
    information: np.ndarray,
    variances: np.ndarray,
    roots: np.ndarray,
    largest: np.ndarray,
) -> None:
    """Set each group's root R, with R H R' = I, but its diagonal at most `largest` (q, G)."""
    groups, z, (size, n_groups) = effects.groups, effects.covariates, largest.shape
    for a in range(size):
        for b in range(a + 1):
            entry = roots[a, b]
            fill(entry, (a == b) / variances[a])
            for i in range(len(groups)):
                entry[groups[i]] += z[WEIGHTED, a, i] * information[i] * z[PLAIN, b, i]
    for a in range(size):  # Cholesky's method, inverting each row as soon as it is known.
        whiten(roots, roots[a, :a])
        for b in range(a):
            for g in range(n_groups):
                roots[a, a, g] -= roots[a, b, g] * roots[a, b, g]
        for g in range(n_groups):
            roots[a, a, g] = min(1 / math.sqrt(max(roots[a, a, g], 1e-300)), largest[a, g])
        colour(roots, roots[a, :a])
        for b in range(a):
            for g in range(n_groups):
                roots[a, b, g] *= -roots[a, a, g]


@kernel
def whiten(roots: np.ndarray, values: np.ndarray) -> None:
    """Multiply each group's values by R."""
    for a in range(len(values) - 1, -1, -1):
        for g in range(values.shape[1]):
            values[a, g] *= roots[a, a, g]
        for b in range(a):
            for g in range(values.shape[1]):
                values[a, g] += roots[a, b, g] * values[b, g]


@kernel
def colour(roots: np.ndarray, values: np.ndarray) -> None:
    """Multiply each group's values by R'. After `whiten`, that has solved with H."""
    for a in range(len(values)):
        for g in range(values.shape[1]):
            values[a, g] *= roots[a, a, g]
        for b in range(a + 1, len(values)):
            for g in range(values.shape[1]):
                values[a, g] += roots[b, a, g] * values[b, g]


@kernel
def sum_by_group(effects: Effects, values: np.ndarray, sums: np.ndarray) -> None:
    """Z' times the weighted values."""
    for a in range(len(sums)):
        own, z = sums[a], effects.covariates[WEIGHTED, a]
        fill(own, 0.0)
        for i in range(len(values)):
            own[effects.groups[i]] += z[i] * values[i]


@kernel
def spread_over_rows(effects: Effects, values: np.ndarray, rows: np.ndarray) -> None:
    """Z times the values."""
    fill(rows, 0.0)
    for a in range(len(values)):
        own, z = values[a], effects.covariates[PLAIN, a]
        for i in range(len(rows)):
            rows[i] += z[i] * own[effects.groups[i]]


@kernel
def find_row_variances(effects: Effects, roots: np.ndarray, variances: np.ndarray) -> None:
    """The diagonal of Z H⁻¹ Z'."""
    part = effects.scratch[1]
    fill(variances, 0.0)
    for a in range(len(roots)):
        spread_over_rows(effects, roots[a, : a + 1], part)
        for i in range(len(part)):
            variances[i] += part[i] * part[i]
