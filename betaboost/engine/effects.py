"""All that the engine knows of random effects: their arrays, and three kernels to call on them.

With Z the effects' design, D their covariance and W the rows' information, H = D⁻¹ + Z'WZ. Effects
never compete with the learners: they follow every step, and the learners see only the score and
the curvature that the effects leave.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numba
import numpy as np

from betaboost.engine.control import TOTALS
from betaboost.engine.likelihood import NO_PASSES, NO_ROWS, Likelihood
from betaboost.engine.pointers import address_of


class Kernels(NamedTuple):
    """Addresses; zero without random effects."""

    #: (effects, slot, passes, rows, totals): move the effects to their modes, make the scores
    #: marginal, and add to the totals what the marginal risks have beyond the rows' losses.
    integrate: int
    #: (effects, slot, k, direction, out): write H^(-1/2) Z'W direction, for one in predictor k.
    #: The product of two such projections is the information that the effects absorb.
    project: int
    #: (effects, slot, share, predictors): let the trial state's effects follow its predictors.
    move: int


class Effects(NamedTuple):
    """For q effects in each of G groups. The arrays from `coupling` on are for both states."""

    kernels: Kernels
    groups: np.ndarray  # (n,)
    covariates: np.ndarray  # (2, q, n) Plain, and times the row's weight in one copy of its group.
    copies: np.ndarray  # (2, G) How often each group is in training, and held out as a new group.
    targets: np.ndarray  # The predictors that the effects are added to.
    scratch: np.ndarray  # (any, n)
    # Of the next two there are an expected and an observed version.
    coupling: np.ndarray  # (2, 2, K, n) The information that the effects share with each predictor.
    roots: np.ndarray  # (2, 2, q, q, G) H^(-1/2), lower triangular.
    modes: np.ndarray  # (2, 4, q, G) The conditional modes, their Newton step, and scratch.
    variances: np.ndarray  # (2, 2, any) D's parameters, and their step.


class RandomStructure(Protocol):
    def start(
        self,
        likelihood: Likelihood,
        weights: np.ndarray,
        training: np.ndarray,
        held_out: np.ndarray,
    ) -> Effects:
        """For rows with these weights, that train and are held out so many times."""


NO_EFFECTS = Effects(
    Kernels(0, 0, 0),
    groups=np.empty(0, np.uint32),
    covariates=np.empty((2, 0, 0)),
    copies=np.empty((2, 0)),
    targets=np.empty(0, np.int64),
    scratch=np.empty((0, 0)),
    coupling=np.empty((2, 2, 0, 0)),
    modes=np.empty((2, 4, 0, 0)),
    roots=np.empty((2, 2, 0, 0, 0)),
    variances=np.empty((2, 2, 0)),
)


def compile_kernels(
    integrate: Callable[..., None], project: Callable[..., None], move: Callable[..., None]
) -> Kernels:
    def address(function: Callable[..., None], *examples: object) -> int:
        return address_of(function, *map(numba.typeof, (NO_EFFECTS, 0, *examples)))

    return Kernels(
        address(integrate, NO_PASSES, NO_ROWS, np.empty(0, TOTALS)),
        address(project, 0, np.empty(0), np.empty(0)),
        address(move, 0.0, np.empty((2, 0, 0))),
    )
