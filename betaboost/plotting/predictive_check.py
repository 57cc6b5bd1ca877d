"""A visual predictive check: do simulated studies look like the observed one?"""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from betaboost.arguments import LEVEL, check, count_from
from betaboost.data.scale import Scale
from betaboost.data.table import Table
from betaboost.estimators.wrappers import unwrap
from betaboost.families.distribution import PredictiveDistribution
from betaboost.model.fitted import FittedModel
from betaboost.model.scoring import observe
from betaboost.plotting import style


class PredictiveCheckDisplay:
    """The observed share of scores in each score band over time, against simulated shares.

    Parameters
    ----------
    shares : DataFrame
        Indexed by the name of the score band and by time, with the `observed` share and the
        `lower`, `median` and `upper` percentiles of the simulated ones.
    level : float
        The share of the simulations between `lower` and `upper`.

    Attributes
    ----------
    ax_ : ndarray of matplotlib Axes
        One for each score band.
    figure_ : matplotlib Figure
    """

    def __init__(self, shares: pd.DataFrame, level: float = 0.9) -> None:
        self.shares, self.level = shares, level

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        time: str,
        cuts: Sequence[float] | None = None,
        max_times: int = 10,
        n_simulations: int = 500,
        level: float = 0.9,
        random_state: Any = 0,
        ax: Sequence[Axes] | None = None,
    ) -> Self:
        """Simulate the study from a model, and draw the comparison.

        Each simulation keeps the rows' predictors. Under `re()` it draws new patients: one set of
        random effects per patient, shared by all their visits. The estimated effects play no part.

        Parameters
        ----------
        estimator : fitted betaboost estimator, or a pipeline or search that ends in one
        X, y
            As for `score`.
        time : str
            The numeric column of `X` on the horizontal axis; `"x0"` is an array's first. It need
            not be in the model. Rows where it is missing are left out.
        cuts : sequence of float, optional
            The highest score of each band but the last. By default the observed quartiles.
        max_times : int
            With more distinct times than this, as at irregular visits, rows are pooled into this
            many bins of about equal size, each shown at its mean time.
        n_simulations : int
            The number of simulated studies.
        level : float
            The share of the simulations inside the shaded area.
        random_state : int, Generator or None
            Seeds the simulations.
        ax
            As for `plot`.
        """
        check("max_times", max_times, count_from(1))
        check("n_simulations", n_simulations, count_from(1))
        check("level", level, LEVEL)
        timed, bins, times = _bin_times(Table(X), time, max_times)
        final, X = unwrap(estimator, X)
        model, scale = final.model_, final.model_.scale
        table, unit, _ = observe(model, X, y)
        scores = scale.from_unit(unit)
        limits = _quartiles(scores, scale) if cuts is None else _checked(cuts, scale)

        def band_shares(scores: np.ndarray) -> np.ndarray:
            # The margin keeps a score of 3 × 0.1 in the band that ends at 0.3.
            bands = (limits + 1e-9 * scale.width).searchsorted(scores[timed])
            counts = np.bincount(bands * len(times) + bins, None, (len(limits) + 1) * len(times))
            return counts / np.tile(np.bincount(bins), len(limits) + 1)

        studies = _simulate(model, table, np.random.default_rng(random_state))
        simulated = [band_shares(study) for study in islice(studies, n_simulations)]
        lower, median, upper = np.quantile(simulated, [0.5 - level / 2, 0.5, 0.5 + level / 2], 0)
        names = _band_names(model.outcome.label if model.outcome else "score", limits)
        shares = pd.DataFrame(
            {"observed": band_shares(scores), "lower": lower, "median": median, "upper": upper},
            pd.MultiIndex.from_product([names, times], names=[None, time]),
        )
        return cls(shares, level).plot(ax)

    def plot(self, ax: Sequence[Axes] | None = None) -> Self:
        """Draw a panel for each score band.

        Parameters
        ----------
        ax : sequence of matplotlib Axes, optional
            One for each score band. By default a new figure.
        """
        bands = self.shares.groupby(level=0, sort=False)
        axes = _panels(len(bands)) if ax is None else np.ravel(np.array(ax, object))
        if len(axes) != len(bands):
            raise ValueError(f"There are {len(bands)} score bands. Pass as many axes, or none.")
        for panel, (name, band) in zip(axes, bands, strict=True):
            times = band.index.get_level_values(1)
            style.axes_for(panel)
            area = panel.fill_between(
                times, band["lower"], band["upper"], color=style.BLUE, alpha=0.22, linewidth=0
            )
            (median,) = panel.plot(times, band["median"], color=style.BLUE, linewidth=1.2)
            (observed,) = panel.plot(times, band["observed"], "o-k", markersize=4, linewidth=0.8)
            panel.set_title(style.plain(name), fontsize="medium")
            panel.set(xlabel=style.plain(times.name), ylabel="Share of scores")
            panel.set_ylim(0, min(1.02, 1.15 * band.max(axis=None) or 1))
            panel.yaxis.set_major_formatter(style.percent)
        names = ["Observed", "Simulated median", f"{style.percent(self.level)} of simulations"]
        style.add_legend(axes[0], [observed, median, area], names, loc="best")
        self.ax_, self.figure_ = axes, axes[0].figure
        return self


def _simulate(model: FittedModel, table: Table, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The scores of one simulated study after another."""
    family, links = model.family, model.fixed_links(table)
    loadings = model.random.loadings(table) if model.random else np.empty((table.n_rows, 0))
    no_spread = np.zeros(table.n_rows)
    while True:
        own = family.shifted(links, loadings @ rng.standard_normal(loadings.shape[1]))
        yield PredictiveDistribution(family, own, no_spread).rvs(random_state=rng)


def _bin_times(table: Table, time: str, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which rows have a time, the bin of each of those, and the bins' mean times."""
    if time not in table or table.is_missing(time).all():
        raise ValueError(f"X has no column {time!r} with values. Pass its name as time=.")
    timed = ~table.is_missing(time)
    times = keys = table.numbers(time)[timed]
    if len(np.unique(times)) > most:
        keys = np.quantile(times, np.arange(1, most) / most).searchsorted(times)
    bins = np.unique(keys, return_inverse=True)[1]
    return timed, bins, np.bincount(bins, times) / np.bincount(bins)


def _quartiles(scores: np.ndarray, scale: Scale) -> np.ndarray:
    cuts = np.quantile(scores, [0.25, 0.5, 0.75], method="lower")
    if not scale.n_steps:
        cuts = cuts.round(1 - int(np.floor(np.log10(np.ptp(scores) or scale.width))))
    inside = np.unique(cuts[cuts < scale.upper])
    return inside if len(inside) else np.array([scale.lower + scale.width / 2])


def _checked(cuts: Sequence[float], scale: Scale) -> np.ndarray:
    limits = np.unique(np.asarray(cuts, float))
    if not (len(limits) and scale.lower <= limits[0] and limits[-1] < scale.upper):
        raise ValueError(
            f"cuts must be scores of at least {scale.lower:g} and below {scale.upper:g}, not "
            f"{cuts!r}. Pass the highest score of each band but the last."
        )
    return limits


def _band_names(outcome: str, limits: np.ndarray) -> list[str]:
    middle = [f"{low:g} < {outcome} ≤ {high:g}" for low, high in pairwise(limits)]
    return [f"{outcome} ≤ {limits[0]:g}", *middle, f"{outcome} > {limits[-1]:g}"]


def _panels(count: int) -> np.ndarray:
    columns = 2 if count in (2, 4) else 3
    rows = -(-count // columns)
    figure = plt.figure(figsize=(3.3 * columns, 2.6 * rows), layout="constrained")
    return np.array([figure.add_subplot(rows, columns, k + 1) for k in range(count)])
