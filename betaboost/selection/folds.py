"""The `cv` argument as row counts: how often each row trains, and how often it is held out."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from betaboost.arguments import is_count

_BOOTSTRAP_DRAWS = 25
_MOST_PEOPLE_DRAWN = 5_000_000

Split = tuple[np.ndarray, np.ndarray]


def units_of(groups: np.ndarray | None, n_rows: int) -> np.ndarray:
    """For each row, the number of what is split or resampled: its group, or the row itself."""
    return np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]


def make_splits(
    cv: Any, X: Any, y: np.ndarray, groups: np.ndarray | None, kept: np.ndarray, random_state: Any
) -> list[Split]:
    """Counts for the rows `kept`, which are those with a positive weight."""
    if draws_folds(cv):
        units = units_of(None if groups is None else groups[kept], len(kept))
        drawn = _draw(cv, units.max() + 1, check_random_state(random_state))
        splits = [(training[units], held_out[units]) for training, held_out in drawn]
    else:
        pairs = given_splits(cv, X, y, groups)
        splits = [(a[kept], b[kept]) for a, b in (count_split(pair, len(y)) for pair in pairs)]
    usable = [(a.astype(np.int32), b.astype(np.int32)) for a, b in splits if a.any() and b.any()]
    if not usable:
        raise ValueError(
            "cv gives no split with both training and held-out rows. Stopping needs at least two "
            "groups, and a generator of splits works only once: pass a list, or set n_estimators."
        )
    return usable


def split_people(cv: int | str, counts: np.ndarray, random_state: Any) -> list[Split]:
    """The splits of the expanded table, as shares of each row's count."""
    rng, whole = check_random_state(random_state), counts.astype(np.int64)
    if whole.sum() > _MOST_PEOPLE_DRAWN:  # Folds this large hardly differ from their expectation.
        whole = np.ceil(counts * (_MOST_PEOPLE_DRAWN / whole.sum())).astype(np.int64)
    rows = np.arange(len(whole)).repeat(whole)
    splits = _draw(cv, len(rows), rng)
    return [
        (np.bincount(rows, a) / whole, np.bincount(rows, b) / whole) for a, b in splits if b.any()
    ]


def draws_folds(cv: Any) -> bool:
    """Whether `cv` leaves it to us to make the splits."""
    return is_count(cv) or isinstance(cv, str)


def given_splits(cv: Any, X: Any, y: np.ndarray, groups: np.ndarray | None) -> Iterable[Any]:
    """The pairs of row positions from a splitter, or from a list of them."""
    return cv.split(X, y, groups) if hasattr(cv, "split") else cv


def _draw(cv: int | str, n_units: int, rng: np.random.RandomState) -> Iterator[Split]:
    if isinstance(cv, str):
        for _ in range(_BOOTSTRAP_DRAWS):
            counts = np.bincount(rng.randint(n_units, size=n_units), minlength=n_units)
            yield counts, counts == 0
    else:
        folds = rng.permutation(n_units) % cv
        yield from ((folds != fold, folds == fold) for fold in range(min(cv, n_units)))


def count_split(pair: Any, n_rows: int) -> Split:
    try:
        a, b = (np.arange(n_rows)[np.asarray(rows) if len(rows) else []] for rows in pair)
        return np.bincount(a, minlength=n_rows), np.bincount(b, minlength=n_rows)
    except (IndexError, TypeError, ValueError):
        raise ValueError(
            f"A split in cv does not index the {n_rows} rows of X. Give each split as two arrays "
            "of row positions."
        ) from None
