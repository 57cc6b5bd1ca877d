"""Fitted random effects, in the units of their covariates."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import block_diag

from betaboost.data.table import Table
from betaboost.random.grouping import Grouping


@dataclass(frozen=True, eq=False)
class Level:
    """For q effects in each of the G groups of one grouping column."""

    grouping: Grouping
    root: np.ndarray  # (q, q) Times its transpose, their covariance.
    values: np.ndarray  # (G, q) The conditional modes.
    covariances: np.ndarray  # (G, q, q) What is still uncertain about them.

    def frame(self) -> pd.DataFrame:
        group, identifiers = self.grouping.group, self.grouping.identifiers
        index = pd.Index(identifiers, name=group.columns if group.is_nested else group.label)
        return pd.DataFrame(self.values, index, list(self.grouping.labels))

    def effects(self, table: Table) -> np.ndarray:
        codes = self.grouping.codes(table)
        return (self.values[codes] * self.grouping.covariates(table)).T * (codes >= 0)

    def prior_variances(self, table: Table) -> np.ndarray:
        """Of each row's summed effects, in a new group."""
        return np.sum((self.grouping.covariates(table) @ self.root) ** 2, axis=1)

    def variances(self, table: Table) -> np.ndarray:
        """The same, or in a known group what remains of it."""
        codes, z = self.grouping.codes(table), self.grouping.covariates(table)
        known = np.einsum("ia,iab,ib->i", z, self.covariances[codes], z)
        return np.where(codes >= 0, known, self.prior_variances(table))


@dataclass(frozen=True, eq=False)
class RandomEffects:
    levels: tuple[Level, ...]  # The inner, and then any outer.
    parents: np.ndarray  # Each inner group's outer one, if there are those,
    shared: np.ndarray  # and (G, q) the covariances that remain between their effects.

    @property
    def _in_order(self) -> np.ndarray:
        return np.argsort(
            np.hstack([level.grouping.blocks for level in self.levels]), kind="stable"
        )

    @property
    def labels(self) -> list[str]:
        """In the formula's order, as are `covariance` and `effects`."""
        return np.hstack([level.grouping.labels for level in self.levels])[self._in_order].tolist()

    @property
    def covariance(self) -> np.ndarray:
        root = block_diag(*(level.root for level in self.levels))[self._in_order]
        return root @ root.T

    @property
    def sds(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal())

    @property
    def correlations(self) -> np.ndarray:
        return self.covariance / np.outer(self.sds, self.sds)

    @property
    def n_parameters(self) -> int:
        sizes = np.bincount(np.hstack([level.grouping.blocks for level in self.levels]))
        return int(sizes @ (sizes + 1)) // 2

    @property
    def grouping_columns(self) -> set[str]:
        return {name for level in self.levels for name in level.grouping.group.columns}

    @property
    def absent(self) -> list[str]:
        """The effects whose variance the data put at zero, or next to it."""
        left = np.hstack([level.covariances.mean(axis=0).diagonal() for level in self.levels])
        shares = left[self._in_order] / self.covariance.diagonal()
        return [label for label, share in zip(self.labels, shares, strict=True) if share > 0.99]

    def effects(self, table: Table) -> np.ndarray:
        """Effects by rows; zero for a new group."""
        return np.vstack([level.effects(table) for level in self.levels])[self._in_order]

    def spread(self, table: Table) -> np.ndarray:
        """The standard deviation that remains of each row's summed effects."""
        variances = np.sum([level.variances(table) for level in self.levels], axis=0)
        if len(self.parents):
            inner, outer = (level.grouping for level in self.levels)
            codes = inner.codes(table)
            together = (codes >= 0) & (self.parents[codes] == outer.codes(table))
            variances += 2 * together * np.sum(inner.covariates(table) * self.shared[codes], axis=1)
        return np.sqrt(variances.clip(min=0))

    def population_spread(self, table: Table) -> np.ndarray:
        """Of the effects of new groups alone."""
        parts = [
            own.prior_variances(table) * (own.grouping.codes(table) < 0) for own in self.levels
        ]
        return np.sqrt(np.sum(parts, axis=0))

    def marginal_spread(self, table: Table) -> np.ndarray:
        """`spread` if every group were new."""
        return np.sqrt(np.sum([level.prior_variances(table) for level in self.levels], axis=0))

    def loadings(self, table: Table, weights: np.ndarray | None = None) -> sparse.csr_array:
        """What turns standard normal draws into each row's summed effects, all groups being new.

        Under sampling `weights`, the effects' density counts as much as their outermost group does.
        """
        parts = []
        for level in self.levels:
            for name in level.grouping.group.columns:
                table.require(name)
            # The table's own identifiers, since the model gives all unknown groups one code.
            codes, q = level.grouping.group.categories(table).codes, len(level.root)
            groups = np.where(codes < 0, codes.max() + (codes < 0).cumsum(), codes)
            values = level.grouping.covariates(table) @ level.root
            places = q * groups[:, None] + np.arange(q)
            parts.append(
                sparse.csr_array((values.ravel(), places.ravel(), np.arange(0, values.size + 1, q)))
            )
        loadings = sparse.hstack(parts, "csr")
        if weights is not None:
            means = np.bincount(groups, weights) / np.bincount(groups)
            loadings.data /= np.sqrt(means[groups]).repeat(np.diff(loadings.indptr))
        return loadings

    def without_groups(self) -> "RandomEffects":
        def emptied(level: Level) -> Level:
            group = replace(level.grouping.group, levels=())
            grouping = replace(level.grouping, group=group, identifiers=[])
            return Level(
                grouping, level.root, level.values[:0].copy(), level.covariances[:0].copy()
            )

        return RandomEffects(
            tuple(map(emptied, self.levels)), self.parents[:0].copy(), self.shared[:0].copy()
        )
