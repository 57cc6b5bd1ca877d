"""Stability selection and its bound on false selections."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from betaboost import BetaBoostLSS, BetaBoostRegressor, StabilitySelector
from betaboost.inference.error_bounds import error_bound, solve_error_bound


def simulate(n=400, p=20, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    eta, phi = 0.5 * X.x0 - 0.4 * X.x1, np.exp(3 + 0.7 * X.x2)
    return X, rng.beta(phi * expit(eta), phi * expit(-eta))


def selector(estimator=None, q=3, **options):
    options = {"cutoff": 0.9, "n_pairs": 8} | options
    return StabilitySelector(estimator or BetaBoostRegressor(), q=q, **options)


@pytest.mark.parametrize(
    ("cutoff", "constant"),
    [(0.6, 1 / 0.38), (0.75, 1 / 0.98), (0.76, 1 / 1.02), (0.9, 0.44 / 1.02), (1, 0.04 / 1.02)],
)
def test_bounds_are_those_of_shah_and_samworth(cutoff, constant):
    """C = 1 / (2 (2τ - 1 - 1/2B)) up to τ = 3/4, and 4 (1 - τ + 1/2B) / (1 + 1/B) above."""
    assert error_bound(10, cutoff, 200, 50, "unimodal") == pytest.approx(constant * 100 / 200)
    assert error_bound(10, cutoff, 200, 50, "none") == pytest.approx(100 / 200 / (2 * cutoff - 1))


@pytest.mark.parametrize(("q", "cutoff"), [(1, 0.51), (40, 0.6), (60, 0.95)])
def test_outside_its_conditions_the_unimodal_bound_is_not_used(q, cutoff):
    assert error_bound(q, cutoff, 100, 50, "unimodal") == error_bound(q, cutoff, 100, 50, "none")


@pytest.mark.parametrize("assumption", ["unimodal", "none"])
@pytest.mark.parametrize("pfer", [0.45, 1, 3.1])
def test_any_two_settings_fix_the_third(pfer, assumption):
    rest = (200, 50, assumption)
    q, _, bound = solve_error_bound(None, 0.8, pfer, *rest)
    assert bound == error_bound(q, 0.8, *rest) <= pfer < error_bound(q + 1, 0.8, *rest)
    _, cutoff, bound = solve_error_bound(8, None, pfer, *rest)
    assert bound == error_bound(8, cutoff, *rest) <= pfer < error_bound(8, cutoff - 0.01, *rest)


@pytest.mark.parametrize(
    ("parameter", "q", "kept"),
    [("both", 4, ["x0", "x1", "x2"]), ("mu", 2, ["x0", "x1"]), ("phi", 1, ["x2"])],
)
def test_the_true_columns_of_each_parameter_are_kept(parameter, q, kept):
    X, y = simulate()
    fitted = selector(BetaBoostLSS(), q, parameter=parameter).fit(X, y)
    assert list(fitted.get_feature_names_out()) == kept
    assert_frame_equal(fitted.transform(X), X[kept])
    assert_array_equal(fitted.subsample_sizes_, np.full(16, q))
    assert fitted.pfer_ == error_bound(q, 0.9, 20, 8, "unimodal")


@pytest.mark.parametrize("q", [1, 2, 5])
@pytest.mark.parametrize(
    "estimator",
    [
        BetaBoostRegressor(),
        BetaBoostRegressor("x0:x1 + x0:x3 + ."),
        BetaBoostLSS(method="cyclic"),
        BetaBoostLSS(effects="smooth", learners="mboost", step="fixed"),
    ],
    ids=["classical", "interactions", "cyclic", "mboost"],
)
def test_no_half_selects_more_than_q(estimator, q):
    fitted = selector(estimator, q, n_pairs=3).fit(*simulate(200, 8))
    assert q - 1 <= fitted.subsample_sizes_.min() <= fitted.subsample_sizes_.max() <= q
    assert fitted.selection_rates_["either"].sum() == pytest.approx(fitted.subsample_sizes_.mean())


def test_on_noise_false_selections_stay_within_the_bound():
    counts = []
    for seed in range(8):
        X, y = simulate(100, 50, seed)
        fitted = selector(q=5, cutoff=None, pfer=1, n_pairs=10).fit(X.iloc[:, 3:], y)
        counts.append(fitted.get_support().sum())
    assert np.mean(counts) <= fitted.pfer_ <= 1


def test_forced_columns_are_kept_and_not_counted():
    fitted = selector(BetaBoostRegressor("forced(x9) + ."), q=2).fit(*simulate())
    assert list(fitted.get_feature_names_out()) == ["x0", "x1", "x9"]
    assert fitted.pfer_ == error_bound(2, 0.9, 19, 8, "unimodal")


def test_groups_stay_in_one_half():
    """If they did not, every half would see nearly all of the same 30 distinct rows."""
    X, y = simulate(30, 40)
    rows = np.arange(30).repeat(40)
    X, y = X.iloc[rows, 3:], y[rows]
    assert selector().fit(X, y).get_support().any()
    assert not selector().fit(X, y, groups=rows).get_support().any()


def test_rows_without_weight_have_no_say():
    X, y = simulate()
    weights = np.arange(len(y)) % 2
    spoiled = np.where(weights, y, expit(3 * X.x7))
    fitted = selector(q=2).fit(X, spoiled, sample_weight=weights)
    assert list(fitted.get_feature_names_out()) == ["x0", "x1"]


def test_results_are_the_same_for_any_table_or_number_of_jobs():
    X, y = simulate()
    expected = selector().fit(X, y)
    for data in (X.to_numpy(), pl.DataFrame(X.to_dict("list"))):
        fitted = pickle.loads(pickle.dumps(selector(n_jobs=2).fit(data, y)))
        assert_frame_equal(fitted.selection_rates_, expected.selection_rates_)
        assert_allclose(fitted.transform(data), X[["x0", "x1"]])


def test_it_is_tuned_in_a_pipeline_with_text_and_empty_cells():
    X, y = simulate()
    X = X.assign(x1=np.where(X.x1 > 0, "high", "low"), x5=X.x5.mask(X.x6 > 1))
    pipeline = make_pipeline(selector(n_pairs=3, cutoff=0.6), BetaBoostRegressor(n_estimators=50))
    search = GridSearchCV(pipeline, {"stabilityselector__q": [1, 2]}, cv=2, error_score="raise")
    assert search.fit(X, y).best_params_ == {"stabilityselector__q": 2}
    assert search.best_estimator_[-1].selected_["mu"] == ["x0", "x1"]


def test_transform_names_a_missing_column():
    X, y = simulate()
    with pytest.raises(ValueError, match="x1"):
        selector().fit(X, y).transform(X.drop(columns="x1"))
    with pytest.raises(NotFittedError):
        selector().transform(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pfer": 1}, "exactly two"),
        ({"cutoff": None}, "exactly two"),
        ({"q": 21}, "20 candidate columns"),
        ({"cutoff": 0.5}, "above 0.5"),
        ({"q": None, "pfer": 1e-6}, "cannot be met"),
        ({"parameter": "phi"}, "no candidate columns"),
        ({"estimator": LinearRegression()}, "BetaBoostRegressor"),
    ],
)
def test_misuse_is_explained(options, message):
    with pytest.raises(ValueError, match=message):
        selector(**options).fit(*simulate(50))
