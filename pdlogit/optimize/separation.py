"""Separation: which margins can be opened for ever, and what that makes of each coefficient."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array, Matrix
from pdlogit.matrix.arrow import Cholesky
from pdlogit.matrix.basis import noise
from pdlogit.matrix.block import Block
from pdlogit.optimize.cone import NULL_PIVOT, Cone, DenseCone, Echelon, cone_within
from pdlogit.optimize.margins import (
    OPEN,
    exact_product,
    margins_in_play,
    sparse_directions,
    without_rounding,
)
from pdlogit.optimize.newton import Run
from pdlogit.optimize.problem import Limit, Problem
from pdlogit.optimize.signs import Directions, proved_positive

MAX_DIRECTIONS = 4_000  # In one search of the cone. Pure levels of the largest factor are extra.
_MAX_UNGUIDED = 2_000  # In a search of all directions, which is dense.
_MOVING = 0.05  # Newton's method opens a separated margin by about 1 in each step.
_LEAST_MOVE = 1e-8  # Of a coefficient. Ties that nearly coincide leave rounding of up to a tenth.
_FAR = 15  # A wider margin leaves a row a weight of under 1e-6, and may have stopped moving.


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
        if not len(problem.design.levels) or problem.share < 1 or not family.can_separate:
            return cls(problem)
        for data in [*problem.data.pilots(problem.design)[:1], problem.data]:
            resisted = _by_level(
                Problem(problem.likelihood, data), lambda block: family.resists(block.y)
            )
            resisted |= problem.likelihood.basis.aliased[problem.design.levels]
            if resisted.all():
                return cls(problem)  # What a sample resists, all the rows do.
        return cls(problem, ~resisted & resisted.any(axis=0))

    def _along_levels(self, amounts: Array) -> Array:
        """The coefficients that make each move in each level by these amounts."""
        coef = np.zeros(len(self.problem.scale))
        coef[self.problem.predictor.levels] = amounts.T @ self.problem.family.moves
        return coef

    @cached_property
    def settled(self) -> Array | None:
        return None if self.pure is None else self._along_levels(self.pure)

    @cached_property
    def _pinned_by_levels(self) -> Array:
        pinned = np.zeros(len(self.problem.scale), bool)
        if self.pure is not None:
            levels = np.zeros(self.problem.predictor.levels.shape, bool)
            moved = self.problem.family.moves != 0
            for move in np.argsort(moved.sum(axis=1), kind="stable"):  # Hold one for each move.
                chosen = np.flatnonzero(self.pure[move])
                levels[chosen, (moved[move] & ~levels[chosen]).argmax(axis=1)] = True
            pinned[self.problem.predictor.levels] = levels
        if self.idle is not None:
            pinned[self.problem.predictor.levels[self.idle]] = True
        return pinned

    @property
    def _resolution(self) -> float:
        return self.problem.likelihood.basis.resolution

    @property
    def dimension(self) -> int:
        return 0 if self.cone is None else self.cone.dimension

    @property
    def span(self) -> Matrix:
        return np.empty((0, len(self.problem.scale))) if self.cone is None else self.cone.span

    @cached_property
    def _echelon(self) -> Echelon:
        return (
            Echelon.of(self.span, self.problem.scale) if self.cone is None else self.cone.echelon()
        )

    @property
    def _direction(self) -> Array:
        return np.zeros(len(self.problem.scale)) if self.cone is None else self.cone.direction

    @property
    def _length(self) -> float:
        return max(float(np.linalg.norm(self._direction * self.problem.scale)), 1.0)

    @property
    def _pure_amount(self) -> float:
        """Pure levels have the last word, even in a row that lies far out."""
        return 1e4 * self._length

    @cached_property
    def limited(self) -> Problem:
        """The problem that is left at the limit."""
        if self.pure is None and self.cone is None:
            return self.problem
        pinned = self._pinned_by_levels.copy()
        pinned[self._echelon.pivots] = True
        direction, probe = self._direction, noise(self.dimension) @ self.span
        if self.pure is not None and self.settled is not None:
            direction = direction + self._pure_amount * self.settled
            probe += self._along_levels(self.pure * noise(self.pure.size).reshape(self.pure.shape))
        if self.idle is not None:
            idle = self.problem.predictor.levels[self.idle]
            probe[idle] = noise(idle.size).reshape(idle.shape)
        tolerance = min(100 * self._resolution * self._length, OPEN)
        return self.problem.with_(limit=Limit(direction, tolerance, pinned, probe))

    def finite_part(self, coef: Array) -> Array:
        """The same fit to the rows that are left, with the pivots at zero."""
        return coef - coef[self._echelon.pivots] @ self._echelon.basis if self.dimension else coef

    def within(self, space: Matrix, hint: Array, quick: bool = True) -> Separation:
        """Search the directions that the rows of `space`, dense or sparse, span."""
        is_free = ~self._pinned_by_levels
        space = space[abs(space) @ is_free > 0] * is_free
        if not 0 < space.shape[0] <= MAX_DIRECTIONS:
            return self
        cone = cone_within(self.problem, space, self.settled, hint, quick)
        # Rounding in a computed space can make a tie look like a gap that takes so long a step.
        length = np.linalg.norm(cone.direction * self.problem.scale)
        if cone.dimension <= self.dimension or (quick and length * self._resolution > 0.05):
            return self
        levels = self.problem.predictor.levels
        if not levels.size or self.problem.share < 1:
            return Separation(self.problem, self.pure, cone)
        idle = ~_left_closed(cone).any(axis=0) & ~abs(space).sum(axis=0)[levels].any(axis=1)
        idle &= ~self.problem.likelihood.basis.aliased[self.problem.design.levels]
        return Separation(self.problem, self.pure, cone, idle if idle.any() else None)

    def where_moving(self, run: Run) -> Separation:
        """Search the directions that leave alone the margins that Newton's method has settled."""
        likelihood, settled = self.limited.likelihood, self.settled
        family, coef, step = likelihood.family, run.coef, np.nan_to_num(run.step)

        def resting(block: Block) -> Array:
            moving = family.margins(block.y, likelihood.predictor.eta(block, step)) > _MOVING
            far = family.margins(block.y, likelihood.eta(block, coef)) > _FAR
            tied = margins_in_play(likelihood, block, settled) & ~moving & ~far
            return family.ties(block.y, tied)

        pinned = self.problem.likelihood.pinned | self._pinned_by_levels
        pinned[self.problem.predictor.levels] |= self.problem.share < 1  # They are shrunk.
        tolerance = max(NULL_PIVOT, self._resolution**2)
        # A residual column may be only rounding in these rows, so each counts as one row at least.
        cholesky = Cholesky(self.problem.gram(resting), pinned, tolerance, self.problem.scale**2)
        if len(cholesky.dependent) > MAX_DIRECTIONS:
            return self
        return self.within(cholesky.residuals(), step)

    def anywhere(self, hint: Array, in_levels: bool = True) -> Separation:
        free = ~(self.problem.likelihood.pinned | self._pinned_by_levels)
        if free.sum() > _MAX_UNGUIDED or self.problem.share < 1 or not in_levels:
            free[self.problem.predictor.levels] = False
        if free.sum() > _MAX_UNGUIDED:
            return self
        space = np.zeros((free.sum(), len(free)))
        space[np.arange(len(space)), np.flatnonzero(free)] = 1
        return self.within(space, hint, quick=False)

    def widened(self) -> Separation:
        assert self.cone is not None
        self.cone.widen()
        return replace(self)  # Without what was worked out from the old direction.

    def infinities(self) -> Array:
        """For each reported coefficient: 0 if it is finite, else inf, -inf, or NaN if either."""
        if not isinstance(self.cone, DenseCone) or self.pure is not None or self.idle is not None:
            return self._infinities_with_levels()
        forms, moved = self.cone.reported_span(), self._moved_by_cone()
        infinities = np.zeros(len(forms))
        if moved.any():
            infinities[moved] = self.cone.signs(forms[moved]) * np.inf
        return infinities

    def _infinities_with_levels(self) -> Array:
        """The levels that the search set aside can move too, and that may turn a sign."""
        problem, tied = self.problem, self._resolution
        directions = self._directions()
        forms = exact_product(problem.predictor.to_user_matrix, directions.basis.T, tied / 10)
        forms = without_rounding(forms, tied)
        is_moved = self._moved_by_cone() | (abs(forms[:, self.dimension :]).sum(axis=1) > 0)
        values = forms @ directions.inside
        # A coefficient that is zero at a direction inside the cone has both signs near it.
        signs = np.sign(values) * (abs(values) > tied * (abs(forms) @ abs(directions.inside)))
        signs *= is_moved
        if self.cone is not None and len(doubted := np.flatnonzero(signs)):
            positive = sparse.csr_array(forms[doubted].multiply(signs[doubted, None]))
            signs[doubted] *= proved_positive(problem, directions, positive)
        return np.where(is_moved, signs * np.inf, 0)

    def _moved_by_cone(self) -> Array:
        """For each reported coefficient, whether it moves by more than rounding could."""
        predictor, scale = self.problem.predictor, self.problem.scale
        if self.cone is None:
            return np.zeros(len(predictor.positions), bool)
        trials = noise(8 * len(scale)).reshape(8, -1)  # Not all will cancel.
        reach = abs(predictor.to_user(trials / scale)).max(axis=0)
        moves = np.sqrt((self.cone.reported_span() ** 2).sum(axis=1))
        return np.asarray(moves > max(self._resolution / 10, _LEAST_MOVE) * reach)

    def _directions(self) -> Directions:
        """Those of the cone, the moves of pure levels, and the coefficients of idle ones."""
        problem, levels, size = self.problem, self.problem.predictor.levels, len(self.problem.scale)
        units = sparse.eye_array(size, format="csr")
        echelon = self._echelon.basis / problem.scale[self._echelon.pivots, None]
        bases = [sparse_directions(echelon, problem)]
        inside = [(self._direction * problem.scale)[self._echelon.pivots]]
        if self.pure is not None:
            needed = self.pure if self.cone is None else self.pure & _left_closed(self.cone)
            for move, is_pure, is_needed in zip(problem.family.moves, self.pure, needed):
                bases.append(sum(by * units[at] for by, at in zip(move, levels[is_pure].T)))
                inside.append(self._pure_amount * is_needed[is_pure])
        is_pure = np.arange(sum(map(len, inside))) >= self.dimension
        if self.idle is None:
            return Directions(sparse.vstack(bases, "csr"), np.concatenate(inside), is_pure)
        idle = levels[self.idle].ravel()
        is_idle = self._along_levels(np.outer(np.eye(len(problem.family.moves))[0], self.idle))
        predictor = problem.predictor

        def outside_idle_levels(block: Block) -> Array:
            return np.asarray(~np.atleast_2d(predictor.eta(block, is_idle)).any(axis=0))

        return Directions(
            sparse.vstack([*bases, units[idle]], "csr"),
            np.concatenate([*inside, np.zeros(len(idle))]),
            np.append(is_pure, np.zeros(len(idle), bool)),
            outside_idle_levels,
        )


def _left_closed(cone: Cone) -> Array:
    """For each kind of margin and each level, whether the cone leaves some row's at zero."""
    likelihood, direction = cone.problem.likelihood, cone.direction
    return _by_level(cone.problem, lambda block: margins_in_play(likelihood, block, direction))


def _by_level(problem: Problem, marked: Callable[[Block], Array]) -> Array:
    """For each kind of mark and each column of the eliminated factor, whether a row has it."""
    piece = problem.design.layout.level_intercepts
    assert piece is not None
    cells = piece.cells

    def count(block: Block) -> Array:
        return np.array([np.bincount(block.codes[0], marks, cells) for marks in marked(block)])

    return np.asarray(problem.total(count)[:, piece.picks] > 0)
