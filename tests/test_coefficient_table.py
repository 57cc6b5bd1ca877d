"""Forced coefficients with their standard errors, against R and a known truth."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import REFERENCE
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone

from betaboost import BetaBoostLSS, BetaBoostRegressor, bootstrap_selection, permutation_test

R = json.loads((REFERENCE / "inference.json").read_text())
ERRORS = ["estimate", "std_error"]


def test_a_forced_fit_has_betaregs_table(train):
    model = BetaBoostLSS("y ~ forced(age + sex + stage)", "forced(bmi + sex)").fit(train)
    for name in ("mu", "phi"):
        table = pickle.loads(pickle.dumps(model)).coefficient_table(name)
        assert_allclose(table[ERRORS], pd.DataFrame(R["betareg"][name]), rtol=1e-3)
        assert_allclose(table.estimate, model.coefficients(name))
        assert list(table) == [*ERRORS, "lower", "upper", "p_value"]
    assert model.log_likelihood_ == pytest.approx(R["betareg"]["log_likelihood"], abs=1e-3)
    assert model.aic_ == pytest.approx(R["betareg"]["aic"], abs=1e-3)
    row = model.coefficient_table().loc["sex[T.m]"]
    assert row.upper - row.estimate == pytest.approx(1.959964 * row.std_error)
    on_the_edge = model.coefficient_table("phi", confidence=1 - table.p_value["bmi"]).loc["bmi"]
    assert min(abs(on_the_edge.lower), abs(on_the_edge.upper)) < 1e-9
    assert f"{row.std_error:.4g}" in model.summary() and "model-based" in model.summary()


def test_a_mixed_fit_has_glmmtmbs_table():
    formula = "y ~ forced(years + male) + re(patient) + re(patient, years)"
    model = BetaBoostRegressor(formula, bounds=(0, 70)).fit(pd.read_csv(REFERENCE / "visits.csv"))
    assert_allclose(model.coefficient_table()[ERRORS], pd.DataFrame(R["glmmtmb"]["mu"]), rtol=0.01)
    assert model.aic_ == pytest.approx(R["glmmtmb"]["aic"], abs=0.01)


def test_groups_give_the_sandwich(train):
    model = BetaBoostRegressor("y ~ forced(age + sex)").fit(train, groups=train.index % 30)
    assert_allclose(model.coefficient_table().std_error, R["clustered"], rtol=0.01)
    assert "robust" in model.summary()


def test_the_scale_of_sampling_weights_changes_nothing_and_counts_expand(train):
    model, counts = BetaBoostLSS("y ~ forced(sex + age)"), train.index % 3 + 1
    small, large = (
        model.fit(train, sample_weight=k * train.w).coefficient_table() for k in (1, 1e4)
    )
    assert_allclose(small, large, rtol=1e-6)
    assert "robust" in model.summary()
    expanded = model.fit(train.loc[train.index.repeat(counts)])
    table, aic = expanded.coefficient_table(), expanded.aic_
    model.set_params(weight_kind="counts").fit(train, sample_weight=counts)
    assert_allclose(model.coefficient_table(), table, rtol=1e-6)
    assert model.aic_ == pytest.approx(aic)


def test_a_forced_curve_is_rs_natural_spline(train, new):
    model = BetaBoostRegressor("y ~ forced(s(bmi) + sex)").fit(train)
    # R interpolates between the rows at each quantile, and so its knots differ a little.
    assert model.aic_ == pytest.approx(R["natural_spline"]["aic"], abs=0.05)
    knots = np.quantile(train.bmi, [0, 0.25, 0.5, 0.75, 1], method="inverted_cdf")
    curve = model.predict_terms(new[:8].assign(bmi=[*knots, 100, 110, 120]))["forced(s(bmi))"]
    assert_allclose(model.coefficient_table().estimate[1:5], curve[1:5] - curve[0])
    assert np.diff(curve[5:], 2) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("term", "size"), [("s(bmi, df=2)", 2), ("s(bmi, by=sex)", 8), ("s(few)", 2), ("s(heap)", 4)]
)
def test_a_forced_curve_has_the_columns_that_its_values_allow(term, size, train):
    train = train.assign(few=train.index % 3, heap=train.bmi * (train.index % 4 == 0))
    model = BetaBoostRegressor(f"y ~ forced({term}) + . - w").fit(train)
    assert model.coefficient_table().notna().all(axis=1).sum() == size
    assert term[2:].split(",")[0].rstrip(")") not in model.coefficients()


def confounded(rng, draw, n=3000, gaps=0.0):
    c = rng.normal(size=n)
    d = pd.DataFrame({"a": 1 * (rng.random(n) < expit(2 * c)), "y": draw(-0.6 * c, 15)})
    return d.assign(c=np.where(rng.random(n) < gaps, np.nan, c), z=rng.normal(size=n))


@pytest.mark.parametrize("formula", ["c + z", "s(c)", "c + re(id)"])
@pytest.mark.parametrize("options", [{}, {"n_estimators": 3}])
def test_the_table_undoes_the_shrinkage_of_a_confounder(formula, options, rng, draw):
    d = confounded(rng, draw).assign(id=lambda d: d.index // 3)
    d["y"] = draw(-0.6 * d.c + rng.normal(0, 0.3, 1000)[d.id], 15)
    forced = "y ~ forced(a + c)" + " + re(id)" * ("id" in formula)
    right = BetaBoostRegressor(forced).fit(d).coefficient_table().loc["a"]
    model = BetaBoostRegressor(f"y ~ forced(a) + {formula}", **options).fit(d)
    table = model.coefficient_table()
    assert list(table.index) == ["a"] and not hasattr(model, "aic_")
    assert table.estimate["a"] == pytest.approx(right.estimate, abs=0.35 * right.std_error)
    assert table.std_error["a"] == pytest.approx(right.std_error, rel=0.15)


@pytest.mark.parametrize("estimator", [BetaBoostRegressor, BetaBoostLSS])
@pytest.mark.parametrize("confounder", ["forced(c)", "forced(s(c))", "c", "s(c) + z"])
def test_empty_confounder_cells_bias_nothing(estimator, confounder, rng, draw):
    d = confounded(rng, draw, gaps=0.3)
    model = estimator(f"y ~ forced(a) + {confounder}").fit(d)
    table, right = model.coefficient_table(), clone(model).fit(d.dropna())
    assert table.attrs["n_rows"] == d.c.count() and f"{d.c.count():,} of 3,000" in str(table)
    assert_allclose(table.loc["a", ERRORS], right.coefficient_table().loc["a", ERRORS], atol=0.005)
    assert "3,000" in model.summary().split("Rows")[1].split()
    test = permutation_test(model, d, None, "a")
    assert test.pvalue > 0.05 and test.n_rows == d.c.count()
    if "forced" in confounder:
        assert model.coefficients()["a"] == pytest.approx(table.estimate["a"], abs=0.005)
        assert model.n_estimators_ == 0 and np.isfinite(model.aic_)


def test_a_few_incomplete_rows_do_not_get_wild_coefficients(rng, draw):
    X = pd.DataFrame(rng.normal(size=(600, 8))).add_prefix("x")
    y, gappy = draw(0.5 * X.x0, 10), X.assign(x7=X.x7.mask(X.index < 8))
    model = BetaBoostRegressor("forced(.)").fit(gappy, y)
    assert np.std(model.predict(X.assign(x7=np.nan)) - expit(0.5 * X.x0)) < 0.13


def test_what_cannot_be_estimated_is_empty(train):
    with pytest.warns(UserWarning, match="twin"):
        model = BetaBoostRegressor("y ~ forced(age + twin) + bmi").fit(train.assign(twin=train.age))
    assert model.coefficient_table().isna().all(axis=1).tolist() == [False, True]
    assert BetaBoostRegressor("y ~ age").fit(train).coefficient_table().empty


def test_a_model_saved_without_errors_says_to_refit():
    model = pickle.loads((Path(__file__).parent / "saved/format_1/products.pickle").read_bytes())
    with pytest.raises(ValueError, match="Refit"):
        model.coefficient_table()
    assert model.log_likelihood_ == pytest.approx(-model.train_risk_[-1])


def test_the_bootstrap_draws_the_tables_estimator(rng, draw):
    d, estimator = confounded(rng, draw, 800, 0.2), BetaBoostRegressor("y ~ forced(a) + c + z")
    study = bootstrap_selection(estimator, d, n_resamples=39, verbose=False)
    draws, row = study.coefficient_draws(), study.estimator.coefficient_table().loc["a"]
    assert draws.shape == (39, 5) and list(draws) == list(study.estimator.coefficients().index)
    assert_allclose([draws.a.mean(), draws.a.std()], row[ERRORS], atol=0.35 * row.std_error)
    expected = [row.estimate, draws.a.min(), draws.a.max()]
    assert_allclose(study.coefficient_intervals("mu").loc["a"], expected)


def test_a_term_is_named_without_forced(train):
    model = BetaBoostRegressor("y ~ forced(sex * age)")
    names = ("forced(sex:age)", "sex:age", "age : sex")
    assert len({permutation_test(model, train, None, name).statistic for name in names}) == 1
