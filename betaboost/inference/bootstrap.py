"""The bootstrap study of Mayr et al. (2018): refit everything, stopping included, many times."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from betaboost.arguments import check, count_from, is_count
from betaboost.data.inputs import read_groups, read_outcome, read_weights
from betaboost.data.table import Table, as_frame_or_array, level_label, name_of
from betaboost.estimators.base import BaseBetaBoost
from betaboost.estimators.config import Config
from betaboost.estimators.reading import read_data
from betaboost.estimators.wrappers import unwrap
from betaboost.families.base import Family
from betaboost.formula.parsing import parse
from betaboost.inference.adjustment import forced_corrections
from betaboost.inference.bootstrap_result import BootstrapResult, Resample, draw_counts, levels_of
from betaboost.inference.resampling import draw_seeds, run_resamples, settled_data
from betaboost.model.fitted import FittedModel
from betaboost.model.scoring import Observed, maddala_r2, observe
from betaboost.selection.folds import units_of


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
    groups : array, optional
        Whole groups are resampled. Under `re()` the default is its grouping column.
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
    X = as_frame_or_array(X)
    config, table = Config.of(final), Table(X)
    values = read_outcome(y, parse(final.formula).outcome, table)[0]
    y = pd.Series(values, name=name_of(y))
    weights = read_weights(sample_weight, len(y))
    groups = None if groups is None else read_groups(groups, len(y))

    # The fit to all rows reports bad input once, and is the estimate that the bands surround.
    features = X if steps is None else _transform(clone(steps).fit(X, values), X, final)
    whole = clone(final).fit(features, y, weights, groups)
    data = read_data(config, features, y, weights, groups)
    if steps is None:
        X = settled_data(data.table, whole.model_.required)
    units, seeds = units_of(data.groups, len(y)), draw_seeds(random_state, n_resamples)
    if not units.any():
        raise ValueError("Resampling needs at least two groups. Check groups, or leave it out.")

    template = clone(final).set_params(n_jobs=None, verbose=0)
    patient = whole.model_.random.terms.group.columns[0] if whole.model_.random else None
    family, levels = whole.model_.family, levels_of(whole.model_.predictors.values())
    shared = (template, family, steps, X, y, weights, units, patient, levels)
    outcomes = run_resamples(_resample, seeds, shared, n_jobs, "Bootstrap" if verbose else None)

    result = BootstrapResult(whole, data.table, units, seeds, outcomes)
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
    template: BaseBetaBoost,
    family: Family,
    steps: Pipeline | None,
    X: Any,
    y: pd.Series,
    weights: np.ndarray,
    units: np.ndarray,
    patient: str | None,
    all_levels: dict[str, tuple[str, ...]],
) -> Resample | str:
    """What the study keeps of one refit, or why it failed."""
    counts = draw_counts(seed, units)
    rows, left_out = np.flatnonzero(counts), np.flatnonzero((counts == 0) & (weights > 0))
    try:
        if steps is not None:
            drawn = rows.repeat(counts[rows])
            X = _transform(
                clone(steps).fit(X.take(drawn, axis=0), y.to_numpy()[drawn]), X, template
            )
        estimator = clone(template).set_params(random_state=seed)
        if patient is None:
            training, multiples = X.take(rows, axis=0), counts[rows]
        else:
            rows, multiples = rows.repeat(counts[rows]), np.ones(1, int)
            training = _separate_copies(Table(X), rows, patient)
        estimator.set_params(cv=_inner_splits(Config.of(template).cv, X, y, rows, units))
        in_bag = (training, y.take(rows), weights[rows] * multiples)
        model = estimator._fit(*in_bag, units[rows], family).model_
        observed = _observe_quietly(model, *in_bag)
        corrections = {name: forced_corrections(model, name, observed) for name in model.predictors}
        r2 = np.nan
        if len(left_out):
            out_of_bag = (X.take(left_out, axis=0), y.take(left_out), weights[left_out])
            r2 = maddala_r2(model, _observe_quietly(model, *out_of_bag))
    except Exception as error:  # Whatever a pipeline raises; it is reported with the results.
        return f"{type(error).__name__}: {error}"
    levels = levels_of(model.predictors.values())
    return Resample(
        predictors={name: own.without_path() for name, own in model.predictors.items()},
        corrections=corrections,
        n_estimators=int(np.max(model.n_estimators)),
        oob_r2=r2,
        lost_levels={
            label: set(known) - set(levels[label])
            for label, known in all_levels.items()
            if levels.get(label, known) != known
        },
    )


def _observe_quietly(model: FittedModel, X: Any, y: pd.Series, weights: np.ndarray) -> Observed:
    observed = observe(model, X, y, weights)
    observed.table.quiet = True  # Levels that were not drawn are no cause for a warning.
    return observed


def _transform(steps: Pipeline, X: Any, final: BaseBetaBoost) -> Any:
    """With the steps' output names, for selection moves columns; unless a formula needs x0, x1."""
    features, config = as_frame_or_array(steps.transform(X)), Config.of(final)
    written = set(config.formulas.values()) - {None, ".", "1"}
    named = all(hasattr(step, "get_feature_names_out") for step in steps if step != "passthrough")
    if isinstance(features, np.ndarray) and named and not written:
        return pd.DataFrame(features, columns=steps.get_feature_names_out(), copy=False)
    return features


def _separate_copies(table: Table, rows: np.ndarray, patient: str) -> pd.DataFrame:
    """A patient who is drawn twice is two patients, each with random effects of their own."""
    frame = pd.DataFrame(table.data.take(rows, axis=0)).set_axis(table.names, axis=1)
    copies = np.arange(len(rows)) - rows.searchsorted(rows)
    labels = zip(map(level_label, frame[patient].tolist()), copies, strict=True)
    frame[patient] = pd.Categorical([f"{label} (copy {copy})" for label, copy in labels])
    return frame


def _inner_splits(cv: Any, X: Any, y: pd.Series, rows: np.ndarray, units: np.ndarray) -> Any:
    """A user's splits, made on the distinct rows and carried over to their copies."""
    if is_count(cv) or isinstance(cv, str):
        return cv
    if hasattr(cv, "split"):
        distinct = np.unique(rows)
        groups = units[distinct] if units.max() + 1 < len(units) else None
        pairs = cv.split(X.take(distinct, axis=0), y.take(distinct), groups)
        cv = [(distinct[training], distinct[held_out]) for training, held_out in pairs]
    return [tuple(np.flatnonzero(np.isin(rows, side)) for side in split) for split in cv]
