"""Goodness of fit. Each function also works as `scoring=`, and on pipelines and searches."""

from typing import Any, TypeVar

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest

from betaboost.arguments import check, one_of
from betaboost.estimators.wrappers import unwrap
from betaboost.families.base import MU
from betaboost.model.observed import observe
from betaboost.model.scoring import crps, maddala_r2

Scorer = TypeVar("Scorer")


def _takes_routed_weights(scorer: Scorer) -> Scorer:
    """scikit-learn routes metadata only to a scorer that asks for it."""

    def get_metadata_routing() -> MetadataRequest:
        request = MetadataRequest(owner="betaboost")
        request.score.add_request(param="sample_weight", alias=True)
        return request

    vars(scorer).update(get_metadata_routing=get_metadata_routing)
    return scorer


@_takes_routed_weights
def pseudo_r2(
    model: Any, X: Any, y: Any = None, kind: str = "maddala", *, sample_weight: Any = None
) -> float:
    """A pseudo-R² of a fitted model on these rows.

    Parameters
    ----------
    kind : {"maddala", "link", "response"}
        `"maddala"` is 1 - exp(2 (ℓ₀ - ℓ₁) / n), against the intercept-only model of the training
        data. `"link"` is the squared correlation of the mean's predictor with the link of y, over
        the rows that are not on a bound. `"response"` is that of the prediction with y. For
        these two, y is an interval's midpoint, or a count's share.
    """
    check("kind", kind, one_of("maddala", "link", "response"))
    estimator, X = unwrap(model, X)
    fitted = estimator.model_
    observed = observe(fitted, X, y, sample_weight)
    table, unit, weights = observed.table, fitted.family.points(observed.y), observed.weights
    if kind == "maddala":
        return maddala_r2(observed)
    if kind == "response":
        return _squared_correlation(fitted.predict(table), unit, weights)
    unit = fitted.scale.squeeze(unit)
    inside = (unit > 0) & (unit < 1)
    return _squared_correlation(
        fitted.links(table, [MU])[MU][inside], fitted.family.link_of(unit[inside]), weights[inside]
    )


@_takes_routed_weights
def log_likelihood_score(model: Any, X: Any, y: Any = None, *, sample_weight: Any = None) -> float:
    """The mean log-likelihood per row, of the outcome on the unit scale.

    A discrete score counts with its probability. An outcome on a bound that training never showed
    counts as if half a training row had been there, so the score is always finite.
    """
    estimator, X = unwrap(model, X)
    observed = observe(estimator.model_, X, y, sample_weight)
    values = estimator.model_.log_likelihoods(observed.table, observed.y)
    return float(np.average(values, weights=observed.weights))


@_takes_routed_weights
def crps_score(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    """The negative mean continuous ranked probability score, in the outcome's units.

    Unlike the log-likelihood, it compares models that treat the bounds or the rounding differently.
    Counts are scored as shares.
    """
    estimator, X = unwrap(model, X)
    observed = observe(estimator.model_, X, y, sample_weight)
    return -float(np.average(crps(observed), weights=observed.weights))


def _squared_correlation(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    a, b, weights = a[weights > 0], b[weights > 0], weights[weights > 0]
    if not len(a) or not np.ptp(a) or not np.ptp(b):
        return 0.0
    covariance = np.cov(a, b, aweights=weights, ddof=0)
    return float(covariance[0, 1] ** 2 / (covariance[0, 0] * covariance[1, 1]))
