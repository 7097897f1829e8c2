"""Sums within each combination of the levels of some factors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.frame.factor import Factor, merged_levels


def combinations(factors: Sequence[Factor], size: int) -> tuple[Array, list[Factor]]:
    """Number the combinations that occur, in order. Gives each row's number, or -1 if a label is
    missing, and the factors' values in each combination.
    """
    key, digits = _keys(factors, size)
    occurs = np.zeros(digits.shape[1], bool)
    occurs[key] = True
    occurs &= (digits >= 0).all(axis=0)
    if not occurs.all():
        key = np.where(occurs, np.cumsum(occurs) - 1, -1).take(key)
    return key, [Factor(codes, factor.levels) for codes, factor in zip(digits[:, occurs], factors)]


def _keys(factors: Sequence[Factor], size: int) -> tuple[Array, Array]:
    """A number for each row, in the order of the combinations, and the codes of each number."""
    key, digits = np.zeros(size, np.intp), np.empty((0, 1), np.intp)
    for factor in factors:
        base = len(factor.levels) + 1  # A missing label comes first.
        key *= base
        key += factor.codes
        key += 1
        if (cells := digits.shape[1] * base) > size + 1000:
            found, key = np.unique(key, return_inverse=True)
        else:
            found = np.arange(cells)
        digits = np.vstack([digits[:, found // base], found % base - 1])
    return key, digits


@dataclass(frozen=True)
class Tally:
    factors: list[Factor]  # A row for each combination that occurs.
    sums: Array  # Quantities by combinations.

    @classmethod
    def of(cls, factors: Sequence[Factor], values: Sequence[Any], size: int) -> Tally:
        """A value of None counts the rows."""
        key, digits = _keys(factors, size)
        rows = np.bincount(key, minlength=digits.shape[1])
        seen = np.flatnonzero((rows > 0) & (digits >= 0).all(axis=0))
        sums = [rows if value is None else np.bincount(key, value, len(rows)) for value in values]
        found = [Factor(codes, factor.levels) for codes, factor in zip(digits[:, seen], factors)]
        return cls(found, np.array(sums)[:, seen])

    def __add__(self, other: Tally) -> Tally:
        factors = []
        for left, right in zip(self.factors, other.factors):
            levels = merged_levels(left.levels, right.levels)
            codes = np.concatenate([left.recoded(levels).codes, right.recoded(levels).codes])
            factors.append(Factor(codes, levels))
        sums = np.hstack([self.sums, other.sums])
        return Tally.of(factors, list(sums), sums.shape[1])
