"""Arrow matrices with a sparse border, as Z'WZ is, and the entries of their inverses that matter.

The first grouping's part is block diagonal, and is eliminated. The effects of all others make the
core, which is dense. A level meets few of those, so the border holds only the pairs that occur.

    H = | D  B |    G = D^-1 B,  S = C - B'G,    H^-1 = L diag(D^-1, S^-1) L',    L = | I -G |
        | B' C |                                                                      | 0  I |
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from pdlogit.arrays import Array

_SLAB_CELLS = 1 << 18  # The border is spelt out in slabs of 2 MB, for BLAS.
_SPARSE_SHARE = 0.03  # In an emptier border, sparse products beat those of BLAS.


class Runs:
    """Rows that are sorted by their level."""

    def __init__(self, counts: Array) -> None:
        self.counts, self.starts = counts, counts.cumsum() - counts

    def total(self, values: Array) -> Array:
        """From rows to levels, along the last axis."""
        return np.add.reduceat(values, self.starts, -1)

    def by_row(self, values: Array) -> Array:
        return values.repeat(self.counts, -1)


class Entries(NamedTuple):
    """A symmetric matrix, where some row of the data ties two effects together."""

    blocks: Array  # q by q by levels.
    border: Array  # q by pairs.
    core: Array


class Pattern:
    """Which effects each row has. They lie column by column, and the eliminated ones are first."""

    def __init__(self, runs: Runs, width: int, in_core: Array, core_size: int) -> None:
        """The first grouping has `width` columns. `in_core` is the other columns by rows."""
        self.runs, self.width, self.in_core, self.core_size = runs, width, in_core, core_size
        self.levels = len(runs.counts)
        self.local_size = width * self.levels
        self.size = self.local_size + core_size

    @cached_property
    def border(self) -> Border:
        return Border(self)

    def by_row(self, effects: Array) -> Array:
        """From a value for each effect to columns by rows."""
        local = self.runs.by_row(effects[: self.local_size].reshape(self.width, -1))
        if not self.core_size:
            return local
        return np.concatenate([local, effects[self.local_size :].take(self.in_core)])

    def total(self, values: Array) -> Array:
        """From columns by rows to a sum for each effect."""
        local = self.runs.total(values[: self.width]).ravel()
        if not self.core_size:
            return local
        core = np.bincount(self.in_core.ravel(), values[self.width :].ravel(), self.core_size)
        return np.concatenate([local, core])

    def products(self, left: Array, right: Array) -> Entries:
        """The sum over the rows of (l r' + r l') / 2, where both are columns by rows."""
        q, m = self.width, self.core_size
        blocks = _symmetric(self.runs.total(left[:q, None] * right[:q]))
        if not m:
            return Entries(blocks, _NONE, _NONE)
        across = (left[:q, None] * right[q:] + right[:q, None] * left[q:]).reshape(q, -1)
        border = np.array([np.bincount(self.border.of_rows.ravel(), row) for row in across]) / 2
        core = np.bincount(self._core_cells.ravel(), (left[q:, None] * right[q:]).ravel(), m * m)
        core = core.reshape(m, m)
        return Entries(blocks, border, core if len(left) == q + 1 else _symmetric(core))

    @cached_property
    def _core_cells(self) -> Array:
        return np.asarray(self.in_core[:, None] * self.core_size + self.in_core)

    def of_rows(self, matrix: Entries) -> Array:
        """The entries between each row's own effects: columns by columns by rows."""
        local, q = self.runs.by_row(matrix.blocks), self.width
        if not self.core_size:
            return local
        found = np.empty((q + len(self.in_core),) * 2 + local.shape[2:])
        found[:q, :q], found[q:, q:] = local, matrix.core.take(self._core_cells)
        found[:q, q:] = matrix.border.take(self.border.of_rows, 1)
        found[q:, :q] = found[:q, q:].swapaxes(0, 1)
        return found


_NONE = np.empty((0, 0))


def _symmetric(matrix: Array) -> Array:
    return np.asarray((matrix + matrix.swapaxes(0, 1)) / 2)


def _product(left: Array, right: Array) -> Array:
    """Of two stacks of small matrices, or of matrices and vectors. The stack's axis is last."""
    return np.asarray(np.einsum("abj,b...j->a...j", left, right))


class Border:
    """The pairs of a level and an effect of the core that occur. Values are q by pairs."""

    def __init__(self, pattern: Pattern) -> None:
        levels, m = pattern.levels, pattern.core_size
        cells = pattern.runs.by_row(np.arange(levels) * m) + pattern.in_core
        self.cells, of_rows = np.unique(cells, return_inverse=True)
        self.of_rows = of_rows.reshape(cells.shape)
        level, self.column = np.divmod(self.cells, m)
        self.runs, self.core_size = Runs(np.bincount(level)), m
        self.ends = np.append(self.runs.starts, len(level))
        self.is_sparse = len(level) < _SPARSE_SHARE * levels * m and levels * m > _SLAB_CELLS
        # Each slab adds to the whole core, so it should not be much smaller than that.
        step = max(_SLAB_CELLS // m, m // 4)
        self.slabs = [slice(*ends) for ends in pairwise([*range(0, levels, step), levels])]

    def _pairs(self, levels: slice) -> slice:
        return slice(self.ends[levels.start], self.ends[levels.stop])

    def _cells(self, levels: slice) -> Array:
        return np.asarray(self.cells[self._pairs(levels)] - levels.start * self.core_size)

    def _dense(self, values: Array, levels: slice) -> Array:
        slab = np.zeros((levels.stop - levels.start) * self.core_size)
        slab[self._cells(levels)] = values[self._pairs(levels)]
        return slab.reshape(-1, self.core_size)

    def _sparse(self, values: Array) -> sparse.csr_array:
        shape = len(self.ends) - 1, self.core_size
        return sparse.csr_array((values, self.column, self.ends), shape)

    def scaled(self, blocks: Array, values: Array) -> Array:
        """A block diagonal matrix times a border."""
        return _product(self.runs.by_row(blocks), values)

    def outer(self, left: Array, right: Array) -> Array:
        """The diagonal blocks of L R'."""
        return self.runs.total(left[:, None] * right)

    def inner(self, left: Array, right: Array) -> Array:
        """L'R, which is core by core."""
        total = np.zeros((self.core_size, self.core_size))
        for a, b in zip(left, right):
            if self.is_sparse:
                total += (self._sparse(a).T @ self._sparse(b)).toarray()
                continue
            for levels in self.slabs:
                slab = self._dense(a, levels)  # BLAS halves the work of a matrix times itself.
                total += np.dot(slab.T, slab if left is right else self._dense(b, levels))
        return total

    def times(self, values: Array, core: Array) -> Array:
        """A border times a matrix the size of the core, at the pairs that occur."""
        found = np.empty_like(values)
        for out, row in zip(found, values):
            whole = self._sparse(row) if self.is_sparse else None
            for levels in self.slabs:
                slab = self._dense(row, levels) if whole is None else whole[levels]
                out[self._pairs(levels)] = (slab @ core).take(self._cells(levels))
        return found


def _inverse_roots(blocks: Array) -> tuple[Array, float]:
    """R with R D R' = I for each block D, by Gaussian elimination, and the log determinant."""
    q = len(blocks)
    rows = np.concatenate([blocks, np.broadcast_to(np.eye(q)[..., None], blocks.shape)], 1)
    log_determinant = 0.0
    for k in range(q):
        log_determinant += np.log(rows[k, k]).sum()
        rows[k] /= np.sqrt(rows[k, k])
        rows[k + 1 :] -= rows[k, k + 1 : q, None] * rows[k]
    return rows[:, q:], float(log_determinant)


@dataclass(eq=False)
class Factorised:
    """H, which is the identity plus a positive matrix. If it overflowed, the results are NaN."""

    pattern: Pattern
    local_inverse: Array  # The blocks of D^-1.
    log_determinant: float
    gain: Array  # G.
    upper: Array  # The Cholesky factor of S.

    @classmethod
    def identity_plus(cls, pattern: Pattern, matrix: Entries) -> Factorised:
        roots, log_determinant = _inverse_roots(matrix.blocks + np.eye(pattern.width)[..., None])
        transposed = roots.swapaxes(0, 1)
        if not pattern.core_size:
            return cls(pattern, _product(transposed, roots), log_determinant, _NONE, _NONE)
        border = pattern.border
        half = border.scaled(roots, matrix.border)
        schur = border.inner(half, half)
        np.subtract(matrix.core, schur, schur).flat[:: pattern.core_size + 1] += 1
        upper, failed = lapack.dpotrf(schur.T, overwrite_a=True)
        log_determinant += np.nan if failed else 2 * np.log(upper.diagonal()).sum()
        gain = border.scaled(transposed, half)
        return cls(pattern, _product(transposed, roots), log_determinant, gain, upper)

    def solve(self, right: Array) -> Array:
        pattern = self.pattern
        local = right[: pattern.local_size].reshape(pattern.width, -1)
        found = _product(self.local_inverse, local)
        if not pattern.core_size:
            return found.ravel()
        border = pattern.border
        passed = np.einsum("ae,ae->e", self.gain, border.runs.by_row(local))
        core = right[pattern.local_size :] - np.bincount(border.column, passed)
        core = lapack.dpotrs(self.upper, core)[0]
        found -= border.runs.total(self.gain * core.take(border.column))
        return np.concatenate([found.ravel(), core])

    @cached_property
    def core_inverse(self) -> Array:
        upper = lapack.dpotri(self.upper)[0]
        inverse = upper + upper.T
        inverse.flat[:: len(upper) + 1] /= 2
        return np.ascontiguousarray(inverse)

    def inverse(self) -> Entries:
        if not self.pattern.core_size:
            return Entries(self.local_inverse, _NONE, _NONE)
        border = self.pattern.border
        across = -border.times(self.gain, self.core_inverse)
        blocks = self.local_inverse - border.outer(across, self.gain)
        return Entries(blocks, across, self.core_inverse)

    def sandwich(self, matrix: Entries) -> Entries:
        """H^-1 A H^-1, which is how the inverse falls when H grows by A."""
        blocks = _product(_product(self.local_inverse, matrix.blocks), self.local_inverse)
        if not self.pattern.core_size:
            return Entries(blocks, _NONE, _NONE)
        border, gain, inverse = self.pattern.border, self.gain, self.core_inverse
        # First L'AL, and then the inverses of D and S on both sides of that.
        moved = border.scaled(matrix.blocks, gain)
        core = border.inner(gain, 2 * matrix.border - moved)
        core = inverse @ (matrix.core - _symmetric(core)) @ inverse
        across = border.times(border.scaled(self.local_inverse, matrix.border - moved), inverse)
        # Last, L and L' on its two sides.
        lifted = border.times(gain, core)
        blocks += _symmetric(border.outer(lifted - 2 * across, gain))
        return Entries(blocks, across - lifted, core)
