"""A beta distribution with mass on its bounds. Subclasses say what the masses depend on."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import logit

from betaboost.engine.likelihood import Parameter, Pass
from betaboost.families.base import MU, Label
from betaboost.families.beta import Beta
from betaboost.families.masses import NO_MASS, NONE, LogOdds, mass_pass, probabilities
from betaboost.families.recording import Links

#: One or two rows on a bound can be separated perfectly, and would send the slope to infinity.
SLOPE = Parameter("slope", has_terms=False, prior_mean=1.0, prior_sd=1.0)
_MAX_TILT = 100.0  # Slopes saved in format 1 can be large enough to reach it.


class Mass(NamedTuple):
    """By name, the predictor that a bound's log odds begin with, and any that they follow."""

    own: str
    tied: str | None


class BoundedBeta(Beta):
    #: The form of `masses.py`.
    cumulative: ClassVar[bool]

    @property
    @abstractmethod
    def masses(self) -> tuple[Mass | None, Mass | None]: ...

    @cached_property
    def has_mass(self) -> tuple[bool, bool]:
        lower, upper = self.masses
        return lower is not None, upper is not None

    def label(self, name: str) -> Label:
        if name == MU and any(self.has_mass):
            return Label("Mean of the beta part", self._link.title, "beta part's mean")
        return super().label(name)

    def boundary_params(self, intercepts: Mapping[str, float]) -> dict[str, float]:
        lower, upper = (-intercepts[mass.own] if mass else np.inf for mass in self.masses)
        follows = any(mass and mass.tied for mass in self.masses) or self.cumulative
        slope = intercepts.get(SLOPE.name, float(follows))
        return {"gamma_lower": lower, "gamma_upper": upper, "gamma_slope": slope}

    def passes(self, y: np.ndarray) -> list[Pass]:
        if not any(self.has_mass):
            return super().passes(y)
        place = {parameter.name: k for k, parameter in enumerate(self.parameters)}
        bounds = (
            LogOdds(place[mass.own], place[mass.tied] if mass.tied else NONE) if mass else LogOdds()
            for mass in self.masses
        )
        own = mass_pass(self.on_mass(y), self.cumulative, place.get(SLOPE.name, NONE), *bounds)
        return [*super().passes(y), own]

    def guess(self, y: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
        guess = super().guess(y, weights)
        if not any(self.has_mass):
            return guess
        n_rows, shares = y.shape[-1], np.vecdot(self.on_mass(y), weights) / weights.sum(axis=-1)
        shares = (shares * n_rows + 0.1) / (n_rows + 0.3)
        log_odds = logit(shares) if self.cumulative else np.log(shares / (1 - shares.sum(axis=0)))
        own: dict[str, list[Any]] = {}
        for mass, value, sign in zip(self.masses, log_odds, (-1, 1), strict=True):
            if mass:
                own.setdefault(mass.own, []).append(value - sign * guess.get(mass.tied or "", 0.0))
        return guess | {name: np.mean(values, axis=0) for name, values in own.items()}

    def _parts(self, links: Links) -> np.ndarray:
        """The probabilities of the lower bound, the beta part and the upper bound."""
        if not any(self.has_mass):
            return np.array([0.0, 1.0, 0.0])
        log_odds = np.full((2, *links[MU].shape), NO_MASS)
        for own, mass, sign in zip(log_odds, self.masses, (-1, 1), strict=True):
            if mass:
                tilt = links.get(SLOPE.name, 1.0) * links[mass.tied] if mass.tied else 0.0
                own[:] = links[mass.own] + sign * np.clip(tilt, -_MAX_TILT, _MAX_TILT)
        parts = probabilities(log_odds, self.cumulative)
        parts[[not self.has_mass[0], False, not self.has_mass[1]]] = 0.0
        return parts

    def describe(self, links: Links) -> dict[str, np.ndarray]:
        (lower, inside, upper), (first, last) = self._parts(links), self._end_scores(links)
        ends = {"p_lower": lower + inside * first, "p_upper": upper + inside * last}
        return super().describe(links) | ends

    def moments(self, links: Links) -> tuple[np.ndarray, np.ndarray]:
        lower, inside, upper = self._parts(links)
        own_mean, own_variance = super().moments(links)
        mean = upper + inside * own_mean
        about = own_variance + (own_mean - mean) ** 2
        return mean, lower * mean**2 + inside * about + upper * (1 - mean) ** 2

    def mean(self, links: Links) -> np.ndarray:
        _, inside, upper = self._parts(links)
        return upper + inside * super().mean(links)

    def cdf(self, links: Links, value: np.ndarray) -> np.ndarray:
        lower, inside, _ = self._parts(links)
        return lower + inside * super().cdf(links, value)

    def ppf(self, links: Links, q: np.ndarray) -> np.ndarray:
        lower, inside, _ = self._parts(links)
        return super().ppf(links, np.clip((q - lower) / inside, 0, 1))

    def draw(self, links: Links, rng: np.random.Generator) -> np.ndarray:
        (lower, _, upper), chance = self._parts(links), rng.random(links[MU].shape)
        inside = super().draw(links, rng)
        return np.where(chance < lower, 0.0, np.where(chance > 1 - upper, 1.0, inside))

    def sharpness(self, links: Links) -> np.ndarray:
        return super().sharpness(links) + _steepness(links)

    def moment_sharpness(self, links: Links) -> np.ndarray:
        return super().moment_sharpness(links) + _steepness(links)

    def probabilities(self, links: Links) -> np.ndarray:
        (lower, inside, upper), table = self._parts(links), super().probabilities(links)
        table *= inside[..., None]
        table[:, 0] += lower
        table[:, -1] += upper
        return table


def _steepness(links: Links) -> np.ndarray | float:
    """The beta part's own sharpness leaves room for a slope of 1."""
    return links.get(SLOPE.name, 1.0) ** 2 - 1
