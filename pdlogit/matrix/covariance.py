"""A covariance matrix in factored form, so that a large factor never needs levels by levels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from pdlogit.arrays import Array
from pdlogit.matrix.arrow import Cholesky, by_level
from pdlogit.matrix.block import Block
from pdlogit.matrix.layout import Piece
from pdlogit.matrix.predictors import Predictor


@dataclass(frozen=True, eq=False)
class Covariance:
    """factor @ core @ factor' + local @ local'."""

    factor: Array
    core: Array | None = None  # None is the identity.
    local: Any = None  # Sparse, and filled only in the rows of the eliminated factor.
    _cache: dict[int, Array] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def inverse_of(cls, cholesky: Cholesky) -> Covariance:
        if cholesky.local is None:
            return cls(cholesky.inverse_factor())
        local = by_level(cholesky.roots, cholesky.local, cholesky.size)
        return cls(cholesky.inverse_factor(), None, local)

    def scaled(self, by: float) -> Covariance:
        root = np.sqrt(by)
        return Covariance(
            self.factor * root, self.core, None if self.local is None else self.local * root
        )

    def plus(self, other: Covariance) -> Covariance:
        if other.factor is self.factor and self.local is None and other.local is None:
            return Covariance(self.factor, self._core + other._core)
        local = [part for part in (self.local, other.local) if part is not None]
        return Covariance(
            np.hstack([self.factor, other.factor]),
            block_diag(self._core, other._core),
            sparse.csr_array(sparse.hstack(local)) if local else None,
        )

    def negated(self) -> Covariance:
        """`local` can only add, so it joins the dense factor. It should have few columns."""
        if self.local is None:
            return Covariance(self.factor, -self._core)
        return Covariance(self.factor, self.core).plus(Covariance(self.local.toarray())).negated()

    @property
    def _core(self) -> Array:
        return np.eye(self.factor.shape[1]) if self.core is None else self.core

    def to_user(self, predictor: Predictor) -> Covariance:
        """In the reported coefficients."""
        local = None if self.local is None else predictor.to_user_matrix @ self.local
        return Covariance(predictor.to_user(self.factor.T).T, self.core, local)

    def mapped(self, function: Callable[[Any], Any]) -> Covariance:
        """The covariance of linear forms. `function` applies them to a dense or sparse matrix."""
        local = None if self.local is None else sparse.csr_array(function(self.local))
        return Covariance(function(self.factor), self.core, local)

    @property
    def _right(self) -> Array:
        return self.factor if self.core is None else self.factor @ self.core

    def variances(self) -> Array:
        variances = (self.factor * self._right).sum(axis=1)
        if self.local is not None:
            variances += self.local.power(2).sum(axis=1)
        return np.asarray(np.maximum(variances, 0))

    def matrix(self) -> Array:
        matrix = self.factor @ self._right.T
        return np.asarray(
            matrix if self.local is None else matrix + (self.local @ self.local.T).toarray()
        )

    def _level_blocks(self, predictor: Predictor, piece: Piece) -> Array:
        """What `local` adds in each cell of the eliminated factor.

        It is pieces by outputs, twice, by cells.
        """
        if piece.cells not in self._cache:
            columns = predictor.local.T.reshape(-1, len(predictor.local))
            rows = [piece.coding() @ self.local[column] for column in columns]
            blocks = np.array([[(a * b).sum(axis=1) for a in rows] for b in rows])
            self._cache[piece.cells] = blocks.reshape(*predictor.local.T.shape[:2] * 2, -1)
        return self._cache[piece.cells]

    def _of_levels(self, predictor: Predictor, block: Block) -> Array:
        """What `local` adds in each row: outputs by outputs by rows."""
        pieces = block.design.layout.eliminated
        blocks = self._level_blocks(predictor, pieces[0])
        values = [1.0 if value is None else value for value in block.values[: len(pieces)]]
        return np.asarray(
            sum(
                blocks[i, :, j].take(block.codes[0], axis=-1) * a * b
                for (i, a), (j, b) in product(enumerate(values), repeat=2)
            )
        )

    def of_rows(self, predictor: Predictor, block: Block, slopes: Array | None = None) -> Array:
        """The variance of each row's linear predictor, or of forms in them: `slopes` by rows."""
        parts = predictor.eta(block, self.factor.T)
        if slopes is not None:
            shape = predictor.width, block.size
            parts = np.einsum("fkn,jkn->fjn", parts.reshape(len(parts), *shape), slopes)
        mixed = parts if self.core is None else np.tensordot(self.core, parts, 1)
        variances = np.einsum("f...,f...->...", parts, mixed)
        if self.local is not None:
            blocks = self._of_levels(predictor, block)
            if slopes is None:
                return np.asarray(variances + blocks[0, 0])
            along = np.stack([predictor.split(slope)[0] for slope in slopes])
            variances += np.einsum("jan,abn,jbn->jn", along, blocks, along)
        return np.asarray(variances)
