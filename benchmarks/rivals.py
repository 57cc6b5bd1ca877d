"""The rivals in the accuracy table.

Each takes training and test frames and returns a record with its ``log_likelihood``. They need
R with betaboost, mgcv and jsonlite, and the Python packages statsmodels and ngboost.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeRegressor

from benchmarks.rscript import run_r, smooth_terms
from benchmarks.splits import mean_log_likelihood

MGCV_SECONDS = 120


def _fit_in_r(script, train, test, timeout=None):
    record = run_r(script, {"train": train, "test": test}, timeout, terms=smooth_terms(train))
    log_likelihood = mean_log_likelihood(test["y"], record.pop("mu"), record.pop("phi"))
    return {"log_likelihood": log_likelihood} | record


def r_betaboost(train, test):
    return _fit_in_r("accuracy_betaboost.R", train, test)


def mgcv(train, test):
    return _fit_in_r("accuracy_mgcv.R", train, test, MGCV_SECONDS)


def _standardised_dummies(train, test, drop_first):
    both = pd.concat([train, test]).drop(columns="y")
    x = pd.get_dummies(both, drop_first=drop_first).to_numpy(float)
    x = x[:, x[: len(train)].std(axis=0) > 0]
    x = (x - x[: len(train)].mean(axis=0)) / x[: len(train)].std(axis=0)
    return x[: len(train)], x[len(train) :]


def statsmodels(train, test):
    """Maximum likelihood with every column linear in the mean, and the default single precision."""
    from statsmodels.othermod.betareg import BetaModel
    from statsmodels.tools import add_constant

    x, x_test = map(add_constant, _standardised_dummies(train, test, drop_first=True))
    fit = BetaModel(train["y"].to_numpy(), x).fit(maxiter=5000, disp=False)
    phi = np.exp(fit.params[-1])
    return {"log_likelihood": mean_log_likelihood(test["y"], fit.predict(x_test), phi)}


def ngboost(train, test):
    """Five boosters, each stopped early on one fold, with their log-parameters averaged.

    A single booster would never train on its validation rows, which the other packages do.
    """
    from ngboost import NGBRegressor
    from ngboost.distns import Beta

    x, x_test = _standardised_dummies(train, test, drop_first=False)
    y = train["y"].to_numpy()
    tree = DecisionTreeRegressor(max_depth=3, min_samples_leaf=5, random_state=0)
    log_shapes, iterations = [], []
    for inner, held_out in KFold(5, shuffle=True, random_state=0).split(x):
        model = NGBRegressor(
            Dist=Beta,
            Base=tree,
            n_estimators=2000,
            learning_rate=0.03,
            minibatch_frac=0.5,
            verbose=False,
            random_state=0,
        )
        model.fit(x[inner], y[inner], x[held_out], y[held_out], early_stopping_rounds=50)
        iterations.append(model.best_val_loss_itr + 1)
        log_shapes.append(model.pred_param(x_test, max_iter=iterations[-1]))
    a, b = np.exp(np.mean(log_shapes, axis=0)).T
    log_likelihood = mean_log_likelihood(test["y"], a / (a + b), a + b)
    return {"log_likelihood": log_likelihood, "iterations": iterations}


RIVALS = {"R betaboost": r_betaboost, "mgcv": mgcv, "statsmodels": statsmodels, "NGBoost": ngboost}
