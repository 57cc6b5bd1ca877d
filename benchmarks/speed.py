"""R's time over ours, for the same model on the same single core.

    python -m benchmarks.speed [NAME ...]

Needs ``Rscript`` on the PATH, with the packages betaboost, gamlss.dist, glmmTMB and jsonlite.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.rscript import run_r, smooth_terms
from benchmarks.table import duration, markdown_header, markdown_row
from benchmarks.timing import median_seconds, peak_megabytes, use_one_core
from benchmarks.workloads import cohort, small, split_outcome, tall, wide, with_bounds
from betaboost import BetaBoostLSS, BetaBoostRegressor

VISITS = Path(__file__).parents[1] / "tests" / "reference" / "visits.csv"
BOOTSTRAP_DRAWS = 25
LEGEND = """
All data is simulated. Times run from the data frame to the fitted model, after a warm-up; those
under two seconds are medians of repeated runs. Memory is the peak allocated above the input."""


def linear_terms(frame):
    return list(frame.columns.drop("y"))


@dataclass(frozen=True)
class Boosting:
    """A model that both packages fit with R's learners and fixed steps of 0.1."""

    make_frame: Callable
    make_terms: Callable | None  # None: every column is linear, and no formula is written
    lss: bool
    iterations: int = 300  # the cap, when ``cv`` is given
    cv: int | str | None = None
    resampled: bool = False  # rows are weighted by one bootstrap draw
    r_timed_iterations: int | None = None  # R runs only these; memory is then measured too

    def __call__(self):
        """Our seconds, R's seconds, and a note on what ran."""
        frame = self.make_frame()
        terms = self.make_terms and self.make_terms(frame)
        rows = len(frame)
        draw = np.bincount(np.random.default_rng(0).integers(rows, size=rows), minlength=rows)
        weights = draw if self.resampled else None

        X, y = split_outcome(frame)

        def fit():
            return self._estimator(terms).fit(X, y, sample_weight=weights)

        model = fit()  # also the warm-up
        our_seconds = median_seconds(fit)
        time_r = partial(
            run_r,
            "speed_betaboost.R",
            {"train": frame, "weights": pd.DataFrame({"weight": draw})},
            terms=terms,
            lss=self.lss,
            weighted=self.resampled,
        )
        if self.cv is not None:
            return our_seconds, *self._r_stopping(time_r, model)
        if self.r_timed_iterations is not None:
            return our_seconds, *self._r_scaled(time_r, peak_megabytes(fit))
        r_seconds = time_r(iterations=self.iterations)["fit"]
        return our_seconds, r_seconds, f"{self.iterations} iterations"

    def _estimator(self, terms):
        stopping = {"n_estimators": self.iterations}
        if self.cv is not None:
            stopping = {"cv": self.cv, "max_estimators": self.iterations, "deselection": 0}
        estimator = BetaBoostLSS if self.lss else BetaBoostRegressor
        formula = terms and " + ".join(terms)
        return estimator(formula, learners="mboost", step="fixed", learning_rate=0.1, **stopping)

    def _r_stopping(self, time_r, model):
        # We leave the folds once their risk has turned, so R is charged only for what we ran.
        per_fold, final = len(model.cv_risk_) - 1, int(model.n_estimators_)
        folds = BOOTSTRAP_DRAWS if self.cv == "bootstrap" else self.cv
        r = time_r(iterations=final, cv=self.cv, fold_iterations=per_fold)
        note = f"{folds} folds of {per_fold} iterations, then {final}; R scaled from one fold"
        return folds * r["fold"] + r["fit"], note

    def _r_scaled(self, time_r, our_megabytes):
        r = time_r(iterations=self.iterations, timed_iterations=self.r_timed_iterations)
        return r["fit"], (
            f"{self.iterations} iterations; R scaled from its set-up and "
            f"{self.r_timed_iterations} iterations of {r['per_iteration']:.2f} s; "
            f"memory {our_megabytes:,.0f} MB, R's {r['megabytes']:,.0f} MB"
        )


def both_bounds():
    frame = pd.DataFrame(cohort()).assign(y=lambda frame: with_bounds(frame["y"]))
    terms, (X, y) = smooth_terms(frame), split_outcome(frame)

    def fit():
        options = {"learners": "mboost", "step": "fixed", "n_estimators": 300}
        BetaBoostLSS(" + ".join(terms), **options).fit(X, y)

    fit()  # the warm-up
    r_seconds = run_r("speed_beinf.R", {"train": frame}, terms=terms, iterations=300)["fit"]
    return median_seconds(fit), r_seconds, "300 iterations; R is gamboostLSS with BEINF"


def forced(n_rows):
    """Eight forced columns, with the table of their standard errors."""
    frame = pd.DataFrame(cohort(n=n_rows))[["y", "x0", "x1", "x2", "x3", "g0", "g1", "g24"]]
    terms = list(frame)[1:]

    def fit():
        BetaBoostRegressor(f"y ~ forced({' + '.join(terms)})").fit(frame).coefficient_table()

    fit()  # the warm-up
    r_seconds = run_r("speed_betareg.R", {"train": frame}, terms=terms, link="logit")["fit"]
    return median_seconds(fit), r_seconds, "all forced, with the table; R is betareg"


def mixed_model():
    visits = pd.read_csv(VISITS)
    X, y = visits.drop(columns="y"), visits["y"]

    def fit():
        formula = "years + male + re(patient) + re(patient, years)"
        BetaBoostRegressor(formula, bounds=(0, 70), n_estimators=2000).fit(X, y)

    fit()  # the warm-up
    formula = "y / 70 ~ years + male + (1 | patient) + (0 + years | patient)"
    r = run_r("speed_glmmtmb.R", {"visits": visits}, formula=formula, family="beta_family")
    return median_seconds(fit), r["fit"], "2,000 iterations; R is glmmTMB, run to convergence"


WORKLOADS = {
    "cohort": Boosting(cohort, smooth_terms, lss=False),
    "cohort_lss": Boosting(cohort, smooth_terms, lss=True),
    "cohort_lss_stopping": Boosting(cohort, smooth_terms, lss=True, cv="bootstrap"),
    "cohort_lss_resample": Boosting(cohort, smooth_terms, lss=True, cv=5, resampled=True),
    "cohort_bounds": both_bounds,
    "wide": Boosting(wide, None, lss=False),
    "wide_stopping": Boosting(wide, None, lss=False, cv=10),
    "tall_lss": Boosting(tall, smooth_terms, lss=True, r_timed_iterations=10),
    "small": Boosting(small, linear_terms, lss=False, iterations=100),
    "small_lss": Boosting(small, linear_terms, lss=True, iterations=100),
    "forced_500": partial(forced, 500),
    "forced_50000": partial(forced, 50_000),
    "mixed_model": mixed_model,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(WORKLOADS)}; all by default")
    names = parser.parse_args().names or list(WORKLOADS)
    if unknown := set(names) - set(WORKLOADS):
        parser.error(f"unknown workloads {sorted(unknown)}; choose from {list(WORKLOADS)}")

    use_one_core()
    print(markdown_header(["workload", "ours", "R", "ratio", "what ran"]))
    for name in names:
        ours, r, note = WORKLOADS[name]()
        cells = [name, duration(ours), duration(r), f"{r / ours:.1f}", note]
        print(markdown_row(cells), flush=True)
    print(LEGEND)


if __name__ == "__main__":
    main()
