"""The structure that docs/architecture.md promises."""

import ast
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit, ndtr, ndtri

import betaboost
from betaboost import BetaBoostLSS, BetaBoostRegressor, bootstrap_selection
from betaboost.engine.likelihood import Parameter, Pass
from betaboost.engine.loop import boost
from betaboost.families.base import Family
from betaboost.families.registry import FAMILIES
from betaboost.selection.stopping import best_iteration, more_iterations, more_on_a_plateau

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(30)


def _logit_normal(rows, outcome, constants, start, stop):
    for i in range(start, stop):
        precision, gap = np.exp(rows.predictors[1, i]), outcome[0, i] - rows.predictors[0, i]
        square = precision * gap * gap
        rows.loss[i] = (square - rows.predictors[1, i] + np.log(2 * np.pi)) / 2 + outcome[1, i]
        rows.scores[0, i], rows.scores[1, i] = precision * gap, (1 - square) / 2
        rows.information[0, i], rows.information[1, i], rows.information[2, i] = precision, 0, 0.5


class LogitNormal(Family):
    """A whole family that shares nothing with the beta."""

    title = "logit-normal"
    parameters = Parameter("mu", takes_random_effects=True), Parameter("phi", is_log_precision=True)

    def passes(self, y):
        return [Pass(_logit_normal, (0, 1), np.array([logit(y), np.log(y * (1 - y))]))]

    def guess(self, y, weights):
        return {"mu": np.average(logit(y), weights=weights)}

    def describe(self, links):
        return {"mu": expit(links["mu"]), "phi": np.exp(links["phi"])}

    def moments(self, links):
        values = self.ppf(links, ndtr(NODES[:, None]))
        mean = np.average(values, 0, WEIGHTS)
        return mean, np.average((values - mean) ** 2, 0, WEIGHTS)

    def cdf(self, links, value):
        return ndtr((logit(value) - links["mu"]) * np.exp(links["phi"] / 2))

    def ppf(self, links, q):
        return expit(links["mu"] + ndtri(q) * np.exp(-links["phi"] / 2))

    def draw(self, links, rng):
        return self.ppf(links, rng.random(links["mu"].shape))

    def sharpness(self, links):
        return np.exp(links["phi"])


def test_a_new_family_is_one_class_and_one_line(monkeypatch, rng):
    monkeypatch.setitem(FAMILIES, "logit-normal", LogitNormal)
    d = pd.DataFrame({"x": rng.normal(size=1200), "z": rng.normal(size=1200)})
    d["id"] = d.index // 4
    effects, noise = rng.normal(0, 0.6, 300)[d.id], rng.normal(0, 0.4, 1200)
    d["y"] = expit(0.5 * d.x + effects + noise)

    plain = BetaBoostRegressor("y ~ forced(x)", boundary="logit-normal").fit(d)
    assert_allclose(plain.coefficients(), np.polyfit(d.x, logit(d.y), 1)[::-1], atol=1e-6)
    model = BetaBoostLSS("y ~ x + z + re(id)", boundary="logit-normal")
    study = bootstrap_selection(model, d, n_resamples=2, verbose=False)
    assert study.selection_rates.loc["x", "mu"] == 1
    model = pickle.loads(pickle.dumps(study.estimator))
    assert model.random_effect_sd_["re(id)"] == pytest.approx(0.6, rel=0.1)
    covered = d.y.between(*model.predict_distribution(d.assign(id=-1)).interval(0.8))
    assert covered.mean() == pytest.approx(0.8, abs=0.04) and "logit-normal" in model.summary()


def test_one_compiled_loop_serves_every_model(rng, draw):
    X = pd.DataFrame(rng.normal(size=(3000, 900))).add_prefix("x").assign(id=np.arange(3000) // 5)
    y = draw(X.x0, 5)
    for formula, outcome in (("x0 + re(id)", y), (None, y.round(1)), ("forced(x0)", y)):
        BetaBoostLSS(formula, n_estimators=2, n_jobs=2).fit(X, outcome)
    assert len(boost.args[1].signatures) == 1


@pytest.mark.parametrize(
    ("package", "allowed"),
    [
        ("engine", {"compiling"}),
        ("families", {"arguments", "compiling", "data", "engine"}),
        ("selection", {"arguments", "engine"}),
    ],
)
def test_imports_go_one_way(package, allowed):
    files = (Path(betaboost.__file__).parent / package).glob("*.py")
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    modules = (node.module.split(".") for node in nodes if isinstance(node, ast.ImportFrom))
    assert {parts[1] for parts in modules if parts[0] == "betaboost"} == allowed | {package}


def test_the_stopping_rule_reads_risk_curves():
    steps = np.arange(201)
    turned, falling, level = (steps - 60) ** 2 / 1e3, -steps / 100, 1 / (1 + steps) ** 3
    assert (more_iterations(turned, 40), best_iteration(turned, 40)) == (0, 60)
    assert more_iterations(turned[:80], 40) == 60 + 40 + 15 - 79
    assert more_iterations(falling, 40) > 0 and best_iteration(falling, 40) == 200
    assert more_iterations(level, 40) == 0 and 20 < best_iteration(level, 40) < 200
    assert more_on_a_plateau(0 * steps, falling, 40, 1000) > 0
    assert (
        more_on_a_plateau(-falling, falling, 40, 1000)
        == 0
        < more_on_a_plateau(-falling, falling, 40, 5)
    )
    assert more_on_a_plateau(0 * steps, level, 40, 1000) == 0
