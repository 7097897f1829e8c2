"""Passes over the rows of a fit with absorbed effects, and the normal equations that they sum."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.absorbed.groupings import Crosstab, Groupings
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import Data
from pdlogit.matrix.design import Design
from pdlogit.matrix.rows import Rows
from pdlogit.runtime import thresholds
from pdlogit.runtime.parts import add
from pdlogit.runtime.progress import advance
from pdlogit.runtime.threads import parallel_map

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Shape:
    """The model matrix [X D]. Its coefficients are one vector: the slopes, and then the effects."""

    design: Design
    groupings: Groupings

    @property
    def size(self) -> int:
        return self.design.size + self.groupings.size

    def matvec(self, block: Block, coef: Array) -> Array:
        slopes, effects = np.split(coef, [self.design.size])
        return np.asarray(block.matvec(slopes) + self.groupings.matvec(block.rows, effects))


@dataclass(frozen=True, eq=False)
class Columns:
    """U = X T' - D Z: the q columns that stand for X while the likelihood is maximised."""

    groupings: Groupings
    mix: Array  # T, which is q by p.
    shift: Array | None = None  # Z, which is levels by q.

    def __len__(self) -> int:
        return len(self.mix)

    def of(self, block: Block) -> Array:
        """Columns by rows."""
        columns = block.matvec(self.mix)
        if self.shift is not None:
            columns -= self.groupings.matvec(block.rows, self.shift).T
        return columns

    def mixed(self, weights: Array, shift: Array | None = None) -> Columns:
        """Combinations of these columns, a row of `weights` for each, less D times `shift`."""
        if self.shift is not None:
            shift = add(self.shift @ weights.T, shift)
        return Columns(self.groupings, weights @ self.mix, shift)

    def in_shape(self, coef: Array) -> Array:
        """From coefficients of [U D] to those of [X D]."""
        own, effects = np.split(coef, [len(self)])
        effects = effects if self.shift is None else effects - self.shift @ own
        return np.concatenate([own @ self.mix, effects])


class Working(NamedTuple):
    """What a block's rows bring to a pass. Prior weights and counts are in each."""

    score: Array
    weight: Array | None = None  # None where only the gradient is wanted.
    loss: float = 0.0
    worst: float = 0.0


@dataclass(frozen=True, eq=False)
class Sums:
    """For scores s and weights W. Without weights, only the parts with s are there."""

    loss: float
    worst: float
    by_column: Array  # U's, and then U'WU: q by 1 + q.
    by_level: Array  # D's, then D'WU, and last the diagonal of D'WD: levels by 2 + q.
    crosstabs: list[Crosstab] | None = None

    def __add__(self, other: Sums) -> Sums:
        return Sums(
            self.loss + other.loss,
            max(self.worst, other.worst),
            self.by_column + other.by_column,
            self.by_level + other.by_level,
            add(self.crosstabs, other.crosstabs),
        )

    @cached_property
    def gradient(self) -> Array:
        return np.concatenate([self.by_column[:, 0], self.by_level[:, 0]])


@dataclass(frozen=True, eq=False)
class Panel:
    """The rows. Functions for a pass must not close over this, or the rows would travel too."""

    shape: Shape
    data: Data
    free: Array  # For each column of X, whether its coefficient may leave zero.

    @classmethod
    def of(cls, shape: Shape, data: Data) -> Panel:
        packed = Data(data.parts.map(partial(_packed, shape.groupings)), data.size)
        return cls(shape, packed, np.ones(shape.design.size, bool))

    def total(self, function: Callable[[Block], R], combine: Callable[[Any, Any], Any] = add) -> R:
        shape = self.shape

        def of_part(rows: Rows) -> R:
            def of_span(span: slice) -> R:
                return function(Block(shape.design, rows.part(span.start, span.stop)))

            return reduce(combine, parallel_map(of_span, _spans(shape, rows)))

        advance("passes")
        return self.data.parts.reduce(of_part, combine)

    def sums(self, columns: Columns, working: Callable[[Block, Array], Working]) -> Sums:
        """`working` is given each block, and its part of U."""
        advance("passes")
        return self.data.parts.reduce(partial(_sums, self.shape, columns, working))


def _packed(groupings: Groupings, rows: Rows) -> Rows:
    """Just the rows in use, with their codes in the type that sparse matrices take uncopied."""
    packed = rows.part(0, rows.size)
    for place in groupings.places:
        packed.columns[place] = np.ascontiguousarray(packed.columns[place], np.int32)
    return packed


def _spans(shape: Shape, rows: Rows) -> list[slice]:
    """Blocks stay in the cache, unless they would then be outweighed by their sums by level."""
    most = min(thresholds.BLOCK_ROWS, thresholds.BLOCK_CELLS // (shape.design.size + 2))
    count = -(-rows.size // max(most, 2 * shape.groupings.size))
    count = count + count % 2 if count > 1 else 1  # An even number keeps two threads busy.
    return [slice(k * rows.size // count, (k + 1) * rows.size // count) for k in range(count)]


def _sums(
    shape: Shape, columns: Columns, working: Callable[[Block, Array], Working], rows: Rows
) -> Sums:
    groupings, weights = shape.groupings, np.empty(rows.size)

    def of_span(span: slice) -> Sums:
        block = Block(shape.design, rows.part(span.start, span.stop))
        matrix = columns.of(block)
        found = working(block, matrix)
        terms = found.score[:, None]
        if found.weight is not None:
            terms = np.empty((block.size, len(columns) + 2))
            terms[:, 0], terms[:, -1], weights[span] = found.score, found.weight, found.weight
            np.multiply(matrix, found.weight, terms[:, 1:-1].T)
        by_column = np.dot(matrix, terms)[:, : len(columns) + 1]
        return Sums(
            found.loss, found.worst, by_column, groupings.transpose_matvec(block.rows, terms)
        )

    sums = reduce(Sums.__add__, parallel_map(of_span, _spans(shape, rows)))
    if sums.by_level.shape[1] == 1:
        return sums
    return replace(sums, crosstabs=groupings.crosstabs(rows, weights))
