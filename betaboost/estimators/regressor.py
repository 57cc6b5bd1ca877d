"""Classical boosted beta regression."""

from typing import Any

from betaboost.estimators.base import BaseBetaBoost
from betaboost.families.base import PHI


class BetaBoostRegressor(BaseBetaBoost):
    """Beta regression that boosts the mean and estimates one precision.

    Parameters
    ----------
    formula : str, optional
        Terms such as `"s(age) + sex"`, with or without `outcome ~`. By default, every column.
    lower_formula, upper_formula : str, optional
        The terms for the mass on that bound. By default they are the mean's candidate and forced
        terms, if the bound has enough rows. `"1"` is a constant mass.
    effects : {"linear", "smooth"}
        How numeric columns enter under `formula=None` or `.`. With `"smooth"`, those with at least
        10 distinct values get a spline, and those with 4 to 9 get one beside their line.
    interactions : int
        The most pairs of the mean's candidate columns to find and offer as smooth terms. Try 10.
    outcome : {"value", "interval", "counts"}
        `"interval"` takes two columns, low and high; equal ends are an exact value. `"counts"`
        takes successes and trials, and fits the beta-binomial. Give a two-column `y`, or write
        `a + b ~ ...`.
    bounds : pair of float
        The ends of the outcome's scale. They are never guessed from the data.
    boundary : {"auto", "inflated", "symmetric", "ordered", "squeeze"}
        The model for outcomes on a bound. Under `"auto"` a bound has terms of its own, or with few
        rows is tied to the mean. `"inflated"` always ties it, `"symmetric"` with one intercept for
        both bounds, and `"ordered"` with a slope of 1. `"squeeze"` moves all outcomes inwards.
    link : {"logit", "probit", "cloglog", "loglog"}
        The link of the mean. The bounds' terms stay on the log odds scale.
    resolution : float, optional
        The step of a discrete score, such as 1. The likelihood is then that of a rounded beta
        variable, and predictive distributions are discrete.
    weight_kind : {"sampling", "counts"}
        Sampling weights are relative: their scale changes nothing. With `"counts"`, a row stands
        for so many people, and the fit is that of the expanded table, folds included.
    n_estimators : int or "cv"
        The number of iterations. `"cv"` chooses it by held-out risk.
    max_estimators : int
        The cap for `"cv"`, which otherwise runs until the held-out risk has turned or levelled.
    cv : int, splitter, list of splits or "bootstrap"
        A number gives shuffled folds, and `"bootstrap"` 25 draws. Both keep groups together.
        `None` is 5 folds.
    learning_rate : float or "auto"
        The share of each step that is taken. `"auto"` is 0.5, and 0.3 for a precision, under the
        default stopping. It is 0.1 with a number for `n_estimators`, R's steps or `deselection=0`.
    step : {"optimal", "fixed", "mad", "l2"}
        `"optimal"` scales each step to the likelihood's curvature. The others are R's.
    learners : {"balanced", "mboost"}
        `"balanced"` learners have one degree of freedom each. `"mboost"` gives R's.
    deselection : float or "auto"
        Terms under this share of the risk reduction are dropped, and boosting is run again.
        `"auto"` chooses the share by held-out risk, and is 0 if `n_estimators` is a number.
    start_mu : float, optional
        The starting mean on the unit scale. By default, that of the intercept-only model.
    n_jobs : int, optional
        The number of threads. Results do not depend on it.
    random_state : int, RandomState or None
        Seeds the folds.
    verbose : int
        1 shows a progress bar.
    """

    __module__ = "betaboost"  # Pickles name the class by its public path.

    def __init__(
        self,
        formula: str | None = None,
        *,
        lower_formula: str | None = None,
        upper_formula: str | None = None,
        effects: str = "linear",
        interactions: int = 0,
        outcome: str = "value",
        bounds: tuple[float, float] = (0, 1),
        boundary: str = "auto",
        link: str = "logit",
        resolution: float | None = None,
        weight_kind: str = "sampling",
        n_estimators: int | str = "cv",
        max_estimators: int = 20_000,
        cv: Any = 5,
        learning_rate: float | str = "auto",
        step: str = "optimal",
        learners: str = "balanced",
        deselection: float | str = "auto",
        start_mu: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.formula = formula
        self.lower_formula = lower_formula
        self.upper_formula = upper_formula
        self.effects = effects
        self.interactions = interactions
        self.outcome = outcome
        self.bounds = bounds
        self.boundary = boundary
        self.link = link
        self.resolution = resolution
        self.weight_kind = weight_kind
        self.n_estimators = n_estimators
        self.max_estimators = max_estimators
        self.cv = cv
        self.learning_rate = learning_rate
        self.step = step
        self.learners = learners
        self.deselection = deselection
        self.start_mu = start_mu
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def phi_(self) -> float:
        """The precision: its maximum likelihood value, given the fitted mean."""
        model = self.model_
        return float(model.family.describe(model.intercepts)[PHI][0])
