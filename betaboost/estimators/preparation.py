"""From an estimator's arguments and data to the problem that the engine solves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from betaboost.data.inputs import outcome_columns, read_groups, read_outcome, read_weights
from betaboost.data.scale import Scale
from betaboost.data.table import Table
from betaboost.data.variables import Variable
from betaboost.engine.problem import Problem, Settings
from betaboost.estimators.config import Config
from betaboost.families.beta import MU, PHI
from betaboost.formula.limits import check_forced_size
from betaboost.formula.parsing import parse
from betaboost.formula.terms import BOOSTED, RandomTerm, Term, columns_of, without_columns
from betaboost.random.grouping import RandomTerms, fit_random
from betaboost.terms.catalogue import Catalogue, build_catalogue


@dataclass(frozen=True)
class Data:
    """The checked input of a fit, with every row."""

    table: Table
    y: np.ndarray  # On the user's scale.
    title: str
    outcome: Variable | None
    weights: np.ndarray
    groups: np.ndarray | None  # As given, or else those of the random effects.
    terms: tuple[list[Term], list[Term]]
    random_terms: list[RandomTerm]

    def columns(self, *kinds: type[Term]) -> set[str]:
        return columns_of(self.terms[MU] + self.terms[PHI], *kinds)


@dataclass(frozen=True)
class Prepared:
    data: Data
    kept: np.ndarray  # Rows of positive weight. The others have no say, not even in the knots.
    table: Table  # Of those rows.
    scale: Scale
    catalogue: Catalogue
    random: RandomTerms | None
    problem: Problem


def read_data(config: Config, X: Any, y: Any, sample_weight: Any, groups: Any) -> Data:
    formula, phi_text = parse(config.formula), config.phi_formula
    phi_formula = parse(phi_text)
    outcome = formula.outcome or phi_formula.outcome
    if phi_formula.outcome not in (None, outcome):
        raise ValueError(
            "formula and phi_formula name different outcomes. Name it in formula only."
        )
    table = Table(X)
    values, title = read_outcome(y, outcome, table)
    leaks = outcome_columns(y, values, outcome, table)

    mean = formula.terms(table, leaks)
    random = _random(mean)
    if phi_text is None:
        precision: list[Term] = [term for term in mean if isinstance(term, BOOSTED)]
    else:
        grouping = {name for term in random for name in term.group.columns}
        precision = without_columns(phi_formula.terms(table, leaks), grouping)
    if _random(precision):
        raise ValueError(
            "Random effects belong to the mean. Move re() from phi_formula to formula."
        )

    codes = None if groups is None else read_groups(groups, table.n_rows)
    if codes is None and random:
        codes = random[0].group.categories(table).codes
    weights = read_weights(sample_weight, table.n_rows)
    return Data(table, values, title, outcome, weights, codes, (mean, precision), random)


def prepare(config: Config, data: Data) -> Prepared:
    kept = np.flatnonzero(data.weights)
    table = data.table if len(kept) == data.table.n_rows else data.table.take(kept)
    weights = data.weights[kept]
    scale = _scale(config, weights.sum())
    y = scale.squeeze(scale.to_unit(data.y, data.title)[kept])
    _check_variation(y, data.title)

    random = fit_random(data.random_terms, table, weights) if data.random_terms else None
    balanced = config.learners == "balanced"
    catalogue = build_catalogue(data.terms, table, weights, balanced, config.effects == "smooth")
    forced, offsets = [], np.zeros((2, len(kept)))
    for k in (MU, PHI):
        terms = catalogue.products(k, "forced")
        check_forced_size(sum(term.size for term in terms))
        columns = [term.standardised(table)[0] for term in terms]
        forced.append(np.concatenate([np.empty((0, len(kept))), *columns]))
        for term in catalogue.products(k, "offset"):
            offsets[k] += term.columns(table)[0] - term.average
    # mboost boosts its intercepts, unless nothing else is boosted or something else is refitted.
    free = [balanced or not len(catalogue.candidates[k]) or len(forced[k]) > 0 for k in (MU, PHI)]
    problem = Problem(
        y=y,
        weights=weights,
        design=catalogue.design,
        candidates=catalogue.candidates,
        forced=(forced[MU], forced[PHI]),
        offsets=offsets,
        grouping=random.grouping(table) if random else None,
        settings=_settings(config, (free[MU] or random is not None, free[PHI])),
    )
    return Prepared(data, kept, table, scale, catalogue, random, problem)


def _settings(config: Config, free_intercepts: tuple[bool, bool]) -> Settings:
    mu, phi = config.start_mu, config.start_phi
    mean_rate, precision_rate = np.broadcast_to(config.learning_rate, 2)
    return Settings(
        step=config.step,
        rates=(float(mean_rate), float(precision_rate)),
        cyclic=config.method == "cyclic",
        symmetric=config.boundary == "symmetric",
        start=(None if mu is None else logit(mu), None if phi is None else np.log(phi)),
        free_intercepts=free_intercepts,
        tune=config.safeguards,
    )


def _random(terms: list[Term]) -> list[RandomTerm]:
    return [term for term in terms if isinstance(term, RandomTerm)]


def _scale(config: Config, n: float) -> Scale:
    margin = 0.0
    if config.boundary == "squeeze":
        if n < 2:
            raise ValueError(
                f'boundary="squeeze" takes the sum of the weights, {n:g}, as the sample size, and '
                "needs at least 2. Scale sample_weight to a mean of 1."
            )
        margin = 0.5 / (n - 1)
    return Scale(float(config.bounds[0]), float(config.bounds[1]), config.n_steps, margin)


def _check_variation(y: np.ndarray, title: str) -> None:
    if len(y) == 1:
        raise ValueError("Cannot fit to 1 sample. Pass more rows with a positive weight.")
    if y.min() == y.max():
        raise ValueError(f"{title} is constant, so there is nothing to model. Check the column.")
    if not ((y > 0) & (y < 1)).any():
        raise ValueError(
            f"{title} lies on a bound in every row, so it is binary. Use a classifier, or check "
            "bounds=."
        )
