"""Every learner's least-squares smoother under one set of row weights.

A block is diagonalised once (the Demmler-Reinsch basis). With z the score's coordinates in that
basis and s the shrinkage factors, its fit is Σ s z and lowers the residual sum of squares by
Σ (2s - s²) z², so nothing is solved inside the boosting loop.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from betaboost.compiling import entry_point, kernel
from betaboost.engine.design import DENSE, FRACTION_UNIT, LEVELS, Design, level_sums, pool_size

_NEGLIGIBLE = 1e-11  # An eigenvalue this small, relative to the block's size, is rounding error.
_VALUES_PER_BATCH = 2**18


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
    pool = np.empty(np.sum(pool_size(design.blocks["kind"], design.blocks["size"])))
    for blocks in _batches(design.blocks):
        kind, size = blocks[0]["kind"], blocks[0]["size"]
        smoothers = np.zeros((len(blocks), pool_size(kind, size) // size, size))
        if kind == LEVELS:
            _weigh_levels(design, blocks, weights, smoothers)
        else:
            _diagonalise(blocks, *_grams(design, blocks, weights), total, smoothers)
        pool[blocks["pool"][:, None] + np.arange(smoothers[0].size)] = smoothers.reshape(
            len(blocks), -1
        )
    inverse_weights = np.divide(1.0, weights, out=np.zeros_like(weights), where=weights > 0)
    return Smoothers(total, weights, inverse_weights, means, inverse_norms, pool)


def _batches(blocks: np.ndarray) -> Iterator[np.ndarray]:
    """Blocks of one shape are worked on together, for there may be thousands of small ones."""
    shapes = (blocks["size"] * 2**16 + blocks["n_unpenalised"]) * 4 + blocks["kind"]
    for shape in np.unique(shapes):
        alike = blocks[shapes == shape]
        count = max(_VALUES_PER_BATCH // alike[0]["size"] ** 2, 1)
        yield from (alike[start : start + count] for start in range(0, len(alike), count))


def _grams(
    design: Design, blocks: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted cross-products and sums of each block's columns."""
    size = blocks[0]["size"]
    grams, sums = np.zeros((len(blocks), size, size)), np.zeros((len(blocks), size))
    if blocks[0]["kind"] == DENSE:
        for gram, own, first in zip(grams, sums, blocks["values"], strict=True):
            columns = design.values[first : first + size]
            gram[:], own[:] = (columns * weights) @ columns.T, columns @ weights
    else:
        _integrate_pieces(design, blocks, weights, grams, sums)
    return grams, sums


def _diagonalise(
    blocks: np.ndarray, grams: np.ndarray, sums: np.ndarray, total: float, smoothers: np.ndarray
) -> None:
    """The first axis of every array runs over the blocks."""
    shrinkage, means, vectors = smoothers[:, 0], smoothers[:, 1], smoothers[:, 2:]
    free, floors = blocks[0]["n_unpenalised"], _NEGLIGIBLE * grams.diagonal(axis1=1, axis2=2)
    means[:] = sums / total
    grams = grams - sums[:, :, None] * means[:, None]
    basis = np.eye(sums.shape[1])[None]
    for j in range(free):  # Gram-Schmidt, on cross-products.
        supported = grams[:, j, j] > floors[:, j]
        squares = np.where(supported, grams[:, j, j], np.inf)[:, None]
        vectors[:, j], shrinkage[:, j] = basis[:, j] / np.sqrt(squares), blocks["with_constant"]
        loadings = (grams[:, :, j] / squares)[:, :, None]
        basis, grams = basis - loadings * basis[:, j, None], grams - loadings * grams[:, j, None]
    eigenvalues, eigenvectors = np.linalg.eigh(grams[:, free:, free:])
    supported = eigenvalues > floors[:, free:].sum(axis=1, keepdims=True)
    eigenvectors /= np.sqrt(np.where(supported, eigenvalues, np.inf))[:, None]
    vectors[:, free:] = eigenvectors.swapaxes(1, 2) @ basis[:, free:]
    _shrink_blocks(blocks, eigenvalues * supported, smoothers)


@entry_point
def _shrink_blocks(blocks: np.ndarray, eigenvalues: np.ndarray, smoothers: np.ndarray) -> None:
    for b, block in enumerate(blocks):
        shrinkage = smoothers[b, 0, block["n_unpenalised"] :]
        _shrink(eigenvalues[b], block["df"], np.bool_(False), shrinkage)


@entry_point
def _weigh_levels(
    design: Design, blocks: np.ndarray, weights: np.ndarray, smoothers: np.ndarray
) -> None:
    for b, block in enumerate(blocks):
        order, starts = design.orders[block["order"]], design.starts[block["starts"] :]
        level_sums(order, starts, weights, smoothers[b, 1])
        _shrink(smoothers[b, 1], block["df"], np.bool_(True), smoothers[b, 0])


@kernel
def _shrink(sizes: np.ndarray, df: float, centred: np.bool_, shrinkage: np.ndarray) -> None:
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
def _integrate_pieces(
    design: Design, blocks: np.ndarray, weights: np.ndarray, grams: np.ndarray, sums: np.ndarray
) -> None:
    """The products of cubics follow from the moments Σ w t^d, for d up to 6, of each cell."""
    size = sums.shape[1]
    for b, block in enumerate(blocks):
        order, starts = design.orders[block["order"]], design.starts[block["starts"] :]
        positions = design.values[block["values"]]
        for cell in range(block["n_cells"]):
            m0 = m1 = m2 = m3 = m4 = m5 = m6 = 0.0
            for i in range(starts[cell], starts[cell + 1]):
                w, t = weights[order[i]], positions[i]
                t2, wt3 = t * t, w * t * t * t
                m0, m1, m2, m3 = m0 + w, m1 + w * t, m2 + w * t2, m3 + wt3
                m4, m5, m6 = m4 + wt3 * t, m5 + wt3 * t2, m6 + wt3 * t2 * t
            cubic = design.polynomials[block["polynomials"] + 4 * size * cell :]
            p0, p1, p2, p3 = cubic, cubic[size:], cubic[2 * size :], cubic[3 * size :]
            for j in range(size):
                q0 = m0 * p0[j] + m1 * p1[j] + m2 * p2[j] + m3 * p3[j]
                q1 = m1 * p0[j] + m2 * p1[j] + m3 * p2[j] + m4 * p3[j]
                q2 = m2 * p0[j] + m3 * p1[j] + m4 * p2[j] + m5 * p3[j]
                q3 = m3 * p0[j] + m4 * p1[j] + m5 * p2[j] + m6 * p3[j]
                sums[b, j] += q0
                for k in range(size):
                    grams[b, j, k] += q0 * p0[k] + q1 * p1[k] + q2 * p2[k] + q3 * p3[k]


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
