"""The fold of each fitted row, for cross-validation.

Folds are dealt like cards, in shuffled rounds that give one to each fold. A row's fold follows from
its place among the rows of its outcome, so it is the same on every run and for any partitions.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Factor
from pdlogit.frame.tally import Tally, combinations
from pdlogit.matrix.data import Data
from pdlogit.matrix.rows import Rows
from pdlogit.messages import counted, listed, shown
from pdlogit.model.model import FITTED, Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.runtime.parts import Parts

FOLDS = 10
MAX_FOLDS = 10_000
_ROUNDS = 1021  # Before the deck repeats. A prime, so that no cycle in the data keeps step with it.


class Dealt(NamedTuple):
    """The fitted rows of one part. One whose frequency spans folds comes once for each."""

    columns: Columns
    rows: Rows  # Their last column is the fold, from 0.
    positions: Array  # Of those rows in the frame.


@dataclass(frozen=True)
class Folds:
    labels: tuple[Any, ...]
    parts: Parts[Dealt]
    size: int

    @cached_property
    def data(self) -> Data:
        """The rows, with the fold as their last column."""
        size = self.parts.whole("").rows.size if self.parts.in_memory else self.size
        return Data(self.parts.map(lambda dealt: dealt.rows), size)


class _Part(NamedTuple):
    columns: Columns
    rows: Rows

    def labels(self, names: tuple[Any, ...]) -> list[Factor]:
        factors = (self.columns.labels(name) for name in names)
        return [Factor(self.rows.used(factor.codes), factor.levels) for factor in factors]

    def dealt(self, fold: Array) -> Dealt:
        rows = self.rows
        positions = np.arange(rows.size) if rows.index is None else rows.index
        column = np.zeros(self.columns.size, np.int16)
        column[positions] = fold
        marked = Rows.of_arrays(rows.arrays(), rows.size)
        marked.columns, marked.index = [*rows.columns, column], rows.index
        return Dealt(self.columns, marked, positions)


def folds_of(model: Model, frame: ModelFrame, folds: Any) -> Folds:
    """`folds` is a number, a column of labels, or None for as many as will do, up to FOLDS."""
    is_column = folds is not None and not isinstance(folds, Integral)
    names = [*model.recipe.columns("fit"), *model.options.columns]
    frames = frame.source.parts([*names, folds] if is_column else names)
    parts = frames.map(lambda columns: _Part(columns, model.rows(columns, "fit", FITTED)))
    if is_column:
        for sets in model.options.sets:
            _check_whole(parts, sets, folds)
        return _labelled(parts, folds)
    if model.options.cluster or model.options.sets:
        return _by_cluster(model, parts, folds)
    return _by_row(model, parts, folds)


def _count(folds: int | None, available: int, noun: str) -> int:
    count = min(FOLDS, available) if folds is None else int(folds)
    if not 2 <= count <= min(available, MAX_FOLDS):
        raise GlmError(
            f"{counted(available, noun)} cannot make {counted(count, 'fold')}. Give folds= a "
            f"number from 2 to that of the {noun}s, at most {MAX_FOLDS:,}, or a column of labels."
        )
    return count


def is_discrete(model: Model) -> bool:
    return model.response.kind in ("binary", "outcomes")


class _Deck:
    """The folds of `size` cards. The last cards, too few for a round, go in turn from `first`."""

    def __init__(self, count: int, size: int, first: int = 0) -> None:
        self.count, self.first, self.in_rounds = count, first, size - size % count
        # NumPy promises never to change the stream of RandomState, as it may that of Generator.
        draws = np.random.RandomState(0).random((min(size // count + 1, _ROUNDS), count))
        self.rounds = draws.argsort(axis=1).astype(np.int16)

    def folds(self, start: int, stop: int) -> Array:
        cards = np.arange(start, stop)
        folds = self.rounds.take(cards % self.rounds.size)
        last = slice(max(self.in_rounds - start, 0), None)
        folds[last] = (cards[last] + self.first) % self.count
        return np.asarray(folds)

    def received(self, fold: int, cards: Array) -> Array:
        """How many of the first so many `cards` go to `fold`."""
        rounds, rest = np.divmod(cards, self.count)
        turns = (self.rounds == fold).argmax(axis=1)[rounds % len(self.rounds)]
        turns[cards >= self.in_rounds] = (fold - self.first) % self.count
        return np.asarray(rounds + (turns < rest))


def _by_row(model: Model, parts: Parts[_Part], folds: int | None) -> Folds:
    """Each outcome has a deck of its own. A frequency takes the cards of repeated rows."""
    outcomes = len(model.response.labels) if is_discrete(model) else 1

    def members(rows: Rows) -> list[Array]:
        if outcomes == 1:
            return [np.arange(rows.size)]
        y = rows.used(rows.y)
        return [np.flatnonzero(y == outcome) for outcome in range(outcomes)]

    def census(part: _Part) -> tuple[Array, int]:
        count = _frequencies(part.rows)
        cards = [len(at) if count is None else count[at].sum() for at in members(part.rows)]
        return np.array([cards]), part.rows.size

    cards, size = parts.reduce(census, lambda a, b: (np.vstack([a[0], b[0]]), a[1] + b[1]))
    totals = cards.sum(axis=0).tolist()
    count = _count(folds, sum(totals), "row")
    decks = [_Deck(count, total, sum(totals[:at])) for at, total in enumerate(totals)]

    def deal(pair: tuple[_Part, list[int]]) -> Dealt:
        part, starts = pair
        hands = list(zip(members(part.rows), decks, starts))
        if (frequencies := _frequencies(part.rows)) is not None:
            return _shared_out(part, frequencies, hands)
        fold = np.empty(part.rows.size, np.int16)
        for at, deck, start in hands:
            fold[at] = deck.folds(start, start + len(at))
        return part.dealt(fold)

    before = (cards.cumsum(axis=0) - cards).tolist()
    return Folds(tuple(range(1, count + 1)), parts.paired(before).map(deal), size)


def _frequencies(rows: Rows) -> Array | None:
    return None if rows.count is None else np.rint(rows.used(rows.count)).astype(np.int64)


def _shared_out(part: _Part, frequencies: Array, hands: list[tuple[Array, _Deck, int]]) -> Dealt:
    """Held out whole, a cell of a table would leave only its opposite to be predicted from."""
    pieces = []
    for at, deck, start in hands:
        ends = start + np.append(0, np.cumsum(frequencies[at]))
        for fold in range(deck.count):
            shares = np.diff(deck.received(fold, ends))
            some = np.flatnonzero(shares)
            pieces.append(np.stack([at[some], np.full(len(some), fold), shares[some]]))
    chosen, folds, shares = np.hstack(pieces)
    rows = part.rows.take(chosen)
    rows.columns, rows.count = [*rows.columns, folds.astype(np.int16)], shares.astype(np.float64)
    return Dealt(part.columns, rows, chosen if part.rows.index is None else part.rows.index[chosen])


def _by_cluster(model: Model, parts: Parts[_Part], folds: int | None) -> Folds:
    """Clusters are dealt in the order of their share of events, and then of their size."""
    options = model.options
    within = () if options.strata is None else (options.strata,)
    kinds = [(*within, name) for name in options.units if name not in within]

    def tally(names: tuple[Any, ...], part: _Part) -> Tally:
        rows, weight = part.rows, part.rows.used(part.rows.count)
        events = rows.used(rows.y) * (1.0 if weight is None else weight) * is_discrete(model)
        return Tally.of(part.labels(names), [None, weight, events], rows.size)

    tallies = dict(zip(kinds, parts.reduce(lambda part: [tally(kind, part) for kind in kinds])))
    names = min(kinds, key=lambda kind: tallies[kind].sums.shape[1])  # It holds any nested in it.
    rows, sizes, events = tallies[names].sums
    count = _count(folds, len(sizes), "cluster")
    fold = np.empty(len(sizes), np.int16)
    fold[np.lexsort([-sizes, -events / sizes])] = _Deck(count, len(sizes)).folds(0, len(sizes))
    lookup = dict(zip(_keys(tallies[names].factors), fold.tolist()))
    dealt = parts.map(partial(_looked_up, names, lookup))
    return Folds(tuple(range(1, count + 1)), dealt, int(rows.sum()))


def _check_whole(parts: Parts[_Part], sets: Any, folds: Any) -> None:
    pairs = parts.reduce(lambda part: Tally.of(part.labels((sets, folds)), [None], part.rows.size))
    if split := np.count_nonzero(pairs.factors[0].counts() > 1):
        raise GlmError(
            f"The folds {shown(folds)} split {counted(split, 'set')} of {shown(sets)}, whose rows "
            "are predicted together. Give each set one fold, or give folds= a number."
        )


def _labelled(parts: Parts[_Part], name: Any) -> Folds:
    def tally(part: _Part) -> tuple[Tally, int]:
        return Tally.of(part.labels((name,)), [None], part.rows.size), part.rows.size

    found, size = parts.reduce(tally)
    if gaps := size - found.sums.sum():
        raise GlmError(
            f"The folds {shown(name)} are missing in {counted(gaps, 'row')}. Give each row a fold."
        )
    keys = _keys(found.factors)
    labels = tuple(label for (label,) in keys)
    if not 2 <= len(labels) <= MAX_FOLDS:
        raise GlmError(
            f"{shown(name)} makes {counted(len(labels), 'fold')} ({listed(labels, 3)}). "
            f"Give a column with 2 to {MAX_FOLDS:,} labels, or a number."
        )
    lookup = {key: fold for fold, key in enumerate(keys)}
    return Folds(labels, parts.map(partial(_looked_up, (name,), lookup)), size)


def _keys(factors: list[Factor]) -> list[tuple[Any, ...]]:
    return list(
        zip(*([factor.levels[code] for code in factor.codes.tolist()] for factor in factors))
    )


def _looked_up(names: tuple[Any, ...], lookup: dict[tuple[Any, ...], int], part: _Part) -> Dealt:
    codes, found = combinations(part.labels(names), part.rows.size)
    return part.dealt(np.array([lookup[key] for key in _keys(found)], np.int16)[codes])
