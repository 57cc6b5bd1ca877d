"""Choose the number of iterations, and the terms worth keeping, by held-out risk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

from betaboost.engine.problem import Candidates, Problem, Sample
from betaboost.engine.run import Run, work_per_update
from betaboost.families.beta import PHI

AUTO_THRESHOLD = 0.005
_LEVEL = 1e-4  # A fall in held-out risk per row that is too small to wait for.
_WORK_FOR_THREADS = 4000  # Below this, a stretch of iterations is over before joblib looks.
_MOST_LUCK = 3.0  # Held-out log-likelihood that pure noise gains in about one fit in ten.


@dataclass(frozen=True)
class Stop:
    threshold: float
    n_iterations: int
    fold_risks: np.ndarray  # Folds by iterations, from 0 on.
    zeta_shifts: np.ndarray  # By iteration: what calibrates the precision.
    capped: bool

    @property
    def risk(self) -> float:
        return self.fold_risks[:, self.n_iterations].mean()

    @property
    def zeta_shift(self) -> float:
        """For the fit to all rows, which overfits less than a fold by the share it held out."""
        n_folds = max(len(self.fold_risks), 2)
        return float(self.zeta_shifts[self.n_iterations] * (n_folds - 1) / n_folds)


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
    problem: Problem,
    splits: Sequence[tuple[np.ndarray, np.ndarray]],
    terms: np.ndarray,
    threshold: float | None,
    cap: int,
    n_jobs: int | None,
    progress: Callable[[int], object],
) -> tuple[Stop, Stop]:
    """The stop with all candidates, and the stop to use.

    Each fold deselects by its own path, so no held-out outcome has a say in its terms. With a
    `threshold` of `None`, held-out risk decides whether to deselect. Under `settings.tune` it also
    decides whether to keep any terms, and sets the level of a boosted precision.
    """
    imposed, tune = threshold is not None, problem.settings.tune
    threshold = AUTO_THRESHOLD if threshold is None else threshold
    calibrate = tune and len(problem.candidates[PHI]) > 0 and problem.grouping is None
    worth_threads = work_per_update(problem, problem.candidates) > _WORK_FOR_THREADS
    with Parallel(n_jobs if worth_threads else 1, require="sharedmem") as parallel:
        folds = parallel(delayed(Sample.of)(problem, *split) for split in splits)

        def search(threshold: float, candidates: list[Candidates]) -> tuple[list[Run], Stop]:
            starts = zip(folds, candidates, strict=True)
            runs = parallel(delayed(Run)(*start, keep_fits=False) for start in starts)
            return runs, _run_until_turned(runs, threshold, calibrate, cap, parallel, progress)

        runs, full = search(0.0, [problem.candidates] * len(folds))
        if not threshold:
            return full, full
        kept = [deselect(run, full.n_iterations, terms, threshold) for run in runs]
        del runs
        sparse = search(threshold, kept)[1]
    best = sparse if imposed or sparse.risk < full.risk else full
    if not tune:
        return full, best
    gain = (full.fold_risks[:, 0].mean() - best.risk) * max(problem.weights.sum(), len(problem.y))
    n_terms = sum(np.count_nonzero(np.bincount(terms[offered])) for offered in problem.candidates)
    luck = min(np.log(max(n_terms, 1)), _MOST_LUCK)
    return full, best if gain > luck else replace(full, n_iterations=0, capped=False)


def _run_until_turned(
    runs: list[Run],
    threshold: float,
    calibrate: bool,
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
        risks, shifts = _held_out_risks(runs, calibrate)
        mean = risks.mean(axis=0)
        best, level = int(mean.argmin()), int(np.argmax(mean <= mean.min() + _LEVEL))
        turned, levelled = best + patience + best // 4, level + patience + level // 4
        if levelled <= done < turned:
            best = min(best, (level + done) // 2)
        if done >= levelled or done == cap:
            return Stop(threshold, best, risks, shifts, capped=best >= 0.95 * cap)
        target = min(max(levelled, done + patience // 2), done + patience + done // 4)


def _held_out_risks(runs: list[Run], calibrate: bool) -> tuple[np.ndarray, np.ndarray]:
    """Folds by iterations, after each iteration's shift of ζ; and those shifts.

    Training residuals shrink as the mean is fitted, so φ comes out too high, and the held-out risk
    turns while the mean is still improving. As a function of a shift δ in ζ, the log-likelihood is
    very nearly A δ - B exp(δ), where A is the information and A - B the score.
    """
    held_out = np.array([run.held_out for run in runs])
    scored = ~np.isnan(held_out[:, 0, 0])
    risks, scores, a = (held_out[scored] if scored.any() else np.zeros_like(held_out)).swapaxes(
        0, 1
    )
    if not calibrate:
        return risks, np.zeros(risks.shape[1])
    b = a - scores
    shifts = -np.log(np.clip(b.sum(axis=0) / (a.sum(axis=0) + 1e-300), 1, 1e12))
    return risks - a * shifts + np.maximum(b, 0) * np.expm1(shifts), shifts
