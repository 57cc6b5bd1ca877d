"""What real tables hold, and the one right answer to each."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from betaboost import (
    BetaBoostLSS,
    BetaBoostRegressor,
    StabilitySelector,
    bootstrap_selection,
    permutation_test,
)
from betaboost.data.table import Table
from betaboost.formula.parsing import parse


@pytest.mark.parametrize(
    ("bounds", "spoil"),
    [
        ((0, 1), lambda y: np.where(y == 1, 0.7 + 0.2 + 0.1, y)),
        ((0, 1), lambda y: np.where(y == 0, 1e-300, y)),
        ((0, 1), lambda y: np.where(y == 1, np.float32(0.99999994), y).astype("float32")),
        ((-0.594, 1), lambda y: y.astype("float32")),
        ((-0.661, 1), lambda y: y.astype("float32")),
        ((-0.594, 1), lambda y: y.astype("float32").astype(float).round(8)),
    ],
)
def test_an_outcome_that_misses_a_bound_by_rounding_is_on_it(bounds, spoil, X, y):
    y = bounds[0] + np.ptp(bounds) * np.r_[np.zeros(20), np.ones(20), y[40:]]
    exact, spoilt = (
        BetaBoostRegressor(bounds=bounds, n_estimators=50).fit(X, v) for v in (y, spoil(y))
    )
    assert_allclose(spoilt.predict_params(X), exact.predict_params(X), rtol=1e-4)
    density = exact.predict_distribution(X).logpdf
    assert_allclose(density(spoil(y)), density(y), atol=1e-3)


def test_single_precision_scores_lie_on_a_fine_grid(X, y):
    model = BetaBoostRegressor(bounds=(0, 1000), resolution=np.float32(0.01), n_estimators=5)
    scores = (1000 * y).round(2)
    assert model.fit(X, scores.astype("float32")).phi_ == model.fit(X, scores).phi_


@pytest.mark.parametrize("terms", ["x", "s(x)", "log(x)", "x:z", "s(z, by=x)", "s(x, z)"])
def test_selected_terms_of_the_precision_and_the_bounds_stay_level(terms, rng, draw):
    d = pd.DataFrame({"x": rng.uniform(1, 3, 500), "z": rng.uniform(1, 2, 500)})
    d["y"] = draw(0.3 * d.x, np.exp(1 + d.x)) * (rng.random(500) > 0.15 * d.x)
    new = pd.DataFrame({"x": [d.x.max(), 1e4, d.x.min(), 1e-4], "z": 1.5})
    model = BetaBoostLSS(f"y ~ {terms}", n_estimators=100).fit(d)
    for parameter, level in (("mu", False), ("phi", True), ("lower", True)):
        effects = model.predict_terms(new, parameter).sum(axis=1).to_numpy()
        assert np.allclose(effects[::2], effects[1::2]) == level and np.ptp(effects) > 0.01
    forced = BetaBoostLSS("y ~ forced(x)").fit(d).predict_terms(new, "phi").to_numpy()
    assert forced[1] > 100 * forced[0]


def test_the_precision_does_not_inherit_the_means_direction(rng, draw):
    d = pd.DataFrame({"x": rng.random(2000)})
    d["y"] = draw(-1 + 2 * d.x, np.exp(5 - 3 * d.x))
    model = BetaBoostLSS('y ~ s(x, monotone="increasing")').fit(d)
    low, high = model.predict_params(pd.DataFrame({"x": [0.1, 0.9]})).phi
    assert low / high == pytest.approx(np.exp(2.4), rel=0.3)
    assert list(model.predict_terms(d, "phi")) == ["s(x)"]


def test_a_forced_exposure_that_changes_only_the_precision(rng, draw):
    d = pd.DataFrame({"a": rng.integers(0, 2, 4000), "x": rng.normal(size=4000)})
    d["y"] = draw(np.full(4000, 1.4), np.where(d.a, 3, 20))
    assert abs(BetaBoostLSS("y ~ forced(a) + x").fit(d).coefficients()["a"]) < 0.1


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("(.)**2", "s(age) s(bmi) sex age:bmi age:sex bmi:sex"),
        (". * sex", "s(age) s(bmi) sex age:sex bmi:sex"),
        (". + age * bmi", "s(age) s(bmi) sex age:bmi"),
        ("age * bmi + .", "s(age) s(bmi) age:bmi sex"),
        (". + age * bmi + age", "age s(bmi) sex age:bmi"),
        ("age * bmi", "age bmi age:bmi"),
    ],
)
def test_interactions_keep_the_splines_of_the_dot(formula, expected, X, y):
    X = X[["age", "bmi", "sex"]]
    model = BetaBoostRegressor(formula, effects="smooth", n_estimators=1).fit(X, y)
    assert list(model.predict_terms(X)) == expected.split()


def test_the_limit_counts_distinct_terms():
    terms = parse("(.)**2").terms(Table(np.zeros((2, 317))), set(), set())
    assert len(terms[0].columns) + len(terms[1:]) == 50_403


def test_informative_gaps_are_reported_apart_from_their_column(rng, draw):
    X, missing = pd.DataFrame(rng.normal(size=(800, 6))).add_prefix("x"), rng.random(800) < 0.3
    y, X["x5"] = draw(0.8 * X.x0 + 0.6 * missing, 20), X.x5.mask(missing)
    model = BetaBoostRegressor(deselection=0.01)
    study = bootstrap_selection(model, X, y, n_resamples=5, verbose=False)
    assert study.selection_rates.mu[["x5", "x5 is missing"]].tolist() == [0, 1]
    assert study.estimator.selected_["mu"] == ["x0", "x5"]
    selector = StabilitySelector(model, q=2, cutoff=0.9, n_pairs=4, assumption="none").fit(X, y)
    assert selector.selection_rates_.mu[["x5", "x5 is missing"]].tolist() == [0, 1]
    assert list(selector.get_feature_names_out()) == ["x0", "x5"]
    assert permutation_test(model, X, y, "x5").pvalue > 0.05
    assert permutation_test(model, X, y, "x5 is missing").pvalue == 0.001
    assert f"{missing.sum()} (x5 {missing.sum()})" in study.estimator.summary()


def shift_of(model):
    return np.log(float(model.summary().split("×")[1].split(",")[0]))


def test_a_sparser_model_keeps_its_calibration_scaled_by_the_training_share(rng, draw):
    X = rng.normal(size=(2600, 120))
    y = draw(X @ rng.normal(0, 0.08, 120), 30)
    model = BetaBoostLSS(deselection=0.001).fit(X[:600], y[:600])
    low, high = model.predict_distribution(X[600:]).interval(0.9)
    assert np.mean((low <= y[600:]) & (y[600:] <= high)) > 0.865
    # The same split, with other rows beside it that it neither trains on nor holds out.
    # The cap makes both stop at the same iteration.
    model.set_params(cv=[(np.arange(500), np.arange(500, 600))], max_estimators=150)
    with pytest.warns(ConvergenceWarning):
        most, few = (clone(model).fit(X[:n], y[:n]) for n in (600, 1800))
    assert shift_of(most) == pytest.approx(3 * shift_of(few), rel=0.02) and shift_of(most) < -0.1


@pytest.mark.parametrize("term", ["{}", "forced({})"])
@pytest.mark.parametrize("ordered", [False, True])
def test_a_reference_level_changes_the_report_and_not_the_fit(term, ordered, X, y):
    X = X.assign(stage=pd.Categorical(X.stage, ordered=ordered))
    plain, moved = (
        BetaBoostRegressor(term.format(factor), n_estimators=30).fit(X, y)
        for factor in ("C(stage)", 'C(stage, reference="C")')
    )
    assert_allclose(moved.predict(X), plain.predict(X), rtol=1e-6)
    b, c, d = plain.coefficients()[1:]
    assert_allclose(moved.coefficients()[1:], [-c, b - c, d - c], atol=1e-6)
    assert moved.coefficients().index[1].endswith("[T.A]") and "against C" in moved.summary()


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I(age > 60)", lambda X: X.age > 60),
        ("I(50 <= age < 60)", lambda X: X.age.between(50, 60, "left")),
        ('I(stage == "B")', lambda X: X.stage == "B"),
        ("I('B' != stage)", lambda X: X.stage != "B"),
        ("I(old == True)", lambda X: X.old),
        ("I((age > 60) - (bmi > age / 2))", lambda X: 1 * (X.age > 60) - (X.bmi > X.age / 2)),
    ],
)
def test_comparisons(term, column, X, y):
    X = X.assign(old=X.age > 70)
    model = BetaBoostRegressor(f"forced({term})").fit(X, y)
    by_hand = BetaBoostRegressor("forced(z)").fit(pd.DataFrame({"z": 1.0 * column(X)}), y)
    assert_allclose(model.coefficients(), by_hand.coefficients())
    assert model.predict(X[:1]) == pytest.approx(expit(by_hand.coefficients() @ [1, column(X)[0]]))


def test_the_summary_credits_a_factor_and_not_its_last_level(X, y):
    lines = BetaBoostRegressor("stage + age", n_estimators=200).fit(X, y).summary().splitlines()
    rows = {line.split()[0]: line for line in lines if line}
    assert "against A" in rows["stage"] and "%" in rows["stage"] and "%" not in rows["stage[T.D]"]
