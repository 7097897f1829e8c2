"""Rows that are sorted by their level, so that sums by level run over neighbours."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array

_SHORT = 12  # `reduceat` takes 7 ns to start a run, and a sparse product half of one for each row.
_MANY = 1_000  # Fewer runs do not repay SciPy's overhead.


class Runs:
    def __init__(self, counts: Array) -> None:
        ends = np.append(0, counts.cumsum())
        self.counts, self.ends, self.starts, self._adder = counts, ends, ends[:-1], None
        if len(counts) >= _MANY and (rows := ends[-1]) < _SHORT * len(counts):
            self._adder = sparse.csr_array((np.ones(rows), np.arange(rows), ends))

    def total(self, values: Array) -> Array:
        """From rows to levels, along the last axis."""
        if self._adder is None:
            return np.add.reduceat(values, self.starts, -1)
        totals = [self._adder @ row for row in values.reshape(-1, values.shape[-1])]
        return np.reshape(totals, (*values.shape[:-1], -1))

    def by_row(self, values: Array) -> Array:
        return values.repeat(self.counts, -1)
