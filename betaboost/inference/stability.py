"""Stability selection with complementary pairs (Shah and Samworth 2013)."""

from collections.abc import Set
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from betaboost.arguments import check, count_from, one_of
from betaboost.data.table import Table, is_frame
from betaboost.data.variables import missing_label
from betaboost.engine.problem import Sample
from betaboost.engine.run import Run
from betaboost.estimators.base import BaseBetaBoost
from betaboost.estimators.config import Config
from betaboost.estimators.preparation import Prepared, prepare
from betaboost.estimators.reading import read_data
from betaboost.estimators.wrappers import check_is_ours
from betaboost.families.base import LABELS, Family
from betaboost.formula.terms import BOOSTED, Forced
from betaboost.inference.error_bounds import solve_error_bound
from betaboost.inference.resampling import draw_seeds, rows_of_people, run_resamples, settled_data

_STRETCH = 20  # Iterations between looks at how many columns have entered.


class _Plan(NamedTuple):
    """What every half takes over from the whole table."""

    config: Config
    family: Family
    reserved: Set[str]
    counted: list[str]  # The parameters whose selections count.
    q: int


class StabilitySelector(MetaEstimatorMixin, SelectorMixin, BaseEstimator):
    """Keeps the columns that boosting picks early in most halves of the data.

    Give two of `q`, `cutoff` and `pfer`; they fix the third.

    Parameters
    ----------
    estimator : BetaBoostRegressor or BetaBoostLSS
        It is boosted on each half until `q` columns have entered, so its stopping and its
        `interactions` are not used.
    q : int, optional
        The number of columns that each half selects.
    cutoff : float, optional
        The share of halves, above 0.5, in which a column must be selected.
    pfer : float, optional
        The bound on the expected number of falsely selected columns.
    parameter : {"both", "mu", "phi", "lower", "upper"}
        Whose selections count. Under `"both"`, a column counts once if any parameter selects it.
    n_pairs : int
        The number of splits into two halves.
    assumption : {"unimodal", "none"}
        `"unimodal"` is Shah and Samworth's tighter bound. `"none"` is q² / ((2 cutoff - 1) p).
    n_jobs, random_state, verbose
        As for `bootstrap_selection`.

    Attributes
    ----------
    selection_rates_ : DataFrame
        For each column, the share of halves that selected it for each parameter, and for `either`.
        A column with empty cells has a second row, "x is missing"; either one keeps the column.
    subsample_sizes_ : array
        How many columns each half selected.
    q_, cutoff_, pfer_
        The values used. `pfer_` is the bound that they achieve.
    """

    __module__ = "betaboost"  # Pickles name the class by its public path.

    def __init__(
        self,
        estimator: BaseBetaBoost,
        q: int | None = None,
        cutoff: float | None = None,
        pfer: float | None = None,
        *,
        parameter: str = "both",
        n_pairs: int = 50,
        assumption: str = "unimodal",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.q = q
        self.cutoff = cutoff
        self.pfer = pfer
        self.parameter = parameter
        self.n_pairs = n_pairs
        self.assumption = assumption
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Select columns. Groups stay in one half. Forced columns are always kept."""
        check_is_ours(self.estimator)
        check("parameter", self.parameter, one_of("both", *LABELS))
        check("assumption", self.assumption, one_of("unimodal", "none"))
        check("n_pairs", self.n_pairs, count_from(2))
        config = Config.of(self.estimator)
        data = read_data(config, X, y, sample_weight, groups)
        whole = prepare(config, data)  # Reports bad input once, for the whole table.
        family = whole.family

        counted = family.with_terms
        if self.parameter != "both":
            family.require(self.parameter)
            counted = [self.parameter]
        forced = data.columns(family.with_terms, Forced)
        gaps = {
            missing_label(c): c for k in family.with_terms for c in whole.catalogue.incomplete(k)
        }
        candidates = data.columns(counted, *BOOSTED) - forced
        candidates |= {
            missing_label(c)
            for k in counted
            for c in whole.catalogue.incomplete(k)
            if c not in forced
        }
        q, cutoff, pfer = solve_error_bound(
            self.q, self.cutoff, self.pfer, len(candidates), self.n_pairs, self.assumption
        )
        table = data.table
        people, weights, units = rows_of_people(data.weights, config.weight_kind, data.groups)
        settled = settled_data(table, list(data.columns(family.with_terms)))
        plan = _Plan(replace(config, weight_kind="sampling"), family, data.reserved, counted, q)
        shared = (plan, settled, data.values, people, weights, units)
        seeds, title = draw_seeds(self.random_state, self.n_pairs), "Stability selection"
        pairs = run_resamples(
            _pair, seeds, shared, self.n_jobs, title if self.verbose > 0 else None
        )

        halves = [half for pair in pairs for half in pair]
        picks = {name: [half[name] for half in halves] for name in family.with_terms}
        picks["either"] = [set().union(*half.values()) for half in halves]
        rates = pd.DataFrame({k: _rates(sets, [*table.names, *gaps]) for k, sets in picks.items()})
        key = "either" if self.parameter == "both" else self.parameter
        self.selection_rates_, self.q_, self.cutoff_, self.pfer_ = rates, q, cutoff, pfer
        self.subsample_sizes_ = np.array([len(columns) for columns in picks[key]])
        needed = forced | {
            gaps.get(name, name) for name in rates.index[rates[key] >= cutoff - 1e-12]
        }
        self.support_ = np.array([name in needed for name in table.names])
        self.n_features_in_ = len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if table.has_names:
            self.feature_names_in_ = np.array(table.names, object)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def transform(self, X: Any) -> Any:
        """The selected columns. A frame stays a frame, so that factors keep their dtypes."""
        check_is_fitted(self)
        if is_frame(X) and hasattr(self, "feature_names_in_"):
            table, names = Table(X), self.get_feature_names_out()
            for name in names:
                table.require(name)
            return table.data[names]
        return super().transform(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _rates(sets: list[set[str]], names: list[str]) -> pd.Series:
    counts = pd.Series([name for columns in sets for name in columns], dtype=object).value_counts()
    return counts.reindex(names, fill_value=0).rename_axis(None) / len(sets)


def _pair(
    seed: int,
    plan: _Plan,
    X: Any,
    y: np.ndarray,
    people: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
) -> list[dict[str, set[str]]]:
    order, results = np.random.default_rng(seed).permutation(units.max() + 1), []
    for half in (0, 1):
        own = order[units] // (len(order) // 2) == half
        rows = (X.take(people[own], axis=0), y[people[own]], weights[own], None)
        data = read_data(plan.config, *rows, plan.reserved, quiet=True)
        results.append(_first_columns(plan, prepare(plan.config, data, plan.family)))
    return results


def _first_columns(plan: _Plan, prepared: Prepared) -> dict[str, set[str]]:
    """Each parameter's columns, up to the last update that keeps the counted ones within q."""
    config, counted, q = plan.config, plan.counted, plan.q
    family, problem = prepared.family, prepared.problem
    forced = prepared.data.columns(family.with_terms, Forced)
    run = Run(problem, Sample.whole(problem), keep_fits=False)
    selected, entered, seen = {name: set[str]() for name in family.with_terms}, set[str](), 1
    while run.n_iterations < config.max_estimators:
        updates = run.advance(_STRETCH + run.n_iterations // 4).updates
        for k, learner in zip(updates.predictors[seen:], updates.learners[seen:], strict=True):
            basis, term = prepared.catalogue.term_of(learner) if learner >= 0 else (None, 0)
            columns = set(basis.features(term)) - forced if basis else set()
            name = family.parameters[k].name
            if name in counted:
                entered |= columns
            if len(entered) <= q:
                selected[name] |= columns
            if len(entered) >= q:
                return selected
        if (updates.learners[seen:] < 0).all():
            break
        seen = len(updates.learners)
    return selected
