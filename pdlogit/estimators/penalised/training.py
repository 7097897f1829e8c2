"""The training rows of the whole fit and of each fold's, as one objective in standard units.

Each fit scales the columns to a variance of 1 in its own rows, so that it learns nothing from
those held out. Coefficients, gradients and losses per unit of weight are in those units here.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from math import ceil
from typing import Any, Generic, TypeVar

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.estimators.penalised.blocks import FoldBlock
from pdlogit.estimators.penalised.columns import block_for_fits, squared
from pdlogit.matrix.data import Data
from pdlogit.matrix.design import Design
from pdlogit.matrix.rows import Rows
from pdlogit.messages import shown
from pdlogit.optimize.problem import Likelihood
from pdlogit.runtime import thresholds
from pdlogit.runtime.parts import Parts, add
from pdlogit.runtime.progress import advance
from pdlogit.runtime.threads import parallel_map

T = TypeVar("T")
R = TypeVar("R")

KEPT_CELLS = 12_000_000  # What may be kept between passes, of blocks and again of weights: 96 MB.
PASS_CELLS = 1 << 16  # Linear predictors in a block, so that a pass stays in a core's own cache.
_CODED_CELLS = 1 << 17  # Levels times the fits of one pass.
_LEAST_ROWS = 256  # In a block. Fewer would not keep a product of matrices at its full speed.
_ROUNDING = 1e-14  # Of a stored value, with room for the arithmetic that made it.
_EXTREME = 1e100


@dataclass(frozen=True)
class Blocks(Generic[T]):
    """Something for each block of rows: kept if there is room, and else made again in each pass."""

    makers: Parts[list[Callable[[], T]]]

    def map(self, function: Callable[[T], R], cells: int) -> Blocks[R]:
        """`cells` is the size of all the results together."""

        def made(maker: Callable[[], T]) -> Callable[[], R]:
            def make() -> R:
                return function(maker())

            return cache(make) if cells <= KEPT_CELLS else make

        return Blocks(self.makers.map(lambda makers: [made(maker) for maker in makers]))

    def total(self, function: Callable[[T], R]) -> R:
        """One pass over the rows."""
        advance("passes")

        def of_part(makers: list[Callable[[], T]]) -> Any:
            return reduce(add, parallel_map(lambda make: function(make()), makers), None)

        total: R = self.makers.reduce(of_part)
        return total


def _cut(step: int, rows: Rows) -> list[Callable[[], Rows]]:
    """Into blocks of about `step` rows: one, or an even number of equal ones."""
    if rows.size > step:
        count = 2 * ceil(rows.size / (2 * step))
        step = ceil(rows.size / count)
    return [partial(rows.part, start, start + step) for start in range(0, rows.size, step)]


def blocks_of(design: Design, data: Data, folds: int, width: int) -> Blocks[FoldBlock]:
    """A row has `width` linear predictors in each fit."""
    dense, pieces = len(design.dense_columns), design.layout.coded
    step = max(
        min(PASS_CELLS // (width * (folds + 1)), thresholds.BLOCK_CELLS // (dense + 1)),
        # A block should outweigh the tables that it fills.
        min(max((p.cells for p in pieces), default=0), thresholds.BLOCK_CELLS // (dense + 1)),
        _LEAST_ROWS,
    )
    cells = data.size * (dense + len(pieces) + 2)  # With the places of the rows held out.
    rows = Blocks(data.parts.map(partial(_cut, step)))
    return rows.map(lambda part: FoldBlock(block_for_fits(design, part), folds), cells)


@dataclass(eq=False, slots=True)
class Points:
    """Some fits at some coefficients. Each field has a row for each fit."""

    coef: Array
    gradient: Array  # Of the log-likelihood.
    loss: Array  # Half the deviance.
    held_out_loss: Array  # A total, not per unit of weight.

    def __getitem__(self, at: Array) -> Points:
        return Points(self.coef[at], self.gradient[at], self.loss[at], self.held_out_loss[at])

    def __setitem__(self, at: Array, other: Points) -> None:
        self.coef[at], self.gradient[at] = other.coef, other.gradient
        self.loss[at], self.held_out_loss[at] = other.loss, other.held_out_loss


@dataclass(frozen=True, eq=False)
class Training:
    likelihood: Likelihood
    data: Data
    blocks: Blocks[FoldBlock]
    weight: Array  # The total of each fit's rows.
    #: For each fit, the coefficients in the design's units that a standard one makes. It is 0
    #: for those held at 0: of constant or aliased columns, and what no row can tell apart.
    units: Array
    penalised: Array  # For each coefficient.
    is_slope: Array  # For each coefficient: not an intercept or a cutpoint.

    @property
    def fits(self) -> Array:
        return np.arange(len(self.weight))

    def alone(self) -> Training:
        """The fit to all the rows, without the others."""
        return replace(self, weight=self.weight[:1], units=self.units[:1])

    def __call__(self, fits: Array, coef: Array) -> Points:
        """A huge factor makes long blocks and long sums, so that a pass takes only a few fits."""
        design = self.likelihood.predictor.design
        step = max(_CODED_CELLS // (design.size - len(design.dense_columns) + 1), 1)
        if step >= len(fits) or not self.data.parts.in_memory:
            return self._points(fits, coef)
        points = Points(coef, np.empty(coef.shape), np.empty(len(fits)), np.empty(len(fits)))
        for at in np.array_split(np.arange(len(fits)), range(step, len(fits), step)):
            points[at] = self._points(fits[at], coef[at])
        return points

    def _points(self, fits: Array, coef: Array) -> Points:
        likelihood, units, weight = self.likelihood, self.units[fits], self.weight[fits]
        raw = coef * units
        sums = self.blocks.total(lambda block: block.sums(likelihood, fits, raw))
        sums.gradient *= units
        sums.gradient /= weight[:, None]
        return Points(coef, sums.gradient, sums.loss / weight, sums.held_out_loss)


@dataclass(frozen=True)
class Spread:
    """Of the columns, in the rows of each fit."""

    weight: Array
    deviation: Array  # The standard deviation, with divisor n. Exactly 0 for a constant column.
    size: Array  # The root mean square, about zero.

    @classmethod
    def of(cls, design: Design, blocks: Blocks[FoldBlock], folds: int) -> Spread:
        fits = np.arange(folds + 1)

        def sums(rows: FoldBlock) -> tuple[Array, Array, Array]:
            weights, block = rows.prior_weights(fits), rows.block
            squares = squared(block).transpose_matvec(weights)
            return weights.sum(axis=1), block.transpose_matvec(weights), squares

        weight, first, second = blocks.total(sums)
        mean, square = first / weight[:, None], second / weight[:, None]
        variance = square - mean**2
        if design.centre is not None:
            mean[:, design.dense_columns] += design.centre
        is_constant = variance <= 100 * _ROUNDING * square + (_ROUNDING * mean) ** 2
        deviation = np.sqrt(np.where(is_constant, 0, variance))
        _check_units(design, deviation[0])
        return cls(weight, deviation, np.hypot(deviation, mean))


def _check_units(design: Design, deviation: Array) -> None:
    is_usable = (deviation == 0) | ((deviation > 1 / _EXTREME) & (deviation < _EXTREME))
    if not is_usable.all():
        layout, column = design.layout, int(is_usable.argmin())
        term = next(term for term, span in zip(layout.terms, layout.spans) if column in span)
        raise GlmError(
            f"The spread of {shown(term.name(layout.variables))} is outside the limits of "
            "1e-100 and 1e+100. Change its units."
        )
