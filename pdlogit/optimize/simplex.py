"""Whether a linear form f is positive all over a cone A d >= 0, by the simplex method.

It is if f'd has a least value on the polyhedron A d >= b, and that does not depend on b. So b is
put a random way below an interior point, which is then the start, and no vertex is degenerate.
Each form starts where the last one ended, and most take a pivot or two.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pdlogit.arrays import Array


class OutOfWork(Exception):
    """The pivots have changed as many numbers as they may."""


class Tableau:
    """Each column is a variable that is at rest: a coordinate of d, or the slack of a margin.

    The rows say how the margins, the coordinates of d, and last the form, change with each.
    """

    def __init__(self, margins: Any, inside: Array, tied: float, work: float) -> None:
        """`margins` is sparse, and margins by coordinates. `inside` opens them all."""
        count, size = margins.shape
        self.inside = inside
        entries, self.tied, self.work = margins.tocoo(), tied, work
        self.table = np.zeros((count + size + 1, size))
        self.table[entries.row, entries.col] = entries.data
        self.coordinates = self.table[count:-1]
        np.fill_diagonal(self.coordinates, 1)
        self.slacks = abs(margins @ inside) * np.random.default_rng(0).uniform(0.5, 1, count)
        self.is_free = np.ones(size, bool)  # A coordinate may fall too, and a slack only rise.

    def falling_ray(self, columns: Array, values: Array) -> Array | None:
        """A d in the cone at which the form with these entries is negative, if there is one."""
        terms, form = values[:, None] * self.coordinates[columns], self.table[-1]
        form[:] = terms.sum(axis=0)
        form *= abs(form) > self.tied * abs(terms).sum(axis=0)
        while True:
            gains = np.where(self.is_free, abs(form), -form)
            if gains[entering := int(gains.argmax())] <= 0:
                return None
            change = self.table[:-1, entering] * -np.sign(form[entering])
            closing = np.flatnonzero(change[: len(self.slacks)] < 0)
            if not len(closing):
                return np.asarray(change[len(self.slacks) :])
            self._pivot(closing[(self.slacks[closing] / -change[closing]).argmin()], entering)

    def _pivot(self, leaving: int, entering: int) -> None:
        """Move a variable until a margin's slack is gone, and let that one rest in its place."""
        table, row = self.table, self.table[leaving].copy()
        rows, columns = np.flatnonzero(table[:, entering]), np.flatnonzero(row)
        self.work -= len(rows) * len(columns) + len(table)
        if self.work < 0:
            raise OutOfWork
        ratios, slack = table[rows, entering] / row[entering], self.slacks[leaving]
        cells = rows[:, None] * len(row) + columns  # Few, for factors.
        before = table.take(cells)
        after = before - np.outer(ratios, row[columns])
        table.put(cells, after * (abs(after) > self.tied * abs(before)))
        table[rows, entering] = ratios
        is_margin = rows < len(self.slacks)
        self.slacks[rows[is_margin]] -= ratios[is_margin] * slack
        if self.is_free[entering]:
            table[leaving], self.is_free[entering] = 0, False
        else:  # The row now holds the margin that was at rest.
            table[leaving] = -row / row[entering]
            table[leaving, entering] = 1 / row[entering]
            self.slacks[leaving] = -slack / row[entering]
