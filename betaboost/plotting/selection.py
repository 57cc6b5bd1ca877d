"""Selection rates for each parameter: figure 1 of Mayr et al. (2018)."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from betaboost.arguments import check, count_from
from betaboost.families.base import LABELS
from betaboost.inference.bootstrap_result import BootstrapResult
from betaboost.plotting import style


class SelectionRateDisplay:
    """How often a bootstrap study selected each column.

    Parameters
    ----------
    rates : DataFrame
        Shares from 0 to 1, with a row for each column of the data and a column for each
        parameter, `mu` first.
    titles : dict, optional
        What the legend calls each parameter.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(self, rates: pd.DataFrame, titles: Mapping[str, str] | None = None) -> None:
        self.rates = rates
        self.titles = titles or {name: LABELS[name].title for name in rates}

    @classmethod
    def from_result(
        cls, result: BootstrapResult, *, ax: Axes | None = None, max_columns: int = 60
    ) -> Self:
        """Draw the selection rates of a bootstrap study.

        Parameters
        ----------
        result : BootstrapResult
            What `bootstrap_selection` returned.
        ax, max_columns
            As for `plot`.
        """
        rates, family = result.selection_rates, result.estimator.model_.family
        titles = {name: family.label(name).title for name in rates}
        return cls(rates, titles).plot(ax, max_columns=max_columns)

    def plot(self, ax: Axes | None = None, *, max_columns: int = 60) -> Self:
        """Draw bars, sorted by the rate for the mean. A parameter without terms gets none.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default a new figure, as large as the names need.
        max_columns : int
            How many columns to show: those with the highest rate for any parameter.
        """
        check("max_columns", max_columns, count_from(1))
        parameters = [name for name in self.rates if name == "mu" or self.rates[name].any()]
        top = np.argsort(-self.rates.max(axis=1).to_numpy(), kind="stable")[:max_columns]
        shown = self.rates.iloc[top].sort_values(parameters, ascending=False, kind="stable")

        ax = style.bar_axes(ax, list(shown.index), row_height=0.095 * max(len(parameters), 2))
        height = 0.76 / len(parameters)
        for k, parameter in enumerate(parameters):
            rows = np.arange(len(shown)) - 0.38 + (k + 0.5) * height
            ax.barh(rows, shown[parameter], height, color=style.colour(k))
        style.add_legend(
            ax,
            [Patch(color=style.colour(k)) for k in range(len(parameters))],
            [self.titles[parameter] for parameter in parameters],
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=2,
            borderaxespad=0,
        )
        if not shown.any(axis=None):
            style.add_note(ax, "No column was selected")
        ax.set(xlim=(0, 1), xlabel="Selection rate" + style.part_of(len(shown), len(self.rates)))
        self.ax_, self.figure_ = ax, ax.figure
        return self
