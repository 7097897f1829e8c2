"""The verbs that prepare and describe a frame."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError, warn
from pdlogit.frame.columns import Columns, check_names, name_list
from pdlogit.frame.factor import Factor, is_missing, with_first
from pdlogit.frame.labels import measurements, spells_numbers
from pdlogit.frame.reading import is_category, plain
from pdlogit.frame.source import Source
from pdlogit.frame.tally import Tally
from pdlogit.messages import listed, shown, suggestion
from pdlogit.runtime import thresholds
from pdlogit.runtime.threads import parallel_map

_PREVIEW = 5  # Values shown of each column.


def _chosen(source: Source, columns: Any) -> list[Any]:
    names = list(source.names) if columns is None else list(dict.fromkeys(name_list(columns)))
    check_names(source.names, names)
    return names


def _gaps_by_column(part: Columns, names: list[Any]) -> list[Array]:
    return list(parallel_map(part.gaps, names, part.size > thresholds.THREADED_TEXT_ROWS))


def complete_cases(source: Source, columns: Any) -> Any:
    names = _chosen(source, columns)

    def complete(part: Columns) -> pd.DataFrame:
        gaps = reduce(np.logical_or, _gaps_by_column(part, names), np.zeros(part.size, bool))
        kept = part.frame.take(np.flatnonzero(~gaps))
        kept.columns = kept.columns.view()
        return kept

    return source.transform(complete, None)


def missing(source: Source, columns: Any) -> dict[str, Any]:
    names = _chosen(source, columns)

    def count(part: Columns) -> tuple[Array, Array, int]:
        gaps = _gaps_by_column(part, names)
        counts = np.array([np.count_nonzero(column) for column in gaps], np.int64)
        alone = sum(column.astype(np.int32) for column, some in zip(gaps, counts) if some) == 1
        only = [some and np.count_nonzero(column & alone) for column, some in zip(gaps, counts)]
        return counts, np.array(only, np.int64), part.size

    counts, only, size = source.parts(names, read=False).reduce(count)
    return {"column": names, "n_missing": counts, "share": counts / max(size, 1), "n_only": only}


def as_factors(source: Source, columns: Any, ref: Any) -> Any:
    by_frequency = isinstance(ref, str) and ref == "commonest"
    if not (by_frequency or isinstance(ref, Mapping | None)):
        raise GlmError("ref is 'commonest', or maps columns to levels, as ref={'fuel': 'Regular'}.")
    ref = {} if by_frequency else ref or {}
    named = [] if columns is None else _chosen(source, columns)
    check_names(source.names, ref)
    if columns is not None and (strays := [name for name in ref if name not in named]):
        raise GlmError(f"ref names {listed(strays)}, which columns leaves out. Add it there.")
    dtypes = {} if columns is not None else dict(source.frame.dtypes.items())
    text = [name for name, kind in dtypes.items() if kind.kind in "OUS" and not is_category(kind)]
    categories = [name for name, kind in dtypes.items() if by_frequency and is_category(kind)]
    optional = {name for name in text if name not in ref}
    dtype_of = {}
    for name, tally in _tallies(source, [*named, *ref, *text, *categories], optional).items():
        (factor,), (counts,) = tally.factors, tally.sums
        levels = [factor.levels[code] for code in factor.codes.tolist()]
        if name in optional and spells_numbers(levels, counts):
            continue
        for notice in measurements(name, levels) if name in optional else ():
            warn(notice)
        if name in ref:
            if (first := plain(ref[name])) not in levels:
                hint = suggestion(first, levels)
                raise GlmError(f"Column {shown(name)} has no level {shown(first)}. {hint}")
            levels = with_first(levels, first)
        elif by_frequency and levels and not factor.is_ordered:
            levels = with_first(levels, levels[counts.argmax()])
        index = pd.Index(levels, tupleize_cols=False)
        dtype_of[name] = tuple(levels), pd.CategoricalDtype(index, factor.is_ordered)

    def convert(part: Columns) -> pd.DataFrame:
        frame = Source(part).snapshot().frame
        for name, (levels, dtype) in dtype_of.items():
            codes = part.labels(name).recoded(levels).codes
            frame[name] = pd.Categorical.from_codes(codes.copy(), dtype=dtype, validate=False)
        return frame

    return source.transform(convert, None)


def _tallies(source: Source, names: list[Any], optional: set[Any]) -> dict[Any, Tally]:
    """The counts of each column's levels. An `optional` one is left out if it holds no text."""
    names = list(dict.fromkeys(names))

    def count(part: Columns, name: Hashable) -> Tally | None:
        if (factor := _labels(part, name, name in optional)) is None:
            return None
        return Tally([factor.with_codes(np.arange(len(factor.levels)))], factor.counts()[None])

    def survey(part: Columns) -> list[Tally | None]:
        is_large = part.size > thresholds.THREADED_TEXT_ROWS
        return list(parallel_map(partial(count, part), names, is_large))

    found = source.parts(names, read=False).reduce(survey) if names else []
    return {name: tally for name, tally in zip(names, found) if tally is not None}


def _labels(part: Columns, name: Hashable, only_text: bool) -> Factor | None:
    if only_text and part.series(name).dtype == object:
        kind = pd.api.types.infer_dtype(part.series(name))
        if kind not in ("string", "bytes", "mixed", "mixed-integer"):
            return None
        if not any(isinstance(value, str | bytes) for value in part.series(name)):
            return None
    factor = part.labels(name)
    return None if only_text and not any(isinstance(v, str) for v in factor.levels) else factor


class _Description(NamedTuple):
    """Of one column, in some of its rows."""

    gaps: int
    levels: set[Any] | None  # None unless it holds labels.
    head: list[Any]

    @classmethod
    def of(cls, part: Columns, name: Hashable) -> _Description:
        series = part.series(name)
        head = series.iloc[:_PREVIEW].tolist()
        try:
            values = part[name] if series.dtype.kind in "OUSb" else None
        except GlmError:  # Containers have no levels.
            values = None
        if isinstance(values, Factor):
            return cls(int(is_missing(values).sum()), set(values.used()), head)
        return cls(int(part.gaps(name).sum()), None, head)

    def joined(self, other: _Description) -> _Description:
        levels = self.levels or other.levels
        if self.levels and other.levels:
            levels = self.levels | other.levels
        return _Description(self.gaps + other.gaps, levels, (self.head + other.head)[:_PREVIEW])


def structure(source: Source) -> dict[str, Any]:
    names = _chosen(source, None)

    def describe(part: Columns) -> list[_Description]:
        is_large = part.size > thresholds.THREADED_TEXT_ROWS
        return list(parallel_map(partial(_Description.of, part), names, is_large))

    parts = source.parts(names, read=False)
    found = parts.reduce(describe, lambda a, b: list(map(_Description.joined, a, b)))
    return {
        "column": names,
        "dtype": [str(dtype) for dtype in source.frame.dtypes],
        "n_missing": np.array([column.gaps for column in found], np.int64),
        "n_levels": pd.array([None if c.levels is None else len(c.levels) for c in found], "Int64"),
        "preview": [", ".join(str(value)[:30] for value in column.head) for column in found],
    }
