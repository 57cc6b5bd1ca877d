"""The checked input of a fit: the table, the outcome, and each parameter's terms."""

from collections.abc import Collection, Set
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from betaboost.data.inputs import (
    check_counts,
    copies_of,
    named_columns,
    outcome_columns,
    read_groups,
    read_outcome,
    read_weights,
)
from betaboost.data.table import Table, names_of
from betaboost.data.variables import Variable
from betaboost.estimators.config import Config
from betaboost.families.base import MU, TRIALS
from betaboost.formula.parsing import Formula, parse
from betaboost.formula.terms import (
    BOOSTED,
    Forced,
    RandomTerm,
    SplineTerm,
    Term,
    columns_of,
)
from betaboost.random.grouping import nest


@dataclass(frozen=True)
class Data:
    """It has every row, and terms for every parameter that a family might have."""

    table: Table
    values: np.ndarray  # The outcome as it was given,
    y: np.ndarray  # and as the family reads it.
    title: str
    outcome: tuple[Variable, ...]  # The formula's left side.
    trials: Variable | None  # Where a table has them.
    weights: np.ndarray
    groups: np.ndarray | None  # As given, or else the outermost of the random effects.
    has_own_groups: bool
    terms: dict[str, list[Term]]
    reserved: set[str]  # Columns that `.` leaves out: the weights, the groups and the outcome.

    @property
    def random_terms(self) -> list[RandomTerm]:
        return _random(self.terms[MU])

    def columns(self, parameters: Collection[str], *kinds: type[Term]) -> set[str]:
        """Those that these parameters' terms read."""
        return columns_of(chain.from_iterable(self.terms[name] for name in parameters), *kinds)


def read_data(
    config: Config,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    reserved: Set[str] = frozenset(),
    quiet: bool = False,
) -> Data:
    """A resample is `quiet`, and has the `reserved` columns of the whole table."""
    formulas = {name: parse(text) for name, text in config.formulas.items()}
    outcome = next((formula.outcome for formula in formulas.values() if formula.outcome), ())
    for name, formula in formulas.items():
        if formula.outcome not in ((), outcome):
            raise ValueError(
                f"formula and {name}_formula name different outcomes. Name it in formula only."
            )
    table = Table(X)
    table.quiet = quiet
    family = config.family
    values, title = read_outcome(y, outcome, table, family.columns)
    own = family.read(values, config.scale, title)
    # The trials are known beforehand: `.` leaves them out, but they may be written as a term.
    sources = [{name} - {None} for name in outcome_columns(y, values, table)]
    leaks: set[Any] = {name for variable in outcome for name in variable.columns}.union(*sources)
    reserved, trials = {*reserved, *named_columns(sample_weight, groups), *leaks}, None
    if TRIALS in family.columns:
        name = names_of(y)[-1] or TRIALS
        trials = outcome[-1] if outcome else Variable(name, name)
        leaks -= {trials.tree}
    copies = set[str]()

    def find_copies(among: set[str]) -> set[str]:
        forms = [values]
        if values.ndim > 1:
            forms = [*values.T[: 1 if trials else 2], config.scale.from_unit(family.points(own))]
        return set[str]().union(*(copies_of(form, table, among) for form in forms))

    def read(formula: Formula, reserved: set[str]) -> list[Term]:
        terms = formula.terms(table, leaks, reserved)
        if not quiet and (leaking := sorted(find_copies(columns_of(terms, *BOOSTED, Forced)))):
            copies.update(leaking)
            table.warn_once(
                leaking[0],
                f"Column {leaking[0]!r} equals the outcome, so it is left out. Drop it from X.",
            )
            return formula.terms(table, leaks | copies, reserved)
        return terms

    terms = {MU: read(formulas.pop(MU), reserved)}
    random = _random(terms[MU])
    for name, formula in formulas.items():
        if config.formulas[name] is None:
            terms[name] = _inherited(terms[MU])
            continue
        terms[name] = read(formula, reserved | {c for term in random for c in term.group.columns})
        if _random(terms[name]):
            raise ValueError(
                f"Random effects belong to the mean. Move re() from {name}_formula to formula."
            )

    codes = None if groups is None else read_groups(groups, table)
    if codes is None and random:
        codes = nest(random, table)[-1].categories(table).codes
    weights = read_weights(sample_weight, table)
    if config.weight_kind == "counts":
        check_counts(weights)
    return Data(
        table=table,
        values=values,
        y=own,
        title=title,
        outcome=outcome,
        trials=trials,
        weights=family.weigh(own, weights, title),
        groups=codes,
        has_own_groups=groups is not None,
        terms=terms,
        reserved=reserved | copies,
    )


def _inherited(mean: list[Term]) -> list[Term]:
    """The default terms of the other parameters. The mean's direction says nothing of theirs."""
    terms = (term for term in mean if isinstance(term, (*BOOSTED, Forced)))
    return list(dict.fromkeys(t.unconstrained() if isinstance(t, SplineTerm) else t for t in terms))


def _random(terms: list[Term]) -> list[RandomTerm]:
    return [term for term in terms if isinstance(term, RandomTerm)]
