"""The shortest d with A d >= 1, by the dual active-set method of Goldfarb and Idnani.

A is margins by directions. Rows can be added as they are found, and when no such d exists the
method names rows that cancel each other. A linear program's tolerances are too coarse for gaps in a
million rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, qr_delete, qr_insert

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError

_SHORT = 1e-5  # A margin that is short of 1 by less counts as met.
_ROUNDING = 1e-12  # Of the terms that make up a row.


@dataclass
class Widest:
    tied: float  # A margin this small is no gap.
    direction: Array
    q: Array  # The QR factors of the active rows, as columns.
    r: Array
    multipliers: Array
    active: Array
    conflict: Array | None = None  # If no d exists: independent rows, all 0 wherever A d >= 0.

    @classmethod
    def empty(cls, size: int, tied: float) -> Widest:
        return cls(
            tied,
            np.zeros(size),
            np.eye(size),
            np.empty((size, 0)),
            np.empty(0),
            np.empty((0, size)),
        )

    def meeting(self, rows: Array) -> Widest:
        """The solution once these rows are required too."""
        state, norms = replace(self), np.linalg.norm(rows, axis=1)
        for _ in range(200 * len(self.q) + 1000):  # A few for each dimension are usual.
            short = 1 - rows @ state.direction
            if state.conflict is not None or short.max(initial=0) < _SHORT:
                return state
            state._require(rows[np.where(short < _SHORT, 0, short / norms).argmax()])
        raise ConvergenceError(
            "The search for separation was lost in rounding. Remove nearly identical predictors."
        )

    def can_open(self, forms: Array, rows: Array) -> tuple[Array, Array]:
        """Which of the forms can each be positive along with all the rows, and some such d."""
        can, examples = np.zeros(len(forms), bool), []
        for i, form in enumerate(forms):
            if not can[i]:
                trial = self.meeting(form[None]).meeting(np.vstack([rows, form]))
                if trial.conflict is None:
                    examples.append(trial.direction)
                    can |= forms @ trial.direction > 0.5
        return can, np.reshape(examples, (-1, len(self.direction)))

    def _require(self, row: Array) -> None:
        """Move d until this row is met, and drop each active row whose multiplier falls to 0."""
        gained = 0.0
        while True:
            count, turned = len(self.active), row @ self.q
            mix = lapack.dtrtrs(self.r[:count], turned[:count])[0] if count else turned[:0]
            parts = mix * np.linalg.norm(self.active, axis=1)
            whole = np.linalg.norm(row) + abs(parts).sum()
            room = turned[count:] @ turned[count:]
            full = (1 - row @ self.direction) / room if room > (self.tied * whole) ** 2 else np.inf
            ratios = np.where(parts > _ROUNDING * whole, self.multipliers / mix, np.inf)
            length = min(full, ratios.min(initial=np.inf))
            if length == np.inf:
                self.conflict = self.active[parts < -100 * self.tied * whole]
                return
            if full < np.inf:
                self.direction = self.direction + length * (self.q[:, count:] @ turned[count:])
            self.multipliers, gained = self.multipliers - length * mix, gained + length
            if length == full:
                self.q, self.r = qr_insert(self.q, self.r, row, count, "col", check_finite=False)
                self.multipliers = np.append(self.multipliers, gained)
                self.active = np.vstack([self.active, row])
                return
            leaving = int(ratios.argmin())
            self.q, self.r = qr_delete(self.q, self.r, leaving, 1, "col", check_finite=False)
            self.multipliers = np.delete(self.multipliers, leaving)
            self.active = np.delete(self.active, leaving, axis=0)
