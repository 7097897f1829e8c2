"""The changes in the absorbed effects that no row notices, and so the rank of D.

Levels of two factors are connected when a row has both. Adding a constant to one factor's levels
in a connected set, and taking it from the other's, changes nothing. For two factors that is all.
Three can be redundant in further ways, as age, period and cohort are.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from pdlogit.arrays import Array
from pdlogit.estimators.absorbed.groupings import Crosstab
from pdlogit.estimators.absorbed.levels import LevelSystem
from pdlogit.matrix.basis import noise

#: Levels outside the largest factor, up to which their matrix (32 MB) is factorised.
MAX_FACTORISED = 2_000
_ACCURACY = 1e-8  # What a typical row may still see of a null vector.
_NOTHING = 1e-6  # A null vector with no larger entry is only the error of its solve.
DEPENDENT = 1e-10  # The share of a level's weight that others may leave, and still determine it.
_SAMPLED_LINKS = 4  # For each level. So many random links leave few levels unconnected.


class Connection(NamedTuple):
    """The connected sets of two factors' levels, as a label for each level."""

    larger: slice
    smaller: slice
    of_larger: Array
    of_smaller: Array

    def count(self, has_rows: Array) -> int:
        return len(np.unique(self.of_smaller[has_rows[self.smaller]]))

    def shift(self, effects: Array, amounts: Array) -> None:
        """Move an amount for each set from the smaller factor to the larger, in place."""
        effects[self.larger] += amounts[self.of_larger]
        effects[self.smaller] -= amounts[self.of_smaller]

    @property
    def labels(self) -> int:
        return int(max(self.of_larger.max(), self.of_smaller.max())) + 1


@dataclass(frozen=True, eq=False)
class Redundancy:
    has_rows: Array  # For each level.
    #: For each factor after the first, its connection to the earlier one that it repeats most.
    connections: list[Connection]
    #: Further redundancy: a random change of that kind, and its dimension if that is known.
    further: Array | None = None
    further_count: int | None = 0

    @classmethod
    def of(cls, system: LevelSystem) -> Redundancy:
        groupings, has_rows = system.groupings, system.diagonal > 0
        if len(groupings.sizes) <= 2 or not has_rows.any():
            return cls(has_rows, _connections(system))
        null, spans = _null_vector(system), groupings.spans
        first, *others = (np.zeros(size, np.intp) for size in groupings.sizes)
        whole = [Connection(spans[0], span, first, own) for span, own in zip(spans[1:], others)]
        if (found := cls(has_rows, whole))._explains(null):  # The usual case needs no graph.
            return found
        if (found := cls(has_rows, _connections(system)))._explains(null):
            return found
        is_small = groupings.size - groupings.sizes[0] <= MAX_FACTORISED
        count = found.rank - _exact_rank(system) if is_small else None
        return replace(found, further=found.normalised(null), further_count=count)

    @property
    def rank(self) -> int:
        repeated = sum(connection.count(self.has_rows) for connection in self.connections)
        return int(self.has_rows.sum()) - repeated - (self.further_count or 0)

    @property
    def is_exact(self) -> bool:
        """Otherwise the rank is an upper bound."""
        return self.further_count is not None

    @cached_property
    def probe(self) -> Array:
        """A random change that no row notices. It is zero if only constants can move."""
        probe, rng = np.where(self.has_rows, 0, noise(len(self.has_rows))), np.random.default_rng(0)
        for connection in self.connections:
            amounts = rng.normal(size=connection.labels)
            amounts[np.bincount(connection.of_larger).argmax()] = 0
            connection.shift(probe, amounts)
        return (
            probe if self.further is None else probe + self.further / 10
        )  # Its error is then unseen.

    def normalised(self, effects: Array) -> Array:
        """The same fit, with each smaller factor's first level in each connected set at zero."""
        effects = effects.copy()
        for connection in reversed(self.connections):
            known = np.flatnonzero(self.has_rows[connection.smaller])
            sets, firsts = np.unique(connection.of_smaller[known], return_index=True)
            amounts = np.zeros(connection.labels)
            amounts[sets] = effects[connection.smaller][known[firsts]]
            connection.shift(effects, amounts)
        return effects

    def _explains(self, null: Array) -> bool:
        return bool(abs(self.normalised(null)[self.has_rows]).max() < _NOTHING)


def _connections(system: LevelSystem) -> list[Connection]:
    groupings, has_rows = system.groupings, system.diagonal > 0
    by_smaller: list[list[Connection]] = [[] for _ in groupings.sizes]
    for (j, k), table in zip(groupings.pairs, system.crosstabs):
        of_larger, of_smaller = np.split(_connected_sets(table), [groupings.sizes[j]])
        by_smaller[k].append(
            Connection(groupings.spans[j], groupings.spans[k], of_larger, of_smaller)
        )
    return [max(found, key=lambda one: one.count(has_rows)) for found in by_smaller[1:]]


def _null_vector(system: LevelSystem) -> Array:
    """What is left of random effects, once all that the rows can see of them is taken away."""
    null = np.random.default_rng(0).normal(size=(system.groupings.size, 1))
    zeros = np.zeros(null.shape)
    null = system.solve(zeros, _ACCURACY**2 * system.diagonal.sum(), null).effects
    if system.is_slow:  # Along a chain of levels, an error that no row shows can still add up.
        null = system.solve(zeros, 0.0, null).effects
    return null[:, 0]


def _exact_rank(system: LevelSystem) -> int:
    first, schur = system.groupings.sizes[0], system.schur
    assert schur is not None
    scale = np.sqrt(system.inverse_diagonal[first:])
    matrix = schur.toarray() * scale * scale.T
    rank = lapack.dpstrf(matrix, DEPENDENT)[2] if matrix.max() > DEPENDENT else 0
    return int(np.count_nonzero(system.diagonal[:first]) + rank)


def _connected_sets(table: Crosstab) -> Array:
    """A label for each level of the table's rows, and then of its columns."""
    links, (down, across) = sparse.coo_array(table), table.shape
    row, column = links.row, links.col
    if not links.data.all():
        row, column = row[links.data > 0], column[links.data > 0]

    def joined(left: Array, right: Array) -> Array:
        graph = sparse.coo_array((np.ones(len(left)), (left, right)), (down + across,) * 2)
        return np.asarray(connected_components(graph, directed=False)[1])

    # A sample of the links joins nearly all that can be joined, at a fraction of the cost.
    stride = max(len(row) // (_SAMPLED_LINKS * (down + across)), 1)
    labels = joined(row[::stride], column[::stride] + down)
    left, right = labels.take(row), labels[down:].take(column)
    apart = np.flatnonzero(left != right)
    return np.asarray(joined(left[apart], right[apart])[labels])
