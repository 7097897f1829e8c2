"""The rows that the likelihood sends to the edge of the mean's range, and how they are found.

A level with a single outcome has an infinite effect. Its rows then say nothing of the other
levels, which may leave those with a single outcome in turn, so they are peeled off in rounds.
Any other separation shows as a direction along which Newton's method keeps moving.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.absorbed.groupings import Groupings
from pdlogit.estimators.absorbed.information import EXACT
from pdlogit.estimators.absorbed.panel import Panel, Shape, Working
from pdlogit.estimators.absorbed.regression import regression
from pdlogit.families.family import Family
from pdlogit.matrix.block import Block
from pdlogit.matrix.rows import Rows

OPENED = 1e-4  # A direction separates the rows that it moves by more. Newton's steps are near 1.
_TIED = 1e-7  # A smaller move against a row's outcome is the error of the projection.
_TRIALS = 12


@dataclass(frozen=True, eq=False)
class Peeled:
    """The levels that have at most one outcome, once the rows of earlier such levels are gone."""

    levels: Array  # True or false for each.
    #: The sign of each one's infinity. It is 0 if other such levels account for all of its rows.
    signs: Array
    #: The separated rows' combinations of levels, where no one level decides their side.
    rising: Array
    falling: Array

    @classmethod
    def none(cls, groupings: Groupings) -> Peeled:
        size, keys = groupings.size, np.empty(0, np.int64)
        return cls(np.zeros(size, bool), np.zeros(size), keys, keys)

    @classmethod
    def of(cls, panel: Panel, family: Family) -> Peeled:
        groupings = panel.shape.groupings
        peeled = cls.none(groupings)
        while family.can_separate:
            outcomes = panel.total(partial(_outcomes, groupings, family, peeled), np.logical_or)
            peeled = replace(peeled, levels=~(outcomes[:, 0] & outcomes[:, 1]))
            if not outcomes[peeled.levels].any():  # None of them has a row left.
                break
        if not peeled.levels.any():
            return peeled
        return Limits(panel.shape, peeled).with_sides(panel, family).peeled

    def holds(self, groupings: Groupings, rows: Rows) -> Array:
        """Which rows have such a level."""
        return groupings.matvec(rows, self.levels)

    def count(self, groupings: Groupings, rows: Rows) -> Array:
        """How many each row has."""
        return groupings.matvec(rows, self.levels.view(np.int8))

    def limit(self, groupings: Groupings, rows: Rows) -> Array:
        """For rows at a limit: an infinity, or NaN if the fit does not settle which."""
        votes, keys = groupings.matvec(rows, self.signs), groupings.combinations(rows)
        side = np.where(abs(votes) == self.count(groupings, rows), np.sign(votes), np.nan)
        side[np.isin(keys, self.rising)], side[np.isin(keys, self.falling)] = 1, -1
        return np.asarray(side * np.inf)

    def joined(self, other: Peeled) -> Peeled:
        return Peeled(
            self.levels,
            np.sign(self.signs + other.signs),
            np.union1d(self.rising, other.rising),
            np.union1d(self.falling, other.falling),
        )


def side_of(family: Family, y: Array | None) -> Array:
    """1 for a row that gains as eta rises for ever, -1 as it falls, and otherwise 0."""
    assert y is not None
    is_above, is_below = family.has_margin(y)
    return np.asarray(is_above * 1.0 - is_below)


def _outcomes(groupings: Groupings, family: Family, peeled: Peeled, block: Block) -> Array:
    """Levels by 2: whether a row that is left lies above the lowest mean, and below the highest."""
    marks = family.has_margin(block.y)
    if peeled.levels.any():
        marks &= ~peeled.holds(groupings, block.rows)
    return groupings.transpose_matvec(block.rows, np.ascontiguousarray(marks.T, np.float64)) > 0


@dataclass(frozen=True, eq=False)
class Limits:
    shape: Shape
    peeled: Peeled
    #: Coefficients of [X D]. Each has the last word on the rows that earlier ones leave alone.
    directions: tuple[Array, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not self.directions and not self.peeled.levels.any()

    @property
    def moves_slopes(self) -> bool:
        return any(direction[: self.shape.design.size].any() for direction in self.directions)

    def separates(self, block: Block) -> Array:
        """Which of the fitted rows lie at a limit."""
        moved = (abs(self.shape.matvec(block, d)) > OPENED for d in self.directions)
        return reduce(np.logical_or, moved, self.peeled.holds(self.shape.groupings, block.rows))

    def imposed(self, block: Block, eta: Array) -> Array:
        """Set to its limit the linear predictor of any row that has one, in place."""
        if self.is_empty:
            return eta
        groupings = self.shape.groupings
        by_levels = self.peeled.holds(groupings, block.rows)
        for direction in reversed(self.directions):
            drift = self.shape.matvec(block, direction)
            moved = abs(drift) > OPENED
            if self.moves_slopes:
                eta[moved] = drift[moved] * np.inf
            else:
                by_levels |= moved
        held = np.flatnonzero(by_levels)
        eta[held] = self.peeled.limit(groupings, block.rows.take(held))
        return eta

    def with_sides(self, panel: Panel, family: Family) -> Limits:
        """With the side on which each level, or else each combination, has its separated rows."""
        groupings, levels = self.shape.groupings, self.peeled.levels

        def of_block(block: Block) -> Peeled:
            rows = block.rows.take(np.flatnonzero(self.separates(block)))
            side, keys = side_of(family, rows.y), groupings.combinations(rows)
            is_alone = self.peeled.count(groupings, rows) == 1
            signs = np.sign(groupings.transpose_matvec(rows, side * is_alone)) * levels
            rising, falling = (np.unique(keys[~is_alone & (side == way)]) for way in (1, -1))
            return Peeled(levels, signs, rising, falling)

        return replace(self, peeled=panel.total(of_block, Peeled.joined))

    def in_levels_alone(self, panel: Panel, family: Family) -> Limits:
        """For when no slope takes part. Many directions then separate the same fitted rows, and
        disagree on other combinations of the levels, so only the fitted ones are kept.
        """
        if not self.directions:
            return self
        is_effect = np.arange(self.shape.size) >= self.shape.design.size
        directions = tuple(direction * is_effect for direction in self.directions)
        return replace(self, directions=directions).with_sides(panel, family)

    def count(self, panel: Panel) -> int:
        """The observations at a limit."""

        def of_block(block: Block) -> float:
            separated, count = self.separates(block), block.rows.count
            return float(separated.sum() if count is None else separated @ count)

        return 0 if self.is_empty else round(panel.total(of_block))

    def widened(self, panel: Panel, family: Family, hint: Array, least: float) -> Limits:
        """With a further direction, if the rows that `hint` moves by over `least` give one.

        The hint is projected on the directions that leave all other rows alone. If that harms none
        of its own rows, it proves that they are separated. Those that it harms join the others.
        """
        search = _Search(self, family, ((hint, least),))
        for _ in range(_TRIALS):
            if not panel.total(search.count):
                break
            direction = search.projected(panel)
            margins = partial(search.margin_range, direction)
            harm, gain = panel.total(margins, np.maximum)
            if gain < 100 * OPENED:
                break
            if harm < _TIED:
                return replace(self, directions=(*self.directions, direction))
            search = replace(search, tests=(*search.tests, (direction, _TIED)))
        return self


@dataclass(frozen=True, eq=False)
class _Search:
    limits: Limits
    family: Family
    #: A row is a candidate if each of these directions opens its margin by more than the number.
    tests: tuple[tuple[Array, float], ...]

    def _candidates(self, block: Block) -> Array:
        side, shape = side_of(self.family, block.y), self.limits.shape
        passed = (side * shape.matvec(block, d) > least for d, least in self.tests)
        return reduce(np.logical_and, passed, ~self.limits.separates(block))

    def count(self, block: Block) -> int:
        return int(self._candidates(block).sum())

    def _held_still(self, direction: Array, block: Block) -> Working:
        weight = 1.0 * ~(self._candidates(block) | self.limits.separates(block))
        return Working(weight * self.limits.shape.matvec(block, direction), weight)

    def projected(self, panel: Panel) -> Array:
        """The latest direction, less its least-squares fit on the rows that must stay still."""
        direction = self.tests[-1][0]
        found = regression(panel, partial(self._held_still, direction), EXACT)
        direction = direction - found.columns.in_shape(found.coefficients())
        still = partial(self._held_still, direction)  # Once more, to clear the first one's error.
        left = panel.sums(
            found.columns, lambda b, _: Working(still(b).score), is_weighted=False
        ).gradient
        return np.asarray(direction - found.columns.in_shape(found.information.solve(left)))

    def margin_range(self, direction: Array, block: Block) -> Array:
        """The most that the direction harms a row, and the most that it helps one."""
        drift = self.limits.shape.matvec(block, direction)
        margin = np.where(
            self._candidates(block), side_of(self.family, block.y) * drift, -abs(drift)
        )
        margin = margin[~self.limits.separates(block)]
        return np.array([-margin.min(initial=0), margin.max(initial=0)])
