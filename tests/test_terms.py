"""Each kind of term recovers a known truth, under both kinds of learners."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit, logit

from betaboost import BetaBoostLSS, BetaBoostRegressor


@pytest.fixture(params=["balanced", "mboost"])
def regressor(request):
    return partial(BetaBoostRegressor, learners=request.param, n_estimators=600)


@pytest.fixture
def data(rng):
    n = 1500
    columns = {name: rng.uniform(-1, 1, n) for name in "xzu"}
    factors = {"g": rng.choice(list("abc"), n), "h": rng.choice(list("pq"), n)}
    return pd.DataFrame(columns | factors | {"hour": rng.uniform(0, 24, n)})


def error(model, data, eta):
    return np.sqrt(np.mean((logit(model.predict(data)) - eta) ** 2))


TRUTHS = {
    "s(x)": lambda d: np.sin(3 * d.x),
    "s(x, df=6, knots=8, degree=2, differences=1)": lambda d: np.sin(3 * d.x),
    "s(x, degree=4, differences=3)": lambda d: np.sin(3 * d.x),
    "s(log(hour + 1))": lambda d: np.sin(np.log(d.hour + 1)),
    "s(x, by=g)": lambda d: np.select([d.g == "a", d.g == "b"], [np.sin(3 * d.x), d.x**2], -0.5),
    "g + s(x) + s(x, by=h)": lambda d: (d.g == "a") + np.sin(3 * d.x) * (d.h == "q"),
    "s(x, by=z)": lambda d: d.z * np.cos(3 * d.x),
    "s(x, z)": lambda d: np.sin(2 * d.x) * d.z + d.z**2,
    "s(hour, cyclic=(0, 24))": lambda d: np.sin(d.hour * np.pi / 12 + 1),
    "s(x, monotone='increasing')": lambda d: np.tanh(3 * d.x),
    "s(x, monotone='decreasing')": lambda d: 1 - np.exp(d.x),
    "x * z": lambda d: d.x + d.x * d.z,
    "x:z": lambda d: d.x * d.z,
    "g * x": lambda d: d.x * (d.g == "b") + 0.5 * (d.g == "c"),
    "g:x": lambda d: d.x * (d.g == "a"),
    "g * h": lambda d: 1.0 * ((d.g == "b") & (d.h == "q")),
    "g:h": lambda d: 1.0 * ((d.g == "a") & (d.h == "p")),
    "g / x": lambda d: d.x * (d.g == "a") + (d.g == "b"),
    "x * z * h": lambda d: d.x * d.z * (d.h == "q"),
    "x + I(x**2)": lambda d: d.x - d.x**2,
}


@pytest.mark.parametrize("formula", TRUTHS)
def test_a_term_recovers_its_truth(formula, regressor, data, draw):
    eta = TRUTHS[formula](data)
    assert error(regressor(formula).fit(data, draw(eta, 200)), data, eta) < 0.1 * np.std(eta)


def test_interaction_coefficients_are_treatment_coded(regressor, data, draw):
    data["x"] += 2
    eta = -1 + 0.4 * data.x + (data.h == "q") * (0.9 - 0.6 * data.x)
    model = regressor("x * h", n_estimators=5000).fit(data, draw(eta, 2000))
    expected = {"Intercept": -1, "x": 0.4, "h[T.q]": 0.9, "x:h[T.q]": -0.6}
    assert model.coefficients().to_dict() == pytest.approx(expected, abs=0.03)


def test_a_cyclic_spline_joins_smoothly_and_repeats(regressor, data, draw):
    model = regressor("s(hour, cyclic=(0, 24))").fit(data, draw(data.hour / 24))
    before, start, after, end, later = model.predict(
        pd.DataFrame({"hour": [-1e-4, 0, 1e-4, 24, 48 + 1e-4]})
    )
    assert (end, later) == pytest.approx((start, after), abs=1e-12)
    assert after - start == pytest.approx(start - before, rel=0.01)


@pytest.mark.parametrize("direction, sign", [("increasing", 1), ("decreasing", -1)])
@pytest.mark.parametrize("by", ["", ", by=h"])
def test_monotone_fits_are_monotone_everywhere(direction, sign, by, regressor, data, draw):
    y = draw(sign * (0.5 * data.x + 0.5 * np.sin(5 * data.x)))  # It turns back at both ends.
    model = regressor(f"s(x, monotone='{direction}'{by}) + z").fit(data, y)
    grid = pd.DataFrame({"x": np.linspace(-3, 3, 600), "z": 0.0, "h": "q"})
    for stage in list(model.staged_predict(grid))[::50]:
        assert (sign * np.diff(stage)).min() >= -1e-12
    assert sign * np.diff(model.predict(grid)).sum() > 0.05


def test_a_monotone_spline_stays_flat_against_the_trend(regressor, data, draw):
    model = regressor("s(x, monotone='increasing')").fit(data, draw(-data.x))
    assert np.ptp(model.predict(data)) < 1e-9


def test_a_monotone_precision_is_monotone(data, draw):
    y = draw(0 * data.x, 50 * np.exp(data.x + np.sin(5 * data.x)))
    model = BetaBoostLSS("1", "s(x, monotone='increasing')", n_estimators=300).fit(data, y)
    phi = model.predict_params(pd.DataFrame({"x": np.linspace(-2, 2, 200)}))["phi"]
    assert np.diff(phi).min() >= -1e-9 and phi.iloc[-1] > 2 * phi.iloc[0]


def test_an_ordered_factor_recovers_its_steps(regressor, data, draw):
    data["grade"] = pd.cut(data.x, 6, labels=list("fbdace"))
    eta = np.array([-1, -0.8, 0, 0.1, 0.2, 1])[data.grade.cat.codes]
    model = regressor("grade").fit(data, draw(eta, 200))
    assert error(model, data, eta) < 0.05
    assert list(model.coefficients().index[1:]) == [f"grade[T.{level}]" for level in "bdace"]


def test_an_ordered_factor_borrows_from_neighbouring_levels(rng, draw):
    codes = rng.integers(30, size=150)
    eta = np.sin(codes / 10)
    y, errors = draw(eta, 10), []
    for ordered in (True, False):
        data = pd.DataFrame({"grade": pd.Categorical(codes, ordered=ordered)})
        errors.append(error(BetaBoostRegressor().fit(data, y), data, eta))
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize("n_estimators", [0, 5])
def test_a_forced_term_is_not_shrunk(n_estimators, regressor, data, draw):
    y = draw(0.05 * data.x + 0.3 * (data.h == "q") + 0.5 * data.z)
    model = regressor("forced(x + h) + z + u", n_estimators=n_estimators).fit(data, y)
    boosted = model.predict_terms(data)[["z", "u"]].sum(axis=1).to_numpy()
    design = np.column_stack([np.ones(len(y)), data.x, data.h == "q"])

    def risk(p):
        mu = expit(design @ p[:3] + boosted)
        return -stats.beta.logpdf(y, mu * np.exp(p[3]), (1 - mu) * np.exp(p[3])).mean()

    best = optimize.minimize(risk, [0, 0, 0, 3]).x
    assert_allclose(model.coefficients()[["Intercept", "x", "h[T.q]"]], best[:3], atol=2e-3)
    assert {"x", "h"} <= set(model.selected_["mu"])


def test_a_forced_exposure_is_adjusted_for_selected_confounders(regressor, data, draw):
    data["exposure"] = data.x + data.z
    y = draw(0.2 * data.exposure + 0.8 * data.z, 200)
    model = regressor("forced(exposure) + . - x", n_estimators="cv").fit(data, y)
    assert model.coefficients()["exposure"] == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("formula", ["forced(x + I(2 * x) + g * h + one)", "forced(x + g:h)"])
def test_redundant_forced_columns_change_no_prediction(formula, regressor, data, draw):
    data, y = data.assign(one=1.0), draw(data.x + (data.g == "a"))
    expected = regressor("forced(x + g * h)", n_estimators=0).fit(data, y).predict(data)
    assert_allclose(regressor(formula, n_estimators=0).fit(data, y).predict(data), expected, 1e-5)


def test_an_offset_is_added_as_it_is(regressor, data, draw):
    model = regressor("offset(2 * z + 1) + x").fit(data, draw(2 * data.z + 0.5 * data.x, 200))
    assert_allclose(model.predict_terms(data)["offset(2 * z + 1)"], 2 * data.z + 1)
    assert model.coefficients().to_dict() == pytest.approx({"Intercept": -1, "x": 0.5}, abs=0.03)
    assert model.selected_["mu"] == ["x"]


@pytest.mark.parametrize("level", [-12, 12, 50])
def test_the_intercept_absorbs_the_level_of_an_offset(level, regressor, data, draw):
    y, model = draw(data.z + 0.5 * data.x), regressor("offset(z) + x", n_estimators=30)
    expected, shifted = model.fit(data, y).predict(data), data.assign(z=data.z + level)
    assert_allclose(model.fit(shifted, y).predict(shifted), expected, atol=1e-5)


def test_the_precision_takes_offsets_and_forced_terms(data, draw):
    y = draw(0 * data.x, np.exp(4 + data.z + 0.5 * data.x))
    model = BetaBoostLSS("1", "offset(z) + forced(x)", n_estimators=0).fit(data, y)
    expected = {"Intercept": 4, "x": 0.5}
    assert model.coefficients("phi").to_dict() == pytest.approx(expected, abs=0.15)
