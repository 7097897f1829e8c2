"""The negative binomial's theta. It and the coefficients, nearly orthogonal, take turns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from scipy import special

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.estimators.estimator import Estimator, Restricted
from pdlogit.estimators.maximum_likelihood import MaximumLikelihood, find_maximum
from pdlogit.families.counts import NegativeBinomial, by_value
from pdlogit.families.family import Family
from pdlogit.formula.terms import Term
from pdlogit.matrix.block import Block
from pdlogit.optimize.maximise import Maximum
from pdlogit.optimize.newton import TOLERANCE
from pdlogit.optimize.problem import Problem
from pdlogit.optimize.roots import rising_root
from pdlogit.results.result import Result

_NO_EXCESS = 1e7  # Theta over the mean, beyond which the variance is the Poisson's to 7 digits.
POISSON_START = 1e-6  # A tolerance, which leaves the excess variance exact enough to judge.
_FAR = 100  # Times the means, a theta that changes no variance by more than a hundredth.
_TURNS = 100  # Each gains a digit or more, unless the sample is tiny.
_TURN_TOLERANCE = 1e-4  # Newton's last step is taken too, which squares it.
_SETTLED = 1e-7  # A change in log theta.


class WithTheta(MaximumLikelihood):
    """Maximum likelihood over the coefficients and theta."""

    takes_batches = False

    def maximum(
        self, problem: Problem, start: Array | None = None, tolerance: float = TOLERANCE
    ) -> Maximum:
        poisson = problem.with_(family=_at(problem.family, np.inf))
        return with_theta(_Turn(poisson, find_maximum(poisson, None, POISSON_START))).maximum

    def figures(self, result: Result) -> dict[str, Any]:
        """The likelihood gives theta's error, so a fit that does not trust it has none."""
        estimate, error = result.estimate, np.nan
        if result.model.options.cov == "model" and not estimate.on_boundary:
            means = _FixedMeans(estimate.family, result.problem("Theta's error"), estimate.coef)
            error = theta_std_error(_theta(means), means.total)
        return {"theta_std_error": error}

    def restricted(self, result: Result, terms: tuple[Term, ...], purpose: str) -> Restricted:
        """As in R, the deviance is at the fit's own theta. The statistic estimates it afresh."""
        at_theta = MaximumLikelihood().restricted(result, terms, purpose)
        if result.model.options.cov != "model":  # Its tests are Wald's.
            return at_theta
        try:
            return at_theta._replace(criterion=self.criterion(self.refit(result, terms, purpose)))
        except ConvergenceError:
            return at_theta._replace(criterion=np.nan)

    def null(self, result: Result) -> Restricted:
        return Estimator.null(self, result)


class Fitted(Protocol):
    """Coefficients that are best at some theta. Any estimator of counts can offer this."""

    @property
    def family(self) -> Family: ...

    def total(self, function: Callable[[Block, Array], Array]) -> Array:
        """One pass over the rows. `function` takes a block and its fitted means."""

    def refit(self, family: Family, tolerance: float) -> Self:
        """The best coefficients at another theta, starting from these."""


F = TypeVar("F", bound=Fitted)


def with_theta(poisson: F) -> F:
    """The global maximum, from a fit at infinite theta, which need be good to `POISSON_START` only.

    Small counts may ask for a small theta while large ones that are closely fitted ask for a large
    one, so the likelihood can have two peaks. It is climbed from below and from above.
    """
    starts = _Starts.of(poisson)
    low = _climb(poisson, starts.low, starts.ceiling)
    peaks = [] if low is None else [low]
    if starts.high == np.inf:
        peaks.append(poisson)
    elif low is None or not _is_same_peak(poisson, starts, _theta(low)):
        peaks.append(_climb(poisson, starts.high, starts.ceiling) or poisson)
    best = peaks[0] if len(peaks) == 1 else max(peaks, key=_log_likelihood)
    return best.refit(best.family, TOLERANCE)


def best_theta(problem: Problem, coef: Array) -> float:
    """The theta of greatest likelihood at the means of these coefficients. It may be infinite."""
    return _theta(with_theta(_FixedMeans(_at(problem.family, np.inf), problem, coef)))


def _theta(fit: Fitted) -> float:
    return fit.family.parameters["theta"]


def _at(family: Family, theta: float) -> Family:
    assert isinstance(family, NegativeBinomial)
    return replace(family, theta=theta)


class _Sums(NamedTuple):
    """Over the rows. A row's excess is (y - mu)^2 - y, and its even weight 1 / (mu + 1)^2."""

    rows: float
    means: float
    squares: float  # Of the means, as are the cubes.
    cubes: float
    excess: float
    even_squares: float
    even_excess: float
    variance: float  # Of `even_excess`.


class _Starts(NamedTuple):
    """Moment estimates of theta: sum of v mu^2, over sum of v ((y - mu)^2 - y), for weights v."""

    low: float  # Weighs large and small means alike, and errs low by three standard errors.
    high: float  # Has v = 1, as the score at the Poisson does. Infinite if that shows no excess.
    ceiling: float  # Above it the likelihood is a line in 1 / theta, and has no peak.

    @classmethod
    def of(cls, poisson: Fitted) -> _Starts:
        def sums(block: Block, mu: Array) -> Array:
            square, excess, even = mu * mu, (block.y - mu) ** 2 - block.y, 1 / (mu + 1) ** 2
            plain = np.ones(block.size), mu, square, square * mu, excess
            evened = even * square, even * excess, (even * excess) ** 2
            return np.array([block.total(part) for part in (*plain, *evened)])

        total = _Sums(*poisson.total(sums))
        has_excess = total.excess > total.squares / (_NO_EXCESS * max(total.means / total.rows, 1))
        high = total.squares / total.excess if has_excess else np.inf
        ceiling = _FAR * np.nanmax([1, total.cubes / total.squares, high if has_excess else 0])
        low = total.even_squares / (max(total.even_excess, 0) + 3 * np.sqrt(total.variance))
        return cls(np.nanmin([low, high, ceiling / 2]), high, ceiling)


def _climb(fit: F, theta: float, ceiling: float) -> F | None:
    """Take turns from this theta, up to a peak. None if that leads to infinity."""
    moved = np.inf
    for _ in range(_TURNS):
        fit = fit.refit(_at(fit.family, theta), _TURN_TOLERANCE)
        before, theta = theta, _nearest_peak(fit, theta, ceiling)
        if theta == np.inf:
            return None
        earlier, moved = moved, abs(np.log(theta / before))
        if moved < _SETTLED or earlier <= moved < _TURN_TOLERANCE:  # The second is rounding.
            return fit
    raise _no_theta()


def _is_same_peak(poisson: Fitted, starts: _Starts, theta: float) -> bool:
    """Whether the climb from above would end at this theta too. Two peaks lie further apart."""
    return (
        starts.high < 2 * theta or _nearest_peak(poisson, starts.high, starts.ceiling) < 2 * theta
    )


def _nearest_peak(fit: Fitted, theta: float, ceiling: float) -> float:
    """At the fit's means, by Newton's method in log theta."""

    def descent(log_theta: float) -> tuple[float, float]:
        if (theta := np.exp(log_theta)) > ceiling:
            return 0.0, 1.0  # Ends the search.
        score, hessian = fit.total(partial(_derivatives, theta))
        return -theta * score, -theta * (score + theta * hessian)

    theta = float(np.exp(rising_root(descent, np.log(theta), 1.0, _TURN_TOLERANCE)))
    if np.isnan(theta):
        raise _no_theta()
    return theta if theta <= ceiling else np.inf


def _no_theta() -> ConvergenceError:
    return ConvergenceError("Theta did not converge. Use the quasipoisson family, or fewer terms.")


def _derivatives(theta: float, block: Block, mu: Array) -> Array:
    """The first two of the log-likelihood in theta. The first is the sum over the rows of

    digamma(theta + y) - digamma(theta) - log(1 + mu / theta) + (mu - y) / (theta + mu).
    """

    def gammas(y: Array) -> Array:
        first = special.digamma(theta + y) - special.digamma(theta)
        return np.stack([first, special.zeta(2, theta + y) - special.zeta(2, theta)])

    first, second = by_value(gammas, block.y)
    total = theta + mu
    gap = (mu - block.y) / total
    score = block.total(first - np.log1p(mu / theta) + gap)
    return np.array([score, block.total(second + (mu / theta - gap) / total)])


def _log_likelihood(fit: Fitted) -> float:
    family = fit.family
    assert isinstance(family, NegativeBinomial)

    def total(block: Block, mu: Array) -> Array:
        at_mean = by_value(family.log_density_at_mean, block.y)
        return block.total(at_mean - family.loss(block.y, mu))

    return float(fit.total(total))


def theta_std_error(
    theta: float, total: Callable[[Callable[[Block, Array], Array]], Array]
) -> float:
    """From the observed information at the fitted means, as in `glm.nb`."""
    if theta == np.inf:
        return np.nan
    return float((-total(partial(_derivatives, theta))[1]) ** -0.5)


@dataclass(frozen=True, eq=False)
class _FixedMeans:
    family: Family
    problem: Problem
    coef: Array

    def total(self, function: Callable[[Block, Array], Array]) -> Array:
        likelihood, coef = self.problem.likelihood, self.coef

        def of_block(block: Block) -> Array:
            mean = likelihood.family.mean(likelihood.eta(block, coef))
            return function(block, np.maximum(mean, 0))

        return self.problem.total(of_block)

    def refit(self, family: Family, tolerance: float) -> Self:
        return replace(self, family=family)


@dataclass(frozen=True, eq=False)
class _Turn:
    """The maximum likelihood fit at one theta."""

    problem: Problem  # Without a limit.
    maximum: Maximum

    @property
    def family(self) -> Family:
        return self.maximum.problem.family

    def total(self, function: Callable[[Block, Array], Array]) -> Array:
        return _FixedMeans(self.family, self.maximum.problem, self.maximum.run.coef).total(function)

    def refit(self, family: Family, tolerance: float) -> _Turn:
        old = self.maximum
        problem = self.problem.with_(basis=old.problem.likelihood.basis, family=family)
        start = None if old.on_boundary else old.run.coef  # A barrier needs a start inside.
        new = find_maximum(problem, start, tolerance)
        new.run.history = old.run.history + new.run.history
        return _Turn(problem, new)
