"""Outcomes, weights and groups, checked against the table that they belong to."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from betaboost.data.columns import least_numeric
from betaboost.data.table import Table, names_of
from betaboost.data.variables import Variable

_MOST_ROWS_NAMED = 5


def name_rows(rows: np.ndarray) -> str:
    """For a message: how many rows a mask has, and the first ones' positions."""
    rows = np.asarray(rows.reshape(len(rows), -1).any(axis=1))
    first, count = np.flatnonzero(rows)[:_MOST_ROWS_NAMED].tolist(), int(rows.sum())
    positions = ", ".join(map(str, first)) + ", ..." * (count > len(first))
    return f"{count} of {len(rows)} rows (at position{'s' * (count > 1)} {positions})"


def read_outcome(
    y: Any, written: Sequence[Variable], table: Table, parts: Sequence[str]
) -> tuple[np.ndarray, str]:
    """The outcome as finite floats, and what to call it in a message.

    `parts` says what its columns hold. With one, the result is a vector.
    """
    names = names_of(y) if y is not None else [variable.label for variable in written]
    title = f"The outcome {' + '.join(map(repr, names)) if any(names) else 'y'}"
    if y is None and not written:
        raise ValueError(
            "This call requires y to be passed, but the target y is None. Pass y, or name the "
            'outcome in the formula, as in "score ~ age".'
        )
    if y is None:
        for column in (name for variable in written for name in variable.columns):
            table.require(column)
        y = np.transpose([variable.numbers(table) for variable in written])
        y = y if len(written) > 1 else y[:, 0]
    values = _numbers(_in_parts(y, title, parts), title, table.n_rows, len(parts), warn=True)
    if not np.isfinite(values).all():
        gaps = np.isnan(values)
        problem, bad = ("missing (NaN)", gaps) if gaps.any() else ("infinite", np.isinf(values))
        raise ValueError(
            f"{title} is {problem} in {name_rows(bad)}. Drop those rows, for instance with "
            "data.dropna(subset=...), or correct them. A value under a detection limit is an "
            'interval from the bound to it, for outcome="interval".'
        )
    return values, title


def _in_parts(y: Any, title: str, parts: Sequence[str]) -> Any:
    y = y if np.ma.isMaskedArray(y) else np.asarray(y)
    count = y.shape[1] if y.ndim == 2 else 1
    if count != len(parts) > 1:
        raise ValueError(
            f"{title} has {count} column{'s' * (count > 1)}, but needs two: {' and '.join(parts)}."
            f' Pass y with those columns, or write "{" + ".join(parts)} ~ ..." with their names.'
        )
    if count == 2 > len(parts):
        raise ValueError(
            f'{title} has two columns. Pass outcome="interval" for a low and a high end, or '
            'outcome="counts" for successes and trials. Otherwise give one value per row.'
        )
    return y


def outcome_columns(y: Any, values: np.ndarray, table: Table) -> set[str]:
    """Those of the table that `y` was made from."""

    def is_source(name: str, own: np.ndarray) -> bool:
        if not (name in table and table.is_numeric(name)):
            return False
        column = table.numbers(name)
        vary = np.ptp(column) > 0 and np.ptp(own) > 0
        return bool(vary and abs(np.corrcoef(column, own)[0, 1]) > 1 - 1e-9)

    pairs = zip(names_of(y), values.reshape(len(values), -1).T, strict=False)
    return {name for name, own in pairs if name and is_source(name, own)}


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


def _vector(values: Any, title: str, n_rows: int, width: int = 1, warn: bool = False) -> np.ndarray:
    array = np.asarray(values)
    if np.ma.is_masked(values):
        array = values.astype(float).filled(np.nan)
    if array.ndim == 2 and array.shape[1] == 1:
        array = column_or_1d(array, warn=warn)
    if array.shape != ((n_rows, width) if width > 1 else (n_rows,)):
        raise ValueError(
            f"{title} has the shape {array.shape}, but X has {n_rows} rows. Pass one value per row."
        )
    return array


def _numbers(
    values: Any, title: str, n_rows: int, width: int = 1, warn: bool = False
) -> np.ndarray:
    array = _vector(values, title, n_rows, width, warn)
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
