"""The cache of machine code: reused while the sources stand, and never after they change."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import betaboost

SCORE_ONE_ROW = """
import pickle, sys
from pathlib import Path
import pandas as pd
from betaboost import log_likelihood_score
saved = Path(sys.argv[1])
model = pickle.loads((saved / "classical.pickle").read_bytes())
print(log_likelihood_score(model, pd.read_csv(saved / "rows.csv")[:1]))
"""


def test_a_change_in_a_callees_file_reaches_the_cached_kernel(tmp_path):
    package = shutil.copytree(
        Path(betaboost.__file__).parent,
        tmp_path / "betaboost",
        ignore=shutil.ignore_patterns("__pycache__"),
    )

    def run():
        command = [sys.executable, "-c", SCORE_ONE_ROW, Path(__file__).parent / "saved/format_1"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )
        return float(done.stdout), "compiling" in done.stderr

    score, compiled = run()
    assert compiled and run() == (score, False)
    (special,) = package.glob("*/special.py")
    special.write_text(special.read_text().replace("r * (1 / 12 + ", "r * (1 + "))
    changed, compiled = run()
    assert compiled and changed != pytest.approx(score, abs=1e-3)
