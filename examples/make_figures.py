"""Draw the figures of the README and the manual, all from simulated data."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from betaboost import (
    BetaBoostLSS,
    BetaBoostRegressor,
    average_effects,
    bootstrap_selection,
    plotting,
)
from betaboost.datasets import make_adas_cog, make_health_survey, make_quality_of_life

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--samples", type=int, default=2000, help="patients in the cohort")
parser.add_argument("--patients", type=int, default=500, help="patients with ADAS-cog scores")
parser.add_argument("--resamples", type=int, default=200)
parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "docs" / "images")
args = parser.parse_args()
args.output.mkdir(parents=True, exist_ok=True)


def save(name, figure):
    figure.savefig(args.output / f"{name}.png", dpi=110, pil_kwargs={"optimize": True})
    plt.close(figure)


cohort = make_quality_of_life(args.samples)
estimator = BetaBoostLSS("qol ~ .", effects="smooth", bounds=(0, 100))
study = bootstrap_selection(estimator, cohort, n_resamples=args.resamples)
model = study.estimator
save("selection-rates", plotting.SelectionRateDisplay.from_result(study).figure_)
save("risk", plotting.RiskDisplay.from_estimator(model).figure_)
save("importances", plotting.ImportanceDisplay.from_estimator(model).figure_)
save("residuals", plotting.ResidualDisplay.from_estimator(model, cohort).figure_)

figure, axes = plt.subplots(1, 3, figsize=(9.5, 3.2), layout="constrained")
plotting.EffectDisplay.from_result(study, "bmi", ax=axes[0])
plotting.EffectDisplay.from_result(study, "pain", ax=axes[1])
plotting.EffectDisplay.from_result(study, "sleep_hours", "phi", ax=axes[2])
save("effect", figure)

formula = "qol ~ s(bmi, by=sex) + s(age, kidney_gfr) + sex + pain"
joint = BetaBoostRegressor(formula, bounds=(0, 100)).fit(cohort)
figure, axes = plt.subplots(1, 2, figsize=(9.5, 3.5), layout="constrained")
plotting.EffectDisplay.from_estimator(joint, cohort, "s(bmi, by=sex)", ax=axes[0])
plotting.EffectDisplay.from_estimator(joint, cohort, "s(age, kidney_gfr)", ax=axes[1])
save("effect-two-columns", figure)

linear = BetaBoostLSS("qol ~ .", bounds=(0, 100)).fit(cohort)
save("paths", plotting.CoefficientPathDisplay.from_estimator(linear).figure_)

survey, scale = make_health_survey(2 * args.samples), {"bounds": (0, 30), "resolution": 1}
design = {"sample_weight": "weight", "groups": "psu", "strata": "stratum"}
adjusted = BetaBoostRegressor("days ~ forced(smoking) + .", effects="smooth", **scale)
tables = [
    average_effects(adjusted, survey, None, "smoking", by=by, **design) for by in (None, "sex")
]
label = "Days of poor mental health, against never smoking"
save("forest", plotting.ForestDisplay.from_result(pd.concat(tables), label=label).figure_)
forced = BetaBoostRegressor("days ~ forced(smoking + s(age) + sex)", **scale).fit(survey)
save("rootogram", plotting.RootogramDisplay.from_estimator(forced, survey).figure_)

visits = make_adas_cog(args.patients)
formula = "score ~ years + male + re(patient) + re(patient, years)"
mixed = BetaBoostRegressor(formula, bounds=(0, 70), resolution=1, boundary="inflated").fit(visits)
check = plotting.PredictiveCheckDisplay.from_estimator(
    mixed, visits, time="years", cuts=[15, 30, 45]
)
save("predictive-check", check.figure_)
new = make_adas_cog(args.patients, random_state=1).groupby("patient").sample(random_state=0)
new["patient"] += args.patients
save("adas-cog-residuals", plotting.ResidualDisplay.from_estimator(mixed, new).figure_)
print(f"The figures are in {args.output}")
