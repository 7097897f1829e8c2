"""One fit: read the rows, and hand them to the estimator."""

from __future__ import annotations

from pdlogit.estimators.choice import estimator_of
from pdlogit.frame.source import Source
from pdlogit.model.prepare import prepare
from pdlogit.model.recipe import Recipe
from pdlogit.results.result import Result


def fit_one(recipe: Recipe, source: Source) -> tuple[Result, list[Warning]]:
    estimator = estimator_of(recipe)
    if not estimator.takes_partitions:
        source.parts((), read=False).whole(estimator.title)
    model, frame, notices = prepare(recipe, source, estimator.collapses_rows)
    result = estimator.fit(model, frame, model.family())
    return result, notices + estimator.findings(result)
