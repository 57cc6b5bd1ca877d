"""What a new group's earlier rows say about its effects, by a model that stays as it is."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from betaboost.data.table import Table, is_frame
from betaboost.engine.control import TOTALS
from betaboost.engine.effects import find_modes
from betaboost.families.distribution import PredictiveDistribution
from betaboost.model.fitted import FittedModel
from betaboost.model.observed import observe
from betaboost.random.fitted import RandomEffects
from betaboost.random.grouping import check_nested
from betaboost.random.structure import Structure


def forecast(model: FittedModel, table: Table, history: Any) -> PredictiveDistribution:
    random = model.random
    if random is None:
        raise ValueError("history needs a formula with re(). Add that, or leave history out.")
    if not is_frame(history):
        raise ValueError("history must be a frame of earlier rows, with their outcome.")
    if not len(history):
        return model.distribution(table, model.given(table))
    inner = random.levels[0].grouping
    for name in random.grouping_columns:
        table.require(name)
    learnt = _condition(model, random, model.table(history))
    uses = (learnt.levels[-1].grouping.codes(table) >= 0) & (inner.codes(table) < 0)
    links = model.family.shifted(model.links(table), uses * learnt.effects(table).sum(axis=0))
    spread = np.where(uses, learnt.spread(table), random.spread(table))
    return model.family.distribution({**links, **model.given(table)}, spread)


def _condition(model: FittedModel, random: RandomEffects, past: Table) -> RandomEffects:
    """The effects of these rows' groups. Those of known outer groups are changes."""
    inner = random.levels[0].grouping
    codes = inner.codes(past)
    if (known := codes[codes >= 0]).size:
        raise ValueError(
            f"history has {inner.group.label} {inner.identifiers[known[0]]!r}, which the model was "
            "trained on. Leave out known groups, or give new ones identifiers of their own."
        )
    groupings = [level.grouping.of(past) for level in random.levels]
    groups = np.array([grouping.codes(past) for grouping in groupings])
    covariates, scales = groupings[0].covariates(past).T, np.ones(groups[-1].max() + 1)
    for outer in random.levels[1:]:  # What training left uncertain is a known group's prior.
        check_nested(groupings[0], groupings[1], past)
        scales[groups[1]] = np.sqrt(outer.variances(past) / outer.prior_variances(past))
        covariates = np.vstack([covariates, scales[groups[1]]])
    structure = Structure(
        groupings, groups, covariates, block_diag(*(own.root for own in random.levels))
    )

    likelihood, ones = model.family.likelihood(_outcomes(model, past)), np.ones(past.n_rows)
    effects = structure.start(likelihood, ones, ones, 0 * ones, sd=1.0)
    find_modes(
        effects, likelihood.packed, likelihood.evaluate(model.links(past)), np.zeros(2, TOTALS)
    )
    return structure.read(effects, 0, scales)


def _outcomes(model: FittedModel, past: Table) -> np.ndarray:
    """By the formula, or else the columns that the training table did not have."""
    y, parts = None, model.family.columns
    if not model.outcome:
        trials = model.trials.columns if model.trials else ()
        extra = [name for name in past.names if name not in {*model.columns, *trials}]
        if len(extra) + len(trials) != len(parts) or not all(name in past for name in trials):
            raise ValueError(
                "The formula names no outcome, so history needs exactly one column beyond those "
                f"of training for each of its parts, {parts}, but it has {extra}. Keep only those."
            )
        y = pd.concat(map(past.series, [*extra, *trials]), axis=1).squeeze(axis=1)
    return observe(model, past.data, y).y
