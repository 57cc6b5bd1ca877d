"""The records that the loop keeps: its settings, a state's totals, and each predictor's turn."""

import numpy as np

#: Whose turn an update is, if not one predictor's.
ANY, START = -1, -2
#: In place of an update's learner: nothing, or not known yet; and a leap (see `leaps.py`).
NO_LEARNER, LEAP = -1, -2

CONTROL = np.dtype(
    [
        ("rule", "i8"),
        ("corrects_gains", "?"),  # Whether anything absorbs part of the learners' fits.
        ("precision_tolerance", "f8"),  # On an unboosted log precision, to keep it at its maximum.
        ("negligible_gain", "f8"),
        ("slot", "i8"),  # Of the current state.
        ("known", "i8"),  # The learner of the update in hand, if it needs no search.
        ("newton_steps", "i8"),  # That the start may still take in this call.
        ("n_updates", "i8"),
        ("n_failures", "i8"),  # In a row.
        ("missed_gain", "f8"),  # What the last failed step had promised.
    ],
    align=True,
)

TOTALS = np.dtype(
    [
        ("risk", "f8"),
        ("penalty", "f8"),
        ("held_out_risk", "f8"),
        ("held_out_score", "f8"),  # Of the log precision, as is the next.
        ("held_out_information", "f8"),
        ("precision_step", "f8"),  # The Newton step of its intercept alone.
        ("longest_step", "f8"),  # Of any free parameter.
        ("decrement", "f8"),  # The gain that their Newton step promises.
    ]
)

PROPOSAL = np.dtype(
    [
        ("first", "i8"),  # Where the predictor's candidates begin and end among all.
        ("last", "i8"),
        ("rate", "f8"),
        ("waits", "?"),  # Whether it is held back for now.
        ("next_correction", "i8"),  # The update at which its gain corrections are due.
        ("place", "i8"),  # Of the winner among them.
        ("size", "i8"),  # Of its fit.
        ("length", "f8"),
        ("gain", "f8"),
    ]
)
