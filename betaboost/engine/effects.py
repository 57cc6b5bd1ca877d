"""All that the engine knows of random effects: their arrays, and three kernels to call on them.

The effects are standard normal. With Z their design and W the rows' information, H = I + Z'WZ. They
never compete with the learners: they follow every step, and the learners see only the score and
the curvature that the effects leave.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numba
import numpy as np

from betaboost.compiling import entry_point
from betaboost.engine.control import TOTALS
from betaboost.engine.likelihood import NO_PASSES, NO_ROWS, Likelihood, Passes, Rows
from betaboost.engine.pointers import address_of, call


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
    """For q effects in each of G inner groups, and one in each of any S outer groups.

    Q counts both kinds. A vector over all E = q G + S effects has one kind after another. The
    arrays from `factors` on are for both states.
    """

    kernels: Kernels
    n_inner: int  # q
    groups: np.ndarray  # (2, n) Each row's inner and outer group.
    parents: np.ndarray  # (G,) Each inner group's outer one; empty without those.
    design: np.ndarray  # (Q, n)
    weights: np.ndarray  # (n,) In one copy of the row's group.
    copies: np.ndarray  # (2, E) How often each is in training, and held out with a new group.
    pairs: np.ndarray  # (M, 2) The entries of L that are estimated.
    targets: np.ndarray  # The predictors that the effects are added to.
    scratch: np.ndarray  # (any, n)
    system: np.ndarray  # (M + 2, M) Scratch for L's step.
    factors: np.ndarray  # (2, 2, Q, Q) L, with LL' the covariance; and A, for a step to L(I + A).
    covariates: np.ndarray  # (2, Q, n) L' times the design.
    modes: np.ndarray  # (2, 4, E) The conditional modes, their Newton step, and scratch.
    # Of the next three there are an expected and an observed version.
    coupling: np.ndarray  # (2, 2, K, n) The information that the effects share with each predictor.
    roots: np.ndarray  # (2, 3, Q, Q, G) H^(-1/2), as `random/groups.py` lays it out; and scratch.
    diagonals: np.ndarray  # (2, 2, E) Of that.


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
    n_inner=0,
    groups=np.empty((2, 0), np.uint32),
    parents=np.empty(0, np.uint32),
    design=np.empty((0, 0)),
    weights=np.empty(0),
    copies=np.empty((2, 0)),
    pairs=np.empty((0, 2), np.int64),
    targets=np.empty(0, np.int64),
    scratch=np.empty((0, 0)),
    system=np.empty((0, 0)),
    factors=np.empty((2, 2, 0, 0)),
    covariates=np.empty((2, 0, 0)),
    modes=np.empty((2, 4, 0)),
    coupling=np.empty((2, 2, 0, 0)),
    roots=np.empty((2, 3, 0, 0, 0)),
    diagonals=np.empty((2, 2, 0)),
)


@entry_point
def find_modes(effects: Effects, passes: Passes, rows: Rows, totals: np.ndarray) -> None:
    """`integrate` in the first state, outside of any run."""
    call(effects.kernels.integrate, (effects, int(np.intp(0)), passes, rows, totals))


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
