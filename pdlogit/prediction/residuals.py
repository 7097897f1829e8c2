"""Residuals by row, and the summaries of them that a fit keeps."""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.errors import GlmError
from pdlogit.families import residuals as kinds
from pdlogit.frame.columns import Columns
from pdlogit.matrix.block import Block
from pdlogit.prediction.means import ROUNDING, as_table
from pdlogit.prediction.rows import by_row, rows_of
from pdlogit.results.result import Result, remembered
from pdlogit.runtime.parts import Whole
from pdlogit.runtime.ranks import quantiles


def residuals(result: Result, columns: Columns, unseen: str, kind: str) -> Table:
    if kind == "working" and result.model.response.kind == "outcomes":
        raise GlmError("Working residuals need one linear predictor. Use type='response'.")
    estimate, rows = result.estimate, rows_of(result, columns, "evaluate", unseen)

    def compute(block: Block) -> Array:
        return kinds.residuals(estimate.family, block, estimate.eta(block), kind)

    return as_table(result, by_row(result, rows, columns.size, compute), "residual")


@remembered
def residual_quantiles(result: Result) -> list[float]:
    data, estimate = result.model_frame("summary").data, result.estimate
    if not data.parts.in_memory or result.model.response.kind == "outcomes":
        return []
    rows = data.parts.whole("summary")
    values = by_row(
        result,
        rows,
        None,
        lambda b: kinds.residuals(estimate.family, b, estimate.fitted_eta(b), "deviance"),
    )
    return [
        float(value)
        for value in quantiles(Whole((values, rows.used(rows.count))), np.linspace(0, 1, 5))
    ]


@remembered
def outside_unit_range(result: Result) -> int | None:
    """How many fitted values of a linear probability model are no probabilities."""
    estimate = result.estimate
    if not (result.model.response.is_binary and estimate.family.is_quadratic):
        return None

    def count(block: Block) -> float:
        outside = abs(estimate.fitted_eta(block) - 0.5) > 0.5 + ROUNDING
        return float(outside.sum() if block.rows.count is None else outside @ block.rows.count)

    return int(result.problem("summary").total(count))
