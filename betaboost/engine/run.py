"""One boosting run: it sets up the loop's arrays and advances it a stretch at a time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import logit

from betaboost.engine.control import CONTROL, EITHER, START
from betaboost.engine.effects import Effects, new_effects
from betaboost.engine.loop import Updates, boost
from betaboost.engine.problem import Candidates, Grouping, Problem, Sample, Settings
from betaboost.engine.proposals import new_proposals
from betaboost.engine.search import new_search
from betaboost.engine.state import HELD_OUT, LIKELIHOOD, N_GAMMAS, TRAINING, Model
from betaboost.engine.steps import STEP_RULES
from betaboost.engine.threads import count_threads, numba_threads
from betaboost.families.beta import AT_LOWER, MU, N_ROW_VALUES, PHI, PREDICTOR
from betaboost.families.inflation import NO_MASS, SLOPE, start_inflation

_WORK_PER_CALL = 8e6  # Python notices Ctrl-C only between calls.
_WORK_FOR_THREADS = 5e4  # Below this, threads wait more than they work.
# The most that one held-out row may lose, some eight standard deviations. Without a cap, a single
# outcome of 1e-12 would make any sharp model look worse than none.
_LOSS_CAP = 30.0


def work_per_update(problem: Problem, candidates: Candidates) -> float:
    """In rows: a hundred candidates cost about as much as one pass of the likelihood."""
    return len(problem.y) * (1 + sum(map(len, candidates)) / 100)


class Run:
    """Boosting on one sample. Update 0 is the start, which fits the free parameters alone."""

    def __init__(
        self,
        sample: Sample,
        candidates: Candidates,
        keep_fits: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        problem, settings = sample.problem, sample.problem.settings
        self.sample, self.problem, self.keep_fits = sample, problem, keep_fits
        self.model = _new_model(sample)
        self.effects = None
        if problem.grouping is not None:
            self.effects = _new_effects(sample, problem.grouping, self.model.weights)
        self.work = work_per_update(problem, candidates)
        self.n_threads = count_threads(n_jobs) if self.work > _WORK_FOR_THREADS else 1
        mean, precision = (
            new_search(problem.design, c, len(problem.y), self.n_threads) for c in candidates
        )
        self.searches = (mean, precision)
        self.proposals = new_proposals(self.model)
        self.control = np.zeros(1, CONTROL)
        self.control["rates"] = settings.rates
        self.control["rule"] = STEP_RULES.index(settings.step)
        self.control["handicapped"] = self.effects is not None or len(self.model.columns) > 2
        classical = not len(problem.candidates[PHI]) and self.effects is None
        # A fixed step is proportional to φ, so following R's path needs it the more exactly.
        tolerance = 1e-3 if settings.step == "optimal" else 1e-4
        self.control["precision_tolerance"] = tolerance if classical else np.inf
        if settings.symmetric and len(self.model.gamma_directions) and len(candidates[MU]):
            # Until η varies, γ_slope would serve only to make one bound heavier than the other,
            # and could take the wrong sign for good.
            self.control["slope_held_for"] = 0 if self.effects else 3 / settings.rates[MU]
            self.model.gamma_directions[-1, SLOPE] = self.effects is not None
        self.n_iterations = 0
        self._stretches: list[Updates] = []
        self._ends = [np.zeros(1, np.intp)]

        self.model.active[:2] = [start is None for start in settings.start]
        self._update(np.array([START]))
        self.model.active[:2] = settings.free_intercepts

    def advance(
        self, n_iterations: int | tuple[int, int], progress: Callable[[int], object] | None = None
    ) -> "Run":
        """Run so many more iterations; under the cyclic method, so many for each parameter."""
        counts = np.broadcast_to(n_iterations, 2)
        per_call = int(np.clip(_WORK_PER_CALL / self.work, 1, 1000))
        for start in range(0, counts.max(), per_call):
            iterations = np.arange(start, min(start + per_call, counts.max()))
            if self.problem.settings.cyclic:
                owners, turns = np.nonzero(iterations[:, None] < counts)
                ends = np.searchsorted(owners, np.arange(len(iterations)), "right")
            else:
                turns, ends = np.full(len(iterations), EITHER), np.arange(len(iterations)) + 1
            self._ends.append(self._ends[-1][-1] + ends)
            self._update(turns)
            self.n_iterations += len(iterations)
            if progress:
                progress(len(iterations))
        return self

    def _update(self, turns: np.ndarray) -> None:
        count, width = len(turns), self.searches[0].fits.shape[2]
        updates = Updates(
            parameters=np.array(turns, np.int64),
            learners=np.empty(count, np.int64),
            fits=np.zeros((count, width)),
            free=np.empty((count, self.model.free.shape[1])),
            risk=np.empty((count, self.model.risk.shape[1])),
        )
        learners = (self.problem.design, self.sample.smoothers, self.searches)
        with numba_threads(self.n_threads) as threads:
            boost(
                *learners, self.model, self.effects, threads, self.control, self.proposals, updates
            )
        updates.parameters[updates.parameters == EITHER] = MU  # Idle, after convergence.
        self._stretches.append(
            updates if self.keep_fits else updates._replace(fits=np.empty((count, 0)))
        )

    @property
    def updates(self) -> Updates:
        if len(self._stretches) > 1:
            self._stretches = [Updates(*map(np.concatenate, zip(*self._stretches, strict=True)))]
        return self._stretches[0]

    @property
    def ends(self) -> np.ndarray:
        """The last update of each iteration, from iteration 0 on."""
        return np.concatenate(self._ends)

    @property
    def held_out(self) -> np.ndarray:
        """The held-out rows' mean risk, ζ score and ζ information by iteration; NaN without any."""
        return self.updates.risk[self.ends, 1:].T / (self.model.weights[HELD_OUT].sum() or np.nan)

    @property
    def rows(self) -> np.ndarray:
        """The predictors, scores and information of every row, as they now stand."""
        return self.model.rows[self.control["slot"][0]]

    def random_effects(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The effects' variances, and their conditional means and covariances by group."""
        assert self.effects is not None
        slot, effects = self.control["slot"][0], self.effects
        return effects.variances[slot], effects.values[slot], effects.covariances[slot]


def fit_intercepts(sample: Sample) -> tuple[np.ndarray, float]:
    """The γs, η and ζ of the intercept-only model, and its risk."""
    none, nothing = np.empty(0, np.int64), np.empty((0, len(sample.training)))
    null = replace(
        sample.problem,
        forced=(nothing, nothing),
        offsets=np.zeros((2, 1)),
        grouping=None,
        settings=Settings(symmetric=sample.problem.settings.symmetric),
    )
    null_sample = replace(sample, problem=null)
    vars(null_sample)["_smoothers"] = sample.smoothers
    start = Run(null_sample, (none, none)).updates
    return start.free[0], start.risk[0, 0]


def _new_model(sample: Sample) -> Model:
    problem, n_rows = sample.problem, len(sample.training)
    weights = problem.weights * np.array([sample.training, sample.training, sample.held_out])
    intercepts = _moment_estimates(problem, weights[TRAINING])
    for k, start in enumerate(problem.settings.start):
        intercepts[k] = intercepts[k] if start is None else start
    gamma, directions = start_inflation(
        problem.outcome, weights[TRAINING], intercepts[MU], problem.settings.symmetric
    )
    # A held-out row on a bound without mass says nothing about when to stop.
    for bound in np.flatnonzero(gamma[:2] == NO_MASS):
        weights[HELD_OUT] *= 1 - problem.outcome[AT_LOWER + bound]

    columns = np.concatenate([np.ones((2, n_rows)), *problem.forced])
    counts = [1, 1, *map(len, problem.forced)]
    size = len(columns)
    model = Model(
        outcome=problem.outcome,
        weights=weights,
        columns=columns,
        parameters=np.array([MU, PHI, MU, PHI]).repeat(counts),
        active=np.ones(size, bool),
        gamma_directions=directions,
        loss_cap=_LOSS_CAP if problem.settings.tune else 1e300,
        changes=np.empty((2, n_rows)),
        scratch=np.zeros((N_GAMMAS + 2, max(size, N_GAMMAS))),
        rows=np.empty((2, N_ROW_VALUES, n_rows)),
        risk=np.zeros((2, 4 if sample.held_out.any() else 1)),
        free=np.zeros((2, N_GAMMAS + size)),
        steps=np.zeros((2, N_GAMMAS + size)),
        inverse_information=np.zeros((2, size, size)),
        precision_lag=np.zeros(2),
    )
    model.free[0, :N_GAMMAS], model.free[0, N_GAMMAS : N_GAMMAS + 2] = gamma, intercepts
    model.rows[0, PREDICTOR : PREDICTOR + 2] = problem.offsets + intercepts[:, None]
    return model


def _moment_estimates(problem: Problem, weights: np.ndarray) -> np.ndarray:
    """η and ζ, close enough for Newton's method."""
    inside = weights * ((problem.y > 0) & (problem.y < 1))
    if not inside.any():
        return np.zeros(2)
    inside /= inside.sum()
    mean = np.clip(inside @ problem.y, 1e-15, 1 - 1e-15)
    variance = inside @ (problem.y - mean) ** 2
    phi = np.clip(mean * (1 - mean) / (variance + 1e-300) - 1, 0.01, 1e12)
    return np.array([logit(mean), np.log(phi)])


def _new_effects(sample: Sample, grouping: Grouping, weights: np.ndarray) -> Effects:
    """Random effects, with each row's likelihood weighted as in one copy of its group."""
    copies = np.zeros((2, grouping.groups.max() + 1))
    np.maximum.at(copies[0], grouping.groups, sample.training.astype(float))
    np.maximum.at(copies[1], grouping.groups, sample.held_out.astype(float))
    copies[1] *= copies[0] == 0
    shares = np.where(copies[1, grouping.groups] > 0, weights[HELD_OUT], weights[TRAINING])
    weights[LIKELIHOOD] = shares / np.maximum(copies.sum(axis=0), 1)[grouping.groups]
    return new_effects(grouping.groups, grouping.covariates, copies)
