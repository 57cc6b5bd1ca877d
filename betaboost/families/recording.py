"""How a family's outcomes are recorded. By default, each is one exact value."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from betaboost.data.scale import Scale

TRIALS = "trials"
#: Predictors on the link scale by parameter, and for counts the `TRIALS`. Each has a value per row.
Links = Mapping[str, np.ndarray]


class Recording:
    """It needs no fitted model. A leading axis of `y` may run over several outcomes."""

    #: What the outcome's columns hold. With one, `y` is a vector.
    columns: ClassVar[tuple[str, ...]] = ("value",)

    @classmethod
    def read(cls, values: np.ndarray, scale: Scale, title: str) -> np.ndarray:
        """`y`, from finite values as the user gave them."""
        return scale.to_unit(values, title)

    @staticmethod
    def ends(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each outcome can be, on the unit scale."""
        return y, y

    @classmethod
    def points(cls, y: np.ndarray) -> np.ndarray:
        """A value on the unit scale that stands for each outcome."""
        low, high = cls.ends(y)
        return low if low is high else (low + high) / 2

    @classmethod
    def informs(cls, y: np.ndarray) -> np.ndarray:
        low, high = cls.ends(y)
        return (low > 0) | (high < 1)

    @classmethod
    def weigh(cls, y: np.ndarray, weights: np.ndarray, title: str) -> np.ndarray:
        """A row that says nothing, such as one without trials, is left out."""
        if not (weights := weights * cls.informs(y)).any():
            raise ValueError(f"{title} says nothing in any row. Check its columns.")
        return weights

    @staticmethod
    def given(y: np.ndarray) -> Links:
        """The part of these outcomes that a distribution takes as known."""
        return {}

    @classmethod
    def read_given(cls, values: np.ndarray, title: str) -> Links:
        """The same from a column, for rows without an outcome."""
        return {}

    @staticmethod
    def outcome_name(labels: Sequence[str]) -> str:
        """What figures call `predict`'s values, from the formula's left side."""
        return labels[0] if len(labels) == 1 else "score"
