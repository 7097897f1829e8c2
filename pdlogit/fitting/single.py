"""One fit: prepare the rows, solve, and find the errors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdlogit.design.basis import find_basis
from pdlogit.design.covariance import Covariance
from pdlogit.errors import AliasWarning, BoundaryWarning, SeparationWarning, listed
from pdlogit.families import Family
from pdlogit.fitting import sandwich
from pdlogit.fitting.residuals import pearson_sum
from pdlogit.fitting.result import Errors, Result
from pdlogit.formula.terms import Term
from pdlogit.frame.source import Source
from pdlogit.model.model import Model
from pdlogit.model.options import FIRTH
from pdlogit.model.prepare import Sample, family_of, layout_of, prepare
from pdlogit.model.recipe import Recipe
from pdlogit.solver.estimate import Estimate, solve
from pdlogit.solver.problem import Problem


def fit_one(recipe: Recipe, source: Source) -> tuple[Result, list[Warning]]:
    model, sample, notices = prepare(recipe, source)
    result = fit_rows(model, sample, family_of(model))
    return result, notices + findings(result)


def fit_rows(model: Model, sample: Sample, family: Family) -> Result:
    layout = layout_of(model.variables, model.terms, sample.data.size)
    maximum = solve(find_basis(layout, sample.data), sample.data, family, model.options.method)
    estimate = Estimate.of(maximum)
    if estimate.on_boundary:  # The likelihood is not a parabola there.
        inverse = Covariance(np.full((len(estimate.coef), 1), np.nan))
    elif estimate.family.is_canonical and not estimate.family.has_boundary:
        inverse = Covariance.inverse_of(maximum.run.curvature)
    else:
        inverse = Covariance.inverse_of(maximum.problem.information(estimate.coef))
    errors = errors_of(model, estimate, sample, inverse)
    separation = maximum.separation if estimate.separated else None
    return Result(model, estimate, errors, sample.nobs, sample.incomplete, sample, separation)


def refit(result: Result, terms: tuple[Term, ...], purpose: str) -> Result:
    """The same rows, coding and options, with some of the terms."""
    return fit_rows(replace(result.model, terms=terms), result.rows(purpose), result.family)


def errors_of(model: Model, estimate: Estimate, sample: Sample, inverse: Covariance) -> Errors:
    family, kind = estimate.family, model.options.cov
    dispersion, df = 1.0, np.inf
    if family.estimates_dispersion:
        df, squares = sample.nobs - estimate.rank, estimate.deviance
        if family.name != "gaussian":
            problem = Problem(estimate.likelihood, sample.data)
            squares = problem.total(
                lambda block: pearson_sum(family, block, estimate.fitted_eta(block))
            )
        dispersion = squares / df if df > 0 else np.nan
    if kind == "model" or estimate.on_boundary:
        return Errors(
            inverse if dispersion == 1 else inverse.scaled(dispersion), inverse, dispersion, df
        )
    if kind != "cluster":
        return Errors(sandwich.robust(estimate, sample, inverse, kind), inverse, dispersion, df)
    covariance, clusters = sandwich.clustered(model, estimate, sample, inverse)
    return Errors(covariance, inverse, dispersion, clusters - 1, clusters)


def findings(result: Result) -> list[Warning]:
    """What the user must be told about a fit."""
    estimate, family = result.estimate, result.family
    found: list[Warning] = []
    if estimate.rank < len(estimate.reported):
        columns = np.array(result.model.column_names, object)[estimate.likelihood.basis.aliased]
        found.append(
            AliasWarning(
                f"Earlier columns determine {listed(columns)}, so the estimates there are NaN. "
                "The others are those of the model without them."
            )
        )
    if estimate.separated:
        names = np.array(result.names, object)[~np.isfinite(estimate.reported) & ~estimate.aliased]
        has_firth = (family.name, family.link.name) in FIRTH
        remedy = "use method='firth'" if has_firth else "pool rare levels or remove the terms"
        found.append(
            SeparationWarning(
                f"Separation: some outcomes are predicted perfectly, so there is no finite "
                f"estimate for {listed(names, 12)}. The other results are those of the limit. "
                f"For finite ones, {remedy}."
            )
        )
    if estimate.on_boundary:
        found.append(
            BoundaryWarning(
                f"The maximum puts some fitted means on the edge of their range, so Wald errors do "
                f"not apply and are NaN. The {family.links[0]} link has no such edge."
            )
        )
    return found
