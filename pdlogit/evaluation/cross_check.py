"""Observed and fitted means side by side, within levels or bins of any columns."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array, Table
from pdlogit.errors import GlmError
from pdlogit.evaluation.classification import bins_of, quantile_edges
from pdlogit.evaluation.scores import Scores, score_rows
from pdlogit.frame.columns import Columns
from pdlogit.frame.crosstab import as_counts
from pdlogit.frame.factor import Factor
from pdlogit.frame.reading import zone_of
from pdlogit.frame.source import Source
from pdlogit.frame.tally import Tally
from pdlogit.messages import listed
from pdlogit.prediction.rows import rows_of
from pdlogit.results.result import Result
from pdlogit.runtime.parts import Parts

BINS = 10  # A number with no more values than this is taken value by value.
_MEASURES = ("n", "observed", "fitted", "difference")

_Part = tuple[Columns, Any, Scores]  # The frame, the positions of its scored rows, their scores.


def cross_check(result: Result, given: Source | None, unseen: str, names: tuple[Any, ...]) -> Table:
    if len(set(map(repr, names))) < len(names) or any(
        n in (*_MEASURES, "outcome") for n in map(str, names)
    ):
        raise GlmError(f"cross_check takes distinct columns not named {listed(_MEASURES)}. Rename.")
    source, outcomes = result.source(given, "cross_check"), result.model.response.labels
    several = result.model.response.kind == "outcomes"
    needed = result.observed_columns(source) if given else result.model.recipe.columns("fit")
    frames = source.parts([*names, *needed])
    scorer = result if frames.in_memory else result.without_rows()

    def score(columns: Columns) -> _Part:
        rows = rows_of(scorer, columns, "evaluate", unseen if given else None)
        scores, known = score_rows(scorer, rows)
        positions = slice(None) if rows.index is None else rows.index
        if not known.all():
            positions = np.arange(columns.size)[positions][known]
        return columns, positions, scores.where(known)

    parts = frames.map(score)
    # A number that the model takes as labels is checked as labels.
    as_labels = {v.expression.names[0] for v in result.model.variables if v.is_column_of_labels}
    edges = {name: None if name in as_labels else _edges(parts, name) for name in names}

    def count(part: _Part) -> Tally:
        columns, positions, scores = part
        keys = [_key(columns, name, positions, edges[name]) for name in names]
        observed = scores.y == np.arange(len(outcomes))[:, None] if several else scores.y[None]
        amounts = [*scores.weighted(observed), *scores.weighted(np.atleast_2d(scores.p))]
        return Tally.of(keys, [scores.w, *amounts], len(scores.y))

    tally = parts.reduce(count)
    total, repeats = tally.sums[0], len(outcomes) if several else 1
    observed, fitted = (tally.sums[1:] / total).reshape(2, -1)
    table: Table = {"outcome": [label for label in outcomes for _ in total]} if several else {}
    for name, key in zip(names, tally.factors):
        table[name] = [key.levels[code] for code in key.codes.tolist()] * repeats
    return table | dict(
        zip(_MEASURES, (np.tile(as_counts(total), repeats), observed, fitted, observed - fitted))
    )


def _edges(parts: Parts[_Part], name: Any) -> Array | None:
    """The edges of a number's quantile bins, or None if the column is to be taken as labels."""

    def values(part: _Part) -> tuple[Array, Array | None]:
        columns, positions, scores = part
        column = columns[name]
        x = (
            np.full(len(scores.y), np.nan)
            if isinstance(column, Factor)
            else column[positions].astype(float)
        )
        known = np.isfinite(x)
        return x[known], None if scores.repeats is None else scores.repeats[known]

    if parts.in_memory and isinstance(parts.whole("")[0][name], Factor):
        return None
    numbers = parts.map(values)

    def few(part: tuple[Array, Array | None]) -> set[float]:
        first = set(part[0][:1000].tolist())
        return first if len(first) > BINS else set(pd.unique(part[0])[: BINS + 1].tolist())

    distinct: set[float] = numbers.reduce(few, lambda a, b: a if len(a) > BINS else a | b)
    if len(distinct) <= BINS:
        return None
    return quantile_edges(numbers, BINS)


def _key(columns: Columns, name: Any, positions: Any, edges: Array | None) -> Factor:
    if edges is None:
        factor = columns.labels(name)
        return Factor(factor.codes[positions], factor.levels)
    x: Any = columns[name]
    x, dtype = x[positions], columns.series(name).dtype
    ends: Any = edges.tolist()
    if dtype.kind in "mM":
        ends = pd.to_timedelta(edges, "D").round("s") + (
            pd.Timestamp(0) if dtype.kind == "M" else pd.Timedelta(0)
        )
        ends = (
            ends if (zone := zone_of(dtype)) is None else ends.tz_localize("UTC").tz_convert(zone)
        )
    else:  # As few digits as keep the ends apart.
        shortened = ([float(f"{end:.{digits}g}") for end in ends] for digits in range(4, 18))
        ends = next(short for short in shortened if len(set(short)) == len(set(ends)))
    labels = tuple(
        pd.Interval(a, b, "right" if k else "both") for k, (a, b) in enumerate(pairwise(ends))
    )
    return Factor(np.where(np.isfinite(x), bins_of(edges, x), -1), labels)
