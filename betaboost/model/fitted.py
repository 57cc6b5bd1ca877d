"""A fitted model: coefficients and their path, and the predictions that follow from them."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from betaboost.data.scale import Scale
from betaboost.data.table import Table, is_frame
from betaboost.data.variables import Variable
from betaboost.families.base import Family
from betaboost.families.distribution import PredictiveDistribution
from betaboost.families.quadrature import average_mean, log_likelihoods
from betaboost.families.recording import Links
from betaboost.model.estimates import Estimates
from betaboost.model.predictor import Predictor
from betaboost.random.fitted import RandomEffects


@dataclass(frozen=True, eq=False)
class FittedModel:
    estimator_name: str
    columns: list[str]
    has_names: bool
    required: list[str]  # The columns that the terms read.
    candidate_columns: list[str]  # Those that can be selected.
    filled: list[tuple[str, int]]  # The columns with empty cells in training, and how many.
    outcome: tuple[Variable, ...]  # The formula's left side.
    trials: Variable | None  # Where a table has them, if the outcome is a count.
    family: Family
    paths: tuple[Predictor, ...]  # One for each of the family's parameters.
    random: RandomEffects | None
    null: np.ndarray  # The intercepts of the intercept-only model.
    null_risk: float
    risk: float
    n_rows: int
    total_weight: float
    sample_size: float  # The effective one, under sampling weights.
    n_estimators: int | tuple[int, int]
    train_risk: np.ndarray
    fold_risks: np.ndarray | None
    deselection: float
    precision_shift: float  # The calibration of the log precision. Its last intercept includes it.
    forced: tuple[Estimates, ...] | None  # One for each of `predictors`; `None` in format 1.
    n_parameters: int | None  # If nothing was boosted.

    @property
    def scale(self) -> Scale:
        return self.family.scale

    @property
    def effective_risk(self) -> float:
        """At the weights' effective sample size."""
        return self.risk * self.sample_size / self.total_weight

    @property
    def outcome_name(self) -> str:
        return self.family.outcome_name([variable.label for variable in self.outcome])

    @cached_property
    def _by_name(self) -> dict[str, Predictor]:
        return {p.name: path for p, path in zip(self.family.parameters, self.paths, strict=True)}

    @cached_property
    def predictors(self) -> dict[str, Predictor]:
        """Those that can have terms."""
        return {name: self._by_name[name] for name in self.family.with_terms}

    def predictor(self, parameter: str) -> Predictor:
        self.family.require(parameter)
        return self.predictors[parameter]

    def estimates(self, parameter: str) -> Estimates:
        self.family.require(parameter)
        if self.forced is None:
            raise ValueError("This model was saved without standard errors. Refit it to get them.")
        return self.forced[self.family.with_terms.index(parameter)]

    @property
    def intercepts(self) -> Links:
        return {name: path.intercepts[-1:] for name, path in self._by_name.items()}

    @property
    def boundary_params(self) -> dict[str, float]:
        return self.family.boundary_params({k: v.item() for k, v in self.intercepts.items()})

    def slimmed(self) -> "FittedModel":
        """Without paths, unselected terms and groups: small enough to keep thousands."""
        return replace(
            self,
            columns=[],
            required=[],
            candidate_columns=[],
            paths=tuple(path.without_path() for path in self.paths),
            random=self.random and self.random.without_groups(),
            train_risk=self.train_risk[-1:].copy(),
            fold_risks=None,
        )

    @cached_property
    def _optional(self) -> set[str]:
        """Without its identifiers, a table is one of new groups."""
        return self.random.grouping_columns - set(self.candidate_columns) if self.random else set()

    def given(self, table: Table) -> Links:
        """What a distribution takes as known, from the table."""
        if self.trials is None:
            return {}
        if absent := [name for name in self.trials.columns if name not in table]:
            raise ValueError(
                f"The distribution of a count needs each row's trials, but X has no column "
                f"{absent[0]!r}. Add it; predict gives the expected share without it."
            )
        return self.family.read_given(self.trials.numbers(table), f"Column {self.trials.label!r}")

    def simulate(
        self, table: Table, given: Links, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """The outcomes of one study after another, each with new groups."""
        links, no_spread = {**self.fixed_links(table), **given}, np.zeros(table.n_rows)
        loadings = self.random.loadings(table) if self.random else np.empty((table.n_rows, 0))
        while True:
            own = self.family.shifted(links, loadings @ rng.standard_normal(loadings.shape[1]))
            yield self.family.distribution(own, no_spread).rvs(random_state=rng)

    def table(self, X: Any) -> Table:
        """New data, matched by name where names can decide, and otherwise by position."""
        table = Table(X, None if is_frame(X) else self.columns)
        if is_frame(X):
            required = [name for name in self.required if name not in self._optional]
            is_named = table.has_any_name or len(required) == len(self.required)
            if table.names == self.columns or (
                is_named and all(name in table for name in required)
            ):
                return table
            if self.has_names and table.has_any_name:
                for name in required:
                    table.require(name)
        if table.data.shape[1] != len(self.columns):
            raise ValueError(
                f"X has {table.data.shape[1]} features, but {self.estimator_name} is expecting "
                f"{len(self.columns)} features as input. Pass the columns of the training data."
            )
        if self.has_names:
            warnings.warn(
                f"X has no column names, but {self.estimator_name} was fitted to a frame. Its "
                f"columns are taken to be {self.columns[:8]}, in that order. Pass a frame instead.",
                UserWarning,
                stacklevel=3,
            )
        return Table(X, self.columns) if is_frame(X) else table

    def fixed_links(self, table: Table, names: Collection[str] = ()) -> Links:
        """Of these parameters, or of all, without random effects."""
        return {name: self._by_name[name].link(table) for name in names or self._by_name}

    def links(self, table: Table, names: Collection[str] = ()) -> Links:
        """The same with each group's effects."""
        links = self.fixed_links(table, names)
        return self.family.shifted(links, self._effects(table)) if self.random else links

    def _effects(self, table: Table) -> np.ndarray | float:
        return self.random.effects(table).sum(axis=0) if self.random else 0.0

    def _expected(self, table: Table, stages: Iterable[Links]) -> Iterator[np.ndarray]:
        """From fixed links. A known group has its own effects; a new one's are integrated out."""
        family, effects = self.family, self._effects(table)
        spread = self.random.population_spread(table) if self.random else np.zeros(1)
        new = np.flatnonzero(spread)
        for fixed in stages:
            mean = family.mean(links := family.shifted(fixed, effects) if self.random else fixed)
            if len(new):
                mean[new] = average_mean(family, {k: v[new] for k, v in links.items()}, spread[new])
            yield self.scale.from_unit(mean)

    def predict(self, table: Table) -> np.ndarray:
        return next(self._expected(table, [self.fixed_links(table, self.family.mean_reads)]))

    def staged_predict(self, table: Table) -> Iterator[np.ndarray]:
        names = self.family.mean_reads
        stages = zip(*(self._by_name[name].staged_links(table) for name in names), strict=True)
        next(stages)
        return self._expected(table, (dict(zip(names, own, strict=True)) for own in stages))

    def _conditional(self, table: Table, given: Links) -> tuple[Links, np.ndarray]:
        spread = self.random.spread(table) if self.random else np.zeros(table.n_rows)
        return {**self.links(table), **given}, spread

    def distribution(self, table: Table, given: Links) -> PredictiveDistribution:
        return self.family.distribution(*self._conditional(table, given))

    def marginal_spread(self, table: Table) -> np.ndarray:
        return self.random.marginal_spread(table) if self.random else np.zeros(table.n_rows)

    def marginal(self, table: Table, given: Links, shift: float = 0.0) -> PredictiveDistribution:
        """`distribution` as if every group were new, and its effects centred on `shift`."""
        links = {**self.family.shifted(self.fixed_links(table), shift), **given}
        return self.family.distribution(links, self.marginal_spread(table))

    def marginal_mean(self, table: Table, shift: float = 0.0) -> np.ndarray:
        """`predict` in the same way."""
        links = self.family.shifted(self.fixed_links(table, self.family.mean_reads), shift)
        return self.scale.from_unit(average_mean(self.family, links, self.marginal_spread(table)))

    def log_likelihoods(self, table: Table, y: np.ndarray) -> np.ndarray:
        return self._log_likelihoods(*self._conditional(table, self.family.given(y)), y)

    def null_log_likelihoods(self, y: np.ndarray) -> np.ndarray:
        y, inverse = np.unique(y, return_inverse=True) if self.scale.n_steps else (y, ...)
        links = dict(zip(self._by_name, np.outer(self.null, np.ones(len(y))), strict=True))
        return self._log_likelihoods(links, np.zeros(len(y)), y)[inverse]

    def _log_likelihoods(self, links: Links, spread: np.ndarray, y: np.ndarray) -> np.ndarray:
        """A bound that training never showed counts as half an observation, not as impossible."""
        values = log_likelihoods(self.family, links, spread, y)
        points = self.scale.squeeze(self.family.points(y))
        lower, upper = np.array(self.family.expects_bounds)
        unseen = ((points <= 0) & ~lower) | ((points >= 1) & ~upper)
        least = np.log(0.5 / (self.sample_size + 1))
        return np.where(unseen, np.maximum(values, least) if self.scale.n_steps else least, values)
