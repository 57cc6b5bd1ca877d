"""From an estimator's arguments and data to the problem that the engine solves."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from betaboost.data.table import Table
from betaboost.engine.problem import Additive, Problem
from betaboost.estimators.config import Config
from betaboost.estimators.doubts import doubts_of_outcome, doubts_of_terms
from betaboost.estimators.reading import Data
from betaboost.families.base import BOUNDS, MU, PHI, Evidence, Family
from betaboost.families.links import LINKS
from betaboost.formula.terms import Term, random_terms
from betaboost.random.grouping import fit_groupings
from betaboost.random.structure import Structure
from betaboost.selection.forms import best_form
from betaboost.terms.catalogue import Catalogue, build_catalogue, count_forced
from betaboost.terms.product import products

_GAP_SD = 1.0  # A prior for the coefficients of incomplete rows, of which there may be very few.


@dataclass(frozen=True)
class Prepared:
    data: Data
    kept: np.ndarray  # Rows of positive weight. The others have no say, not even in the knots.
    table: Table  # Of those rows, as is the next.
    y: np.ndarray
    people: np.ndarray  # How many each row stands for.
    weight_unit: float  # The user's weight for each of the problem's.
    family: Family
    catalogue: Catalogue
    random: Structure | None
    problem: Problem


def prepare(
    config: Config, data: Data, family: Family | None = None, catalogue: Catalogue | None = None
) -> Prepared:
    """A resample is given the `family` of the whole table, so that both estimate one model.

    A `catalogue` of the same rows and terms spares building it again.
    """
    kept = np.flatnonzero(data.weights)
    table = data.table if len(kept) == data.table.n_rows else data.table.take(kept)
    weights, are_counts = data.weights[kept], config.weight_kind == "counts"
    people = weights if are_counts else np.ones(len(kept))
    # Sampling weights are made to sum to Kish's effective sample size, whatever their scale was.
    unit = 1.0 if are_counts else float(np.average(weights, weights=weights / weights.max()))
    weights = weights / unit
    y = data.y[kept]
    points = config.family.points(y)
    random = None
    if mixed := random_terms(data.terms[MU]):
        random = Structure.of(fit_groupings(mixed, table, weights), table, weights, are_counts)
    _check_variation(points, data.title)
    forms = [family] if family else _suitable_forms(config, data, table, points, people)
    if not forms[0].is_graded(y):
        raise ValueError(
            f"{data.title} lies on a bound, or in one of two classes, in every row, so it is "
            "binary. Use a classifier, or check bounds=."
        )

    names = dict.fromkeys(name for form in forms for name in form.with_terms)
    catalogue = catalogue or catalogue_of(config, {k: data.terms[k] for k in names}, table, weights)
    targets = [form.target(y, people, config.safeguards) for form in forms]
    problem = Problem(
        targets[0],
        weights,
        catalogue.design,
        {name: _additive(config, name, catalogue, table, random is not None) for name in names},
        random,
        config.step,
        config.method == "cyclic",
        # A leap could carry a monotone learner's slope past zero.
        config.guarded and config.method != "cyclic" and not catalogue.design.lines["sign"].any(),
    )
    best = best_form(problem, targets)
    problem = replace(problem, target=targets[best])
    if family is None and not table.quiet:
        for message in (
            *doubts_of_terms(catalogue, table, forms[best].with_terms),
            *doubts_of_outcome(catalogue, table, y, forms[best], data.title),
        ):
            warnings.warn(message, UserWarning, stacklevel=4)
    return Prepared(data, kept, table, y, people, unit, forms[best], catalogue, random, problem)


def catalogue_of(
    config: Config, terms: Mapping[str, list[Term]], table: Table, weights: np.ndarray
) -> Catalogue:
    balanced, smooth = config.learners == "balanced", config.effects == "smooth"
    return build_catalogue(terms, table, weights, balanced, smooth)


def forms_of(
    config: Config, mean: list[Term], table: Table, n_rows: float, on_bounds: tuple[float, float]
) -> list[Family]:
    written = frozenset(bound for bound in BOUNDS if config.formulas[bound] is not None)
    n_forced = count_forced(mean, table) if any(on_bounds) else 0
    evidence = Evidence(
        config.scale, n_rows, on_bounds, n_forced, written, bool(random_terms(mean))
    )
    return [replace(form, link=config.link) for form in config.family.options(evidence)]


def _suitable_forms(
    config: Config, data: Data, table: Table, y: np.ndarray, people: np.ndarray
) -> list[Family]:
    lower, upper = float(people @ (y <= 0)), float(people @ (y >= 1))
    for bound, n_rows in zip(BOUNDS, (lower, upper), strict=True):
        if config.formulas[bound] is not None and not n_rows and not table.quiet:
            warnings.warn(
                f"{data.title} has no row on its {bound} bound, so {bound}_formula is not used. "
                "Check bounds=, or leave that formula out.",
                UserWarning,
                stacklevel=5,
            )
    return forms_of(config, data.terms[MU], table, float(people.sum()), (lower, upper))


def _additive(
    config: Config, name: str, catalogue: Catalogue, table: Table, mixed: bool
) -> Additive:
    candidates, (terms, forced, _, _) = catalogue.candidates[name], catalogue.refitted[name]
    offsets = (
        term.columns(table)[0] - term.average for term in products(catalogue.bases[name], "offset")
    )
    starts: Mapping[str, float | None] = {
        MU: None
        if config.start_mu is None
        else float(LINKS[config.link].of_mean(np.array(config.start_mu))),
        PHI: None if config.start_phi is None else np.log(config.start_phi),
    }
    # mboost boosts an intercept, unless nothing else is boosted or something else is refitted.
    boosts_intercept = config.learners == "mboost" and len(candidates) and not len(forced)
    return Additive(
        candidates,
        forced,
        [_GAP_SD if term.role == "gaps" else np.inf for term in terms for _ in range(term.size)],
        sum(offsets),
        rate=config.rate(name),
        start=starts.get(name),
        refits_intercept=not boosts_intercept or (mixed and name == MU),
    )


def _check_variation(y: np.ndarray, title: str) -> None:
    if len(y) == 1:
        raise ValueError("Cannot fit to 1 sample. Pass more rows with a positive weight.")
    if y.min() == y.max():
        raise ValueError(f"{title} is constant, so there is nothing to model. Check the column.")
