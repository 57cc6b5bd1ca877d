"""The coefficients after each iteration."""

from itertools import accumulate
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.optimize import isotonic_regression

from betaboost.arguments import check, count_from
from betaboost.estimators.wrappers import unwrap
from betaboost.families.base import LABELS
from betaboost.model.predictor import Predictor, name_coefficients
from betaboost.plotting import style


class CoefficientPathDisplay:
    """Linear and categorical coefficients by iteration, in the columns' own units.

    Splines have no single coefficient; `EffectDisplay` shows them.

    Parameters
    ----------
    paths : DataFrame
        A row for each iteration from 0 on, and a column for each coefficient that ever moved.
    parameter : {"mu", "phi", "lower", "upper"}
        Whose coefficients they are.
    link : str, optional
        What the axis calls that parameter's predictor.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(self, paths: pd.DataFrame, parameter: str = "mu", link: str | None = None) -> None:
        self.paths, self.parameter, self.link = paths, parameter, link or LABELS[parameter].link

    @classmethod
    def from_estimator(
        cls, estimator: Any, parameter: str = "mu", *, ax: Axes | None = None, max_labels: int = 15
    ) -> Self:
        """Draw the paths that end in a model's `coefficients(parameter)`.

        Parameters
        ----------
        estimator : fitted betaboost estimator, or a pipeline or search that ends in one
        parameter : {"mu", "phi", "lower", "upper"}
            Whose coefficients to draw.
        ax, max_labels
            As for `plot`.
        """
        model = unwrap(estimator)[0].model_
        paths = _paths(model.predictor(parameter))
        return cls(paths, parameter, model.family.label(parameter).link).plot(
            ax, max_labels=max_labels
        )

    def plot(self, ax: Axes | None = None, *, max_labels: int = 15) -> Self:
        """Draw the paths, with names at their ends.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default a new figure, as large as the names need.
        max_labels : int
            How many paths get a name and a colour: those that end furthest from zero.
        """
        check("max_labels", max_labels, count_from(0))
        final = self.paths.iloc[-1]
        named = final[final.abs().nlargest(max_labels).index].sort_values()
        ax = style.axes_for(ax, 5 + style.text_width(named.index), max(3.6, 0.7 + len(named) / 5))
        ax.axhline(0, color=style.GREY, linewidth=0.6)
        for _, path in self.paths.drop(columns=named.index).items():
            ax.plot(path, color=style.LIGHT_GREY, linewidth=0.8)
        for k, name in enumerate(named.index):
            ax.plot(self.paths[name], color=style.colour(k), linewidth=1.4)
        if final.empty:
            style.add_note(ax, "No linear or categorical term was selected")
        ax.set_xlim(0, max(self.paths.index[-1], 1))
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        ax.set(xlabel="Iteration", ylabel=f"Coefficient, {self.link}")
        if len(named):
            _name_ends(ax, named)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _paths(predictor: Predictor) -> pd.DataFrame:
    stages = []
    for coefficients in accumulate(predictor.increments()):
        # Only the terms in use are named, since there can be very many that are not.
        used = [basis.pruned(own) for basis, own in predictor.split(coefficients) if own.any()]
        stages.append(name_coefficients(0.0, used).iloc[1:].to_dict())
    paths = pd.DataFrame(stages, pd.RangeIndex(len(stages), name="iteration"), dtype=float)
    return paths.fillna(0.0).loc[:, paths.any()]


def _name_ends(ax: Axes, ends: pd.Series) -> None:
    """Put each name as near to its path's end as a line's distance from the others allows."""
    low, high = ax.get_ylim()
    heights = (ends.to_numpy() - low) / (high - low)
    gaps = np.arange(len(ends)) * min(0.055, 1 / len(ends))
    places = isotonic_regression(heights - gaps).x.clip(0, 1 - gaps[-1]) + gaps
    for k, (name, height, place) in enumerate(zip(ends.index, heights, places, strict=True)):
        leader = {"arrowstyle": "-", "color": style.colour(k), "linewidth": 0.6, "relpos": (0, 0.5)}
        ax.annotate(
            style.plain(name),
            (1, height),
            (1.06, place),
            xycoords="axes fraction",
            va="center",
            fontsize="small",
            arrowprops=leader | {"patchA": None},
        )
