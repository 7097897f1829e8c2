"""Separation: which margins can be opened for ever, and what that makes of each coefficient."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import qr

from pdlogit.arrays import Array
from pdlogit.matrix.arrow import Cholesky
from pdlogit.matrix.basis import noise
from pdlogit.matrix.block import Block
from pdlogit.optimize.cone import Cone, margins_in_play
from pdlogit.optimize.newton import Run
from pdlogit.optimize.problem import Limit, Problem

MAX_DIRECTIONS = 2_000  # In one search of the cone. Pure levels of the largest factor are extra.


@dataclass(eq=False)
class Separation:
    """Pure levels of the eliminated factor show in their counts. The cone holds all the rest."""

    problem: Problem  # Without a limit.
    pure: Array | None = None  # Moves by levels: those that no row of the level resists.
    cone: Cone | None = None
    #: Levels whose every margin the cone opens without their help. Any value suits them.
    idle: Array | None = None

    @classmethod
    def of_levels(cls, problem: Problem) -> Separation:
        family = problem.family
        if problem.design.layout.eliminated is None or problem.share < 1 or not family.can_separate:
            return cls(problem)
        for data in [*problem.data.pilots(problem.design)[:1], problem.data]:
            resisted = _by_level(
                Problem(problem.likelihood, data), lambda block: family.resists(block.y)
            )
            resisted |= problem.likelihood.basis.aliased[problem.design.local]
            if resisted.all():
                return cls(problem)  # What a sample resists, all the rows do.
        return cls(problem, ~resisted & resisted.any(axis=0))

    def _along_levels(self, amounts: Array) -> Array:
        """The coefficients that make each move in each level by these amounts."""
        coef = np.zeros(len(self.problem.scale))
        coef[self.problem.predictor.local] = amounts.T @ self.problem.family.moves
        return coef

    @cached_property
    def settled(self) -> Array | None:
        return None if self.pure is None else self._along_levels(self.pure)

    @cached_property
    def _pinned_by_levels(self) -> Array:
        pinned = np.zeros(len(self.problem.scale), bool)
        if self.pure is not None:
            levels = np.zeros(self.problem.predictor.local.shape, bool)
            moved = self.problem.family.moves != 0
            for move in np.argsort(moved.sum(axis=1), kind="stable"):  # Hold one for each move.
                chosen = np.flatnonzero(self.pure[move])
                levels[chosen, (moved[move] & ~levels[chosen]).argmax(axis=1)] = True
            pinned[self.problem.predictor.local] = levels
        if self.idle is not None:
            pinned[self.problem.predictor.local[self.idle]] = True
        return pinned

    @property
    def _resolution(self) -> float:
        return self.problem.likelihood.basis.resolution

    @property
    def span(self) -> Array:
        return np.empty((0, len(self.problem.scale))) if self.cone is None else self.cone.span

    @cached_property
    def _pivots(self) -> Array:
        """Coefficients that can stand for the span, the plainest first."""
        if not len(self.span):
            return np.empty(0, np.intp)
        order = qr(self.span * self.problem.scale, mode="r", pivoting=True, check_finite=False)[1]
        return np.asarray(order[: len(self.span)])

    @cached_property
    def limited(self) -> Problem:
        """The problem that is left at the limit."""
        if self.pure is None and not len(self.span):
            return self.problem
        pinned = self._pinned_by_levels.copy()
        pinned[self._pivots] = True
        direction = np.zeros(len(pinned)) if self.cone is None else self.cone.direction
        probe = noise(len(self.span)) @ self.span
        length = max(float(np.linalg.norm(direction * self.problem.scale)), 1.0)
        if self.pure is not None and self.settled is not None:
            direction = direction + 1e4 * length * self.settled  # Pure levels have the last word.
            probe += self._along_levels(self.pure * noise(self.pure.size).reshape(self.pure.shape))
        if self.idle is not None:
            idle = self.problem.predictor.local[self.idle]
            probe[idle] = noise(idle.size).reshape(idle.shape)
        limit = Limit(direction, min(100 * self._resolution * length, 0.5), pinned, probe)
        return self.problem.with_(limit=limit)

    def finite_part(self, coef: Array) -> Array:
        if len(self.span):
            coef = (
                coef - np.linalg.solve(self.span[:, self._pivots].T, coef[self._pivots]) @ self.span
            )
        return coef

    def within(self, space: Array, hint: Array) -> Separation:
        """Search the directions that the rows of `space` span."""
        space = space * ~self._pinned_by_levels
        space = space[abs(space).max(axis=1, initial=0) > 0]
        if not 0 < len(space) <= MAX_DIRECTIONS:
            return self
        cone = Cone(self.problem, space, self.settled)
        cone.search(hint)
        if len(cone.span) <= len(self.span):
            return self
        local = self.problem.predictor.local
        if not local.size or self.problem.share < 1:
            return Separation(self.problem, self.pure, cone)
        idle = ~_left_closed(cone).any(axis=0) & ~space.any(axis=0)[local].any(axis=1)
        return Separation(self.problem, self.pure, cone, idle if idle.any() else None)

    def where_moving(self, run: Run) -> Separation:
        """Search the directions that leave alone the margins that Newton's method has settled."""
        likelihood, settled = self.limited.likelihood, self.settled
        family, coef, step = likelihood.family, run.coef, np.nan_to_num(run.step)

        def resting(block: Block) -> Array:
            moving = family.margins(block.y, likelihood.predictor.eta(block, step)) > 0.05
            far = family.margins(block.y, likelihood.eta(block, coef)) > 15
            tied = margins_in_play(likelihood, block, settled) & ~moving & ~far
            return family.ties(block.y, tied)

        pinned = self.problem.likelihood.pinned | self._pinned_by_levels
        pinned[self.problem.predictor.local] |= self.problem.share < 1  # They are shrunk.
        cholesky = Cholesky(self.problem.gram(resting), pinned, max(1e-10, self._resolution**2))
        if cholesky.flat and len(cholesky.flat[0]) > MAX_DIRECTIONS:
            return self
        return self.within(cholesky.null_space(), step)

    def anywhere(self, hint: Array, in_levels: bool = True) -> Separation:
        free = ~(self.problem.likelihood.pinned | self._pinned_by_levels)
        if free.sum() > MAX_DIRECTIONS or self.problem.share < 1 or not in_levels:
            free[self.problem.predictor.local] = False
        if free.sum() > MAX_DIRECTIONS:
            return self
        space = np.zeros((free.sum(), len(free)))
        space[np.arange(len(space)), np.flatnonzero(free)] = 1
        return self.within(space, hint)

    def widened(self) -> Separation:
        if self.cone is not None:
            self.cone.widen()
        return replace(self)  # Without what was worked out from the old direction.

    def infinities(self) -> Array:
        """For each reported coefficient: 0 if it is finite, else inf, -inf, or NaN if either."""
        predictor, scale = self.problem.predictor, self.problem.scale
        forms = predictor.to_user(self.span).T
        signs = np.zeros(len(forms))
        if self.cone is not None:
            # What rounding could leave in a coefficient that no direction of the span moves.
            trials = np.random.default_rng(0).normal(size=(8, len(scale)))
            reach = abs(predictor.to_user(trials / scale)).max(axis=0)
            moved = np.linalg.norm(forms, axis=1) > self._resolution / 10 * reach
            if moved.any():
                signs[moved] = self.cone.signs(forms[moved])
        if self.pure is not None:
            needed = self.pure
            needed = needed if self.cone is None else needed & _left_closed(self.cone)
            free = predictor.to_user(self._along_levels(self.pure * noise(len(self.pure))[:, None]))
            forced = np.sign(predictor.to_user(self._along_levels(needed)))
            signs[free != 0] = np.where(forced != 0, forced, np.nan)[free != 0]
        if self.idle is not None:
            signs[np.isin(predictor.positions, predictor.local[self.idle])] = np.nan
        return np.where(signs == 0, 0, signs * np.inf)


def _left_closed(cone: Cone) -> Array:
    """For each kind of margin and each level, whether the cone leaves some row's at zero."""
    likelihood, direction = cone.problem.likelihood, cone.direction
    return _by_level(cone.problem, lambda block: margins_in_play(likelihood, block, direction))


def _by_level(problem: Problem, marked: Callable[[Block], Array]) -> Array:
    """For each kind of mark and each column of the eliminated factor, whether a row has it."""
    eliminated = problem.design.layout.eliminated
    assert eliminated is not None
    cells = eliminated.cells

    def count(block: Block) -> Array:
        return np.array([np.bincount(block.codes[0], marks, cells) for marks in marked(block)])

    return np.asarray(problem.total(count)[:, eliminated.picks] > 0)
