"""Mass on the bounds.

    P(lower) = expit(-γ_lower - γ_slope η)        P(upper) = expit(-γ_upper + γ_slope η)

The remaining mass factors as (1 - P(lower)) (1 - P(upper)) (1 - exp(-γ_lower - γ_upper)), so this
part of the likelihood is two logistic regressions and a term in the γs alone.
"""

import math

import numpy as np
from scipy.special import logit

from betaboost.compiling import kernel, scalar
from betaboost.families.beta import AT_LOWER, AT_UPPER, INFO, LOSS, MU, PREDICTOR, SCORE
from betaboost.families.special import clip, exp, log

LOWER, UPPER, SLOPE = range(3)
NO_MASS = 300.0  # The γ of a bound without mass; finite, so that zero weights cancel its loss.
MAX_TILT = 100.0


def start_inflation(
    outcome: np.ndarray, weights: np.ndarray, eta: float, symmetric: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Starting γs, and a matrix whose rows are the directions in which they may move."""
    shares = outcome[AT_LOWER:] @ weights / weights.sum() * (1 - 1e-9)
    if not shares.any():
        return np.array([NO_MASS, NO_MASS, 1.0]), np.empty((0, 3))
    if symmetric:
        gamma = -logit(shares.mean())
        return np.array([gamma, gamma, 1.0]), np.array([[1.0, 1.0, 0.0], [0.0, 0.0, 1.0]])
    gammas = np.minimum(-logit(shares) + np.array([-eta, eta]), NO_MASS)
    return np.append(gammas, 1.0), np.eye(3)[np.append(shares > 0, True)]


@scalar
def _masses(eta: float, slope: float, lower: float, upper: float) -> tuple[float, ...]:
    """γ_slope η, both masses and their odds, given each exp(-γ)."""
    tilt = clip(slope * eta, -MAX_TILT, MAX_TILT)
    odds = exp(tilt)
    odds_lower, odds_upper = lower / odds, upper * odds
    shared = 1.0 / ((1.0 + odds_lower) * (1.0 + odds_upper))
    p_lower = odds_lower * (1.0 + odds_upper) * shared
    p_upper = odds_upper * (1.0 + odds_lower) * shared
    return tilt, p_lower, p_upper, odds_lower, odds_upper


@kernel
def add_inflation(
    rows: np.ndarray,
    outcome: np.ndarray,
    weights: np.ndarray,
    training: np.ndarray,
    gamma: np.ndarray,
    system: np.ndarray,
) -> None:
    """Add the boundary terms to `rows`; put the γs' information and then score in `system`."""
    gamma_lower, gamma_upper, slope = gamma[LOWER], gamma[UPPER], gamma[SLOPE]
    lower, upper = math.exp(-gamma_lower), math.exp(-gamma_upper)
    room = max(1.0 - lower * upper, 1e-300)
    log_room = math.log(room)
    n_inside = score_l = score_u = score_s = ll = uu = ls = us = ss = 0.0
    for i in range(rows.shape[1]):
        eta, at_lower, at_upper = (
            rows[PREDICTOR + MU, i],
            outcome[AT_LOWER, i],
            outcome[AT_UPPER, i],
        )
        tilt, p_lower, p_upper, odds_lower, odds_upper = _masses(eta, slope, lower, upper)
        inside = 1.0 - at_lower - at_upper
        rows[LOSS, i] += (
            log((1.0 + (1.0 - at_upper) * odds_lower) * (1.0 + (1.0 - at_lower) * odds_upper))
            + at_lower * (gamma_lower + tilt)
            + at_upper * (gamma_upper - tilt)
            - inside * log_room
        )
        p_lower, p_upper = (1.0 - at_upper) * p_lower, (1.0 - at_lower) * p_upper
        excess_l, excess_u = p_lower - at_lower, p_upper - at_upper
        info_l, info_u = p_lower * (1.0 - p_lower), p_upper * (1.0 - p_upper)
        rows[SCORE + MU, i] += weights[i] * slope * (excess_l - excess_u)
        rows[INFO + MU + MU, i] += weights[i] * slope * slope * (info_l + info_u)

        w = training[i]
        n_inside += w * inside
        score_l += w * excess_l
        score_u += w * excess_u
        score_s += w * eta * (excess_l - excess_u)
        ll += w * info_l
        uu += w * info_u
        ls += w * eta * info_l
        us -= w * eta * info_u
        ss += w * eta * eta * (info_l + info_u)

    pull = n_inside * lower * upper / room
    system[0, 0], system[0, 1], system[0, 2] = ll + pull / room, pull / room, ls
    system[1, 0], system[1, 1], system[1, 2] = pull / room, uu + pull / room, us
    # While η is still shrunk, a full step would blow the slope up to make good the shrinkage.
    # Damping it, as if η had one more unit of variance, leaves the maximum where it is.
    system[2, 0], system[2, 1], system[2, 2] = ls, us, ss + ll + uu
    system[3, 0], system[3, 1], system[3, 2] = score_l + pull, score_u + pull, score_s


@scalar
def inflation_information_slopes(
    eta: float, at_lower: float, at_upper: float, slope: float, lower: float, upper: float
) -> tuple[float, float, float, float]:
    """How the boundary terms' information on η changes with η and with each γ."""
    _, p, q, _, _ = _masses(eta, slope, lower, upper)
    info_l, info_u = (1 - at_upper) * p * (1 - p), (1 - at_lower) * q * (1 - q)
    by_lower, by_upper = slope * slope * info_l * (2 * p - 1), slope * slope * info_u * (2 * q - 1)
    by_tilt = by_lower - by_upper
    return slope * by_tilt, by_lower, by_upper, eta * by_tilt + 2 * slope * (info_l + info_u)
