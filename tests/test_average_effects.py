"""Effects in the outcome's units, against R, plain statistics and a known truth."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import REFERENCE
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit
from sklearn.linear_model import LinearRegression

from betaboost import BetaBoostLSS, BetaBoostRegressor, average_effects
from betaboost.datasets import make_health_survey

R = json.loads((REFERENCE / "inference.json").read_text())
ERRORS = ["estimate", "std_error"]


def effects(formula, d, term, estimator=BetaBoostRegressor, fit=None, **options):
    return average_effects(estimator(formula, **fit or {}), d, None, term, **options)


def welch(values, exposed):
    groups = pd.Series(1.0 * values).groupby(exposed)
    return groups.mean().diff().iloc[1], np.hypot(*groups.sem())


@pytest.fixture
def survey():
    return make_health_survey(1500)


@pytest.mark.parametrize("fit", [{"resolution": 1}, {}, {"boundary": "squeeze"}], ids=str)
@pytest.mark.parametrize(
    ("quantity", "observe"),
    [
        ("mean", lambda y: y),
        ("lower", lambda y: y == 0),
        ("upper", lambda y: y == 30),
        (10, lambda y: y >= 10),
        (9.5, lambda y: y >= 10),
    ],
)
def test_an_unadjusted_effect_is_the_observed_difference(fit, quantity, observe, survey):
    table = effects("days ~ sex", survey, "sex", fit=fit | {"bounds": (0, 30)}, quantity=quantity)
    assert list(table.index) == ["sex[T.male]"] and table.attrs["n_rows"] == 1500
    assert_allclose(table[ERRORS].iloc[0], welch(observe(survey.days), survey.sex), rtol=1e-3)


@pytest.mark.parametrize("case", ["survey", "subpopulation"])
def test_a_clustered_sample_has_the_errors_of_rs_survey(case, train):
    weights = 1e3 * train.w * (train.age > 60 if case == "subpopulation" else 1)
    design = {"groups": train.index % 30 // 5, "strata": train.index % 5}  # Numbered within strata.
    table = effects("y ~ forced(stage)", train, "stage", sample_weight=weights, **design)
    assert_allclose(table.estimate, R[case]["estimate"], rtol=1e-4)
    # Unlike R, it allows for each row's leverage, which shows in levels of a few dozen rows.
    assert (table.std_error / R[case]["std_error"]).between(1, 1.06).all()
    assert ((table.upper - table.estimate) / table.std_error >= stats.t.ppf(0.975, 25) - 1e-9).all()


def study(rng, draw, n=20_000, set_to=None):
    """The effect is largest in those most often exposed, and the outcome is not beta."""
    z, x = rng.normal(size=(2, n))
    a = 1 * (rng.random(n) < expit(z - 1)) if set_to is None else np.full(n, set_to)
    y = draw(0.5 * z + 0.3 * x + a * (0.3 + 0.4 * z), 10).round(1)
    return pd.DataFrame(
        {
            "a": a,
            "x": x,
            "z": z,
            "g": np.where(z > 0.5, "hi", "lo"),
            "y": np.where(rng.random(n) < 0.3, 0.5, y),
        }
    )


def test_effects_find_the_truth_of_a_wrong_and_shrunken_model(rng, draw):
    d, fit = study(rng, draw), {"n_estimators": 2}
    without, exposed = (study(rng, draw, 10**6, a) for a in (0, 1))
    by_level = exposed.groupby("g").y.mean() - without.groupby("g").y.mean()
    slope = (
        0.7
        * 0.3
        * np.mean([mu * (1 - mu) for mu in expit(0.5 * d.z + 0.3 * d.x + d.a * (0.3 + 0.4 * d.z))])
    )
    formula = "y ~ forced(a) + x + s(z)"
    table = pd.concat(
        [
            effects(formula, d, "a", fit=fit),
            effects(formula, d, "a", fit=fit, by="g"),
            effects(formula, d, "x", fit=fit),
            effects(formula, d, "x", fit=fit, values=(-1, 1)),
        ]
    )
    truth = [
        exposed.y.mean() - without.y.mean(),
        *by_level,
        by_level.diff()["lo"],
        slope,
        2 * slope,
    ]
    assert list(table.index) == [
        "a",
        "a | g = hi",
        "a | g = lo",
        "a | g = lo minus hi",
        "x",
        "x: 1 against -1",
    ]
    assert (
        abs(table.estimate - truth) < 3 * table.std_error
    ).all() and table.std_error.max() < 0.006


def test_intervals_cover_as_often_as_they_say(rng, draw):
    truth = np.diff([study(rng, draw, 10**6, a).y.mean() for a in (0, 1)])[0]
    rows = pd.concat(
        effects("y ~ forced(a + x + z)", study(rng, draw, 300), "a", confidence=0.8)
        for _ in range(400)
    )
    assert ((rows.lower < truth) & (truth < rows.upper)).mean() == pytest.approx(0.8, abs=0.05)


def test_the_error_includes_how_much_the_effect_varies(rng, draw):
    a, z = rng.integers(0, 2, 2000), rng.choice([-1, 1], 2000)
    d = pd.DataFrame({"a": a, "z": z, "y": draw(a * z, 1e5)})
    row = effects("y ~ forced(a * z)", d, "a").iloc[0]
    assert row.std_error == pytest.approx((expit(1) - 0.5) / 2000**0.5, rel=0.01)


@pytest.mark.parametrize("width", [500, 5000])
def test_a_confounder_is_found_among_more_columns_than_rows(width, rng, draw):
    X = rng.normal(size=(400, width))
    X[:, 0] = X[:, -1] + 0.5 * rng.normal(size=400)
    estimator, y = BetaBoostRegressor("forced(x0) + .", n_estimators=0), draw(0.5 * X[:, -1], 30)
    row = average_effects(estimator, X, y, "x0").iloc[0]
    assert abs(row.estimate) < 2.5 * row.std_error < 0.03


def test_levels_are_compared_with_the_reference_or_as_asked(survey):
    def run(term, **options):
        return effects(
            f"days ~ forced({term}) + age", survey, term, fit={"bounds": (0, 30)}, **options
        )

    plain, other = run("smoking"), run('C(smoking, reference="former")')
    asked = run("smoking", values=("former", "current"))
    assert list(plain.index) == ["smoking[T.former]", "smoking[T.current]"]
    assert asked.estimate.iloc[0] == pytest.approx(plain.estimate.diff().iloc[1])
    assert_allclose(other.iloc[1], asked.iloc[0], rtol=1e-4)


def test_any_kind_of_table_and_of_exposure_gives_the_same(rng, draw):
    d = study(rng, draw, 500).drop(columns="g")
    expected = effects("y ~ forced(a + z)", d, "a")
    tables = [
        pl.DataFrame(d.to_dict("list")),
        d.astype({"a": bool}),
        d.astype({"a": "Int64"}),
        d.astype({"a": "category"}),
    ]
    for table in [*tables, d.set_axis(d.index[::-1])]:
        assert_allclose(effects("y ~ forced(a + z)", table, "a"), expected, rtol=1e-6)
    array = average_effects(BetaBoostRegressor("forced(x0 + x2)"), d.to_numpy()[:, :3], d.y, "x0")
    assert_allclose(array, expected, rtol=1e-6)


@pytest.mark.parametrize("term", ["x", "g"])
def test_the_exposure_may_occur_only_beside_another_column(term, rng, draw):
    d = study(rng, draw, 2000)
    alone, inside = (effects(f, d, term).iloc[0] for f in ("y ~ x + g", "y ~ s(x, by=g)"))
    assert inside.estimate == pytest.approx(alone.estimate, abs=alone.std_error / 2)


def test_a_table_of_counts_is_its_expanded_rows(survey):
    people, formula = survey[["days", "sex", "smoking"]], "days ~ forced(smoking + sex)"
    fit = {"bounds": (0, 30), "resolution": 1}
    table = people.value_counts().reset_index()
    counted = effects(
        formula, table, "smoking", fit=fit | {"weight_kind": "counts"}, sample_weight="count"
    )
    assert_allclose(counted, effects(formula, people, "smoking", fit=fit), rtol=1e-5)


def test_named_design_columns_are_no_candidates_and_gaps_are_counted(survey):
    fit = {"bounds": (0, 30)}
    design = {"sample_weight": "weight", "groups": "psu", "strata": "stratum"}
    named = effects("days ~ forced(smoking) + .", survey, "smoking", BetaBoostLSS, fit, **design)
    arrays = {key: survey[name] for key, name in design.items()}
    bare = survey.drop(columns=list(design.values()))
    assert_allclose(
        named, effects("days ~ forced(smoking) + .", bare, "smoking", BetaBoostLSS, fit, **arrays)
    )
    assert named.attrs["n_rows"] == survey.income.count()


def test_empty_confounder_cells_leave_no_confounding(rng, draw):
    c = rng.normal(size=5000)
    d = pd.DataFrame({"a": 1 * (rng.random(5000) < expit(2 * c)), "y": draw(-0.6 * c, 15)})
    row = effects("y ~ forced(a) + c", d.assign(c=np.where(d.index % 3, c, np.nan)), "a").iloc[0]
    assert abs(row.estimate) < 2.5 * row.std_error < 0.02


def test_imputations_are_pooled_by_rubins_rules(rng, draw):
    d = study(rng, draw, 400)
    frames = [d.assign(z=d.z.mask(d.index < 200, rng.normal(size=400))) for _ in range(4)]
    each = pd.concat(effects("y ~ forced(a + z)", frame, "a") for frame in frames)
    pooled = effects("y ~ forced(a + z)", frames, "a").iloc[0]
    variance = (each.std_error**2).mean() + 1.25 * each.estimate.var()
    assert_allclose(pooled[ERRORS], [each.estimate.mean(), variance**0.5])
    reach = (each.upper - each.estimate) / each.std_error
    assert (pooled.upper - pooled.estimate) / pooled.std_error > reach.mean()


def test_random_effects_withstand_dropout_and_cluster_the_errors(rng, draw):
    patient, after = np.divmod(np.arange(8000), 2)
    d = pd.DataFrame({"id": patient, "after": after, "arm": patient % 2})
    d["y"] = draw(rng.normal(0, 0.8, 4000)[patient], 40)
    stays = (d.after == 0) | (d.y.shift() > 0.5) | (rng.random(8000) < 0.3)
    row = effects("y ~ forced(after) + re(id)", d[stays], "after").iloc[0]
    assert abs(row.estimate) < 3 * row.std_error < welch(d.y[stays], d.after[stays])[0] / 5
    d["y"] = expit(logit(d.y) + 0.8 * d.arm)  # More of the other arm now leave.
    stays = (d.after == 0) | (d.y.shift() > 0.5) | (rng.random(8000) < 0.3)
    later = effects("y ~ forced(arm * after) + re(id)", d[stays], "arm", by="after").iloc[1]
    assert later.estimate == pytest.approx(welch(d.y, d.arm)[0], abs=0.01)
    patients = d.groupby("id").mean()
    between = effects("y ~ forced(arm) + re(id)", d, "arm")[ERRORS].iloc[0]
    assert_allclose(between, welch(patients.y, patients.arm), rtol=0.01)


@pytest.mark.parametrize(
    ("exposure", "culprit"),
    [
        (lambda d: 1 * (d.z > 0), "z"),
        (lambda d: d.x + 0.05 * np.sin(d.index), "x"),
        (lambda d: d.g + "!", "g"),
    ],
)
def test_an_exposure_that_others_determine_is_named(exposure, culprit, rng, draw):
    d = study(rng, draw, 500).assign(e=exposure)
    with pytest.raises(ValueError, match=f"'e' is .nearly. determined by {culprit}"):
        effects("y ~ forced(e) + x + z + g", d, "e")


@pytest.mark.parametrize(
    ("term", "options", "message"),
    [
        ("b", {}, "no term 'b'"),
        ("a:x", {}, "term='a' and by='x'"),
        ("I(z > 1)", {}, "computed from a column"),
        ("a", {"by": "x"}, "Cut it"),
        ("a", {"by": "a"}, "other than the exposure"),
        ("a", {"by": "copy"}, "in 0 usable rows where copy is 0"),
        ("a", {"values": 1}, "two different values"),
        ("x", {"values": (0, 99)}, "within the range of 'x'"),
        ("g", {"values": ("hi", "mid")}, "two of the levels"),
        ("a", {"quantity": 50}, "at most 1"),
        ("a", {"quantity": "lower"}, "in all rows or in none"),
        ("a", {"strata": np.arange(200) % 199}, "only one sampling unit"),
        ("a", {"groups": np.zeros(200)}, "one group"),
        ("a", {"confidence": 95}, "0.95"),
    ],
)
def test_misuse_is_explained(term, options, message, rng, draw):
    d = study(rng, draw, 200).assign(y=lambda d: d.y.clip(0.05, 0.95), copy=lambda d: d.a)
    with pytest.raises(ValueError, match=message):
        effects("y ~ forced(a * x + I(z > 1) + g)", d, term, **options)


def test_only_our_estimators_are_taken(train):
    with pytest.raises(ValueError, match="BetaBoostRegressor"):
        average_effects(LinearRegression(), train, train.y, "age")
