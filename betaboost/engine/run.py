"""One boosting run: it advances the compiled loop a stretch at a time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from betaboost.engine.control import EITHER, START
from betaboost.engine.loop import Updates, boost
from betaboost.engine.problem import Candidates, Problem, Sample, Settings
from betaboost.engine.proposals import new_proposals
from betaboost.engine.search import new_search
from betaboost.engine.start import new_control, new_model, start_effects
from betaboost.engine.state import HELD_OUT
from betaboost.engine.threads import count_threads, numba_threads
from betaboost.families.beta import MU

_WORK_PER_CALL = 8e6  # Python notices Ctrl-C only between calls.
_WORK_FOR_THREADS = 5e4  # Below this, threads wait more than they work.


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
        self.model = new_model(sample)
        self.effects = None
        if problem.grouping is not None:
            self.effects = start_effects(sample, problem.grouping, self.model.weights)
        self.work = work_per_update(problem, candidates)
        self.n_threads = count_threads(n_jobs) if self.work > _WORK_FOR_THREADS else 1
        mean, precision = (
            new_search(problem.design, c, len(problem.y), self.n_threads) for c in candidates
        )
        self.searches = (mean, precision)
        self.proposals = new_proposals(self.model)
        self.control = new_control(problem, candidates, self.model)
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
    start = Run(replace(sample, problem=null), (none, none)).updates
    return start.free[0], start.risk[0, 0]
