"""The sparse border of an arrow matrix: a row for each level, and a column for each other effect.

Only the pairs that occur are held, sorted by level. A level may have q effects, so values are q by
pairs. Products go through BLAS if the border is full enough, and otherwise pair by pair.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.mixed.runs import Runs

_SLAB_CELLS = 1 << 18  # What is spelt out at a time: 2 MB, which stays in the cache.
_LINK_COST = 400  # Multiplications that BLAS does in the time that one link takes.
_KEPT_LINKS = 1 << 22  # Their positions take 70 MB. More are worked out afresh each time.
_STRIP = 512  # Rows of the core that are worked on at a time. BLAS is at full speed with so many.


def strips(size: int) -> list[slice]:
    """A core may take 100 MB or more, so it is changed in place, a strip at a time."""
    return [slice(*span) for span in pairwise([*range(0, size, _STRIP), size])]


def border_of(levels: Runs, in_core: Array, core_size: int) -> Border:
    """`in_core` has the effects of the core that each row has: columns by rows."""
    cells = levels.by_row(np.arange(len(levels.counts)) * core_size) + in_core
    distinct, of_rows = np.unique(cells, return_inverse=True)
    level, column = np.divmod(distinct, core_size)
    counts = np.bincount(level)
    is_full = _LINK_COST * (counts @ counts) > len(counts) * core_size**2
    kind = _InSlabs if is_full else _ByLinks
    return kind(Runs(counts), column, core_size, of_rows.reshape(cells.shape))


class Border(ABC):
    def __init__(self, runs: Runs, column: Array, core_size: int, of_rows: Array) -> None:
        """`runs` and `column` place each pair, and `of_rows` has the pairs of the data's rows."""
        self.runs, self.column, self.core_size, self.of_rows = runs, column, core_size, of_rows

    def scaled(self, blocks: Array, values: Array) -> Array:
        """A block diagonal matrix, q by q by levels, times a border."""
        return np.asarray(np.einsum("abe,be->ae", self.runs.by_row(blocks), values))

    def outer(self, left: Array, right: Array) -> Array:
        """The diagonal blocks of L R'."""
        return self.runs.total(left[:, None] * right)

    @abstractmethod
    def subtract_inner(self, core: Array, left: Array, right: Array) -> None:
        """Take L'R from `core`. If L is R, that may be done in the lower triangle alone."""

    @abstractmethod
    def times(self, values: Array, core: Array) -> Array:
        """A border times a symmetric matrix the size of the core, at the pairs that occur."""


class _Slab(NamedTuple):
    """Some levels."""

    levels: int
    pairs: slice
    cells: Array  # Where those pairs lie, once it is spelt out.


class _InSlabs(Border):
    def __init__(self, runs: Runs, column: Array, core_size: int, of_rows: Array) -> None:
        super().__init__(runs, column, core_size, of_rows)
        # Each slab adds to the whole core, so it should not be much smaller than that.
        levels, step = len(runs.counts), max(_SLAB_CELLS // core_size, core_size // 4)
        cells = runs.by_row(np.arange(levels) % step * core_size) + column
        self.slabs: list[_Slab] = []
        for start, stop in pairwise([*range(0, levels, step), levels]):
            pairs = slice(runs.ends[start], runs.ends[stop])
            self.slabs.append(_Slab(stop - start, pairs, cells[pairs]))

    def _spelt(self, values: Array, slab: _Slab) -> Array:
        dense = np.zeros(slab.levels * self.core_size)
        dense[slab.cells] = values[slab.pairs]
        return dense.reshape(slab.levels, -1)

    def subtract_inner(self, core: Array, left: Array, right: Array) -> None:
        for (a, b), slab in product(zip(left, right), self.slabs):
            dense = self._spelt(a, slab)  # BLAS halves the work of a matrix times itself.
            other = dense if left is right else self._spelt(b, slab)
            for strip in strips(self.core_size):
                columns = slice(strip.stop if left is right else None)
                core[strip, columns] -= dense[:, strip].T @ other[:, columns]

    def times(self, values: Array, core: Array) -> Array:
        found = np.empty_like(values)
        for out, row in zip(found, values):
            for slab in self.slabs:
                out[slab.pairs] = (self._spelt(row, slab) @ core).take(slab.cells)
        return found


class _Links(NamedTuple):
    """From each of some pairs to every pair of its level."""

    pairs: slice
    runs: Runs  # Of the links of each.
    others: Array
    cells: Array  # In the core.


class _ByLinks(Border):
    def __init__(self, runs: Runs, column: Array, core_size: int, of_rows: Array) -> None:
        super().__init__(runs, column, core_size, of_rows)
        self.counts, self.firsts = runs.by_row(runs.counts), runs.by_row(runs.starts)
        ends = self.counts.cumsum()
        cuts = np.unique(ends.searchsorted(np.arange(0, ends[-1], _SLAB_CELLS), "right"))
        self.spans = [slice(*span) for span in pairwise([*cuts, len(column)])]
        self.kept = list(map(self._links, self.spans)) if ends[-1] <= _KEPT_LINKS else []

    def _links(self, pairs: slice) -> _Links:
        runs = Runs(self.counts[pairs])
        others = np.arange(runs.ends[-1]) + runs.by_row(self.firsts[pairs] - runs.starts)
        cells = runs.by_row(self.column[pairs] * self.core_size) + self.column.take(others)
        return _Links(pairs, runs, others, cells)

    def _all_links(self) -> Iterable[_Links]:
        return self.kept or map(self._links, self.spans)

    def subtract_inner(self, core: Array, left: Array, right: Array) -> None:
        for links in self._all_links():
            products = links.runs.by_row(left[:, links.pairs]) * right.take(links.others, 1)
            for row in products:
                np.subtract.at(core.reshape(-1), links.cells, row)

    def times(self, values: Array, core: Array) -> Array:
        found = np.empty_like(values)
        for links in self._all_links():
            products = values.take(links.others, 1) * core.take(links.cells)
            found[:, links.pairs] = links.runs.total(products)
        return found
