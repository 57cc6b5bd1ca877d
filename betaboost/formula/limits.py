"""Limits on a model's size, checked before anything large is allocated."""

MAX_FORMULA_LENGTH = 500_000
MAX_CALL_LENGTH = 2_000  # Of one call, such as s(...) or I(...).
MAX_NESTING = 50
MAX_TERMS = 100_000  # After expanding interactions. Columns that enter through `.` do not count.
MAX_INTERACTION_ORDER = 8
MAX_KNOTS = 200  # Also the most levels of an ordered factor.
MAX_DEGREE = 5
MAX_BLOCK_COLUMNS = 2_000
MAX_FORCED_COLUMNS = 500  # Per parameter. They are refitted together in every iteration.


def check_block_size(label: str, n_columns: int) -> None:
    if n_columns > MAX_BLOCK_COLUMNS:
        raise ValueError(
            f"The term {label!r} needs {n_columns:,} columns, and the limit is "
            f"{MAX_BLOCK_COLUMNS:,}. Use fewer knots, or merge rare levels."
        )


def check_forced_size(n_columns: int) -> None:
    if n_columns > MAX_FORCED_COLUMNS:
        raise ValueError(
            f"The forced terms need {n_columns:,} columns, and the limit is {MAX_FORCED_COLUMNS}. "
            "Force only the exposures of interest, or use re() for a factor with many levels."
        )
