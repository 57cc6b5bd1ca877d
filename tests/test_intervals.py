"""outcome="interval": classes and detection limits, against SciPy and known truths."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.differentiate import hessian
from scipy.special import expit

import betaboost as bb
from betaboost import BetaBoostLSS, BetaBoostRegressor, plotting

CUTS = np.array([0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])


def in_classes(y):
    k = CUTS[1:-1].searchsorted(y)
    return {"low": CUTS[k], "high": CUTS[k + 1]}


def censored(y, limit=0.3):
    return {"low": np.where(y < limit, 0, y), "high": np.maximum(y, limit)}


@pytest.fixture
def plots(rng, draw):
    """Simulated: the exact `y` is there only to be recorded coarsely."""
    d = pd.DataFrame({"x": rng.normal(size=1200), "a": np.arange(1200) % 2})
    return d.assign(z=rng.normal(size=1200), y=draw(-2 + 0.7 * d.x + 0.8 * d.a, 8).clip(1e-9))


def fit(frame, terms="forced(x + a)", **options):
    return BetaBoostRegressor(f"low + high ~ {terms}", outcome="interval", **options).fit(frame)


def scipy_risk(d, link=expit):
    def risk(p):
        mu, phi = link(p[0] + p[1] * d.x + p[2] * d.a).to_numpy(), np.exp(p[3])
        beta, exact = stats.beta(mu * phi, (1 - mu) * phi), d.low == d.high
        masses = np.maximum(beta.cdf(d.high) - beta.cdf(d.low), beta.sf(d.low) - beta.sf(d.high))
        return -np.log(np.where(exact, beta.pdf(d.low), masses)).sum()

    return risk


@pytest.mark.parametrize("record", [in_classes, censored])
def test_the_maximum_and_its_errors_are_scipys(record, plots):
    d = plots.assign(**record(plots.y))
    model, risk = fit(d), scipy_risk(d)
    table = pd.concat([model.coefficient_table(), model.coefficient_table("phi")])
    best = optimize.minimize(risk, [-2, 0.7, 0.8, 2])
    assert model.log_likelihood_ == pytest.approx(-best.fun, abs=1e-4)
    assert bb.log_likelihood_score(model, d) * len(d) == pytest.approx(-best.fun, abs=1e-4)
    assert_allclose(table.estimate, best.x, atol=1e-4)
    options = {"order": 2, "maxiter": 1, "initial_step": 0.003}
    curvature = hessian(lambda p: np.apply_along_axis(risk, 0, p), best.x, **options).ddf
    assert_allclose(table.std_error, np.linalg.inv(curvature).diagonal() ** 0.5, rtol=0.04)


def test_links_and_bounds_apply(plots):
    d = plots.assign(**in_classes(plots.y))
    model = fit(d.eval("low = 100 * low\nhigh = 100 * high"), bounds=(0, 100), link="probit")
    risk = scipy_risk(d, lambda eta: eta.map(stats.norm.cdf))
    assert model.log_likelihood_ == pytest.approx(
        -risk([*model.coefficients(), np.log(model.phi_)])
    )
    assert model.predict(d).mean() == pytest.approx(100 * d.y.mean(), rel=0.03)


def test_equal_ends_are_exact_values_and_the_whole_scale_says_nothing(plots):
    plain = BetaBoostLSS("y ~ x + a + z").fit(plots)
    d = plots.assign(low=np.nextafter(plots.y, 1), high=plots.y)
    d = pd.concat([d, d[:50].assign(low=0, high=1)])
    model = BetaBoostLSS("low + high ~ x + a + z", outcome="interval").fit(d)
    assert_allclose(model.predict_params(plots), plain.predict_params(plots), rtol=1e-6)
    assert model.score(d) == pytest.approx(plain.score(plots))
    assert bb.crps_score(model, d) == pytest.approx(bb.crps_score(plain, plots), rel=1e-6)
    ours, theirs = (own.predict_distribution(plots) for own in (model, plain))
    assert_allclose(ours.logpdf([[0.1], [0.4]]), theirs.logpdf([[0.1], [0.4]]), atol=1e-5)


def test_classes_are_the_cells_of_a_rounded_score(plots):
    scores = (4 * plots.y).round()
    d = plots.assign(score=scores, low=(scores - 0.5).clip(0), high=(scores + 0.5).clip(upper=4))
    rounded = BetaBoostRegressor("score ~ forced(x + a)", bounds=(0, 4), resolution=1).fit(d)
    assert_allclose(
        fit(d, bounds=(0, 4)).coefficient_table(), rounded.coefficient_table(), atol=1e-6
    )


def test_random_effects_selection_and_forecasts(plots, rng, draw):
    d = plots.assign(site=np.arange(1200) // 8)
    d = d.assign(**in_classes(draw(-1 + 0.7 * d.x + rng.normal(0, 0.6, 150)[d.site], 12)))
    estimator = BetaBoostLSS("low + high ~ x + z + re(site)", outcome="interval")
    study = bb.bootstrap_selection(estimator, d, n_resamples=2, verbose=False)
    model = study.estimator
    assert study.selection_rates.loc["x", "mu"] == 1 and model.selected_ == {"mu": ["x"], "phi": []}
    assert model.random_effect_sd_["re(site)"] == pytest.approx(0.6, abs=0.1)
    new = d[:4].assign(site=-1, x=0.0)
    forecast = model.predict_distribution(new, new.assign(low=0.5, high=0.75))
    assert (forecast.mean() > model.predict(new) + 0.15).all()


@pytest.mark.parametrize("quantity", ["mean", 0.1])
def test_average_effects_allow_for_what_intervals_hide(quantity, plots, draw):
    """Their errors are those of repeated studies, not of the values that the model fills in."""
    eta, estimator = -2 + 0.7 * plots.x[:400], fit(plots.assign(**censored(plots.y)))
    studies = (
        plots[:400].assign(**censored(draw(eta + 0.8 * plots.a[:400], 8))) for _ in range(80)
    )
    tables = pd.concat(
        bb.average_effects(estimator, d, None, "a", quantity=quantity) for d in studies
    )
    arms = [stats.beta(8 * expit(own), 8 * expit(-own)) for own in (eta, eta + 0.8)]
    low, high = (np.mean(arm.mean() if quantity == "mean" else arm.sf(quantity)) for arm in arms)
    assert abs(tables.estimate.mean() - (high - low)) < tables.estimate.std() / 2
    assert tables.std_error.mean() == pytest.approx(tables.estimate.std(), rel=0.22)


def test_figures_set_intervals_beside_the_model(plots):
    d = plots.assign(**in_classes(plots.y))
    bars = plotting.RootogramDisplay.from_estimator(fit(d), d).shares
    assert_allclose(bars.observed, d.low.value_counts(normalize=True).sort_index())
    assert_allclose(bars.expected, bars.observed, atol=0.02)
    check = plotting.PredictiveCheckDisplay.from_estimator(fit(d), d, n_simulations=20).shares
    assert check.observed.iloc[0] == pytest.approx(np.mean(d.high <= 0.05))

    d = plots.assign(**censored(plots.y))
    residuals = plotting.ResidualDisplay.from_estimator(fit(d), d).residuals
    assert stats.kstest(residuals, "norm").pvalue > 0.05
    check = plotting.PredictiveCheckDisplay.from_estimator(fit(d), d, cuts=[0.1], n_simulations=20)
    assert check.shares.observed.iloc[0] == pytest.approx(np.mean(d.y <= 0.1), abs=0.04)
    with pytest.raises(ValueError, match="CRPS needs exact values.*log_likelihood_score"):
        bb.crps_score(fit(d), d)


def test_a_midpoint_column_does_not_leak(plots):
    d = plots.drop(columns="y").assign(**in_classes(plots.y)).eval("middle = (low + high) / 2")
    with pytest.warns(UserWarning, match="'middle' equals the outcome"):
        assert {"x", "a"} <= set(fit(d, ".").selected_["mu"]) <= {"x", "a", "z"}


@pytest.mark.parametrize(
    ("low", "high", "message"),
    [
        (0.5, 0.2, r"low end above its high end in 1 of 1200 rows \(at position 3\).*low column"),
        (0, 0, r"exactly on a bound in 1 of 1200 rows \(at position 3\).*detection limit"),
        (np.nan, 0.2, r"missing \(NaN\).*position 3.*from the bound"),
        (0.5, 75, r"outside bounds=\(0, 1\).*position 3"),
    ],
)
def test_bad_intervals_are_named(low, high, message, plots):
    d = plots.assign(**in_classes(plots.y))
    d.loc[3, ["low", "high"]] = low, high
    with pytest.raises(ValueError, match=message):
        fit(d)


def test_mistakes_are_explained(plots):
    with pytest.raises(ValueError, match="has 1 column, but needs two: low and high"):
        BetaBoostRegressor(outcome="interval").fit(plots[["x"]], plots.y)
    with pytest.raises(ValueError, match="binary"):
        fit(plots.assign(low=0.3 * (plots.y > 0.3), high=np.where(plots.y > 0.3, 1, 0.3)))
