"""A whole fit: stop by cross-validation, deselect, boost on all rows, and keep the result."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

from betaboost.engine.problem import Sample
from betaboost.engine.run import Run, fit_intercepts
from betaboost.engine.state import N_GAMMAS
from betaboost.engine.stopping import Stop, cross_validate, deselect
from betaboost.engine.threads import count_threads
from betaboost.estimators.config import Config
from betaboost.estimators.preparation import Prepared
from betaboost.families.beta import MU, PHI, PREDICTOR
from betaboost.families.conditional import InflatedBeta
from betaboost.families.inflation import NO_MASS
from betaboost.formula.terms import BOOSTED, Forced
from betaboost.model.fitted import FittedModel, RandomEffects
from betaboost.model.paths import read_path
from betaboost.selection.folds import make_splits

Progress = Callable[[int], object]


class Boosted(NamedTuple):
    run: Run
    threshold: float
    stop: Stop | None


def boost_to_stop(config: Config, prepared: Prepared, progress: Progress) -> Boosted:
    """The run on all rows, after any cross-validation and deselection."""
    sample, candidates = Sample.whole(prepared.problem), prepared.problem.candidates
    threshold = config.threshold
    first = final = cast(Any, config.n_estimators)
    stop, n_jobs = None, config.n_jobs
    if isinstance(final, str):
        full, stop = _stop(config, prepared, threshold, progress)
        first, final, threshold = full.n_iterations, stop.n_iterations, stop.threshold
    if threshold:
        run = Run(sample, candidates, keep_fits=False, n_jobs=n_jobs).advance(first, progress)
        candidates = deselect(run, run.n_iterations, prepared.catalogue.terms, threshold)
    run = Run(sample, candidates, n_jobs=n_jobs).advance(final, progress)
    return Boosted(run, threshold or 0.0, stop)


def train(config: Config, prepared: Prepared) -> FittedModel:
    problem, data, asked = prepared.problem, prepared.data, cast(Any, config.n_estimators)
    with tqdm(desc=config.estimator_name, unit=" iterations", disable=not config.verbose) as bar:
        run, threshold, stop = boost_to_stop(config, prepared, bar.update)
    risk, gammas = run.updates.risk[run.ends, 0], run.updates.free[run.ends, :N_GAMMAS]
    if risk[-1] > risk.min() + 0.01 * problem.weights.sum():
        warnings.warn(
            f'The training risk rose: step="{config.step}" overshoots at this precision. '
            'Use step="optimal", or lower learning_rate.',
            ConvergenceWarning,
            stacklevel=3,
        )
    # A discrete score inside the bounds has the probability density × step.
    inside, total = problem.weights @ ((problem.y > 0) & (problem.y < 1)), problem.weights.sum()
    step_risk = inside * math.log(prepared.scale.n_steps or 1)
    precision, final_risk = read_path(prepared, run, PHI), risk[-1]
    zeta_shift = stop.zeta_shift if stop else 0.0
    if zeta_shift:
        intercepts = np.append(precision.intercepts[:-1], precision.intercepts[-1] + zeta_shift)
        precision = replace(precision, intercepts=intercepts)
        eta, zeta = run.rows[PREDICTOR + MU], run.rows[PREDICTOR + PHI] + zeta_shift
        final_risk = -problem.weights @ InflatedBeta(eta, zeta, gammas[-1]).log_density(problem.y)
    null, null_risk = fit_intercepts(run.sample)
    used, selectable = data.columns(), data.columns(*BOOSTED, Forced)
    return FittedModel(
        estimator_name=config.estimator_name,
        columns=data.table.names,
        has_names=data.table.has_names,
        required=[name for name in data.table.names if name in used],
        candidate_columns=[name for name in data.table.names if name in selectable],
        outcome=data.outcome,
        scale=prepared.scale,
        inflated=config.boundary in ("inflated", "symmetric")
        or bool(gammas[-1, :2].min() < NO_MASS),
        predictors=(read_path(prepared, run, MU), precision),
        gammas=gammas,
        random=RandomEffects(prepared.random, *run.random_effects()) if prepared.random else None,
        null=null,
        null_risk=float(null_risk + step_risk),
        risk=float(final_risk + step_risk),
        n_rows=len(prepared.kept),
        total_weight=float(total),
        n_estimators=(int(asked[0]), int(asked[1])) if np.ndim(asked) else run.n_iterations,
        train_risk=risk + step_risk,
        fold_risks=stop.fold_risks + step_risk / total if stop else None,
        deselection=threshold,
        zeta_shift=zeta_shift,
    )


def _stop(
    config: Config, prepared: Prepared, threshold: float | None, progress: Progress
) -> tuple[Stop, Stop]:
    data, cap = prepared.data, config.max_estimators
    splits = make_splits(
        config.cv, data.table.data, data.y, data.groups, prepared.kept, config.random_state
    )
    terms, n_threads = prepared.catalogue.terms, count_threads(config.n_jobs)
    full, chosen = cross_validate(
        prepared.problem, splits, terms, threshold, cap, n_threads, progress
    )
    if chosen.capped:
        warnings.warn(
            f"The held-out risk was still falling at max_estimators={cap}. Raise it, or raise "
            "learning_rate.",
            ConvergenceWarning,
            stacklevel=5,
        )
    return full, chosen
