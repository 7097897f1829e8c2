"""Maximum likelihood: the estimator of an ordinary fit."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from pdlogit.arrays import Array
from pdlogit.covariance.kinds import uncertainty_of
from pdlogit.covariance.scores import GlmScores
from pdlogit.errors import ConvergenceError
from pdlogit.estimators.estimator import COVARIANCE, OFFSETS, WEIGHTS, Estimator, Restricted
from pdlogit.estimators.incidental import incidental_bias
from pdlogit.families.family import Family
from pdlogit.formula.terms import Term
from pdlogit.matrix.basis import find_basis
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.layout import Layout
from pdlogit.model.limits import check_size
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame, layout_of
from pdlogit.optimize.boundary import maximise_in_range
from pdlogit.optimize.maximise import Maximum, maximise
from pdlogit.optimize.newton import TOLERANCE, Objective
from pdlogit.optimize.peaks import exact_subsets, higher_peak
from pdlogit.optimize.problem import Likelihood, Problem
from pdlogit.results.estimate import Estimate
from pdlogit.results.likelihood import constant_deviance
from pdlogit.results.result import Result
from pdlogit.results.uncertainty import Uncertainty

_DEVIANCE_ONLY = 1e-5  # A tolerance. The deviance errs by its square.


class MaximumLikelihood(Estimator):
    title = "An ordinary fit"
    options = WEIGHTS | OFFSETS | COVARIANCE
    takes_partitions = takes_batches = collapses_rows = is_row_wise = True
    remedy_for_undetermined = "Remove such terms, or fit with penalty='ridge'"
    scores: type[GlmScores] = GlmScores

    def maximum(
        self, problem: Problem, start: Array | None = None, tolerance: float = TOLERANCE
    ) -> Maximum:
        return find_maximum(problem, start, tolerance)

    def fit(self, model: Model, frame: ModelFrame, family: Family) -> Result:
        check_size(model, family, frame.nobs)
        basis = find_basis(layout_of(model.variables, model.terms, frame.data.size), frame.data)
        maximum = self.maximum(Problem(Likelihood(basis, family), frame.data))
        estimate = Estimate.of(maximum)
        inverse = _inverse_information(maximum)
        uncertainty = uncertainty_of(
            model, estimate, frame, inverse, self.scores(estimate, inverse)
        )
        separation = maximum.separation if estimate.separated else None
        return Result(model, estimate, uncertainty, frame.nobs, frame.incomplete, frame, separation)

    def findings(self, result: Result) -> list[Warning]:
        return super().findings(result) + incidental_bias(result)

    def restricted(self, result: Result, terms: tuple[Term, ...], purpose: str) -> Restricted:
        if not any(term.variables for term in terms):
            return self.null(result)
        problem, start = smaller_problem(result, terms, purpose)
        maximum = self.maximum(problem, start, _DEVIANCE_ONLY)
        run = maximum.run
        is_plain = self.fits_compare and not maximum.on_boundary
        # The loss is from before the last step, which lowers the deviance by g'H^-1 g.
        last_gain = float(run.gradient @ run.step) if is_plain else 0.0
        deviance = max(2 * run.loss - last_gain, 0.0)
        aliased = problem.predictor.reported(problem.likelihood.basis.aliased, False)
        return Restricted(deviance, int((~aliased).sum()), deviance)

    def null(self, result: Result) -> Restricted:
        recipe = result.model.recipe
        if recipe.formula.intercept and recipe.offsets:
            deviance = self.intercept_deviance(result)
        else:
            deviance = constant_deviance(result)
        return Restricted(deviance, int((~result.labels.is_slope).sum()), deviance)

    def intercept_deviance(self, result: Result) -> float:
        model, data = result.model, result.model_frame("The null deviance").data
        basis = find_basis(Layout(model.variables, model.terms[:1], coded=False), data)
        try:
            return Estimate.of(
                self.maximum(Problem(Likelihood(basis, result.family), data))
            ).deviance
        except ConvergenceError:  # An offset can leave the mean no room.
            return np.nan

    def objective(self, result: Result) -> Objective:
        return result.problem("A profile interval")


def find_maximum(
    problem: Problem, start: Array | None = None, tolerance: float = TOLERANCE
) -> Maximum:
    """The maximum at the family's present parameters."""
    family = problem.family
    if family.has_boundary:
        return maximise_in_range(problem, start, tolerance)
    maximum = maximise(problem, start, tolerance)
    return maximum if family.is_convex or family.is_quadratic else _highest(maximum, tolerance)


def _highest(maximum: Maximum, tolerance: float) -> Maximum:
    """The loss of a gaussian fit with a curved link can have several minima."""
    problem = maximum.problem
    if (higher := higher_peak(problem, maximum.run, partial(exact_subsets, problem))) is not None:
        with suppress(ConvergenceError):
            return maximise(problem.with_(limit=None), higher, tolerance)
    return maximum


def _inverse_information(maximum: Maximum) -> Covariance:
    family, coef = maximum.problem.family, maximum.run.coef
    if maximum.on_boundary:  # The likelihood is not a parabola there.
        return Uncertainty.unknown(len(coef)).inverse
    if family.is_canonical and not family.has_boundary:
        return Covariance.inverse_of(maximum.run.curvature)
    return Covariance.inverse_of(maximum.problem.information(coef))


def smaller_problem(
    result: Result, terms: tuple[Term, ...], purpose: str
) -> tuple[Problem, Array | None]:
    """The likelihood with only some terms, and a start if one is at hand."""
    model = result.model
    data = result.model_frame(purpose).data
    basis = result.estimate.likelihood.basis
    is_mixed = basis.design.layers or basis.design.slope_centre is not None
    if is_mixed or basis.probe is not None or data.pilot(basis.design) is not None:
        # Fewer columns may need another basis, and with many rows they repay finding one.
        basis = find_basis(layout_of(model.variables, terms, data.size), data)
        return Problem(Likelihood(basis, result.family), data), None
    sizes, wanted = [len(span) for span in basis.design.layout.spans], set(terms)
    left_out = np.repeat([term not in wanted for term in model.terms], sizes)
    problem = Problem(Likelihood(replace(basis, aliased=left_out), result.family), data)
    start = _without(result, problem.predictor.reported(left_out, False))
    return problem, None if start is None else problem.predictor.from_user(start)


def _without(result: Result, left_out: Array) -> Array | None:
    """A start: the estimates with some at zero, and the others moved as their covariance says.

    That is the normal conditional mean, b - V[:, k] V[k, k]^-1 b[k], for the k that are left out.
    """
    reported, inverse = result.estimate.reported, result.uncertainty.inverse
    if result.estimate.separated or result.estimate.on_boundary or inverse.local is not None:
        return None
    factor = inverse.to_user(result.estimate.predictor).factor
    pull = np.linalg.lstsq(factor[left_out], reported[left_out], None)[0]
    return np.where(left_out, 0, reported - factor @ pull)
