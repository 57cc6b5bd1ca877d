"""Choosing the number of iterations by held-out risk."""

import threading

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as ms
from sklearn.exceptions import ConvergenceWarning

from betaboost import BetaBoostLSS, BetaBoostRegressor, log_likelihood_score
from betaboost.engine.run import Run

ROWS = np.arange(300)
GROUPS = ROWS // 5
NUMERIC = "age + bmi + crp + noise"


@pytest.mark.parametrize(
    "cv",
    [
        2,
        None,
        np.int64(10),
        "bootstrap",
        ms.KFold(3),
        ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        ms.ShuffleSplit(4, test_size=0.3, random_state=0),
        ms.TimeSeriesSplit(3),
        ms.PredefinedSplit(ROWS % 4 - 1),
        [(ROWS[:200], ROWS[200:])],
        [(ROWS[:200].tolist(), ROWS[200:].tolist())],
        [(ROWS < 200, ROWS >= 200)],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_every_kind_of_cv_finds_the_signal(cv, X, y):
    model = BetaBoostRegressor(cv=cv).fit(X, y)
    assert {"age", "sex"} <= set(model.selected_["mu"])
    assert model.cv_risk_[model.n_estimators_] < model.cv_risk_[0] - 0.03
    assert len(model.cv_risk_) > model.n_estimators_ + 1


@pytest.mark.parametrize("splitter", [ms.GroupKFold(3), ms.LeavePGroupsOut(2)], ids=repr)
def test_a_splitter_equals_its_splits(splitter, X, y):
    groups = np.array(list("dcba"))[ROWS % 4]
    expected = BetaBoostLSS(cv=splitter).fit(X, y, groups=groups).cv_risk_
    for cv in (list(splitter.split(X, y, groups)), splitter.split(X, y, groups)):
        assert_allclose(BetaBoostLSS(cv=cv).fit(X, y).cv_risk_, expected)


@pytest.mark.parametrize("estimator", [BetaBoostRegressor, BetaBoostLSS])
@pytest.mark.parametrize("options", [{}, {"learners": "mboost", "step": "fixed"}], ids=str)
@pytest.mark.parametrize("on_bounds", [False, True])
def test_a_fold_is_a_fit_that_never_saw_the_held_out_outcomes(estimator, options, on_bounds, X, y):
    y = np.where(ROWS >= 200, y**1.3, y)  # Any leak, even into the start, would show.
    y = np.where(on_bounds & (y > 0.8), 1.0, y)
    split = [(ROWS[:200], ROWS[200:])]
    risks = estimator(NUMERIC, cv=split, deselection=0, **options).fit(X, y).cv_risk_
    for n in (0, 1, 20):
        alone = estimator(NUMERIC, n_estimators=n, **options).fit(X[:200], y[:200])
        assert risks[n] == pytest.approx(-log_likelihood_score(alone, X[200:], y[200:]), abs=1e-5)


@pytest.mark.parametrize("cv", [5, "bootstrap"])
def test_groups_stay_together(cv, rng, draw):
    X, y = rng.normal(size=(40, 60)).repeat(5, axis=0), draw(np.zeros(40)).repeat(5)
    model = BetaBoostRegressor(cv=cv, max_estimators=100, deselection=0)
    with pytest.warns(ConvergenceWarning):  # Copies on both sides reward memorising.
        assert model.fit(X, y).score(X, y) > 0.7
    assert model.fit(X, y, groups=GROUPS[:200]).score(X, y) < 0.3


def test_a_split_with_repeated_rows_counts_them(X, y):
    drawn = np.r_[ROWS[:200], ROWS[:50]]
    model = BetaBoostRegressor(NUMERIC, cv=[(drawn, ROWS[200:])], deselection=0).fit(X, y)
    alone = BetaBoostRegressor(NUMERIC, n_estimators=10).fit(X.iloc[drawn], y[drawn])
    assert model.cv_risk_[10] == pytest.approx(-log_likelihood_score(alone, X[200:], y[200:]))


@pytest.mark.parametrize("method", ["noncyclic", "cyclic"])
def test_the_stopped_model_is_the_model_of_that_length(method, X, y):
    stopped = BetaBoostLSS(method=method, deselection=0).fit(X, y)
    fixed = BetaBoostLSS(method=method, n_estimators=stopped.n_estimators_).fit(X, y)
    assert_allclose(stopped.predict_params(X), fixed.predict_params(X))
    assert fixed.cv_risk_ is None


@pytest.mark.parametrize("n_jobs", [2, -1])
def test_n_jobs_changes_nothing(n_jobs, X, y, monkeypatch):
    X, y, threads, advance = X.iloc[ROWS.repeat(15)], y.repeat(15), set(), Run.advance

    def spy(*arguments):
        threads.add(threading.get_ident())
        return advance(*arguments)

    monkeypatch.setattr(Run, "advance", spy)
    one, many = (
        BetaBoostLSS(effects="smooth", n_jobs=n).fit(X, y, groups=ROWS.repeat(15))
        for n in (None, n_jobs)
    )
    assert len(threads) > 1 or joblib.cpu_count() == 1
    assert_array_equal(one.cv_risk_, many.cv_risk_)
    assert_array_equal(one.predict_params(X), many.predict_params(X))


def test_random_state_seeds_the_folds(X, y):
    seeds = (1, np.random.RandomState(1), 2)
    risks = [BetaBoostRegressor(random_state=seed).fit(X, y).cv_risk_[5] for seed in seeds]
    assert risks[0] == risks[1] != risks[2]


def test_deselection_drops_terms_under_the_share(X, y):
    full = BetaBoostRegressor(n_estimators=300).fit(X, y)
    sparse = BetaBoostRegressor(n_estimators=300, deselection=0.05).fit(X, y)
    assert full.selected_["mu"] == list(X)
    assert sparse.selected_["mu"] == list(X.columns[full.feature_importances_ >= 0.05]) != list(X)


def test_only_verbose_shows_progress(X, y, capsys):
    for verbose in (0, -1):
        BetaBoostRegressor(verbose=verbose).fit(X, y)
        assert "iterations" not in "".join(capsys.readouterr())
    BetaBoostRegressor(verbose=1).fit(X, y)
    assert "iterations" in capsys.readouterr().err
