"""One Newton step from a fitted model, over many more columns than boosting left room for.

Boosting shrinks a confounder's effect, and the rest of that effect passes to whatever is correlated
with it. A step that frees the confounders' columns removes this bias to first order. For columns X,
scores s and information W, it is (X'WX + P)⁻¹ X's, where the prior P only keeps it finite.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu


@dataclass(frozen=True)
class Linearised:
    """A criterion near its fit, for K predictors and n rows. It includes the row weights."""

    scores: np.ndarray  # (K, n)
    information: np.ndarray  # (K, K, n) Given any random effects.
    #: (n, effects) From standard normal effects to their sum in each row, and where that is added.
    loadings: sparse.csr_array | None = None
    targets: Sequence[int] = (0,)

    @classmethod
    def least_squares(
        cls, residuals: np.ndarray, weights: np.ndarray, loadings: sparse.csr_array | None = None
    ) -> "Linearised":
        """Of (1, n) residuals, which still hold any random effects."""
        at = cls(np.empty_like(residuals), weights[None, None], loadings)
        at.scores[:] = at.weigh(residuals)
        return at

    @cached_property
    def _coupling(self) -> np.ndarray:
        return self.information[list(self.targets)].sum(axis=0)

    @cached_property
    def _effects_information(self) -> SuperLU:
        z, own = self.loadings, self._coupling[list(self.targets)].sum(axis=0)
        assert z is not None
        return splu((sparse.eye_array(z.shape[1]) + z.T @ (z * own[:, None])).tocsc())

    def gram(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """X'WX for each predictor's columns, less what random effects absorb."""
        places = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, columns)]))]
        gram = np.empty((places[-1].stop,) * 2)
        for k, m in combinations_with_replacement(range(len(columns)), 2):
            if k == m and self.information[k, k].min() >= 0:  # Symmetry halves the time.
                scaled = columns[k] * np.sqrt(self.information[k, k])
                block = scaled @ scaled.T
            else:
                block = columns[k] @ (columns[m] * self.information[k, m]).T
            gram[places[k], places[m]], gram[places[m], places[k]] = block, block.T
        if self.loadings is None:
            return gram
        loads = (self.loadings.T @ (x * c).T for x, c in zip(columns, self._coupling, strict=True))
        shared = np.hstack(list(loads))
        return gram - shared.T @ self._effects_information.solve(shared)

    def weigh(self, direction: np.ndarray) -> np.ndarray:
        """W times a (K, n) change of the predictors: the fall in the scores that it causes."""
        fall = np.einsum("kmi,mi->ki", self.information, direction)
        if self.loadings is None:
            return fall
        shared = self.loadings.T @ np.sum(self._coupling * direction, axis=0)
        return fall - self._coupling * (self.loadings @ self._effects_information.solve(shared))


class Correction:
    """The step over each predictor's `columns`, one to a row. Coefficients are in that order."""

    def __init__(
        self,
        at: Linearised,
        columns: Sequence[np.ndarray],
        prior: np.ndarray,
        pull: np.ndarray | float = 0.0,
    ) -> None:
        """`prior` is a precision matrix, and `pull` its gradient at the fit."""
        self.at, self.columns, self._prior = at, columns, prior
        self.covariance = np.linalg.inv(at.gram(columns) + prior)
        gradient = self._sums(at.scores) - pull
        self.step = self.covariance @ gradient
        self.gain = float(gradient @ self.step) / 2

    @property
    def rank(self) -> float:
        """The effective number of columns."""
        return len(self.step) - float(np.sum(self.covariance * self._prior))

    @cached_property
    def scores(self) -> np.ndarray:
        """Those that are left after the step."""
        return self.at.scores - self.at.weigh(self._direction(self.step))

    @property
    def leverages(self) -> np.ndarray:
        """Of the rows, for one predictor. Under random effects they are all taken to be alike."""
        (x,), information = self.columns, self.at.information[0, 0]
        if self.at.loadings is not None:
            return np.full(len(information), self.rank / len(information))
        return information * np.einsum("ji,ji->i", self.covariance @ x, x)

    def representer(self, functional: np.ndarray) -> np.ndarray:
        """(K, n) The weights on the scores that give `functional @ step` (Riesz's representer)."""
        return self._direction(self.covariance @ functional)

    def cleared(self, direction: np.ndarray) -> np.ndarray:
        """A (K, n) direction less what the columns explain of it."""
        return direction - self.representer(self._sums(self.at.weigh(direction)))

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([x @ own for x, own in zip(self.columns, values, strict=True)])

    def _direction(self, coefficients: np.ndarray) -> np.ndarray:
        parts = np.split(coefficients, np.cumsum([len(x) for x in self.columns[:-1]], dtype=int))
        return np.array([own @ x for own, x in zip(parts, self.columns, strict=True)])
