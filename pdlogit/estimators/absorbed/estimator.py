"""The estimator of `y ~ x | a + b`. Its results are those of `y ~ a + b + x`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pdlogit.arrays import Array, Table, stacked
from pdlogit.errors import ConvergenceError, GlmError
from pdlogit.estimators.absorbed import describe, saving
from pdlogit.estimators.absorbed.errors import uncertainty
from pdlogit.estimators.absorbed.estimate import absorbed, estimate_of
from pdlogit.estimators.absorbed.groupings import Groupings
from pdlogit.estimators.absorbed.information import EXACT
from pdlogit.estimators.absorbed.leverages import MAX_BY_LEVEL, leverage
from pdlogit.estimators.absorbed.limits import Peeled
from pdlogit.estimators.absorbed.maximise import PanelMaximum, maximise
from pdlogit.estimators.absorbed.panel import Panel, Shape, Working
from pdlogit.estimators.absorbed.regression import regression
from pdlogit.estimators.estimator import COVARIANCE, OFFSETS, WEIGHTS, Estimator, Restricted
from pdlogit.estimators.maximum_likelihood import MaximumLikelihood
from pdlogit.estimators.theta import theta_std_error, with_theta
from pdlogit.families.family import Family
from pdlogit.formula.terms import Term, code_terms
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import Data
from pdlogit.matrix.design import Design
from pdlogit.matrix.rows import Rows
from pdlogit.messages import shown
from pdlogit.model.limits import check_size
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame, layout_of
from pdlogit.model.recipe import Recipe
from pdlogit.results.result import Result, remembered

MAX_COLUMNS = 2_000  # Within the levels they are all dense, and cost their square in every row.


class Absorbed(Estimator):
    title = "A fit with absorbed effects"
    options = WEIGHTS | OFFSETS | COVARIANCE
    takes_absorbed = takes_partitions = collapses_rows = is_row_wise = True

    def check(self, recipe: Recipe) -> None:
        super().check(recipe)
        if recipe.options.kind.response in ("outcomes", "ordered"):
            raise GlmError(
                f"Absorbed effects need one linear predictor, and the {recipe.options.family} "
                "family has several. Write the factors as terms."
            )

    def fit(self, model: Model, frame: ModelFrame, family: Family) -> Result:
        model = _without_intercept(model)
        if family.estimates_theta:
            maximum = with_theta(_maximum(model, frame.data, model.family()))
        else:
            maximum = _maximum(model, frame.data, family)
        estimate = estimate_of(model, maximum)
        errors = uncertainty(model, frame, maximum, estimate)
        return Result(model, estimate, errors, frame.nobs, frame.incomplete, frame)

    def findings(self, result: Result) -> list[Warning]:
        return describe.findings(result)

    # Comparing models. Every one of them keeps the absorbed effects.

    def restricted(self, result: Result, terms: tuple[Term, ...], purpose: str) -> Restricted:
        """As in R, the deviance is at the fit's own theta. The statistic estimates it afresh."""
        model = replace(result.model, terms=terms)
        maximum = _maximum(model, result.model_frame(purpose).data, result.family)
        criterion = deviance = maximum.deviance
        if result.family.estimates_theta and model.options.cov == "model":
            try:
                criterion = self.criterion(self.refit(result, terms, purpose))
            except ConvergenceError:
                criterion = np.nan
        slopes = int(np.count_nonzero(~maximum.of_all_rows.aliased))
        return Restricted(deviance, absorbed(result).effects.rank + slopes, criterion)

    def null(self, result: Result) -> Restricted:
        return _effects_alone(result)

    def spans(self, result: Result, rows: Rows, target: Array) -> bool:
        shape = absorbed(result).limits.shape
        panel = Panel.of(shape, Data.of(rows.with_columns([target])))
        found = regression(panel, lambda b: Working(b.rows.columns[-1], np.ones(b.size)), EXACT)
        coef = found.columns.in_shape(found.coefficients())
        left = panel.total(lambda b: ((b.rows.columns[-1] - shape.matvec(b, coef)) ** 2).sum())
        return bool(left <= 1e-12 * (target @ target))

    # What needs the uncertainty of the effects

    def explicit(self, result: Result, purpose: str) -> Result:
        model, frame = _as_terms(result.model), result.model_frame(purpose)
        try:
            check_size(model, result.family, result.nobs)
        except GlmError as error:
            raise GlmError(
                f"{purpose} must allow for the uncertainty of the absorbed effects, and so needs "
                f"the model with them as terms, which is too large. Use predict() or margins(), "
                f"or absorb fewer levels. {error}"
            ) from None
        if "explicit" not in result.memory:
            explicit = MaximumLikelihood().fit(model, frame, result.family)
            result.memory["explicit"] = explicit.without_rows()
        found: Result = result.memory["explicit"]
        return replace(found, frame=frame)

    def leverage(self, result: Result) -> Callable[[Block, Array], Array]:
        return leverage(result)

    # Describing and saving a result

    def figures(self, result: Result) -> dict[str, Any]:
        """The null model is the constant, as it is with the factors as terms."""
        estimate, frame, family = absorbed(result), result.model_frame("glance"), result.family
        constant = replace(result.model, terms=code_terms([], result.model.variables, True))
        null_deviance = MaximumLikelihood().intercept_deviance(replace(result, model=constant))
        df_null, spare = int(result.nobs) - 1, result.df_residual
        explained = 1 - float(np.divide(estimate.deviance, null_deviance))
        row = {"df_null": df_null, "null_deviance": null_deviance, "pseudo_r_squared": explained}
        adjustment = df_null / spare if spare else np.nan
        row |= family.figures(explained, result.uncertainty.dispersion, adjustment)
        if family.estimates_theta:
            row["theta_std_error"] = _theta_std_error(result, frame.data)
        return row | {
            "within_r_squared": 1 - float(np.divide(estimate.deviance, self.null(result).deviance)),
            "n_separated": estimate.effects.n_separated,
        }

    def notes(self, result: Result) -> list[str]:
        return describe.notes(result)

    def group_effects(self, result: Result) -> Table:
        return stacked(describe.effects(result))

    def record(self, result: Result) -> dict[str, Any]:
        return saving.record(absorbed(result).effects)

    def restored(self, result: Result, record: dict[str, Any]) -> Result:
        return replace(result, estimate=saving.restored(result.model, result.estimate, record))


def _maximum(model: Model, data: Data, family: Family) -> PanelMaximum:
    groupings, sizes = Groupings.of(model), [term.size(model.variables) for term in model.terms]
    if sum(sizes) > MAX_COLUMNS or sum(sizes) * groupings.size > MAX_BY_LEVEL:
        largest = model.terms[int(np.argmax(sizes))].name(model.variables)
        raise GlmError(
            f"The terms make {sum(sizes):,} columns, {max(sizes):,} of them from {shown(largest)}, "
            f"beside {groupings.size:,} absorbed levels. The limits are {MAX_COLUMNS:,} columns, "
            f"and {MAX_BY_LEVEL:,} for the product of the two. Absorb large factors too."
        )
    design = Design(layout_of(model.variables, model.terms, data.size))
    panel = Panel.of(Shape(design, groupings), data)
    return maximise(panel, family, Peeled.of(panel, family))


def _theta_std_error(result: Result, data: Data) -> float:
    """The likelihood gives it, so a fit that does not trust that has none."""
    if result.model.options.cov != "model":
        return np.nan
    estimate = result.estimate

    def total(function: Callable[[Block, Array], Array]) -> Array:
        return data.total(estimate.predictor.design, lambda b: function(b, estimate.mean(b)))

    return theta_std_error(result.family.parameters["theta"], total)


@remembered
def _effects_alone(result: Result) -> Restricted:
    return Absorbed().restricted(result, (), "The null deviance")


def _without_intercept(model: Model) -> Model:
    """The effects hold the intercept, so a factor leaves a level out even after `0 +`."""
    coded = {term.variables: term for term in model.coded(model.recipe.formula.terms, True)}
    return replace(model, terms=tuple(coded[t.variables] for t in model.terms if t.variables))


def _as_terms(model: Model) -> Model:
    factors = [(place,) for place in Groupings.of(model).places]
    return replace(model, terms=code_terms(factors, model.variables, True) + model.terms)
