"""The information of the slopes and the effects together, with the effects partialled out.

    H = [ U'WU  U'WD ]      Z = (D'WD)^-1 D'WU,      S = U'WU - U'WD Z.
        [ D'WU  D'WD ]

U - D Z holds the columns within the levels, and S is their information (Frisch, Waugh and Lovell).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.absorbed.groupings import Groupings
from pdlogit.estimators.absorbed.levels import LevelSystem
from pdlogit.estimators.absorbed.panel import PanelSums
from pdlogit.matrix.arrow import Arrow, Cholesky

EXACT = 1e-8  # The relative error left in the columns from which standard errors come.
ROUGH = 0.03  # That of a Newton step far from the maximum. A better one would gain nothing.
_FINE = 1e-4  # That of one near it, which then ends within the tolerance.
_FINEST = 1e-10  # Of the scores' own size. Below it lies their rounding, which has no solution.


@dataclass(frozen=True, eq=False)
class Within:
    """The columns, regressed on the levels."""

    effects: Array  # Z.
    gram: Array  # S.
    squares: Array  # The diagonal of U'WU.

    @cached_property
    def cholesky(self) -> Cholesky:
        return Cholesky(Arrow(self.gram, np.arange(len(self.gram))), None)

    @cached_property
    def weakest(self) -> float:
        """About the least share of a column that the levels and the other columns leave."""
        shares = np.nan_to_num(self.gram.diagonal() / self.squares)
        return float(self.cholesky.is_full_rank * self.cholesky.weakest * shares.min(initial=1))


class Information:
    """Z is found when it is first needed, and only as accurately as it is needed."""

    def __init__(
        self, groupings: Groupings, sums: PanelSums, earlier: Information | None = None
    ) -> None:
        """`earlier` is of the same columns under other weights, and gives a start."""
        assert sums.crosstabs is not None
        self.core, self.border = sums.by_column[:, 1:], sums.by_level[:, 1:-1]
        self.gradient, self.loss = sums.gradient, abs(sums.loss)
        diagonal, is_slow = sums.by_level[:, -1].copy(), bool(earlier and earlier.system.is_slow)
        self.system: LevelSystem = LevelSystem(groupings, diagonal, sums.crosstabs, is_slow)
        self._within: Within | None = earlier._within if earlier else None
        self._accuracy = np.inf
        self._own_effects: Array | None = None  # (D'WD)^-1 times the gradient's part in the levels.

    def within(self, accuracy: float, with_gradient: bool = False) -> Within:
        """The gradient can share the products that Z takes, for a fraction of its own cost."""
        if self._within is not None and self._accuracy <= accuracy:
            return self._within
        before, squares, count = self._within, self.core.diagonal(), len(self.core)
        share = before.weakest if before else 1.0
        right, allowed = self.border, accuracy**2 * share * squares
        start = before.effects if before else None
        if with_gradient:
            right = np.column_stack([right, self.gradient[count:]])
            allowed = np.append(allowed, self._allowed(self.gradient, accuracy))
            start = None if start is None else np.column_stack([start, np.zeros(len(start))])
        found = self.system.solve(right, allowed, start)
        effects = np.ascontiguousarray(found.effects[:, :count])
        if with_gradient:
            self._own_effects = found.effects[:, count].copy()
        # In this form S is that of U - D Z for the Z at hand, and errs by the square of its error.
        gram = self.core - effects.T @ (self.border + found.residual[:, :count])
        self._within, self._accuracy = Within(effects, (gram + gram.T) / 2, squares), accuracy
        return self._within

    @property
    def weakest(self) -> float:
        return self.within(ROUGH).weakest

    def solve(self, right: Array, /) -> Array:
        """H^-1 g, as exactly as a Newton step deserves.

        One from where H was found errs by its own square, and later ones by far more.
        """
        if right is self.gradient:
            step = np.nan_to_num(np.sqrt(np.divide(self._energy(right), self.loss)))
            self.within(float(np.clip(step, _FINE, ROUGH)), with_gradient=True)
            return self._solved(right, _FINE, self._own_effects)
        return self._solved(right, ROUGH / 10)

    def _solved(self, right: Array, accuracy: float, effects: Array | None = None) -> Array:
        """By block elimination. For g = (g0, g1), the slopes are b = S^-1 (g0 - Z'g1).

        The effects are then (D'WD)^-1 g1 - Z b, whose first term may be given as `effects`.
        """
        within, (of_columns, of_levels) = self.within(ROUGH), np.split(right, [len(self.core)])
        slopes = within.cholesky.solve(of_columns - of_levels @ within.effects)
        if effects is None:
            allowed = self._allowed(right, accuracy)
            effects = self.system.solve(of_levels[:, None], allowed).effects[:, 0]
        return np.concatenate([slopes, effects - within.effects @ slopes])

    def _energy(self, right: Array) -> float:
        return float(self.system.energy(right[len(self.core) :, None])[0])

    def _allowed(self, right: Array, accuracy: float) -> float:
        return max(accuracy**2 * self._energy(right), _FINEST**2 * self.loss)
