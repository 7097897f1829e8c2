"""Responses drawn from a fitted model."""

from __future__ import annotations

from functools import partial

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.errors import GlmError
from pdlogit.frame.columns import Columns
from pdlogit.matrix.block import Block
from pdlogit.model.model import Model
from pdlogit.prediction.means import as_labels
from pdlogit.prediction.rows import by_row, rows_of
from pdlogit.results.result import Result


def simulate(
    result: Result, columns: Columns, unseen: str, count: int, rng: np.random.Generator
) -> Table:
    family, response = result.family, result.model.response
    if not family.can_draw:
        raise GlmError(
            f"The {family.name} family has no distribution to draw from. "
            "Fit the binomial, poisson or negative_binomial family."
        )
    rows = rows_of(result, columns, "evaluate", unseen)
    weight = by_row(result, rows, columns.size, partial(_weight, result.model))
    fitted = by_row(result, rows, columns.size, result.estimate.mean)
    known = np.flatnonzero(~np.isnan(np.atleast_2d(fitted)[0]) & (weight > 0))
    weight, table = weight[known], {}
    has_labels = response.kind in ("binary", "outcomes") and family.is_discrete_choice
    for draw in range(count):
        estimate = result.estimate.redrawn(rng)
        if not draw or estimate is not result.estimate:
            means = (
                fitted
                if estimate is result.estimate
                else by_row(result, rows, columns.size, estimate.mean)
            )
            means = np.clip(means[..., known], *family.mean_range)
        values = family.draw(rng, means, weight, result.uncertainty.dispersion)
        if rows.trials is not None:  # Successes, as the response has them.
            values = np.rint(values * weight)
        if len(known) < columns.size:
            values, found = np.full(columns.size, np.nan), values
            values[known] = found
        table[f"sim_{draw + 1}"] = as_labels(result, values) if has_labels else values
    return table


def _weight(model: Model, block: Block) -> Array:
    """The trials or the precision of each row. A survey's weights are neither."""
    rows = block.rows
    if rows.trials is not None:
        return rows.trials
    is_sampling = model.options.weight_type == "sampling" and model.response.kind != "shares"
    return (
        np.ones(block.size)
        if rows.weight is None or is_sampling
        else rows.weight * model.weight_unit
    )
