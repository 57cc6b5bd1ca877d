"""The passes that give the probability of a cell: an interval, or what rounds to a score."""

import math

import numpy as np
from scipy.special import expit, logit

from betaboost.compiling import scalar
from betaboost.data.scale import Scale
from betaboost.engine.elementary import clip
from betaboost.engine.likelihood import Pass, Rows
from betaboost.families.cells import (
    N_NODES,
    NODES,
    WEIGHTS,
    Moments,
    Sums,
    add_node,
    integrate,
    moments_of,
)
from betaboost.families.density import (
    ETA,
    ETA_ETA,
    ETA_ZETA,
    ZETA,
    ZETA_ZETA,
    density_pass,
    mean,
    precision,
)

# A cell: the logits of its ends and of its reference point, that point, the logarithm of du / dy
# there, its half width, and then log(1 + eᵘ) at each node, less its value at the reference.
LOW, HIGH, REFERENCE, POINT, _LOG_JACOBIAN, HALF_WIDTH, _SOFTPLUS = range(7)
_INSIDE = _SOFTPLUS + N_NODES
WIDEST = 1.0  # The half width beyond which the nodes never suffice. It stands for any wider.
# The least share of the unrounded information that is kept, so that Newton steps stay finite.
_FLOOR_ETA, _FLOOR_ZETA = 1e-4, 1e-2


def cells_of(scale: Scale, has_mass: tuple[bool, bool], steps: np.ndarray) -> np.ndarray:
    return cells_between(*(scale.upper_edge(steps - back, has_mass) for back in (1, 0)))


def cells_between(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    low, high = logit(low), logit(high)
    bounded = np.isfinite(low) & np.isfinite(high)
    first, last = np.where(np.isinf(low), high, low), np.where(np.isinf(high), low, high)
    first, last = (np.where(np.isinf(end), 0.0, end) for end in (first, last))
    reference, half_width = (first + last) / 2, np.where(bounded, (last - first) / 2, WIDEST)
    point, half_width = expit(reference), np.minimum(half_width, WIDEST)
    softplus = np.log1p(point * np.expm1(np.outer(NODES, half_width)))
    log_jacobian = -np.log(point * expit(-reference))
    return np.array([low, high, reference, point, log_jacobian, half_width, *softplus])


def rounding_passes(
    scale: Scale, has_mass: tuple[bool, bool], y: np.ndarray, inside: np.ndarray
) -> list[Pass]:
    steps = np.where(inside, scale.steps(y)[0], 1.0)
    distinct, which = np.unique(steps, return_inverse=True)
    return cell_passes(cells_of(scale, has_mass, distinct)[:, which], inside)


def cell_passes(
    cells: np.ndarray, inside: np.ndarray, exact: np.ndarray | float = np.nan
) -> list[Pass]:
    """The density at each cell's reference point, and then the change to the cell's probability.

    A row that is not `inside` a cell has the density of its `exact` value, if it has one.
    """
    points = np.where(inside, cells[POINT], exact)
    cells = np.vstack([cells, inside])
    change = Pass(_evaluate, (ETA, ZETA), cells, (True,), n_scratch=6, exact_constants=(False,))
    return [density_pass(points, ~np.isnan(points)), change]


def _evaluate(rows: Rows, cells: np.ndarray, constants: np.ndarray, start: int, stop: int) -> None:
    work = rows.scratch
    for i in range(start, stop):
        (mu, rest), phi = mean(rows.predictors[ETA, i]), precision(rows.predictors[ZETA, i])
        a, width, point = mu * phi, cells[HALF_WIDTH, i], cells[POINT, i]
        sums = _add_half(Sums(0.0, 0.0, 0.0, 0.0, 0.0, 0.0), cells, i, 0, a, phi)
        sums = _add_half(sums, cells, i, N_NODES // 2, a, phi)
        _store(work, i, moments_of(sums), a * rest)
        roughness = abs(a - phi * point) * width + 3 * _curvature(phi, point, width)
        work[0, i] = work[0, i] if roughness < 3 and width < WIDEST else math.inf

    for i in range(start, stop):  # Where the nodes do not resolve the density.
        if work[0, i] == math.inf:
            (mu, rest), phi = mean(rows.predictors[ETA, i]), precision(rows.predictors[ZETA, i])
            own = Moments(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
            if cells[_INSIDE, i]:
                ends = (cells[LOW, i], cells[HIGH, i], cells[REFERENCE, i])
                own = integrate(mu * phi, rest * phi, *ends)
            _store(work, i, own, mu * phi * rest)

    for i in range(start, stop):
        inside = cells[_INSIDE, i]
        rows.loss[i] -= inside * (work[0, i] - cells[_LOG_JACOBIAN, i])
        rows.scores[ETA, i] += inside * work[1, i]
        rows.scores[ZETA, i] += inside * work[2, i]
    information, is_floored = rows.information, constants[0] > 0
    for i in range(start, stop):  # Rounding hides the scores' variance within the cell.
        first, second, inside = (
            information[ETA_ETA, i],
            information[ZETA_ZETA, i],
            cells[_INSIDE, i],
        )
        first = information[ETA_ETA, i] = max(first - inside * work[3, i], _FLOOR_ETA * first)
        least, second = _FLOOR_ZETA * second, second - inside * work[5, i]
        second = information[ZETA_ZETA, i] = max(second, least) if is_floored else second
        most = math.sqrt(abs(first * second)) if is_floored else math.inf
        shared = information[ETA_ZETA, i] - inside * work[4, i]
        information[ETA_ZETA, i] = clip(shared, -most, most)


@scalar
def _add_half(sums: Sums, cells: np.ndarray, i: int, j: int, a: float, phi: float) -> Sums:
    """Four nodes from `j` on. They are written out, for an inner loop would stop vectorising."""
    sums = _add(_add(sums, cells, i, j, a, phi), cells, i, j + 1, a, phi)
    return _add(_add(sums, cells, i, j + 2, a, phi), cells, i, j + 3, a, phi)


@scalar
def _add(sums: Sums, cells: np.ndarray, i: int, j: int, a: float, phi: float) -> Sums:
    width = cells[HALF_WIDTH, i]
    delta = width * NODES[j]
    return add_node(sums, width * WEIGHTS[j], delta, a * delta - phi * cells[_SOFTPLUS + j, i])


@scalar
def _curvature(phi: float, point: float, half_width: float) -> float:
    """How far g falls below its tangent at the cell's ends."""
    return phi * point * (1 - point) * half_width * half_width / 2


@scalar
def _store(work: np.ndarray, i: int, moments: Moments, scale: float) -> None:
    """The score of η is `scale` times δ, and that of ζ is g."""
    work[0, i] = moments.log_integral
    work[1, i] = scale * moments.mean_delta
    work[2, i] = moments.mean_g
    work[3, i], work[4, i] = scale * scale * moments.var_delta, scale * moments.covariance
    work[5, i] = moments.var_g
