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
from pdlogit.estimators.absorbed.panel import Sums
from pdlogit.matrix.arrow import Arrow, Cholesky

EXACT = 1e-8  # The relative error left in the columns from which standard errors come.
_ROUGH = 0.03  # That of a Newton step far from the maximum. A better one would gain nothing.
_FINEST = 1e-10  # Of the scores' own size. Below it lies their rounding, which has no solution.
_LEAST_SHARE = 1e-10  # Keeps what is asked of Z above its rounding.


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
        self, groupings: Groupings, sums: Sums, earlier: Information | None = None
    ) -> None:
        """`earlier` is of the same columns under other weights, and gives a start."""
        assert sums.crosstabs is not None
        self.core, self.border = sums.by_column[:, 1:], sums.by_level[:, 1:-1].copy()
        is_slow = earlier is not None and earlier.system.is_slow
        self.system: LevelSystem = LevelSystem(
            groupings, sums.by_level[:, -1].copy(), sums.crosstabs, is_slow
        )
        self.loss = abs(sums.loss)
        self._within: Within | None = None if earlier is None else earlier._within
        self._accuracy = np.inf

    def within(self, accuracy: float) -> Within:
        if self._within is not None and self._accuracy <= accuracy:
            return self._within
        start, squares = self._within, self.core.diagonal()
        share = 1.0 if start is None else max(start.weakest, _LEAST_SHARE)
        allowed = accuracy**2 * share * squares
        found = self.system.solve(self.border, allowed, None if start is None else start.effects)
        # In this form S is that of U - D Z for the Z at hand, and errs by the square of its error.
        gram = self.core - found.effects.T @ (self.border + found.residual)
        self._within, self._accuracy = Within(found.effects, (gram + gram.T) / 2, squares), accuracy
        return self._within

    @property
    def weakest(self) -> float:
        return self.within(_ROUGH).weakest

    def solve(self, right: Array, /) -> Array:
        """H^-1 g. Newton's method errs by the square of its step, so this may err as much."""
        energy = float(self.system.energy(right[len(self.core) :, None])[0])
        step = np.sqrt(np.divide(energy, self.loss))
        accuracy = float(np.clip(np.nan_to_num(step), 1e-5, _ROUGH))
        within = self.within(accuracy if self._accuracy > _ROUGH else _ROUGH)  # Or the last one.
        return self._solve(right, within, max(accuracy**2 * energy, _FINEST**2 * self.loss))

    def solve_exactly(self, right: Array) -> Array:
        energy = float(self.system.energy(right[len(self.core) :, None])[0])
        return self._solve(right, self.within(EXACT), _FINEST**2 * energy)

    def _solve(self, right: Array, within: Within, allowed: float) -> Array:
        of_columns, of_levels = np.split(right, [len(self.core)])
        slopes = within.cholesky.solve(of_columns - of_levels @ within.effects)
        effects = self.system.solve(of_levels[:, None], allowed).effects[:, 0]
        return np.concatenate([slopes, effects - within.effects @ slopes])
