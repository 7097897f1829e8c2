"""The rows, cut into chunks that share no effect, so that each is integrated on its own.

Groups that no row links are independent, as schools are with all their classes. A chunk holds
whole sets of linked groups, few enough to stay in the cache. Crossed groups make one chunk.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.estimators.mixed.arrow import Pattern
from pdlogit.estimators.mixed.checks import check_linked
from pdlogit.estimators.mixed.runs import Runs
from pdlogit.estimators.mixed.structure import Structure
from pdlogit.matrix.rows import Rows
from pdlogit.runtime.threads import parallel_map

CHUNK_ROWS = 32_000  # The dozen vectors of a pass then stay in the cache.
CHUNK_CELLS = 1 << 20  # Rows times parameters.
CHUNK_CORE = 80  # Small cores are joined up to this size, to share NumPy's overhead.


class Fixed(NamedTuple):
    """The fixed part of some rows' linear predictor, which is offset + coef x."""

    offset: Array
    x: Array  # Coefficients by rows.


@dataclass(frozen=True, eq=False)
class Chunk:
    y: Array
    weight: Array | None
    offset: Array
    x: Array
    z: Array  # Columns by rows.
    pattern: Pattern
    effects: Array  # Where each of its effects stands among those of all chunks.

    def weighted(self, values: list[Array]) -> list[Array]:
        """In place."""
        if self.weight is not None:
            for value in values:
                value *= self.weight
        return values


def chunks_of(
    structure: Structure, rows: Rows, fixed: Callable[[Rows], Fixed], parameters: int
) -> list[Chunk]:
    first, *others = structure.groupings
    codes = rows.used(rows.columns[first])
    counts = np.bincount(codes, minlength=structure.levels(first))
    levels = np.flatnonzero(counts)
    most = min(CHUNK_ROWS, CHUNK_CELLS // parameters)
    share = counts / (rows.size / ceil(rows.size / most))  # Equal chunks keep the threads even.
    if others:
        sets, cores = _linked(structure, rows)
        levels = levels[np.argsort(sets[levels], kind="stable")]
        share = np.maximum(np.bincount(sets, share, len(cores)), cores / CHUNK_CORE)
        chunk_of_level = _packed(share)[sets[levels]]
        rank = np.zeros(len(counts), np.intp)
        rank[levels] = np.arange(len(levels))
        codes = rank.take(codes)
    else:
        chunk_of_level = _packed(share)[levels]
    order = _stable_order(codes, len(counts))
    cuts = [0, *(np.flatnonzero(chunk_of_level[1:] != chunk_of_level[:-1]) + 1), len(levels)]
    ends = np.append(0, counts[levels].cumsum())

    def chunk(span: tuple[int, int]) -> Chunk:
        part, own = rows.take(order[ends[span[0]] : ends[span[1]]]), levels[slice(*span)]
        assert part.y is not None
        pattern, effects = _pattern(structure, part, own, Runs(counts[own]))
        y, weight = part.y.astype(np.float64), part.total_weight()
        return Chunk(y, weight, *fixed(part), structure.z(part), pattern, effects)

    return list(parallel_map(chunk, list(pairwise(cuts))))


def _packed(shares: Array) -> Array:
    """The chunk of each item, given the share of one that it fills."""
    return (shares.cumsum() - shares / 2).astype(np.intp)


def _stable_order(codes: Array, levels: int) -> Array:
    """NumPy sorts 16 bits by radix, several times as quickly as it does more."""
    order = np.argsort(codes.astype(np.uint16), kind="stable")
    if levels > 1 << 16:
        order = order[np.argsort((codes[order] >> 16).astype(np.uint16), kind="stable")]
    return order


def _linked(structure: Structure, rows: Rows) -> tuple[Array, Array]:
    """The linked set of each level of the first grouping, and the size of each set's core."""
    from scipy.sparse.csgraph import connected_components

    places = list(structure.groupings)
    levels = [structure.levels(place) for place in places]
    starts = np.cumsum([0, *levels])
    nodes = [rows.used(rows.columns[p]).astype(np.intp) + at for p, at in zip(places, starts)]
    ends = np.tile(nodes[0], len(places) - 1), np.concatenate(nodes[1:])
    graph = sparse.coo_array((np.ones(len(ends[0]), bool), ends), (starts[-1],) * 2)
    count, sets = connected_components(graph, directed=False)
    widths = [columns.stop - columns.start for columns in structure.groupings.values()]
    cores = np.bincount(sets[levels[0] :], np.repeat(widths[1:], levels[1:]), count)
    check_linked(structure, int(cores.max()))
    return sets[: levels[0]], cores


def _pattern(structure: Structure, rows: Rows, levels: Array, runs: Runs) -> tuple[Pattern, Array]:
    (_, local), *others = structure.groupings.items()
    effects = [start + levels for start in structure.starts[local]]
    in_core, size = np.empty((structure.width - local.stop, rows.size), np.intp), 0
    for place, columns in others:
        present, codes = np.unique(rows.columns[place], return_inverse=True)
        for column in range(columns.start, columns.stop):
            in_core[column - local.stop] = size + codes
            effects.append(structure.starts[column] + present.astype(np.intp))
            size += len(present)
    return Pattern(runs, local.stop, in_core, size), np.concatenate(effects)
