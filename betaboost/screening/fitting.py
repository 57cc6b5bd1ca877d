"""The plans' estimates for a batch of outcomes: together if they are alike, or else one by one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np

from betaboost.engine.maxima import Outcomes, find_maxima
from betaboost.engine.problem import Sample
from betaboost.engine.run import Run
from betaboost.estimators.doubts import levels_on_a_bound
from betaboost.estimators.preparation import forms_of
from betaboost.estimators.training import train
from betaboost.families.base import MU, Family
from betaboost.screening.batch import Batch
from betaboost.screening.plan import Plan
from betaboost.terms.keys import key_name

_SHORTFALL = 2e-3
_RUNAWAY = 18.0  # A log precision that only ties reach.
_COLLAPSE, _VAGUE = 20.0, 1.0  # The model's variance: over the robust one, and on the link scale.


def fit_batch(plans: Sequence[Plan], batch: Batch) -> np.ndarray:
    """(plans, 3, M) Estimates, variances and degrees of freedom. Failures get their reason."""
    figures = np.full((len(plans), 3, len(batch.y)), np.nan)
    for family, alike in _by_form(plans[0], batch).items() if plans[0].is_plain else ():
        y, weights = batch.y[alike], batch.weights[alike]
        outcomes = _outcomes(family, y, weights)
        for plan, own in zip(plans, figures, strict=True):
            own[:, alike] = _fit_together(plan, family, y[0], outcomes)
    for k, j in np.argwhere(np.isnan(figures[:, 0]) & (batch.reasons == "")):
        try:
            figures[k, :, j] = _fit_alone(plans[k], batch.y[j], batch.weights[j])
        except (ValueError, np.linalg.LinAlgError) as error:
            batch.reasons[j] = str(error)
    return np.where(batch.reasons == "", figures, np.nan)


def _by_form(plan: Plan, batch: Batch) -> dict[Family, np.ndarray]:
    """The outcomes that vary over enough rows, and whose form needs no pilot fit."""
    weights, points, n_rows = batch.weights, batch.points, batch.n_rows
    low, high = points.min(axis=1), points.max(axis=1)
    on_bounds, touches = np.zeros((2, len(points))), (low <= 0) | (high >= 1)
    on_bounds[:, touches] = [np.vecdot(points[touches] == b, weights[touches]) for b in (0, 1)]
    is_open = (batch.reasons == "") & (low < high)
    is_open &= n_rows > 2 + len(plan.catalogue.refitted[MU].columns)

    by_evidence, by_form = defaultdict(list), defaultdict[Family, list[int]](list)
    evidence = np.vstack([n_rows, on_bounds]).T.tolist()
    for j in np.flatnonzero(is_open).tolist():
        by_evidence[tuple(evidence[j])].append(j)
    for (count, lower, upper), alike in by_evidence.items():
        form, *others = forms_of(plan.config, plan.terms[MU], plan.table, count, (lower, upper))
        by_form[form] += [] if others else alike
    graded = {k: np.array(own, int)[k.is_graded(batch.y[own])] for k, own in by_form.items() if own}
    return {form: alike for form, alike in graded.items() if len(alike)}


def _outcomes(family: Family, y: np.ndarray, weights: np.ndarray) -> Outcomes:
    guess, intercepts = family.guess(y, weights), np.empty((len(y), len(family.parameters)))
    for k, parameter in enumerate(family.parameters):
        intercepts[:, k] = guess.get(parameter.name, parameter.prior_mean)
    likelihood = family.likelihood(y.reshape(-1, *y.shape[2:]))
    return Outcomes(likelihood, intercepts, weights, family.off_mass(y) & (weights > 0))


def _fit_together(plan: Plan, family: Family, first: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """NaN where the maximum is in doubt. The `first` outcome sets the run up."""
    problem = plan.prepare(first, np.ones(len(first)), family).problem
    # Without the penalty on ties, which only a runaway precision would feel.
    problem = replace(problem, target=replace(problem.target, likelihood=family.likelihood(first)))
    run = Run(problem, Sample.whole(problem))
    rank = np.count_nonzero(run.states.covariance[run.slot].diagonal())
    maxima = find_maxima(run, outcomes, len(family.parameters) + plan.place)

    n_rows, scale = outcomes.weights.sum(axis=1), plan.catalogue.refitted[MU].scales[plan.place]
    variances = maxima["robust_variance"] * n_rows / (n_rows - 1)
    is_sure = (maxima["shortfall"] < _SHORTFALL) & (maxima["rank"] >= rank)
    is_sure &= maxima["variance"] > 0
    # Far out on a bound the model's variance is huge, but the residuals vanish.
    is_sure &= maxima["variance"] < np.maximum(_COLLAPSE * variances, _VAGUE)
    is_sure &= (maxima["farthest_precision"] < _RUNAWAY) | ~family.has_density(first).any()
    dfs = (maxima["effective_rows"] - 1).clip(min=1)
    return np.where(is_sure, [scale * maxima["value"], scale**2 * variances, dfs], np.nan)


def _fit_alone(plan: Plan, y: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    def refuse(message: str) -> NoReturn:
        raise ValueError(message)

    prepared, name = plan.prepare(y, weights), key_name(plan.key)
    for term in prepared.catalogue.refitted[MU].terms:
        if plan.key not in term.keys:  # As when a level has lost all its rows.
            continue
        for message in levels_on_a_bound(term, prepared.table, prepared.y, prepared.family):
            refuse(message)
        own = train(plan.config, prepared, complain=refuse).estimates(MU)
        j = own.names.index(name)
        if own.variances[j] > 0:
            return own.values[j], own.variances[j], own.dfs[j]
    refuse(f"The outcome has too few usable rows to estimate {name}. Check its empty cells.")
