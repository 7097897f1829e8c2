"""A block of rows of the model matrix, small enough for the cache: X b, X'v and X'WX."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.matrix.dense import dense_part
from pdlogit.matrix.design import Design, Gram, dense
from pdlogit.matrix.extremes import greatest, least
from pdlogit.matrix.rows import Rows
from pdlogit.runtime import thresholds

_NO_RESPONSE = np.empty(0)  # Of rows to predict.


class Block:
    """Some rows of the model matrix X, with their response y and their total weights w."""

    def __init__(self, design: Design, rows: Rows) -> None:
        if design.layout.has_average_level(rows.columns):
            design = replace(design, layout=design.layout.with_average_level)
        self.design, self.rows, self.size = design, rows, rows.size
        layout, columns = design.layout, rows.columns
        self.codes = [piece.codes(columns) for piece in layout.coded]
        self.values = [piece.value(columns) for piece in layout.coded]
        for place, centre in design.centred_pieces.items():
            self.values[place] = np.asarray(self.values[place], np.float64) - centre
        self.dense, row = dense_part(design, rows), len(layout.dense_columns)
        for layer in design.layers:
            self.dense.matrix[row : row + len(layer.mix)] = self._matvec(layer.mix, row)
            row += len(layer.mix)
        self._by_row: Array | None = None
        self.y = _NO_RESPONSE if rows.y is None else rows.y
        self.w = rows.total_weight()

    def weighted(self, values: Array) -> Array:
        return values if self.w is None else values * self.w

    def total(self, values: Array) -> Any:
        """The weighted sum over the rows."""
        return np.add.reduce(values, -1) if self.w is None else np.dot(values, self.w)

    def matvec(self, coef: Array) -> Array:
        """X b, for each b along the last axis of `coef`."""
        return self._matvec(coef, None)

    def _matvec(self, coef: Array, filled: int | None) -> Array:
        total = self.dense.matvec(coef.take(self.design.dense_columns[:filled], -1))
        for piece, codes, value in zip(self.design.layout.coded, self.codes, self.values):
            effect = piece.unfold(coef).take(codes, axis=-1, mode="wrap")
            total += effect if value is None else effect * value
        return total

    def transpose_matvec(self, v: Array) -> Array:
        """X'v, for one vector or for each row of a matrix."""
        result = np.empty((*v.shape[:-1], self.design.size))
        result[..., self.design.dense_columns] = self.dense.transpose_matvec(v)
        for piece, codes, value in zip(self.design.layout.coded, self.codes, self.values):
            for out, vector in zip(np.atleast_2d(result), np.atleast_2d(v)):
                sums = np.bincount(codes, vector if value is None else vector * value, piece.cells)
                out[piece.columns] = piece.fold(sums)
        return result

    def gram(self, weight: Array | None) -> Gram:
        """The sums that X'WX is made of. `Design.assemble` puts them in place."""
        weight = np.ones(self.size) if weight is None else weight
        gram = Gram(self._dense_gram(weight), [], [], [])
        if not self.codes:
            return gram
        pieces = list(zip(self.design.layout.coded, self.codes, self.values))
        for i, (piece, codes, value) in enumerate(pieces):
            own = weight if value is None else weight * value
            gram.with_dense.append(with_dense := self.by_code(codes, piece.cells, own))
            if value is None and self.design.layout.intercept:  # An indicator is its own square.
                gram.own.append(with_dense[:, 0])
            else:
                squares = own if value is None else own * value
                gram.own.append(np.bincount(codes, squares, piece.cells))
            gram.with_later.append([])
            for other, other_codes, other_value in pieces[i + 1 :]:
                both = own if other_value is None else own * other_value
                if piece.has_cells_of(other):
                    crossed = np.bincount(codes, both, piece.cells)
                else:
                    crossed = table(codes, other_codes, (piece.cells, other.cells), both)
                gram.with_later[i].append(crossed)
        return gram

    def _dense_gram(self, weight: Array) -> Array:
        is_thin = len(self.design.dense_columns) <= thresholds.THIN_COLUMNS
        # BLAS halves the work of a matrix times itself, which in a small one repays no roots.
        if not is_thin or self.size >= thresholds.THIN_ROWS:
            if least(weight) >= 0:
                return _times_itself(self.dense.scaled(np.sqrt(weight)))
            if greatest(weight) <= 0:
                return -self._dense_gram(-weight)
        return np.asarray(self.dense.transpose_matvec(self.dense.scaled(weight)))

    def by_code(self, codes: Array, cells: int, weight: Array) -> Array:
        """The weighted sums of the dense columns within each code."""
        if self._by_row is None:
            self._by_row = self.dense.by_row()
        picker = sparse.csc_array((weight, codes, np.arange(self.size + 1)), (cells, self.size))
        return np.asarray(picker @ self._by_row)

    def sparse(self) -> Any:
        """The model matrix itself, rows by columns."""
        coded, parts = self.design.layout.coded, [sparse.csr_array(self.dense.by_row())]
        for piece, codes, value in zip(coded, self.codes, self.values):
            part = piece.coding()[codes]
            parts.append(part if value is None else part.multiply(value[:, None]))
        columns = np.concatenate([self.design.dense_columns, *(piece.columns for piece in coded)])
        return sparse.hstack(parts, "csr")[:, np.argsort(columns)]

    def by_group(self, groups: Array, count: int, v: Array) -> tuple[Array, Any]:
        """X'v within each group: for the columns `design.rest`, and sparse for `design.local.T`."""
        rest, local, layout = [self.by_code(groups, count, v)], [], self.design.layout
        for piece, codes, value in zip(layout.coded, self.codes, self.values):
            weight, shape = v if value is None else v * value, (piece.cells, count)
            if piece in layout.eliminated:
                local.append(piece.fold(sparse.csr_array((weight, (codes, groups)), shape)))
            else:
                rest.append(dense(piece.fold(table(codes, groups, shape, weight))).T)
        return np.hstack(rest), sparse.vstack(local, "csr").T if local else None


def _times_itself(matrix: Array) -> Array:
    """M M', for M of columns by rows."""
    columns = len(matrix)
    if columns > thresholds.THIN_COLUMNS:
        return np.asarray(np.dot(matrix, matrix.T))
    product = np.empty((columns, columns))
    for j in range(columns):
        product[j, j:] = product[j:, j] = np.dot(matrix[j:], matrix[j])
    return product


def table(down: Array, across: Array, shape: tuple[int, int], weight: Array) -> Any:
    """The weights summed in the cells of a two-way table."""
    if shape[0] * shape[1] > thresholds.SPARSE_CELLS:
        return sparse.csr_array((weight, (down, across)), shape)
    return np.bincount(down * shape[1] + across, weight, shape[0] * shape[1]).reshape(shape)
