"""An estimator's constructor arguments, checked and typed."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import numpy as np

from betaboost.arguments import Rule, check, count_from, is_count, is_number, is_word, one_of
from betaboost.data.scale import Scale
from betaboost.engine.steps import STEP_RULES
from betaboost.families.base import BOUNDS, LOWER, MU, PHI, UPPER, Family
from betaboost.families.links import LINKS
from betaboost.families.recording import TRIALS
from betaboost.families.registry import FAMILIES

_GUARDED_RATES = (0.5, 0.3)


@dataclass(frozen=True, kw_only=True)
class Config:
    """The defaults are those of the classical estimator, which lacks these arguments."""

    estimator_name: str
    formula: str | None
    phi_formula: str | None = "1"
    lower_formula: str | None
    upper_formula: str | None
    effects: str
    interactions: int
    outcome: str
    bounds: tuple[float, float]
    boundary: str
    link: str
    resolution: float | None
    weight_kind: str
    n_estimators: int | tuple[int, int] | str
    max_estimators: int
    cv: Any
    learning_rate: float | tuple[float, float] | str
    step: str
    learners: str
    deselection: float | str
    method: str | None = None
    start_mu: float | None
    start_phi: float | None = None
    n_jobs: int | None
    random_state: Any
    verbose: int

    @classmethod
    def of(cls, estimator: Any) -> "Config":
        params, names = vars(estimator), {field.name for field in fields(cls)}
        params = {name: value for name, value in params.items() if name in names}
        rules = _RULES | {"boundary": one_of(*_tags(1)), "outcome": one_of("value", *_tags(2))}
        for name, value in params.items():
            check(name, value, rules[name])
        params["cv"] = 5 if params["cv"] is None else params["cv"]
        if np.ndim(params["n_estimators"]):
            params["n_estimators"] = tuple(map(int, params["n_estimators"]))
        return cls(estimator_name=type(estimator).__name__, **params)

    def __post_init__(self) -> None:
        if np.ndim(self.n_estimators) and self.method != "cyclic":
            raise ValueError(
                'A pair of n_estimators needs BetaBoostLSS(method="cyclic"). Otherwise pass one '
                "number."
            )
        if np.ndim(self.learning_rate) and self.method is None:
            raise ValueError(
                "A pair of learning_rate needs BetaBoostLSS. Otherwise pass one number."
            )
        if self.outcome != "value":
            self._check_two_columns()
        for bound in BOUNDS:
            if self.formulas[bound] and not self.family.takes_bound_formulas:
                raise ValueError(
                    f'Under boundary="{self.boundary}" a bound has no terms of its own. Leave out '
                    f'{bound}_formula, or use boundary="auto".'
                )

    def _check_two_columns(self) -> None:
        unused: dict[str, Any] = {"boundary": "auto", "resolution": None}
        unused |= {f"{bound}_formula": None for bound in BOUNDS}
        unused |= {"bounds": (0, 1)} if TRIALS in self.family.columns else {}
        for name, default in unused.items():
            if not np.array_equal(getattr(self, name), default):
                raise ValueError(
                    f'{name} has no meaning under outcome="{self.outcome}", where '
                    f"{' and '.join(self.family.columns)} describe each row. Leave it out."
                )

    @property
    def family(self) -> type[Family]:
        return FAMILIES[self.boundary if self.outcome == "value" else self.outcome]

    @property
    def scale(self) -> Scale:
        return Scale(float(self.bounds[0]), float(self.bounds[1]), self.n_steps)

    @property
    def formulas(self) -> dict[str, str | None]:
        return {
            MU: self.formula,
            PHI: self.phi_formula,
            LOWER: self.lower_formula,
            UPPER: self.upper_formula,
        }

    @staticmethod
    def for_parameter(value: Any, name: str) -> float:
        """A pair is for the mean and the precision, and the bounds go with the mean."""
        return value[int(name == PHI)] if np.ndim(value) else value

    def rate(self, parameter: str) -> float:
        rates = self.learning_rate
        if isinstance(rates, str):
            rates = _GUARDED_RATES if self.guarded else 0.1
        return float(self.for_parameter(rates, parameter))

    @property
    def n_steps(self) -> int | None:
        """The number of steps of a discrete scale."""
        if self.resolution is None:
            return None
        steps = (float(self.bounds[1]) - float(self.bounds[0])) / float(self.resolution)
        if not 1.5 < steps < 2**40 or abs(steps - round(steps)) > 1e-3 + 2e-7 * steps:
            raise ValueError(
                f"resolution={self.resolution!r} does not divide bounds={self.bounds!r} into "
                "two or more whole steps. Pass the exact step, such as 100 / 12."
            )
        return round(steps)

    @property
    def threshold(self) -> float | None:
        """The share for deselection; `None` leaves it to held-out risk."""
        return None if isinstance(self.deselection, str) else float(self.deselection)

    @property
    def safeguards(self) -> bool:
        """Whether stopping goes beyond plain cross-validation."""
        return self.threshold != 0 and self.step == "optimal"

    @property
    def guarded(self) -> bool:
        """Whether held-out rows decide the stop and the terms, which makes longer steps safe."""
        return self.safeguards and self.n_estimators == "cv"


def _tags(n_columns: int) -> list[str]:
    return [tag for tag, family in FAMILIES.items() if len(family.columns) == n_columns]


def _is_pair(value: Any, is_valid: Callable[[Any], bool]) -> bool:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return isinstance(value, tuple | list) and len(value) == 2 and all(map(is_valid, value))


def _is_rate(value: Any) -> bool:
    return is_number(value) and 0 < value <= 1


def _is_cv(value: Any) -> bool:
    if isinstance(value, str):
        return value == "bootstrap"
    return (
        value is None
        or is_count(value, 2)
        or hasattr(value, "split")
        or isinstance(value, Iterable)
    )


_FORMULA = Rule(lambda v: v is None or isinstance(v, str), 'None or text such as "s(age) + sex"')
_RULES = {
    "formula": _FORMULA,
    "phi_formula": _FORMULA,
    "lower_formula": _FORMULA,
    "upper_formula": _FORMULA,
    "effects": one_of("linear", "smooth"),
    "interactions": count_from(0),
    "bounds": Rule(
        lambda v: _is_pair(v, is_number) and 0 < v[1] - v[0] < math.inf,
        "the finite lower and upper ends of the scale, such as (0, 100)",
    ),
    "resolution": Rule(lambda v: v is None or (is_number(v) and v > 0), "None or a positive step"),
    "n_estimators": Rule(
        lambda v: is_word(v, "cv") or is_count(v) or _is_pair(v, is_count),
        '"cv" or a whole number of at least 0',
    ),
    "max_estimators": count_from(1),
    "cv": Rule(_is_cv, 'at least 2 folds, a splitter, a list of splits or "bootstrap"'),
    "learning_rate": Rule(
        lambda v: is_word(v, "auto") or _is_rate(v) or _is_pair(v, _is_rate),
        '"auto", or above 0 and at most 1',
    ),
    "link": one_of(*LINKS),
    "weight_kind": one_of("sampling", "counts"),
    "step": one_of(*STEP_RULES),
    "learners": one_of("balanced", "mboost"),
    "deselection": Rule(
        lambda v: is_word(v, "auto") or (is_number(v) and 0 <= v < 1),
        '"auto" or a share from 0 to below 1, such as 0.01',
    ),
    "method": one_of("noncyclic", "cyclic"),
    "start_mu": Rule(
        lambda v: v is None or (is_number(v) and 0 < v < 1),
        "None or a mean on the unit scale, strictly between 0 and 1",
    ),
    "start_phi": Rule(
        lambda v: v is None or (is_number(v) and v > 0), "None or a positive precision"
    ),
    "n_jobs": Rule(
        lambda v: v is None or (isinstance(v, Integral) and v != 0),
        "None, a number of workers, or -1 for all cores",
    ),
    "random_state": Rule(
        lambda v: v is None or (is_count(v) and v < 2**32) or isinstance(v, np.random.RandomState),
        "None, a whole number from 0 to 2**32 - 1, or a numpy RandomState",
    ),
    "verbose": Rule(lambda v: isinstance(v, Integral), "0, or 1 for a progress bar"),
}
