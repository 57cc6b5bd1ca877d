"""Boost every fold, and choose the iterations and the terms by their held-out risk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
from joblib import Parallel, delayed

from betaboost.engine.control import NO_LEARNER
from betaboost.engine.loop import Updates
from betaboost.engine.problem import Candidates, Problem, Sample
from betaboost.engine.run import Run, work_per_update
from betaboost.selection import stopping
from betaboost.selection.calibration import calibrate
from betaboost.selection.deselection import AUTO_THRESHOLD, deselect
from betaboost.selection.folds import Split

_WORK_FOR_THREADS = 4000  # Below this, a stretch of iterations is over before joblib looks.
_HELD_OUT = ("held_out_risk", "held_out_score", "held_out_information")


@dataclass(frozen=True)
class Stop:
    threshold: float
    n_iterations: int
    delay: int  # Of the precision.
    fold_risks: np.ndarray  # Folds by iterations, from 0 on.
    precision_shifts: np.ndarray  # By iteration: what calibrates the log precision.
    training_share: float  # Of the rows' weight, in an average split.
    shortfall: float  # The largest of the folds' runs.

    @property
    def risk(self) -> float:
        return self.fold_risks[:, self.n_iterations].mean()

    @property
    def precision_shift(self) -> float:
        """For the fit to all rows, which overfits less than a fold by the share it held out."""
        return float(self.precision_shifts[self.n_iterations] * self.training_share)


@dataclass(frozen=True)
class CrossValidation:
    problem: Problem
    terms: np.ndarray  # A number for each learner's term.
    cap: int
    #: Whether it goes beyond the plain rule; docs/method.md has the list.
    safeguards: bool
    progress: Callable[[int], object]

    def stops(
        self,
        splits: Sequence[Split],
        threshold: float | None,
        n_jobs: int,
        offers: Sequence[Candidates] | None = None,
    ) -> tuple[Stop, Stop]:
        """The stop with all candidates, or with each fold's `offers`; and the stop to use.

        Each fold deselects by its own path, so no held-out outcome has a say in its terms. With a
        `threshold` of `None`, held-out risk decides whether to deselect.
        """
        problem, share = self.problem, AUTO_THRESHOLD if threshold is None else threshold
        offers = offers or [problem.candidates] * len(splits)
        worth_threads = work_per_update(problem, problem.candidates) > _WORK_FOR_THREADS
        with Parallel(n_jobs if worth_threads else 1, require="sharedmem") as parallel:
            folds = parallel(delayed(Sample.of)(problem, *split) for split in splits)

            def start(
                offers: Sequence[Candidates], delay: int, known: Sequence[Updates] = ()
            ) -> list[Run]:
                return parallel(
                    delayed(Run)(problem, fold, offer, delay, keep_fits=False, known=way)
                    for fold, offer, way in zip_longest(folds, offers, known)
                )

            delay, known = 0, []
            if self.safeguards and problem.boosts_precision:
                # Boosted early, the precision takes the mean's misfit for noise, and for good.
                runs = start(offers, self.cap)
                delay = self._run_to_stop(runs, 0.0, parallel).n_iterations
                known = [run.updates for run in runs]
                del runs
            runs = start(offers, delay, known)
            full = self._run_to_stop(runs, 0.0, parallel)
            if not share:
                return full, full
            kept = [deselect(run, full.n_iterations, self.terms, share) for run in runs]
            del runs
            sparse = self._run_to_stop(start(kept, delay), share, parallel)
        if not self.safeguards:
            return full, sparse if threshold or sparse.risk < full.risk else full
        return full, self._simplest(full, sparse, may_keep_all=threshold is None)

    def _simplest(self, full: Stop, sparse: Stop, may_keep_all: bool) -> Stop:
        """The small terms, the precision's, and then all terms must gain more than noise would."""
        best = full if may_keep_all and self.beats_noise(sparse.risk - full.risk) else sparse
        if self.problem.boosts_precision:
            constant = best.fold_risks.mean(axis=0)[: min(best.delay, best.n_iterations) + 1]
            if not self.beats_noise(constant.min() - best.risk):
                best = replace(best, n_iterations=int(constant.argmin()))
        null = replace(full, n_iterations=0)
        return best if self.beats_noise(null.risk - best.risk) else null

    def beats_noise(self, gain_per_row: float) -> bool:
        counts = (np.bincount(self.terms[offered]) for offered in self.problem.candidates)
        threshold = stopping.null_threshold(int(sum(map(np.count_nonzero, counts))))
        return gain_per_row * self.problem.weights.sum() > threshold

    def _run_to_stop(self, runs: list[Run], threshold: float, parallel: Parallel) -> Stop:
        problem, weights = self.problem, self.problem.weights
        stretch = patience = stopping.patience_for(min(a.rate for a in problem.additives.values()))
        level = stopping.level_for(weights.sum()) if self.safeguards else stopping.SMALL_FALL
        in_training = np.array([[run.sample.smoothers.total_weight] for run in runs])
        held_out = np.array([[weights @ run.sample.held_out] for run in runs])
        while stretch := min(stretch, self.cap - runs[0].n_iterations):
            parallel(delayed(run.advance)(stretch) for run in runs)
            self.progress(stretch)
            totals = np.array([run.totals for run in runs])
            plain, scores, information = (totals[name] / held_out for name in _HELD_OUT)
            risks, shifts = plain, np.zeros(plain.shape[1])
            if self.safeguards and problem.boosts_precision and not problem.random:
                risks, shifts = calibrate(plain, scores, information)
            stretch = stopping.more_iterations(risks.mean(axis=0), patience, level)
            if not stretch and self.safeguards:
                curves = plain.mean(axis=0), np.mean(totals["risk"] / in_training, axis=0)
                stretch = stopping.more_on_a_plateau(*curves, patience, weights.sum())

        best = stopping.best_iteration(risks.mean(axis=0), patience, level)
        trained = np.mean([np.minimum(r.sample.training, 1 - r.sample.held_out) for r in runs], 0)
        share = float(np.average(trained.clip(min=0), weights=weights))
        # A fold that stalled only beyond the stop has done no harm.
        stalled = (r for r in runs if (r.updates.learners[r.ends[best] + 1 :] == NO_LEARNER).all())
        shortfall = max((run.shortfall for run in stalled), default=0.0)
        return Stop(threshold, best, runs[0].delay, risks, shifts, share, shortfall)
