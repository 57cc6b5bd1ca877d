"""Saved models: they keep opening, and hold neither our classes nor training rows."""

import copy
import io
import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved.write import MODELS, simulate
from scipy.special import expit, logit
from sklearn.base import clone

from betaboost import BetaBoostLSS, BetaBoostRegressor
from betaboost.model.persistence import FORMAT

SAVED = sorted((Path(__file__).parent / "saved").glob("*/*.pickle"))
SCORES_IN_FORMAT_1 = {
    "inflated": 0.2715814,
    "symmetric": 0.2466195,
    "one_bound": 0.3301016,
}  # As 0.1.0 computes them.
FORMULA = "s(age) + s(bmi, by=sex) + stage * crp + forced(noise) + offset(log(bmi) / 9)"


def test_every_kind_is_saved():
    kinds = {path.stem for path in SAVED if path.parent.name == f"format_{FORMAT}"}
    assert kinds == set(MODELS) and len(SAVED) >= len(kinds) + 11


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_saved_models_predict_as_they_did(path):
    model, rows = pickle.loads(path.read_bytes()), pd.read_csv(path.with_name("rows.csv"))
    actual = model.predict_params(rows).assign(
        mean=model.predict(rows),
        std=model.predict_distribution(rows).std(),
        first_stage=next(model.staged_predict(rows)),
    )
    expected = pd.DataFrame(json.loads(path.with_suffix(".json").read_text()))
    if "std_error" in expected:
        actual["std_error"] = model.coefficient_table().std_error.sum()
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-7)
    assert "Intercept" in model.summary()
    resaved = pickle.loads(pickle.dumps(model))
    assert_array_equal(resaved.predict_params(rows), model.predict_params(rows))


def test_a_model_of_format_1_keeps_its_family():
    model = pickle.loads((SAVED[0].parent / "inflated.pickle").read_bytes())
    assert "inflated beta" in model.summary() and list(model.selected_) == ["mu", "phi"]
    lower, _, slope = model.boundary_params_.values()
    params = model.predict_params(pd.read_csv(SAVED[0].parent / "rows.csv"))
    assert_allclose(params.p_lower, expit(-lower - slope * logit(params.mu)))


def through_joblib(model):
    file = io.BytesIO()
    joblib.dump(model, file)
    return joblib.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    "duplicate", [lambda m: pickle.loads(pickle.dumps(m)), copy.deepcopy, through_joblib]
)
def test_a_copy_behaves_like_the_original(duplicate, X, y, new):
    model = BetaBoostLSS(FORMULA).fit(X, y)
    twin = duplicate(model)
    assert_array_equal(twin.predict_params(new), model.predict_params(new))
    assert_array_equal(twin.cv_risk_, model.cv_risk_)
    assert twin.summary() == model.summary() and twin.get_params() == model.get_params()


def test_clones_and_unfitted_pickles_refit_alike(X, y):
    model = BetaBoostLSS(FORMULA, learning_rate=0.2).fit(X, y)
    twin = pickle.loads(pickle.dumps(clone(model)))
    assert not hasattr(twin, "selected_")
    assert_allclose(twin.fit(X, y).predict(X), model.predict(X))


def is_plain(value):
    if type(value) is dict:
        return all(map(is_plain, value.items()))
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    if type(value) is np.ndarray:
        return value.dtype.kind in "fiub"
    return value is None or type(value) in (bool, int, float, str)


@pytest.mark.parametrize("formula", [None, FORMULA, "age + re(site) + re(site, age)"])
@pytest.mark.parametrize("site", [np.arange(300) // 10, np.array([*"abcdef"] * 50)])
def test_the_state_is_builtins_and_arrays(formula, site, X, y):
    X = X.assign(site=site, age=X.age.mask(X.age > 75))
    model = BetaBoostLSS(formula, effects="smooth").fit(X, np.where(y > 0.85, 1, y))
    model.predict(X)  # Whatever this caches must stay out.
    assert is_plain(model.__getstate__())
    assert b"betaboost." not in pickle.dumps(model)


def test_no_training_rows_are_saved(X, y):
    def saved(copies):
        model = BetaBoostLSS(FORMULA, n_estimators=30)
        return pickle.dumps(model.fit(pd.concat([X] * copies), np.tile(y, copies)))

    small = saved(2)
    assert len(saved(40)) < len(small) + 2000
    assert not any(value.tobytes() in small for value in np.r_[y, X.age, X.crp, X.noise])


def test_a_newer_format_is_refused(X, y):
    state = BetaBoostRegressor(n_estimators=1).fit(X, y).__getstate__()
    with pytest.raises(ValueError, match="newer betaboost.*Upgrade"):
        BetaBoostRegressor().__setstate__({"format": state["format"] + 1})


def test_a_parameter_newer_than_the_pickle_gets_its_default():
    state = BetaBoostLSS(learning_rate=0.5).__getstate__()
    del state["attributes"]["verbose"]
    model = BetaBoostLSS.__new__(BetaBoostLSS)
    model.__setstate__(state)
    assert (model.verbose, model.learning_rate) == (0, 0.5)


@pytest.mark.parametrize(("kind", "expected"), SCORES_IN_FORMAT_1.items())
def test_a_model_of_format_1_keeps_its_null_model(kind, expected):
    model = pickle.loads((SAVED[0].parent / f"{kind}.pickle").read_bytes())
    assert model.score(simulate()) == pytest.approx(expected, abs=1e-6)
