"""A factor: integer codes, and the labels that they stand for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from pdlogit.arrays import Array


@dataclass(frozen=True, eq=False)
class Factor:
    codes: Array  # Positions in `levels`, or -1 where the value is missing.
    levels: tuple[Any, ...]
    #: Where the order came from. Only "text" may be numbers in disguise.
    origin: Literal["text", "values", "declared"] = "values"
    is_ordered: bool = False  # As a category.
    reference: Any = None  # The level that a formula asked to put first.
    contrast: Any = None  # One of formulaic's contrasts, in place of treatment coding.

    @classmethod
    def of_truths(cls, truths: Array, missing: Array | None = None) -> Factor:
        codes = np.asarray(truths, dtype=bool).view(np.int8)
        return cls(codes if missing is None else np.where(missing, np.int8(-1), codes), LOGICAL)

    @property
    def is_logical(self) -> bool:
        return bool(self.levels) and all(isinstance(level, bool) for level in self.levels)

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
        return replace(self, codes=recode(self.codes, self.levels, levels), levels=levels)

    def counts(self) -> Array:
        """The number of rows at each level."""
        codes = self.codes if self.codes.min(initial=0) >= 0 else self.codes[self.codes >= 0]
        return np.bincount(codes, minlength=len(self.levels))

    def used(self) -> list[Any]:
        """The levels that some row has."""
        return [level for level, count in zip(self.levels, self.counts().tolist()) if count]


LOGICAL = (False, True)

#: What a column or an expression comes to. Rows run along the last axis.
Values: TypeAlias = "Array | Factor"


def recode(codes: Array, old: Sequence[Any], new: Sequence[Any]) -> Array:
    position = {level: code for code, level in enumerate(new)}
    table = [position.get(level, -1) for level in old]
    return np.array([*table, -1], np.min_scalar_type(-1 - len(new))).take(codes, mode="wrap")


def dictionary_order(labels: Any) -> list[Any]:
    """Numbers by size, then text without regard to case, then anything else."""

    def key(label: Any) -> tuple[Any, ...]:
        if isinstance(label, str):
            return 1, label.casefold(), label
        return (0, label) if isinstance(label, Real) else (2, type(label).__name__, label)

    try:
        return sorted(labels, key=key)
    except TypeError:  # Objects that have no order of their own.
        return sorted(labels, key=str)


def with_first(levels: list[Any], first: Any) -> list[Any]:
    """The levels with one of them moved to the front, where it is the reference."""
    at = levels.index(first)
    return [levels[at], *levels[:at], *levels[at + 1 :]]


def merged_levels(left: Sequence[Any], right: Sequence[Any]) -> tuple[Any, ...]:
    """The levels of two parts of one column."""
    for more, fewer in ((left, right), (right, left)):
        if more == fewer or {*fewer} < {*more}:
            return tuple(more)
    return tuple(dictionary_order({*left, *right}))


def is_missing(values: Values) -> Array:
    """For each row, whether a value is missing."""
    if isinstance(values, Factor):
        return values.codes < 0
    gaps = np.isnan(values)
    return np.asarray(gaps.any(axis=0)) if gaps.ndim == 2 else gaps


def is_clean(values: Values) -> bool:
    """A quick proof that nothing is missing or infinite. False proves nothing."""
    if isinstance(values, Factor):
        return bool(values.codes.min(initial=0) >= 0)
    if values.dtype.kind != "f":
        return True
    flat = values.reshape(-1)
    return bool(np.isfinite(np.dot(flat, flat) if flat.itemsize == 8 else flat.sum()))
