"""Predictions, coefficients, fitted attributes, metrics and summaries."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logit
from sklearn.exceptions import NotFittedError

from betaboost import BetaBoostLSS, BetaBoostRegressor, log_likelihood_score, pseudo_r2

EVERYTHING = "s(age, by=sex) + s(bmi) + forced(crp) + offset(noise / 50) + sex * stage + log(bmi)"
learner_kinds = pytest.mark.parametrize("learners", ["balanced", "mboost"])


def log_densities(model, X, y):
    mu, phi = model.predict_params(X).to_numpy().T
    return stats.beta.logpdf(y, mu * phi, (1 - mu) * phi)


@learner_kinds
@pytest.mark.parametrize("method", ["noncyclic", "cyclic"])
@pytest.mark.parametrize("top", [1.0, 0.8])
def test_each_stage_is_the_fit_of_that_length(learners, method, top, X, y, new):
    model = BetaBoostLSS(EVERYTHING, learners=learners, method=method, bounds=(0, top))
    y = y.clip(max=top)
    stages = list(model.set_params(n_estimators=30).fit(X, y).staged_predict(new))
    assert len(stages) == 30
    for n in (1, 12, 30):
        assert_allclose(stages[n - 1], model.set_params(n_estimators=n).fit(X, y).predict(new))


@learner_kinds
def test_terms_and_intercept_sum_to_the_predictor(learners, X, y, new):
    model = BetaBoostLSS(EVERYTHING, learners=learners, n_estimators=200)
    model.fit(X.mask(np.eye(*X.shape, dtype=bool)), y)
    new = new.mask(np.eye(*new.shape, dtype=bool))
    params = model.predict_params(new)
    for name, link in (("mu", logit), ("phi", np.log)):
        total = model.predict_terms(new, name).sum(axis=1) + model.coefficients(name)["Intercept"]
        assert_allclose(total, link(params[name]), atol=1e-10)


@learner_kinds
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    "formula",
    [
        ".",
        EVERYTHING,
        "s(age, bmi) + stage:crp",
        "s(age, monotone='decreasing') + s(crp, cyclic=(0, 5)) + s(bmi, degree=5, by=noise)",
        "forced(sex * age) + sex:stage + bmi * crp * stage",
    ],
)
def test_predictions_have_the_likelihood_that_training_reported(learners, gaps, formula, X, y, rng):
    X = X.mask(gaps & (rng.random(X.shape) < 0.1))
    model = BetaBoostLSS(formula, learners=learners, n_estimators=150).fit(X, y)
    assert model.train_risk_[-1] == pytest.approx(-log_densities(model, X, y).sum(), abs=1e-5)


def test_frames_keep_the_index(X, y, new):
    model = BetaBoostLSS("s(age) + sex", n_estimators=20).fit(X, y)
    new.index = list("ab") * 10
    assert model.predict_params(new).index.equals(new.index)
    assert model.predict_terms(new).index.equals(new.index)
    assert list(model.predict_params(new)) == ["mu", "phi"]
    assert list(model.predict_terms(new)) == ["s(age)", "sex"]


def test_bounds_only_change_the_units(X, y):
    unit = BetaBoostLSS().fit(X, y)
    scaled = BetaBoostLSS(bounds=(-20, 80)).fit(X, 100 * y - 20)
    assert_allclose(scaled.predict(X), 100 * unit.predict(X) - 20)
    assert_allclose(scaled.predict_params(X), unit.predict_params(X))
    assert log_likelihood_score(scaled, X, 100 * y - 20) == pytest.approx(
        log_likelihood_score(unit, X, y)
    )


def test_attributes_tell_mean_from_precision(rng, draw):
    X = pd.DataFrame(rng.uniform(-1, 1, (1000, 3)), columns=["spread", "noise", "mean"])
    y = draw(X["mean"], 50 * np.exp(1.5 * X["spread"]))
    model = BetaBoostLSS(n_estimators=100, deselection=0.02).fit(X, y)
    assert model.selected_ == {"mu": ["mean"], "phi": ["spread"]}
    assert sum(model.n_updates_.values()) == model.n_estimators_ == len(model.train_risk_) - 1
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[2] > model.feature_importances_[0] > 0
    assert model.feature_importances_[1] == 0
    assert model.feature_names_in_.tolist() == list(X)
    assert_allclose(X @ model.coef_ + model.intercept_, logit(model.predict(X)))


def test_cyclic_pairs_count_each_parameter(X, y):
    model = BetaBoostLSS(method="cyclic", n_estimators=(12, 5), learning_rate=(0.1, 0.05)).fit(X, y)
    assert model.n_estimators_ == (12, 5)
    assert model.n_updates_ == {"mu": 12, "phi": 5}


def test_starting_values(X, y):
    params = BetaBoostLSS(n_estimators=0, start_mu=0.3, start_phi=7).fit(X, y).predict_params(X)
    assert_allclose(params, [[0.3, 7]] * len(X))
    a, b, *_ = stats.beta.fit(y, floc=0, fscale=1)
    params = BetaBoostLSS(n_estimators=0).fit(X, y).predict_params(X)
    assert_allclose(params.iloc[0], [a / (a + b), a + b], rtol=1e-5)


def test_phi_is_the_maximum_given_the_mean(X, y):
    model = BetaBoostRegressor(n_estimators=7).fit(X, y)
    mu, phi = model.predict(X), model.phi_ * np.array([[0.999], [1], [1.001]])
    assert stats.beta.logpdf(y, mu * phi, (1 - mu) * phi).sum(axis=1).argmax() == 1


def test_coef_has_an_entry_per_input_column(train):
    model = BetaBoostRegressor("y ~ crp + forced(age)", n_estimators=50).fit(train)
    expected = model.coefficients().reindex(train.columns, fill_value=0)
    assert_allclose(model.coef_, expected)
    assert np.count_nonzero(model.coef_) == 2


@pytest.mark.parametrize("formula", ["s(age)", "age + sex", "log(age)", "age:bmi", "offset(noise)"])
def test_coef_needs_linear_terms(formula, X, y):
    model = BetaBoostRegressor(formula, n_estimators=5).fit(X, y)
    assert not hasattr(model, "coef_") and not hasattr(model, "intercept_")


def test_metrics_follow_their_definitions(train, X, y):
    model = BetaBoostLSS(n_estimators=80).fit(X[:200], y[:200])
    null = stats.beta(*stats.beta.fit(y[:200], floc=0, fscale=1))
    X, y, weights = X[200:], y[200:], train["w"][200:]
    densities, mu = log_densities(model, X, y), model.predict(X)

    assert log_likelihood_score(model, X, y) == pytest.approx(densities.mean())
    maddala = 1 - np.exp(2 * (null.logpdf(y) - densities).mean())
    assert model.score(X, y) == pseudo_r2(model, X, y) == pytest.approx(maddala, abs=1e-5)
    link, response = np.corrcoef(logit(mu), logit(y))[0, 1], np.corrcoef(mu, y)[0, 1]
    assert pseudo_r2(model, X, y, "link") == pytest.approx(link**2)
    assert pseudo_r2(model, X, y, "response") == pytest.approx(response**2)
    rows = np.arange(100).repeat(weights)
    for kind in ("maddala", "link", "response"):
        weighted = pseudo_r2(model, X, y, kind, sample_weight=weights)
        assert weighted == pytest.approx(pseudo_r2(model, X.iloc[rows], y[rows], kind))


@pytest.mark.parametrize("kind", ["maddala", "link", "response"])
def test_an_empty_model_explains_nothing(kind, X, y):
    model = BetaBoostRegressor("1").fit(X, y)
    assert pseudo_r2(model, X, y, kind) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("formula", ["age * stage", "age:stage + stage + age"])
def test_the_summary_shows_each_coefficient_once(formula, X, y):
    model = BetaBoostRegressor(formula + " + s(bmi)", n_estimators=300).fit(X, y)
    lines = [line.split() for line in model.summary().splitlines() if line]
    for name, value in model.coefficients().items():
        assert [words[1] for words in lines if words[0] == name] == [f"{value:.4g}"]
    for fact in ("s(bmi)", f"{model.score(X, y):.3f}", f"{model.phi_:.5g}"):
        assert fact in model.summary() and fact in model.summary()._repr_html_()


def test_the_summary_keeps_names_and_levels_as_plain_text(X, y):
    X = X.rename(columns={"age": "<b>$age$ {0}"}).replace({"sex": {"m": "<script>"}})
    summary = BetaBoostRegressor().fit(X, y).summary()
    assert "<b>$age$ {0}" in repr(summary) and "sex[T.f]" in summary
    X["sex"] = X["sex"].replace("f", "<a>")
    html = BetaBoostRegressor().fit(X, y).summary()._repr_html_()
    assert "&lt;b&gt;$age$" in html and "&lt;script&gt;" in html and "<script>" not in html


@pytest.mark.parametrize("method", ["predict", "staged_predict", "predict_terms", "score"])
def test_an_unfitted_model_says_so(method, X):
    with pytest.raises(NotFittedError, match="Call fit"):
        getattr(BetaBoostLSS(), method)(X)
