"""Mass on the bounds that follows the mean.

P(lower) = expit(-γ_lower - γ_slope η)        P(upper) = expit(-γ_upper + γ_slope η)
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from betaboost.engine.likelihood import VAGUE_SD, Parameter
from betaboost.families.base import LOWER, MU, UPPER, Evidence
from betaboost.families.bounded import SLOPE, BoundedBeta, Mass
from betaboost.families.recording import Links


@dataclass(frozen=True)
class InflatedBeta(BoundedBeta):
    occurs: tuple[bool, bool]  # Each bound, in training.
    cumulative = True

    @classmethod
    def options(cls, evidence: Evidence) -> Sequence[Self]:
        lower, upper = evidence.on_bounds
        return [cls(evidence.scale, (lower > 0, upper > 0))]

    @property
    def title(self) -> str:
        return "inflated beta"

    @property
    def masses(self) -> tuple[Mass | None, Mass | None]:
        lower, upper = self.occurs
        return Mass(LOWER, MU) if lower else None, Mass(UPPER, MU) if upper else None

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        names = dict.fromkeys(mass.own for mass in self.masses if mass)
        own = [Parameter(name, has_terms=False, prior_sd=VAGUE_SD) for name in names]
        return *super().parameters, *own, *([SLOPE] if own else [])

    def _moved_by_mu(self, links: Links, y: np.ndarray) -> tuple[np.ndarray, ...]:
        return *self.moments(links), np.ones(len(y))


class SymmetricBeta(InflatedBeta):
    """γ_lower = γ_upper, as in the Monolix case study."""

    @property
    def title(self) -> str:
        return "symmetrically inflated beta"

    @property
    def masses(self) -> tuple[Mass | None, Mass | None]:
        mass = Mass("bounds", MU) if any(self.occurs) else None
        return mass, mass


class OrderedBeta(InflatedBeta):
    """γ_slope = 1: the model of Kubinec (2023)."""

    @property
    def title(self) -> str:
        return "ordered beta"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(parameter for parameter in super().parameters if parameter != SLOPE)
