"""A fit's row of scores, for all the rows or for each of some subgroups."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pdlogit.arrays import Array, Table, stacked
from pdlogit.errors import GlmError, NoRowsError
from pdlogit.evaluation import amounts, classification
from pdlogit.evaluation.coverage import Coverage
from pdlogit.evaluation.scores import Located, Scored, Scores, Scoring
from pdlogit.frame.factor import Factor
from pdlogit.frame.tally import Tally, combinations
from pdlogit.messages import listed, shown
from pdlogit.results.groups import split_rows
from pdlogit.results.result import Result
from pdlogit.runtime.parts import Parts, Whole

MAX_SUBGROUPS = 100_000
MAX_PARTITIONED_SUBGROUPS = 200  # Each takes several passes over all the partitions.


def metrics(result: Result, scored: Scored, threshold: float = 0.5) -> Table:
    if scored.kind == "number":
        return amounts.metrics(scored, result.exponential)
    return classification.metrics(scored, threshold)


def metrics_by(
    scoring: Scoring, names: tuple[Any, ...], threshold: float
) -> tuple[Table, Coverage]:
    """The rows are scored together and then split, as one's prediction may depend on another."""
    result, located = scoring.result, scoring.located(names)
    tally = located.reduce(partial(_tally, names))
    scored_rows, lost = tally.sums
    most = MAX_SUBGROUPS if located.in_memory else MAX_PARTITIONED_SUBGROUPS
    if len(lost) > most:
        raise GlmError(
            f"{listed(names)} makes {len(lost):,} groups, and the limit is {most:,}. "
            "Use a coarser column, or cross_check()."
        )
    if not len(kept := np.flatnonzero(scored_rows)):
        raise NoRowsError
    tables = []
    for group, parts in enumerate(_split(located, names, tally.factors)):
        if scored_rows[group]:
            coverage = Coverage(lost=int(lost[group]))
            tables.append(metrics(result, Scored.of(result.model, parts, coverage), threshold))
    if clashes := [name for name in names if name in tables[0]]:
        raise GlmError(f"The by column {shown(clashes[0])} is named like a score. Rename it.")
    keys = {
        name: [key.levels[code] for code in key.codes[kept].tolist()]
        for name, key in zip(names, tally.factors)
    }
    return keys | stacked(tables), located.reduce(scoring.coverage_of(names))


def _tally(names: tuple[Any, ...], part: Located) -> Tally:
    """In each subgroup: the rows that were scored, and those lost."""
    keys = [part.columns.labels(name) for name in names]
    return Tally.of(keys, [part.is_scored, part.is_lost], part.columns.size)


def _split(
    located: Parts[Located], names: tuple[Any, ...], keys: list[Factor]
) -> Iterator[Parts[Scores]]:
    count = len(keys[0].codes)
    if located.in_memory:
        part = located.whole("")
        codes, _ = combinations([part.columns.labels(name) for name in names], part.columns.size)
        return (Whole(part.scores.take(at)) for at in split_rows(part.at_scores(codes), count))

    def members(group: int, part: Located) -> Scores:
        matches: list[Array] = [
            part.labels(name).recoded(key.levels).codes == key.codes[group]
            for name, key in zip(names, keys)
        ]
        return part.scores.where(np.logical_and.reduce(matches))

    return (located.map(partial(members, group)) for group in range(count))
