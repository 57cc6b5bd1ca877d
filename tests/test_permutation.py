"""The permutation test of one term given the others."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LinearRegression

from betaboost import BetaBoostLSS, BetaBoostRegressor, permutation_test


def covariates(rng, n=300):
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["z", "w", "x"])
    return X.assign(x=0.8 * X.z + 0.6 * X.x)


def outcome(rng, eta, zeta=3.0):
    return rng.beta(np.exp(zeta) * expit(eta), np.exp(zeta) * expit(-eta))


def pvalue(estimator, X, y, term="x", **options):
    return permutation_test(estimator, X, y, term, n_permutations=99, **options).pvalue


def confounded(rng):
    """Ten iterations leave much of the confounder's effect in the residuals."""
    X = covariates(rng)
    return pvalue(BetaBoostRegressor(n_estimators=10), X, outcome(rng, 0.5 * X.z))


def nonlinear(rng):
    X = covariates(rng)
    X["x"] += X.z**2
    return pvalue(BetaBoostRegressor("s(z) + x", n_estimators=100), X, outcome(rng, np.cos(X.z)))


def heteroscedastic(rng):
    X = covariates(rng)
    return pvalue(BetaBoostRegressor(n_estimators=30), X, outcome(rng, 0.1 * X.w, 3 + 0.5 * X.x))


def many_columns(rng):
    X = covariates(rng, 100).join(pd.DataFrame(rng.normal(size=(100, 200))).add_prefix("noise"))
    return pvalue(BetaBoostRegressor(n_estimators=20), X, outcome(rng, 0.5 * X.z))


def visits(rng, effect=0.0):
    patient = np.arange(300) // 6
    X = covariates(rng).assign(x=rng.normal(size=50)[patient], patient=patient)
    return X, outcome(rng, effect * X.x + rng.normal(0, 0.6, 50)[patient])


def grouped(rng):
    X, y = visits(rng)
    return pvalue(BetaBoostRegressor("z + x", n_estimators=10), X, y, groups=X.patient)


def mixed(rng):
    return pvalue(BetaBoostRegressor("z + x + re(patient)", n_estimators=10), *visits(rng))


@pytest.mark.parametrize(
    "null", [confounded, nonlinear, heteroscedastic, many_columns, grouped, mixed]
)
def test_pvalues_are_uniform_under_the_null(null):
    pvalues = [null(np.random.default_rng(seed)) for seed in range(40)]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.005


def test_the_pvalue_is_close_to_the_likelihood_ratio_tests():
    rng = np.random.default_rng(0)
    X = covariates(rng, 1000)
    y = outcome(rng, 0.5 * X.z + 0.03 * X.x)
    null, full = (BetaBoostRegressor(f, n_estimators=3000).fit(X, y) for f in ("z + w", None))
    deviance = 2 * (null.train_risk_[-1] - full.train_risk_[-1])
    result = permutation_test(BetaBoostRegressor(), X, y, "x")
    assert result.statistic == pytest.approx(deviance, rel=0.2)
    assert result.pvalue == pytest.approx(stats.chi2.sf(deviance, 1), abs=0.05)
    assert result.pvalue == (1 + np.sum(result.null_distribution >= result.statistic)) / 1000


@pytest.mark.parametrize(
    ("formula", "term", "effect"),
    [
        ("z + x", "x", lambda X: 0.3 * X.x),
        ("z + forced(x)", "x", lambda X: 0.3 * X.x),
        ("z + s(w)", "s(w)", lambda X: 0.3 * np.cos(2 * X.w)),
        ("z + stage", "stage", lambda X: 0.4 * (X.stage == "B")),
        ("z * w", "z:w", lambda X: 0.2 * X.z * X.w),
        ("z + stage + s(w, by=stage)", "s(w, by=stage)", lambda X: 0.8 * X.w * (X.stage == "B")),
        ("x", "x", lambda X: 0 * X.x),
    ],
)
def test_real_effects_are_found(formula, term, effect):
    rng = np.random.default_rng(0)
    X = covariates(rng).assign(stage=rng.choice(["A", "B", "C"], 300))
    assert pvalue(BetaBoostRegressor(formula), X, outcome(rng, 0.5 * X.z + effect(X)), term) == 0.01


def test_a_patients_trait_is_found():
    X, y = visits(np.random.default_rng(0), effect=0.5)
    assert pvalue(BetaBoostRegressor("z + x + re(patient)"), X, y) == 0.01
    assert pvalue(BetaBoostRegressor("z + x"), X, y, groups=X.patient) == 0.01


def test_each_parameter_can_be_tested_alone():
    rng = np.random.default_rng(0)
    X = covariates(rng, 500)
    y = outcome(rng, 0.5 * X.z, 3 + 0.6 * X.w)
    assert pvalue(BetaBoostLSS(), X, y, "w") == 0.01
    assert pvalue(BetaBoostLSS(), X, y, "w", parameter="phi") == 0.01
    assert pvalue(BetaBoostLSS(), X, y, "w", parameter="mu") > 0.05


def test_bounds_and_empty_cells():
    rng = np.random.default_rng(0)
    X = covariates(rng)
    y = np.round(8 * outcome(rng, X.z + 0.5 * X.x))
    X.loc[::10, "x"], X.loc[::7, "w"] = np.nan, np.nan
    estimator = BetaBoostLSS(bounds=(0, 8), resolution=1)
    assert pvalue(estimator, X, y) == 0.01
    assert pvalue(estimator, X, y, "w") > 0.05


def test_any_kind_of_table_and_any_unit_give_the_same_result():
    rng = np.random.default_rng(0)
    X = covariates(rng).set_axis(["x0", "x1", "x2"], axis=1)
    y, estimator = outcome(rng, 0.5 * X.x0), BetaBoostRegressor(n_estimators=50)
    expected = permutation_test(estimator, X, y, "x2", n_permutations=99)
    for data in (X.to_numpy(), pl.DataFrame(X.to_dict("list")), X * [1e9, 1, 1e-9]):
        result = permutation_test(estimator, data, y, "x2", n_permutations=99)
        assert result.statistic == pytest.approx(expected.statistic, rel=1e-4)
        assert result.pvalue == expected.pvalue


@pytest.mark.parametrize(
    ("estimator", "term", "options", "message"),
    [
        (BetaBoostRegressor("z"), "x", {}, "no term 'x'"),
        (BetaBoostRegressor(), "x", {"parameter": "phi"}, "no term 'x'"),
        (BetaBoostRegressor(), "twice", {}, "other terms determine it"),
        (BetaBoostRegressor(), "constant", {}, "'constant'"),
        (BetaBoostRegressor("z + offset(x)"), "x", {}, "'x'"),
        (BetaBoostRegressor(), "x", {"n_permutations": 0}, "n_permutations"),
        (LinearRegression(), "x", {}, "BetaBoostRegressor"),
    ],
)
def test_misuse_is_explained(estimator, term, options, message):
    rng = np.random.default_rng(0)
    X = covariates(rng, 60).assign(twice=lambda X: 2 * X.z, constant=1.0)
    with pytest.raises(ValueError, match=message):
        permutation_test(estimator, X, outcome(rng, X.z), term, **options)
