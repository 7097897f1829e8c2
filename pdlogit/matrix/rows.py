"""Rows as arrays: the values of the variables, with the response, weights and offset."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.runtime import thresholds
from pdlogit.runtime.threads import parallel_map

_RUN = 8  # Neighbouring rows share a cache line, so a sample takes them together.
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples never fall into a cycle.


@dataclass(eq=False)
class Rows:
    """The arrays may be the frame's own. They are never written to."""

    columns: list[Array]  # For each variable: numbers, a matrix, or the codes of a factor.
    size: int
    y: Array | None = None
    weight: Array | None = None  # R's prior weight.
    count: Array | None = None  # How many observations the row stands for.
    offset: Array | None = None
    trials: Array | None = None  # Of a cbind response. They are part of `weight` too.
    index: Array | None = None  # The rows in use, if not all: dropping rows copies no column.
    cache: tuple[Any, Any] | None = field(default=None, repr=False)

    def arrays(self) -> list[Array | None]:
        return [*self.columns, self.y, self.weight, self.count, self.offset, self.trials]

    @classmethod
    def of_arrays(cls, arrays: Sequence[Any], size: int) -> Rows:
        return cls(list(arrays[:-5]), size, *arrays[-5:])

    def apply(self, function: Callable[[Array], Array], size: int) -> Rows:
        return self.of_arrays([None if a is None else function(a) for a in self.arrays()], size)

    def used(self, array: Any) -> Any:
        """Of a value for each row of the frame, those of the rows in use."""
        return array if array is None or self.index is None else array[..., self.index]

    def total_weight(self) -> Array | None:
        """Prior weight times count for the rows in use, or None where both are 1."""
        weight, count = self.used(self.weight), self.used(self.count)
        return count if weight is None else weight if count is None else weight * count

    def part(self, start: int, stop: int) -> Rows:
        stop = min(stop, self.size)
        if self.index is not None:
            return self._gather(self.index[start:stop])
        if stop - start == self.size:  # Not `self`, whose cache would then hold it in a cycle.
            return self.of_arrays(self.arrays(), self.size)
        return self.apply(lambda array: array[..., start:stop], stop - start)

    def take(self, positions: Array) -> Rows:
        return self._gather(positions if self.index is None else self.index[positions])

    def _gather(self, positions: Array) -> Rows:
        """Columns of floats come to lie side by side, where a block can use them in place."""

        def is_floats(array: Array) -> bool:
            return array.dtype == np.float64 and array.strides == (8,)

        def gathered(pair: tuple[Array | None, Array | None]) -> Array | None:
            array, out = pair
            if array is None:
                return None
            if not array.flags.c_contiguous:  # As in a 2-D array. take() would first copy it all.
                return array[..., positions]
            return array.take(positions, -1, out, mode="wrap")

        room = iter(np.empty((sum(map(is_floats, self.columns)), len(positions))))
        outs = [next(room) if is_floats(column) else None for column in self.columns]
        is_large = len(positions) > thresholds.THREADED_GATHER_ROWS
        arrays = parallel_map(gathered, list(zip_longest(self.arrays(), outs)), is_large)
        return self.of_arrays(list(arrays), len(positions))

    def only(self, positions: Array) -> Rows:
        """Like `take`, but copies nothing yet."""
        rows = self.of_arrays(self.arrays(), len(positions))
        rows.index = positions if self.index is None else self.index[positions]
        return rows

    def with_columns(self, columns: list[Array]) -> Rows:
        """These rows, with further columns that have a value for each row in use."""
        rows = self.part(0, self.size)
        return self.of_arrays([*rows.columns, *columns, *rows.arrays()[-5:]], self.size)

    def thinned(self, share: float) -> Rows:
        """Some rows, taken evenly as data is often sorted, and jittered as it may cycle."""
        stride = _RUN / share
        starts = np.arange(0, self.size, stride)
        starts += np.arange(len(starts)) * _GOLDEN % 1 * max(stride - _RUN, 0)
        positions = (starts.astype(np.intp)[:, None] + np.arange(_RUN)).ravel()
        return self.take(positions[positions < self.size])

    def joined(self, other: Rows) -> Rows:
        def join(a: Array | None, b: Array | None) -> Array | None:
            if a is None and b is None:
                return None
            # Only counts can be absent from one side: its rows then stand for themselves.
            a, b = np.ones(self.size) if a is None else a, np.ones(other.size) if b is None else b
            return np.concatenate([a, b], axis=-1)

        return self.of_arrays(
            list(map(join, self.arrays(), other.arrays())), self.size + other.size
        )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"cache": None}
