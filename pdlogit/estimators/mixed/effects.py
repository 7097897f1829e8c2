"""What a fit knows of its random effects, and what they add to the linear predictors of rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.estimators.mixed.structure import Structure
from pdlogit.matrix.rows import Rows

_SOLVED_CELLS = 1 << 22  # Of the inverse precision, at a time.
_MOVED = 1e-3  # Rounding in a ridge moves a covariance by a far smaller share of itself.


class Placed(NamedTuple):
    """Rows among the effects. Each array is columns by rows."""

    seen: Array  # z, or zero where the fit never saw the row's level.
    unseen: Array  # The rest of z.
    positions: Array  # Of each effect among all of them.


@dataclass(frozen=True, eq=False)
class Effects:
    """There are Q columns, N effects, and k free entries in the root. The effects are b = root u.

    The errors of all estimates are made of r independent ones, which are the columns of the
    factor of the coefficients' covariance.
    """

    structure: Structure
    root: Array  # Q by Q, in the formula's units.
    root_slopes: Array  # k by Q by Q.
    entry_errors: Array  # k by r.
    ridges: Array  # k by any number: changes in the entries that fit the rows equally well.
    modes: Array  # Of u, given the data.
    mode_errors: Array  # r by N.
    covariances: Array  # Q by N: of each u with those of its level, given the data.
    #: The inverse of all their covariances. With one grouping there are no others, and it is empty.
    precision: sparse.coo_array

    @property
    def are_estimated(self) -> bool:
        """Not if the fixed terms separate every row, and then there are no entries."""
        return bool(len(self.root_slopes))

    @cached_property
    def covariance(self) -> Array:
        """Of the effects of one row."""
        return np.asarray(self.root @ self.root.T)

    @cached_property
    def covariance_slopes(self) -> Array:
        half = self.root_slopes @ self.root.T
        return np.asarray(half + half.swapaxes(1, 2))

    @cached_property
    def is_arbitrary(self) -> Array:
        """Q by Q: the covariances that change along a ridge."""
        moves = np.tensordot(self.ridges, self.covariance_slopes, (0, 0))
        spreads = np.sqrt(self.covariance.diagonal())
        is_moved = (abs(moves) > _MOVED * np.outer(spreads, spreads)).any(axis=0)
        return np.asarray(is_moved | (not self.are_estimated))

    def _by_level(self, values: Array, columns: slice) -> Array:
        """From the last axis, which has all effects, to one grouping's columns by levels."""
        span = slice(self.structure.starts[columns.start], self.structure.starts[columns.stop])
        return values[..., span].reshape(*values.shape[:-1], columns.stop - columns.start, -1)

    @cached_property
    def values(self) -> Array:
        """The conditional modes of b."""
        groupings = self.structure.groupings.values()
        return np.concatenate(
            [(self.root[c, c] @ self._by_level(self.modes, c)).ravel() for c in groupings]
        )

    def std_errors(self) -> Array:
        """The standard deviations of b, given the data and the estimates."""
        variances = [
            np.einsum(
                "ac,ad,cdj->aj",
                self.root[c, c],
                self.root[c, c],
                self._by_level(self.covariances[c], c),
            )
            for c in self.structure.groupings.values()
        ]
        return np.sqrt(np.concatenate([part.ravel() for part in variances]))

    def placed(self, rows: Rows) -> Placed:
        structure, z = self.structure, self.structure.z(rows)
        codes = np.array([rows.columns[column.place] for column in structure.columns], np.intp)
        is_seen = codes < np.diff(structure.starts)[:, None]
        return Placed(z * is_seen, z * ~is_seen, codes * is_seen + structure.starts[:-1, None])

    def shift(self, rows: Placed) -> Array:
        """What the effects of seen levels add to each row."""
        return np.asarray((rows.seen * self.values.take(rows.positions)).sum(axis=0))

    def shift_errors(self, rows: Placed) -> Array:
        """How that moves with the errors of the estimates: r by rows."""
        t, u = self.root.T @ rows.seen, self.modes.take(rows.positions)
        errors = self.entry_errors.T @ (self.root_slopes @ u * rows.seen).sum(axis=1)
        for values, positions in zip(t, rows.positions):
            errors += self.mode_errors.take(positions, 1) * values
        return np.asarray(errors)

    def shift_variance(self, rows: Placed) -> Array:
        """Its variance given the data and the estimates."""
        t, columns = self.root.T @ rows.seen, self.structure.columns
        variance = np.zeros(t.shape[1])
        for own in self.structure.groupings.values():
            between = self.covariances[own].take(rows.positions[own], 1)
            variance += np.einsum("cn,dn,cdn->n", t[own], t[own], between)
        for c, d in combinations(range(len(t)), 2):
            if columns[c].place != columns[d].place:
                between = _inverse_at(self.precision, rows.positions[c], rows.positions[d])
                variance += 2 * t[c] * t[d] * between
        return variance

    def unseen_variance(self, rows: Placed) -> Array:
        """The variance of what the effects of unseen levels would add."""
        return np.asarray(((self.root.T @ rows.unseen) ** 2).sum(axis=0))

    def unseen_variance_errors(self, rows: Placed) -> Array:
        slopes = (self.covariance_slopes @ rows.unseen * rows.unseen).sum(axis=1)
        return np.asarray(self.entry_errors.T @ slopes)


def _inverse_at(matrix: sparse.coo_array, rows: Array, columns: Array) -> Array:
    """Some entries of an inverse. One solve gives a column for every linked set at once."""
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import splu

    sets, size = connected_components(matrix, directed=False)[1], matrix.shape[0]
    wanted = np.unique(columns)
    wanted = wanted[np.argsort(sets[wanted], kind="stable")]
    turns = np.full(size, -1)
    turns[wanted] = np.arange(len(wanted)) - np.searchsorted(sets[wanted], sets[wanted])
    solve = splu(matrix.tocsc(), "NATURAL", diag_pivot_thresh=0).solve  # Largest grouping first.
    found, step, count = np.zeros(len(rows)), max(_SOLVED_CELLS // size, 1), turns.max() + 1
    for first in range(0, count, step):
        solved = solve(1.0 * (turns[:, None] == np.arange(first, min(first + step, count))))
        turn = turns[columns] - first
        due = (turn >= 0) & (turn < step) & (sets[rows] == sets[columns])
        found[due] = solved[rows[due], turn[due]]
    return found
