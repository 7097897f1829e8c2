"""Scores summed within units, such as clusters, that may be spread over partitions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.covariance import support
from pdlogit.covariance.scores import Meat, Scores, Totals
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Factor
from pdlogit.frame.labels import check_spellings
from pdlogit.frame.tally import combinations, hashes
from pdlogit.matrix.data import Data
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import FITTED, Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.results.groups import split_rows
from pdlogit.results.result import rows_at_hand
from pdlogit.runtime.parts import Parts, Whole


@dataclass(frozen=True)
class Units:
    """The combinations of the labels in some columns."""

    model: Model
    frame: ModelFrame
    names: tuple[Any, ...]

    def parts(self, reweighted: Reweighting | None = None) -> Parts[tuple[Rows, Array]]:
        """The fitted rows, and a key for each one's unit that is the same in every part."""
        frames = self.frame.source.parts(self.model.recipe.columns("fit"))
        if frames.in_memory and reweighted is None:
            columns = frames.whole("")
            if rows := rows_at_hand(self.frame, columns):
                return Whole((rows, _codes(columns, self.names)))
        keys = _codes if frames.in_memory else _hashes
        return frames.map(partial(_read, self.model, self.names, keys, reweighted))

    def marked(self) -> Data:
        marked = self.parts().map(lambda part: support.marked_by_unit(*part))
        return Data(marked, self.frame.data.size)

    def meat(self, scores: Scores, reweighted: Reweighting | None = None) -> tuple[int, Meat]:
        """The number of units, and the sum of the outer products of their scores."""
        parts = self.parts(reweighted)
        return parts.exchange(partial(_split, scores, parts.buckets), _merged)


#: A factor for each row of a frame, by which its score is multiplied.
Reweighting = Callable[[Columns], Array]


def _labels(columns: Columns, names: tuple[Any, ...]) -> list[Factor]:
    factors = [columns.labels(name) for name in names]
    for name, factor in zip(names, factors):
        if factor.origin != "values":
            check_spellings(name, factor.levels)
    return factors


def _codes(columns: Columns, names: tuple[Any, ...]) -> Array:
    factors = _labels(columns, names)
    return factors[0].codes if len(factors) == 1 else combinations(factors, columns.size)[0]


def _hashes(columns: Columns, names: tuple[Any, ...]) -> Array:
    return hashes(_labels(columns, names))


def _read(
    model: Model,
    names: tuple[Any, ...],
    keys: Callable[[Columns, tuple[Any, ...]], Array],
    reweighted: Reweighting | None,
    columns: Columns,
) -> tuple[Rows, Array]:
    rows = fitted_rows(model, reweighted, columns)
    return rows, rows.used(keys(columns, names))


def fitted_rows(model: Model, reweighted: Reweighting | None, columns: Columns) -> Rows:
    rows = model.rows(columns, "fit", FITTED)
    if reweighted is not None:
        rows.weight = reweighted(columns) * (1 if rows.weight is None else rows.weight)
    return rows


class _Piece(NamedTuple):
    keys: Array
    totals: Totals


def _split(scores: Scores, buckets: int | None, part: tuple[Rows, Array]) -> Iterator[_Piece]:
    """Each bucket's units, with their scores summed over the rows of this part."""
    rows, keys = part
    if buckets is not None:
        bucket = (keys % np.uint64(buckets)).astype(np.intp)
    else:  # In memory the keys are codes, and buckets only bound the size of the totals.
        count = int(keys.max()) + 1
        most = scores.most_units(rows)
        if count <= most:
            totals, seen = scores.totals(rows, keys.astype(np.intp), count), np.bincount(keys) > 0
            local = None if totals.local is None else totals.local[np.flatnonzero(seen)]
            yield _Piece(np.flatnonzero(seen), Totals(totals.whitened[seen], local))
            return
        bucket, buckets = keys.astype(np.intp) // most, ceil(count / most)
    for members in split_rows(bucket, buckets):
        groups, distinct = pd.factorize(keys[members])
        yield _Piece(distinct, scores.totals(rows.only(members), groups, len(distinct)))


def _merged(bucket: int, pieces: list[_Piece]) -> tuple[int, Meat]:
    if len(pieces) == 1:
        return len(pieces[0].keys), pieces[0].totals.meat()
    groups, distinct = pd.factorize(np.concatenate([piece.keys for piece in pieces]))
    entries = np.ones(len(groups)), (groups, np.arange(len(groups)))
    merge = sparse.csr_array(entries, (len(distinct), len(groups)))
    whitened = merge @ np.vstack([piece.totals.whitened for piece in pieces])
    local = [piece.totals.local for piece in pieces if piece.totals.local is not None]
    return len(distinct), Totals(whitened, merge @ sparse.vstack(local) if local else None).meat()
