"""A fitted model: coefficients and their path, and the predictions that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betaboost.data.scale import Scale
from betaboost.data.table import Table, is_frame
from betaboost.data.variables import Variable
from betaboost.families.beta import MU, PHI
from betaboost.families.conditional import InflatedBeta
from betaboost.families.distribution import PredictiveDistribution
from betaboost.families.inflation import LOWER, NO_MASS, UPPER
from betaboost.model.predictor import Predictor
from betaboost.random.grouping import RandomTerms


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """Estimates for the scaled covariates of `terms`."""

    terms: RandomTerms
    variances: np.ndarray
    values: np.ndarray  # Groups by terms.
    covariances: np.ndarray

    def effects(self, table: Table) -> np.ndarray:
        """Terms by rows; zero for a new group."""
        groups, covariates = self.terms.grouping(table)
        return (self.values[groups] * covariates).T * (groups >= 0)

    def spread(self, table: Table) -> np.ndarray:
        """The standard deviation of η that remains."""
        groups, z = self.terms.grouping(table)
        known = np.einsum("ia,iab,ib->i", z, self.covariances[groups], z)
        return np.sqrt(np.where(groups >= 0, known.clip(min=0), z**2 @ self.variances))


@dataclass(frozen=True, eq=False)
class FittedModel:
    estimator_name: str
    columns: list[str]
    has_names: bool
    required: list[str]  # The columns that the terms read.
    candidate_columns: list[str]  # Those that can be selected.
    outcome: Variable | None
    scale: Scale
    inflated: bool
    predictors: tuple[Predictor, Predictor]
    gammas: np.ndarray  # After each iteration, from 0 on.
    random: RandomEffects | None
    null: np.ndarray  # The γs, η and ζ of the intercept-only model.
    null_risk: float
    risk: float
    n_rows: int
    total_weight: float
    n_estimators: int | tuple[int, int]
    train_risk: np.ndarray
    fold_risks: np.ndarray | None
    deselection: float
    zeta_shift: float  # The calibration of the precision. Its last intercept includes it.

    def table(self, X: Any) -> Table:
        """New data, matched by name where names can decide, and otherwise by position."""
        table = Table(X, None if is_frame(X) else self.columns)
        data = table.data
        if is_frame(X):
            if table.names == self.columns or all(name in table for name in self.required):
                return table
            if self.has_names and table.has_any_name:
                for name in self.required:
                    table.require(name)
        if data.shape[1] != len(self.columns):
            raise ValueError(
                f"X has {data.shape[1]} features, but {self.estimator_name} is expecting "
                f"{len(self.columns)} features as input. Pass the columns of the training data."
            )
        return Table(X, self.columns) if is_frame(X) else table

    def _random_part(self, table: Table) -> np.ndarray | float:
        return self.random.effects(table).sum(axis=0) if self.random else 0.0

    def eta(self, table: Table) -> np.ndarray:
        return self.predictors[MU].link(table) + self._random_part(table)

    def conditional(self, table: Table) -> InflatedBeta:
        return InflatedBeta(self.eta(table), self.predictors[PHI].link(table), self.gammas[-1])

    def _expected(self, eta: np.ndarray, gamma: np.ndarray) -> np.ndarray:
        mean = InflatedBeta(eta, np.zeros(1), gamma).mean()
        return self.scale.from_unit(self.scale.unsqueeze(mean))

    def predict(self, table: Table) -> np.ndarray:
        return self._expected(self.eta(table), self.gammas[-1])

    def staged_predict(self, table: Table) -> Iterator[np.ndarray]:
        stages = zip(self.predictors[MU].staged_links(table), self.gammas, strict=True)
        next(stages)
        random = self._random_part(table)
        return (self._expected(eta + random, gamma) for eta, gamma in stages)

    def distribution(self, table: Table, scale: Scale) -> PredictiveDistribution:
        centre = self.conditional(table)
        spread = self.random.spread(table) if self.random else np.zeros(table.n_rows)
        return PredictiveDistribution(scale, centre.eta, centre.zeta, centre.gamma, spread)

    @property
    def _unit_scale(self) -> Scale:
        return replace(self.scale, lower=0.0, upper=1.0)

    def log_likelihoods(self, table: Table, unit: np.ndarray) -> np.ndarray:
        """Of outcomes on the unit scale."""
        return self._finite(self.distribution(table, self._unit_scale).logpdf(unit), unit)

    def null_log_likelihoods(self, unit: np.ndarray) -> np.ndarray:
        gamma, eta, zeta = self.null[:3], self.null[3:4], self.null[4:]
        values, inverse = (
            np.unique(unit, return_inverse=True) if self.scale.n_steps else (unit, ...)
        )
        null = PredictiveDistribution(self._unit_scale, eta, zeta, gamma, np.zeros(1))
        return self._finite(null.logpdf(values)[inverse], unit)

    def _finite(self, values: np.ndarray, unit: np.ndarray) -> np.ndarray:
        values = np.where(values == -np.inf, np.log(1e-300), values)  # A probability underflowed.
        # A bound that training never showed counts as half an observation, not as impossible.
        squeezed, gamma = self.scale.squeeze(unit), self.gammas[-1]
        unseen = ((squeezed <= 0) & (gamma[LOWER] >= NO_MASS)) | (
            (squeezed >= 1) & (gamma[UPPER] >= NO_MASS)
        )
        return np.where(unseen, np.maximum(values, np.log(0.5 / (self.total_weight + 1))), values)
