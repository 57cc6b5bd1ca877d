"""A term's effect, with its band and the data underneath: figure 2 of Mayr et al. (2018)."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from betaboost.data.table import Table
from betaboost.estimators.wrappers import unwrap
from betaboost.families.base import LABELS
from betaboost.inference.bootstrap_result import BootstrapResult
from betaboost.inference.grid import EffectGrid
from betaboost.plotting import style

_STRIP = 0.13  # The share of the height that the predictor's distribution takes.
_MOST_POINTS = 2000  # Rows shown on a surface.


class EffectDisplay:
    """A term's contribution on the link scale, centred on the data.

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
    ) -> None:
        self.effect, self.data, self.parameter = effect, data, parameter
        self.link = link or LABELS[parameter].link

    @classmethod
    def from_result(
        cls,
        result: BootstrapResult,
        term: str,
        parameter: str = "mu",
        *,
        level: float = 0.95,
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
        ax
            As for `plot`.
        """
        model, band = result.estimator.model_, result.effect_band(term, parameter, level)
        data = _observed(
            EffectGrid(model, term, result.table, result.weights, "link"), result.table
        )
        return cls(band, data, parameter, model.family.label(parameter).link).plot(ax)

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, term: str, parameter: str = "mu", *, ax: Axes | None = None
    ) -> Self:
        """Draw one model's effect, without a band.

        Parameters
        ----------
        estimator : fitted betaboost estimator, or a pipeline or search that ends in one
        X : frame or array
            The rows that give the range, the centre and the distribution.
        term, parameter
            As for `from_result`.
        ax
            As for `plot`.
        """
        final, X = unwrap(estimator, X)
        model, table = final.model_, final.model_.table(X)
        grid = EffectGrid(model, term, table, np.ones(table.n_rows), "link")
        effect = pd.DataFrame({"estimate": grid.effect(model, parameter)}, grid.index)
        link = model.family.label(parameter).link
        return cls(effect, _observed(grid, table), parameter, link).plot(ax)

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
        label = f"Effect on the {self.link}"
        # A numeric column, if there is one, runs along the horizontal axis.
        columns = [self.data[name] for name in self.effect.index.names]
        x, *others = sorted(columns, key=_is_factor)
        if others and not _is_factor(others[0]):
            ax = style.axes_for(ax, 5.6, 4)
            _draw_surface(ax, self.effect, self.data, label)
        else:
            ax = _draw_series(ax, self.effect, x, others[0] if others else None)
            ax.set_ylabel(label)
        if not self.effect.any(axis=None):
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


def _draw_series(ax: Axes | None, effect: pd.DataFrame, x: pd.Series, by: pd.Series | None) -> Axes:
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
        counts, edges = np.histogram(x.dropna(), _bin_edges(x.dropna().to_numpy()))
        centres, width = (edges[:-1] + edges[1:]) / 2, 0.9 * (edges[1] - edges[0])
    low, high = ax.get_ylim()
    heights, across = _STRIP * counts / counts.max(), ax.get_xaxis_transform()
    ax.bar(centres, heights, width, color=style.LIGHT_GREY, transform=across)
    ax.set_ylim(high - (high - low) / (1 - _STRIP), high)


def _bin_edges(values: np.ndarray, most: int = 40) -> np.ndarray:
    """Rounded values get a whole number of their steps in each bin, or the bars would alternate."""
    distinct = np.unique(values)
    span = np.ptp(distinct) or 1.0
    step = max(np.diff(distinct).min(initial=span), span * 1e-6)
    width = step * np.ceil(span / most / step)
    return distinct[0] - step / 2 + width * np.arange(np.ceil((span + step) / width) + 1)


def _draw_surface(ax: Axes, effect: pd.DataFrame, data: pd.DataFrame, label: str) -> None:
    estimate = effect["estimate"].unstack(0)
    if min(estimate.shape) < 2:
        raise ValueError(f"A surface needs both of {list(data)} to vary. Pass more rows.")
    x, y = estimate.columns, estimate.index
    reach = estimate.abs().max(axis=None) or 1.0
    levels = MaxNLocator(12, symmetric=True).tick_values(-reach, reach)
    surface = ax.contourf(x, y, estimate, levels, cmap="RdBu_r")
    ax.figure.colorbar(surface, ax=ax, label=label)
    if "lower" in effect:
        clearance = np.maximum(effect["lower"], -effect["upper"]).unstack(0)
        # The upper limit takes in a band that is exactly zero.
        ax.contourf(x, y, clearance, [-np.inf, 1e-12], colors="none", hatches=["/"])
        ax.set_title("Hatched: the band includes zero", loc="right", fontsize="small")
    shown = data.sample(min(len(data), _MOST_POINTS), random_state=0)
    ax.plot(shown[x.name], shown[y.name], ".", color="black", markersize=2, alpha=0.35, mew=0)
    ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]), ylabel=style.plain(y.name))
