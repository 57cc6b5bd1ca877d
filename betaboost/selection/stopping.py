"""The stopping rule, as functions of the mean held-out risk after 0, 1, 2, ... iterations."""

import numpy as np

_LEVEL = 1e-4  # A fall in risk per row that is too small to wait for.
_HIGHEST_NULL_THRESHOLD = 3.0  # Log-likelihood that pure noise gains in about one fit in ten.


def patience_for(rate: float) -> int:
    """The iterations to wait for a better risk, besides a quarter of those that led to the best."""
    return int(np.clip(4 / rate, 40, 4000))


def _first_level(risk: np.ndarray) -> int:
    return int(np.argmax(risk <= risk.min() + _LEVEL))


def _given_up(iteration: int, patience: int) -> int:
    return iteration + patience + iteration // 4


def more_iterations(risk: np.ndarray, patience: int) -> int:
    """How many to run before looking again; 0 once the risk has turned or levelled."""
    done = len(risk) - 1
    left = _given_up(_first_level(risk), patience) - done
    return 0 if left <= 0 else min(max(left, patience // 2), patience + done // 4)


def best_iteration(risk: np.ndarray, patience: int) -> int:
    """The lowest point; on a curve that has levelled but still falls, a point on the level part."""
    done, best, level = len(risk) - 1, int(risk.argmin()), _first_level(risk)
    still_falling = _given_up(level, patience) <= done < _given_up(best, patience)
    return min(best, (level + done) // 2) if still_falling else best


def null_threshold(n_terms: int) -> float:
    """The held-out log-likelihood that a model must gain to be better than no terms at all."""
    return min(float(np.log(max(n_terms, 1))), _HIGHEST_NULL_THRESHOLD)
