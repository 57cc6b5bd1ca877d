"""Ambiguous input is named, and clean input is not."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from betaboost import BetaBoostLSS, BetaBoostRegressor

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def d(rng, draw):
    d = pd.DataFrame({"x": rng.normal(size=600), "age": rng.integers(18, 90, 600) * 1.0})
    return d.assign(arm=np.resize([*"abcd"], 600), id=d.index // 6, qol=draw(0.5 * d.x, 20))


def first(column, value, count=1):
    return lambda d: d[column].mask(d.index < count, value)


def refused(d):
    return d.age.astype(object).mask(d.index < 20, "Refused").astype("category")


@pytest.mark.parametrize(
    ("formula", "changes", "message"),
    [
        (".", {"x": first("x", 999)}, r"'x' \(999\).*NaN"),
        ("age", {"age": first("age", -999, 5)}, r"'age' \(-999\)"),
        ("forced(age)", {"age": first("age", 999)}, r"'age' \(999\)"),
        ("x", {"qol": first("qol", 1e-6, 30)}, "'qol' has 30 rows at 1e-06.*back to 0"),
        ("x", {"qol": first("qol", 0.999, 30)}, "'qol' has 30 rows at 0.999.*back to 1"),
        (".", {"age": refused}, "'age' is a categorical of 7. numbers and the label 'Refused'"),
        (
            "forced(arm)",
            {"qol": lambda d: d.qol.mask(d.arm == "c", 1)},
            "arm.*of c lies on a bound",
        ),
        ("forced(x + twin)", {"twin": lambda d: 2 * d.x + 1}, "column twin is constant, or"),
        ("x + re(id)", {"qol": lambda d: np.resize(d.qol[:6], 600)}, r"re\(id\).*at zero"),
        ('I(arm == "A")', {}, "'arm' has no level 'A'"),
        (".", {"copy": lambda d: d.qol.astype("float32")}, "'copy' equals the outcome"),
    ],
)
def test_it_is_named_once_and_still_fitted(formula, changes, message, d):
    d = d.assign(**changes)
    with pytest.warns(UserWarning, match=message) as caught:
        model = BetaBoostRegressor(f"qol ~ {formula}").fit(d)
    assert len(caught) == 1 and np.isfinite(model.predict(d)).all()


def test_clean_but_awkward_columns_stay_silent(d, rng):
    rare = np.where(d.index % 9 == 0, np.nan, d.index % 50 == 1)
    d = d.assign(income=rng.lognormal(0, 1.2, 600), rare=rare, year=2000 + d.index % 11)
    model = BetaBoostLSS("qol ~ forced(year + I(year**2) + arm) + .").fit(
        d.assign(qol=d.qol.round(2))
    )
    assert "x" in model.selected_["mu"]


def test_a_forced_polynomial_far_from_zero_is_not_shrunk(rng, draw):
    year = rng.uniform(1995, 2005, 500)
    d = pd.DataFrame({"year": year, "y": draw(0.05 * (year - 2000) ** 2)})
    model = BetaBoostRegressor("y ~ forced(year + I(year**2))").fit(d)
    assert model.coefficients()["I(year**2)"] == pytest.approx(0.05, rel=0.1)


@pytest.mark.parametrize("convert", [lambda d: d, pa.Table.from_pandas, lambda d: d.to_numpy()])
def test_the_outcome_among_the_columns_is_left_out(convert, d):
    table = convert(d[["x", "qol"]])
    with pytest.warns(UserWarning, match="'(qol|x1)' equals the outcome"):
        model = BetaBoostRegressor().fit(table, d.qol.to_numpy())
    assert_allclose(model.coef_, [0.5, 0], atol=0.05)


def test_a_rescaled_outcome_is_known_by_its_name(d):
    model = BetaBoostRegressor().fit(d[["x"]].assign(qol=100 * d.qol), d.qol)
    assert model.selected_["mu"] == ["x"]


def test_an_array_after_a_frame_warns_and_works(d):
    model = BetaBoostRegressor().fit(d[["x", "age"]], d.qol)
    with pytest.warns(UserWarning, match=r"no column names.*\['x', 'age'\]"):
        assert_allclose(model.predict(d[["x", "age"]].to_numpy()), model.predict(d))


def test_levels_that_differ_only_in_unicode_form(d):
    cities = np.resize(["Z\u00fcrich", "Zu\u0308rich", "Bern"], 600)
    with pytest.raises(ValueError, match="'city'.*Unicode form.*normalize"):
        BetaBoostRegressor("qol ~ city").fit(d.assign(city=cities))


@pytest.mark.parametrize("text_in_training", [True, False])
def test_identifiers_of_another_type_are_not_new_patients(text_in_training, d):
    text = d.assign(id=d.id.map("{:04d}".format), qol=d.qol * (1 - d.id % 2 / 2))
    numbers = pd.read_csv(io.StringIO(text.to_csv(index=False)))
    training, new = (text, numbers) if text_in_training else (numbers, text)
    model = BetaBoostRegressor("qol ~ x + re(id)").fit(training)
    with pytest.raises(ValueError, match="'id' has the identifier.*type that it had"):
        model.predict(new)
    assert np.isfinite(model.predict(numbers.assign(id=-1))).all()


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("re(age * id)", "must be one column"),
        ("re(age + id)", "must be one column"),
        ("re(id, x + age)", r"re\(id\) \+ re\(id, t\)"),
        ("re(id, x * age)", "arithmetic in I"),
        ("factor(arm)", r"Write C\(g\)"),
        ("forced(poly(x, 2))", r"I\(x\*\*2\)"),
        ('relevel(arm, ref="b")', "reference="),
        ("(1 + x | id)", r"re\(id\)"),
        ('C(arm, reference="z")', "no level 'z'"),
    ],
)
def test_other_packages_spellings_are_refused_with_ours(term, message, d):
    with pytest.raises(ValueError, match=message):
        BetaBoostRegressor(f"qol ~ {term}").fit(d)
