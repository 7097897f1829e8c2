"""Which column gives way in each dependency among the columns, and what determines it.

As in R it is the last, unless a term is constant within the levels of a finer factor. The rows then
say nothing of that term, and an estimate for it would only compare two arbitrary levels.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.formula.terms import Term
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import Data
from pdlogit.matrix.design import Design
from pdlogit.matrix.layout import Piece
from pdlogit.matrix.rows import Rows

_NONE = np.empty(0, np.intp)
_CONSTANT = 1e-9  # Of a term's range. A smaller range within each level is rounding.


class Alias(NamedTuple):
    """Why a term has aliased columns."""

    term: Term
    others: tuple[Term, ...]  # Those that determine them. With none, they are zero in every row.
    is_nested: bool = False  # Whether it is constant within each level of the one other.


class Aliasing(NamedTuple):
    aliased: Array  # For each column.
    causes: tuple[Alias, ...]


def find_aliases(
    design: Design, data: Data, null: Array, norms: Array, empty: Array, tolerance: float
) -> Aliasing:
    """The rows of `null` are mixes of the centred columns that vanish, as do the `empty` columns.

    `norms` are those of the columns. A smaller share of a mix than `tolerance` is rounding.
    """
    layout = design.layout
    places = np.repeat(np.arange(len(layout.terms)), [len(span) for span in layout.spans])
    null = null * norms
    takes_part = np.asarray(_matters(null, tolerance).any(axis=0))
    finer = _finer_factors(design, data, takes_part, empty)
    order = np.argsort(np.isin(places, list(finer)), kind="stable")
    reduced = null[:, order]
    aliased, last = empty.copy(), order[_last_columns(reduced, tolerance)]
    aliased[last] = True

    null[:, order] = reduced
    parts = _matters(null, tolerance)
    if design.centre is not None:  # Centring has moved some of each column into the intercept.
        shifts = np.divide(null, norms, where=parts, out=np.zeros(null.shape))
        size = abs(shifts[:, 0]) + abs(shifts[:, layout.dense_columns]) @ abs(design.centre)
        parts[:, 0] = abs(design.to_user(shifts)[:, 0]) > tolerance * size
    causes = []
    for place in np.unique(places[aliased]).tolist():
        others = parts[places[last] == place].any(axis=0)
        if design.centre is not None:  # A constant is empty once it is centred.
            others[0] |= design.centre[(empty & (places == place))[layout.dense_columns]].any()
        if design.slope_centre is not None:
            others[design.levels] |= design.slope_centre_by_column[empty & (places == place)].any()
        involved = [finer[place]] if place in finer else np.unique(places[others]).tolist()
        terms = tuple(layout.terms[other] for other in involved if other != place)
        if not terms and others[layout.spans[place]].any():  # Its own columns repeat each other.
            terms = (layout.terms[place],)
        causes.append(Alias(layout.terms[place], terms, place in finer))
    return Aliasing(aliased, tuple(causes))


def _matters(mixes: Array, tolerance: float) -> Array:
    return np.asarray(abs(mixes) > tolerance * abs(mixes).max(axis=-1, keepdims=True, initial=0))


def _last_columns(null: Array, tolerance: float) -> list[int]:
    """The last column of each dependency, as Gauss-Jordan elimination reduces them in place."""
    columns = []
    for place, mix in enumerate(null):
        column = int(np.flatnonzero(_matters(mix, tolerance))[-1])
        others, parts = np.flatnonzero(null[:, column]), np.flatnonzero(mix)
        others = others[others != place]
        null[np.ix_(others, parts)] -= np.outer(null[others, column] / mix[column], mix[parts])
        null[others, column] = 0
        columns.append(column)
    return columns


def _finer_factors(design: Design, data: Data, takes_part: Array, empty: Array) -> dict[int, int]:
    """For each term that is constant within the cells of a finer one, that one. Both by place."""
    layout, found = design.layout, dict[int, int]()
    terms, spans = layout.terms, layout.spans
    involved = [p for p, term in enumerate(terms) if term.variables and takes_part[spans[p]].any()]
    suspects = [place for place in involved if (takes_part | empty)[spans[place]].all()]
    for factor in involved:
        own = set(terms[factor].variables)
        numbers = {v for v in own if layout.variables[v].levels is None}
        # An interaction's own margins are constant within its cells, and are meant to be.
        outside = [p for p in suspects if p not in found and not own >= set(terms[p].variables)]
        outside = [p for p in outside if numbers <= set(terms[p].variables)]
        if outside and own > numbers:
            found |= dict.fromkeys(_constant_within(design, data, terms[factor], outside), factor)
    return found


def _constant_within(design: Design, data: Data, factor: Term, places: list[int]) -> list[int]:
    """Those of the terms that take one value in each of the factor's cells, and have fewer.

    If the factor is multiplied by numbers, so are the terms, and it is their slopes that count.
    """
    layout = design.layout
    shape = {v: len(found) for v in factor.variables if (found := layout.variables[v].levels)}
    numbers = set(factor.variables) - set(shape)
    mixes = np.zeros((len(places), design.size))  # A random mix of its columns stands for a term.
    for mix, place in zip(mixes, places):
        mix[layout.spans[place]] = np.random.default_rng(0).uniform(1, 2, len(layout.spans[place]))

    def extremes(block: Block) -> Array:
        """By cell, the greatest of each mix, and of minus it."""
        columns = [
            np.ones(c.shape) if v in numbers else c for v, c in enumerate(block.rows.columns)
        ]
        cells = Piece(shape, (), _NONE, _NONE).codes(columns)
        values = Block(design, Rows(columns, block.size)).matvec(mixes)
        greatest = np.full((2 * len(mixes), prod(shape.values())), -np.inf)
        for out, signed in zip(greatest, [*values, *-values]):
            np.maximum.at(out, cells, signed)
        return greatest

    high, minus_low = np.split(data.total(design, extremes, 2 * len(mixes), np.maximum), 2)
    spread = high.max(axis=1) + minus_low.max(axis=1)
    is_constant = (high + minus_low).max(axis=1) <= _CONSTANT * spread
    occupied = np.isfinite(high[0]).sum()
    return [
        place
        for place, constant in zip(places, is_constant)
        if constant and len(layout.spans[place]) + 1 < occupied
    ]
