"""The robust variance of one free parameter of the first predictor, for independent rows."""

import numpy as np

from betaboost.compiling import kernel
from betaboost.engine.algebra import add_scaled, fill
from betaboost.engine.state import States


@kernel
def sandwich(states: States, slot: int, place: int, alphas: np.ndarray) -> tuple[float, float]:
    """The variance (HC2), and the effective rows behind it. `alphas` is (K, n) scratch."""
    count, n_rows, covariance = len(states.pairs), alphas.shape[1], states.covariance[slot]
    own, leverages = states.work[0, 0, :n_rows], states.work[0, 1, :n_rows]
    fill(leverages, 0.0)
    for a, k in enumerate(states.owners):
        # How far the estimate moves with each row's score of each predictor.
        column = states.columns[max(1 + a - count, 0)]
        if a < count:
            fill(alphas[k], 0.0)
        add_scaled(alphas[k], covariance[place, a], column)
        for b in range(a + 1 if k == 0 else 0):
            other, factor = states.columns[max(1 + b - count, 0)], covariance[a, b] * (1 + (a != b))
            for i in range(n_rows if states.owners[b] == 0 else 0):
                leverages[i] += factor * column[i] * other[i]

    fill(own, 0.0)  # Each row's influence,
    for k in range(count):
        for i in range(n_rows):
            own[i] += alphas[k, i] * states.scores[slot, k, i]
    variance = total = squares = 0.0
    for i in range(n_rows):
        variance += own[i] * own[i] / max(1 - leverages[i] * states.information[slot, 0, i], 0.01)

    fill(own, 0.0)  # and its expected share of the variance.
    for k in range(count):
        for m in range(k + 1):
            pair, factor = states.pairs[k, m], 1.0 + (k != m)
            for i in range(n_rows if pair >= 0 else 0):
                own[i] += factor * alphas[k, i] * alphas[m, i] * states.information[slot, pair, i]
    for i in range(n_rows):
        total, squares = total + own[i], squares + own[i] * own[i]
    return variance, total * total / (squares + 1e-300)
