"""Input that can be fitted, but probably does not mean what it says."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from betaboost.compiling import entry_point
from betaboost.data.table import Table
from betaboost.engine.algebra import invert
from betaboost.engine.design import LINE_RANGE
from betaboost.families.base import MU, Family
from betaboost.terms.catalogue import Catalogue
from betaboost.terms.keys import key_name
from betaboost.terms.linear import Linear
from betaboost.terms.product import Product, Refitted, products

_GAP = 5.0  # A far value lies this many times the range of all others beyond them.
_RARE = 0.1  # It has at most this share of the rows.
_MOST_NAMED = 5


def doubts_of_outcome(
    catalogue: Catalogue, table: Table, y: np.ndarray, family: Family, title: str
) -> Iterator[str]:
    """Messages that name the column, the cause and the remedy."""
    if not family.scale.margin and (exact := family.has_density(y)).any():
        yield from _nudged_outcomes(family.points(y)[exact | ~family.off_mass(y)], family, title)
    for term in products(catalogue.bases[MU], "forced"):
        yield from levels_on_a_bound(term, table, y, family)


def doubts_of_terms(catalogue: Catalogue, table: Table, parameters: Iterable[str]) -> Iterator[str]:
    yield from _far_values(catalogue, table)
    sides = {id(own): own for own in map(catalogue.refitted.get, parameters) if own}
    aliased = [name for forced in sides.values() for name in _aliased(forced)]
    if aliased:
        yield (
            f"The forced column {_list(list(dict.fromkeys(aliased)))} is constant, or earlier ones "
            "determine it. It gets a coefficient of 0, and they take its effect. Remove one."
        )


def _list(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _far_values(catalogue: Catalogue, table: Table) -> Iterator[str]:
    found = {}
    for names, values in _lopsided_lines(catalogue, table):
        seen = ~np.isnan(values)
        squares = np.where(seen, values - np.nanmean(values, axis=1, keepdims=True), 0) ** 2
        for signed in (values, -values):
            top = np.nanmax(signed, axis=1)
            far = signed == top[:, None]
            nearest = np.where(seen & ~far, signed, -np.inf).max(axis=1)
            spread, gap = nearest - np.nanmin(signed, axis=1), top - nearest
            levers = np.sum(squares, axis=1, where=far) > squares.sum(axis=1) / 2
            rare = far.sum(axis=1) <= _RARE * seen.sum(axis=1)
            for j in np.flatnonzero((spread > 0) & (gap > _GAP * spread) & rare & levers):
                found[names[j]] = f"{names[j]!r} ({values[j, far[j].argmax()]:g})"
    if found:
        yield (
            f"In {_list([*found.values()])}, one value lies far from all others and decides the "
            "slope. If it is a code for a missing value, replace it with NaN; otherwise use s() "
            "or log()."
        )


def _lopsided_lines(catalogue: Catalogue, table: Table) -> Iterator[tuple[list[str], np.ndarray]]:
    """Numeric columns that may have a far value. The design's ranges rule out most for free."""
    for basis, _, first in catalogue.origins:
        if isinstance(basis, Linear) and basis.means is not None:
            packed = catalogue.design.lines[first : first + basis.size]
            offsets = np.abs(basis.means - packed["centre"]) * packed["scale"] / LINE_RANGE
            lopsided = np.flatnonzero(offsets > 0.45)
            for start in range(0, len(lopsided), size := max(1, 2**20 // table.n_rows)):
                part = basis.subset(lopsided[start : start + size])
                yield list(part.names), table.matrix(part.names)
    bases = dict.fromkeys(basis for side in catalogue.bases.values() for basis in side)
    alone = (t.parts[-1][0][0] for t in products(bases, "forced") if len(t.parts[-1]) == 1)
    lines = [
        v
        for v in alone
        if v.levels is None and not v.df and not table.is_missing(v.columns[0]).all()
    ]
    if lines:
        yield [v.label for v in lines], np.array([v.numbers(table) for v in lines])


def _nudged_outcomes(y: np.ndarray, family: Family, title: str) -> Iterator[str]:
    scale = family.scale
    for distances, bound in ((y, scale.lower), (1 - y, scale.upper)):
        least = distances.min()
        if not 0 < least <= 1.001e-3:
            continue
        heap = distances == least
        if heap.sum() >= 3 and (least <= 1e-5 or distances[~heap].min() >= 5 * least):
            yield (
                f"{title} has {heap.sum()} rows at {scale.from_unit(y[heap][0]):.9g}, which look "
                f"nudged off the bound and act as extreme outliers. Set them back to {bound:g}: "
                "outcomes on a bound are modelled."
            )


def levels_on_a_bound(term: Product, table: Table, y: np.ndarray, family: Family) -> Iterator[str]:
    low, high = family.ends(y)
    inside = np.column_stack([low > 0, high < 1, family.off_mass(y)])
    if inside.all():
        return
    cells = []
    for variable, _ in term.parts[-1]:
        values = variable.indicators(table)
        if variable.df or variable.levels is None and len(np.unique(values[~np.isnan(values)])) > 2:
            return
        own = variable.categories(table)
        cells.append(pd.Categorical.from_codes(own.codes, own.labels))
    any_inside = pd.DataFrame(inside).groupby(cells, observed=True).any().all(axis=1)
    if not any_inside.all():
        yield (
            f"In {term.label}, every row of {_list(list(map(str, any_inside.index[~any_inside])))} "
            "lies on a bound, so its coefficient for the mean says nothing. Merge that level with "
            "another, or read its effect from any terms of the bound."
        )


@entry_point
def _invert(matrix: np.ndarray, scratch: np.ndarray) -> None:
    invert(matrix, scratch)  # As the Newton step does, so that both drop the same columns.


def _aliased(forced: Refitted) -> list[str]:
    """The columns that a constant and those before them determine."""
    if not (keys := forced.keys):
        return []
    columns = forced.columns[: len(keys)]
    columns = columns - columns.mean(axis=1, keepdims=True)
    gram = columns @ columns.T
    _invert(gram, np.empty(len(gram)))
    return [key_name(key) for key, own in zip(keys, gram.diagonal(), strict=True) if not own]
