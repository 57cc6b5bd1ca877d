"""The beta density's pass, on the predictors η = logit μ and ζ = log φ."""

import math

import numpy as np

from betaboost.compiling import scalar
from betaboost.engine.elementary import clip, exp, log
from betaboost.engine.likelihood import Pass, Rows
from betaboost.families.special import SHIFT, gamma_parts

ETA, ZETA = 0, 1
ETA_ETA, ETA_ZETA, ZETA_ZETA = range(3)  # Their rows of the information.
_LOG_Y, _LOG_1MY, _INSIDE = range(3)

# Beyond these, double precision cannot tell one likelihood from the next.
MAX_ETA, MIN_ZETA, MAX_ZETA = 36.0, -20.0, 28.0

_CONSTANT = SHIFT - 0.5 * math.log(2 * math.pi)


def density_pass(y: np.ndarray, inside: np.ndarray) -> Pass:
    """Rows that are not `inside` the beta part get zeros."""
    y = np.where(inside, y, 0.5)
    return Pass(_evaluate, (ETA, ZETA), np.array([np.log(y), np.log1p(-y), inside]))


def _evaluate(rows: Rows, outcome: np.ndarray, _: np.ndarray, start: int, stop: int) -> None:
    zeta, varies = rows.predictors[ZETA], False
    for i in range(start, stop):
        varies |= zeta[i] != zeta[start]
    if varies:
        for i in range(start, stop):
            _row(rows, outcome, i, _precision_parts(rows.predictors[ZETA, i]))
    else:
        parts = _precision_parts(zeta[start])
        for i in range(start, stop):
            _row(rows, outcome, i, parts)


@scalar
def mean(eta: float) -> tuple[float, float]:
    """μ, and 1 - μ without cancellation."""
    odds = exp(clip(eta, -MAX_ETA, MAX_ETA))
    rest = 1.0 / (1.0 + odds)
    return odds * rest, rest


@scalar
def precision(zeta: float) -> float:
    return exp(clip(zeta, MIN_ZETA, MAX_ZETA))


@scalar
def _precision_parts(zeta: float) -> tuple[float, ...]:
    """φ, and the parts of the likelihood that depend on it alone."""
    phi = precision(zeta)
    r, product, stirling, digamma, trigamma = gamma_parts(phi)
    r4 = (r * r) * (r * r)
    root = r4 * r4 / product
    highest_score = 0.0 if zeta >= MAX_ZETA else math.inf
    return phi, r, root, stirling + _CONSTANT, digamma, phi * phi * trigamma, highest_score


@scalar
def _row(rows: Rows, outcome: np.ndarray, i: int, parts: tuple[float, ...]) -> None:
    phi, r, root, constant, digamma_phi, info_phi, highest_score = parts
    log_y, log_1my, inside = outcome[_LOG_Y, i], outcome[_LOG_1MY, i], outcome[_INSIDE, i]
    mu, rest = mean(rows.predictors[ETA, i])
    a, b = mu * phi, rest * phi
    _, product_a, stirling_a, digamma_a, trigamma_a = gamma_parts(a)
    _, product_b, stirling_b, digamma_b, trigamma_b = gamma_parts(b)

    # Logarithms of ratios: the terms of size φ log φ cancel on paper, not in floating point.
    log_a, log_b = log((a + SHIFT) * r), log((b + SHIFT) * r)
    gap_a, gap_b = log_y - log_a, log_1my - log_b
    products = product_a * root * product_b
    rows.loss[i] = -inside * (
        (a * gap_a + b * gap_b)
        + (0.5 * log(products * products * (phi + SHIFT)) - (SHIFT - 0.5) * (log_a + log_b))
        + (constant - stirling_a - stirling_b - log_y - log_1my)
    )

    score_a = a * (gap_a + (digamma_phi - digamma_a))
    score_b = b * (gap_b + (digamma_phi - digamma_b))
    rows.scores[ETA, i] = inside * (rest * score_a - mu * score_b)
    rows.scores[ZETA, i] = inside * min(score_a + score_b, highest_score)
    info_a, info_b = a * a * trigamma_a, b * b * trigamma_b
    rows.information[ETA_ETA, i] = inside * (rest * (rest * info_a) + mu * (mu * info_b))
    rows.information[ETA_ZETA, i] = inside * (rest * info_a - mu * info_b)
    rows.information[ZETA_ZETA, i] = inside * (info_a + info_b - info_phi)
