"""The compiled log-likelihood, scores and information, against mpmath and SciPy."""

from functools import partial

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import expit

from betaboost.data.scale import Scale
from betaboost.families.multinomial import MultinomialBeta
from betaboost.families.tied import InflatedBeta, OrderedBeta, SymmetricBeta

PRECISIONS = [1e-3, 0.5, 2, 30, 200, 1e4, 1e6, 1e8]
UNIT, TENTHS = Scale(0, 1, None), Scale(0, 1, 10)
MU, PHI = 0, 1
WITH_MASS = {
    "own": MultinomialBeta(UNIT, ("own", "own"), mixed=False),
    "own, mixed": MultinomialBeta(UNIT, ("own", "own"), mixed=True),
    "tied and own, mixed": MultinomialBeta(UNIT, ("tied", "own"), mixed=True),
    "upper tied": MultinomialBeta(UNIT, ("unseen", "tied"), mixed=False),
    "rounded and own": MultinomialBeta(TENTHS, ("rounded", "own"), mixed=False),
    "inflated": InflatedBeta(UNIT, (True, True)),
    "inflated below": InflatedBeta(UNIT, (True, False)),
    "symmetric": SymmetricBeta(UNIT, (True, False)),
    "ordered, rounded": OrderedBeta(TENTHS, (True, True)),
}


def beta_rows(y, eta, zeta, scale=UNIT):
    y, eta, zeta = map(np.array, np.broadcast_arrays(np.atleast_1d(y), eta, zeta))
    family = MultinomialBeta(scale, ("unseen", "unseen"), mixed=False)
    return family.likelihood(y).evaluate({"mu": eta, "phi": zeta})


def exact_log_density(y, eta, zeta):
    y, mu, phi = mpmath.mpf(y), 1 / (1 + mpmath.exp(-eta)), mpmath.exp(zeta)
    a, b = mu * phi, (1 - mu) * phi
    constant = mpmath.loggamma(phi) - mpmath.loggamma(a) - mpmath.loggamma(b)
    return constant + (a - 1) * mpmath.log(y) + (b - 1) * mpmath.log(1 - y)


def exact(y, eta, zeta, orders=(0, 0)):
    with mpmath.workdps(50):
        return float(mpmath.diff(lambda e, z: exact_log_density(y, e, z), (eta, zeta), orders))


def test_log_density_at_a_known_point():
    assert -beta_rows(0.5, 0.0, np.log(200)).loss[0] == pytest.approx(2.422117, abs=1e-6)


@pytest.mark.parametrize("phi", PRECISIONS)
@pytest.mark.parametrize("eta", [-12.0, -2.0, 0.0, 0.7, 9.0])
def test_log_density_and_scores_match_mpmath(eta, phi):
    mu, zeta = expit(eta), np.log(phi)
    near = mu + mu * (1 - mu) * np.array([-0.9, 0, 0.9]) / np.sqrt(1 + phi)
    y = np.array([1e-300, 1e-12, 0.2, *near, 1 - 1e-12, 1 - 2**-53])
    rows = beta_rows(y, eta, zeta)
    # One rounding of y or μ moves each of these by about φ times the machine precision.
    tolerances = {"rtol": 1e-11, "atol": 1e-11 + 2e-15 * phi}
    assert_allclose(-rows.loss, [exact(v, eta, zeta) for v in y], **tolerances)
    assert_allclose(rows.scores[MU], [exact(v, eta, zeta, (1, 0)) for v in y], **tolerances)
    assert_allclose(rows.scores[PHI], [exact(v, eta, zeta, (0, 1)) for v in y], **tolerances)


@pytest.mark.parametrize(("eta", "phi"), [(0.0, 4), (1.0, 8), (-1.5, 60), (0.4, 5000)])
def test_information_is_the_covariance_of_the_scores(eta, phi):
    def products(quantile):
        y = stats.beta.ppf(quantile, expit(eta) * phi, expit(-eta) * phi)
        mean, precision = beta_rows(y, eta, np.log(phi)).scores[:, 0]
        return np.array([mean * mean, mean * precision, precision * precision])

    expected = integrate.quad_vec(products, 1e-12, 1 - 1e-12, epsrel=1e-8)[0]
    information = beta_rows(0.5, eta, np.log(phi)).information[:, 0]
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
    assert_allclose(beta_rows(y, eta, zeta).information[:, 0], expected, rtol=1e-4)


@pytest.mark.parametrize("scale", [UNIT, TENTHS, Scale(0, 1, 2), Scale(0, 1, 10**6)])
def test_extreme_predictors_give_finite_values(scale):
    extremes = [-1e6, -40, -9, 0.1, 9, 40, 1e6]
    y, eta, zeta = np.meshgrid([1e-300, 0.5, 1 - 1e-16], extremes, [-1e6, -8, 0, 15, 1e6])
    rows = beta_rows(y.ravel(), eta.ravel(), zeta.ravel(), scale)
    assert np.isfinite([rows.loss, *rows.scores, *rows.information]).all()


def exact_log_probability(low, high, eta, zeta):
    """From the nearer tail, so that the difference keeps its digits."""
    mu, phi = 1 / (1 + mpmath.exp(-eta)), mpmath.exp(zeta)
    a, b, low, high = mu * phi, (1 - mu) * phi, mpmath.mpf(low), mpmath.mpf(high)
    arguments = (b, a, 1 - high, 1 - low) if low > mu else (a, b, low, high)
    return mpmath.log(mpmath.betainc(*arguments, regularized=True))


@pytest.mark.parametrize("n_steps", [2, 5, 30, 1000])
@pytest.mark.parametrize("phi", [0.01, 1, 7, 40, 500])
@pytest.mark.parametrize("eta", [-7.0, -1.5, 0.1, 3.0])
def test_a_rounded_score_has_the_probability_of_its_cell(eta, phi, n_steps):
    steps = np.unique([0, 1, round(expit(eta) * n_steps), n_steps // 2, n_steps - 1, n_steps])
    rows = beta_rows(steps / n_steps, eta, np.log(phi), Scale(0, 1, n_steps))
    for i, step in enumerate(steps):
        cell = partial(exact_log_probability, *np.clip((step + np.r_[-0.5, 0.5]) / n_steps, 0, 1))
        with mpmath.workdps(30):
            values = [mpmath.diff(cell, (eta, np.log(phi)), n) for n in ((0, 0), (1, 0), (0, 1))]
        expected = np.array(values, float)
        assert -rows.loss[i] == pytest.approx(expected[0], rel=1e-9, abs=1e-9)
        assert_allclose(rows.scores[:, i], expected[1:], rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("n_steps", [3, 10, 100])
@pytest.mark.parametrize("phi", [0.05, 3, 100, 3000, 1e6, 1e9])
def test_cells_sum_to_one_and_give_the_moments(phi, n_steps, rng):
    scale, eta = Scale(0, 1, n_steps), rng.normal(0, 2.5, 200)
    y, a, b = np.arange(n_steps + 1)[:, None] / n_steps, expit(eta) * phi, expit(-eta) * phi
    expected = np.diff(stats.beta.cdf(np.r_[y - 0.5 / n_steps, [[2]]], a, b), axis=0)
    grid = [values.ravel() for values in np.broadcast_arrays(y, eta)]
    ours = np.exp(-beta_rows(*grid, np.log(phi), scale).loss).reshape(expected.shape)
    assert_allclose(ours, expected, atol=1e-9 + 1e-14 * phi)
    family = MultinomialBeta(scale, ("rounded", "rounded"), mixed=False)
    mean, variance = family.moments({"mu": eta, "phi": np.full(200, np.log(phi))})
    assert_allclose(mean, (y * expected).sum(axis=0), atol=1e-9)
    assert_allclose(variance, ((y - mean) ** 2 * expected).sum(axis=0), atol=1e-9)


@pytest.mark.parametrize(("eta", "phi", "n_steps"), [(0.3, 20, 30), (2, 15, 10), (0.2, 12, 4)])
def test_rounding_lowers_the_information_to_the_variance_of_the_scores(eta, phi, n_steps):
    rows = beta_rows(np.arange(n_steps + 1) / n_steps, eta, np.log(phi), Scale(0, 1, n_steps))
    chances = np.exp(-rows.loss)
    for_mean, for_precision = rows.information[[0, 2]] @ chances / (rows.scores**2 @ chances)
    assert for_mean == pytest.approx(1, abs=1e-5)
    assert 0.999 < for_precision < 1.2  # A row's own is kept positive, which adds a little.


def log_mass(family, y, links):
    """Each outcome's log-probability of the part that it lies in, from the formulas alone."""
    eta, slope = links["mu"], links.get("slope", 1.0)
    own = [links.get(name, links.get("bounds", -np.inf)) for name in ("lower", "upper")]
    if isinstance(family, InflatedBeta):
        lower, upper = expit(own[0] - slope * eta), expit(own[1] + slope * eta)
    else:
        tied = [eta if form == "tied" else links.get("effects", 0.0) for form in family.forms]
        lower, upper = np.exp(own[0] - slope * tied[0]), np.exp(own[1] + slope * tied[1])
        lower, upper = np.array(np.broadcast_arrays(lower, upper)) / (1 + lower + upper)
    return np.log(np.select(family.on_mass(y), [lower, upper], 1 - lower - upper))


def log_beta_part(family, y, links):
    beta = stats.beta(*expit([links["mu"], -links["mu"]]) * np.exp(links["phi"]))
    if not family.scale.n_steps:
        return np.where((y > 0) & (y < 1), beta.logpdf(y.clip(0.01, 0.99)), 0)
    low = np.where(y <= 0.1 * family.has_mass[0], 0, y - 0.05)
    high = np.where(y >= 1 - 0.1 * family.has_mass[1], 1, y + 0.05)
    return np.log(beta.cdf(high) - beta.cdf(low)) * family.off_mass(y)


@pytest.fixture(params=WITH_MASS.values(), ids=WITH_MASS)
def case(request, rng):
    family = request.param
    y = rng.choice([0.1, 0.3, 0.9, *np.flatnonzero(family.expects_bounds)], 40)
    links = {p.name: rng.normal(0, 0.7, 40) for p in family.parameters}
    fixed = {"phi": 1.5, "lower": -2.0, "upper": -1.5, "bounds": -1.0}
    links |= {name: links[name] / 3 + fixed[name] for name in links.keys() & fixed.keys()}
    return family, y, links | {name: np.full(40, 1.3) for name in links.keys() & {"slope"}}


def test_families_with_mass_match_their_formulas_and_numerical_derivatives(case):
    family, y, links = case
    rows = family.likelihood(y).evaluate(links)

    def expected(name, shift):
        moved = links | {name: links[name] + shift}
        return log_mass(family, y, moved) + log_beta_part(family, y, moved)

    assert_allclose(-rows.loss, expected("mu", 0), atol=1e-9)
    for score, name in zip(rows.scores, links, strict=True):
        assert_allclose(score, (expected(name, 1e-5) - expected(name, -1e-5)) / 2e-5, atol=1e-6)


def test_information_on_the_bounds_is_the_curvature(case):
    """The slope multiplies other predictors, and that part of its curvature averages to zero."""
    family, y, links = case
    likelihood, names = family.likelihood(y), list(links)
    rows = likelihood.evaluate(links)
    for k, name in list(enumerate(names))[2:]:
        below, above = (likelihood.evaluate(links | {name: links[name] + h}) for h in (-1e-5, 1e-5))
        for m, other in enumerate(names):
            if {name, other} not in ({"slope", "mu"}, {"slope", "effects"}):
                ours = rows.information[rows.pairs[k, m]] if rows.pairs[k, m] >= 0 else 0
                assert_allclose(ours, (below.scores[m] - above.scores[m]) / 2e-5, atol=1e-6)
