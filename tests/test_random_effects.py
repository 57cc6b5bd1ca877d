"""Random intercepts and slopes, against glmmTMB and known truths."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit, logsumexp

from betaboost import BetaBoostLSS, BetaBoostRegressor, log_likelihood_score
from betaboost.correction.step import Linearised

REFERENCE = Path(__file__).parent / "reference"
FORMULA = "y ~ years + male + re(patient) + re(patient, years)"


def simulate(seed=0, patients=150, sds=(0.7, 0.3), phi_slope=0.0, inflated=False):
    rng, patient = np.random.default_rng(seed), np.arange(patients).repeat(6)
    years, male = np.tile(np.arange(6) / 3, patients), rng.integers(0, 2, patients)[patient]
    intercept, slope = rng.normal(0, sds, (patients, 2))[patient].T
    eta, phi = -0.6 + intercept + (0.4 + slope) * years + 0.5 * male, 40 * np.exp(phi_slope * years)
    y, chance = rng.beta(phi * expit(eta), phi * expit(-eta)), rng.random(len(eta))
    if inflated:
        y = np.select([chance < expit(-3 - 1.5 * eta), chance > expit(3 - 1.5 * eta)], [0, 1], y)
    frame = pd.DataFrame({"y": y, "patient": patient, "years": years, "male": male})
    return frame.assign(true_effect=intercept)


@pytest.fixture(scope="module")
def model():
    return BetaBoostRegressor(FORMULA).fit(simulate())


@pytest.mark.parametrize("estimator", [BetaBoostRegressor(), BetaBoostLSS(phi_formula="1")])
def test_long_boosting_matches_glmmtmb(estimator):
    visits = pd.read_csv(REFERENCE / "visits.csv")
    reference = json.loads((REFERENCE / "mixed_model.json").read_text())
    model = estimator.set_params(formula=FORMULA, bounds=(0, 70), n_estimators=2000).fit(visits)
    assert_allclose(model.coefficients(), list(reference["fixed"].values()), atol=0.02)
    sds = {"re(patient)": reference["sd_intercept"], "re(patient, years)": reference["sd_slope"]}
    assert model.random_effect_sd_ == pytest.approx(sds, rel=0.1)
    assert_allclose(model.predict_params(visits)["phi"], reference["phi"], rtol=0.1)


def test_known_patients_get_their_own_prediction(model):
    visits, effects = simulate(), model.random_effects_
    own = effects.loc[visits.patient].to_numpy()
    b0, years, male = model.coefficients()
    eta = b0 + own[:, 0] + (years + own[:, 1]) * visits.years + male * visits.male
    assert_allclose(model.predict(visits), expit(eta))
    assert_allclose(b0 + model.predict_terms(visits).sum(axis=1), eta)
    assert np.corrcoef(own[:, 0], visits.true_effect)[0, 1] > 0.9


@pytest.mark.filterwarnings("error")
def test_new_patients_get_the_populations_prediction_and_wider_intervals(model):
    known = simulate()[:30]
    new, (b0, years, male) = known.assign(patient=-1), model.coefficients()
    intercepts, slopes = model.random_effect_sd_.values()
    draws = stats.norm.ppf((np.arange(4000)[:, None] + 0.5) / 4000)
    effects = draws * np.hypot(intercepts, slopes * new.years).to_numpy()
    expected = expit(effects + (b0 + years * new.years + male * new.male).to_numpy()).mean(axis=0)
    assert_allclose(model.predict(new), expected, atol=1e-5)
    assert_allclose([*model.staged_predict(new)][-1], model.predict(new))
    assert (model.predict_distribution(new).std() > model.predict_distribution(known).std()).all()


def test_intervals_cover_known_and_new_patients():
    visits = simulate(patients=1200)
    withheld, known = visits.index % 6 == visits.patient % 6, visits.patient < 600
    model = BetaBoostRegressor(FORMULA, n_estimators=150).fit(visits[known & ~withheld])
    for fresh in (visits[known & withheld], visits[~known & withheld]):
        covered = fresh.y.between(*model.predict_distribution(fresh).interval(0.9))
        assert covered.mean() == pytest.approx(0.9, abs=0.035)


def test_stopping_keeps_patients_together_without_being_told(model):
    visits = simulate()
    told = BetaBoostRegressor(FORMULA).fit(visits, groups=visits.patient)
    assert_allclose(model.cv_risk_, told.cv_risk_)

    class Recorder:
        def split(self, X, y, groups):
            self.groups = groups
            yield np.flatnonzero(groups % 2), np.flatnonzero(groups % 2 == 0)

    splitter = Recorder()
    BetaBoostRegressor(FORMULA, cv=splitter).fit(visits)
    assert (splitter.groups == visits.patient).all()


def test_held_out_patients_are_scored_with_their_effects_integrated_out():
    visits, formula = simulate(sds=(0.7, 0)), "y ~ years + male + re(patient)"
    training, held_out = visits[:600], visits[600:]
    stopped = BetaBoostRegressor(formula, cv=[(training.index, held_out.index)], deselection=0)
    stop = stopped.fit(visits).n_estimators_
    fold = BetaBoostRegressor(formula, n_estimators=stop).fit(training)

    effects = np.linspace(-6, 6, 601)[:, None]
    eta = (
        logit(fold.predict_params(held_out).mu.to_numpy())
        + fold.random_effect_sd_["re(patient)"] * effects
    )
    rows = stats.beta.logpdf(held_out.y, fold.phi_ * expit(eta), fold.phi_ * expit(-eta))
    patients = rows.reshape(len(effects), -1, 6).sum(axis=2) + stats.norm.logpdf(effects)
    risk = -logsumexp(patients, axis=0, b=0.02).sum() / len(held_out)
    assert stopped.cv_risk_[stop] == pytest.approx(risk, abs=0.005)


def test_weights_equal_repeated_rows():
    visits = simulate(patients=60)
    weights = np.random.default_rng(0).integers(0, 3, len(visits)) * (visits.patient != 3)
    weighted = BetaBoostRegressor(FORMULA, n_estimators=60, weight_kind="counts")
    weighted.fit(visits, sample_weight=weights)
    repeated = BetaBoostRegressor(FORMULA, n_estimators=60)
    repeated.fit(visits.loc[visits.index.repeat(weights)])
    assert weighted.random_effect_sd_ == pytest.approx(repeated.random_effect_sd_, rel=1e-5)
    assert_allclose(weighted.predict_params(visits), repeated.predict_params(visits), rtol=1e-5)


def test_row_order_and_patient_names_do_not_matter():
    visits = simulate(patients=60)
    other = visits.sample(frac=1, random_state=0).assign(
        patient=lambda f: f.patient.map("p{}".format)
    )
    first, second = (BetaBoostRegressor(FORMULA, n_estimators=60).fit(v) for v in (visits, other))
    assert_allclose(first.predict(visits)[other.index], second.predict(other), rtol=1e-5)


@pytest.mark.parametrize("method", ["noncyclic", "cyclic"])
def test_the_precision_is_modelled_beside_random_effects(method):
    visits = simulate(patients=400, phi_slope=-0.6)
    model = BetaBoostLSS(FORMULA, method=method, n_estimators=600).fit(visits)
    assert_allclose(model.coefficients("phi"), [np.log(40), -0.6, 0], atol=0.15)
    assert_allclose(model.coefficients("mu"), [-0.6, 0.4, 0.5], atol=0.15)
    assert_allclose(list(model.random_effect_sd_.values()), [0.7, 0.3], rtol=0.15)


def test_mass_on_the_bounds_is_modelled_beside_random_effects():
    model = BetaBoostRegressor(FORMULA, boundary="inflated")
    model.fit(simulate(patients=400, inflated=True))
    assert_allclose(list(model.boundary_params_.values()), [3, 3, 1.5], rtol=0.15)
    assert_allclose([*model.random_effect_sd_.values(), model.phi_], [0.7, 0.3, 40], rtol=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_without_true_variance_the_fit_is_the_fixed_one(seed):
    visits, fresh = simulate(seed, sds=(0, 0)), simulate(seed + 10, sds=(0, 0))
    mixed = BetaBoostRegressor(FORMULA).fit(visits)
    fixed = BetaBoostRegressor("y ~ years + male").fit(visits)
    assert max(mixed.random_effect_sd_.values()) < 0.1
    assert_allclose(mixed.coefficients(), fixed.coefficients(), atol=0.02)
    assert log_likelihood_score(mixed, fresh) > log_likelihood_score(fixed, fresh) - 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_patient_level_covariate_is_selected_beside_visit_level_noise(seed):
    visits, rng = simulate(seed, patients=300).drop(columns="true_effect"), np.random.default_rng(9)
    noise = pd.DataFrame(rng.normal(size=(len(visits), 10))).add_prefix("noise")
    model = BetaBoostRegressor("y ~ . + re(patient) + re(patient, years)").fit(visits.join(noise))
    unshrunk = BetaBoostRegressor(FORMULA, n_estimators=500).fit(visits).coefficients()
    assert model.coefficients()["male"] > 0.7 * unshrunk["male"]
    assert model.coefficients()[noise.columns].abs().max() < 0.03
    assert "patient" not in model.coefficients()


@pytest.mark.parametrize("inflated", [False, True])
@pytest.mark.parametrize("sds", [(0.7, 0.3), (0, 0), (2.0, 0.05)])
@pytest.mark.parametrize("estimator", [BetaBoostRegressor, BetaBoostLSS])
def test_the_training_risk_never_rises(estimator, sds, inflated):
    visits = simulate(patients=60, sds=sds, inflated=inflated)
    risk = estimator(FORMULA, n_estimators=300).fit(visits).train_risk_
    assert np.diff(risk).max() <= (0.01 if inflated else 1e-8)  # It leaves out γ_slope's prior.
    assert risk[-1] < risk[0] - 1


def test_what_the_effects_leave_unexplained_is_a_solve_with_the_covariance(model, rng):
    visits, fitted = simulate()[:60], model.model_
    table, root, columns = fitted.table(visits), rng.uniform(1, 3, 60), rng.normal(size=(2, 60))
    z = root[:, None] * np.c_[np.ones(60), visits.years] * list(model.random_effect_sd_.values())
    covariance = np.eye(60) + z @ z.T * np.equal.outer(*[visits.patient.to_numpy()] * 2)
    expected = np.linalg.solve(covariance, columns.T).T
    at = Linearised(root[None], root[None, None] ** 2, fitted.random.loadings(table))
    assert_allclose([at.weigh(c[None] / root)[0] / root for c in columns], expected, atol=1e-10)
    assert_allclose(at.gram([columns / root]), expected @ columns.T)


def test_a_forced_fit_is_glmmtmbs_maximum():
    reference = json.loads((REFERENCE / "mixed_model.json").read_text())
    formula = "y ~ forced(years + male) + re(patient) + re(patient, years)"
    model = BetaBoostRegressor(formula, bounds=(0, 70)).fit(pd.read_csv(REFERENCE / "visits.csv"))
    assert_allclose(model.coefficients(), list(reference["fixed"].values()), atol=2e-4)
    assert model.phi_ == pytest.approx(reference["phi"], rel=1e-3)
