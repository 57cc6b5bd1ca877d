"""The beta distribution, continuous or rounded, on which the other families build."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from betaboost.engine.likelihood import Parameter, Pass
from betaboost.families.base import MU, PHI, Family
from betaboost.families.density import MAX_ETA, MAX_ZETA, MIN_ZETA, density_pass
from betaboost.families.recording import Links
from betaboost.families.rounding import rounding_passes
from betaboost.families.scores import rounded_moments, rounded_probabilities
from betaboost.families.ties import tie_passes

_MAX_STEPS_SUMMED = 1000  # On a finer scale, rounding no longer shows in the moments.
# The most that the logit of a held-out outcome next to a bound may lose, some eight standard
# deviations. Without a cap, a single 1e-12 would make any sharp model look worse than none.
_LOSS_CAP, _NEAR_BOUND = 30.0, 1e-5


def _phi(links: Links) -> np.ndarray:
    return np.exp(links[PHI].clip(MIN_ZETA, MAX_ZETA))


@dataclass(frozen=True)
class Beta(Family):
    #: Whether a discrete score was fitted as if continuous, as in models saved in format 1.
    fitted_unrounded: bool = field(default=False, kw_only=True)

    @property
    def title(self) -> str:
        return "beta"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return Parameter(MU, takes_random_effects=True), Parameter(PHI, is_log_precision=True)

    def _logit(self, links: Links) -> np.ndarray:
        return self._link.logit(links[MU])

    def _mu(self, links: Links) -> np.ndarray:
        return special.expit(self._logit(links).clip(-MAX_ETA, MAX_ETA))

    def _shapes(self, links: Links) -> tuple[np.ndarray, np.ndarray]:
        logit, phi = self._logit(links).clip(-MAX_ETA, MAX_ETA), _phi(links)
        return special.expit(logit) * phi, special.expit(-logit) * phi

    def _values(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes as values of the beta variable, and which rows it accounts for."""
        values = self.scale.squeeze(self.points(y))
        if self.scale.n_steps:
            quarter = 0.25 / self.scale.n_steps
            return values.clip(quarter, 1 - quarter), self.off_mass(y)
        return values, (values > 0) & (values < 1)

    def passes(self, y: np.ndarray) -> list[Pass]:
        return self._link.around(self._logit_passes(y))

    def _logit_passes(self, y: np.ndarray) -> list[Pass]:
        values, inside = self._values(y)
        if self.scale.n_steps:
            return rounding_passes(self.scale, self.has_mass, y, inside)
        return [density_pass(values, inside)]

    def penalties(self, y: np.ndarray, people: np.ndarray) -> list[Pass]:
        return tie_passes(self._values(y)[0], self.has_density(y), people)

    def guess(self, y: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
        """By the method of moments."""
        values, inside = self._values(y)
        shares = weights * inside
        if not shares.any():
            return {}
        total = shares.sum(axis=-1)
        mean = np.clip(np.vecdot(shares, values) / total, 1e-15, 1 - 1e-15)
        variance = np.vecdot(shares, (values - mean[..., None]) ** 2) / total
        variance = np.maximum(variance, (self.scale.n_steps or 1e150) ** -2.0 / 12)
        phi = np.clip(mean * (1 - mean) / variance - 1, 0.01, 1e12)
        return {MU: self.link_of(mean), PHI: np.log(phi)}

    def loss_caps(self, y: np.ndarray) -> np.ndarray:
        values, inside = self._values(y)
        distance, caps = values * (1 - values), np.full(len(y), np.inf)
        near = (inside if self.scale.n_steps else self.has_density(y)) & (distance < _NEAR_BOUND)
        caps[near] = _LOSS_CAP + np.log(distance[near] * (self.scale.n_steps or 1))
        return caps

    def _end_scores(self, links: Links) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities of rounding to the lowest and to the highest score."""
        n_steps = self.scale.n_steps
        if not n_steps or self.fitted_unrounded:
            return np.zeros_like(links[MU]), np.zeros_like(links[MU])
        a, b = self._shapes(links)
        edges = self.scale.upper_edge(np.array([0, n_steps - 1]), self.has_mass)
        return special.betainc(a, b, edges[0]), special.betainc(b, a, 1 - edges[1])

    def describe(self, links: Links) -> dict[str, np.ndarray]:
        return {MU: self._mu(links), PHI: _phi(links)}

    @property
    def _rounding_shows(self) -> bool:
        return 0 < (self.scale.n_steps or 0) <= _MAX_STEPS_SUMMED

    def moments(self, links: Links) -> tuple[np.ndarray, np.ndarray]:
        if self._rounding_shows:
            return rounded_moments(self.scale, self.has_mass, self._logit(links), links[PHI])
        mu, stretch = self._mu(links), 1 + 2 * self.scale.margin
        return self.scale.unsqueeze(mu), stretch**2 * mu * (1 - mu) / (1 + _phi(links))

    @property
    def mean_reads(self) -> list[str]:
        return [name for name in super().mean_reads if name != PHI or self._rounding_shows]

    def mean(self, links: Links) -> np.ndarray:
        if self._rounding_shows and not self.fitted_unrounded:
            return Beta.moments(self, links)[0]
        return self.scale.unsqueeze(self._mu(links))

    def cdf(self, links: Links, value: np.ndarray) -> np.ndarray:
        return special.betainc(*self._shapes(links), np.clip(value, 0, 1))

    def ppf(self, links: Links, q: np.ndarray) -> np.ndarray:
        return special.betaincinv(*self._shapes(links), q)

    def draw(self, links: Links, rng: np.random.Generator) -> np.ndarray:
        # A draw can round to a bound, where the beta distribution has no mass.
        return rng.beta(*self._shapes(links)).clip(1e-300, 1 - 1e-16)

    def sharpness(self, links: Links) -> np.ndarray:
        return (2 + _phi(links) / 4) * self._link.sharpness

    def moment_sharpness(self, links: Links) -> np.ndarray:
        # Rounding shows as a staircase only where the standard deviation is under a step.
        steps = np.zeros_like(links[MU])
        if self._rounding_shows:
            steps = np.minimum(_phi(links) / 4, (_phi(links) / (self.scale.n_steps or 1)) ** 2)
        return (2 + steps) * self._link.sharpness

    def probabilities(self, links: Links) -> np.ndarray:
        return rounded_probabilities(self.scale, self.has_mass, self._logit(links), links[PHI])

    def residuals(self, name: str, links: Links, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if name != MU:
            return super().residuals(name, links, y)
        # Not the mean's score, which a term would bias even if it changed only the precision.
        mean, variance, inside = self._moved_by_mu(links, y)
        below, above = (
            self._moved_by_mu({**links, MU: links[MU] + d}, y)[0] for d in (-0.01, 0.01)
        )
        scale = inside / np.sqrt(variance.clip(1e-300))
        return (self.points(y) - mean) * scale, (above - below) / 0.02 * scale

    def _moved_by_mu(self, links: Links, y: np.ndarray) -> tuple[np.ndarray, ...]:
        """The mean and variance of the outcomes that the mean's terms act on, and their rows."""
        return *Beta.moments(self, links), self._values(y)[1]
