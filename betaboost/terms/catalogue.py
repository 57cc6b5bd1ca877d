"""Both parameters' terms, fitted to a table: their bases, and the design that the engine boosts."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, cast

import numpy as np

from betaboost.data.table import Table
from betaboost.data.variables import Variable
from betaboost.engine.design import Design, build_design
from betaboost.engine.learners import Learners, Lines
from betaboost.engine.problem import Candidates
from betaboost.formula.terms import SmoothOptions, Term, Terms
from betaboost.terms.basis import Basis, Style
from betaboost.terms.factor import fit_factor
from betaboost.terms.linear import Linear, fit_linear
from betaboost.terms.product import Product, Siblings, fit_product
from betaboost.terms.smooth import fit_smooth

_SMOOTH_FROM = 10  # Distinct values that a column needs for `effects="smooth"` to give it a spline.


class Origin(NamedTuple):
    """Where a group of learners came from. mboost's constant learner has no basis."""

    basis: Basis | None
    transform: np.ndarray | None
    first_learner: int


@dataclass(frozen=True)
class Catalogue:
    bases: tuple[list[Basis], list[Basis]]
    design: Design
    candidates: Candidates
    origins: list[Origin]
    origin_of: np.ndarray  # For each learner.
    terms: np.ndarray  # A number for each learner's term; 0 for the constant.

    def products(self, parameter: int, role: str) -> list[Product]:
        return [b for b in self.bases[parameter] if isinstance(b, Product) and b.role == role]

    def term_of(self, learner: int) -> tuple[Basis | None, int]:
        """A learner's basis, and which of that basis's terms it belongs to."""
        basis, _, first = self.origins[self.origin_of[learner]]
        return basis, learner - first if isinstance(basis, Linear) else 0


def build_catalogue(
    terms: tuple[Terms, Terms], table: Table, weights: np.ndarray, balanced: bool, smooth: bool
) -> Catalogue:
    if smooth:
        terms = _with_splines(terms, table)
    any_spline = any(isinstance(term, Term) and term.smooth for side in terms for term in side)
    builder = _Builder(table, weights, Style(balanced, any_spline and not balanced))
    mean = builder.bases(terms[0])
    bases = (mean, mean if terms[1] == terms[0] else builder.bases(terms[1]))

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

    first_term: dict[Basis | None, int] = {None: 0}
    count = 1
    for basis in builder.learners:
        first_term[basis], count = count, count + len(basis.labels)
    in_bulk = np.array([isinstance(owner, Linear) for owner in owners], bool)[origin_of]
    numbers = np.array([first_term[owner] for owner in owners], int)[origin_of]
    numbers += in_bulk * (np.arange(len(origin_of)) - firsts[origin_of])

    varies = np.append(design.lines["scale"] > 0, np.ones(len(design.blocks), bool))

    def offered(side: list[Basis]) -> np.ndarray:
        own = set(side)
        mask = np.array([owner in own for owner in owners], bool)[origin_of] & varies
        return np.flatnonzero(mask | (numbers == 0) if mask.any() else mask)

    return Catalogue(
        bases, design, (offered(bases[0]), offered(bases[1])), origins, origin_of, numbers
    )


def _with_splines(terms: tuple[Terms, Terms], table: Table) -> tuple[Terms, Terms]:
    def is_rich(name: str) -> bool:
        x = table.numbers(name)
        x = x[~np.isnan(x)]
        return len(set(x[:50].tolist())) >= _SMOOTH_FROM or len(np.unique(x)) >= _SMOOTH_FROM

    names = dict.fromkeys(term for side in terms for term in side if isinstance(term, str))
    splines: dict[Term | str, Term] = {
        name: Term(f"s({name})", (Variable(name, name),), smooth=SmoothOptions())
        for name in names
        if table.is_numeric(name) and is_rich(name)
    }
    mean, precision = ([splines.get(term, term) for term in side] for side in terms)
    return mean, precision


class _Builder:
    """Fits each term once, even if both parameters use it."""

    def __init__(self, table: Table, weights: np.ndarray, style: Style) -> None:
        self.table, self.weights, self.style = table, weights, style
        self.learners: dict[Basis, list[Learners]] = {}
        self._fitted: dict[object, Basis] = {}

    def bases(self, terms: Terms) -> list[Basis]:
        table, bases, incomplete = self.table, list[Basis](), list[str]()
        written = [term for term in terms if isinstance(term, Term) and term.role != "random"]
        siblings: Siblings = {}
        if any(len(term.variables) > 1 for term in written):
            linear = [Term.of_column(term) if isinstance(term, str) else term for term in terms]
            siblings = {
                frozenset(term.variables): term.variables
                for term in linear
                if not term.smooth and term.role in ("candidate", "forced")
            }

        plain = [term if isinstance(term, str) else term.plain_column or term for term in terms]
        for numeric, run in groupby(plain, lambda t: isinstance(t, str) and table.is_numeric(t)):
            if numeric:
                basis, gaps = fit_linear(cast(list[str], list(run)), table, self.weights)
                bases.append(self._shared(basis))
                incomplete += gaps
                continue
            for item in run:
                term = Term.of_column(item) if isinstance(item, str) else item
                if term.role != "random":
                    bases.append(self._fit(term, siblings))
                if term.role in ("candidate", "forced"):
                    counts = {
                        name: np.count_nonzero(table.is_missing(name)) for name in term.columns
                    }
                    incomplete += [name for name, n in counts.items() if 0 < n < table.n_rows]
        if incomplete:
            bases.append(self._shared(Linear(tuple(dict.fromkeys(incomplete)), None)))
        return bases

    def _shared(self, basis: Linear) -> Basis:
        key = (basis.names, basis.means is None)
        if key not in self._fitted:
            self._fitted[key], self.learners[basis] = basis, basis.learners(self.table, self.style)
        return self._fitted[key]

    def _fit(self, term: Term, siblings: Siblings) -> Basis:
        data, first = (self.table, self.weights, self.style), term.variables[0]
        alone = len(term.variables) == 1
        if term in self._fitted and (alone or term.smooth):  # An interaction depends on siblings.
            return self._fitted[term]
        basis: Basis
        if term.smooth:
            basis, learners = fit_smooth(term, *data)
        elif alone and term.role == "candidate" and first.is_factor(self.table):
            basis, learners = fit_factor(first, *data)
        else:
            basis, learners = fit_product(term, siblings, *data)
        self._fitted[term], self.learners[basis] = basis, learners
        return basis
