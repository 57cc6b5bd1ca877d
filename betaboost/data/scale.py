"""The outcome's scale: its bounds and steps, and the map to the unit interval."""

from dataclasses import dataclass

import numpy as np

_GRID_TOLERANCE = 1e-3  # In steps. It lets 33.33 stand for 100 / 3.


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

    def to_unit(self, y: np.ndarray, name: str) -> np.ndarray:
        """Check observed outcomes, and map the bounds to 0 and 1."""
        unit = (y - self.lower) / self.width
        outside = (unit < -1e-12) | (unit > 1 + 1e-12)
        if outside.any():
            raise ValueError(
                f"{name} has {outside.sum()} of {len(y)} values outside "
                f"bounds=({self.lower:g}, {self.upper:g}): it runs from {y.min():g} to "
                f"{y.max():g}. Pass the ends of its scale as bounds=(lower, upper), and check "
                "for codes that stand for missing values."
            )
        if self.n_steps is None:
            return unit.clip(0, 1)
        steps, on_grid = self.steps(unit)
        if not on_grid.all():
            raise ValueError(
                f"{name} has {(~on_grid).sum()} values off the grid of "
                f"resolution={self.width / self.n_steps:g}, such as {y[~on_grid][0]:g}. "
                "Pass the score's true step, or resolution=None if it is continuous."
            )
        return steps / self.n_steps

    def steps(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest step of a discrete scale, and whether the value lies on it."""
        exact = unit * (self.n_steps or 1)
        return np.rint(exact), np.abs(exact - np.rint(exact)) <= _GRID_TOLERANCE

    def steps_up_to(self, unit: np.ndarray) -> np.ndarray:
        return np.floor(unit * (self.n_steps or 1) + _GRID_TOLERANCE)

    def upper_edge(self, steps: np.ndarray, has_mass: tuple[bool, bool]) -> np.ndarray:
        """The largest unrounded value, after squeezing, that rounds to at most this score.

        Nothing rounds to a bound with a mass of its own: its neighbour's cell runs to the bound.
        """
        n_steps = self.n_steps or 1
        edge = np.where(steps < has_mass[0], 0.0, self.squeeze((steps + 0.5) / n_steps))
        return np.where(steps >= n_steps - has_mass[1], 1.0, edge)

    def score(self, steps: np.ndarray) -> np.ndarray:
        """The outcome after so many steps. Rounding makes three steps of 0.1 equal to 0.3."""
        digits = 12 - int(np.log10(max(abs(self.lower), abs(self.upper))))
        inside = np.round(self.lower + steps * self.width / (self.n_steps or 1), digits)
        return np.where(steps <= 0, self.lower, np.where(steps == self.n_steps, self.upper, inside))

    def squeeze(self, unit: np.ndarray) -> np.ndarray:
        return (unit + self.margin) / (1 + 2 * self.margin)

    def unsqueeze(self, squeezed: np.ndarray) -> np.ndarray:
        return np.clip(squeezed * (1 + 2 * self.margin) - self.margin, 0, 1)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return np.where(unit >= 1, self.upper, self.lower + self.width * unit)
