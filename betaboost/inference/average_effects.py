"""Effects in the outcome's units, with valid intervals, from one fit.

A difference of predictions inherits the shrinkage and any misfit of the family. The residuals are
therefore regressed on the model's columns and on their products with the exposure, and that fit is
added to the predictions (Chernozhukov, Newey and Singh 2022).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from betaboost.arguments import LEVEL, Rule, check, is_number, is_word
from betaboost.correction.confounders import (
    RIDGE,
    TOO_MANY_GAPS,
    find_confounders,
    informative_rows,
    standardise,
)
from betaboost.correction.sampling import Sampling
from betaboost.correction.step import Correction, Linearised
from betaboost.data.inputs import named_columns, read_groups
from betaboost.data.table import Table, is_frame
from betaboost.engine.learners import varies
from betaboost.estimators.base import BaseBetaBoost
from betaboost.estimators.config import Config
from betaboost.estimators.preparation import Prepared, prepare
from betaboost.estimators.reading import Data, read_data
from betaboost.estimators.training import train
from betaboost.estimators.wrappers import check_is_ours
from betaboost.families.base import BOUNDS, LOWER, MU, UPPER
from betaboost.inference.exposure import Exposure, find_exposure
from betaboost.inference.overlap import check_overlap
from betaboost.model.estimates import Estimates
from betaboost.model.fitted import FittedModel
from betaboost.selection.folds import units_of
from betaboost.terms.basis import row_products

_MOST_SUBGROUPS = 20
# In rows' worth, the ridge on a product with the exposure, and more for each further bend. It lets
# a small arm borrow from the others.
_PRODUCT_RIDGE, _BEND_RIDGE = 1.0, 30.0
_MOST_PRODUCTS = 1000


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
        least this score.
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
    check("term", term, Rule(lambda v: isinstance(v, str), "the name of a column"))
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
        study = _Study(
            prepared,
            model,
            find_exposure(model, prepared.table, term, values),
            *_quantity(model, prepared, quantity),
        )
        each.append(study.estimates(by, sampling))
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
        data = replace(
            data, groups=units_of(codes * (data.groups.max() + 1) + data.groups, len(codes))
        )
    sampling = Sampling.of(people, data.groups, codes)
    if (n_lonely := np.sum(sampling.sizes < 2)) and codes is not None:
        raise ValueError(
            f"{n_lonely} of the strata have only one sampling unit, which shows no variance. Merge "
            "each with a similar stratum. To study a subpopulation, give other rows a weight of 0."
        )
    if n_lonely:
        raise ValueError("All rows are in one group, which shows no variance. Leave out groups=.")
    return data, sampling


def _quantity(
    model: FittedModel, prepared: Prepared, quantity: str | float
) -> tuple[np.ndarray, Callable[[Table], np.ndarray]]:
    """Its observed values, and how the model predicts it."""
    scale, y = model.scale, prepared.y
    if quantity == "mean":
        return scale.from_unit(y), lambda table: model.marginal(table).mean()
    if quantity == LOWER:
        observed, predict = y <= 0, lambda table: model.marginal(table).cdf(scale.lower)
    else:
        cut = scale.upper if quantity == UPPER else float(quantity)
        observed = y >= (cut - scale.lower) / scale.width - 1e-12 * (cut < scale.upper)
        predict = lambda table: 1 - model.marginal(table).below(cut)  # noqa: E731
    if observed.all() or not observed.any():
        raise ValueError(
            f"{prepared.data.title} has quantity={quantity!r} in all rows or in none, so there "
            "is no effect on it to estimate. Choose another cut, or check bounds=."
        )
    return 1.0 * observed, predict


class _Effect(NamedTuple):
    name: str
    value: float
    influence: np.ndarray  # Each row's first-order contribution to its error.
    shares: np.ndarray  # Each row's expected share of its variance.


@dataclass(frozen=True)
class _Study:
    prepared: Prepared
    model: FittedModel
    exposure: Exposure
    observed: np.ndarray
    predict: Callable[[Table], np.ndarray]

    def estimates(self, by: str | None, sampling: Sampling) -> Estimates:
        prepared, exposure, table = self.prepared, self.exposure, self.prepared.table
        rows = informative_rows(self.model.predictors.values(), table) & ~table.is_missing(
            exposure.column
        )
        predicted = np.array([self.predict(setting) for setting in exposure.settings])
        fitted = (
            self.predict(table)
            if exposure.codes is None
            else predicted[exposure.codes, np.arange(len(rows))]
        )
        subgroups = {"": rows} if by is None else _subgroups(table, by, rows, exposure.column)
        if min(prepared.people @ own for own in subgroups.values()) < 4:
            raise ValueError(TOO_MANY_GAPS + " Or merge small levels of by=." * bool(by))
        found = {
            level: list(self._effects(own, predicted, fitted, f" where {by} is {level}" * bool(by)))
            for level, own in subgroups.items()
        }

        effects = [
            e._replace(name=e.name + f" | {by} = {level}" * bool(by))
            for level, own in found.items()
            for e in own
        ]
        for a, b in combinations(found, 2):
            effects += (
                _Effect(
                    f"{x.name} | {by} = {b} minus {a}",
                    z.value - x.value,
                    z.influence - x.influence,
                    z.shares + x.shares,
                )
                for x, z in zip(found[a], found[b], strict=True)
            )
        names, values, influences, shares = zip(*effects, strict=True)
        variances, dfs = (
            np.array(list(map(sampling.variance, influences))),
            np.array(list(map(sampling.df, shares))),
        )
        n_informative = sum(prepared.people @ own for own in subgroups.values())
        return Estimates(
            list(names),
            np.array(values),
            variances,
            dfs,
            int(n_informative),
            int(prepared.people.sum()),
        )

    def _effects(
        self, rows: np.ndarray, predicted: np.ndarray, fitted: np.ndarray, where: str
    ) -> Iterator[_Effect]:
        prepared, exposure, table = self.prepared, self.exposure, self.prepared.table
        weights, people = prepared.problem.weights[rows], prepared.people[rows]
        modifiers, curves = exposure.modifiers(table)[:, rows], exposure.curves(table)[:, rows]
        predictors = list(self.model.predictors.values())
        confounders = find_confounders(
            predictors, exposure.constant, rows, standardise(modifiers), weights.sum()
        )
        check_overlap(exposure, rows, modifiers, people, confounders, where)
        modified = confounders.take(
            np.argsort(confounders.roughness, kind="stable")[: _MOST_PRODUCTS // len(modifiers)]
        )
        scales = np.where(
            varies(curves.min(axis=1), curves.max(axis=1)), curves.std(axis=1), np.inf
        )[:, None]

        def entering(curves: np.ndarray, modifiers: np.ndarray) -> list[np.ndarray]:
            return [curves / scales, row_products(modifiers, modified.columns)]

        own = entering(curves - curves.mean(axis=1, keepdims=True), modifiers)
        columns = np.vstack([np.ones(len(weights)), confounders.columns, *own])
        n_shared, ridges = 1 + len(confounders.columns), np.full(len(columns), RIDGE)
        ridges[n_shared + len(curves) :] = np.tile(
            _PRODUCT_RIDGE + _BEND_RIDGE * modified.roughness, len(modifiers)
        )
        at, unit = self._linearise(rows, (self.observed - fitted)[rows])
        correction = Correction(at, [columns], np.diag(ridges * unit))
        # Each residual has lost its leverage's share of its variance.
        scores = correction.scores[0] / np.sqrt((1 - correction.leverages / people).clip(0.01))

        for name, low, high, divisor in exposure.contrasts:
            a, b = exposure.settings[low], exposure.settings[high]
            gaps = (
                ((f(b) - f(a)) / divisor)[:, rows] for f in (exposure.curves, exposure.modifiers)
            )
            changes, shares = np.vstack(entering(*gaps)), weights / weights.sum()
            effects = ((predicted[high] - predicted[low]) / divisor)[rows] + correction.step[
                n_shared:
            ] @ changes
            alpha = correction.representer(np.append(np.zeros(n_shared), changes @ shares))
            spread = np.zeros((2, len(prepared.data.y)))
            spread[0, prepared.kept[rows]] = (
                shares * (effects - shares @ effects) + alpha[0] * scores
            )
            spread[1, prepared.kept[rows]] = (alpha * at.weigh(alpha))[0] * weights / people
            yield _Effect(name, shares @ effects, *spread)

    def _linearise(self, rows: np.ndarray, residuals: np.ndarray) -> tuple[Linearised, float]:
        """Least squares, and the information of one row.

        Under `re()` it is generalised least squares, which dropout biases far less.
        """
        prepared, model, unit, loadings = self.prepared, self.model, 1.0, None
        weights, table = prepared.problem.weights, prepared.table
        if model.random:
            unit = float(
                np.mean(model.family.residuals(MU, model.links(table), prepared.y)[1] ** 2)
            )
            loadings = model.random.loadings(table, weights / prepared.people)[rows]
        at = Linearised(residuals[None], unit * weights[None, None, rows], loadings)
        return replace(at, scores=at.weigh(residuals[None])), unit


def _subgroups(table: Table, by: str, rows: np.ndarray, exposure: str) -> dict[str, np.ndarray]:
    check(
        "by",
        by,
        Rule(lambda v: isinstance(v, str) and v != exposure, "a column other than the exposure"),
    )
    table.require(by)
    column = table.categories(by)
    if not 0 < len(column.values) <= _MOST_SUBGROUPS:
        raise ValueError(
            f"Column {by!r} has {len(column.values)} values, and by= takes from 1 to "
            f"{_MOST_SUBGROUPS}. Cut it into a few bands, as with pandas.cut."
        )
    return {label: rows & (column.codes == code) for code, label in enumerate(column.labels)}
