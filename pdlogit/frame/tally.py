"""Sums within each combination of the levels of some factors."""

from __future__ import annotations

import datetime
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.frame.factor import Factor, code_type, merged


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


def grouped(factors: Sequence[Factor]) -> Factor:
    """The combinations that occur, as one factor. Those of several have tuples as their labels."""
    if len(factors) == 1:
        return factors[0]
    codes, keys = combinations(factors, len(factors[0].codes))
    labels = (map(key.levels.__getitem__, key.codes.tolist()) for key in keys)
    return Factor(codes.astype(code_type(len(keys[0].codes))), tuple(zip(*labels)))


def _keys(factors: Sequence[Factor], size: int) -> tuple[Array, Array]:
    """A number for each row, in the order of the combinations, and the codes of each number."""
    key, digits = np.zeros(size, np.intp), np.empty((0, 1), np.intp)
    for factor in factors:
        base = len(factor.levels) + 1  # A missing label comes first.
        key *= base
        key += factor.codes
        key += 1
        if (cells := digits.shape[1] * base) > size + 1000:
            key, found = pd.factorize(key, sort=True)
        else:
            found = np.arange(cells)
        digits = np.vstack([digits[:, found // base], found % base - 1])
    return key, digits


def hashes(factors: Sequence[Factor]) -> Array:
    """For each row, 64 bits that stand for its labels in any partition, however they are stored."""
    keys = np.zeros(len(factors[0].codes), np.uint64)
    for factor in factors:
        spellings = np.array([_spelling(level) for level in factor.levels], object)
        by_level = pd.util.hash_array(spellings, categorize=False)
        keys = pd.util.hash_array(keys) ^ factor.lookup(by_level, np.uint64(0))
    return keys


def _spelling(label: Hashable) -> str:
    """One label is spelt alike however a partition stores it: 1, 1.0 and "1", or in any zone."""
    if isinstance(label, str):
        return ascii(label)[1:-1]
    if isinstance(label, int | float | Decimal):
        return str(int(label) if float(label).is_integer() else float(label))
    if isinstance(label, datetime.date):
        return str(pd.Timestamp(label).to_datetime64().astype("M8[us]")) + str(
            getattr(label, "nanosecond", 0)
        )
    return ascii(label)


@dataclass(frozen=True)
class Tally:
    factors: list[Factor]  # A row for each combination that occurs.
    sums: Array  # Quantities by combinations.

    @classmethod
    def of(
        cls, factors: Sequence[Factor], values: Sequence[Any], size: int, keep_gaps: bool = False
    ) -> Tally:
        """A value of None counts the rows. With `keep_gaps`, a combination may hold gaps."""
        key, digits = _keys(factors, size)
        rows = np.bincount(key, minlength=digits.shape[1])
        seen = np.flatnonzero((rows > 0) & (keep_gaps | (digits >= 0).all(axis=0)))
        sums = [rows if value is None else np.bincount(key, value, len(rows)) for value in values]
        found = [factor.with_codes(codes) for codes, factor in zip(digits[:, seen], factors)]
        return cls(found, np.array(sums)[:, seen])

    def __add__(self, other: Tally) -> Tally:
        factors = []
        for left, right in zip(self.factors, other.factors):
            both = merged(left, right)
            codes = [side.recoded(both.levels).codes for side in (left, right)]
            factors.append(both.with_codes(np.concatenate(codes)))
        sums = np.hstack([self.sums, other.sums])
        return Tally.of(factors, list(sums), sums.shape[1], keep_gaps=True)
