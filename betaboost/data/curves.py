"""The natural cubic spline of a forced curve: R's ns(), in a basis that can be read."""

import numpy as np
from scipy.interpolate import CubicSpline


def quantile_knots(x: np.ndarray, weights: np.ndarray, df: int) -> tuple[float, ...]:
    """The extremes and `df` - 1 quantiles between them. Few distinct values give fewer."""
    seen, shares = ~np.isnan(x), np.linspace(0, 1, df + 1)
    if not seen.any():
        return ()
    knots = np.quantile(x[seen], shares, weights=weights[seen], method="inverted_cdf")
    if not np.diff(knots).all():  # A heap holds several quantiles.
        knots = np.unique(np.quantile(np.unique(x[seen]), shares, method="nearest"))
    return tuple(knots.tolist())


def natural_columns(x: np.ndarray, knots: tuple[float, ...]) -> np.ndarray:
    """A row for each knot but the first, whose coefficient is the curve there less at the first."""
    if len(knots) < 2:
        return np.empty((0, len(x)))
    spline = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
    inside = x.clip(knots[0], knots[-1])
    return (spline(inside) + (x - inside)[:, None] * spline(inside, 1)).T
