"""Sums over blocks of rows. Threads and partitions are only ways of adding them up."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from math import ceil
from typing import Any, TypeVar

import numpy as np

from pdlogit.arrays import Array
from pdlogit.matrix.arrow import Arrow
from pdlogit.matrix.block import Block
from pdlogit.matrix.dense import InPlace
from pdlogit.matrix.design import Design
from pdlogit.matrix.rows import Rows
from pdlogit.runtime import thresholds
from pdlogit.runtime.parts import Parts, Whole, add
from pdlogit.runtime.progress import advance
from pdlogit.runtime.threads import parallel_map

R = TypeVar("R")

#: The rows that a pilot needs in the whole data, so that its eighth determines each coefficient.
_PER_COLUMN, _PER_LEVEL = 200, 20
_GLIMPSE = 1024  # Rows that give a median to within a few hundredths of the spread.

# glibc returns freed memory to the system until it has once freed a large array, and each pass
# would then fault its pages in afresh. In a new process that can take as long as the arithmetic.
np.empty(thresholds.BLOCK_CELLS)


def pilot_share(rows: int, width: int) -> float:
    """The share of so many rows, of so many numbers each, that a pilot takes."""
    return min(
        thresholds.PILOT_SHARE,
        min(thresholds.PILOT_CELLS / (width + 4), thresholds.PILOT_ROWS) / rows,
    )


def each_block(
    rows: Rows, design: Design, function: Callable[[Block], R], width: int = 0
) -> Iterator[R]:
    """`function` of each block, in order. It may make `width` numbers for each row."""
    if (cache := rows.cache) is None or cache[0] is not design:
        cache = rows.cache = design, {}
    kept, step = cache[1], _block_rows(rows.size, design, width)

    def apply(start: int) -> R:
        span = start, min(start + step, rows.size)
        if (block := kept.get(span)) is None:
            block = Block(design, rows.part(*span))
            is_view = isinstance(block.dense, InPlace) and not block.codes and rows.index is None
            if rows.size <= step or is_view:
                kept[span] = block
        return function(block)

    return iter([apply(0)]) if rows.size <= step else parallel_map(apply, range(0, rows.size, step))


def _block_rows(rows: int, design: Design, width: int) -> int:
    if rows <= thresholds.LEAST_BLOCK_ROWS:
        return rows
    width += len(design.dense_columns) + 1
    cells = max((piece.cells for piece in design.layout.coded), default=0)
    # A block should outweigh the tables that it fills.
    step = max(
        min(thresholds.BLOCK_CELLS // width, thresholds.BLOCK_ROWS),
        min(2 * cells, 2 * thresholds.BLOCK_CELLS // width),
        thresholds.LEAST_BLOCK_ROWS,
    )
    if rows <= step:
        return step
    return ceil(rows / (2 * ceil(rows / (2 * step))))  # An even number of equal blocks.


@dataclass(eq=False)
class Data:
    parts: Parts[Rows]
    size: int
    sampled: Data | None = None  # The pilot, once it has been drawn.

    @classmethod
    def of(cls, rows: Rows) -> Data:
        return cls(Whole(rows), rows.size)

    def total(
        self,
        design: Design,
        function: Callable[[Block], R],
        width: int = 0,
        combine: Callable[[Any, Any], Any] = add,
    ) -> R:
        """One pass over the rows."""
        advance("passes")
        return self.parts.reduce(
            lambda rows: reduce(combine, each_block(rows, design, function, width)), combine
        )

    def gram(self, design: Design, weight: Callable[[Block], Array | None]) -> Arrow:
        return design.assemble(self.total(design, lambda block: block.gram(weight(block))))

    def sample(self, share: float) -> Data:
        return Data.of(self.parts.reduce(lambda rows: rows.thinned(share), Rows.joined))

    def pilot(self, design: Design) -> Data | None:
        """An even sample, if there are rows enough for a fit to one to be a good start."""
        levels = len(design.levels)
        if self.size < max(
            thresholds.PILOT_FROM, _PER_COLUMN * (design.size - levels), _PER_LEVEL * levels
        ):
            return None
        if self.sampled is None:
            width = len(design.layout.variables) + len(design.dense_columns) // 4
            self.sampled = self.sample(pilot_share(self.size, width))
        return self.sampled

    def pilots(self, design: Design) -> list[Data]:
        """The pilot, its own pilot, and so on."""
        return [] if (pilot := self.pilot(design)) is None else [pilot, *pilot.pilots(design)]

    def glimpse(self, design: Design) -> Rows:
        """A thousand rows or so, from all over the data."""
        if (pilot := self.pilot(design)) is not None:
            return pilot.glimpse(design)
        if self.size <= _GLIMPSE and self.parts.in_memory:
            return self.parts.whole("").part(0, self.size)
        return self.sample(min(_GLIMPSE / self.size, 1)).parts.whole("")

    def glimpse_block(self, design: Design) -> Block:
        """Those rows of the model matrix. If they are all, the passes then use the same block."""
        if self.size <= min(thresholds.LEAST_BLOCK_ROWS, _GLIMPSE) and self.parts.in_memory:
            return next(each_block(self.parts.whole(""), design, lambda block: block))
        return Block(design, self.glimpse(design))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"sampled": None}
