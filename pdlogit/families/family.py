"""What the solver and the tables may ask of a family."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.families.links import Link
from pdlogit.matrix.design import Design
from pdlogit.matrix.predictors import Predictor

ResponseKind = Literal["binary", "number", "outcomes", "ordered"]
TestOfFit = Literal["Pearson", "deviance", "Hosmer-Lemeshow", "Brant"]


class Evaluation(NamedTuple):
    """By row, for a weight of 1."""

    loss: Array  # Half the deviance.
    score: Array  # Minus its derivative in eta.
    weight: Any  # Its second derivative, the observed information. None unless it was asked for.


class Coding(Protocol):
    """What a family may know of how the response was read."""

    @property
    def kind(self) -> Literal["number", "binary", "shares", "outcomes"]: ...

    @property
    def labels(self) -> tuple[Any, ...]: ...

    def code_of(self, label: Hashable) -> int: ...


@dataclass(frozen=True)
class Family(ABC):
    """Turns a response and linear predictors into loss, score and weights. It never sees X."""

    link: Link

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]  # The default comes first.
    response: ClassVar[ResponseKind]
    estimates_dispersion: ClassVar[bool] = False
    has_likelihood: ClassVar[bool] = True
    further_parameters: ClassVar[int] = 0  # Besides the coefficients, for AIC.
    is_discrete_choice: ClassVar[bool] = False
    #: Where the predictor can diverge, the loss is convex and grows without bound for a row that
    #: is missed. So only separation can leave no maximum, and a great loss shows an overshoot.
    is_convex: ClassVar[bool] = True
    #: The fit options that are this family's own. Every other family refuses them.
    options: ClassVar[tuple[str, ...]] = ()
    mean_range: ClassVar[tuple[float, float]] = (0, 1)
    reaches_edges: ClassVar[bool] = True  # Whether a response may lie on an end of that range.
    #: Whether only counts will do, even as rates or under robust errors.
    needs_whole_numbers: ClassVar[bool] = False
    takes_offset: ClassVar[bool] = True
    has_cutpoints: ClassVar[bool] = False  # They take the intercept's place.
    is_least_squares: ClassVar[bool] = False  # The deviance is the sum of squared residuals.
    estimates_theta: ClassVar[bool] = False  # A shape, fitted in turn with the coefficients.
    firth_links: ClassVar[tuple[str, ...]] = ()
    #: The links under which it takes normal random effects, and so is a `Mixable`.
    random_links: ClassVar[tuple[str, ...]] = ()
    #: By link, what a coefficient's exponential is. Under any other link it means nothing.
    ratios: ClassVar[dict[str, str]] = {}

    @classmethod
    def of(cls, link: Link, response: Coding, **options: Any) -> Family:
        """The family for a coded response, given its own `options`."""
        return cls(link)

    @property
    def parameters(self) -> dict[str, float]:
        """What is estimated besides the coefficients and the dispersion, by field."""
        return {}

    @property
    def ratio_name(self) -> str | None:
        return self.ratios.get(self.link.name)

    @property
    def can_draw(self) -> bool:
        return self.has_likelihood

    @property
    def tests_of_fit(self) -> tuple[TestOfFit, ...]:
        return ()

    def symmetric(self) -> Family:
        """The family with no outcome singled out, which only a penalty can identify."""
        return self

    def compared_outcomes(self, labels: Sequence[Any]) -> list[Any]:
        """The outcomes that have coefficients of their own. Most families have none."""
        return []

    def nests(self, other: Family) -> bool:
        """Whether the other's distributions are all among its own."""
        return type(other) is type(self) and other.link is self.link

    def figures(self, explained: float, dispersion: float, adjustment: float) -> dict[str, float]:
        """Its own columns of `glance`. `adjustment` is the null df over the residual df."""
        return self.parameters

    def predictor(self, design: Design) -> Predictor:
        return Predictor(design)

    @abstractmethod
    def evaluate(self, y: Array, eta: Array, curvature: bool) -> Evaluation:
        """`curvature` asks for the weights too."""

    def derivatives(self, y: Array, eta: Array, order: int) -> list[Array]:
        """The first `order` derivatives of a convex loss in eta. Any family has two."""
        _, score, weight = self.evaluate(y, eta, order > 1)
        return [-score] if weight is None else [-score, weight]

    def score(self, y: Array, eta: Array) -> Array:
        """For steps between two exact passes, so it need not be exact in the tails."""
        return self.evaluate(y, eta, False).score

    def information(self, y: Array, eta: Array) -> Array:
        """By row, the weights behind the standard errors."""
        return np.asarray(self.evaluate(y, eta, True).weight)

    @property
    def is_canonical(self) -> bool:
        """Whether `information` is what `evaluate` returns."""
        return True

    @property
    def is_quadratic(self) -> bool:
        return False

    @abstractmethod
    def mean(self, eta: Array) -> Array:
        """By row, or by outcome and row."""

    @abstractmethod
    def mean_jacobian(self, eta: Array) -> Array:
        """The derivatives of each mean in the predictors: means, by the shape of `eta`."""

    def mean_curvature(self, eta: Array, direction: Array) -> Array:
        """The derivative of `mean_jacobian` along a direction, whose leading axes carry through.

        This serves where each predictor passes through the link on its own.
        """
        jacobian = self.mean_jacobian(eta)
        bend = jacobian * self.link.derivative_ratio(eta, self.link.mean(eta))
        return np.where(jacobian == 0, 0, bend) * np.expand_dims(direction, -1 - eta.ndim)

    @abstractmethod
    def moments(self, y: Array, w: Array | None) -> Array:
        """Weighted sums that determine the null model."""

    @abstractmethod
    def null_eta(self, moments: Array, safe: bool = False) -> Any:
        """The predictors of the null model. If `safe`, they are finite whatever the response."""

    def unit(self, moments: Array) -> float:
        """The scale of the linear predictor."""
        return 1.0

    @abstractmethod
    def draw(
        self, rng: np.random.Generator, mean: Array, weight: Array, dispersion: float
    ) -> Array:
        """Simulated responses."""

    # The range of the mean

    @property
    def eta_range(self) -> tuple[float, float]:
        return -np.inf, np.inf

    @property
    def is_bounded(self) -> bool:
        return self.eta_range != (-np.inf, np.inf)

    @property
    def has_boundary(self) -> bool:
        """Whether finite coefficients can put a mean on the edge of its range."""
        return False

    # Separation. Moving the coefficients along a direction changes the predictors by a `drift`.
    # The likelihood rises for ever along it if no row's margin is negative, and some are positive.

    @property
    def can_separate(self) -> bool:
        return True

    @abstractmethod
    def has_margin(self, y: Array) -> Array:
        """Which of the margins each row has: margins by rows."""

    @abstractmethod
    def margins(self, y: Array, drift: Array) -> Array:
        """Linear in `drift`, whose leading axes carry through."""

    @abstractmethod
    def ties(self, y: Array, tied: Array) -> Array:
        """Weights whose information is singular along just the drifts that keep these margins 0."""

    @property
    def moves(self) -> Array:
        """For each margin, a change in one level's coefficients that opens it."""
        return np.array([[1.0], [-1.0]])

    def resists(self, y: Array) -> Array:
        """For each move, the rows that it would harm."""
        return self.has_margin(y)[::-1]

    def limit(self, eta: Array, drift: Array, tolerance: float) -> Array:
        """The predictors at the far end of a drift."""
        return np.where(abs(drift) > tolerance, np.copysign(np.inf, drift), eta)

    def is_moved(self, eta: Array, drift: Array, tolerance: float) -> Array:
        """For each row, whether a drift would change its mean at these predictors."""
        return np.asarray(np.atleast_2d(np.isfinite(eta) & (abs(drift) > tolerance)).any(axis=0))

    def finite(self, eta: Array) -> Array:
        """Predictors that `evaluate` can take, in place of those of a limit."""
        return eta


def check_ratios(family: Family) -> None:
    """Refuse to exponentiate where that gives no ratio of anything."""
    if family.ratio_name is None:
        raise GlmError(
            f"Under the {family.link.name} link, the exponential of a coefficient means nothing. "
            "Leave exponentiate out, or use marginal_effects(scale='ratio')."
        )
