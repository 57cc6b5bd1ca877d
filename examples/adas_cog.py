"""Model the progression of Alzheimer's disease in simulated ADAS-cog scores.

The scores are whole points from 0 to 70, reach both bounds, and are measured seven times per
patient.
"""

import argparse
from pathlib import Path

import pandas as pd

from betaboost import BetaBoostRegressor
from betaboost.datasets import make_adas_cog
from betaboost.plotting import PredictiveCheckDisplay, ResidualDisplay

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--patients", type=int, default=500)
parser.add_argument("--output", type=Path, default=Path("output"), help="a folder for the figures")
args = parser.parse_args()

visits = make_adas_cog(args.patients)
formula = "score ~ years + male + re(patient) + re(patient, years)"
model = BetaBoostRegressor(formula, bounds=(0, 70), resolution=1, boundary="inflated").fit(visits)
print(model.summary())

truth, fixed = visits.attrs, model.coefficients()
sds, gammas = model.random_effect_sd_, model.boundary_params_
comparison = {
    "Intercept": (truth["b0"], fixed["Intercept"]),
    "years": (truth["b1"], fixed["years"]),
    "male": (truth["male"], fixed["male"]),
    "sd of intercepts": (truth["sd_b0"], sds["re(patient)"]),
    "sd of slopes": (truth["sd_b1"], sds["re(patient, years)"]),
    "phi": (truth["phi"], model.phi_),
    "gamma_lower": (truth["gamma0"], gammas["gamma_lower"]),
    "gamma_upper": (truth["gamma0"], gammas["gamma_upper"]),
    "gamma_slope": (truth["gamma1"], gammas["gamma_slope"]),
}
print("\nThe simulation's truth and the estimates")
print(pd.DataFrame(comparison, ["truth", "estimate"]).T.round(2))

args.output.mkdir(parents=True, exist_ok=True)
check = PredictiveCheckDisplay.from_estimator(model, visits, time="years", cuts=[15, 30, 45])
check.figure_.savefig(args.output / "predictive-check.png", dpi=200)

# Residuals on the training rows would flatter the model, so they come from unseen patients. One
# visit of each keeps them independent.
new = make_adas_cog(args.patients, random_state=1).groupby("patient").sample(random_state=0)
new["patient"] += args.patients
ResidualDisplay.from_estimator(model, new).figure_.savefig(args.output / "residuals.png", dpi=200)
print(f"\nThe figures are in {args.output}")
