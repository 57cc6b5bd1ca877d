"""The random effects of one table, as arrays for the engine; and reading their estimates back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from betaboost.data.table import Table
from betaboost.engine.effects import Effects, compile_kernels
from betaboost.engine.likelihood import Likelihood
from betaboost.random import laplace
from betaboost.random.curvature import scratch_size
from betaboost.random.fitted import Level, RandomEffects
from betaboost.random.grouping import Grouping, parents_of
from betaboost.random.groups import HELD_OUT, SHRINKAGE, STEP, TRAINING, VALUE

_START_SD = 0.5


@dataclass(frozen=True)
class Structure:
    groupings: Sequence[Grouping]  # The inner, and then any outer.
    groups: np.ndarray  # (levels, n)
    covariates: np.ndarray  # (Q, n)
    #: (Q, Q) The engine's design is its transpose times the covariates.
    basis: np.ndarray
    #: Counts repeat rows within a group. Sampling weights weigh the group as a whole by their mean.
    weights_are_counts: bool = True

    @classmethod
    def of(
        cls, groupings: Sequence[Grouping], table: Table, weights: np.ndarray, are_counts: bool
    ) -> "Structure":
        covariates = np.vstack([grouping.covariates(table).T for grouping in groupings])
        blocks = np.hstack([g.blocks for g in groupings])
        labels = np.hstack([g.labels for g in groupings])
        scaled = covariates * np.sqrt(weights / weights.sum())
        bases = (
            _orthonormal(scaled[blocks == b], labels[blocks == b]) for b in dict.fromkeys(blocks)
        )
        groups = np.array([grouping.codes(table) for grouping in groupings])
        return cls(groupings, groups, covariates, block_diag(*bases), are_counts)

    def start(
        self,
        likelihood: Likelihood,
        weights: np.ndarray,
        training: np.ndarray,
        held_out: np.ndarray,
        sd: float = _START_SD,
    ) -> Effects:
        (inner, top), parameters = self.groups[[0, -1]], likelihood.parameters
        copies = np.zeros((2, top.max() + 1))
        np.maximum.at(copies[TRAINING], top, training.astype(float))
        np.maximum.at(copies[HELD_OUT], top, held_out.astype(float))
        copies[HELD_OUT] *= copies[TRAINING] == 0
        counts = np.where(copies[HELD_OUT, top] > 0, held_out, training)
        in_one_copy = weights * counts / np.maximum(copies.sum(axis=0), 1)[top]
        if not self.weights_are_counts:
            means = np.bincount(top, weights) / np.bincount(top)
            copies, in_one_copy = copies * means, in_one_copy / means[top]

        q = len(self.groupings[0].slopes)
        size, n_rows = self.covariates.shape
        parents = parents_of(inner, top)
        copies = np.hstack([copies[:, parents]] * q + [copies] * (size - q))
        blocks = np.hstack([g.blocks for g in self.groupings])
        design = self.basis.T @ self.covariates
        pairs = np.argwhere(np.tril(blocks[:, None] == blocks))
        factors = np.zeros((2, 2, size, size))
        factors[:, VALUE] = sd * np.eye(size)
        return Effects(
            compile_kernels(laplace.integrate, laplace.project, laplace.move),
            n_inner=q,
            groups=np.array([inner, top], np.uint32),
            parents=parents[: len(parents) * (size - q)].astype(np.uint32),
            design=np.ascontiguousarray(design),
            weights=in_one_copy,
            copies=np.ascontiguousarray(copies),
            pairs=np.ascontiguousarray(pairs),
            targets=np.flatnonzero([parameter.takes_random_effects for parameter in parameters]),
            scratch=np.empty((scratch_size(likelihood), n_rows)),
            system=np.empty((len(pairs) + 2, len(pairs))),
            factors=factors,
            covariates=np.array([sd * design] * 2, order="C"),
            modes=np.zeros((2, 4, copies.shape[1])),
            coupling=np.zeros((2, 2, len(parameters), n_rows)),
            roots=np.zeros((2, 3, size, size, len(parents))),
            diagonals=np.zeros((2, 2, copies.shape[1])),
        )

    def read(
        self, effects: Effects, slot: int, outer_scales: np.ndarray | float = 1.0
    ) -> RandomEffects:
        """In the covariates' own units. The outer covariate may have been other than 1."""
        q, n_groups = effects.n_inner, effects.roots.shape[-1]
        factor = self.basis @ effects.factors[slot, VALUE]
        shrinkage = effects.roots[slot, SHRINKAGE]
        modes, root = effects.modes[slot, VALUE] + effects.modes[slot, STEP], factor[:q, :q].copy()
        lower = np.tril(shrinkage[:q, :q].transpose(2, 0, 1))
        left = np.eye(q) - lower - np.tril(lower, -1).swapaxes(1, 2)
        values = modes[: q * n_groups].reshape(q, -1).T @ root.T
        inner = Level(self.groupings[0], root, values, root @ left @ root.T)
        if len(self.groupings) == 1:
            return RandomEffects((inner,), np.empty(0, int), np.empty((0, q)))
        modes, parents = modes[q * n_groups :], effects.parents.astype(int)
        sds = np.full(len(modes), factor[q, q]) * outer_scales
        variances = sds**2 * (1 - shrinkage[q, q, : len(modes)])
        outer = Level(
            self.groupings[1],
            factor[q:, q:].copy(),
            (sds * modes)[:, None],
            variances[:, None, None],
        )
        return RandomEffects((inner, outer), parents, (root @ shrinkage[:q, q] * sds[parents]).T)


def _orthonormal(columns: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """What makes a term's covariates orthonormal, so that the origin of time cannot matter."""
    r = np.linalg.qr(columns.T).R
    spanned = np.abs(r.diagonal()) <= 1e-10 * np.linalg.norm(columns, axis=1)
    if spanned.any():
        raise ValueError(
            f"The slope of {labels[spanned][0]} is constant, or the rest of its term determines "
            "it. Remove it."
        )
    return np.linalg.inv(r * np.sign(r.diagonal())[:, None])
