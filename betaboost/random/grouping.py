"""Random intercepts and slopes for one grouping column, and how two such columns nest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betaboost.data.table import Table
from betaboost.data.text import check_identifiers, check_spelling
from betaboost.data.variables import Variable
from betaboost.formula.terms import RandomTerm
from betaboost.terms.basis import average_row


@dataclass(frozen=True, eq=False)
class Grouping:
    """The fields from `labels` on have an entry for each of a group's effects."""

    group: Variable
    identifiers: list[Any]
    labels: tuple[str, ...]
    slopes: tuple[Variable | None, ...]  # `None` for an intercept.
    means: np.ndarray  # Stand in for missing values.
    blocks: np.ndarray  # Its term's place among those with re(). A term's effects are correlated.

    def codes(self, table: Table) -> np.ndarray:
        """Each row's group; -1 for a new one, as all are if the table lacks the column."""
        if not all(name in table for name in self.group.columns):
            return np.full(table.n_rows, -1)
        codes, unseen = self.group.match(table)
        if unseen:
            check_identifiers(self.group.label, self.group.levels or (), unseen)
        return codes

    def covariates(self, table: Table) -> np.ndarray:
        """(n, q)"""
        values = _covariates(self.slopes, table).T
        return np.where(np.isnan(values), self.means, values)

    def of(self, table: Table) -> "Grouping":
        """The same for this table's groups."""
        for name in self.group.columns:
            table.require(name)
        column = self.group.categories(table)
        if (column.codes < 0).any():
            raise ValueError(
                f"The grouping column {self.group.label!r} is missing in {np.sum(column.codes < 0)}"
                " rows. Fill in their groups, or give each an identifier of its own."
            )
        labels = column.labels
        check_spelling(self.group.label, labels, column.declared)
        return replace(self, group=replace(self.group, levels=labels), identifiers=column.values)


def nest(terms: Sequence[RandomTerm], table: Table) -> list[Variable]:
    """The grouping columns: the inner, and then any outer."""
    groups = list(dict.fromkeys(term.group for term in terms))[::-1]
    if len(groups) > 2:
        raise ValueError(
            f"Random effects take two grouping columns at most, not {[g.label for g in groups]}. "
            "Add the one with the fewest levels as C() instead."
        )
    return sorted(groups, key=lambda group: -len(group.categories(table).values))


def fit_groupings(terms: Sequence[RandomTerm], table: Table, weights: np.ndarray) -> list[Grouping]:
    """The inner, and then any outer."""
    groupings = []
    for group in nest(terms, table):
        own = [
            (place, *effect)
            for place, term in enumerate(terms)
            if term.group == group
            for effect in term.effects
        ]
        blocks, labels, slopes = zip(*own, strict=True)
        if len(set(slopes)) < len(slopes):
            raise ValueError(f"An effect of {group.label!r} is in two re() terms. Keep it in one.")
        means = np.hstack(
            [average_row(values[None], weights) for values in _covariates(slopes, table)]
        )
        groupings.append(Grouping(group, [], labels, slopes, means, np.array(blocks)).of(table))
    inner, *outer = groupings
    if outer:
        check_nested(inner, outer[0], table)
    for grouping in groupings:
        if not 1 < len(grouping.identifiers) < table.n_rows:
            raise ValueError(
                f"The grouping column {grouping.group.label!r} has {len(grouping.identifiers)} "
                f"groups in {table.n_rows} rows. Random effects need several groups with repeated "
                "rows; remove re()."
            )
    if outer and len(outer[0].identifiers) == len(inner.identifiers) and not table.quiet:
        raise ValueError(
            f"{inner.group.label!r} and {outer[0].group.label!r} make the same groups. Keep one."
        )
    if outer and outer[0].slopes != (None,):
        raise ValueError(
            f"Random slopes belong to the inner grouping, {inner.group.label!r}. Give "
            f"{outer[0].group.label!r} only an intercept, re({outer[0].group.label})."
        )
    return groupings


def parents_of(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """From each row's two groups, the outer group of each inner one."""
    parents = np.zeros(inner.max() + 1, int)
    parents[inner] = outer
    return parents


def check_nested(inner: Grouping, outer: Grouping, table: Table) -> None:
    own, above = inner.codes(table), outer.codes(table)
    strays = own[parents_of(own, above)[own] != above]
    if len(strays):
        a, b = inner.group.label, outer.group.label
        raise ValueError(
            f"Two grouping columns must be nested, but {a} {inner.identifiers[strays[0]]!r} occurs "
            f"with more than one {b}. If identifiers repeat across sites, write re(site/id), with "
            f"the site first: re({b}/{a}) or re({a}/{b}). If the columns are crossed, write C({b}) "
            f"in place of re({b})."
        )


def _covariates(slopes: tuple[Variable | None, ...], table: Table) -> np.ndarray:
    return np.array([v.numbers(table) if v else np.ones(table.n_rows) for v in slopes])
