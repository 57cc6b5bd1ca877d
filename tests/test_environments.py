"""It runs where users run it: without a cache, after a fork, interpreted, on any backend."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import betaboost
from betaboost import BetaBoostRegressor, bootstrap_selection

SAVED = Path(__file__).parent / "saved" / "format_1"
SCORE_ONE_ROW = f"""
import pathlib, pickle, pandas, betaboost
model = pickle.loads(pathlib.Path({str(SAVED / "classical.pickle")!r}).read_bytes())
print(betaboost.log_likelihood_score(model, pandas.read_csv({str(SAVED / "rows.csv")!r})[:1]))
"""
FIT = """
import numpy as np, pandas as pd, betaboost
rng = np.random.default_rng(0)
d = pd.DataFrame(rng.normal(size=(60, 12))).add_prefix("x").assign(id=np.arange(60) // 4)
y = np.rint(8 / (1 + np.exp(d.x7 - d.x3 + d.id % 2 + rng.normal(0, 0.5, 60)))) * (d.x0 < 1)
model = betaboost.BetaBoostLSS(
    ". + s(x1) + re(id)", lower_formula="x0", bounds=(0, 8), resolution=1, n_estimators=6
).fit(d, y)
result = float(model.predict(d) @ np.arange(60))
print(result)
"""


@pytest.fixture
def run(tmp_path):
    """Runs code on a copy of the package. Returns what it printed, and whether it compiled."""
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(betaboost.__file__).parent, tmp_path / "betaboost", ignore=ignore)

    def run(code=SCORE_ONE_ROW, **variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")} | variables
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return float(done.stdout), "compiling" in done.stderr

    return run


def test_a_change_in_a_callees_file_reaches_the_cached_kernel(run, tmp_path):
    score, compiled = run()
    assert compiled and run() == (score, False)
    special = tmp_path / "betaboost/families/special.py"
    special.write_text(special.read_text("utf-8").replace("r * (1 / 12 + ", "r * (1 + "), "utf-8")
    changed, compiled = run()
    assert compiled and changed != pytest.approx(score, abs=1e-3)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_cache_file_is_replaced(suffix, run, tmp_path):
    score, _ = run()
    for file in tmp_path.glob(f"kernels/*/*.{suffix}"):
        file.write_bytes(file.read_bytes()[:100])
    assert run() == (score, True) and run() == (score, False)


def test_no_cache_folder_can_be_written(run, tmp_path):
    for package in tmp_path.glob("betaboost/**/__init__.py"):
        (package.parent / "__pycache__").touch()  # A file in the way stops even root.
    blocked = str(tmp_path / "betaboost/__pycache__/cache")
    folders = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], blocked)
    assert np.isfinite(run(**folders)[0]) and not list(tmp_path.rglob("*.nbi"))


def test_interpreted_kernels_fit_the_same_model(run):
    exec(FIT, names := {})
    assert run(FIT, NUMBA_DISABLE_JIT="1")[0] == pytest.approx(names["result"], rel=1e-6)


def threaded_fit():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 6000)), rng.beta(4, 4, 1000)
    return BetaBoostRegressor(n_estimators=3, n_jobs=2).fit(X, y).coef_


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_after_a_threaded_fit():
    expected = threaded_fit()
    # Not a Pool: in its daemonic workers, joblib would allow only one thread anyway.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        assert_allclose(child.submit(threaded_fit).result(60), expected, rtol=1e-9)


def study(estimator, X, y, **options):
    result = bootstrap_selection(estimator, X, y, n_resamples=4, verbose=False, **options)
    assert not result.failures
    return result


def test_joblibs_multiprocessing_backend(X, y):
    expected = study(BetaBoostRegressor(), X, y).oob_r2
    with joblib.parallel_config(backend="multiprocessing"):
        assert_allclose(study(BetaBoostRegressor(), X, y, n_jobs=2).oob_r2, expected)


def test_a_predefined_split_in_the_bootstrap(X, y):
    splitter = PredefinedSplit(np.arange(300) % 4 - 1)
    results = (study(BetaBoostRegressor(cv=cv), X, y) for cv in (splitter, list(splitter.split())))
    assert_allclose(*(result.oob_r2 for result in results))


def test_a_polars_pipeline_in_the_bootstrap(X, y):
    X = X[["age", "crp"]]
    logs = FunctionTransformer(lambda frame: frame.with_columns(pl.col("crp").log()))
    steps = (logs, StandardScaler().set_output(transform="polars"), BetaBoostRegressor())
    result = study(make_pipeline(*steps), pl.DataFrame(X.to_dict("list")), y)
    expected = study(BetaBoostRegressor(), X.assign(crp=np.log(X.crp)), y)
    assert_allclose(result.oob_r2, expected.oob_r2, atol=1e-6)


def test_the_version_is_that_of_the_distribution():
    assert betaboost.__version__ == metadata.version("sklearn-betaboost")
