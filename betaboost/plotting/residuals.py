"""A normal Q-Q plot of randomised quantile residuals."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from betaboost.estimators.wrappers import unwrap
from betaboost.model.observed import observe
from betaboost.plotting import style

_MOST_VECTOR_POINTS = 5000  # More would make a PDF large and slow.


class ResidualDisplay:
    """Quantile residuals against the standard normal, which they follow if the model is right.

    Parameters
    ----------
    residuals : ndarray of shape (n_samples,)
        One for each row.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(self, residuals: np.ndarray) -> None:
        self.residuals = residuals

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any = None, *, random_state: Any = 0, ax: Axes | None = None
    ) -> Self:
        """Draw a model's residuals on these rows.

        Under `re()`, a group's own training rows have helped to estimate its effects, so their
        residuals are too small. Rows that the model has not seen are the fairer check.

        Parameters
        ----------
        estimator : fitted betaboost estimator, or a pipeline or search that ends in one
        X, y
            As for `score`.
        random_state : int, Generator or None
            Seeds the residuals of discrete scores, counts, intervals and outcomes on a bound.
        ax
            As for `plot`.
        """
        final, X = unwrap(estimator, X)
        observed = observe(final.model_, X, y)
        low, high = (end * observed.sizes for end in observed.ends)
        residuals = observed.distribution.quantile_residuals(low, random_state, high=high)
        return cls(residuals[observed.weights > 0]).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the points, the diagonal, and a pointwise 95% band for independent residuals.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default a new figure.
        """
        n = len(self.residuals)
        ranks = np.arange(1, n + 1)
        expected = special.ndtri((ranks - 0.5) / n)
        # The k-th smallest of n uniform values is Beta(k, n + 1 - k). The band is smooth enough
        # to be computed at a few ranks.
        few = np.unique(expected.searchsorted(np.linspace(expected[0], expected[-1], 200)))
        band = special.ndtri(special.betaincinv(ranks[few], n + 1 - ranks[few], [[0.025], [0.975]]))

        ax = style.axes_for(ax, 4, 4)
        area = ax.fill_between(expected[few], *band, color=style.LIGHT_GREY, linewidth=0)
        ax.axline((0, 0), slope=1, color="black", linewidth=0.8)
        ax.plot(
            expected,
            np.sort(self.residuals),
            "o",
            color=style.BLUE,
            markersize=2.5,
            rasterized=n > _MOST_VECTOR_POINTS,
        )
        style.add_legend(ax, [area], ["Pointwise 95% band"], loc="upper left")
        ax.set(xlabel="Standard normal quantile", ylabel="Quantile residual")
        self.ax_, self.figure_ = ax, ax.figure
        return self
