"""Fit the mean and the precision of quality of life in a simulated cohort."""

import argparse
from pathlib import Path

from betaboost import BetaBoostLSS
from betaboost.datasets import make_quality_of_life

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--samples", type=int, default=2000, help="the number of patients")
parser.add_argument("--output", type=Path, help="a folder to save the summary in")
args = parser.parse_args()

cohort = make_quality_of_life(args.samples)
model = BetaBoostLSS("qol ~ .", effects="smooth", bounds=(0, 100)).fit(cohort)
print(model.summary())

new = make_quality_of_life(5, random_state=1)
new["predicted"] = model.predict(new)
new["lower"], new["upper"] = model.predict_distribution(new).interval(0.9)
print("\nNew simulated patients, with 90% prediction intervals")
print(new[["age", "pain", "qol", "predicted", "lower", "upper"]].round(1).to_string(index=False))

if args.output:
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "summary.txt").write_text(str(model.summary()), encoding="utf-8")
