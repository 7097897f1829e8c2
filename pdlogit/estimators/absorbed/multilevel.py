"""A preconditioner for levels that few rows connect, as firms are by the workers who move.

Conjugate gradients with a diagonal need a step for each link along the longest chain of levels.
Additive aggregation multigrid merges strongly tied levels again and again, so that every chain is
short at some scale. With P the indicators of the merged levels,

    M(S) = diag(S)^-1 + P M(P'S P) P',

and M is the pseudo-inverse once S is small. Unlike a factorisation, it is never fuller than S.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pdlogit.arrays import Array

_DIRECT = 300  # Levels whose eigenvectors take some milliseconds.
_FLAT = 1e-13  # Of a level's weight. Less curvature is rounding, and must not be amplified.
_UNLINKED = 0.2  # The share of levels that choose no neighbour, which keeps merged ones short.


class Multilevel:
    def __init__(self, matrix: sparse.csr_array, weights: Array, factors: Array) -> None:
        """`weights` are the levels' totals, and `factors` says which factor each belongs to."""
        self.matrix, diagonal = matrix, matrix.diagonal()
        self.coarser: Multilevel | None = None
        self.curved = curved = np.flatnonzero(diagonal > _FLAT * weights)
        if len(curved) <= _DIRECT:
            scale = weights[curved] ** -0.5
            values, vectors = np.linalg.eigh(
                matrix[curved][:, curved].toarray() * scale * scale[:, None]
            )
            root = scale[:, None] * vectors[:, values > _FLAT] / np.sqrt(values[values > _FLAT])
            self.inverse = root @ root.T
            return
        self.inverse = sparse.diags_array(1 / diagonal[curved], format="csr")
        self.merge = merge = _merging(matrix, factors)
        self.split = merge.T.tocsr()
        if 0 < merge.shape[0] < len(curved):
            merged_factors = factors[merge.indices[merge.indptr[:-1]]]
            self.coarser = Multilevel(merge @ matrix @ self.split, merge @ weights, merged_factors)

    def solve(self, right: Array) -> Array:
        """M times a matrix."""
        result = np.zeros(right.shape)
        result[self.curved] = self.inverse @ right[self.curved]
        if self.coarser is not None:
            result += self.split @ self.coarser.solve(self.merge @ right)
        return result


def _merging(matrix: sparse.csr_array, factors: Array) -> sparse.csr_array:
    """P', where each level joins the one of its own factor that it is most strongly tied to."""
    entries, size, rng = matrix.tocoo(), matrix.shape[0], np.random.default_rng(0)
    is_tie = (entries.row != entries.col) & (factors[entries.row] == factors[entries.col])
    is_tie &= entries.data < 0
    level, neighbour = entries.row[is_tie], entries.col[is_tie]
    strength = -entries.data[is_tie] * rng.uniform(1, 1.1, len(level))  # Equal ties fall anyhow.
    strongest = np.zeros(size)
    np.maximum.at(strongest, level, strength)
    chosen = (strength == strongest[level]) & (rng.random(size) > _UNLINKED)[level]
    links = sparse.coo_array((strength[chosen], (level[chosen], neighbour[chosen])), matrix.shape)
    tied = np.flatnonzero(strongest)  # The diagonal does all that can be done for the others.
    merged, groups = np.unique(
        connected_components(links, directed=False)[1][tied], return_inverse=True
    )
    return sparse.csr_array((np.ones(len(tied)), (groups, tied)), (len(merged), size))
