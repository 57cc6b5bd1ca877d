"""A visual predictive check: do simulated studies look like the observed one?"""

from collections.abc import Iterable, Sequence
from itertools import islice, pairwise
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from betaboost.arguments import LEVEL, check, count_from
from betaboost.data.inputs import read_weights
from betaboost.data.scale import Scale
from betaboost.data.table import Table
from betaboost.estimators.wrappers import unwrap
from betaboost.model.observed import SLACK, observe
from betaboost.plotting import style

_MOST_GROUPS = 30
_MOST_CLASSES = 20  # With more distinct values, default cuts are rounded.


class PredictiveCheckDisplay:
    """The observed share of scores in each score band, by time or group, against simulated shares.

    Parameters
    ----------
    shares : DataFrame
        Indexed by the name of the score band, and by any group and time. It has the `observed`
        share and the `lower`, `median` and `upper` percentiles of the simulated ones.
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
        time: str | None = None,
        by: str | None = None,
        sample_weight: Any = None,
        cuts: Sequence[float] | None = None,
        max_times: int = 10,
        n_simulations: int = 500,
        level: float = 0.9,
        random_state: Any = 0,
        ax: Sequence[Axes] | None = None,
    ) -> Self:
        """Simulate the study from a model, and draw the comparison.

        Each simulation keeps the rows' predictors. Under `re()` it draws new groups, as `simulate`
        does. The estimated effects play no part.

        Parameters
        ----------
        estimator : fitted betaboost estimator, or a pipeline or search that ends in one
        X, y, sample_weight
            As for `score`.
        time : str, optional
            The numeric column of `X` on the horizontal axis; `"x0"` is an array's first. It need
            not be in the model. Rows where it is missing are left out.
        by : str, optional
            A column whose levels are compared: each in its own colour over `time`, or without
            that, side by side. It need not be in the model either.
        cuts : sequence of float, optional
            The highest score of each band but the last. By default the observed quartiles.
            Counts are taken as shares. An interval around a cut is split as the model expects.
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
        original = Table(X)
        weights = read_weights(sample_weight, original)
        final, X = unwrap(estimator, X)
        model, scale = final.model_, final.model_.scale
        observed = observe(model, X, y, weights)
        used, cells, index = _cells(original, observed.weights, by, time, max_times)
        limits = _quartiles(observed.ends[1], scale) if cuts is None else _checked(cuts, scale)
        names = _band_names(model.outcome_name, limits)

        totals = np.bincount(cells, weights := weights[used])

        def band_shares(up_to: Iterable[np.ndarray]) -> np.ndarray:
            """From whether each row is at most each limit."""
            below = [np.bincount(cells, weights * own[used]) / totals for own in up_to]
            return np.diff(below, axis=0, prepend=0, append=1).clip(min=0).ravel()

        studies = model.simulate(
            observed.table, observed.given, np.random.default_rng(random_state)
        )
        tops = (limits[:, None] + SLACK * scale.width) * observed.sizes
        simulated = [band_shares(study <= tops) for study in islice(studies, n_simulations)]
        recorded = band_shares(observed.up_to(observed.marginal, limit) for limit in limits)
        lower, median, upper = np.quantile(simulated, [0.5 - level / 2, 0.5, 0.5 + level / 2], 0)
        shares = pd.DataFrame(
            {"observed": recorded, "lower": lower, "median": median, "upper": upper},
            pd.MultiIndex.from_tuples(
                [(name, *cell) for name in names for cell in index], names=[None, *index.names]
            ),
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
        last = self.shares.index.get_level_values(-1)
        levels = [] if last.dtype.kind == "f" else list(last.unique())
        axes = _panels(len(bands), levels) if ax is None else np.ravel(np.array(ax, object))
        if len(axes) != len(bands):
            raise ValueError(f"There are {len(bands)} score bands. Pass as many axes, or none.")
        for panel, (name, band) in zip(axes, bands, strict=True):
            style.axes_for(panel).set_title(style.plain(name), fontsize="medium")
            draw = _draw_levels if levels else _draw_times
            handles = draw(panel, band.droplevel(0), 1.15 * band.max(axis=None) or 1)
        kinds = ["Observed", "Simulated median", f"{style.percent(self.level)} of simulations"]
        groups = self.shares.index.unique(1) if self.shares.index.nlevels > 2 else []
        names = [*kinds, *(f"{self.shares.index.names[1]}: {group}" for group in groups)]
        if ax is None:
            figure, n_columns = axes[0].figure, 3 if style.text_width(names) < 1.6 else 1
            figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(names) // n_columns))
            style.add_legend(figure, handles, names, loc="outside lower center", ncols=n_columns)
        else:
            style.add_legend(axes[0], handles, names, loc="best")
        self.ax_, self.figure_ = axes, axes[0].figure
        return self


def _draw_times(panel: Axes, band: pd.DataFrame, top: float) -> list[Any]:
    """Returns what the legend shows: the three kinds of mark, then any groups."""
    is_grouped, lines = band.index.nlevels > 1, []
    groups = [own for _, own in band.groupby(level=0, sort=False)] if is_grouped else [band]
    for k, own in enumerate(groups):
        times, colour = own.index.get_level_values(-1), style.colour(k)
        area = panel.fill_between(times, own["lower"], own["upper"], color=colour, alpha=0.22, lw=0)
        (median,) = panel.plot(times, own["median"], color=colour, linewidth=1.2)
        (observed,) = panel.plot(
            times,
            own["observed"],
            "o--" if is_grouped else "o-",
            color=colour if is_grouped else "black",
            markersize=4,
            linewidth=0.8,
        )
        lines.append((observed, median, area))
    panel.set(xlabel=style.plain(times.name), ylabel="Share of scores", ylim=(0, min(1.02, top)))
    panel.yaxis.set_major_formatter(style.percent)
    return [*lines[0], *(area for *_, area in lines if is_grouped)]


def _draw_levels(panel: Axes, band: pd.DataFrame, top: float) -> list[Any]:
    rows = np.arange(len(band))
    area = panel.barh(
        rows, band["upper"] - band["lower"], 0.6, band["lower"], color=style.BLUE, alpha=0.22
    )
    (median,) = panel.plot(band["median"], rows, "|", color=style.BLUE, markersize=12)
    (observed,) = panel.plot(band["observed"], rows, "ok", markersize=4)
    panel.set_yticks(rows, map(style.plain, band.index), fontsize="small")
    panel.set(xlabel="Share of scores", xlim=(0, min(1.02, top)), ylim=(len(rows) - 0.4, -0.6))
    panel.set_ylabel(style.plain(band.index.name or ""))
    panel.xaxis.set_major_formatter(style.percent)
    return [observed, median, area]


def _cells(
    table: Table, weights: np.ndarray, by: str | None, time: str | None, most: int
) -> tuple[np.ndarray, np.ndarray, pd.MultiIndex]:
    """Which rows are used, the cell of each of those, and the cells' groups and mean times."""
    used, keys = weights > 0, dict[str | None, Any]()
    for argument, name in {"by": by, "time": time}.items():
        if name is None:
            continue
        if name not in table or not (used := used & ~table.is_missing(name)).any():
            raise ValueError(f"X has no column {name!r} with values. Pass its name as {argument}=.")
    if by is not None:
        column = table.categories(by)
        if len(column.values) > _MOST_GROUPS:
            raise ValueError(
                f"Column {by!r} has over {_MOST_GROUPS} values. Cut it, or pass it as time=."
            )
        keys[by] = pd.Categorical.from_codes(column.codes[used], column.labels)
    if time is not None:
        times = bins = table.numbers(time)[used]
        if len(np.unique(times)) > most:
            bins = np.quantile(times, np.arange(1, most) / most).searchsorted(times)
        keys[time] = pd.Series(times).groupby(bins).transform("mean")
    keys = keys or {None: ["All rows"] * used.sum()}
    cells = pd.Series(weights[used]).groupby(list(map(pd.Series, keys.values())), observed=True)
    index = pd.MultiIndex.from_frame(cells.size().index.to_frame(), names=list(keys))
    return used, cells.ngroup().to_numpy(), index


def _quartiles(scores: np.ndarray, scale: Scale) -> np.ndarray:
    cuts = np.quantile(scores, [0.25, 0.5, 0.75], method="lower")
    if not scale.n_steps and len(np.unique(scores)) > _MOST_CLASSES:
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


def _panels(count: int, levels: Sequence[str]) -> np.ndarray:
    columns = 2 if count in (2, 4) else 3
    rows = -(-count // columns)
    width, height = 3.3 + style.text_width(levels), max(2.6, 1 + 0.22 * len(levels))
    figure = plt.figure(figsize=(width * columns, height * rows), layout="constrained")
    return np.array([figure.add_subplot(rows, columns, k + 1) for k in range(count)])
