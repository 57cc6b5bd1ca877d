"""The time of every public call, on one core, at sizes that the kernels were not tuned to.

python -m benchmarks.interfaces
"""

import pickle
from functools import partial
from itertools import islice

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV

from benchmarks.table import duration, markdown_header, markdown_row
from benchmarks.timing import median_seconds, use_one_core
from benchmarks.workloads import adas_cog, cohort, small, split_outcome, wide
from betaboost import (
    BetaBoostLSS,
    BetaBoostRegressor,
    StabilitySelector,
    average_effects,
    bootstrap_selection,
    permutation_test,
    plotting,
)

MIXED = "years + male + re(patient) + re(patient, years)"


def fits():
    X, y = split_outcome(wide(1, 2500, 30))
    formula = " + ".join(X.columns)
    yield "2,500 × 30, array", partial(BetaBoostLSS().fit, X.to_numpy(), y.to_numpy())
    yield "2,500 × 30, frame", partial(BetaBoostLSS().fit, X, y)
    yield "2,500 × 30, formula", partial(BetaBoostLSS(formula).fit, X, y)
    yield "2,500 × 30, `BetaBoostRegressor`", partial(BetaBoostRegressor().fit, X, y)
    yield "2,500 × 30, `interactions=10`", partial(BetaBoostLSS(interactions=10).fit, X, y)
    yield "2,500 × 30, both bounds", partial(BetaBoostLSS().fit, X, y.round(1))
    gaps = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    yield "2,500 × 30, a tenth missing", partial(BetaBoostLSS().fit, gaps, y)
    trials, classes = np.arange(len(y)) % 60 + 1, np.c_[np.floor(6 * y), np.ceil(6 * y)] / 6
    counts = np.c_[np.random.default_rng(0).binomial(trials, y), trials]
    yield "2,500 × 30, counts", partial(BetaBoostLSS(outcome="counts").fit, X, counts)
    yield "2,500 × 30, six classes", partial(BetaBoostLSS(outcome="interval").fit, X, classes)
    yield "2,500 × 30, probit", partial(BetaBoostLSS(link="probit").fit, X, y)
    grid = {"n_estimators": [50, 100, 200, 400]}
    yield (
        "2,500 × 30, `GridSearchCV`, 4 × 5 fits",
        partial(GridSearchCV(BetaBoostLSS(), grid).fit, X, y),
    )
    yield "`small`", partial(BetaBoostLSS().fit, *split_outcome(small()))
    yield "`cohort`, smooth", partial(BetaBoostLSS(effects="smooth").fit, *split_outcome(cohort(1)))
    yield "`wide`", partial(BetaBoostLSS().fit, *split_outcome(wide(1)))
    yield (
        "300 × 5,000, smooth",
        partial(BetaBoostLSS(effects="smooth").fit, *split_outcome(wide(1, 300, 5000))),
    )
    mixed = BetaBoostRegressor(MIXED, bounds=(0, 70), resolution=1)
    yield "500 patients, `re()`, both bounds", partial(mixed.fit, *split_outcome(adas_cog()))


def predictions():
    """Each call with its inputs of one row and of a million."""
    X, y = split_outcome(cohort(1, 2000))
    model = BetaBoostLSS(effects="smooth").fit(X, y)
    visits, scores = split_outcome(adas_cog())
    mixed = BetaBoostRegressor(MIXED, bounds=(0, 70), resolution=1).fit(visits, scores)
    calls = {
        "`predict`": lambda X, y: model.predict(X),
        "`predict_params`": lambda X, y: model.predict_params(X),
        "`predict_terms`": lambda X, y: model.predict_terms(X),
        "`staged_predict`, 20 stages": lambda X, y: list(islice(model.staged_predict(X), 20)),
        "`score`": model.score,
        "`predict_distribution`, `rvs`": lambda X, y: model.predict_distribution(X).rvs(),
        "`predict_distribution`, `interval`": lambda X, y: model.predict_distribution(X).interval(
            0.9
        ),
    }
    mixed_calls = {
        "`re()`, `predict`": lambda X, y: mixed.predict(X),
        "`re()`, `score`": mixed.score,
    }
    reads, hits = X.assign(trials=40), pd.DataFrame({"hits": (40 * y).round(), "trials": 40})
    counted = BetaBoostLSS(outcome="counts").fit(X, hits)
    count_calls = {
        "counts, `score`": counted.score,
        "counts, `interval`": lambda X, y: counted.predict_distribution(X).interval(0.9),
    }
    kinds = [(X, y, calls), (visits, scores, mixed_calls), (reads, hits, count_calls)]
    for features, outcome, some in kinds:
        rows = (np.arange(size) % len(outcome) for size in (1, 1_000_000))
        inputs = [(features.iloc[r], outcome.iloc[r]) for r in rows]
        for name, call in some.items():
            yield name, [partial(call, *data) for data in inputs]


def analyses():
    X, y = split_outcome(cohort(2, 1000))
    model = BetaBoostLSS(effects="smooth").fit(X, y)
    study = partial(bootstrap_selection, model, X, y, n_resamples=20, verbose=False)
    result = study()
    visits, scores = split_outcome(adas_cog())
    mixed = BetaBoostRegressor(MIXED, bounds=(0, 70), resolution=1).fit(visits, scores)
    yield "`bootstrap_selection`, 20 resamples", study
    yield "`effect_band`", partial(result.effect_band, "x0")
    yield "`coefficient_intervals`", result.coefficient_intervals
    yield "`StabilitySelector`, 50 pairs", partial(StabilitySelector(model, q=10, pfer=1).fit, X, y)
    yield "`permutation_test`", partial(permutation_test, model, X, y, "x2")
    exposure = BetaBoostRegressor("forced(g0) + .", effects="smooth")
    yield (
        "a fit with a forced exposure, and its table",
        lambda: exposure.fit(X, y).coefficient_table(),
    )
    yield "`average_effects` of the same", partial(average_effects, exposure, X, y, "g0")
    yield "`summary`", model.summary
    yield "pickle and load", lambda: pickle.loads(pickle.dumps(model))
    yield "`re()`, `interval`, 3,500 rows", lambda: mixed.predict_distribution(visits).interval(0.9)
    yield "`re()`, `mean`, 3,500 rows", lambda: mixed.predict_distribution(visits).mean()
    new = visits.assign(patient=-1 - visits["patient"], y=scores)
    yield (
        "`re()`, a forecast's `mean`, 3,500 rows",
        lambda: mixed.predict_distribution(new, new).mean(),
    )
    yield "`re()`, `simulate`, 100 studies", partial(mixed.simulate, visits, 100)
    displays = {
        'EffectDisplay(scale="response")': partial(
            plotting.EffectDisplay.from_result, result, "x0", scale="response"
        ),
        "RootogramDisplay": partial(plotting.RootogramDisplay.from_estimator, model, X, y),
        "SelectionRateDisplay": partial(plotting.SelectionRateDisplay.from_result, result),
        "EffectDisplay": partial(plotting.EffectDisplay.from_result, result, "x0"),
        "RiskDisplay": partial(plotting.RiskDisplay.from_estimator, model),
        "CoefficientPathDisplay": partial(plotting.CoefficientPathDisplay.from_estimator, model),
        "ImportanceDisplay": partial(plotting.ImportanceDisplay.from_estimator, model),
        "ResidualDisplay": partial(plotting.ResidualDisplay.from_estimator, model, X, y),
        "PredictiveCheckDisplay": partial(
            plotting.PredictiveCheckDisplay.from_estimator, mixed, visits, scores, time="years"
        ),
    }
    for name, make in displays.items():
        yield f"`{name}`, drawn", partial(_draw, make)


def _draw(make_display):
    make_display().figure_.canvas.draw()
    plt.close("all")


def _time(call):
    call()  # the warm-up, which may compile
    return duration(median_seconds(call, budget=0.5))


def main():
    use_one_core()
    plt.switch_backend("agg")
    BetaBoostLSS(n_estimators=1).fit(*split_outcome(small()))  # Loads the kernels.
    print(markdown_header(["default fit, with stopping", "time"]))
    for name, call in fits():
        print(markdown_row([name, _time(call)]), flush=True)
    print("\n" + markdown_header(["prediction", "1 row", "1,000,000 rows"]))
    for name, calls in predictions():
        print(markdown_row([name, *map(_time, calls)]), flush=True)
    print("\n" + markdown_header(["analysis", "time"]))
    for name, call in analyses():
        print(markdown_row([name, _time(call)]), flush=True)


if __name__ == "__main__":
    main()
