"""The links of the mean, against betareg, SciPy and numerical derivatives."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import REFERENCE
from numpy.testing import assert_allclose
from scipy import stats

from betaboost import (
    BetaBoostLSS,
    BetaBoostRegressor,
    average_effects,
    bootstrap_selection,
    pseudo_r2,
)
from betaboost.plotting import EffectDisplay

R = json.loads((REFERENCE / "links.json").read_text())
LINKS = {"probit": stats.norm, "cloglog": stats.gumbel_l, "loglog": stats.gumbel_r}
pytestmark = pytest.mark.parametrize("link", LINKS)


def test_a_forced_fit_is_betaregs(link, train):
    model = BetaBoostLSS("y ~ forced(age + sex)", "forced(bmi)", link=link).fit(train)
    table = model.coefficient_table()
    assert model.log_likelihood_ == pytest.approx(R[link]["log_likelihood"], abs=1e-4)
    assert_allclose(table.estimate, R[link]["estimate"], rtol=1e-4)
    assert_allclose(table.std_error, R[link]["std_error"], rtol=1e-3)
    assert pseudo_r2(model, train, kind="link") == pytest.approx(R[link]["pseudo_r2"], abs=1e-6)


def test_predictions_and_the_start_use_the_link(link, train):
    model = BetaBoostRegressor("y ~ s(age) + sex", link=link).fit(train)
    mu = LINKS[link].cdf(model.predict_terms(train).sum(axis=1) + model.coefficients()["Intercept"])
    beta, ours = (
        stats.beta(mu * model.phi_, (1 - mu) * model.phi_),
        model.predict_distribution(train),
    )
    assert_allclose(model.predict(train), mu)
    assert_allclose(
        [ours.logpdf(train.y), ours.ppf(0.2)], [beta.logpdf(train.y), beta.ppf(0.2)], atol=1e-8
    )
    assert "logit" not in model.summary()
    started = BetaBoostRegressor("y ~ age", link=link, start_mu=0.3, n_estimators=0).fit(train)
    assert_allclose(started.predict(train), 0.3)
    assert 0 < model.predict_params(train.assign(age=[-1e6, 1e6] * 150)).mu.min() < 1e-14


@pytest.mark.parametrize("resolution", [None, 0.1])
@pytest.mark.parametrize("boundary", ["auto", "inflated", "squeeze"])
def test_the_scores_are_the_derivatives_of_the_loss(link, resolution, boundary, train, rng):
    y = np.where(train.y > 0.8, 1, train.y.round(1).clip(0.1))
    model = BetaBoostRegressor(
        "age", link=link, boundary=boundary, resolution=resolution, n_estimators=5
    )
    fitted = model.fit(train, y).model_
    likelihood, links = fitted.family.likelihood(y), dict(fitted.links(fitted.table(train)))
    eta = links["mu"] = rng.uniform(-1.5, 1.5, 300)
    below, above = (likelihood.evaluate(links | {"mu": eta + d}).loss for d in (-1e-5, 1e-5))
    rows = likelihood.evaluate(links)
    assert_allclose(rows.scores[0], (below - above) / 2e-5, rtol=1e-4, atol=1e-4)
    assert_allclose(rows.predictors[0], eta, rtol=0)


def test_it_works_with_rounding_random_effects_and_inference(link, rng):
    patient = np.arange(2000) // 5
    d = pd.DataFrame(
        {"id": patient, "a": patient % 2, "x": rng.normal(size=2000), "z": rng.normal(size=2000)}
    )
    eta = rng.normal(-0.2, 0.4, 400)[patient] + 0.3 * d.x
    mu = LINKS[link].cdf(eta + 0.25 * d.a)
    d["y"] = np.rint(20 * rng.beta(40 * mu, 40 * (1 - mu)))
    estimator = BetaBoostLSS(
        "y ~ forced(a) + x + z + re(id)", link=link, bounds=(0, 20), resolution=1
    )
    study = bootstrap_selection(estimator, d, n_resamples=3, verbose=False)
    model, new = study.estimator, d[:5].assign(id=-1)
    assert_allclose(
        [model.coefficients()["x"], model.random_effect_sd_["re(id)"]], [0.3, 0.4], atol=0.04
    )
    assert study.selection_rates.loc["x", "mu"] == 1
    truth = 20 * np.mean(LINKS[link].cdf(eta + 0.25) - LINKS[link].cdf(eta))
    row = average_effects(estimator, d, None, "a").iloc[0]
    assert abs(row.estimate - truth) < 3 * row.std_error
    pmf = model.predict_distribution(new).pmf(np.arange(21)[:, None])
    assert_allclose(model.predict(new), np.arange(21) @ pmf, rtol=1e-5)
    assert_allclose(model.predict(new), model.simulate(new, 4000, 0).mean(axis=0), atol=0.2)
    assert (
        model.model_.family.label("mu").scale
        in EffectDisplay.from_result(study, "x").ax_.get_ylabel()
    )
