"""All that the engine knows of a family: its parameters, and passes that fill in row values."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from betaboost.compiling import entry_point, kernel
from betaboost.engine.pointers import address_of, call

#: The prior of each predictor's forced part. It only keeps finite what no row restrains, such as
#: the log odds of a level without a row on a bound.
VAGUE_SD = 100.0
_ROWS_PER_BLOCK = 4096  # Their row values stay in the processor's cache.
_PASS = np.dtype([("address", "i8"), ("first_outcome", "i8"), ("first_constant", "i8")])


@dataclass(frozen=True)
class Parameter:
    """A predictor of a family. One without terms is a free scalar, the same for every row."""

    name: str
    has_terms: bool = True
    has_intercept: bool = True
    takes_random_effects: bool = False
    #: The log-likelihood is then nearly linear in the predictor's exponential, which steps use.
    is_log_precision: bool = False
    #: A normal prior on its intercept, which no reported risk includes.
    prior_mean: float = 0.0
    prior_sd: float = math.inf


class Rows(NamedTuple):
    """What passes read and fill in, for K predictors and n rows. They see no row weights."""

    predictors: np.ndarray  # (K, n)
    loss: np.ndarray  # (n,) The negative log-likelihood.
    penalty: np.ndarray  # (n,) Minimised with it, but not reported. Empty if no pass has one.
    scores: np.ndarray  # (K, n) The negative gradient of their sum.
    information: np.ndarray  # (pairs, n) Its curvature, observed or expected.
    pairs: np.ndarray  # (K, K) Two predictors' row of `information`; -1 for none.
    scratch: np.ndarray  # (any, n)


class Pass(NamedTuple):
    """A step in the evaluation of a likelihood.

    `function(rows, outcome, constants, start, stop)` handles the rows from `start` to `stop`. It
    sets the values that no earlier pass has set, and adds to the others.
    """

    function: Callable[..., None]
    couples: Sequence[int]  # The predictors whose scores and shared information it fills in.
    outcome: np.ndarray  # (any, n) What it needs of the outcome.
    constants: Sequence[float] = ()
    n_scratch: int = 0
    penalises: bool = False
    #: If its `constants` raise the information to keep steps safe, those that leave it as it is.
    exact_constants: Sequence[float] = ()


class Passes(NamedTuple):
    """A family's passes, packed for the kernels."""

    table: np.ndarray
    outcome: np.ndarray
    constants: np.ndarray


_VECTOR, _MATRIX = np.empty(0), np.empty((0, 0))
NO_ROWS = Rows(_MATRIX, _VECTOR, _VECTOR, _MATRIX, _MATRIX, np.empty((0, 0), np.int64), _MATRIX)
NO_PASSES = Passes(np.empty(0, _PASS), _MATRIX, _VECTOR)
_PASS_ARGUMENTS = (*map(numba.typeof, (NO_ROWS, _MATRIX, _VECTOR)), numba.uint64, numba.uint64)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Of one outcome. Arrays over predictors follow the order of `parameters`."""

    parameters: tuple[Parameter, ...]
    passes: Sequence[Pass]

    @cached_property
    def packed(self) -> Passes:
        table, n_outcomes, constants = [], 0, list[float]()
        for own in self.passes:
            table.append((address_of(own.function, *_PASS_ARGUMENTS), n_outcomes, len(constants)))
            n_outcomes += len(own.outcome)
            constants += own.constants
        outcome = np.empty((n_outcomes, self.passes[0].outcome.shape[1]))
        np.concatenate([own.outcome for own in self.passes], out=outcome)
        return Passes(np.array(table, _PASS), outcome, np.array(constants, float))

    @cached_property
    def pairs(self) -> np.ndarray:
        """The first two predictors, if coupled, have the rows 0, 1 (shared) and 2."""
        coupled = {pair for own in self.passes for pair in itertools.product(own.couples, repeat=2)}
        pairs = np.full((len(self.parameters),) * 2, -1, np.int64)
        for row, (k, m) in enumerate(sorted((k, m) for k, m in coupled if m <= k)):
            pairs[k, m] = pairs[m, k] = row
        return pairs

    @property
    def exact(self) -> "Likelihood":
        """With the information that standard errors need. A row's may be negative."""
        if not any(own.exact_constants for own in self.passes):
            return self
        passes = [p._replace(constants=p.exact_constants or p.constants) for p in self.passes]
        return Likelihood(self.parameters, passes)

    def new_rows(self, n_rows: int) -> Rows:
        return Rows(
            predictors=np.zeros((len(self.parameters), n_rows)),
            loss=np.empty(n_rows),
            penalty=np.empty(n_rows * any(own.penalises for own in self.passes)),
            scores=np.empty((len(self.parameters), n_rows)),
            information=np.empty((self.pairs.max() + 1, n_rows)),
            pairs=self.pairs,
            scratch=np.empty((max(own.n_scratch for own in self.passes), n_rows)),
        )

    def evaluate(self, links: Mapping[str, np.ndarray]) -> Rows:
        """The row values at these predictors."""
        rows = self.new_rows(self.packed.outcome.shape[1])
        for predictor, parameter in zip(rows.predictors, self.parameters, strict=True):
            predictor[:] = links[parameter.name]
        _evaluate(self.packed, rows)
        return rows


@kernel
def run_passes(passes: Passes, rows: Rows, n_parts: int, part: int) -> None:
    """On one of so many parts of the rows. Parts are whole vectors, so rounding stays the same."""
    n_rows = len(rows.loss)
    size = 64 * (n_rows // (64 * n_parts) + 1)
    end = min((part + 1) * size, n_rows)
    for start in range(part * size, end, _ROWS_PER_BLOCK):
        # Unsigned, which spares the passes a test for negative indices.
        first, last = np.uint64(start), np.uint64(min(start + _ROWS_PER_BLOCK, end))
        for own in passes.table:
            outcome = passes.outcome[own["first_outcome"] :]
            constants = passes.constants[own["first_constant"] :]
            call(own["address"], (rows, outcome, constants, first, last))


@entry_point
def _evaluate(passes: Passes, rows: Rows) -> None:
    run_passes(passes, rows, int(np.intp(1)), int(np.intp(0)))
