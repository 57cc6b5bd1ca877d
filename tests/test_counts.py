"""outcome="counts": the beta-binomial, against glmmTMB, SciPy and known truths."""

import json
import pickle
import warnings

import mpmath
import numpy as np
import pandas as pd
import pytest
from conftest import REFERENCE
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import digamma, expit, logit
from sklearn.model_selection import GridSearchCV

import betaboost as bb
from betaboost import BetaBoostLSS, BetaBoostRegressor, plotting
from betaboost.data.scale import Scale
from betaboost.families.counts import BetaBinomial

GLMMTMB = json.loads((REFERENCE / "counts.json").read_text())
FAMILY = BetaBinomial(Scale(0, 1, None))


@pytest.fixture
def herds():
    return pd.read_csv(REFERENCE / "herds.csv")


def fit(frame, terms="forced(x + g)", **options):
    return BetaBoostRegressor(f"cases + size ~ {terms}", outcome="counts", **options).fit(frame)


def frozen(model, frame):
    mu, phi = model.predict_params(frame).to_numpy().T
    return stats.betabinom(frame["size"], mu * phi, (1 - mu) * phi)


@pytest.mark.parametrize("r", GLMMTMB.values(), ids=GLMMTMB)
def test_forced_fits_are_glmmtmbs(r, herds):
    options = {"outcome": "counts", "link": r["link"]}
    model = BetaBoostLSS("cases + size ~ " + r["formula"], r["phi_formula"], **options).fit(herds)
    assert model.log_likelihood_ == pytest.approx(r["log_likelihood"], abs=1e-3)
    assert_allclose(model.coefficient_table().estimate, r["estimate"], atol=1e-3)
    assert_allclose(model.coefficient_table().std_error, r["std_error"], rtol=0.04)


@pytest.mark.parametrize("phi", [1e-3, 2, 300, 1e11])
@pytest.mark.parametrize(("k", "n"), [(0, 1), (3, 7), (40, 40), (12, 10**7)])
def test_the_pass_is_accurate_at_any_precision(k, n, phi):
    def log_pmf(eta, zeta):
        a, b = (mpmath.exp(zeta) / (1 + mpmath.exp(side * eta)) for side in (-1, 1))
        return mpmath.log(mpmath.binomial(n, k) * mpmath.beta(a + k, b + n - k) / mpmath.beta(a, b))

    at = (-1.3, np.log(phi))
    likelihood = FAMILY.likelihood(np.array([[k, n]], float))
    rows = likelihood.evaluate(dict(zip(("mu", "phi"), at, strict=True)))
    with mpmath.workdps(60):
        expected = [float(mpmath.diff(log_pmf, at, order)) for order in ((0, 0), (1, 0), (0, 1))]
    found = [-rows.loss[0], rows.scores[0, 0], rows.scores[1, 0] + rows.penalty[0]]
    assert_allclose(found, expected, rtol=1e-8, atol=1e-7)


@pytest.mark.parametrize("n", [1, 2, 9, 60, 20_000])
@pytest.mark.parametrize(("mu", "phi"), [(0.3, 10), (0.02, 3), (0.9, 0.4), (0.2, 5000)])
def test_the_information_is_the_variance_of_the_scores(mu, phi, n):
    k, a, b = np.arange(n + 1), mu * phi, (1 - mu) * phi
    shared = digamma(phi) - digamma(phi + n)
    by_a, by_b = (s * (digamma(s + own) - digamma(s) + shared) for s, own in ((a, k), (b, n - k)))
    scores = np.array([(1 - mu) * by_a - mu * by_b, by_a + by_b])
    expected = (scores * stats.betabinom.pmf(k, n, a, b)) @ scores.T
    rows = FAMILY.likelihood(np.array([[0.0, n]])).evaluate({"mu": logit(mu), "phi": np.log(phi)})
    assert_allclose(rows.information[:, 0], expected[np.triu_indices(2)], rtol=0.03, atol=1e-9)


def test_the_distribution_is_scipys(herds):
    model = fit(herds)
    ours, theirs, k = model.predict_distribution(herds), frozen(model, herds), herds.cases
    assert_allclose(
        model.predict(herds.drop(columns=["size", "cases"])), ours.mean() / herds["size"]
    )
    assert_allclose([ours.mean(), ours.var()], theirs.stats())
    for at in (k, k + 0.5, -1, 50, [[0], [3]]):
        assert_allclose(ours.pmf(at), theirs.pmf(at), atol=1e-12)
        assert_allclose(ours.cdf(at), theirs.cdf(at), atol=1e-10)
    assert_allclose(ours.below(k), theirs.cdf(k - 1), atol=1e-10)
    assert_array_equal(ours.interval(0.8), theirs.interval(0.8))
    assert_array_equal(ours.ppf([[0], [1]]), [0 * k, herds["size"]])
    draws = ours.rvs(300, random_state=0)
    assert np.mean((draws - ours.mean()) ** 2 / ours.var()) == pytest.approx(1, abs=0.02)
    assert bb.log_likelihood_score(model, herds) == pytest.approx(theirs.logpmf(k).mean())


def test_random_effects_are_integrated_out(herds):
    model, new = fit(herds, "forced(x) + re(herd)"), herds[:5].assign(herd=-1, size=30)
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    eta = logit(model.predict_params(new).mu.to_numpy())
    mu = expit(eta + model.random_effect_sd_["re(herd)"] * nodes[:, None, None])
    k = np.arange(31)[:, None]
    pmf = np.average(stats.betabinom.pmf(k, 30, mu * model.phi_, (1 - mu) * model.phi_), 0, weights)
    ours = model.predict_distribution(new)
    assert_allclose([ours.pmf(k), ours.cdf(k)], [pmf, pmf.cumsum(0)], atol=1e-7)
    assert_allclose(ours.var(), np.sum(pmf * (k - ours.mean()) ** 2, axis=0), rtol=1e-6)
    history = new.assign(cases=28)
    assert (model.predict_distribution(new, history).mean() > ours.mean() + 5).all()
    studies = model.simulate(herds, 200, random_state=0)
    assert (studies <= herds[["size"]].T.to_numpy()).all()
    assert studies.mean() == pytest.approx(herds.cases.mean(), rel=0.08)


@pytest.mark.parametrize("most", [3, 60, 10**7])
@pytest.mark.parametrize("terms", ["forced(x)", "x + z"])
def test_counts_without_overdispersion_reach_the_binomial(terms, most, rng):
    d = pd.DataFrame({"x": rng.normal(size=1500), "z": rng.normal(size=1500)})
    d["size"], chance = rng.integers(1, most, 1500), expit(-1 + 0.6 * d.x)
    for cases in (rng.binomial(d["size"], chance), (d["size"] * chance + rng.random(1500)) // 1):
        with warnings.catch_warnings(action="error"):
            model = fit(d.assign(cases=cases), terms)
        assert model.coefficients()["x"] == pytest.approx(0.6, abs=0.13)
        binomial = stats.binom.logpmf(cases, d["size"], model.predict(d)).sum()
        assert model.log_likelihood_ > binomial - 0.01


def test_rows_without_trials_are_left_out(herds):
    padded = pd.concat([herds, herds[:40].assign(cases=0, size=0, x=3.0)], ignore_index=True)
    model, same = fit(padded, "x + g"), fit(herds, "x + g")
    assert_allclose(model.coefficients(), same.coefficients())
    for score in (bb.crps_score, bb.pseudo_r2, bb.log_likelihood_score):
        assert score(model, padded) == pytest.approx(score(same, herds))
    assert bb.permutation_test(model, padded, None, "x").n_rows == len(herds)
    assert model.predict_distribution(padded).pmf(0)[-1] == pytest.approx(1)


def test_the_crps_is_that_of_the_share(herds):
    model = fit(herds)
    for d, tolerance in (
        (herds, 1e-9),
        (herds[:30].eval("size = 20 * size\ncases = 20 * cases"), 0.01),
    ):
        k = np.arange(d["size"].max())[:, None]
        cdf = frozen(model, d).pmf(k).cumsum(axis=0)
        sums = np.sum((cdf - (d.cases.to_numpy() <= k)) ** 2, axis=0) / d["size"]
        assert bb.crps_score(model, d) == pytest.approx(-sums.mean(), rel=tolerance)


def test_y_may_be_a_frame_or_an_array(herds):
    written, y = fit(herds, ". - herd"), herds[["cases", "size"]]
    framed = BetaBoostRegressor(". - herd", outcome="counts").fit(herds, y)
    bare = BetaBoostRegressor(outcome="counts").fit(herds[["x", "g"]], y.to_numpy())
    expected = written.predict_distribution(herds).mean()
    assert list(framed.coefficients().index) == ["Intercept", "x", "g"]
    assert_allclose(pickle.loads(pickle.dumps(framed)).predict_distribution(herds).mean(), expected)
    assert_allclose(bare.predict_distribution(herds.assign(trials=y["size"])).mean(), expected)
    with pytest.raises(ValueError, match="needs each row's trials.*'trials'"):
        bare.predict_distribution(herds)
    search = GridSearchCV(bare, {"n_estimators": [0, 30]}).fit(herds[["x", "g"]], y)
    assert search.best_params_ == {"n_estimators": 30}


def test_the_trials_may_be_a_term_but_the_successes_never_leak(herds):
    assert "log(size)" in fit(herds, "forced(log(size))").coefficient_table().index
    with pytest.raises(ValueError, match="'cases' is the outcome"):
        fit(herds, "cases")
    with pytest.warns(UserWarning, match="'share' equals the outcome"):
        assert "share" not in fit(herds.eval("share = cases / size"), ".").selected_["mu"]


def test_effects_resamples_and_figures(herds):
    alike, shares = herds.assign(size=40), herds.cases / herds["size"]
    sides = {"mean": herds.cases / 40, "lower": herds.cases == 0, 0.25: herds.cases >= 10}
    for quantity, values in sides.items():
        table = bb.average_effects(fit(alike, "forced(g)"), alike, None, "g", quantity=quantity)
        effect = table.estimate.item()
        assert effect == pytest.approx(values.groupby(herds.g).mean().diff()[1], abs=1e-4)
    boosted = BetaBoostLSS("cases + size ~ x + g + re(herd)", outcome="counts")
    study = bb.bootstrap_selection(boosted, herds, n_resamples=3, verbose=False)
    assert study.selection_rates.loc["x", "mu"] == 1 and study.oob_r2.notna().all()
    selector = bb.StabilitySelector(boosted, q=1, cutoff=0.7, n_pairs=3).fit(herds)
    assert list(selector.get_feature_names_out()) == ["x"]

    model = fit(herds)
    residuals = plotting.ResidualDisplay.from_estimator(model, herds).residuals
    assert stats.kstest(residuals, "norm").pvalue > 0.05
    bars = plotting.RootogramDisplay.from_estimator(model, herds).shares
    assert bars.index.name == "cases / size"
    assert_allclose(bars.iloc[0, :2], [np.mean(shares == 0), frozen(model, herds).pmf(0).mean()])
    check = plotting.PredictiveCheckDisplay.from_estimator(model, herds, cuts=[0.25]).shares
    assert check.observed.iloc[0] == pytest.approx(np.mean(shares <= 0.25))
    assert check.lower.iloc[0] < check.observed.iloc[0] < check.upper.iloc[0]


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        (99, r"more successes than trials in 2 of 320 rows \(at positions 4, 7\).*total second"),
        (0.5, r"fractional or negative in 2 of 320 rows \(at positions 4, 7\).*whole numbers"),
        (-1, "fractional or negative"),
        (np.nan, r"missing \(NaN\) in 2 of 320 rows \(at positions 4, 7\)"),
    ],
)
def test_bad_counts_are_named(cases, message, herds):
    with pytest.raises(ValueError, match=message):
        fit(herds.assign(cases=herds.cases.mask(herds.index.isin([4, 7]), cases)))


def test_mistakes_are_explained(herds):
    with pytest.raises(ValueError, match="has 1 column, but needs two: successes and trials"):
        BetaBoostRegressor("cases ~ x", outcome="counts").fit(herds)
    with pytest.raises(ValueError, match="binary"):
        fit(herds.assign(size=1, cases=herds.g), "x")
    for name, value in {"bounds": (0, 100), "resolution": 1, "boundary": "squeeze"}.items():
        with pytest.raises(ValueError, match=f"{name} has no meaning"):
            fit(herds, **{name: value})
    with pytest.raises(ValueError, match="'size' is fractional or negative"):
        fit(herds).predict_distribution(herds.assign(size=np.nan))
