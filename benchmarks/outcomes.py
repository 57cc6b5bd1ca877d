"""Intervals, counts and links beside their peers; and screens of many outcomes.

python -m benchmarks.outcomes --data FOLDER

FOLDER has ``methylation.csv`` (TCGA-COAD, from R's DMtest). The rest is simulated.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, stats
from scipy.special import expit
from statsmodels.othermod.betareg import BetaModel

from benchmarks.rscript import run_r
from benchmarks.table import duration, markdown_header, markdown_row
from benchmarks.timing import median_seconds, peak_megabytes, use_one_core
from betaboost import BetaBoostLSS, BetaBoostRegressor, screen_outcomes

TERMS = ["x0", "x1", "x2", "x3"]
CLASSES = np.array([0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
ESTIMATORS = (BetaBoostRegressor, BetaBoostLSS)
screen = partial(screen_outcomes, term="group", verbose=False)


def survey(n_rows):
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=TERMS)
    mu, trials = expit(-1 + d @ [0.6, -0.4, 0.2, 0]), rng.integers(1, 60, n_rows)
    y = rng.beta(12 * mu, 12 * (1 - mu))
    k = CLASSES[1:-1].searchsorted(y)
    return d.assign(y=y, low=CLASSES[k], high=CLASSES[k + 1], k=rng.binomial(trials, y), n=trials)


def scipy_fit(d):
    def risk(p):
        mu, phi = expit(p[0] + d[TERMS].to_numpy() @ p[1:-1]), np.exp(p[-1])
        low, high = stats.beta.cdf([d.low, d.high], mu * phi, (1 - mu) * phi)
        return -np.log((high - low).clip(1e-300)).sum()

    fit = partial(optimize.minimize, risk, np.zeros(len(TERMS) + 2), method="L-BFGS-B", tol=1e-12)
    return {"log_likelihood": -fit().fun, "fit": median_seconds(fit)}


def glmmtmb_fit(d):
    formula = f"cbind(k, n - k) ~ {' + '.join(TERMS)}"
    return run_r("speed_glmmtmb.R", {"visits": d}, formula=formula, family="betabinomial")


def betareg_fit(link, d):
    return run_r("speed_betareg.R", {"train": d}, terms=TERMS, link=link)


def beside_peers():
    models = [
        ("intervals", "SciPy", "low + high", {"outcome": "interval"}, scipy_fit),
        ("counts", "glmmTMB", "k + n", {"outcome": "counts"}, glmmtmb_fit),
        *(
            (link, "betareg", "y", {"link": link}, partial(betareg_fit, link))
            for link in ("probit", "cloglog", "loglog")
        ),
    ]
    sizes = (500, 5000, 50_000)
    titles = ["all forced", "peer", "gap in log-likelihood", *(f"{n:,} rows" for n in sizes)]
    print(markdown_header(titles))
    for name, peer, left, options, fit_peer in models:
        model, gaps, ratios = BetaBoostRegressor(f"{left} ~ forced({' + '.join(TERMS)})"), [], []
        for d in map(survey, sizes):
            theirs, fit = fit_peer(d), partial(model.set_params(**options).fit, d)
            gaps.append(abs(fit().log_likelihood_ - theirs["log_likelihood"]))
            seconds = median_seconds(lambda fit=fit: fit().coefficient_table(), budget=1)
            ratios.append(f"{theirs['fit'] / seconds:.0f}×")
        print(markdown_row([name, peer, f"{max(gaps):.0e}", *ratios]), flush=True)


def statsmodels_loop(X, Y, with_precision):
    columns = pd.get_dummies(X, drop_first=True, dtype=float).assign(one=1.0).to_numpy()
    estimates = []
    for y in Y.to_numpy().T:
        y, own = y[~np.isnan(y)], columns[~np.isnan(y)]
        fit = BetaModel(y, own, exog_precision=own if with_precision else None).fit(disp=False)
        estimates.append((fit.params[0], fit.pvalues[0]))
    return np.array(estimates)[:, 0]


def null_rate(estimator, n_samples, count=20_000):
    """Equal means, at several levels, and precisions of 10 and 100."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"group": np.arange(n_samples) % 2, "age": rng.normal(size=n_samples)})
    mu, phi = rng.uniform(0.1, 0.9, count), np.where(X[["group"]], 10, 100)
    return np.mean(screen(estimator, X, rng.beta(mu * phi, (1 - mu) * phi)).p_value < 0.05)


def shuffled_rates(estimator, X, Y, term, count=500):
    """The shares rejected at 5% and at 0.1%, once this column has lost any link to the outcomes."""
    rng = np.random.default_rng(0)
    shuffles = (X.assign(**{term: rng.permutation(X[term])}) for _ in range(count))
    p_values = np.array([screen(estimator, own, Y, term=term).p_value for own in shuffles])
    return f"{np.mean(p_values < 0.05):.1%}, {np.mean(p_values < 0.001):.2%}"


def screens(folder):
    d = pd.read_csv(folder / "methylation.csv")
    X, Y = d[["group", "age", "gender"]], d.filter(like="cg")
    many = pd.DataFrame(np.tile(Y, 50))
    speeds = ["200 sites", "10,000 sites"]
    rates = ["rejected, 20 samples", "300 samples", "`group` shuffled", "`age` shuffled"]
    print("\n" + markdown_header(["screen", "gap to statsmodels", *speeds, *rates]))
    for kind in ESTIMATORS:
        loop = partial(statsmodels_loop, X, Y, kind is BetaBoostLSS)
        gap, theirs = abs(screen(kind(), X, Y).estimate - loop()).max(), median_seconds(loop) / 200
        ours = [median_seconds(partial(screen, kind(), X, own)) / own.shape[1] for own in (Y, many)]
        cells = [f"{theirs / own:.0f}×" for own in ours]
        cells += [f"{null_rate(kind(), n_samples):.1%}" for n_samples in (20, 300)]
        cells += [shuffled_rates(kind(), X, Y, term) for term in ("group", "age")]
        print(markdown_row([f"`{kind.__name__}`", f"{gap:.0e}", *cells]), flush=True)

    whole = pd.DataFrame(np.tile(Y[:300], 2250), copy=False).add_prefix("cg")
    run, start = partial(screen, BetaBoostLSS(), X[:300], whole), time.perf_counter()
    run()
    seconds, copies = time.perf_counter() - start, peak_megabytes(run) * 2**20 / (8 * whole.size)
    print(
        f"\n450,000 sites of 300 samples take {duration(seconds)}, and {copies:.2f} extra copies."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True, type=Path, help="folder of methylation.csv")
    warnings.simplefilter("ignore")
    use_one_core()
    beside_peers()
    screens(parser.parse_args().data)


if __name__ == "__main__":
    main()
