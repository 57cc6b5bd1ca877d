"""What the engine is asked to fit, and one way of weighting its rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from betaboost.engine.design import Design
from betaboost.engine.effects import RandomStructure
from betaboost.engine.likelihood import Likelihood
from betaboost.engine.smoothers import Smoothers, fit_smoothers

Candidates = Sequence[np.ndarray]  # For each predictor, the learners on offer to it.


@dataclass(frozen=True)
class Additive:
    """What one predictor is the sum of. By default, an intercept alone."""

    candidates: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    forced: Sequence[np.ndarray] | np.ndarray = ()  # Columns within ±1.
    forced_sds: Sequence[float] = ()  # Of normal priors on their coefficients, if they have any.
    offset: np.ndarray | float = 0.0
    rate: float = 0.1
    start: float | None = None  # Of the intercept; `None` is estimated.
    refits_intercept: bool = True


@dataclass(frozen=True)
class Target:
    """An outcome under a family: its likelihood, and what a run needs to set out."""

    likelihood: Likelihood
    #: Intercepts close enough for Newton's method, by name, from the training weights.
    guess: Callable[[np.ndarray], Mapping[str, Any]]
    informs_precision: np.ndarray  # (n,)
    loss_caps: np.ndarray  # (n,) The most that each row may lose when it is held out.


@dataclass(frozen=True)
class Problem:
    target: Target
    weights: np.ndarray
    design: Design
    additives: Mapping[str, Additive] = field(default_factory=dict)  # By parameter.
    random: RandomStructure | None = None
    step: str = "optimal"
    cyclic: bool = False
    leaps: bool = False

    @cached_property
    def predictors(self) -> list[Additive]:
        """One for each of the likelihood's parameters."""
        parameters = self.target.likelihood.parameters
        return [p.has_terms and self.additives.get(p.name) or Additive() for p in parameters]

    @property
    def candidates(self) -> Candidates:
        return [predictor.candidates for predictor in self.predictors]

    @cached_property
    def precision(self) -> int:
        """The predictor that is a log precision, or -1."""
        flags = [parameter.is_log_precision for parameter in self.target.likelihood.parameters]
        return flags.index(True) if any(flags) else -1

    @property
    def boosts_precision(self) -> bool:
        return self.precision >= 0 and len(self.candidates[self.precision]) > 0


@dataclass(frozen=True)
class Sample:
    """How often each row is used for training and for testing. It holds no outcome."""

    training: np.ndarray
    held_out: np.ndarray
    smoothers: Smoothers

    @classmethod
    def of(cls, problem: Problem, training: np.ndarray, held_out: np.ndarray) -> "Sample":
        return cls(training, held_out, fit_smoothers(problem.design, problem.weights * training))

    @classmethod
    def whole(cls, problem: Problem) -> "Sample":
        ones = np.ones(len(problem.weights), np.int32)
        return cls.of(problem, ones, 0 * ones)
