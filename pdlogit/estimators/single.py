"""One fit: prepare the rows, solve, and find the errors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdlogit.covariance import sandwich
from pdlogit.estimators.findings import findings
from pdlogit.estimators.likelihood import solve
from pdlogit.families import Family
from pdlogit.families.residuals import pearson_sum
from pdlogit.formula.terms import Term
from pdlogit.frame.source import Source
from pdlogit.matrix.basis import find_basis
from pdlogit.matrix.covariance import Covariance
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame, family_of, layout_of, prepare
from pdlogit.model.recipe import Recipe
from pdlogit.optimize.problem import Problem
from pdlogit.results.estimate import Estimate
from pdlogit.results.result import Result, Uncertainty


def fit_one(recipe: Recipe, source: Source) -> tuple[Result, list[Warning]]:
    model, frame, notices = prepare(recipe, source)
    result = fit_rows(model, frame, family_of(model))
    return result, notices + findings(result)


def fit_rows(model: Model, frame: ModelFrame, family: Family) -> Result:
    layout = layout_of(model.variables, model.terms, frame.data.size)
    maximum = solve(find_basis(layout, frame.data), frame.data, family, model.options.method)
    estimate = Estimate.of(maximum)
    if estimate.on_boundary:  # The likelihood is not a parabola there.
        inverse = Covariance(np.full((len(estimate.coef), 1), np.nan))
    elif estimate.family.is_canonical and not estimate.family.has_boundary:
        inverse = Covariance.inverse_of(maximum.run.curvature)
    else:
        inverse = Covariance.inverse_of(maximum.problem.information(estimate.coef))
    uncertainty = uncertainty_of(model, estimate, frame, inverse)
    separation = maximum.separation if estimate.separated else None
    return Result(model, estimate, uncertainty, frame.nobs, frame.incomplete, frame, separation)


def refit(result: Result, terms: tuple[Term, ...], purpose: str) -> Result:
    """The same rows, coding and options, with some of the terms."""
    return fit_rows(replace(result.model, terms=terms), result.model_frame(purpose), result.family)


def uncertainty_of(
    model: Model, estimate: Estimate, frame: ModelFrame, inverse: Covariance
) -> Uncertainty:
    family, kind = estimate.family, model.options.cov
    dispersion, df = 1.0, np.inf
    if family.estimates_dispersion:
        df, squares = frame.nobs - estimate.rank, estimate.deviance
        if family.name != "gaussian":
            problem = Problem(estimate.likelihood, frame.data)
            squares = problem.total(
                lambda block: pearson_sum(family, block, estimate.fitted_eta(block))
            )
        dispersion = squares / df if df > 0 else np.nan
    if kind == "model" or estimate.on_boundary:
        return Uncertainty(
            inverse if dispersion == 1 else inverse.scaled(dispersion), inverse, dispersion, df
        )
    if kind != "cluster":
        return Uncertainty(sandwich.robust(estimate, frame, inverse, kind), inverse, dispersion, df)
    covariance, clusters = sandwich.clustered(model, estimate, frame, inverse)
    return Uncertainty(covariance, inverse, dispersion, clusters - 1, clusters)
