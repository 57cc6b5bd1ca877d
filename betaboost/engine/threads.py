"""Threads within one boosting run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numba
from joblib import effective_n_jobs

# Numba's built-in thread pool aborts the process if two Python threads enter it at once.
_POOL = threading.Lock()


def count_threads(n_jobs: int | None) -> int:
    """Within Numba's limit, which joblib lowers inside its workers so that nesting is safe."""
    limit: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return 1 if n_jobs is None else min(effective_n_jobs(n_jobs), limit)


@contextmanager
def numba_threads(count: int) -> Iterator[int | None]:
    """The loop's `threads` argument."""
    if count == 1:
        yield None
        return
    with _POOL:
        before = numba.get_num_threads()
        numba.set_num_threads(count)
        try:
            yield count
        finally:
            numba.set_num_threads(before)
