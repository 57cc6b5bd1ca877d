"""A fitted model as versioned plain data: builtins and arrays, with no class of ours in it.

The tags, here and in the registry of families, and the classes' field names are the format. To
change one, raise `FORMAT` and convert older data in `migration.py`; tests/saved must keep opening.
"""

from dataclasses import fields
from typing import Any

from betaboost.data.scale import Scale
from betaboost.data.variables import Variable
from betaboost.families.registry import FAMILIES
from betaboost.model.estimates import Estimates
from betaboost.model.fitted import FittedModel
from betaboost.model.migration import from_format_1
from betaboost.model.predictor import Predictor
from betaboost.random.fitted import Level, RandomEffects
from betaboost.random.grouping import Grouping
from betaboost.terms.factor import Factor
from betaboost.terms.linear import Linear
from betaboost.terms.product import Product
from betaboost.terms.smooth import Smooth
from betaboost.terms.spline import Spline

FORMAT = 2

_CLASSES: dict[str, type] = {
    "model": FittedModel,
    "predictor": Predictor,
    "estimates": Estimates,
    "scale": Scale,
    "variable": Variable,
    "linear": Linear,
    "factor": Factor,
    "product": Product,
    "smooth": Smooth,
    "spline": Spline,
    "grouping": Grouping,
    "level": Level,
    "random effects": RandomEffects,
}


def dump(attributes: dict[str, Any], model: FittedModel | None) -> dict[str, Any]:
    tags = {cls: tag for tag, cls in (_CLASSES | FAMILIES).items()}
    return {"format": FORMAT, "attributes": attributes, "model": _flatten(model, tags)}


def load(state: dict[str, Any]) -> tuple[dict[str, Any], FittedModel | None]:
    if state["format"] > FORMAT:
        raise ValueError(
            f"This model was saved in format {state['format']} by a newer betaboost; this version "
            f"reads formats up to {FORMAT}. Upgrade sklearn-betaboost to open it."
        )
    model = state["model"]
    if state["format"] == 1 and model:
        model = from_format_1(model)
    return state["attributes"], _rebuild(model)


def _flatten(value: Any, tags: dict[type, str]) -> Any:
    if type(value) in tags:
        own = {field.name: _flatten(getattr(value, field.name), tags) for field in fields(value)}
        return {"kind": tags[type(value)], **own}
    if isinstance(value, list | tuple):
        return type(value)(_flatten(item, tags) for item in value)
    return str(value) if isinstance(value, str) else value


def _rebuild(value: Any) -> Any:
    if isinstance(value, dict):
        own = {name: _rebuild(item) for name, item in value.items() if name != "kind"}
        return (_CLASSES | FAMILIES)[value["kind"]](**own)
    if isinstance(value, list | tuple):
        return type(value)(map(_rebuild, value))
    return value
