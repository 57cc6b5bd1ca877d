"""A whole fit: stop by cross-validation, deselect, boost on all rows, and keep the result."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

from betaboost.engine.problem import Sample
from betaboost.engine.run import Run, fit_intercepts
from betaboost.engine.state import N_GAMMAS
from betaboost.engine.stopping import AUTO_THRESHOLDS, Stop, cross_validate, deselect
from betaboost.estimators.model import FittedModel, RandomEffects
from betaboost.estimators.paths import read_path
from betaboost.estimators.preparation import Prepared
from betaboost.estimators.splits import make_splits
from betaboost.families.beta import MU, PHI
from betaboost.families.inflation import NO_MASS

Progress = Callable[[int], object]


def boost_to_stop(
    params: Mapping[str, Any], prepared: Prepared, progress: Progress
) -> tuple[Run, float, np.ndarray | None]:
    """The run on all rows, the deselection threshold, and the folds' risks."""
    sample, fold_risks = Sample.whole(prepared.problem), None
    candidates = prepared.problem.candidates
    if isinstance(params["n_estimators"], str):
        full, chosen = _stop(params, prepared, progress)
        first, final = full.n_iterations, chosen.n_iterations
        threshold, fold_risks = chosen.threshold, chosen.fold_risks
    else:
        first = final = params["n_estimators"]
        threshold = 0.0 if params["deselection"] == "auto" else float(params["deselection"])
    if threshold:
        run = Run(sample, candidates, keep_fits=False).advance(first, progress)
        candidates = deselect(run, run.n_iterations, prepared.catalogue.terms, threshold)
    return Run(sample, candidates).advance(final, progress), threshold, fold_risks


def train(name: str, params: Mapping[str, Any], prepared: Prepared) -> FittedModel:
    problem, data, asked = prepared.problem, prepared.data, params["n_estimators"]
    with tqdm(desc=name, unit=" iterations", disable=not params["verbose"]) as bar:
        run, threshold, fold_risks = boost_to_stop(params, prepared, bar.update)
    risk, gammas = run.updates.risk[run.ends, 0], run.updates.free[run.ends, :N_GAMMAS]
    if risk[-1] > risk.min() + 0.01 * problem.weights.sum():
        warnings.warn(
            f'The training risk rose: step="{params["step"]}" overshoots at this precision. '
            'Use step="optimal", or lower learning_rate.',
            ConvergenceWarning,
            stacklevel=3,
        )
    # A discrete score inside the bounds has the probability density × step.
    inside = problem.weights @ ((problem.y > 0) & (problem.y < 1))
    step_risk = math.log(prepared.scale.n_steps or 1)
    null, null_risk = fit_intercepts(run.sample)
    used, selectable = data.columns(), data.columns("candidate", "forced")
    return FittedModel(
        estimator_name=name,
        columns=data.table.names,
        has_names=data.table.has_names,
        required=[name for name in data.table.names if name in used],
        candidate_columns=[name for name in data.table.names if name in selectable],
        outcome=data.outcome,
        scale=prepared.scale,
        inflated=params["boundary"] in ("inflated", "symmetric")
        or bool(gammas[-1, :2].min() < NO_MASS),
        predictors=(read_path(prepared, run, MU), read_path(prepared, run, PHI)),
        gammas=gammas,
        random=RandomEffects(prepared.random, *run.random_effects()) if prepared.random else None,
        null=null,
        null_risk=float(null_risk + inside * step_risk),
        n_rows=len(prepared.kept),
        total_weight=float(problem.weights.sum()),
        n_estimators=(int(asked[0]), int(asked[1])) if np.ndim(asked) else run.n_iterations,
        train_risk=risk + inside * step_risk,
        fold_risks=None
        if fold_risks is None
        else fold_risks + inside / problem.weights.sum() * step_risk,
        deselection=threshold,
    )


def _stop(params: Mapping[str, Any], prepared: Prepared, progress: Progress) -> tuple[Stop, Stop]:
    data, cap, deselection = prepared.data, params["max_estimators"], params["deselection"]
    splits = make_splits(
        params["cv"], data.table.data, data.y, data.groups, prepared.kept, params["random_state"]
    )
    folds = [Sample(prepared.problem, *split) for split in splits]
    thresholds = AUTO_THRESHOLDS if deselection == "auto" else (float(deselection),)
    terms = prepared.catalogue.terms
    full, chosen = cross_validate(folds, terms, thresholds, cap, params["n_jobs"], progress)
    if chosen.capped:
        warnings.warn(
            f"The held-out risk was still falling at max_estimators={cap}. Raise it, or raise "
            "learning_rate.",
            ConvergenceWarning,
            stacklevel=5,
        )
    return full, chosen
