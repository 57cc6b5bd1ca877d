"""Each column's share of the risk reduction."""

from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes

from betaboost.arguments import check, count_from
from betaboost.estimators.wrappers import unwrap
from betaboost.plotting import style


class ImportanceDisplay:
    """How much of the fall in training risk each column gave, over all parameters.

    Parameters
    ----------
    importances : Series
        Shares from 0 to 1, indexed by column.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(self, importances: pd.Series) -> None:
        self.importances = importances

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, ax: Axes | None = None, max_columns: int = 60
    ) -> Self:
        """Draw a model's `feature_importances_`.

        Parameters
        ----------
        estimator : fitted betaboost estimator, or a pipeline or search that ends in one
        ax, max_columns
            As for `plot`.
        """
        final = unwrap(estimator)[0]
        importances = pd.Series(final.feature_importances_, final.model_.columns)
        return cls(importances).plot(ax, max_columns=max_columns)

    def plot(self, ax: Axes | None = None, *, max_columns: int = 60) -> Self:
        """Draw a bar for each column that has a share, the largest first.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default a new figure, as large as the names need.
        max_columns : int
            The most columns to show.
        """
        check("max_columns", max_columns, count_from(1))
        used = self.importances[self.importances > 0]
        shown = used.sort_values(ascending=False, kind="stable").head(max_columns)
        ax = style.bar_axes(ax, list(shown.index), row_height=0.19)
        ax.barh(range(len(shown)), shown, 0.7, color=style.BLUE)
        if shown.empty:
            style.add_note(ax, "No column was selected")
            ax.set_xlim(0, 1)
        ax.set_xlabel("Share of risk reduction" + style.part_of(len(shown), len(used)))
        self.ax_, self.figure_ = ax, ax.figure
        return self
