"""The verbs that prepare and describe a frame."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError, warn
from pdlogit.frame.columns import Columns, check_names, name_list
from pdlogit.frame.factor import Factor, is_missing, with_first
from pdlogit.frame.labels import measurements, spells_numbers
from pdlogit.frame.source import Source
from pdlogit.frame.tally import Tally
from pdlogit.messages import listed, shown, suggestion
from pdlogit.runtime import thresholds
from pdlogit.runtime.threads import parallel_map

_PREVIEW = 5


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
    if not isinstance(ref, Mapping | None):
        raise GlmError("ref maps columns to levels, as in ref={'fuel': 'Regular'}.")
    ref = ref or {}
    named = [] if columns is None else _chosen(source, columns)
    check_names(source.names, ref)
    if columns is not None and (strays := [name for name in ref if name not in named]):
        raise GlmError(f"ref names {listed(strays)}, which columns leaves out. Add it there.")
    dtypes = {} if columns is not None else dict(source.frame.dtypes.items())
    text = [name for name, kind in dtypes.items() if kind.kind in "OU" and kind != "category"]
    names = list(dict.fromkeys([*named, *ref, *text]))
    optional = {name for name in text if name not in ref}

    def survey(part: Columns) -> list[Any]:
        found = parallel_map(
            lambda name: _labels(part, name, name in optional),
            names,
            part.size > thresholds.THREADED_TEXT_ROWS,
        )
        return [
            f and Tally([Factor(np.arange(len(f.levels)), f.levels)], f.counts()[None])
            for f in found
        ]

    dtype_of = {}
    for name, tally in zip(names, source.parts(names, read=False).reduce(survey) if names else []):
        if tally is None:
            continue
        levels = [tally.factors[0].levels[code] for code in tally.factors[0].codes.tolist()]
        if name in optional and spells_numbers(levels, tally.sums[0]):
            continue
        for notice in measurements(name, levels) if name in optional else ():
            warn(notice)
        if name in ref:
            if ref[name] not in levels:
                hint = suggestion(ref[name], levels)
                raise GlmError(f"Column {shown(name)} has no level {shown(ref[name])}. {hint}")
            levels = with_first(levels, ref[name])
        ordered = getattr(source.frame.dtypes[name], "ordered", False)
        dtype_of[name] = (
            tuple(levels),
            pd.CategoricalDtype(pd.Index(levels, tupleize_cols=False), ordered),
        )

    def convert(part: Columns) -> pd.DataFrame:
        frame = Source(part).snapshot().frame
        for name, (levels, dtype) in dtype_of.items():
            codes = part.labels(name).recoded(levels).codes
            frame[name] = pd.Categorical.from_codes(codes.copy(), dtype=dtype, validate=False)
        return frame

    return source.transform(convert, None)


def _labels(part: Columns, name: Any, only_text: bool) -> Factor | None:
    if only_text and part.series(name).dtype == object:
        if pd.api.types.infer_dtype(part.series(name)) not in ("string", "mixed", "mixed-integer"):
            return None
        if not any(isinstance(value, str) for value in part.series(name)):
            return None
    factor = part.labels(name)
    return None if only_text and not any(isinstance(v, str) for v in factor.levels) else factor


def structure(source: Source) -> dict[str, Any]:
    names = _chosen(source, None)

    def describe(part: Columns) -> list[tuple[int, set[Any] | None, list[Any]]]:
        def column(series: pd.Series) -> tuple[int, set[Any] | None, list[Any]]:
            head = series.iloc[:_PREVIEW].tolist()
            try:
                values = part[series.name] if series.dtype.kind in "OUb" else None
            except GlmError:  # Containers have no levels.
                values = None
            if isinstance(values, Factor):
                return int(is_missing(values).sum()), set(values.used()), head
            return int(part.gaps(series.name).sum()), None, head

        return list(
            parallel_map(
                column,
                [part.series(name) for name in names],
                part.size > thresholds.THREADED_TEXT_ROWS,
            )
        )

    def combine(left: Any, right: Any) -> Any:
        return [
            (
                a[0] + b[0],
                (a[1] or b[1]) and (a[1] or set()) | (b[1] or set()),
                (a[2] + b[2])[:_PREVIEW],
            )
            for a, b in zip(left, right)
        ]

    found = source.parts(names, read=False).reduce(describe, combine)
    return {
        "column": names,
        "dtype": [str(dtype) for dtype in source.frame.dtypes],
        "n_missing": np.array([gaps for gaps, _, _ in found], np.int64),
        "n_levels": pd.array(
            [None if levels is None else len(levels) for _, levels, _ in found], "Int64"
        ),
        "preview": [", ".join(str(value)[:30] for value in head) for _, _, head in found],
    }
