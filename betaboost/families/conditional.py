"""The (inflated) beta distribution on the unit scale, for given predictors."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from betaboost.families.beta import (
    LOSS,
    MAX_ETA,
    MAX_ZETA,
    MIN_ZETA,
    MU,
    N_ROW_VALUES,
    PHI,
    PREDICTOR,
    encode_outcome,
    evaluate_beta,
)
from betaboost.families.inflation import LOWER, MAX_TILT, NO_MASS, SLOPE, UPPER


@dataclass(frozen=True)
class InflatedBeta:
    eta: np.ndarray
    zeta: np.ndarray
    gamma: np.ndarray

    @property
    def mu(self) -> np.ndarray:
        return special.expit(self.eta.clip(-MAX_ETA, MAX_ETA))

    @property
    def phi(self) -> np.ndarray:
        return np.exp(self.zeta.clip(MIN_ZETA, MAX_ZETA))

    @property
    def shapes(self) -> tuple[np.ndarray, np.ndarray]:
        phi = self.phi
        return self.mu * phi, special.expit(-self.eta.clip(-MAX_ETA, MAX_ETA)) * phi

    @property
    def masses(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On the lower bound, between the bounds, and on the upper bound."""
        lower, upper, slope = self.gamma[LOWER], self.gamma[UPPER], self.gamma[SLOPE]
        if min(lower, upper) >= NO_MASS:
            return np.zeros_like(self.eta), np.ones_like(self.eta), np.zeros_like(self.eta)
        tilt = np.clip(slope * self.eta, -MAX_TILT, MAX_TILT)
        inside = special.expit(lower + tilt) * special.expit(upper - tilt)
        return (
            special.expit(-lower - tilt) * (lower < NO_MASS),
            inside * -np.expm1(-lower - upper),
            special.expit(tilt - upper) * (upper < NO_MASS),
        )

    def mean(self) -> np.ndarray:
        _, inside, upper = self.masses
        return upper + inside * self.mu

    def mean_square(self, centre: np.ndarray) -> np.ndarray:
        (lower, inside, upper), mu = self.masses, self.mu
        about = mu * (1 - mu) / (1 + self.phi) + (mu - centre) ** 2
        return lower * centre**2 + inside * about + upper * (1 - centre) ** 2

    def cdf(self, y: np.ndarray) -> np.ndarray:
        """P(Y ≤ y), leaving out the mass on the upper bound."""
        lower, inside, _ = self.masses
        return lower + inside * special.betainc(*self.shapes, np.clip(y, 0, 1))

    def between(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The beta part's mass in an interval, measured from the nearer tail for accuracy."""
        (a, b), right = self.shapes, low > self.mu
        a, b = np.where(right, b, a), np.where(right, a, b)
        low, high = np.where(right, 1 - high, low), np.where(right, 1 - low, high)
        return self.masses[1] * (special.betainc(a, b, high) - special.betainc(a, b, low))

    def ppf(self, q: np.ndarray) -> np.ndarray:
        lower, inside, _ = self.masses
        return special.betaincinv(*self.shapes, np.clip((q - lower) / inside, 0, 1))

    def evaluate(self, y: np.ndarray) -> np.ndarray:
        """The beta part's loss, scores and information, laid out as `evaluate_beta` has them."""
        y, eta, zeta = np.broadcast_arrays(y, self.eta, self.zeta)
        rows = np.empty((N_ROW_VALUES, y.size))
        rows[PREDICTOR + MU], rows[PREDICTOR + PHI] = eta.ravel(), zeta.ravel()
        evaluate_beta(rows, encode_outcome(y.ravel()), np.ones(y.size), 0, y.size)
        return rows.reshape(N_ROW_VALUES, *y.shape)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        """On a bound, the logarithm of its mass."""
        lower, inside, upper = self.masses
        with np.errstate(divide="ignore"):
            mass = np.log(np.where(y <= 0, lower, np.where(y >= 1, upper, inside)))
        return mass - self.evaluate(y)[LOSS]

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        (lower, _, upper), chance = self.masses, rng.random(self.eta.shape)
        # A draw can round to a bound, where the beta part has no mass.
        inside = rng.beta(*self.shapes).clip(1e-300, 1 - 1e-16)
        return np.where(chance < lower, 0.0, np.where(chance > 1 - upper, 1.0, inside))
