"""Observed and fitted means side by side, within levels or bins of any columns."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array, Table
from pdlogit.errors import GlmError
from pdlogit.evaluation.bins import bins_of, quantile_edges
from pdlogit.evaluation.coverage import Coverage
from pdlogit.evaluation.scores import Located, Scoring, has_exposure
from pdlogit.frame.crosstab import as_counts
from pdlogit.frame.factor import Factor
from pdlogit.frame.tally import Tally
from pdlogit.frame.times import zone_of
from pdlogit.messages import listed
from pdlogit.runtime.parts import Parts

BINS = 10  # A number with no more values than this is taken value by value.
_MEASURES = ("n", "observed", "fitted", "difference")


def cross_check(scoring: Scoring, names: tuple[Any, ...]) -> tuple[Table, Coverage]:
    model = scoring.result.model
    taken = [*_MEASURES, "outcome"]
    if has_exposure(model):
        taken.append("exposure")
    if len(set(map(repr, names))) < len(names) or any(n in taken for n in map(str, names)):
        raise GlmError(f"cross_check takes distinct columns not named {listed(taken)}. Rename.")
    parts, outcomes = scoring.located(names), model.response.labels
    several, count_rows = model.response.kind == "outcomes", scoring.coverage_of(names)
    # A number that the model takes as labels is checked as labels.
    as_labels = {v.expression.names[0] for v in model.variables if v.is_column_of_labels}
    edges = {name: None if name in as_labels else _edges(parts, name) for name in names}

    def count(part: Located) -> tuple[Tally, Coverage]:
        keys, scores = [_key(part, name, edges[name]) for name in names], part.scores
        observed = scores.y == np.arange(len(outcomes))[:, None] if several else scores.y[None]
        amounts = [*scores.weighted(observed), *scores.weighted(np.atleast_2d(scores.p))]
        sums = [scores.w, scores.weighted_exposure, *amounts]
        return Tally.of(keys, sums, len(scores.y)), count_rows(part)

    tally, coverage = parts.reduce(count)
    (weight, exposure), repeats = tally.sums[:2], len(outcomes) if several else 1
    observed, fitted = (tally.sums[2:] / exposure).reshape(2, -1)
    table: Table = {"outcome": [label for label in outcomes for _ in weight]} if several else {}
    for name, key in zip(names, tally.factors):
        table[name] = [key.levels[code] for code in key.codes.tolist()] * repeats
    table |= zip(
        _MEASURES, (np.tile(as_counts(weight), repeats), observed, fitted, observed - fitted)
    )
    return table | ({"exposure": exposure} if has_exposure(model) else {}), coverage


def _edges(parts: Parts[Located], name: Any) -> Array | None:
    """The edges of a number's quantile bins, or None if the column is to be taken as labels."""

    def values(part: Located) -> tuple[Array, Array | None]:
        column, scores = part.columns[name], part.scores
        x = (
            np.full(len(scores.y), np.nan)
            if isinstance(column, Factor)
            else part.at_scores(column).astype(float)
        )
        known = np.isfinite(x)
        return x[known], None if scores.repeats is None else scores.repeats[known]

    if parts.in_memory and isinstance(parts.whole("").columns[name], Factor):
        return None
    numbers = parts.map(values)

    def few(part: tuple[Array, Array | None]) -> set[float]:
        first = set(part[0][:1000].tolist())
        return first if len(first) > BINS else set(pd.unique(part[0])[: BINS + 1].tolist())

    distinct: set[float] = numbers.reduce(few, lambda a, b: a if len(a) > BINS else a | b)
    if len(distinct) <= BINS:
        return None
    return quantile_edges(numbers, BINS)


def _key(part: Located, name: Any, edges: Array | None) -> Factor:
    column = part.columns[name]
    if edges is None or isinstance(column, Factor):
        return part.labels(name)
    x, ends = part.at_scores(column), _ends(edges, part.columns.series(name).dtype)
    labels = tuple(
        pd.Interval(a, b, "right" if k else "both") for k, (a, b) in enumerate(pairwise(ends))
    )
    return Factor(np.where(np.isnan(x), -1, bins_of(edges, x)), labels)


def _ends(edges: Array, dtype: Any) -> list[Any]:
    """The edges as a reader wants them: times as times, and numbers short but distinct."""
    if dtype.kind not in "mM":
        ends = edges.tolist()
        shortened = ([float(f"{end:.{digits}g}") for end in ends] for digits in range(4, 18))
        return next(short for short in shortened if len(set(short)) == len(set(ends)))
    spans = pd.to_timedelta(edges, "D").round("s")
    if dtype.kind == "m":
        return spans.tolist()
    moments, zone = spans + pd.Timestamp(0), zone_of(dtype)
    return (moments if zone is None else moments.tz_localize("UTC").tz_convert(zone)).tolist()
