"""What a family is: its parameters, its likelihood, where to start, and its distribution."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from betaboost.arguments import check, one_of
from betaboost.data.scale import Scale
from betaboost.engine.likelihood import Likelihood, Parameter, Pass
from betaboost.engine.problem import Target
from betaboost.families.distribution import PredictiveDistribution
from betaboost.families.links import LINKS, Link
from betaboost.families.recording import Links, Recording

MU, PHI, LOWER, UPPER = "mu", "phi", "lower", "upper"
BOUNDS = (LOWER, UPPER)


class Label(NamedTuple):
    """How summaries and figures speak of a parameter."""

    title: str
    scale: str
    of: str

    @property
    def link(self) -> str:
        return f"{self.scale} of the {self.of}"


#: The parameters that a formula can give terms to.
LABELS = {
    MU: Label("Mean", "logit", "mean"),
    PHI: Label("Precision", "log", "precision"),
    LOWER: Label("Lower bound", "log odds", "lower bound"),
    UPPER: Label("Upper bound", "log odds", "upper bound"),
}


class Evidence(NamedTuple):
    """What a family may look at to choose its form."""

    scale: Scale
    n_rows: float
    on_bounds: tuple[float, float]  # The rows on each.
    n_forced: int  # The mean's forced columns.
    written: frozenset[str]  # The bounds that were given a formula.
    mixed: bool  # Whether there are random effects.


@dataclass(frozen=True)
class Family(Recording, ABC):
    """Its fields are saved with a model. Outcomes `y` are as `read` gives them: not squeezed."""

    scale: Scale
    link: str = field(default="logit", kw_only=True)  # Of the mean.
    #: Whether `lower_formula` and `upper_formula` have a meaning.
    takes_bound_formulas: ClassVar[bool] = False

    @classmethod
    def options(cls, evidence: Evidence) -> Sequence[Self]:
        """The forms that suit this evidence, the simplest first. Their fit decides among them."""
        return [cls(evidence.scale)]

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]:
        """The predictors, `MU` and `PHI` first."""

    @property
    def with_terms(self) -> list[str]:
        """The parameters that can have terms."""
        return [parameter.name for parameter in self.parameters if parameter.has_terms]

    def require(self, parameter: str) -> None:
        check("parameter", parameter, one_of(*LABELS))
        if parameter not in self.with_terms:
            raise ValueError(
                f"This model has no terms for {parameter!r}; its family is: {self.title}. A bound "
                f'has terms under boundary="auto" if it has enough rows, or a {parameter}_formula.'
            )

    @property
    def has_mass(self) -> tuple[bool, bool]:
        """Whether each bound has a probability of its own."""
        return False, False

    @property
    def expects_bounds(self) -> tuple[bool, bool]:
        """Whether the probability of each bound was estimated from rows that lie on it."""
        return self.has_mass

    def label(self, name: str) -> Label:
        return LABELS[name]._replace(scale=self._link.title) if name == MU else LABELS[name]

    @property
    def _link(self) -> Link:
        return LINKS[self.link]

    def link_of(self, mean: np.ndarray) -> np.ndarray:
        """The mean's predictor at this value of `MU`."""
        return self._link.of_mean(mean)

    def boundary_params(self, intercepts: Mapping[str, float]) -> dict[str, float]:
        """The γs, if it has any."""
        return {}

    # Fitting.

    @abstractmethod
    def passes(self, y: np.ndarray) -> list[Pass]:
        """The compiled steps that give the likelihood of these outcomes."""

    @abstractmethod
    def guess(self, y: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
        """Intercepts that are close enough for Newton's method.

        A leading axis of both arguments runs over several outcomes.
        """

    def penalties(self, y: np.ndarray, people: np.ndarray) -> list[Pass]:
        """Further passes, which keep the fit finite where the likelihood would not.

        `people` is how many each row stands for.
        """
        return []

    def loss_caps(self, y: np.ndarray) -> np.ndarray:
        """The most that each outcome may lose when it is held out, under the default stopping."""
        return np.full(len(y), np.inf)

    def is_graded(self, y: np.ndarray) -> np.ndarray:
        """Whether an outcome is more than binary."""
        points = self.scale.squeeze(self.points(y))
        return np.asarray(((points > 0) & (points < 1)).any(axis=-1))

    def has_density(self, y: np.ndarray) -> np.ndarray:
        """Whether each outcome counts with a density, rather than a probability."""
        values = self.scale.squeeze(y)
        return (values > 0) & (values < 1) & (not self.scale.n_steps)

    def on_mass(self, y: np.ndarray) -> np.ndarray:
        """(2, n): whether each outcome lies on each bound's own mass."""
        y = self.points(y)
        return np.array([(y <= 0) & self.has_mass[0], (y >= 1) & self.has_mass[1]])

    def off_mass(self, y: np.ndarray) -> np.ndarray:
        return ~np.logical_or(*self.on_mass(y))

    def likelihood(self, y: np.ndarray) -> Likelihood:
        return Likelihood(self.parameters, self.passes(y))

    def target(self, y: np.ndarray, people: np.ndarray, caps_losses: bool) -> Target:
        return Target(
            Likelihood(self.parameters, self.passes(y) + self.penalties(y, people)),
            partial(self.guess, y),
            informs_precision=self.off_mass(y),
            loss_caps=self.loss_caps(y) if caps_losses else np.full(len(y), np.inf),
        )

    # The distribution.

    def distribution(self, links: Links, spread: np.ndarray) -> PredictiveDistribution:
        return PredictiveDistribution(self, links, spread)

    @abstractmethod
    def describe(self, links: Links) -> dict[str, np.ndarray]:
        """The columns of `predict_params`."""

    @abstractmethod
    def moments(self, links: Links) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of `y`."""

    @property
    def mean_reads(self) -> list[str]:
        """The parameters that `mean` needs."""
        return [parameter.name for parameter in self.parameters]

    def mean(self, links: Links) -> np.ndarray:
        return self.moments(links)[0]

    @abstractmethod
    def cdf(self, links: Links, value: np.ndarray) -> np.ndarray:
        """Of the value before it is rounded or unsqueezed, without the upper bound's own mass."""

    @abstractmethod
    def ppf(self, links: Links, q: np.ndarray) -> np.ndarray:
        """The inverse of `cdf`."""

    @abstractmethod
    def draw(self, links: Links, rng: np.random.Generator) -> np.ndarray:
        """Values as `ppf` gives them."""

    @abstractmethod
    def sharpness(self, links: Links) -> np.ndarray:
        """About the most information that one outcome can hold on its random effects."""

    def moment_sharpness(self, links: Links) -> np.ndarray:
        """The same for the moments, which may be far smoother than the density."""
        return self.sharpness(links)

    def probabilities(self, links: Links) -> np.ndarray:
        """Rows by scores, on a discrete scale."""
        edges = self.scale.upper_edge(np.arange(self.scale.n_steps or 1), self.has_mass)
        return np.diff(self.cdf(links, edges[:, None]), axis=0, prepend=0, append=1).T

    def expected(self, y: np.ndarray, links: Links, spread: np.ndarray) -> np.ndarray:
        """Each outcome's expected value on the unit scale, given what was recorded of it."""
        return self.points(y)

    def shifted(self, links: Links, effects: np.ndarray | float) -> Links:
        """The predictors with these random effects added."""
        moved = {parameter.name for parameter in self.parameters if parameter.takes_random_effects}
        return {name: link + effects if name in moved else link for name, link in links.items()}

    def residuals(self, name: str, links: Links, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Residuals of unit variance, and how fast their mean moves with this predictor."""
        k = [parameter.name for parameter in self.parameters].index(name)
        rows = self.likelihood(y).evaluate(links)
        root = np.sqrt(rows.information[rows.pairs[k, k]].clip(min=0))
        return np.divide(rows.scores[k], root, out=np.zeros(len(y)), where=root > 0), root
