"""Many refits, spread over whatever workers joblib is configured with."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from betaboost.data.table import Table
from betaboost.selection.folds import units_of

Result = TypeVar("Result")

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
    bar = (title, "resamples", len(seeds), size)
    results = run_batches(_run_seeds, batches, (task, *shared), n_jobs, *bar)
    return [result for batch in results for result in batch]


def _run_seeds(seeds: list[int], task: Callable[..., Result], *shared: Any) -> list[Result]:
    return [task(seed, *shared) for seed in seeds]


def run_batches(
    task: Callable[..., Result],
    batches: Iterable[Any],
    shared: tuple[Any, ...],
    n_jobs: int | None,
    title: str | None,
    unit: str,
    total: int,
    size: int,
) -> list[Result]:
    """`task(batch, *shared)` for each batch of `size` units, with a progress bar if it has a title.

    `shared` travels once per batch at most: joblib maps large arrays into its worker processes,
    and scatters them once over a Dask cluster.
    """
    with tqdm(desc=title, total=total, unit=f" {unit}", disable=title is None) as bar:

        class Reporting(Parallel):  # Not every backend can yield its results as they come.
            def print_progress(self) -> None:
                bar.update(min(self.n_completed_tasks * size, total) - bar.n)

        return Reporting(n_jobs, batch_size=1)(delayed(task)(own, *shared) for own in batches)
