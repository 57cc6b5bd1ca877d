"""The compiled log-likelihood, scores and information, against mpmath and SciPy."""

import mpmath
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import expit

from betaboost.families.beta import (
    INFO,
    LOSS,
    MU,
    N_ROW_VALUES,
    PHI,
    PREDICTOR,
    SCORE,
    encode_outcome,
    evaluate_beta,
)
from betaboost.families.inflation import NO_MASS, add_inflation

PRECISIONS = [1e-3, 0.5, 2, 30, 200, 1e4, 1e6, 1e8]
GAMMAS = [(2.0, 1.5, 1.3), (-0.8, 1.0, 0.4), (1.0, NO_MASS, 1.0), (NO_MASS, -1.0, -0.7)]


def beta_rows(y, eta, zeta, weights=1.0):
    y, eta, zeta, weights = map(np.array, np.broadcast_arrays(np.atleast_1d(y), eta, zeta, weights))
    rows = np.empty((N_ROW_VALUES, len(y)))
    rows[PREDICTOR + MU], rows[PREDICTOR + PHI] = eta, zeta
    evaluate_beta(rows, encode_outcome(y), weights, 0, len(y))
    return rows


@numba.njit(cache=False)
def inflate(rows, outcome, weights, gamma, system):
    add_inflation(rows, outcome, weights, weights, gamma, system)


def boundary_terms(y, eta, weights, gamma):
    rows, system = np.zeros((N_ROW_VALUES, len(y))), np.zeros((4, 3))
    rows[PREDICTOR + MU] = eta
    inflate(rows, encode_outcome(y), weights, np.array(gamma), system)
    return rows, system


def exact_log_density(y, eta, zeta):
    y, mu, phi = mpmath.mpf(y), 1 / (1 + mpmath.exp(-eta)), mpmath.exp(zeta)
    a, b = mu * phi, (1 - mu) * phi
    constant = mpmath.loggamma(phi) - mpmath.loggamma(a) - mpmath.loggamma(b)
    return constant + (a - 1) * mpmath.log(y) + (b - 1) * mpmath.log(1 - y)


def exact(y, eta, zeta, orders=(0, 0)):
    with mpmath.workdps(50):
        return float(mpmath.diff(lambda e, z: exact_log_density(y, e, z), (eta, zeta), orders))


def log_mass(y, eta, gamma):
    lower, upper = expit(-gamma[0] - gamma[2] * eta), expit(-gamma[1] + gamma[2] * eta)
    return np.log(np.select([y == 0, y == 1], [lower, upper], 1 - lower - upper))


@pytest.fixture(params=GAMMAS, ids=str)
def inflated(request):
    rng, gamma = np.random.default_rng(0), np.array(request.param)
    y = rng.choice([0.3, *np.flatnonzero(gamma[:2] < NO_MASS)], 40)
    return y, rng.normal(0, 1.5, 40), rng.uniform(0.5, 2, 40), gamma


def test_log_density_at_a_known_point():
    assert -beta_rows(0.5, 0.0, np.log(200))[LOSS, 0] == pytest.approx(2.422117, abs=1e-6)


@pytest.mark.parametrize("phi", PRECISIONS)
@pytest.mark.parametrize("eta", [-12.0, -2.0, 0.0, 0.7, 9.0])
def test_log_density_and_scores_match_mpmath(eta, phi):
    mu, zeta = expit(eta), np.log(phi)
    near = mu + mu * (1 - mu) * np.array([-0.9, 0, 0.9]) / np.sqrt(1 + phi)
    y = np.array([1e-300, 1e-12, 0.2, *near, 1 - 1e-12, 1 - 2**-53])
    rows = beta_rows(y, eta, zeta)
    # One rounding of y or μ moves each of these by about φ times the machine precision.
    tolerances = {"rtol": 1e-11, "atol": 1e-11 + 2e-15 * phi}
    assert_allclose(-rows[LOSS], [exact(v, eta, zeta) for v in y], **tolerances)
    assert_allclose(rows[SCORE + MU], [exact(v, eta, zeta, (1, 0)) for v in y], **tolerances)
    assert_allclose(rows[SCORE + PHI], [exact(v, eta, zeta, (0, 1)) for v in y], **tolerances)


@pytest.mark.parametrize(("eta", "phi"), [(0.0, 4), (1.0, 8), (-1.5, 60), (0.4, 5000)])
def test_information_is_the_covariance_of_the_scores(eta, phi):
    def products(quantile):
        y = stats.beta.ppf(quantile, expit(eta) * phi, expit(-eta) * phi)
        mean, precision = beta_rows(y, eta, np.log(phi))[SCORE : SCORE + 2, 0]
        return np.array([mean * mean, mean * precision, precision * precision])

    expected = integrate.quad_vec(products, 1e-12, 1 - 1e-12, epsrel=1e-8)[0]
    information = beta_rows(0.5, eta, np.log(phi))[INFO : INFO + 3, 0]
    assert_allclose(information, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("phi", PRECISIONS)
def test_information_is_the_curvature_where_the_scores_vanish(phi):
    """The second derivatives are linear in the scores, which have a mean of zero."""
    eta, zeta, y = 0.8, np.log(phi), 0.7
    score_eta, score_zeta = exact(y, eta, zeta, (1, 0)), exact(y, eta, zeta, (0, 1))
    expected = [
        (1 - 2 * expit(eta)) * score_eta - exact(y, eta, zeta, (2, 0)),
        score_eta - exact(y, eta, zeta, (1, 1)),
        score_zeta - exact(y, eta, zeta, (0, 2)),
    ]
    assert_allclose(beta_rows(y, eta, zeta)[INFO : INFO + 3, 0], expected, rtol=1e-4)


def test_weights_scale_scores_and_information_and_bounds_contribute_nothing():
    y, weights = np.array([0.2, 0.7, 0.0, 1.0]), np.array([3.0, 0.0, 2.0, 2.0])
    plain, weighted = beta_rows(y, 0.3, 2.0), beta_rows(y, 0.3, 2.0, weights)
    assert_allclose(weighted[SCORE:LOSS], plain[SCORE:LOSS] * weights)
    assert not plain[SCORE:, 2:].any()


def test_extreme_predictors_give_finite_values():
    y, eta, zeta = np.meshgrid([1e-300, 0.5, 1 - 1e-16], [-1e6, -40, 40, 1e6], [-1e6, 0, 1e6])
    assert np.isfinite(beta_rows(y.ravel(), eta.ravel(), zeta.ravel())).all()


def test_boundary_terms_of_the_mean_match_numerical_derivatives(inflated):
    y, eta, weights, gamma = inflated
    rows, h = boundary_terms(y, eta, weights, gamma)[0], 1e-3
    below, at, above = (log_mass(y, eta + shift, gamma) for shift in (-h, 0, h))
    assert_allclose(-rows[LOSS], at, atol=1e-12)
    assert_allclose(rows[SCORE + MU], weights * (above - below) / (2 * h), atol=1e-5)
    assert_allclose(rows[INFO], -weights * (above - 2 * at + below) / h**2, atol=1e-5)


def test_score_and_information_of_the_gammas_match_numerical_derivatives(inflated):
    y, eta, weights, gamma = inflated
    system, h = boundary_terms(y, eta, weights, gamma)[1], 1e-4
    steps = h * np.eye(3)

    def score(at):
        changes = [log_mass(y, eta, at + step) - log_mass(y, eta, at - step) for step in steps]
        return changes @ weights / (2 * h)

    assert_allclose(system[3], score(gamma), rtol=1e-5, atol=1e-5)
    curvature = np.array([score(gamma - step) - score(gamma + step) for step in steps]) / (2 * h)
    assert_allclose(system[:2], curvature[:2], rtol=1e-4, atol=1e-4)
    assert system[2, 2] >= curvature[2, 2]  # The slope's step is damped.
