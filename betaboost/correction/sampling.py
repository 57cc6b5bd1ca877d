"""The variance of an estimate under the way that the rows were sampled, whatever the model."""

from dataclasses import dataclass

import numpy as np

from betaboost.selection.folds import units_of


@dataclass(frozen=True)
class Sampling:
    """Units that were drawn independently within strata."""

    units: np.ndarray  # For each row.
    copies: np.ndarray  # For each unit: how many it stands for in a table of counts.
    strata: np.ndarray  # For each unit.

    @classmethod
    def of(
        cls, people: np.ndarray, groups: np.ndarray | None, strata: np.ndarray | None = None
    ) -> "Sampling":
        """`people` is how many each row stands for. No group lies in two strata."""
        units = units_of(groups, len(people))
        of_units = np.zeros(units.max() + 1, int)
        of_units[units] = 0 if strata is None else strata
        return cls(units, people if groups is None else np.ones(len(of_units)), of_units)

    @property
    def sizes(self) -> np.ndarray:
        """The units in each stratum."""
        return np.bincount(self.strata, self.copies)

    def _per_copy(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.units, values) / np.maximum(self.copies, 1)

    def variance(self, influence: np.ndarray) -> float:
        """From each row's first-order contribution to the estimate's error."""
        totals, sizes = self._per_copy(influence), self.sizes
        means = np.bincount(self.strata, self.copies * totals) / np.maximum(sizes, 1)
        squares = np.bincount(self.strata, self.copies * (totals - means[self.strata]) ** 2)
        return float(
            squares @ np.divide(sizes, sizes - 1, out=np.full(len(sizes), np.nan), where=sizes > 1)
        )

    def df(self, shares: np.ndarray) -> float:
        """Satterthwaite's degrees of freedom, from each row's expected share of the variance."""
        own = self._per_copy(shares)
        effective = (self.copies @ own) ** 2 / (self.copies @ own**2 + 1e-300)
        return float(max(min(effective - 1, self.copies.sum() - len(self.sizes)), 1))
