"""Figures in the manner of scikit-learn's Displays. They need matplotlib, the `plot` extra.

A display's constructor holds the numbers, `from_estimator` or `from_result` computes and draws
them, and `plot` draws them again.
"""

from betaboost.plotting.effect import EffectDisplay
from betaboost.plotting.forest import ForestDisplay
from betaboost.plotting.importance import ImportanceDisplay
from betaboost.plotting.paths import CoefficientPathDisplay
from betaboost.plotting.predictive_check import PredictiveCheckDisplay
from betaboost.plotting.residuals import ResidualDisplay
from betaboost.plotting.risk import RiskDisplay
from betaboost.plotting.rootogram import RootogramDisplay
from betaboost.plotting.selection import SelectionRateDisplay

__all__ = [
    "CoefficientPathDisplay",
    "EffectDisplay",
    "ForestDisplay",
    "ImportanceDisplay",
    "PredictiveCheckDisplay",
    "ResidualDisplay",
    "RiskDisplay",
    "RootogramDisplay",
    "SelectionRateDisplay",
]
