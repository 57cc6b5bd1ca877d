"""Integrals over each row's random effects."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from betaboost.families.base import Family
    from betaboost.families.recording import Links

MOMENT_ERROR = 1e-8
_ROWS_AT_ONCE = 2**14  # In the likelihood, whose row values take far more room than its result.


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


def log_likelihoods(family: Family, links: Links, spread: np.ndarray, y: np.ndarray) -> np.ndarray:
    """On the unit scale, by the passes that a fit uses. The outcomes must be possible."""
    total = np.empty(len(y))
    for start in range(0, len(y), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        likelihood, own = family.likelihood(y[part]), {k: v[part] for k, v in links.items()}
        least, mass = np.full(len(y[part]), 1e300), 0.0  # The integral is mass / exp(least).
        for weight, node in quadrature(family, own, spread[part]):
            loss = np.where(weight > 0, likelihood.evaluate(node).loss, np.inf)
            lower = np.minimum(least, loss)
            least, mass = lower, mass * np.exp(lower - least) + weight * np.exp(lower - loss)
        with np.errstate(divide="ignore"):
            total[part] = np.log(mass) - least
    return total - family.has_density(y) * np.log1p(2 * family.scale.margin)


def average_mean(family: Family, links: Links, spread: np.ndarray) -> np.ndarray:
    nodes = quadrature(family, links, spread, of_moments=True, error=MOMENT_ERROR)
    return np.asarray(sum(weight * family.mean(own) for weight, own in nodes))
