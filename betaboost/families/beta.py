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
def link_inverse(eta: float, zeta: float) -> tuple[float, float, float]:
    """μ, 1 - μ (without cancellation) and φ."""
    odds = exp(clip(eta, -MAX_ETA, MAX_ETA))
    rest = 1.0 / (1.0 + odds)
    return odds * rest, rest, exp(clip(zeta, MIN_ZETA, MAX_ZETA))


@scalar
def _row(eta: float, zeta: float, log_y: float, log_1my: float) -> tuple[float, ...]:
    """The log-density, its two scores, and the information (ηη, ηζ, ζζ)."""
    mu, rest, phi = link_inverse(eta, zeta)
    a, b = mu * phi, rest * phi
    _, product_a, stirling_a, digamma_a, trigamma_a = gamma_parts(a)
    _, product_b, stirling_b, digamma_b, trigamma_b = gamma_parts(b)
    r, product_phi, stirling_phi, digamma_phi, trigamma_phi = gamma_parts(phi)

    # Logarithms of ratios: the terms of size φ log φ cancel on paper, not in floating point.
    log_a, log_b = log((a + SHIFT) * r), log((b + SHIFT) * r)
    gap_a, gap_b = log_y - log_a, log_1my - log_b
    r4 = (r * r) * (r * r)
    products = product_a * r4 * product_b * r4 / product_phi
    density = (
        (a * gap_a + b * gap_b)
        + (0.5 * log(products * products * (phi + SHIFT)) - (SHIFT - 0.5) * (log_a + log_b))
        + (stirling_phi - stirling_a - stirling_b + _CONSTANT - log_y - log_1my)
    )

    score_a = a * (gap_a + (digamma_phi - digamma_a))
    score_b = b * (gap_b + (digamma_phi - digamma_b))
    score_zeta = score_a + score_b
    capped = (zeta >= MAX_ZETA) & (score_zeta > 0.0)
    info_a, info_b = a * a * trigamma_a, b * b * trigamma_b
    return (
        density,
        rest * score_a - mu * score_b,
        0.0 if capped else score_zeta,
        rest * rest * info_a + mu * mu * info_b,
        rest * info_a - mu * info_b,
        info_a + info_b - phi * phi * trigamma_phi,
    )


@entry_point
def evaluate_beta(
    rows: np.ndarray,
    outcome: np.ndarray,
    weights: np.ndarray,
    start: int | np.intp,
    stop: int | np.intp,
) -> None:
    """Fill in the loss, scores and information of these rows; outcomes on a bound get zeros."""
    for i in range(np.uint64(start), np.uint64(stop)):  # Unsigned: no test for negative indices.
        density, score_eta, score_zeta, eta_eta, eta_zeta, zeta_zeta = _row(
            rows[PREDICTOR + MU, i],
            rows[PREDICTOR + PHI, i],
            outcome[LOG_Y, i],
            outcome[LOG_1MY, i],
        )
        inside = 1.0 - outcome[AT_LOWER, i] - outcome[AT_UPPER, i]
        weight = inside * weights[i]
        rows[LOSS, i] = -inside * density
        rows[ZETA_SCORE, i], rows[ZETA_INFO, i] = inside * score_zeta, inside * zeta_zeta
        rows[SCORE + MU, i] = weight * score_eta
        rows[SCORE + PHI, i] = weight * score_zeta
        rows[INFO + MU + MU, i] = weight * eta_eta
        rows[INFO + MU + PHI, i] = weight * eta_zeta
        rows[INFO + PHI + PHI, i] = weight * zeta_zeta


@scalar
def information_slopes(eta: float, zeta: float) -> tuple[float, float]:
    """How the information on η changes with η and with ζ, from x² ψ'(x) ≈ x + 0.6."""
    mu, rest, phi = link_inverse(eta, zeta)
    return (rest - mu) * mu * rest * (phi - 1.2), mu * rest * phi
