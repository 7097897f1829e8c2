"""The columns of Z, and the parameters of their covariance, as the formula sets them out.

A row's random part is z'b, for Q columns z. Each column belongs to a grouping, and has an effect
for each of its levels. The effects are b = root u, for independent standard normal u, so their
covariance is root root'. Any root gives a valid covariance: nothing has to be constrained.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.formula.terms import Term
from pdlogit.matrix.block import Block
from pdlogit.matrix.design import Design
from pdlogit.matrix.layout import Layout
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import Model


class RandomPart(NamedTuple):
    """One `(terms | group)` of the formula."""

    position: int  # Among those of the formula.
    place: int  # Of its grouping among the model's variables.
    terms: tuple[Term, ...]
    width: int
    correlated: bool


class Column(NamedTuple):
    place: int
    group: str
    term: str
    position: int  # That of its part.


@dataclass(frozen=True, eq=False)
class Structure:
    model: Model

    @cached_property
    def parts(self) -> list[RandomPart]:
        """Those of a grouping stand together, and the grouping with the most effects is first."""
        model, parts = self.model, []
        effects: Counter[int] = Counter()
        for position, part in enumerate(model.recipe.formula.random):
            terms, place = model.coded(part.terms, part.intercept), model.places[part.group]
            width = sum(term.size(model.variables) for term in terms)
            parts.append(RandomPart(position, place, terms, width, part.correlated))
            effects[place] += width * len(model.variables[place].levels or ())
        return sorted(parts, key=lambda part: (-effects[part.place], part.place))

    @cached_property
    def columns(self) -> list[Column]:
        variables = self.model.variables
        return [
            Column(part.place, variables[part.place].name, name, part.position)
            for part in self.parts
            for term in part.terms
            for name in term.column_names(variables)
        ]

    @property
    def width(self) -> int:
        return len(self.columns)

    @cached_property
    def in_formula_order(self) -> list[int]:
        return sorted(range(self.width), key=lambda column: self.columns[column].position)

    @cached_property
    def groupings(self) -> dict[int, slice]:
        """The columns of each grouping, by its place."""
        places = [column.place for column in self.columns]
        return {
            place: slice(first := places.index(place), first + places.count(place))
            for place in places
        }

    def levels(self, place: int) -> int:
        return len(self.model.variables[place].levels or ())

    @cached_property
    def starts(self) -> Array:
        """Where each column's effects start among all of them. The last entry is their count."""
        return np.array([0, *(self.levels(column.place) for column in self.columns)]).cumsum()

    @cached_property
    def blocks(self) -> list[slice]:
        """The sets of columns whose effects may be correlated."""
        blocks, start = [], 0
        for part in self.parts:
            step = part.width if part.correlated else 1
            blocks += [slice(at, at + step) for at in range(start, start + part.width, step)]
            start += part.width
        return blocks

    @cached_property
    def entries(self) -> tuple[Array, Array]:
        """The rows and the columns of the free entries of a lower triangular root."""
        pairs = [
            (row, column)
            for block in self.blocks
            for row in range(block.start, block.stop)
            for column in range(block.start, row + 1)
        ]
        rows, columns = np.array(pairs).T
        return rows, columns

    def triangle(self, entries: Array) -> Array:
        root = np.zeros((self.width, self.width))
        root[self.entries] = entries
        return root

    @cached_property
    def is_one_intercept(self) -> bool:
        return self.width == 1 and not self.parts[0].terms[0].variables

    def z(self, rows: Rows) -> Array:
        """Columns by rows."""
        if self.is_one_intercept:
            return np.ones((1, rows.size))
        return np.vstack([Block(design, rows).dense.matrix for design in self._designs])

    @cached_property
    def _designs(self) -> list[Design]:
        return [Design(Layout(self.model.variables, part.terms, False)) for part in self.parts]
