"""Find the few sites that matter in a simulated study with far more columns than rows.

The outcome is the methylated share at one target site. The predictors are the M-values of other
sites, correlated with their neighbours. Five act on the mean and one on the precision.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from betaboost import BetaBoostLSS, StabilitySelector
from betaboost.plotting import CoefficientPathDisplay, RiskDisplay

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--samples", type=int, default=300, help="for training; as many are held out")
parser.add_argument("--sites", type=int, default=20_000)
parser.add_argument("--output", type=Path, default=Path("output"), help="a folder for the figures")
args = parser.parse_args()

rng, n = np.random.default_rng(0), args.samples
values = lfilter([np.sqrt(1 - 0.5**2)], [1, -0.5], rng.normal(size=(2 * n, args.sites)))
X = pd.DataFrame(values, columns=[f"site_{j:05d}" for j in range(args.sites)])
*mean_sites, precision_site = X.columns[:: args.sites // 6][:6]
truth = pd.Series([0.6, -0.5, 0.4, -0.35, 0.3], mean_sites)
mu, phi = expit(0.2 + X[mean_sites] @ truth), np.exp(3 + 0.7 * X[precision_site])
y = rng.beta(mu * phi, (1 - mu) * phi).clip(1e-6, 1 - 1e-6)

model = BetaBoostLSS().fit(X[:n], y[:n])
print(f"Simulated data: {n} samples, {args.sites:,} sites")
print(f"Held-out pseudo-R²: {model.score(X[n:], y[n:]):.3f}")
for parameter, true_sites in {"mu": set(mean_sites), "phi": {precision_site}}.items():
    selected = set(model.selected_[parameter])
    found, false = len(selected & true_sites), len(selected - true_sites)
    print(f"Selected for {parameter}: {found} of {len(true_sites)} true sites, {false} false")
print(pd.DataFrame({"truth": truth, "estimate": model.coefficients()[mean_sites]}).round(2))

# Stopping aims at prediction and lets false sites in. Stability selection bounds their number.
selector = StabilitySelector(BetaBoostLSS(), q=8, pfer=1).fit(X[:n], y[:n])
print("Stable sites, with at most one false one expected:", *selector.get_feature_names_out())

args.output.mkdir(parents=True, exist_ok=True)
RiskDisplay.from_estimator(model).figure_.savefig(args.output / "risk.png", dpi=200)
paths = CoefficientPathDisplay.from_estimator(model, max_labels=8)
paths.figure_.savefig(args.output / "paths.png", dpi=200)
print(f"The figures are in {args.output}")
