"""What a bootstrap study found."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from betaboost.arguments import LEVEL, check
from betaboost.data.table import Table
from betaboost.data.variables import missing_label
from betaboost.estimators.base import BaseBetaBoost
from betaboost.inference.grid import EffectGrid
from betaboost.inference.naming import factors_of
from betaboost.model.fitted import FittedModel
from betaboost.model.predictor import Predictor
from betaboost.report import Report, make_report
from betaboost.terms.keys import key_name

_MOST_COLUMNS_SHOWN = 60


class Resample(NamedTuple):
    model: FittedModel
    oob_r2: float
    lost_levels: dict[str, set[str]]  # By factor: those that were not drawn.


def draw_counts(seed: int, units: np.ndarray) -> np.ndarray:
    n_units = units.max() + 1
    return np.bincount(np.random.default_rng(seed).integers(n_units, size=n_units), None, n_units)[
        units
    ]


def levels_of(predictors: Iterable[Predictor]) -> dict[str, tuple[str, ...]]:
    bases = (basis for predictor in predictors for basis in predictor.bases)
    return {v.label: v.levels or () for basis in bases for v in factors_of(basis)}


class BootstrapResult:
    """The result of `bootstrap_selection`. Series and frames are indexed by resample.

    Attributes
    ----------
    selection_rates : DataFrame
        For each candidate column, the share of resamples that selected it for each parameter:
        `mu`, `phi`, and `lower` and `upper` if those bounds have terms. A column with empty cells
        has a second row, "x is missing".
    oob_r2 : Series
        Maddala's pseudo-R² on the rows that a resample left out.
    n_estimators : Series
        The stopping iterations.
    model_sizes : DataFrame
        The number of columns selected for each parameter.
    failures : dict
        The error of each resample that could not be fitted. The figures leave those out.
    estimator : BetaBoostRegressor or BetaBoostLSS
        The fit to all rows.
    """

    def __init__(
        self,
        estimator: BaseBetaBoost,
        table: Table,
        weights: np.ndarray,
        people: np.ndarray,
        units: np.ndarray,
        seeds: list[int],
        outcomes: list[Resample | str],
    ) -> None:
        self.estimator, self.table, self._units, self._seeds = estimator, table, units, seeds
        self.weights, self._people = weights, people
        self.failures = {i: error for i, error in enumerate(outcomes) if isinstance(error, str)}
        self._resamples = [outcome for outcome in outcomes if isinstance(outcome, Resample)]
        index = pd.RangeIndex(len(outcomes), name="resample").drop(list(self.failures))
        self.oob_r2 = pd.Series([r.oob_r2 for r in self._resamples], index, float, "oob_r2")
        stops = [int(np.max(r.model.n_estimators)) for r in self._resamples]
        self.n_estimators = pd.Series(stops, index, int, "n_estimators")

        model = estimator.model_
        own = {
            name: [r.model.predictors[name] for r in self._resamples] for name in model.predictors
        }
        sizes = {name: [len(p.selected_columns) for p in fits] for name, fits in own.items()}
        self.model_sizes = pd.DataFrame(sizes, index)
        counts = {
            k: Counter(f for p in fits for f in p.selected_features) for k, fits in own.items()
        }
        # A pipeline can offer a resample columns that it does not offer the whole data.
        extra = sorted(name for counter in counts.values() for name in counter)
        gaps = (missing_label(name) for name, _ in model.filled)
        columns = list(dict.fromkeys([*model.candidate_columns, *gaps, *extra]))
        rates = {k: [counter[name] for name in columns] for k, counter in counts.items()}
        self.selection_rates = pd.DataFrame(rates, columns) / max(len(index), 1)

    def in_bag(self, resample: int) -> np.ndarray:
        """How often each row was drawn, for comparing another method on the same resamples."""
        counts = draw_counts(self._seeds[resample], self._units)
        return np.bincount(self._people, counts, self.table.n_rows).astype(int)

    def effect_band(
        self, term: str, parameter: str = "mu", level: float = 0.95, *, scale: str = "link"
    ) -> pd.DataFrame:
        """A term's effect on the link scale, centred on the data, with a pointwise band.

        `term` is a column, or a term as the formula writes it. The frame is indexed by values of
        the term's columns. It has the `estimate` from all rows and the resamples' percentiles
        `lower` and `upper`, widened on one side by the gap from their median to the estimate. A
        resample that did not select the term counts as zero. With `scale="response"`, the effect is
        the average prediction if every row had those values, through all parameters.
        """
        model = self.estimator.model_
        grid = EffectGrid(model, term, self.table, self.weights, scale)
        estimate = grid.effect(model, parameter)
        curves = np.array([grid.effect(r.model, parameter) for r in self._resamples])
        lower, upper = _percentiles(curves, level)
        # A resample has fewer distinct rows, stops sooner, and is shrunk more than the estimate.
        gap = estimate - np.median(curves, axis=0)
        band = {
            "estimate": estimate,
            "lower": lower + gap.clip(max=0),
            "upper": upper + gap.clip(0),
        }
        return pd.DataFrame(band, grid.index)

    def coefficient_intervals(
        self, parameter: str | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Each coefficient's `estimate` from all rows, and the percentiles `lower` and `upper`.

        The index is the parameter and the coefficient, or with `parameter` the coefficient alone.
        Only those of `forced()` terms are confidence intervals. Their estimate, here and in each
        resample, is the corrected one of `coefficient_table`.
        """
        if parameter is None:
            frames = {
                name: self.coefficient_intervals(name, level) for name in self.selection_rates
            }
            return pd.concat(frames, names=["parameter", "coefficient"])
        estimate = _estimates(self.estimator.model_, parameter)
        draws = self.coefficient_draws(parameter)
        ends, moved = np.zeros((2, len(estimate))), (draws != 0).any().to_numpy()
        ends[:, moved] = _percentiles(draws.to_numpy()[:, moved], level)
        return pd.DataFrame({"estimate": estimate, "lower": ends[0], "upper": ends[1]})

    def coefficient_draws(self, parameter: str = "mu") -> pd.DataFrame:
        """Resamples by coefficients, as `coefficient_intervals` uses them.

        An unselected term is 0, and a level that a resample did not draw is NaN.
        """
        predictor = self.estimator.model_.predictor(parameter)
        names = predictor.coefficients().index
        draws = np.zeros((len(self._resamples), len(names)))
        for row, resample in zip(draws, self._resamples, strict=True):
            row[:] = _estimates(resample.model, parameter).reindex(names, fill_value=0.0)
            if resample.lost_levels:
                row[names.isin(_undefined(predictor, resample.lost_levels))] = np.nan
        return pd.DataFrame(draws, self.oob_r2.index, names)

    def summary(self) -> Report:
        """The study's figures and the most often selected columns."""

        def spread(values: pd.Series, digits: int) -> str:
            low, median, high = values.quantile([0.025, 0.5, 0.975])
            return f"{median:.{digits}f} (95% from {low:.{digits}f} to {high:.{digits}f})"

        facts = {
            "Resamples": f"{len(self._resamples):,} fitted, {len(self.failures):,} failed",
            "Median out-of-bag pseudo-R²": spread(self.oob_r2, 3),
            "Median iterations": spread(self.n_estimators, 0),
        }
        for name, sizes in self.model_sizes.items():
            title = self.estimator.model_.family.label(name).title
            facts[f"Median columns in the {title.lower()}"] = spread(sizes, 0)
        order = np.argsort(-self.selection_rates.max(axis=1).to_numpy(), kind="stable")
        rates = self.selection_rates.iloc[order[:_MOST_COLUMNS_SHOWN]]
        shown = rates.map("{:.1%}".format).rename_axis("column").reset_index()
        heading = f"Selection rates: {len(rates)} of {len(order):,} columns"
        return make_report("Bootstrap selection", facts, {heading: shown})


def _estimates(model: FittedModel, parameter: str) -> pd.Series:
    coefficients, forced = model.predictor(parameter).coefficients(), model.estimates(parameter)
    corrected = dict(zip(forced.names, forced.values.tolist(), strict=True))
    return pd.Series(coefficients.to_dict() | corrected)


def _percentiles(draws: np.ndarray, level: float) -> np.ndarray:
    """At rank (draws + 1) × tail; with NumPy's default, 100 draws would give 93% for 95%."""
    check("level", level, LEVEL)
    known, ends = ~np.isnan(draws).all(axis=0), np.full((2, draws.shape[1]), np.nan)
    tails = [(1 - level) / 2, (1 + level) / 2]
    ends[:, known] = np.nanquantile(draws[:, known], tails, axis=0, method="weibull")
    return ends


def _undefined(predictor: Predictor, lost: dict[str, set[str]]) -> list[str]:
    """Coefficients of levels that were not drawn, and all that refer to a lost first level."""
    names = []
    for key in (key for basis in predictor.bases for key in basis.keys):
        if any({c.level, c.reference} & lost.get(c.variable, set()) for c in key):
            names.append(key_name(key))
        if any(c.reference in lost.get(c.variable, ()) for c in key):
            names.append("Intercept")
    return names
