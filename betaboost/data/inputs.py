"""Outcomes, weights and groups, checked against the table that they belong to."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from betaboost.data.table import Table, least_numeric, name_of
from betaboost.data.variables import Variable


def read_outcome(y: Any, written: Variable | None, table: Table) -> tuple[np.ndarray, str]:
    """The outcome as finite floats, and what to call it in a message."""
    name = name_of(y) if y is not None or written is None else written.label
    title = f"The outcome {name!r}" if name else "The outcome y"
    if y is None:
        if written is None:
            raise ValueError(
                "This call requires y to be passed, but the target y is None. Pass y, or name the "
                'outcome in the formula, as in "score ~ age".'
            )
        for column in written.columns:
            table.require(column)
        y = written.numbers(table)
    values = _numbers(y, title, table.n_rows, warn=True)
    if not np.isfinite(values).all():
        problem = "missing (NaN)" if np.isnan(values).any() else "infinite"
        count = np.isnan(values).sum() or np.isinf(values).sum()
        raise ValueError(
            f"{title} is {problem} in {count} of {len(values)} rows. Drop those rows, for "
            "instance with data.dropna(subset=...), or correct them."
        )
    return values, title


def outcome_columns(y: Any, values: np.ndarray, written: Variable | None, table: Table) -> set[str]:
    """Columns that would leak the outcome: the formula's, and the one that `y` was made from."""
    columns, name = set(written.columns if written else ()), name_of(y)
    if name and name in table and table.is_numeric(name):
        own = table.numbers(name)
        if (
            np.ptp(own) > 0
            and np.ptp(values) > 0
            and abs(np.corrcoef(own, values)[0, 1]) > 1 - 1e-9
        ):
            columns.add(name)
    return columns


def copies_of(values: np.ndarray, table: Table, among: Collection[str]) -> set[str]:
    """The columns that equal the outcome, under whatever name."""
    inner = (values > values.min()) & (values < values.max())  # Few other columns hold its value.
    row = int(inner.argmax())
    names = table.numeric_at(row, values[row], among) if inner.any() else []
    return {name for name in names if np.allclose(table.numbers(name), values, 1e-6, 0)}


def named_columns(*arguments: Any) -> set[str]:
    return {argument for argument in arguments if isinstance(argument, str)}


def read_weights(sample_weight: Any, table: Table) -> np.ndarray:
    n_rows = table.n_rows
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, str):
        table.require(sample_weight)
        sample_weight = table.numbers(sample_weight)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = _numbers(sample_weight, "sample_weight", n_rows)
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        raise ValueError(
            f"sample_weight is negative, missing or infinite in {bad.sum()} rows, first in row "
            f"{bad.argmax()}. Use weights of 0 or more; 0 leaves a row out."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. Give some rows a positive weight.")
    return weights


def check_counts(weights: np.ndarray) -> None:
    fractional = weights != np.rint(weights)
    if fractional.any():
        raise ValueError(
            f'Under weight_kind="counts", sample_weight must be whole, but {fractional.sum()} rows '
            f'are not, such as {weights[fractional][0]:g}. Use weight_kind="sampling".'
        )


def read_groups(groups: Any, table: Table, title: str = "groups") -> np.ndarray:
    """Codes from 0 on, in the order of the sorted groups."""
    if isinstance(groups, str):
        table.require(groups)
        groups = table.series(groups)
    codes, _ = pd.factorize(_vector(groups, title, table.n_rows), sort=True)
    if (codes < 0).any():
        raise ValueError(
            f"{title} is missing in {(codes < 0).sum()} rows. Fill in their {title}, or give each "
            "an identifier of its own."
        )
    return codes


def _vector(values: Any, title: str, n_rows: int, warn: bool = False) -> np.ndarray:
    array = np.asarray(values)
    if np.ma.is_masked(values):
        array = values.astype(float).filled(np.nan)
    if array.ndim == 2 and array.shape[1] == 1:
        array = column_or_1d(array, warn=warn)
    if array.shape != (n_rows,):
        raise ValueError(
            f"{title} has the shape {array.shape}, but X has {n_rows} rows. Pass one value per row."
        )
    return array


def _numbers(values: Any, title: str, n_rows: int, warn: bool = False) -> np.ndarray:
    array = _vector(values, title, n_rows, warn)
    if array.dtype.kind in "fiub":
        return array.astype(float)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported. {title} must hold real numbers.")
    present = ~pd.isna(array)
    text = [value for value in array[present].tolist() if not hasattr(value, "__float__")]
    if text or array.dtype.kind in "mM":
        example = least_numeric(text) if text else array[0]
        raise ValueError(
            f"{title} holds text or dates, such as {example!r}, and must be numeric. Clean it and "
            "convert it with pandas.to_numeric, or read the file with decimal= or na_values=."
        )
    return np.where(present, array, np.nan).astype(float)
