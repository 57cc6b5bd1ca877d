"""The cross-validated risk that chose the stopping iteration."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from betaboost.estimators.wrappers import unwrap
from betaboost.plotting import style


class RiskDisplay:
    """Held-out risk by iteration, for each fold and on average.

    Parameters
    ----------
    fold_risks : ndarray of shape (n_folds, n_iterations + 1)
        The negative log-likelihood per held-out row, from iteration 0 on.
    stop : int
        The chosen iteration.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(self, fold_risks: np.ndarray, stop: int) -> None:
        self.fold_risks, self.stop = fold_risks, stop

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Draw the risks behind a model's `cv_risk_`.

        Parameters
        ----------
        estimator : fitted betaboost estimator, or a pipeline or search that ends in one
            It must have been fitted with `n_estimators="cv"`.
        ax
            As for `plot`.
        """
        model = unwrap(estimator)[0].model_
        if model.fold_risks is None:
            raise ValueError(
                "This model has no held-out risk: it ran a fixed number of iterations, or had "
                'nothing to boost. Fit it with candidate terms and n_estimators="cv".'
            )
        return cls(model.fold_risks, int(np.max(model.n_estimators))).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the curves, and a line at the stop.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default a new figure.
        """
        ax = style.axes_for(ax)
        folds = ax.plot(self.fold_risks.T, color=style.LIGHT_GREY, linewidth=0.9)
        (mean,) = ax.plot(self.fold_risks.mean(axis=0), color=style.BLUE, linewidth=2)
        stop = ax.axvline(self.stop, color="black", linestyle="--", linewidth=0.9)
        names = ["Folds", "Mean", f"Stop at {self.stop:,}"]
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3}
        style.add_legend(ax, [folds[0], mean, stop], names, **above)
        ax.set(xlabel="Iteration", ylabel="Held-out negative log-likelihood per row")
        ax.margins(x=0.01)
        self.ax_, self.figure_ = ax, ax.figure
        return self
