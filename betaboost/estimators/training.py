"""A whole fit: stop by cross-validation, deselect, boost on all rows, and keep the result."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

from betaboost.engine.problem import Sample
from betaboost.engine.run import Run
from betaboost.engine.threads import count_threads
from betaboost.estimators.config import Config
from betaboost.estimators.preparation import Prepared
from betaboost.families.base import PHI
from betaboost.formula.terms import BOOSTED, Forced
from betaboost.model.fitted import FittedModel
from betaboost.model.paths import read_paths
from betaboost.random.independent import IndependentEffects
from betaboost.selection.cross_validation import CrossValidation, Stop
from betaboost.selection.deselection import deselect
from betaboost.selection.folds import draws_folds, make_splits, split_people

Progress = Callable[[int], object]

_SHORTFALL = 0.01  # In log-likelihood: what a fit may leave ungained without a warning.


class Boosted(NamedTuple):
    run: Run
    threshold: float
    stop: Stop | None


def train(config: Config, prepared: Prepared) -> FittedModel:
    problem, data, family, asked = (
        prepared.problem,
        prepared.data,
        prepared.family,
        config.n_estimators,
    )
    with tqdm(desc=config.estimator_name, unit=" iterations", disable=config.verbose <= 0) as bar:
        boosted = run, threshold, stop = _boost_to_stop(config, prepared, bar.update)
    _warn_unless_converged(config, boosted)
    risks, paths = run.totals["risk"], read_paths(prepared.catalogue, prepared.table, run)
    risk, shift = risks[-1], stop.precision_shift if stop else 0.0
    if shift:
        paths[PHI] = paths[PHI].shifted(shift)
        links = run.links | {PHI: run.links[PHI] + shift}
        risk = problem.weights @ problem.target.likelihood.evaluate(links).loss
    if config.learners == "balanced":  # An error on the log scale grows exponentially.
        paths |= {name: paths[name].clamped(prepared.table) for name in family.with_terms[1:]}
    null = Run(replace(problem, additives={}, random=None, step="optimal"), run.sample).updates
    random = (
        IndependentEffects.read(prepared.random, run.effects, run.slot) if prepared.random else None
    )
    for label in random.absent if random and not data.table.quiet else ():
        warnings.warn(
            f"The standard deviation of {label} is estimated at zero: the groups differ no more "
            "than chance explains. Check the grouping column, or remove the term.",
            UserWarning,
            stacklevel=4,
        )
    table, unit = prepared.table, prepared.weight_unit
    incomplete = dict.fromkeys(
        c for k in family.with_terms for c in prepared.catalogue.incomplete(k)
    )
    used = data.columns(family.with_terms)
    selectable = data.columns(family.with_terms, *BOOSTED, Forced)
    return FittedModel(
        estimator_name=config.estimator_name,
        columns=data.table.names,
        has_names=data.table.has_names,
        required=[name for name in data.table.names if name in used],
        candidate_columns=[name for name in data.table.names if name in selectable],
        filled=[(name, int(table.is_missing(name).sum())) for name in incomplete],
        outcome=data.outcome,
        family=family,
        paths=tuple(paths.values()),
        random=random,
        null=null.free[0],
        null_risk=float(unit * null.totals["risk"][0]),
        risk=float(unit * risk),
        n_rows=len(prepared.kept),
        total_weight=float(data.weights.sum()),
        sample_size=float(problem.weights.sum()),
        n_estimators=asked if isinstance(asked, tuple) else run.n_iterations,
        train_risk=unit * risks,
        fold_risks=stop.fold_risks if stop else None,
        deselection=threshold,
        precision_shift=shift,
    )


def _boost_to_stop(config: Config, prepared: Prepared, progress: Progress) -> Boosted:
    """The run on all rows, after any cross-validation and deselection."""
    problem, threshold, stop, n_jobs = prepared.problem, config.threshold, None, config.n_jobs
    sample, candidates = Sample.whole(problem), problem.candidates
    first: int | list[int]
    if not isinstance(config.n_estimators, str):
        names = (parameter.name for parameter in prepared.family.parameters)
        first = [int(config.for_parameter(config.n_estimators, name)) for name in names]
    elif any(map(len, candidates)):
        full, stop = _cross_validate(config, prepared, progress)
        problem, first, threshold = stop.problem, full.n_iterations, stop.threshold
    else:
        first, threshold = 0, None
    if threshold:
        run = Run(problem, sample, keep_fits=False, n_jobs=n_jobs).advance(first, progress)
        candidates = deselect(run, run.n_iterations, prepared.catalogue.terms, threshold)
    run = Run(problem, sample, candidates, n_jobs=n_jobs)
    return Boosted(
        run.advance(stop.n_iterations if stop else first, progress), threshold or 0.0, stop
    )


def _cross_validate(config: Config, prepared: Prepared, progress: Progress) -> tuple[Stop, Stop]:
    data, terms = prepared.data, prepared.catalogue.terms
    if config.weight_kind == "counts" and data.groups is None and draws_folds(config.cv):
        splits = split_people(config.cv, prepared.problem.weights, config.random_state)
    else:
        rows = (data.table.data, data.y, data.groups, prepared.kept)
        splits = make_splits(config.cv, *rows, config.random_state)
    search = CrossValidation(
        prepared.problem, terms, config.max_estimators, config.safeguards, progress
    )
    return search.stops(splits, config.threshold, count_threads(config.n_jobs))


def _warn_unless_converged(config: Config, boosted: Boosted) -> None:
    (run, _, stop), problems = boosted, []
    risks, weight = run.totals["risk"], run.problem.weights.sum()
    if stop and stop.n_iterations >= 0.95 * config.max_estimators:
        problems.append(
            f"The held-out risk was still falling at max_estimators={config.max_estimators}. "
            "Raise it, or raise learning_rate."
        )
    if risks[-1] > risks.min() + 0.01 * weight and config.step != "optimal":
        problems.append(
            f'The training risk rose: step="{config.step}" overshoots at this precision. '
            'Use step="optimal", or lower learning_rate.'
        )
    shortfall = max(run.shortfall, stop.shortfall if stop else 0.0)
    if not shortfall <= max(_SHORTFALL, 1e-9 * weight):
        problems.append(
            f"The fit did not converge: its steps fail, though they promise {shortfall:.2g} more "
            "in log-likelihood. Look for terms that determine the outcome exactly, and for "
            "outcomes that were nudged off a bound."
        )
    for message in problems:
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
