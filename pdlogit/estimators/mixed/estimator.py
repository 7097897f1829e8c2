"""The estimator of `y ~ x + (1 | g)`."""

from __future__ import annotations

from dataclasses import fields, replace
from math import nan
from typing import Any

from scipy import sparse

from pdlogit.arrays import Table
from pdlogit.errors import ConvergenceError, GlmError
from pdlogit.estimators.estimator import OFFSETS, WEIGHTS, Estimator, Restricted
from pdlogit.estimators.findings import POOL_OR_REMOVE, findings
from pdlogit.estimators.maximum_likelihood import MaximumLikelihood
from pdlogit.estimators.mixed import reports
from pdlogit.estimators.mixed.checks import check_family, check_size
from pdlogit.estimators.mixed.effects import Effects
from pdlogit.estimators.mixed.estimate import MixedEstimate, mixed_estimate
from pdlogit.estimators.mixed.fitting import profiled, with_effects
from pdlogit.estimators.mixed.search import LADDER
from pdlogit.estimators.mixed.structure import Structure
from pdlogit.estimators.theta import WithTheta
from pdlogit.families.family import Family
from pdlogit.formula.terms import Term
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.model.recipe import Recipe
from pdlogit.optimize.newton import Objective
from pdlogit.results.result import Result
from pdlogit.validation import whole

_SAVED = ("points", "is_settled", "theta_std_error")
_SAVED_EFFECTS = [f.name for f in fields(Effects) if f.name not in ("structure", "precision")]


def _plain_fit(model: Model, frame: ModelFrame, family: Family) -> Result:
    estimator = WithTheta() if family.estimates_theta else MaximumLikelihood()
    return estimator.fit(model, frame, family)


class Mixed(Estimator):
    title = "A fit with random effects"
    options = WEIGHTS | OFFSETS | {"quadrature"}
    takes_random = collapses_rows = True

    def check(self, recipe: Recipe) -> None:
        options, (first, *others) = recipe.options, recipe.formula.random
        check_family(options)
        if options.weight_type == "sampling":
            raise GlmError(
                f"{self.title} does not take sampling weights, which would need one for each "
                "group as well as each row. Leave the random effects out, and use cluster=."
            )
        super().check(recipe)
        if options.quadrature is not None:
            whole("quadrature", options.quadrature, LADDER[-1])
            if options.quadrature > 1 and (others or first.terms):
                raise GlmError(
                    "More than one quadrature point needs a single random intercept, (1 | g). "
                    "Leave quadrature out, for Laplace's approximation."
                )

    def fit(self, model: Model, frame: ModelFrame, family: Family) -> Result:
        structure, rows = Structure(model), frame.data.parts.whole(self.title)
        check_size(structure, rows.size)
        return with_effects(_plain_fit(model, frame, family), structure, rows)

    def findings(self, result: Result) -> list[Warning]:
        return findings(result, POOL_OR_REMOVE) + reports.findings(mixed_estimate(result))

    def restricted(self, result: Result, terms: tuple[Term, ...], purpose: str) -> Restricted:
        """Deviances are measured from one perfect fit, though each model has its own theta."""
        try:
            smaller = super().restricted(result, terms, purpose)
        except ConvergenceError:  # That test is lost, but not the summary or the other tests.
            rank = MaximumLikelihood().refit(result, terms, purpose).estimate.rank
            return Restricted(nan, rank, nan)
        rise = smaller.criterion - self.criterion(result)
        return smaller._replace(deviance=result.estimate.deviance + rise)

    def comparable(self, small: Result, large: Result) -> Result:
        """The error of an approximation must not pass for a gain in likelihood."""
        if not isinstance(small.estimate, MixedEstimate):
            return small
        is_scalar = mixed_estimate(large).effects.structure.is_one_intercept
        wanted = large.model.options.quadrature if is_scalar else 1
        if wanted in (small.model.options.quadrature, small.estimate.points):
            return small
        recipe = replace(
            small.model.recipe, options=replace(small.model.options, quadrature=wanted)
        )
        model = replace(small.model, recipe=recipe)
        return self.fit(model, small.model_frame("lr_test"), small.family)

    def objective(self, result: Result) -> Objective[Any]:
        if result.estimate.separated:
            raise GlmError(
                "A separated fit with random effects has no profile intervals. Use drop1()."
            )
        frame = result.model_frame("A profile interval")
        plain = _plain_fit(result.model, frame, result.family)
        return profiled(plain, Structure(result.model), frame.data.parts.whole(self.title))

    def further_parameters(self, result: Result) -> int:
        entries = mixed_estimate(result).effects.structure.entries[0]
        return super().further_parameters(result) + len(entries)

    def boundary_parameters(self, result: Result) -> int:
        return super().boundary_parameters(result) + mixed_estimate(result).effects.structure.width

    def figures(self, result: Result) -> dict[str, Any]:
        estimate = mixed_estimate(result)
        of_theta = {"theta_std_error": estimate.theta_std_error}
        return (of_theta if result.family.estimates_theta else {}) | {
            "boundary": bool(reports.boundaries(estimate.effects)),
            "icc": reports.intraclass_correlation(result),
        }

    def notes(self, result: Result) -> list[str]:
        return reports.notes(mixed_estimate(result))

    def tables(self, result: Result) -> dict[str, Table]:
        return {"Random effects": reports.variance_components(result, 0.95)}

    def group_effects(self, result: Result) -> Table:
        return reports.group_effects(mixed_estimate(result).effects)

    def record(self, result: Result) -> dict[str, Any]:
        estimate = mixed_estimate(result)
        effects, precision = estimate.effects, estimate.effects.precision
        return (
            {name: getattr(estimate, name) for name in _SAVED}
            | {name: getattr(effects, name) for name in _SAVED_EFFECTS}
            | {"precision": [precision.data, precision.row, precision.col, precision.shape]}
        )

    def restored(self, result: Result, record: dict[str, Any]) -> Result:
        values, rows, columns, shape = record["precision"]
        effects = Effects(
            Structure(result.model),
            precision=sparse.coo_array((values, (rows, columns)), shape),
            **{name: record[name] for name in _SAVED_EFFECTS},
        )
        own = {name: record[name] for name in _SAVED}
        return replace(
            result, estimate=result.estimate.extended(MixedEstimate, effects=effects, **own)
        )
