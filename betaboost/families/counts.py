"""Successes in so many trials, whose chance is a beta variable: the beta-binomial."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from betaboost.data.inputs import name_rows
from betaboost.data.scale import Scale
from betaboost.engine.likelihood import Pass
from betaboost.families.base import MU, PHI
from betaboost.families.beta import Beta
from betaboost.families.binomial import binomial_pass, restraint_pass, up_to
from betaboost.families.distribution import JUST_BELOW, PredictiveDistribution
from betaboost.families.links import LINKS
from betaboost.families.quadrature import log_likelihoods
from betaboost.families.recording import TRIALS, Links

_SLACK = 1e-12  # A share times its trials can miss the count by this much of it.


class BetaBinomial(Beta):
    """An outcome `y` is (n, 2): successes and trials. `Beta`'s methods describe the chance."""

    columns = ("successes", TRIALS)

    @classmethod
    def read(cls, values: np.ndarray, scale: Scale, title: str) -> np.ndarray:
        y = _whole(values, title)
        if (excess := y[:, 0] > y[:, 1]).any():
            raise ValueError(
                f"{title} has more successes than trials in {name_rows(excess)}. Put the "
                "successes first and the total second; R's cbind() takes the failures instead."
            )
        return y

    @classmethod
    def read_given(cls, trials: np.ndarray, title: str) -> Links:
        return {TRIALS: _whole(trials[:, None], title)[:, 0]}

    @staticmethod
    def given(y: np.ndarray) -> Links:
        return {TRIALS: y[:, 1]}

    @staticmethod
    def ends(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares = y[..., 0] / y[..., 1].clip(min=1)
        return shares, np.where(y[..., 1] > 0, shares, 1.0)

    @staticmethod
    def outcome_name(labels: Sequence[str]) -> str:
        return " / ".join(labels) or "share"

    @property
    def title(self) -> str:
        return "beta-binomial"

    @property
    def expects_bounds(self) -> tuple[bool, bool]:
        return True, True

    def has_density(self, y: np.ndarray) -> np.ndarray:
        return np.zeros(len(y), bool)

    def _values(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (y[..., 0] + 0.1) / (y[..., 1] + 0.2), y[..., 1] > 0

    def _logit_passes(self, y: np.ndarray) -> list[Pass]:
        return [binomial_pass(*y.T), restraint_pass(y[:, 1])]

    def sharpness(self, links: Links) -> np.ndarray:
        return np.minimum(super().sharpness(links), (2 + links[TRIALS] / 4) * self._link.sharpness)

    def _moved_by_mu(self, links: Links, y: np.ndarray) -> tuple[np.ndarray, ...]:
        mean, variance = self.moments(links)
        return mean, _share_variance(mean, variance, y[:, 1]), self.informs(y)

    def distribution(self, links: Links, spread: np.ndarray) -> PredictiveDistribution:
        return CountDistribution(self, links, spread)


class CountDistribution(PredictiveDistribution):
    """Of the successes."""

    @property
    def _trials(self) -> np.ndarray:
        return self._links[TRIALS]

    def mean(self) -> np.ndarray:
        return self._trials * super().mean()

    def var(self) -> np.ndarray:
        return self._trials**2 * _share_variance(*self._moments(), self._trials)

    def cdf(self, y: ArrayLike) -> np.ndarray:
        k, link = np.floor(np.asarray(y, float) * (1 + _SLACK)), LINKS[self._family.link]
        inside = np.where((k >= 0) & (k < self._trials), k, 0.0)
        found = self._average(lambda own: up_to(inside, own[TRIALS], link.logit(own[MU]), own[PHI]))
        return np.select([k < 0, k >= self._trials, np.isnan(k)], [0.0, 1.0, np.nan], found)

    def below(self, y: ArrayLike) -> np.ndarray:
        return self.cdf(np.ceil(np.asarray(y, float) * (1 - _SLACK)) - 1)

    def _quantiles(self, q: np.ndarray) -> np.ndarray:
        """By bisection. `low` stays below the answer."""
        high = self._trials + 0 * q
        low = np.where(q == 1, high, 0) - 1
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            reached = (self.cdf(middle) >= q * JUST_BELOW) | (middle == high)
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return high

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        rows, k = np.broadcast_arrays(np.arange(len(self)), np.asarray(y, float))
        possible = (k == np.rint(k)) & (k >= 0) & (k <= self._trials)
        total, rows = np.where(np.isnan(k), np.nan, -np.inf), rows[possible]
        counts = np.column_stack([k[possible], self._trials[rows]])
        total[possible] = log_likelihoods(self._family, *self._at(rows), counts)
        return total

    def pmf(self, y: ArrayLike) -> np.ndarray:
        return self.pdf(y)

    def rvs(self, size: int | None = None, random_state: Any = None) -> np.ndarray:
        rng = np.random.default_rng(random_state)
        return rng.binomial(self._trials.astype(np.int64), super().rvs(size, rng)).astype(float)


def _share_variance(mean: np.ndarray, variance: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """From the mean and the variance of the chance."""
    return variance + (mean * (1 - mean) - variance).clip(min=0) / trials.clip(min=1)


def _whole(values: np.ndarray, title: str) -> np.ndarray:
    counts = np.rint(values)
    if (bad := ~((np.abs(values - counts) <= 1e-9 * counts) & (counts >= 0)).all(axis=1)).any():
        raise ValueError(
            f"{title} is fractional or negative in {name_rows(bad)}, but must be a count. Give "
            'whole numbers of successes and trials; for a share alone, use outcome="value".'
        )
    return counts
