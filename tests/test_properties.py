"""Properties that hold for any small table and any formula text."""

import traceback
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import betaboost
from betaboost import BetaBoostLSS, BetaBoostRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FORMULAS = [None, "s(a) + b + g", "a * g + b", "s(a, by=g)", "s(a, b)", "forced(a) + b:g"]
FORMULAS += ["s(a, monotone='increasing') + forced(g)", "s(b, cyclic=(0, 1)) + a:b"]
models = st.builds(
    lambda estimator, **options: estimator(**options),
    st.sampled_from([BetaBoostRegressor, BetaBoostLSS]),
    formula=st.sampled_from(FORMULAS),
    learners=st.sampled_from(["balanced", "mboost"]),
    boundary=st.sampled_from(["auto", "symmetric", "squeeze"]),
    n_estimators=st.sampled_from([0, 20]),
)


@st.composite
def awkward_tables(draw):
    n = draw(st.integers(2, 20))

    def column(elements):
        return draw(st.lists(elements, min_size=n, max_size=n))

    numbers = st.floats(-1e9, 1e9) | st.sampled_from([0.0, 1.0, np.nan])
    levels = st.sampled_from(["p", "q", "r", None])
    X = pd.DataFrame({"a": column(numbers), "b": column(numbers), "g": column(levels)})
    y = np.array(column(st.floats(1e-12, 1 - 1e-12) | st.sampled_from([0.0, 1.0])))
    y[:2] = 0.3, 0.6
    return X, y


@st.composite
def simulated_tables(draw):
    """Without ties between learners, which rounding may break either way."""
    rng, n = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(40, 80))
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.random(n), "g": rng.choice([*"pqr"], n)})
    y = expit(0.5 * X.a.to_numpy() + rng.normal(size=n))
    y[: draw(st.sampled_from([0, 5]))] = 1.0
    return X.mask(rng.random(X.shape) < draw(st.sampled_from([0, 0.1]))), y


@settings(max_examples=150)
@given(models, awkward_tables(), st.booleans())
def test_any_valid_table_gives_a_finite_fit_and_is_left_as_it_was(model, table, stop):
    X, y = table
    weights, before = np.ones(len(y)), (X.copy(), y.copy())
    if stop:
        model.set_params(n_estimators="cv", max_estimators=50)
    predictions = model.fit(X, y, weights).predict(X)
    assert ((predictions >= 0) & (predictions <= 1)).all()
    assert np.isfinite(model.predict_params(X)).all(axis=None)
    assert np.isfinite([*model.train_risk_, *model.coefficients(), model.score(X, y)]).all()
    assert "nan" not in model.summary()
    pd.testing.assert_frame_equal(X, before[0])
    assert_array_equal(y, before[1])
    assert_array_equal(weights, 1)


@settings(max_examples=40)
@given(models.filter(lambda m: "monotone" not in str(m.formula)), simulated_tables())
def test_flipping_the_scale_flips_the_mean(model, table):
    X, y = table
    assert_allclose(model.fit(X, y).predict(X), 1 - model.fit(X, 1 - y).predict(X), atol=1e-5)


@settings(max_examples=40)
@given(models, simulated_tables(), st.integers(-30, 30))
def test_rescaling_a_predictor_changes_nothing(model, table, exponent):
    X, y = table
    scaled = X.assign(a=X.a * 10.0**exponent)
    assert_allclose(model.fit(scaled, y).predict(scaled), model.fit(X, y).predict(X), atol=1e-5)


ATOMS = ["a", "b", "g", "y", ".", "1", "0", "2", "1e999", "`a`", "'a'", "``", "None"]
SYMBOLS = [" + ", " - ", ":", " * ", "/", "**", "^", " ~ ", " | ", ", ", " %in% ", ", by=", ", df="]
CALLS = ["", "-", "s", "C", "I", "log", "exp", "forced", "offset", "re", "np.abs"]
grammatical = st.recursive(
    st.sampled_from(ATOMS[:3]) | st.sampled_from(ATOMS),
    lambda inner: (
        st.builds("{}{}{}".format, inner, st.sampled_from(SYMBOLS), inner)
        | st.builds("{}({})".format, st.sampled_from(CALLS), inner)
    ),
    max_leaves=5,
)
jumbled = st.lists(st.sampled_from([*ATOMS, *SYMBOLS, *CALLS, *"()[]{}`'\"\\#%=\n\0"]), max_size=8)
GRID = np.linspace(0.1, 0.9, 12)
TABLE = pd.DataFrame({"a": GRID**2, "b": np.cos(9 * GRID), "g": [*"pqr"] * 4, "y": GRID})


@settings(max_examples=600)
@given(grammatical | jumbled.map("".join) | st.text(max_size=10))
def test_any_formula_works_or_raises_our_own_error(formula):
    try:
        model = BetaBoostLSS(formula, n_estimators=2).fit(TABLE, GRID)
    except ValueError as error:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        assert Path(origin.filename).is_relative_to(Path(betaboost.__file__).parent)
        assert origin.line.startswith("raise")
    else:
        assert np.isfinite(model.predict(TABLE)).all()
        assert "Intercept" in model.summary()
