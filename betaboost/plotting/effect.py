"""A term's effect, with its band and the data underneath: figure 2 of Mayr et al. (2018)."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from betaboost.data.inputs import read_weights
from betaboost.data.table import Table
from betaboost.estimators.wrappers import unwrap
from betaboost.families.base import LABELS
from betaboost.inference.bootstrap_result import BootstrapResult
from betaboost.inference.grid import EffectGrid
from betaboost.model.fitted import FittedModel
from betaboost.plotting import style

_STRIP = 0.13  # The share of the height that the predictor's distribution takes.
_MOST_POINTS = 2000  # Rows shown on a surface.


class EffectDisplay:
    """A term's contribution on the link scale, centred on the data; or the average outcome.

    A numeric column gives a curve and a factor gives points, above the column's distribution. A
    second column that is a factor gives one such series per level. Two numeric columns give a
    surface, dotted with the data and hatched where the band includes zero.

    Parameters
    ----------
    effect : DataFrame
        As `BootstrapResult.effect_band` returns it; `lower` and `upper` may be absent.
    data : DataFrame
        The observed values of the term's one or two columns. Factors are categorical, with their
        levels in the order of `effect`.
    parameter : {"mu", "phi", "lower", "upper"}
        What the term acts on.
    link : str, optional
        What the axis calls that parameter's predictor.
    outcome : str, optional
        The outcome's name, if `effect` holds its averages.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(
        self,
        effect: pd.DataFrame,
        data: pd.DataFrame,
        parameter: str = "mu",
        link: str | None = None,
        outcome: str | None = None,
    ) -> None:
        self.effect, self.data, self.parameter = effect, data, parameter
        self.link, self.outcome = link or LABELS[parameter].link, outcome

    @classmethod
    def from_result(
        cls,
        result: BootstrapResult,
        term: str,
        parameter: str = "mu",
        *,
        level: float = 0.95,
        scale: str = "link",
        ax: Axes | None = None,
    ) -> Self:
        """Draw an effect with its pointwise bootstrap band.

        Parameters
        ----------
        result : BootstrapResult
            What `bootstrap_selection` returned.
        term : str
            A column, or a term as the formula writes it.
        parameter : {"mu", "phi", "lower", "upper"}
            What the term acts on.
        level : float
            The share of the resamples inside the band.
        scale : {"link", "response"}
            `"response"` draws the average prediction, in the outcome's units and through all
            parameters, if every row had each value of the term's columns.
        ax
            As for `plot`.
        """
        band = result.effect_band(term, parameter, level, scale=scale)
        model = result.estimator.model_
        grid = EffectGrid(model, term, result.table, result.weights, scale)
        return cls._of(model, grid, band, result.table, parameter).plot(ax)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        term: str,
        parameter: str = "mu",
        *,
        scale: str = "link",
        sample_weight: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw one model's effect, without a band.

        Parameters
        ----------
        estimator : fitted betaboost estimator, or a pipeline or search that ends in one
        X : frame or array
            The rows that give the range, the centre and the distribution.
        term, parameter, scale
            As for `from_result`.
        sample_weight : array or column name, optional
            Of the rows, in the centre or the average.
        ax
            As for `plot`.
        """
        final, X = unwrap(estimator, X)
        model, table = final.model_, final.model_.table(X)
        grid = EffectGrid(model, term, table, read_weights(sample_weight, table), scale)
        effect = pd.DataFrame({"estimate": grid.effect(model, parameter)}, grid.index)
        return cls._of(model, grid, effect, table, parameter).plot(ax)

    @classmethod
    def _of(
        cls,
        model: FittedModel,
        grid: EffectGrid,
        effect: pd.DataFrame,
        table: Table,
        parameter: str,
    ) -> Self:
        link, outcome = model.family.label(parameter).link, model.outcome_name
        return cls(
            effect,
            _observed(grid, table),
            parameter,
            link,
            outcome if grid.scale == "response" else None,
        )

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the effect.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default a new figure.
        """
        if self.data.shape[1] > 2:
            raise ValueError(
                f"A figure shows a term of one or two columns, not of {list(self.data)}. Use "
                "BootstrapResult.effect_band or predict_terms for the numbers."
            )
        label, centred = f"Effect on the {self.link}", self.outcome is None
        label = label if centred else f"Average {style.plain(self.outcome)}"
        # A numeric column, if there is one, runs along the horizontal axis.
        columns = [self.data[name] for name in self.effect.index.names]
        x, *others = sorted(columns, key=_is_factor)
        if others and not _is_factor(others[0]):
            ax = style.axes_for(ax, 5.6, 4)
            _draw_surface(ax, self.effect, self.data, label, centred)
        else:
            ax = _draw_series(ax, self.effect, x, others[0] if others else None, centred)
            ax.set_ylabel(label)
        if not (self.effect if centred else self.effect["estimate"].diff().round(12)).any(
            axis=None
        ):
            style.add_note(ax, "Not selected")
        ax.set_xlabel(style.plain(x.name))
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _observed(grid: EffectGrid, table: Table) -> pd.DataFrame:
    def factor(name: str) -> pd.Categorical:
        column = table.categories(name)
        return pd.Categorical.from_codes(column.codes, column.labels)

    kinds = zip(grid.columns, grid.is_factor, strict=True)
    return pd.DataFrame({c: factor(c) if is_factor else table.numbers(c) for c, is_factor in kinds})


def _is_factor(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def _draw_series(
    ax: Axes | None, effect: pd.DataFrame, x: pd.Series, by: pd.Series | None, centred: bool
) -> Axes:
    """Curves or points, one series for each level of `by`."""
    levels = x.cat.categories if _is_factor(x) else []
    width, height = max(5.2, 1 + 0.2 * len(levels)), 3.6
    crowded = len(levels) * (style.text_width(levels) + 0.1) > width - 1.5
    parts = [effect]
    if by is not None:
        parts = [part for _, part in effect.groupby(level=by.name, sort=False)]
        width += 0.5 + style.text_width([by.name, *by.cat.categories])
        height = max(height, 0.6 + 0.19 * len(parts))
    ax = style.axes_for(ax, width, height + crowded * style.text_width(levels))
    if centred:
        ax.axhline(0, color=style.GREY, linewidth=0.6, linestyle="--")

    handles = []
    for k, part in enumerate(parts):
        colour = style.colour(k)
        if _is_factor(x):
            at = np.arange(len(levels)) + 0.6 * ((k + 0.5) / len(parts) - 0.5)
            handles += ax.plot(at, part["estimate"], "o", color=colour)
            if "lower" in part:
                ax.vlines(at, part["lower"], part["upper"], color=colour)
        else:
            at = part.index.get_level_values(x.name).to_numpy()
            handles += ax.plot(at, part["estimate"], color=colour, linewidth=2)
            if "lower" in part:
                ax.fill_between(at, part["lower"], part["upper"], color=colour, alpha=0.22, lw=0)
    if by is not None:
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "title": style.plain(by.name)}
        style.add_legend(ax, handles, by.cat.categories, **beside)
    if _is_factor(x):
        ax.set_xticks(range(len(levels)), map(style.plain, levels), rotation=90 * crowded)
        ax.set_xlim(-0.6, len(levels) - 0.4)
    _draw_distribution(ax, x)
    return ax


def _draw_distribution(ax: Axes, x: pd.Series) -> None:
    """A histogram in a strip that is added below the effect."""
    if _is_factor(x):
        counts = x.value_counts(sort=False).to_numpy()
        centres, width = np.arange(len(counts)), 0.6
    else:
        counts, edges = np.histogram(x.dropna(), style.bin_edges(x.dropna().to_numpy()))
        centres, width = (edges[:-1] + edges[1:]) / 2, 0.9 * (edges[1] - edges[0])
    low, high = ax.get_ylim()
    heights, across = _STRIP * counts / counts.max(), ax.get_xaxis_transform()
    ax.bar(centres, heights, width, color=style.LIGHT_GREY, transform=across)
    ax.set_ylim(high - (high - low) / (1 - _STRIP), high)


def _draw_surface(
    ax: Axes, effect: pd.DataFrame, data: pd.DataFrame, label: str, centred: bool
) -> None:
    estimate = effect["estimate"].unstack(0)
    if min(estimate.shape) < 2:
        raise ValueError(f"A surface needs both of {list(data)} to vary. Pass more rows.")
    x, y = estimate.columns, estimate.index
    reach = estimate.abs().max(axis=None) or 1.0
    levels = MaxNLocator(12, symmetric=True).tick_values(-reach, reach)
    colours = {"levels": levels, "cmap": "RdBu_r"} if centred else {"levels": 12, "cmap": "YlGnBu"}
    surface = ax.contourf(x, y, estimate, **colours)
    ax.figure.colorbar(surface, ax=ax, label=label)
    if "lower" in effect and centred:
        clearance = np.maximum(effect["lower"], -effect["upper"]).unstack(0)
        # The upper limit takes in a band that is exactly zero.
        ax.contourf(x, y, clearance, [-np.inf, 1e-12], colors="none", hatches=["/"])
        ax.set_title("Hatched: the band includes zero", loc="right", fontsize="small")
    shown = data.sample(min(len(data), _MOST_POINTS), random_state=0)
    ax.plot(shown[x.name], shown[y.name], ".", color="black", markersize=2, alpha=0.35, mew=0)
    ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]), ylabel=style.plain(y.name))
