"""All outcomes moved slightly inwards, as Smithson and Verkuilen (2006) advise."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from betaboost.families.base import Evidence
from betaboost.families.beta import Beta


class SqueezedBeta(Beta):
    @classmethod
    def options(cls, evidence: Evidence) -> Sequence[Self]:
        return [cls(replace(evidence.scale, margin=0.5 / (evidence.n_rows - 1)))]

    @property
    def title(self) -> str:
        return "squeezed beta"
