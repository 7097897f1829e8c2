"""One fit: read the rows, and hand them to the estimator."""

from __future__ import annotations

from dataclasses import replace

from pdlogit.estimators.choice import estimator_of
from pdlogit.frame.source import Source
from pdlogit.matrix.rows import Rows
from pdlogit.model.prepare import prepare
from pdlogit.model.recipe import Recipe
from pdlogit.results.result import Result


def fit_one(recipe: Recipe, source: Source) -> tuple[Result, list[Warning]]:
    estimator = estimator_of(recipe)
    if not estimator.takes_partitions:
        source.parts((), read=False).whole(estimator.title)
    model, frame, notices = prepare(recipe, source, estimator.collapses_rows)
    options = recipe.options
    if model.response.kind == "outcomes" and options.weights is not None and options.cov == "model":
        # As in `polr`, whole weights on outcomes are observations.
        frame = replace(frame, nobs=frame.data.parts.reduce(_total_weight))
    result = estimator.fit(model, frame, model.family())
    return result, notices + estimator.findings(result)


def _total_weight(rows: Rows) -> float:
    weight = rows.total_weight()
    return rows.size if weight is None else round(float(weight.sum()))
