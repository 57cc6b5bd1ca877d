"""Inputs that are known to trip up software for boosting, beta regression and formulas."""

import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit
from sklearn.exceptions import ConvergenceWarning

from betaboost import BetaBoostLSS, BetaBoostRegressor, log_likelihood_score

MIXED = "s(age) + bmi * sex + stage + log(crp) + forced(noise)"
both = pytest.mark.parametrize("estimator", [BetaBoostRegressor, BetaBoostLSS])
learner_kinds = pytest.mark.parametrize("learners", ["balanced", "mboost"])


def test_percentages_with_default_bounds(X):
    with pytest.raises(ValueError, match="297 of 300.* from 0 to 100.*bounds="):
        BetaBoostRegressor().fit(X, np.linspace(0, 100, 300))


def test_the_declared_bounds_are_used(X, y):
    scores = 40 + 20 * y
    a, b, *_ = stats.beta.fit(scores / 100, floc=0, fscale=1)
    model = BetaBoostRegressor("1", bounds=(0, 100)).fit(X, scores)
    assert model.phi_ == pytest.approx(a + b, rel=1e-4)


@both
def test_exact_bounds_are_modelled_and_predicted(estimator, X, y):
    y = np.r_[np.zeros(30), np.ones(90), y[120:]]
    model = estimator("1").fit(X, y)
    mu, phi, lower, upper = model.predict_params(X).iloc[0]
    a, b, *_ = stats.beta.fit(y[120:], floc=0, fscale=1)
    assert (mu, phi, lower, upper) == pytest.approx((a / (a + b), a + b, 0.1, 0.3), rel=1e-3)
    assert_allclose(model.predict(X), upper + (1 - lower - upper) * mu)


@pytest.mark.parametrize("phi", [200, 1e4, 1e6, 1e8])
def test_the_density_at_a_high_precision(phi, X, y):
    model = BetaBoostLSS(n_estimators=0, start_mu=0.5, start_phi=phi).fit(X, y)
    # Stirling's series, which gives 2.422117 at 200.
    expected = 0.5 * np.log(2 * phi / np.pi) - 1 / (4 * phi)
    assert log_likelihood_score(model, X[:1], [0.5]) == pytest.approx(expected, abs=1e-6)


@both
@pytest.mark.parametrize("extreme", [1e-12, 1 - 1e-12, 1e-300])
def test_an_outcome_next_to_a_bound_gives_a_finite_fit(estimator, extreme, rng, draw):
    X = rng.normal(size=(1000, 2))
    y = np.r_[extreme, draw(X[1:, 0], 10)]
    model = estimator(n_estimators=100).fit(X, y)
    assert np.isfinite(model.train_risk_).all() and np.isfinite(model.score(X, y))
    assert model.coefficients()["x0"] > 0.3


@both
@pytest.mark.parametrize("n_rows", [100, 1000])
def test_an_outcome_next_to_a_bound_does_not_silently_empty_the_model(estimator, n_rows, rng, draw):
    X = rng.normal(size=(n_rows, 2))
    y = np.r_[1e-12, draw(X[1:, 0], 100)]  # Held out, this row's risk dwarfs all the others'.
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = estimator().fit(X, y)
    assert model.coefficients()["x0"] > 0.3 or any("bound" in str(w.message) for w in caught)


@learner_kinds
@pytest.mark.parametrize("factor", [1e9, 1e-9])
@pytest.mark.parametrize(
    "formula", [".", MIXED, "s(age, bmi) + s(crp, by=noise)", "age * bmi + forced(crp * noise)"]
)
def test_the_size_of_predictors_changes_nothing(learners, factor, formula, X, y):
    scaled = X.assign(**{name: X[name] * factor for name in ("age", "bmi", "crp", "noise")})
    model = BetaBoostLSS(formula, learners=learners, n_estimators=60)
    assert_allclose(model.fit(scaled, y).predict(scaled), model.fit(X, y).predict(X), rtol=1e-6)


@pytest.mark.parametrize("formula", ["age", "s(age)", "forced(age)", "age * sex"])
def test_the_origin_of_a_predictor_changes_nothing(formula, X, y):
    shifted, model = X.assign(age=X.age + 1e9), BetaBoostLSS(formula, n_estimators=60)
    assert_allclose(model.fit(shifted, y).predict(shifted), model.fit(X, y).predict(X), rtol=1e-5)


@both
@pytest.mark.parametrize("noise", [1e-6, 0])
def test_near_perfect_fits(estimator, noise, rng):
    X = rng.normal(size=(100, 2))
    y = expit(0.5 * X[:, 0] + noise * rng.normal(size=100))
    model = estimator().fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-4)
    assert np.isfinite(model.predict_params(X)).all(axis=None)


@both
@learner_kinds
@pytest.mark.parametrize("boundary", ["auto", "squeeze"])
@pytest.mark.parametrize("step", ["optimal", "mad"])
def test_integer_weights_are_repeated_rows(estimator, learners, boundary, step, X, y, rng):
    X, y = X.mask(rng.random(X.shape) < 0.05), np.where(y > 0.85, 1, y)
    weights = rng.integers(4, size=300)
    rows = np.arange(300).repeat(weights)
    options = {"learners": learners, "boundary": boundary, "step": step, "n_estimators": 40}
    options["weight_kind"] = "counts"
    weighted = estimator(MIXED, **options).fit(X, y, weights)
    repeated = estimator(MIXED, **options).fit(X.iloc[rows], y[rows])
    assert_allclose(weighted.predict_params(X), repeated.predict_params(X), rtol=1e-5)
    assert weighted.score(X, y, weights) == pytest.approx(repeated.score(X.iloc[rows], y[rows]))


@learner_kinds
@pytest.mark.parametrize("counts", [0, (0, 5), (5, 0)], ids=str)
def test_a_parameter_without_updates_is_predicted_for_every_row(learners, counts, X, y, new):
    model = BetaBoostLSS(method="cyclic", learners=learners, n_estimators=counts).fit(X, y)
    assert model.predict(new).shape == model.predict_distribution(new).std().shape == (20,)
    assert len(list(model.staged_predict(new))) == np.max(counts)
    for name, count in zip(("mu", "phi"), np.broadcast_to(counts, 2), strict=True):
        assert model.predict_terms(new, name).shape == (20, 6)
        assert (model.predict_params(new)[name].nunique() > 1) == (count > 0)


@learner_kinds
@pytest.mark.parametrize("formula", ["stage", "stage * age", "s(age, by=stage)", "forced(stage)"])
def test_an_unused_level_changes_nothing(learners, formula, X, y):
    declared = X.assign(stage=pd.Categorical(X.stage, list("0ABXCD")))
    model = BetaBoostLSS(formula, learners=learners, n_estimators=30)
    assert_allclose(model.fit(declared, y).predict(declared), model.fit(X, y).predict(X))


@learner_kinds
@pytest.mark.parametrize("term", ["stage", "stage:bmi", "s(bmi, by=stage)", "forced(stage)"])
def test_a_fold_without_a_level_still_counts(learners, term, X, y):
    rows = np.arange(300)
    splits = [(X.stage != "D", X.stage == "D"), (rows < 150, rows >= 150)]
    risks = [
        BetaBoostRegressor(f"age + {term}", cv=cv, learners=learners, deselection=0)
        .fit(X, y)
        .cv_risk_[:20]
        for cv in (splits, splits[:1], splits[1:])
    ]
    assert np.isfinite(risks).all() and np.ptp(risks[1]) > 0
    assert_allclose(risks[0], (risks[1] + risks[2]) / 2)


@pytest.mark.parametrize("formula", ["stage", "stage * sex", "s(age, by=stage)", "forced(stage)"])
def test_an_unseen_level_gets_the_average_and_one_warning(formula, X, y):
    model = BetaBoostLSS(formula, n_estimators=100).fit(X, y)
    with pytest.warns(UserWarning, match="'stage'.*'E'") as caught:
        unseen = model.predict_params(X.assign(stage="E"))
    assert len(caught) == 1
    assert logit(unseen["mu"]).mean() == pytest.approx(logit(model.predict(X)).mean())


@pytest.mark.filterwarnings("error")
def test_a_new_patient_gets_the_population_prediction(rng, draw):
    visits = pd.DataFrame({"patient": np.arange(200) // 5, "x": rng.normal(size=200)})
    y = draw(rng.normal(size=40).repeat(5) + 0.5 * visits.x)
    model = BetaBoostRegressor("x + re(patient)", n_estimators=50).fit(visits, y)
    intercept, slope = model.coefficients()
    new = visits.assign(patient=99)
    assert_allclose(model.predict_params(new).mu, expit(intercept + slope * visits.x))
    assert_allclose(model.predict(new), model.predict_distribution(new).mean(), rtol=1e-7)


@learner_kinds
@pytest.mark.parametrize("formula", ["s(age)", "s(age, by=sex)", "s(age, bmi)", "s(age, degree=5)"])
@pytest.mark.parametrize("end, outwards", [("min", -1), ("max", 1)])
def test_splines_continue_along_their_tangent(learners, formula, end, outwards, X, y):
    model = BetaBoostRegressor(formula, learners=learners, n_estimators=100).fit(X, y)
    ages = X.age.agg(end) + outwards * np.array([-1e-4, 0, 1, 30, 200])
    eta = logit(model.predict(pd.DataFrame({"age": ages, "sex": "m", "bmi": 25})))
    slopes = np.diff(eta) / np.diff(ages)
    assert_allclose(slopes, slopes[1], rtol=1e-3)
    assert slopes[1] != 0


@learner_kinds
@pytest.mark.parametrize("n_values", [1, 2, 3])
@pytest.mark.parametrize("formula", ["s(x)", "s(x, degree=1)", "s(x, cyclic=(0, 3))", "s(x, by=g)"])
def test_a_spline_on_few_values_fits_each_of_them(learners, n_values, formula, draw):
    X = pd.DataFrame({"x": np.arange(300) % n_values, "g": "a"})
    y = draw(np.array([0, 1, 0.3])[X.x])
    model = BetaBoostRegressor(formula, learners=learners, n_estimators=500).fit(X, y)
    saturated = BetaBoostRegressor("forced(C(x))", n_estimators=0).fit(X, y)
    assert_allclose(model.predict(X), saturated.predict(X), atol=1e-3)


def test_gaps_in_different_rows_drop_and_shift_nothing(train, X, y):
    X, weights = X[["age", "crp"]].copy(), train["w"].to_numpy()
    X.iloc[:40, 0] = X.iloc[100:160, 1] = np.nan
    means = {name: np.average(X[name].dropna(), weights=weights[X[name].notna()]) for name in X}
    by_hand = np.hstack([X.fillna(means), X.isna()])
    model = BetaBoostLSS(n_estimators=100)
    expected = model.fit(by_hand, y, weights).predict(by_hand)
    assert_allclose(model.fit(X, y, weights).predict(X), expected)


def test_reading_in_pieces_changes_nothing(rng, draw, monkeypatch):
    X = rng.normal(size=(60, 30))
    y = draw(X[:, 3] - X[:, 29])
    X[rng.random(X.shape) < 0.02] = np.nan
    whole = BetaBoostLSS(n_estimators=50).fit(X, y).predict_params(X)
    monkeypatch.setattr("betaboost.terms.linear._VALUES_PER_READ", 250)
    assert_allclose(BetaBoostLSS(n_estimators=50).fit(X, y).predict_params(X), whole)


@learner_kinds
@pytest.mark.parametrize("copies", [4, 40, 230])
def test_the_number_of_rows_does_not_change_the_method(learners, copies, X, y):
    model = BetaBoostLSS(MIXED, learners=learners, n_estimators=25)
    weighted = model.fit(X, y, np.full(300, copies)).predict_params(X)
    repeated = model.fit(pd.concat([X] * copies), np.tile(y, copies)).predict_params(X)
    assert_allclose(repeated, weighted, rtol=1e-5)


@pytest.mark.parametrize("n_columns", [10, 300, 100_000])
def test_the_number_of_columns_does_not_change_the_method(n_columns, rng, draw, monkeypatch):
    monkeypatch.setitem(sys.modules, "formulaic.parser", None)  # No formula may be built.
    X = pd.DataFrame(rng.normal(size=(40, n_columns))).add_prefix("probe ")
    y = draw(X.iloc[:, -1].to_numpy() - 0.5 * X.iloc[:, 1].to_numpy(), 200)
    wide = BetaBoostRegressor(n_estimators=40).fit(X, y)
    chosen = X[wide.selected_["mu"]]
    assert X.columns[-1] in chosen and X.columns[-1] in wide.summary()
    narrow = BetaBoostRegressor(n_estimators=40).fit(chosen, y)
    assert_allclose(wide.predict(X), narrow.predict(chosen))


def test_the_search_goes_on_and_warns_only_at_the_cap(X, y):
    with warnings.catch_warnings(action="error"):
        slow = BetaBoostRegressor(learning_rate=0.005).fit(X, y)
    assert 300 < slow.n_estimators_ < len(slow.cv_risk_) - 1
    with pytest.warns(ConvergenceWarning, match="max_estimators=100"):
        capped = BetaBoostRegressor(learning_rate=0.005, max_estimators=100).fit(X, y)
    assert capped.n_estimators_ == 100


@learner_kinds
@pytest.mark.parametrize("spline", ["", " + s(noise)"])
def test_the_predictor_can_be_rebuilt_by_hand(learners, spline, X, y, new):
    formula = "age * sex + stage + log(crp) + forced(bmi)" + spline
    model = BetaBoostLSS(formula, formula, learners=learners, n_estimators=300).fit(X, y)
    new = new[new.age.between(X.age.min(), X.age.max()) & (new.crp < X.crp.max())]
    new = new[new.crp > X.crp.min()]  # Beyond the training range, the precision is level.
    male = new.sex == "m"
    columns = new.assign(
        **{"Intercept": 1, "sex[T.m]": male, "age:sex[T.m]": new.age * male},
        **{f"stage[T.{level}]": new.stage == level for level in "BCD"},
        **{"log(crp)": np.log(new.crp)},
    )
    for name, link in (("mu", logit), ("phi", np.log)):
        coefficients = model.coefficients(name)
        by_hand = columns[coefficients.index].astype(float) @ coefficients
        by_hand += model.predict_terms(new, name).get("s(noise)", 0)
        assert_allclose(by_hand, link(model.predict_params(new)[name]), atol=1e-10)


@pytest.mark.parametrize(
    "index",
    [[0, 1, 1] * 100, range(300, 0, -1), pd.MultiIndex.from_product([range(30), [np.nan] * 10])],
    ids=["duplicates", "reversed", "levels"],
)
def test_rows_are_matched_by_position(index, train, X, y):
    X.loc[4, "age"] = X.loc[7, "stage"] = np.nan
    model = BetaBoostLSS(MIXED, n_estimators=30)
    expected = model.fit(X, y, train["w"].to_numpy()).predict(X)
    X = X.set_axis(index)
    assert_allclose(model.fit(X, train["y"], train["w"]).predict(X), expected)


@pytest.mark.parametrize(
    "template", ["{} ~ age", "y ~ {}", "y ~ I({})", "y ~ s(age, df={})", "y ~ forced({})"]
)
@pytest.mark.parametrize(
    "code",
    ["print('ran')", "__import__('sys').stdout.write('ran')", "log(print(age))", "age.sum()"]
    + ["(lambda: print(age))()", "{[print(a) for a in age]}", "eval('print(1)')"],
)
def test_a_formula_runs_no_code(template, code, train, capsys):
    with pytest.raises(ValueError, match="formula|no column"):
        BetaBoostRegressor(template.format(code)).fit(train)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("rows", [[0], [1], [5], [9, 2, 2], slice(None, None, -3)], ids=str)
def test_a_subset_is_predicted_as_within_the_table(rows, X, y):
    X = X.mask(np.eye(*X.shape, dtype=bool))
    model = BetaBoostLSS(MIXED + " + s(bmi, by=stage)", n_estimators=200).fit(X, y)
    retyped = pd.DataFrame(X.iloc[rows].to_dict("records"))  # Its dtypes are inferred afresh.
    for predict in (model.predict_params, model.predict_terms):
        assert_allclose(predict(retyped), predict(X).iloc[rows], atol=1e-12)
