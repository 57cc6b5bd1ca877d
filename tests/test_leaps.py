"""Leaps along the net movement, and the replay of a known way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaboost import BetaBoostLSS, BetaBoostRegressor, log_likelihood_score
from betaboost.engine.control import LEAP
from betaboost.engine.loop import MAX_FAILURES
from betaboost.engine.problem import Sample
from betaboost.engine.run import Run
from betaboost.estimators.config import Config
from betaboost.estimators.preparation import prepare
from betaboost.estimators.reading import read_data


def problem_of(estimator, X, y):
    config = Config.of(estimator)
    return prepare(config, read_data(config, X, y, None, None)).problem


@pytest.fixture
def valley(rng, draw):
    """Only the small difference of two columns matters."""
    X = rng.normal(size=(400, 1)) + 0.05 * rng.normal(size=(400, 2))
    return X, draw(9 * (X[:, 0] - X[:, 1]), 100)


def test_collinear_columns_reach_the_maximum_that_plain_steps_crawl_to(valley):
    best = BetaBoostRegressor("forced(.)").fit(*valley).coefficients().to_numpy()[1:]
    model = BetaBoostRegressor().fit(*valley)
    plain = BetaBoostRegressor(n_estimators=model.n_estimators_, learning_rate=0.5).fit(*valley)
    assert_allclose(model.coef_, best, rtol=0.05)
    assert (plain.coef_ / best < 0.5).all()


@pytest.mark.parametrize("estimator", [BetaBoostRegressor(), BetaBoostRegressor(effects="smooth")])
def test_the_path_spells_out_each_leap(estimator, valley):
    X, y = valley
    model = estimator.fit(X, y)
    assert model.model_.predictors["mu"].update_counts.sum() < model.n_estimators_
    assert -400 * log_likelihood_score(model, X, y) == pytest.approx(
        model.train_risk_[-1], abs=1e-4
    )
    assert_allclose(list(model.staged_predict(X))[-1], model.predict(X))
    credited = model.model_.predictors["mu"].risk_reductions.sum()
    assert credited == pytest.approx(model.train_risk_[0] - model.train_risk_[-1], rel=1e-3)


@pytest.mark.parametrize(
    ("estimator", "leaps"),
    [
        (BetaBoostRegressor(), True),
        (BetaBoostRegressor(deselection=0), False),
        (BetaBoostRegressor('x0 + s(x1, monotone="decreasing")'), False),
    ],
)
def test_only_guarded_and_unconstrained_runs_leap(estimator, leaps, valley):
    problem = problem_of(estimator, *valley)
    assert (LEAP in Run(problem, Sample.whole(problem)).advance(50).updates.learners) == leaps


def test_a_replay_goes_the_way_that_the_search_would(X, y):
    problem = problem_of(BetaBoostLSS(effects="smooth"), X, np.where(y > 0.8, 1, y))
    sample = Sample.whole(problem)
    known = Run(problem, sample, delay=1000).advance(60).updates
    searched, replayed = (
        Run(problem, sample, delay=40, known=k).advance(80) for k in (None, known)
    )
    assert len(set(searched.updates.predictors[1:])) == 3
    assert_allclose(replayed.updates.fits, searched.updates.fits, atol=1e-10)
    known.learners[1] = other = known.learners[1] ^ 1
    assert Run(problem, sample, delay=40, known=known).advance(1).updates.learners[1] == other


def test_a_stretch_that_ended_while_the_loop_idled_is_forgotten(valley):
    problem = problem_of(BetaBoostRegressor(), *valley)
    run = Run(problem, Sample.whole(problem)).advance(5)
    assert run.proposals.travelled.any()
    run.control["n_failures"] = MAX_FAILURES
    assert not run.advance(10).proposals.travelled.any()
