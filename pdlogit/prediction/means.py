"""Means, linear predictors and labels. Rows that cannot have one get NaN."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array, Table
from pdlogit.errors import GlmError, InferenceWarning, warn
from pdlogit.estimators.choice import estimator_of
from pdlogit.frame.columns import Columns
from pdlogit.matrix.basis import noise
from pdlogit.matrix.block import Block
from pdlogit.matrix.design import Design
from pdlogit.matrix.rows import Rows
from pdlogit.messages import counted, listed
from pdlogit.prediction.rows import by_row, rows_of
from pdlogit.results.result import Result

#: A fitted share of exactly a half must not fall below the threshold by rounding.
ROUNDING = 1e-12
_NAMES = {"link": "linear_predictor", "response": "fitted", "rate": "rate"}


def classes(mean: Array, threshold: float) -> Array:
    """The code of each row's predicted label: NaN where there is no prediction."""
    if mean.ndim == 1:
        return np.where(np.isnan(mean), np.nan, mean >= threshold - ROUNDING)
    likeliest = (mean >= mean.max(axis=0) - ROUNDING).argmax(axis=0)
    return np.where(np.isnan(mean[0]), np.nan, likeliest)


def as_labels(result: Result, codes: Array) -> Array:
    labels = pd.Index(list(result.model.response.labels), tupleize_cols=False)
    if not (gaps := np.isnan(codes)).any():
        return np.asarray(labels.to_numpy()[codes.astype(np.intp)])
    padded: Array = np.append(labels if labels.dtype.kind == "f" else labels.astype(object), np.nan)
    return padded[np.where(gaps, -1, codes).astype(np.intp)]


def needs_labels(result: Result, purpose: str, threshold: float = 0.5) -> None:
    response = result.model.response
    if response.kind == "number":
        raise GlmError(
            f"{purpose} needs a binary response or several outcomes, and this {result.family.name} "
            f"fit takes {response.name!r} as a number. Use predict() or cross_check()."
        )
    if response.kind == "outcomes" and threshold != 0.5:
        raise GlmError("Among several outcomes the likeliest is predicted. Leave threshold out.")


def as_table(result: Result, values: Array, name: str) -> Table:
    """One column of that name, or one for each outcome."""
    return {name: values} if values.ndim == 1 else dict(zip(result.model.response.labels, values))


def predict(result: Result, columns: Columns, unseen: str, kind: str, threshold: float) -> Table:
    estimate, rows = result.estimate, rows_of(result, columns, "predict", unseen)
    function = estimate.linear_predictor if kind == "link" else estimate.mean
    values = by_row(result, rows, columns.size, function)
    if not estimate.is_determined:
        _explain_gaps(result, rows, values)
    if kind == "class":
        needs_labels(result, "type='class'", threshold)
        return {"predicted": as_labels(result, classes(values, threshold))}
    return as_table(result, values, _NAMES[kind])


def _explain_gaps(result: Result, rows: Rows, values: Array) -> None:
    """Name the terms that leave complete rows without a prediction."""
    lost = np.flatnonzero(np.isnan(rows.used(np.atleast_2d(values))).all(axis=0))
    if not len(lost):
        return
    model, estimate = result.model, result.estimate
    places = np.unique(
        result.labels.terms[~np.isfinite(estimate.reported) & result.labels.is_slope]
    )
    layout = estimate.predictor.design.layout
    some = Block(Design(layout), rows.take(lost[:1000]))
    is_used = some.transpose_matvec(noise(some.size)) != 0
    involved = [p for p in places if is_used[layout.spans[p]].any()] or list(places)
    names = [model.terms[p].name(model.variables) for p in involved]
    formula = model.recipe.formula
    if names or not formula.groupings:
        remedy = estimator_of(model.recipe).remedy_for_undetermined
        cause = f"the effect of {listed(names)} there. {remedy}"
    else:
        groupings = listed([grouping.name for grouping in formula.groupings])
        cause = f"that combination of the levels of {groupings}: no rows connect them"
    count = counted(len(lost), "complete row")
    warn(InferenceWarning(f"No prediction for {count}: the fitted rows do not determine {cause}."))


def per_unit_of_exposure(result: Result) -> Result:
    """The fit, as it reads rows that each have an exposure of 1."""
    recipe = result.model.recipe
    if not recipe.exposures or result.model.response.kind != "number":
        raise GlmError(
            "type='rate' is for counts or amounts with an exposure. Fit with exposure=, or use "
            "type='response'."
        )
    return replace(
        result.without_rows(), model=replace(result.model, recipe=recipe.per_unit_of_exposure())
    )


def of_all_outcomes(
    labels: tuple[Any, ...], result: Result, columns: Columns, unseen: str
) -> Table:
    """Probabilities for one of several groups: 0 for an outcome that only others have."""
    table = predict(result, columns, unseen, "response", 0.5)
    if result.model.response.kind != "outcomes":
        return table
    never = 0 * next(iter(table.values()))
    return {label: table.get(label, never) for label in labels}
