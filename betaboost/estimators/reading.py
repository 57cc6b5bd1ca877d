"""The checked input of a fit: the table, the outcome, and each parameter's terms."""

from collections.abc import Collection, Sequence, Set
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
from betaboost.families.base import MU
from betaboost.families.recording import TRIALS
from betaboost.formula.parsing import parse
from betaboost.formula.terms import BOOSTED, Forced, SplineTerm, Term, columns_of, random_terms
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
    #: Columns that `.` leaves out: the weights, the groups and the outcome.
    reserved: Set[str] = frozenset()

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
    outcome, table, family = left_side(config), Table(X), config.family
    table.quiet = quiet
    values, title = read_outcome(y, outcome, table, family.columns)
    own = family.read(values, config.scale, title)
    leaks = {name for v in outcome for name in v.columns} | outcome_columns(y, values, table)
    reserved, trials = {*reserved, *named_columns(sample_weight, groups), *leaks}, None
    if TRIALS in family.columns:  # They are known beforehand, so they may be written as a term.
        name = names_of(y)[-1] or TRIALS
        trials = outcome[-1] if outcome else Variable(name, name)
        leaks, reserved = leaks - {trials.tree}, reserved | set(trials.columns)

    terms = read_terms(config, table, leaks, reserved)
    forms: Sequence[np.ndarray] = [values]
    if values.ndim > 1:
        forms = [*values.T[: 1 if trials else 2], config.scale.from_unit(family.points(own))]
    written = (terms[k] for k, text in config.formulas.items() if k == MU or text)
    offered = columns_of(chain.from_iterable(written), *BOOSTED, Forced)
    copies = set[str]().union(*(copies_of(form, table, offered) for form in forms if not quiet))
    if copies:
        message = f"Column {min(copies)!r} equals the outcome, so it is left out. Drop it from X."
        table.warn_once(min(copies), message)
        terms = read_terms(config, table, leaks | copies, reserved)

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
        groups=outermost_groups(terms[MU], table) if groups is None else read_groups(groups, table),
        has_own_groups=groups is not None,
        terms=terms,
        reserved=reserved | copies,
    )


def left_side(config: Config) -> tuple[Variable, ...]:
    sides = {name: parse(text).outcome for name, text in config.formulas.items()}
    outcome = next(filter(None, sides.values()), ())
    for name, side in sides.items():
        if side not in ((), outcome):
            raise ValueError(
                f"formula and {name}_formula name different outcomes. Name it in formula only."
            )
    return outcome


def read_terms(
    config: Config, table: Table, outcomes: Set[str], reserved: Set[str]
) -> dict[str, list[Term]]:
    """By parameter. `outcomes` are never terms, and `.` leaves out `reserved`."""
    mean = parse(config.formula).terms(table, outcomes, reserved)
    reserved = {*reserved, *(name for t in random_terms(mean) for name in t.group.columns)}
    terms, inherited = {MU: mean}, _inherited(mean)
    for name, text in config.formulas.items():
        if name == MU:
            continue
        terms[name] = inherited if text is None else parse(text).terms(table, outcomes, reserved)
        if random_terms(terms[name]):
            raise ValueError(
                f"Random effects belong to the mean. Move re() from {name}_formula to formula."
            )
    return terms


def outermost_groups(mean: list[Term], table: Table) -> np.ndarray | None:
    random = random_terms(mean)
    return nest(random, table)[-1].categories(table).codes if random else None


def _inherited(mean: list[Term]) -> list[Term]:
    """The default terms of the other parameters. The mean's direction says nothing of theirs."""
    terms = (term for term in mean if isinstance(term, (*BOOSTED, Forced)))
    return list(dict.fromkeys(t.unconstrained() if isinstance(t, SplineTerm) else t for t in terms))
