"""Finding aliased columns, and a basis for the others in which the normal equations are safe."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.matrix.aliases import Alias, find_aliases
from pdlogit.matrix.arrow import Arrow, Cholesky
from pdlogit.matrix.block import Block
from pdlogit.matrix.centring import (
    NEAR_ZERO,
    ROUNDING,
    power_of_two,
    rounded,
    typical_distance,
    with_centred_slopes,
)
from pdlogit.matrix.data import Data
from pdlogit.matrix.design import Design, Layer, dense
from pdlogit.matrix.extremes import greatest
from pdlogit.matrix.layout import Layout
from pdlogit.messages import shown

WEAK = 1e-6  # A column with a smaller share of its own costs the normal equations six digits.
_NEGLIGIBLE = 1e-12  # Of a column's variation.
_LEAST_PART = 1e-7  # Of a dependency, as in R. A column with a smaller one takes no part in it.
_MOSTLY_ROUNDING = 1e-3  # A residual's typical size, over its greatest.
_COARSEST = 1e-2  # However few digits a column has left, a larger share of it is real.
_OUTLYING = 1e3  # A root mean square, over the typical size, that only an outlier gives.
_EXTREME = 100  # A power of ten. The squares of larger values, summed and inverted, may overflow.
_ROUNDS = 6  # Each gains three digits or more.


@dataclass(frozen=True, eq=False)
class Basis:
    design: Design
    column_scale: Array  # The typical size of each column's entries.
    aliased: Array  # For each of the formula's columns.
    #: A random mix of the dependencies, in the formula's columns. Estimable rows are blind to it.
    probe: Array | None = None
    #: Each column's root mean square, which an outlier does move. Set only where one does.
    reach: Array | None = None
    aliases: tuple[Alias, ...] = ()  # The causes, for the warning. They are not saved.

    @cached_property
    def resolution(self) -> float:
        """A smaller gap between rows, in units of the columns' spread, may be rounding.

        A residual is a small difference of large numbers, and so has fewer good digits.
        """
        size, design = self.design.layout.size, self.design
        mixes = design.without_layers(np.eye(design.size - size, design.size, size))
        cancelled = abs(mixes) @ self.column_scale[:size] / self.column_scale[size:]
        return min(max(1e-9, ROUNDING * cancelled.max(initial=0)), 1e-4)

    @property
    def pinned(self) -> Array:
        """The columns whose coefficient stays at zero."""
        if not self.design.layers:
            return self.aliased
        pinned = np.append(self.aliased, np.zeros(self.design.size - len(self.aliased), bool))
        for layer in self.design.layers:
            pinned[layer.replaced] = True
        return pinned


def _prior(block: Block) -> Array | None:
    return block.w


@lru_cache(maxsize=16)
def noise(size: int) -> Array:
    """Fixed numbers of order one, no mix of which cancels except by remote chance."""
    numbers = np.random.default_rng(size).uniform(1, 2, size) * (-1) ** np.arange(size)
    numbers.flags.writeable = False
    return numbers


def find_basis(layout: Layout, data: Data) -> Basis:
    """By a pivoted Cholesky factorisation of X'WX, for the prior weights W."""
    if (design := with_centred_slopes(layout, data)) is not None:
        basis = _basis_from(design, data)
        # Undoing the centring moves each level's intercept by its slopes, and by the reference
        # level's. An aliased one must stay at zero.
        aliased = basis.aliased[design.local[basis.aliased[design.levels]]]
        if not aliased.size or (aliased.all() and not len(design.reference_slopes)):
            return basis
    return _basis_from(Design(layout), data)


def _basis_from(design: Design, data: Data) -> Basis:
    layout = design.layout
    median, column_scale = _measure(design, data, centred=layout.intercept)
    shift = np.zeros(layout.size)
    shift[layout.dense_columns] = abs(median) / column_scale[layout.dense_columns]
    if (farthest := greatest(shift)) > NEAR_ZERO:
        design = replace(design, centre=median)
    basis = Basis(design, column_scale, np.zeros(layout.size, bool))
    # Far from zero, a column's rounding can pass for variation of its own.
    has_constant = ROUNDING * farthest > 1
    rounding = ROUNDING * (shift[ROUNDING * shift <= 1].max() if has_constant else farthest)
    tolerance = min(max(WEAK, (10 * rounding) ** 2), _COARSEST)
    for pilot in data.pilots(design)[::-1] if not has_constant else ():
        # Columns that are independent in some of the rows are independent in all of them.
        sampled = Cholesky(gram := pilot.gram(design, _prior), None, tolerance)
        if np.isin(sampled.dependent, _occupied(design)).all():
            return _with_reach(basis, gram)
    gram = data.gram(design, _prior)
    cholesky = Cholesky(gram, None, tolerance)
    if cholesky.is_full_rank and not has_constant:
        return _with_reach(basis, gram)

    norms = np.sqrt(gram.diagonal())
    level = shift * column_scale * norms[0]  # The norm of what centring took away.
    if design.slope_centre is not None:
        level[design.local[:, 1:]] = np.outer(norms[design.levels], abs(design.slope_centre))
        reference = design.reference_slopes
        level[reference] = abs(design.slope_centre_by_column[reference])  # As for a single row.
    empty = norms <= ROUNDING * level
    floor = _NEGLIGIBLE * norms + ROUNDING * level
    null = _dependencies(replace(basis, aliased=empty), data, gram, floor, tolerance)
    if len(null) or empty.any():
        negligible = min(max(_LEAST_PART, rounding), _COARSEST)
        aliased, aliases = find_aliases(design, data, null, norms, empty, negligible)
        probe = noise(len(null)) @ (null / abs(null * column_scale).max(axis=1, keepdims=True))
        probe[empty] = (
            noise(int(empty.sum())) / np.maximum(column_scale, 1e-3 * shift * column_scale)[empty]
        )
        basis = replace(basis, aliased=aliased, probe=design.to_user(probe), aliases=aliases)
    return conditioned(_with_reach(basis, gram), data, _prior, gram)


def _occupied(design: Design) -> Array:
    """Columns that have rows, even if a sample missed them: the levels of a single factor."""
    piece = design.layout.level_intercepts
    return design.levels if piece is not None and len(piece.factors) == 1 else design.levels[:0]


def _with_reach(basis: Basis, gram: Arrow) -> Basis:
    squares = gram.diagonal()
    reach = np.sqrt(squares / squares[:1])
    has_outlier = basis.design.layout.intercept and greatest(reach / basis.column_scale) > _OUTLYING
    return replace(basis, reach=reach) if has_outlier else basis


def _measure(design: Design, data: Data, centred: bool) -> tuple[Array, Array]:
    """The median of each dense column, and the typical size of every column, blind to outliers."""
    block = data.glimpse_block(design)
    ordered = np.sort(block.dense.matrix, axis=1)
    median = ordered[:, block.size // 2] * centred
    median[:1] *= not design.layout.intercept
    typical = typical_distance(ordered, median)
    flat = typical <= ROUNDING * abs(median)
    if np.count_nonzero(flat):  # Mostly one value: go by the extremes.
        typical[flat] = np.maximum(ordered[:, -1] - median, median - ordered[:, 0])[flat]
        flat = typical <= ROUNDING * abs(median)
    if np.count_nonzero(flat) or design.layers:
        reach = data.total(
            design,
            lambda b: abs(b.dense.matrix - median[:, None]).max(axis=1, initial=0),
            0,
            np.maximum,
        )
        # A residual may be real in the rows of one level, and rounding in all the others.
        is_residual = design.dense_columns >= design.layout.size
        flat |= is_residual & (typical <= _MOSTLY_ROUNDING * reach)
        typical[flat] = reach[flat]
    column_scale = np.ones(design.size)
    column_scale[design.dense_columns] = typical
    for piece, value in zip(design.layout.coded, block.values):
        if value is not None and value.any():
            column_scale[piece.columns] = np.median(abs(value[value != 0].astype(np.float64)))
    column_scale = power_of_two(column_scale)
    median = np.where(typical > 0, rounded(median, column_scale[design.dense_columns]), median)
    if not design.layers and not greatest(magnitudes := abs(np.log10(column_scale))) < _EXTREME:
        layout, column = design.layout, int(magnitudes.argmax())
        term = next(term for term, span in zip(layout.terms, layout.spans) if column in span)
        raise GlmError(
            f"The values of {shown(term.name(layout.variables))} vary by about "
            f"{column_scale[column]:.0e}, outside the limits of 1e-100 and 1e+100. "
            "Change their units."
        )
    return median, column_scale


def _dependencies(basis: Basis, data: Data, gram: Arrow, floor: Array, tolerance: float) -> Array:
    """Mixes of the centred columns that come to nothing, judged by their residuals in the rows.

    X'X cannot tell a residual of 1e-8 from none. One that proves real becomes a column, and the
    search goes on among what is left.
    """
    plain, design, pinned = basis.design, basis.design, basis.pinned
    found = [np.empty((0, plain.size))]
    for _ in range(_ROUNDS):
        cholesky = Cholesky(gram, pinned, tolerance)
        mixes = dense(cholesky.residuals())
        centred = design.without_layers(mixes)
        allowed = abs(centred) @ floor
        null = _vanish(mixes / allowed[:, None], design, data)
        found.append(centred[null][np.argsort(cholesky.dependent[null])])
        if null.all():
            break
        pinned = np.append(pinned, np.zeros((~null).sum(), bool))
        pinned[cholesky.dependent] = True
        layer = Layer(cholesky.dependent[~null], mixes[~null])
        design = replace(design, layers=(*design.layers, layer))
        gram = data.gram(design, _prior)
    return np.vstack(found)


def _vanish(mixes: Array, design: Design, data: Data) -> Array:
    """Which mixes of the columns have a norm below 1. Usually all do, and one trial shows it."""

    def norms(vectors: Array) -> Array:
        return np.sqrt(data.total(design, lambda b: b.total(b.matvec(vectors) ** 2), len(vectors)))

    if not len(mixes) or (len(mixes) > 8 and norms(noise(len(mixes))[None] @ mixes) < 1):
        return np.ones(len(mixes), bool)
    return norms(mixes) < 1


def conditioned(
    basis: Basis, data: Data, weight: Callable[[Block], Array | None], gram: Arrow | None = None
) -> Basis:
    """Replace each column that is weak under these weights by its residual on the others."""
    before = basis
    for _ in range(_ROUNDS):
        cholesky = Cholesky(gram or data.gram(basis.design, weight), basis.pinned, WEAK)
        if not len(cholesky.dependent):
            break
        layers = (*basis.design.layers, Layer(cholesky.dependent, dense(cholesky.residuals())))
        basis, gram = replace(basis, design=replace(basis.design, layers=layers)), None
    if basis is before:
        return basis
    return replace(basis, column_scale=_measure(basis.design, data, centred=False)[1], reach=None)
