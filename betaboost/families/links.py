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
from betaboost.engine.algebra import copy
from betaboost.engine.elementary import clip, exp, log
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
        logits, slopes = np.empty((2, np.size(eta)))
        _find_logits(self.code, np.array(eta, float).ravel(), logits, slopes)
        return logits.reshape(np.shape(eta))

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
def _from_probit(eta: float) -> tuple[float, float]:
    z = clip(eta, -8.1, 8.1) / math.sqrt(2)
    tail = math.erfc(abs(z)) / 2
    slope = exp(-z * z) / (math.sqrt(2 * math.pi) * tail * (1 - tail))
    return math.copysign(log((1 - tail) / tail), z), slope


@scalar
def _from_cloglog(eta: float) -> tuple[float, float]:
    h = exp(clip(eta, -36.0, 3.58))  # The hazard.
    series = h * (1 + h * (1 / 2 + h * (1 / 6 + h * (1 / 24 + h * (1 / 120 + h / 720)))))
    odds = series if h < 0.01 else exp(h) - 1
    return log(odds), h * (1 + odds) / odds


@scalar
def _convert(code: int, etas: np.ndarray, logits: np.ndarray, slopes: np.ndarray) -> None:
    """The logit of the mean, and its derivative. η is kept where the logit is within about ±36."""
    if code == _PROBIT:
        for i in range(len(etas)):
            logits[i], slopes[i] = _from_probit(etas[i])
        return
    sign = 1.0 if code == _CLOGLOG else -1.0  # The log-log is the other one, mirrored.
    for i in range(len(etas)):
        logit, slopes[i] = _from_cloglog(sign * etas[i])
        logits[i] = sign * logit


@entry_point
def _find_logits(code: int, etas: np.ndarray, logits: np.ndarray, slopes: np.ndarray) -> None:
    _convert(code, etas, logits, slopes)


def _enter(rows: Rows, _: np.ndarray, constants: np.ndarray, start: int, stop: int) -> None:
    etas, saved = rows.predictors[ETA, start:stop], rows.scratch[_SAVED, start:stop]
    copy(saved, etas)
    _convert(int(constants[0]), saved, etas, rows.scratch[_SLOPE, start:stop])


def _leave(rows: Rows, _: np.ndarray, __: np.ndarray, start: int, stop: int) -> None:
    for i in range(start, stop):
        rows.predictors[ETA, i], slope = rows.scratch[_SAVED, i], rows.scratch[_SLOPE, i]
        rows.scores[ETA, i] *= slope
        rows.information[ETA_ETA, i] *= slope * slope
        rows.information[ETA_ZETA, i] *= slope
