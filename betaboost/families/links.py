"""The links of the mean.

The beta's kernels take the logit of the mean. Under another link, one pass before them turns η into
that logit, and one after them turns it back and applies the chain rule.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from betaboost.compiling import entry_point, scalar
from betaboost.engine.elementary import clip
from betaboost.engine.likelihood import Pass, Rows
from betaboost.families.density import ETA, ETA_ETA, ETA_ZETA, ZETA

_LOGIT, _PROBIT, _CLOGLOG, _LOGLOG = range(4)
_SAVED, _SLOPE = 6, 7  # Scratch rows that the passes in between leave alone.


class Link(NamedTuple):
    code: int
    title: str
    of_mean: Callable[[np.ndarray], np.ndarray]
    #: The most information that a row holds on η, over that under the logit.
    sharpness: float

    def logit(self, eta: np.ndarray) -> np.ndarray:
        """That of the mean at this predictor."""
        if self.code == _LOGIT:
            return eta
        values = np.array(eta, float, order="C")
        _turn_into_logits(self.code, values.reshape(-1))
        return values

    def around(self, passes: list[Pass]) -> list[Pass]:
        """From passes in the logit of the mean, those in this link."""
        if self.code == _LOGIT:
            return passes
        nothing = passes[0].outcome[:0]
        before = Pass(_enter, (ETA,), nothing, (self.code,), n_scratch=_SLOPE + 1)
        return [before, *passes, Pass(_leave, (ETA, ZETA), nothing)]


LINKS = {
    "logit": Link(_LOGIT, "logit", special.logit, 1.0),
    "probit": Link(_PROBIT, "probit", special.ndtri, 2.6),
    "cloglog": Link(_CLOGLOG, "complementary log-log", lambda mu: np.log(-np.log1p(-mu)), 2.6),
    "loglog": Link(_LOGLOG, "log-log", lambda mu: -np.log(-np.log(mu)), 2.6),
}


@scalar
def _logit(code: int, eta: float) -> tuple[float, float]:
    """The logit of the mean, and its derivative. η is kept where the logit is within about ±36."""
    if code == _PROBIT:
        z = clip(eta, -8.1, 8.1) / math.sqrt(2)
        mu, rest = math.erfc(-z) / 2, math.erfc(z) / 2
        return math.log(mu / rest), math.exp(-z * z) / math.sqrt(2 * math.pi) / (mu * rest)
    sign = 1.0 if code == _CLOGLOG else -1.0  # The log-log is the other one, mirrored.
    hazard = math.exp(clip(sign * eta, -36.0, 3.58))
    return sign * math.log(math.expm1(hazard)), hazard / -math.expm1(-hazard)


@entry_point
def _turn_into_logits(code: int, values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = _logit(code, values[i])[0]


def _enter(rows: Rows, _: np.ndarray, constants: np.ndarray, start: int, stop: int) -> None:
    for i in range(start, stop):
        eta = rows.scratch[_SAVED, i] = rows.predictors[ETA, i]
        rows.predictors[ETA, i], rows.scratch[_SLOPE, i] = _logit(int(constants[0]), eta)


def _leave(rows: Rows, _: np.ndarray, __: np.ndarray, start: int, stop: int) -> None:
    for i in range(start, stop):
        rows.predictors[ETA, i], slope = rows.scratch[_SAVED, i], rows.scratch[_SLOPE, i]
        rows.scores[ETA, i] *= slope
        rows.information[ETA_ETA, i] *= slope * slope
        rows.information[ETA_ZETA, i] *= slope
