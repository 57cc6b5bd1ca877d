"""Whether the intervals of `average_effects` and `coefficient_table` cover, on simulated studies.

python -m benchmarks.effects [--studies N]
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

from benchmarks.table import markdown_header, markdown_row
from betaboost import BetaBoostRegressor, average_effects

SMOOTH = BetaBoostRegressor("y ~ forced(a) + .", effects="smooth")
LINEAR = BetaBoostRegressor("y ~ forced(a) + .")
COEFFICIENT = 0.25


def beta(rng, eta, phi=15):
    return rng.beta(special.expit(eta) * phi, special.expit(-eta) * phi).clip(1e-12, 1 - 1e-12)


def cohort(rng, n, set_to=None, kind="beta", width=10, dose=False, gaps=0.0):
    """Three confounders, one of them curved, and a curved risk factor."""
    z = rng.normal(size=(n, width))
    pull = 0.8 * z[:, 0] - 1.2 if kind == "varying" else z[:, :3] @ [0.8, -0.6, 0.5]
    a = 0.6 * pull + rng.normal(size=n) if dose else 1 * (rng.random(n) < special.expit(pull))
    a = a if set_to is None else a + set_to - 0.5 if dose else np.full(n, set_to)
    eta = 0.3 + 0.4 * z[:, 0] - 0.3 * np.tanh(1.5 * z[:, 1]) + 0.1 * z[:, 2] + 0.2 * z[:, 3] ** 2
    eta += a * (COEFFICIENT + 0.4 * z[:, 0] * (kind == "varying"))
    y = beta(rng, eta)
    if kind == "floor":
        y = beta(rng, eta - 1, 5) * (
            rng.random(n) > special.expit(0.2 - 0.5 * a - 0.6 * z[:, 0] + 0.4 * z[:, 2])
        )
    if kind == "heaped":
        y = (0.5 + 0.2 * eta + rng.normal(0, 0.15 + 0.1 * a, n)).round(1).clip(0, 1)
        y[rng.random(n) < 0.2] = 0.5
    frame = pd.DataFrame(z).add_prefix("z").assign(a=a, y=y, high=1 * (z[:, 0] > 0))
    return frame.assign(z0=frame.z0.mask(rng.random(n) < gaps))


def survey(rng, n, set_to=None):
    """Clusters of 15 differ in level, exposure and effect. A high z0 is oversampled."""
    cluster, z = np.arange(n) // 15, rng.normal(size=(n, 4))
    level, habit, response = rng.normal(0, [[0.3], [0.7], [0.2]], (3, cluster[-1] + 1))[:, cluster]
    z[:, 0] += 0.5 * (set_to is None)
    a = 1 * (rng.random(n) < special.expit(0.8 * z[:, 0] + habit)) if set_to is None else set_to
    y = beta(
        rng,
        level + 0.4 * z[:, 0] + a * (COEFFICIENT + response + 0.2 * z[:, 0]) + 0.1 * (cluster % 5),
    )
    design = {"weight": np.exp(-0.5 * z[:, 0]), "psu": cluster, "stratum": cluster % 5}
    return pd.DataFrame(z).add_prefix("z").assign(a=a, y=y, **design)


def trial(rng, n, set_to=None):
    """Four visits. After a low score, half of the patients leave."""
    patient, visit = np.divmod(np.arange(n), 4)
    a = rng.integers(0, 2, n // 4)[patient] if set_to is None else set_to
    y = beta(
        rng, rng.normal(0.3, 0.7, n // 4)[patient] + 0.1 * visit * (2 * a - 1) + COEFFICIENT * a, 30
    )
    frame = pd.DataFrame({"patient": patient, "visit": visit, "a": a, "y": y})
    leaves = (frame.y < 0.5) & (rng.random(n) < 0.5) & (set_to is None)
    return frame[leaves.groupby(patient).cumsum() - leaves == 0]


def mean(frame):
    return frame.y.mean()


def contrast(frame):
    return frame.groupby("high").y.mean().diff()[1]


def average(estimator, row=0, **options):
    return lambda frame: average_effects(estimator, frame, None, "a", **options).iloc[row]


def coefficient(estimator, **options):
    return lambda frame: estimator.fit(frame, **options).coefficient_table().loc["a"]


CLUSTERED = {"sample_weight": "weight", "groups": "psu", "strata": "stratum"}
MIXED = BetaBoostRegressor("y ~ forced(a * visit) + re(patient)")
# How to draw a study, its rows, the analysis, and the truth or what it is a difference in.
DESIGNS = {
    "beta": (cohort, 600, average(SMOOTH), mean),
    "an effect that varies": (partial(cohort, kind="varying"), 600, average(SMOOTH), mean),
    "over half at the floor": (partial(cohort, kind="floor"), 600, average(SMOOTH), mean),
    "rounded, heaped, not beta": (partial(cohort, kind="heaped"), 600, average(SMOOTH), mean),
    "a dose's slope": (partial(cohort, dose=True), 600, average(SMOOTH), mean),
    "a subgroup difference": (
        partial(cohort, kind="varying"),
        600,
        average(SMOOTH, -1, by="high"),
        contrast,
    ),
    "the floor's share": (
        partial(cohort, kind="floor"),
        600,
        average(SMOOTH, quantity="lower"),
        lambda d: (d.y == 0).mean(),
    ),
    "the share above a cut": (
        cohort,
        600,
        average(SMOOTH, quantity=0.7),
        lambda d: (d.y >= 0.7).mean(),
    ),
    "a weighted survey of 40 clusters": (survey, 600, average(LINEAR, **CLUSTERED), mean),
    "200 candidates on 500 rows": (partial(cohort, width=200), 500, average(LINEAR), mean),
    "a fifth of a confounder missing": (partial(cohort, gaps=0.2), 600, average(SMOOTH), mean),
    "a trial with dropout, `re()`": (
        trial,
        600,
        average(MIXED, 3, by="visit"),
        lambda d: d.y[d.visit == 3].mean(),
    ),
    "coefficient": (cohort, 600, coefficient(SMOOTH), COEFFICIENT),
    "coefficient, a fifth missing": (
        partial(cohort, gaps=0.2),
        600,
        coefficient(SMOOTH),
        COEFFICIENT,
    ),
}


def truth_of(draw, measure):
    if not callable(measure):
        return measure
    narrow = partial(draw, width=4) if getattr(draw, "func", draw) is cohort else draw
    return np.diff([measure(narrow(np.random.default_rng(0), 3 * 10**6, a)) for a in (0, 1)])[0]


def analyse(name, seed):
    draw, n_rows, analysis, _ = DESIGNS[name]
    with warnings.catch_warnings(action="ignore"):
        return analysis(draw(np.random.default_rng(seed + 1), n_rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000)
    count = parser.parse_args().studies
    print(markdown_header(["study", "95% intervals cover", "bias / SD", "standard error / SD"]))
    for name, (draw, _, _, measure) in DESIGNS.items():
        rows = pd.DataFrame(Parallel(2)(delayed(analyse)(name, seed) for seed in range(count)))
        truth, sd = truth_of(draw, measure), rows.estimate.std()
        covers = ((rows.lower < truth) & (truth < rows.upper)).mean()
        cells = [
            f"{covers:.1%}",
            f"{(rows.estimate.mean() - truth) / sd:.2f}",
            f"{rows.std_error.mean() / sd:.2f}",
        ]
        print(markdown_row([name, *cells]), flush=True)


if __name__ == "__main__":
    main()
