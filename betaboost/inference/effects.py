"""A term's effect over a grid of its columns' values."""

import numpy as np
import pandas as pd

from betaboost.data.table import Table
from betaboost.data.variables import Variable
from betaboost.model.fitted import FittedModel
from betaboost.model.predictor import Predictor
from betaboost.terms.basis import Basis
from betaboost.terms.factor import Factor
from betaboost.terms.linear import Linear
from betaboost.terms.product import Product
from betaboost.terms.smooth import Smooth

_GRID_SIZES = {1: 100, 2: 25}  # Points per numeric column, by the number of those.
_CENTRING_ROWS = 500


class EffectGrid:
    """The joint effect of the terms that read exactly one term's columns, centred on the data."""

    def __init__(self, model: FittedModel, term: str, table: Table) -> None:
        bases = [basis for predictor in model.paths for basis in predictor.bases]
        self.columns = term_columns(bases, term)
        factors = {v.tree for basis in bases for v in factors_of(basis)}
        self.is_factor = [name in factors for name in self.columns]
        size = _GRID_SIZES.get(self.is_factor.count(False), 5)
        axes = [
            table.categories(name).values if name in factors else _span(table.numbers(name), size)
            for name in self.columns
        ]
        grid = pd.MultiIndex.from_product(axes, names=self.columns)
        self.index = grid if len(axes) > 1 else grid.get_level_values(0)

        # Evenly spaced ranks stand in for the data, so that a curve costs the same for any size.
        data = pd.DataFrame({name: table.series(name).to_numpy() for name in self.columns}).dropna()
        data = data.sort_values(list(self.columns))
        count = min(len(data), _CENTRING_ROWS)
        ranks = ((np.arange(count) + 0.5) * len(data) / count).astype(int)
        self._points, self._sample = Table(grid.to_frame(index=False)), Table(data.iloc[ranks])
        self._points.quiet = self._sample.quiet = True

    def effect(self, predictor: Predictor) -> np.ndarray:
        total = np.zeros(len(self.index))
        for basis, values in predictor.selected:
            mine = [set(basis.sources(j)) == set(self.columns) for j in range(len(basis.labels))]
            if any(mine) and not (isinstance(basis, Linear) and basis.means is None):
                own = values * mine if len(mine) > 1 else values
                total += basis.effect(self._points, own) - basis.effect(self._sample, own).mean()
        return total


def term_columns(bases: list[Basis], term: str) -> tuple[str, ...]:
    """The columns of the term with this label, or of this column's own terms."""
    labels: list[str] = []
    for basis in bases:
        for j, label in enumerate(basis.labels):
            if same_label(label, term) or basis.sources(j) == (term,):
                return basis.sources(j)
        labels += basis.labels[:20]
    raise ValueError(
        f"The model has no term {term!r}. Pass a column, or a term as the formula writes it, "
        f"such as {', '.join(map(repr, list(dict.fromkeys(labels))[:8]))}."
    )


def same_label(label: str, term: str) -> bool:
    return label.replace(" ", "").replace("`", "") == term.replace(" ", "").replace("`", "")


def factors_of(basis: Basis) -> list[Variable]:
    variables: list[Variable | None] = []
    if isinstance(basis, Factor):
        variables = [basis.variable]
    elif isinstance(basis, Smooth):
        variables = [basis.by]
    elif isinstance(basis, Product):
        variables = [variable for variable, _ in basis.parts[-1]]
    return [variable for variable in variables if variable and variable.levels is not None]


def _span(x: np.ndarray, size: int) -> np.ndarray:
    return np.unique(np.linspace(np.nanmin(x), np.nanmax(x), size))
