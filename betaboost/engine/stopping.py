"""Choose the number of iterations, and the terms worth keeping, by held-out risk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

from betaboost.engine.problem import Candidates, Sample
from betaboost.engine.run import Run

#: Shares of the risk reduction below which `deselection="auto"` may drop a term.
AUTO_THRESHOLDS = (0.0, 0.0025, 0.01)
_LEVEL = 1e-4  # A fall in held-out risk per row that is too small to wait for.


@dataclass(frozen=True)
class Stop:
    threshold: float
    n_iterations: int
    fold_risks: np.ndarray  # Folds by iterations, from 0 on.
    capped: bool

    @property
    def risks(self) -> np.ndarray:
        return self.fold_risks[:, self.n_iterations]


def deselect(run: Run, n_iterations: int, terms: np.ndarray, threshold: float) -> Candidates:
    """The learners of terms that gave at least this share of the risk reduction so far.

    `terms` numbers each learner's term. A term is judged for each parameter separately.
    """
    updates, last = run.updates, run.ends[n_iterations]
    gains = np.maximum(-np.diff(updates.risk[: last + 1, 0]), 0)
    learners, parameters = updates.learners[1 : last + 1], updates.parameters[1 : last + 1]
    kept = []
    for k, offered in enumerate(run.problem.candidates):
        mine = (parameters == k) & (learners >= 0)
        shares = np.bincount(terms[learners[mine]], gains[mine], terms.max(initial=0) + 1)
        keep = (shares > 0) & (shares >= threshold * gains.sum())
        kept.append(offered[keep[terms[offered]] | (terms[offered] == 0)])
    return kept[0], kept[1]


def cross_validate(
    folds: Sequence[Sample],
    terms: np.ndarray,
    thresholds: Sequence[float],
    cap: int,
    n_jobs: int | None,
    progress: Callable[[int], object],
) -> tuple[Stop, Stop]:
    """The stop for all candidates, and the stop for the best threshold (the same one if that is 0).

    Each fold deselects by its own path, so no held-out outcome has a say in its terms.
    """
    with Parallel(n_jobs, require="sharedmem") as parallel:

        def search(threshold: float, candidates: list[Candidates]) -> tuple[list[Run], Stop]:
            starts = zip(folds, candidates, strict=True)
            runs = parallel(delayed(Run)(*start, keep_fits=False) for start in starts)
            return runs, _run_until_turned(runs, threshold, cap, parallel, progress)

        runs, full = search(0.0, [fold.problem.candidates for fold in folds])
        kept = {
            threshold: [deselect(run, full.n_iterations, terms, threshold) for run in runs]
            for threshold in thresholds
            if threshold
        }
        del runs
        stops = [search(t, kept[t])[1] if t else full for t in thresholds]
    return full, _sparsest_good(stops)


def _sparsest_good(stops: list[Stop]) -> Stop:
    """The highest threshold whose risk is within one standard error of the lowest."""
    best = min(stops, key=lambda stop: stop.risks.mean())
    for stop in reversed(stops):
        excess = stop.risks - best.risks
        if excess.mean() <= excess.std() / np.sqrt(max(len(excess) - 1, 1)):
            return stop
    return best


def _run_until_turned(
    runs: list[Run],
    threshold: float,
    cap: int,
    parallel: Parallel,
    progress: Callable[[int], object],
) -> Stop:
    patience = int(np.clip(4 / min(runs[0].problem.settings.rates), 40, 4000))
    done, target = 0, patience
    while True:
        stretch = min(target, cap) - done
        parallel(delayed(run.advance)(stretch) for run in runs)
        done += stretch
        progress(stretch)
        risks = np.array([run.held_out_risk for run in runs])
        scored = ~np.isnan(risks[:, 0])
        risks = risks[scored] if scored.any() else np.zeros_like(risks)
        mean = risks.mean(axis=0)
        best = int(mean.argmin())
        needed = best + patience + best // 4
        if done >= needed:
            return Stop(threshold, best, risks, capped=False)
        level = int(np.argmax(mean <= mean[best] + _LEVEL))
        if done >= level + patience + level // 2:
            return Stop(threshold, min(best, (level + done) // 2), risks, capped=False)
        if done == cap:
            return Stop(threshold, best, risks, capped=best == cap)
        target = min(needed, done + patience + done // 4)
