"""Pairs that the fit finds for itself."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from betaboost import BetaBoostLSS, BetaBoostRegressor, bootstrap_selection
from betaboost.estimators.interactions import Screen
from betaboost.selection.pairs import rank_features, strongest_pairs


@pytest.fixture
def d(rng):
    d = pd.DataFrame(rng.uniform(-1, 1, (1000, 5)), columns=[*"abcde"])
    return d.assign(g=rng.choice([*"pqr"], 1000), h=rng.integers(0, 2, 1000))


def pairs_of(model, d):
    """Those of some size: like any other candidate, a noise pair can enter with a small effect."""
    sizes = model.predict_terms(d).std()
    return [name for name in sizes.index[sizes > 0.05] if set(name) & {",", ":"}]


@pytest.mark.parametrize(
    ("effect", "term"),
    [
        (lambda d: np.sin(2 * d.a * d.c), "s(a, c)"),
        (lambda d: (d.g == "q") * (d.b**2 - 0.3), "s(b, by=g)"),
        (lambda d: d.h * d.e, "s(e, by=h)"),
        (lambda d: 0.5 * (d.g == "r") * d.h, "g:h"),
    ],
)
def test_a_true_pair_is_found_and_is_a_term_like_any_other(effect, term, d, draw):
    y = draw(0.5 * d.d + effect(d), 40)
    estimator = BetaBoostLSS(effects="smooth", interactions=3)
    study = bootstrap_selection(estimator, d[:700], y[:700], n_resamples=2, verbose=False)
    model = pickle.loads(pickle.dumps(study.estimator))
    assert pairs_of(model, d) == [term] and term in model.summary()
    assert study.effect_band(term).estimate.any()
    additive = BetaBoostLSS(effects="smooth").fit(d[:700], y[:700])
    assert model.score(d[700:], y[700:]) > additive.score(d[700:], y[700:]) + 0.02
    fixed = BetaBoostRegressor(interactions=1, n_estimators=100).fit(d, y)
    assert pairs_of(fixed, d) == [term]


def test_without_a_true_pair_the_model_is_the_additive_one(d, draw):
    y = draw(0.5 * d.a + d.b**2, 30)
    plain, paired = (BetaBoostLSS(effects="smooth", interactions=k).fit(d, y) for k in (0, 5))
    assert_allclose(paired.predict_params(d), plain.predict_params(d))


def test_each_fold_screens_for_itself(d, draw, monkeypatch):
    """A pair that only the held-out rows show is not on offer to the fold."""
    found, pairs = [], Screen.pairs
    monkeypatch.setattr(Screen, "pairs", lambda *a: found.append(pairs(*a)) or found[-1])
    y = draw(np.where(d.index < 400, 0.7 * d.a * d.b, 2 * d.c * d.d), 40)
    BetaBoostRegressor(interactions=1, cv=[(d.index[:400], d.index[400:])]).fit(d, y)
    assert [term.label for term in found[0]] == ["s(a, b)"]


def test_forced_monotone_and_written_terms_keep_their_form(d, draw):
    y = draw(d.a * d.b + d.c * d.e + d.d * d.e, 40)
    formula = 'forced(a) + b + s(c, monotone="increasing") + d * e'
    model = BetaBoostRegressor(formula, interactions=9, n_estimators=5).fit(d, y)
    assert set(model.predict_terms(d).columns[6:]) <= {"s(b, d)", "s(b, e)"}


def test_memory_does_not_grow_with_the_square_of_the_columns(rng):
    def peak(n_columns):
        X = rng.normal(size=(n_columns, 200))
        features, scores = list(map(rank_features, X)), X[3] * X[-1]
        tracemalloc.start()
        assert strongest_pairs(features, scores, 1) == [(3, n_columns - 1)]
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(4000) < 3 * peak(1000)
