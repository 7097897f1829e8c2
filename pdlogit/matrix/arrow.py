"""Symmetric matrices shaped like an arrow, as X'WX is when it has a large factor.

The factor's part is block diagonal, so it is eliminated level by level, and only the small core
is ever factorised.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from pdlogit.arrays import Array
from pdlogit.runtime import thresholds

SINGULAR = 1e-13  # Pivots below this share of their column are rounding error.
_STRONG = 1e-2  # No tolerance is higher, so a column with such a share of its own is kept.
_SAFE = 1e-4  # Above it, the order of the columns does not matter.


def by_level(blocks: Array, local: Array, size: int) -> Any:
    """Sparse, with a row for each coefficient, and each level's block in its own columns."""
    rows = np.broadcast_to(local[..., None], blocks.shape)
    columns = np.broadcast_to(np.arange(local.size).reshape(len(local), 1, -1), blocks.shape)
    return sparse.csr_array((blocks.ravel(), (rows.ravel(), columns.ravel())), (size, local.size))


@dataclass(eq=False)
class Arrow:
    core: Array  # Rest by rest.
    rest: Array  # The coefficients that the core is about.
    blocks: Any = None  # Levels by K by K, for K linear predictors. None without a large factor.
    border: Any = None  # Levels by K by rest.
    local: Any = None  # Levels by K: the coefficients that the blocks are about.

    @property
    def size(self) -> int:
        return len(self.rest) + (0 if self.blocks is None else self.local.size)

    def diagonal(self) -> Array:
        diagonal = np.empty(self.size)
        diagonal[self.rest] = self.core.diagonal()
        if self.blocks is not None:
            diagonal[self.local] = self.blocks.diagonal(axis1=1, axis2=2)
        return diagonal

    def plus_diagonal(self, values: Array) -> Arrow:
        """With a value for each coefficient added, as a ridge does."""
        arrow = replace(self, core=self.core + np.diag(values[self.rest]))
        if self.blocks is not None:
            arrow.blocks = self.blocks + values[self.local][..., None] * np.eye(self.local.shape[1])
        return arrow

    def sparse(self) -> Any:
        """The whole matrix, in the order of the coefficients."""
        whole, order = sparse.csr_array(self.core), self.rest
        if self.blocks is not None:
            border = sparse.csr_array(self.border.reshape(self.local.size, len(self.rest)))
            own = np.arange(self.local.size).reshape(self.local.shape)
            blocks = by_level(self.blocks, own, self.local.size)
            whole = sparse.block_array([[whole, border.T], [border, blocks]], format="csr")
            order = np.append(order, self.local)
        return whole[np.argsort(order)][:, np.argsort(order)]

    def matvec(self, vectors: Array) -> Array:
        """The product with a matrix that has a row for each coefficient."""
        result, rest = np.empty(vectors.shape), vectors[self.rest]
        result[self.rest] = self.core @ rest
        if self.blocks is not None:
            local = vectors[self.local]
            result[self.rest] += np.tensordot(self.border, local, ((0, 1), (0, 1)))
            result[self.local] = self.blocks @ local + np.tensordot(self.border, rest, 1)
        return result


class Flat(NamedTuple):
    """Directions within a level that have no curvature."""

    levels: Array
    directions: Array  # One for each of those, over the level's coefficients.


_NOT_FLAT = Flat(np.empty(0, np.intp), np.empty((0, 0)))


class Cholesky:
    """An arrow matrix, factorised. Pinned and dependent coefficients get no step.

    For [[D, B], [B', C]] with D^-1 = R R' level by level, `border` is R'B, levels by the rest, and
    `upper` is U, where U'U is the Schur complement C - B' D^-1 B of the `kept` columns.
    """

    def __init__(self, arrow: Arrow, pinned: Array | None, tolerance: float = SINGULAR) -> None:
        self.size, self.local = arrow.size, arrow.local
        core, rest = arrow.core, arrow.rest
        free: Array | slice = slice(None)
        if pinned is not None and pinned[rest].any():
            free = np.flatnonzero(~pinned[rest])
            core, rest = core[np.ix_(free, free)], rest[free]
        diagonal, self.local_log_determinant = core.diagonal(), 0.0
        self.flat = _NOT_FLAT
        self.border: Any = None  # Sparse if it is mostly empty.
        if self.local is not None:
            self.roots = self._inverse_roots(arrow.blocks, pinned, tolerance)
            self.border = self._whitened(arrow.border)[:, free]
            core = np.asarray(core - self.border.T @ self.border)
        upper, order, self.weakest = _factor(core, diagonal, tolerance)
        if order is not None:
            rest, self.border = rest[order], None if self.border is None else self.border[:, order]
        rank = len(upper)
        self.kept, self.dependent = rest[:rank], rest[rank:]
        self.upper, self.overlap = upper[:, :rank], upper[:, rank:]

    def _whitened(self, border: Array) -> Any:
        """R'B. Two large factors meet in few of their cells, and a sparse matrix skips the rest."""
        shape = self.local.size, border.shape[-1]
        if shape[1] > thresholds.SPARSE_BORDER_COLUMNS:
            at = np.flatnonzero(border != 0)
            if len(at) < thresholds.SPARSE_BORDER_SHARE * border.size:
                roots = by_level(
                    self.roots, np.arange(shape[0]).reshape(self.local.shape), shape[0]
                )
                return roots.T @ sparse.csc_array((border.take(at), np.divmod(at, shape[1])), shape)
        return self._by_level(self.roots.swapaxes(1, 2), border).reshape(shape)

    @property
    def is_full_rank(self) -> bool:
        return not len(self.dependent) and not len(self.flat.levels)

    @staticmethod
    def _by_level(matrices: Array, vectors: Array) -> Array:
        return np.asarray(matrices * vectors if matrices.shape[1] == 1 else matrices @ vectors)

    def _inverse_roots(self, blocks: Array, pinned: Array | None, tolerance: float) -> Array:
        """For each level R, where R R' is the pseudo-inverse of its block."""
        free = np.ones(self.local.shape, bool) if pinned is None else ~pinned[self.local]
        diagonal = blocks.diagonal(axis1=1, axis2=2)
        scale = np.where(free, np.where(diagonal > 0, diagonal, 1) ** -0.5, 0)
        unit = blocks * scale[:, None] * scale[..., None] + ~free[:, None] * np.eye(free.shape[1])
        if free.shape[1] == 1:
            values, vectors = unit[:, 0], np.ones_like(unit)
        else:
            values, vectors = np.linalg.eigh(unit)
        vectors, curved = vectors * scale[..., None], values > tolerance
        levels, which = np.nonzero(~curved)
        self.flat = Flat(levels, vectors[levels, :, which])
        self.local_log_determinant = float(
            np.log(values[curved]).sum() - 2 * np.log(scale[free]).sum()
        )
        return np.asarray(vectors * np.where(curved, abs(values) ** -0.5, 0)[:, None])

    def solve(self, right: Array) -> Array:
        """The inverse times a vector, or times a matrix with a row for each coefficient."""
        result, rest = np.zeros(right.shape), right.take(self.kept, 0)
        if self.local is not None:
            border, shape = self.border[:, : len(self.kept)], (*self.local.shape, -1)
            local = self._by_level(self.roots.swapaxes(1, 2), right[self.local].reshape(shape))
            local = local.reshape(self.local.size, *right.shape[1:])
            rest = rest - border.T @ local
        if len(rest):
            result[self.kept] = rest = lapack.dpotrs(self.upper, rest)[0]
        if self.local is not None:
            result[self.local.ravel()] = self._lift(local - border @ rest)
        return result

    def _lift(self, local: Array) -> Array:
        by_level = local.reshape(*self.local.shape, local.size // self.local.size)
        return self._by_level(self.roots, by_level).reshape(local.shape)

    def _extended(self, rest: Array) -> Array:
        """Complete vectors over the core, in pivot order, by their best fit in each level."""
        result = np.zeros((self.size, rest.shape[1]))
        result[
            self.kept if len(rest) == len(self.kept) else np.append(self.kept, self.dependent)
        ] = rest
        if self.local is not None:
            result[self.local.ravel()] = self._lift(self.border[:, : len(rest)] @ -rest)
        return result

    def inverse_factor(self) -> Array:
        """F, where the inverse is F F' plus R R' in the block of each level."""
        if not len(self.kept):
            return np.zeros((self.size, 0))
        return self._extended(lapack.dtrtri(self.upper)[0])

    def residuals(self) -> Array:
        """A row for each dependent column: itself, less its best fit by the kept ones."""
        fit = self.overlap
        if fit.size:
            fit = solve_triangular(self.upper, fit, check_finite=False)
        return self._extended(np.vstack([-fit, np.eye(len(self.dependent))])).T

    def null_space(self) -> Array:
        levels, directions = self.flat
        within_levels = np.zeros((len(levels), self.size))
        if len(levels):
            np.put_along_axis(within_levels, self.local[levels], directions, axis=1)
        return np.vstack([self.residuals(), within_levels])

    def log_determinant(self) -> float:
        return self.local_log_determinant + 2 * float(np.log(self.upper.diagonal()).sum())


class _Factor(NamedTuple):
    upper: Array  # U, rank by columns, where U'U is the matrix.
    order: Array | None  # Of the columns, unless they keep theirs.
    weakest: float  # The least share of a column that those before it leave unexplained.


def _factor(core: Array, whole: Array, tolerance: float) -> _Factor:
    """`whole` is the diagonal from before anything was eliminated, which shares refer to."""
    if not len(core):
        return _Factor(core, None, 1.0)
    if len(core) > thresholds.SPARSE_BORDER_COLUMNS and (is_tip := _tips(core, whole)).any():
        return _tips_first(core, whole, tolerance, is_tip)
    upper, failed = lapack.dpotrf(core.T)  # It is symmetric, and that is LAPACK's order.
    weakest = min((upper.diagonal() ** 2 / whole).tolist())
    if not failed and weakest > max(tolerance, _SAFE):
        return _Factor(upper, None, weakest)
    # Taking the strongest columns first reveals the rank.
    scale = np.sqrt(abs(whole)) + (whole == 0)
    upper, order, rank, _ = lapack.dpstrf(core / scale / scale[:, None], tolerance)
    order, rank = order - 1, rank if upper[0, 0] > tolerance**0.5 else 0
    weakest = float(upper[rank - 1, rank - 1]) ** 2 if rank else 1.0
    return _Factor(np.triu(upper[:rank]) * scale[order], order, weakest)


def _tips(core: Array, whole: Array) -> Array:
    """With a slope in each level, the core is an arrow itself: most columns meet only a few."""
    filled = core != 0
    is_shaft = np.count_nonzero(filled, axis=1) > len(core) / 2
    is_alone = np.count_nonzero(filled & ~is_shaft, axis=1) == 1
    is_tip = is_alone & ~is_shaft & (core.diagonal() > _STRONG * whole)
    return np.asarray(is_tip & (is_tip.mean() > 0.5))


def _tips_first(core: Array, whole: Array, tolerance: float, is_tip: Array) -> _Factor:
    """Their part of U is diagonal, so only the other columns need LAPACK."""
    tips, others = np.flatnonzero(is_tip), np.flatnonzero(~is_tip)
    roots, count = np.sqrt(core.diagonal()[tips]), len(tips)
    cross = core[np.ix_(tips, others)] / roots[:, None]
    tail = _factor(core[np.ix_(others, others)] - cross.T @ cross, whole[others], tolerance)
    order = slice(None) if tail.order is None else tail.order
    upper = np.zeros((count + len(tail.upper), len(core)), order="F")
    upper[range(count), range(count)] = roots
    upper[:count, count:], upper[count:, count:] = cross[:, order], tail.upper
    weakest = min(tail.weakest, (roots**2 / whole[tips]).min())
    return _Factor(upper, np.append(tips, others[order]), weakest)
