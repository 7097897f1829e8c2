"""What one pass over the usable rows finds out: their number, their levels and the response."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame.factor import Factor, merged_levels
from pdlogit.model.recipe import Reading
from pdlogit.runtime import thresholds
from pdlogit.runtime.threads import parallel_map

_EXAMPLES = 8


@dataclass(frozen=True)
class Levels:
    factor: Factor  # Without its rows.
    counts: Array

    @property
    def used(self) -> list[Any]:
        return [level for level, count in zip(self.factor.levels, self.counts.tolist()) if count]

    def __add__(self, other: Levels) -> Levels:
        levels = merged_levels(self.factor.levels, other.factor.levels)
        counts = np.zeros(len(levels))
        for side in (self, other):
            places = Factor(np.arange(len(side.counts)), side.factor.levels).recoded(levels).codes
            counts[places] += side.counts
        is_kept = self.factor.is_ordered and levels in (self.factor.levels, other.factor.levels)
        return Levels(replace(self.factor, levels=levels, is_ordered=is_kept), counts)


@dataclass(frozen=True)
class Numbers:
    """A numeric response: its least and greatest values, and a few between if it has any."""

    values: tuple[Any, ...]
    is_counts: bool  # From cbind.

    @classmethod
    def of(cls, y: Array, is_counts: bool) -> Numbers:
        low, high = y.min().item(), y.max().item()
        between: list[Any] = []
        if y.dtype.kind == "f" or high - low > 1:
            between = y[np.flatnonzero((y > low) & (y < high))[:_EXAMPLES]].tolist()
        return cls(tuple(sorted({low, high, *between})), is_counts)

    def __add__(self, other: Numbers) -> Numbers:
        values = sorted({*self.values, *other.values})
        return Numbers(tuple(values[:-1][: _EXAMPLES + 1] + values[-1:]), self.is_counts)


@dataclass(frozen=True)
class Census:
    size: int  # Rows, after identical ones have become one.
    nobs: float
    incomplete: int
    weight: float  # The total, trials aside.
    #: For each variable its levels, its width if it is a matrix, or None. Then the response.
    shapes: list[Any]

    @classmethod
    def of(cls, reading: Reading) -> Census:
        rows = reading.rows
        if not rows.size:
            return cls(0, 0, reading.incomplete, 0, [])

        used = rows.used
        count, weight = used(rows.count), used(rows.weight)
        nobs = rows.size if count is None else float(count.sum())

        def shape(pair: tuple[Any, Factor | None]) -> Any:
            values, factor = pair
            if factor is not None:
                counts = np.bincount(used(values), count, len(factor.levels))
                return Levels(replace(factor, codes=values[:0].copy()), counts)
            return len(values) if values.ndim == 2 else None

        pairs = list(zip([*rows.columns, rows.y], reading.factors))
        shapes = list(parallel_map(shape, pairs, rows.size > thresholds.THREADED_SCAN_ROWS))
        shapes[-1] = shapes[-1] or Numbers.of(used(rows.y), rows.trials is not None)
        if weight is not None:
            weight = weight if rows.trials is None else weight / used(rows.trials)
            weight = float(weight.sum() if count is None else weight @ count)
        return cls(rows.size, nobs, reading.incomplete, nobs if weight is None else weight, shapes)

    def __add__(self, other: Census) -> Census:
        shapes = self.shapes or other.shapes
        if self.shapes and other.shapes:
            if list(map(type, self.shapes)) != list(map(type, other.shapes)):
                raise GlmError(
                    "A column holds numbers in some partitions and text in others. "
                    "Give it one type with astype()."
                )
            pairs = zip(self.shapes, other.shapes)
            shapes = [a + b if isinstance(a, Levels | Numbers) else a for a, b in pairs]
        totals = self.incomplete + other.incomplete, self.weight + other.weight
        return Census(self.size + other.size, self.nobs + other.nobs, *totals, shapes)
