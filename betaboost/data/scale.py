"""The outcome's scale: its bounds and steps, and the map to the unit interval."""

from dataclasses import dataclass

import numpy as np

from betaboost.data.inputs import name_rows

_GRID_TOLERANCE = 1e-3  # In steps. It lets 33.33 stand for 100 / 3.
# The errors that a few operations leave in double and in single precision, relative to the scale.
_DOUBLE, _SINGLE = 1e-14, 2.5e-7


@dataclass(frozen=True)
class Scale:
    lower: float
    upper: float
    #: The number of steps between the bounds, if the score is discrete.
    n_steps: int | None
    #: How far beyond each bound the beta distribution reaches, as a share of the width.
    margin: float = 0.0

    @property
    def width(self) -> float:
        return self.upper - self.lower

    @property
    def _magnitude(self) -> float:
        return max(abs(self.lower), abs(self.upper))

    def snapped(self, y: np.ndarray) -> np.ndarray:
        """Outcomes on the unit scale. Those that miss a bound only by rounding are on it."""
        unit = (y - self.lower) / self.width
        distance = np.minimum(np.abs(y - self.lower), np.abs(y - self.upper)) / self._magnitude
        near = distance <= _SINGLE
        if not near.any():
            return unit
        ends = np.where(unit < 0.5, 0.0, 1.0)
        # Single precision shows in the value itself, or hides behind a bound that it cannot hold.
        with np.errstate(over="ignore"):
            single = (y.astype(np.float32) == y) | (self.from_unit(ends) * 1024 % 1 != 0)
        misses = single | (distance <= _DOUBLE) | (np.abs(unit - 0.5) > 0.5)
        return np.where(near & misses & (np.abs(unit - ends) < 1e-4), ends, unit)

    def to_unit(self, y: np.ndarray, name: str) -> np.ndarray:
        """Check observed outcomes, and map the bounds to 0 and 1."""
        unit = self.snapped(y)
        outside = (unit < 0) | (unit > 1)
        if outside.any():
            raise ValueError(
                f"{name} is outside bounds=({self.lower:g}, {self.upper:g}) in "
                f"{name_rows(outside)}: it runs from {y.min():.9g} to {y.max():.9g}. Pass the ends "
                "of its scale as bounds=(lower, upper), and check for codes that stand for missing "
                "values."
            )
        if self.n_steps is None:
            return unit
        steps, on_grid = self.steps(unit)
        if not on_grid.all():
            raise ValueError(
                f"{name} has {(~on_grid).sum()} values off the grid of "
                f"resolution={self.width / self.n_steps:g}, such as {y[~on_grid][0]:g}. "
                "Pass the score's true step, or resolution=None if it is continuous."
            )
        return steps / self.n_steps

    @property
    def _grid_tolerance(self) -> float:
        single = _SINGLE * self._magnitude * (self.n_steps or 1) / self.width
        return min(_GRID_TOLERANCE + single, 0.1)

    def steps(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest step of a discrete scale, and whether the value lies on it."""
        exact = unit * (self.n_steps or 1)
        return np.rint(exact), np.abs(exact - np.rint(exact)) <= self._grid_tolerance

    def steps_up_to(self, unit: np.ndarray) -> np.ndarray:
        return np.floor(unit * (self.n_steps or 1) + self._grid_tolerance)

    def upper_edge(self, steps: np.ndarray, has_mass: tuple[bool, bool]) -> np.ndarray:
        """The largest unrounded value, after squeezing, that rounds to at most this score.

        Nothing rounds to a bound with a mass of its own: its neighbour's cell runs to the bound.
        """
        n_steps = self.n_steps or 1
        edge = np.where(steps < has_mass[0], 0.0, self.squeeze((steps + 0.5) / n_steps))
        return np.where(steps >= n_steps - has_mass[1], 1.0, edge)

    def score(self, steps: np.ndarray) -> np.ndarray:
        """The outcome after so many steps. Rounding makes three steps of 0.1 equal to 0.3."""
        digits = 12 - int(np.log10(self._magnitude))
        inside = np.round(self.lower + steps * self.width / (self.n_steps or 1), digits)
        return np.where(steps <= 0, self.lower, np.where(steps == self.n_steps, self.upper, inside))

    def squeeze(self, unit: np.ndarray) -> np.ndarray:
        return (unit + self.margin) / (1 + 2 * self.margin)

    def unsqueeze(self, squeezed: np.ndarray) -> np.ndarray:
        return np.clip(squeezed * (1 + 2 * self.margin) - self.margin, 0, 1)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return np.where(unit >= 1, self.upper, self.lower + self.width * unit)
