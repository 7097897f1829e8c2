"""How the columns of the model matrix are held: as dense numbers, or as codes of factors."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula.terms import Term, Variable
from pdlogit.messages import shown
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
    mix: Any = None  # Cells by columns, dense or sparse, where a cell is in several.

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
            return np.asarray(
                self.mix @ coef[..., self.columns].reshape(-1, len(self.columns)).T
            ).T.reshape(*coef.shape[:-1], self.cells)
        effects = np.zeros((*coef.shape[:-1], self.cells))
        effects[..., self.picks] = coef[..., self.columns]
        return effects

    def fold(self, sums: Any) -> Any:
        """From sums by cell to sums by column, along the first axis."""
        return sums[self.picks] if self.mix is None else self.mix.T @ sums

    def only(self, chosen: Array) -> Piece:
        """Some of the columns, of a piece that has no `mix`."""
        return replace(self, columns=self.columns[chosen], picks=self.picks[chosen])

    def has_cells_of(self, other: Piece) -> bool:
        return list(self.factors.items()) == list(other.factors.items())

    def coding(self) -> Any:
        """Sparse, cells by columns: the row of the model matrix that each cell stands for."""
        if self.mix is not None:
            return sparse.csr_array(self.mix)
        return sparse.eye_array(self.cells, format="csr")[:, self.picks]

    def with_average_level(self, variables: Sequence[Variable]) -> Piece:
        """With a further level for each factor, whose row is the weighted mean of the others'."""
        numbers = tuple(
            n
            if n.table is None
            else n._replace(table=np.append(n.table, n.table @ _shares(variables[n.variable])))
            for n in self.numbers
        )
        if not self.factors:
            return replace(self, numbers=numbers)
        widen = sparse.eye_array(1)
        for variable, count in self.factors.items():
            levels = sparse.vstack(
                [sparse.eye_array(count), sparse.csr_array(_shares(variables[variable])[None])]
            )
            widen = sparse.kron(levels, widen, "csr")
        factors = {variable: count + 1 for variable, count in self.factors.items()}
        return Piece(factors, numbers, self.columns, _NONE, sparse.csr_array(widen @ self.coding()))


class Layout:
    def __init__(
        self,
        variables: Sequence[Variable],
        terms: Sequence[Term],
        coded: bool,
        eliminate: Collection[int] | None = None,
    ) -> None:
        """Unless `coded`, factors are spelt out, which is quicker for a small matrix.

        `eliminate` gives the columns of the factor to eliminate, where that is already settled.
        """
        self.variables, self.terms = variables, terms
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
        #: No row is in two of their levels, so their part of X'WX is block diagonal. They have the
        #: same `picks`, and come first among the coded pieces.
        self.eliminated, others = _eliminated(factors, eliminate)
        indicators = sorted((p for p in others if not p.numbers), key=lambda p: -len(p.columns))
        self.coded = self.eliminated + _merge(indicators) + [p for p in others if p.numbers]
        #: For the place in `coded` of each slope of a reference level, that of the other levels'.
        self.reference_slopes = self._reference_slopes()
        used = dict.fromkeys(v for term in terms for v in term.variables)
        self._level_counts = {v: len(found) for v in used if (found := variables[v].levels)}

    @property
    def level_intercepts(self) -> Piece | None:
        """The indicators of the eliminated factor, unless it has slopes alone."""
        return self.eliminated[0] if self.eliminated and not self.eliminated[0].numbers else None

    def _reference_slopes(self) -> dict[int, int]:
        """In `g + g:x` it has a slope, and its indicator is the intercept less all the others."""
        levels, count = self.level_intercepts, len(self.eliminated)
        if levels is None or not self.intercept or len(levels.picks) != levels.cells - 1:
            return {}
        return {
            place: other
            for place, piece in enumerate(self.coded[count:], count)
            for other in range(1, count)
            if piece.numbers is self.eliminated[other].numbers
        }

    def for_variables(self, variables: Sequence[Variable]) -> Layout:
        """The same columns, for other variables of the same shapes."""
        layout = copy(self)
        layout.variables = variables
        return layout

    def has_average_level(self, columns: Sequence[Array]) -> bool:
        """Whether a row has the code past a factor's last, which stands for their average."""
        counts = self._level_counts.items()  # For few rows, argmax has less overhead than max.
        return any(len(c := columns[v]) and c.item(c.argmax()) == count for v, count in counts)

    @cached_property
    def with_average_level(self) -> Layout:
        """For scoring such rows. The columns are the same."""
        layout = copy(self)
        layout.dense, layout.coded = (
            [piece.with_average_level(self.variables) for piece in pieces]
            for pieces in (self.dense, self.coded)
        )
        layout.eliminated = layout.coded[: len(self.eliminated)]
        layout._level_counts = {}
        return layout


def _shares(variable: Variable) -> Array:
    if variable.shares is None:
        raise GlmError(
            f"This fit was saved before the shares of the levels of {shown(variable.name)} were, "
            "so it has no average. Fit it again, or pass unseen='missing'."
        )
    return variable.shares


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


def _eliminated(
    pieces: list[Piece], settled: Collection[int] | None
) -> tuple[list[Piece], list[Piece]]:
    """The indicators and slopes of the factor that has the most columns, and all other pieces."""
    by_factors: dict[tuple[int, ...], list[Piece]] = {}
    for piece in sorted(pieces, key=lambda piece: bool(piece.numbers)):
        group = by_factors.setdefault(tuple(piece.factors), [])
        if not group or np.isin(group[0].picks, piece.picks).all():
            group.append(piece)
    if settled is None:
        groups = [g for g in by_factors.values() if _columns(g) > thresholds.ELIMINATED_COLUMNS]
    else:
        groups = [g for g in by_factors.values() if any(p.columns[-1] in settled for p in g)]
    chosen = max(groups, key=_columns, default=[])
    eliminated, others = chosen[:1], [piece for piece in pieces if piece not in chosen]
    for piece in chosen[1:]:
        is_shared = np.isin(piece.picks, chosen[0].picks)
        eliminated.append(piece.only(is_shared))
        if not is_shared.all():  # In `g + g:x` the reference level has a slope, and no indicator.
            others.append(piece.only(~is_shared))
    return eliminated, others


def _columns(group: list[Piece]) -> int:
    return len(group) * len(group[0].picks)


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
    by_variable = dict(zip(factors, levels))
    every_cell = [by_variable.get(variable, _NONE) for variable in range(max(factors) + 1)]
    mix = np.hstack([piece.codes(every_cell)[:, None] == piece.picks for piece in members])
    columns = np.concatenate([piece.columns for piece in members])
    return Piece(factors, (), columns, _NONE, mix.astype(np.float64))
