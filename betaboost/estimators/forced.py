"""The forced coefficients of a fit, corrected for shrinkage and gaps, with their variances."""

from dataclasses import replace

import numpy as np

from betaboost.correction.confounders import RIDGE, find_confounders, informative_rows, standardise
from betaboost.correction.sampling import Sampling
from betaboost.correction.step import Correction, Linearised
from betaboost.engine.problem import Additive, Sample
from betaboost.engine.run import Run
from betaboost.estimators.preparation import Prepared
from betaboost.model.estimates import Estimates
from betaboost.model.fitted import FittedModel
from betaboost.terms.keys import key_name
from betaboost.terms.product import products

# A gain in log-likelihood per row, beyond chance, that one step cannot be trusted with.
_FAR = 0.05
_MOST_STEPS = 6


def estimate_forced(prepared: Prepared, run: Run, model: FittedModel) -> tuple[Estimates, ...]:
    """For each parameter with terms. If nothing is boosted, they include its intercept."""
    rows = np.ones(len(prepared.kept), bool)
    if model.filled and any(own.terms for own in prepared.catalogue.refitted.values()):
        rows = informative_rows(model.predictors.values(), prepared.table)
    fit = _Fit(prepared, model, run, rows)
    if rows.any() and not rows.all():
        fit = fit.refitted()
    return tuple(map(fit.estimates, model.predictors))


class _Fit:
    """A run's last state, on the rows that inform it."""

    def __init__(
        self,
        prepared: Prepared,
        model: FittedModel,
        run: Run,
        rows: np.ndarray,
        links: np.ndarray | None = None,
    ) -> None:
        """`links` are its predictors without random effects, if they are not the model's."""
        run.finish()
        self.prepared = prepared
        self.model = model
        self.run = run
        self.rows = rows
        self._links = links
        self.free, self.owners = run.states.free[run.slot], run.states.owners
        self.covariance = run.states.covariance[run.slot]
        self.places = {parameter.name: k for k, parameter in enumerate(model.family.parameters)}
        self.n_rows, self.is_boosted = int(prepared.people @ rows), model.n_parameters is None

    def estimates(self, name: str) -> Estimates:
        names, functionals, constants = self._coefficients(name)
        values, dfs = functionals @ self.free + constants, np.full(len(names), np.inf)
        variances = np.sum(functionals @ self.covariance * functionals, axis=1)
        # The engine leaves out a column that others determine.
        is_known = (variances > 0) & self.rows.any()
        sampling = self._sampling() if is_known.any() else None
        if sampling or self.is_boosted and is_known.any():
            values, variances, dfs = self._corrected(name, functionals, sampling)
            values += constants
        values, variances = np.where(is_known & (variances > 0), [values, variances], np.nan)
        return Estimates(
            names, values, variances, dfs, self.n_rows, int(self.prepared.people.sum())
        )

    def _coefficients(self, name: str) -> tuple[list[str], np.ndarray, np.ndarray]:
        """Their names, and each one in the user's units as a linear function of the free ones."""
        forced = self.prepared.catalogue.refitted[name]
        places = np.flatnonzero(self.owners == self.places[name])
        names = ["Intercept", *map(key_name, forced.keys)]
        functionals, constants = np.zeros((len(names), len(self.free))), np.zeros(len(names))
        functionals[range(len(names)), places[: len(names)]] = [1, *forced.scales[: len(names) - 1]]
        functionals[0, places[1:]] = -forced.averages * forced.scales
        constants[0] = -sum(
            t.average[0] for t in products(self.model.predictors[name].bases, "offset")
        )
        own = slice(int(self.is_boosted), None)
        return names[own], functionals[own], constants[own]

    def _sampling(self) -> Sampling | None:
        """`None` where the model's own variances hold: without groups or sampling weights."""
        data, people = self.prepared.data, self.prepared.people
        if not data.has_own_groups and np.ptp(self.prepared.problem.weights / people) < 1e-9:
            return None
        return Sampling.of(people, None if data.groups is None else data.groups[self.prepared.kept])

    def _corrected(
        self, name: str, functionals: np.ndarray, sampling: Sampling | None
    ) -> np.ndarray:
        """The values, variances and degrees of freedom."""
        fit, k, confounders = self, self.places[name], self._confounders(name)
        for _ in range(_MOST_STEPS):
            correction, places = fit._correction(k, confounders)
            chance = correction.rank / 2
            if correction.gain - chance < _FAR * self.n_rows or not len(confounders):
                break
            fit = fit.refitted(k, (correction.step[places < 0] @ confounders).clip(-3, 3))
        values = functionals @ fit.free
        functionals = functionals[:, places] * (places >= 0)
        values += functionals @ correction.step
        spent = min(correction.rank / self.n_rows, 0.9)
        if sampling:
            alphas = list(map(correction.representer, functionals))
            variances = [sampling.variance(np.sum(a * correction.scores, axis=0)) for a in alphas]
            dfs = [sampling.df(np.sum(a * correction.at.weigh(a), axis=0)) for a in alphas]
            return np.array([values, np.divide(variances, 1 - spent), dfs])
        if fit is self:  # The precision takes residuals at face value that these terms have shrunk.
            spent = min(sum(len(b.labels) for b in self.model.paths[0].in_model) / self.n_rows, 0.9)
        variances = np.sum(functionals @ correction.covariance * functionals, axis=1)
        inflation = max(1 / (1 - spent), np.exp(-self.model.precision_shift))
        return np.array([values, variances * inflation, np.full(len(values), np.inf)])

    def _confounders(self, name: str) -> np.ndarray:
        """Of this parameter's boosted terms, with zeros in rows that do not inform."""
        k, states, rows = self.places[name], self.run.states, self.rows
        # A rare bound holds less than its rows suggest.
        n_rows = min(self.n_rows, 4 * states.information[self.run.slot, states.pairs[k, k]].sum())
        forced = self.prepared.catalogue.refitted[name]
        exposures = standardise(forced.columns[: len(forced.keys), rows])
        predictors, table = [self.model.predictors[name]], self.prepared.table
        found = find_confounders(predictors, table, rows, exposures, n_rows, forced.terms).columns
        if rows.all():
            return found
        columns = np.zeros((len(found), len(rows)))
        columns[:, rows] = found
        return columns

    def _correction(self, k: int, confounders: np.ndarray) -> tuple[Correction, np.ndarray]:
        """With each coefficient's place among the free parameters, or -1 for a confounder."""
        states, objective, count = self.run.states, self.run.objective, len(self.places)
        estimated = self.covariance.diagonal() > 0
        estimated[:count] = [parameter.has_intercept for parameter in self.model.family.parameters]
        owned = [np.flatnonzero(estimated & (self.owners == m)) for m in range(count)]
        columns = [states.columns[(1 + own - count).clip(min=0)] for own in owned]
        columns[k] = np.vstack([columns[k], confounders])
        owned[k] = np.append(owned[k], np.full(len(confounders), -1))
        places, at = np.concatenate(owned), self._linearise()
        is_free = places >= 0
        prior = objective.prior_precision[np.ix_(places, places)] * np.outer(is_free, is_free)
        prior += np.diag(np.where(is_free, 1e-12, RIDGE * at.information[k, k].mean()))
        pull = objective.prior_precision @ (self.free - objective.prior_means)
        return Correction(at, columns, prior, pull[places] * is_free), places

    def _linearise(self) -> Linearised:
        prepared, run, pairs = self.prepared, self.run, self.run.states.pairs
        information = run.states.information[run.slot][pairs] * (pairs >= 0)[:, :, None]
        random, weights = self.model.random, prepared.problem.weights / prepared.people
        loadings = random and random.loadings(prepared.table, weights)
        return Linearised(
            run.states.scores[run.slot], information, loadings, run.effects.targets.tolist()
        )

    def refitted(self, k: int = 0, change: np.ndarray | float = 0.0) -> "_Fit":
        """The free parameters' maximum, with this added to the boosted terms of predictor `k`."""
        problem, count = self.prepared.problem, len(self.places)
        links = self._links
        if links is None:
            links = np.array(list(self.model.fixed_links(self.prepared.table).values()))
        offsets = links - _free_part(self.run, count)
        offsets[k] += change
        additives = {}
        for name, m in self.places.items():
            forced, sds = problem.predictors[m].forced, problem.predictors[m].forced_sds
            additives[name] = Additive(forced=forced, forced_sds=sds, offset=offsets[m])
        problem, training = replace(problem, additives=additives), self.rows.astype(np.int32)
        run = Run(problem, Sample.of(problem, training, 0 * training))
        return _Fit(self.prepared, self.model, run, self.rows, offsets + _free_part(run, count))


def _free_part(run: Run, n_predictors: int) -> np.ndarray:
    """What the intercepts and the forced terms add to each predictor."""
    free, owners = run.states.free[run.slot], run.states.owners
    forced = free[n_predictors:] * (owners[n_predictors:] == np.arange(n_predictors)[:, None])
    return free[:n_predictors, None] + forced @ run.states.columns[1:]
