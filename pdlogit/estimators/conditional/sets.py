"""Matched sets, laid out so that those of one size are worked on together."""

from __future__ import annotations

from math import ceil
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array

STACK_CELLS = 1 << 18  # Numbers in a stack, so that a pass over it stays in a core's cache.


class Stack(NamedTuple):
    """Sets of one size, n. Each has an event in its first row, and a non-event in its last."""

    rows: Array  # n by sets: positions among the rows in use. The events come first.
    events: Array  # Of each set.

    @property
    def y(self) -> Array:
        return np.asarray(np.arange(len(self.rows))[:, None] < self.events)


def stacks(codes: Array, y: Array, width: int) -> list[Stack]:
    """The sets that have both outcomes. A stack of `width` numbers a row fits in the cache."""
    order = np.argsort(2 * codes.astype(np.int64) + (y == 0), kind="stable")
    sizes, events = np.bincount(codes), np.bincount(codes, y).astype(np.intp)
    starts, informative = np.cumsum(sizes) - sizes, np.flatnonzero((events > 0) & (events < sizes))
    kinds = 2 * sizes[informative] + (events[informative] > 1)  # One event has a quicker formula.
    found = []
    for kind in np.flatnonzero(np.bincount(kinds)).tolist():
        size, has_several_events = divmod(kind, 2)
        alike = informative[kinds == kind]
        cells = size * (1 + width + (min(size, 200) if has_several_events else 0))  # Of one set.
        count = min(ceil(len(alike) * cells / STACK_CELLS), len(alike))
        for some in np.array_split(alike, count):
            found.append(Stack(order[starts[some] + np.arange(size)[:, None]], events[some]))
    return found


def differences(x: Array, stack: Stack) -> Array:
    """Each row less its set's first, along the last axis. What a set shares becomes exactly 0."""
    gathered = x.take(stack.rows, axis=-1)
    gathered -= gathered[..., :1, :].copy()
    return gathered


def extreme(function: np.ufunc, values: Array, codes: Array, start: float) -> Array:
    """The greatest or the least value of each set."""
    found = np.full(int(codes.max(initial=0)) + 1, start)
    function.at(found, codes, values)
    return found
