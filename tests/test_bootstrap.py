"""`bootstrap_selection`: its resamples, its figures, its inputs and its workers."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from betaboost import BetaBoostLSS, BetaBoostRegressor, bootstrap_selection
from betaboost.estimators import boosting
from betaboost.inference.resampling import run_resamples

QUICK = BetaBoostRegressor(n_estimators=30)


def simulate(n=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (n, 4)), columns=["x", "curve", "spread", "noise"])
    X["stage"] = rng.choice(["A", "B", "C"], n)
    eta = 0.4 * X.x + 0.5 * np.sin(2 * X.curve) + 0.5 * (X.stage == "C")
    phi = np.exp(3.5 + 0.5 * X.spread)
    return X, rng.beta(phi * expit(eta), phi * expit(-eta))


def simulate_visits(patients=60):
    rng, patient = np.random.default_rng(0), np.arange(patients).repeat(8)
    X = pd.DataFrame({"trait": rng.normal(size=patients)[patient], "patient": patient})
    eta = 0.4 * X.trait + rng.normal(0, 0.6, patients)[patient]
    return X, rng.beta(40 * expit(eta), 40 * expit(-eta))


def study(estimator, X, y, n_resamples=6, **options):
    return bootstrap_selection(estimator, X, y, n_resamples=n_resamples, verbose=False, **options)


def assert_same(first, second):
    assert_frame_equal(first.selection_rates, second.selection_rates)
    assert_series_equal(first.n_estimators, second.n_estimators)
    assert_series_equal(first.oob_r2, second.oob_r2, rtol=1e-10)
    assert_frame_equal(first.coefficient_intervals(), second.coefficient_intervals(), rtol=1e-10)


@pytest.fixture(scope="module")
def result():
    return study(BetaBoostLSS("x + s(curve) + spread + noise + stage"), *simulate(500), 39)


def test_true_terms_are_selected_more_often_than_noise(result):
    rates = result.selection_rates
    assert rates.loc[["x", "curve", "stage"], "mu"].min() > 0.9
    assert rates.loc["spread", "phi"] > 0.9
    assert rates.loc["noise"].mean() < 0.5
    assert_allclose(rates.sum(), result.model_sizes.mean())
    assert result.n_estimators.nunique() > 10
    assert result.oob_r2.median() == pytest.approx(
        result.estimator.score(*simulate(seed=1)), abs=0.08
    )
    assert "39 fitted, 0 failed" in str(result.summary())


@pytest.mark.parametrize(
    ("term", "parameter", "truth"),
    [("s(curve)", "mu", lambda x: 0.5 * np.sin(2 * x)), ("spread", "phi", lambda x: 0.5 * x)],
)
def test_bands_surround_the_true_effect(result, term, parameter, truth):
    band, narrow = result.effect_band(term, parameter), result.effect_band(term, parameter, 0.5)
    true = truth(band.index.to_numpy()) - truth(simulate(500)[0][band.index.name]).mean()
    assert np.mean((band.lower <= true) & (true <= band.upper)) > 0.7
    assert np.mean(band.upper - band.lower) < 0.4
    assert (band.lower <= narrow.lower).all() and (narrow.upper <= band.upper).all()


def test_a_factors_band_has_a_row_per_level(result):
    estimate = result.effect_band("stage")["estimate"]
    assert list(estimate.index) == ["A", "B", "C"]
    assert estimate["C"] - estimate["A"] == pytest.approx(
        result.estimator.coefficients()["stage[T.C]"]
    )


def test_figures_match_refits_by_hand():
    X, y = simulate(150)
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    estimator = BetaBoostLSS(n_estimators=40)
    result = study(estimator, X, y, 19, sample_weight=weights)
    fits = []
    for resample in range(19):
        counts = result.in_bag(resample)
        rows, out = np.arange(len(y)).repeat(counts), counts == 0
        fits.append(clone(estimator).fit(X.iloc[rows], y[rows], weights[rows]))
        assert counts.sum() == len(y)
        assert result.oob_r2[resample] == pytest.approx(
            fits[-1].score(X[out], y[out], weights[out]), rel=1e-5
        )
    for parameter in ("mu", "phi"):
        rates = [np.mean([name in fit.selected_[parameter] for fit in fits]) for name in X]
        assert_allclose(result.selection_rates[parameter], rates)
        draws = pd.DataFrame([fit.coefficients(parameter) for fit in fits])
        # 19 draws cut the line into 20 equally likely parts, so their range is a 90% interval.
        intervals = result.coefficient_intervals(level=0.9).loc[parameter]
        assert_allclose(intervals[["lower", "upper"]], draws.agg(["min", "max"]).T, atol=1e-5)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    "cv",
    [5, "bootstrap", KFold(3, shuffle=True, random_state=0), list(KFold(3).split(range(80)))],
    ids=["count", "bootstrap", "splitter", "list"],
)
def test_copies_of_a_row_never_fall_on_both_sides_of_an_inner_fold(monkeypatch, cv):
    sides, make_splits = [], boosting.make_splits

    def spy(cv, X, y, groups, kept, random_state):
        splits = make_splits(cv, X, y, groups, kept, random_state)
        sides.extend((set(y[kept][a > 0]), set(y[kept][b > 0])) for a, b in splits)
        return splits

    monkeypatch.setattr(boosting, "make_splits", spy)
    X, y = simulate(80)  # Each outcome is unique, so it identifies its row.
    visits = X.assign(patient=np.arange(80) // 4)
    for formula in ("x", "x + re(patient)"):
        sides.clear()
        assert not study(BetaBoostRegressor(formula, cv=cv), visits, y, 2).failures
        assert len(sides) >= 9
        assert not any(trained & held_out for trained, held_out in sides)


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_are_resampled_whole_and_stay_together_in_folds(monkeypatch, cv):
    shared, make_splits = [], boosting.make_splits

    def spy(cv, X, y, groups, kept, random_state):
        splits, patient = make_splits(cv, X, y, groups, kept, random_state), X.patient.to_numpy()
        shared.extend(set(patient[a > 0]) & set(patient[b > 0]) for a, b in splits)
        return splits

    monkeypatch.setattr(boosting, "make_splits", spy)
    X, y = simulate_visits()
    result = study(BetaBoostRegressor("trait", cv=cv), X, y, 3, groups=X.patient.map("p{}".format))
    counts = result.in_bag(0).reshape(60, 8)
    assert (counts == counts[:, :1]).all() and counts[:, 0].sum() == 60 and counts.max() > 1
    assert len(shared) == 12 and not any(shared)


def test_resampling_patients_widens_a_traits_interval_to_its_true_size():
    def width(formula, **options):
        result = study(BetaBoostRegressor(formula, n_estimators=5), X, y, 59, **options)
        return np.ptp(result.coefficient_intervals("mu", 0.8).loc["trait", ["lower", "upper"]])

    X, y = simulate_visits()
    true_width = 2 * 1.28 * 0.6 / np.sqrt(60)
    assert width("forced(trait)", groups=X.patient) == pytest.approx(true_width, rel=0.35)
    assert width("forced(trait) + re(patient)") == pytest.approx(true_width, rel=0.35)
    assert width("forced(trait)") < 0.6 * true_width


@pytest.mark.parametrize("n_noise", [0, 150])
@pytest.mark.parametrize("parameter", ["mu", "phi"])
def test_a_forced_interval_is_free_of_its_confounders_shrinkage(parameter, n_noise):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 2 + n_noise))).add_prefix("z")
    X["dose"] = 1000 * (X.z0 + 0.7 * rng.normal(size=600))
    effect = 0.2 * X.dose / 1000 + 0.6 * X.z0
    mu, phi = (expit(effect), 20) if parameter == "mu" else (0.4, np.exp(3 + effect))
    y = rng.beta(mu * phi, (1 - mu) * phi)
    unshrunk = BetaBoostLSS(
        "forced(dose) + forced(z0)", "forced(dose) + forced(z0)", n_estimators=9
    )
    target = unshrunk.fit(X, y).coefficients(parameter)["dose"]
    result = study(BetaBoostLSS("forced(dose) + .", "forced(dose) + .", n_estimators=5), X, y, 19)
    estimate, lower, upper = result.coefficient_intervals(parameter, 0.8).loc["dose"]
    assert lower < target < upper < result.estimator.coefficients(parameter)["dose"]
    assert lower < estimate < upper
    assert estimate == result.estimator.coefficient_table(parameter).estimate["dose"]


def test_a_level_that_was_not_drawn_has_no_say_in_its_interval():
    X, y = simulate(100)
    X.loc[:1, "stage"], y[:2] = "D", [0.97, 0.98]
    result = study(BetaBoostRegressor("forced(stage)", n_estimators=1), X, y, 30)
    assert any(not result.in_bag(i)[:2].any() for i in range(30))
    assert result.coefficient_intervals("mu").loc["stage[T.D]", "lower"] > 1


def test_failed_resamples_are_reported():
    X, y = simulate(30)[0][["x"]], np.append(0.7, np.full(29, 0.4))
    with pytest.warns(UserWarning, match="of 12 resamples failed.*is constant"):
        result = study(BetaBoostRegressor(n_estimators=3), X, y, 12)
    failed = [i for i in range(12) if not result.in_bag(i)[0]]
    assert list(result.failures) == failed
    assert sorted([*result.oob_r2.index, *failed]) == list(range(12))
    assert f"{len(failed)} failed" in str(result.summary())


def failing_on_copies(error):
    def scores(X, y):
        if len(set(y)) < len(y):
            raise error
        return f_regression(X, y)

    return make_pipeline(SelectKBest(scores, k=1), QUICK)


def test_if_every_resample_fails_that_is_an_error():
    X, y = simulate(50)
    with pytest.raises(ValueError, match="3 of 3 resamples failed.*RuntimeError: copies"):
        study(failing_on_copies(RuntimeError("copies")), X[["x"]], y, 3)


def test_an_interrupt_is_not_taken_for_a_failed_resample():
    X, y = simulate(50)
    with pytest.raises(KeyboardInterrupt):
        study(failing_on_copies(KeyboardInterrupt), X[["x"]], y)


def test_supervised_selection_is_repeated_in_each_resample():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(60, 300))).add_prefix("x"), rng.beta(5, 5, 60)
    result = study(make_pipeline(SelectKBest(f_regression, k=3), QUICK), X, y, 20)
    assert (result.selection_rates["mu"] > 0).sum() > 15
    assert set(result.selection_rates.index) <= set(X.columns)
    assert result.oob_r2.median() < 0  # Selection on all rows would make noise look useful.


def test_a_selected_column_keeps_its_name_and_its_band():
    X, y = simulate()
    X = X[["noise", "spread", "curve", "x"]]
    result = study(make_pipeline(SelectKBest(f_regression, k=2), QUICK), X, y)
    assert result.selection_rates.loc["x", "mu"] == 1
    assert result.effect_band("x")["lower"].iloc[-1] > 0.4


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("text", ["passthrough", OneHotEncoder(sparse_output=False)])
def test_a_column_transformer_with_text_columns(text, output):
    X, y = simulate()
    steps = [("scale", StandardScaler(), ["x", "noise"]), ("text", text, ["stage"])]
    columns = ColumnTransformer(steps, verbose_feature_names_out=False).set_output(transform=output)
    result = study(make_pipeline(columns, QUICK), X, y)
    assert not result.failures
    stage = "stage" if text == "passthrough" else "stage_C"
    assert_array_equal(result.selection_rates.loc[["x", stage], "mu"], 1)
    assert result.effect_band("x")["lower"].iloc[-1] > 0.4


def test_a_formula_names_the_columns_that_the_pipeline_gives_it():
    """The pipeline itself hands the estimator an array, whose columns are x0, x1 and so on."""
    X, y = simulate()
    pipeline = make_pipeline(StandardScaler(), BetaBoostRegressor("x0", n_estimators=30))
    X = X.drop(columns="stage")
    expected = clone(pipeline).fit(X, y)[-1].coefficients()
    assert_allclose(study(pipeline, X, y).estimator.coefficients(), expected)


def test_any_kind_of_table_gives_the_same_study():
    X, y = simulate(120)
    expected = study(QUICK, X, y)
    assert_same(study(QUICK, pl.DataFrame(X.to_dict("list")), pl.Series(y)), expected)
    assert_same(study(QUICK, X.set_axis(np.zeros(120, int)), list(y)), expected)
    named = BetaBoostRegressor("score ~ .", n_estimators=30)
    assert_same(study(named, X.assign(score=y), None), expected)
    assert_same(study(make_pipeline(QUICK), X, y), expected)
    numeric = X.drop(columns="stage").set_axis(["x0", "x1", "x2", "x3"], axis=1)
    array, frame = study(QUICK, numeric.to_numpy(), y), study(QUICK, numeric, y)
    assert_same(array, frame)
    assert_frame_equal(array.effect_band("x0"), frame.effect_band("x0"))


def test_empty_cells_and_bounds_in_the_data():
    X, y = simulate()
    X.loc[::7, "x"], X.loc[::9, "stage"], y[0] = np.nan, None, 1.0
    result = study(BetaBoostLSS(effects="smooth", n_estimators=40), X, y)
    assert not result.failures and (result.oob_r2 > 0.2).all()
    assert np.isfinite(result.effect_band("x")).all(axis=None)
    assert np.isfinite(result.effect_band("stage")).all(axis=None)


@pytest.fixture(scope="module")
def serial():
    return study(BetaBoostLSS(), *simulate(100))


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_results_are_the_same_for_any_backend(serial, backend):
    with joblib.parallel_config(backend=backend):
        assert_same(study(BetaBoostLSS(), *simulate(100), n_jobs=2), serial)


def test_another_seed_draws_other_resamples(serial):
    other = study(BetaBoostLSS(), *simulate(100), 1, random_state=1)
    assert (other.in_bag(0) != serial.in_bag(0)).any()


class Parcel:
    """Counts how often it is sent."""

    sent = 0

    def __reduce__(self):
        Parcel.sent += 1
        return int, ()


def test_a_dask_cluster_gives_the_same_results(serial):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            assert_same(study(BetaBoostLSS(), *simulate(100)), serial)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) > 0


def test_the_data_is_not_sent_with_every_resample():
    Parcel.sent = 0
    assert run_resamples(max, list(range(200)), (Parcel(),), 2, None) == list(range(200))
    assert 0 < Parcel.sent <= 20


def test_memory_does_not_grow_with_rows_times_resamples():
    def bytes_per_resample(n):
        estimator, (X, y) = BetaBoostRegressor("x + s(curve)", n_estimators=40), simulate(n)
        few, many = (len(pickle.dumps(study(estimator, X, y, count))) for count in (2, 6))
        return (many - few) / 4

    assert bytes_per_resample(24_000) < 1.2 * bytes_per_resample(1200)


def test_a_result_survives_pickling(result):
    restored = pickle.loads(pickle.dumps(result))
    assert_same(restored, result)
    assert_frame_equal(restored.effect_band("curve"), result.effect_band("curve"))


def test_the_progress_bar_counts_resamples(capsys):
    bootstrap_selection(QUICK, *simulate(50), n_resamples=3)
    assert "3/3" in capsys.readouterr().err


def test_misuse_is_explained(result):
    X, y = simulate(50)
    for message, call in {
        "n_resamples": lambda: study(QUICK, X, y, 0),
        "not a betaboost model": lambda: study(LinearRegression(), X, y),
        "outside bounds": lambda: study(QUICK, X, 100 * y),
        "one value per row": lambda: study(QUICK, X, y, groups=[1, 2]),
        "at least two groups": lambda: study(QUICK, X, y, groups=np.ones(50)),
        "no term 'age'": lambda: result.effect_band("age"),
        "level": lambda: result.coefficient_intervals(level=95),
        "parameter": lambda: result.effect_band("x", "sigma"),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
