"""Extended boosted beta regression."""

from typing import Any

from betaboost.estimators.base import BaseBetaBoost


class BetaBoostLSS(BaseBetaBoost):
    """Beta regression that boosts both the mean and the precision.

    It takes all the parameters of `BetaBoostRegressor`, and these.

    Parameters
    ----------
    phi_formula : str, optional
        The precision's terms. By default they are the mean's candidate and forced terms, without
        its offsets and random effects. `"1"` is a constant.
    method : {"noncyclic", "cyclic"}
        In each iteration, update the parameter that gains most, or all in turn.
    n_estimators : int, pair of int or "cv"
        The cyclic method takes a pair: the updates of the mean and of the precision. Bounds with
        terms get as many as the mean.
    learning_rate : float, pair of float or "auto"
        A pair is for the mean and the bounds, and for the precision.
    start_phi : float, optional
        The starting precision. By default, that of the intercept-only model.
    """

    __module__ = "betaboost"  # Pickles name the class by its public path.

    def __init__(
        self,
        formula: str | None = None,
        phi_formula: str | None = None,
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
        n_estimators: int | tuple[int, int] | str = "cv",
        max_estimators: int = 20_000,
        cv: Any = 5,
        learning_rate: float | tuple[float, float] | str = "auto",
        step: str = "optimal",
        learners: str = "balanced",
        deselection: float | str = "auto",
        method: str = "noncyclic",
        start_mu: float | None = None,
        start_phi: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.formula = formula
        self.phi_formula = phi_formula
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
        self.method = method
        self.start_mu = start_mu
        self.start_phi = start_phi
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
