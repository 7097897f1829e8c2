"""Directions in the coefficients that one unit, a row or a cluster, fits on its own.

The scores add up to zero along any direction v. If X v is zero outside one unit, that unit's score
is zero too, and a sandwich finds no variance there, however uncertain the estimate is.

To find such directions, each unit gets an arbitrary mark r. Under the weights w (X v)^2 the marks
have no variance just when v moves one unit alone, and v is then an eigenvector of X'W R X
against X'W X.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.matrix.arrow import Arrow, Cholesky, block_roots, by_level
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data
from pdlogit.matrix.rows import Rows

_NO_VARIANCE = 1e-11  # Of marks between 0 and 1. Rounding leaves 1e-15, and two units far more.
#: Where large coefficients cancel it leaves more: this share of their squared terms in X'WX.
_ROUNDING = 5e-16
_EMPTY = 1e-8  # The squared length of a whitened direction, which is 1 unless it repeats others.
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, which scatters any keys.


class MarkedGrams(NamedTuple):
    """X'W X, with the marks to the power of 0, 1 and 2 in W."""

    zeroth: Arrow
    first: Arrow
    second: Arrow


def marked_by_unit(rows: Rows, keys: Array) -> Rows:
    """The rows with two further columns: the mean and the mean square of their marks."""
    marks = keys.astype(np.uint64) * _MIXER / 2.0**64
    return rows.with_columns([marks, marks**2])


def marked_rows(data: Data) -> Data:
    return Data(data.parts.map(marked_by_row), data.size)


def marked_by_row(rows: Rows) -> Rows:
    """A row that stands for several is several units, whose marks vary."""
    marks = np.random.default_rng(rows.size).random(rows.size)
    several = 0 if rows.count is None else rows.used(rows.count) > 1
    return rows.with_columns([marks, marks**2 + several])


def powers(block: Block) -> list[Array | float]:
    """The marks to the power of 0, 1 and 2."""
    return [1.0, *block.rows.columns[-2:]]


def within_one_unit(
    zeroth: Array, first: Array, second: Array, terms: Array | None = None
) -> Array:
    """Such directions as columns, each of unit length under the zeroth moment.

    `terms` gives the sizes of the terms that add up to a direction, if those may cancel.
    """
    sizes, axes = np.linalg.eigh(zeroth)
    axes = axes[:, sizes > _EMPTY] / np.sqrt(sizes[sizes > _EMPTY])
    means, vectors = np.linalg.eigh(axes.T @ first @ axes)
    vectors = axes @ vectors
    variances = (vectors * (second @ vectors)).sum(axis=0) - means**2
    cancelled = 0.0 if terms is None else ((terms @ vectors) ** 2).sum(axis=0)
    return np.asarray(vectors[:, variances < _NO_VARIANCE + _ROUNDING * cancelled])


def _within_levels(moments: MarkedGrams, pinned: Array) -> Array:
    """Such directions among each level's coefficients: levels by K by K, with zeros for others."""
    roots = block_roots(moments.zeroth.blocks, ~pinned[moments.zeroth.local]).roots
    zeroth, first, second = (roots.swapaxes(1, 2) @ arrow.blocks @ roots for arrow in moments)
    # Marks may be zero. Adding 1 to all tells them from the directions that have no rows.
    shifted, vectors = np.linalg.eigh(first + zeroth)
    variances = (vectors * (second @ vectors)).sum(axis=1) - (shifted - 1) ** 2
    directions = roots @ vectors
    cancelled = np.einsum("ljj,ljk->lk", moments.zeroth.blocks, directions**2)
    is_one_unit = (shifted > 0.5) & (variances < _NO_VARIANCE + _ROUNDING * cancelled)
    return np.asarray(directions * is_one_unit[:, None])


def of_arrows(moments: MarkedGrams, pinned: Array, inverse: Covariance) -> Covariance | None:
    """The inverse information within the span of all such directions."""
    zeroth, spaces, local = moments.zeroth, [inverse.factor], None
    if zeroth.blocks is not None:
        own = _within_levels(moments, pinned)
        # `inverse.factor` has the other columns as residuals on every level, and so spread over
        # all of a level's units. Here they are residuals on the levels' own directions alone.
        turned = replace(
            zeroth,
            blocks=own.swapaxes(1, 2) @ zeroth.blocks @ own,
            border=own.swapaxes(1, 2) @ zeroth.border,
        )
        pinned = pinned.copy()
        pinned[zeroth.local] = ~own.any(axis=1)
        factor = Cholesky(turned, pinned).inverse_factor()
        factor[zeroth.local] = own @ factor[zeroth.local]
        spaces.append(factor)
        local = by_level(own, zeroth.local, zeroth.size) if own.any() else None
    norms, directions = np.sqrt(zeroth.diagonal())[:, None], []
    for space in spaces:
        zeroth_in, first_in, second_in = (space.T @ moment.matvec(space) for moment in moments)
        directions.append(space @ within_one_unit(zeroth_in, first_in, second_in, norms * space))
    found = np.hstack(directions)
    if not found.size and local is None:
        return None
    sizes, axes = np.linalg.eigh(found.T @ zeroth.matvec(found))
    distinct = sizes > _EMPTY  # Both spaces may have found the same direction.
    return Covariance(found @ (axes[:, distinct] / np.sqrt(sizes[distinct])), None, local)
