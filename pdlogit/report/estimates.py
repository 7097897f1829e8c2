"""Fits and tables of effects in one shape: series of estimates, each a column or a colour."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.distributions import exponentiated, wald_columns
from pdlogit.errors import GlmError
from pdlogit.formula.terms import spelt
from pdlogit.inference.margins import SLOPE
from pdlogit.messages import shown
from pdlogit.report.metadata import CONTRAST, Metadata, on_link_scale
from pdlogit.report.rows import Row, coefficient_rows
from pdlogit.results.collection import Collection
from pdlogit.results.result import Result

TEST_COLUMNS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")

#: What sets a series apart from the others of its fit, such as its group and outcome, by column.
Key = dict[Any, Any]


@dataclass(frozen=True, eq=False)
class Estimates:
    key: Key
    rows: list[Row]
    #: Test columns. A fit also has `term`, `is_aliased` and `is_slope`, and a screen `nobs`.
    columns: dict[str, Array]
    metadata: Metadata
    result: Result | None = None  # A table has none.

    def where(self, kept: Array) -> Estimates:
        rows = [self.rows[place] for place in np.flatnonzero(kept)]
        return replace(self, rows=rows, columns={n: c[kept] for n, c in self.columns.items()})

    def slopes(self) -> Estimates:
        return self.where(np.array([not row.is_constant for row in self.rows], bool))

    def exponentiated(self) -> Estimates:
        ratios = exponentiated(dict.fromkeys(TEST_COLUMNS, np.nan) | self.columns)
        columns = {name: ratios[name] for name in self.columns}
        rows = list(map(_as_ratio, self.rows)) if self.metadata.quantity == CONTRAST else self.rows
        return replace(self, rows=rows, columns=columns, metadata=self.metadata.exponentiated())

    def lines(self) -> list[Row]:
        """Its rows, with each reference before the first level that is set against it."""
        return [line for row in self.rows for line in (*row.reference_rows, row)]

    def references(self) -> set[Any]:
        return {line.identity for row in self.rows for line in row.reference_rows}

    def why_missing(self, place: int) -> str:
        """Of an estimate that is NaN."""
        is_aliased = "is_aliased" in self.columns and self.columns["is_aliased"][place]
        return "aliased" if is_aliased else "not determined"


def _as_ratio(pair: Row) -> Row:
    """The contrast "b - a" becomes "b / a", unless dashes in the levels hide which is the minus."""
    sides = pair.levels[0].split(" - ")
    return pair._replace(levels=(" / ".join(sides),)) if len(sides) == 2 else pair


def group_key(results: Collection, group: int) -> Key:
    groups = results.groups
    return {} if groups is None else dict(zip(groups.names, groups.key(group)))


def of_fit(results: Collection, conf_level: float) -> list[Estimates]:
    """A series for each group and outcome."""
    found = []
    for group, result in results.fitted.items():
        estimate, keys = result.estimate, result.labels.keys
        columns = wald_columns(
            estimate.reported, result.std_errors, result.uncertainty.df, conf_level
        )
        columns |= {"term": np.array(keys["term"], object), "is_aliased": estimate.aliased}
        columns["is_slope"] = result.labels.is_slope
        metadata = replace(on_link_scale(result, conf_level), nobs=result.nobs)
        key = group_key(results, group)
        whole = Estimates(key, coefficient_rows(result), columns, metadata, result)
        found += _split(whole, {name: keys[name] for name in keys if name != "term"})
    return found


def of_table(frame: pd.DataFrame, heading: Hashable, known: Mapping[str, Row]) -> list[Estimates]:
    """A series for each combination of the key columns that do not name the rows.

    `known` are the coefficients of the fits beside it, for a table that has no metadata of its own.
    """
    metadata = Metadata.of(frame)
    if "odds_ratio" in frame and "estimate" not in frame:
        frame = frame.rename(columns={"odds_ratio": "estimate"})
        metadata = replace(metadata, quantity="Odds ratio", is_ratio=True)
    if metadata.is_known and frame.columns[:1].tolist() == ["estimate"]:  # As from margins().
        frame = frame.assign(term="All rows")[["term", *frame.columns]]
    names = list(frame.columns)
    keys = names[: names.index("estimate")] if "estimate" in names else []
    numbers = [name for name in (*TEST_COLUMNS, "nobs") if name in names]
    is_numeric = all(pd.api.types.is_numeric_dtype(frame[name]) for name in numbers)
    if not keys or frame.empty or not frame.columns.is_unique or not is_numeric:
        raise GlmError(
            f"The table {shown(heading)} needs rows, a column that names them, and then numbers "
            "under 'estimate'. Give a fit, or a table such as marginal_effects() or screen()."
        )
    naming = [name for name in keys if name in ("term", "contrast")] or keys[-1:]
    if frame.duplicated(keys).any():
        raise GlmError(f"The table {shown(heading)} has several rows for one term. Keep one.")
    rows = _table_rows(frame, naming, metadata, {**known, **metadata.coefficients})
    columns = {name: frame[name].to_numpy(float, na_value=np.nan) for name in numbers}
    splitting = {name: frame[name].tolist() for name in keys if name not in naming}
    if set(splitting) - {"outcome"}:  # The fit's count of rows would read as a subgroup's.
        metadata = replace(metadata, nobs=None)
    return _split(Estimates({}, rows, columns, metadata), splitting)


def _table_rows(
    frame: pd.DataFrame, naming: list[Any], metadata: Metadata, coefficients: Mapping[str, Row]
) -> list[Row]:
    texts = [[spelt(value) for value in frame[name].tolist()] for name in naming]
    if naming == ["term"]:
        return [
            coefficients.get(term) or Row((term,), ("",), is_constant=term == "Intercept")
            for term in texts[0]
        ]
    if len(naming) == 1:
        return [Row((str(naming[0]),), (level,)) for level in texts[0]]
    contrasts = metadata.contrasts()
    return [
        contrasts.get((term, contrast)) or Row((term,), ("" if contrast == SLOPE else contrast,))
        for term, contrast in zip(*texts[:: 1 if naming[0] == "term" else -1])
    ]


def _split(whole: Estimates, keys: dict[Any, list[Any]]) -> list[Estimates]:
    if not keys:
        return [whole]
    places: dict[tuple[Any, ...], int] = {}
    # NaN is not equal to itself, and would make a series of every row.
    labels = ([None if pd.isna(value) is True else value for value in v] for v in keys.values())
    codes = np.array([places.setdefault(key, len(places)) for key in zip(*labels)])
    return [
        replace(whole.where(codes == code), key=whole.key | dict(zip(keys, key)))
        for key, code in places.items()
    ]
