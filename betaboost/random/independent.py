"""Independent normal random effects, integrated out by Laplace's method.

Each group adds b'D⁻¹b / 2 + log|D H| / 2 to the risk, for its effects b. A held-out group fits its
own effects too, which integrates them out of its risk, but it has no weight in anything shared.
The risk and its gradient use the observed H at the modes; Newton steps use the expected one.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from betaboost.compiling import kernel, stage
from betaboost.data.table import Table
from betaboost.engine.algebra import add_scaled, copy, dot, fill, largest, multiply
from betaboost.engine.effects import NO_EFFECTS, Effects, compile_kernels
from betaboost.engine.elementary import clip, log
from betaboost.engine.likelihood import Likelihood, Passes, Rows, run_passes
from betaboost.random.curvature import (
    expected_coupling,
    observed_coupling,
    scratch_size,
    sum_targets,
)
from betaboost.random.grouping import Grouping, RandomTerms
from betaboost.random.groups import (
    colour,
    factorise,
    find_row_variances,
    spread_over_rows,
    sum_by_group,
    whiten,
)

_START_VARIANCE, _MIN_VARIANCE, _MAX_VARIANCE = 0.25, 1e-8, 100.0
_AT_MODE = 0.01  # A Newton step so short that its effect on the risk is known without taking it.
_MAX_MODE_STEPS = 50
_WIDEST = 3.0  # The most that an observed standard deviation may exceed the expected one by.
VALUE, STEP, GRADIENT, WORK = range(
    4
)  # In `modes`; the first two in `variances`, on the log scale.
EXPECTED, OBSERVED = 0, 1  # In `coupling` and `roots`.
TRAINING, HELD_OUT = 0, 1  # In `copies`.


@dataclass(frozen=True, eq=False)
class IndependentEffects:
    """The fitted effects, for the scaled covariates of `terms`."""

    terms: RandomTerms
    variances: np.ndarray  # (q,)
    values: np.ndarray  # (G, q) The conditional modes.
    covariances: np.ndarray  # (G, q, q) What is still uncertain about them.

    @classmethod
    def read(cls, terms: RandomTerms, effects: Effects, slot: int) -> "IndependentEffects":
        roots, modes = effects.roots[slot, OBSERVED], effects.modes[slot, VALUE]
        covariances = np.einsum("cag,cbg->gab", roots, roots)
        return cls(terms, effects.variances[slot, VALUE].copy(), modes.T.copy(), covariances)

    @property
    def sds(self) -> np.ndarray:
        """In the slopes' own units."""
        return np.sqrt(self.variances) / self.terms.scales

    def effects(self, table: Table) -> np.ndarray:
        """Terms by rows; zero for a new group."""
        groups, covariates = self.terms.grouping(table)
        return (self.values[groups] * covariates).T * (groups >= 0)

    def spread(self, table: Table) -> np.ndarray:
        """The standard deviation that remains of each row's summed effects."""
        groups, z = self.terms.grouping(table)
        known = np.einsum("ia,iab,ib->i", z, self.covariances[groups], z)
        return np.sqrt(np.where(groups >= 0, known.clip(min=0), z**2 @ self.variances))

    def population_spread(self, table: Table) -> np.ndarray:
        """`spread` for new groups, and zero for known ones."""
        groups, z = self.terms.grouping(table)
        return np.sqrt(z**2 @ self.variances) * (groups < 0)

    @property
    def absent(self) -> list[str]:
        """The terms whose variance the data put at zero, or next to it."""
        left = self.covariances.mean(axis=0).diagonal() / self.variances
        return [label for label, share in zip(self.terms.labels, left, strict=True) if share > 0.99]

    def loadings(self, table: Table, weights: np.ndarray | None = None) -> sparse.csr_array:
        """What turns standard normal draws into each row's summed effects, all groups being new.

        Under sampling `weights`, the effects' density counts as much as their group's rows do.
        """
        # The table's own identifiers, since the model gives all unknown groups one code.
        codes = self.terms.group.categories(table).codes
        groups = np.where(codes < 0, codes.max() + (codes < 0).cumsum(), codes)
        values = self.terms.grouping(table).covariates * np.sqrt(self.variances)
        if weights is not None:
            values /= np.sqrt(np.bincount(groups, weights) / np.bincount(groups))[groups, None]
        places = groups[:, None] * len(self.variances) + np.arange(len(self.variances))
        starts = np.arange(0, values.size + 1, len(self.variances))
        return sparse.csr_array((values.ravel(), places.ravel(), starts))

    def without_groups(self) -> "IndependentEffects":
        terms = replace(self.terms, group=replace(self.terms.group, levels=()), identifiers=[])
        return IndependentEffects(
            terms, self.variances, self.values[:0].copy(), self.covariances[:0].copy()
        )

    def marginal_spread(self, table: Table) -> np.ndarray:
        """`spread` if every group were new."""
        return np.sqrt(self.terms.grouping(table).covariates ** 2 @ self.variances)


@dataclass(frozen=True)
class Independent:
    grouping: Grouping
    #: Counts repeat rows within a group. Sampling weights weigh the group as a whole by their mean.
    weights_are_counts: bool = True

    def start(
        self,
        likelihood: Likelihood,
        weights: np.ndarray,
        training: np.ndarray,
        held_out: np.ndarray,
    ) -> Effects:
        groups, parameters = self.grouping.groups, likelihood.parameters
        copies = np.zeros((2, groups.max() + 1))
        np.maximum.at(copies[TRAINING], groups, training.astype(float))
        np.maximum.at(copies[HELD_OUT], groups, held_out.astype(float))
        copies[HELD_OUT] *= copies[TRAINING] == 0
        counts = np.where(copies[HELD_OUT, groups] > 0, held_out, training)
        in_one_copy = weights * counts / np.maximum(copies.sum(axis=0), 1)[groups]
        if not self.weights_are_counts:
            means = np.bincount(groups, weights) / np.bincount(groups)
            copies, in_one_copy = copies * means, in_one_copy / means[groups]
        return self.arrays(in_one_copy, len(parameters), scratch_size(likelihood))._replace(
            kernels=compile_kernels(_integrate, _project, _move),
            copies=copies,
            targets=np.flatnonzero([parameter.takes_random_effects for parameter in parameters]),
        )

    def arrays(self, weights: np.ndarray, n_predictors: int, n_scratch: int) -> Effects:
        groups, z = self.grouping.groups, self.grouping.covariates.T
        (size, n_rows), n_groups = z.shape, groups.max() + 1
        variances = np.zeros((2, 2, size))
        variances[:, VALUE] = _START_VARIANCE
        return NO_EFFECTS._replace(
            groups=groups.astype(np.uint32),
            covariates=np.array([z, z * weights], order="C"),
            scratch=np.empty((n_scratch, n_rows)),
            coupling=np.zeros((2, 2, n_predictors, n_rows)),
            modes=np.zeros((2, 4, size, n_groups)),
            roots=np.zeros((2, 2, size, size, n_groups)),
            variances=variances,
        )


def _integrate(effects: Effects, slot: int, passes: Passes, rows: Rows, both: np.ndarray) -> None:
    totals, copies, variances = both[slot], effects.copies, effects.variances[slot, VALUE]
    modes, steps = effects.modes[slot, VALUE], effects.modes[slot, STEP]
    gradient, pull = effects.modes[slot, GRADIENT], effects.modes[slot, WORK]
    roots, coupling = effects.roots[slot, OBSERVED], effects.coupling[slot, OBSERVED]
    (size, n_groups), work = modes.shape, effects.scratch[0]
    _find_modes(effects, slot, passes, rows)

    # The determinant depends on the predictors, directly and through the modes.
    find_row_variances(effects, roots, work)
    for k in range(len(coupling)):
        score, slope = rows.scores[k], effects.scratch[len(coupling) + k]
        for i in range(len(work)):
            score[i] -= work[i] * slope[i] / 2
    _find_gradient(effects, slot, rows, pull)
    for a in range(size):
        for g in range(n_groups):
            shrinkage = roots[a, a, g] * roots[a, a, g] / variances[a]
            at_mode = (gradient[a, g] - 2 * pull[a, g]) * steps[a, g]
            gradient[a, g] = modes[a, g] * modes[a, g] / variances[a] - log(shrinkage) + at_mode
        totals["risk"] += dot(copies[TRAINING], gradient[a]) / 2
        totals["held_out_risk"] += dot(copies[HELD_OUT], gradient[a]) / 2
    whiten(roots, pull)
    colour(roots, pull)
    spread_over_rows(effects, pull, work)
    for k in range(len(coupling)):
        score, shared = rows.scores[k], coupling[k]
        for i in range(len(work)):
            score[i] -= shared[i] * work[i]

    for a in range(size):  # MacKay's update: squared effects over their effective number.
        squares = number = 1e-300
        for g in range(n_groups):
            squares += copies[TRAINING, g] * modes[a, g] * (modes[a, g] + 2 * pull[a, g])
            number += copies[TRAINING, g]
        for c in range(a, size):
            for g in range(n_groups):
                number -= copies[TRAINING, g] * roots[c, a, g] * roots[c, a, g] / variances[a]
        target = clip(squares / max(number, 1e-300), _MIN_VARIANCE, _MAX_VARIANCE)
        step = effects.variances[slot, STEP, a] = clip(math.log(target / variances[a]), -0.7, 0.7)
        totals["decrement"] += step * (squares / variances[a] - number) / 4
        totals["longest_step"] = max(totals["longest_step"], abs(step) / 10)


@stage
def _find_modes(effects: Effects, slot: int, passes: Passes, rows: Rows) -> None:
    """Newton's method in every group. It leaves the roots, the gradient and a last, short step."""
    modes, steps = effects.modes[slot, VALUE], effects.modes[slot, STEP]
    gradient, last_steps = effects.modes[slot, GRADIENT], effects.modes[slot, WORK]
    variances, roots, work = effects.variances[slot, VALUE], effects.roots[slot], effects.scratch[0]
    for attempt in range(_MAX_MODE_STEPS):
        expected_coupling(effects, rows, effects.coupling[slot, EXPECTED])
        observed_coupling(effects, passes, rows, effects.coupling[slot, OBSERVED])
        for kind in range(2):  # Away from a mode, the observed H need not be positive.
            for a in range(len(modes)):
                for g in range(modes.shape[1]):
                    steps[a, g] = _WIDEST * roots[EXPECTED, a, a, g] if kind == OBSERVED else 1e150
            sum_targets(effects, effects.coupling[slot, kind], work)
            factorise(effects, work, variances, roots[kind], steps)
        _find_gradient(effects, slot, rows, gradient)
        longest = 0.0
        for a in range(len(modes)):
            copy(steps[a], gradient[a])
        whiten(roots[OBSERVED], steps)
        colour(roots[OBSERVED], steps)
        for a in range(len(modes)):
            longest = max(longest, largest(steps[a]))
        if longest < _AT_MODE or attempt == _MAX_MODE_STEPS - 1:
            break

        for a in range(len(modes)):
            for g in range(modes.shape[1]):  # A step back goes at most half way, which ends cycles.
                turns = attempt > 0 and steps[a, g] * last_steps[a, g] < 0
                reach = abs(last_steps[a, g]) / 2 if turns else 1.0
                last_steps[a, g] = clip(steps[a, g], -reach, reach)
                modes[a, g] += last_steps[a, g]
        _add_to_predictors(effects, last_steps, rows.predictors)
        run_passes(passes, rows, int(np.intp(1)), int(np.intp(0)))


@kernel
def _find_gradient(effects: Effects, slot: int, rows: Rows, gradient: np.ndarray) -> None:
    """Of the rows' scores and the effects' density, by the effects."""
    sum_targets(effects, rows.scores, effects.scratch[0])
    sum_by_group(effects, effects.scratch[0], gradient)
    for a in range(len(gradient)):
        variance = effects.variances[slot, VALUE, a]
        add_scaled(gradient[a], -1 / variance, effects.modes[slot, VALUE, a])


@kernel
def _add_to_predictors(effects: Effects, changes: np.ndarray, predictors: np.ndarray) -> None:
    spread_over_rows(effects, changes, effects.scratch[0])
    for k in effects.targets:
        add_scaled(predictors[k], 1.0, effects.scratch[0])


def _project(effects: Effects, slot: int, k: int, direction: np.ndarray, out: np.ndarray) -> None:
    size, n_groups = effects.modes.shape[2:]
    loads, load = out.reshape(size, n_groups), effects.scratch[k]
    multiply(load, effects.coupling[slot, EXPECTED, k], direction)
    sum_by_group(effects, load, loads)
    whiten(effects.roots[slot, EXPECTED], loads)
    for a in range(size):
        for g in range(n_groups):
            loads[a, g] *= math.sqrt(effects.copies[TRAINING, g])


def _move(effects: Effects, slot: int, share: float, predictors: np.ndarray) -> None:
    """To first order, the modes take back part of the change, and grow if their variance does."""
    trial, roots, work = 1 - slot, effects.roots[slot, OBSERVED], effects.scratch[0]
    modes, changes = effects.modes[slot, VALUE], effects.modes[trial, STEP]
    fill(work, 0.0)
    for k in range(predictors.shape[1]):
        shared = effects.coupling[slot, OBSERVED, k]
        before, after = predictors[slot, k], predictors[trial, k]
        for i in range(len(work)):
            work[i] += shared[i] * (before[i] - after[i])
    sum_by_group(effects, work, changes)
    for a in range(len(modes)):
        variance, step = effects.variances[slot, VALUE, a], share * effects.variances[slot, STEP, a]
        effects.variances[trial, VALUE, a] = variance * math.exp(step)
        add_scaled(changes[a], step / variance, modes[a])
    whiten(roots, changes)
    colour(roots, changes)
    for a in range(len(modes)):
        for g in range(modes.shape[1]):
            changes[a, g] = clip(changes[a, g] + effects.modes[slot, STEP, a, g], -2.0, 2.0)
            effects.modes[trial, VALUE, a, g] = modes[a, g] + changes[a, g]
    _add_to_predictors(effects, changes, predictors[trial])
