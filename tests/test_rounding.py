"""Discrete scores: the rounded likelihood, and mass on a bound only where it is needed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

from betaboost import BetaBoostLSS, BetaBoostRegressor, log_likelihood_score

both = pytest.mark.parametrize("estimator", [BetaBoostRegressor, BetaBoostLSS])


def fit(formula, x, y, steps, estimator=BetaBoostRegressor, **options):
    data = pd.DataFrame({"x": x, "y": y})
    return estimator(formula, bounds=(0, steps), resolution=1, **options).fit(data), data


@both
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("steps", "intercept", "phi"), [(10, 1, 6), (3, 0, 10), (70, -3, 25)])
def test_a_forced_fit_reaches_scipys_maximum(estimator, steps, intercept, phi, rng, draw):
    x = rng.normal(size=500)
    y = np.rint(steps * draw(intercept + 0.5 * x, phi))

    def risk(t):
        mu, phi = expit(t[0] + t[1] * x), np.exp(t[2] + t[3] * x * (estimator is BetaBoostLSS))
        low, high = stats.beta.cdf([(y - 0.5) / steps, (y + 0.5) / steps], mu * phi, (1 - mu) * phi)
        return -np.log(high - low).sum()

    found = optimize.minimize(risk, [intercept, 0.5, np.log(phi), 0])
    model, _ = fit("y ~ forced(x)", x, y, steps, estimator)
    assert model.train_risk_[-1] == pytest.approx(found.fun, abs=1e-4)
    assert_allclose(model.coefficients(), found.x[:2], atol=1e-4)


@pytest.mark.parametrize(("steps", "intercept", "phi"), [(30, 2, 15), (4, 0, 30), (10, -1, 100)])
def test_the_slope_and_the_precision_come_back_on_any_scale(steps, intercept, phi, rng, draw):
    x = rng.uniform(-1.5, 1.5, 8000)
    model, _ = fit("y ~ x", x, np.rint(steps * draw(intercept + 0.5 * x, phi)), steps)
    assert_allclose([model.coefficients()["x"], model.phi_], [0.5, phi], rtol=0.08)


@pytest.mark.parametrize(
    ("steps", "extra", "forms"),
    [
        (20, 0.0, "lower bound is reached by rounding; the upper bound is reached by rounding"),
        (20, 0.1, "lower bound has its own terms; the upper bound is reached by rounding"),
        (3, 0.1, "lower bound is reached by rounding"),
    ],
)
def test_a_bound_gets_mass_only_if_rounding_does_not_explain_it(steps, extra, forms, rng, draw):
    x = rng.normal(size=2000)
    y = np.rint(steps * draw(0.8 + 1.5 * x, 20)) * (rng.random(2000) >= extra)
    model, data = fit("y ~ x", x, y, steps)
    assert forms in model.summary()
    params, distribution = model.predict_params(data), model.predict_distribution(data)
    ends = distribution.pmf([[0], [steps]])
    assert_allclose([params.p_lower, params.p_upper], ends, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("boundary", ["auto", "inflated", "symmetric", "ordered", "squeeze"])
def test_the_fit_and_the_scorer_use_one_likelihood(boundary, rng, draw):
    x = rng.normal(size=400)
    y = np.rint(12 * draw(1 + x, 5)) * (rng.random(400) > 0.05)
    model, data = fit("y ~ x", x, y, 12, BetaBoostLSS, boundary=boundary, n_estimators=50)
    assert model.train_risk_[-1] == pytest.approx(-400 * log_likelihood_score(model, data))
    pmf = model.predict_distribution(data).pmf(np.arange(13)[:, None])
    assert_allclose(model.predict(data), np.arange(13) @ pmf)


def test_two_groups_get_their_observed_means(rng):
    """Days in the last month: most have none, some all, and the rest are piled on the first few."""
    x = rng.integers(0, 2, 6000)
    days = rng.geometric(0.2 - 0.05 * x).clip(max=29)
    chance = rng.random(6000)
    y = np.select([chance < 0.6 - 0.1 * x, chance > 0.96 - 0.03 * x], [0, 30], days)
    model, data = fit("y ~ forced(x)", x, y, 30, BetaBoostLSS)
    means = data.assign(fitted=model.predict(data)).groupby("x").mean()
    assert_allclose(means.fitted, means.y, atol=0.1)
