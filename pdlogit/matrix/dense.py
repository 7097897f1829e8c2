"""The dense columns of a block: copied together, or used where they lie in the frame."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pdlogit.arrays import Array
from pdlogit.matrix.design import Design
from pdlogit.matrix.rows import Rows
from pdlogit.runtime import thresholds


class Dense:
    """Products with a small result use `np.dot`, as `@` would keep other threads waiting."""

    def __init__(self, matrix: Array) -> None:
        self._matrix = matrix

    @property
    def matrix(self) -> Array:
        """Columns by rows."""
        return self._matrix

    def matvec(self, coef: Array) -> Array:
        return np.asarray(coef @ self._matrix[: coef.shape[-1]])

    def transpose_matvec(self, v: Array) -> Any:
        return np.dot(v, self._matrix.T)

    def scaled(self, by: Array) -> Array:
        return np.asarray(self._matrix * by)

    def by_row(self) -> Array:
        return np.ascontiguousarray(self._matrix.T)


class InPlace(Dense):
    """An intercept, and columns that lie evenly spaced in memory, as pandas often holds them."""

    @property
    def matrix(self) -> Array:
        return self.scaled(np.ones(1))

    def matvec(self, coef: Array) -> Array:
        total = coef[..., 1:] @ self._matrix
        total += coef[..., :1]
        return np.asarray(total)

    def transpose_matvec(self, v: Array) -> Any:
        sums = v @ self._matrix.T
        return np.concatenate([v.sum(axis=-1, keepdims=True), sums], axis=-1)

    def scaled(self, by: Array) -> Array:
        result = np.empty((len(self._matrix) + 1, self._matrix.shape[1]))
        result[0] = by
        np.multiply(self._matrix, by, result[1:])
        return result

    def by_row(self) -> Array:
        result = np.ones((self._matrix.shape[1], len(self._matrix) + 1))
        result[:, 1:] = self._matrix.T
        return result


def dense_part(design: Design, rows: Rows) -> Dense:
    """The rows of any layers are left for the caller to fill."""
    pieces = design.layout.dense
    values = [piece.value(rows.columns) for piece in pieces]
    may_stay = rows.size > thresholds.IN_PLACE_ROWS and design.centre is None and not design.layers
    may_stay = may_stay and design.layout.intercept and not any(piece.factors for piece in pieces)
    if may_stay and (view := _side_by_side(values[1:])) is not None:
        return InPlace(view)
    matrix, row = np.empty((len(design.dense_columns), rows.size)), 0
    centre = np.zeros(len(matrix)) if design.centre is None else design.centre
    for piece, value in zip(pieces, values):
        if piece.factors:
            codes = piece.codes(rows.columns)
            inside = (
                codes == piece.picks[:, None] if piece.mix is None else piece.mix.toarray()[codes].T
            )
            span = slice(row, row + len(inside))
            np.subtract(
                inside if value is None else inside * value, centre[span, None], matrix[span]
            )
        elif value is None:
            matrix[row] = 1.0
        else:
            np.subtract(value, centre[row], matrix[row], dtype=np.float64)
        row += len(piece.columns)
    return Dense(matrix)


def _side_by_side(columns: list[Any]) -> Array | None:
    """The columns as one matrix, if that takes no copy."""
    if len(columns) < 2 or (owner := columns[0].base) is None:
        return None
    if not all(c.base is owner and c.dtype == np.float64 and c.strides == (8,) for c in columns):
        return None
    steps = np.diff([column.ctypes.data for column in columns])
    if steps[0] < columns[0].nbytes or (steps != steps[0]).any():
        return None
    return as_strided(columns[0], (len(columns), len(columns[0])), (steps[0], 8), writeable=False)
