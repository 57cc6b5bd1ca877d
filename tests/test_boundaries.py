"""The tied and the squeezed models of a bound, and what all models of one share."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from scipy.special import expit
from sklearn.model_selection import GridSearchCV

from betaboost import BetaBoostLSS, BetaBoostRegressor, log_likelihood_score

ESTIMATORS = [BetaBoostRegressor, BetaBoostLSS]
GAMMAS = {
    "both": (2.5, 2.0, 1.4),
    "lower": (1.5, np.inf, 1.0),
    "upper": (np.inf, 1.5, 0.7),
    "most rows": (-0.6, 1.0, 1.0),
}


def simulate(gamma, n=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    eta, phi = (0.2 + 0.7 * X.a - 0.3 * X.b).to_numpy(), np.exp(2.5 + 0.3 * X.b)
    chance, y = rng.random(n), rng.beta(expit(eta) * phi, expit(-eta) * phi)
    y[chance < expit(-gamma[0] - gamma[2] * eta)] = 0
    y[chance > 1 - expit(-gamma[1] + gamma[2] * eta)] = 1
    return X, y


def log_likelihood(y, eta, zeta, gamma):
    lower, upper = expit(-gamma[0] - gamma[2] * eta), expit(-gamma[1] + gamma[2] * eta)
    mass = np.select([y == 0, y == 1], [lower, upper], 1 - lower - upper).clip(min=1e-300)
    inside, phi = (y > 0) & (y < 1), np.exp(zeta)
    a, b = (expit(eta) * phi)[inside], (expit(-eta) * phi)[inside]
    return np.log(mass).sum() + stats.beta.logpdf(y[inside], a, b).sum()


def maximise(X, y, lss, boundary):
    """The log-likelihood, the mean's coefficients and the γs, under γ_slope's prior."""
    design = np.column_stack([np.ones(len(y)), X])

    def gammas(theta):
        if boundary == "symmetric":
            return theta[[6, 6, 8]]
        occurs = [(y == 0).any(), (y == 1).any(), boundary != "ordered"]
        return np.where(occurs, theta[6:], [np.inf, np.inf, 1])

    def risk(theta, with_prior=True):
        zeta = design @ (theta[3:6] * [1, lss, lss])
        prior = (theta[8] - 1) ** 2 / 2 if with_prior else 0
        return prior - log_likelihood(y, design @ theta[:3], zeta, gammas(theta))

    start = np.array([0.2, 0.7, -0.3, 2.5, 0, 0, 1, 1, 1])
    found = optimize.minimize(risk, start, method="BFGS")
    return -risk(found.x, with_prior=False), found.x[:3], gammas(found.x)


@pytest.mark.parametrize("boundary", ["inflated", "symmetric", "ordered"])
@pytest.mark.parametrize("mass", GAMMAS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_long_boosting_reaches_the_maximum_likelihood(estimator, mass, boundary):
    X, y = simulate(GAMMAS[mass])
    model = estimator(boundary=boundary, n_estimators=3000).fit(X, y)
    maximum, coefficients, gammas = maximise(X, y, estimator is BetaBoostLSS, boundary)
    assert -model.train_risk_[-1] == pytest.approx(maximum, abs=0.01)
    assert log_likelihood_score(model, X, y) * len(y) == pytest.approx(maximum, abs=0.01)
    assert_allclose(model.coefficients(), coefficients, atol=0.01)
    assert_allclose(list(model.boundary_params_.values()), gammas, atol=0.01)
    # The risk leaves out the slope's prior, so only without a slope can it never rise.
    assert np.diff(model.train_risk_).max() <= (1e-5 if boundary == "ordered" else 0.01)


@pytest.mark.parametrize("mass", GAMMAS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_defaults_predict_the_share_on_each_bound(estimator, mass):
    X, y = simulate(GAMMAS[mass], n=1000)
    model = estimator(bounds=(10, 30)).fit(X, 10 + 20 * y)
    mu, _, lower, upper = model.predict_params(X).to_numpy().T
    assert_allclose([lower.mean(), upper.mean()], [np.mean(y == 0), np.mean(y == 1)], atol=0.02)
    assert_allclose(model.predict(X), 10 + 20 * (upper + (1 - lower - upper) * mu))
    assert model.selected_["mu"] == ["a", "b"]


def test_without_outcomes_on_a_bound_the_model_is_the_plain_one():
    X, y = simulate((np.inf, np.inf, 1))
    plain = BetaBoostRegressor(n_estimators=50).fit(X, y)
    inflated = BetaBoostRegressor(n_estimators=50, boundary="inflated").fit(X, y)
    assert list(plain.predict_params(X)) == ["mu", "phi"]
    assert not inflated.predict_params(X)[["p_lower", "p_upper"]].any(axis=None)
    assert_allclose(inflated.predict(X), plain.predict(X))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_weights_equal_repeated_rows(estimator):
    X, y = simulate(GAMMAS["both"], n=200)
    weights = np.random.default_rng(1).integers(0, 4, 200)
    rows = np.arange(200).repeat(weights)
    weighted = estimator(n_estimators=60, weight_kind="counts").fit(X, y, weights)
    repeated = estimator(n_estimators=60).fit(X.iloc[rows], y[rows])
    assert_allclose(weighted.predict_params(X), repeated.predict_params(X), rtol=1e-5)


def test_flipping_the_scale_swaps_the_bounds():
    X, y = simulate(GAMMAS["lower"])
    model, flipped = (BetaBoostLSS(n_estimators=60).fit(X, v) for v in (y, 1 - y))
    assert_allclose(flipped.predict(X), 1 - model.predict(X), atol=1e-6)
    assert_allclose(flipped.predict_params(X).p_upper, model.predict_params(X).p_lower, atol=1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_squeeze_is_the_plain_fit_to_the_squeezed_outcome(estimator):
    X, y = simulate(GAMMAS["both"])
    n = len(y)
    model = estimator(boundary="squeeze", bounds=(0, 50), n_estimators=80).fit(X, 50 * y)
    by_hand = estimator(n_estimators=80).fit(X, (y * (n - 1) + 0.5) / n)
    assert_allclose(model.predict_params(X), by_hand.predict_params(X), rtol=1e-6)
    assert_allclose(model.predict(X), 50 * (by_hand.predict(X) * n - 0.5) / (n - 1), rtol=1e-6)


@pytest.mark.parametrize("resolution", [None, 1])
@pytest.mark.parametrize("mass", [(np.inf, np.inf, 1), GAMMAS["lower"]])
def test_one_rare_value_on_a_bound_does_not_break_a_search(mass, resolution):
    X, y = simulate(mass, n=150)
    y = np.ceil(100 * y).clip(max=99)
    y[0] = 100
    model = BetaBoostRegressor(bounds=(0, 100), resolution=resolution)
    for scoring in (None, log_likelihood_score):
        search = GridSearchCV(model, {"n_estimators": [0, 80]}, cv=3, scoring=scoring).fit(X, y)
        assert np.isfinite(search.cv_results_["mean_test_score"]).all()
        assert search.best_params_ == {"n_estimators": 80}
    assert np.isfinite(model.fit(X, y).cv_risk_).all()
    assert model.score(X, y) > 0.3


def test_an_unseen_bound_counts_as_half_a_row():
    X, y = simulate(GAMMAS["lower"], n=199)
    model = BetaBoostRegressor(n_estimators=30).fit(X, y)
    assert log_likelihood_score(model, X[:1], [1.0]) == pytest.approx(np.log(0.5 / 200))


def test_an_outcome_off_the_grid_is_an_error():
    X, y = simulate(GAMMAS["both"], n=50)
    y, model = np.round(20 * y), BetaBoostRegressor(bounds=(0, 20), resolution=1, n_estimators=5)
    off = np.append(y[:-1], 7.5)
    for call in (model.fit(X, y).score, model.fit):
        with pytest.raises(ValueError, match=r"off the grid of resolution=1, such as 7\.5"):
            call(X, off)


def test_scores_rounded_for_storage_lie_on_the_grid_and_on_the_bounds():
    X, y = simulate(GAMMAS["both"])
    exact = np.round(6 * y) * 100 / 6
    model = BetaBoostRegressor(bounds=(0, 100), resolution=100 / 6, n_estimators=30)
    assert_array_equal(model.fit(X, exact.round(2)).predict(X), model.fit(X, exact).predict(X))
