"""The arrays that a run starts from."""

import numpy as np

from betaboost.engine.control import CONTROL, PROPOSAL, TOTALS
from betaboost.engine.effects import Effects
from betaboost.engine.likelihood import VAGUE_SD
from betaboost.engine.problem import Candidates, Problem, Sample
from betaboost.engine.proposals import Proposals
from betaboost.engine.state import Objective, States
from betaboost.engine.steps import STEP_RULES

_THIN_LEVERAGE = 0.3  # That of a forced level with three rows or fewer is higher.


def new_control(problem: Problem, sample: Sample) -> np.ndarray:
    mixed, control = problem.random is not None, np.zeros(1, CONTROL)
    control["rule"] = STEP_RULES.index(problem.step)
    control["corrects_gains"] = mixed or any(len(p.forced) for p in problem.predictors)
    # A fixed step is proportional to the precision, so R's path needs it the more exactly.
    tolerance = 1e-3 if problem.step == "optimal" else 1e-4
    control["precision_tolerance"] = np.inf if mixed or problem.boosts_precision else tolerance
    control["negligible_gain"] = (1e-11 if mixed else 1e-14) * sample.smoothers.total_weight
    return control


def new_states(problem: Problem, sample: Sample, effects: Effects) -> States:
    likelihood, predictors = problem.target.likelihood, problem.predictors
    n_rows = len(sample.training)
    n_predictors = len(predictors)
    n_effects = effects.modes[0, 0].size
    forced = [k for k, predictor in enumerate(predictors) for _ in predictor.forced]
    size = n_predictors + len(forced)
    states = States(
        pairs=likelihood.pairs,
        precision=problem.precision,
        columns=np.array([np.ones(n_rows), *(c for p in predictors for c in p.forced)]),
        owners=np.array([*range(n_predictors), *forced], np.int64),
        work=np.empty((n_predictors, 3, max(n_rows, size, n_effects))),
        predictors=np.empty((2, n_predictors, n_rows)),
        scores=np.empty((2, n_predictors, n_rows)),
        information=np.empty((2, likelihood.pairs.max() + 1, n_rows)),
        free=np.zeros((2, size)),
        steps=np.zeros((2, size)),
        covariance=np.zeros((2, size, size)),
        projections=np.zeros((2, size, n_effects)),
        totals=np.zeros(2, TOTALS),
    )
    guess = problem.target.guess(sample.smoothers.weights)
    for k, (parameter, own) in enumerate(zip(likelihood.parameters, predictors, strict=True)):
        start = guess.get(parameter.name, parameter.prior_mean) if own.start is None else own.start
        states.free[0, k], states.predictors[0, k] = start, start + own.offset
    return states


def new_objective(problem: Problem, sample: Sample, states: States) -> Objective:
    target, parameters = problem.target, problem.target.likelihood.parameters
    rows, owners = target.likelihood.new_rows(len(sample.training)), states.owners
    count, weights, means = len(parameters), sample.smoothers.weights, np.zeros(len(owners))
    means[:count] = [parameter.prior_mean for parameter in parameters]
    informs = target.informs_precision & (weights > 0)
    held_out = np.array([problem.weights * sample.held_out, target.loss_caps])
    return Objective(
        passes=target.likelihood.packed,
        training=weights,
        held_out=held_out if sample.held_out.any() else np.empty((2, 0)),
        active=np.array([parameters[k].has_intercept for k in owners]),
        prior_means=means,
        prior_precision=prior_precision(problem, states, weights, informs),
        loss=rows.loss,
        penalty=rows.penalty,
        scratch=rows.scratch,
    )


def prior_precision(
    problem: Problem, states: States, weights: np.ndarray, informs: np.ndarray
) -> np.ndarray:
    """Of the free parameters. `informs` marks the rows that bear on the precision.

    With a leading axis on that and the weights, the result has it too.
    """
    parameters, owners = problem.target.likelihood.parameters, states.owners
    count, shares = len(parameters), weights / weights.sum(axis=-1, keepdims=True)
    precision = np.zeros((*weights.shape[:-1], len(owners), len(owners)))
    precision[..., :count, :count] = np.diag([own.prior_sd**-2.0 for own in parameters])
    for k in set(owners[count:].tolist()):
        own = np.flatnonzero(owners == k)[1:]
        columns = states.columns[1 + own - count]
        centred = columns - (shares @ columns.T)[..., None]
        block = (centred * shares[..., None, :]) @ centred.mT / VAGUE_SD**2
        if len(sds := problem.predictors[k].forced_sds):
            block += np.diag(np.power(sds, -2.0))
        if k == states.precision:
            block += _thin_rows_prior(centred, informs[..., None, :])
        precision[..., own[:, None], own] = block
    return precision


def _thin_rows_prior(columns: np.ndarray, informs: np.ndarray) -> np.ndarray:
    """A standard normal prior on the forced part of the log precision, at rows of high leverage.

    A mean that fits such rows exactly would let their precision grow without bound.
    """
    design = np.concatenate([np.ones_like(columns[..., :1, :]), columns], axis=-2) * informs
    inverse = np.linalg.pinv(design @ design.mT, rcond=1e-10, hermitian=True)
    is_thin = np.sum(inverse @ design * design, axis=-2, keepdims=True) > _THIN_LEVERAGE
    return (columns * is_thin) @ columns.mT


def new_proposals(problem: Problem, candidates: Candidates, states: States) -> Proposals:
    records = np.zeros(len(candidates), PROPOSAL)
    records["last"] = np.cumsum(list(map(len, candidates)))
    records["first"][1:] = records["last"][:-1]
    records["rate"] = [predictor.rate for predictor in problem.predictors]
    return Proposals(
        records,
        directions=np.zeros(states.predictors.shape[1:]),
        travelled=np.zeros((len(records), len(problem.weights) * problem.leaps)),
        shifts=np.zeros((len(records), len(states.owners))),
        due=np.zeros(len(records), np.int64),
    )
