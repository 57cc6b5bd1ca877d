"""From an estimator's arguments and data to the problem that the engine solves."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from betaboost.data.table import Table
from betaboost.engine.problem import Additive, Problem
from betaboost.estimators.config import Config
from betaboost.estimators.doubts import find_doubts
from betaboost.estimators.reading import Data
from betaboost.families.base import BOUNDS, MU, PHI, Evidence, Family
from betaboost.families.links import LINKS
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


def prepare(config: Config, data: Data, family: Family | None = None) -> Prepared:
    """A resample is given the `family` of the whole table, so that both estimate one model."""
    kept = np.flatnonzero(data.weights)
    table = data.table if len(kept) == data.table.n_rows else data.table.take(kept)
    weights, are_counts = data.weights[kept], config.weight_kind == "counts"
    people = weights if are_counts else np.ones(len(kept))
    # Sampling weights are made to sum to Kish's effective sample size, whatever their scale was.
    unit = 1.0 if are_counts else float(np.average(weights, weights=weights / weights.max()))
    weights = weights / unit
    y = data.y[kept]
    points = config.family.points(y)
    groupings = data.random_terms and fit_groupings(data.random_terms, table, weights)
    random = Structure.of(groupings, table, weights, are_counts) if groupings else None
    _check_variation(points, data.title)
    forms = [family] if family else _forms(config, data, table, points, people)
    forms[0].check_informative(y, data.title)

    names = dict.fromkeys(name for form in forms for name in form.with_terms)
    terms = {name: data.terms[name] for name in names}
    balanced, smooth = config.learners == "balanced", config.effects == "smooth"
    catalogue = build_catalogue(terms, table, weights, balanced, smooth)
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
    if family is None:
        for message in find_doubts(catalogue, table, y, forms[best], data.title):
            warnings.warn(message, UserWarning, stacklevel=4)
    return Prepared(data, kept, table, y, people, unit, forms[best], catalogue, random, problem)


def _forms(
    config: Config, data: Data, table: Table, y: np.ndarray, people: np.ndarray
) -> list[Family]:
    lower, upper = float(people @ (y <= 0)), float(people @ (y >= 1))
    written = frozenset(bound for bound in BOUNDS if config.formulas[bound] is not None)
    for bound, n_rows in zip(BOUNDS, (lower, upper), strict=True):
        if bound in written and not n_rows:
            warnings.warn(
                f"{data.title} has no row on its {bound} bound, so {bound}_formula is not used. "
                "Check bounds=, or leave that formula out.",
                UserWarning,
                stacklevel=5,
            )
    n_forced = count_forced(data.terms[MU], table) if lower or upper else 0
    mixed = bool(data.random_terms)
    evidence = Evidence(config.scale, float(people.sum()), (lower, upper), n_forced, written, mixed)
    return [replace(form, link=config.link) for form in config.family.options(evidence)]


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
