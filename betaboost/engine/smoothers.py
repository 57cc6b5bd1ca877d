"""Every learner's least-squares smoother under one set of row weights.

A block is diagonalised once (the Demmler-Reinsch basis). With z the score's coordinates in that
basis and s the shrinkage factors, its fit is Σ s z and lowers the residual sum of squares by
Σ (2s - s²) z², so nothing is solved inside the boosting loop.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dsyevd

from betaboost.compiling import entry_point
from betaboost.engine.design import DENSE, FRACTION_UNIT, LEVELS, Design, pool_size

_NEGLIGIBLE = 1e-11  # An eigenvalue this small, relative to the block's size, is rounding error.


class Smoothers(NamedTuple):
    total_weight: float
    weights: np.ndarray
    inverse_weights: np.ndarray
    line_means: np.ndarray
    line_inverse_norms: np.ndarray  # Zero for a line that is constant under these weights.
    pool: np.ndarray  # Per block: shrinkage factors, means or level weights, then eigenvectors.


def fit_smoothers(design: Design, weights: np.ndarray) -> Smoothers:
    total = float(weights.sum())
    means, inverse_norms = np.empty((2, len(design.lines)))
    _line_moments(design.wholes, design.fractions, weights, total, means, inverse_norms)
    pool = [np.empty(0)]
    for block in design.blocks:
        size = block["size"]
        smoother = np.zeros(pool_size(block["kind"], size)).reshape(-1, size)
        if block["kind"] == LEVELS:
            starts = design.starts[block["starts"] :][: size + 1]
            moments = np.empty((size, 1))
            _cell_moments(design.orders[block["order"]], starts, weights, weights, moments)
            smoother[1] = moments[:, 0]
            _shrink(smoother[1], block["df"], True, smoother[0])
        else:
            _diagonalise(block, *_gram(design, block, weights), total, smoother)
        pool.append(smoother.ravel())
    inverse_weights = np.divide(1.0, weights, out=np.zeros_like(weights), where=weights > 0)
    return Smoothers(total, weights, inverse_weights, means, inverse_norms, np.concatenate(pool))


_HANKEL = np.add.outer(np.arange(4), np.arange(4))


def _gram(design: Design, block: np.void, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted cross-products and sums of a block's columns."""
    size, n_cells = block["size"], block["n_cells"]
    if block["kind"] == DENSE:
        columns = design.values[block["values"] :][:size]
        return (columns * weights) @ columns.T, columns @ weights
    moments = np.empty((n_cells, 7))
    starts, positions = design.starts[block["starts"] :], design.values[block["values"]]
    _cell_moments(design.orders[block["order"]], starts, positions, weights, moments)
    polynomials = design.polynomials[block["polynomials"] :][: n_cells * 4 * size]
    products = moments[:, _HANKEL] @ polynomials.reshape(n_cells, 4, size)
    gram = polynomials.reshape(-1, size).T @ products.reshape(-1, size)
    return gram, products[:, 0].sum(axis=0)


def _diagonalise(
    block: np.void, gram: np.ndarray, sums: np.ndarray, total: float, smoother: np.ndarray
) -> None:
    shrinkage, means, vectors = smoother[0], smoother[1], smoother[2:]
    free = block["n_unpenalised"]
    floors = _NEGLIGIBLE * gram.diagonal()
    means[:] = sums / total
    gram = gram - np.outer(sums, means)
    basis = np.eye(len(gram))
    for j in range(free):  # Gram-Schmidt, on cross-products.
        if gram[j, j] > floors[j]:
            vectors[j] = basis[j] / np.sqrt(gram[j, j])
            shrinkage[j] = block["with_constant"]
            loadings = gram[:, j, None] / gram[j, j]
            basis, gram = basis - loadings * basis[j], gram - loadings * gram[j]
    eigenvalues, eigenvectors, _ = dsyevd(gram[free:, free:])
    supported = eigenvalues > floors[free:].sum()
    scales = supported / np.sqrt(np.where(supported, eigenvalues, 1.0))
    vectors[free:] = (eigenvectors * scales).T @ basis[free:]
    _shrink(eigenvalues * supported, block["df"], False, shrinkage[free:])


@entry_point
def _shrink(sizes: np.ndarray, df: float, centred: bool, shrinkage: np.ndarray) -> None:
    """Ridge factors size / (size + λ), for the λ at which trace(2S - S²) = df.

    `centred` is for level indicators beside a free constant, which adds a matrix of rank one to S.
    """
    rank, total = -1.0 if centred else 0.0, 0.0
    for size in sizes:
        rank += size > 0
        total += size
    low, high = total * 1e-15, total * 1e9
    for _ in range(50):
        ridge = np.sqrt(low) * np.sqrt(high) if df < rank else 0.0
        kept = first = second = third = 0.0
        for j in range(len(sizes)):
            s = shrinkage[j] = sizes[j] / (sizes[j] + ridge + 1e-300)
            kept += s * (2 - s)
            first += s
            second += s * (1 - s)
            third += s * (1 - s) * (1 - s)
        if centred:
            kept += 2 * third / first - (second / first) * (second / first) - 1
        if ridge == 0.0:
            break
        low, high = (ridge, high) if kept > df else (low, ridge)


@entry_point
def _cell_moments(
    order: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    weights: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Σ w t^d over each cell's rows, for as many of the powers 0 to 6 as `moments` has room."""
    for cell in range(len(moments)):
        m0 = m1 = m2 = m3 = m4 = m5 = m6 = 0.0
        for i in range(starts[cell], starts[cell + 1]):
            w, t = weights[order[i]], positions[i]
            t2, wt3 = t * t, w * t * t * t
            m0, m1, m2, m3 = m0 + w, m1 + w * t, m2 + w * t2, m3 + wt3
            m4, m5, m6 = m4 + wt3 * t, m5 + wt3 * t2, m6 + wt3 * t2 * t
        for power in range(moments.shape[1]):
            moments[cell, power] = (m0, m1, m2, m3, m4, m5, m6)[power]


@entry_point
def _line_moments(
    wholes: np.ndarray,
    fractions: np.ndarray,
    weights: np.ndarray,
    total: float,
    means: np.ndarray,
    inverse_norms: np.ndarray,
) -> None:
    for j in range(len(wholes)):
        mean = squares = 0.0
        for i in range(len(weights)):
            mean += weights[i] * (wholes[j, i] + FRACTION_UNIT * fractions[j, i])
        means[j] = mean = mean / total
        for i in range(len(weights)):
            centred = wholes[j, i] + FRACTION_UNIT * fractions[j, i] - mean
            squares += weights[i] * centred * centred
        inverse_norms[j] = 1 / np.sqrt(squares) if squares > 1e-16 * total else 0.0
