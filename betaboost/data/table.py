"""One view of arrays, pandas frames and polars frames: columns by name, rows by position."""

import copy
import difflib
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import compress
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.utils import check_array

from betaboost.data.columns import Categories, categorise, fold, least_numeric, read_column

_FEW_COLUMNS = 8  # Up to so many are read sooner one by one than by slicing a frame.


def is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or nw.dependencies.is_into_dataframe(X)


def as_frame_or_array(X: Any) -> pd.DataFrame | np.ndarray:
    if not isinstance(X, pd.DataFrame) and is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        if frame.implementation.is_polars():  # Its own `to_pandas` would need pyarrow.
            X = pd.DataFrame({series.name: _values(series) for series in frame.iter_columns()})
        else:
            X = frame.to_pandas()
    if isinstance(X, pd.DataFrame):
        if X.empty:
            raise ValueError(f"X has the shape {X.shape}. Pass at least one row and one column.")
        return pd.DataFrame(X, copy=False)  # Without `attrs`, which each access would copy.
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)  # Keeps the numbers of mixed rows as numbers.
    if np.ma.is_masked(X):
        X = X.astype(float).filled(np.nan)
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def _values(series: nw.Series[Any]) -> Any:
    dtype = series.dtype
    if isinstance(dtype, nw.Enum):
        return pd.Categorical(series.to_numpy(), dtype.categories)
    if isinstance(dtype, nw.Categorical):
        return pd.Categorical(series.to_numpy())
    return series.to_list() if dtype.is_nested() else series.to_numpy()


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Of an array or any frame, in its own kind."""
    if isinstance(X, pd.DataFrame) or not is_frame(X):
        return as_frame_or_array(X).take(rows, axis=0)
    return nw.from_native(X, eager_only=True)[rows].to_native()


def names_of(values: Any) -> list[str | None]:
    """The name of a series, or those of a frame's columns."""
    names = [getattr(values, "name", None)]
    if len(getattr(values, "shape", ())) == 2:
        names = nw.from_native(values).columns if is_frame(values) else [None] * values.shape[1]
    return [name if isinstance(name, str) and name else None for name in names]


class Table:
    """Reads columns on demand, and never copies or changes the whole input."""

    def __init__(self, X: Any, names: Sequence[str] | None = None) -> None:
        """`names` replaces the input's own names."""
        data = as_frame_or_array(X)
        self.n_rows, n_columns = data.shape
        self.has_names = self._by_label = self.has_any_name = False
        #: What labels the rows of a result.
        self.index = X.index if isinstance(X, pd.DataFrame) else None
        if isinstance(data, pd.DataFrame):
            own = data.columns.tolist()
            self.has_names = all(isinstance(name, str) for name in own)
            self.has_any_name = any(isinstance(name, str) for name in own)
            self._by_label = self.has_names and names in (None, own)
            names = names or (own if self.has_names else [str(name) for name in own])
        self.names = list(names or [f"x{j}" for j in range(n_columns)])
        self._positions = dict(zip(self.names, range(len(self.names)), strict=True))
        if len(self._positions) < len(self.names):
            name = Counter(self.names).most_common(1)[0][0]
            raise ValueError(f"X has more than one column named {name!r}. Rename or drop one.")
        if isinstance(data, np.ndarray) and data.dtype.kind not in "fiub":
            data = pd.DataFrame(data, copy=False)
        self.data = data
        if isinstance(data, pd.DataFrame):
            self._is_number = [dtype.kind in "fiu" for dtype in data.dtypes.to_numpy()]
        else:
            self._is_number = [True] * n_columns
        self._columns: dict[str, np.ndarray | Categories] = {}
        self._as_factors: dict[str, Categories] = {}  # Of numeric columns.
        self._warned: set[str] = set()
        self.quiet = False  # Whether `warn_once` is silent.

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def require(self, name: str) -> None:
        if name not in self:
            names = {fold(own): own for own in self.names[:10_000]}
            close = [names[match] for match in difflib.get_close_matches(fold(name), names, 1)]
            hint = (
                f"Did you mean {close[0]!r}?" if close else f"Its columns begin {self.names[:8]}."
            )
            raise ValueError(f"X has no column {name!r}. {hint} Unusual names go in backticks.")

    def take(self, rows: np.ndarray) -> "Table":
        taken = Table(self.data.take(rows, axis=0), self.names)
        taken.quiet = self.quiet
        return taken

    def select(self, names: Sequence[str]) -> "Table":
        if len(names) == len(self.names):
            return self
        return Table(self.data.take([self._positions[name] for name in names], axis=1), names)

    def assigned(self, name: str, values: Any) -> "Table":
        """The same with other values in one column. The rest is neither copied nor read again."""
        frame = pd.DataFrame(self.data, copy=False).copy(deep=False)
        frame.isetitem(self._positions[name], values)
        other = copy.copy(self)
        other.data, other.quiet, other._is_number = frame, True, self._is_number.copy()
        other._is_number[self._positions[name]] = values.dtype.kind in "fiu"
        other._columns = {own: column for own, column in self._columns.items() if own != name}
        other._as_factors = {own: c for own, c in self._as_factors.items() if own != name}
        return other

    def series(self, name: str) -> pd.Series:
        position = self._positions[name]
        if isinstance(self.data, pd.DataFrame):
            # By label is three times as fast, where the name is the label.
            return self.data[name] if self._by_label else self.data.iloc[:, position]
        return pd.Series(self.data[:, position], name=name)

    def is_numeric(self, name: str) -> bool:
        return self._is_number[self._positions[name]] or isinstance(self._read(name), np.ndarray)

    def numbers(self, name: str) -> np.ndarray:
        """A column as floats, with NaN where it is missing."""
        column = self._read(name)
        if isinstance(column, Categories):
            text = [value for value in column.values if not isinstance(value, Number)]
            if text:
                raise ValueError(
                    f"Column {name!r} must hold numbers here, but it holds text such as "
                    f"{least_numeric(text)!r}. Clean it and convert it with pandas.to_numeric, or "
                    "read the file with decimal= or na_values=."
                )
            return np.array([*column.values, np.nan], float)[column.codes]
        return column

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        """Numeric columns, one to a row. It may be a view, and is not checked for infinity."""
        positions = list(map(self._positions.__getitem__, names))
        if not all(map(self._is_number.__getitem__, positions)):
            return np.array([self.numbers(name) for name in names])
        return _matrix(self.data, positions)

    def numeric_at(self, row: int, value: float, among: Collection[str]) -> list[str]:
        """Of these columns, the numeric ones that hold about this value in this row."""
        is_read = [n and name in among for name, n in zip(self.names, self._is_number, strict=True)]
        names = list(compress(self.names, is_read))
        if len(names) <= _FEW_COLUMNS:
            cells = np.array([self.numbers(name)[row] for name in names])
        else:
            one = self.data.take([row], axis=0)
            cells = _matrix(one, np.flatnonzero(is_read).tolist())[:, 0]
        return list(compress(names, np.abs(cells - value) <= 1e-6 * abs(value)))

    def preload(self, names: Sequence[str]) -> None:
        """Read the numeric columns among these at once, which is far quicker than one by one."""
        numeric = [
            n for n in names if self._is_number[self._positions[n]] and n not in self._columns
        ]
        if numeric:
            columns = zip(numeric, np.ascontiguousarray(self.matrix(numeric)), strict=True)
            self._columns |= {name: x for name, x in columns if not np.isinf(x).any()}

    def categories(self, name: str) -> Categories:
        column = self._read(name)
        if isinstance(column, Categories):
            return column
        if name not in self._as_factors:
            self._as_factors[name] = categorise(self.series(name))
        return self._as_factors[name]

    def combinations(self, outer: str, inner: str) -> Categories:
        """The pairs of values that occur."""
        a, b = self.categories(outer), self.categories(inner)
        seen, codes = (a.codes >= 0) & (b.codes >= 0), np.full(self.n_rows, -1)
        codes[seen], keys = pd.factorize((a.codes * len(b.values) + b.codes)[seen], sort=True)
        pairs = (divmod(key, len(b.values)) for key in keys.tolist())
        return Categories(
            codes, [(a.values[i], b.values[j]) for i, j in pairs], False, a.declared or b.declared
        )

    def is_missing(self, name: str) -> np.ndarray:
        column = self._read(name)
        return column.codes < 0 if isinstance(column, Categories) else np.isnan(column)

    def gaps(self, names: Sequence[str]) -> np.ndarray:
        """`is_missing` for many columns, one to a row."""
        if all(map(self.is_numeric, names)):
            return np.isnan(self.matrix(names))
        return np.array([self.is_missing(name) for name in names])

    def warn_once(self, name: str, message: str) -> None:
        if name not in self._warned and not self.quiet:
            self._warned.add(name)
            warnings.warn(message, UserWarning, stacklevel=2)

    def _read(self, name: str) -> np.ndarray | Categories:
        if name not in self._columns:
            self._columns[name] = read_column(name, self.series(name))
        return self._columns[name]


def _matrix(data: pd.DataFrame | np.ndarray, positions: list[int]) -> np.ndarray:
    run = range(positions[0], positions[-1] + 1)
    contiguous = len(run) == len(positions) and positions == list(run)
    which = slice(run.start, run.stop) if contiguous else positions
    if isinstance(data, pd.DataFrame):
        return data.iloc[:, which].to_numpy(float).T
    return data[:, which].T.astype(float, copy=False)
