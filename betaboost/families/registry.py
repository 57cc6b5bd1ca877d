"""Every family, by the value of `boundary` or `outcome` that asks for it. That is its saved tag."""

from betaboost.families.base import Family
from betaboost.families.counts import BetaBinomial
from betaboost.families.interval import IntervalBeta
from betaboost.families.multinomial import MultinomialBeta
from betaboost.families.squeezed import SqueezedBeta
from betaboost.families.tied import InflatedBeta, OrderedBeta, SymmetricBeta

FAMILIES: dict[str, type[Family]] = {
    "auto": MultinomialBeta,
    "inflated": InflatedBeta,
    "symmetric": SymmetricBeta,
    "ordered": OrderedBeta,
    "squeeze": SqueezedBeta,
    "interval": IntervalBeta,
    "counts": BetaBinomial,
}
