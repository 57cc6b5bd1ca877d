"""The arrays that a run starts from."""

import numpy as np
from scipy.special import logit

from betaboost.engine.control import CONTROL
from betaboost.engine.effects import Effects, new_effects
from betaboost.engine.problem import Candidates, Grouping, Problem, Sample
from betaboost.engine.state import HELD_OUT, LIKELIHOOD, N_GAMMAS, TRAINING, Model
from betaboost.engine.steps import STEP_RULES
from betaboost.families.beta import AT_LOWER, MU, N_ROW_VALUES, PHI, PREDICTOR
from betaboost.families.inflation import NO_MASS, SLOPE, start_inflation

# The most that a held-out outcome next to a bound may lose, some eight standard deviations. Without
# a cap, a single 1e-12 would make any sharp model look worse than none.
_LOSS_CAP = 30.0


def new_control(problem: Problem, candidates: Candidates, model: Model) -> np.ndarray:
    settings, mixed = problem.settings, problem.grouping is not None
    control = np.zeros(1, CONTROL)
    control["rule"], control["rates"] = STEP_RULES.index(settings.step), settings.rates
    control["handicapped"] = mixed or len(model.columns) > 2
    # A fixed step is proportional to φ, so following R's path needs it the more exactly.
    tolerance = 1e-3 if settings.step == "optimal" else 1e-4
    control["precision_tolerance"] = np.inf if mixed or len(problem.candidates[PHI]) else tolerance
    if settings.symmetric and len(model.gamma_directions) and len(candidates[MU]) and not mixed:
        # Until η varies, γ_slope would serve only to make one bound heavier than the other, and
        # could take the wrong sign for good.
        control["slope_held_for"], model.gamma_directions[-1, SLOPE] = 3 / settings.rates[MU], 0.0
    return control


def new_model(sample: Sample) -> Model:
    problem, n_rows = sample.problem, len(sample.training)
    weights = problem.weights * np.array([sample.training, sample.training, sample.held_out])
    intercepts = _moment_estimates(problem, weights[TRAINING])
    for k, start in enumerate(problem.settings.start):
        intercepts[k] = intercepts[k] if start is None else start
    gamma, directions = start_inflation(
        problem.outcome, weights[TRAINING], intercepts[MU], problem.settings.symmetric
    )
    # A held-out row on a bound without mass says nothing about when to stop.
    for bound in np.flatnonzero(gamma[:2] == NO_MASS):
        weights[HELD_OUT] *= 1 - problem.outcome[AT_LOWER + bound]

    columns = np.concatenate([np.ones((2, n_rows)), *problem.forced])
    counts = [1, 1, *map(len, problem.forced)]
    size = len(columns)
    model = Model(
        outcome=problem.outcome,
        weights=weights,
        columns=columns,
        parameters=np.array([MU, PHI, MU, PHI]).repeat(counts),
        active=np.ones(size, bool),
        gamma_directions=directions,
        loss_cap=_LOSS_CAP if problem.settings.tune else 1e300,
        changes=np.empty((2, n_rows)),
        scratch=np.zeros((N_GAMMAS + 2, max(size, N_GAMMAS))),
        rows=np.empty((2, N_ROW_VALUES, n_rows)),
        risk=np.zeros((2, 4 if sample.held_out.any() else 1)),
        free=np.zeros((2, N_GAMMAS + size)),
        steps=np.zeros((2, N_GAMMAS + size)),
        inverse_information=np.zeros((2, size, size)),
        precision_lag=np.zeros(2),
    )
    model.free[0, :N_GAMMAS], model.free[0, N_GAMMAS : N_GAMMAS + 2] = gamma, intercepts
    model.rows[0, PREDICTOR : PREDICTOR + 2] = problem.offsets + intercepts[:, None]
    return model


def _moment_estimates(problem: Problem, weights: np.ndarray) -> np.ndarray:
    """η and ζ, close enough for Newton's method."""
    inside = weights * ((problem.y > 0) & (problem.y < 1))
    if not inside.any():
        return np.zeros(2)
    inside /= inside.sum()
    mean = np.clip(inside @ problem.y, 1e-15, 1 - 1e-15)
    variance = inside @ (problem.y - mean) ** 2
    phi = np.clip(mean * (1 - mean) / (variance + 1e-300) - 1, 0.01, 1e12)
    return np.array([logit(mean), np.log(phi)])


def start_effects(sample: Sample, grouping: Grouping, weights: np.ndarray) -> Effects:
    """Random effects, with each row's likelihood weighted as in one copy of its group."""
    copies = np.zeros((2, grouping.groups.max() + 1))
    np.maximum.at(copies[0], grouping.groups, sample.training.astype(float))
    np.maximum.at(copies[1], grouping.groups, sample.held_out.astype(float))
    copies[1] *= copies[0] == 0
    shares = np.where(copies[1, grouping.groups] > 0, weights[HELD_OUT], weights[TRAINING])
    weights[LIKELIHOOD] = shares / np.maximum(copies.sum(axis=0), 1)[grouping.groups]
    return new_effects(grouping.groups, grouping.covariates, copies)
