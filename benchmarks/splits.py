"""The training and test rows on which every package's accuracy is measured."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from benchmarks import simulations, workloads

REPEATS = 3
FRESH_ROWS = 4000


class Truth(NamedTuple):
    """The generating model: its mean held-out log-likelihood, and its columns by parameter."""

    log_likelihood: float
    terms: dict[str, list[str]]


def mean_log_likelihood(y, mu, phi):
    mu, phi = np.asarray(mu), np.asarray(phi)
    return float(stats.beta.logpdf(y, mu * phi, (1 - mu) * phi).mean())


def splits():
    """Yield ``(name, train, test, truth)``, three times per name, with the outcome in ``y``."""
    cohort = workloads.cohort(seed=0, n=5283)
    for fold in range(REPEATS):
        yield "cohort", *_split_simulated(cohort, np.arange(len(cohort)) % REPEATS == fold)
    for scenario, training_rows in simulations.TRAINING_ROWS.items():
        for seed in range(REPEATS):
            frame = scenario(seed, training_rows + FRESH_ROWS)
            yield scenario.__name__, *_split_simulated(frame, frame.index >= training_rows)


def _split_simulated(frame, held_out):
    known = frame.attrs
    train, test = frame[~held_out], frame[held_out]
    train.attrs, test.attrs = {}, {}  # their arrays describe the whole frame
    truth = Truth(
        mean_log_likelihood(test["y"], known["mu"][held_out], known["phi"][held_out]),
        {"mu": known["mu_terms"], "phi": known["phi_terms"]},
    )
    return train, test, truth
