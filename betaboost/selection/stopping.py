"""The stopping rule, as functions of the mean held-out risk after 0, 1, 2, ... iterations."""

import numpy as np

_LEAST_PATIENCE = 20
_FAST_GAIN = 0.03  # In training risk per row, over one patience.
_CHANCE_RISE = 10.0  # In summed held-out risk: what a few unlucky rows can add on a plateau.
SMALL_FALL = 1e-4  # A fall in risk per row that is too small to wait for.
_HIGHEST_NULL_THRESHOLD = 3.0  # Log-likelihood that pure noise gains in about one fit in ten.


def patience_for(rate: float) -> int:
    """The iterations to wait for a better risk, besides a quarter of those that led to the best."""
    return int(np.clip(4 / rate, _LEAST_PATIENCE, 4000))


def level_for(n_rows: float) -> float:
    """On few rows, even a fall of 1 in the summed risk is too small to wait for."""
    return max(SMALL_FALL, 1 / n_rows)


def _first_level(risk: np.ndarray, level: float) -> int:
    return int(np.argmax(risk <= risk.min() + level))


def _given_up(iteration: int, patience: int) -> int:
    return iteration + patience + iteration // 4


def more_iterations(risk: np.ndarray, patience: int, level: float = SMALL_FALL) -> int:
    """How many to run before looking again; 0 once the risk has turned or levelled."""
    done = len(risk) - 1
    left = _given_up(_first_level(risk, level), patience) - done
    return 0 if left <= 0 else min(max(left, patience // 2), patience + done // 4)


def more_on_a_plateau(
    risk: np.ndarray, training_risk: np.ndarray, patience: int, n_rows: float
) -> int:
    """More iterations if training still gains fast at little cost to held-out rows, unlike noise.

    On collinear columns, boosting zigzags for a long time before the held-out risk falls again.
    """
    best, recent_gain = risk.argmin(), training_risk[-1 - patience] - training_risk[-1]
    rise, gain = risk[-1] - risk[best], training_risk[best] - training_risk[-1]
    is_cheap = rise <= gain / 2 + _CHANCE_RISE / n_rows
    return patience + len(risk) // 4 if recent_gain > _FAST_GAIN and is_cheap else 0


def best_iteration(risk: np.ndarray, patience: int, level: float = SMALL_FALL) -> int:
    """The lowest point; on a curve that has levelled but still falls, a point on the level part."""
    done, best, first = len(risk) - 1, int(risk.argmin()), _first_level(risk, level)
    still_falling = _given_up(first, patience) <= done < _given_up(best, patience)
    return min(best, (first + done) // 2) if still_falling else best


def null_threshold(n_terms: int) -> float:
    """The held-out log-likelihood that a model must gain to be better than no terms at all."""
    return min(float(np.log(max(n_terms, 1))), _HIGHEST_NULL_THRESHOLD)
