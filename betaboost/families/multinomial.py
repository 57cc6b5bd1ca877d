"""The default family: each bound has terms of its own, is tied to the mean, or has no mass.

With f a bound's terms, and b the random effects in the mean:

    log P(lower) / P(beta part) = -γ_lower + f_lower - γ_slope b
    log P(upper) / P(beta part) = -γ_upper + f_upper + γ_slope b

A tied bound has no f, and the whole of η takes the place of b.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from betaboost.engine.likelihood import VAGUE_SD, Parameter
from betaboost.families.base import BOUNDS, MU, Evidence
from betaboost.families.beta import Beta
from betaboost.families.bounded import SLOPE, BoundedBeta, Mass
from betaboost.families.recording import Links

# The first two have no mass: the bound does not occur, or rounding explains it.
UNSEEN, ROUNDED, TIED, OWN = "unseen", "rounded", "tied", "own"
_ROWS_FOR_TERMS, _ROWS_PER_FORCED_COLUMN = 15, 10
_STEPS_FOR_MASS = 4  # A shorter scale cannot tell a bound's mass from rounding.
_EFFECTS = Parameter("effects", has_terms=False, has_intercept=False, takes_random_effects=True)


@dataclass(frozen=True)
class MultinomialBeta(BoundedBeta):
    forms: tuple[str, str]  # Of each bound.
    mixed: bool
    cumulative = False
    takes_bound_formulas = True

    @classmethod
    def options(cls, evidence: Evidence) -> Sequence[Self]:
        n_steps = evidence.scale.n_steps
        enough = max(_ROWS_FOR_TERMS, _ROWS_PER_FORCED_COLUMN * evidence.n_forced)

        def forms(bound: str, n_rows: float) -> list[str]:
            form = OWN if n_rows >= enough else TIED
            if not n_rows:
                return [UNSEEN]
            if bound in evidence.written:
                return [OWN]
            if not n_steps:
                return [form]
            return [ROUNDED, form] if n_steps >= _STEPS_FOR_MASS else [ROUNDED]

        lower, upper = map(forms, BOUNDS, evidence.on_bounds)
        return [cls(evidence.scale, own, evidence.mixed) for own in itertools.product(lower, upper)]

    @property
    def title(self) -> str:
        words = {
            ROUNDED: "is reached by rounding",
            TIED: "is tied to the mean",
            OWN: "has its own terms",
        }
        pairs = zip(BOUNDS, self.forms, strict=True)
        return "; ".join(["beta", *(f"the {b} bound {words[f]}" for b, f in pairs if f in words)])

    @property
    def expects_bounds(self) -> tuple[bool, bool]:
        return self.forms[0] != UNSEEN, self.forms[1] != UNSEEN

    @property
    def masses(self) -> tuple[Mass | None, Mass | None]:
        follows = {TIED: MU, OWN: _EFFECTS.name if self.mixed else None}
        lower, upper = (
            Mass(bound, follows[form]) if form in follows else None
            for bound, form in zip(BOUNDS, self.forms, strict=True)
        )
        return lower, upper

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        masses = [mass for mass in self.masses if mass]
        own = [Parameter(m.own, has_terms=m.tied != MU, prior_sd=VAGUE_SD) for m in masses]
        slope = [SLOPE] * any(mass.tied for mass in masses)
        return *super().parameters, *own, *slope, *[_EFFECTS] * (self.mixed and OWN in self.forms)

    def boundary_params(self, intercepts: Mapping[str, float]) -> dict[str, float]:
        return super().boundary_params(intercepts) if any(self.expects_bounds) else {}

    def describe(self, links: Links) -> dict[str, np.ndarray]:
        return super().describe(links) if any(self.expects_bounds) else Beta.describe(self, links)
