"""The default model of a bound: terms of its own, or with few rows a tie to the mean."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit, log_softmax

from betaboost import (
    BetaBoostLSS,
    BetaBoostRegressor,
    StabilitySelector,
    bootstrap_selection,
    log_likelihood_score,
    permutation_test,
    plotting,
)

both = pytest.mark.parametrize("estimator", [BetaBoostRegressor, BetaBoostLSS])
ALL = ["mu", "phi", "lower", "upper"]


def simulate(n=1500, seed=0, sd=0.0):
    """`a` moves the beta part, `b` the floor, `c` the ceiling, and `noise` nothing."""
    rng = np.random.default_rng(seed)
    d = pd.DataFrame(rng.normal(size=(n, 4)), columns=["a", "b", "c", "noise"])
    effects = rng.normal(0, sd, n)[d.index // 6]
    eta, odds = 0.7 * d.a + effects, [-1.5 + d.b - 1.5 * effects, -1 - 0.8 * d.c + 1.5 * effects]
    part = (np.c_[odds[0], odds[1], np.zeros(n)] + rng.gumbel(size=(n, 3))).argmax(axis=1)
    return d.assign(y=np.where(part < 2, part, rng.beta(15 * expit(eta), 15 * expit(-eta))))


@both
def test_each_bound_selects_what_acts_on_it(estimator):
    model = estimator("y ~ .").fit(simulate(4000))
    truth = {"mu": [0, 0.7, 0, 0, 0], "lower": [-1.5, 0, 1, 0, 0], "upper": [-1, 0, 0, -0.8, 0]}
    for parameter, expected in truth.items():
        assert_allclose(model.coefficients(parameter), expected, atol=0.13)
    assert list(model.selected_) == list(model.n_updates_) == ALL
    gammas = [-model.coefficients(bound)["Intercept"] for bound in ALL[2:]]
    assert list(model.boundary_params_.values()) == [*gammas, 0]


@both
def test_a_forced_fit_is_a_beta_regression_and_a_multinomial_logit(estimator):
    d = simulate(600)
    X, part = np.c_[np.ones(600), d[["a", "b", "c"]]], np.select([d.y == 0, d.y == 1], [0, 1], 2)
    inside, varies = part == 2, [1, *[estimator is BetaBoostLSS] * 3]

    def beta_risk(theta):
        mu, phi = expit(X[inside] @ theta[:4]), np.exp(X[inside] @ (theta[4:] * varies))
        return -stats.beta.logpdf(d.y[inside], mu * phi, (1 - mu) * phi).sum()

    def multinomial_risk(theta):
        return -log_softmax(np.c_[X @ theta.reshape(4, 2), np.zeros(600)], 1)[d.index, part].sum()

    beta, logit = (optimize.minimize(risk, np.zeros(8)) for risk in (beta_risk, multinomial_risk))
    model = estimator("y ~ forced(a + b + c)").fit(d)
    assert 600 * log_likelihood_score(model, d) == pytest.approx(-beta.fun - logit.fun, abs=1e-4)
    assert_allclose(model.coefficients("mu"), beta.x[:4], atol=1e-4)
    odds = [model.coefficients(bound) for bound in ALL[2:]]
    assert_allclose(np.transpose(odds), logit.x.reshape(4, 2), atol=1e-4)
    assert model.n_estimators_ == 0 and model.cv_risk_ is None


def test_a_group_that_prefers_both_ends(rng):
    d = pd.DataFrame({"g": np.repeat(["a", "b"], 1500)})
    ends, chance = np.where(d.g == "a", 0.05, 0.5), rng.random(3000)
    d["y"] = np.select([chance < ends / 2, chance < ends], [0, 1], rng.beta(4, 4, 3000))
    params = BetaBoostLSS("y ~ g").fit(d).predict_params(d.iloc[[0, -1]])
    assert_allclose(params.p_lower + params.p_upper, [0.05, 0.5], atol=0.04)


@pytest.mark.parametrize(
    ("formula", "n_on_bound", "has_terms"),
    [("a", 14, False), ("a", 15, True), ("forced(a + b)", 19, False), ("forced(a + b)", 20, True)],
)
def test_a_bound_with_few_rows_is_tied_to_the_mean(formula, n_on_bound, has_terms):
    d = simulate(400).query("0 < y < 1")
    y = np.where(np.arange(len(d)) < n_on_bound, 1, d.y)
    model = BetaBoostRegressor(formula, n_estimators=30).fit(d, y)
    assert ("upper" in model.selected_) == has_terms and "lower" not in model.selected_
    if not has_terms:
        _, gamma, slope = model.boundary_params_.values()
        mu, _, _, upper = model.predict_params(d).to_numpy().T
        assert_allclose(upper, expit(-gamma + slope * np.log(mu / (1 - mu))))
        with pytest.raises(ValueError, match="tied to the mean.*upper_formula"):
            model.coefficients("upper")


@pytest.mark.parametrize("boundary", ["auto", "inflated", "symmetric"])
@pytest.mark.parametrize("seed", range(3))
def test_one_top_score_does_not_hold_back_the_mean(boundary, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 6))
    eta = 1 + X[:, :3] @ [0.8, -0.5, 0.3]
    y = rng.beta(30 * expit(eta), 30 * expit(-eta))
    y[eta.argmax()] = 1
    model = BetaBoostRegressor(boundary=boundary).fit(X, y)
    assert_allclose(model.coef_[:3], [0.8, -0.5, 0.3], atol=0.12)
    assert 1 < model.boundary_params_["gamma_slope"] < 4


def test_formulas_for_the_bounds():
    d = simulate()
    model = BetaBoostRegressor("y ~ a", lower_formula="forced(b)", upper_formula="1").fit(d)
    assert model.selected_ == {"mu": ["a"], "phi": [], "lower": ["b"], "upper": []}
    params = model.predict_params(d)
    constant = params.p_upper / (1 - params.p_lower - params.p_upper)
    assert_allclose(constant, (d.y == 1).sum() / d.y.between(0, 1, "neither").sum(), rtol=1e-4)
    with pytest.raises(ValueError, match="no column 'b'"):
        model.predict(d[["a"]])
    with pytest.raises(ValueError, match="Leave out lower_formula"):
        model.set_params(boundary="ordered").fit(d)
    with pytest.raises(ValueError, match=r"Move re\(\) from upper_formula"):
        BetaBoostRegressor("y ~ a", upper_formula="re(b)").fit(d)
    with pytest.warns(UserWarning, match="no row on its lower bound"):
        BetaBoostRegressor("y ~ a", lower_formula="b").fit(d[d.y > 0])


def test_a_pair_is_for_the_mean_and_the_precision():
    model = BetaBoostLSS("y ~ .", method="cyclic", n_estimators=(12, 5)).fit(simulate())
    assert model.n_updates_ == {"mu": 12, "phi": 5, "lower": 12, "upper": 12}
    slow, fast = (
        BetaBoostLSS("y ~ b", method="cyclic", n_estimators=1, learning_rate=rates).fit(simulate())
        for rates in ((0.1, 0.9), (0.2, 0.01))
    )
    ratio = fast.coefficients("lower")["b"] / slow.coefficients("lower")["b"]
    assert ratio == pytest.approx(2, rel=0.02)


def test_random_effects_reach_the_bounds_through_the_slope():
    d = simulate(3600, sd=0.7).assign(patient=lambda d: d.index // 6)
    model = BetaBoostRegressor("y ~ a + b + c + re(patient)").fit(d)
    assert model.random_effect_sd_["re(patient)"] == pytest.approx(0.7, rel=0.1)
    assert_allclose(list(model.boundary_params_.values()), [1.5, 1, 1.5], rtol=0.15)
    params, effects = model.predict_params(d), model.predict_terms(d)["re(patient)"]
    odds = np.log(params.p_upper / (1 - params.p_lower - params.p_upper))
    fixed = model.coefficients("upper")["Intercept"] + model.predict_terms(d, "upper").sum(axis=1)
    assert_allclose(odds, fixed + model.boundary_params_["gamma_slope"] * effects, atol=1e-9)


def test_the_last_stage_is_the_prediction():
    model = BetaBoostLSS("y ~ .", n_estimators=40).fit(d := simulate())
    *_, last = model.staged_predict(d)
    assert_allclose(last, model.predict(d))


def test_the_bounds_appear_in_every_report():
    d, model = simulate(), BetaBoostLSS("y ~ .")
    study = bootstrap_selection(model, d, n_resamples=4, verbose=False)
    assert list(study.selection_rates) == list(study.model_sizes) == ALL
    assert study.selection_rates.loc[["a", "b", "c"], ["mu", "lower", "upper"]].values.trace() == 3
    assert study.coefficient_intervals().loc[("lower", "b"), "lower"] > 0.5
    assert "in the upper bound" in study.summary()
    for heading in ("Mean of the beta part", "Lower bound, on the log odds scale"):
        assert heading in study.estimator.summary()

    legend = plotting.SelectionRateDisplay.from_result(study).ax_.get_legend()
    assert {"Mean of the beta part", "Upper bound"} < {t.get_text() for t in legend.get_texts()}
    assert "lower bound" in plotting.EffectDisplay.from_result(study, "b", "lower").ax_.get_ylabel()
    assert "beta part" in plotting.EffectDisplay.from_result(study, "a").ax_.get_ylabel()
    paths = plotting.CoefficientPathDisplay.from_estimator(study.estimator, "upper").paths
    assert paths["c"].iloc[-1] == pytest.approx(study.estimator.coefficients("upper")["c"])

    selector = StabilitySelector(model, q=1, cutoff=0.9, parameter="lower", n_pairs=3).fit(d)
    assert list(selector.get_feature_names_out()) == ["b"]
    assert list(selector.selection_rates_) == [*ALL, "either"]
    p = {
        k: permutation_test(model, d, None, "c", parameter=k).pvalue for k in ("mu", "upper", None)
    }
    assert p["mu"] > 0.05 and p["upper"] == p[None] == 0.001


def test_resamples_inherit_the_whole_tables_choice():
    """Half of them draw fewer than 15 rows on the bound."""
    d = simulate(400).query("0 < y < 1").reset_index(drop=True)
    d.loc[d.b.nlargest(15).index, "y"] = 1.0
    study = bootstrap_selection(BetaBoostRegressor("y ~ a + b"), d, n_resamples=10, verbose=False)
    assert not study.failures and study.selection_rates.loc["b", "upper"] == 1
    selector = StabilitySelector(study.estimator, 1, 0.9, parameter="upper", assumption="none")
    assert list(selector.set_params(n_pairs=3).fit(d).get_feature_names_out()) == ["b"]
