"""Passes over the rows of a fit with absorbed effects, and the normal equations that they sum."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from math import ceil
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

_BLOCK_CELLS = 1 << 19  # A block is copied several times over, so it is smaller than usual.
_SORTED_LEVELS = 200_000  # With more, the numbers kept for each level no longer fit in the cache.
_STRETCH_BITS = 5  # So few stretches can all be filled at once, at the speed of a plain copy.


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

    def spans(self, rows: Rows, groups: int = 0) -> list[slice]:
        """Shares of the rows for threads. Each must outweigh its sums by level, or by group."""
        usual = min(thresholds.BLOCK_ROWS, thresholds.BLOCK_CELLS // (self.design.size + 2))
        count = ceil(rows.size / max(usual, 2 * self.groupings.size, 2 * groups))
        return _cut(rows.size, count + count % 2 if count > 1 else 1)

    def blocks(self, rows: Rows, span: slice) -> Iterator[tuple[slice, Block]]:
        """A span in blocks that stay in the cache, each with its place in the span."""
        size, most = span.stop - span.start, _BLOCK_CELLS // (self.design.size + 4)
        for place in _cut(size, max(ceil(size / max(most, thresholds.LEAST_BLOCK_ROWS)), 1)):
            part = rows.part(span.start + place.start, span.start + place.stop)
            yield place, Block(self.design, part)


def _cut(size: int, count: int) -> list[slice]:
    return [slice(k * size // count, (k + 1) * size // count) for k in range(count)]


@dataclass(frozen=True, eq=False)
class PanelColumns:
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

    def mixed(self, weights: Array, shift: Array | None = None) -> PanelColumns:
        """Combinations of these columns, a row of `weights` for each, less D times `shift`."""
        if self.shift is not None:
            shift = add(self.shift @ weights.T, shift)
        return PanelColumns(self.groupings, weights @ self.mix, shift)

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
class PanelSums:
    """For scores s and weights W. Without weights, only the parts with s are there."""

    loss: float
    worst: float
    by_column: Array  # U's, and then U'WU: q by 1 + q.
    by_level: Array  # D's, then D'WU, and last the diagonal of D'WD: levels by 2 + q.
    crosstabs: list[Crosstab] | None = None

    def __add__(self, other: PanelSums) -> PanelSums:
        return PanelSums(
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
        parts = data.parts
        if parts.in_memory and shape.groupings.sizes[0] > _SORTED_LEVELS:
            parts = parts.map(partial(_roughly_sorted, shape.groupings))
        parts = parts.map(partial(_packed, shape.groupings))
        return cls(shape, Data(parts, data.size), np.ones(shape.design.size, bool))

    def total(self, function: Callable[[Block], R], combine: Callable[[Any, Any], Any] = add) -> R:
        shape = self.shape

        def of_part(rows: Rows) -> R:
            def of_span(span: slice) -> R:  # In one block, as `function` may sum by level.
                return function(Block(shape.design, rows.part(span.start, span.stop)))

            return reduce(combine, parallel_map(of_span, shape.spans(rows)))

        advance("passes")
        return self.data.parts.reduce(of_part, combine)

    def sums(
        self,
        columns: PanelColumns,
        working: Callable[[Block, Array], Working],
        is_weighted: bool = True,
    ) -> PanelSums:
        """`working` is given each block and its part of U, and has weights if `is_weighted`."""
        advance("passes")
        return self.data.parts.reduce(partial(_sums, self.shape, columns, working, is_weighted))


def _roughly_sorted(groupings: Groupings, rows: Rows) -> Rows:
    """In stretches that each have a narrow range of the largest factor's levels."""
    bits = max(groupings.sizes[0].bit_length() - _STRETCH_BITS, 0)
    stretch = (rows.used(rows.columns[groupings.places[0]]) >> bits).astype(np.uint8)
    if np.count_nonzero(np.diff(stretch)) < rows.size / 8:  # Neighbours are near enough already.
        return rows
    return rows.take(np.argsort(stretch, kind="stable"))


def _packed(groupings: Groupings, rows: Rows) -> Rows:
    """Just the rows in use, with their codes in the type that sparse matrices take uncopied."""
    packed = rows.part(0, rows.size)
    for place in groupings.places:
        packed.columns[place] = np.ascontiguousarray(packed.columns[place], np.int32)
    return packed


def _sums(
    shape: Shape,
    columns: PanelColumns,
    working: Callable[[Block, Array], Working],
    is_weighted: bool,
    rows: Rows,
) -> PanelSums:
    groupings, weights = shape.groupings, np.empty(rows.size if is_weighted else 0)
    width = len(columns) + 2 if is_weighted else 1

    def of_span(span: slice) -> PanelSums:
        loss, worst, by_column = 0.0, 0.0, np.zeros((len(columns), width))
        terms = np.empty((span.stop - span.start, width))  # s, W U and W, side by side.
        for place, block in shape.blocks(rows, span):
            matrix = columns.of(block)
            found, own = working(block, matrix), terms[place]
            own[:, 0] = found.score
            if found.weight is not None:
                own[:, -1] = weights[span][place] = found.weight
                np.multiply(matrix, found.weight, own[:, 1:-1].T)
            loss, worst = loss + found.loss, max(worst, found.worst)
            by_column += np.dot(matrix, own)
        by_level = groupings.transpose_matvec(rows.part(span.start, span.stop), terms)
        return PanelSums(loss, worst, by_column[:, : len(columns) + 1], by_level)

    sums = reduce(PanelSums.__add__, parallel_map(of_span, shape.spans(rows)))
    return replace(sums, crosstabs=groupings.crosstabs(rows, weights)) if is_weighted else sums
