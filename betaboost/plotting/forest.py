"""Estimates with their intervals, one to a line."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from betaboost.arguments import Rule, check
from betaboost.estimators.wrappers import unwrap
from betaboost.plotting import style

_COLUMNS = ["estimate", "lower", "upper"]


class ForestDisplay:
    """A forest plot, with the numbers beside it.

    Parameters
    ----------
    table : DataFrame
        With `estimate`, `lower` and `upper`, and a row for each line.
    label : str
        What the axis calls the estimates.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(self, table: pd.DataFrame, label: str = "Effect") -> None:
        expected = f"a frame with at least one row and the columns {_COLUMNS}"
        has_columns = isinstance(table, pd.DataFrame) and set(_COLUMNS) <= set(table)
        check("table", table, Rule(lambda _: has_columns and not table.empty, expected))
        self.table, self.label = table, label

    @classmethod
    def from_result(
        cls, table: pd.DataFrame, *, label: str = "Effect", ax: Axes | None = None
    ) -> Self:
        """Draw a table of effects.

        Parameters
        ----------
        table : DataFrame
            From `average_effects`, `coefficient_table` or `coefficient_intervals`, or several of
            those joined by `pandas.concat`.
        label : str
            What the axis calls the estimates.
        ax
            As for `plot`.
        """
        return cls(table, label).plot(ax)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        parameter: str = "mu",
        *,
        confidence: float = 0.95,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a model's forced coefficients.

        Parameters
        ----------
        estimator : fitted betaboost estimator, or a pipeline or search that ends in one
        parameter, confidence
            As for `coefficient_table`.
        ax
            As for `plot`.
        """
        final = unwrap(estimator)[0]
        table = final.coefficient_table(parameter, confidence=confidence)
        if (table := table.drop("Intercept", errors="ignore")).empty:
            raise ValueError(
                f"The model has no forced term for {parameter!r}. Put one in forced()."
            )
        return cls(table, f"Effect on the {final.model_.family.label(parameter).link}").plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the lines from the top down.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default a new figure, as large as the names need.
        """
        table, rows = self.table[_COLUMNS], np.arange(len(self.table))
        names = [", ".join(map(str, n)) if isinstance(n, tuple) else n for n in table.index]
        numbers = [_numbers(*row) for row in table.to_numpy()]
        width = 3.6 + style.text_width(names) + style.text_width(numbers)
        ax = style.axes_for(ax, width, 0.8 + 0.27 * max(len(rows), 2))
        ax.axvline(0, color=style.GREY, linewidth=0.6, linestyle="--")
        ax.hlines(rows, table["lower"], table["upper"], color=style.BLUE)
        ax.plot(table["estimate"], rows, "s", color=style.BLUE, markersize=5)
        ax.set(xlabel=style.plain(self.label), ylim=(len(rows) - 0.4, -0.6))
        for side, labels in ((ax, names), (ax.secondary_yaxis("right"), numbers)):
            side.set_yticks(rows, map(style.plain, labels), fontsize="small")
            side.tick_params(axis="y", length=0)
            side.spines[["left", "right"]].set_visible(False)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _numbers(estimate: float, lower: float, upper: float) -> str:
    """To two significant digits of the interval's width."""
    if np.isnan(estimate + lower + upper):
        return "unknown"
    digits = max(1 - int(np.floor(np.log10(upper - lower or 1))), 0)
    return f"{estimate:.{digits}f} ({lower:.{digits}f} to {upper:.{digits}f})".replace("-", "−")
