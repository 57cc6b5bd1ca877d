"""Difference penalties, turned into the directions in which a plain ridge has the same effect."""

from functools import lru_cache, reduce

import numpy as np

# A little of the first-difference penalty, so that no direction but the constant goes unpenalised
# and a curve can have as few degrees of freedom as it is asked for.
_TREND_PENALTY = 0.02


@lru_cache(maxsize=64)
def ridge_directions(
    sizes: tuple[int, ...], differences: int, cyclic: bool, penalise_trends: bool
) -> np.ndarray:
    """Rows R such that coefficients R'c have the penalty c'c, for a spline with these margins."""

    def penalty(size: int, order: int) -> np.ndarray:
        root = np.eye(size)
        for _ in range(order):
            root = np.roll(root, 1, axis=0) - root if cyclic else np.diff(root, axis=0)
        return root.T @ root

    def margin(size: int) -> np.ndarray:
        return penalty(size, differences) + penalise_trends * _TREND_PENALTY * penalty(size, 1)

    total = sum(
        reduce(np.kron, [margin(n) if j == k else np.eye(n) for j, n in enumerate(sizes)])
        for k in range(len(sizes))
    )
    eigenvalues, eigenvectors = np.linalg.eigh(total)
    n_free = 1 if cyclic or penalise_trends else differences
    return (eigenvectors[:, n_free:] / np.sqrt(eigenvalues[n_free:])).T
