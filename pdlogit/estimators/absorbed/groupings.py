"""The absorbed factors as one matrix D of indicators, which is never built: D a, D'v and D'WD."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, combinations, pairwise
from typing import TypeAlias

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import Model

#: The weights summed by the levels of two factors. A sparse one may hold a cell several times.
Crosstab: TypeAlias = Array | sparse.sparray


@dataclass(frozen=True, eq=False)
class Groupings:
    """A value for each level is one array, with the factors in turn along its first axis."""

    places: tuple[int, ...]  # Among the model's variables, from the largest factor down.
    sizes: tuple[int, ...]
    #: Each level's part in the value of an unseen one, whose code is its factor's size.
    shares: Array | None = None

    @classmethod
    def of(cls, model: Model) -> Groupings:
        places = [model.places[factor] for factor in model.recipe.formula.absorbed]
        sizes = {place: len(model.variables[place].levels or ()) for place in places}
        order = sorted(sizes, key=lambda place: -sizes[place])
        return cls(tuple(order), tuple(sizes[place] for place in order))

    def averaging_over(self, weights: Array) -> Groupings:
        """For new rows, where an unseen level has the weighted mean of its factor's values."""
        shares = [np.nan_to_num(weights[span] / weights[span].sum()) for span in self.spans]
        return replace(self, shares=np.concatenate(shares))

    @cached_property
    def size(self) -> int:
        return sum(self.sizes)

    @cached_property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate(self.sizes, initial=0))]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.sizes)), 2))

    def codes(self, rows: Rows) -> list[Array]:
        return [rows.columns[place] for place in self.places]

    def each(self, rows: Rows, values: Array) -> Iterator[Array]:
        """For each factor, the value of every row's level."""
        for span, codes in zip(self.spans, self.codes(rows)):
            own = values[span]
            if self.shares is not None and codes.max(initial=0) == len(own):
                own = np.concatenate([own, [self.shares[span] @ own]]).astype(own.dtype)
            yield own.take(codes, axis=0, mode="wrap")

    def matvec(self, rows: Rows, values: Array) -> Array:
        """D a, for a vector or for a matrix with a row for each level."""
        return reduce(lambda total, more: np.add(total, more, total), self.each(rows, values))

    def transpose_matvec(self, rows: Rows, values: Array) -> Array:
        """D'v, for a vector or for a matrix with a row for each of the rows."""
        ones = np.ones(rows.size)
        pairs = zip(self.codes(rows), self.sizes)
        return np.concatenate([sums_by(codes, size, ones, values) for codes, size in pairs])

    def crosstabs(self, rows: Rows, weight: Array) -> list[Crosstab]:
        """The blocks of D'WD above its diagonal, one for each of `pairs`.

        None has more entries than there are rows. A sparse one is just the rows' own codes and
        weights: sorting them would cost more than all the products that it takes part in.
        """
        codes, tables = self.codes(rows), list[Crosstab]()
        for down, across in self.pairs:
            shape = self.sizes[down], self.sizes[across]
            table = sparse.coo_array((weight, (codes[down], codes[across])), shape)
            tables.append(table.toarray() if shape[0] * shape[1] <= rows.size else table)
        return tables

    def combinations(self, rows: Rows) -> Array:
        """A number for each row's combination of levels. Past 2^63 of them it is a hash."""
        keys = np.zeros(rows.size, np.int64)
        for codes, size in zip(self.codes(rows), self.sizes):
            keys = keys * (2 * size + 1) + codes  # An odd base loses no digit when it overflows.
        return keys


def sums_by(codes: Array, count: int, weight: Array, values: Array) -> Array:
    """The weighted sums of the rows of `values` within each code."""
    starts = np.arange(len(codes) + 1, dtype=np.int32)
    return np.asarray(sparse.csc_array((weight, codes, starts), (count, len(codes))) @ values)
