"""From a prepared problem to its final run: stopping, pairs and deselection."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from betaboost.engine.problem import Sample
from betaboost.engine.run import Run
from betaboost.engine.threads import count_threads
from betaboost.estimators.config import Config
from betaboost.estimators.interactions import Screen, offers_of_folds, with_pairs
from betaboost.estimators.preparation import Prepared
from betaboost.selection.cross_validation import CrossValidation, Stop
from betaboost.selection.deselection import deselect
from betaboost.selection.folds import Split, draws_folds, make_splits, split_people

Progress = Callable[[int], object]


class Boosted(NamedTuple):
    prepared: Prepared  # With any pairs that were found.
    run: Run
    threshold: float
    stop: Stop | None


def boost_to_stop(config: Config, prepared: Prepared, progress: Progress) -> Boosted:
    """The run on all rows."""
    stop, threshold, delay = None, config.threshold, 0
    first: int | list[int]
    if not isinstance(config.n_estimators, str):
        names = (parameter.name for parameter in prepared.family.parameters)
        first = [int(config.for_parameter(config.n_estimators, name)) for name in names]
        if config.interactions:
            pairs = Screen(prepared, config.interactions).pairs(
                Sample.whole(prepared.problem), first[0]
            )
            prepared = with_pairs(config, prepared, pairs)
    elif any(map(len, prepared.problem.candidates)):
        prepared, full, stop = _cross_validate(config, prepared, progress)
        first, threshold, delay = full.n_iterations, stop.threshold, stop.delay
    else:
        first, threshold = 0, None

    problem, n_jobs = prepared.problem, config.n_jobs
    sample, candidates = Sample.whole(problem), problem.candidates
    if threshold:
        run = Run(problem, sample, candidates, delay, keep_fits=False, n_jobs=n_jobs)
        run.advance(first, progress)
        candidates = deselect(run, run.n_iterations, prepared.catalogue.terms, threshold)
    run = Run(problem, sample, candidates, delay, n_jobs=n_jobs)
    run.advance(stop.n_iterations if stop else first, progress)
    return Boosted(prepared, run, threshold or 0.0, stop)


def _cross_validate(
    config: Config, prepared: Prepared, progress: Progress
) -> tuple[Prepared, Stop, Stop]:
    """The problem to fit, its stop with all candidates, and the stop to use."""

    def search(own: Prepared) -> CrossValidation:
        terms, cap = own.catalogue.terms, config.max_estimators
        return CrossValidation(own.problem, terms, cap, config.safeguards, progress)

    options = (splits := _splits(config, prepared), config.threshold, count_threads(config.n_jobs))
    full, stop = search(prepared).stops(*options)
    if not config.interactions:
        return prepared, full, stop

    screen, problem = Screen(prepared, config.interactions), prepared.problem
    settled = full.delay or full.n_iterations
    by_fold = [screen.pairs(Sample.of(problem, *split), settled) for split in splits]
    with_all = with_pairs(config, prepared, [term for own in by_fold for term in own])
    paired = search(with_all)
    paired_full, paired_stop = paired.stops(*options, offers_of_folds(with_all, by_fold))
    if not paired.beats_noise(stop.risk - paired_stop.risk):
        return prepared, full, stop
    pairs = screen.pairs(Sample.whole(problem), settled)
    return with_pairs(config, prepared, pairs), paired_full, paired_stop


def _splits(config: Config, prepared: Prepared) -> Sequence[Split]:
    data = prepared.data
    if config.weight_kind == "counts" and data.groups is None and draws_folds(config.cv):
        return split_people(config.cv, prepared.problem.weights, config.random_state)
    rows = (data.table.data, data.values, data.groups, prepared.kept)
    return make_splits(config.cv, *rows, config.random_state)
