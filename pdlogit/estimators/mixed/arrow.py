"""Arrow matrices with a sparse border, as Z'WZ is, and the entries of their inverses that matter.

The first grouping's part is block diagonal, and is eliminated. The effects of all others make the
core, which is dense. A level meets few of those, so the border holds only the pairs that occur.

    H = | D  B |    G = D^-1 B,  S = C - B'G,    H^-1 = L diag(D^-1, S^-1) L',    L = | I -G |
        | B' C |                                                                      | 0  I |
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pdlogit.arrays import Array
from pdlogit.estimators.mixed.border import Border, border_of, strips
from pdlogit.estimators.mixed.runs import Runs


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
        return border_of(self.runs, self.in_core, self.core_size)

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
        """The sum over the rows of (l r' + r l') / 2, where both are columns by rows.

        The core is left as the sum of l r', to be made symmetric in place where it is not already.
        """
        q, m = self.width, self.core_size
        blocks = _symmetric(self.runs.total(left[:q, None] * right[:q]))
        if not m:
            return Entries(blocks, _NONE, _NONE)
        across = (left[:q, None] * right[q:] + right[:q, None] * left[q:]).reshape(q, -1)
        border = np.array([np.bincount(self.border.of_rows.ravel(), row) for row in across]) / 2
        core = np.bincount(self._core_cells.ravel(), (left[q:, None] * right[q:]).ravel(), m * m)
        return Entries(blocks, border, core.reshape(m, m))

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


def _add_transpose(core: Array) -> None:
    for strip in strips(len(core)):
        core[strip, : strip.stop] += core[: strip.stop, strip].T
        core[: strip.start, strip] = core[strip, : strip.start].T


def _multiply_both_sides(core: Array, by: Array) -> None:
    """In place. Both are symmetric, and so is the result, which spares a quarter of the work."""
    for strip in strips(len(core)):
        core[strip] = core[strip] @ by
    for strip in strips(len(core)):
        core[strip.start :, strip] = by[strip.start :] @ core[:, strip]
        core[: strip.start, strip] = core[strip, : strip.start].T


def _product(left: Array, right: Array) -> Array:
    """Of two stacks of small matrices, or of matrices and vectors. The stack's axis is last."""
    return np.asarray(np.einsum("abj,b...j->a...j", left, right))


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
    core: Array  # The upper Cholesky factor of S.

    @classmethod
    def identity_plus(cls, pattern: Pattern, matrix: Entries) -> Factorised:
        """The matrix's core is overwritten."""
        roots, log_determinant = _inverse_roots(matrix.blocks + np.eye(pattern.width)[..., None])
        transposed = roots.swapaxes(0, 1)
        if not pattern.core_size:
            return cls(pattern, _product(transposed, roots), log_determinant, _NONE, _NONE)
        border = pattern.border
        half = border.scaled(roots, matrix.border)
        border.subtract_inner(matrix.core, half, half)
        matrix.core.flat[:: pattern.core_size + 1] += 1
        upper, failed = lapack.dpotrf(matrix.core.T, overwrite_a=True)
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
        core = self._solve_core(right[pattern.local_size :] - np.bincount(border.column, passed))
        found -= border.runs.total(self.gain * core.take(border.column))
        return np.concatenate([found.ravel(), core])

    def _solve_core(self, right: Array) -> Array:
        return np.asarray(lapack.dpotrs(self.core, right)[0])

    def inverted(self) -> Inverted:
        """The factor is overwritten, so this is the last that can be asked of it."""
        if len(core := self.core):
            core = lapack.dpotri(core, overwrite_c=True)[0].T  # One triangle of it.
            _add_transpose(core)
            core.flat[:: len(core) + 1] /= 2
        return Inverted(self.pattern, self.local_inverse, self.log_determinant, self.gain, core)


class Inverted(Factorised):
    """The same H, with S^-1 for its core."""

    def _solve_core(self, right: Array) -> Array:
        return np.asarray(self.core @ right)

    def entries(self) -> Entries:
        """Of H^-1."""
        if not self.pattern.core_size:
            return Entries(self.local_inverse, _NONE, _NONE)
        border = self.pattern.border
        across = -border.times(self.gain, self.core)
        blocks = self.local_inverse - border.outer(across, self.gain)
        return Entries(blocks, across, self.core)

    def sandwich(self, matrix: Entries) -> Entries:
        """H^-1 A H^-1: how the inverse falls when H grows by A. A's core is overwritten."""
        blocks = _product(_product(self.local_inverse, matrix.blocks), self.local_inverse)
        if not self.pattern.core_size:
            return Entries(blocks, _NONE, _NONE)
        border, gain, inverse = self.pattern.border, self.gain, self.core
        # First L'AL, and then the inverses of D and S on both sides of that.
        moved, core = border.scaled(matrix.blocks, gain), matrix.core
        core /= 2
        border.subtract_inner(core, gain, matrix.border - moved / 2)
        _add_transpose(core)
        _multiply_both_sides(core, inverse)
        across = border.times(border.scaled(self.local_inverse, matrix.border - moved), inverse)
        # Last, L and L' on its two sides.
        lifted = border.times(gain, core)
        blocks += _symmetric(border.outer(lifted - 2 * across, gain))
        return Entries(blocks, across - lifted, core)
