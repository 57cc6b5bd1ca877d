"""Constructor arguments, checked and turned into the engine's settings."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.special import logit

from betaboost.engine.problem import Settings
from betaboost.engine.steps import STEP_RULES

Rule = tuple[Callable[[Any], bool], str]


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def is_count(value: Any, least: int = 0) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _is(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _is_pair(value: Any, is_valid: Callable[[Any], bool]) -> bool:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return isinstance(value, tuple | list) and len(value) == 2 and all(map(is_valid, value))


def _is_rate(value: Any) -> bool:
    return is_number(value) and 0 < value <= 1


def _is_cv(value: Any) -> bool:
    if isinstance(value, str):
        return value == "bootstrap"
    return is_count(value, 2) or hasattr(value, "split") or isinstance(value, Iterable)


def one_of(*words: str) -> Rule:
    return lambda v: _is(v, *words), "one of " + ", ".join(f'"{word}"' for word in words)


def count_from(least: int) -> Rule:
    return lambda v: is_count(v, least), f"a whole number of at least {least}"


_FORMULA: Rule = (lambda v: v is None or isinstance(v, str), 'None or text such as "s(age) + sex"')
_RULES: dict[str, Rule] = {
    "formula": _FORMULA,
    "phi_formula": _FORMULA,
    "effects": one_of("linear", "smooth"),
    "bounds": (
        lambda v: _is_pair(v, is_number) and 0 < v[1] - v[0] < math.inf,
        "the finite lower and upper ends of the scale, such as (0, 100)",
    ),
    "boundary": one_of("auto", "inflated", "symmetric", "squeeze"),
    "resolution": (lambda v: v is None or (is_number(v) and v > 0), "None or a positive step"),
    "n_estimators": (
        lambda v: _is(v, "cv") or is_count(v) or _is_pair(v, is_count),
        '"cv" or a whole number of at least 0',
    ),
    "max_estimators": count_from(1),
    "cv": (_is_cv, 'at least 2 folds, a splitter, a list of splits or "bootstrap"'),
    "learning_rate": (lambda v: _is_rate(v) or _is_pair(v, _is_rate), "above 0 and at most 1"),
    "step": one_of(*STEP_RULES),
    "learners": one_of("balanced", "mboost"),
    "deselection": (
        lambda v: _is(v, "auto") or (is_number(v) and 0 <= v < 1),
        '"auto" or a share from 0 to below 1, such as 0.01',
    ),
    "method": one_of("noncyclic", "cyclic"),
    "start_mu": (
        lambda v: v is None or (is_number(v) and 0 < v < 1),
        "None or a mean on the unit scale, strictly between 0 and 1",
    ),
    "start_phi": (lambda v: v is None or (is_number(v) and v > 0), "None or a positive precision"),
    "n_jobs": (
        lambda v: v is None or (isinstance(v, Integral) and v != 0),
        "None, a number of workers, or -1 for all cores",
    ),
    "random_state": (
        lambda v: v is None or (is_count(v) and v < 2**32) or isinstance(v, np.random.RandomState),
        "None, a whole number from 0 to 2**32 - 1, or a numpy RandomState",
    ),
    "verbose": (lambda v: isinstance(v, Integral), "0, or 1 for a progress bar"),
}


def check(name: str, value: Any, rule: Rule | None = None) -> None:
    is_valid, expected = rule or _RULES[name]
    if not is_valid(value):
        raise ValueError(f"{name}={value!r:.100} is not valid. It must be {expected}.")


def check_parameters(params: Mapping[str, Any]) -> None:
    for name in params.keys() & _RULES.keys():
        check(name, params[name])
    if np.ndim(params["n_estimators"]) and params.get("method") != "cyclic":
        raise ValueError(
            'A pair of n_estimators needs BetaBoostLSS(method="cyclic"). Otherwise pass one number.'
        )
    if np.ndim(params["learning_rate"]) and "method" not in params:
        raise ValueError("A pair of learning_rate needs BetaBoostLSS. Otherwise pass one number.")


def count_steps(params: Mapping[str, Any]) -> int | None:
    """The number of steps of a discrete scale."""
    if params["resolution"] is None:
        return None
    steps = (params["bounds"][1] - params["bounds"][0]) / params["resolution"]
    if not 1.5 < steps < 2**40 or abs(steps - round(steps)) > 1e-3:
        raise ValueError(
            f"resolution={params['resolution']!r} does not divide bounds={params['bounds']!r} into "
            "two or more whole steps. Pass the exact step, such as 100 / 12."
        )
    return round(steps)


def engine_settings(params: Mapping[str, Any], free_intercepts: tuple[bool, bool]) -> Settings:
    rates, mu, phi = params["learning_rate"], params["start_mu"], params.get("start_phi")
    mean_rate, precision_rate = rates if np.ndim(rates) else (rates, rates)
    return Settings(
        step=params["step"],
        rates=(float(mean_rate), float(precision_rate)),
        cyclic=params.get("method") == "cyclic",
        symmetric=params["boundary"] == "symmetric",
        start=(None if mu is None else logit(mu), None if phi is None else math.log(phi)),
        free_intercepts=free_intercepts,
        tune=params["deselection"] == "auto" and params["step"] == "optimal",
    )
