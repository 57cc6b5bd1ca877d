"""What formula text means, and what it may not do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaboost import BetaBoostLSS, BetaBoostRegressor


def terms(formula, X, y=None, **options):
    model = BetaBoostRegressor(formula, n_estimators=3, **options).fit(X, y)
    return " + ".join(model.predict_terms(X))


@pytest.mark.parametrize(
    "formula, expected",
    [
        (None, "age + bmi + sex"),
        (".", "age + bmi + sex"),
        ("~ .", "age + bmi + sex"),
        ("1", ""),
        ("1 + age + age", "age"),
        ("age +\n  bmi", "age + bmi"),
        (". - bmi", "age + sex"),
        (". - (bmi + sex)", "age"),
        ("s(age) + .", "s(age) + bmi + sex"),
        (". + s(age) + C(sex)", "bmi + s(age) + C(sex)"),
        (". + log(age)", "age + bmi + sex + log(age)"),
        (". + offset(bmi / 100)", "age + sex + offset(bmi / 100)"),
        ("age + forced(age) + bmi", "forced(age) + bmi"),
        ("age * sex", "age + sex + age:sex"),
        ("age * sex - age:sex", "age + sex"),
        ("age:sex + sex:age", "age:sex"),
        ("sex / age", "sex + sex:age"),
        ("(sex + bmi) / age", "sex + bmi + sex:bmi:age"),
        ("(age + bmi):sex", "age:sex + bmi:sex"),
        ("(age + bmi + sex)**2", "age + bmi + sex + age:bmi + age:sex + bmi:sex"),
        (".^2", "age + bmi + sex + age:bmi + age:sex + bmi:sex"),
        ("s(age) + s( age )", "s(age)"),
    ],
)
def test_expansion(formula, expected, X, y):
    assert terms(formula, X[["age", "bmi", "sex"]], y) == expected


def test_smooth_effects_apply_to_unwritten_columns_with_enough_values(X, y):
    X = X[["age", "bmi", "sex"]].assign(few=np.arange(len(y)) % 9)
    assert terms(None, X, y, effects="smooth") == "s(age) + s(bmi) + sex + few + s(few)"
    assert terms(". + bmi + few", X, y, effects="smooth") == "s(age) + bmi + sex + few"
    assert terms("bmi + . - age", X, y, effects="smooth", learners="mboost") == "bmi + sex + few"
    assert "s(few)" not in terms(None, X.assign(few=X.few % 3), y, effects="smooth")


@pytest.mark.parametrize(
    "phi_formula, expected",
    [(None, ["s(age)", "sex", "forced(crp)"]), ("1", []), ("~ bmi", ["bmi"]), ("y ~ bmi", ["bmi"])],
)
def test_the_terms_of_the_precision(phi_formula, expected, train):
    formula = "y ~ s(age) + sex + forced(crp) + offset(noise / 9)"
    model = BetaBoostLSS(formula, phi_formula, n_estimators=3).fit(train)
    assert list(model.predict_terms(train, "phi")) == expected


def test_the_outcome_is_never_a_predictor(train):
    data = train[["age", "y"]]
    assert terms("y ~ .", data) == terms("y ~ . - y", data) == terms("I(y / 2) ~ .", data) == "age"
    assert terms(None, data, data["y"]) == terms("y ~ .", data, data["y"].to_numpy()) == "age"
    assert BetaBoostLSS("y ~ age", ".", n_estimators=9).fit(data).feature_importances_[1] == 0


@pytest.mark.parametrize(
    "expression, compute",
    [
        ("log(crp)", lambda d: np.log(d.crp)),
        ("np.log1p(crp)", lambda d: np.log1p(d.crp)),
        ("I(age^2)", lambda d: d.age**2),
        ("I(-age**2 / 1e3 + 2 * bmi)", lambda d: -(d.age**2) / 1e3 + 2 * d.bmi),
        ("sqrt(abs(age - 50.5))", lambda d: np.sqrt(abs(d.age - 50.5))),
        ("{age / bmi}", lambda d: d.age / d.bmi),
    ],
)
def test_an_expression_equals_its_column(expression, compute, X, y):
    written = BetaBoostRegressor(expression, n_estimators=20).fit(X, y)
    computed = BetaBoostRegressor("v", n_estimators=20).fit(X.assign(v=compute(X)), y)
    assert_allclose(written.coefficients(), computed.coefficients(), rtol=1e-6)


@pytest.mark.parametrize("template", ["{}", "s({})", "log({}):sex", "forced({})", "s(bmi, by={})"])
@pytest.mark.parametrize(
    "written",
    ["yield", "Sepal.Length", "größe", "s", "log", "_0", "`Jitter(%)`", "`subject#`", "`a:b ~ c`"]
    + ["`1`", "`2nd visit`", "`.`", "`it's`", '`5" disk`', "`a)`", "`[a`", "`a\\b`", "` a `"],
)
def test_any_column_can_be_named(template, written, X, y):
    odd = X.rename(columns={"age": written.strip("`")})
    model = BetaBoostRegressor(template.format(written), n_estimators=5).fit(odd, y)
    plain = BetaBoostRegressor(template.format("age"), n_estimators=5).fit(X, y)
    assert_allclose(model.predict(odd), plain.predict(X))


def test_arrays_have_numbered_columns(X, y):
    assert terms("s(x0) + x1", X[["age", "bmi", "crp"]].to_numpy(), y) == "s(x0) + x1"


def test_thousands_of_terms_can_be_written_out(rng, draw):
    X = rng.normal(size=(50, 5000))
    formula = " + ".join(f"x{j}" for j in range(5000))
    model = BetaBoostRegressor(formula, n_estimators=3).fit(X, draw(X[:, 4999]))
    assert model.selected_["mu"] == ["x4999"]


@pytest.mark.parametrize(
    "formula, message",
    [
        ("", "empty"),
        ("age +", "Cannot read"),
        ("age bmi", "Cannot read"),
        ("(age", "Cannot read"),
        ("`age", "Cannot read"),
        ("y ~ age ~ bmi", "formula"),
        ("y + w ~ age", 'outcome="interval"'),
        ("y + w + bmi ~ age", "one outcome"),
        ("cbind(y, w) ~ age", "successes . trials"),
        ("y ~ y + age", "is the outcome"),
        ("y ~ s(age, by=y)", "is the outcome"),
        ("y ~ agee", "Did you mean 'age'"),
        ("y ~ . - agee", "agee"),
        ("y ~ . - s(age)", r"s\(age\)"),
        ("z ~ age", "no column 'z'"),
        ("y ~ age - 1", "intercept"),
        ("y ~ 0 + age", "intercept"),
        ("y ~ age**2", r"I\(x\*\*2\)"),
        ("y ~ age | bmi", "phi_formula"),
        ("y ~ age + (1 | stage)", r"re\(stage\)"),
        ("y ~ s(age):sex", "by="),
        ("y ~ forced(s(age, knots=3))", "Cannot force"),
        ("y ~ forced(s(age, df=2.5))", "whole df"),
        ("y ~ forced(s(age, bmi))", "Cannot force"),
        ("y ~ forced(w ~ age)", "formula"),
        ("y ~ s(sex)", "'sex' must hold numbers"),
        ("y ~ s(C(age))", "number is needed"),
        ("y ~ s(age, k=5)", "no option 'k'"),
        ("y ~ s(age, df=-1)", "positive"),
        ("y ~ s(age, cyclic=24)", r"\(0, 24\)"),
        ("y ~ s(age, monotone='up')", "increasing"),
        ("y ~ s(age, bmi, monotone='increasing')", "choose one"),
        ("y ~ s(age, bmi, crp)", "one or two"),
        ("y ~ bs(age)", "not allowed"),
        ("y ~ log(noise)", r"log\(noise\) is infinite or undefined"),
    ],
)
def test_mistakes_are_explained(formula, message, train):
    with pytest.raises(ValueError, match=message):
        BetaBoostRegressor(formula, n_estimators=1).fit(train)


@pytest.mark.parametrize(
    "formula",
    [
        "age + " * 100_000 + "age",
        "(" * 60 + "age" + ")" * 60,
        "log(" * 60 + "age" + ")" * 60,
        "age" + ":age" * 5000,
        "I(" + "age + " * 1000 + "1)",
        "s(age, knots=1000000000)",
        "s(age, bmi, knots=200)",
        "s(age, by=C(bmi))",
        "C(age):C(bmi)",
        "forced(C(age) + C(bmi))",
        "(" + " + ".join(f"I(age + {k})" for k in range(450)) + ")**2",
        ":".join(f"I(age + {k})" for k in range(9)),
    ],
    ids=lambda formula: formula[:25],
)
def test_limits_are_stated(formula, X, y):
    with pytest.raises(ValueError, match="limit|from 1 to 200"):
        BetaBoostRegressor(formula, n_estimators=1).fit(X, y)
