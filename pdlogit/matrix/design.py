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
from pdlogit.runtime.parts import add


class Layer(NamedTuple):
    replaced: Array  # The columns that the new ones stand in for.
    mix: Array  # New columns by earlier columns. It is the identity on `replaced`.


@dataclass(eq=False, slots=True)
class Gram:
    """X'WX of some rows, in parts. Each list has an entry for each coded piece of the layout."""

    dense: Array  # Dense columns by dense columns.
    own: list[Array]  # The diagonal, by cell.
    with_dense: list[Array]  # Cells by dense columns.
    with_later: list[list[Any]]  # Cells by the cells of each later piece. Sparse if large.

    def __add__(self, other: Gram) -> Gram:
        return Gram(
            self.dense + other.dense,
            add(self.own, other.own),
            add(self.with_dense, other.with_dense),
            add(self.with_later, other.with_later),
        )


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

    def assemble(self, gram: Gram) -> Arrow:
        """X'WX, from what `Block.gram` returns, once that is added up over the blocks."""
        pieces, eliminated = self.layout.coded, self.layout.eliminated
        if not pieces:
            return Arrow(gram.dense, self.rest)
        width = len(gram.dense)
        core = np.zeros((len(self.rest),) * 2)
        core[:width, :width] = gram.dense
        border, blocks = np.empty((len(self.local), len(self.rest))), None
        spans = []
        for piece in pieces:
            spans.append(
                slice(width, width := width + (piece is not eliminated) * len(piece.columns))
            )
        for i, piece in enumerate(pieces):
            rows = border if piece is eliminated else core[spans[i]]
            own, with_dense = gram.own[i], gram.with_dense[i]
            rows[:, : len(gram.dense)] = piece.fold(with_dense)
            if piece is eliminated:
                blocks = piece.fold(own)[:, None, None]
            elif piece.mix is None:
                np.fill_diagonal(rows[:, spans[i]], piece.fold(own))
            else:
                rows[:, spans[i]] = piece.fold(own[:, None] * piece.mix)
            for other, span, crossed in zip(pieces[i + 1 :], spans[i + 1 :], gram.with_later[i]):
                rows[:, span] = dense(other.fold(piece.fold(crossed).T)).T
                if piece is not eliminated:
                    core[span, spans[i]] = rows[:, span].T
        core[: len(gram.dense)] = core[:, : len(gram.dense)].T
        if eliminated is None:
            return Arrow(core, self.rest)
        return Arrow(core, self.rest, blocks, border[:, None], self.local[:, None])


def dense(matrix: Any) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())
