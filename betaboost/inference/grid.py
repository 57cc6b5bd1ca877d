"""A term's effect over a grid of its columns' values."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from betaboost.arguments import check, one_of
from betaboost.data.table import Table
from betaboost.families.base import MU
from betaboost.inference.naming import factors_of, term_columns
from betaboost.model.fitted import FittedModel
from betaboost.terms.linear import Linear

_GRID_SIZES = {1: 100, 2: 25}  # Points per numeric column, by the number of those.
# The rows that stand in for the data. On the response scale each is predicted at every point.
_REPRESENTATIVES = {"link": 500, "response": 150}


class EffectGrid:
    """A term's effect at each point of a grid over its columns.

    On the link scale, that is the sum of the terms that read exactly those columns, centred on the
    data. On the response scale, it is the average prediction if every row had those values.
    """

    def __init__(
        self, model: FittedModel, term: str, table: Table, weights: np.ndarray, scale: str
    ) -> None:
        check("scale", scale, one_of("link", "response"))
        bases = [basis for predictor in model.paths for basis in predictor.bases]
        self.columns, self.scale = term_columns(bases, term), scale
        factors = {v.tree for basis in bases for v in factors_of(basis)}
        self.is_factor = [name in factors for name in self.columns]
        size = _GRID_SIZES.get(self.is_factor.count(False), 5)
        size = size if scale == "link" else max(size // 3, 5)
        axes = [
            table.categories(name).values if name in factors else _span(table.numbers(name), size)
            for name in self.columns
        ]
        grid = pd.MultiIndex.from_product(axes, names=self.columns)
        self.index = grid if len(axes) > 1 else grid.get_level_values(0)

        points = grid.to_frame(index=False)
        if scale == "link":
            data = _frame(table, self.columns)
            rows = _representatives(data, weights * data.notna().all(axis=1), scale)
            self._sample = _quiet(data.iloc[rows])
        else:
            rows = _representatives(pd.DataFrame(model.fixed_links(table, [MU])), weights, scale)
            others = [name for name in model.required if name not in self.columns]
            points = points.merge(_frame(table, others).iloc[rows], how="cross")
        self._points = _quiet(points)

    def effect(self, model: FittedModel, parameter: str) -> np.ndarray:
        predictor = model.predictor(parameter)
        if self.scale == "response":
            return model.marginal_mean(self._points).reshape(len(self.index), -1).mean(axis=1)
        total = np.zeros(len(self.index))
        for basis, values in predictor.selected:
            mine = [set(basis.sources(j)) == set(self.columns) for j in range(len(basis.labels))]
            if any(mine) and not (isinstance(basis, Linear) and basis.means is None):
                own = values * mine if len(mine) > 1 else values
                total += basis.effect(self._points, own) - basis.effect(self._sample, own).mean()
        return total


def _frame(table: Table, names: Iterable[str]) -> pd.DataFrame:
    return pd.DataFrame({name: table.series(name).array for name in names}, range(table.n_rows))


def _quiet(frame: pd.DataFrame) -> Table:
    table = Table(frame)
    table.quiet = True
    return table


def _representatives(data: pd.DataFrame, weights: np.ndarray | pd.Series, scale: str) -> np.ndarray:
    """Rows at evenly spaced weighted ranks, so that a curve costs the same for any size."""
    order = data.sort_values(list(data)).index.to_numpy()
    cumulative, count = np.asarray(weights)[order].cumsum(), _REPRESENTATIVES[scale]
    if np.ptp(np.asarray(weights)[np.asarray(weights) > 0]) == 0:
        count = min(int(np.count_nonzero(weights)), count)
    return order[
        cumulative.searchsorted((np.arange(count) + 0.5) / count * cumulative[-1], "right")
    ]


def _span(x: np.ndarray, size: int) -> np.ndarray:
    return np.unique(np.linspace(np.nanmin(x), np.nanmax(x), size))
