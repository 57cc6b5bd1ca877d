"""Effects in the outcome's units, with valid intervals, from one fit."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from betaboost.arguments import COLUMN, LEVEL, Rule, check, is_number, is_word
from betaboost.correction.confounders import (
    TOO_MANY_GAPS,
    informative_rows,
)
from betaboost.correction.sampling import Sampling
from betaboost.data.inputs import named_columns, read_groups
from betaboost.data.table import Table, is_frame
from betaboost.estimators.base import BaseBetaBoost
from betaboost.estimators.config import Config
from betaboost.estimators.preparation import prepare
from betaboost.estimators.reading import Data, read_data
from betaboost.estimators.training import train
from betaboost.estimators.wrappers import check_is_ours
from betaboost.families.base import BOUNDS
from betaboost.inference.contrasts import Effect, Study
from betaboost.inference.exposure import find_exposure
from betaboost.inference.quantities import find_quantity
from betaboost.model.estimates import Estimates
from betaboost.selection.folds import units_of

_MOST_SUBGROUPS = 20


def average_effects(
    estimator: BaseBetaBoost,
    X: Any,
    y: Any,
    term: str,
    *,
    by: str | None = None,
    values: Any = None,
    quantity: str | float = "mean",
    sample_weight: Any = None,
    groups: Any = None,
    strata: Any = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """An exposure's adjusted effect in the outcome's units, averaged over the rows.

    It fits a copy of the estimator once, and corrects that fit for shrinkage and for misfit of the
    family. Standard errors are robust. Under `re()`, it is the effect in the population.

    Parameters
    ----------
    estimator : BetaBoostRegressor or BetaBoostLSS
        Its formula includes the exposure, best in `forced()`, and the confounders.
    X, y, sample_weight
        As for `fit`. `X` may be a list of imputed frames, which are pooled by Rubin's rules.
    term : str
        The exposure's column. A factor or a 0/1 column gives a row for each level against the
        reference, and another number gives its average slope.
    by : str, optional
        A column within whose levels the effect is repeated. Their differences come last.
    values : pair, optional
        `(a, b)` gives the effect of b against a.
    quantity : {"mean", "lower", "upper"} or float
        What the exposure acts on: the expected outcome, the share on a bound, or the share with at
        least this score. For counts, the outcome is each row's share of successes.
    groups : array or column name, optional
        Clusters, such as a survey's primary sampling units. By default those of `re()`.
    strata : array or column name, optional
        A survey's strata. Groups may be numbered within them.
    confidence : float
        The level of the intervals.

    Returns
    -------
    DataFrame
        `estimate`, `std_error`, `lower`, `upper` and `p_value`. They rest on the rows that have
        every forced or selected column: `attrs["n_rows"]`, which heads the table if it is not all.
    """
    check_is_ours(estimator)
    check("confidence", confidence, LEVEL)
    check("term", term, COLUMN)
    config, each = Config.of(estimator), []
    lower, upper = config.bounds
    cuts = f'"mean", "lower", "upper", or a score above {lower:g} and at most {upper:g}'
    check(
        "quantity",
        quantity,
        Rule(lambda v: is_word(v, "mean", *BOUNDS) or is_number(v) and lower < v <= upper, cuts),
    )
    is_imputed = isinstance(X, list | tuple) and len(X) and all(map(is_frame, X))
    for frame in X if is_imputed else [X]:
        data, sampling = _read_survey(config, frame, y, sample_weight, groups, strata)
        prepared = prepare(config, data)
        model = train(config, prepared, with_table=False)
        exposure = find_exposure(model, prepared.table, term, values)
        study = Study(prepared, model, exposure, find_quantity(model, prepared, quantity))
        each.append(_estimate(study, by, sampling))
        if each[-1].names != each[0].names:
            raise ValueError(
                f"The imputed frames have different levels: {each[0].names} and {each[-1].names}. "
                "Impute only levels that occur."
            )
    return Estimates.pooled(each).frame(confidence)


def _read_survey(
    config: Config, X: Any, y: Any, sample_weight: Any, groups: Any, strata: Any
) -> tuple[Data, Sampling]:
    """Rows without weight stay in the design, as a subpopulation's variance needs."""
    data = read_data(config, X, y, sample_weight, groups, named_columns(strata))
    people = data.weights if config.weight_kind == "counts" else np.ones(len(data.y))
    codes = None if strata is None else read_groups(strata, data.table, "strata")
    if codes is not None and data.groups is not None:
        within_strata = codes * (data.groups.max() + 1) + data.groups
        data = replace(data, groups=units_of(within_strata, len(codes)))
    sampling = Sampling.of(people, data.groups, codes)
    if (n_lonely := np.sum(sampling.sizes < 2)) and codes is not None:
        raise ValueError(
            f"{n_lonely} of the strata have only one sampling unit, which shows no variance. Merge "
            "each with a similar stratum. To study a subpopulation, give other rows a weight of 0."
        )
    if n_lonely:
        raise ValueError("All rows are in one group, which shows no variance. Leave out groups=.")
    return data, sampling


def _estimate(study: Study, by: str | None, sampling: Sampling) -> Estimates:
    table, people, column = study.prepared.table, study.prepared.people, study.exposure.column
    rows = informative_rows(study.model.predictors.values(), table) & ~table.is_missing(column)
    subgroups = {"": rows} if by is None else _subgroups(table, by, rows, column)
    if min(sizes := [people @ own for own in subgroups.values()]) < 4:
        raise ValueError(TOO_MANY_GAPS + " Or merge small levels of by=." * bool(by))
    where = {f" where {by} is {level}" * bool(by): own for level, own in subgroups.items()}
    found = dict(zip(subgroups, study.effects(where), strict=True))
    for a, b in combinations(subgroups, 2):
        found[f"{b} minus {a}"] = [
            Effect(x.name, z.value - x.value, z.influence - x.influence, z.shares + x.shares)
            for x, z in zip(found[a], found[b], strict=True)
        ]
    effects = {e.name + f" | {by} = {level}" * bool(by): e for level in found for e in found[level]}
    figures = [
        (e.value, sampling.variance(e.influence), sampling.df(e.shares)) for e in effects.values()
    ]
    values, variances, dfs = np.transpose(figures)
    return Estimates(list(effects), values, variances, dfs, int(sum(sizes)), int(people.sum()))


def _subgroups(table: Table, by: str, rows: np.ndarray, exposure: str) -> dict[str, np.ndarray]:
    is_other = Rule(lambda v: isinstance(v, str) and v != exposure, "other than the exposure")
    check("by", by, is_other)
    table.require(by)
    column = table.categories(by)
    if not 0 < len(column.values) <= _MOST_SUBGROUPS:
        raise ValueError(
            f"Column {by!r} has {len(column.values)} values, and by= takes from 1 to "
            f"{_MOST_SUBGROUPS}. Cut it into a few bands, as with pandas.cut."
        )
    return {label: rows & (column.codes == code) for code, label in enumerate(column.labels)}
