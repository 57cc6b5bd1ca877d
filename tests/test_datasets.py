"""The simulated data sets follow the truth that they state."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, logit

from betaboost import BetaBoostRegressor
from betaboost.datasets import make_adas_cog, make_adas_cog_trial, make_quality_of_life


@pytest.mark.parametrize("make", [make_quality_of_life, make_adas_cog])
def test_the_seed_decides_the_data(make):
    pd.testing.assert_frame_equal(make(30), make(30))
    assert not make(30).equals(make(30, random_state=1))


@pytest.mark.parametrize("make", [make_quality_of_life, make_adas_cog])
def test_the_truth_is_small_and_plain(make):
    frame = make(30)
    assert json.loads(json.dumps(frame.attrs)) == frame.attrs == make(300).attrs
    assert pd.concat([frame, frame]).attrs == frame.attrs


@pytest.mark.parametrize("n", [1, 5, 20_000])
def test_quality_of_life_is_strictly_inside_its_bounds(n):
    cohort = make_quality_of_life(n)
    truth = cohort.attrs
    assert len(cohort) == n and cohort.notna().all(axis=None)
    assert cohort["qol"].between(0, 100, inclusive="neither").all()
    assert set(cohort) == {"qol", *truth["mu_terms"], *truth["phi_terms"], *truth["noise"]}


def test_maximum_likelihood_finds_the_stated_coefficients_and_no_effect_of_noise():
    cohort = make_quality_of_life(8000)
    truth, y = cohort.attrs, cohort.pop("qol").to_numpy() / 100
    design = pd.get_dummies(cohort, prefix_sep="[T.", drop_first=True, dtype=float)
    design.columns = [name + "]" * ("[" in name) for name in design]
    design["bmi"] = np.log(cohort["bmi"] / 24) ** 2
    design["kidney_gfr"] = np.tanh((cohort["kidney_gfr"] - 40) / 15)
    design["sleep_hours"] = np.exp(-(((cohort["sleep_hours"] - 7) / 1.3) ** 2))
    Z = np.column_stack([np.ones(len(y)), stats.zscore(design.to_numpy())])

    def risk_and_gradient(theta):
        def losses(eta, zeta):
            return -stats.beta.logpdf(y, expit(eta) * np.exp(zeta), expit(-eta) * np.exp(zeta))

        eta, zeta = theta.reshape(2, -1) @ Z.T
        here = losses(eta, zeta)
        slopes = (np.array([losses(eta + 1e-7, zeta), losses(eta, zeta + 1e-7)]) - here) / 1e-7
        return here.mean(), (slopes @ Z).ravel() / len(y)

    found = optimize.minimize(risk_and_gradient, np.zeros(2 * Z.shape[1]), jac=True, tol=1e-4)
    curved = {"mu": {"bmi": -5, "kidney_gfr": 0.3}, "phi": {"sleep_hours": 0.9}}
    for name, estimate, error in zip(curved, found.x.reshape(2, -1), [0.03, 0.08], strict=True):
        stated = pd.Series(truth[f"{name}_coefficients"] | curved[name])
        expected = stated.reindex(design.columns, fill_value=0.0) * design.std()
        np.testing.assert_allclose(estimate[1:], expected, atol=error)
        assert {label.split("[")[0] for label in stated.index} == set(truth[f"{name}_terms"])


def test_adas_cog_has_whole_points_and_mass_on_both_bounds():
    visits = make_adas_cog()
    assert list(visits) == ["score", "patient", "years", "male"]
    assert visits["score"].dtype.kind == "i"
    assert (visits["score"].min(), visits["score"].max()) == (0, 70)
    assert visits.groupby("patient").size().tolist() == [7] * 500
    assert (visits.groupby("patient")["male"].nunique() == 1).all()


def test_adas_cog_follows_its_stated_model():
    visits = make_adas_cog(20_000)
    truth, years = visits.attrs, visits["years"].to_numpy()
    centre = truth["b0"] + truth["b1"] * years + truth["male"] * visits["male"].to_numpy()
    spread = np.hypot(truth["sd_b0"], truth["sd_b1"] * years)
    eta = np.random.default_rng(1).normal(centre, spread)
    for bound, sign in [(0, -1), (70, 1)]:
        expected = expit(-truth["gamma0"] + sign * truth["gamma1"] * eta).mean()
        assert (visits["score"] == bound).mean() == pytest.approx(expected, rel=0.1)

    # Each patient's own line varies by the random effects, and a little by the beta noise.
    links = logit(visits["score"].to_numpy() / 70).reshape(-1, 7)
    inside = np.isfinite(links).all(axis=1)
    slopes, intercepts = np.polyfit(years[:7], links[inside].T, 1)
    male = visits["male"].to_numpy()[::7][inside] == 1
    assert slopes.mean() == pytest.approx(truth["b1"], abs=0.03)
    assert intercepts[~male].std() == pytest.approx(truth["sd_b0"], abs=0.1)
    difference = intercepts[male].mean() - intercepts[~male].mean()
    assert difference == pytest.approx(truth["male"], abs=0.07)


def test_the_trial_has_the_stated_truth():
    formula = "score ~ forced(drug * years) + re(patient, 1 + years) + re(site)"
    model = BetaBoostRegressor(formula, bounds=(0, 70), resolution=1).fit(make_adas_cog_trial(3000))
    found = [*model.coefficients()[["years", "drug:years"]], *model.random_effect_sd_.values()]
    assert found == pytest.approx([0.4, -0.12, 0.7, 0.3, 0.3], rel=0.25)
    assert model.random_effect_corr_.iloc[0, 1] == pytest.approx(0.4, abs=0.08)
