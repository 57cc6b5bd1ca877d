"""Reaching one of our estimators inside a pipeline or a fitted search."""

from typing import Any

from betaboost.arguments import Rule, check
from betaboost.estimators.base import BaseBetaBoost


def check_is_ours(estimator: Any) -> None:
    ours = "a BetaBoostRegressor or BetaBoostLSS; apply a pipeline's other steps first"
    check("estimator", estimator, Rule(lambda v: isinstance(v, BaseBetaBoost), ours))


def unwrap(model: Any, X: Any = None) -> tuple[BaseBetaBoost, Any]:
    """The final estimator, and `X` as the fitted steps before it transform it."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_, X)
    if hasattr(model, "steps"):
        return unwrap(model[-1], model[:-1].transform(X) if X is not None and len(model) > 1 else X)
    if not isinstance(model, BaseBetaBoost):
        raise ValueError(
            f"{type(model).__name__} is not a betaboost model. Pass a BetaBoostRegressor, a "
            "BetaBoostLSS, or a Pipeline that ends in one."
        )
    return model, X
