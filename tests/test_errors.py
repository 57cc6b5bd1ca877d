"""Bad input gets an error that names the cause and the remedy."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import Ridge
from sklearn.utils.validation import check_is_fitted

from betaboost import BetaBoostLSS, BetaBoostRegressor, pseudo_r2


def first(values, value):
    return pd.Series([value, *values[1:]])


OUTCOMES = {
    "outside.*bounds=": lambda y: first(y, -99),
    "missing.* 1 of 300.*Drop": lambda y: first(y, np.nan),
    "missing.* 1 of 300": lambda y: first(y, None).astype("Float64"),
    "infinite in 1 of 300": lambda y: first(y, np.inf),
    "constant": lambda y: 0 * y + 0.5,
    "binary": lambda y: y > 0.5,
    "299.*300 rows": lambda y: y[1:],
    "has two columns": lambda y: np.column_stack([y, y]),
    r"\(300, 3\)": lambda y: np.column_stack([y, y, y]),
    "text.*'n/a'.*to_numeric": lambda y: pd.Series([*y[1:].astype(str), "n/a"]),
    "requires y": lambda y: None,
}


@pytest.mark.parametrize("message", OUTCOMES)
def test_bad_outcomes(message, X, y):
    with pytest.raises(ValueError, match=message):
        BetaBoostRegressor().fit(X, OUTCOMES[message](y))


def test_an_outcome_column_read_as_text_shows_the_culprit(train):
    train["y"] = [*train["y"][1:].astype(str), "n/a"]
    with pytest.raises(ValueError, match="'y'.*'n/a'.*to_numeric"):
        BetaBoostRegressor("y ~ age").fit(train)


@pytest.mark.parametrize(
    "name, values, message",
    [
        ("sample_weight", first(np.ones(300), -1), "negative.*0 or more"),
        ("sample_weight", first(np.ones(300), np.nan), "missing"),
        ("sample_weight", np.zeros(300), "zero"),
        ("sample_weight", np.ones(7), "300 rows"),
        ("groups", np.ones(7), "300 rows"),
        ("groups", first(np.arange(300), None), "missing in 1 rows"),
        ("groups", np.ones(300), "two groups"),
    ],
)
def test_bad_weights_and_groups(name, values, message, X, y):
    with pytest.raises(ValueError, match=message):
        BetaBoostRegressor().fit(X, y, **{name: values})


BAD_PARAMETERS = {
    "formula": [["age"], 3],
    "phi_formula": [1, "re(stage)"],
    "effects": ["spline", None],
    "bounds": [(1, 0), (0, np.inf), 100, (0, 1, 2), ("0", "1"), (0, (1, 2)), (-1e308, 1e308)],
    "boundary": ["clip"],
    "resolution": [0, 0.3, "1", 1e-320],
    "n_estimators": [-1, 2.5, "auto", True, None, (5, 5)],
    "max_estimators": [0, None],
    "cv": [1, "loo", 0.2, [], [([0], [300])], [([0.5], [1.5])], [0, 1, 2], [(1, 2)]],
    "learning_rate": [0, 2, np.nan, (0.1,), "0.1"],
    "step": ["newton"],
    "learners": ["trees"],
    "deselection": [1, -0.1, True],
    "method": ["both"],
    "start_mu": [0, 50],
    "start_phi": [0, np.inf],
    "n_jobs": [0, 1.5],
    "random_state": [-1, "seed"],
    "verbose": ["yes"],
}


@pytest.mark.parametrize(
    "name, value", [(name, v) for name, values in BAD_PARAMETERS.items() for v in values], ids=str
)
def test_bad_parameters_are_named(name, value, X, y):
    with pytest.raises(ValueError, match=name):
        BetaBoostLSS(**{name: value}).fit(X, y)


def test_bad_arguments_after_fitting(X, y):
    model = BetaBoostRegressor(n_estimators=5).fit(X, y)
    with pytest.raises(ValueError, match='"mu", "phi"'):
        model.coefficients("sigma")
    with pytest.raises(ValueError, match='"maddala"'):
        pseudo_r2(model, X, y, "adjusted")
    with pytest.raises(ValueError, match="Ridge is not"):
        pseudo_r2(Ridge(), X, y)
    with pytest.raises(ValueError, match="bounds="):
        model.score(X, 100 * y)
    with pytest.raises(ValueError, match="no column 'age'.*'Age'"):
        model.predict(X.rename(columns={"age": "Age"}))
    with pytest.raises(ValueError, match="5 features.*expecting 6"):
        model.predict(X.to_numpy()[:, :5])
    with pytest.raises(ValueError, match="'age' must hold numbers"):
        model.predict(X.assign(age="old"))
    with pytest.raises(ValueError, match="'age' holds infinity"):
        model.predict(X.assign(age=np.inf))


def test_fixed_steps_that_overshoot_warn(rng, draw):
    X = rng.normal(size=(200, 1))
    with pytest.warns(ConvergenceWarning, match='step="optimal"'):
        BetaBoostRegressor(step="fixed", n_estimators=200).fit(X, draw(0.01 * X[:, 0], 1e4))


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
def test_an_interrupted_fit_changes_nothing(failure, X, y):
    class Failing:
        def split(self, X, y, groups):
            raise failure

    fresh, fitted = BetaBoostLSS(), BetaBoostLSS().fit(X, y)
    before = fitted.predict(X)
    for model in (fresh, fitted):
        with pytest.raises(failure):
            model.set_params(cv=Failing()).fit(X[["age"]], 1 - y)
    with pytest.raises(NotFittedError):
        check_is_fitted(fresh)
    assert not hasattr(fresh, "n_features_in_")
    assert (fitted.predict(X) == before).all() and fitted.n_features_in_ == 6
