"""A frame's rows as a fit reads them, and values put back in their places."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.frame.columns import Columns
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import each_block
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import FITTED
from pdlogit.model.reader import Purpose
from pdlogit.results.result import Result, rows_at_hand


def rows_of(result: Result, columns: Columns, purpose: Purpose, unseen: str) -> Rows:
    """`unseen` is FITTED for the fitted frame, whose rows may be at hand."""
    frame, options = result.frame, result.model.options
    # Within sets, the rows at hand would show a prediction its response.
    is_at_hand = unseen == FITTED and not options.sets
    if is_at_hand and frame is not None and (rows := rows_at_hand(frame, columns)):
        return rows
    if unseen == FITTED and purpose == "evaluate" and (options.units or options.has_design):
        purpose = "fit"  # Rows that those options left out have no residual.
    return result.model.rows(columns, purpose, unseen)


def by_row(
    result: Result, rows: Rows, size: int | None, function: Callable[[Block], Any], width: int = 0
) -> Array:
    """The values of the rows in use, in their places among `size` rows if that is given."""
    predictor = result.estimate.predictor
    blocks = each_block(
        result.estimate.in_context(rows), predictor.design, function, (1 + width) * predictor.width
    )
    values = np.concatenate(list(blocks), axis=-1, dtype=np.float64)
    if rows.index is None or size is None:
        return values
    placed = np.full((*values.shape[:-1], size), np.nan)
    placed[..., rows.index] = values
    return placed
