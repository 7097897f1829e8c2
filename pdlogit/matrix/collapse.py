"""Identical rows become one row with a count. Surveys and logs shrink a hundredfold."""

from __future__ import annotations

from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.matrix.rows import Rows
from pdlogit.runtime import thresholds
from pdlogit.runtime.threads import parallel_map

_GLIMPSE = 1_000  # The fewest rows that are looked at for twins.
_CHUNK = 1 << 17  # Rows whose keys stay in a core's cache.
_NEIGHBOURS = 64  # Rows in a row that are looked at for runs.


class _Digit(NamedTuple):
    """A column as whole numbers from `low`, below `low + base`: one digit of a row's key."""

    codes: Array
    low: int
    base: int
    values: Array | None = None  # What the codes stand for, unless they are the values.


def collapse(rows: Rows) -> Rows:
    """The distinct rows with their counts, or `rows` if that would save little."""
    if rows.size < thresholds.COLLAPSE_ROWS or not _repeats(rows):
        return rows
    gathered = rows.part(0, rows.size)
    digits = list(parallel_map(_digit, _compared(gathered), rows.size > _CHUNK))
    cells = prod(digit.base for digit in digits)
    is_small = cells <= min(4 * rows.size, thresholds.COLLAPSE_TABLE_CELLS) and all(
        a.ndim == 1 for a in rows.columns
    )
    collapsed = _tabulate(gathered, digits, cells) if is_small else _hash(gathered, digits)
    return collapsed if collapsed.size < thresholds.COLLAPSE_SHARE * rows.size else rows


def _hash(rows: Rows, digits: list[_Digit]) -> Rows:
    key, cells = np.zeros(rows.size, np.int64), 1
    for digit in digits:
        if cells * digit.base >= 1 << 62:
            key, distinct = pd.factorize(key)
            cells = len(distinct)
        key *= digit.base
        key += digit.codes
        cells *= digit.base
    key, distinct = pd.factorize(key.astype(np.min_scalar_type(-cells)), size_hint=rows.size // 8)
    if len(distinct) >= thresholds.COLLAPSE_SHARE * rows.size:
        return rows
    examples = np.empty(len(distinct), np.intp)
    examples[key] = np.arange(rows.size)
    collapsed = rows.take(examples)
    collapsed.count = np.bincount(key, rows.count).astype(np.float64)
    return collapsed


def _compared(rows: Rows) -> list[Array]:
    arrays = [*rows.columns, rows.y, rows.weight, rows.offset, rows.trials]
    return [column for a in arrays if a is not None for column in (a if a.ndim == 2 else [a])]


def _repeats(rows: Rows) -> bool:
    """Judge from the twins in a glimpse of the rows, as in the birthday problem."""
    size = min(max(_GLIMPSE, int(8 * rows.size**0.5)), rows.size)
    positions = np.arange(size) * rows.size // size
    positions = positions if rows.index is None else rows.index[positions]
    key = np.zeros(size)
    for place, column in enumerate(_compared(rows)):
        key += column[positions] * np.sin(place + 1)
        if column.dtype.kind == "f" or column is rows.y:
            twins = np.count_nonzero(np.diff(np.sort(key)) == 0)
            if twins < size**2 / rows.size / 2:
                return _runs(rows)
    return True


def _runs(rows: Rows) -> bool:
    """In sorted data twins are neighbours, which an even glimpse would miss."""
    start = rows.size // 2
    same = np.ones(_NEIGHBOURS - 1, bool)
    for column in _compared(rows.part(start, start + _NEIGHBOURS)):
        same &= column[1:] == column[:-1]
        if same.sum() < _NEIGHBOURS / 2:
            return False
    return True


def _digit(column: Array) -> _Digit:
    if column.dtype.kind == "f" and (column[:8] % 1 == 0).all():  # Counts are often floats.
        whole = column.astype(np.int32)
        column = whole if (whole == column).all() else column
    if column.dtype.kind in "iu" and column.dtype != np.uint64:
        low, high = int(column.min()), int(column.max())
        if high - low < 1 << 16 and abs(low) < 1 << 30:
            return _Digit(column, low, high - low + 1)
    codes, distinct = pd.factorize(column, size_hint=1024)
    return _Digit(codes, 0, len(distinct), distinct)


def _tabulate(rows: Rows, digits: list[_Digit], cells: int) -> Rows:
    """With few possible rows, count them all, and read each one's values off its position."""
    kind = np.dtype(np.uint16 if cells <= 1 << 16 else np.uint32)  # Sums wrap, and end in range.
    modulus = 256**kind.itemsize
    least = reduce(lambda key, digit: key * digit.base + digit.low, digits, 0)
    step = max(_CHUNK, cells)

    def count(start: int) -> Array:
        part = slice(start, start + step)
        key = np.zeros(min(step, rows.size - start), kind)
        for digit in digits:
            key *= kind.type(digit.base % modulus)
            key += digit.codes[part].astype(kind)
        key -= kind.type(least % modulus)
        return np.bincount(key, None if rows.count is None else rows.count[part], cells)

    counts = reduce(np.add, parallel_map(count, range(0, rows.size, step)))
    seen = np.flatnonzero(counts > 0)
    decoded, rest = {}, seen
    for column, digit in zip(_compared(rows)[::-1], digits[::-1]):
        rest, place = np.divmod(rest, digit.base)
        values = place + digit.low if digit.values is None else digit.values[place]
        decoded[id(column)] = values.astype(column.dtype)
    collapsed = Rows.of_arrays([decoded.get(id(a)) for a in rows.arrays()], len(seen))
    collapsed.count = counts[seen].astype(np.float64)
    return collapsed
