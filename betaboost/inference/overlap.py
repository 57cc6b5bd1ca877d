"""Refusing an exposure that the other columns determine, whose effect the data cannot show."""

import numpy as np
import pandas as pd

from betaboost.correction.confounders import RIDGE, Confounders
from betaboost.correction.step import Correction, Linearised
from betaboost.inference.exposure import Exposure

_MOST_R2 = 0.98
_MOST_AUC = 0.99


def check_overlap(
    exposure: Exposure,
    rows: np.ndarray,
    observed: np.ndarray,
    people: np.ndarray,
    confounders: Confounders,
    where: str,
) -> None:
    """`observed` are the exposure's modifiers on these rows, and `where` names a subgroup.

    Each row's exposure is predicted from the other rows, so that many columns do no harm.
    """
    targets = observed
    if exposure.codes is not None:
        targets = 1.0 * (exposure.codes[rows] == np.arange(len(exposure.labels))[:, None])
        for level in {j for contrast in exposure.contrasts for j in (contrast.low, contrast.high)}:
            if (count := targets[level] @ people) < 2:
                raise ValueError(
                    f"The exposure {exposure.column!r} is {exposure.labels[level]} in {count:g} "
                    f"usable rows{where}. Merge that level, or choose two with values=."
                )
    elif not np.ptp(observed):
        raise ValueError(
            f"The exposure {exposure.column!r} is constant{where}. Choose another by=."
        )
    if not len(confounders.columns):
        return
    columns = np.vstack([np.ones(len(people)), confounders.columns])
    at = Linearised.least_squares(np.zeros((1, len(people))), people)
    regression = Correction(at, [columns], RIDGE * np.eye(len(columns)))
    leverages = regression.leverages / people
    for target in targets[len(targets) == 2 :]:
        slopes = regression.covariance @ (columns @ (people * target))
        errors = (target - slopes @ columns) / (1 - leverages).clip(1e-6)
        if exposure.codes is None:
            is_determined = np.mean(errors**2) < (1 - _MOST_R2) * target.var()
        else:
            is_determined = _auc(target - errors, target > 0) > _MOST_AUC
        if is_determined:
            parts = pd.DataFrame(slopes[1:, None] * columns[1:]).groupby(confounders.labels).sum()
            sizes = parts.std(axis=1).nlargest(3)
            raise ValueError(
                f"The exposure {exposure.column!r} is (nearly) determined{where} by "
                f"{', '.join(sizes.index[sizes > sizes.max() / 3])}, so no comparable rows "
                "differ in it. Leave out what is not a confounder, or keep only rows that overlap."
            )


def _auc(predicted: np.ndarray, exposed: np.ndarray) -> float:
    """The chance that an exposed row is predicted higher than another."""
    others = np.sort(predicted[~exposed])
    return float(
        others.searchsorted(predicted[exposed]).sum() / max(len(others) * exposed.sum(), 1)
    )
