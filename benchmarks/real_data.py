"""Real data, prepared once so that every package is compared on the same rows.

R's betaboost refuses outcomes on a bound and copes badly with empty cells, so here the
outcome is squeezed into (0, 1) and empty cells are filled. Column ``fold`` (0, 1, 2) is
the outer split: fit on two folds, take the mean log-likelihood of the third.

The files are not distributed with the package. ``student_por.csv`` is UCI data set 320
(Cortez and Silva), ``communities_crime.csv`` is UCI 183 (Redmond), and ``LossAversion.csv``
comes with R's betareg (Glätzle-Rützler, Sutter and Zeileis).
"""

from pathlib import Path

import numpy as np
import pandas as pd

# name: (outcome, upper bound, columns that are identifiers or leak the outcome)
SETS = {
    "student_por": ("G3", 20, ["G1", "G2"]),
    "LossAversion": ("invest", 1, ["male"]),
    "communities_crime": (
        "ViolentCrimesPerPop",
        1,
        ["state", "county", "community", "communityname", "fold"],
    ),
}


def prepare(frame, outcome, upper, drop):
    frame = frame.drop(columns=drop).dropna(subset=outcome).reset_index(drop=True)
    n = len(frame)
    y = (frame.pop(outcome) / upper * (n - 1) + 0.5) / n
    frame = frame.loc[:, frame.isna().mean() < 0.5]
    fill = {c: v.median() if v.dtype.kind in "fi" else "unknown" for c, v in frame.items()}
    fold = pd.Series(np.random.default_rng(0).permutation(n) % 3, name="fold")
    return pd.concat([y.rename("y"), fold, frame.fillna(fill)], axis=1)


def load(name, folder):
    frame = pd.read_csv(Path(folder) / f"{name}.csv", keep_default_na=False, na_values=[""])
    return prepare(frame, *SETS[name])
