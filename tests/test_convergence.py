"""Fits that could run away or stall reach a sound maximum, or say that they did not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from betaboost import BetaBoostLSS, BetaBoostRegressor
from betaboost.engine.likelihood import Pass
from betaboost.families.beta import Beta
from betaboost.families.registry import FAMILIES

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("boundary", ["inflated", "symmetric", "ordered"])
def test_forced_terms_and_gammas_are_at_their_maximum_from_the_start(boundary, rng, draw):
    d = pd.DataFrame({"after": rng.integers(0, 2, 2000)})
    ceiling = rng.random(2000) < 0.3 + 0.2 * d.after
    d["y"] = np.where(ceiling, 1, draw(1.5 + 0.05 * d.after, 25))
    model = BetaBoostRegressor("y ~ forced(after)", boundary=boundary, n_estimators=500).fit(d)
    assert np.ptp(model.train_risk_) < 1e-3


def test_a_symmetric_slope_does_not_keep_a_wrong_sign(rng, draw):
    """Before η varies, a negative slope is the only way to make the lower bound the heavier."""
    x = rng.normal(size=5000)
    eta, chance = 0.5 + 0.8 * x, rng.random(5000)
    y = np.select(
        [chance < expit(-1 - 1.5 * eta), chance > expit(4 - 1.5 * eta)], [0, 1], draw(eta)
    )
    model = BetaBoostRegressor(boundary="symmetric").fit(x[:, None], y)
    assert model.boundary_params_["gamma_slope"] > 0.5
    assert model.coef_[0] == pytest.approx(0.8, abs=0.05)


def test_a_forced_level_without_a_row_on_a_bound_stays_finite(rng, draw):
    d = pd.DataFrame({"g": np.repeat(["a", "b"], 300)})
    d["y"] = np.where(d.index < 60, 0, draw(np.zeros(600)))
    model = BetaBoostRegressor("y ~ forced(g)").fit(d)
    assert -25 < model.coefficients("lower")["g[T.b]"] < -8
    assert model.predict_params(d).p_lower[0] == pytest.approx(0.2, abs=1e-3)


def test_a_forced_level_of_one_row_does_not_get_a_boundless_precision(rng, draw):
    d = pd.DataFrame({"g": ["a"] * 50 + ["b"] * 50 + ["c"], "y": draw(np.zeros(101), 20)})
    assert BetaBoostLSS("y ~ forced(g)").fit(d).predict_params(d).phi.between(10, 60).all()


def test_a_region_where_everyone_has_one_score(rng, draw):
    d = pd.DataFrame({"x": rng.uniform(-2, 2, 400), "z": rng.normal(size=400)})
    eta = -1.4 + np.maximum(d.x, 0)
    d["y"] = np.round(5 * draw(eta, np.where(d.x < -0.5, 150, 20)))
    model = BetaBoostLSS("y ~ s(x) + s(z)", bounds=(0, 5), resolution=1).fit(d)
    assert np.sqrt(np.mean((model.predict(d) - 5 * expit(eta)) ** 2)) < 0.15
    assert model.predict_params(d).phi.max() < 1e4


def test_tied_outcomes_have_no_more_precision_than_their_rounding(rng, draw):
    d = pd.DataFrame({"a": np.repeat([0, 1], 100), "y": draw(np.zeros(200), 20).round(2)})
    d.loc[d.a == 1, "y"] = 0.3
    phi = BetaBoostLSS("y ~ forced(a)").fit(d).predict_params(d).phi
    assert phi[0] == pytest.approx(20, rel=0.3)
    assert 1 < phi[199] / (12 * 0.3 * 0.7 / 0.01**2) < 2


def test_the_precision_waits_for_the_mean(rng):
    """Otherwise it takes a steep step for noise, and the mean never climbs it."""
    x = np.repeat([0.0, 0, 70, 110, 190, 225], 3)
    y = np.where(x == 0, 0.03, np.where(x > 100, rng.beta(114, 6, 18), rng.beta(36, 864, 18)))
    d = pd.DataFrame({"x": x, "y": y})
    means = d.groupby("x").y.transform("mean")
    assert_allclose(BetaBoostLSS("y ~ s(x)").fit(d).predict(d), means, atol=0.08)


def _mislead(rows, outcome, constants, start, stop):
    for i in range(start, stop):
        rows.scores[0, i] += 0.5 + outcome[0, i]


class Misleading(Beta):
    """Its score points away from its maximum, so steps fail."""

    def passes(self, y):
        return [*super().passes(y), Pass(_mislead, (0,), y[None])]


@pytest.mark.parametrize("formula", ["age + bmi", "forced(age + bmi)"])
def test_failed_steps_are_not_taken_for_convergence(formula, X, y, monkeypatch):
    monkeypatch.setitem(FAMILIES, "misleading", Misleading)
    BetaBoostRegressor(formula, n_estimators=3000).fit(X, y)  # Converges in silence.
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        BetaBoostRegressor(formula, boundary="misleading", n_estimators=3000).fit(X, y)


def test_a_steep_bound_under_random_effects_does_not_run_away(rng, draw):
    """Modes that dodge the likelihood's curvature would make any steeper slope look better."""
    patient = np.arange(1500).repeat(2)
    eta = 1 + rng.normal(0, 0.5, 1500)[patient] + 0.5 * (after := np.tile([0, 1], 1500))
    y = np.where(rng.random(3000) < expit(5 * eta - 7.5), 1, draw(eta, 10))
    model = BetaBoostRegressor("forced(after) + re(patient)", boundary="inflated")
    model.fit(pd.DataFrame({"after": after, "patient": patient}), y)
    assert 3 < model.boundary_params_["gamma_slope"] < 6


def test_a_heap_among_continuous_outcomes_is_as_coarse_as_their_usual_gap(draw):
    d = pd.DataFrame({"a": np.repeat([0, 1], 200), "y": draw(np.zeros(400), 20)})
    d.loc[d.a == 1, "y"] = 0.3
    usual = np.median(np.diff(np.unique(d.y)))
    phi = BetaBoostLSS("y ~ forced(a)").fit(d).predict_params(d).phi[399]
    assert 0.9 < phi / (12 * 0.3 * 0.7 / usual**2) < 2
