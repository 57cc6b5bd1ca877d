"""A hanging rootogram (Kleiber and Zeileis 2016): it shows heaps that a Q-Q plot smooths over."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from betaboost.estimators.wrappers import unwrap
from betaboost.model.observed import Observed, observe
from betaboost.plotting import style

_MOST_SCORES, _MOST_BINS = 101, 50


class RootogramDisplay:
    """Observed shares that hang from the predicted ones, on a square-root scale.

    A bar that ends below zero is a score that occurs more often than the model says.

    Parameters
    ----------
    shares : DataFrame
        `observed` and `expected`, and each bar's `width`. It is indexed by the bars' centres.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(self, shares: pd.DataFrame) -> None:
        self.shares = shares

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """Compare these rows' outcomes with the average of their predictive distributions.

        A discrete scale of up to 100 steps has a bar for each score. Other outcomes are binned, and
        a bound that occurs has a bar of its own beside the scale. Under `re()` all groups count as
        new. Counts are shown as shares. Classes have a bar each, and any other interval is spread
        over its bars as the model expects.

        Parameters
        ----------
        estimator : fitted betaboost estimator, or a pipeline or search that ends in one
        X, y, sample_weight
            As for `score`.
        ax
            As for `plot`.
        """
        final, X = unwrap(estimator, X)
        model, scale = final.model_, final.model_.scale
        observed = observe(model, X, y, sample_weight)
        weights, edges = observed.weights / observed.weights.sum(), _edges(observed)
        sides = (observed.up_to, observed.predicted_up_to)
        # A bar holds its upper edge, but an upper bound is set apart.
        up_to = [
            [weights @ side(observed.marginal, edge, edge == scale.upper) for side in sides]
            for edge in edges[1:-1]
        ]
        shares = np.diff(np.vstack([[0, 0], *up_to, [1, 1]]), axis=0).clip(min=0)
        centres = pd.Index((edges[:-1] + edges[1:]) / 2, name=model.outcome_name)
        frame = pd.DataFrame(shares, centres, ["observed", "expected"])
        return cls(frame.assign(width=np.diff(edges))).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the bars and the curve that they hang from.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default a new figure.
        """
        shares, ax = self.shares, style.axes_for(ax, 6, 3.6)
        ax.use_sticky_edges = False
        observed, expected = np.sqrt(shares["observed"]), np.sqrt(shares["expected"])
        bars = ax.bar(
            shares.index,
            observed,
            0.85 * shares["width"],
            expected - observed,
            color=style.LIGHT_GREY,
        )
        (curve,) = ax.plot(
            shares.index, expected, "o-", color=style.BLUE, markersize=2.5, linewidth=1.2
        )
        ax.axhline(0, color="black", linewidth=0.8)
        ax.set(xlabel=style.plain(shares.index.name), ylabel="Square root of the share")
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2, "borderaxespad": 0}
        style.add_legend(ax, [curve, bars], ["Predicted", "Observed, hanging from it"], **above)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _edges(observed: Observed) -> np.ndarray:
    """Of the bars. The outer two also take in all that lies beyond them."""
    scale, scores = observed.model.scale, np.array(observed.ends)[:, observed.weights > 0].ravel()
    if not observed.is_exact.all():
        ends = np.unique(scores)
        return ends if len(ends) <= _MOST_BINS else np.linspace(ends[0], ends[-1], _MOST_BINS)
    if scale.n_steps and scale.n_steps < _MOST_SCORES:
        return scale.lower + scale.width / scale.n_steps * (np.arange(scale.n_steps + 2) - 0.5)
    inside = scores[(scores > scale.lower) & (scores < scale.upper)]
    edges = style.bin_edges(inside if len(inside) else scores, _MOST_BINS)
    width, edges = edges[1] - edges[0], edges.clip(scale.lower, scale.upper)
    if scores.min() == scale.lower:
        edges = np.r_[scale.lower - width, scale.lower, edges[1:]]
    if scores.max() == scale.upper:
        edges = np.r_[edges[:-1], scale.upper, scale.upper + width]
    return np.unique(edges)
