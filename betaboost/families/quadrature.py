"""Integrals over each row's random effects."""

import math
from collections.abc import Iterator

import numpy as np

from betaboost.families.base import Family, Links

MOMENT_ERROR = 1e-8


def quadrature(
    family: Family, links: Links, spread: np.ndarray, of_moments: bool = False, error: float = 1e-9
) -> Iterator[tuple[np.ndarray, Links]]:
    """The weights and nodes of a trapezoid rule, which resolves each row's density or moments."""
    if not spread.any():
        yield np.ones(1), links
        return
    sharpness = family.moment_sharpness(links) if of_moments else family.sharpness(links)
    finest = 0.05 if of_moments else 0.005  # Moments are bounded, so a missed detail costs little.
    reach = math.sqrt(-2 * math.log(error))
    spacing = np.maximum(2 * math.pi / reach / np.sqrt(1 + spread**2 * sharpness), finest)
    count = int(reach / spacing.min())

    def density(j: int) -> np.ndarray:
        return np.exp(spacing**2 * (-j * j / 2)) * (j * spacing <= reach)

    total = 1 + 2 * sum(map(density, range(1, count + 1)))
    for j in range(count + 1):
        weight = density(j) / total
        for side in (-1, 1)[j == 0 :]:
            yield weight, family.shifted(links, spread * (side * j * spacing))


def average_mean(family: Family, links: Links, spread: np.ndarray) -> np.ndarray:
    nodes = quadrature(family, links, spread, of_moments=True, error=MOMENT_ERROR)
    return np.asarray(sum(weight * family.mean(own) for weight, own in nodes))
