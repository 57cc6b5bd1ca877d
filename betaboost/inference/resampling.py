"""What the bootstrap and stability selection share: units, seeds and batches of refits."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.utils import check_random_state

from betaboost.data.table import Table
from betaboost.parallel import Bar, Result, run_batches
from betaboost.selection.folds import units_of

_LARGEST_BATCH = 10


def draw_seeds(random_state: Any, count: int) -> list[int]:
    """One per resample, so that no result depends on which worker ran it."""
    return check_random_state(random_state).randint(2**31 - 1, size=count).tolist()


def rows_of_people(
    weights: np.ndarray, weight_kind: str, groups: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each person's row, weight and resampling unit. A table of counts is expanded."""
    rows = np.arange(len(weights))
    if weight_kind == "counts":
        rows = rows.repeat(weights.astype(np.int64))
        weights = np.ones(len(rows))
    return rows, weights, units_of(None if groups is None else groups[rows], len(rows))


def settled_data(table: Table, columns: Sequence[str]) -> pd.DataFrame | np.ndarray:
    """The table with its text as categories, so that no subset is judged anew as ambiguous."""
    if isinstance(table.data, np.ndarray):
        return table.data
    frame = table.data.set_axis(table.names, axis=1)
    text = [name for name in columns if not table.is_numeric(name)]
    return frame.astype(dict.fromkeys(text, "category")) if text else frame


def run_resamples(
    task: Callable[..., Result],
    seeds: list[int],
    shared: tuple[Any, ...],
    n_jobs: int | None,
    title: str | None,
) -> list[Result]:
    """`task(seed, *shared)` for each seed."""
    size = int(np.clip(len(seeds) // (4 * effective_n_jobs(n_jobs)), 1, _LARGEST_BATCH))
    batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    bar = Bar(title, "resamples", len(seeds), size)
    results = run_batches(_run_seeds, batches, (task, *shared), n_jobs, bar)
    return [result for batch in results for result in batch]


def _run_seeds(seeds: list[int], task: Callable[..., Result], *shared: Any) -> list[Result]:
    return [task(seed, *shared) for seed in seeds]
