"""How the columns of the model matrix are held: as dense numbers, or as codes of factors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.formula.terms import Term, Variable
from pdlogit.runtime import thresholds


class Number(NamedTuple):
    """A numeric column of a variable."""

    variable: int
    column: int | None = None  # Of a matrix.
    table: Array | None = None  # A contrast's value at each level.

    def read(self, columns: Sequence[Array]) -> Array:
        values = columns[self.variable]
        if self.table is not None:
            return self.table.take(values)
        return values if self.column is None else values[self.column]


@dataclass(eq=False)
class Piece:
    """Columns that are indicators of the cells of some factors, times some numbers."""

    factors: dict[int, int]  # Each variable's count of levels. The first varies fastest.
    numbers: tuple[Number, ...]
    columns: Array  # Positions in the model matrix.
    picks: Array  # The one cell of each column, unless there is a `mix`.
    mix: Array | None = field(default=None)  # Cells by columns, for merged factors.

    @cached_property
    def cells(self) -> int:
        return prod(self.factors.values())

    def codes(self, columns: Sequence[Array]) -> Array:
        *inner, outer = self.factors
        codes = columns[outer].astype(np.intp)
        for variable in reversed(inner):
            codes *= self.factors[variable]
            codes += columns[variable]
        return codes

    def value(self, columns: Sequence[Array]) -> Array | None:
        value = None
        for number in self.numbers:
            factor = number.read(columns)
            value = factor if value is None else np.multiply(value, factor, dtype=np.float64)
        return value

    def unfold(self, coef: Array) -> Array:
        """From coefficients to the effect of each cell, along the last axis."""
        if self.mix is not None:
            return np.asarray(coef[..., self.columns] @ self.mix.T)
        effects = np.zeros((*coef.shape[:-1], self.cells))
        effects[..., self.picks] = coef[..., self.columns]
        return effects

    def fold(self, sums: Any) -> Any:
        """From sums by cell to sums by column, along the first axis."""
        return sums[self.picks] if self.mix is None else self.mix.T @ sums


class Layout:
    def __init__(self, variables: Sequence[Variable], terms: Sequence[Term], coded: bool) -> None:
        """Unless `coded`, factors are spelt out, which is quicker for a small matrix."""
        self.variables, self.terms, self.is_coded = variables, terms, coded
        self.intercept = bool(terms) and not terms[0].variables
        self.spans: list[range] = []
        pieces: list[Piece] = []
        self.size = 0
        for term in terms:
            pieces += _pieces(term, variables, self.size)
            self.spans.append(range(self.size, self.size + term.size(variables)))
            self.size = self.spans[-1].stop
        self.dense = [piece for piece in pieces if not (coded and piece.factors)]
        self.dense_columns = np.concatenate([_NONE, *(piece.columns for piece in self.dense)])
        factors = [piece for piece in pieces if coded and piece.factors]
        indicators = sorted((p for p in factors if not p.numbers), key=lambda p: -len(p.columns))
        eliminated = (
            indicators[:1]
            if indicators and len(indicators[0].columns) > thresholds.ELIMINATED_COLUMNS
            else []
        )
        #: Its block of X'WX is diagonal. It comes first among the coded pieces.
        self.eliminated = eliminated[0] if eliminated else None
        self.coded = (
            eliminated + _merge(indicators[len(eliminated) :]) + [p for p in factors if p.numbers]
        )


_NONE = np.empty(0, np.intp)
_FIRST = np.zeros(1, np.intp)


def _pieces(term: Term, variables: Sequence[Variable], start: int) -> list[Piece]:
    factors: dict[int, int] = {}
    choices: list[list[tuple[Number, int]]] = []
    picks, columns, stride = _FIRST, _FIRST, 1
    for v, reduced in zip(term.variables, term.reduced):
        variable = variables[v]
        size = variable.size(reduced)
        if variable.levels is None:
            numbers = [Number(v, j if variable.width else None) for j in range(size)]
        elif reduced and variable.contrast is not None:
            numbers = [Number(v, table=table) for table in variable.contrast]
        else:
            numbers, steps = [], np.arange(size)[:, None]
            picks = (picks + (steps + reduced) * prod(factors.values())).ravel()
            columns = (columns + steps * stride).ravel()
            factors[v] = len(variable.levels)
        if numbers:
            choices.append([(number, j * stride) for j, number in enumerate(numbers)])
        stride *= size
    return [
        Piece(
            factors,
            tuple(n for n, _ in chosen),
            columns + (start + sum(j for _, j in chosen)),
            picks,
        )
        for chosen in product(*choices)
    ]


def _merge(pieces: list[Piece]) -> list[Piece]:
    groups: list[tuple[dict[int, int], list[Piece]]] = []
    for piece in pieces:
        for factors, members in groups:
            if prod((factors | piece.factors).values()) <= thresholds.MERGED_CELLS:
                factors.update(piece.factors)
                members.append(piece)
                break
        else:
            groups.append((dict(piece.factors), [piece]))
    return [
        members[0] if len(members) == 1 else _joint(factors, members) for factors, members in groups
    ]


def _joint(factors: dict[int, int], members: list[Piece]) -> Piece:
    levels = np.unravel_index(np.arange(prod(factors.values())), list(factors.values()), order="F")
    every_cell: Any = dict(zip(factors, levels))
    mix = np.hstack([piece.codes(every_cell)[:, None] == piece.picks for piece in members])
    columns = np.concatenate([piece.columns for piece in members])
    return Piece(factors, (), columns, _NONE, mix.astype(np.float64))
