"""A permutation test of one term, given the others.

The model is fitted once, without the term. Its residuals and the term's columns are both cleared of
the other terms, and the test asks whether what is left of them is correlated. Permuting what is
left of the term, not the term itself, keeps its tie to confounders out of the null distribution.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from betaboost.arguments import check, count_from
from betaboost.correction.confounders import (
    RIDGE,
    TOO_MANY_GAPS,
    find_confounders,
    informative_rows,
    standardise,
)
from betaboost.correction.step import Correction, Linearised
from betaboost.data.table import Table
from betaboost.data.variables import missing_label
from betaboost.estimators.base import BaseBetaBoost
from betaboost.estimators.config import Config
from betaboost.estimators.preparation import prepare
from betaboost.estimators.reading import read_data
from betaboost.estimators.training import train
from betaboost.estimators.wrappers import check_is_ours
from betaboost.families.base import MU
from betaboost.formula.terms import Candidate, Forced, Gaps, SplineTerm, Term, without_columns
from betaboost.inference.naming import same_label, term_columns
from betaboost.model.observed import Observed
from betaboost.selection.folds import units_of
from betaboost.terms.basis import Basis
from betaboost.terms.product import products

_TESTED_BENDS = 3


@dataclass(frozen=True)
class PermutationResult:
    """The result of `permutation_test`.

    Attributes
    ----------
    statistic : float
        The studentised score statistic.
    pvalue : float
        The share of permutations, the observed one included, with at least that statistic.
    null_distribution : array
        The statistic of each permutation.
    n_rows : int
        The rows that informed the test: those that have every forced or selected column.
    """

    statistic: float
    pvalue: float
    null_distribution: np.ndarray
    n_rows: int


class _Cleared(NamedTuple):
    columns: np.ndarray  # Zero where the other terms determine a column.
    residuals: np.ndarray  # Their product with a column is its score.
    rank: float  # Of the other terms.


def permutation_test(
    estimator: BaseBetaBoost,
    X: Any,
    y: Any,
    term: str,
    *,
    parameter: str | None = None,
    groups: Any = None,
    n_permutations: int = 999,
    random_state: Any = 0,
) -> PermutationResult:
    """Test whether a term has any effect, given the model's other terms.

    Parameters
    ----------
    estimator : BetaBoostRegressor or BetaBoostLSS
        Its formula includes the term.
    X, y
        As for `fit`.
    term : str
        A term as the formula writes it, or a column, which stands for all terms of it alone.
        That leaves out its empty cells, which are the term `"x is missing"`.
    parameter : {"mu", "phi", "lower", "upper"}, optional
        By default the test covers each parameter that has the term.
    groups : array or column name, optional
        Rows of a group may be dependent; the signs of whole groups' scores are then flipped
        instead. Under `re()` the default is its outermost grouping.
    n_permutations : int
        The smallest p-value is 1 / (n_permutations + 1).
    random_state : int, RandomState or None
        Seeds the permutations.
    """
    check_is_ours(estimator)
    check("n_permutations", n_permutations, count_from(1))
    config, rng = Config.of(estimator), check_random_state(random_state)
    data = read_data(config, X, y, None, groups)
    whole = prepare(config, data)
    family, bases = whole.family, whole.catalogue.bases
    if parameter is not None:
        family.require(parameter)
    sides = [parameter] if parameter else family.with_terms
    columns = term_columns([basis for k in sides for basis in bases[k]], term)

    # "x is missing" is a term apart from x: a test of either keeps the other in the model.
    of_gaps = len(columns) == 1 and same_label(missing_label(columns[0]), term)
    alone = (missing_label(columns[0]),) if of_gaps else columns if len(columns) == 1 else ()

    def is_tested(label: str, features: tuple[str, ...]) -> bool:
        return same_label(label, term) or features == alone

    def others(k: str) -> list[Term]:
        if k not in sides:
            return data.terms[k]
        kinds = (Candidate, Forced, SplineTerm)
        gaps = [c for c in whole.catalogue.incomplete(k) if (missing_label(c),) != alone]
        terms = without_columns(data.terms[k], alone)
        terms = [t for t in terms if not (isinstance(t, kinds) and is_tested(t.label, t.columns))]
        return [*terms, Gaps(tuple(gaps))]

    if any(b.sources(0) == columns for k in sides for b in products(bases[k], "offset")):
        raise ValueError(
            f"{term!r} is an offset, whose effect is fixed. Test it as a term instead."
        )
    null = prepare(config, replace(data, terms={k: others(k) for k in data.terms}), family)
    model = train(config, null, with_table=False)
    tested = {k: _tested_columns(bases[k], data.table, is_tested) for k in sides}
    rows = informative_rows(model.predictors.values(), data.table, columns if of_gaps else ())
    rows &= data.weights > 0
    if (n_rows := int(rows.sum())) < 3:
        raise ValueError(TOO_MANY_GAPS)
    observed_rows = Observed(
        model,
        data.table if rows.all() else data.table.take(np.flatnonzero(rows)),
        data.y[rows],
        data.weights[rows],
    )
    parts = [
        _clear(standardise(tested[k][:, rows]), k, observed_rows) for k in sides if len(tested[k])
    ]
    if not any(part.columns.any() for part in parts):
        raise ValueError(f"{term!r} is constant, or the other terms determine it. Remove those.")
    residuals = np.vstack([part.columns for part in parts])
    scores = np.vstack([np.broadcast_to(part.residuals, part.columns.shape) for part in parts])

    if data.groups is None:
        orders = (rng.permutation(n_rows) for _ in range(n_permutations))
        observed = _statistic(residuals * scores)
        draws = np.array([_statistic(residuals[:, order] * scores) for order in orders])
    else:
        units = units_of(data.groups[rows], n_rows)
        sums = np.array([np.bincount(units, products) for products in residuals * scores])
        signs = (rng.choice([-1.0, 1.0], sums.shape[1]) for _ in range(n_permutations))
        observed, draws = _statistic(sums), np.array([_statistic(sums * s) for s in signs])
    # Both residuals lie in the same smaller space, which a permuted one leaves.
    observed *= 1 - max(part.rank for part in parts) / n_rows
    pvalue = (1 + np.sum(draws >= observed)) / (1 + n_permutations)
    return PermutationResult(observed, float(pvalue), draws, n_rows)


def _clear(columns: np.ndarray, parameter: str, observed: Observed) -> _Cleared:
    model, table = observed.model, observed.table
    residuals, root = model.family.residuals(parameter, model.links(table), observed.y)
    random = model.random if parameter == MU else None
    working = np.divide(residuals, root, out=np.zeros(len(root)), where=root > 0)
    working += random.effects(table).sum(axis=0) if random else 0.0
    at = Linearised.least_squares(working[None], root**2, random and random.loadings(table))
    rows = np.ones(len(root), bool)
    others = find_confounders(
        [model.predictors[parameter]], table, rows, columns, len(root)
    ).columns
    others = np.vstack([rows, others])
    correction = Correction(at, [others], RIDGE * np.mean(root**2) * np.eye(len(others)))
    left = root * np.vstack([correction.cleared(column[None]) for column in columns])
    left[np.linalg.norm(left, axis=1) <= 1e-4 * np.linalg.norm(root)] = 0
    residuals = np.divide(correction.scores[0], root, out=np.zeros(len(root)), where=root > 0)
    return _Cleared(left, residuals, correction.rank)


def _statistic(products: np.ndarray) -> float:
    total = products.sum(axis=1)
    return float(total @ np.linalg.lstsq(products @ products.T, total, rcond=1e-10)[0])


def _tested_columns(
    bases: list[Basis], table: Table, is_tested: Callable[[str, tuple[str, ...]], bool]
) -> np.ndarray:
    columns = [np.empty((0, table.n_rows))]
    for basis in bases:
        mine = np.array(
            [is_tested(label, basis.features(j)) for j, label in enumerate(basis.labels)]
        )
        if mine.any():
            columns.append(basis.pruned(mine)[0].leading_columns(table, _TESTED_BENDS)[0])
    return np.vstack(columns)
