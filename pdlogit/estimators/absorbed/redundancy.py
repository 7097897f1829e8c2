"""The changes in the absorbed effects that no row notices, and so the rank of D.

Levels of two factors are connected when a row has both. Adding a constant to one factor's levels
in a connected set, and taking it from the other's, changes nothing. For two factors that is all.
Three can be redundant in further ways, as age, period and cohort are.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from pdlogit.arrays import Array
from pdlogit.estimators.absorbed.groupings import Crosstab, Groupings
from pdlogit.estimators.absorbed.levels import LevelSystem
from pdlogit.matrix.basis import noise

#: Levels outside the largest factor, up to which their matrix (32 MB) is factorised.
MAX_FACTORISED = 2_000
_PROBE_ACCURACY = 1e-10
_CONSTANT = 1e-7  # A probe that varies less within a factor has only the solver's error.
DEPENDENT = 1e-10  # The share of a level's weight that others may leave, and still determine it.
_SAMPLED_LINKS = 4  # For each level. So many random links leave few levels unconnected.


@dataclass(frozen=True, eq=False)
class Redundancy:
    rank: int
    is_exact: bool  # Otherwise the rank is an upper bound.
    probe: Array  # A random such change. The combinations that can be estimated are blind to it.
    #: For each factor after the largest, the connected set of that one's levels and then its own.
    sets: list[Array]

    @classmethod
    def of(cls, system: LevelSystem) -> Redundancy:
        groupings, has_rows = system.groupings, system.diagonal > 0
        count, sizes, spans = len(groupings.sizes), groupings.sizes, groupings.spans
        probe = np.where(has_rows, 0, noise(groupings.size))
        if not has_rows.any():
            return cls(0, True, probe, [np.arange(sizes[0] + size) for size in sizes[1:]])
        if count > 2:
            found = _null_vector(system)
            if all(np.ptp(found[span][has_rows[span]]) < _CONSTANT for span in spans):
                sets = [np.zeros(sizes[0] + size, np.intp) for size in sizes[1:]]
                return cls(int(has_rows.sum()) - (count - 1), True, probe, sets)
            probe += found
        sets, repeated = list(map(_connected_sets, system.crosstabs)), np.zeros(count, np.intp)
        for (j, k), labels in zip(groupings.pairs, sets):
            shifts = np.random.default_rng([j, k]).normal(size=labels.max() + 1)
            shifts[np.bincount(labels).argmax()] = 0
            probe[spans[j]] += shifts[labels[: sizes[j]]]
            probe[spans[k]] -= shifts[labels[sizes[j] :]]
            repeated[k] = max(repeated[k], len(np.unique(labels[sizes[j] :][has_rows[spans[k]]])))
        if count > 2 and groupings.size - sizes[0] <= MAX_FACTORISED:
            return cls(_exact_rank(system), True, probe, sets[: count - 1])
        # Each factor repeats at least what it shares with any one before it.
        return cls(int(has_rows.sum() - repeated.sum()), count <= 2, probe, sets[: count - 1])

    def normalised(self, groupings: Groupings, effects: Array, is_known: Array) -> Array:
        """The same fit, with each smaller factor's first level in each connected set at zero."""
        effects, size = effects.copy(), groupings.sizes[0]
        for span, labels in zip(groupings.spans[1:], self.sets):
            known = np.flatnonzero(is_known[span])
            sets, firsts = np.unique(labels[size:][known], return_index=True)
            shifts = np.zeros(labels.max() + 1)
            shifts[sets] = effects[span][known[firsts]]
            effects[span] -= shifts[labels[size:]]
            effects[:size] += shifts[labels[:size]]
        return effects


def _null_vector(system: LevelSystem) -> Array:
    """What is left of random effects, once all that the rows can see of them is taken away."""
    start = np.random.default_rng(0).normal(size=(system.groupings.size, 1))
    allowed = _PROBE_ACCURACY**2 * system.diagonal.sum()
    return system.solve(np.zeros(start.shape), allowed, start).effects[:, 0]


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
