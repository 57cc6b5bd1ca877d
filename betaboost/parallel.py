"""Batches of work, spread over whatever workers joblib is configured with."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from joblib import Parallel, delayed
from tqdm.auto import tqdm

Result = TypeVar("Result")


class Bar(NamedTuple):
    title: str | None  # `None` hides it.
    unit: str
    total: int
    per_batch: int


def run_batches(
    task: Callable[..., Result],
    batches: Iterable[Any],
    shared: tuple[Any, ...],
    n_jobs: int | None,
    bar: Bar,
) -> list[Result]:
    """`task(batch, *shared)` for each batch.

    `shared` travels once per batch at most: joblib maps large arrays into its worker processes,
    and scatters them once over a Dask cluster.
    """
    with tqdm(desc=bar.title, total=bar.total, unit=f" {bar.unit}", disable=not bar.title) as shown:

        class Reporting(Parallel):  # Not every backend can yield its results as they come.
            def print_progress(self) -> None:
                shown.update(min(self.n_completed_tasks * bar.per_batch, bar.total) - shown.n)

        return Reporting(n_jobs, batch_size=1)(delayed(task)(own, *shared) for own in batches)
