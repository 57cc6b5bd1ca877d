"""R's results, and known truths at every precision."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import betaboost
from betaboost import BetaBoostLSS, BetaBoostRegressor, log_likelihood_score, pseudo_r2

REFERENCE = Path(__file__).parent / "reference"
BOOSTING = json.loads((REFERENCE / "boosting.json").read_text())
MAXIMA = json.loads((REFERENCE / "maximum_likelihood.json").read_text())


@pytest.mark.parametrize("case", BOOSTING.values(), ids=BOOSTING)
def test_boosting_agrees_with_r(case, train, X, y, new):
    model = getattr(betaboost, case["estimator"])(**case["params"])
    model.fit(X, y, sample_weight=train["w"] if case["weighted"] else None)
    params, tolerance = model.predict_params(new), case["tolerance"]
    assert_allclose(params["mu"], case["mu"], rtol=0, atol=tolerance)
    assert_allclose(params["phi"], case["phi"], rtol=tolerance)
    assert model.train_risk_[-1] == pytest.approx(case["train_risk"], rel=tolerance)


@pytest.mark.parametrize("case", MAXIMA, ids=["classical", "extended"])
def test_long_boosting_reaches_the_maximum_likelihood(case, X, y):
    model = BetaBoostRegressor(case["formula"], n_estimators=5000)
    if case["phi_formula"]:
        model = BetaBoostLSS(case["formula"], case["phi_formula"], n_estimators=5000)
    model.fit(X, y)

    assert log_likelihood_score(model, X, y) * len(y) == pytest.approx(
        case["log_likelihood"], abs=0.01
    )
    for parameter, expected in (("mu", case["mu_coef"]), ("phi", case["log_phi_coef"])):
        ours = {
            re.sub(r"\[T\.|\]", "", name).replace("Intercept", "(Intercept)"): value
            for name, value in model.coefficients(parameter).items()
        }
        assert ours == pytest.approx(expected, rel=0.01)
    gain = (case["log_likelihood"] - case["null_log_likelihood"]) / len(y)
    assert model.score(X, y) == pytest.approx(1 - np.exp(-2 * gain), abs=1e-4)
    assert pseudo_r2(model, X, y, "link") == pytest.approx(case["r2_link"], abs=1e-3)


@pytest.mark.parametrize("estimator", [BetaBoostRegressor, BetaBoostLSS])
@pytest.mark.parametrize("phi", [2, 50, 5_000, 1_000_000])
def test_defaults_recover_the_slope_and_the_precision(estimator, phi, rng, draw):
    X = rng.uniform(-1.5, 1.5, (2000, 3))
    model = estimator().fit(X, draw(0.2 + 0.5 * X[:, 0], phi))
    assert model.coefficients()["x0"] == pytest.approx(0.5, abs=0.2 / np.sqrt(phi))
    assert model.predict_params(X)["phi"].median() == pytest.approx(phi, rel=0.1)
    assert np.diff(model.train_risk_).max() <= 1e-9 * abs(model.train_risk_).max()
