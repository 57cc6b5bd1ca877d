"""Dropping the terms that contributed almost nothing (Strömer et al. 2022)."""

import numpy as np

from betaboost.engine.leaps import credited_gains
from betaboost.engine.problem import Candidates
from betaboost.engine.run import Run

AUTO_THRESHOLD = 0.005


def deselect(run: Run, n_iterations: int, terms: np.ndarray, threshold: float) -> Candidates:
    """The learners of terms that gave at least this share of the risk reduction so far.

    `terms` numbers each learner's term. A term is judged for each predictor separately.
    """
    updates, last = run.updates, run.ends[n_iterations]
    gains = credited_gains(updates, last).clip(min=0)
    learners, predictors = updates.learners[: last + 1], updates.predictors[: last + 1]
    kept = []
    for k, offered in enumerate(run.candidates):
        mine = (predictors == k) & (learners >= 0)
        shares = np.bincount(terms[learners[mine]], gains[mine], terms.max(initial=0) + 1)
        keep = (shares > 0) & (shares >= threshold * gains.sum())
        kept.append(offered[keep[terms[offered]] | (terms[offered] == 0)])
    return kept
