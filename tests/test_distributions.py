"""`predict_distribution` for every family, against SciPy and against its own draws."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from scipy.special import expit, logit

from betaboost import BetaBoostLSS, BetaBoostRegressor, crps_score

LOWER, UPPER = -5.0, 15.0
WIDTH, ROWS, DRAWS = UPPER - LOWER, 600, 40_000
SCORES = np.arange(LOWER, UPPER + 0.5, 1.0)
# The bounds with mass in the data, and the estimator's options.
FAMILIES = {
    "plain": ((), {}),
    "inflated": ((0, 1), {}),
    "lower only": ((0,), {}),
    "tied": ((0, 1), {"boundary": "inflated"}),
    "ordered": ((0, 1), {"boundary": "ordered"}),
    "symmetric": ((0, 1), {"boundary": "symmetric"}),
    "squeeze": ((0, 1), {"boundary": "squeeze"}),
    "discrete": ((), {"resolution": 1}),
    "discrete inflated": ((0, 1), {"resolution": 1}),
    "discrete upper only": ((1,), {"resolution": 1}),
    "discrete squeeze": ((0, 1), {"resolution": 1, "boundary": "squeeze"}),
    "mixed": ((), {"formula": "x + re(patient)"}),
    "mixed inflated": ((0, 1), {"formula": "x + re(patient)"}),
    "mixed squeeze": ((0, 1), {"formula": "x + re(patient)", "boundary": "squeeze"}),
    "mixed discrete": ((0, 1), {"formula": "x + re(patient)", "resolution": 1}),
}
DISCRETE = [name for name in FAMILIES if "discrete" in name]
CONTINUOUS = [name for name in FAMILIES if name not in DISCRETE]
NEW = pd.DataFrame({"x": [-2.0, 0.0, 0.5, 2.5], "patient": [0, 1, 1000, 1001]})


def simulate(family):
    rng, (bounds, options) = np.random.default_rng(0), FAMILIES[family]
    X = pd.DataFrame({"x": rng.normal(size=ROWS), "patient": np.arange(ROWS) // 6})
    eta = 0.7 * X.x.to_numpy() + ("mixed" in family) * rng.normal(0, 0.6, ROWS)[X.patient]
    y, chance = rng.beta(12 * expit(eta), 12 * expit(-eta)), rng.random(ROWS)
    if "resolution" in options:
        y = np.round(WIDTH * y).clip(1, WIDTH - 1) / WIDTH
    y[(chance < expit(-2.5 - eta)) & (0 in bounds)] = 0
    y[(chance > expit(2.5 - eta)) & (1 in bounds)] = 1
    return X, LOWER + WIDTH * y


@pytest.fixture(scope="module")
def models():
    options = {"formula": "x", "bounds": (LOWER, UPPER), "n_estimators": 150}
    return {k: BetaBoostLSS(**options | v[1]).fit(*simulate(k)) for k, v in FAMILIES.items()}


def scipy_parts(model):
    """The mass on each bound, and the beta part on the user's scale."""
    params = model.predict_params(NEW).reindex(columns=["mu", "phi", "p_lower", "p_upper"])
    mu, phi, lower, upper = params.fillna(0).to_numpy().T
    lower, upper = np.array([lower, upper]) * np.c_[list(model.model_.family.has_mass)]
    margin = WIDTH * 0.5 / (ROWS - 1) * (model.boundary == "squeeze")
    return lower, upper, stats.beta(mu * phi, (1 - mu) * phi, LOWER - margin, WIDTH + 2 * margin)


@pytest.mark.parametrize("family", [name for name in CONTINUOUS if "mixed" not in name])
def test_continuous_families_match_scipy(models, family):
    ours = models[family].predict_distribution(NEW)
    lower, upper, beta = scipy_parts(models[family])
    inside, y = 1 - lower - upper, np.linspace(LOWER + 0.01, UPPER - 0.01, 9)[:, None]
    assert_allclose(ours.cdf(y), lower + inside * beta.cdf(y), rtol=1e-9)
    assert_allclose(ours.logpdf(y), np.log(inside) + beta.logpdf(y), rtol=1e-9)
    assert_allclose(ours.pdf(y), inside * beta.pdf(y), rtol=1e-9)
    q = np.array([0, 0.001, 0.05, 0.5, 0.95, 1])[:, None]
    quantiles = beta.ppf(((q - lower) / inside).clip(0, 1)).clip(LOWER, UPPER)
    assert_allclose(ours.ppf(q), quantiles, atol=1e-8)
    assert_allclose(ours.interval(0.9), quantiles[[2, 4]], atol=1e-8)
    mean = lower * LOWER + upper * UPPER + inside * beta.mean()
    square = lower * LOWER**2 + upper * UPPER**2 + inside * (beta.var() + beta.mean() ** 2)
    assert_allclose(ours.mean(), mean)
    assert_allclose(ours.mean(), models[family].predict(NEW))
    assert_allclose(ours.std(), np.sqrt(square - mean**2))


def test_on_a_bound_pdf_is_the_mass(models):
    ours = models["inflated"].predict_distribution(NEW)
    lower, upper, _ = scipy_parts(models["inflated"])
    assert_allclose(ours.pdf([[LOWER], [UPPER]]), [lower, upper])
    assert_allclose(ours.cdf(LOWER), lower)


@pytest.mark.parametrize("family", [name for name in DISCRETE if "mixed" not in name])
def test_pmf_is_the_beta_mass_that_rounds_to_each_score(models, family):
    lower, upper, beta = scipy_parts(models[family])
    scores = SCORES[int(lower.any()) : len(SCORES) - int(upper.any())]
    edges = np.concatenate([[-np.inf], scores[1:] - 0.5, [np.inf]])
    expected = np.diff(beta.cdf(edges[:, None]), axis=0) * (1 - lower - upper)
    pmf = models[family].predict_distribution(NEW).pmf(scores[:, None])
    assert_allclose(pmf, expected, atol=1e-12)


@pytest.mark.parametrize("family", DISCRETE)
def test_discrete_methods_agree_with_a_pmf_that_sums_to_one(models, family):
    ours, scores = models[family].predict_distribution(NEW), SCORES[:, None]
    pmf = ours.pmf(scores)
    assert_allclose(pmf.sum(axis=0), 1)
    assert_allclose(ours.logpdf(scores), np.log(pmf))
    assert not ours.pmf([[LOWER - 1], [0.5], [UPPER + 1]]).any()
    for offset in (0, 0.9):
        assert_allclose(ours.cdf(scores + offset), pmf.cumsum(axis=0), atol=1e-12)
    assert_allclose(ours.mean(), SCORES @ pmf)
    assert_allclose(ours.var(), SCORES**2 @ pmf - (SCORES @ pmf) ** 2)
    for q in (0.001, 0.05, 0.5, 0.95, 0.999):
        assert_array_equal(ours.ppf(q), SCORES[(pmf.cumsum(axis=0) < q).sum(axis=0)])
    assert np.isin(ours.rvs(200, random_state=0), SCORES).all()


@pytest.mark.parametrize("family", DISCRETE)
def test_the_quantile_of_a_scores_own_level_is_that_score(models, family):
    ours, scores = models[family].predict_distribution(NEW[1:3]), SCORES[2:-2, None]
    assert_array_equal(ours.ppf(ours.cdf(scores)), scores.repeat(2, axis=1))


@pytest.mark.parametrize("family", FAMILIES)
def test_draws_follow_the_distribution(models, family):
    ours = models[family].predict_distribution(NEW)
    draws = ours.rvs(DRAWS, random_state=0)
    assert draws.shape == (DRAWS, len(ours)) and draws.min() >= LOWER and draws.max() <= UPPER
    assert_allclose(draws.mean(axis=0), ours.mean(), atol=0.1)
    assert_allclose(draws.std(axis=0), ours.std(), rtol=0.03)
    for y in SCORES[::4]:
        assert_allclose((draws <= y).mean(axis=0), ours.cdf(y), atol=0.01)
    for q in (0.05, 0.5, 0.95):
        assert ((draws < ours.ppf(q)).mean(axis=0) <= q + 0.01).all()
        assert ((draws <= ours.ppf(q)).mean(axis=0) >= q - 0.01).all()
    assert_array_equal(ours.rvs(random_state=1), ours.rvs(random_state=1))


@pytest.mark.parametrize("family", FAMILIES)
def test_quantile_residuals_of_its_own_draws_are_standard_normal(models, family):
    ours = models[family].predict_distribution(NEW)
    residuals = ours.quantile_residuals(ours.rvs(1000, random_state=1))
    assert stats.kstest(residuals.ravel(), "norm").statistic < 0.03


@pytest.mark.parametrize("family", ["plain", "inflated", "discrete inflated"])
def test_quantile_residuals_tell_a_right_model_from_a_wrong_one(models, family):
    X, y = simulate(family)
    right, wrong = (models[family].predict_distribution(x) for x in (X, X.assign(x=-X.x)))
    assert stats.kstest(right.quantile_residuals(y), "norm").pvalue > 0.01
    assert stats.kstest(wrong.quantile_residuals(y), "norm").pvalue < 1e-6


@pytest.mark.parametrize("family", FAMILIES)
def test_values_beyond_the_scale_and_missing_values(models, family):
    ours, y = models[family].predict_distribution(NEW), [-np.inf, LOWER - 1, UPPER + 1, np.inf]
    assert_array_equal(ours.cdf(y), [0, 0, 1, 1])
    assert_array_equal(ours.logpdf(y), -np.inf)
    for method in (ours.cdf, ours.logpdf, ours.quantile_residuals):
        assert_array_equal(np.isnan(method([1.0, np.nan, 2.0, 3.0])), [False, True, False, False])


@pytest.mark.parametrize("family", FAMILIES)
def test_the_extreme_quantiles_are_the_bounds(models, family):
    ends = models[family].predict_distribution(NEW).interval(1.0)
    assert_array_equal(ends, np.repeat([[LOWER], [UPPER]], len(NEW), axis=1))


@pytest.mark.parametrize("family", ["mixed inflated", "mixed discrete"])
def test_a_row_does_not_depend_on_the_other_rows(models, family):
    def figures(X):
        ours = models[family].predict_distribution(X)
        return np.array([ours.mean(), ours.std(), ours.cdf(3), ours.logpdf(3), ours.ppf(0.3)])

    assert_allclose(np.hstack([figures(NEW[i : i + 1]) for i in range(4)]), figures(NEW))


@pytest.mark.parametrize("phi", [5, 200, 20_000])
def test_a_new_patients_effect_is_integrated_out(phi):
    rng, X = np.random.default_rng(0), pd.DataFrame({"patient": np.arange(300) // 6})
    eta = rng.normal(0.3, 0.8, 50)[X.patient]
    y = rng.beta(phi * expit(eta), phi * expit(-eta))
    model = BetaBoostRegressor("re(patient)", n_estimators=100).fit(X, y)
    effect = stats.norm(model.coefficients()["Intercept"], model.random_effect_sd_["re(patient)"])
    ours = model.predict_distribution(pd.DataFrame({"patient": [-1]}))

    def integral(method, y):
        def integrand(eta):
            return effect.pdf(eta) * method(y, model.phi_ * expit(eta), model.phi_ * expit(-eta))

        return integrate.quad(integrand, -7, 7, points=logit(y) + np.array([-0.1, 0, 0.1]))[0]

    for y in (0.2, 0.6, 0.9):
        assert ours.cdf(y)[0] == pytest.approx(integral(stats.beta.cdf, y), abs=1e-6)
        assert ours.pdf(y)[0] == pytest.approx(integral(stats.beta.pdf, y), rel=1e-5)
        assert ours.ppf(ours.cdf(y))[0] == pytest.approx(y)


def test_a_decimal_step_gives_exact_scores():
    X, y = simulate("discrete inflated")
    model = BetaBoostRegressor("x", bounds=(-0.5, 1.5), resolution=0.1, n_estimators=20)
    draws = model.fit(X, y / 10).predict_distribution(X).rvs(random_state=0)
    assert np.isin(draws, SCORES / 10).all()


def test_misuse_is_explained(models):
    ours = models["plain"].predict_distribution(NEW)
    with pytest.raises(ValueError, match="resolution="):
        ours.pmf(1)
    for method in (ours.ppf, ours.interval):
        with pytest.raises(ValueError, match=r"pass 0\.9"):
            method(90)


@pytest.mark.parametrize("family", FAMILIES)
def test_crps_is_the_mean_distance_less_half_that_between_draws(models, family):
    y, model = np.array([LOWER, 3.0, UPPER, 12.0]), models[family]
    draws = np.sort(model.predict_distribution(NEW).rvs(DRAWS, random_state=0), axis=0)
    between = 2 * (2 * np.arange(DRAWS) + 1 - DRAWS) @ draws / DRAWS**2
    expected = np.average(abs(draws - y).mean(axis=0) - between / 2, weights=[1, 2, 3, 4])
    assert -crps_score(model, NEW, y, [1, 2, 3, 4]) == pytest.approx(expected, rel=0.01)


def test_crps_resolves_a_narrow_density(rng):
    y = rng.beta(3e5, 7e5, 200)
    model = BetaBoostRegressor("1").fit(np.zeros((200, 1)), y)
    sd = y.std()
    z = (y - y.mean()) / sd
    normal = sd * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert -crps_score(model, np.zeros((200, 1)), y) == pytest.approx(normal.mean(), rel=0.005)
