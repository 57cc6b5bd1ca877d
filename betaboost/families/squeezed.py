"""All outcomes moved slightly inwards, as Smithson and Verkuilen (2006) advise."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from betaboost.families.base import Evidence
from betaboost.families.beta import Beta


class SqueezedBeta(Beta):
    @classmethod
    def options(cls, evidence: Evidence) -> Sequence[Self]:
        if evidence.n_rows < 2:
            raise ValueError(
                f'boundary="squeeze" takes the sum of the weights, {evidence.n_rows:g}, as the '
                "sample size, and needs at least 2. Scale sample_weight to a mean of 1."
            )
        return [cls(replace(evidence.scale, margin=0.5 / (evidence.n_rows - 1)))]

    @property
    def title(self) -> str:
        return "squeezed beta"
