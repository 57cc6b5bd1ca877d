"""A whole fit: boost to the stop, say what went wrong, and keep the result."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

from betaboost.engine.run import Run
from betaboost.estimators.boosting import Boosted, boost_to_stop
from betaboost.estimators.config import Config
from betaboost.estimators.forced import estimate_forced
from betaboost.estimators.preparation import Prepared
from betaboost.families.base import PHI
from betaboost.formula.terms import BOOSTED, Forced
from betaboost.model.fitted import FittedModel
from betaboost.model.paths import read_paths
from betaboost.random.fitted import RandomEffects

_SHORTFALL = 0.01  # In log-likelihood: what a fit may leave ungained without a warning.


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=5)


def train(
    config: Config,
    prepared: Prepared,
    with_table: bool = True,
    complain: Callable[[str], object] = _warn,
) -> FittedModel:
    """`complain` is told if the fit has not converged."""
    with tqdm(desc=config.estimator_name, unit=" iterations", disable=config.verbose <= 0) as bar:
        boosted = prepared, run, threshold, stop = boost_to_stop(config, prepared, bar.update)
    problem, data, family = prepared.problem, prepared.data, prepared.family
    table, unit, asked = prepared.table, prepared.weight_unit, config.n_estimators
    for message in _failures_to_converge(config, boosted):
        complain(message)
    risks, paths = run.totals["risk"], read_paths(prepared.catalogue, run)
    risk, shift = risks[-1], stop.precision_shift if stop else 0.0
    if shift:
        paths[PHI] = paths[PHI].shifted(shift)
        links = run.links | {PHI: run.links[PHI] + shift}
        risk = problem.weights @ problem.target.likelihood.evaluate(links).loss
    if config.learners == "balanced":  # An error on the log scale grows exponentially.
        paths |= {name: paths[name].clamped(table) for name in family.with_terms[1:]}
    null = Run(replace(problem, additives={}, random=None, step="optimal"), run.sample).updates
    incomplete = dict.fromkeys(
        c for k in family.with_terms for c in prepared.catalogue.incomplete(k)
    )
    used = data.columns(family.with_terms)
    selectable = data.columns(family.with_terms, *BOOSTED, Forced)
    random = _read_effects(prepared, run)
    n_free = np.count_nonzero(run.states.covariance[run.slot].diagonal())
    n_free += random.n_parameters if random else 0
    model = FittedModel(
        estimator_name=config.estimator_name,
        columns=data.table.names,
        has_names=data.table.has_names,
        required=[name for name in data.table.names if name in used],
        candidate_columns=[name for name in data.table.names if name in selectable],
        filled=[(name, int(table.is_missing(name).sum())) for name in incomplete],
        outcome=data.outcome,
        trials=data.trials,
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
        forced=None,
        n_parameters=None if any(map(len, problem.candidates)) else int(n_free),
    )
    return replace(model, forced=estimate_forced(prepared, run, model)) if with_table else model


def _read_effects(prepared: Prepared, run: Run) -> RandomEffects | None:
    if prepared.random is None:
        return None
    random = prepared.random.read(run.effects, run.slot)
    for label in random.absent:
        prepared.table.warn_once(
            label,
            f"The standard deviation of {label} is estimated at zero: the groups differ no more "
            "than chance explains. Check the grouping column, or remove the term.",
        )
    return random


def _failures_to_converge(config: Config, boosted: Boosted) -> Iterator[str]:
    _, run, _, stop = boosted
    risks, weight = run.totals["risk"], run.problem.weights.sum()
    if stop and stop.n_iterations >= 0.95 * config.max_estimators:
        yield (
            f"The held-out risk was still falling at max_estimators={config.max_estimators}. "
            "Raise it, or raise learning_rate."
        )
    if risks[-1] > risks.min() + 0.01 * weight and config.step != "optimal":
        yield (
            f'The training risk rose: step="{config.step}" overshoots at this precision. '
            'Use step="optimal", or lower learning_rate.'
        )
    shortfall = max(run.shortfall, stop.shortfall if stop else 0.0)
    if not shortfall <= max(_SHORTFALL, 1e-9 * weight):
        yield (
            f"The fit did not converge: its steps fail, though they promise {shortfall:.2g} more "
            "in log-likelihood. Look for terms that determine the outcome exactly, and for "
            "outcomes that were nudged off a bound."
        )
