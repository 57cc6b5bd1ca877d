"""Sampling weights are free of scale, and counts are rows."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.model_selection import GridSearchCV, KFold

from betaboost import (
    BetaBoostLSS,
    BetaBoostRegressor,
    StabilitySelector,
    bootstrap_selection,
    crps_score,
    log_likelihood_score,
    permutation_test,
    pseudo_r2,
)

SCORES = {"bounds": (0, 10), "resolution": 1}


@pytest.fixture
def visits(rng, draw):
    d = pd.DataFrame({"id": np.arange(600) // 6, "x": rng.normal(size=600)})
    d["noise"], d["w"] = rng.normal(size=600), rng.lognormal(0, 0.7, 600)
    return d.assign(y=np.rint(10 * draw(1 + rng.normal(size=100)[d.id] + 0.3 * d.x, 12)))


@pytest.mark.parametrize("formula", ["y ~ x + noise", "y ~ forced(x) + noise + re(id)"])
@pytest.mark.parametrize("boundary", ["auto", "inflated", "squeeze"])
def test_the_scale_of_sampling_weights_changes_nothing(formula, boundary, visits):
    model = BetaBoostLSS(formula, boundary=boundary, **SCORES)
    expected = model.fit(visits, sample_weight=visits.w).predict_params(visits)
    risk, score = model.train_risk_[-1], model.score(visits)
    for scale in (1e4, 1 / 6, 1e-9):
        model.fit(visits, sample_weight=scale * visits.w)
        assert_allclose(model.predict_params(visits), expected, rtol=1e-5)
        assert_allclose([model.train_risk_[-1] / scale, model.score(visits)], [risk, score], 1e-5)


def test_a_patients_sampling_weight_weighs_the_whole_patient(visits):
    """It is as if they had been sampled twice, not as if each visit had been made twice."""
    heavy, formula = visits.id < 30, "y ~ forced(x) + re(id)"
    weighted = BetaBoostRegressor(formula, **SCORES).fit(visits, sample_weight=1 + heavy)
    twice = pd.concat([visits, visits[heavy].assign(id=lambda d: d.id + 100)])
    repeated = BetaBoostRegressor(formula, **SCORES).fit(twice)
    assert weighted.random_effect_sd_ == pytest.approx(repeated.random_effect_sd_, rel=1e-4)
    assert weighted.phi_ == pytest.approx(repeated.phi_, rel=1e-4)


@pytest.fixture
def table(rng, draw):
    people = pd.DataFrame({"a": rng.integers(0, 2, 3000), "b": rng.integers(0, 2, 3000)})
    people["y"] = np.rint(10 * draw(0.3 * people.a, 4))
    return people.value_counts().reset_index()


@pytest.mark.parametrize("cv", [5, "bootstrap"])
def test_a_frequency_table_equals_its_expanded_rows(cv, table):
    people = table.loc[table.index.repeat(table["count"])].drop(columns="count")
    expanded = BetaBoostLSS("y ~ .", cv=cv, **SCORES).fit(people)
    counted = BetaBoostLSS("y ~ .", cv=cv, weight_kind="counts", **SCORES)
    counted.fit(table, sample_weight="count")
    assert_allclose(counted.cv_risk_, expanded.cv_risk_, rtol=1e-7)
    assert_allclose(counted.predict_params(table), expanded.predict_params(table), rtol=1e-6)
    assert "a" in counted.selected_["mu"]


def test_resamples_of_a_frequency_table_draw_people(table):
    people = table.loc[table.index.repeat(table["count"])].drop(columns="count")
    plain = BetaBoostRegressor("y ~ forced(a) + .", **SCORES)
    counted = sklearn.clone(plain).set_params(weight_kind="counts")
    expected = bootstrap_selection(plain, people, n_resamples=3, verbose=False)
    study = bootstrap_selection(counted, table, sample_weight="count", n_resamples=3, verbose=False)
    assert_frame_equal(study.coefficient_intervals(), expected.coefficient_intervals(), atol=1e-6)
    assert study.in_bag(0).shape == (len(table),) and study.in_bag(0).sum() == 3000


def test_huge_and_fractional_counts(table):
    model = BetaBoostRegressor("y ~ a", weight_kind="counts", **SCORES)
    slope = model.fit(table, sample_weight=table["count"] * 10**6).coefficients()["a"]
    assert slope == pytest.approx(0.3, abs=0.07)
    with pytest.raises(ValueError, match='must be whole.*weight_kind="sampling"'):
        model.fit(table, sample_weight=table["count"] / 7)


def test_weights_and_groups_may_name_a_column_which_is_then_no_candidate(visits):
    model = BetaBoostRegressor("y ~ .", **SCORES)
    by_name = sklearn.clone(model).fit(visits, sample_weight="w", groups="id")
    by_value = sklearn.clone(model).fit(visits[["x", "noise", "y"]], None, visits.w, visits.id)
    assert_allclose(by_name.cv_risk_, by_value.cv_risk_)
    assert by_name.score(visits, None, "w") == by_value.score(visits, None, visits.w)
    named = {"sample_weight": "w", "groups": "id"}
    study = bootstrap_selection(model, visits, n_resamples=2, verbose=False, **named)
    assert list(study.selection_rates.index) == ["x", "noise"]
    selector = StabilitySelector(model, q=2, cutoff=0.9, n_pairs=2, assumption="none")
    assert not selector.fit(visits, **named).selection_rates_.loc[["w", "id"]].any(axis=None)
    assert permutation_test(model, visits, None, "x", groups="id").pvalue < 0.01
    with pytest.raises(ValueError, match="no column 'W'. Did you mean 'w'"):
        model.fit(visits, sample_weight="W")


@pytest.mark.parametrize("scorer", [None, log_likelihood_score, pseudo_r2, crps_score])
def test_scorers_take_routed_weights(scorer, X, y, train):
    weights, (a, b) = train.w.to_numpy() ** 2, next(KFold(2).split(X))
    with sklearn.config_context(enable_metadata_routing=True):
        model = BetaBoostRegressor().set_fit_request(sample_weight=True)
        search = GridSearchCV(model, {"n_estimators": [20]}, scoring=scorer, cv=[(a, b)])
        search.fit(X, y, sample_weight=weights)
    fitted = BetaBoostRegressor(n_estimators=20).fit(X.iloc[a], y[a], weights[a])
    expected = (scorer or pseudo_r2)(fitted, X.iloc[b], y[b], sample_weight=weights[b])
    assert search.best_score_ == pytest.approx(expected)


def test_uneven_weights_count_as_their_effective_sample_size(X, y):
    """An unseen bound is scored as half an observation of it."""
    weights = np.resize([1.0, 9.0], 300) * 1000
    model = BetaBoostRegressor(n_estimators=5).fit(X, y, weights)
    effective = weights.sum() ** 2 / (weights @ weights)
    assert log_likelihood_score(model, X[:1], [1.0]) == pytest.approx(np.log(0.5 / (effective + 1)))


def test_the_summary_gives_the_size_that_sampling_weights_amount_to(X, y):
    weights = np.where(np.arange(300) < 150, 1000.0, 3000.0)  # Kish's size is 240.
    model = BetaBoostRegressor("forced(age)").fit(X, y, sample_weight=weights)
    assert "as informative as 240 without weights" in model.summary()
    assert f"{model.log_likelihood_ * 240 / weights.sum():.2f} for that many" in model.summary()
