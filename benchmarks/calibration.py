"""Whether the error bounds, tests and intervals keep their promises, on simulated data.

python -m benchmarks.calibration [PART ...] [--replicates N] [--jobs N]
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

from benchmarks.table import markdown_header, markdown_row
from benchmarks.workloads import wide
from betaboost import (
    BetaBoostLSS,
    BetaBoostRegressor,
    StabilitySelector,
    bootstrap_selection,
    permutation_test,
)

ROWS = 300
RESAMPLES = 79  # The ends of a 95% interval are then the second draws from either end.
PERMUTATIONS = 199
EXPOSURE_EFFECT = 0.2


def covariates(rng, count):
    return pd.DataFrame(rng.normal(size=(ROWS, count))).add_prefix("z")


def outcome(rng, eta, zeta=3.0):
    phi = np.exp(zeta)
    return rng.beta(special.expit(eta) * phi, special.expit(-eta) * phi).clip(1e-9, 1 - 1e-9)


def mean_and_error(values, style):
    error = np.std(values, ddof=1) / np.sqrt(len(values))
    return f"{np.mean(values):{style}} ± {error:{style}}"


def stability_replicate(seed, estimator, parameter, correlation):
    frame = wide(seed, n=200, p=100)
    true = {name for k in ("mu", "phi") for name in frame.attrs[f"{k}_terms"]}
    frame.attrs = {}
    X = frame.drop(columns="y")
    noise = X.columns.difference(list(true))
    X[noise] = np.sqrt(1 - correlation**2) * X[noise].to_numpy() + correlation * X[["x0"]].values
    selector = StabilitySelector(estimator, q=8, pfer=1, parameter=parameter, random_state=seed)
    kept = set(selector.fit(X, frame["y"]).get_feature_names_out())
    return selector.pfer_, len(kept - true), len(kept & true)


def stability(simulate):
    designs = {
        "mean": (BetaBoostRegressor(), "mu", 0.0),
        "mean and precision": (BetaBoostLSS(), "both", 0.0),
        "the same, noise correlated 0.6 with a true column": (BetaBoostLSS(), "both", 0.6),
    }
    print(markdown_header(["200 × 100, q = 8", "bound", "false selections", "true selections"]))
    for name, design in designs.items():
        bound, false, true = simulate(stability_replicate, *design).T
        cells = [f"{bound[0]:.2f}", mean_and_error(false, ".2f"), mean_and_error(true, ".1f")]
        print(markdown_row([name, *cells]), flush=True)


def confounded(rng, effect=0.0, correlation=0.8):
    X = covariates(rng, 7)
    X["x"] = correlation * X.z0 + np.sqrt(1 - correlation**2) * rng.normal(size=ROWS)
    return BetaBoostRegressor(), X, outcome(rng, 0.5 * X.z0 - 0.3 * X.z1 + effect * X.x), None


def nonlinear(rng):
    X = covariates(rng, 3)
    X["x"] = X.z0**2 + rng.normal(size=ROWS)
    y = outcome(rng, np.cos(1.5 * X.z0) - 0.3 * X.z1)
    return BetaBoostRegressor("s(z0) + z1 + z2 + x"), X, y, None


def heteroscedastic(rng):
    """`x` changes the precision but not the mean, and the model assumes one precision."""
    X = covariates(rng, 7)
    X["x"] = rng.normal(size=ROWS)
    return BetaBoostRegressor(), X, outcome(rng, 0.8 + 0.5 * X.z0, 3 + 0.6 * X.x), None


def both_parameters(rng):
    X = covariates(rng, 7)
    X["x"] = 0.8 * X.z0 + 0.6 * rng.normal(size=ROWS)
    return BetaBoostLSS(), X, outcome(rng, 0.3 + 0.5 * X.z0, 3 + 0.5 * X.z0), None


def many_columns(rng):
    X = covariates(rng, 200)
    X["x"] = 0.8 * X.z0 + 0.6 * rng.normal(size=ROWS)
    return BetaBoostRegressor(), X, outcome(rng, 0.5 * X.z0 - 0.3 * X.z1), None


def visits(rng, random_intercept):
    """Five visits each; `x` is a trait of the patient."""
    X, patient = covariates(rng, 2), np.arange(ROWS) // 5
    X["x"] = rng.normal(size=ROWS // 5)[patient]
    y = outcome(rng, 0.5 * X.z0 + rng.normal(0, 0.6, ROWS // 5)[patient])
    if random_intercept:
        return BetaBoostRegressor("z0 + z1 + x + re(patient)"), X.assign(patient=patient), y, None
    return BetaBoostRegressor(), X, y, patient


TESTS = {
    "null: independent": partial(confounded, correlation=0.0),
    "null: confounder correlated 0.8": confounded,
    "null: nonlinear confounder": nonlinear,
    "null: the term changes an unmodelled precision": heteroscedastic,
    "null: confounder of mean and precision, both tested": both_parameters,
    "null: confounder among 200 columns": many_columns,
    "null: repeated visits, `groups=`": partial(visits, random_intercept=False),
    "null: repeated visits, `re()`": partial(visits, random_intercept=True),
    "power: slope 0.12, confounder correlated 0.8": partial(confounded, effect=0.12),
}


def permutation_replicate(seed, design):
    estimator, X, y, groups = design(np.random.default_rng(seed))
    options = {"groups": groups, "n_permutations": PERMUTATIONS, "random_state": seed}
    return permutation_test(estimator, X, y, "x", **options).pvalue


def permutation(simulate):
    print(markdown_header([f"{ROWS} rows", "rejected at 5%"]))
    for name, design in TESTS.items():
        rejected = simulate(permutation_replicate, design) <= 0.05
        print(markdown_row([name, mean_and_error(rejected, ".1%")]), flush=True)


def bootstrap(estimator, X, y, seed):
    options = {"n_resamples": RESAMPLES, "random_state": seed, "verbose": False}
    return bootstrap_selection(estimator, X, y, **options)


def forced_replicate(seed):
    rng = np.random.default_rng(seed)
    X = covariates(rng, 7)
    X["x"] = 0.6 * X.z0 + 0.4 * X.z1 + 0.3 * X.z2 + 0.62 * rng.normal(size=ROWS)
    y = outcome(rng, EXPOSURE_EFFECT * X.x + 0.4 * X.z0 + 0.2 * X.z1 + 0.1 * X.z2)
    result = bootstrap(BetaBoostRegressor("forced(x) + ."), X, y, seed)
    return result.coefficient_intervals("mu").loc["x"].to_numpy() - EXPOSURE_EFFECT


def forced(simulate):
    error, lower, upper = simulate(forced_replicate).T
    print(markdown_header(["forced exposure", "95% intervals cover", "bias", "width"]))
    cells = [mean_and_error((lower <= 0) & (upper >= 0), ".1%"), mean_and_error(error, ".3f")]
    name = f"slope {EXPOSURE_EFFECT}, three confounders among seven candidates"
    print(markdown_row([name, *cells, f"{np.mean(upper - lower):.3f}"]))


CURVES = {
    "z0": ("0.5 sin 2z", lambda z: 0.5 * np.sin(2 * z)),
    "z1": ("0.1 z²", lambda z: 0.1 * z**2),
    "z2": ("0.2 z", lambda z: 0.2 * z),
    "z3": ("none", lambda z: 0 * z),
}


def band_replicate(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (ROWS, len(CURVES))), columns=list(CURVES))
    y = outcome(rng, sum(curve(X[name]) for name, (_, curve) in CURVES.items()))
    result = bootstrap(BetaBoostRegressor(effects="smooth"), X, y, seed)
    shares = []
    for name, (_, curve) in CURVES.items():
        band = result.effect_band(name)
        truth = curve(band.index.to_numpy()) - curve(X[name]).mean()
        shares.append(np.mean((band["lower"] <= truth) & (truth <= band["upper"])))
    return shares


def bands(simulate):
    print(markdown_header(["true effect", "share of the curve inside its 95% band"]))
    for (name, _), shares in zip(CURVES.values(), simulate(band_replicate).T, strict=True):
        print(markdown_row([name, mean_and_error(shares, ".1%")]))


# With their default numbers of replicates.
PARTS = {
    "stability": (stability, 30),
    "permutation": (permutation, 800),
    "forced": (forced, 200),
    "bands": (bands, 25),
}


def replicate(count, n_jobs, function, *arguments):
    return np.array(Parallel(n_jobs)(delayed(function)(seed, *arguments) for seed in range(count)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--replicates", type=int, help="simulated data sets per table row")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown parts {sorted(unknown)}; choose from {list(PARTS)}")

    for name in arguments.parts or PARTS:
        part, default = PARTS[name]
        count = arguments.replicates or default
        part(partial(replicate, count, arguments.jobs))
        print(f"\nMeans ± standard errors over {count} simulated data sets.\n", flush=True)


if __name__ == "__main__":
    main()
