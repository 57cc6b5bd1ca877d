"""The kernels of the beta-binomial: its pass, on η = logit μ and ζ = log φ, and its tails.

With R(x, k) = log Γ(x + k) - log Γ(x), k successes in n trials have the log-probability

    log C(n, k) + R(μφ, k) + R((1 - μ)φ, n - k) - R(φ, n)
"""

import math

import numpy as np
from scipy.special import betaln

from betaboost.compiling import entry_point, scalar
from betaboost.engine.elementary import clip, exp, log
from betaboost.engine.likelihood import Pass, Rows
from betaboost.families.density import ETA, ETA_ETA, ETA_ZETA, ZETA, ZETA_ZETA, mean, precision
from betaboost.families.hahn import Series, finished, first_terms, information, is_done
from betaboost.families.special import SHIFT, gamma_parts

_SUCCESSES, _TRIALS, _LOG_CHOICES = range(3)
# Of φ / n, and of φ n, which keeps φ below its limit. A row loses about 1e-7 in log-likelihood.
_RESTRAINTS = 1e-13, 1e-24


def binomial_pass(successes: np.ndarray, trials: np.ndarray) -> Pass:
    outcome = np.array([successes, trials, _log_choices(successes, trials)])
    return Pass(_evaluate, (ETA, ZETA), outcome, n_scratch=1)


def restraint_pass(trials: np.ndarray) -> Pass:
    """A penalty in proportion to φ, which plain binomial counts would send to infinity."""
    rates = (_RESTRAINTS[0] / trials.clip(min=1) + _RESTRAINTS[1] * trials) * (trials > 1)
    return Pass(_restrain, (ZETA,), rates[None], penalises=True)


def up_to(k: np.ndarray, trials: np.ndarray, eta: np.ndarray, zeta: np.ndarray) -> np.ndarray:
    """The probability of at most k successes, for a whole k from 0 to below the trials."""
    rows = np.array(np.broadcast_arrays(k, trials, _log_choices(k, trials), eta, zeta), order="C")
    _sum_tails(*rows.reshape(len(rows), -1))
    return rows[0]


def _log_choices(k: np.ndarray, n: np.ndarray) -> np.ndarray:
    return -np.log1p(n) - betaln(k + 1, n - k + 1)


@scalar
def _rise(x: float, k: float) -> tuple[float, float]:
    """R(x, k) and its derivative by log x. Nothing cancels, however large x is."""
    r, product, stirling, digamma, _ = gamma_parts(x)
    _, product_after, stirling_after, digamma_after, _ = gamma_parts(x + k)
    share = k * r
    ratio = 1.0 + share
    log_ratio = log(ratio) + (share - (ratio - 1.0)) / ratio  # With what rounding took off.
    rise = ((x + (SHIFT - 0.5)) * log_ratio - k) + k * log(x + k + SHIFT)
    rise += (stirling_after - stirling) - log(product_after / product)
    return rise, x * (log_ratio + (digamma_after - digamma))


@scalar
def _row(k: float, n: float, mu: float, rest: float, phi: float) -> tuple[float, float, float]:
    """The log-probability without log C(n, k), and the scores of η and ζ."""
    (first, by_a), (second, by_b) = _rise(mu * phi, k), _rise(rest * phi, n - k)
    both, by_phi = _rise(phi, n)
    return first + second - both, rest * by_a - mu * by_b, by_a + by_b - by_phi


def _evaluate(rows: Rows, outcome: np.ndarray, _: np.ndarray, start: int, stop: int) -> None:
    for i in range(start, stop):
        (mu, rest), phi = mean(rows.predictors[ETA, i]), precision(rows.predictors[ZETA, i])
        own, by_eta, by_zeta = _row(outcome[_SUCCESSES, i], outcome[_TRIALS, i], mu, rest, phi)
        rows.loss[i] = -(own + outcome[_LOG_CHOICES, i])
        rows.scores[ETA, i], rows.scores[ZETA, i] = by_eta, by_zeta
    for i in range(start, stop):
        series = _series(rows, outcome, i)
        _store(rows, i, series)
        rows.scratch[0, i] = is_done(series)
    for i in range(start, stop):
        if not rows.scratch[0, i]:
            _store(rows, i, finished(_series(rows, outcome, i)))


@scalar
def _series(rows: Rows, outcome: np.ndarray, i: int) -> Series:
    (mu, rest), phi = mean(rows.predictors[ETA, i]), precision(rows.predictors[ZETA, i])
    return first_terms(mu * phi, rest * phi, outcome[_TRIALS, i])


@scalar
def _store(rows: Rows, i: int, series: Series) -> None:
    own = rows.information
    own[ETA_ETA, i], own[ETA_ZETA, i], own[ZETA_ZETA, i] = information(series)


def _restrain(rows: Rows, rates: np.ndarray, _: np.ndarray, start: int, stop: int) -> None:
    for i in range(start, stop):
        penalty = rows.penalty[i] = rates[0, i] * exp(clip(rows.predictors[ZETA, i], -50.0, 50.0))
        rows.scores[ZETA, i] -= penalty
        # Where it holds φ back, the likelihood bends as much again, which its expectation misses.
        rows.information[ZETA_ZETA, i] += 2 * penalty


@entry_point
def _sum_tails(
    ks: np.ndarray, ns: np.ndarray, log_choices: np.ndarray, etas: np.ndarray, zetas: np.ndarray
) -> None:
    """Overwrite `ks`. Each sum runs away from the mean, so that it cannot begin by underflowing."""
    for i in range(len(ks)):
        k, n, (mu, rest), phi = ks[i], ns[i], mean(etas[i]), precision(zetas[i])
        at_k = term = exp(max(_row(k, n, mu, rest, phi)[0] + log_choices[i], -700.0))
        a, b, upwards, beyond = mu * phi, rest * phi, k >= mu * n, 0.0
        if upwards:
            a, b, k = b, a, n - k
        while k > 0 and term > 1e-18 * beyond:
            term *= k * (n - k + b) / ((n - k + 1) * (k - 1 + a))
            beyond, k = beyond + term, k - 1
        ks[i] = math.fabs(1 - beyond) if upwards else min(at_k + beyond, 1.0)
