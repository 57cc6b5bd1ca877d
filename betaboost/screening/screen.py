"""`screen_outcomes`: one exposure against each of many outcomes."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from scipy.stats import false_discovery_control

from betaboost.arguments import COLUMN, LEVEL, check
from betaboost.data.table import Table
from betaboost.estimators.base import BaseBetaBoost
from betaboost.estimators.config import Config
from betaboost.estimators.doubts import doubts_of_terms
from betaboost.estimators.wrappers import check_is_ours
from betaboost.families.base import MU, PHI
from betaboost.parallel import Bar, run_batches
from betaboost.screening.batch import link_stretch, read_batch, read_parts
from betaboost.screening.coarse import class_variances, refuse_nearly_constant
from betaboost.screening.fitting import fit_batch
from betaboost.screening.plan import Plan, make_plans
from betaboost.screening.skew import find_slopes, skewed_columns

_VALUES_PER_BATCH = 2**17
_FITS_PER_BATCH = 20  # Where each outcome takes a whole fit.


def screen_outcomes(
    estimator: BaseBetaBoost,
    X: Any,
    Y: Any,
    term: str,
    *,
    n_jobs: int | None = None,
    confidence: float = 0.95,
    verbose: bool = True,
) -> pd.DataFrame:
    """One exposure's effect on the mean of each of many outcomes, such as methylation sites.

    Every outcome is adjusted for all of the formula's terms, unshrunk. Only with fewer than four
    rows to a column does boosting select among them, which is far slower, as is `re()`.

    Parameters
    ----------
    estimator : BetaBoostRegressor or BetaBoostLSS
        Its formula has the exposure and the confounders. A left side is not used.
    X : frame or array
        As for `fit`. Rows that lack a column of the model are left out.
    Y : frame or array
        A column for each outcome; an empty cell leaves that row out of that outcome. For intervals
        or counts, a pair of such tables, such as `(methylated, reads)`.
    term : str
        The exposure's column, or one of its coefficients, such as `"smoking[T.current]"`.
    n_jobs : int, optional
        The number of joblib workers.
    confidence : float
        The level of the intervals.
    verbose : bool
        Whether to show a progress bar.

    Returns
    -------
    DataFrame
        For each outcome, on the link scale: `estimate`, `std_error`, `lower`, `upper`, `p_value`,
        and Benjamini and Hochberg's `q_value`; then `n_rows`, and the `reason` if it has only NaN.
        The estimate is the estimator's own. The rest is robust, and always lets the exposure
        change the precision too. The interval and the p-value also allow for skew.
    """
    check_is_ours(estimator)
    check("term", term, COLUMN)
    check("confidence", confidence, LEVEL)
    config, table = replace(Config.of(estimator), n_jobs=None, verbose=0), Table(X)
    parts = read_parts(Y, config.family.columns, table)
    names = parts[0].columns
    in_both = {name for part in parts for name in part.columns.intersection(table.names)}
    plans, rows = make_plans(config, table, in_both if table.has_names else set(), term)
    for message in doubts_of_terms(plans[0].catalogue, plans[0].table, [MU, PHI]):
        warnings.warn(message, UserWarning, stacklevel=2)
    plans[0].table.quiet = True

    size = _VALUES_PER_BATCH // len(rows) + 1 if plans[0].is_plain else _FITS_PER_BATCH
    size = min(size, -(-len(names) // effective_n_jobs(n_jobs)))
    batches = (
        [p.iloc[:, start : start + size] for p in parts] for start in range(0, len(names), size)
    )
    bar = Bar("Screening" if verbose else None, "outcomes", len(names), size)
    results = run_batches(_screen_batch, batches, (plans, rows), n_jobs, bar)
    figures, reasons = (np.concatenate(own, axis=-1) for own in zip(*results, strict=True))
    is_constant = plans[0].key not in plans[0].catalogue.refitted[PHI].keys
    return _tabulate(names, figures, reasons, confidence, is_constant)


def _screen_batch(
    parts: list[pd.DataFrame], plans: list[Plan], rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(6, M): each outcome's estimate, the arguments of `skewed_columns`, and its rows."""
    plan, batch = plans[-1], read_batch(plans[-1].config, parts, rows)
    refuse_nearly_constant(plan, batch)
    figures, stretch = fit_batch(plans, batch), link_stretch(plan.config, batch)
    values, estimated, dfs = figures[-1]
    variances = estimated + stretch**2 * class_variances(plan, batch)
    dfs = dfs * (variances / estimated) ** 2  # Satterthwaite's, with one part known.
    slopes = stretch * find_slopes(plan, batch)
    return np.array([figures[0, 0], values, variances, dfs, slopes, batch.n_rows]), batch.reasons


def _tabulate(
    names: pd.Index, figures: np.ndarray, reasons: np.ndarray, confidence: float, is_constant: bool
) -> pd.DataFrame:
    (own, tested, variances, dfs, slopes, n_rows), fitted = figures, reasons == ""
    columns = skewed_columns(tested, variances, dfs, slopes, confidence)
    q_values = np.full(len(names), np.nan)
    q_values[fitted] = false_discovery_control(columns["p_value"][fitted])
    columns |= {
        "estimate": own,
        "lower": np.minimum(columns["lower"], own),
        "upper": np.maximum(columns["upper"], own),
        "q_value": q_values,
        "n_rows": n_rows.astype(int),
        "reason": np.where(fitted, np.nan, reasons),
    }
    if not fitted.any():
        warnings.warn(f"No outcome could be fitted. {reasons[0]}", UserWarning, stacklevel=3)
    if is_constant and (n_off := np.sum((own - tested) ** 2 > variances)):
        warnings.warn(
            f"For {n_off} outcomes, the exposure changes the precision so much that an estimate "
            "which ignores this is off by over a standard error. Their p-values hold. For the "
            "estimates, use BetaBoostLSS with the exposure in the precision.",
            UserWarning,
            stacklevel=3,
        )
    return pd.DataFrame(columns, names)
