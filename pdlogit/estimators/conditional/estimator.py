"""The estimator of `conditional_on=`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.covariance.kinds import uncertainty_of
from pdlogit.errors import GlmError, InferenceWarning
from pdlogit.estimators.conditional.estimate import ConditionalEstimate, conditional
from pdlogit.estimators.conditional.fitting import SolvedSets, fit_sets, model_matrix
from pdlogit.estimators.conditional.scores import SetScores
from pdlogit.estimators.conditional.sets import differences, stacks
from pdlogit.estimators.estimator import Estimator, Restricted
from pdlogit.estimators.findings import findings_within
from pdlogit.families import Family
from pdlogit.families.links import LINKS
from pdlogit.formula.terms import Term
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data
from pdlogit.matrix.layout import Layout
from pdlogit.matrix.rows import Rows
from pdlogit.messages import counted, shown
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.model.recipe import Recipe
from pdlogit.optimize.newton import Objective
from pdlogit.optimize.problem import Likelihood, Limit
from pdlogit.results.estimate import UNMOVED
from pdlogit.results.result import Result

_COUNTS = ("sets", "uninformative_sets", "uninformative_rows")


class Conditional(Estimator):
    title = "A conditional logit"
    options = frozenset({"conditional_on", "offset", "cov", "cluster"})

    def check(self, recipe: Recipe) -> None:
        super().check(recipe)
        options = recipe.options
        is_binomial = options.kind.response == "binary" and options.kind.has_likelihood
        if not is_binomial or not LINKS[options.link].is_log_odds:
            raise GlmError(
                "Only a logit's intercepts can be conditioned away. Use logit(), or "
                "absorb the sets, as in 'y ~ x | set'."
            )
        if options.cov not in ("model", "cluster"):
            raise GlmError(
                f"cov={options.cov!r} takes rows as independent, which those of a set are not. "
                f"Use cluster={shown(options.conditional_on)}."
            )

    def fit(self, model: Model, frame: ModelFrame, family: Family) -> Result:
        if model.response.kind != "binary":
            raise GlmError("A conditional logit needs a row for each trial. Expand the counts.")
        if len(frame.data.parts.whole("").columns) == len(model.variables):  # Not yet fitted.
            model = replace(model, terms=model.coded(model.recipe.formula.terms, True)[1:])
            frame = _with_sets(model, frame)
        rows, codes = _rows_and_sets(frame)
        solved = fit_sets(Layout(model.variables, model.terms, coded=False), rows, codes)
        estimate = _estimate(solved, family, codes, rows.used(rows.y))
        inverse = Covariance.inverse_of(solved.run.curvature)
        scores = SetScores(estimate, inverse, solved.likelihood, codes)
        uncertainty = uncertainty_of(model, estimate, frame, inverse, scores)
        return Result(model, estimate, uncertainty, frame.nobs, frame.incomplete, frame)

    def findings(self, result: Result) -> list[Warning]:
        found = findings_within(
            result,
            groups="their sets",
            determiner=f"The sets of {shown(result.model.options.conditional_on)}",
            advice="What a set shares can enter only in an interaction.",
        )
        return [*found, *map(InferenceWarning, result.cautions)]

    def restricted(self, result: Result, terms: tuple[Term, ...], purpose: str) -> Restricted:
        layout = Layout(result.model.variables, terms, coded=False)
        solved = fit_sets(layout, *_rows_and_sets(result.model_frame(purpose)))
        deviance = 2 * solved.run.loss
        return Restricted(deviance, int((~solved.basis.aliased).sum()), deviance)

    def objective(self, result: Result) -> Objective[Any]:
        if result.estimate.separated:
            raise GlmError("A separated conditional logit has no profile intervals. Use drop1().")
        rows, codes = _rows_and_sets(result.model_frame("A profile interval"))
        return fit_sets(result.estimate.predictor.design.layout, rows, codes).likelihood

    def explicit(self, result: Result, purpose: str) -> Result:
        raise GlmError(
            f"{purpose} needs each row to have a mean of its own, and a conditional logit only "
            "compares the rows of a set. Use contrasts() or wald()."
        )

    def spans(self, result: Result, rows: Rows, target: Array) -> bool:
        """Only differences within a set count."""
        layout = result.estimate.predictor.design.layout
        x = np.vstack([model_matrix(layout, rows), target])
        _, codes = _rows_and_sets(result.model_frame("lr_test"))
        sets = stacks(codes, rows.used(rows.y) > 0, len(x))
        within = np.hstack([differences(x, stack).reshape(len(x), -1) for stack in sets]).T
        scale = np.linalg.norm(within, axis=0) + 1e-300
        within, target = within[:, :-1] / scale[:-1], within[:, -1] / scale[-1]
        coef = np.linalg.lstsq(within, target, None)[0]
        return bool(np.linalg.norm(target - within @ coef) < 1e-6)

    def figures(self, result: Result) -> dict[str, Any]:
        """Each set's count takes a degree of freedom, as its intercept would."""
        estimate = conditional(result)
        df_null = int(result.nobs) - estimate.sets
        return {
            "df_null": df_null,
            "df_residual": df_null - estimate.rank,
            "n_sets": estimate.sets,
            "n_separated": estimate.uninformative_rows,
        }

    def notes(self, result: Result) -> list[str]:
        estimate, column = conditional(result), result.model.options.conditional_on
        line = f"Conditional on: {counted(estimate.sets, 'set')} of {column}"
        if estimate.uninformative_sets:
            rows = counted(estimate.uninformative_rows, "row")
            line += f"; {estimate.uninformative_sets:,} of them ({rows}) have a single outcome"
        return [line]

    def record(self, result: Result) -> dict[str, Any]:
        return {name: getattr(result.estimate, name) for name in _COUNTS}

    def restored(self, result: Result, record: dict[str, Any]) -> Result:
        return replace(result, estimate=result.estimate.extended(ConditionalEstimate, **record))


def _with_sets(model: Model, frame: ModelFrame) -> ModelFrame:
    """The fitted rows end in the codes of their sets, as all that the model reads do."""
    options, columns = model.options, frame.source.parts(()).whole("")
    rows, sets = frame.data.parts.whole(""), columns.labels(options.conditional_on).codes
    for name in options.cluster:
        codes, clusters = rows.used(sets), rows.used(columns.labels(name).codes)
        of_set = np.zeros(codes.max() + 1, clusters.dtype)
        of_set[codes] = clusters
        if (of_set[codes] != clusters).any():
            raise GlmError(
                f"Some sets of {shown(options.conditional_on)} lie in several clusters of "
                f"{shown(name)}. Cluster by the sets, or by a column that holds whole sets."
            )
    return replace(frame, data=Data.of(replace(rows, columns=[*rows.columns, sets], cache=None)))


def _rows_and_sets(frame: ModelFrame) -> tuple[Rows, Array]:
    rows = frame.data.parts.whole("")
    return rows, rows.used(rows.columns[-1]).astype(np.intp)


def _estimate(solved: SolvedSets, family: Family, codes: Array, y: Array) -> ConditionalEstimate:
    basis, run, limit = solved.basis, solved.run, None
    reported = basis.design.to_user(run.coef)
    if separated := solved.separated:
        free = np.eye(len(run.coef))[~basis.pinned]
        limit = Limit(
            separated.direction @ free, UNMOVED, solved.likelihood.pinned, separated.probe @ free
        )
        # A coefficient that has a stand-in, or is mixed into one, may go either way with it.
        mixes = basis.design.to_user(free)
        reported += sparse.csr_array(mixes.T) @ separated.infinities
    reported[basis.aliased] = np.nan
    sizes, events = np.bincount(codes), np.bincount(codes, y)
    is_idle = (sizes > 0) & ((events == 0) | (events == sizes))
    return ConditionalEstimate(
        Likelihood(basis, family, limit),
        run.coef,
        reported,
        deviance=2 * run.loss,
        history=[(2 * float(step.loss), step.share) for step in run.history],
        separated=limit is not None,
        sets=int(np.count_nonzero(sizes)),
        uninformative_sets=int(is_idle.sum()),
        uninformative_rows=int(sizes[is_idle].sum()),
    )
