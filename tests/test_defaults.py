"""What the default settings promise beyond plain cross-validation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import digamma, logit

from betaboost import BetaBoostLSS, BetaBoostRegressor, log_likelihood_score


def chosen(model):
    return model.selected_["mu"] + model.selected_["phi"]


def test_pure_noise_gives_nearly_empty_models(rng, draw):
    fits = (BetaBoostLSS().fit(rng.normal(size=(200, 15)), draw(np.zeros(200))) for _ in range(30))
    sizes = [len(chosen(model)) for model in fits]
    assert np.median(sizes) == 0 and np.mean(sizes) < 1.5


def test_a_noise_factor_of_many_levels_enters_under_twice_as_often_as_a_binary_one(rng, draw):
    winners = []
    for _ in range(400):
        X = pd.DataFrame({"two": rng.integers(2, size=200), "many": rng.integers(12, size=200)})
        model = BetaBoostRegressor("C(two) + C(many)")
        winners += chosen(model.fit(X, draw(np.zeros(200))))
    assert 0 < winners.count("many") < 2 * winners.count("two")


def test_many_weak_effects_are_kept_and_intervals_stay_honest(rng, draw):
    X = rng.normal(size=(3600, 120))
    y = draw(X @ rng.choice([-0.06, 0.06], 120), 20)
    model = BetaBoostLSS().fit(X[:600], y[:600])
    lower, upper = model.predict_distribution(X[600:]).interval(0.9)
    assert len(model.selected_["mu"]) > 100
    assert np.mean((lower < y[600:]) & (y[600:] < upper)) == pytest.approx(0.9, abs=0.035)
    reported = model.summary().split("Log-likelihood")[1].split()[0]
    own = 600 * log_likelihood_score(model, X[:600], y[:600])
    assert float(reported) == pytest.approx(own, abs=0.01)


def test_far_out_values_of_a_predictor_do_not_wreck_a_spline(rng, draw):
    z = rng.normal(size=2500)
    X = pd.DataFrame({"x": np.exp(z) * np.where(rng.random(2500) < 0.01, 20, 1)})
    y = draw(0.4 * z, np.exp(3 + 0.4 * z))
    ours = BetaBoostLSS("s(x)").fit(X[:500], y[:500])
    informed = BetaBoostLSS("log(x)").fit(X[:500], y[:500])
    assert ours.score(X[500:], y[500:]) > informed.score(X[500:], y[500:]) - 0.1


def test_threads_within_a_large_fit_change_nothing(rng, draw):
    X = rng.normal(size=(1000, 6000))
    y = draw(0.5 * X[:, 0] - 0.3 * X[:, -1], np.exp(3 + 0.5 * X[:, 1]))
    for estimator in (BetaBoostRegressor, BetaBoostLSS):
        one, two = (estimator(n_estimators=60, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
        assert one.selected_ == two.selected_
        assert_allclose(one.coef_, two.coef_, rtol=1e-9)


def test_the_screened_search_picks_what_an_exhaustive_one_would(rng, draw):
    X = rng.standard_t(3, size=(150, 2000))
    y = draw(0.2 * X[:, :5].sum(axis=1).clip(-10, 10), 30)
    centred = (X - X.mean(axis=0)) / X.std(axis=0)
    fits = [BetaBoostRegressor(n_estimators=m).fit(X, y) for m in range(40)]
    for before, after in zip(fits, fits[1:], strict=False):
        mu, phi = before.predict(X), before.phi_
        score = mu * (1 - mu) * (logit(y) - digamma(mu * phi) + digamma((1 - mu) * phi))
        assert np.abs(after.coef_ - before.coef_).argmax() == np.abs(score @ centred).argmax()


def test_a_sparse_truth_gets_a_sparse_model(rng, draw):
    X = rng.normal(size=(1000, 40))
    y = draw(X[:, :3] @ [0.8, -0.5, 0.3], 20)
    for estimator in (BetaBoostRegressor, BetaBoostLSS):
        assert chosen(estimator().fit(X, y)) == ["x0", "x1", "x2"]
    assert len(chosen(BetaBoostRegressor(deselection=0).fit(X, y))) > 5


def test_stopping_crosses_the_plateau_of_collinear_columns(rng, draw):
    """Simulated spectra: the signal is a small contrast, hidden under a large common level."""
    waves, level, signal = np.linspace(-1, 1, 100), *rng.normal(size=(2, 240, 1))
    X = level + 0.04 * signal * waves + 0.002 * rng.normal(size=(240, 100))
    y = draw(0.3 * signal[:, 0], 2000)
    for estimator in (BetaBoostRegressor, BetaBoostLSS):
        assert np.corrcoef(estimator().fit(X[:40], y[:40]).predict(X[40:]), y[40:])[0, 1] > 0.95


def test_the_learning_rate_is_a_tenth_unless_stopping_guards_it(X, y):
    for options in ({"n_estimators": 20}, {"deselection": 0}, {"step": "fixed"}):
        auto, tenth = (BetaBoostLSS(learning_rate=r, **options).fit(X, y) for r in ("auto", 0.1))
        assert_allclose(auto.train_risk_, tenth.train_risk_)
    auto, long = (BetaBoostLSS(learning_rate=r).fit(X, y) for r in ("auto", (0.5, 0.3)))
    assert_allclose(auto.train_risk_, long.train_risk_)


def test_a_constant_precision_seldom_gets_terms(rng, draw):
    def selects():
        X = np.c_[rng.normal(size=300), rng.lognormal(0, 2, (300, 6))]
        return bool(BetaBoostLSS().fit(X, draw(0.8 * X[:, 0], 20)).selected_["phi"])

    assert sum(selects() for _ in range(100)) <= 5
