"""Predictive distributions on the user's scale."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.optimize import elementwise

from betaboost.data.scale import Scale
from betaboost.families.conditional import InflatedBeta
from betaboost.families.inflation import LOWER, NO_MASS, SLOPE, UPPER

_REACH = 6.5  # Standard deviations of the random effects that the quadrature covers.
_MAX_STEPS_SUMMED = 1000  # On a finer scale, rounding no longer shows in the moments.


class PredictiveDistribution:
    """One distribution per row, returned by `predict_distribution`.

    The methods follow SciPy's frozen distributions. An argument is a number, a value per row, or
    an array whose last axis runs over the rows. Random effects are integrated out: for a known
    group what is still uncertain about its effects, and for a new group their whole distribution.
    """

    def __init__(
        self, scale: Scale, eta: np.ndarray, zeta: np.ndarray, gamma: np.ndarray, spread: np.ndarray
    ) -> None:
        self._scale, self._spread = scale, spread  # `spread` is the standard deviation of η.
        self._centre = InflatedBeta(eta, zeta, gamma)

    def __len__(self) -> int:
        return len(self._spread)

    def mean(self) -> np.ndarray:
        """The expected outcome."""
        return self._scale.from_unit(self._moments()[0])

    def var(self) -> np.ndarray:
        """The variance."""
        return self._scale.width**2 * self._moments()[1]

    def std(self) -> np.ndarray:
        """The standard deviation."""
        return np.sqrt(self.var())

    def cdf(self, y: ArrayLike) -> np.ndarray:
        """The probability of an outcome of at most `y`."""
        unit = self._unit(y)
        if self._scale.n_steps:
            steps = self._scale.steps_up_to(unit)
            unit, edge = steps / self._scale.n_steps, self._upper_edge(steps)
        else:
            edge = self._scale.squeeze(unit)
        below = self._average(lambda part: part.cdf(edge))
        return np.where(unit < 0, 0.0, np.where(unit >= 1, 1.0, below))

    def ppf(self, q: ArrayLike) -> np.ndarray:
        """The quantile function. On a discrete scale its values are scores."""
        q = np.asarray(q, float)
        if not ((q >= 0) & (q <= 1)).all():
            raise ValueError("Probabilities must lie between 0 and 1; for 90%, pass 0.9.")
        # At the very level of a score, rounding errors must not tip the quantile to the next one.
        level = q * (1 - 1e-8) if self._scale.n_steps else q
        found = self._mixture_ppf(level) if self._spread.any() else self._centre.ppf(level)
        return self._outcome(np.where(q == 1, 1.0, found))

    def interval(self, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends of a central prediction interval."""
        if not 0 <= confidence <= 1:
            raise ValueError("confidence must lie between 0 and 1; for 90%, pass 0.9.")
        return self.ppf((1 - confidence) / 2), self.ppf((1 + confidence) / 2)

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        """The log-density; on a bound or a discrete scale, the log-probability."""
        scale, unit = self._scale, self._unit(y)
        if scale.n_steps:
            with np.errstate(divide="ignore"):
                return np.log(self.pmf(y))
        squeezed, total = scale.squeeze(unit), np.array(-np.inf)
        with np.errstate(divide="ignore", invalid="ignore"):  # A missing `y` gives NaN.
            for weight, part in self._parts():
                total = np.logaddexp(total, np.log(weight) + part.log_density(squeezed))
        total -= np.log(scale.width * (1 + 2 * scale.margin)) * ((squeezed > 0) & (squeezed < 1))
        return np.where((unit < 0) | (unit > 1), -np.inf, total)

    def pdf(self, y: ArrayLike) -> np.ndarray:
        """The exponential of `logpdf`."""
        return np.exp(self.logpdf(y))

    def pmf(self, y: ArrayLike) -> np.ndarray:
        """The probability of each score on a discrete scale. It sums to 1 over the scale."""
        last = self._scale.n_steps
        if not last:
            raise ValueError("pmf needs a discrete scale. Fit with resolution=, or use logpdf.")
        steps, on_grid = self._scale.steps(self._unit(y))
        low, high = self._upper_edge(steps - 1), self._upper_edge(steps)

        def mass(part: InflatedBeta) -> np.ndarray:
            lower, _, upper = part.masses
            return part.between(low, high) + lower * (steps == 0) + upper * (steps == last)

        return self._average(mass) * on_grid

    def rvs(self, size: int | None = None, random_state: Any = None) -> np.ndarray:
        """A draw for each row, or an array of `size` such draws. Rows are drawn independently."""
        rng, centre = np.random.default_rng(random_state), self._centre
        shape = (len(self),) if size is None else (size, len(self))
        eta = centre.eta + self._spread * rng.standard_normal(shape)
        return self._outcome(InflatedBeta(eta, centre.zeta, centre.gamma).draw(rng))

    def quantile_residuals(self, y: ArrayLike, random_state: Any = 0) -> np.ndarray:
        """Randomised quantile residuals: standard normal if the model is right."""
        unit, up_to = self._unit(y), self.cdf(y)
        if self._scale.n_steps:
            below = up_to - self.pmf(y)
        else:
            below = self._average(lambda part: part.cdf(self._scale.squeeze(unit))) * (unit > 0)
        level = np.random.default_rng(random_state).random(up_to.shape) * (up_to - below) + below
        return special.ndtri(level.clip(1e-15, 1 - 1e-15))

    def _unit(self, y: ArrayLike) -> np.ndarray:
        """Finite, unless `y` is missing: all values beyond a bound are alike."""
        return np.clip((np.asarray(y, float) - self._scale.lower) / self._scale.width, -1, 2)

    def _mixture_ppf(self, q: np.ndarray) -> np.ndarray:
        def excess(y: np.ndarray, rows: np.ndarray, q: np.ndarray) -> np.ndarray:
            return self._average(lambda part: part.cdf(y), rows.astype(int)) - q

        rows, q = np.broadcast_arrays(np.arange(len(self)), q)
        found = elementwise.find_root(
            excess, (0.0, 1.0), args=(rows, q), tolerances={"xrtol": 1e-11}
        )
        on_lower = excess(np.zeros(1), rows, q) >= 0
        return np.where(on_lower, 0.0, np.where(found.status == -1, 1.0, found.x))

    def _score_range(self) -> tuple[int, int]:
        """The scores that the beta part rounds to: not a bound that has a mass of its own."""
        gamma, last = self._centre.gamma, self._scale.n_steps or 0
        return int(gamma[LOWER] < NO_MASS), last - int(gamma[UPPER] < NO_MASS)

    def _upper_edge(self, steps: np.ndarray) -> np.ndarray:
        """The largest value of the beta part that rounds to at most this score."""
        first, last = self._score_range()
        edge = self._scale.squeeze((steps + 0.5) / (self._scale.n_steps or 1))
        return np.where(steps < first, 0.0, np.where(steps >= last, 1.0, edge))

    def _outcome(self, squeezed: np.ndarray) -> np.ndarray:
        scale, unit = self._scale, self._scale.unsqueeze(squeezed)
        if not scale.n_steps:
            return scale.from_unit(unit)
        steps = np.rint(unit * scale.n_steps)
        steps = np.where((squeezed > 0) & (squeezed < 1), steps.clip(*self._score_range()), steps)
        return scale.score(steps)

    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance on the unit scale."""
        scale, n_steps = self._scale, self._scale.n_steps
        if n_steps and n_steps <= _MAX_STEPS_SUMMED:
            mean, square = np.zeros((2, len(self)))
            for step in range(n_steps):
                above = 1 - self.cdf(scale.lower + step * scale.width / n_steps)
                mean, square = mean + above, square + (2 * step + 1) * above
            return mean / n_steps, np.maximum(square - mean**2, 0) / n_steps**2
        mean = self._average(InflatedBeta.mean)
        variance = self._average(lambda part: part.mean_square(mean))
        return scale.unsqueeze(mean), variance * (1 + 2 * scale.margin) ** 2

    def _average(
        self, function: Callable[[InflatedBeta], np.ndarray], rows: Any = slice(None)
    ) -> np.ndarray:
        return np.asarray(sum(weight * function(part) for weight, part in self._parts(rows)))

    def _parts(self, rows: Any = slice(None)) -> Iterator[tuple[np.ndarray, InflatedBeta]]:
        """A trapezoid rule over η, whose spacing resolves each row's beta distribution."""
        eta, zeta, gamma = self._centre.eta[rows], self._centre.zeta[rows], self._centre.gamma
        spread = self._spread[rows]
        if not self._spread.any():
            yield np.ones(1), InflatedBeta(eta, zeta, gamma)
            return
        sharpness = 1 + gamma[SLOPE] ** 2 + self._centre.phi[rows] / 4
        spacing = np.maximum(1 / np.sqrt(1 + spread**2 * sharpness), 0.005)
        count = int(_REACH / spacing.min())

        def density(j: int) -> np.ndarray:
            return np.exp(-((j * spacing) ** 2) / 2) * (abs(j) * spacing <= _REACH)

        total = sum(map(density, range(-count, count + 1)))
        for j in range(-count, count + 1):
            yield density(j) / total, InflatedBeta(eta + spread * (j * spacing), zeta, gamma)
