"""One column of a table, read as numbers or as categories."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
_TIMES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}


@dataclass(frozen=True, eq=False)
class Categories:
    codes: np.ndarray  # -1 where missing.
    values: list[Any]  # Those that occur, sorted or in their declared order.
    ordered: bool = False
    declared: bool = False  # By its dtype, rather than guessed from text.

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(level_label, self.values))


def level_label(value: Any) -> str:
    """The text that levels are matched by: 2 and 2.0 are one level."""
    if isinstance(value, tuple):
        return "/".join(map(level_label, value))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def fold(label: str) -> str:
    return unicodedata.normalize("NFKC", label).strip().casefold()


def least_numeric(text: Sequence[Any]) -> Any:
    """The value to quote in a message: the first that does not read as a number, if any."""
    return text[np.isnan(pd.to_numeric([str(value) for value in text], errors="coerce")).argmax()]


def read_column(name: str, series: pd.Series) -> np.ndarray | Categories:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return categorise(series)
    kind = "floating"
    if series.dtype.kind not in "fiu":
        series = series.mask(series.isna()) if series.dtype == object else series
        kind = pd.api.types.infer_dtype(series)
    if kind in _TIMES:
        raise ValueError(
            f"Column {name!r} holds dates or durations, which have no unit of their own. Convert "
            "it to a number, such as years since the first visit, or drop it."
        )
    if kind == "complex":
        raise ValueError(f"Complex data not supported: take the real part of column {name!r}.")
    if kind in _NUMBERS:
        values = series.to_numpy(float)
        if np.isinf(values).any():
            raise ValueError(
                f"Column {name!r} holds infinity in {np.isinf(values).sum()} rows. Replace it "
                "with a finite value, or with NaN if the value is unknown."
            )
        return values
    if kind.startswith("mixed"):
        for value in series.dropna():
            if not isinstance(value, str | Number | np.bool_):
                raise TypeError(
                    f"Column {name!r} holds a {type(value).__name__}, but each argument must be "
                    "a string or a number. Convert the column, or drop it."
                )
        series = series.map(level_label, na_action="ignore")
    return categorise(series)


def categorise(series: pd.Series) -> Categories:
    """The values that occur, as builtins. Blank text is missing."""
    declared, ordered = isinstance(series.dtype, pd.CategoricalDtype), False
    if declared:
        codes, uniques, ordered = series.array.codes, series.dtype.categories, series.dtype.ordered
    else:
        codes, uniques = pd.factorize(series, sort=True)
    values = [v if isinstance(v, str | int | float) else str(v) for v in uniques.tolist()]
    codes = codes.astype(np.intp)
    used = np.bincount(codes + 1, minlength=len(values) + 1)[1:] > 0
    used &= np.array([not isinstance(v, str) or bool(v.strip()) for v in values], bool)
    if not used.all():
        codes = np.append(np.where(used, used.cumsum() - 1, -1), -1)[codes]
        values = [value for value, keep in zip(values, used, strict=True) if keep]
    return Categories(codes, values, bool(ordered), declared)
