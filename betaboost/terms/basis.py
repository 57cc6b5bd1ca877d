"""What every fitted term can do, and the choice of learners that it offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from betaboost.data.table import Table
from betaboost.terms.keys import Key, key_name


class Style(NamedTuple):
    """Balanced learners have one degree of freedom each; the others are mboost's."""

    balanced: bool
    #: mboost gives each learner a constant of its own if any term is a spline.
    with_constant: bool


class Basis(ABC):
    """The columns of one term, or of a run of plain numeric terms. It holds no training rows."""

    @property
    @abstractmethod
    def labels(self) -> Sequence[str]:
        """One per term. If there are several, each has one coefficient."""

    @abstractmethod
    def sources(self, term: int) -> tuple[str, ...]:
        """The input columns that a term reads."""

    def features(self, term: int) -> tuple[str, ...]:
        """What selecting a term says to matter: its columns, or that one of them is missing."""
        return self.sources(term)

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of coefficients."""

    @abstractmethod
    def columns(self, table: Table) -> np.ndarray:
        """Coefficients by rows. A row with a missing value holds each column's average."""

    def leading_columns(self, table: Table, count: int) -> tuple[np.ndarray, np.ndarray]:
        """`columns`, but of a spline only its trends and so many of its smoothest bends.

        With them comes each one's roughness: 0, or for a bend its number from 1 on.
        """
        return self.columns(table), np.zeros(self.size)

    def effect(self, table: Table, coefficients: np.ndarray) -> np.ndarray:
        """The contribution to the predictor."""
        return coefficients @ self.columns(table)

    def effects(self, table: Table, coefficients: np.ndarray) -> np.ndarray:
        """The contribution of each term, one to a row."""
        return self.effect(table, coefficients)[None]

    def intercept_shift(self) -> np.ndarray:
        """Per unit of each coefficient, how far the learners' fit lies above `effect`."""
        return np.zeros(self.size)

    def reported(self, coefficients: np.ndarray) -> np.ndarray:
        """The coefficients that mean something to a reader."""
        return np.empty(0)

    @property
    def keys(self) -> list[Key]:
        """What the reported coefficients stand for, unless they are plain columns."""
        return []

    @property
    def coefficient_names(self) -> Sequence[str]:
        return list(map(key_name, self.keys))

    def clamped(self, table: Table, coefficients: np.ndarray) -> "Basis":
        """The same on this table, but level beyond its range if it has been selected."""
        return self

    def pruned(self, coefficients: np.ndarray) -> tuple["Basis", np.ndarray]:
        """The same effect, without the terms that were never selected."""
        return self, coefficients


def first_coefficients(bases: Iterable[Basis]) -> list[int]:
    """Where each basis's coefficients begin among all of theirs, and then their number."""
    return list(accumulate((basis.size for basis in bases), initial=0))


def first_terms(bases: Iterable[Basis]) -> list[int]:
    """The same for their terms."""
    return list(accumulate((len(basis.labels) for basis in bases), initial=0))


def average_row(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of each column, over the rows that have no missing value."""
    if not np.isnan(sums := columns @ weights).any():
        return sums / weights.sum()
    complete = ~np.isnan(columns).any(axis=0)
    return columns[:, complete] @ weights[complete] / (weights[complete].sum() or 1.0)


def fill_missing(columns: np.ndarray, average: np.ndarray) -> np.ndarray:
    missing = np.isnan(columns)
    return np.where(missing.any(axis=0), average[:, None], columns) if missing.any() else columns


def row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Every column of `left` times every column of `right`, the latter varying fastest."""
    return (left[:, None] * right).reshape(-1, left.shape[1])
