"""Tables as users have them: any container, dtype, name or order, with gaps and stray text."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

from betaboost import BetaBoostLSS, BetaBoostRegressor

NUMERIC = ["age", "bmi", "crp", "noise"]


def fitted(X, y, formula=None, **options):
    return BetaBoostLSS(formula, **{"n_estimators": 80} | options).fit(X, y)


def read_only(array):
    array.setflags(write=False)
    return array


@pytest.mark.parametrize("effects", ["linear", "smooth"])
@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.int32,
        np.ascontiguousarray,
        np.asfortranarray,
        read_only,
        np.ndarray.tolist,
        pd.DataFrame,
        pl.DataFrame,
        lambda a: a.astype(object),
        lambda a: a.astype(">f8"),
        lambda a: a.repeat(2, axis=1)[:, ::2],
    ],
)
def test_every_array_gives_the_same_fit(convert, effects, X, y):
    array = (X[NUMERIC].to_numpy() * 100).round()
    expected, converted = fitted(array, y, effects=effects).predict(array), convert(array.copy())
    assert_allclose(fitted(converted, y, effects=effects).predict(converted), expected)


@pytest.fixture
def mixed(X, rng):
    """Floats, whole numbers, text and booleans, each with gaps, in plain dtypes."""
    columns = {"age": X.age.round(), "crp": X.crp, "stage": X.stage, "male": X.sex == "m"}
    table = pd.DataFrame(columns).astype({"stage": object, "male": object})
    return table.mask(rng.random(table.shape) < 0.1)


def to_polars(table):
    return pl.DataFrame({k: [None if pd.isna(v) else v for v in table[k]] for k in table})


CONVERSIONS = {
    "nullable": lambda t: t.convert_dtypes(),
    "Int64": lambda t: t.astype({"age": "Int64"}),
    "UInt8": lambda t: t.astype({"age": "UInt8"}),
    "string": lambda t: t.astype({"stage": "string"}),
    "str": lambda t: t.assign(stage=t.stage.astype("str").mask(t.stage.isna())),
    "boolean": lambda t: t.astype({"male": "boolean"}),
    "category": lambda t: t.astype({"stage": "category", "male": "category"}),
    "reordered category": lambda t: t.assign(stage=pd.Categorical(t.stage, list("DBEAC"))),
    "sparse": lambda t: t.astype({"crp": "Sparse[float]"}),
    "None": lambda t: t.astype(object).where(t.notna(), None),
    "NA": lambda t: t.astype(object).where(t.notna(), pd.NA),
    "blank text": lambda t: t.fillna({"stage": " "}),
    "decimal": lambda t: t.assign(crp=t.crp.map(Decimal, na_action="ignore")),
    "csv": lambda t: pd.read_csv(io.StringIO(t.to_csv(index=False))),
    "polars": to_polars,
    "polars categorical": lambda t: to_polars(t).cast({"stage": pl.Categorical, "age": pl.Int16}),
    "polars enum": lambda t: to_polars(t).cast({"stage": pl.Enum(list("ABCD"))}),
}


@pytest.mark.parametrize("name", CONVERSIONS)
@pytest.mark.parametrize("formula", [None, "s(age) + log(crp) * male + forced(stage)"])
def test_every_dtype_gives_the_same_fit(name, formula, mixed, y):
    converted, plain = CONVERSIONS[name](mixed), fitted(mixed, y, formula)
    expected = plain.predict_params(mixed)
    assert_allclose(fitted(converted, y, formula).predict_params(converted), expected, rtol=1e-6)
    assert_allclose(plain.predict_params(converted), expected)


def test_masked_cells_are_missing(X, y):
    array = X[NUMERIC].to_numpy()
    masked, gaps = np.ma.masked_greater(array, 70), np.where(array > 70, np.nan, array)
    assert_allclose(fitted(masked, y).predict(masked), fitted(gaps, y).predict(gaps))


@pytest.mark.parametrize("convert", [list, pd.Series, pl.Series, lambda v: pd.array(v, "Float64")])
def test_outcomes_weights_and_groups_in_any_container(convert, train, X, y):
    vectors = y, train["w"].to_numpy(float), np.arange(300.0) // 3
    expected = BetaBoostRegressor().fit(X, *vectors).predict(X)
    assert_allclose(BetaBoostRegressor().fit(X, *map(convert, vectors)).predict(X), expected)


def test_numeric_levels_match_across_dtypes(X, y):
    X["grade"] = X.age.astype(int) // 20
    model = fitted(X, y, "C(grade)")
    for dtype in (float, "Int8", str, "category"):
        assert_allclose(model.predict(X.astype({"grade": dtype})), model.predict(X))


@pytest.mark.parametrize(
    "names",
    [
        ["Intercept", "y", "x0", "1", "", " "],
        ["a + b", "s(a)", "`", "a\nb", "年齢", "~"],
        [5, 4, 3, 2, 1, 0],
        ["a", 1, 2.5, None, ("b", 1), "c"],
        pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]]),
    ],
    ids=["plain", "syntax", "numbers", "mixed", "levels"],
)
def test_names_change_nothing(names, X, y):
    renamed = X.set_axis(names, axis=1)
    model, plain = fitted(renamed, y), fitted(X, y)
    assert_allclose(model.predict(renamed.iloc[:, ::-1]), plain.predict(X))
    assert_allclose(model.coefficients(), plain.coefficients())
    assert len(model.summary().split("%")) == len(plain.summary().split("%"))


def test_a_column_called_intercept_keeps_its_own_coefficient(X, y):
    X = X[NUMERIC].rename(columns={"age": "Intercept"})
    model = fitted(X, y)
    assert_allclose(X @ model.coef_ + model.intercept_, logit(model.predict(X)))
    assert model.coefficients()["Intercept"] == model.intercept_


def test_row_order_changes_nothing_under_fixed_splits(mixed, y, rng):
    folds = np.arange(300) % 3

    def predictions(order):
        cv = [(folds[order] != k, folds[order] == k) for k in range(3)]
        return BetaBoostLSS(effects="smooth", cv=cv).fit(mixed.iloc[order], y[order]).predict(mixed)

    assert_allclose(predictions(rng.permutation(300)), predictions(np.arange(300)), rtol=1e-6)


def test_prediction_matches_columns_by_name_and_ignores_the_rest(train):
    train["when"] = pd.Timestamp("2020-01-01")
    model = fitted(train, None, "y ~ s(age) + sex + bmi")
    expected = model.predict(train)
    assert_allclose(model.predict(train[["bmi", "sex", "age"]].assign(other=np.inf)), expected)
    assert_allclose(model.predict(train.iloc[:, ::-1].rename(columns={"w": 0})), expected)
    with pytest.raises(ValueError, match="no column 'age'"):
        model.predict(train.rename(columns={"age": 0}))


def test_other_kinds_of_frame_are_matched_by_name_too(X, y):
    model = BetaBoostRegressor(n_estimators=20).fit(X, y)
    shuffled = pa.Table.from_pandas(X[X.columns[::-1]])
    frame = to_polars(X.iloc[:, ::-1]).with_columns(unused=pl.struct("age", "bmi"))
    for other in (frame, shuffled):
        assert_allclose(model.predict(other), model.predict(X))
    with pytest.raises(ValueError, match="at least one row"):
        model.predict(frame[:0])
    refitted = BetaBoostRegressor(n_estimators=20).fit(shuffled, y)
    assert_allclose(refitted.predict(X), model.predict(X))


@pytest.mark.parametrize("learners", ["balanced", "mboost"])
@pytest.mark.parametrize(
    "term", ["age", "s(age)", "log(age)", "stage", "s(age, by=sex)", "age:sex"]
)
def test_a_missing_value_gets_the_average_effect(learners, term, X, y):
    model = fitted(X, y, term, learners=learners)
    empty = pd.DataFrame({"age": [None], "stage": [None], "sex": [None]})
    assert logit(model.predict(empty)[0]) == pytest.approx(logit(model.predict(X)).mean())


@pytest.mark.parametrize("formula", [None, "s(x) + g", "forced(x) + C(g)"])
@pytest.mark.parametrize("column", ["x", "g"])
def test_being_missing_is_a_term_of_its_own(formula, column, rng, draw):
    X = pd.DataFrame({"x": rng.normal(size=500), "g": rng.choice(list("abc"), 500)})
    gap = rng.random(500) < 0.3
    X[column] = X[column].mask(gap)
    model = BetaBoostRegressor(formula).fit(X, draw(0.8 * gap))
    assert model.coefficients()[f"{column} is missing"] == pytest.approx(0.8, abs=0.1)
    assert f"{column} is missing" in model.summary()
    assert column in model.selected_["mu"]


@pytest.mark.parametrize("learners", ["balanced", "mboost"])
@pytest.mark.parametrize(
    "formula",
    [".", "age + s(empty) + s(flat) + s(age, by=blank) + C(flat) + word:flat + empty:age"],
)
def test_empty_and_constant_columns_are_never_selected(learners, formula, X, y):
    X = X[["age"]].assign(empty=np.nan, flat=0.1, word="a", blank=None, spaces=" ", yes=True)
    model = fitted(X, y, formula, learners=learners, n_estimators=300)
    assert model.selected_ == {"mu": ["age"], "phi": ["age"]}


VALUES = np.linspace(1, 5000, 300)
AMBIGUOUS = {
    "decimal commas": ([f"{v:.1f}".replace(".", ",") for v in VALUES], "numbers as text"),
    "few decimal commas": ([f"{k % 9},5" for k in range(300)], "numbers as text"),
    "detection limit": (["<0.1", *VALUES[1:].astype(str)], "numbers as text.*<0.1"),
    "numbers and a word": (["unknown", *VALUES[1:]], "numbers as text.*unknown"),
    "a score and a mark": (["?", *(str(k % 11) for k in range(299))], r"numbers as text.*\?"),
    "thousands": ([f"{v:,.0f}".replace(",", " ") for v in VALUES], "numbers as text"),
    "percentages": ([f"{v:.0f}%" for v in VALUES], "numbers as text"),
    "timestamps": (pd.date_range("2020", periods=300), "dates.*Convert"),
    "zoned timestamps": (pd.date_range("2020", periods=300, tz="UTC"), "dates"),
    "date objects": (pd.date_range("2020", periods=300).date, "dates"),
    "periods": (pd.period_range("2020", periods=300, freq="M"), "dates"),
    "durations": (pd.to_timedelta(VALUES, "D"), "durations"),
    "ISO dates": (["2020-01-31", "2020-02-29", "2021-03-01"] * 100, "dates as text"),
    "local dates": (["31/01/2020", "1.2.2020", "3 Mar 2021"] * 100, "dates as text"),
    "identifiers": ([f"P{k:03}" for k in range(300)], "identifier.*Drop"),
    "infinity": ([np.inf, *VALUES[1:]], "infinity.*Replace"),
    "case": (["Male", "male", "female"] * 100, "'Male' and 'male'"),
    "spaces": (["male ", "male", "female"] * 100, "'male' and 'male '"),
}


@pytest.mark.parametrize("kind", AMBIGUOUS)
def test_ambiguous_columns_are_refused_unless_unused(kind, X, y):
    X["odd"], message = AMBIGUOUS[kind]
    with pytest.raises(ValueError, match=f"'odd'.*{message}"):
        fitted(X, y)
    assert "age" in fitted(X, y, ". - odd").selected_["mu"]


@pytest.mark.parametrize(
    "levels",
    [list("123"), ["0", "1", "2", "3+"], ["<18", "18-39", "40-64", "65+"], list("0123456789")],
    ids=str,
)
def test_a_few_codes_are_a_factor(levels, y):
    model = fitted(pd.DataFrame({"g": np.resize(levels, 300)}), y)
    assert len(model.coefficients()) == len(levels)


def test_a_declared_factor_is_taken_at_its_word(y):
    X = pd.DataFrame({"g": [f"{k % 50},5" for k in range(300)]})
    assert len(fitted(X, y, "C(g)").coefficients()) == 50
    assert len(fitted(X.astype("category"), y).coefficients()) == 50
    with pytest.warns(UserWarning, match="'A' and 'a'"):
        fitted(pd.DataFrame({"g": pd.Categorical(list("aAb") * 100)}), y)


def test_a_respelt_level_warns_at_prediction(X, y):
    with pytest.warns(UserWarning, match="'sex'.*'M '"):
        fitted(X, y).predict(X.assign(sex="M "))


def test_duplicate_names_are_refused(X, y):
    with pytest.raises(ValueError, match="more than one column named 'age'"):
        fitted(X.rename(columns={"bmi": "age"}), y)
