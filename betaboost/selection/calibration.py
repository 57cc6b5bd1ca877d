"""The level of a boosted precision, set by held-out rows.

Training residuals shrink as the mean is fitted, so φ comes out too high, and the held-out risk
turns while the mean is still improving. As a function of a shift δ in log φ, the log-likelihood is
very nearly A δ - B exp(δ), where A is the information and A - B the score.
"""

import numpy as np

_LARGEST_FACTOR = 4.0  # Beyond it the form no longer holds, least of all for rounded scores.


def calibrate(
    risks: np.ndarray, scores: np.ndarray, information: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From folds by iterations: the risks after each iteration's best downward shift, and those."""
    a, b = information, information - scores
    shifts = -np.log(np.clip(b.sum(axis=0) / (a.sum(axis=0) + 1e-300), 1, _LARGEST_FACTOR))
    return risks - a * shifts + np.maximum(b, 0) * np.expm1(shifts), shifts
