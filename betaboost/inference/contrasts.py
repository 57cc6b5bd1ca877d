"""An exposure's contrasts, corrected by one step.

A difference of predictions inherits the shrinkage and any misfit of the family. The residuals are
therefore regressed on the model's columns and on their products with the exposure, and that fit is
added to the predictions (Chernozhukov, Newey and Singh 2022).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from betaboost.correction.confounders import RIDGE, find_confounders, standardise
from betaboost.correction.step import Correction, Linearised
from betaboost.engine.learners import varies
from betaboost.estimators.preparation import Prepared
from betaboost.families.base import MU
from betaboost.inference.exposure import Contrast, Exposure
from betaboost.inference.overlap import check_overlap
from betaboost.inference.quantities import Quantity
from betaboost.model.fitted import FittedModel
from betaboost.terms.basis import row_products

# In rows' worth, the ridge on a product with the exposure, and more for each further bend. It lets
# a small arm borrow from the others.
_PRODUCT_RIDGE, _BEND_RIDGE = 1.0, 30.0
_MOST_PRODUCTS = 200


class Effect(NamedTuple):
    name: str
    value: float
    influence: np.ndarray  # Each row's first-order contribution to its error.
    shares: np.ndarray  # Each row's expected share of its variance.


@dataclass(frozen=True)
class Study:
    prepared: Prepared
    model: FittedModel
    exposure: Exposure
    quantity: Quantity

    @cached_property
    def _predicted(self) -> np.ndarray:
        return np.array([self.quantity.predict(setting) for setting in self.exposure.settings])

    def effects(self, subgroups: dict[str, np.ndarray]) -> list[list[Effect]]:
        """For each subgroup's rows. Its key is what a message adds to say where."""
        regressors = [_Regressors(self, rows, where) for where, rows in subgroups.items()]
        # Random effects tie the subgroups together: earlier visits speak for later ones.
        batches = [regressors] if self.model.random else [[own] for own in regressors]
        return [effects for batch in batches for effects in self._correct(batch)]

    def _correct(self, batch: Sequence["_Regressors"]) -> Iterator[list[Effect]]:
        rows = np.concatenate([own.rows for own in batch])
        weights, people = self.prepared.problem.weights[rows], self.prepared.people[rows]
        at, unit = self._linearise(rows)
        columns = block_diag(*(own.columns for own in batch))
        correction = Correction(
            at, [columns], np.diag(unit * np.concatenate([own.ridges for own in batch]))
        )
        # Each residual has lost its leverage's share of its variance.
        scores = correction.scores[0] / np.sqrt((1 - correction.leverages / people).clip(0.01))

        def effect(own: _Regressors, end: int, contrast: Contrast) -> Effect:
            changes, (name, low, high, divisor) = own.changes(contrast), contrast
            places, functional = slice(end - len(changes), end), np.zeros(len(columns))
            shares = self.prepared.problem.weights[own.rows]
            shares = shares / shares.sum()
            plain = (self._predicted[high] - self._predicted[low]) / divisor
            effects = plain[own.rows] + correction.step[places] @ changes
            functional[places] = changes @ shares
            alpha, kept = correction.representer(functional), self.prepared.kept
            influence, variances = np.zeros((2, len(self.prepared.data.y)))
            influence[kept[rows]] = alpha[0] * scores
            influence[kept[own.rows]] += shares * (effects - shares @ effects)
            variances[kept[rows]] = (alpha * at.weigh(alpha))[0] * weights / people
            return Effect(name, shares @ effects, influence, variances)

        for own, end in zip(batch, np.cumsum([len(own.columns) for own in batch]), strict=True):
            yield [effect(own, end, contrast) for contrast in self.exposure.contrasts]

    @cached_property
    def _residuals(self) -> np.ndarray:
        codes = self.exposure.codes
        if codes is None:
            return self.quantity.observed - self.quantity.predict(self.prepared.table)
        return self.quantity.observed - self._predicted[codes, np.arange(len(codes))]

    def _linearise(self, rows: np.ndarray) -> tuple[Linearised, float]:
        """Least squares, and the information of one row.

        Under `re()` it is generalised least squares, which dropout biases far less.
        """
        prepared, model, unit, loadings = self.prepared, self.model, 1.0, None
        weights = prepared.problem.weights
        table = prepared.table
        seen = self.quantity.seen[rows]
        residuals = self._residuals[None, rows] / seen
        if model.random:
            unit = float(
                np.mean(model.family.residuals(MU, model.links(table), prepared.y)[1] ** 2)
            )
            loadings = model.random.loadings(table, weights / prepared.people)[rows]
        return Linearised.least_squares(residuals, unit * weights[rows] * seen, loadings), unit


class _Regressors:
    """One subgroup's: a constant, the confounders, the exposure's own columns, and the products."""

    def __init__(self, study: Study, mask: np.ndarray, where: str) -> None:
        prepared, self.exposure, self.rows = study.prepared, study.exposure, np.flatnonzero(mask)
        modifiers, curves = (
            f(prepared.table)[:, mask] for f in (self.exposure.modifiers, self.exposure.curves)
        )
        predictors = list(study.model.predictors.values())
        size = prepared.problem.weights[mask].sum()
        confounders = find_confounders(
            predictors, self.exposure.constant, mask, standardise(modifiers), size
        )
        check_overlap(self.exposure, mask, modifiers, prepared.people[mask], confounders, where)
        priority = np.lexsort(
            (confounders.roughness, ~confounders.in_model | (confounders.roughness > 2))
        )
        self._modified = confounders.take(priority[: max(_MOST_PRODUCTS // len(modifiers), 20)])
        is_varying = varies(curves.min(axis=1), curves.max(axis=1))
        self._scales = np.where(is_varying, curves.std(axis=1), np.inf)[:, None]

        own = self._of_exposure(curves - curves.mean(axis=1, keepdims=True), modifiers)
        self.columns = np.vstack([np.ones(len(self.rows)), confounders.columns, own])
        products = np.tile(_PRODUCT_RIDGE + _BEND_RIDGE * self._modified.roughness, len(modifiers))
        self.ridges = np.append(np.full(len(self.columns) - len(products), RIDGE), products)

    def changes(self, contrast: Contrast) -> np.ndarray:
        """How the last columns, those that depend on the exposure, change in each row."""
        exposure = self.exposure
        low, high = exposure.settings[contrast.low], exposure.settings[contrast.high]
        gaps = (
            (f(high) - f(low)) / contrast.divisor for f in (exposure.curves, exposure.modifiers)
        )
        return self._of_exposure(*(gap[:, self.rows] for gap in gaps))

    def _of_exposure(self, curves: np.ndarray, modifiers: np.ndarray) -> np.ndarray:
        return np.vstack([curves / self._scales, row_products(modifiers, self._modified.columns)])
