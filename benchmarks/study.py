"""A bootstrap study of the size of Mayr et al. (2018), on the simulated cohort.

    python -m benchmarks.study [--replicates N] [--speed-up-replicates N] [--no-r]

Needs Linux and psutil, and for the comparison with R what ``benchmarks.speed`` needs.
"""

import argparse
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
from threadpoolctl import threadpool_limits

from benchmarks.speed import WORKLOADS
from benchmarks.table import markdown_header, markdown_row
from benchmarks.timing import use_one_core
from benchmarks.workloads import cohort
from betaboost import BetaBoostLSS, bootstrap_selection

WORKERS = 2


def timed_study(X, y, n_resamples, n_jobs):
    start = time.perf_counter()
    estimator = BetaBoostLSS(effects="smooth")
    result = bootstrap_selection(estimator, X, y, n_resamples=n_resamples, n_jobs=n_jobs)
    return result, time.perf_counter() - start


def peak_tree_megabytes(finished):
    """Resident memory of this process and its workers, with shared pages counted once."""
    root, peak = psutil.Process(), 0
    while not finished.wait(1):
        with suppress(psutil.NoSuchProcess):
            tree = [root, *root.children(recursive=True)]
            peak = max(peak, sum(process.memory_full_info().pss for process in tree))
    return peak / 2**20


def print_rates(rates, truth):
    print(markdown_header(["selection rate", "true: mean", "lowest", "noise: mean", "highest"]))
    for parameter, column in rates.items():
        terms = truth[f"{parameter}_terms"]
        true, noise = column[terms], column.drop(terms)
        shares = (true.mean(), true.min(), noise.mean(), noise.max())
        print(markdown_row([parameter, *(f"{share:.3f}" for share in shares)]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=1000, help="bootstrap resamples")
    parser.add_argument("--speed-up-replicates", type=int, default=80)
    parser.add_argument("--no-r", action="store_true", help="leave out the comparison with R")
    arguments = parser.parse_args()
    count, few = arguments.replicates, arguments.speed_up_replicates

    frame = cohort()
    truth, frame.attrs = frame.attrs, {}  # pandas would copy the truth at every operation
    X, y = frame.drop(columns="y"), frame["y"]
    timed_study(X, y, 1, 1)  # fills the compile cache; starting the workers is still timed

    finished = threading.Event()
    with ThreadPoolExecutor(1) as watcher:
        peak = watcher.submit(peak_tree_megabytes, finished)
        try:
            result, seconds = timed_study(X, y, count, WORKERS)
        finally:
            finished.set()
    print_rates(result.selection_rates, truth)

    print("\n" + markdown_header(["measure", "value"]))
    print(markdown_row([f"{count:,} resamples on {WORKERS} workers", f"{seconds:.0f} s"]))
    print(markdown_row(["failed resamples", str(len(result.failures))]))
    print(markdown_row(["peak memory of all processes", f"{peak.result():,.0f} MB"]))
    with threadpool_limits(1):
        one, two = (timed_study(X, y, few, n_jobs)[1] for n_jobs in (1, WORKERS))
    print(markdown_row([f"speed-up over one worker, {few} resamples", f"{one / two:.2f}"]))
    if not arguments.no_r:
        use_one_core()
        _, r_seconds, note = WORKLOADS["cohort_lss_resample"]()
        print(markdown_row([f"one resample in R ({note})", f"{r_seconds:.0f} s"]))
        ratio = r_seconds * count / WORKERS / seconds
        print(markdown_row([f"R's time on {WORKERS} cores, scaled, over ours", f"{ratio:.0f}"]))


if __name__ == "__main__":
    main()
