"""The bootstrap study of Mayr et al. (2018): refit everything, stopping included, many times."""

import warnings
from collections.abc import Set
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from betaboost.arguments import check, count_from
from betaboost.data.inputs import named_columns, read_groups, read_outcome, read_weights
from betaboost.data.table import Table, as_frame_or_array, names_of, take_rows
from betaboost.estimators.config import Config
from betaboost.estimators.preparation import prepare
from betaboost.estimators.reading import left_side, read_data
from betaboost.estimators.training import train
from betaboost.estimators.wrappers import unwrap
from betaboost.families.base import Family
from betaboost.inference.bootstrap_result import BootstrapResult, Resample, draw_counts, levels_of
from betaboost.inference.resampling import draw_seeds, rows_of_people, run_resamples, settled_data
from betaboost.model.fitted import FittedModel
from betaboost.model.observed import Observed, observe
from betaboost.model.scoring import maddala_r2
from betaboost.selection.folds import count_split, draws_folds, given_splits


class _Plan(NamedTuple):
    """What every resample takes over from the fit to all rows."""

    config: Config
    family: Family
    reserved: Set[str]
    steps: Pipeline | None
    groupings: set[str]  # The columns that identify the random effects' groups.
    levels: dict[str, tuple[str, ...]]


def bootstrap_selection(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    n_resamples: int = 1000,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: bool = True,
) -> BootstrapResult:
    """Selection rates, out-of-bag fit, bands and intervals from bootstrap refits.

    Each resample chooses its own stopping iteration. A row that is drawn several times counts
    with that weight, so its copies never fall on both sides of an inner fold.

    Parameters
    ----------
    estimator : BetaBoostRegressor, BetaBoostLSS, or a Pipeline that ends in one
        A pipeline's other steps are refitted in each resample, and results name its output columns.
    X, y, sample_weight
        As for `fit`.
    n_resamples : int
        The number of bootstrap samples.
    groups : array or column name, optional
        Whole groups are resampled. Under `re()` the default is its outermost grouping.
    n_jobs : int, optional
        The number of joblib workers. Results are the same for any number and any backend.
    random_state : int, RandomState or None
        Seeds the resamples and their inner folds.
    verbose : bool
        Whether to show a progress bar.
    """
    check("n_resamples", n_resamples, count_from(1))
    final, steps = unwrap(estimator)[0], None
    if isinstance(estimator, Pipeline) and len(estimator) > 1:
        steps = estimator[:-1]
    config, table = Config.of(final), Table(X)
    values = read_outcome(y, left_side(config), table, config.family.columns)[0]
    y = pd.DataFrame(values, columns=names_of(y) if any(names_of(y)) else None).squeeze(axis=1)
    named = named_columns(sample_weight, groups)
    weights = read_weights(sample_weight, table)
    groups = None if groups is None else read_groups(groups, table)

    # The fit to all rows reports bad input once, and is the estimate that the bands surround.
    features = X if steps is None else _transform(clone(steps).fit(X, values), X, config)
    data = read_data(config, features, y, weights, groups, named)
    if not draws_folds(config.cv):  # Resamples keep the splits of the whole table.
        config = replace(config, cv=list(given_splits(config.cv, features, values, data.groups)))
    whole = clone(final)._fit(config, data)
    if steps is None:
        X = settled_data(data.table, whole.model_.required)
    people, weights, units = rows_of_people(data.weights, config.weight_kind, data.groups)
    if not units.any():
        raise ValueError("Resampling needs at least two groups. Check groups, or leave it out.")

    model, seeds = whole.model_, draw_seeds(random_state, n_resamples)
    plan = _Plan(
        replace(config, n_jobs=None, verbose=0, weight_kind="sampling"),
        model.family,
        data.reserved,
        steps,
        model.random.grouping_columns if model.random else set(),
        levels_of(model.predictors.values()),
    )
    shared, title = (plan, X, y, people, weights, units), "Bootstrap" if verbose > 0 else None
    outcomes = run_resamples(_resample, seeds, shared, n_jobs, title)

    result = BootstrapResult(whole, data.table, data.weights, people, units, seeds, outcomes)
    if result.failures:
        first = next(iter(result.failures.values()))
        message = (
            f"{len(result.failures)} of {n_resamples} resamples failed, the first with {first}"
        )
        if len(result.failures) == n_resamples:
            raise ValueError(message)
        warnings.warn(f"{message} They are left out; see .failures.", UserWarning, stacklevel=2)
    return result


def _resample(
    seed: int,
    plan: _Plan,
    X: Any,
    y: pd.Series | pd.DataFrame,
    people: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
) -> Resample | str:
    """What the study keeps of one refit, or why it failed. `people` has each one's row of X."""
    counts = draw_counts(seed, units)
    drawn, left_out = np.flatnonzero(counts), np.flatnonzero((counts == 0) & (weights > 0))
    copies = drawn.repeat(counts[drawn])
    try:
        if plan.steps is not None:
            steps = clone(plan.steps).fit(
                take_rows(X, people[copies]), y.to_numpy()[people[copies]]
            )
            X = _transform(steps, X, plan.config)
        if not plan.groupings:
            training, multiples = X.take(people[drawn], axis=0), counts[drawn]
        else:
            drawn, multiples = copies, np.ones(1, int)
            training = _separate_copies(Table(X).take(people[drawn]), drawn, plan.groupings)
        cv = _inner_splits(plan.config.cv, people[drawn], len(y))
        config = replace(plan.config, cv=cv, random_state=seed)
        in_bag = (training, y.take(people[drawn]), weights[drawn] * multiples)
        data = read_data(config, *in_bag, units[drawn], plan.reserved, quiet=True)
        model = train(config, prepare(config, data, plan.family))
        r2 = np.nan
        if len(left_out):
            out_of_bag = (
                X.take(people[left_out], axis=0),
                y.take(people[left_out]),
                weights[left_out],
            )
            r2 = maddala_r2(_observe_quietly(model, *out_of_bag))
    except Exception as error:  # Whatever a pipeline raises; it is reported with the results.
        return f"{type(error).__name__}: {error}"
    levels = levels_of(model.predictors.values())
    return Resample(
        model=model.slimmed(),
        oob_r2=r2,
        lost_levels={
            label: set(known) - set(levels[label])
            for label, known in plan.levels.items()
            if levels.get(label, known) != known
        },
    )


def _observe_quietly(
    model: FittedModel, X: Any, y: pd.Series | pd.DataFrame, weights: np.ndarray
) -> Observed:
    observed = observe(model, X, y, weights)
    observed.table.quiet = True  # Levels that were not drawn are no cause for a warning.
    return observed


def _transform(steps: Pipeline, X: Any, config: Config) -> Any:
    """With the steps' output names, for selection moves columns; unless a formula needs x0, x1."""
    features = as_frame_or_array(steps.transform(X))
    written = set(config.formulas.values()) - {None, ".", "1"}
    named = all(hasattr(step, "get_feature_names_out") for step in steps if step != "passthrough")
    if isinstance(features, np.ndarray) and named and not written:
        return pd.DataFrame(features, columns=steps.get_feature_names_out(), copy=False)
    return features


def _separate_copies(table: Table, drawn: np.ndarray, groupings: set[str]) -> pd.DataFrame:
    """A group that is drawn twice is two groups, each with random effects of their own."""
    frame = pd.DataFrame(table.data).set_axis(table.names, axis=1)
    copies = np.arange(len(drawn)) - drawn.searchsorted(drawn)
    for name in groupings:
        codes = table.categories(name).codes
        codes, distinct = pd.factorize(codes * (copies.max() + 1) + copies)
        frame[name] = pd.Categorical.from_codes(codes, [f"drawn group {j}" for j in distinct])
    return frame


def _inner_splits(cv: Any, rows: np.ndarray, n_rows: int) -> Any:
    """The whole table's splits, carried over to the rows that were drawn."""
    if draws_folds(cv):
        return cv
    sides = (count_split(split, n_rows) for split in cv)
    return [tuple(np.flatnonzero(counts[rows]) for counts in split) for split in sides]
