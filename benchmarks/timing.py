"""Time and memory of one call."""

import os
import statistics
import time
import tracemalloc

from threadpoolctl import threadpool_limits


def use_one_core():
    """Child processes inherit the pinning, so R runs on the same core."""
    threadpool_limits(1)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def median_seconds(run, budget=2):
    """The same rule as ``r/timing.R``: the median of as many runs as start within the budget."""
    times = []
    while sum(times) < budget:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_megabytes(run):
    """Peak allocations during the call. Unlike resident size, reused pages cannot hide them."""
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()
