"""A factor: integer codes, and the labels that they stand for."""

from __future__ import annotations

import datetime
import heapq
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from math import isfinite
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from pdlogit.arrays import Array


@dataclass(eq=False, slots=True)
class Factor:
    """Never changed. It is not frozen, as that would make each take a microsecond longer."""

    codes: Array  # Positions in `levels`, or -1 where the value is missing.
    levels: tuple[Any, ...]
    #: Where the order came from. Only "text" may be numbers in disguise.
    origin: Literal["text", "values", "declared"] = "values"
    is_ordered: bool = False  # As a category.
    reference: Any = None  # The level that a formula asked to put first.
    contrast: Any = None  # A formula's coding in place of treatment contrasts.
    #: Of a category that was merged from parts, the pairs of levels that some part had in a row.
    neighbours: frozenset[tuple[Any, Any]] = frozenset()

    @classmethod
    def of_truths(cls, truths: Array, missing: Array | None = None) -> Factor:
        codes = np.asarray(truths, dtype=bool).view(np.int8)
        return cls(codes if missing is None else np.where(missing, np.int8(-1), codes), LOGICAL)

    @property
    def is_logical(self) -> bool:
        return bool(self.levels) and all(isinstance(level, bool) for level in self.levels)

    def with_codes(self, codes: Array) -> Factor:
        """Other rows of the same levels."""
        return self._with(codes, self.levels)

    def _with(self, codes: Array, levels: tuple[Any, ...]) -> Factor:
        order = self.origin, self.is_ordered  # `replace` takes longer than one row's prediction.
        return Factor(codes, levels, *order, self.reference, self.contrast, self.neighbours)

    def lookup(self, values: Any, missing: Any) -> Array:
        """For each row, the entry of `values` at its level."""
        return np.append(values, missing)[self.codes]

    def as_numbers(self) -> Array:
        """Levels that are numbers or truths, as floats with NaN where missing."""
        return self.lookup(np.array(self.levels, np.float64), np.nan)

    def recoded(self, levels: Sequence[Any]) -> Factor:
        """The same labels as codes of other levels. Labels that these lack become missing."""
        levels = tuple(levels)
        if levels == self.levels:
            return self
        return self._with(recode(self.codes, self.levels, levels), levels)

    def counts(self) -> Array:
        """The number of rows at each level."""
        codes = self.codes[self.codes >= 0] if has_gaps(self.codes) else self.codes
        return np.bincount(codes, minlength=len(self.levels))

    def used(self) -> list[Any]:
        """The levels that some row has."""
        return [level for level, count in zip(self.levels, self.counts().tolist()) if count]


LOGICAL = (False, True)
#: The levels that gaps become where they are filled, and rare levels where they are pooled.
MISSING, OTHER = "(missing)", "(other)"

#: What a column or an expression comes to. Rows run along the last axis.
Values: TypeAlias = "Array | Factor"


def code_type(levels: int) -> Any:
    """The narrowest integer that holds the codes of so many levels, and -1."""
    return np.int8 if levels < 1 << 7 else np.int16 if levels < 1 << 15 else np.int32


def recode(codes: Array, old: Sequence[Any], new: Sequence[Any]) -> Array:
    """Codes of the `old` levels as codes of the `new`, and -1 for a level that those lack."""
    return recode_to(codes, old, positions_of(new))


def positions_of(levels: Sequence[Any]) -> dict[Any, int]:
    return dict(zip(levels, range(len(levels))))


def recode_to(codes: Array, old: Sequence[Any], position: dict[Any, int]) -> Array:
    table = list(map(position.get, old))
    if None in table:
        table = [position.get(twin(a), -1) if at is None else at for a, at in zip(old, table)]
    return np.array([*table, -1], code_type(len(position))).take(codes, mode="wrap")


def twin(label: Hashable) -> Any:
    """The same label as another type of column holds it, where Python finds the two unequal."""
    if isinstance(label, str):
        return label.encode(errors="replace")
    if isinstance(label, float) and abs(label) < 2**23:  # Larger single floats are whole.
        narrow = np.float32(label)
        if float(narrow) == label:
            return as_typed(narrow)
        return float(narrow) if as_typed(narrow) == label else label
    if label is pd.NaT:  # A datetime, but with no time of day.
        return label
    if isinstance(label, datetime.datetime):
        return label.date() if label.tzinfo is None and label.time() == datetime.time() else label
    if isinstance(label, datetime.date):
        return datetime.datetime.combine(label, datetime.time())
    return label


def as_typed(number: np.floating[Any]) -> float:
    """The shortest decimal that is stored as this number: 0.2 for a float32's 0.200000003."""
    return float(number) if number.is_integer() else float(np.format_float_scientific(number))


def as_stored(numbers: Any, column: Any) -> Array:
    """Numbers rounded as a column of narrow floats rounds them, so that the two can be equal."""
    numbers = np.asarray(numbers, np.float64)
    if isinstance(column, np.ndarray) and column.dtype.kind == "f" and column.itemsize < 8:
        rounded = numbers.astype(column.dtype)
        return np.where(np.isinf(rounded), numbers, rounded)
    return np.asarray(numbers)


def dictionary_order(labels: Collection[Any]) -> list[Any]:
    """Numbers by size, then text without regard to case, then anything else."""
    kinds = set(map(type, labels))
    if kinds == {str}:
        return sorted(sorted(labels), key=str.casefold)
    try:
        return sorted(labels, key=None if kinds <= {int, float} else _place_in_dictionary)
    except TypeError:  # Objects that have no order of their own.
        return sorted(labels, key=str)


def _place_in_dictionary(label: Hashable) -> tuple[Any, ...]:
    if isinstance(label, str):
        return 1, label.casefold(), label
    if isinstance(label, tuple):
        return 3, *map(_place_in_dictionary, label)
    return (0, label) if isinstance(label, int | float | Real) else (2, type(label).__name__, label)


def with_first(levels: list[Any], first: Any) -> list[Any]:
    """The levels with one of them moved to the front, where it is the reference."""
    at = levels.index(first)
    return [levels[at], *levels[:at], *levels[at + 1 :]]


def merged(left: Factor, right: Factor) -> Factor:
    """The levels of two parts of one column, without rows. The order of the parts is no matter.

    Categories keep every order that a part declared. If that leaves a choice, or the parts
    disagree, the result does not count as declared.
    """
    no_rows, sides = left.codes[:0], (left, right)
    if not right.levels or (left.levels == right.levels and left.neighbours == right.neighbours):
        return left.with_codes(no_rows)
    if not left.levels:
        return right.with_codes(no_rows)
    labels = {*left.levels, *right.levels}
    orders = [side for side in sides if side.origin == "declared" or side.neighbours]
    if not orders:
        whole = [side.levels for side in sides if len(side.levels) == len(labels)]
        return left._with(no_rows, whole[0] if whole else tuple(dictionary_order(labels)))
    neighbours = frozenset(chain(*(side.neighbours or pairwise(side.levels) for side in orders)))
    levels = _respecting(labels, neighbours)
    is_settled = neighbours.issuperset(pairwise(levels)) and len(levels) == len(labels)
    return Factor(
        no_rows,
        levels if len(levels) == len(labels) else tuple(dictionary_order(labels)),
        "declared" if is_settled else "values",
        left.is_ordered or right.is_ordered,
        left.reference,
        left.contrast,
        neighbours,
    )


def merged_levels(*orders: Sequence[Any]) -> tuple[Any, ...]:
    """The levels of all parts of one column, in an order that agrees with each if there is one."""
    labels = set(chain(*orders))
    for order in orders:
        if len(order) == len(labels):
            return tuple(order)
    levels = _respecting(labels, set(chain(*map(pairwise, orders))))
    return levels if len(levels) == len(labels) else tuple(dictionary_order(labels))


def _respecting(labels: Collection[Any], pairs: Collection[tuple[Any, Any]]) -> tuple[Any, ...]:
    """Kahn's topological sort, with ties in dictionary order. A cycle cuts the result short."""
    ordered = dictionary_order(labels)
    place = {label: at for at, label in enumerate(ordered)}
    later: list[list[int]] = [[] for _ in ordered]
    waits_for = [0] * len(ordered)
    for first, second in pairs:
        later[place[first]].append(place[second])
        waits_for[place[second]] += 1
    ready, levels = [at for at, count in enumerate(waits_for) if not count], []
    while ready:
        levels.append(ordered[at := heapq.heappop(ready)])
        for other in later[at]:
            waits_for[other] -= 1
            if not waits_for[other]:
                heapq.heappush(ready, other)
    return tuple(levels)


def is_missing(values: Values) -> Array:
    """For each row, whether a value is missing."""
    if isinstance(values, Factor):
        return values.codes < 0
    gaps = np.isnan(values)
    return np.asarray(gaps.any(axis=0)) if gaps.ndim == 2 else gaps


def has_gaps(codes: Array) -> bool:
    """Whether any code is -1. `argmin` starts five times as soon as `min`, and is as quick."""
    return len(codes) > 0 and codes.item(codes.argmin()) < 0


def is_clean(values: Values) -> bool:
    """A quick proof that nothing is missing or infinite. False proves nothing."""
    if isinstance(values, Factor):
        return not has_gaps(values.codes)
    if values.dtype.kind != "f":
        return True
    flat = values if values.ndim == 1 else values.reshape(-1)
    return isfinite(flat.dot(flat) if flat.itemsize == 8 else flat.sum())
