"""Saved data of older formats, converted to the present one."""

from typing import Any

import numpy as np

from betaboost.model.predictor import Predictor

_NO_MASS = 300.0  # Format 1's γ of a bound without mass.


def from_format_1(model: dict[str, Any]) -> dict[str, Any]:
    """It had two predictors, and beside them the γs of what is now `boundary="inflated"`."""
    new = dict(model)
    gone = ("scale", "inflated", "gammas", "null", "predictors", "zeta_shift")
    scale, inflated, gammas, null, predictors, zeta_shift = map(new.pop, gone)
    occurs = tuple((gammas[-1, :2] < _NO_MASS).tolist())
    family = {"kind": "auto", "forms": ("unseen", "unseen"), "mixed": model["random"] is not None}
    if inflated:
        family = {"kind": "inflated", "occurs": occurs}
    elif scale["margin"]:
        family = {"kind": "squeeze"}

    # The γs become predictors without terms, and the first two change their sign.
    present, signs = [*occurs, any(occurs)], np.array([-1.0, -1.0, 1.0])
    scalars = [Predictor.of_intercepts(path) for path in (signs * gammas).T[present]]
    return new | {
        "family": family | {"scale": scale, "fitted_unrounded": True},
        "paths": (*predictors, *scalars),
        "null": np.append(null[3:], (signs * null[:3])[present]),
        "random": model["random"] and _random_effects(model["random"]),
        "filled": [],
        "outcome": (model["outcome"],) if model["outcome"] else (),
        "trials": None,
        "sample_size": model["total_weight"],
        "precision_shift": zeta_shift,
        "forced": None,
        "n_parameters": None,
    }


def _random_effects(old: dict[str, Any]) -> dict[str, Any]:
    """They were independent, for one grouping column, and held for scaled covariates."""
    grouping = old["terms"] | {"kind": "grouping", "blocks": np.arange(len(old["variances"]))}
    scales = grouping.pop("scales")
    level = {
        "kind": "level",
        "grouping": grouping,
        "root": np.diag(np.sqrt(old["variances"]) / scales),
        "values": old["values"] / scales,
        "covariances": old["covariances"] / np.outer(scales, scales),
    }
    no_outer = {"parents": np.empty(0, int), "shared": np.empty((0, len(scales)))}
    return {"kind": "random effects", "levels": (level,), **no_outer}
