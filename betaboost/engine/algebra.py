"""Vector and small-matrix arithmetic. Plain loops compile far faster than NumPy's in Numba."""

import numpy as np

from betaboost.compiling import kernel


@kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def weighted_dot(a: np.ndarray, weights: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * weights[i] * b[i]
    return total


@kernel
def multiply(target: np.ndarray, a: np.ndarray, b: np.ndarray) -> float:
    """Write the products to `target`, and return their sum."""
    total = 0.0
    for i in range(len(target)):
        product = target[i] = a[i] * b[i]
        total += product
    return total


@kernel
def weigh(values: np.ndarray, weights: np.ndarray) -> float:
    """`multiply` in place. It is a loop of its own because overlapping arrays do not vectorise."""
    total = 0.0
    for i in range(len(values)):
        product = values[i] = values[i] * weights[i]
        total += product
    return total


@kernel
def add_scaled(target: np.ndarray, scale: float, values: np.ndarray) -> None:
    for i in range(len(values)):
        target[i] += scale * values[i]


@kernel
def copy(target: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(values)):
        target[i] = values[i]


@kernel
def copy_rows(target: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(values)):
        copy(target[row], values[row])


@kernel
def fill(target: np.ndarray, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@kernel
def largest(values: np.ndarray) -> float:
    """The largest magnitude. Magnitudes order as their bits do, and integer maxima vectorise."""
    top = np.int64(0)
    for i in range(len(values)):
        top = max(top, np.float64(values[i]).view(np.int64) & 0x7FFFFFFFFFFFFFFF)
    return np.int64(top).view(np.float64)


@kernel
def invert(matrix: np.ndarray, scratch: np.ndarray) -> None:
    """Invert a positive semi-definite matrix in place.

    A direction that the earlier ones already span gets zeros, so a Newton step leaves it alone.
    """
    size = len(matrix)
    for k in range(size):
        scratch[k] = 1e-11 * abs(matrix[k, k]) + 1e-200
    for k in range(size):
        pivot = 1.0 / matrix[k, k] if matrix[k, k] > scratch[k] else 0.0
        matrix[k, k] = 1.0
        for j in range(size):
            matrix[k, j] *= pivot
        for i in range(size):
            if i != k and matrix[i, k] != 0.0:
                factor, matrix[i, k] = matrix[i, k], 0.0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[k, j]
