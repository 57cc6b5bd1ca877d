"""The pairs that `interactions` finds, as terms of the mean."""

from dataclasses import replace
from typing import Any

import numpy as np

from betaboost.data.variables import Variable
from betaboost.engine.problem import Candidates, Sample
from betaboost.engine.run import Run
from betaboost.estimators.config import Config
from betaboost.estimators.preparation import Prepared, prepare
from betaboost.families.base import MU
from betaboost.formula.terms import Candidate, Columns, SplineTerm, Written
from betaboost.selection.pairs import level_features, rank_features, strongest_pairs
from betaboost.terms.catalogue import is_rich

_MOST_LEVELS = 12
# Few knots, for a pair costs a pass over the rows for each of its columns.
_SHAPE: dict[str, Any] = {"knots": 2, "degree": 1, "found": True}


class Screen:
    """Pairs of the mean's candidates. Forced, monotone and cyclic columns keep their form."""

    def __init__(self, prepared: Prepared, count: int) -> None:
        self.prepared, self.count, table = prepared, count, prepared.table
        terms, variables = prepared.data.terms[MU], list[Variable]()
        for term in terms:
            match term:
                case Columns(names):
                    variables += (Variable(name, name) for name in names)
                case Candidate(variables=[one]):
                    variables.append(one)
                case SplineTerm(variables=[one], by=None, monotone=None, cyclic=None):
                    variables.append(one)
        self.written = {frozenset(t.columns) for t in terms if isinstance(t, Written)}
        self.features = {}
        for variable in dict.fromkeys(variables):
            if not variable.is_factor(table):
                features = rank_features(variable.numbers(table))
            elif len((column := variable.categories(table)).values) <= _MOST_LEVELS:
                features = level_features(column.codes, len(column.values))
            else:
                continue
            if len(features):
                self.features[variable] = features

    def pairs(self, sample: Sample, n_iterations: int) -> list[Written]:
        """By what so many iterations of the additive model leave unexplained in this sample."""
        if len(self.features) < 2:
            return []
        run = Run(self.prepared.problem, sample, delay=n_iterations, keep_fits=False)
        scores, variables = run.advance(n_iterations).states.scores[run.slot, 0], [*self.features]
        spare = sum(len(columns) <= 2 for columns in self.written)
        found = strongest_pairs([*self.features.values()], scores, self.count + spare)
        terms = (self._term(variables[a], variables[b]) for a, b in found)
        return [term for term in terms if frozenset(term.columns) not in self.written][: self.count]

    def _term(self, a: Variable, b: Variable) -> Written:
        table = self.prepared.table
        rich = [v for v in (a, b) if not v.is_factor(table) and is_rich(v.numbers(table))]
        # Beyond the data, a product of two lines would grow faster than either.
        rich = [v.clamped(table) for v in rich]
        if len(rich) == 2:
            label = f"s({a.label}, {b.label})"
            return SplineTerm(label, tuple(rich), **_SHAPE)
        if rich:
            x, by = rich[0], replace(b if rich[0].label == a.label else a, categorical=True)
            return SplineTerm(f"s({x.label}, by={by.label})", (x,), by, **_SHAPE)
        return Candidate(f"{a.label}:{b.label}", (a, b))


def with_pairs(config: Config, prepared: Prepared, pairs: list[Written]) -> Prepared:
    terms = prepared.data.terms | {MU: [*prepared.data.terms[MU], *dict.fromkeys(pairs)]}
    return prepare(config, replace(prepared.data, terms=terms), prepared.family)


def offers_of_folds(prepared: Prepared, pairs: list[list[Written]]) -> list[Candidates]:
    """Each fold's candidates: of the pairs that any fold found, only its own."""
    catalogue, (mean, *others) = prepared.catalogue, prepared.problem.candidates
    labels = np.array([basis.labels[0] if basis else "" for basis, _, _ in catalogue.origins])
    found = {term.label for own in pairs for term in own}
    foreign = (np.isin(labels, [*found - {term.label for term in own}]) for own in pairs)
    return [[mean[~mask[catalogue.origin_of[mean]]], *others] for mask in foreign]
