"""The displays of misfit and of effects in the outcome's units."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from betaboost import BetaBoostLSS, BetaBoostRegressor, average_effects, bootstrap_selection
from betaboost.datasets import make_adas_cog, make_health_survey
from betaboost.plotting import (
    EffectDisplay,
    ForestDisplay,
    PredictiveCheckDisplay,
    RootogramDisplay,
)

FORMULA = "days ~ forced(smoking) + s(age) + sex"


@pytest.fixture(scope="module")
def survey():
    return make_health_survey(1000)


@pytest.fixture(scope="module")
def model(survey):
    return BetaBoostLSS(FORMULA, bounds=(0, 30), resolution=1).fit(survey, sample_weight="weight")


def test_a_rootogram_has_the_weighted_shares_of_each_score(model, survey):
    display = RootogramDisplay.from_estimator(model, survey, sample_weight="weight")
    weights = survey.weight / survey.weight.sum()
    assert_allclose(display.shares.observed, np.bincount(survey.days, weights, 31), atol=1e-12)
    pmf = model.predict_distribution(survey).pmf(np.arange(31)[:, None])
    assert_allclose(display.shares.expected, pmf @ weights, atol=1e-6)
    assert display.ax_.patches[10].get_y() < -0.03  # The heap at 10 hangs below zero.


def test_a_continuous_rootogram_shows_a_heap_and_sets_the_bounds_apart(rng, draw):
    y = np.select(
        [(u := rng.random(3000)) < 0.2, u < 0.25, u < 0.35], [50, 0, 100], 100 * draw(0 * u, 4)
    )
    model = BetaBoostRegressor(bounds=(0, 100)).fit(X := rng.normal(size=(3000, 1)), y)
    shares = RootogramDisplay.from_estimator(model, X, y).shares
    assert_allclose(shares.iloc[[0, -1], :2], [[np.mean(y == b)] * 2 for b in (0, 100)], rtol=1e-3)
    heap = (shares.observed / shares.expected).iloc[5:-5].idxmax()
    assert abs(heap - 50) < 2 and shares.observed[heap] > 5 * shares.expected[heap]
    assert_allclose(shares[["observed", "expected"]].sum(), 1)


@pytest.mark.parametrize("time", [None, "wave"])
def test_the_predictive_check_compares_weighted_groups(time, model, survey):
    d = survey.assign(wave=survey.index % 2, rich=(survey.income > 30).where(survey.income.notna()))
    options = {"by": "rich", "time": time, "sample_weight": "weight", "cuts": [0]}
    shares = PredictiveCheckDisplay.from_estimator(model, d, **options).shares.loc["days ≤ 0"]
    keys = [d.rich, d.wave] if time else d.rich
    floor = (d.weight * (d.days == 0)).groupby(keys).sum() / d.weight.groupby(keys).sum()
    assert_allclose(shares.observed, floor)
    predicted = (d.weight * model.predict_params(d).p_lower).groupby(keys).sum()
    assert_allclose(shares["median"], predicted / d.weight.groupby(keys).sum(), atol=0.01)
    assert (shares.observed < shares.lower).any()  # The model lacks income.


def test_a_response_curve_is_the_average_prediction(model, survey):
    options = {"scale": "response", "sample_weight": "weight"}
    display = EffectDisplay.from_estimator(model, survey, "age", **options)
    ages = display.effect.index[::8]
    expected = [
        np.average(model.predict(survey.assign(age=age)), weights=survey.weight) for age in ages
    ]
    assert_allclose(display.effect.estimate[ages], expected, rtol=0.01)
    assert display.ax_.get_ylabel() == "Average days"


def test_a_response_band_is_for_the_population_of_patients():
    visits = make_adas_cog(60)
    estimator = BetaBoostRegressor("score ~ forced(C(male) + years) + re(patient)", bounds=(0, 70))
    study = bootstrap_selection(estimator, visits, n_resamples=9, verbose=False)
    band = EffectDisplay.from_result(study, "male", scale="response").effect
    new = (visits.assign(male=male, patient=-1) for male in (0, 1))
    assert_allclose(
        band.estimate, [study.estimator.predict(rows).mean() for rows in new], rtol=1e-3
    )
    assert (band.upper - band.lower).between(1, 15).all()


def test_a_forest_shows_each_row_with_its_numbers(model, survey):
    long = survey.assign(g=np.where(survey.age > 50, "$old$ " * 20, "young"))
    table = average_effects(model, long, None, "smoking", by="g")
    display = ForestDisplay.from_result(pd.concat({"all": table}), label="Days")
    ends = [segment[:, 0] for segment in display.ax_.collections[0].get_segments()]
    assert_allclose(ends, table[["lower", "upper"]])
    display.figure_.canvas.draw()
    drawn = display.ax_.get_tightbbox()
    assert drawn.x0 >= 0 and drawn.x1 <= display.figure_.bbox.x1
    own = ForestDisplay.from_estimator(model, "phi")
    pd.testing.assert_frame_equal(own.table, model.coefficient_table("phi"))
    with pytest.raises(ValueError, match="no forced term"):
        ForestDisplay.from_estimator(BetaBoostRegressor("days ~ age", bounds=(0, 30)).fit(survey))
