"""Correlated and nested random effects: beside glmmTMB, and their error rates.

python -m benchmarks.multilevel --data FOLDER

FOLDER has ``paquid.csv`` (Letenneur et al. 1994, from R's lcmm) and ``eq5d.csv`` (NHS England's
PROMs, from R's eq5dsuite, scored with the UK tariff).
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.rscript import run_r
from benchmarks.table import markdown_header, markdown_row
from benchmarks.timing import median_seconds, use_one_core
from benchmarks.workloads import multicentre
from betaboost import BetaBoostRegressor

NESTED = "re(id, 1 + t) + re(site)"


def studies(folder):
    """A frame, its fixed terms, and its random terms as we and R write them: the inner first."""
    yield "simulated, correlated", multicentre(site_sd=0), "arm * t", "re(id, 1 + t)", "(t | id)"
    yield "simulated, nested", multicentre(), "arm * t", NESTED, "(t | id) + (1 | site)"
    d = pd.read_csv(folder / "paquid.csv")
    d = d.assign(y=d.MMSE / 30, t=(d.age - 65) / 10)
    yield "paquid", d, "CEP + t + male + CEP:t", "re(ID, 1 + t)", "(t | ID)"
    d = pd.read_csv(folder / "eq5d.csv").drop(columns=["ageband", "gender"])
    d = d.assign(y=((d.utility + 0.594) / 1.594).round(9))
    yield (
        "eq5d",
        d,
        "procedure * after",
        "re(patient) + re(provider)",
        "(1 | patient) + (1 | provider)",
    )


def beside_glmmtmb(folder):
    columns = ["fixed effects", "their errors", "SDs", "correlations", "log-likelihood"]
    print(markdown_header(["largest gap to glmmTMB in", *columns, "our time", "speed"]))
    for name, frame, fixed, ours, theirs in studies(folder):
        model = BetaBoostRegressor(f"y ~ forced({fixed}) + {ours}", boundary="ordered").fit(frame)
        options = {
            "formula": f"y ~ {fixed} + {theirs}",
            "family": "ordbeta" if frame.y.isin([0, 1]).any() else "beta_family",
        }
        r, table = run_r("speed_glmmtmb.R", {"visits": frame}, **options), model.coefficient_table()
        seconds = median_seconds(
            lambda model=model, frame=frame: model.fit(frame).coefficient_table()
        )
        correlations = model.random_effect_corr_.to_numpy()[1:, 0][: len(r["correlations"])]
        cells = [
            f"{abs(table.estimate - r['estimate']).max():.4f}",
            f"{abs(table.std_error / r['std_error'] - 1).max():.1%}",
            f"{abs(np.divide([*model.random_effect_sd_.values()], r['sds']) - 1).max():.1%}",
            f"{abs(correlations - r['correlations']).max(initial=0):.3f}",
            f"{model.log_likelihood_ - r['log_likelihood']:+.3f}",
        ]
        print(
            markdown_row([name, *cells, f"{1000 * seconds:.0f} ms", f"{r['fit'] / seconds:.1f}×"]),
            flush=True,
        )


def error_rates(count=500):
    rejected, covered = [], []
    for seed in range(count):
        frame = multicentre(seed, 800)
        old, new = frame[frame.id < 600], frame[frame.id >= 600]
        model = BetaBoostRegressor(f"y ~ forced(placebo + arm * t) + {NESTED}").fit(old)
        rejected.append(model.coefficient_table().p_value["placebo"] < 0.05)
        if seed % 10 == 0:
            later = new[new.t > 0.5]
            lower, upper = model.predict_distribution(later, new[new.t <= 0.5]).interval(0.9)
            covered.append(later.y.between(lower, upper).mean())
    print(f"\nA placebo that is assigned to 40 sites is significant in {np.mean(rejected):.1%} of")
    print(f"{count} studies. 90% forecasts from two visits cover {np.mean(covered):.1%}.\n")


def growth():
    print(markdown_header(["patients, in a tenth as many sites", "time per patient"]))
    for patients in (1000, 10_000, 100_000):
        frame = multicentre(0, patients, patients // 10)
        model = BetaBoostRegressor(f"y ~ forced(arm * t) + {NESTED}")
        seconds = median_seconds(lambda model=model, frame=frame: model.fit(frame))
        print(markdown_row([f"{patients:,}", f"{1e6 * seconds / patients:.1f} µs"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True, type=Path, help="folder of the two data files")
    warnings.filterwarnings("ignore", "The standard deviation")
    use_one_core()
    beside_glmmtmb(parser.parse_args().data)
    error_rates()
    growth()


if __name__ == "__main__":
    main()
