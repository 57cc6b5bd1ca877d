"""Held-out log-likelihood and selected terms of the default model, beside its rivals.

    python -m benchmarks.accuracy [NAME ...] [--recompute RIVAL ...]

The rivals' results are read from ``rivals_accuracy.json`` unless ``--recompute`` names them.
"""

import argparse
import json
import subprocess
from itertools import groupby
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd

from benchmarks.rivals import MGCV_SECONDS, RIVALS
from benchmarks.splits import splits
from benchmarks.table import markdown_header, markdown_row
from betaboost import BetaBoostLSS, log_likelihood_score

CACHE = Path(__file__).with_name("rivals_accuracy.json")
TITLES = ["data", "ours", *RIVALS, "truth", "false, ours", "false, R", "missed, ours", "missed, R"]
LEGEND = f"""
Mean held-out log-likelihood per row over three splits or seeds; higher is better. All data
is simulated. False and missed terms are mean counts of parameter-column pairs. mgcv has
{MGCV_SECONDS} s per fit and selects only among smooth terms. It and statsmodels fit one
precision."""


def ours(train, test, **parameters):
    """A record like the rivals', for the default smooth model changed by ``parameters``."""
    model = BetaBoostLSS(effects="smooth", **parameters).fit(train.drop(columns="y"), train["y"])
    log_likelihood = log_likelihood_score(model, test.drop(columns="y"), test["y"])
    return {"log_likelihood": log_likelihood, "selected": model.selected_}


def term_errors(record, truth):
    """The numbers of false and of missed parameter-column pairs."""
    if "selected" not in record:  # R's record for the cohort holds counts, not names
        return record["false_terms"], record["missed_terms"]
    selected, true = (
        {(parameter, column) for parameter, columns in terms.items() for column in columns}
        for terms in (record["selected"], truth.terms)
    )
    return len(selected - true), len(true - selected)


def noise_factor_rates(fits=500, rows=300):
    entered = []
    for rng in map(np.random.default_rng, range(fits)):
        X = pd.DataFrame({"two": rng.integers(2, size=rows), "twelve": rng.integers(12, size=rows)})
        X = X.astype("category").assign(x=rng.normal(size=rows))
        selected = BetaBoostLSS(effects="smooth").fit(X, rng.beta(4, 6, rows)).selected_
        entered.append([name in selected["mu"] + selected["phi"] for name in ("two", "twelve")])
    return np.mean(entered, axis=0)


def run_rival(rival, trains, tests):
    """One record per split, or None if a fit ran out of time."""
    try:
        return list(map(RIVALS[rival], trains, tests))
    except subprocess.TimeoutExpired:
        return None


def _log_likelihood_cell(records):
    if records is None:
        return "did not finish"
    return f"{fmean(record['log_likelihood'] for record in records):.4f}"


def _truth_cells(truths, our_records, r_records):
    (our_false, our_missed), (r_false, r_missed) = (
        zip(*map(term_errors, records, truths), strict=True) for records in (our_records, r_records)
    )
    counts = [f"{fmean(count):.1f}" for count in (our_false, r_false, our_missed, r_missed)]
    return [f"{fmean(truth.log_likelihood for truth in truths):.4f}", *counts]


def main():
    cache = json.loads(CACHE.read_text())
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="rows to run; all by default")
    parser.add_argument("--recompute", nargs="+", default=[], choices=RIVALS, help="slow")
    arguments = parser.parse_args()

    groups = {name: list(group) for name, group in groupby(splits(), lambda s: s[0])}
    if unknown := set(arguments.names) - set(groups):
        parser.error(f"unknown rows {sorted(unknown)}; choose from {list(groups)}")

    print(markdown_header(TITLES))
    for name in arguments.names or groups:
        _, trains, tests, truths = zip(*groups[name], strict=True)
        rivals = cache.setdefault(name, {})
        for rival in arguments.recompute:
            rivals[rival] = run_rival(rival, trains, tests)
            CACHE.write_text(json.dumps(cache, indent=1) + "\n")
        our_records = list(map(ours, trains, tests))
        scores = map(_log_likelihood_cell, [our_records, *(rivals[rival] for rival in RIVALS)])
        terms = _truth_cells(truths, our_records, rivals["R betaboost"])
        print(markdown_row([name, *scores, *terms]), flush=True)
    print(LEGEND)
    print(
        "\nA noise factor enters {:.1%} of fits with 2 levels, and {:.1%} with 12.".format(
            *noise_factor_rates()
        )
    )


if __name__ == "__main__":
    main()
