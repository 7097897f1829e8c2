"""The model matrix in the basis that the solver works in.

Dense columns are centred if any lies far from zero, and so is a number that has a slope in each
level of the eliminated factor. Where a column is still nearly a mix of others, its residual on them
is appended and stands in for it, which gives the accuracy of QR.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.matrix.arrow import Arrow
from pdlogit.matrix.layout import Layout, Piece
from pdlogit.runtime.parts import add

_NO_LEVELS = np.empty((0, 1), np.intp)


class Layer(NamedTuple):
    replaced: Array  # The columns that the new ones stand in for.
    mix: Array  # New columns by earlier columns. It is the identity on `replaced`.


@dataclass(eq=False, slots=True)
class Gram:
    """X'WX of some rows, in parts. Each list has an entry for each coded piece of the layout."""

    dense: Array  # Dense columns by dense columns.
    own: list[Array]  # The diagonal, by cell.
    with_dense: list[Array]  # Cells by dense columns.
    #: Cells by the cells of each later piece: sparse if large, and a diagonal if they are the same.
    with_later: list[list[Any]]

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
    slope_centre: Array | None = None  # Of each eliminated piece after the levels' intercepts.

    @cached_property
    def size(self) -> int:
        return self.layout.size + sum(len(layer.mix) for layer in self.layers)

    @cached_property
    def dense_columns(self) -> Array:
        return np.concatenate([self.layout.dense_columns, np.arange(self.layout.size, self.size)])

    @cached_property
    def local(self) -> Array:
        """The eliminated columns: levels by pieces."""
        columns = [piece.columns for piece in self.layout.eliminated]
        return np.stack(columns, axis=1) if columns else _NO_LEVELS

    @property
    def levels(self) -> Array:
        """Those of them that are the levels' intercepts."""
        return (_NO_LEVELS if self.layout.level_intercepts is None else self.local)[:, 0]

    @cached_property
    def rest(self) -> Array:
        """All other columns, in the order in which X'WX holds them."""
        pieces = self.layout.coded[len(self.layout.eliminated) :]
        return np.concatenate([self.dense_columns, *(piece.columns for piece in pieces)])

    @property
    def centred_pieces(self) -> dict[int, float]:
        """For the place of each coded piece that has one, the centre of its number."""
        if self.slope_centre is None:
            return {}
        centres = dict(enumerate(self.slope_centre.tolist(), 1))
        return centres | {at: centres[other] for at, other in self.layout.reference_slopes.items()}

    @cached_property
    def reference_slopes(self) -> Array:
        """The columns of the slopes that the eliminated factor has in its reference level."""
        coded = self.layout.coded
        return np.array([coded[at].columns[0] for at in self.layout.reference_slopes], np.intp)

    @cached_property
    def slope_centre_by_column(self) -> Array:
        centres = np.zeros(self.layout.size)
        for place, centre in self.centred_pieces.items():
            centres[self.layout.coded[place].columns] = centre
        return centres

    def to_user(self, coef: Array) -> Array:
        """From the solver's coefficients to the formula's, along the last axis."""
        return self._shifted(self.without_layers(coef), -1)

    def without_layers(self, coef: Array) -> Array:
        """From the solver's coefficients to those of the centred columns."""
        for layer in reversed(self.layers):
            count = len(layer.mix)
            coef = coef[..., :-count] + coef[..., -count:] @ layer.mix
        return coef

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
        if self.slope_centre is not None:
            of_levels = coef[..., self.local[:, 1:]] @ self.slope_centre
            reference = self.reference_slopes
            of_reference = coef[..., reference] @ self.slope_centre_by_column[reference, None]
            coef[..., :1] += sign * of_reference
            coef[..., self.levels] += sign * (of_levels - of_reference)
        return coef

    def assemble(self, gram: Gram) -> Arrow:
        """X'WX, from what `Block.gram` returns, once that is added up over the blocks."""
        pieces, inner, width = self.layout.coded, len(self.layout.eliminated), len(gram.dense)
        if not pieces:
            return Arrow(gram.dense, self.rest)
        ends = np.cumsum([width] + [0] * inner + [len(p.columns) for p in pieces[inner:]]).tolist()
        spans = list(map(slice, ends, ends[1:]))
        core = np.zeros((len(self.rest),) * 2)
        core[:width, :width] = gram.dense
        blocks = np.empty((len(self.local), inner, inner))
        border = np.empty((len(self.local), inner, len(self.rest)))
        for i, piece in enumerate(pieces):
            rows, own = border[:, i] if i < inner else core[spans[i]], gram.own[i]
            rows[:, :width] = piece.fold(gram.with_dense[i])
            if i < inner:
                blocks[:, i, i] = piece.fold(own)
            elif piece.mix is None:
                np.fill_diagonal(rows[:, spans[i]], piece.fold(own))
            else:
                rows[:, spans[i]] = piece.fold(own[:, None] * piece.mix)
            for j, crossed in enumerate(gram.with_later[i], i + 1):
                if j < inner:
                    blocks[:, i, j] = blocks[:, j, i] = piece.fold(crossed)
                    continue
                rows[:, spans[j]] = _by_columns(crossed, piece, pieces[j])
                if i >= inner:
                    core[spans[j], spans[i]] = rows[:, spans[j]].T
        core[:width] = core[:, :width].T
        if not inner:
            return Arrow(core, self.rest)
        return Arrow(core, self.rest, blocks, border, self.local)


def _by_columns(crossed: Any, down: Piece, across: Piece) -> Array:
    """From a table of the cells of two pieces to one of their columns."""
    if crossed.ndim == 1:
        crossed = sparse.diags_array(crossed, format="csr")
    return dense(across.fold(down.fold(crossed).T)).T


def dense(matrix: Any) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())
