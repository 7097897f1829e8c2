"""Firth's penalty, half the log determinant of the information, which keeps estimates finite."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from math import isfinite

import numpy as np

from pdlogit.arrays import Array
from pdlogit.covariance.scores import AdjustedScores
from pdlogit.errors import ConvergenceError, GlmError
from pdlogit.estimators.estimator import Estimator, Restricted
from pdlogit.estimators.maximum_likelihood import MaximumLikelihood
from pdlogit.matrix.arrow import Cholesky
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.design import Gram
from pdlogit.model.recipe import Recipe
from pdlogit.optimize.curvature import Curvature
from pdlogit.optimize.maximise import Maximum, maximise
from pdlogit.optimize.newton import Objective, Point, Run, Want, expansion, newton
from pdlogit.optimize.path import Path
from pdlogit.optimize.peaks import higher_peak, moved_rows
from pdlogit.optimize.problem import Problem
from pdlogit.results.result import Result

TOLERANCE = 1e-9  # The curvature is not exact, so the last step does not square the error.
_START_TOLERANCE = 1e-3  # About what the penalty moves a fit to many rows.


class Firth(MaximumLikelihood):
    title = "Firth's method"
    options = MaximumLikelihood.options | {"method"}
    takes_batches = fits_compare = False
    scores = AdjustedScores

    def check(self, recipe: Recipe) -> None:
        super().check(recipe)
        if recipe.options.link not in recipe.options.kind.firth_links:
            raise GlmError(
                "method='firth' is for logit and log-Poisson fits. Use one of those, or 'mle'."
            )

    def maximum(
        self, problem: Problem, start: Array | None = None, tolerance: float = TOLERANCE
    ) -> Maximum:
        return maximise_firth(problem)

    def findings(self, result: Result) -> list[Warning]:
        """Without a warning of the bias from many small levels, most of which it removes."""
        return Estimator.findings(self, result)

    def null(self, result: Result) -> Restricted:
        if not result.model.recipe.formula.intercept:
            return super().null(result)
        deviance = self.intercept_deviance(result)
        return Restricted(deviance, 1, deviance)

    def likelihood_ratio(self, result: Result, chosen: Array, smaller: Restricted) -> float:
        """A smaller model has another penalty, so this one is fitted with the chosen at zero."""
        objective, estimate = self.objective(result), result.estimate
        best = expansion(objective, estimate.coef)
        fixed = estimate.reported_as_combinations()[chosen & ~estimate.aliased]
        loss, _ = Path(objective, fixed, estimate.coef, best).at(np.zeros(len(fixed)))
        return 2 * float(loss - best.loss)

    def objective(self, result: Result) -> Objective:
        return FirthObjective(result.problem("This test"))


class FirthObjective:
    """The loss less log det(X'WX) / 2, in two passes: the information, and then the leverages h.

    The penalty's gradient is X'(h mu'' / mu') / 2, where the primes are derivatives in eta.
    """

    #: Set high, as its curvature is only approximate, and secants do better than a new one.
    curvature_cost = 20.0

    def __init__(self, problem: Problem) -> None:
        self.problem, self.size = problem, problem.size

    def __call__(self, coef: Array, want: Want) -> Point:
        problem, likelihood = self.problem, self.problem.likelihood
        plain = problem(coef, Want.CURVATURE)
        if plain.loss is None or plain.curvature is None or not plain.curvature.is_full_rank:
            return plain._replace(loss=np.inf)
        inverse, family = Covariance.inverse_of(plain.curvature), likelihood.family

        def extra_data(block: Block) -> tuple[Array, Gram | None]:
            eta = likelihood.eta(block, coef)
            mu, unit_weight = family.mean(eta), family.information(block.y, eta)
            weight = block.weighted(unit_weight)
            # Unlike `Estimate.leverage`, this adds up the observations that a row stands for.
            leverage = weight * inverse.of_rows(likelihood.predictor, block)
            # The penalty acts as extra data: half an event, and where trials bound the mean, half
            # a failure. Only further trials add curvature.
            extra = leverage * unit_weight * isfinite(family.mean_range[1])
            gram = block.gram(weight + extra) if want is Want.CURVATURE else None
            score = leverage * family.link.derivative_ratio(eta, mu) / 2
            return block.transpose_matvec(score), gram

        gradient, gram = problem.total(extra_data, inverse.factor.shape[1])
        steps = None if gram is None else Cholesky(problem.design.assemble(gram), likelihood.pinned)
        loss = plain.loss - _penalty(plain.curvature)
        return Point(loss, plain.gradient + gradient, steps, plain.worst)


def _penalty(information: Curvature) -> float:
    """The logarithm of Jeffreys' prior."""
    return information.log_determinant() / 2


def _near_starts(problem: Problem) -> Iterator[Array]:
    """With many rows the penalty moves the plain maximum little, and that is quicker to find."""
    if problem.data.pilot(problem.design) is not None:
        with suppress(ConvergenceError):
            plain = maximise(problem, None, _START_TOLERANCE)
            if plain.problem.likelihood is problem.likelihood:  # Not separated.
                yield plain.run.coef


def maximise_firth(problem: Problem) -> Maximum:
    objective = FirthObjective(problem)
    run = _climb(objective, chain(_near_starts(problem), problem.cold_starts()))
    if (higher := higher_peak(objective, run, partial(moved_rows, problem, objective))) is not None:
        run = _climb(objective, [higher])
    plain = expansion(problem, run.coef)
    run.loss, run.curvature = plain.loss, plain.curvature
    return Maximum(problem, run)


def _climb(objective: FirthObjective, starts: Iterable[Array]) -> Run[Cholesky]:
    run = newton(objective, starts, tolerance=TOLERANCE, final=Want.LOSS, is_exact=False)
    if not run.converged:
        raise ConvergenceError(
            "Firth's fit did not converge. Use fewer terms, or pool rare levels."
        )
    return run
