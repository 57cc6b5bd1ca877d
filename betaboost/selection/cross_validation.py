"""Boost every fold, and choose the iterations and the terms by their held-out risk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

from betaboost.engine.problem import Candidates, Problem, Sample
from betaboost.engine.run import Run, work_per_update
from betaboost.selection.calibration import calibrate
from betaboost.selection.deselection import AUTO_THRESHOLD, deselect
from betaboost.selection.folds import Split
from betaboost.selection.stopping import (
    best_iteration,
    more_iterations,
    null_threshold,
    patience_for,
)

_WORK_FOR_THREADS = 4000  # Below this, a stretch of iterations is over before joblib looks.
_HELD_OUT = ("held_out_risk", "held_out_score", "held_out_information")


@dataclass(frozen=True)
class Stop:
    problem: Problem  # With any delay of the precision.
    threshold: float
    n_iterations: int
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
    #: Whether held-out risk also sets a boosted precision's level, and may reject every term.
    safeguards: bool
    progress: Callable[[int], object]

    def stops(
        self, splits: Sequence[Split], threshold: float | None, n_jobs: int
    ) -> tuple[Stop, Stop]:
        """The stop with all candidates, and the stop to use.

        Each fold deselects by its own path, so no held-out outcome has a say in its terms. With a
        `threshold` of `None`, held-out risk decides whether to deselect.
        """
        problem, share = self.problem, AUTO_THRESHOLD if threshold is None else threshold
        worth_threads = work_per_update(problem, problem.candidates) > _WORK_FOR_THREADS
        with Parallel(n_jobs if worth_threads else 1, require="sharedmem") as parallel:
            folds = parallel(delayed(Sample.of)(problem, *split) for split in splits)

            def start(problem: Problem, candidates: Sequence[Candidates | None]) -> list[Run]:
                pairs = zip(folds, candidates, strict=True)
                return parallel(delayed(Run)(problem, *pair, keep_fits=False) for pair in pairs)

            everything = [None] * len(folds)
            if self.safeguards and problem.boosts_precision:
                # Boosted early, the precision takes the mean's misfit for noise, and for good.
                waiting = start(problem.with_precision(delay=self.cap), everything)
                settled = self._run_to_stop(waiting, 0.0, parallel).n_iterations
                problem = problem.with_precision(delay=settled)
            runs = start(problem, everything)
            full = self._run_to_stop(runs, 0.0, parallel)
            if not share:
                return full, full
            kept = [deselect(run, full.n_iterations, self.terms, share) for run in runs]
            del runs
            sparse = self._run_to_stop(start(problem, kept), share, parallel)
        best = sparse if threshold is not None or sparse.risk < full.risk else full
        if self.safeguards and not self._beats_null(full.fold_risks[:, 0].mean() - best.risk):
            return full, replace(full, n_iterations=0)
        return full, best

    def _beats_null(self, gain_per_row: float) -> bool:
        weights, offers = self.problem.weights, self.problem.candidates
        n_terms = sum(np.count_nonzero(np.bincount(self.terms[offered])) for offered in offers)
        return gain_per_row * weights.sum() > null_threshold(int(n_terms))

    def _run_to_stop(self, runs: list[Run], threshold: float, parallel: Parallel) -> Stop:
        patience = patience_for(min(own.rate for own in self.problem.additives.values()))
        stretch = patience
        while stretch := min(stretch, self.cap - runs[0].n_iterations):
            parallel(delayed(run.advance)(stretch) for run in runs)
            self.progress(stretch)
            risks, shifts = self._held_out_risks(runs)
            stretch = more_iterations(risks.mean(axis=0), patience)
        best = best_iteration(risks.mean(axis=0), patience)
        trained = np.mean([np.minimum(r.sample.training, 1 - r.sample.held_out) for r in runs], 0)
        share = float(np.average(trained.clip(min=0), weights=self.problem.weights))
        shortfall = max(run.shortfall for run in runs)
        return Stop(runs[0].problem, threshold, best, risks, shifts, share, shortfall)

    def _held_out_risks(self, runs: list[Run]) -> tuple[np.ndarray, np.ndarray]:
        """Per row, as folds by iterations; and each iteration's shift of the log precision."""
        problem, totals = self.problem, np.array([run.totals for run in runs])
        weights = np.array([[problem.weights @ run.sample.held_out] for run in runs])
        risks, scores, information = (totals[name] / weights for name in _HELD_OUT)
        if self.safeguards and problem.boosts_precision and not problem.random:
            return calibrate(risks, scores, information)
        return risks, np.zeros(risks.shape[1])
