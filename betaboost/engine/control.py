"""The loop's settings, and what it remembers between calls."""

import numpy as np

EITHER, START = 2, 3  # Whose turn an update is, besides MU and PHI.

CONTROL = np.dtype(
    [
        ("rule", "i8"),
        ("rates", "f8", 2),
        ("handicapped", "?"),  # Whether anything absorbs part of the learners' fits.
        ("slope_held_for", "i8"),  # So many updates pass before γ_slope is estimated.
        ("precision_tolerance", "f8"),  # On ζ, if φ is to be the maximum likelihood value.
        ("slot", "i8"),
        ("n_updates", "i8"),
        ("n_failures", "i8"),  # In a row.
        ("trust", "f8"),  # The share of their Newton step that free parameters take.
    ],
    align=True,
)
