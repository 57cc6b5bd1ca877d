"""Accuracy on 25 real outcomes, beside the rivals' stored results on the same folds.

    python -m benchmarks.skill --data FOLDER

Skill is the percentage by which the held-out CRPS is below that of the training outcomes' own
distribution. Unlike a log-likelihood, it does not depend on how a method treats the bounds.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

from benchmarks.real_data import SETS, load
from benchmarks.table import markdown_header, markdown_row
from betaboost import BetaBoostLSS, BetaBoostRegressor

OURS = {
    "extended": BetaBoostLSS(effects="smooth"),
    "with pairs": BetaBoostLSS(effects="smooth", interactions=10),
    "classical": BetaBoostRegressor(effects="smooth"),
}


def cut_points(y, bounds, resolution):
    """Where every method's distribution function is read, and the length that each stands for."""
    lower, upper = bounds
    if resolution:
        cuts = lower + resolution * (np.arange(round((upper - lower) / resolution)) + 0.5)
        return cuts, np.full(len(cuts), resolution)
    inside, hair = y[(y > lower) & (y < upper)], 1e-9 * (upper - lower)
    middle = np.linspace(inside.min(), inside.max(), 101)[1:-1]
    cuts = np.r_[[lower + hair] * int(lower in y), middle, [upper - hair] * int(upper in y)]
    return cuts, np.gradient(cuts)


def skills(name, folder):
    warnings.filterwarnings("ignore", "Column .* has levels that training did not")
    X, y, scale = load(name, folder)
    errors, null = dict.fromkeys(OURS, 0.0), 0.0
    for fold in range(3):
        test = np.arange(len(y)) % 3 == fold
        cuts, lengths = cut_points(y[~test], **scale)
        below = y[:, None] <= cuts
        null += ((below[~test].mean(axis=0) - below[test]) ** 2 @ lengths).mean()
        for title, estimator in OURS.items():
            model = clone(estimator).set_params(**scale).fit(X[~test], y[~test])
            cdf = model.predict_distribution(X[test]).cdf(cuts[:, None]).T
            errors[title] += ((cdf - below[test]) ** 2 @ lengths).mean()
    return {title: 100 * (1 - error / null) for title, error in errors.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True, help="folder of the three data files")
    folder = parser.parse_args().data
    table = pd.DataFrame(Parallel(2)(delayed(skills)(name, folder) for name in SETS), list(SETS))
    table = table.join(pd.read_json(Path(__file__).with_name("rivals_skill.json"), orient="index"))
    print(markdown_header(["model", "mean skill", "sets on which `extended` is ahead"]))
    for title, column in table.items():
        ahead = "" if title in OURS else str((table["extended"] > column).sum())
        print(markdown_row([title, f"{column.mean():.1f}", ahead]))
    print(f"\n{table.round(1).to_string()}")


if __name__ == "__main__":
    main()
