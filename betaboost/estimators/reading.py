"""The checked input of a fit: the table, the outcome, and each parameter's terms."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from betaboost.data.inputs import outcome_columns, read_groups, read_outcome, read_weights
from betaboost.data.table import Table
from betaboost.data.variables import Variable
from betaboost.estimators.config import Config
from betaboost.families.base import MU
from betaboost.formula.parsing import parse
from betaboost.formula.terms import BOOSTED, Forced, RandomTerm, Term, columns_of, without_columns


@dataclass(frozen=True)
class Data:
    """It has every row, and terms for every parameter that a family might have."""

    table: Table
    y: np.ndarray  # On the user's scale.
    title: str
    outcome: Variable | None
    weights: np.ndarray
    groups: np.ndarray | None  # As given, or else those of the random effects.
    terms: dict[str, list[Term]]

    @property
    def random_terms(self) -> list[RandomTerm]:
        return _random(self.terms[MU])

    def columns(self, parameters: Collection[str], *kinds: type[Term]) -> set[str]:
        """Those that these parameters' terms read."""
        return columns_of(chain.from_iterable(self.terms[name] for name in parameters), *kinds)


def read_data(config: Config, X: Any, y: Any, sample_weight: Any, groups: Any) -> Data:
    formulas = {name: parse(text) for name, text in config.formulas.items()}
    outcome = next((formula.outcome for formula in formulas.values() if formula.outcome), None)
    for name, formula in formulas.items():
        if formula.outcome not in (None, outcome):
            raise ValueError(
                f"formula and {name}_formula name different outcomes. Name it in formula only."
            )
    table = Table(X)
    values, title = read_outcome(y, outcome, table)
    leaks = outcome_columns(y, values, outcome, table)

    terms = {MU: formulas.pop(MU).terms(table, leaks)}
    random = _random(terms[MU])
    for name, formula in formulas.items():
        if config.formulas[name] is None:
            terms[name] = [term for term in terms[MU] if isinstance(term, (*BOOSTED, Forced))]
            continue
        grouping = {column for term in random for column in term.group.columns}
        terms[name] = without_columns(formula.terms(table, leaks), grouping)
        if _random(terms[name]):
            raise ValueError(
                f"Random effects belong to the mean. Move re() from {name}_formula to formula."
            )

    codes = None if groups is None else read_groups(groups, table.n_rows)
    if codes is None and random:
        codes = random[0].group.categories(table).codes
    weights = read_weights(sample_weight, table.n_rows)
    return Data(table, values, title, outcome, weights, codes, terms)


def _random(terms: list[Term]) -> list[RandomTerm]:
    return [term for term in terms if isinstance(term, RandomTerm)]
