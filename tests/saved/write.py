"""Write a pickle of each kind of model, fitted to simulated data, and its predictions.

Run this only to add a kind or a format. The point of the files is that old ones keep opening.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from betaboost import BetaBoostLSS, BetaBoostRegressor
from betaboost.model.persistence import FORMAT

MODELS = {
    "classical": BetaBoostRegressor("y ~ x + z + g"),
    "extended": BetaBoostLSS("y ~ s(x) + z + grade", n_estimators=60),
    "mboost": BetaBoostLSS(
        "y ~ s(x) + z + g", learners="mboost", step="fixed", method="cyclic", n_estimators=(30, 10)
    ),
    "products": BetaBoostLSS(
        "y ~ forced(z) + offset(x / 2) + g * log(x + 2) + C(grade)", n_estimators=60
    ),
    "splines": BetaBoostRegressor(
        "y ~ s(x, by=g, knots=4) + s(x, z, knots=2) + s(hour, cyclic=(0, 24))"
        " + s(z, monotone='increasing')",
        n_estimators=60,
    ),
    "inflated": BetaBoostLSS("score ~ x + g", bounds=(0, 10), resolution=1, n_estimators=40),
    "squeezed": BetaBoostRegressor("score ~ x", bounds=(0, 10), boundary="squeeze"),
    "random": BetaBoostRegressor("y ~ x + re(patient) + re(patient, x)", n_estimators=40),
    "symmetric": BetaBoostRegressor("score ~ x", bounds=(0, 10), boundary="symmetric"),
    "one_bound": BetaBoostRegressor("top ~ x + re(patient)", bounds=(-1, 10), resolution=1),
    "separated": BetaBoostRegressor("best ~ x + z", n_estimators=300),
    "own_terms": BetaBoostLSS("ends ~ forced(x) + s(z) + re(patient)", n_estimators=60),
    "nested": BetaBoostRegressor("y ~ x + re(g/patient, 1 + x)", n_estimators=20),
    "cloglog": BetaBoostLSS("ends ~ forced(x) + g", link="cloglog", n_estimators=20),
    "curve": BetaBoostLSS("y ~ forced(s(x) + z) + g", n_estimators=5),
    "ordered": BetaBoostRegressor("ends ~ x + g", boundary="ordered"),
    "interval": BetaBoostLSS("low + high ~ forced(x) + g", outcome="interval", n_estimators=20),
    "counts": BetaBoostLSS("hits + tries ~ x + re(patient)", outcome="counts", n_estimators=20),
}


def simulate(n=200):
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-1, 1, (2, n)).round(3)
    hour, g, grade = rng.integers(24, size=n), rng.choice([*"abc"], n), rng.integers(4, size=n)
    patient = rng.integers(20, size=n)
    eta = np.sin(3 * x) + z + x * z + x * (g == "b") + 0.5 * np.cos(hour * np.pi / 12)
    eta += 0.4 * (grade - 1.5) + rng.normal(0, 0.5, 20)[patient]
    y = expit(eta + 0.4 * np.exp(x) * rng.normal(size=n)).round(6)
    z[::10] = np.nan
    grade = pd.Categorical(grade, ordered=True)
    columns = {"x": x, "z": z, "hour": hour, "g": g, "grade": grade, "patient": patient}
    outcomes = {"y": y, "score": (10 * y).round(), "top": (10 * y).round()}
    outcomes["best"] = np.where(np.arange(n) == np.nanargmax(x + z), 1, y)
    outcomes["ends"] = np.where(abs(y - 0.5) > 0.38, y.round(), y)
    outcomes |= {"low": np.floor(5 * y) / 5, "high": np.ceil(5 * y) / 5}
    outcomes |= {"hits": rng.binomial(hour, y), "tries": hour}
    return pd.DataFrame(columns | outcomes)


if __name__ == "__main__":
    folder, data = Path(__file__).parent / f"format_{FORMAT}", simulate()
    folder.mkdir(exist_ok=True)
    rows = data[:6]
    rows.to_csv(folder / "rows.csv", index=False)
    for kind, model in MODELS.items():
        if (folder / f"{kind}.pickle").exists():
            continue
        model.fit(data)
        (folder / f"{kind}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        expected = model.predict_params(rows).assign(
            mean=model.predict(rows),
            std=model.predict_distribution(rows).std(),
            first_stage=next(model.staged_predict(rows)),
        )
        expected = expected.assign(std_error=model.coefficient_table().std_error.sum())
        (folder / f"{kind}.json").write_text(json.dumps(expected.to_dict("list"), indent=1) + "\n")
