"""Base learners as their terms describe them. `design.py` packs them for the kernels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


def varies(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Whether columns with these extremes span more than rounding errors."""
    return high / 2 - low / 2 > np.maximum(1e-14 * np.abs(high), 1e-290)


@dataclass(frozen=True, kw_only=True)
class Learners:
    #: Whether a fit includes a constant, as mboost's blocks do. Otherwise it is centred.
    with_constant: bool = False
    #: Row j turns the j-th coefficient into the term's coefficients. `None` is the identity.
    transform: np.ndarray | None = None


@dataclass(frozen=True, kw_only=True)
class Lines(Learners):
    """Columns that are each a learner of their own. They are read a slice at a time."""

    count: int
    read: Callable[[slice], np.ndarray]
    #: 1 or -1 keeps each summed coefficient on that side of zero.
    sign: int = 0

    @classmethod
    def of(
        cls, values: np.ndarray, transform: np.ndarray, with_constant: bool, sign: int = 0
    ) -> "Lines":
        return cls(
            count=len(values),
            read=values.__getitem__,
            transform=transform,
            with_constant=with_constant,
            sign=sign,
        )


@dataclass(frozen=True, kw_only=True)
class Block(Learners):
    """One learner of several columns, with a ridge penalty that leaves it `df` degrees of freedom.

    The first `n_unpenalised` columns are fitted freely if the block has a constant, and projected
    out of the others if not. `df` counts neither them nor the constant.
    """

    size: int
    df: float
    n_unpenalised: int = 0


@dataclass(frozen=True, kw_only=True)
class Levels(Block):
    """One indicator per level. Rows with the code `size` are missing and get the average."""

    cells: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Pieces(Block):
    """Piecewise cubics: column j of a row is Σ_d polynomials[cell, d, j] position^d."""

    cells: np.ndarray
    positions: np.ndarray
    polynomials: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Dense(Block):
    """Columns without structure, one to a row of `values`."""

    values: np.ndarray
