"""The normal equations of the absorbed effects, (D'WD) a = b, solved by conjugate gradients.

Split a into the largest factor's part and the rest. The first block of D'WD is diagonal:

    [ diag(d)  C ] [ a0 ]   [ b0 ]
    [   C'     B ] [ a1 ] = [ b1 ]

So a0 = (b0 - C a1) / d, and a1 solves the Schur complement S = B - C' diag(d)^-1 C, which is
applied without being formed. D'WD is singular, and any of the solutions will do.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.estimators.absorbed.groupings import Crosstab, Groupings
from pdlogit.estimators.absorbed.multilevel import Multilevel
from pdlogit.runtime.threads import parallel_map

_PLAIN_STEPS = 20  # Levels that mix well need under ten. By twenty, forming S repays its cost.
_MAX_STEPS = 20_000
_FLAT = 1e-15  # A direction with a smaller share of its diagonal's curvature has only rounding.
#: The least relative error that is sought. Rounding is partly outside the range of D'WD, and
#: conjugate gradients that chase it diverge.
_ROUNDING = 1e-11
_SCHUR_ENTRIES = 1 << 22  # S may have so many, or as many as the crosstabs.
_SHARE_ENTRIES = 1 << 18  # The least that repays a thread.
_MAX_SHARES = 4

Operator = Callable[[Array], Array]


class Solution(NamedTuple):
    """Both are levels by right-hand sides."""

    effects: Array
    residual: Array  # b - (D'WD) a.


class _Share(NamedTuple):
    """Some of the entries of one block of D'WD."""

    rows: slice
    columns: slice
    entries: Crosstab

    def transposed(self) -> _Share:
        return _Share(self.columns, self.rows, self.entries.T)


@dataclass(eq=False)
class LevelSystem:
    groupings: Groupings
    diagonal: Array  # Zero for a level that has no weight, whose effect then stays as it is.
    crosstabs: list[Crosstab]
    #: Whether the levels have proved to be poorly connected, under these weights or earlier ones.
    is_slow: bool = False

    @cached_property
    def inverse_diagonal(self) -> Array:
        return np.where(self.diagonal > 0, 1 / self.diagonal, 0)[:, None]

    def energy(self, right: Array) -> Array:
        """For each column, roughly b'(D'WD)^-1 b."""
        return np.asarray(np.einsum("lk,lk->k", right, right * self.inverse_diagonal))

    def solve(self, right: Array, allowed: Array | float, start: Array | None = None) -> Solution:
        """Until each column's error e has about e'(D'WD)e <= `allowed`."""
        first, rest = self.groupings.spans[0], self._rest
        effects = np.zeros(right.shape) if start is None else start.copy()
        effects[first] = right[first] * self.inverse_diagonal[first]
        residual = np.zeros(right.shape)
        if not self.crosstabs or not right.size:
            return Solution(effects, residual)
        size = self.energy(right) if start is None else self.diagonal @ effects**2
        allowed = np.maximum(allowed, _ROUNDING**2 * size)
        if start is None:
            residual[rest] = right[rest] - self._product(self._below, effects)[rest]
        else:
            effects[first] += self._following(effects)
            residual[rest] = right[rest] - self._on_rest(effects)
        change = np.zeros(right.shape)
        self._iterate(change[rest], residual[rest], allowed)
        if change.any():
            change[first] = self._following(change)
        return Solution(effects + change, residual)

    def _iterate(self, change: Array, residual: Array, allowed: Array | float) -> None:
        """In place. The diagonal preconditions S until that proves slow."""
        diagonal, inverse = self.diagonal[self._rest], self.inverse_diagonal[self._rest]
        search = _Search(change, residual, allowed, diagonal)
        if not self.is_slow and search.run(self._schur_product, inverse.__mul__, _PLAIN_STEPS):
            return
        self.is_slow = True
        if (multilevel := self._multilevel) is None:
            is_solved = search.run(self._schur_product, inverse.__mul__, _MAX_STEPS)
        else:
            is_solved = search.run(multilevel.matrix.__matmul__, multilevel.solve, _MAX_STEPS)
        if not is_solved:
            raise ConvergenceError(
                "The absorbed effects did not converge, as too few rows connect their levels. "
                "Absorb fewer factors, or pool rare levels."
            )

    # Products

    @property
    def _rest(self) -> slice:
        return slice(self.groupings.sizes[0], None)

    @cached_property
    def _shares(self) -> list[_Share]:
        spans = self.groupings.spans
        return [
            _Share(spans[down], spans[across], entries)
            for (down, across), table in zip(self.groupings.pairs, self.crosstabs)
            for entries in _shared_out(table)
        ]

    @cached_property
    def _beside(self) -> list[_Share]:
        """C."""
        return [share for share in self._shares if not share.rows.start]

    @cached_property
    def _below(self) -> list[_Share]:
        """C'."""
        return [share.transposed() for share in self._beside]

    @cached_property
    def _among(self) -> list[_Share]:
        """B, off its diagonal."""
        above = [share for share in self._shares if share.rows.start]
        return above + [share.transposed() for share in above]

    def _product(self, shares: list[_Share], values: Array) -> Array:
        is_large = sum(share.entries.size for share in shares) > _SHARE_ENTRIES
        products = parallel_map(lambda s: s.entries @ values[s.columns], shares, is_large)
        total = np.zeros(values.shape)
        for share, product in zip(shares, products):
            total[share.rows] += product.reshape(-1, values.shape[1])
        return total

    def _following(self, values: Array) -> Array:
        """-C a1 / d: how the largest factor follows the rest."""
        first = self.groupings.spans[0]
        return np.asarray(
            self._product(self._beside, values)[first] * -self.inverse_diagonal[first]
        )

    def _on_rest(self, values: Array) -> Array:
        """C'a0 + B a1."""
        rest, product = self._rest, self._product(self._below + self._among, values)
        return np.asarray(product[rest] + self.diagonal[rest, None] * values[rest])

    def _schur_product(self, values: Array) -> Array:
        whole = np.empty((self.groupings.size, values.shape[1]))
        whole[self._rest] = values
        whole[self.groupings.spans[0]] = self._following(whole)
        return self._on_rest(whole)

    # The Schur complement as a matrix

    @cached_property
    def schur(self) -> sparse.csr_array | None:
        """S, unless it is too full to hold. Every level is then a few steps from every other."""
        count, size = len(self.groupings.sizes), self.groupings.sizes[0]
        tables = dict(zip(self.groupings.pairs, map(sparse.csr_array, self.crosstabs)))
        most = max(_SCHUR_ENTRIES, sum(table.nnz for table in tables.values()))
        tables |= {(across, down): table.T for (down, across), table in tables.items()}
        for k, span in enumerate(self.groupings.spans):
            tables[k, k] = sparse.diags_array(self.diagonal[span])
        others = range(1, count)
        among = sparse.block_array([[tables[j, k] for k in others] for j in others], format="csr")
        beside = sparse.hstack([tables[0, k] for k in others], format="csr")
        below = (sparse.diags_array(self.inverse_diagonal[:size, 0]) @ beside).T.tocsr()
        # A row of S has no more entries than the products that make it, so strips stay small.
        products = np.minimum((below != 0) @ np.diff(beside.indptr), beside.shape[1])
        strip = np.cumsum(products) // most
        strips, entries = [], 0
        for rows in np.split(np.arange(len(strip)), np.flatnonzero(np.diff(strip)) + 1):
            strips.append(among[rows] - below[rows] @ beside)
            if (entries := entries + strips[-1].nnz) > most:
                return None
        return sparse.csr_array(sparse.vstack(strips, format="csr"))

    @cached_property
    def _multilevel(self) -> Multilevel | None:
        sizes = self.groupings.sizes[1:]
        factors = np.repeat(np.arange(len(sizes)), sizes)
        if self.schur is None:
            return None
        return Multilevel(self.schur, self.diagonal[self._rest], factors)


def _shared_out(table: Crosstab) -> list[Crosstab]:
    """Parts that add up to the table, for threads. They depend on the data alone."""
    if not isinstance(table, sparse.coo_array):
        return [table]
    # Each part has a result as long as the levels, and should outweigh it.
    count = min(table.nnz // max(_SHARE_ENTRIES, 8 * table.shape[0]), _MAX_SHARES)
    if count < 2:
        return [table]
    pieces = (np.array_split(a, count - count % 2) for a in (table.data, table.row, table.col))
    return [sparse.coo_array((w, (row, col)), table.shape) for w, row, col in zip(*pieces)]


class _Search(NamedTuple):
    """Preconditioned conjugate gradients, for each column of a matrix. The arrays are updated."""

    solution: Array
    residual: Array
    allowed: Array | float
    diagonal: Array  # The scale against which curvature is rounding.

    def run(self, product: Operator, precondition: Operator, steps: int) -> bool:
        """Whether every column converged."""
        solution, residual = self.solution, self.residual
        direction = precondition(residual)
        energy = _dots(residual, direction)
        is_open = energy > self.allowed
        for _ in range(steps):
            if not is_open.any():
                break
            image = product(direction)
            curvature = _dots(direction, image)
            is_open &= curvature > _FLAT * (self.diagonal @ direction**2)
            length = np.where(is_open, energy / curvature, 0)
            solution += length * direction
            residual -= length * image
            preconditioned, before = precondition(residual), energy
            energy = _dots(residual, preconditioned)
            is_open &= energy > self.allowed
            direction = preconditioned + np.where(is_open, energy / before, 0) * direction
        return not is_open.any()


def _dots(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("lk,lk->k", left, right))
