"""Correlated and nested random effects, simulation and forecasts."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import REFERENCE
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit, logit

from betaboost import (
    BetaBoostLSS,
    BetaBoostRegressor,
    average_effects,
    bootstrap_selection,
    permutation_test,
)
from betaboost.estimators import boosting

R = json.loads((REFERENCE / "multilevel.json").read_text())
NESTED = "y ~ forced(arm * t) + re(id, 1 + t) + re(site)"


@pytest.fixture
def d():
    """Simulated: five visits of 120 patients in 12 sites. `ends` is y with both bounds."""
    return pd.read_csv(REFERENCE / "sites.csv")


@pytest.fixture
def model(d):
    return BetaBoostRegressor(NESTED).fit(d)


@pytest.mark.parametrize(
    ("case", "formula"),
    [
        ("nested", NESTED),
        ("two_slopes", NESTED.replace("1 + t", "1 + t + dose")),
        ("ordered", NESTED.replace("y ~", "ends ~")),
    ],
)
def test_a_forced_fit_is_glmmtmbs(case, formula, d):
    model, r = BetaBoostRegressor(formula, boundary="ordered").fit(d), R[case]
    table = model.coefficient_table()
    assert_allclose(table.estimate, r["estimate"], atol=5e-4)
    assert_allclose(table.std_error, r["std_error"], rtol=0.03)
    assert model.aic_ == pytest.approx(r["aic"], abs=0.01)
    assert_allclose(list(model.random_effect_sd_.values()), r["sds"], rtol=3e-3)
    assert_allclose(model.random_effect_corr_.iloc[1:, 0], [*r["correlations"], 0], atol=3e-3)
    assert_allclose(model.random_effects_.iloc[0], r["first_patient"], atol=2e-3)
    assert model.random_effects("site").iloc[0, 0] == pytest.approx(r["first_site"], abs=2e-3)


def test_the_origin_and_unit_of_time_do_not_matter(d, model):
    years = d.assign(t=2000 + 12 * d.t)
    moved = BetaBoostRegressor(NESTED).fit(years)
    assert moved.log_likelihood_ == pytest.approx(model.log_likelihood_, abs=1e-3)
    assert_allclose(
        moved.predict_distribution(years).std(), model.predict_distribution(d).std(), 1e-3
    )
    assert moved.random_effect_corr_.iloc[0, 1] < -0.99


def test_identifiers_may_be_numbered_within_sites(d, model):
    within = d.assign(id=d.groupby("site").id.rank("dense"))
    twin = BetaBoostRegressor("y ~ forced(arm * t) + re(site/id, 1 + t)").fit(within)
    assert_allclose(pickle.loads(pickle.dumps(twin)).predict(within), model.predict(d), 1e-4)
    assert list(twin.random_effect_sd_) == ["re(site)", "re(site/id)", "re(site/id, t)"]
    assert list(twin.random_effect_corr_) == list(twin.random_effect_sd_)
    assert twin.random_effects("id").index.names == ["site", "id"]
    assert "120 groups of site/id in 12 groups of site" in twin.summary()
    assert "correlation with re(site/id)" in twin.summary() and "score()" in twin.summary()
    with pytest.raises(ValueError, match=r"re\(site/id\).*C\("):
        BetaBoostRegressor(NESTED).fit(within)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("re(id) + re(t)", "must be nested"),
        ("re(id) + re(site) + re(arm)", "two grouping columns at most"),
        ("re(id) + re(site, 1 + t)", "belong to the inner"),
        ("re(id) + re(id, 1 + t)", r"in two re\(\) terms"),
        ("re(id) + re(I(2 * id))", "the same groups"),
        ("re(id, 1 + t + I(2 * t))", "determines"),
        ("re(id, t + dose)", r"re\(id, 1 \+ t\)"),
    ],
)
def test_mistakes_are_explained(terms, message, d):
    with pytest.raises(ValueError, match=message):
        BetaBoostRegressor(f"y ~ t + {terms}").fit(d)


def posterior(model, rows):
    """The design of all effects and their covariance given these rows, by dense algebra."""
    sds = np.array(list(model.random_effect_sd_.values()))
    prior = model.random_effect_corr_.to_numpy() * np.outer(sds, sds)
    ids, sites = (pd.get_dummies(rows[name]).to_numpy(float) for name in ("id", "site"))
    z = np.hstack([ids, ids * rows.t.to_numpy()[:, None], sites])
    covariance = np.diag(np.full(z.shape[1], prior[2, 2]))
    covariance[:240, :240] = np.kron(prior[:2, :2], np.eye(120))
    eta = logit(model.predict_params(rows).mu.to_numpy())

    def log_density(eta):
        return stats.beta.logpdf(rows.y, model.phi_ * expit(eta), model.phi_ * expit(-eta))

    bends = (2 * log_density(eta) - log_density(eta + 1e-3) - log_density(eta - 1e-3)) / 1e-6
    return z, np.linalg.inv(np.linalg.inv(covariance) + z.T * bends @ z)


def test_what_is_uncertain_about_a_known_patient_includes_the_sites_share(d, model):
    z, covariance = posterior(model, d)
    spread = model.model_.random.spread(model.model_.table(d))
    assert_allclose(spread**2, np.sum(z @ covariance * z, axis=1), rtol=1e-3)


def test_a_population_prediction_needs_no_identifiers(d, model):
    everyone_new, in_known_sites = d.assign(id=-1, site=-1), d.assign(id=-1)
    assert_allclose(model.predict(d[["arm", "t"]]), model.predict(everyone_new))
    assert_allclose(model.predict(d[["arm", "t", "site"]]), model.predict(in_known_sites))
    by_site = pd.Series(model.predict(in_known_sites)).groupby(d.site).mean()
    assert by_site.corr(d.groupby("site").y.mean()) > 0.9
    assert_allclose(
        model.predict(in_known_sites), model.predict_distribution(in_known_sites).mean(), atol=1e-3
    )
    with pytest.raises(ValueError, match="no column 't'"):
        model.predict(d[["arm", "id"]])


def test_folds_resamples_and_robust_errors_keep_sites_whole(d, monkeypatch):
    seen, splits = [], boosting._splits
    monkeypatch.setattr(boosting, "_splits", lambda *a: seen.append(splits(*a)) or seen[-1])
    estimator = BetaBoostLSS("y ~ forced(arm) + t + re(id, 1 + t) + re(site)")
    study = bootstrap_selection(estimator, d, n_resamples=4, verbose=False)
    for counts in [study.in_bag(0), *(held_out for _, held_out in seen[0])]:
        assert pd.Series(counts).groupby(d.site).nunique().max() == 1
    assert not study.failures and study.coefficient_draws().t.between(0.1, 0.4).all()
    assert (study.oob_r2 < 0.2).all()  # Left-out patients are new, whatever their numbers.
    row = average_effects(estimator, d, None, "arm").iloc[0]
    assert (row.upper - row.estimate) / row.std_error >= stats.t.ppf(0.975, 11)
    assert permutation_test(estimator, d, None, "t").pvalue < 0.01


@pytest.mark.parametrize("estimator", [BetaBoostRegressor, BetaBoostLSS])
@pytest.mark.parametrize("boundary", ["auto", "inflated", "symmetric", "ordered", "squeeze"])
@pytest.mark.parametrize("resolution", [None, 0.05])
def test_every_family_finds_the_structure(estimator, boundary, resolution, d):
    d = d.assign(y=(20 * d.y).round() / 20 if resolution else d.ends, w=1 + d.site % 3)
    formula = "y ~ forced(arm) + t + dose + re(id, 1 + t) + re(site)"
    model = estimator(formula, boundary=boundary, resolution=resolution).fit(d, sample_weight="w")
    assert 0.3 < model.random_effect_sd_["re(id)"] < 1 and model.random_effect_corr_.iloc[0, 1] < 0
    assert 0.05 < model.coefficient_table().std_error["arm"] < 0.3
    new = d.assign(id=d.id + 1000)
    later, history = new[new.t > 1], new[new.t <= 1]
    errors = [
        np.std(model.predict_distribution(later, h).mean() - later.y) for h in (history, None)
    ]
    assert errors[0] < errors[1]


def test_simulated_studies_have_the_models_covariance(d, model):
    plan = pd.DataFrame({"site": [0, 0, 0, 1], "id": [0, 0, 1, 2], "t": [0, 2, 0, 0], "arm": 0})
    studies = model.simulate(plan, 10_000, random_state=0)
    (u, v, site), rho = model.random_effect_sd_.values(), model.random_effect_corr_.iloc[0, 1]
    expected = [site**2 + u**2 + 2 * rho * u * v, site**2, 0]
    assert_allclose(np.cov(logit(studies).T)[0, 1:], expected, atol=0.06)
    assert_allclose(studies.mean(axis=0), model.predict(plan[["arm", "t"]]), atol=0.008)
    assert_array_equal(model.simulate(plan, random_state=0), studies[0])
    with pytest.raises(ValueError, match="no column 'id'"):
        model.simulate(plan.drop(columns="id"))


@pytest.mark.parametrize("is_site_known", [False, True])
def test_a_forecast_is_the_posterior_predictive_distribution(is_site_known, d, model, rng):
    """By importance sampling. The second patient has no history, and learns through the site."""
    site = 3 if is_site_known else 99
    history = pd.DataFrame(
        {"id": 500, "site": site, "arm": 1, "t": [0, 0.5, 1], "y": [0.7, 0.8, 0.75]}
    )
    rows = pd.DataFrame(
        {"id": [500, 501, 0, 502], "site": [site, site, d.site[0], 98], "arm": 1, "t": 2.0}
    )
    forecast = pickle.loads(pickle.dumps(model)).predict_distribution(rows, history=history)

    sds = np.array(list(model.random_effect_sd_.values()))
    prior, centre = model.random_effect_corr_.to_numpy() * np.outer(sds, sds), np.zeros(3)
    if is_site_known:
        prior[2, 2] = posterior(model, d)[1][243, 243]
        centre[2] = model.random_effects("site").iloc[3, 0]
    own, other = rng.multivariate_normal(centre, prior, (2, 300_000))
    b = model.coefficients().to_numpy()

    def mu(t, u):
        return expit(b[0] + b[1] + (b[2] + b[3] + u[:, 1]) * t + u[:, 0] + own[:, 2])

    shapes = ((model.phi_ * mu(t, own), model.phi_ * (1 - mu(t, own))) for t in history.t)
    weights = np.prod(
        [stats.beta.pdf(y, *s) for y, s in zip(history.y, shapes, strict=True)], axis=0
    )
    for j, u in enumerate((own, other)):
        mean, square = (np.average(mu(2, u) ** k, weights=weights) for k in (1, 2))
        sd = np.sqrt(square - mean**2 + (mean - square) / (1 + model.phi_))
        assert_allclose([forecast.mean()[j], forecast.std()[j]], [mean, sd], atol=0.005)
    assert_allclose(forecast.std()[2:], model.predict_distribution(rows).std()[2:], rtol=1e-5)


def test_a_history_is_checked(d, model):
    new = d.assign(id=d.id + 1000)
    for history, message in [
        (d, "trained on"),
        (new.drop(columns="y"), "no column 'y'"),
        (new.to_numpy(), "frame"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict_distribution(new, history=history)
    with pytest.raises(ValueError, match=r"with re\(\)"):
        BetaBoostRegressor("y ~ t").fit(d).predict_distribution(new, history=new)
    without = (model.predict_distribution(new, history).mean() for history in (new[:0], None))
    assert_array_equal(*without)
    unnamed = BetaBoostRegressor(NESTED[3:]).fit(d.drop(columns="y"), d.y)
    assert_allclose(*(m.predict_distribution(new, new).mean() for m in (model, unnamed)))


@pytest.mark.parametrize("sds", [(0, 0, 0), (0.7, 0, 0.4), (0, 0.4, 0), (3, 1, 2)])
@pytest.mark.filterwarnings(
    "ignore:The standard deviation", "error::sklearn.exceptions.ConvergenceWarning"
)
def test_a_full_covariance_never_fits_worse_than_a_diagonal_one(sds, d, rng, draw):
    for _ in range(5):
        u, v, site = rng.normal(0, sds, (120, 3)).T
        d["y"] = draw((u[d.id] + v[d.id] * d.t + site[d.site]).clip(-6, 6), 50).clip(1e-9, 1 - 1e-9)
        formulas = (NESTED, NESTED.replace("re(id, 1 + t)", "re(id) + re(id, t)"))
        full, diagonal = (BetaBoostRegressor(f).fit(d).log_likelihood_ for f in formulas)
        assert full > diagonal - 0.01
