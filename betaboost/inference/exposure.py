"""An exposure: the tables in which it is set to other values, and the columns that it enters as."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from betaboost.arguments import Rule, check, is_number
from betaboost.data.columns import level_label
from betaboost.data.table import Table
from betaboost.inference.naming import factors_of, same_label, term_columns
from betaboost.model.fitted import FittedModel
from betaboost.terms.basis import Basis
from betaboost.terms.keys import Coding
from betaboost.terms.linear import Linear
from betaboost.terms.product import Product, products

_MOST_LEVELS = 30
_NUDGE = 0.02  # Of a slope's central difference, in standard deviations.
_BENDS = 3  # Of the exposure's own spline.


class Contrast(NamedTuple):
    name: str
    low: int  # Among the exposure's `settings`, as is the next.
    high: int
    divisor: np.ndarray | float = 1.0


@dataclass(frozen=True)
class Exposure:
    column: str
    contrasts: list[Contrast]
    settings: list[Table]
    #: A table in which it is the same for all rows.
    constant: Table
    #: (any, n) for a table: what the other columns are multiplied by.
    modifiers: Callable[[Table], np.ndarray]
    #: The terms of a numeric exposure alone.
    bases: Sequence[Basis] = ()
    #: For a factor or a 0/1 column: each setting's label, and each row's setting.
    labels: Sequence[str] = ()
    codes: np.ndarray | None = None

    def curves(self, table: Table) -> np.ndarray:
        curves = (basis.leading_columns(table, _BENDS)[0] for basis in self.bases)
        return np.vstack([self.modifiers(table), *curves])


def find_exposure(model: FittedModel, table: Table, term: str, values: Any) -> Exposure:
    bases = list(dict.fromkeys(b for own in model.predictors.values() for b in own.bases))
    name = _column_of(bases, term)
    is_pair = Rule(lambda v: np.shape(v) == (2,) and v[0] != v[1], "two different values")
    if values is not None:
        check("values", values := tuple(values) if np.iterable(values) else values, is_pair)
    factor = next((v for basis in bases for v in factors_of(basis) if v.tree == name), None)
    if factor:
        return _of_levels(table, name, factor.levels or (), factor.label, values)
    x = table.numbers(name)
    distinct = np.unique(x[~np.isnan(x)])
    if len(distinct) < 2:
        raise ValueError(f"The exposure {name!r} is constant, so it has no effect to estimate.")
    if distinct.tolist() == [0, 1] and set(values or ()) <= {0, 1}:
        return _of_levels(table, name, ("0", "1"), None, values)

    centre, spread = np.nanmean(x), np.nanstd(x)
    if values is None:  # Within the data's range, where every term is defined.
        ends = [(x + side * _NUDGE * spread).clip(distinct[0], distinct[-1]) for side in (-1, 1)]
        contrast = Contrast(name, 0, 1, np.nan_to_num(ends[1] - ends[0], nan=1.0))
    else:
        within = f"two numbers within the range of {name!r}, {distinct[0]:g} to {distinct[-1]:g}"
        is_within = all(is_number(v) and distinct[0] <= v <= distinct[-1] for v in values)
        check("values", values, Rule(lambda _: is_within, within))
        ends = [np.full(len(x), float(value)) for value in values]
        contrast = Contrast(f"{name}: {values[1]:g} against {values[0]:g}", 0, 1)
    skipped = products(bases, "offset", "gaps")
    curves = [b for b in bases if not isinstance(b, Linear) and b.sources(0) == (name,)]
    return Exposure(
        name,
        [contrast],
        [table.assigned(name, end) for end in ends],
        table.assigned(name, np.full(len(x), centre)),
        lambda own: (own.numbers(name)[None] - centre) / spread,
        [basis for basis in curves if basis not in skipped],
    )


def _column_of(bases: list[Basis], term: str) -> str:
    if any(term in basis.sources(j) for basis in bases for j in range(len(basis.labels))):
        return term
    name, *others = term_columns(bases, term)
    if others:
        raise ValueError(
            f"{term!r} has several columns. For an interaction, pass term={name!r} and "
            f"by={others[0]!r}."
        )
    named = (b for b in bases if isinstance(b, Product) and same_label(b.label, term))
    if any(basis.parts[-1][0][0].tree != name for basis in named):
        raise ValueError(
            f"{term!r} is computed from a column. Pass term={name!r}, with values= to compare two "
            "of its values, or add the result to the table as a column."
        )
    return name


def _of_levels(
    table: Table, name: str, levels: Sequence[str], label: str | None, values: Any
) -> Exposure:
    """`label` is `None` for a 0/1 column, whose one contrast has the column's own name."""
    if not 1 < len(levels) <= _MOST_LEVELS:
        raise ValueError(
            f"The exposure {name!r} has {len(levels)} levels, and needs from 2 to {_MOST_LEVELS}."
        )
    column = table.categories(name)
    by_label = dict(zip(column.labels, column.values, strict=True))
    settings = []
    for level in levels:
        if table.is_numeric(name):
            settings.append(table.assigned(name, np.full(table.n_rows, float(by_label[level]))))
        else:
            same = pd.Categorical.from_codes(np.zeros(table.n_rows, int), [by_label[level]])
            settings.append(table.assigned(name, same))
    if values is None:
        names = (str(Coding(label, level, levels[0])) if label else name for level in levels[1:])
        contrasts = [Contrast(own, 0, 1 + j) for j, own in enumerate(names)]
    else:
        low, high = map(level_label, values)
        known = f"two of the levels of {name!r}, {tuple(levels)}"
        check("values", values, Rule(lambda _: {low, high} <= set(levels), known))
        contrasts = [Contrast(f"{name}: {high} against {low}", *map(levels.index, (low, high)))]

    def codes(own: Table) -> np.ndarray:
        found = own.categories(name)
        places = [levels.index(level) if level in levels else -1 for level in found.labels]
        return np.array([*places, -1])[found.codes]

    # Orthogonal contrasts, so that no result depends on which level is the reference.
    coding = helmert(len(levels)) * np.sqrt(len(levels))
    return Exposure(
        name,
        contrasts,
        settings,
        settings[-1],
        lambda own: coding[:, codes(own)],
        (),
        levels,
        codes(table),
    )
