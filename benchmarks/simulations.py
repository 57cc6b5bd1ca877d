"""Simulated scenarios, each aimed at one way in which default settings can go wrong.

The frames have the layout of ``workloads``. A model is trained on the first
``TRAINING_ROWS[scenario]`` rows and scored on the rest.
"""

import numpy as np

from benchmarks.workloads import draw_outcome


def _numeric(x, prefix="x"):
    return {f"{prefix}{j}": column for j, column in enumerate(x.T)}


def _labels(codes):
    return [f"L{code:02d}" for code in codes]


def _mixed_columns(rng, n, numeric, levels):
    """Independent normal columns and balanced factors, with the numbers behind them."""
    x = rng.normal(size=(n, numeric))
    codes = [rng.integers(0, count, n) for count in levels]
    return _numeric(x) | {f"g{j}": _labels(c) for j, c in enumerate(codes)}, x, codes


def skewed_outliers(seed=0, n=4500):
    """Log-normal predictors whose effects level off; 1% of cells are recorded ten times too big."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, 12))
    x = np.exp(z) * np.where(rng.random(z.shape) < 0.01, 10, 1)
    # The outcome follows the clean values, so an outlier misleads, and the truth is out of reach.
    eta_mu = -0.8 + 0.4 * z[:, 0] - 0.3 * np.tanh(z[:, 1]) + 0.4 * np.log1p(np.exp(z[:, 2]))
    eta_phi = 2.5 - 0.3 * z[:, 0] + 0.3 * z[:, 3]
    return draw_outcome(_numeric(x), eta_mu, eta_phi, ["x0", "x1", "x2"], ["x0", "x3"], rng)


def rare_levels(seed=0, n=4500):
    """Six factors with 12 levels, of which the rarest five hold 1% of the rows each."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 4))
    # Shuffling blocks of 500 rows puts every level in the training rows, as the rivals need.
    block = np.repeat(np.arange(12), [220, 120, 60, 30, 20, 15, 10, 5, 5, 5, 5, 5])
    blocks = np.tile(block, (n // len(block) + 1, 1))
    codes = [rng.permuted(blocks, axis=1).ravel()[:n] for _ in range(6)]
    effects = rng.normal(size=(3, 12))
    eta_mu = 0.4 * x[:, 0] + 0.4 * effects[0, codes[0]] + 0.25 * effects[1, codes[1]]
    eta_phi = 2.7 + 0.3 * x[:, 1] + 0.4 * effects[2, codes[2]]
    columns = _numeric(x) | {f"g{j}": _labels(c) for j, c in enumerate(codes)}
    return draw_outcome(columns, eta_mu, eta_phi, ["x0", "g0", "g1"], ["x1", "g2"], rng)


def correlated_blocks(seed=0, n=4500):
    """Four blocks of five columns with correlation 0.8 inside a block; the last is all noise."""
    rng = np.random.default_rng(seed)
    shared = np.repeat(rng.normal(size=(n, 4)), 5, axis=1)
    x = np.sqrt(0.8) * shared + np.sqrt(0.2) * rng.normal(size=(n, 20))
    # x0 and x1 nearly cancel, so neither shows its full effect without the other.
    eta_mu = 0.5 * x[:, 0] - 0.35 * x[:, 1] + 0.3 * np.sin(1.5 * x[:, 5]) + 0.2 * x[:, 10]
    eta_phi = 2.8 + 0.35 * x[:, 6] - 0.3 * x[:, 10]
    mu_terms = ["x0", "x1", "x5", "x10"]
    return draw_outcome(_numeric(x), eta_mu, eta_phi, mu_terms, ["x6", "x10"], rng)


def many_weak(seed=0, n=5000):
    """150 equal linear effects, each 0.67% of the signal: 140 allele counts and 10 measurements."""
    rng = np.random.default_rng(seed)
    x, counts = rng.normal(size=(n, 10)), rng.binomial(2, 0.5, size=(n, 150))
    standardised = np.hstack([x, (counts[:, :140] - 1) * np.sqrt(2)])
    eta_mu = standardised @ rng.choice([-0.05, 0.05], 150)
    columns = _numeric(x) | _numeric(counts, "a")
    return draw_outcome(columns, eta_mu, np.full(n, 3.0), list(columns)[:150], [], rng)


def _three_mean_effects(seed, n, phi):
    rng = np.random.default_rng(seed)
    columns, x, codes = _mixed_columns(rng, n, numeric=10, levels=[2, 2, 3, 5])
    eta_mu = 0.3 + 0.4 * x[:, 0] + 0.3 * np.sin(1.5 * x[:, 1]) - 0.4 * codes[0]
    return draw_outcome(columns, eta_mu, np.full(n, np.log(phi)), ["x0", "x1", "g0"], [], rng)


def constant_precision(seed=0, n=4500):
    """A precision of 12 in every row: any term in the precision is false."""
    return _three_mean_effects(seed, n, phi=12)


def high_precision(seed=0, n=4500):
    """A precision of 5,000, at which fixed steps overshoot."""
    return _three_mean_effects(seed, n, phi=5000)


def pure_noise(seed=0, n=4500):
    """No column matters; the factors have 2 to 12 levels."""
    rng = np.random.default_rng(seed)
    columns, _, _ = _mixed_columns(rng, n, numeric=10, levels=[2, 2, 3, 5, 12, 12])
    return draw_outcome(columns, np.full(n, 0.4), np.full(n, 2.0), [], [], rng)


def fifty_rows(seed=0, n=4050):
    """A pilot study: three strong effects among seven candidates."""
    rng = np.random.default_rng(seed)
    columns, x, codes = _mixed_columns(rng, n, numeric=5, levels=[2, 3])
    eta_mu = 0.6 * x[:, 0] - 0.4 * x[:, 1] + 0.5 * codes[0]
    eta_phi = 2.5 + 0.5 * x[:, 2]
    return draw_outcome(columns, eta_mu, eta_phi, ["x0", "x1", "g0"], ["x2"], rng)


TRAINING_ROWS = {
    skewed_outliers: 500,
    rare_levels: 500,
    correlated_blocks: 500,
    many_weak: 1000,
    constant_precision: 500,
    high_precision: 500,
    pure_noise: 500,
    fifty_rows: 50,
}
