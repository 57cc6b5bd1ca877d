"""Outcomes with many equal values. A model can fit those exactly, and then its errors vanish."""

import numpy as np

from betaboost.families.base import MU, PHI
from betaboost.screening.batch import Batch
from betaboost.screening.plan import Plan

_TOUCH = 1e-9


def refuse_nearly_constant(plan: Plan, batch: Batch) -> None:
    """Give a reason to outcomes with no more rows off their usual value than coefficients."""
    points, n_rows = np.where(batch.weights, batch.points, np.nan), batch.n_rows
    # A value that most rows have is the median.
    medians = np.take_along_axis(np.sort(points), n_rows[:, None] // 2, axis=1)
    n_unusual = n_rows - np.sum(points == medians, axis=1)
    size = sum(1 + len(plan.catalogue.refitted[name].columns) for name in (MU, PHI))
    for j in np.flatnonzero((n_unusual > 0) & (n_unusual <= size)):
        batch.reasons[j] = (
            f"The outcome differs from its most common value in {n_unusual[j]} of {n_rows[j]} "
            f"rows, too few for {size} coefficients. Leave it out, or use fewer terms."
        )


def class_variances(plan: Plan, batch: Batch) -> np.ndarray:
    """What classes hide of the difference between two arms, on the unit scale.

    If an arm's classes all touch one point, any narrow enough distribution there explains it. Its
    mean is then known only to within a class, whatever the curvature of the likelihood says.
    """
    (low, high), n_steps = plan.config.family.ends(batch.y), plan.config.scale.n_steps
    variances = np.zeros(len(low))
    if low is high and not n_steps:
        return variances
    step, (arms, distance) = 1 / n_steps if n_steps else 0.0, _find_arms(plan)
    for arm in arms:
        rows = arm & (batch.weights > 0)
        reach = low.max(axis=1, where=rows, initial=0) - high.min(axis=1, where=rows, initial=1)
        width = np.vecdot(high - low, rows) / rows.sum(axis=1).clip(min=1) + step
        variances += (reach <= step + _TOUCH) * (width / distance) ** 2 / 12
    return variances


def _find_arms(plan: Plan) -> tuple[list[np.ndarray], float]:
    """The rows of the two levels that the coefficient compares, if so few; and their distance."""
    term = next(own for own in plan.catalogue.refitted[MU].terms if plan.key in own.keys)
    columns, place = term.columns(plan.table), term.keys.index(plan.key)
    compared = ~np.delete(columns, place, axis=0).any(axis=0)
    values = np.unique(columns[place, compared])
    if len(values) != 2:
        return [], 1.0
    return [compared & (columns[place] == value) for value in values], np.ptp(values)
