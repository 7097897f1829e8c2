"""A sample drawn during the census, which spares partitioned data a pass of its own."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pdlogit.frame.factor import Factor, recode
from pdlogit.matrix.data import Data, pilot_share
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import FITTED, Model
from pdlogit.model.reader import Reading


@dataclass(frozen=True)
class Draw:
    """The total is not yet known, so each part gives alike, and counts make up for their sizes."""

    rows: Rows
    levels: list[tuple[Any, ...] | None]  # For each variable, and last for the response.

    @classmethod
    def of(cls, reading: Reading, parts: int) -> Draw | None:
        if not (size := reading.rows.size):
            return None
        width = sum(len(np.atleast_2d(column)) for column in reading.rows.columns)
        rows = reading.rows.thinned(pilot_share(size * parts, width))
        rows.count = (np.ones(rows.size) if rows.count is None else rows.count) * size / rows.size
        return cls(rows, [None if f is None else f.levels for f in reading.factors])

    def _recoded(self, levels: list[Any]) -> Rows:
        arrays = self.rows.arrays()
        for place, (old, new, codes) in enumerate(zip(self.levels, levels, arrays)):
            if old is not None and codes is not None:
                arrays[place] = recode(codes, old, new)
        return Rows.of_arrays(arrays, self.rows.size)

    def __add__(self, other: Draw) -> Draw:
        levels = [
            a and b and tuple(dict.fromkeys(a + b)) for a, b in zip(self.levels, other.levels)
        ]
        return Draw(self._recoded(levels).joined(other._recoded(levels)), levels)

    def as_pilot(self, model: Model, size: int) -> Data:
        factors = [None if found is None else Factor(np.empty(0), found) for found in self.levels]
        rows = model.encode(Reading(self.rows, factors), FITTED)
        assert rows.count is not None
        return Data.of(replace(rows, count=rows.count * rows.size / size))
