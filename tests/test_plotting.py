"""The displays draw the model's own numbers, legibly, whatever the names and sizes."""

import io
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from betaboost import BetaBoostLSS, BetaBoostRegressor, bootstrap_selection
from betaboost.datasets import make_adas_cog, make_quality_of_life
from betaboost.plotting import (
    CoefficientPathDisplay,
    EffectDisplay,
    ImportanceDisplay,
    PredictiveCheckDisplay,
    ResidualDisplay,
    RiskDisplay,
    SelectionRateDisplay,
)

# matplotlib warns when a layout does not fit its figure.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MIXED = "score ~ years + male + re(patient) + re(patient, years)"


@pytest.fixture(scope="module")
def cohort():
    return make_quality_of_life(600)


@pytest.fixture(scope="module")
def study(cohort):
    formula = (
        "qol ~ s(bmi) + s(exercise_hours, by=diabetes) + s(age, kidney_gfr) + pain * sex + allergy"
    )
    estimator = BetaBoostLSS(formula, "s(sleep_hours)", bounds=(0, 100), n_estimators=200)
    return bootstrap_selection(estimator, cohort, n_resamples=5, verbose=False)


@pytest.fixture(scope="module")
def linear(cohort):
    return BetaBoostLSS("qol ~ .", bounds=(0, 100), cv=3).fit(cohort)


@pytest.fixture(scope="module")
def visits():
    return make_adas_cog(200)


@pytest.fixture(scope="module")
def mixed(visits):
    return BetaBoostRegressor(MIXED, bounds=(0, 70), resolution=1, n_estimators=200).fit(visits)


def outcome(eta, seed=0):
    return np.random.default_rng(seed).beta(30 * expit(eta), 30 * expit(-eta)).clip(1e-6, 1 - 1e-6)


def rendered(display):
    """The strings in the finished picture. A formula would be split into glyphs."""
    file = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(file, format="svg")
    return {node.text for node in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")}


def rows(display):
    return [label.get_text() for label in display.ax_.get_yticklabels()]


def assert_legible(figure, texts):
    figure.draw_without_rendering()
    boxes = [plt.Text.get_window_extent(text) for text in texts]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert figure.axes[0].bbox.width > 3 * figure.dpi


def test_selection_bars_belong_to_their_names(study):
    display = SelectionRateDisplay.from_result(study)
    rates = study.selection_rates.loc[rows(display)]
    assert len(rates) == len(study.selection_rates) and rates["mu"].is_monotonic_decreasing
    for bars, parameter in zip(display.ax_.containers, ["mu", "phi"], strict=True):
        assert [bar.get_width() for bar in bars] == rates[parameter].tolist()
        assert [round(bar.get_center()[1]) for bar in bars] == list(range(len(rates)))


def test_a_shortened_selection_plot_keeps_columns_of_the_precision_and_says_so():
    rates = pd.DataFrame({"mu": [0.9, 0.5, 0.0], "phi": [0.0, 0.0, 0.8]}, ["a", "b", "c"])
    display = SelectionRateDisplay(rates).plot(max_columns=2)
    assert rows(display) == ["a", "c"] and "top 2 of 3" in display.ax_.get_xlabel()


@pytest.mark.parametrize(("term", "parameter"), [("bmi", "mu"), ("s(sleep_hours)", "phi")])
def test_a_curve_lies_in_its_band_above_the_histogram(study, term, parameter):
    ax = EffectDisplay.from_result(study, term, parameter, level=0.8).ax_
    band = study.effect_band(term, parameter, 0.8)
    np.testing.assert_array_equal(ax.lines[-1].get_xydata().T, [band.index, band["estimate"]])
    outline = ax.collections[0].get_paths()[0].vertices
    assert set(outline[:, 1]) == {*band["lower"], *band["upper"]}
    ax.figure.draw_without_rendering()
    top_of_bars = max(bar.get_window_extent().y1 for bar in ax.patches)
    assert top_of_bars < ax.transData.transform(outline)[:, 1].min()


def test_a_factor_shows_its_contrasts_and_its_counts_in_declared_order(linear, cohort):
    ax = EffectDisplay.from_estimator(linear, cohort, "pain").ax_
    levels, points = ["none", "mild", "severe"], ax.lines[-1].get_ydata()
    assert [label.get_text() for label in ax.get_xticklabels()] == levels
    contrasts = linear.coefficients()[["pain[T.mild]", "pain[T.severe]"]]
    np.testing.assert_allclose(points[1:] - points[0], contrasts)
    heights = np.array([bar.get_height() for bar in ax.patches])
    shares = cohort["pain"].value_counts(normalize=True)[levels]
    np.testing.assert_allclose(heights / heights.sum(), shares)
    assert not ax.collections


@pytest.mark.parametrize(
    ("term", "by"), [("s(exercise_hours, by=diabetes)", "diabetes"), ("pain:sex", "sex")]
)
def test_each_level_gets_its_own_series(study, term, by):
    ax, band = EffectDisplay.from_result(study, term).ax_, study.effect_band(term)
    levels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert len(levels) == 2
    for line, level in zip(ax.lines[1:], levels, strict=True):
        np.testing.assert_array_equal(line.get_ydata(), band["estimate"].xs(level, level=by))


def test_a_surface_is_the_right_way_round():
    X = pd.DataFrame(np.random.default_rng(0).random((400, 2)) + [0, 10], columns=["b", "a"])
    model = BetaBoostRegressor("s(b, a)", n_estimators=100).fit(X, outcome(2 * X["b"] - 1))
    ax = EffectDisplay.from_estimator(model, X, "s(b, a)").ax_
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("b", "a")
    layers = [path.vertices for path in ax.collections[0].get_paths() if len(path.vertices)]
    assert layers[0][:, 0].max() < 0.3 < 0.7 < layers[-1][:, 0].min()


def test_a_surface_is_hatched_only_where_its_band_includes_zero(study):
    display = EffectDisplay.from_result(study, "s(age, kidney_gfr)")
    band = display.effect.iloc[np.arange(625).reshape(25, 25)[1:-1, 1:-1].ravel()]
    hatched = display.ax_.collections[1].get_paths()[0].contains_points(band.index.tolist())
    assert hatched.any() and not hatched.all()
    assert (hatched == ((band["lower"] <= 0) & (band["upper"] >= 0))).mean() > 0.99


def test_effects_with_missing_values_constant_columns_and_coded_numbers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=200), "dose": rng.choice([10, 2], 200), "same": 1.0})
    X["flag"] = rng.random(200) < 0.5
    y = outcome(X["x"] + 0.1 * X["dose"] + X["flag"])
    X.loc[:20, ["x", "dose"]] = np.nan
    model = BetaBoostRegressor("x + C(dose) + same + flag", n_estimators=100).fit(X, y)
    x, heights = EffectDisplay.from_estimator(model, X, "x").ax_.lines[-1].get_data()
    np.testing.assert_allclose(np.diff(heights) / np.diff(x), model.coefficients()["x"])
    assert {"2", "10"} <= rendered(EffectDisplay.from_estimator(model, X, "dose"))
    assert {"False", "True"} <= rendered(EffectDisplay.from_estimator(model, X, "flag"))
    assert "Not selected" in rendered(EffectDisplay.from_estimator(model, X, "same"))


def test_risk_shows_the_folds_their_mean_and_the_stop(linear):
    *folds, mean, stop = RiskDisplay.from_estimator(linear).ax_.lines
    assert len(folds) == 3 and stop.get_xdata()[0] == linear.n_estimators_
    np.testing.assert_allclose(mean.get_ydata(), linear.cv_risk_)


@pytest.mark.parametrize("parameter", ["mu", "phi"])
def test_paths_pass_through_the_coefficients_of_shorter_fits(cohort, parameter):
    estimator = BetaBoostLSS("qol ~ age * sex + pain + forced(bmi)", bounds=(0, 100))
    fits = {n: clone(estimator).set_params(n_estimators=n).fit(cohort) for n in (0, 15, 80)}
    paths = CoefficientPathDisplay.from_estimator(fits[80], parameter).paths
    assert len(paths) == 81 and paths.any().all()
    for n, fit in fits.items():
        expected = fit.coefficients(parameter).drop("Intercept")
        found = paths.loc[n].reindex(expected.index, fill_value=0.0)
        np.testing.assert_allclose(found, expected, atol=1e-8)


def test_importance_bars_belong_to_their_names(linear):
    display = ImportanceDisplay.from_estimator(linear)
    shares = pd.Series(linear.feature_importances_, linear.feature_names_in_)[rows(display)]
    assert [bar.get_width() for bar in display.ax_.patches] == shares.tolist()
    assert shares.is_monotonic_decreasing and shares.sum() == pytest.approx(1)


def test_residuals_are_the_normal_scores_of_the_fitted_beta(linear, cohort):
    mu, phi = linear.predict_params(cohort).to_numpy().T
    expected = stats.norm.ppf(stats.beta.cdf(cohort["qol"] / 100, mu * phi, (1 - mu) * phi))
    x, y = ResidualDisplay.from_estimator(linear, cohort).ax_.lines[-1].get_data()
    np.testing.assert_allclose(y, np.sort(expected), atol=1e-7)
    np.testing.assert_allclose(stats.norm.cdf(x), (np.arange(600) + 0.5) / 600)


def test_predictive_check_counts_the_observed_scores(mixed, visits):
    display = PredictiveCheckDisplay.from_estimator(
        mixed, visits, time="years", cuts=[0, 35], n_simulations=20
    )
    bands = pd.cut(visits["score"], [-1, 0, 35, 70])
    expected = pd.crosstab(bands, visits["years"], normalize="columns")
    assert [ax.get_title() for ax in display.ax_] == ["score ≤ 0", "0 < score ≤ 35", "score > 35"]
    for ax, (_, shares) in zip(display.ax_, expected.iterrows(), strict=True):
        np.testing.assert_allclose(ax.lines[-1].get_data(), [shares.index, shares])


def test_predictive_check_draws_new_patients_whether_or_not_the_model_knows_them(mixed, visits):
    strangers = visits.assign(patient=visits["patient"] + 1000)
    known, new = (
        PredictiveCheckDisplay.from_estimator(mixed, X, time="years", cuts=[20]).shares
        for X in (visits, strangers)
    )
    pd.testing.assert_frame_equal(known, new)
    # Visits at one time belong to different patients, so their count in a band is near binomial.
    share = mixed.predict_distribution(strangers).cdf(20).reshape(-1, 7).mean(axis=0)
    low = known.loc["score ≤ 20"]
    np.testing.assert_allclose(low["median"], share, atol=0.011)
    width = 2 * 1.645 * np.sqrt(share * (1 - share) / 200)
    np.testing.assert_allclose(low["upper"] - low["lower"], width, rtol=0.2)


def test_a_simulated_patient_keeps_their_effects_at_every_visit(mixed, visits):
    def width(X):
        options = {"time": "years", "cuts": [30], "max_times": 1}
        shares = PredictiveCheckDisplay.from_estimator(mixed, X, **options).shares
        return (shares["upper"] - shares["lower"]).iloc[0]

    assert width(visits) > 1.8 * width(visits.assign(patient=np.arange(len(visits))))


def test_predictive_check_exposes_a_missing_trend_at_irregular_times_without_re(visits):
    X = visits.assign(years=visits["years"] + np.random.default_rng(0).normal(0, 0.05, 1400))
    X.loc[:9, "years"] = np.nan

    def coverage(formula):
        model = BetaBoostRegressor(formula, bounds=(0, 70), resolution=1, n_estimators=100).fit(X)
        shares = PredictiveCheckDisplay.from_estimator(
            model, X, time="years", cuts=[35], max_times=4, n_simulations=200, level=0.95
        ).shares.loc["score ≤ 35"]
        times = X["years"].groupby(pd.qcut(X["years"], 4), observed=True).mean()
        np.testing.assert_allclose(shares.index, times)
        return shares["observed"].between(shares["lower"], shares["upper"]).mean()

    assert coverage("score ~ male") <= 0.5 < coverage("score ~ male + years")


def test_pipelines_give_the_same_figures_and_keep_the_original_time(cohort):
    X, y = cohort[["age", "bmi"]], cohort["qol"]
    scaler = StandardScaler().set_output(transform="pandas")
    pipeline = make_pipeline(scaler, BetaBoostLSS(bounds=(0, 100), cv=2)).fit(X, y)
    final, scaled = pipeline[-1], pipeline[0].transform(X)
    for numbers in (
        lambda model, X: EffectDisplay.from_estimator(model, X, "bmi").effect,
        lambda model, X: ResidualDisplay.from_estimator(model, X, y).residuals,
        lambda model, X: ImportanceDisplay.from_estimator(model).importances,
        lambda model, X: CoefficientPathDisplay.from_estimator(model).paths,
        lambda model, X: RiskDisplay.from_estimator(model).fold_risks,
    ):
        np.testing.assert_array_equal(numbers(pipeline, X), numbers(final, scaled))
    check = PredictiveCheckDisplay.from_estimator(pipeline, X, y, time="age", n_simulations=5)
    assert check.shares.index.get_level_values("age").min() > 18


def test_an_empty_model_says_that_it_is_empty(cohort):
    empty = BetaBoostLSS("qol ~ age + s(bmi, sleep_hours)", bounds=(0, 100), n_estimators=0)
    result = bootstrap_selection(empty, cohort, n_resamples=2, verbose=False)
    assert "No column was selected" in rendered(SelectionRateDisplay.from_result(result))
    assert "No column was selected" in rendered(ImportanceDisplay.from_estimator(result.estimator))
    paths = CoefficientPathDisplay.from_estimator(result.estimator)
    assert "No linear or categorical term was selected" in rendered(paths)
    for term in ("age", "s(bmi, sleep_hours)"):
        assert "Not selected" in rendered(EffectDisplay.from_result(result, term))


def test_twenty_thousand_columns_give_figures_of_page_size():
    X = np.random.default_rng(0).normal(size=(60, 20_000))
    estimator = BetaBoostRegressor(n_estimators=30)
    result = bootstrap_selection(estimator, X, outcome(X[:, -1]), n_resamples=2, verbose=False)
    for display in (
        SelectionRateDisplay.from_result(result),
        EffectDisplay.from_result(result, "x19999"),
        ImportanceDisplay.from_estimator(result.estimator),
        CoefficientPathDisplay.from_estimator(result.estimator),
    ):
        assert "x19999" in rendered(display)
        assert max(display.figure_.get_size_inches()) < 13


def test_fifty_four_long_names_are_legible():
    rng = np.random.default_rng(0)
    names = [f"Estimated glomerular filtration rate at visit {j} (ml/min)" for j in range(53)]
    frame = pd.DataFrame(rng.random((54, 2)), [*names, "long " * 200], ["mu", "phi"])
    for display in (SelectionRateDisplay(frame).plot(), ImportanceDisplay(frame["mu"]).plot()):
        assert len(rows(display)) == 54
        assert_legible(display.figure_, display.ax_.get_yticklabels())
    paths = pd.DataFrame(np.outer(range(20), frame["mu"] ** 8), columns=frame.index)
    for count in (15, 54):
        display = CoefficientPathDisplay(paths).plot(max_labels=count)
        assert len(display.ax_.texts) == count
        assert_legible(display.figure_, display.ax_.texts)


def test_names_and_levels_are_plain_text():
    rng = np.random.default_rng(0)
    price, group, levels = r"from $1 to \frac $2", "_<b>$g$</b>", ["_low", "$a^$", "<i>&amp;"]
    X = pd.DataFrame({price: rng.normal(size=150), group: rng.choice(levels, 150)})
    y = outcome(X[price] + (X[group] == "_low"))
    estimator = BetaBoostRegressor(n_estimators=50)
    result = bootstrap_selection(estimator, X, y, n_resamples=2, verbose=False)
    model = result.estimator
    assert {price, group} <= rendered(SelectionRateDisplay.from_result(result))
    assert {price, group} <= rendered(ImportanceDisplay.from_estimator(model))
    assert {price, f"{group}[T._low]"} <= rendered(CoefficientPathDisplay.from_estimator(model))
    assert {group, *levels} <= rendered(EffectDisplay.from_result(result, group))
    check = PredictiveCheckDisplay.from_estimator(model, X, y, time=price, n_simulations=5)
    assert price in rendered(check)
    X, term = X.rename(columns={price: "x", group: "_g"}), "s(x, by=_g)"
    varying = BetaBoostRegressor(term, n_estimators=10).fit(X, y)
    assert {"_g", *levels} <= rendered(EffectDisplay.from_estimator(varying, X, term))


def test_displays_use_the_given_axes_and_change_no_settings(study, linear, cohort):
    settings, (figure, axes) = plt.rcParams.copy(), plt.subplots(8)
    displays = [
        SelectionRateDisplay.from_result(study, ax=axes[0]),
        EffectDisplay.from_result(study, "bmi", ax=axes[1]),
        RiskDisplay.from_estimator(linear, ax=axes[2]),
        CoefficientPathDisplay.from_estimator(linear, ax=axes[3]),
        ImportanceDisplay.from_estimator(linear, ax=axes[4]),
        ResidualDisplay.from_estimator(linear, cohort, ax=axes[5]),
    ]
    check = PredictiveCheckDisplay.from_estimator(
        linear, cohort, time="age", cuts=[60], n_simulations=5, ax=axes[6:]
    )
    assert [*(display.ax_ for display in displays), *check.ax_] == list(axes)
    assert {display.figure_ for display in [*displays, check]} == {figure}
    assert plt.get_fignums() == [figure.number] and plt.rcParams == settings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "months"}, "no column 'months'"),
        ({"cuts": [70]}, "below 70"),
        ({"cuts": []}, "cuts must"),
        ({"cuts": [np.nan]}, "cuts must"),
        ({"level": 90}, "level"),
        ({"n_simulations": 0}, "n_simulations"),
        ({"max_times": 0}, "max_times"),
    ],
)
def test_predictive_check_refuses_bad_options(mixed, visits, options, message):
    with pytest.raises(ValueError, match=message):
        PredictiveCheckDisplay.from_estimator(mixed, visits, **{"time": "years"} | options)


def test_errors_name_their_cause(study, cohort):
    with pytest.raises(ValueError, match='n_estimators="cv"'):
        RiskDisplay.from_estimator(study.estimator)
    with pytest.raises(ValueError, match="no term 'height'"):
        EffectDisplay.from_result(study, "height")
    with pytest.raises(ValueError, match="parameter"):
        CoefficientPathDisplay.from_estimator(study.estimator, "sigma")
    with pytest.raises(NotFittedError):
        ImportanceDisplay.from_estimator(BetaBoostLSS())
    triple = BetaBoostRegressor("qol ~ age:sex:pain", bounds=(0, 100), n_estimators=5).fit(cohort)
    with pytest.raises(ValueError, match="one or two columns"):
        EffectDisplay.from_estimator(triple, cohort, "age:sex:pain")
    assert not plt.get_fignums()
