"""Responses drawn from a fitted model."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.errors import GlmError
from pdlogit.frame.columns import Columns
from pdlogit.matrix.block import Block
from pdlogit.prediction.means import as_labels
from pdlogit.prediction.rows import by_row, rows_of
from pdlogit.results.result import Result


def simulate(
    result: Result, columns: Columns, unseen: None, count: int, rng: np.random.Generator
) -> Table:
    family, estimate, response = result.family, result.estimate, result.model.response
    if not family.has_likelihood:
        raise GlmError(
            f"The {family.name} family has no distribution to draw from. "
            "Fit the binomial, poisson or negative_binomial family."
        )
    rows = rows_of(result, columns, "evaluate", unseen)

    def weight_and_mean(block: Block) -> Array:
        weight: Any = block.rows.weight if block.rows.trials is None else block.rows.trials
        is_real = weight is not None and (
            result.model.options.weight_type != "sampling" or response.kind == "shares"
        )
        weight = weight if is_real else np.ones(block.size)
        scale = result.model.weight_unit if is_real and block.rows.trials is None else 1
        return np.vstack([weight * scale, estimate.mean(block)])

    weight, *means = by_row(result, rows, columns.size, weight_and_mean)
    known = np.flatnonzero(~np.isnan(means[0]) & (weight > 0))
    mean = np.array(means)[:, known] if response.kind == "outcomes" else means[0][known]
    mean = np.clip(mean, *family.mean_range)
    scale = weight[known] if rows.trials is not None else 1  # Successes, as the response has them.
    table = {}
    for draw in range(count):
        values = family.draw(rng, mean, weight[known], result.uncertainty.dispersion)
        values = values if rows.trials is None else np.rint(values * scale)
        if len(known) < columns.size:
            values, found = np.full(columns.size, np.nan), values
            values[known] = found
        has_labels = response.kind in ("binary", "outcomes") and family.is_discrete_choice
        table[f"sim_{draw + 1}"] = as_labels(result, values) if has_labels else values
    return table
