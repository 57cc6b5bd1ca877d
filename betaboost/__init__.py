"""Boosted beta regression for bounded outcomes."""

from betaboost.estimators.lss import BetaBoostLSS
from betaboost.estimators.regressor import BetaBoostRegressor
from betaboost.families.distribution import PredictiveDistribution
from betaboost.inference.average_effects import average_effects
from betaboost.inference.bootstrap import bootstrap_selection
from betaboost.inference.bootstrap_result import BootstrapResult
from betaboost.inference.permutation import PermutationResult, permutation_test
from betaboost.inference.stability import StabilitySelector
from betaboost.metrics import crps_score, log_likelihood_score, pseudo_r2
from betaboost.screening.screen import screen_outcomes

__version__ = "0.2.0"

__all__ = [
    "BetaBoostLSS",
    "BetaBoostRegressor",
    "BootstrapResult",
    "PermutationResult",
    "PredictiveDistribution",
    "StabilitySelector",
    "average_effects",
    "bootstrap_selection",
    "crps_score",
    "log_likelihood_score",
    "permutation_test",
    "pseudo_r2",
    "screen_outcomes",
]
