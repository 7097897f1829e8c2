"""Sums within each combination of the levels of some factors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdlogit.frame.factor import Array, Factor, merged_levels


def combinations(factors: Sequence[Factor], size: int) -> tuple[Array, list[Factor]]:
    """Number the combinations that occur, in order. Gives each row's number, or -1 if a label is
    missing, and the factors' values in each combination.
    """
    key, seen = np.zeros(size, np.intp), np.empty((0, 1), np.intp)
    for place, factor in enumerate(factors):
        base = len(factor.levels) + 1  # A digit of 0 is a missing label.
        key = (key * base if place else key) + factor.codes + 1
        if (cells := seen.shape[1] * base) > 4 * size + 1000:
            found, key = np.unique(key, return_inverse=True)
        else:
            occurs = np.zeros(cells, bool)
            occurs[key] = True
            found, key = np.flatnonzero(occurs), (np.cumsum(occurs) - 1).take(key)
        seen = np.vstack([seen[:, found // base], found % base - 1])
    if not (complete := (seen >= 0).all(axis=0)).all():
        key, seen = np.where(complete, np.cumsum(complete) - 1, -1).take(key), seen[:, complete]
    return key, [Factor(codes, factor.levels) for codes, factor in zip(seen, factors)]


@dataclass(frozen=True)
class Tally:
    factors: list[Factor]  # A row for each combination that occurs.
    sums: Array  # Quantities by combinations.

    @classmethod
    def of(cls, factors: Sequence[Factor], values: Sequence[Any], size: int) -> Tally:
        """A value of None counts the rows."""
        key, seen = combinations(factors, size)
        count = len(seen[0].codes) if seen else 1
        if key.min(initial=0) < 0:
            key = np.where(key < 0, count, key)
        sums = [np.bincount(key, value, count + 1)[:count] for value in values]
        return cls(seen, np.array(sums))

    def __add__(self, other: Tally) -> Tally:
        factors = []
        for left, right in zip(self.factors, other.factors):
            levels = merged_levels(left.levels, right.levels)
            codes = np.concatenate([left.recoded(levels).codes, right.recoded(levels).codes])
            factors.append(Factor(codes, levels))
        sums = np.hstack([self.sums, other.sums])
        return Tally.of(factors, list(sums), sums.shape[1])
