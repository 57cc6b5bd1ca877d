"""What the engine is asked to fit, and one way of weighting its rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from betaboost.engine.design import Design
from betaboost.engine.smoothers import Smoothers, fit_smoothers
from betaboost.families.beta import encode_outcome

Candidates = tuple[np.ndarray, np.ndarray]  # The learners on offer to MU and to PHI.


class Grouping(NamedTuple):
    groups: np.ndarray
    covariates: np.ndarray


@dataclass(frozen=True)
class Settings:
    step: str = "optimal"
    rates: tuple[float, float] = (0.1, 0.1)
    cyclic: bool = False
    symmetric: bool = False
    #: Starting values of η and ζ; `None` is estimated.
    start: tuple[float | None, float | None] = (None, None)
    #: Whether each intercept is refitted as boosting goes.
    free_intercepts: tuple[bool, bool] = (True, True)
    #: Whether stopping may go beyond plain cross-validation; see `stopping.py`.
    tune: bool = False


@dataclass(frozen=True)
class Problem:
    y: np.ndarray  # On the unit scale.
    weights: np.ndarray
    design: Design
    candidates: Candidates
    forced: tuple[np.ndarray, np.ndarray]  # Per parameter, columns by rows, within ±1.
    offsets: np.ndarray  # Per parameter and row.
    grouping: Grouping | None
    settings: Settings

    @cached_property
    def outcome(self) -> np.ndarray:
        return encode_outcome(self.y)


@dataclass(frozen=True)
class Sample:
    """How often each row is used for training and for testing."""

    problem: Problem
    training: np.ndarray
    held_out: np.ndarray
    smoothers: Smoothers

    @classmethod
    def of(cls, problem: Problem, training: np.ndarray, held_out: np.ndarray) -> "Sample":
        smoothers = fit_smoothers(problem.design, problem.weights * training)
        return cls(problem, training, held_out, smoothers)

    @classmethod
    def whole(cls, problem: Problem) -> "Sample":
        return cls.of(
            problem, np.ones(len(problem.y), np.int32), np.zeros(len(problem.y), np.int32)
        )
