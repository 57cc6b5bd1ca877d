"""The whole distribution of a rounded beta variable: each score's probability, and the moments."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from betaboost.compiling import entry_point, kernel
from betaboost.data.scale import Scale
from betaboost.engine.algebra import fill
from betaboost.engine.elementary import clip, exp
from betaboost.families.cells import N_NODES, NODES, WEIGHTS, integrate
from betaboost.families.density import mean, precision
from betaboost.families.rounding import (
    HALF_WIDTH,
    HIGH,
    LOW,
    POINT,
    REFERENCE,
    WIDEST,
    cells_of,
)


class _Grid(NamedTuple):
    cells: np.ndarray  # Of the scores that have no mass of their own.
    first: int  # The step of the first of those.
    nodes: np.ndarray  # (3, nodes of a cell × cells) u, log(1 + eᵘ) and the weight.
    limits: np.ndarray  # The precision from which each cell's nodes no longer resolve it.
    masses: np.ndarray  # Scratch, for each node.


def rounded_moments(
    scale: Scale, has_mass: tuple[bool, bool], eta: np.ndarray, zeta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance, on the unit scale."""
    eta, zeta = (np.array(link, float) for link in np.broadcast_arrays(eta, zeta))
    _moments(
        _grid(scale, has_mass),
        eta.reshape(-1),
        zeta.reshape(-1),
        np.empty((scale.n_steps or 1) + 1),
    )
    return eta, zeta


def rounded_probabilities(
    scale: Scale, has_mass: tuple[bool, bool], eta: np.ndarray, zeta: np.ndarray
) -> np.ndarray:
    """Rows by scores."""
    table = np.empty((len(eta), (scale.n_steps or 1) + 1))
    _tabulate(_grid(scale, has_mass), eta, zeta, table)
    return table


def _grid(scale: Scale, has_mass: tuple[bool, bool]) -> _Grid:
    cells, nodes, limits = _nodes(scale, has_mass)
    return _Grid(cells, int(has_mass[0]), nodes, limits, np.empty(nodes.shape[1]))


@lru_cache(maxsize=8)
def _nodes(scale: Scale, has_mass: tuple[bool, bool]) -> tuple[np.ndarray, ...]:
    cells = cells_of(
        scale, has_mass, np.arange(has_mass[0], (scale.n_steps or 1) + 1 - has_mass[1])
    )
    u = (cells[REFERENCE] + np.outer(NODES, cells[HALF_WIDTH])).ravel()
    point, width = cells[POINT], cells[HALF_WIDTH]
    nodes = np.array([u, np.logaddexp(0, u), np.outer(WEIGHTS, width).ravel()])
    return cells, nodes, 1.5 * (width < WIDEST) / (point * (1 - point) * width**2)


@entry_point
def _tabulate(grid: _Grid, eta: np.ndarray, zeta: np.ndarray, table: np.ndarray) -> None:
    for i in range(len(eta)):
        _fill_probabilities(grid, eta[i], zeta[i], table[i])


@entry_point
def _moments(grid: _Grid, eta: np.ndarray, zeta: np.ndarray, probabilities: np.ndarray) -> None:
    """Overwrite `eta` with the means and `zeta` with the variances."""
    step = 1 / (len(probabilities) - 1)
    for i in range(len(eta)):
        _fill_probabilities(grid, eta[i], zeta[i], probabilities)
        mu, first, second = mean(eta[i])[0], 0.0, 0.0
        for j in range(len(probabilities)):
            gap = j * step - mu
            first, second = first + probabilities[j] * gap, second + probabilities[j] * gap * gap
        eta[i], zeta[i] = mu + first, max(second - first * first, 0.0)


@kernel
def _fill_probabilities(grid: _Grid, eta: float, zeta: float, probabilities: np.ndarray) -> None:
    (mu, rest), phi, cells, nodes = mean(eta), precision(zeta), grid.cells, grid.nodes
    a, b, peak, count = mu * phi, rest * phi, math.log(mu / rest), cells.shape[1]
    top, own = a * peak + phi * math.log(rest), probabilities[grid.first : grid.first + count]
    for j in range(nodes.shape[1]):
        grid.masses[j] = nodes[2, j] * exp(
            clip(a * nodes[0, j] - phi * nodes[1, j] - top, -200.0, 200.0)
        )
    fill(probabilities, 0.0)
    for j in range(N_NODES):
        masses = grid.masses[j * count :]
        for c in range(count):
            own[c] += masses[c]
    for c in range(count):
        if phi >= grid.limits[c]:
            point, u = cells[POINT, c], cells[REFERENCE, c]
            nearest, own[c] = clip(peak, cells[LOW, c], cells[HIGH, c]), 0.0
            if a * nearest - phi * math.log1p(math.exp(nearest)) - top > -40:
                integral = integrate(a, b, cells[LOW, c], cells[HIGH, c], u).log_integral
                own[c] = math.exp(integral + a * u + phi * math.log1p(-point) - top)
    total = 0.0
    for c in range(count):
        total += own[c]
    for c in range(count):
        own[c] *= 1 / total
