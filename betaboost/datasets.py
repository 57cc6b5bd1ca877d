"""Simulated data sets with a known truth. No row describes a real person."""

import numpy as np
import pandas as pd
from scipy.special import expit

__all__ = ["make_adas_cog", "make_adas_cog_trial", "make_health_survey", "make_quality_of_life"]


def make_quality_of_life(n_samples: int = 2000, random_state: int | None = 0) -> pd.DataFrame:
    """Simulate quality of life in a cohort of patients with kidney disease.

    The outcome ``qol`` lies strictly between 0 and 100 and is beta distributed. Of the 18
    predictors, 8 act on its mean and 4 on its precision; 8 act on neither.

    ============== ======================= =======================
    column         logit of the mean       log of the precision
    ============== ======================= =======================
    age            linear                  linear
    bmi            curved, highest at 24
    kidney_gfr     rises, then levels off
    exercise_hours linear
    sex            categorical
    pain           categorical             categorical
    diabetes       categorical
    education      categorical
    sleep_hours                            curved, highest at 7
    smoking                                categorical
    ============== ======================= =======================

    Parameters
    ----------
    n_samples : int, default=2000
        The number of patients, one row each.
    random_state : int or None, default=0
        The seed.

    Returns
    -------
    DataFrame
        The outcome and the predictors. Its ``attrs`` hold the truth: the column names
        ``mu_terms``, ``phi_terms`` and ``noise``, and the linear and categorical effects
        ``mu_coefficients`` and ``phi_coefficients``, named as ``coefficients()`` names them.
    """
    rng = np.random.default_rng(random_state)
    frailty = rng.normal(size=n_samples)

    def measured(mean: float, sd: float, loading: float = 0.0) -> np.ndarray:
        """Normal values, correlated with other columns through the patient's frailty."""
        z = loading * frailty + np.sqrt(1 - loading**2) * rng.normal(size=n_samples)
        return mean + sd * z

    def factor(**shares: float) -> pd.Categorical:
        levels = list(shares)
        return pd.Categorical(rng.choice(levels, n_samples, p=list(shares.values())), levels)

    frame = pd.DataFrame(
        {
            "age": measured(60, 11, 0.5).clip(18, 95).round(),
            "bmi": np.exp(measured(3.3, 0.16, 0.3)).round(1),
            "kidney_gfr": np.exp(measured(3.85, 0.35, -0.5)).round(),
            "exercise_hours": rng.gamma(2, 1.5, n_samples).round(1),
            "sleep_hours": measured(7, 1.1).round(1),
            "blood_pressure": measured(138, 18, 0.4).round(),
            "cholesterol": measured(205, 40, 0.2).round(),
            "heart_rate": measured(71, 11, 0.2).round(),
            "vitamin_d": np.exp(measured(3.1, 0.4, -0.2)).round(1),
            "sex": factor(female=0.45, male=0.55),
            "pain": factor(none=0.5, mild=0.3, severe=0.2),
            "diabetes": factor(no=0.65, yes=0.35),
            "education": factor(primary=0.4, secondary=0.4, tertiary=0.2),
            "smoking": factor(never=0.45, former=0.35, current=0.2),
            "region": factor(east=0.25, north=0.25, south=0.25, west=0.25),
            "blood_group": factor(A=0.42, AB=0.05, B=0.12, O=0.41),
            "lives_alone": factor(no=0.75, yes=0.25),
            "allergy": factor(no=0.8, yes=0.2),
        }
    )
    mu_coefficients = {
        "age": -0.015,
        "exercise_hours": 0.06,
        "sex[T.male]": 0.25,
        "pain[T.mild]": -0.3,
        "pain[T.severe]": -0.7,
        "diabetes[T.yes]": -0.25,
        "education[T.secondary]": 0.15,
        "education[T.tertiary]": 0.3,
    }
    phi_coefficients = {
        "age": -0.02,
        "pain[T.mild]": -0.25,
        "pain[T.severe]": -0.6,
        "smoking[T.former]": -0.15,
        "smoking[T.current]": -0.6,
    }
    logit_mu = (
        1.6
        + _linear_predictor(frame, mu_coefficients)
        - 5 * np.log(frame["bmi"] / 24) ** 2
        + 0.3 * np.tanh((frame["kidney_gfr"] - 40) / 15)
    )
    log_phi = (
        3.4
        + _linear_predictor(frame, phi_coefficients)
        + 0.9 * np.exp(-(((frame["sleep_hours"] - 7) / 1.3) ** 2))
    )
    mu, phi = expit(logit_mu), np.exp(log_phi)
    # A draw can round to a bound in floating point.
    qol = 100 * rng.beta(mu * phi, (1 - mu) * phi).clip(1e-6, 1 - 1e-6)

    mu_terms = [
        "age", "bmi", "kidney_gfr", "exercise_hours", "sex", "pain", "diabetes", "education",
    ]  # fmt: skip
    phi_terms = ["age", "sleep_hours", "pain", "smoking"]
    noise = [column for column in frame if column not in mu_terms + phi_terms]
    frame.insert(0, "qol", qol)
    frame.attrs = {
        "mu_terms": mu_terms,
        "phi_terms": phi_terms,
        "noise": noise,
        "mu_coefficients": mu_coefficients,
        "phi_coefficients": phi_coefficients,
    }
    return frame


def make_adas_cog(n_patients: int = 500, random_state: int | None = 0) -> pd.DataFrame:
    """Simulate the ADAS-cog scores of patients with Alzheimer's disease.

    Each patient has seven visits, three months apart. The logit of the mean is
    ``eta = B0 + B1 * years + 0.3 * male``, with independent normal ``B0`` and ``B1`` per
    patient. A score is 0 with probability ``expit(-gamma0 - gamma1 * eta)``, 70 with
    probability ``expit(-gamma0 + gamma1 * eta)``, and otherwise a beta draw rounded to a whole
    point from 1 to 69.

    Parameters
    ----------
    n_patients : int, default=500
        The number of patients.
    random_state : int or None, default=0
        The seed.

    Returns
    -------
    DataFrame
        One row per visit, with columns ``score``, ``patient``, ``years`` and ``male``. Its
        ``attrs`` hold the truth: the means ``b0`` and ``b1``, the standard deviations ``sd_b0``
        and ``sd_b1``, and ``male``, ``phi``, ``gamma0`` and ``gamma1``.
    """
    truth = {"b0": -0.6, "b1": 0.4, "male": 0.3, "sd_b0": 0.8, "sd_b1": 0.3, "phi": 40.0}
    truth |= {"gamma0": 5.0, "gamma1": 1.5}
    rng = np.random.default_rng(random_state)
    visits = np.arange(7) / 4
    patient = np.repeat(np.arange(n_patients), len(visits))
    years = np.tile(visits, n_patients)
    male = rng.integers(0, 2, n_patients)[patient]
    b0 = rng.normal(truth["b0"], truth["sd_b0"], n_patients)[patient]
    b1 = rng.normal(truth["b1"], truth["sd_b1"], n_patients)[patient]
    eta = b0 + b1 * years + truth["male"] * male

    interior = 70 * rng.beta(expit(eta) * truth["phi"], expit(-eta) * truth["phi"])
    p_lower = expit(-truth["gamma0"] - truth["gamma1"] * eta)
    p_upper = expit(-truth["gamma0"] + truth["gamma1"] * eta)
    u = rng.random(len(eta))
    score = np.select([u < p_lower, u > 1 - p_upper], [0, 70], interior.round().clip(1, 69))

    frame = pd.DataFrame(
        {"score": score.astype(int), "patient": patient, "years": years, "male": male}
    )
    frame.attrs = dict(truth)
    return frame


def make_adas_cog_trial(n_patients: int = 500, random_state: int | None = 0) -> pd.DataFrame:
    """Simulate a trial in 25 sites of a drug that slows the rise of ADAS-cog scores.

    Visits are as in ``make_adas_cog``. The logit of the mean rises by 0.4 a year, or 0.28 on the
    drug. Sites differ in level (SD 0.3), and patients in level (0.7) and in rate (0.3), with a
    correlation of 0.4. A score is a beta draw with a precision of 40, rounded to a whole point.

    Parameters
    ----------
    n_patients : int, default=500
        The number of patients.
    random_state : int or None, default=0
        The seed.

    Returns
    -------
    DataFrame
        One row per visit, with columns ``score``, ``site``, ``patient``, ``years`` and ``drug``.
    """
    rng = np.random.default_rng(random_state)
    patient, quarter = np.divmod(np.arange(7 * n_patients), 7)
    site, drug, years = rng.integers(0, 25, n_patients)[patient], patient % 2, quarter / 4
    level, rate = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], n_patients)[patient].T
    eta = (
        -0.6 + rng.normal(0, 0.3, 25)[site] + 0.7 * level + (0.4 - 0.12 * drug + 0.3 * rate) * years
    )
    score = np.rint(70 * rng.beta(40 * expit(eta), 40 * expit(-eta))).astype(int)
    return pd.DataFrame(
        {"score": score, "site": site, "patient": patient, "years": years, "drug": drug}
    )


def make_health_survey(n_samples: int = 4000, random_state: int | None = 0) -> pd.DataFrame:
    """Simulate a survey that asks on how many of the last 30 days mental health was poor.

    Over half of the answers are 0, and many others are rounded to a multiple of 5. Smokers are
    younger and poorer, and so are those with more bad days. The poor are oversampled, and a
    tenth of the incomes are missing at random.

    Parameters
    ----------
    n_samples : int, default=4000
        The number of people, one row each.
    random_state : int or None, default=0
        The seed.

    Returns
    -------
    DataFrame
        The outcome ``days``; ``smoking``, ``age``, ``sex``, ``income``, ``bmi`` and ``region``;
        and the design, ``weight``, ``stratum`` and ``psu``.
    """
    rng = np.random.default_rng(random_state)
    psu, is_poor = rng.integers(0, 60, n_samples), rng.random(n_samples) < 0.4
    age, female = rng.integers(20, 81, n_samples), rng.random(n_samples) < 0.5
    log_income = rng.normal(np.where(is_poor, 2.9, 3.9), 0.4)
    strain = -0.6 * (log_income - 3.5) - ((age - 35) / 45) ** 2 + rng.normal(0, 0.15, 60)[psu]
    current = rng.random(n_samples) < expit(-0.9 + 1.2 * strain)
    former = ~current & (rng.random(n_samples) < age / 150)

    eta = strain + 0.3 * female + current * (0.35 + 0.3 * female) + 0.1 * former
    mu = expit(-1 + 0.6 * eta)
    days = np.ceil(30 * rng.beta(1.5 * mu, 1.5 * (1 - mu)))
    days = np.where((days > 3) & (rng.random(n_samples) < 0.5), 5 * np.round(days / 5), days)
    levels = ["never", "former", "current"]
    return pd.DataFrame(
        {
            "days": (days * (rng.random(n_samples) < expit(-0.3 + eta))).astype(int),
            "smoking": pd.Categorical.from_codes(former + 2 * current, levels),
            "age": age,
            "sex": np.where(female, "female", "male"),
            "income": np.where(rng.random(n_samples) < 0.1, np.nan, np.exp(log_income).round()),
            "bmi": rng.lognormal(3.3, 0.17, n_samples).round(1),
            "region": np.array(["east", "north", "south", "west"])[psu % 4],
            "weight": np.where(is_poor, 4000, 12000),
            "stratum": psu // 4,
            "psu": psu % 4 + 1,
        }
    )


def _linear_predictor(frame: pd.DataFrame, coefficients: dict[str, float]) -> pd.Series:
    dummies = pd.get_dummies(frame, prefix_sep="[T.", dtype=float)
    return sum(value * dummies[name.removesuffix("]")] for name, value in coefficients.items())
