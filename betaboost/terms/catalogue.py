"""All parameters' terms, fitted to a table: their bases, and the design that the engine boosts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from betaboost.data.table import Table
from betaboost.data.variables import Variable
from betaboost.engine.design import Design, build_design
from betaboost.engine.learners import Learners, Lines
from betaboost.formula.terms import (
    Candidate,
    Columns,
    Forced,
    Gaps,
    Offset,
    RandomTerm,
    SplineTerm,
    Term,
    Written,
    columns_of,
)
from betaboost.terms.basis import Basis, Style, first_terms
from betaboost.terms.factor import fit_factor
from betaboost.terms.linear import Linear, fit_linear
from betaboost.terms.product import (
    Refitted,
    Siblings,
    count_columns,
    fit_gaps,
    fit_product,
    products,
)
from betaboost.terms.smooth import fit_smooth

# The distinct values from which `effects="smooth"` gives a column a spline in place of its line,
# and beside it. Short rating scales and counts are seldom straight.
_SMOOTH_FROM, _BENT_FROM = 10, 4


class Origin(NamedTuple):
    """Where a group of learners came from. mboost's constant learner has no basis."""

    basis: Basis | None
    transform: np.ndarray | None
    first_learner: int


@dataclass(frozen=True)
class Catalogue:
    bases: dict[str, list[Basis]]  # By parameter, as are the next and the learners on offer.
    refitted: dict[str, Refitted]
    design: Design
    candidates: dict[str, np.ndarray]
    origins: list[Origin]
    origin_of: np.ndarray  # For each learner.
    terms: np.ndarray  # A number for each learner's term; 0 for the constant.

    def incomplete(self, parameter: str) -> tuple[str, ...]:
        """The columns that have the term "x is missing", boosted or forced."""
        bases = self.bases[parameter]
        boosted = (c for b in bases if isinstance(b, Linear) and b.means is None for c in b.names)
        forced = (c for b in products(bases, "gaps") if b.features(0) for c in b.sources(0))
        return (*boosted, *forced)

    def term_of(self, learner: int) -> tuple[Basis | None, int]:
        """A learner's basis, and which of that basis's terms it belongs to."""
        basis, _, first = self.origins[self.origin_of[learner]]
        return basis, learner - first if isinstance(basis, Linear) else 0


def build_catalogue(
    terms: Mapping[str, list[Term]],
    table: Table,
    weights: np.ndarray,
    balanced: bool,
    smooth: bool,
) -> Catalogue:
    # Most parameters have the same terms as the mean, which are then fitted once.
    sides = list(terms.values())
    keys = {name: sides.index(side) for name, side in terms.items()}
    distinct = {key: sides[key] for key in keys.values()}
    siblings = {key: _siblings(side) for key, side in distinct.items()}
    if smooth:
        distinct = {key: with_splines(side, table, balanced) for key, side in distinct.items()}
    any_spline = any(isinstance(term, SplineTerm) for side in distinct.values() for term in side)
    builder = _Builder(table, weights, Style(balanced, any_spline and not balanced))
    fitted = {key: builder.bases(side, siblings[key]) for key, side in distinct.items()}
    bases = {name: fitted[key] for name, key in keys.items()}

    entries = [(basis, entry) for basis, some in builder.learners.items() for entry in some]
    owners: list[Basis | None] = [basis for basis, _ in entries]
    learners = [entry for _, entry in entries]
    if not balanced and not any_spline:
        owners.append(None)
        learners.append(Lines.of(np.ones((1, table.n_rows)), np.empty((1, 0)), with_constant=True))
    design, origin_of = build_design(learners, table.n_rows)
    firsts = np.zeros(len(learners), int)
    firsts[origin_of[::-1]] = np.arange(len(origin_of))[::-1]
    origins = list(map(Origin, owners, [entry.transform for entry in learners], firsts.tolist()))

    first_term: dict[Basis | None, int] = {None: -1}
    first_term.update(zip(builder.learners, first_terms(builder.learners), strict=False))
    in_bulk = np.array([isinstance(owner, Linear) for owner in owners], bool)[origin_of]
    numbers = np.array([1 + first_term[owner] for owner in owners], int)[origin_of]
    numbers += in_bulk * (np.arange(len(origin_of)) - firsts[origin_of])

    varies = np.append(design.lines["scale"] > 0, np.ones(len(design.blocks), bool))

    def offered(side: list[Basis]) -> np.ndarray:
        own = set(side)
        mask = np.array([owner in own for owner in owners], bool)[origin_of] & varies
        return np.flatnonzero(mask | (numbers == 0) if mask.any() else mask)

    offers = {key: offered(side) for key, side in fitted.items()}
    candidates = {name: offers[keys[name]] for name in terms}
    forced = {key: Refitted.of(side, table) for key, side in fitted.items()}
    refitted = {name: forced[keys[name]] for name in terms}
    return Catalogue(bases, refitted, design, candidates, origins, origin_of, numbers)


def count_forced(terms: list[Term], table: Table) -> int:
    """The columns of the forced terms."""
    forced = [term for term in terms if isinstance(term, Forced)]
    siblings = _siblings(terms) if forced else {}
    return sum(count_columns(term, siblings, table) for term in forced)


def is_rich(x: np.ndarray, least: int = _SMOOTH_FROM) -> bool:
    """Whether it has enough distinct values for a spline."""
    x = x[~np.isnan(x)]
    return len(set(x[:50].tolist())) >= least or len(np.unique(x)) >= least


def with_splines(terms: list[Term], table: Table, balanced: bool) -> list[Term]:
    def has_values(least: int, name: str) -> bool:
        return table.is_numeric(name) and is_rich(table.numbers(name), least)

    def split(names: Sequence[str]) -> Iterator[Term]:
        table.preload(names)
        for rich, run in groupby(names, partial(has_values, _SMOOTH_FROM)):
            curved = own = tuple(run)
            if not rich:
                yield Columns(own)
                curved = tuple(name for name in own if balanced and has_values(_BENT_FROM, name))
            yield from (SplineTerm(f"s({name})", (Variable(name, name),)) for name in curved)

    return [p for t in terms for p in (split(t.columns) if isinstance(t, Columns) else [t])]


def _in_runs(terms: list[Term], table: Table) -> Iterator[Term]:
    """Neighbouring plain numeric columns as one run, and each other column as a term."""

    def plain(term: Term) -> Sequence[str]:
        if isinstance(term, Columns):
            return term.columns
        return term.columns if isinstance(term, Candidate) and term.plain_column else ()

    for is_plain, run in groupby((t for t in terms if t.columns), lambda t: bool(plain(t))):
        members = list(run)
        if not is_plain:
            yield from members
        for numeric, part in groupby(chain.from_iterable(map(plain, members)), table.is_numeric):
            names = tuple(part)
            yield from [Columns(names)] if numeric else map(Candidate.of_column, names)


def _siblings(terms: list[Term]) -> Siblings:
    products = [term for term in terms if isinstance(term, Candidate | Forced)]
    if any(len(term.variables) > 1 for term in products):
        products += map(Candidate.of_column, columns_of(terms, Columns))
    return {frozenset(term.variables): term.variables for term in products}


class _Builder:
    """Fits each term once, however many parameters use it."""

    def __init__(self, table: Table, weights: np.ndarray, style: Style) -> None:
        self.table, self.weights, self.style = table, weights, style
        self.learners: dict[Basis, list[Learners]] = {}
        self._fitted: dict[object, Basis] = {}

    def bases(self, terms: list[Term], siblings: Siblings) -> list[Basis]:
        table, bases, incomplete = self.table, list[Basis](), list[str]()
        for term in _in_runs(terms, table):
            if isinstance(term, Columns):
                basis, gaps = fit_linear(term.columns, table, self.weights)
                bases.append(self._shared(basis))
                incomplete += gaps
            elif not isinstance(term, RandomTerm | Gaps):
                bases.append(self._fit(term, siblings))
                if not isinstance(term, Offset):
                    counts = {c: np.count_nonzero(table.is_missing(c)) for c in term.columns}
                    incomplete += [name for name, n in counts.items() if 0 < n < table.n_rows]
        incomplete = next((list(t.columns) for t in terms if isinstance(t, Gaps)), incomplete)
        forced, distinct = columns_of(terms, Forced), dict.fromkeys(incomplete)
        if boosted := tuple(name for name in distinct if name not in forced):
            bases.append(self._shared(Linear(boosted, None)))
        names = [name for name in distinct if name in forced]
        return bases + fit_gaps(products(bases, "forced"), names, table, self.weights)

    def _shared(self, basis: Linear) -> Basis:
        key = (basis.names, basis.means is None)
        if key not in self._fitted:
            self._fitted[key], self.learners[basis] = basis, basis.learners(self.table, self.style)
        return self._fitted[key]

    def _fit(self, term: Written, siblings: Siblings) -> Basis:
        data, first = (self.table, self.weights, self.style), term.variables[0]
        alone = len(term.variables) == 1
        # An interaction depends on its siblings.
        if term in self._fitted and (alone or isinstance(term, SplineTerm)):
            return self._fitted[term]
        basis: Basis
        if isinstance(term, SplineTerm):
            basis, learners = fit_smooth(term, *data)
        elif alone and isinstance(term, Candidate) and first.is_factor(self.table):
            basis, learners = fit_factor(first, *data)
        else:
            basis, learners = fit_product(term, siblings, *data)
        self._fitted[term], self.learners[basis] = basis, learners
        return basis
