"""The model matrix in the basis that the solver works in.

Dense columns are centred if any lies far from zero. Where a column is still nearly a mix of
others, its residual on them is appended and stands in for it, which gives the accuracy of QR.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.matrix.arrow import Arrow
from pdlogit.matrix.layout import Layout


class Layer(NamedTuple):
    replaced: Array  # The columns that the new ones stand in for.
    mix: Array  # New columns by earlier columns. It is the identity on `replaced`.


@dataclass(frozen=True, eq=False)
class Design:
    layout: Layout
    centre: Array | None = None  # Of each dense column of the layout.
    layers: tuple[Layer, ...] = ()

    @cached_property
    def size(self) -> int:
        return self.layout.size + sum(len(layer.mix) for layer in self.layers)

    @cached_property
    def dense_columns(self) -> Array:
        return np.concatenate([self.layout.dense_columns, np.arange(self.layout.size, self.size)])

    @cached_property
    def local(self) -> Array:
        """The columns of the eliminated factor."""
        eliminated = self.layout.eliminated
        return np.empty(0, np.intp) if eliminated is None else eliminated.columns

    @cached_property
    def rest(self) -> Array:
        """All other columns, in the order in which X'WX holds them."""
        pieces = self.layout.coded[self.layout.eliminated is not None :]
        return np.concatenate([self.dense_columns, *(piece.columns for piece in pieces)])

    def to_user(self, coef: Array) -> Array:
        """From the solver's coefficients to the formula's, along the last axis."""
        for layer in reversed(self.layers):
            count = len(layer.mix)
            coef = coef[..., :-count] + coef[..., -count:] @ layer.mix
        return self._shifted(coef, -1)

    def from_user(self, coef: Array) -> Array:
        coef = self._shifted(coef, 1)
        for layer in self.layers:
            moved = coef[..., layer.replaced]
            coef = np.concatenate([coef - moved @ layer.mix, moved], axis=-1)
        return coef

    def _shifted(self, coef: Array, sign: int) -> Array:
        coef = coef.copy()
        if self.centre is not None:
            coef[..., 0] += sign * (coef[..., self.layout.dense_columns] @ self.centre)
        return coef

    def assemble(self, sums: list[Any]) -> Arrow:
        """X'WX, from what `Block.gram` returns, once that is added up over the blocks."""
        pieces, eliminated = self.layout.coded, self.layout.eliminated
        if not pieces:
            return Arrow(sums[0], self.rest)
        width = len(sums[0])
        core = np.zeros((len(self.rest),) * 2)
        core[:width, :width] = sums[0]
        border, blocks = np.empty((len(self.local), len(self.rest))), None
        spans = []
        for piece in pieces:
            spans.append(
                slice(width, width := width + (piece is not eliminated) * len(piece.columns))
            )
        tables = iter(sums[1:])
        for i, piece in enumerate(pieces):
            rows = border if piece is eliminated else core[spans[i]]
            own, with_dense = next(tables), next(tables)
            rows[:, : len(sums[0])] = piece.fold(with_dense)
            if piece is eliminated:
                blocks = piece.fold(own)[:, None, None]
            elif piece.mix is None:
                np.fill_diagonal(rows[:, spans[i]], piece.fold(own))
            else:
                rows[:, spans[i]] = piece.fold(own[:, None] * piece.mix)
            for other, span in zip(pieces[i + 1 :], spans[i + 1 :]):
                rows[:, span] = dense(other.fold(piece.fold(next(tables)).T)).T
                if piece is not eliminated:
                    core[span, spans[i]] = rows[:, span].T
        core[: len(sums[0])] = core[:, : len(sums[0])].T
        if eliminated is None:
            return Arrow(core, self.rest)
        return Arrow(core, self.rest, blocks, border[:, None], self.local[:, None])


def dense(matrix: Any) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())
