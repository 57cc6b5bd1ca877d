"""Outcomes that are known to lie between two values: cover classes, or under a detection limit."""

import numpy as np
from scipy import special

from betaboost.data.inputs import name_rows
from betaboost.data.scale import Scale
from betaboost.engine.likelihood import Pass
from betaboost.families.base import Family
from betaboost.families.beta import Beta
from betaboost.families.distribution import PredictiveDistribution
from betaboost.families.quadrature import quadrature
from betaboost.families.recording import Links
from betaboost.families.rounding import cell_passes, cells_between

_SAME = 1e-12  # Ends this close, relative to their distance from a bound, differ only by rounding.
_NEGLIGIBLE = 1e-250


class IntervalBeta(Beta):
    """An outcome `y` is (n, 2): its low and high end. Equal ends are an exact value."""

    columns = ("low", "high")

    @classmethod
    def read(cls, values: np.ndarray, scale: Scale, title: str) -> np.ndarray:
        low, high = scale.to_unit(values, title).T
        exact = np.abs(high - low) <= _SAME * np.minimum(low, 1 - low) + 2 * np.spacing(low)
        if (backwards := (low > high) & ~exact).any():
            raise ValueError(
                f"{title} has its low end above its high end in {name_rows(backwards)}. Correct "
                "those rows, or put the low column first."
            )
        if (on_bound := exact & ((low <= 0) | (high >= 1))).any():
            raise ValueError(
                f"{title} is exactly on a bound in {name_rows(on_bound)}, where an interval "
                "outcome has no mass. Give those rows the range that would be recorded so, such "
                "as from the bound to the detection limit."
            )
        return np.column_stack([low, np.where(exact, low, high)])

    @staticmethod
    def ends(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return y[..., 0], y[..., 1]

    @property
    def title(self) -> str:
        return "beta, observed in intervals"

    def is_graded(self, y: np.ndarray) -> np.ndarray:
        """Two classes are not enough."""
        inner = np.where((y > 0) & (y < 1), y, np.nan).reshape(*y.shape[:-2], -1)
        several = np.fmax.reduce(inner, axis=-1) > np.fmin.reduce(inner, axis=-1)
        return several | self.has_density(y).any(axis=-1)

    def has_density(self, y: np.ndarray) -> np.ndarray:
        return y[..., 0] == y[..., 1]

    def _logit_passes(self, y: np.ndarray) -> list[Pass]:
        (low, high), exact = self.ends(y), self.has_density(y)
        spans = ~exact & self.informs(y)
        cells = cells_between(np.where(spans, low, 0.4), np.where(spans, high, 0.6))
        return cell_passes(cells, spans, np.where(exact, low, np.nan))

    def distribution(self, links: Links, spread: np.ndarray) -> PredictiveDistribution:
        """Of the exact value."""
        return Beta(self.scale, link=self.link).distribution(links, spread)

    def residuals(self, name: str, links: Links, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return Family.residuals(self, name, links, y)  # The score's, for no value is at hand.

    def expected(self, y: np.ndarray, links: Links, spread: np.ndarray) -> np.ndarray:
        low, high = self.ends(y)
        mass, moment = np.zeros((2, len(y)))
        for weight, own in quadrature(self, links, spread, error=1e-4):
            a, b = self._shapes(own)
            mass += weight * _between(a, b, low, high)
            moment += weight * a / (a + b) * _between(a + 1, b, low, high)
        nearest = self._mu(links)  # Far out in a tail, all of the mass lies at one end.
        return np.divide(moment, mass, out=nearest, where=mass > _NEGLIGIBLE).clip(low, high)


def _between(a: np.ndarray, b: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """An interval's probability. Above the mean it is mirrored, or the difference would vanish."""
    a, b, low, high = np.where(low > a / (a + b), [b, a, 1 - high, 1 - low], [a, b, low, high])
    return special.betainc(a, b, high) - special.betainc(a, b, low)
