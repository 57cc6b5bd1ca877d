"""The model that every outcome of a screen gets, and its design."""

import warnings
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np

from betaboost.data.table import Table
from betaboost.estimators.config import Config
from betaboost.estimators.preparation import Prepared, catalogue_of, prepare
from betaboost.estimators.reading import Data, left_side, outermost_groups, read_terms
from betaboost.families.base import MU, PHI, Family
from betaboost.formula.limits import MAX_FORCED_COLUMNS
from betaboost.formula.parsing import force
from betaboost.formula.terms import (
    BOOSTED,
    Candidate,
    Columns,
    Forced,
    SplineTerm,
    Term,
    Written,
    columns_of,
    random_terms,
    without_columns,
)
from betaboost.inference.naming import same_label
from betaboost.terms.catalogue import Catalogue, count_forced, with_splines
from betaboost.terms.keys import Key, key_name
from betaboost.terms.product import products

_ROWS_PER_COLUMN = 4  # With fewer, boosting selects among the confounders.
_ROWS_PER_PRECISION_COLUMN = 25  # With fewer, chance weights make the errors too small.
_MANY_GAPS = 0.2  # The share of lost rows that deserves a warning.


@dataclass(frozen=True)
class Plan:
    config: Config
    table: Table
    terms: dict[str, list[Term]]
    catalogue: Catalogue
    key: Key  # The exposure's coefficient.

    @property
    def place(self) -> int:
        """That of the exposure among the mean's forced columns."""
        return self.catalogue.refitted[MU].keys.index(self.key)

    @property
    def is_plain(self) -> bool:
        """Whether a fit is no more than a maximum: nothing is boosted, and nothing is random."""
        mixed = random_terms(self.terms[MU])
        return not mixed and not any(map(len, self.catalogue.candidates.values()))

    def prepare(self, y: np.ndarray, weights: np.ndarray, family: Family | None = None) -> Prepared:
        """One outcome, as its family has read it. Its errors are robust, as under `groups`."""
        groups = outermost_groups(self.terms[MU], self.table)
        data = Data(self.table, y, y, "The outcome", (), None, weights, groups, True, self.terms)
        return prepare(self.config, data, family, self.catalogue if weights.all() else None)


def make_plans(
    config: Config, table: Table, outcomes: Set[str], term: str
) -> tuple[list[Plan], np.ndarray]:
    """The plan for the estimates and then any other for their errors; and the rows that they use.

    With a precision that ignores the exposure, a difference in spread passes for one in the mean.
    Errors therefore come from a precision that has it, and nothing else unless rows are plenty.
    """
    outcomes = {*outcomes, *(name for own in left_side(config) for name in own.columns)}
    terms = read_terms(config, table, outcomes, outcomes)
    terms = {k: _unshrunk(_with_forced(own, term), k, config, table) for k, own in terms.items()}
    rows = _complete_rows(table, columns_of(chain.from_iterable(terms.values()), Forced))
    used = columns_of(chain.from_iterable(terms.values()))
    table = table.select([name for name in table.names if name in used] or table.names[:1])
    table = table.take(rows) if len(rows) < table.n_rows else table

    def plan(own: dict[str, list[Term]]) -> Plan:
        catalogue = catalogue_of(config, own, table, np.ones(table.n_rows))
        return Plan(config, table, own, catalogue, _find_key(catalogue, term))

    first = plan(terms)
    names = {coding.variable for coding in first.key}
    # The exposure's own term, and for an interaction its margins.
    tested: list[Term] = [t for t in terms[MU] if isinstance(t, Forced) and _labels(t) <= names]
    if count_forced(terms[PHI], table) * _ROWS_PER_PRECISION_COLUMN <= table.n_rows:
        tested = list(dict.fromkeys([*terms[PHI], *tested]))
    return [first] if tested == terms[PHI] else [first, plan(terms | {PHI: tested})], rows


def _unshrunk(terms: list[Term], parameter: str, config: Config, table: Table) -> list[Term]:
    """All forced, if there are rows enough. If not, only the mean keeps its candidates."""
    terms = [term for term in terms if term.columns]
    most = table.n_rows / (_ROWS_PER_COLUMN if parameter == MU else _ROWS_PER_PRECISION_COLUMN)
    if len(columns_of(terms)) <= (most := min(most, MAX_FORCED_COLUMNS)):
        forced = list(_all_forced(terms, table, config.effects == "smooth"))
        if count_forced(forced, table) <= most:
            return forced
    return [term for term in terms if parameter == MU or not isinstance(term, BOOSTED)]


def _complete_rows(table: Table, columns: Set[str]) -> np.ndarray:
    gaps = {name: own for name in sorted(columns) if 0 < (own := table.is_missing(name)).mean() < 1}
    rows = np.flatnonzero(~np.any([*gaps.values(), np.zeros(table.n_rows, bool)], axis=0))
    if len(rows) < (1 - _MANY_GAPS) * table.n_rows:
        message = (
            f"Only {len(rows)} of {table.n_rows} rows have all of {list(gaps)}, and the others are "
            "left out. Impute the empty cells, or leave out the columns that are often empty."
        )
        if len(rows) < 2:
            raise ValueError(message)
        warnings.warn(message, UserWarning, stacklevel=4)
    return rows


def _labels(term: Written) -> set[str]:
    return {variable.label for variable in term.variables}


def _with_forced(terms: list[Term], exposure: str) -> list[Term]:
    if exposure in columns_of(terms, Columns):
        terms = [Candidate.of_column(exposure), *without_columns(terms, [exposure])]
    return [force(t) if isinstance(t, Candidate) and _is_term(t, exposure) else t for t in terms]


def _is_term(term: Candidate, exposure: str) -> bool:
    return same_label(term.label, exposure) or term.columns == (exposure,)


def _all_forced(terms: list[Term], table: Table, smooth: bool) -> Iterator[Term]:
    for term in with_splines(terms, table, balanced=False) if smooth else terms:
        if isinstance(term, Columns):
            yield from (force(Candidate.of_column(name)) for name in term.columns)
            continue
        with suppress(ValueError):  # Not every spline can be forced.
            term = force(term) if isinstance(term, Candidate | SplineTerm) else term
        yield term


def _is_determined(columns: np.ndarray, j: int) -> bool:
    """Whether the other centred columns leave nothing of this one."""
    others = np.delete(columns, j, axis=0).T
    left = columns[j] - others @ np.linalg.lstsq(others, columns[j])[0]
    return bool(left @ left <= 1e-10 * (columns[j] @ columns[j]))


def _find_key(catalogue: Catalogue, exposure: str) -> Key:
    bases, keys = products(catalogue.bases[MU], "forced"), catalogue.refitted[MU].keys
    named: Sequence[Key] = [key for key in keys if key_name(key) == exposure] or [
        key
        for basis in bases
        if same_label(basis.label, exposure) or basis.sources(0) == (exposure,)
        for key in basis.keys
    ]
    if len(named) == 1 and _is_determined(catalogue.refitted[MU].columns, keys.index(named[0])):
        raise ValueError(
            f"The exposure {exposure!r} is constant, or the other terms determine it, so it "
            "has no effect to estimate. Leave those out."
        )
    if len(named) == 1:
        return named[0]
    problem = f"{len(named)} coefficients" if named else "no coefficient in the model"
    raise ValueError(
        f"term={exposure!r} has {problem}, and a screen tests one. Pass a column of the formula "
        f"that varies, or one of {list(map(key_name, named or keys))[:20]}."
    )
