"""Columns and arithmetic on them. Expressions are plain trees; no user text is ever executed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from betaboost.data.columns import Categories, categorise
from betaboost.data.curves import natural_columns
from betaboost.data.table import Table
from betaboost.data.text import check_is_factor, check_spelling, labelled_numbers

#: A column's name, a number, or an operation followed by its arguments. A level, which only
#: a comparison can hold, is a tuple of one.
Tree = str | float | tuple[Any, ...]

FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "I": np.positive,
    "abs": np.abs,
    "cos": np.cos,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "sin": np.sin,
    "sqrt": np.sqrt,
    "tanh": np.tanh,
}
_COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_OPERATIONS: dict[str, Any] = FUNCTIONS | {
    **{symbol: lambda a, b, test=test: 1.0 * test(a, b) for symbol, test in _COMPARISONS.items()},
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
}


_MISSING, _NESTED = "missing", "nested"


def missing_label(name: str) -> str:
    return f"{name} is missing"


@dataclass(frozen=True)
class Variable:
    label: str = field(compare=False)
    tree: Tree
    #: Whether it is written inside C().
    categorical: bool = False
    #: Set by `coded`, for a factor: the levels seen in training.
    levels: tuple[str, ...] | None = None
    #: The level that `C()` asks to come first.
    reference: str | None = None
    #: Set by `clamped`: the range that its numbers are kept within.
    limits: tuple[float, float] | None = None
    #: For a forced curve: its degrees of freedom, and once it is fitted, its knots.
    df: int | None = None
    knots: tuple[float, ...] | None = None

    @classmethod
    def of_gaps(cls, *names: str) -> "Variable":
        """1 where any of these columns is empty, and 0 elsewhere."""
        return cls(missing_label(" or ".join(names)), (_MISSING, *names))

    @classmethod
    def of_nested(cls, outer: str, inner: str) -> "Variable":
        """The combinations of two columns' values, as groups."""
        return cls(f"{outer}/{inner}", (_NESTED, outer, inner))

    @property
    def is_nested(self) -> bool:
        return isinstance(self.tree, tuple) and self.tree[0] == _NESTED

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_columns(self.tree)))

    def is_factor(self, table: Table) -> bool:
        is_text = isinstance(self.tree, str) and not table.is_numeric(self.tree)
        return self.categorical or (is_text and not self.df)

    def numbers(self, table: Table) -> np.ndarray:
        values = self._values(table)
        return values.clip(*self.limits) if self.limits else values

    def clamped(self, table: Table) -> "Variable":
        """This variable, kept within the range that it has in this table."""
        if self.levels is not None:
            return self
        values = self.numbers(table)
        return replace(self, limits=(float(np.fmin.reduce(values)), float(np.fmax.reduce(values))))

    def _values(self, table: Table) -> np.ndarray:
        if isinstance(self.tree, str):
            return table.numbers(self.tree)
        missing = np.any([table.is_missing(name) for name in self.columns], axis=0)
        if isinstance(self.tree, tuple) and self.tree[0] == _MISSING:
            return missing.astype(float)
        with np.errstate(all="ignore"):
            values = np.asarray(_evaluate(self.tree, table))
        undefined = ~np.isfinite(values) & ~missing
        if undefined.any():
            raise ValueError(
                f"{self.label} is infinite or undefined in {undefined.sum()} rows, first in row "
                f"{undefined.argmax()}. Correct the values of {', '.join(self.columns)}, or use "
                "a function that suits them, such as log1p for values that can be 0."
            )
        return np.where(missing, np.nan, values)

    def categories(self, table: Table) -> Categories:
        if isinstance(self.tree, str):
            return table.categories(self.tree)
        if self.is_nested:
            return table.combinations(*self.columns)
        return categorise(pd.Series(self.numbers(table)))

    def coded(self, table: Table) -> "Variable":
        """This variable, with its levels if it is a factor."""
        for name, level in _compared_levels(self.tree):
            if level not in table.categories(name).labels:
                table.warn_once(name, f"{self.label} is constant. {_lacks(name, level, table)}")
        if not self.is_factor(table):
            return self
        column, name = self.categories(table), self.columns[0]
        declared, labels = self.categorical or column.declared, column.labels
        if not declared:
            check_is_factor(name, column)
        elif not self.categorical and (message := labelled_numbers(name, column)):
            table.warn_once(name, message)
        check_spelling(name, labels, declared)
        if self.reference is not None:
            if self.reference not in labels:
                raise ValueError(f"Cannot use {self.label}. {_lacks(name, self.reference, table)}")
            labels = (self.reference, *(label for label in labels if label != self.reference))
        return replace(self, levels=labels)

    def codes(self, table: Table) -> np.ndarray:
        """Each row's index into `levels`; -1 if it is missing or was not seen in training."""
        codes, unseen = self.match(table)
        if unseen:
            shown = ", ".join(map(repr, unseen[:5])) + (", ..." if len(unseen) > 5 else "")
            table.warn_once(
                self.columns[0],
                f"Column {self.columns[0]!r} has levels that training did not: {shown}. "
                "They get the average effect.",
            )
        return codes

    def match(self, table: Table) -> tuple[np.ndarray, list[str]]:
        """The codes, and the levels that were not seen in training."""
        column = self.categories(table)
        labels = column.labels
        if labels == self.levels:
            return column.codes, []
        known = dict(zip(self.levels or (), count()))
        if known.keys() <= {"False", "True"}:  # An array or a join may turn booleans into 0 and 1.
            known |= {str(int(label == "True")): code for label, code in known.items()}
        recoding = np.array([*(known.get(label, -1) for label in labels), -1])
        return recoding[column.codes], [label for label in labels if label not in known]

    def indicators(self, table: Table) -> np.ndarray:
        """A row per level or knot, or a numeric variable's own values; NaN where it is missing."""
        if self.knots is not None:
            return natural_columns(self.numbers(table), self.knots)
        if self.levels is None:
            return self.numbers(table)[None]
        codes = self.codes(table)
        return np.where(codes < 0, np.nan, codes == np.arange(len(self.levels))[:, None])


def _columns(tree: Tree) -> list[str]:
    if isinstance(tree, tuple):
        return [name for branch in tree[1:] for name in _columns(branch)]
    return [tree] if isinstance(tree, str) else []


def _compared_levels(tree: Tree) -> list[tuple[str, str]]:
    match tree:
        case ("==" | "!=", str(name), (str(level),)):
            return [(name, level)]
        case (_, *branches):
            return [pair for branch in branches for pair in _compared_levels(branch)]
    return []


def _lacks(name: str, level: str, table: Table) -> str:
    return (
        f"Column {name!r} has no level {level!r}. Choose from {table.categories(name).labels[:20]}."
    )


def _evaluate(tree: Tree, table: Table) -> np.ndarray | float:
    match tree:
        case ("==" | "!=" as symbol, str(name), (str(level),)):
            column = table.categories(name)
            code = column.labels.index(level) if level in column.labels else -2
            return _OPERATIONS[symbol](column.codes, code)
    if isinstance(tree, tuple):
        return _OPERATIONS[tree[0]](*(_evaluate(branch, table) for branch in tree[1:]))
    return table.numbers(tree) if isinstance(tree, str) else tree
