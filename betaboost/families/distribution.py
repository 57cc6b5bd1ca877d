"""Predictive distributions on the user's scale."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.optimize import elementwise

from betaboost.families.quadrature import MOMENT_ERROR, log_likelihoods, quadrature

if TYPE_CHECKING:
    from betaboost.families.base import Family
    from betaboost.families.recording import Links

_MOST_STEPS_TABULATED, _ROWS_TABULATED = 300, 2**10
_TABLE_ERROR = 1e-6
#: At the very level of a score, rounding errors must not tip the quantile to the next one.
JUST_BELOW = 1 - 1e-8


class PredictiveDistribution:
    """One distribution per row, returned by `predict_distribution`.

    The methods follow SciPy's frozen distributions. An argument is a number, a value per row, or
    an array whose last axis runs over the rows. Random effects are integrated out: for a known
    group what is still uncertain about its effects, and for a new group their whole distribution.
    Under `outcome="counts"` it is the distribution of the successes.
    """

    def __init__(self, family: Family, links: Links, spread: np.ndarray) -> None:
        """`spread` is the standard deviation of each row's random effects about `links`."""
        self._family, self._scale, self._links, self._spread = family, family.scale, links, spread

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
            unit = steps / self._scale.n_steps
            edge = self._scale.upper_edge(steps, self._family.has_mass)
        else:
            edge = self._scale.squeeze(unit)
        below = self._average(lambda links: self._family.cdf(links, edge))
        return np.where(unit < 0, 0.0, np.where(unit >= 1, 1.0, below))

    def below(self, y: ArrayLike) -> np.ndarray:
        """The probability of an outcome of less than `y`: `cdf` without `y` itself."""
        unit, scale = self._unit(y), self._scale
        if scale.n_steps:
            edge = scale.upper_edge(-scale.steps_up_to(-unit) - 1, self._family.has_mass)
        else:
            edge = scale.squeeze(unit)
        below = self._average(lambda links: self._family.cdf(links, edge))
        return np.where(unit <= 0, 0.0, np.where(unit > 1, 1.0, below))

    def ppf(self, q: ArrayLike) -> np.ndarray:
        """The quantile function. On a discrete scale its values are scores."""
        q = np.asarray(q, float)
        if not ((q >= 0) & (q <= 1)).all():
            raise ValueError("Probabilities must lie between 0 and 1; for 90%, pass 0.9.")
        return self._quantiles(q)

    def _quantiles(self, q: np.ndarray) -> np.ndarray:
        level = q * JUST_BELOW if self._scale.n_steps else q
        found = (
            self._mixture_ppf(level) if self._spread.any() else self._family.ppf(self._links, level)
        )
        return self._outcome(np.where(q == 1, 1.0, found))

    def interval(self, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends of a central prediction interval."""
        if not 0 <= confidence <= 1:
            raise ValueError("confidence must lie between 0 and 1; for 90%, pass 0.9.")
        lower, upper = self.ppf([[(1 - confidence) / 2], [(1 + confidence) / 2]])
        return lower, upper

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        """The log-density; on a bound or a discrete scale, the log-probability."""
        family, scale = self._family, self._scale
        rows, unit = np.broadcast_arrays(np.arange(len(self)), self._unit(y))
        possible, total = (unit >= 0) & (unit <= 1), np.where(np.isnan(unit), np.nan, -np.inf)
        if scale.n_steps:
            steps, on_grid = scale.steps(unit)
            unit = steps / scale.n_steps
            possible = on_grid & (steps >= 0) & (steps <= scale.n_steps)
        else:
            possible &= family.has_density(unit) | ~family.off_mass(unit)
        total[possible] = log_likelihoods(family, *self._at(rows[possible]), unit[possible])
        return total - family.has_density(unit) * np.log(scale.width)

    def pdf(self, y: ArrayLike) -> np.ndarray:
        """The exponential of `logpdf`."""
        return np.exp(self.logpdf(y))

    def pmf(self, y: ArrayLike) -> np.ndarray:
        """The probability of each score on a discrete scale. It sums to 1 over the scale."""
        if not self._scale.n_steps:
            raise ValueError("pmf needs a discrete scale. Fit with resolution=, or use logpdf.")
        return self.pdf(y)

    def rvs(self, size: int | None = None, random_state: Any = None) -> np.ndarray:
        """A draw for each row, or an array of `size` such draws.

        Rows are drawn independently. For studies with repeated visits, use the model's `simulate`.
        """
        rng = np.random.default_rng(random_state)
        shape = (len(self),) if size is None else (size, len(self))
        links = self._family.shifted(self._links, self._spread * rng.standard_normal(shape))
        return self._outcome(self._family.draw(links, rng))

    def quantile_residuals(
        self, y: ArrayLike, random_state: Any = 0, *, high: ArrayLike | None = None
    ) -> np.ndarray:
        """Randomised quantile residuals: standard normal if the model is right.

        With `high`, they are of the intervals from `y` to that.
        """
        below, up_to = self.below(y), self.cdf(y if high is None else high)
        level = np.random.default_rng(random_state).random(up_to.shape) * (up_to - below) + below
        return special.ndtri(level.clip(1e-15, 1 - 1e-15))

    def _unit(self, y: ArrayLike) -> np.ndarray:
        """Finite, unless `y` is missing: all values beyond a bound are alike."""
        y, scale = np.asarray(y, float), self._scale
        plain, snapped = (y - scale.lower) / scale.width, scale.snapped(y)
        return np.clip(np.where(self._family.off_mass(snapped), plain, snapped), -1, 2)

    def _mixture_ppf(self, q: np.ndarray) -> np.ndarray:
        rows, q = np.broadcast_arrays(np.arange(len(self)), q)
        found = np.full(q.shape, np.nan)
        if 0 < (self._scale.n_steps or 0) <= _MOST_STEPS_TABULATED:
            for start in range(0, len(self), _ROWS_TABULATED):
                part = slice(start, start + _ROWS_TABULATED)
                found[..., part] = self._look_up(part, q[..., part])
        if (left := np.isnan(found)).any():
            found[left] = self._solve(rows[left], q[left])
        return found

    def _look_up(self, rows: slice, q: np.ndarray) -> np.ndarray:
        """In a table of all scores. It gives NaN where the table's error might decide."""
        nodes, table = self._nodes(rows, error=_TABLE_ERROR), 0.0
        for weight, links in nodes:
            table += weight[:, None] * self._family.probabilities(links)
        cumulative = np.cumsum(table, axis=1)
        low, high = (
            (cumulative < (q + d * 5 * _TABLE_ERROR)[..., None]).sum(axis=-1) for d in (-1, 1)
        )
        steps = self._scale.n_steps or 1
        return np.where(low == high, self._scale.squeeze(low / steps), np.nan)

    def _solve(self, rows: np.ndarray, q: np.ndarray) -> np.ndarray:
        def excess(y: np.ndarray, rows: np.ndarray, q: np.ndarray) -> np.ndarray:
            return self._average(lambda links: self._family.cdf(links, y), rows.astype(int)) - q

        found = elementwise.find_root(
            excess, (0.0, 1.0), args=(rows, q), tolerances={"xrtol": 1e-11}
        )
        on_lower = excess(np.zeros(1), rows, q) >= 0
        return np.where(on_lower, 0.0, np.where(found.status == -1, 1.0, found.x))

    def _outcome(self, squeezed: np.ndarray) -> np.ndarray:
        scale, unit = self._scale, self._scale.unsqueeze(squeezed)
        if not scale.n_steps:
            return scale.from_unit(unit)
        steps, (lower, upper) = np.rint(unit * scale.n_steps), self._family.has_mass
        inside = steps.clip(lower, scale.n_steps - upper)
        steps = np.where((squeezed > 0) & (squeezed < 1), inside, steps)
        return scale.score(steps)

    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance on the unit scale."""
        nodes = self._nodes(of_moments=True, error=MOMENT_ERROR)
        weight, links = next(nodes)  # The middle one.
        centre, variance = self._family.moments(links)
        shift, square = np.zeros(len(self)), weight * variance
        for weight, links in nodes:
            mean, variance = self._family.moments(links)
            shift = shift + weight * (mean - centre)
            square = square + weight * (variance + (mean - centre) ** 2)
        return centre + shift, np.maximum(square - shift**2, 0)

    def _average(
        self, function: Callable[[Links], np.ndarray], rows: Any = slice(None)
    ) -> np.ndarray:
        return np.asarray(sum(weight * function(links) for weight, links in self._nodes(rows)))

    def _nodes(self, rows: Any = slice(None), **options: Any) -> Iterator[tuple[np.ndarray, Links]]:
        return quadrature(self._family, *self._at(rows), **options)

    def _at(self, rows: Any) -> tuple[Links, np.ndarray]:
        return {name: link[rows] for name, link in self._links.items()}, self._spread[rows]
