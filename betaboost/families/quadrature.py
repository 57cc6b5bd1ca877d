"""Integrals over each row's random effects."""

from collections.abc import Iterator

import numpy as np

from betaboost.families.base import Family, Links

_REACH = 6.5  # Standard deviations of the random effects that are covered.


def quadrature(
    family: Family, links: Links, spread: np.ndarray
) -> Iterator[tuple[np.ndarray, Links]]:
    """The weights and nodes of a trapezoid rule, whose spacing resolves each row's density."""
    if not spread.any():
        yield np.ones(1), links
        return
    spacing = np.maximum(1 / np.sqrt(1 + spread**2 * family.sharpness(links)), 0.005)
    count = int(_REACH / spacing.min())

    def density(j: int) -> np.ndarray:
        return np.exp(-((j * spacing) ** 2) / 2) * (abs(j) * spacing <= _REACH)

    total = sum(map(density, range(-count, count + 1)))
    for j in range(-count, count + 1):
        yield density(j) / total, family.shifted(links, spread * (j * spacing))
