"""The beta likelihood on the raw predictors η = logit μ and ζ = log φ."""

import math

import numpy as np

from betaboost.compiling import entry_point, scalar
from betaboost.families.special import SHIFT, clip, exp, gamma_parts, log

MU, PHI = 0, 1
PARAMETERS = ("mu", "phi")

# A fit's per-row values share one array. Add MU or PHI to PREDICTOR and SCORE; add two of them
# to INFO for an entry of the Fisher information. Scores and information carry the row's weight.
PREDICTOR, SCORE, INFO = 0, 2, 4
# These do not, so that they serve held-out rows too.
LOSS, ZETA_SCORE, ZETA_INFO, N_ROW_VALUES = 7, 8, 9, 10
# The rows of an encoded outcome.
LOG_Y, LOG_1MY, AT_LOWER, AT_UPPER = range(4)

# Beyond these, double precision cannot tell one likelihood from the next.
MAX_ETA, MIN_ZETA, MAX_ZETA = 36.0, -20.0, 28.0

_CONSTANT = SHIFT - 0.5 * math.log(2 * math.pi)


def encode_outcome(y: np.ndarray) -> np.ndarray:
    """What the kernels need of outcomes on the unit scale."""
    at_lower, at_upper = y <= 0, y >= 1
    inside = np.where(at_lower | at_upper, 0.5, y)
    return np.array([np.log(inside), np.log1p(-inside), at_lower, at_upper])


@scalar
def _mean(eta: float) -> tuple[float, float]:
    """μ, and 1 - μ without cancellation."""
    odds = exp(clip(eta, -MAX_ETA, MAX_ETA))
    rest = 1.0 / (1.0 + odds)
    return odds * rest, rest


@scalar
def _precision(zeta: float) -> tuple[float, ...]:
    """φ, and the parts of the likelihood that depend on it alone."""
    phi = exp(clip(zeta, MIN_ZETA, MAX_ZETA))
    r, product, stirling, digamma, trigamma = gamma_parts(phi)
    r4 = (r * r) * (r * r)
    root = r4 * r4 / product
    highest_score = 0.0 if zeta >= MAX_ZETA else math.inf
    return phi, r, root, stirling + _CONSTANT, digamma, phi * phi * trigamma, highest_score


@scalar
def _row(
    rows: np.ndarray, outcome: np.ndarray, weight: float, i: int, precision: tuple[float, ...]
) -> None:
    phi, r, root, constant, digamma_phi, info_phi, highest_score = precision
    log_y, log_1my = outcome[LOG_Y, i], outcome[LOG_1MY, i]
    inside = 1.0 - outcome[AT_LOWER, i] - outcome[AT_UPPER, i]
    mu, rest = _mean(rows[PREDICTOR + MU, i])
    a, b = mu * phi, rest * phi
    _, product_a, stirling_a, digamma_a, trigamma_a = gamma_parts(a)
    _, product_b, stirling_b, digamma_b, trigamma_b = gamma_parts(b)

    # Logarithms of ratios: the terms of size φ log φ cancel on paper, not in floating point.
    log_a, log_b = log((a + SHIFT) * r), log((b + SHIFT) * r)
    gap_a, gap_b = log_y - log_a, log_1my - log_b
    products = product_a * root * product_b
    rows[LOSS, i] = -inside * (
        (a * gap_a + b * gap_b)
        + (0.5 * log(products * products * (phi + SHIFT)) - (SHIFT - 0.5) * (log_a + log_b))
        + (constant - stirling_a - stirling_b - log_y - log_1my)
    )

    score_a = a * (gap_a + (digamma_phi - digamma_a))
    score_b = b * (gap_b + (digamma_phi - digamma_b))
    score_zeta = inside * min(score_a + score_b, highest_score)
    info_a, info_b = a * a * trigamma_a, b * b * trigamma_b
    info_zeta = inside * (info_a + info_b - info_phi)
    rows[ZETA_SCORE, i], rows[SCORE + PHI, i] = score_zeta, weight * score_zeta
    rows[ZETA_INFO, i], rows[INFO + PHI + PHI, i] = info_zeta, weight * info_zeta
    weight *= inside
    rows[SCORE + MU, i] = weight * (rest * score_a - mu * score_b)
    rows[INFO + MU + MU, i] = weight * (rest * (rest * info_a) + mu * (mu * info_b))
    rows[INFO + MU + PHI, i] = weight * (rest * info_a - mu * info_b)


@entry_point
def evaluate_beta(
    rows: np.ndarray,
    outcome: np.ndarray,
    weights: np.ndarray,
    start: int | np.intp,
    stop: int | np.intp,
) -> None:
    """Fill in the loss, scores and information of these rows; outcomes on a bound get zeros."""
    first, last = np.uint64(start), np.uint64(stop)  # Unsigned: no test for negative indices.
    zeta, varies = rows[PREDICTOR + PHI], False
    for i in range(first, last):
        varies |= zeta[i] != zeta[first]
    if varies:
        for i in range(first, last):
            _row(rows, outcome, weights[i], i, _precision(rows[PREDICTOR + PHI, i]))
    elif first < last:
        precision = _precision(zeta[first])
        for i in range(first, last):
            _row(rows, outcome, weights[i], i, precision)


@scalar
def information_slopes(eta: float, zeta: float) -> tuple[float, float]:
    """How the information on η changes with η and with ζ, from x² ψ'(x) ≈ x + 0.6."""
    (mu, rest), phi = _mean(eta), exp(clip(zeta, MIN_ZETA, MAX_ZETA))
    return (rest - mu) * mu * rest * (phi - 1.2), mu * rest * phi
