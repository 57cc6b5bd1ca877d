"""The engine's updates, translated into coefficients in the user's units."""

import numpy as np

from betaboost.engine.leaps import credited_gains, spell_out
from betaboost.engine.run import Run
from betaboost.model.predictor import Predictor
from betaboost.terms.basis import Basis, first_coefficients, first_terms
from betaboost.terms.catalogue import Catalogue
from betaboost.terms.product import products


def read_paths(catalogue: Catalogue, run: Run) -> dict[str, Predictor]:
    """One for each of the likelihood's parameters."""
    return {
        parameter.name: _read_path(
            catalogue, run, k, catalogue.bases[parameter.name] if parameter.has_terms else []
        )
        for k, parameter in enumerate(run.problem.target.likelihood.parameters)
    }


def _read_path(catalogue: Catalogue, run: Run, k: int, bases: list[Basis]) -> Predictor:
    updates, ends = run.updates, run.ends
    if not bases:
        return Predictor.of_intercepts(updates.free[ends, k], int(np.sum(updates.predictors == k)))
    first_slot = dict(zip(bases, first_coefficients(bases), strict=False))
    *firsts, n_terms = first_terms(bases)
    first_term = dict(zip(bases, firsts, strict=True))
    iteration_of = ends.searchsorted(np.arange(len(updates.learners)))
    gains = credited_gains(updates, ends[-1])
    risk_reductions, update_counts = np.zeros(n_terms), np.zeros(n_terms, int)
    constants = np.diff(updates.free[:, k], prepend=0.0)
    entries = [(np.empty(0, int), np.empty(0, int), np.empty(0))]

    def record(basis: Basis, slot: int, rows: np.ndarray, changes: np.ndarray) -> None:
        """These updates changed the basis's coefficients from `slot` on."""
        constants[rows] += changes @ basis.intercept_shift()[slot : slot + changes.shape[1]]
        which, slots = np.nonzero(changes)
        entries.append(
            (iteration_of[rows[which]], first_slot[basis] + slot + slots, changes[which, slots])
        )

    moves, learners, fits = spell_out(updates, k)
    for learner in np.unique(learners).tolist():
        rows = moves[learners == learner]
        constant, changes = _unscale(catalogue, learner, fits[learners == learner])
        constants[rows] += constant
        basis, term = catalogue.term_of(learner)
        if basis is not None:
            record(basis, term, rows, changes)
            risk_reductions[first_term[basis] + term] += gains[rows].sum()
            update_counts[first_term[basis] + term] += np.sum(updates.learners[rows] == learner)

    terms, _, scales, _ = catalogue.refitted[run.problem.target.likelihood.parameters[k].name]
    if terms:
        path = updates.free[:, np.flatnonzero(run.states.owners == k)[1:]] * scales
        steps = np.diff(path, axis=0, prepend=0.0)
        for forced, start in zip(terms, first_coefficients(terms), strict=False):
            record(forced, 0, np.arange(len(path)), steps[:, start : start + forced.size])
    for offset in products(bases, "offset"):
        record(offset, 0, np.zeros(1, int), np.ones((1, 1)))

    iterations, slots, changes = map(np.concatenate, zip(*entries, strict=True))
    order = iterations.argsort(kind="stable")
    return Predictor(
        bases=bases,
        intercepts=constants.cumsum()[ends],
        iterations=iterations[order].astype(np.int32),
        slots=slots[order].astype(np.int32),
        changes=changes[order],
        risk_reductions=risk_reductions.clip(min=0),
        update_counts=update_counts,
        n_updates=int(np.sum(updates.predictors == k)),
    )


def _unscale(catalogue: Catalogue, learner: int, fits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The constant and the term's coefficients of each of one learner's fits."""
    design, constants = catalogue.design, fits[:, 0]
    _, transform, first = catalogue.origins[catalogue.origin_of[learner]]
    if learner < len(design.lines):
        line = design.lines[learner]
        changes = fits[:, 1:2] * line["scale"]
        constants = constants - changes[:, 0] * line["centre"]
        transform = None if transform is None else transform[learner - first, None]
    else:
        changes = fits[:, 1 : 1 + design.blocks[learner - len(design.lines)]["size"]]
    return constants, changes if transform is None else changes @ transform
