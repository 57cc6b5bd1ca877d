"""Random intercepts and slopes for one grouping column."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from betaboost.data.table import Table
from betaboost.data.text import check_identifiers, check_spelling
from betaboost.data.variables import Variable
from betaboost.formula.terms import RandomTerm
from betaboost.terms.basis import average_row


class Grouping(NamedTuple):
    groups: np.ndarray  # (n,)
    covariates: np.ndarray  # (n, q), each with a mean square of 1 in training.


@dataclass(frozen=True, eq=False)
class RandomTerms:
    labels: tuple[str, ...]
    group: Variable
    identifiers: list[Any]
    slopes: tuple[Variable | None, ...]  # `None` for an intercept.
    means: np.ndarray  # Stand in for missing values.
    scales: np.ndarray  # The engine's covariates are the slopes divided by these.

    def grouping(self, table: Table) -> Grouping:
        """Each row's group, -1 for a new one, and its scaled covariates."""
        codes, unseen = self.group.match(table)
        if unseen:
            check_identifiers(self.group.label, self.group.levels or (), unseen)
        values = _covariates(self.slopes, table).T
        covariates = np.where(np.isnan(values), self.means, values) / self.scales
        return Grouping(np.array(codes, np.int64), np.ascontiguousarray(covariates))


def fit_random(terms: list[RandomTerm], table: Table, weights: np.ndarray) -> RandomTerms:
    groups = list(dict.fromkeys(term.group for term in terms))
    if len(groups) > 1:
        raise ValueError(
            f"Random effects take one grouping column, not both {groups[0].label!r} and "
            f"{groups[1].label!r}. Keep the one with more levels, and add the other as C()."
        )
    group, column = groups[0], groups[0].categories(table)
    if (column.codes < 0).any():
        raise ValueError(
            f"The grouping column {group.label!r} is missing in {(column.codes < 0).sum()} rows. "
            "Fill in their groups, or give each an identifier of its own."
        )
    if not 1 < len(column.values) < table.n_rows:
        raise ValueError(
            f"The grouping column {group.label!r} has {len(column.values)} groups in "
            f"{table.n_rows} rows. Random effects need several groups with repeated rows; "
            "remove re()."
        )
    labels = column.labels
    check_spelling(group.label, labels, column.declared)
    slopes = tuple(term.slope for term in terms)
    values = _covariates(slopes, table)
    means, squares = (
        np.hstack([average_row(v[None] ** k, weights) for v in values]) for k in (1, 2)
    )
    scales = np.where(squares > 0, np.sqrt(squares), 1.0)
    names = tuple(term.label for term in terms)
    return RandomTerms(names, replace(group, levels=labels), column.values, slopes, means, scales)


def _covariates(slopes: tuple[Variable | None, ...], table: Table) -> np.ndarray:
    return np.array([v.numbers(table) if v else np.ones(table.n_rows) for v in slopes])
