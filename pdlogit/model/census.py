"""What one pass over the usable rows finds out: their number, their levels and the response."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame.factor import Factor, merged, recode
from pdlogit.model.reader import Reading
from pdlogit.runtime import thresholds
from pdlogit.runtime.threads import parallel_map

_EXAMPLES = 8


@dataclass(frozen=True)
class Levels:
    factor: Factor  # Without its rows.
    counts: Array
    weights: Array  # The counts with the prior weights in them.

    @property
    def used(self) -> list[Any]:
        return list(compress(self.factor.levels, self.counts.tolist()))

    def without(self, level: Any) -> Levels:
        if level not in (levels := self.factor.levels):
            return self
        at = levels.index(level)
        factor = self.factor.recoded(levels[:at] + levels[at + 1 :])
        return Levels(factor, np.delete(self.counts, at), np.delete(self.weights, at))

    def shares(self, levels: Sequence[Any]) -> Array:
        """Of the total weight, for the levels in use in any order."""
        weights = self.weights
        if tuple(levels) != self.factor.levels:
            weights = weights[recode(np.arange(len(levels)), levels, self.factor.levels)]
        return np.asarray(weights / weights.sum())

    def __add__(self, other: Levels) -> Levels:
        factor = merged(self.factor, other.factor)
        totals = np.zeros((2, len(factor.levels)))
        for side in (self, other):
            places = side.factor.with_codes(np.arange(len(side.counts))).recoded(factor.levels)
            totals[:, places.codes] += side.counts, side.weights
        return Levels(factor, *totals)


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
    #: For each variable its levels, its width if it is a matrix, or None if it is a number.
    shapes: list[Levels | int | None]
    response: Levels | Numbers | None  # None if there are no rows.

    @classmethod
    def of(cls, reading: Reading) -> Census:
        rows = reading.rows
        if not rows.size:
            return cls(0, 0, reading.incomplete, 0, [], None)

        used = rows.used
        count, weight = used(rows.count), used(rows.weight)
        total = None if weight is None else rows.total_weight()
        nobs = rows.size if count is None else float(count.sum())

        def shape(pair: tuple[Any, Factor | None]) -> Levels | int | None:
            values, factor = pair
            if factor is not None:
                codes, size = used(values), len(factor.levels)
                counts = np.bincount(codes, count, size)
                weights = counts if total is None else np.bincount(codes, total, size)
                return Levels(factor.with_codes(values[:0].copy()), counts, weights)
            return len(values) if values.ndim == 2 else None

        pairs = list(zip([*rows.columns, rows.y], reading.factors))
        *shapes, labels = parallel_map(shape, pairs, rows.size > thresholds.THREADED_SCAN_ROWS)
        is_counts = rows.trials is not None
        response = labels if isinstance(labels, Levels) else Numbers.of(used(rows.y), is_counts)
        if weight is not None:
            weight = weight if rows.trials is None else weight / used(rows.trials)
            weight = float(weight.sum() if count is None else weight @ count)
        weight = nobs if weight is None else weight
        return cls(rows.size, nobs, reading.incomplete, weight, shapes, response)

    def __add__(self, other: Census) -> Census:
        shapes, response = self.shapes or other.shapes, self.response or other.response
        if self.size and other.size:
            shapes = list(map(_joined, self.shapes, other.shapes))
            response = _joined(self.response, other.response)
        totals = self.nobs + other.nobs, self.incomplete + other.incomplete
        return Census(self.size + other.size, *totals, self.weight + other.weight, shapes, response)


def _joined(left: Any, right: Any) -> Any:
    """What two partitions saw of one variable."""
    if type(left) is not type(right):
        raise GlmError(
            "A column holds numbers in some partitions and text in others. "
            "Give it one type with astype()."
        )
    return left + right if isinstance(left, Levels | Numbers) else left
