"""The negative binomial's theta. It and the coefficients, nearly orthogonal, take turns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.estimators.estimator import Estimator, Restricted
from pdlogit.estimators.maximum_likelihood import MaximumLikelihood, find_maximum
from pdlogit.families.counts import by_value
from pdlogit.formula.terms import Term
from pdlogit.matrix.block import Block
from pdlogit.optimize.maximise import Maximum
from pdlogit.optimize.newton import TOLERANCE
from pdlogit.optimize.problem import Problem
from pdlogit.optimize.roots import rising_root
from pdlogit.results.result import Result

_NO_EXCESS = 1e7  # Theta over the mean, beyond which the variance is the Poisson's to 7 digits.


class WithTheta(MaximumLikelihood):
    """Maximum likelihood over the coefficients and theta."""

    takes_batches = False

    def maximum(
        self, problem: Problem, start: Array | None = None, tolerance: float = TOLERANCE
    ) -> Maximum:
        poisson = problem.with_(family=type(problem.family)(problem.family.link))
        return maximise_with_theta(poisson, find_maximum)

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


def maximise_with_theta(
    problem: Problem, maximise: Callable[[Problem, Array | None, float], Maximum]
) -> Maximum:
    found = poisson = maximise(problem, None, 1e-6)
    excess, squares, means, total = _overdispersion(poisson)
    family: Any = problem.family
    if excess <= squares / (_NO_EXCESS * max(means / total, 1)):
        return maximise(
            problem.with_(basis=found.problem.likelihood.basis), _start(found), TOLERANCE
        )
    log_theta, history, moved = float(np.log(squares / excess)), found.run.history, np.inf
    for _ in range(100):
        before, earlier_move = log_theta, moved
        log_theta = rising_root(_descent(found), log_theta, 1.0, 1e-4)
        if np.isnan(log_theta):
            break
        moved = abs(log_theta - before)
        settled = found is not poisson and (moved < 1e-7 or earlier_move <= moved < 1e-4)
        shaped = replace(family, theta=float(np.exp(log_theta)))
        turn = problem.with_(basis=found.problem.likelihood.basis, family=shaped)
        found = maximise(turn, _start(found), TOLERANCE if settled else 1e-4)
        found.run.history = history = history + found.run.history
        if settled:
            return found
    raise ConvergenceError("Theta did not converge. Use the quasipoisson family, or fewer terms.")


def _start(found: Maximum) -> Array | None:
    return None if found.on_boundary else found.run.coef  # A barrier needs a start inside.


def _means(found: Maximum) -> Callable[[Block], Array]:
    likelihood, coef = found.problem.likelihood, found.run.coef
    return lambda block: np.maximum(likelihood.family.mean(likelihood.eta(block, coef)), 0)


def _overdispersion(found: Maximum) -> Array:
    """The score for 1 / theta at zero, and the sums that scale it."""
    means = _means(found)

    def sums(block: Block) -> Array:
        mu = means(block)
        parts = (block.y - mu) ** 2 - block.y, mu * mu, mu, np.ones(block.size)
        return np.array([block.total(part) for part in parts])

    return found.problem.total(sums)


def _descent(found: Maximum) -> Callable[[float], tuple[float, float]]:
    """The first two derivatives of the loss in log theta."""
    means = _means(found)

    def derivatives(log_theta: float) -> tuple[float, float]:
        theta = np.exp(log_theta)

        def gammas(y: Array) -> Array:
            first = special.digamma(theta + y) - special.digamma(theta)
            return np.stack([first, special.zeta(2, theta + y) - special.zeta(2, theta)])

        def sums(block: Block) -> Array:
            mu, (first, second) = means(block), by_value(gammas, block.y)
            total = theta + mu
            gap = (mu - block.y) / total
            score = block.total(first - np.log1p(mu / theta) + gap)
            return np.array([score, block.total(second + (mu / theta - gap) / total)])

        score, hessian = found.problem.total(sums)
        return -theta * score, -theta * (score + theta * hessian)

    return derivatives
