"""What the two estimators share: fitting, predicting, fitted attributes and pickling."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from betaboost.arguments import check, count_from, one_of
from betaboost.estimators.config import Config
from betaboost.estimators.preparation import prepare
from betaboost.estimators.reading import Data, read_data
from betaboost.estimators.training import train
from betaboost.families.base import MU, Family
from betaboost.families.distribution import PredictiveDistribution
from betaboost.model import persistence
from betaboost.model.fitted import FittedModel
from betaboost.model.forecast import forecast
from betaboost.model.observed import observe
from betaboost.model.predictor import Predictor
from betaboost.model.scoring import maddala_r2
from betaboost.model.summary import summarise
from betaboost.random.fitted import RandomEffects
from betaboost.report import Report
from betaboost.terms.linear import Linear


class BaseBetaBoost(RegressorMixin, BaseEstimator):
    """All fitted state is one immutable object, which `fit` sets as its last act."""

    # With metadata routing, the weights of a fit weigh its score too.
    __metadata_request__score = {"sample_weight": True}

    formula: str | None
    _model: FittedModel | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : pandas or polars frame, or array
            Numeric, text, boolean and categorical columns; cells may be empty.
        y : array, optional
            The outcome, within `bounds`, or the two columns that `outcome` asks for. By default it
            is the formula's left side, taken from `X`.
        sample_weight : array or column name, optional
            Relative weights, or counts; see `weight_kind`. A weight of 0 leaves the row out.
        groups : array or column name, optional
            Rows of one group stay together when stopping is chosen. Under `re()` the default is
            its outermost grouping. A column that is named here or as the weights is left out of
            `.`.
        """
        config = Config.of(self)
        return self._fit(config, read_data(config, X, y, sample_weight, groups))

    def _fit(self, config: Config, data: Data, family: Family | None = None) -> Self:
        self._model = train(config, prepare(config, data, family))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The expected outcome on the user's scale, with any mass on the bounds; or the share.

        Under `re()`, a known group gets its own effects, and a new group the average over all.
        Without the grouping column, all groups are new.
        """
        return self.model_.predict(self.model_.table(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each iteration, from the first. Random effects are the final ones."""
        return self.model_.staged_predict(self.model_.table(X))

    def predict_params(self, X: Any) -> pd.DataFrame:
        """`mu` (on the unit scale) and `phi`; if a bound has mass, also `p_lower` and `p_upper`.

        Those two are the whole probability of each end score, and `mu` is then the mean of the
        beta part, not of the outcome.
        """
        table = self.model_.table(X)
        params = self.model_.family.describe(self.model_.links(table))
        return pd.DataFrame(params, table.index, copy=False)

    def predict_distribution(self, X: Any, history: Any = None) -> PredictiveDistribution:
        """Each row's predictive distribution, on the user's scale.

        For counts it is that of the successes, and `X` needs the trials: the column that the
        formula or a frame `y` named, or else `"trials"`.

        Under `re()`, `history` is a frame of earlier rows, with their outcome, of groups that
        training did not have. Those groups' rows in `X` are then forecast from it, without a refit.
        """
        table = self.model_.table(X)
        return (
            self.model_.distribution(table, self.model_.given(table))
            if history is None
            else forecast(self.model_, table, history)
        )

    def simulate(self, X: Any, n: int | None = None, random_state: Any = None) -> np.ndarray:
        """Outcomes for a whole study with these rows, or an array of `n` such studies.

        Under `re()`, every group in every study is new: it gets one draw of effects, which all its
        rows share.
        """
        if n is not None:
            check("n", n, count_from(1))
        table, rng = self.model_.table(X), np.random.default_rng(random_state)
        studies = self.model_.simulate(table, self.model_.given(table), rng)
        return next(studies) if n is None else np.array(list(islice(studies, n)))

    def predict_terms(self, X: Any, parameter: str = "mu") -> pd.DataFrame:
        """Each term's contribution on the link scale.

        With `coefficients(parameter)["Intercept"]` they sum to the predictor.
        """
        predictor, random = self.model_.predictor(parameter), self.model_.random
        table = self.model_.table(X)
        effects, labels = predictor.effects(table), predictor.labels
        if random and parameter == MU:
            effects = np.vstack([effects, random.effects(table)])
            labels += random.labels
        return pd.DataFrame(effects.T, table.index, labels, copy=False)

    def coefficients(self, parameter: str = "mu") -> pd.Series:
        """The intercept and the linear and categorical coefficients, in the columns' own units.

        They are on the link scale: `link` for `"mu"`, log for `"phi"`, and for `"lower"` and
        `"upper"` the log odds against the beta part. Factors are compared with their first level,
        and unselected terms are 0. Splines are in `predict_terms`.
        """
        return self.model_.predictor(parameter).coefficients().rename(parameter)

    def coefficient_table(self, parameter: str = "mu", *, confidence: float = 0.95) -> pd.DataFrame:
        """The `estimate`, `std_error`, `lower`, `upper` and `p_value` of each forced coefficient.

        They are on the link scale, and include the intercept if nothing is boosted. Standard errors
        are the model's own, and robust under `groups` or sampling weights. The estimates are
        corrected for the shrinkage of other terms, and rest on the rows that have every forced or
        selected column (`attrs["n_rows"]`), so they can differ from `coefficients`.
        """
        return self.model_.estimates(parameter).frame(confidence)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Maddala's pseudo-R², against the intercept-only model of the training data."""
        return maddala_r2(observe(self.model_, X, y, sample_weight))

    def summary(self) -> Report:
        """The fit and its selected terms, as text that a notebook shows as tables."""
        return summarise(self.model_)

    @property
    def model_(self) -> FittedModel:
        """The fitted state behind the attributes. Its layout is not public."""
        if self._model is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._model

    @property
    def n_features_in_(self) -> int:
        """The number of columns of the training data."""
        return len(self.model_.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names, if they all were text."""
        if not self.model_.has_names:
            raise AttributeError("feature_names_in_ exists only after fitting to named columns.")
        return np.array(self.model_.columns, object)

    @property
    def n_estimators_(self) -> int | tuple[int, int]:
        """The number of iterations of the fitted model."""
        return self.model_.n_estimators

    @property
    def n_updates_(self) -> dict[str, int]:
        """How many iterations updated each parameter."""
        return {name: own.n_updates for name, own in self.model_.predictors.items()}

    @property
    def selected_(self) -> dict[str, list[str]]:
        """The columns with an effect on each parameter, forced ones included."""
        return {
            name: [column for column in self.model_.columns if column in own.selected_columns]
            for name, own in self.model_.predictors.items()
        }

    @property
    def deselection_(self) -> float:
        """The share of the risk reduction below which terms were dropped."""
        return self.model_.deselection

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each input column's share of the risk reduction by boosting; zeros if there was none."""
        totals = dict.fromkeys(self.model_.columns, 0.0)
        for predictor in self.model_.predictors.values():
            used = np.flatnonzero(predictor.risk_reductions)
            for index, (basis, term) in zip(used, predictor.terms(used), strict=True):
                for name in basis.sources(term):
                    totals[name] += predictor.risk_reductions[index] / len(basis.sources(term))
        importances = np.fromiter(totals.values(), float)
        return importances / (importances.sum() or 1.0)

    @property
    def train_risk_(self) -> np.ndarray:
        """The negative log-likelihood of the training data after 0, 1, 2, ... iterations."""
        return self.model_.train_risk

    @property
    def log_likelihood_(self) -> float:
        """Of the training rows, on the unit scale, with any random effects integrated out."""
        return -self.model_.risk

    @property
    def aic_(self) -> float:
        """Akaike's criterion, if nothing was boosted, at the weights' effective sample size."""
        model = self.model_
        if model.n_parameters is None:
            raise AttributeError(
                "aic_ exists only if every term is forced, for boosted terms have no clear number "
                "of parameters. Compare held-out scores instead, or refit a model saved by 0.1.0."
            )
        return 2 * (model.effective_risk + model.n_parameters)

    @property
    def cv_risk_(self) -> np.ndarray | None:
        """The mean held-out risk per row after 0, 1, 2, ... iterations; `None` without stopping."""
        risks = self.model_.fold_risks
        return None if risks is None else risks.mean(axis=0)

    @property
    def coef_(self) -> np.ndarray:
        """The mean's coefficient for each input column, if all terms are numeric and linear."""
        slopes = self._linear_mean().slopes()
        return slopes.reindex(self.model_.columns, fill_value=0.0).to_numpy()

    @property
    def intercept_(self) -> float:
        """The intercept that goes with `coef_`."""
        return float(self._linear_mean().intercepts[-1])

    def _linear_mean(self) -> Predictor:
        mean, columns = self.model_.predictors[MU], set(self.model_.columns)
        for basis, values in mean.fitted:
            names = basis.coefficient_names
            unused_indicators = isinstance(basis, Linear) and not values.any()
            if not unused_indicators and not (len(names) and columns.issuperset(names)):
                raise AttributeError(
                    "coef_ and intercept_ exist only if all terms are numeric and linear, which "
                    f"{basis.labels[0]!r} is not. Use coefficients() or predict_terms()."
                )
        return mean

    @property
    def boundary_params_(self) -> dict[str, float]:
        """`gamma_lower`, `gamma_upper` and `gamma_slope`; infinite for a bound without mass.

        The slope is 0 if no bound follows the mean or its random effects.
        """
        if not self.model_.boundary_params:
            raise AttributeError("boundary_params_ exists only for a model with mass on a bound.")
        return self.model_.boundary_params

    @property
    def random_effect_sd_(self) -> dict[str, float]:
        """The standard deviation of each random intercept and slope, in the formula's order."""
        random = self._random_effects()
        return dict(zip(random.labels, random.sds.tolist(), strict=True))

    @property
    def random_effect_corr_(self) -> pd.DataFrame:
        """Their correlations. Those between different `re()` terms are 0."""
        random = self._random_effects()
        return pd.DataFrame(random.correlations, random.labels, random.labels)

    @property
    def random_effects_(self) -> pd.DataFrame:
        """Each group's effects; under two grouping columns, those of the inner one."""
        return self._random_effects().levels[0].frame()

    def random_effects(self, column: str) -> pd.DataFrame:
        """The effects of each group of this grouping column."""
        levels = self._random_effects().levels
        by_name = {
            name: own
            for own in levels
            for name in (own.grouping.group.columns[-1], own.grouping.group.label)
        }
        check("column", column, one_of(*by_name))
        return by_name[column].frame()

    def _random_effects(self) -> RandomEffects:
        if self.model_.random is None:
            raise AttributeError("Random effects exist only for a formula with re().")
        return self.model_.random

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = "~" not in str(self.formula)
        return tags

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name != "_model"}
        return persistence.dump(attributes, self._model)

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes, model = persistence.load(state)
        # A parameter that is newer than the pickle gets its default.
        self.__dict__.update(vars(type(self)()) | attributes)
        if model is not None:
            self._model = model
