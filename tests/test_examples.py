"""Every example runs at a small size and reports what it should."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from betaboost import BetaBoostRegressor, log_likelihood_score

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run_example(name, arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments.split(), "--output", str(tmp_path)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run_example


@pytest.fixture(scope="module")
def study():
    return runpy.run_path(str(EXAMPLES / "quality_of_life_study.py"))


def pictures(folder):
    return {path.name for path in folder.glob("*.png") if plt.imread(path).std() > 0.02}


def test_quickstart_runs_without_matplotlib(tmp_path):
    script = (
        "import runpy, sys; sys.modules['matplotlib'] = None; "
        f"runpy.run_path({str(EXAMPLES / 'quickstart.py')!r}, run_name='__main__')"
    )
    command = [sys.executable, "-X", "utf8", "-c", script, "--samples=400", f"--output={tmp_path}"]
    output = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    summary = (tmp_path / "summary.txt").read_text(encoding="utf-8")
    assert summary in output and "s(bmi)" in summary and "pain[T.severe]" in summary
    predicted, lower, upper = np.loadtxt(output.splitlines()[-5:], usecols=(3, 4, 5)).T
    assert np.all((lower > 0) & (lower < predicted) & (predicted < upper) & (upper <= 100))


def test_adas_cog(run, tmp_path):
    comparison = run("adas_cog.py", "--patients 150").split("truth and the estimates")[1]
    for name in ("years", "sd of intercepts", "phi"):
        truth, estimate = re.search(rf"^{name} +(\S+) +(\S+)$", comparison, re.M).groups()
        assert float(estimate) == pytest.approx(float(truth), rel=0.35)
    assert pictures(tmp_path) == {"predictive-check.png", "residuals.png"}


def test_methylation(run, tmp_path):
    output = run("methylation.py", "--samples 150 --sites 600")
    assert "mu: 5 of 5 true sites" in output
    assert float(re.search(r"pseudo-R²: (\S+)", output)[1]) > 0.5
    assert "site_00000" in re.search("Stable sites.*", output)[0]
    assert pictures(tmp_path) == {"risk.png", "paths.png"}


def test_quality_of_life_study(run, tmp_path):
    output = run("quality_of_life_study.py", "--samples 600 --resamples 3")
    r2 = pd.read_csv(tmp_path / "oob-r2.csv", index_col=0)
    assert r2.shape == (3, 5) and r2.notna().all(axis=None)
    assert r2["Beta, extended"].mean() > r2["Gaussian, log"].mean()
    # Near-equivalent models agree only if Jacobian and baseline are right.
    assert r2["Gaussian, arcsine"].mean() == pytest.approx(r2["Beta, classical"].mean(), abs=0.15)
    assert "Selection rates" in output and "The final model" in output
    assert pictures(tmp_path) == {"selection-rates.png", "effects.png"}


@pytest.mark.parametrize(("scale", "mean"), [("log", -1.5), ("logit", 0.4), ("arcsine", 0.8)])
def test_gaussian_densities_integrate_to_one_on_the_unit_scale(study, scale, mean):
    log_density = study["gaussian_log_density"]
    total = integrate.quad(lambda y: np.exp(log_density(scale, y, mean, 0.15)), 0, 1)[0]
    assert total == pytest.approx(1, abs=1e-5)


def test_gaussian_r2_is_that_of_the_true_model_on_lognormal_data(study):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1))
    truth = stats.lognorm(0.2, scale=np.exp(-2 + 0.2 * X[:, 0]))
    y, counts = truth.rvs(random_state=rng), rng.poisson(1, len(X))
    null = BetaBoostRegressor(n_estimators=0).fit(X.repeat(counts, axis=0), y.repeat(counts))
    out = counts == 0
    gain = truth.logpdf(y)[out].mean() - log_likelihood_score(null, X[out], y[out])
    r2 = study["gaussian_oob_r2"](X, y, counts)["Gaussian, log"]
    assert r2 == pytest.approx(1 - np.exp(-2 * gain), abs=0.01)


def test_make_figures_draws_every_image_of_the_manual(run, tmp_path):
    run("make_figures.py", "--samples 300 --patients 40 --resamples 2")
    assert pictures(tmp_path) == {path.name for path in (ROOT / "docs" / "images").glob("*.png")}
