"""A prediction for every row, for callers such as scikit-learn that can do nothing with NaN."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array, Table
from pdlogit.errors import GlmError, InferenceWarning, warn
from pdlogit.estimators.choice import estimator_of
from pdlogit.frame.columns import Columns
from pdlogit.matrix.block import Block
from pdlogit.messages import counted, listed
from pdlogit.prediction.rows import by_row, rows_of
from pdlogit.results.collection import Collection
from pdlogit.results.result import Result
from pdlogit.runtime.threads import numerical


@numerical
def predict_every_row(results: Collection, frame: pd.DataFrame) -> dict[Any, Array]:
    """The probability of each label, or under the label 1 the mean of a number."""
    names, source = results.first.model.recipe.columns("predict"), results.source(frame, "predict")
    means = partial(_means, results.labels)
    table: Table = results.by_row(means, lambda table, _: table, source, names, "average")
    if (is_lost := np.isnan(next(iter(table.values())))).any():
        gaps = [name for name in names if source.columns.gaps(name)[is_lost].any()]
        raise GlmError(
            f"X contains NaN in {counted(is_lost.sum(), 'row')} ({listed(gaps)}). "
            "Fit with missing='fill', or drop those rows."
            if gaps
            else f"X has an infinite or impossible value, or a new group of by=, in "
            f"{counted(is_lost.sum(), 'row')}. Correct or drop those rows."
        )
    return table


def _means(labels: tuple[Any, ...], result: Result, columns: Columns, unseen: str) -> Table:
    estimate, response = result.estimate, result.model.response
    rows = rows_of(result, columns, "predict", unseen)
    mean = by_row(result, rows, columns.size, estimate.mean)
    if undetermined := np.count_nonzero(np.isnan(rows.used(np.atleast_2d(mean)[0]))):

        def any_best_fit(block: Block) -> Array:
            return estimate.family.mean(estimate.fitted_eta(block))

        mean = np.where(np.isnan(mean), by_row(result, rows, columns.size, any_best_fit), mean)
        warn(
            InferenceWarning(
                f"Aliased or separated terms leave the prediction of {counted(undetermined, 'row')}"
                " undetermined. As in R, it comes from one of many equally good fits. "
                f"{estimator_of(result.model.recipe).remedy_for_undetermined}."
            )
        )
    if response.kind == "number":
        return {1: mean}
    if response.is_binary:
        return dict(zip(response.labels, (1 - mean, mean)))
    return dict.fromkeys(labels, 0 * mean[0]) | dict(zip(response.labels, mean))
