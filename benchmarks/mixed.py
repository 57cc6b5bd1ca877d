"""The inflated mixed model on simulated ADAS-cog scores: estimates, intervals and cost.

python -m benchmarks.mixed [--replicates N] [--jobs N]
"""

import argparse

import numpy as np
from joblib import Parallel, delayed

from benchmarks.table import markdown_header, markdown_row
from benchmarks.timing import median_seconds, use_one_core
from benchmarks.workloads import adas_cog, cohort, split_outcome, with_bounds
from betaboost import BetaBoostLSS, BetaBoostRegressor

FORMULA = "y ~ years + male + re(patient) + re(patient, years)"
PATIENTS = 500
FEW, MANY = 100, 1100  # Iterations. The difference between two fits is free of set-up costs.


def fit(frame, discrete):
    options = {"bounds": (0, 70), "resolution": 1 if discrete else None, "boundary": "inflated"}
    return BetaBoostRegressor(FORMULA, **options).fit(frame)


def estimates(seed):
    model = fit(adas_cog(seed, PATIENTS), discrete=True)
    b0, b1, male = model.coefficients()[["Intercept", "years", "male"]]
    sd_b0, sd_b1 = model.random_effect_sd_.values()
    lower, upper, slope = model.boundary_params_.values()
    return [b0, b1, male, sd_b0, sd_b1, model.phi_, lower, upper, slope]


def print_estimates(parallel, seeds):
    truth = adas_cog(subjects=1).attrs
    names = {"B₀": "b0", "B₁": "b1", "male": "male", "SD of B₀": "sd_b0", "SD of B₁": "sd_b1"}
    names |= {"φ": "phi", "γ₀, lower": "gamma0", "γ₀, upper": "gamma0", "γ₁": "gamma1"}
    results = np.array(parallel(delayed(estimates)(seed) for seed in seeds))
    print(markdown_header(["parameter", "truth", "mean estimate", "SD", "relative bias"]))
    for (name, key), values in zip(names.items(), results.T, strict=True):
        numbers = [f"{number:.3f}" for number in (truth[key], values.mean(), values.std())]
        print(markdown_row([name, *numbers, f"{values.mean() / truth[key] - 1:+.1%}"]))


def coverage(seed, discrete):
    """Of one withheld visit of each training patient, and of as many new patients."""
    frame = adas_cog(seed, 2 * PATIENTS, inflated=discrete)
    withheld = frame.index % 7 == frame["patient"] % 7
    known = frame["patient"] < PATIENTS
    model = fit(frame[known & ~withheld], discrete)
    shares = []
    for fresh in (frame[known & withheld], frame[~known & withheld]):
        shares.append(fresh["y"].between(*model.predict_distribution(fresh).interval(0.9)).mean())
    return shares


def print_coverage(parallel, seeds):
    print(markdown_header(["90% intervals cover", "known patients", "new patients"]))
    for name, discrete in {"continuous": False, "discrete and inflated": True}.items():
        shares = np.mean(parallel(delayed(coverage)(seed, discrete) for seed in seeds), axis=0)
        print(markdown_row([name, *(f"{share:.1%}" for share in shares)]))


def iteration_seconds(estimator, X, y):
    def seconds(iterations):
        estimator.set_params(n_estimators=iterations).fit(X, y)  # the warm-up
        return median_seconds(lambda: estimator.fit(X, y))

    return (seconds(MANY) - seconds(FEW)) / (MANY - FEW)


def print_cost():
    # Small steps keep every timed iteration at work: after convergence the loop idles.
    options = {"learning_rate": 0.002, "effects": "smooth"}
    mixed = BetaBoostRegressor(FORMULA.removeprefix("y ~"), learning_rate=0.002)
    models = {
        "cohort, classical": (BetaBoostRegressor(**options), cohort()),
        "cohort, LSS": (BetaBoostLSS(**options), cohort()),
        "adas_cog, random effects": (mixed, adas_cog(inflated=False).eval("y = y / 70")),
    }
    print(markdown_header(["one iteration", "plain", "both bounds", "0-70 scale"]))
    for name, (estimator, frame) in models.items():
        X, y = split_outcome(frame)
        plain, bounded = (iteration_seconds(estimator, X, values) for values in (y, with_bounds(y)))
        rounded = iteration_seconds(
            estimator.set_params(resolution=1 / 70), X, np.rint(70 * y) / 70
        )
        ratios = [f"{seconds / plain:.2f}×" for seconds in (bounded, rounded)]
        print(markdown_row([name, f"{1e6 * plain:.0f} µs", *ratios]), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=20, help="simulated studies")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()

    for print_table in (print_estimates, print_coverage):
        print_table(Parallel(arguments.jobs), range(arguments.replicates))
        print(f"\nOver {arguments.replicates} simulated studies of {PATIENTS} patients.\n")
    use_one_core()
    print_cost()


if __name__ == "__main__":
    main()
