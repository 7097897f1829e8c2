"""The columns of a penalised model: how they are held, their squares, and a few of them alone."""

from __future__ import annotations

from copy import copy
from functools import lru_cache

import numpy as np

from pdlogit.arrays import Array
from pdlogit.formula.expression import Expression, Name
from pdlogit.formula.terms import Term, Variable
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import Data
from pdlogit.matrix.dense import Dense
from pdlogit.matrix.design import Design
from pdlogit.matrix.layout import Layout
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import Model

#: In a pass for several fits, looking up one code costs as much as so many dense columns.
COLUMNS_PER_CODE = 30
#: Up to so many columns, LAPACK factorises all of X'WX sooner than a factor is eliminated.
ELIMINATED_FROM = 250


class Skipping(Dense):
    """Leaves out the columns whose coefficients are all zero, as most of a wide lasso's are."""

    def matvec(self, coef: Array) -> Array:
        used = np.flatnonzero(coef.reshape(-1, coef.shape[-1]).any(axis=0))
        if 3 * len(used) > coef.shape[-1]:  # Copying a column costs more than its product.
            return super().matvec(coef)
        return np.asarray(coef[..., used] @ self.matrix[used])


def block_for_fits(design: Design, rows: Rows) -> Block:
    block = Block(design, rows)
    if len(design.dense_columns):
        block.dense = Skipping(block.dense.matrix)
    return block


def layout_for_fits(model: Model) -> Layout:
    size = sum(term.size(model.variables) for term in model.terms)
    eliminate = None if size > ELIMINATED_FROM else ()
    coded = Layout(model.variables, model.terms, coded=True, eliminate=eliminate)
    if not 0 < coded.size - len(coded.dense_columns) <= COLUMNS_PER_CODE * len(coded.coded):
        return coded
    return Layout(model.variables, model.terms, coded=False)


def dense_means(layout: Layout, data: Data) -> Array:
    """Unweighted. About them, squares lose no digits to a column's distance from zero."""
    sums, size = data.total(Design(layout), lambda b: (b.dense.matrix.sum(axis=1), b.size))
    means = sums / size
    means[:1] *= not layout.intercept
    return np.asarray(means)


def squared(block: Block) -> Block:
    """The block with each entry squared."""
    squares = copy(block)
    squares.dense = Dense(block.dense.matrix**2)
    squares.values = [None if v is None else np.square(v, dtype=np.float64) for v in block.values]
    return squares


@lru_cache(maxsize=64)
def plain_design(size: int) -> Design:
    """So many dense columns."""
    matrix = Variable(Expression(Name(""), ""), width=size)
    return Design(Layout([matrix], [Term((0,), (False,))], coded=False))


def gathered(block: Block, columns: Array) -> Block:
    """Some columns, in rising order and spelt out, as a block of `plain_design`."""
    design, narrow = block.design, copy(block)
    if not block.codes:
        matrix = block.dense.matrix[columns]
    else:
        matrix = np.empty((len(columns), block.size))
        _, to, source = np.intersect1d(columns, design.dense_columns, True, True)
        matrix[to] = block.dense.matrix[source]
        for piece, codes, value in zip(design.layout.coded, block.codes, block.values):
            _, to, source = np.intersect1d(columns, piece.columns, True, True)
            is_merged = piece.mix is not None
            inside = (
                piece.mix.T[source][:, codes] if is_merged else piece.picks[source, None] == codes
            )
            matrix[to] = inside if value is None else inside * value
    narrow.design, narrow.dense = plain_design(len(columns)), Dense(matrix)
    narrow.codes, narrow.values = [], []
    return narrow
