"""Simulated benchmark workloads with a known truth.

Each function returns a frame with the outcome in column ``y``. The true parameters and
the informative columns are in ``frame.attrs``.
"""

import numpy as np
import pandas as pd
from scipy.special import expit


def draw_outcome(columns, eta_mu, eta_phi, mu_terms, phi_terms, rng):
    """Put a beta outcome in front of the columns, and the truth in ``attrs``."""
    mu, phi = expit(eta_mu), np.exp(eta_phi)
    y = np.clip(rng.beta(mu * phi, (1 - mu) * phi), 1e-6, 1 - 1e-6)
    frame = pd.concat([pd.Series(y, name="y"), pd.DataFrame(columns)], axis=1)
    frame.attrs = {"mu": mu, "phi": phi, "mu_terms": mu_terms, "phi_terms": phi_terms}
    return frame


def cohort(seed=0, n=3522):
    """The size of the GCKD analysis in Mayr et al. (2018): 54 candidates, here 20 continuous."""
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(n, 1))
    z = 0.5 * shared + np.sqrt(0.75) * rng.normal(size=(n, 20))
    x = {f"x{j}": np.exp(z[:, j] / 2) if j % 4 == 3 else z[:, j] for j in range(20)}
    codes = [rng.integers(0, 2 if j < 24 else j - 21, n) for j in range(34)]
    g = {f"g{j}": pd.Categorical([f"L{v:02d}" for v in c]) for j, c in enumerate(codes)}
    eta_mu = (
        0.3 - 0.25 * z[:, 0] + 0.2 * np.sin(1.5 * z[:, 1]) - 0.08 * z[:, 2] ** 2
        - 0.15 * z[:, 3] + 0.1 * np.tanh(2 * z[:, 4])
        + 0.3 * codes[0] - 0.25 * codes[1] + 0.12 * codes[2] - 0.1 * codes[25]
    )  # fmt: skip
    eta_phi = 2.8 + 0.25 * z[:, 0] - 0.3 * np.cos(z[:, 5]) + 0.35 * codes[0] - 0.3 * codes[3]
    mu_terms = ["x0", "x1", "x2", "x3", "x4", "g0", "g1", "g2", "g25"]
    return draw_outcome(x | g, eta_mu, eta_phi, mu_terms, ["x0", "x5", "g0", "g3"], rng)


def wide(seed=0, n=500, p=20_000):
    """Far more columns than rows, as in a methylation study; linear effects."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    eta_mu = 0.2 + x[:, :6] @ [0.5, -0.4, 0.3, -0.3, 0.2, -0.2]
    eta_phi = 3.0 + x[:, 4:8] @ [0.4, -0.4, 0.3, -0.3]
    names = [f"x{j}" for j in range(p)]
    columns = pd.DataFrame(x, columns=names)
    return draw_outcome(columns, eta_mu, eta_phi, names[:6], names[4:8], rng)


def tall(seed=0, n=200_000):
    """The cohort at registry size."""
    return cohort(seed, n)


def small(seed=0, n=100):
    """A small trial with five candidates, where set-up cost dominates."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 5))
    names = [f"x{j}" for j in range(5)]
    eta_mu, eta_phi = 0.6 * x[:, 0] - 0.4 * x[:, 1], 2.5 + 0.5 * x[:, 2]
    columns = pd.DataFrame(x, columns=names)
    return draw_outcome(columns, eta_mu, eta_phi, names[:2], names[2:3], rng)


def adas_cog(seed=0, subjects=500, inflated=True):
    """Seven visits per patient with a random intercept and slope; ``y`` is a score from 0 to 70.

    With ``inflated=False`` the score is continuous and never on a bound.
    """
    rng = np.random.default_rng(seed)
    truth = {"b0": -0.6, "b1": 0.4, "male": 0.3, "sd_b0": 0.8, "sd_b1": 0.3, "phi": 40.0}
    truth |= {"gamma0": 5.0, "gamma1": 1.5}
    patient = np.repeat(np.arange(subjects), 7)
    years = np.tile(np.arange(7) / 4, subjects)
    male = rng.integers(0, 2, subjects)[patient]
    b0 = rng.normal(truth["b0"], truth["sd_b0"], subjects)[patient]
    b1 = rng.normal(truth["b1"], truth["sd_b1"], subjects)[patient]
    eta = b0 + b1 * years + truth["male"] * male
    y = 70 * rng.beta(expit(eta) * truth["phi"], expit(-eta) * truth["phi"])
    if inflated:
        p0, p1 = (expit(-truth["gamma0"] + s * truth["gamma1"] * eta) for s in (-1, 1))
        u = rng.random(len(y))
        y = np.select([u < p0, u > 1 - p1], [0, 70], np.clip(np.round(y), 1, 69))
    frame = pd.DataFrame({"y": y, "patient": patient, "years": years, "male": male})
    frame.attrs = truth
    return frame


def with_bounds(y, share=0.08):
    """The bounds take the most extreme values of a noisy copy of the outcome, on either side."""
    noisy = y + np.random.default_rng(0).normal(0, y.std(), len(y))
    low, high = np.quantile(noisy, [share, 1 - share])
    return np.select([noisy < low, noisy > high], [0, 1], y)


def split_outcome(frame):
    """X and y, without the truth, which pandas would copy at every operation."""
    frame = pd.DataFrame(frame)
    return frame.drop(columns="y"), frame["y"]


def multicentre(seed=0, patients=600, sites=40, site_sd=0.4, slope_sd=0.3):
    """Five visits each. Intercept and slope correlate at -0.5; a placebo is assigned by site."""
    rng = np.random.default_rng(seed)
    patient, t = np.divmod(np.arange(5 * patients), 5)
    site, arm = rng.integers(sites, size=patients)[patient], rng.integers(2, size=patients)[patient]
    u, v = rng.multivariate_normal([0, 0], [[1, -0.5], [-0.5, 1]], patients)[patient].T
    t = t / 2
    eta = (
        -0.3 + rng.normal(0, site_sd, sites)[site] + 0.7 * u + (0.3 - 0.15 * arm + slope_sd * v) * t
    )
    y = rng.beta(30 * expit(eta), 30 * expit(-eta))
    return pd.DataFrame(
        {"y": y, "site": site, "id": patient, "t": t, "arm": arm, "placebo": site % 2}
    )
