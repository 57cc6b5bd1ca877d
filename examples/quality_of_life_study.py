"""The analysis of Mayr et al. (2018), on a simulated cohort.

Classical and extended beta regression are compared with Gaussian regression on three transformed
scales. Every method sees the same bootstrap samples and is scored on the rows that they left out.

Likelihoods can be compared only for the same outcome. So each Gaussian density is carried back to
the unit scale by its Jacobian, and each pseudo-R² has the same baseline: the intercept-only beta
model. What a Gaussian model predicts beyond the bounds is lost to it.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler

from betaboost import BetaBoostLSS, BetaBoostRegressor, bootstrap_selection, log_likelihood_score
from betaboost.datasets import make_quality_of_life
from betaboost.plotting import EffectDisplay, SelectionRateDisplay

#: Each transformation of the unit outcome, with its derivative.
SCALES = {
    "log": (np.log, lambda y: 1 / y),
    "logit": (special.logit, lambda y: 1 / (y * (1 - y))),
    "arcsine": (lambda y: np.arcsin(np.sqrt(y)), lambda y: 0.5 / np.sqrt(y * (1 - y))),
}


def gaussian_log_density(scale, y, mean, sd):
    """The log-density of the unit outcome `y`, if it is normal on the transformed scale."""
    transform, derivative = SCALES[scale]
    return stats.norm.logpdf(transform(y), mean, sd) + np.log(derivative(y))


def gaussian_design(X):
    """Lines, splines and dummies, so that the Gaussian models can follow curved effects too."""
    numeric = make_column_selector(dtype_include="number")
    columns = make_column_transformer(
        ("passthrough", numeric),
        (SplineTransformer(n_knots=4, knots="quantile", include_bias=False), numeric),
        remainder=OneHotEncoder(drop="first", sparse_output=False),
    )
    return StandardScaler().fit_transform(columns.fit_transform(X))


def gaussian_oob_r2(design, y, counts):
    """Each scale's out-of-bag pseudo-R² for one resample, with terms selected by the lasso."""
    # Copies count as weights, so that none falls on both sides of the lasso's own folds.
    drawn, weights = counts > 0, counts[counts > 0]
    null = BetaBoostRegressor("1", n_estimators=0).fit(design[drawn], y[drawn], weights)
    baseline = log_likelihood_score(null, design[~drawn], y[~drawn])
    r2 = {}
    for scale, (transform, _) in SCALES.items():
        z = transform(y)
        lasso = LassoCV(eps=0.01, tol=1e-3, max_iter=10_000).fit(design[drawn], z[drawn], weights)
        mean = lasso.predict(design)
        sd = np.sqrt(np.average((z - mean) ** 2, weights=counts))
        gain = gaussian_log_density(scale, y, mean, sd)[~drawn].mean() - baseline
        r2[f"Gaussian, {scale}"] = 1 - np.exp(-2 * gain)
    return r2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2000, help="the number of patients")
    parser.add_argument("--resamples", type=int, default=50, help="the paper draws 1,000")
    parser.add_argument("--jobs", type=int, help="the number of worker processes")
    parser.add_argument("--output", type=Path, default=Path("output"), help="a folder for results")
    args = parser.parse_args()

    X = make_quality_of_life(args.samples)
    y = X.pop("qol")
    # The same `random_state` gives both studies the same resamples.
    options = {"n_resamples": args.resamples, "n_jobs": args.jobs, "random_state": 0}
    classical, extended = (
        bootstrap_selection(kind(effects="smooth", bounds=(0, 100)), X, y, **options)
        for kind in (BetaBoostRegressor, BetaBoostLSS)
    )
    design, unit = gaussian_design(X), y.to_numpy() / 100
    r2 = pd.DataFrame({"Beta, extended": extended.oob_r2, "Beta, classical": classical.oob_r2})
    gaussian = [gaussian_oob_r2(design, unit, extended.in_bag(i)) for i in r2.index]
    r2 = r2.join(pd.DataFrame(gaussian, r2.index))

    table = r2.quantile([0.5, 0.025, 0.975]).T.set_axis(["median", "2.5%", "97.5%"], axis=1)
    table["share of wins"] = r2.eq(r2.max(axis=1), axis=0).mean()
    print("Out-of-bag pseudo-R² on the simulated cohort", table.round(3), sep="\n")
    print("", extended.summary(), "", "The final model", extended.estimator.summary(), sep="\n")

    args.output.mkdir(parents=True, exist_ok=True)
    r2.to_csv(args.output / "oob-r2.csv")
    rates = SelectionRateDisplay.from_result(extended)
    rates.figure_.savefig(args.output / "selection-rates.png", dpi=200)
    figure, axes = plt.subplots(2, 2, figsize=(8, 6.4), layout="constrained")
    terms = [("bmi", "mu"), ("kidney_gfr", "mu"), ("age", "phi"), ("sleep_hours", "phi")]
    for ax, (term, parameter) in zip(axes.flat, terms, strict=True):
        EffectDisplay.from_result(extended, term, parameter, ax=ax)
    figure.savefig(args.output / "effects.png", dpi=200)
    print(f"\nThe figures and each resample's pseudo-R² are in {args.output}")


if __name__ == "__main__":
    main()
