"""Fit one learner to a score, and evaluate that fit on every row.

A fit is a vector: its constant, then one coefficient per column. Scores carry their row weights.
"""

import numpy as np

from betaboost.compiling import kernel
from betaboost.engine.algebra import add_scaled, dot, fill
from betaboost.engine.design import DENSE, FRACTION_UNIT, LEVELS, Design, level_sums
from betaboost.engine.smoothers import Smoothers


@kernel
def fit_learner(
    design: Design,
    smoothers: Smoothers,
    learner: int,
    score: np.ndarray,
    score_sum: float,
    work: np.ndarray,
    complete: np.bool_,
) -> float:
    """Return the fall in the residual sum of squares, and write the fit to `work[0]`.

    Unless it is to be `complete`, only a line's fit is sure to be written.
    """
    fit, scratch = work[0], work[1]
    if learner < len(design.lines):
        with_constant = design.lines[learner]["with_constant"]
        product = 0.0
        for i in range(len(score)):
            value = design.wholes[learner, i] + FRACTION_UNIT * design.fractions[learner, i]
            product += value * score[i]
        mean, inverse_norm = smoothers.line_means[learner], smoothers.line_inverse_norms[learner]
        z = (product - mean * score_sum) * inverse_norm
        gain, fit[1] = z * z, z * inverse_norm
        fit[0] = -mean * fit[1]
    else:
        block = design.blocks[learner - len(design.lines)]
        with_constant, size = block["with_constant"], block["size"]
        smoother, sums = smoothers.pool[block["pool"] :], scratch[:size]
        starts = design.starts[block["starts"] :]
        if block["kind"] == LEVELS:
            level_sums(design.orders[block["order"]], starts, score, sums)
            gain = _smooth_levels(smoother, sums, fit)
        else:
            if block["kind"] == DENSE:
                for j in range(size):
                    sums[j] = dot(design.values[block["values"] + j], score)
            else:
                order, positions = design.orders[block["order"]], design.values[block["values"]]
                polynomials = design.polynomials[block["polynomials"] :]
                _piece_sums(
                    order, starts[: block["n_cells"] + 1], positions, polynomials, score, sums
                )
            gain = _smooth_columns(smoother, sums, score_sum, fit, complete)
    if with_constant:
        fit[0] += score_sum / smoothers.total_weight
        gain += score_sum * score_sum / smoothers.total_weight
    return gain


@kernel
def _piece_sums(
    order: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    polynomials: np.ndarray,
    score: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A cubic's product with the score follows from four moments per cell."""
    fill(sums, 0.0)
    size = np.uint64(len(sums))
    at, half = np.uint64(0), size + size
    for cell in range(len(starts) - 1):
        m0 = m1 = m2 = m3 = 0.0
        for i in range(starts[cell], starts[cell + 1]):
            u, t = score[order[i]], positions[i]
            ut, t2 = u * t, t * t
            m0, m1, m2, m3 = m0 + u, m1 + ut, m2 + u * t2, m3 + ut * t2
        for j in range(size):
            low = m0 * polynomials[at + j] + m1 * polynomials[at + size + j]
            high = m2 * polynomials[at + half + j] + m3 * polynomials[at + half + size + j]
            sums[j] += low + high
        at += half + half


@kernel
def _smooth_levels(smoother: np.ndarray, sums: np.ndarray, fit: np.ndarray) -> float:
    """Shrink level means towards a free constant, then centre them."""
    size = len(sums)
    shrinkage, weights, effects = smoother[:size], smoother[size : 2 * size], fit[1 : 1 + size]
    constant = total_shrinkage = total_weight = 1e-300
    for j in range(size):
        effects[j] = sums[j] / weights[j] if weights[j] > 0 else 0.0
        constant += shrinkage[j] * effects[j]
        total_shrinkage += shrinkage[j]
        total_weight += weights[j]
    for j in range(size):
        effects[j] = shrinkage[j] * (effects[j] - constant / total_shrinkage)
    mean, gain = dot(effects, weights) / total_weight, 0.0
    for j in range(size):
        effects[j] = effects[j] - mean if weights[j] > 0 else 0.0
        gain += effects[j] * (2 * sums[j] - weights[j] * effects[j])
    fit[0] = 0.0
    return max(gain, 0.0)


@kernel
def _smooth_columns(
    smoother: np.ndarray, sums: np.ndarray, score_sum: float, fit: np.ndarray, complete: np.bool_
) -> float:
    size = len(sums)
    means, coefficients = smoother[size : 2 * size], fit[1 : 1 + size]
    add_scaled(sums, -score_sum, means)
    fill(coefficients, 0.0)
    gain = 0.0
    for j in range(size):
        first, s, z = np.uint64((2 + j) * size), smoother[j], 0.0
        for i in range(np.uint64(size)):
            z += smoother[first + i] * sums[i]
        gain += s * (2 - s) * z * z
        if complete:
            add_scaled(coefficients, s * z, smoother[first : (3 + j) * size])
    fit[0] = -dot(means, coefficients)
    return gain


@kernel
def evaluate_fit(design: Design, learner: int, fit: np.ndarray, values: np.ndarray) -> int:
    """Write the fit's value at every row to `values`, and return the length of the fit."""
    constant = fit[0]
    if learner < len(design.lines):
        slope = fit[1]
        for i in range(len(values)):
            value = design.wholes[learner, i] + FRACTION_UNIT * design.fractions[learner, i]
            values[i] = constant + slope * value
        return 2
    block = design.blocks[learner - len(design.lines)]
    size = block["size"]
    if block["kind"] == DENSE:
        fill(values, constant)
        for j in range(size):
            add_scaled(values, fit[1 + j], design.values[block["values"] + j])
        return 1 + size
    order, starts = design.orders[block["order"]], design.starts[block["starts"] :]
    for cell in range(block["n_cells"]):
        if block["kind"] == LEVELS:
            value = constant + fit[1 + cell] if cell < size else constant
            for i in range(starts[cell], starts[cell + 1]):
                values[order[i]] = value
        else:
            cubic = design.polynomials[block["polynomials"] + 4 * size * cell :]
            c0, c1, c2, c3 = constant, 0.0, 0.0, 0.0
            for j in range(size):
                c = fit[1 + j]
                c0, c1 = c0 + c * cubic[j], c1 + c * cubic[size + j]
                c2, c3 = c2 + c * cubic[2 * size + j], c3 + c * cubic[3 * size + j]
            positions = design.values[block["values"]]
            for i in range(starts[cell], starts[cell + 1]):
                t = positions[i]
                values[order[i]] = c0 + t * (c1 + t * (c2 + t * c3))
    return 1 + size
