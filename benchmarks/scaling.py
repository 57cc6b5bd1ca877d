"""Growth with size, the gain from a second core, and the cost of starting.

python -m benchmarks.scaling [growth] [methylation] [cores] [start]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
from scipy.special import expit

from benchmarks.table import duration, markdown_header, markdown_row
from benchmarks.timing import median_seconds, peak_megabytes
from benchmarks.workloads import adas_cog, cohort, split_outcome, tall, wide
from betaboost import BetaBoostLSS, BetaBoostRegressor

FIRST_FIT = """
from benchmarks.workloads import small, split_outcome
from betaboost import BetaBoostLSS
BetaBoostLSS().fit(*split_outcome(small()))
"""


def _fit(frame, iterations=200, **parameters):
    return partial(BetaBoostLSS(n_estimators=iterations, **parameters).fit, *split_outcome(frame))


def _levels(count):
    frame = wide(0, 20_000, 8)
    frame["site"] = np.random.default_rng(0).integers(count, size=len(frame))
    frame["y"] = frame["y"] ** np.exp(np.sin(frame["site"]))
    return _fit(frame, formula="C(site) + .")


def _patients(count):
    formula = "years + male + re(patient) + re(patient, years)"
    model = BetaBoostRegressor(formula, bounds=(0, 70), n_estimators=100)
    return partial(model.fit, *split_outcome(adas_cog(0, count)))


def growth():
    axes = {
        "rows": (10_000, lambda n: _fit(cohort(0, n), effects="smooth")),
        "columns": (5_000, lambda p: _fit(wide(0, 500, p))),
        "smooth columns": (200, lambda p: _fit(wide(0, 500, p), effects="smooth")),
        "levels": (500, _levels),
        "iterations": (300, lambda m: _fit(cohort(), m, effects="smooth")),
        "patients": (1_000, _patients),
    }
    print(markdown_header(["ten times the", "from", "time", "time grows", "memory grows"]))
    for name, (size, make) in axes.items():
        calls = [make(size), make(10 * size)]
        calls[0]()  # The warm-up.
        (before, after), (less, more) = map(median_seconds, calls), map(peak_megabytes, calls)
        cells = [f"{size:,}", duration(before), f"{after / before:.1f}×", f"{more / less:.1f}×"]
        print(markdown_row([name, *cells]), flush=True)


def methylation():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500, 450_000))
    mu = expit(X[:, :6] @ [0.5, -0.4, 0.3, -0.3, 0.2, -0.2])
    fit = partial(BetaBoostLSS(n_jobs=2).fit, X, rng.beta(20 * mu, 20 * (1 - mu)))
    seconds, share = median_seconds(fit), peak_megabytes(fit) / (X.nbytes / 2**20)
    print(f"500 × 450,000, stopping, two threads: {duration(seconds)}, {share:.2f} copies of X")


def cores():
    print(markdown_header(["one fit", "one thread", "two threads", "gain"]))
    fits = {
        "`tall`, 300 iterations": partial(_fit, tall(), 300, effects="smooth"),
        "500 × 100,000, 300 iterations": partial(_fit, wide(0, 500, 100_000), 300),
        "`cohort` at 20,000 rows, stopping": partial(
            _fit, cohort(0, 20_000), "cv", effects="smooth"
        ),
    }
    for name, make in fits.items():
        make(n_jobs=2)()  # The warm-up.
        one, two = (median_seconds(make(n_jobs=n_jobs), budget=4) for n_jobs in (1, 2))
        print(markdown_row([name, duration(one), duration(two), f"{one / two:.2f}×"]), flush=True)


def start():
    with tempfile.TemporaryDirectory() as cache:
        for name in ("The first process, which compiles", "A later process"):
            began, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", FIRST_FIT], env=environment, check=True)
            print(f"{name}, imports and fits `small` in {duration(time.perf_counter() - began)}")


def main():
    parts = {part.__name__: part for part in (growth, methylation, cores, start)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    for name in parser.parse_args().names or parts:
        parts[name]()
        print(flush=True)


if __name__ == "__main__":
    main()
