"""One boosting run: it advances the compiled loop a stretch at a time."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from betaboost.engine.control import ANY, LEAP, NO_LEARNER, START, TOTALS
from betaboost.engine.effects import NO_EFFECTS
from betaboost.engine.leaps import may_leap
from betaboost.engine.loop import MAX_FAILURES, Updates, boost
from betaboost.engine.problem import Candidates, Problem, Sample
from betaboost.engine.search import new_searches
from betaboost.engine.start import new_control, new_objective, new_proposals, new_states
from betaboost.engine.threads import count_pool_threads, thread_pool

_WORK_PER_CALL = 8e6  # Python notices Ctrl-C only between calls.
_MOST_NEWTON_STEPS = 1000  # At the start.
_WORK_FOR_THREADS = 5e4  # Below this, threads wait more than they work.


def work_per_update(problem: Problem, candidates: Candidates) -> float:
    """In passes over a row, which cost about as much as a hundred candidates or forty products."""
    n_forced = sum(len(predictor.forced) for predictor in problem.predictors)
    return len(problem.weights) * (1 + sum(map(len, candidates)) / 100 + n_forced**2 / 80)


class Run:
    """Boosting on one sample. Update 0 is the start, which fits the free parameters alone."""

    def __init__(
        self,
        problem: Problem,
        sample: Sample,
        candidates: Candidates | None = None,
        delay: int = 0,
        keep_fits: bool = True,
        n_jobs: int | None = None,
        known: Updates | None = None,
    ) -> None:
        """The precision is not boosted in the first `delay` iterations.

        If a run has gone the same way before, its updates up to the `delay` are `known`, which
        spares the search.
        """
        self.problem, self.sample, self.delay, self.keep_fits = problem, sample, delay, keep_fits
        self.candidates = candidates = candidates or problem.candidates
        likelihood, self.effects = problem.target.likelihood, NO_EFFECTS
        if problem.random:
            counts = (sample.training, sample.held_out)
            self.effects = problem.random.start(likelihood, problem.weights, *counts)
        self.work = work_per_update(problem, candidates)
        self._per_call = int(np.clip(_WORK_PER_CALL / self.work, 1, 1000))
        self.n_threads = count_pool_threads(n_jobs) if self.work > _WORK_FOR_THREADS else 1
        self.states = new_states(problem, sample, self.effects)
        self.objective = new_objective(problem, sample, self.states)
        self.searches = new_searches(problem.design, candidates, self.n_threads)
        self.proposals = new_proposals(problem, candidates, self.states)
        self.control = new_control(problem, sample)
        self.n_iterations = 0
        self._known = known
        self._stretches: list[Updates] = []
        self._ends = [np.zeros(1, np.intp)]

        intercepts = self.objective.active[: len(candidates)]
        exist = intercepts.copy()
        intercepts &= [predictor.start is None for predictor in problem.predictors]
        for _ in range(0, _MOST_NEWTON_STEPS, self._per_call):
            self._stretches.clear()
            self.control["newton_steps"] = self._per_call
            self._update(np.array([START]), np.array([NO_LEARNER]))
            if self.control["newton_steps"]:
                break
        intercepts[:] = exist & [predictor.refits_intercept for predictor in problem.predictors]

    def advance(
        self, n_iterations: int | Sequence[int], progress: Callable[[int], object] | None = None
    ) -> "Run":
        """Run so many more iterations; under the cyclic method, so many for each predictor."""
        boosted = [parameter.has_terms for parameter in self.problem.target.likelihood.parameters]
        counts = np.multiply(n_iterations, boosted)
        end = counts.max()
        breaks = {*range(0, end, self._per_call), self.delay - self.n_iterations, end}
        for start, stop in pairwise(sorted(b for b in breaks if 0 <= b <= end)):
            iterations = np.arange(start, stop)
            self.proposals.records["waits"][self.problem.precision] = self.n_iterations < self.delay
            if self.n_iterations == self.delay:  # The others may have converged while it waited.
                self.control["n_failures"] = 0
            if self.problem.cyclic:
                owners, turns = np.nonzero(iterations[:, None] < counts)
                ends = np.searchsorted(owners, np.arange(len(iterations)), "right")
            else:
                turns, ends = np.full(len(iterations), ANY), np.arange(len(iterations)) + 1
            learners = np.full(len(turns), NO_LEARNER)
            if self.problem.leaps:
                learners[may_leap(iterations - start + self.n_iterations)] = LEAP
            if self._known and self.n_iterations < self.delay:
                same = slice(self._ends[-1][-1] + 1, self._ends[-1][-1] + 1 + len(turns))
                plain = (learners != LEAP) & (self._known.learners[same] >= 0)
                turns[plain] = self._known.predictors[same][plain]
                learners[plain] = self._known.learners[same][plain]
            self._ends.append(self._ends[-1][-1] + ends)
            self._update(turns, learners)
            self.n_iterations += len(iterations)
            if progress:
                progress(len(iterations))
        return self

    def finish(self) -> None:
        """Give the last state its exact information. No update may follow."""
        if (exact := self.problem.target.likelihood.exact) is not self.problem.target.likelihood:
            self.objective = self.objective._replace(passes=exact.packed)
            self.control[["newton_steps", "n_failures"]] = 0
            self._update(np.array([START]), np.array([NO_LEARNER]))

    def _update(self, turns: np.ndarray, learners: np.ndarray) -> None:
        count = len(turns)
        updates = Updates(
            predictors=np.array(turns, np.int64),
            learners=learners,
            fits=np.zeros((count, self.searches.fits.shape[-1])),
            free=np.empty((count, len(self.states.owners))),
            totals=np.empty(count, TOTALS),
        )
        offer = (self.problem.design, self.sample.smoothers, self.searches)
        model = (self.objective, self.states, self.effects)
        with thread_pool(self.n_threads) as threads:
            boost(*offer, *model, threads, self.control, self.proposals, updates)
        updates.predictors[updates.predictors == ANY] = 0  # Idle, after convergence.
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
    def totals(self) -> np.ndarray:
        """After each iteration, from 0 on."""
        return self.updates.totals[self.ends]

    @property
    def slot(self) -> int:
        return int(self.control["slot"][0])

    @property
    def links(self) -> dict[str, np.ndarray]:
        """Each parameter's predictor at every row, as it now stands."""
        names = (parameter.name for parameter in self.problem.target.likelihood.parameters)
        return dict(zip(names, self.states.predictors[self.slot], strict=True))

    @property
    def shortfall(self) -> float:
        """If the run has stopped moving, the gain that its scores still promise; otherwise 0."""
        control = self.control[0]
        if control["n_failures"] < MAX_FAILURES and any(map(len, self.candidates)):
            return 0.0
        return float(control["missed_gain"] + self.states.totals[self.slot]["decrement"])
