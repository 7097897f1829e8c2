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

from pdlogit.arrays import Array, Matrix
from pdlogit.runtime import thresholds

SINGULAR = 1e-13  # Pivots below this share of their column are rounding error.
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
    blocks: Any = None  # Levels by K by K, for K coefficients in each. None if there are none.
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


class BlockRoots(NamedTuple):
    """The blocks, factorised. Each has K columns, which are taken in their order."""

    residuals: Array  # Levels by K by K: each column, less its best fit by those before it.
    roots: Array  # R, where R R' is the inverse of the block of the kept columns.
    is_dependent: Array  # Levels by K.
    log_determinant: float
    weakest: float


def block_roots(
    blocks: Array, free: Array, tolerance: float = SINGULAR, least: Array | float = 0.0
) -> BlockRoots:
    """Gram-Schmidt in the metric of each block, for all levels at once."""
    diagonal = np.maximum(abs(blocks.diagonal(axis1=1, axis2=2)), least)
    residuals, roots = np.zeros(blocks.shape), np.zeros(blocks.shape)
    pivots, shares = np.empty(free.shape), np.empty(free.shape)
    for k in range(free.shape[1]):
        before, residual = roots[:, :k, :k], residuals[:, : k + 1, k]
        overlap = np.einsum("lij,li->lj", before, blocks[:, :k, k])
        residual[:, :k], residual[:, k] = -np.einsum("lij,lj->li", before, overlap), 1
        pivots[:, k] = blocks[:, k, k] - (overlap**2).sum(axis=1)
        # Of all that cancelled in it, since rounding goes by that and no pivoting bounds it.
        shares[:, k] = pivots[:, k] / (residual**2 * diagonal[:, : k + 1]).max(axis=1)
        is_kept = free[:, k] & (shares[:, k] > tolerance)
        roots[:, : k + 1, k] = residual * np.where(is_kept, pivots[:, k], np.inf)[:, None] ** -0.5
    kept = free & (shares > tolerance)
    log_determinant, weakest = np.log(pivots[kept]).sum(), shares[kept].min(initial=1)
    return BlockRoots(residuals, roots, free & ~kept, float(log_determinant), float(weakest))


class Cholesky:
    """An arrow matrix, factorised. Pinned and dependent coefficients get no step.

    For [[D, B], [B', C]] with D^-1 = R R' level by level, `border` is R'B, levels by the rest, and
    `upper` is U, where U'U is the Schur complement C - B' D^-1 B of the `kept` columns.
    """

    def __init__(
        self,
        arrow: Arrow,
        pinned: Array | None,
        tolerance: float = SINGULAR,
        least: Array | None = None,
    ) -> None:
        """A pivot is judged against its column's diagonal, or `least` if more."""
        self.size, self.local = arrow.size, arrow.local
        core, rest = arrow.core, arrow.rest
        free: Array | slice = slice(None)
        if pinned is not None and pinned[rest].any():
            free = np.flatnonzero(~pinned[rest])
            core, rest = core[np.ix_(free, free)], rest[free]
        diagonal = core.diagonal() if least is None else np.maximum(core.diagonal(), least[rest])
        self.border: Any = None  # Sparse if it is mostly empty.
        if self.local is not None:
            is_free = np.ones(self.local.shape, bool) if pinned is None else ~pinned[self.local]
            floor = 0.0 if least is None else least[self.local]
            self._blocks = block_roots(arrow.blocks, is_free, tolerance, floor)
            self.roots = self._blocks.roots
            self.border = self._whitened(arrow.border)[:, free]
            core = np.asarray(core - self.border.T @ self.border)
        upper, order, self.weakest = _factor(core, diagonal, tolerance)
        if order is not None:
            rest, self.border = rest[order], None if self.border is None else self.border[:, order]
        rank = len(upper)
        self._rest, self.kept, self.dependent = rest, rest[:rank], rest[rank:]
        self.upper, self.overlap = upper[:, :rank], upper[:, rank:]
        if self.local is not None:
            self.dependent = np.append(self.dependent, self.local[self._blocks.is_dependent])
            self.weakest = min(self.weakest, self._blocks.weakest)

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
        return not len(self.dependent)

    @staticmethod
    def _by_level(matrices: Array, vectors: Array) -> Array:
        return np.asarray(matrices * vectors if matrices.shape[1] == 1 else matrices @ vectors)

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
        result[self._rest[: len(rest)]] = rest
        if self.local is not None:
            result[self.local.ravel()] = self._lift(self.border[:, : len(rest)] @ -rest)
        return result

    def inverse_factor(self) -> Array:
        """F, where the inverse is F F' plus R R' in the block of each level."""
        if not len(self.kept):
            return np.zeros((self.size, 0))
        return self._extended(lapack.dtrtri(self.upper)[0])

    def residuals(self) -> Matrix:
        """A row for each dependent column: itself, less its best fit by the kept ones.

        It is sparse if any is of the blocks, since thousands of levels may have one.
        """
        fit = self.overlap
        if fit.size:
            fit = solve_triangular(self.upper, fit, check_finite=False)
        mixes = self._extended(np.vstack([-fit, np.eye(fit.shape[1])])).T
        if len(mixes) == len(self.dependent):
            return mixes
        own = by_level(self._blocks.residuals, self.local, self.size).T.tocsr()
        return sparse.vstack(
            [sparse.csr_array(mixes), own[self._blocks.is_dependent.ravel()]], "csr"
        )

    def log_determinant(self) -> float:
        of_blocks = 0.0 if self.local is None else self._blocks.log_determinant
        return of_blocks + 2 * float(np.log(self.upper.diagonal()).sum())


class _Factor(NamedTuple):
    upper: Array  # U, rank by columns, where U'U is the matrix.
    order: Array | None  # Of the columns, unless they keep theirs.
    weakest: float  # The least share of a column that those before it leave unexplained.


def _factor(core: Array, whole: Array, tolerance: float) -> _Factor:
    """`whole` is the diagonal from before anything was eliminated, which shares refer to."""
    if not len(core):
        return _Factor(core, None, 1.0)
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
