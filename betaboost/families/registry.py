"""Every family, by its value of `boundary`, which is also its tag in a saved model."""

from betaboost.families.base import Family
from betaboost.families.multinomial import MultinomialBeta
from betaboost.families.squeezed import SqueezedBeta
from betaboost.families.tied import InflatedBeta, OrderedBeta, SymmetricBeta

FAMILIES: dict[str, type[Family]] = {
    "auto": MultinomialBeta,
    "inflated": InflatedBeta,
    "symmetric": SymmetricBeta,
    "ordered": OrderedBeta,
    "squeeze": SqueezedBeta,
}
