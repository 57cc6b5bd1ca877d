"""Run one of the scripts in ``r/`` on data frames, with ``Rscript`` from the PATH."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

SCRIPTS = Path(__file__).parent / "r"
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def run_r(script, frames, timeout=None, **options):
    """Return the script's result. It sees ``frames`` and ``options`` through ``r/exchange.R``."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for key, frame in frames.items():
            _write_frame(frame, folder / key)
        (folder / "options.json").write_text(json.dumps(options))
        subprocess.run(
            ["Rscript", script, folder],
            cwd=SCRIPTS,
            env=os.environ | ONE_THREAD,
            stdout=subprocess.DEVNULL,  # R's progress lines would break up the tables
            timeout=timeout,
            check=True,
        )
        return json.loads((folder / "result.json").read_text())


def _write_frame(frame, stem):
    """Raw doubles, column by column: as text, the large frames take longer to pass than to fit."""
    levels = {}
    with stem.with_suffix(".bin").open("wb") as file:
        for name, column in frame.items():
            if column.dtype.kind not in "fi":
                factor = column.astype("category").cat
                levels[name], column = list(factor.categories), factor.codes
            file.write(column.to_numpy(float).tobytes())
    layout = {"rows": len(frame), "names": list(frame), "levels": levels}
    stem.with_suffix(".json").write_text(json.dumps(layout))


def smooth_terms(frame):
    """Every predictor as a term, with ``s()`` on numeric columns of at least 10 distinct values."""
    return [
        f"s({name})" if column.dtype.kind in "fi" and column.nunique() >= 10 else name
        for name, column in frame.drop(columns="y").items()
    ]
