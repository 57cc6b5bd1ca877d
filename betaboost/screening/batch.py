"""The outcomes of a screen, read a batch at a time. A bad one gets a reason, and stops nothing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from betaboost.data.table import Table, as_frame_or_array
from betaboost.estimators.config import Config
from betaboost.families.links import LINKS

_EDGE = 1e-9


class Batch(NamedTuple):
    """M outcomes, as their family reads them. A row without weight repeats another."""

    y: np.ndarray  # (M, n), or (M, n, 2)
    points: np.ndarray  # (M, n) A value on the unit scale for each.
    weights: np.ndarray  # (M, n) 0 or 1.
    n_rows: np.ndarray  # (M,) Those with weight.
    reasons: np.ndarray  # (M,) Why each cannot be fitted, or "".


def read_parts(Y: Any, columns: Sequence[str], table: Table) -> list[pd.DataFrame]:
    """A table for each of the `columns` that one outcome has. Nothing is copied."""
    is_pair = isinstance(Y, tuple | list) and len(Y) == 2 and all(map(_is_table, Y))
    if is_pair != (len(columns) == 2):
        remedy = "one table, or set outcome= to match" if is_pair else "a pair of tables"
        raise ValueError(f"This estimator's outcome has the parts {columns}. Pass Y as {remedy}.")
    parts, n_rows = list(Y) if is_pair else [Y], table.n_rows
    shapes = list(map(np.shape, parts))
    if len(set(shapes)) > 1 or len(shapes[0]) != 2 or shapes[0][0] != n_rows or 0 in shapes[0]:
        raise ValueError(
            f"Y has the shape {' and '.join(map(str, shapes))}, but X has {n_rows} rows. Give Y a "
            "row for each of those and a column for each outcome; transpose it if it has the "
            "outcomes in rows."
        )
    frames = [pd.DataFrame(as_frame_or_array(own), copy=False) for own in parts]
    _check_order("The two tables of Y have their columns", frames[0].columns, frames[-1].columns)
    for own in parts if table.index is not None else ():
        if isinstance(own, pd.DataFrame):
            _check_order("X and Y have their rows", table.index, own.index)
    return frames


def _check_order(subject: str, first: pd.Index, second: pd.Index) -> None:
    """They are matched by position, which the same names in another order would belie."""
    if first.dtype.kind not in "iu" and not first.equals(second) and set(first) == set(second):
        raise ValueError(f"{subject} in different orders. Align them, as with .loc.")


def _is_table(value: Any) -> bool:
    return len(np.shape(value)) == 2


def read_batch(config: Config, parts: Sequence[pd.DataFrame], rows: np.ndarray) -> Batch:
    family, reasons = config.family, np.array([""] * parts[0].shape[1], object)
    values = np.stack([_numbers(part, reasons).take(rows, axis=1) for part in parts], axis=-1)
    present = ~np.isnan(values).any(axis=-1)
    _fill_gaps(values, present)
    values = values if len(parts) > 1 else values[..., 0]
    y, spans = np.full(values.shape, 0.5), [(0, len(values))]
    for start, stop in spans:  # All at once, or else in halves, down to the outcomes at fault.
        try:
            y[start:stop] = _read(config, values[start:stop])
        except ValueError as error:
            if (middle := (start + stop) // 2) > start:
                spans += [(start, middle), (middle, stop)]
            else:
                reasons[start] = reasons[start] or str(error)
    present &= family.informs(y) & (reasons == "")[:, None]
    reasons[(reasons == "") & ~present.any(axis=1)] = "The outcome says nothing in any row."
    _fill_gaps(y, present)
    return Batch(y, family.points(y), 1.0 * present, present.sum(axis=1), reasons)


def link_stretch(config: Config, batch: Batch) -> np.ndarray:
    """The link's derivative at each outcome's average."""
    totals = np.vecdot(batch.points, batch.weights)
    mean = np.clip(totals / batch.n_rows.clip(min=1), _EDGE, 1 - _EDGE)
    step, link = 1e-3 * mean * (1 - mean), LINKS[config.link].of_mean
    return (link(mean + step) - link(mean)) / step


def _fill_gaps(values: np.ndarray, present: np.ndarray) -> None:
    """With each outcome's first row that is present."""
    outcomes, gaps = np.nonzero(~present)
    values[outcomes, gaps] = values[outcomes, present.argmax(axis=1)[outcomes]]


def _read(config: Config, values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError("The outcome is empty in every row, or infinite. Check its column.")
    end_to_end = values.reshape(-1, *values.shape[2:])
    return config.family.read(end_to_end, config.scale, "The outcome").reshape(values.shape)


def _numbers(frame: pd.DataFrame, reasons: np.ndarray) -> np.ndarray:
    """An outcome to a row."""
    if all(dtype.kind in "fiu" for dtype in set(frame.dtypes)):
        return frame.to_numpy(float).T
    values = np.full(frame.shape[::-1], np.nan)
    for j, (name, column) in enumerate(frame.items()):
        try:
            values[j] = Table(column.to_frame(), [str(name)]).numbers(str(name))
        except (ValueError, TypeError) as error:
            reasons[j] = str(error)
    return values
