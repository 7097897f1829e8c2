"""The estimator of `penalty=`."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

import numpy as np

from pdlogit.errors import GlmError
from pdlogit.estimators.estimator import OFFSETS, WEIGHTS, Estimator, Restricted
from pdlogit.estimators.findings import findings
from pdlogit.estimators.maximum_likelihood import MaximumLikelihood
from pdlogit.estimators.penalised.estimate import PenalisedEstimate, penalised
from pdlogit.estimators.penalised.fitting import penalised_estimate
from pdlogit.estimators.penalised.path import PenaltyPath
from pdlogit.estimators.penalised.terms import (
    check_options,
    given_strength,
    l1_ratio_of,
    recoded,
    unpenalised_products,
)
from pdlogit.families import Family
from pdlogit.families.residuals import pearson_sum
from pdlogit.messages import listed
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.model.recipe import Recipe
from pdlogit.optimize.problem import Problem
from pdlogit.results.result import Result
from pdlogit.results.uncertainty import Uncertainty


class Penalised(Estimator):
    title = "A penalised fit"
    options = (
        WEIGHTS
        | OFFSETS
        | {"penalty", "l1_ratio", "strength", "folds", "unpenalized"}
        | {"cluster", "cov"}  # Clusters shape the folds. They and sampling weights set `cov`.
    )
    takes_partitions = collapses_rows = is_row_wise = True
    fits_compare = has_references = False
    remedy_for_undetermined = "Take such terms out of unpenalized="
    lacks_inference = (
        "A penalty biases the estimates, so they have no standard errors or tests. "
        "Compare penalised fits with cross_validate(), or fit without penalty= for inference."
    )

    def check(self, recipe: Recipe) -> None:
        super().check(recipe)
        check_options(recipe.options)
        if len(unpenalised_products(recipe)) == len(recipe.formula.terms):
            raise GlmError("No term is left for the penalty. Add one, or leave penalty= out.")

    def fit(self, model: Model, frame: ModelFrame, family: Family) -> Result:
        model = recoded(model)
        estimate = penalised_estimate(model, frame)
        uncertainty = Uncertainty.unknown(len(estimate.coef), _dispersion(estimate, frame))
        return Result(model, estimate, uncertainty, frame.nobs, frame.incomplete, frame)

    def findings(self, result: Result) -> list[Warning]:
        return findings(
            result,
            cause="the unpenalized terms predict some outcomes perfectly",
            remedy="For finite ones, take those terms out of unpenalized=.",
        )

    def null(self, result: Result) -> Restricted:
        null = MaximumLikelihood().null(result)
        if null.rank > 0 and _is_symmetric(result):  # One outcome's intercept is redundant.
            return null._replace(rank=null.rank - 1)
        return null

    def figures(self, result: Result) -> dict[str, Any]:
        """Whatever counts coefficients counts the effective degrees of freedom instead."""
        estimate, nobs, null = penalised(result), result.nobs, self.null(result)
        used, likelihood = estimate.effective_df, self.log_likelihood(result)
        parameters, spare = used + self.further_parameters(result), nobs - used
        explained = 1 - float(np.divide(estimate.deviance, null.deviance))
        adjustment = (nobs - null.rank) / spare if spare > 0 else np.nan
        return result.family.figures(explained, result.uncertainty.dispersion, adjustment) | {
            "rank": used,
            "df_residual": spare,
            "aic": 2 * (parameters - likelihood),
            "bic": float(np.log(nobs)) * parameters - 2 * likelihood,
            "df": np.nan,
            "strength": estimate.strength,
        }

    def notes(self, result: Result) -> list[str]:
        options, estimate = result.model.options, penalised(result)
        name = str(options.penalty).replace("_", " ")
        if options.penalty == "elastic_net":
            name += f" (l1_ratio {l1_ratio_of(options):g})"
        line = f"Penalty: {name}, strength {estimate.strength:.4g}"
        if given_strength(options) is None:
            is_lowest = options.strength != "1se"
            line += ", at" if is_lowest else ", within a standard error of"
            line += " the lowest cross-validated deviance"
        lines = [line]
        if options.unpenalized:
            lines.append(f"Unpenalized: {listed(options.unpenalized)}")
        variables = result.model.variables
        has_levels = any(
            variables[v].levels and not is_reduced
            for term in result.model.terms
            for v, is_reduced in zip(term.variables, term.reduced)
        )
        owners = ["level"] if has_levels else []
        if _is_symmetric(result):
            owners.append("outcome")
        if owners:
            lines.append(
                f"Every {' and '.join(owners)} has a coefficient, so an effect is the difference "
                "of two: see contrasts() and marginal_effects()."
            )
        if given_strength(options) is None and estimate.path.still_falls:
            lines.append("That deviance still falls where the path ends: try a smaller strength.")
        return lines

    def record(self, result: Result) -> dict[str, Any]:
        estimate = penalised(result)
        path = {f"path_{name}": values for name, values in estimate.path.table.items()}
        return {"strength": estimate.strength, "effective_df": estimate.effective_df} | path

    def restored(self, result: Result, record: dict[str, Any]) -> Result:
        estimate = result.estimate.extended(
            PenalisedEstimate,
            strength=float(record["strength"]),
            path=PenaltyPath(
                *(np.array(record[f"path_{field.name}"]) for field in fields(PenaltyPath))
            ),
            effective_df=float(record["effective_df"]),
        )
        return replace(result, estimate=estimate)


def _is_symmetric(result: Result) -> bool:
    """Whether it is multinomial, and so has coefficients for every outcome."""
    return result.estimate.predictor.outputs > 1


def _dispersion(estimate: PenalisedEstimate, frame: ModelFrame) -> float:
    """Pearson's, on the degrees of freedom that the fit leaves."""
    family, spare = estimate.family, frame.nobs - estimate.effective_df
    if not family.estimates_dispersion:
        return 1.0
    problem = Problem(estimate.likelihood, frame.data)
    squares = problem.total(lambda block: pearson_sum(family, block, estimate.fitted_eta(block)))
    return float(squares / spare) if spare > 0 else np.nan
