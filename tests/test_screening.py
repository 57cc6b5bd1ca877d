"""screen_outcomes: against single fits, SciPy, and known truths."""

import tracemalloc
import warnings

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from betaboost import BetaBoostLSS, BetaBoostRegressor, screen_outcomes

FIGURES = ["estimate", "std_error", "lower", "upper", "p_value"]


def screen(estimator, X, Y, term="g", **options):
    return screen_outcomes(estimator, X, Y, term, verbose=False, **options)


def single(estimator, X, y, name="g"):
    return estimator.fit(X, y).coefficient_table().loc[name]


@pytest.fixture
def samples(rng):
    X = pd.DataFrame({"g": np.arange(240) % 2, "age": rng.normal(size=240)})
    return X.assign(batch=rng.choice([*"abc"], 240))


@pytest.fixture
def sites(samples, draw):
    """Simulated: the first three depend on g."""
    eta = [-0.5 + 0.3 * samples.age + 0.5 * (j < 3) * samples.g for j in range(8)]
    return pd.DataFrame({f"cg{j}": draw(own, 15) for j, own in enumerate(eta)})


@pytest.mark.parametrize("kind", [BetaBoostRegressor, BetaBoostLSS])
def test_each_row_is_that_outcomes_own_maximum(kind, samples, sites):
    table, forced = screen(kind(), samples, sites), kind("forced(.)")
    expected = pd.DataFrame([single(forced, samples, sites[name]) for name in sites])
    assert list(table) == [*FIGURES, "q_value", "n_rows", "reason"]
    assert table.index.equals(sites.columns) and table.reason.isna().all()
    assert_allclose(table.estimate, expected.estimate, atol=2e-5)
    assert_allclose(table.std_error, expected.std_error, rtol=0.15)
    assert_allclose(table.q_value, stats.false_discovery_control(table.p_value))
    assert table.p_value[:3].max() < 1e-6


def test_the_error_of_two_groups_is_close_to_welchs(rng):
    X = pd.DataFrame({"g": np.arange(30) < 8}, dtype=float)
    logits = rng.normal(0, np.where(X.g, 0.05, 0.01), (20, 30))
    table = screen(BetaBoostLSS(), X, 1 / (1 + np.exp(-logits.T)))
    welch = stats.ttest_ind(logits[:, :8], logits[:, 8:], axis=1, equal_var=False)
    assert_allclose(table.estimate / table.std_error, welch.statistic * (29 / 30) ** 0.5, atol=0.02)
    assert_allclose(table.p_value, welch.pvalue, atol=0.02)


@pytest.mark.parametrize("kind", [BetaBoostRegressor, BetaBoostLSS])
@pytest.mark.parametrize("formula", ["g", "forced(g + a + b)"])
@pytest.mark.parametrize("n", [20, 300])
def test_a_difference_in_precision_alone_is_rarely_significant(n, formula, kind, rng, draw):
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"]).assign(g=np.arange(n) % 2)
    Y = draw(np.full((n, 4000), -1.5), np.where(X[["g"]], 8, 60))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = screen(kind(formula), X, Y)
    assert 0.04 < np.mean(table.p_value < 0.05) < 0.07 and np.sum(table.q_value < 0.05) < 3
    assert table.estimate.between(table.lower, table.upper).all()
    is_biased = any("use BetaBoostLSS" in str(w.message) for w in caught)
    assert is_biased == (kind is BetaBoostRegressor) or n == 20


@pytest.fixture
def outlying(rng, draw):
    """Simulated: 6,000 unmethylated sites, each of them methylated in a tenth of 200 samples."""
    return draw(np.where(rng.random((200, 6000)) < 0.1, 0.0, -2.5), 40)


@pytest.mark.parametrize("side", [1, -1])
def test_a_small_group_that_misses_the_outliers_is_not_a_discovery(side, outlying):
    X = pd.DataFrame({"g": side * 3.0 * (np.arange(200) < 25)})
    table = screen(BetaBoostLSS(), X, outlying)
    assert 0.02 < np.mean(table.p_value < 0.05) < 0.07 and table.p_value.min() > 1e-5
    assert ((table.p_value < 0.05) == (table.lower * table.upper > 0)).all()
    outlying[:25] /= 3
    assert np.mean(screen(BetaBoostLSS(), X, outlying).q_value < 0.05) > 0.95


def test_the_error_is_whites_where_the_outcome_is_not_beta(outlying, rng):
    x, Y = rng.normal(size=200), outlying[:, :5]
    table = screen(BetaBoostLSS(), pd.DataFrame({"g": x}), Y)
    for y, (_, row) in zip(Y.T, table.iterrows(), strict=True):

        def losses(p, y=y):
            mu, phi = special.expit(p[0] * x + p[1]), np.exp(p[2] * x + p[3])
            return -stats.beta.logpdf(y, mu * phi, (1 - mu) * phi)

        def slopes(f, p):
            return np.array([(f(p + h) - f(p - h)) / 2e-4 for h in 1e-4 * np.eye(4)])

        best = optimize.minimize(lambda p: losses(p).sum(), [0, -2, 0, 2]).x
        hessian = slopes(lambda p: slopes(losses, p).sum(axis=1), best)
        influence = np.linalg.solve(hessian, slopes(losses, best))[0]
        assert row.estimate == pytest.approx(best[0], abs=2e-4)
        assert 1 < row.std_error / np.linalg.norm(influence) < 1.03  # Leverages add a little.


@pytest.mark.parametrize("n_rows", [24, 240])
def test_empty_cells_drop_only_their_own_rows(n_rows, samples, sites):
    X, Y, model = samples[:n_rows].copy(), sites[:n_rows].copy(), BetaBoostLSS("g + age", "g")
    X.loc[0, "age"], Y.iloc[5:11, 1] = np.nan, np.nan
    table, own = screen(model, X, Y), X.index.difference([0, *range(5, 11)])
    assert table.n_rows.tolist() == [n_rows - 1, n_rows - 7, *[n_rows - 1] * 6]
    for name, rows in (("cg0", X.index[1:]), ("cg1", own), ("cg2", X.index[1:])):
        alone = screen(model, X.loc[rows], Y.loc[rows, [name]])
        assert_allclose(table.loc[[name], FIGURES], alone[FIGURES], atol=1e-4)


def test_an_outcome_that_cannot_be_fitted_gets_a_reason(samples, sites):
    y, g = sites.cg0, samples.g
    bad = {
        "constant": 0.3,
        "empty in every row": np.nan,
        "outside bounds": 100 * y,
        "infinite": y.mask(y.index == 3, np.inf),
        "binary": y.round(),
        "must hold numbers": "text",
        "too few usable rows": y.where(g == 1),
        "lies on a bound": y * g,
    }
    table = screen(BetaBoostLSS("g + age"), samples, pd.concat([sites.assign(**bad), y], axis=1))
    for cause in bad:
        assert cause in table.reason[cause] and table.loc[cause, [*FIGURES, "q_value"]].isna().all()
    clean = screen(BetaBoostLSS("g + age"), samples, pd.concat([sites, y], axis=1))
    pd.testing.assert_frame_equal(table.drop(list(bad)), clean, check_dtype=False)
    with pytest.warns(UserWarning, match="No outcome could be fitted.*outside bounds"):
        screen(BetaBoostLSS(), samples, 100 * sites)


def test_a_tied_arm_is_restrained_as_in_a_fit(samples, sites):
    Y, model = sites.round(2).where(samples.g == 1, 0.3, axis=0), BetaBoostLSS("forced(g)")
    table = screen(model, samples, Y)
    assert_allclose(table.estimate, [single(model, samples, Y[name]).estimate for name in Y])
    assert table.std_error.between(0.01, 0.1).all()


@pytest.mark.parametrize("outcome", ["interval", "value"])
def test_an_arm_within_two_classes_is_known_only_to_a_class(outcome, rng, draw):
    X = pd.DataFrame({"g": np.repeat([*"acb"], [200, 60, 20]), "age": rng.normal(size=280)})
    values = draw(np.where(rng.random((280, 6)) < 0.1, 0.5, -0.95), 300)
    values[-20:] = rng.uniform(0.26, 0.35 + 0.02 * (np.arange(6) % 2), (20, 6))  # No outliers.
    values[-20:, -1] += 0.5
    values[0], values[-1] = 0.6, np.nan
    scores, options = values.round(1), {"resolution": 0.1}
    if outcome == "interval":
        scores, options = (scores - 0.05, scores + 0.05), {"outcome": outcome}

    def errors(formula, term):
        """In standard deviations of one class, as a logit."""
        table = screen(BetaBoostLSS(formula, **options), X, scores, term)
        return table.assign(std_error=table.std_error / (0.1 / 12**0.5 / (0.31 * 0.69)))

    table = errors("g + age", "g[T.b]")
    assert table.std_error.between(0.9, 1.6).all()
    assert table.p_value[:-1].min() > 0.01 and table.p_value.iloc[-1] < 1e-8
    assert errors("g + age", "g[T.c]").std_error.median() < 0.8
    factor = 'C(g, reference="b")'
    assert errors(factor, f"{factor}[T.c]").std_error.between(0.9, 1.6).all()
    X["dose"] = 10 * (X.g == "b")
    assert errors("dose", "dose").std_error.between(0.09, 0.16).all()


def test_a_few_values_over_the_detection_limit_are_no_discovery(samples, sites):
    X = samples.sort_values("age", ignore_index=True)
    seen = pd.DataFrame(
        np.arange(240)[:, None] < [1, 1, 2, 2, 3, 30, 30, 30], columns=sites.columns
    )
    low, high = sites.where(seen, 0), sites.where(seen, 0.02)
    table = screen(BetaBoostLSS("age", outcome="interval"), X, (low, high), "age")
    assert table.reason[:5].str.contains("most common value").all()
    assert table.p_value[:5].isna().all() and table.p_value[5:].notna().all()


def test_a_level_that_gaps_leave_thin_is_restrained_as_in_a_fit(samples, sites):
    rows, model = (samples.g == 0) | (samples.index < 6), BetaBoostLSS("forced(g + age)")
    expected = [single(model, samples[rows], sites[name][rows]).estimate for name in sites]
    assert_allclose(screen(model, samples, sites.where(rows, axis=0)).estimate, expected, atol=1e-4)


def test_a_level_is_named_and_keeps_its_reference(samples, sites):
    model, name = BetaBoostRegressor("batch + g"), "batch[T.b]"
    with pytest.raises(ValueError, match=r"2 coefficients.*batch\[T.b\]"):
        screen(model, samples, sites, "batch")
    table = screen(model, samples, sites.assign(cg1=sites.cg1.where(samples.batch != "a")), name)
    expected = single(BetaBoostRegressor("forced(batch + g)"), samples, sites.cg0, name)
    assert table.estimate["cg0"] == pytest.approx(expected.estimate, abs=1e-5)
    assert np.isnan(table.estimate["cg1"])


@pytest.mark.parametrize(
    ("formula", "options", "change"),
    [
        ("forced(g + age)", {"link": "cloglog"}, lambda y: y),
        ("forced(g + s(age)) + offset(age / 4)", {}, lambda y: y),
        ("forced(g)", {}, lambda y: y.mask(y < 0.22, 0)),
        ("forced(g)", {"boundary": "ordered"}, lambda y: y.mask(y < 0.22, 0)),
        ("forced(g)", {"boundary": "squeeze"}, lambda y: y.mask(y < 0.22, 0)),
        ("forced(g)", {"bounds": (0, 8), "resolution": 1}, lambda y: (8 * y).round()),
        ("forced(g) + re(pair)", {}, lambda y: y),
    ],
)
@pytest.mark.filterwarnings("ignore:The standard deviation")
def test_the_estimators_options_apply(formula, options, change, samples, sites):
    model, X = (
        BetaBoostLSS(formula, "forced(g)", **options),
        samples.assign(pair=samples.index // 2),
    )
    table = screen(model, X, Y := change(sites))
    expected = pd.DataFrame([single(model, X, Y[name]) for name in Y])
    assert_allclose(table.estimate, expected.estimate, atol=1e-4)
    assert_allclose(table.std_error, expected.std_error, rtol=0.2)


def test_counts_and_intervals_come_in_pairs_of_tables(samples, sites, rng):
    reads = pd.DataFrame(rng.poisson(3, sites.shape), columns=sites.columns)
    pairs = {
        "counts": (0 * reads + rng.binomial(reads, sites), reads),
        "interval": (sites.mask(sites < 0.3, 0), sites.clip(lower=0.3)),
    }
    for outcome, (a, b) in pairs.items():
        model = BetaBoostLSS("forced(g + age)", "forced(g)", outcome=outcome)
        table = screen(model, samples, (a, b))
        expected = pd.DataFrame([single(model, samples, np.c_[a[c], b[c]]) for c in sites])
        assert_allclose(table.estimate, expected.estimate, atol=2e-4)
        assert_allclose(table.std_error, expected.std_error, rtol=0.2)
        assert table.n_rows.tolist() == (b > 0).sum().tolist()
        with pytest.raises(ValueError, match="pair of tables"):
            screen(model, samples, a)


def test_boosting_selects_among_many_confounders(rng, draw):
    X = pd.DataFrame(rng.normal(size=(150, 200))).add_prefix("x")
    X["g"] = X.x0 + rng.normal(size=150)
    Y = draw(np.add.outer(0.5 * X.x0.to_numpy(), np.zeros(6)) + 0.3 * X[["g"]].to_numpy(), 30)
    assert screen(BetaBoostRegressor(), X, Y).estimate.mean() == pytest.approx(0.3, abs=0.04)


def test_tables_and_workers_change_nothing(samples, sites, capsys):
    model = BetaBoostLSS()
    expected = screen_outcomes(model, samples, sites, "g")
    assert "8/8" in capsys.readouterr().err
    results = [
        screen(model, pl.from_pandas(samples), pl.from_pandas(sites)),
        screen(model, samples.join(sites), sites.astype("Float64")),
        screen(model, samples, sites.to_numpy(), n_jobs=2),
    ]
    options = {"n_workers": 2, "processes": False, "dashboard_address": None}
    with LocalCluster(**options) as own, Client(own), joblib.parallel_config(backend="dask"):
        results.append(screen(model, samples, sites))
    for table in results:
        assert_allclose(table[FIGURES], expected[FIGURES], atol=1e-9)


def test_the_outcomes_are_not_copied_whole(samples, rng):
    Y = rng.random((240, 25_000))
    screen(BetaBoostLSS("g"), samples, Y[:, :2])
    tracemalloc.start()
    screen(BetaBoostLSS("g"), samples, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Y.nbytes / 2


def test_mistakes_are_explained(samples, sites):
    with pytest.raises(ValueError, match="transpose"):
        screen(BetaBoostLSS(), samples, sites.T)
    with pytest.raises(ValueError, match="no coefficient in the model"):
        screen(BetaBoostLSS("age"), samples, sites)
    with pytest.raises(ValueError, match="'g' is constant"):
        screen(BetaBoostLSS(), samples.assign(g=1), sites)
    with pytest.raises(ValueError, match="other terms determine it"):
        screen(BetaBoostLSS(), samples.assign(g=1 * (samples.batch == "a")), sites)
    with pytest.raises(ValueError, match="rows in different orders"):
        screen(BetaBoostLSS(), samples.rename(str), sites.rename(str)[::-1])
    with pytest.raises(ValueError, match="columns in different orders"):
        screen(BetaBoostLSS(outcome="interval"), samples, (sites, sites.iloc[:, ::-1]))
    with pytest.warns(UserWarning, match=r"Only 100 of 240 rows have all of \['age'\]"):
        screen(BetaBoostLSS(), samples.assign(age=samples.age[:100]), sites)
