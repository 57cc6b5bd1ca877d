"""A fitted model as versioned plain data: builtins and arrays, with no class of ours in it.

The tags below and the classes' field names are the format. To rename or change a field, raise
`FORMAT` and have `load` convert the older data; the pickles in tests/saved must keep opening.
"""

from dataclasses import fields
from typing import Any

from betaboost.data.scale import Scale
from betaboost.data.variables import Variable
from betaboost.model.fitted import FittedModel, RandomEffects
from betaboost.model.predictor import Predictor
from betaboost.random.grouping import RandomTerms
from betaboost.terms.factor import Factor
from betaboost.terms.linear import Linear
from betaboost.terms.product import Product
from betaboost.terms.smooth import Smooth
from betaboost.terms.spline import Spline

FORMAT = 1

_CLASSES: dict[str, type] = {
    "model": FittedModel,
    "predictor": Predictor,
    "scale": Scale,
    "variable": Variable,
    "linear": Linear,
    "factor": Factor,
    "product": Product,
    "smooth": Smooth,
    "spline": Spline,
    "random terms": RandomTerms,
    "random effects": RandomEffects,
}
_TAGS = {cls: tag for tag, cls in _CLASSES.items()}


def dump(attributes: dict[str, Any], model: FittedModel | None) -> dict[str, Any]:
    return {"format": FORMAT, "attributes": attributes, "model": _flatten(model)}


def load(state: dict[str, Any]) -> tuple[dict[str, Any], FittedModel | None]:
    if state["format"] > FORMAT:
        raise ValueError(
            f"This model was saved in format {state['format']} by a newer betaboost; this version "
            f"reads formats up to {FORMAT}. Upgrade sklearn-betaboost to open it."
        )
    return state["attributes"], _rebuild(state["model"])


def _flatten(value: Any) -> Any:
    if type(value) in _TAGS:
        own = {field.name: _flatten(getattr(value, field.name)) for field in fields(value)}
        return {"kind": _TAGS[type(value)], **own}
    if isinstance(value, list | tuple):
        return type(value)(map(_flatten, value))
    return str(value) if isinstance(value, str) else value


def _rebuild(value: Any) -> Any:
    if isinstance(value, dict):
        own = {name: _rebuild(item) for name, item in value.items() if name != "kind"}
        return _CLASSES[value["kind"]](**own)
    if isinstance(value, list | tuple):
        return type(value)(map(_rebuild, value))
    return value
