"""Find the pairs of columns whose products explain most of a fit's scores.

Each column becomes a few standardised features. A pair's strength is the sum of the squared score
statistics of its features' products, as a standardised χ². Pairs are scanned a block at a time.
"""

from collections.abc import Sequence

import numpy as np

_PRODUCTS_AT_ONCE = 2**21
_FEWEST_ROWS = 5  # In effect, behind a product. The statistic of fewer is far from normal.


def rank_features(x: np.ndarray) -> np.ndarray:
    """A line and a bend in the ranks, which no outlier can lever. Empty cells get zeros."""
    seen = ~np.isnan(x)
    _, which, counts = np.unique(x[seen], return_inverse=True, return_counts=True)
    line = ((counts.cumsum() - counts / 2) / len(which) - 0.5)[which]
    features = np.zeros((min(len(counts) - 1, 2) if len(counts) else 0, len(x)))
    powers = np.linalg.qr(np.vander(line, len(features) + 1, increasing=True))[0]
    features[:, seen] = powers.T[1:]
    return features


def level_features(codes: np.ndarray, n_levels: int) -> np.ndarray:
    """Centred indicators of all levels but one. Empty cells have the code -1, and get zeros."""
    seen = codes >= 0
    features = np.zeros((max(n_levels - 1, 0), len(codes)))
    features[:, seen] = np.linalg.qr(np.c_[seen[seen], np.eye(n_levels)[codes[seen], 1:]])[0].T[1:]
    return features


def strongest_pairs(
    features: Sequence[np.ndarray], scores: np.ndarray, count: int
) -> list[tuple[int, int]]:
    """By the columns' places, strongest first. Every column has at least one feature."""
    used = scores != 0
    values = np.vstack(features)[:, used].astype(np.float32) * np.float32(np.sqrt(len(scores)))
    scores = (scores[used] / np.abs(scores).max()).astype(np.float32)
    starts, squares = np.cumsum([0, *map(len, features)]), values * values
    sizes, best = np.diff(starts), list[tuple[float, int, int]]()
    width = max(1, _PRODUCTS_AT_ONCE // (len(values) * sizes.max()))
    for first in range(0, len(features) - 1, width):
        last = min(first + width, len(features))
        own, later = slice(starts[first], starts[last]), slice(starts[first], None)
        sums = (values[own] * scores) @ values[later].T
        variances = (squares[own] * scores**2) @ squares[later].T
        chi2 = sums * sums / (variances + _FEWEST_ROWS * np.mean(scores**2))
        chi2 = np.add.reduceat(chi2, starts[first:last] - starts[first], axis=0)
        chi2 = np.add.reduceat(chi2, starts[first:-1] - starts[first], axis=1)
        df = np.outer(sizes[first:last], sizes[first:])
        strengths = np.triu((chi2 - df) / np.sqrt(2 * df), 1).ravel()
        top = np.argpartition(-strengths, min(count, len(strengths) - 1))[:count]
        for place in top[strengths[top] > 0].tolist():
            a, b = divmod(place, df.shape[1])
            best.append((-float(strengths[place]), first + a, first + b))
        best = sorted(best)[:count]
    return [(a, b) for _, a, b in best]
