"""The estimators inside scikit-learn."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import parametrize_with_checks

from betaboost import BetaBoostLSS, BetaBoostRegressor, log_likelihood_score, pseudo_r2

ESTIMATORS = [BetaBoostRegressor, BetaBoostLSS]
NUMERIC = ["age", "bmi", "crp", "noise"]
both = pytest.mark.parametrize("estimator", ESTIMATORS)


@parametrize_with_checks([e(bounds=(-1000, 1000), n_estimators=100) for e in ESTIMATORS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@both
@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_pipeline_with_a_column_transformer(estimator, output, X, y):
    columns = ColumnTransformer(
        [
            ("numbers", StandardScaler(), NUMERIC),
            ("text", OneHotEncoder(drop="first", sparse_output=False), ["sex"]),
        ]
    ).set_output(transform=output)
    pipeline = make_pipeline(columns, estimator(n_estimators=50)).fit(X, y)
    direct = estimator(". - stage", n_estimators=50).fit(X, y)
    assert_allclose(pipeline.predict(X), direct.predict(X), atol=1e-7)
    assert pseudo_r2(pipeline, X, y) == pytest.approx(direct.score(X, y))


@both
@pytest.mark.parametrize("scoring", [None, pseudo_r2, log_likelihood_score])
def test_grid_search_over_n_estimators(estimator, scoring, X, y):
    grid = {"n_estimators": np.array([0, 1, 50])}
    search = GridSearchCV(estimator(), grid, scoring=scoring, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_ == {"n_estimators": 50}
    assert pseudo_r2(search, X, y) == search.best_estimator_.score(X, y)


@pytest.mark.parametrize("scoring", [None, pseudo_r2, log_likelihood_score])
def test_cross_validation_takes_the_outcome_from_the_formula(scoring, train, X, y):
    written = BetaBoostRegressor("y ~ . - w", n_estimators=20)
    passed = BetaBoostRegressor(n_estimators=20)
    assert_allclose(
        cross_val_score(written, train, scoring=scoring, error_score="raise"),
        cross_val_score(passed, X, y, scoring=scoring),
    )


@both
def test_cross_validate_routes_weights_and_groups(estimator, train, X, y):
    weights, groups, cv = train["w"].to_numpy(), np.arange(len(y)) // 5, GroupKFold(2)
    with sklearn.config_context(enable_metadata_routing=True):
        model = estimator(cv=GroupKFold(3)).set_fit_request(sample_weight=True, groups=True)
        model.set_score_request(sample_weight=True)
        params = {"sample_weight": weights, "groups": groups}
        scores = cross_validate(model, X, y, cv=cv, params=params)["test_score"]
    for score, (a, b) in zip(scores, cv.split(X, y, groups), strict=True):
        by_hand = clone(model).fit(X.iloc[a], y[a], weights[a], groups[a])
        assert score == pytest.approx(by_hand.score(X.iloc[b], y[b], weights[b]))


@both
@pytest.mark.parametrize("effects", ["linear", "smooth"])
def test_feature_selectors(estimator, effects, rng, draw):
    X = rng.normal(size=(300, 6))
    y, model = draw(0.5 * X[:, 1] - 0.5 * X[:, 4]), estimator(effects=effects, n_estimators=40)
    for selector in (SelectFromModel(model), RFE(model, n_features_to_select=2)):
        assert selector.fit(X, y).get_support(indices=True).tolist() == [1, 4]


def test_partial_dependence(X, y):
    model = BetaBoostRegressor(n_estimators=50).fit(X, y)
    result = partial_dependence(model, X, ["age"], grid_resolution=3)
    expected = [model.predict(X.assign(age=age)).mean() for age in result["grid_values"][0]]
    assert_allclose(result["average"][0], expected)


def test_one_rare_bound_does_not_break_a_search(X, y):
    y = np.r_[1.0, y[1:]]
    assert np.isfinite(cross_val_score(BetaBoostLSS(n_estimators=20), X, y, cv=KFold(3))).all()


@both
def test_the_notebook_diagram_escapes_names(estimator, X, y):
    model = estimator("`<b>age`", n_estimators=5).fit(X.rename(columns={"age": "<b>age"}), y)
    assert "<b>age" not in estimator_html_repr(model)
