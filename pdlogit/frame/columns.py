"""A frame's columns by name, each read at most once."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame import reading
from pdlogit.frame.factor import Factor, Values, is_missing
from pdlogit.messages import shown, suggestion
from pdlogit.runtime import thresholds
from pdlogit.runtime.threads import parallel_map


def check_names(available: pd.Index, names: Iterable[Any]) -> None:
    """Refuse a name that does not pick exactly one column."""
    for name in names:
        if not isinstance(name, Hashable):
            raise GlmError(
                f"A column name is needed, not a {type(name).__name__}. "
                "Add the values to the frame with assign(), and give their name."
            )
        if name not in available:
            raise GlmError(f"There is no column {shown(name)}. {suggestion(name, available)}")
        if not isinstance(available.get_loc(name), int):
            raise GlmError(f"Several columns are named {shown(name)}. Rename all but one.")


def name_list(names: Any) -> list[Any]:
    """One name, several or none, as a list."""
    if pd.api.types.is_list_like(names) and not isinstance(names, pd.Series):
        return list(names)
    return [] if names is None else [names]


class Columns:
    """The columns of a frame, each read at most once."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.size = frame, len(frame)
        self._series: dict[Any, pd.Series] = {}
        self._read: dict[Any, Values] = {}
        self._labels: dict[Any, Factor] = {}
        self._gaps: dict[Any, Array] = {}

    def __getitem__(self, name: Any) -> Values:
        if name not in self._read:
            self._read[name] = self._fetch(name)
        return self._read[name]

    def _fetch(self, name: Any) -> Values:
        return reading.read(self.series(name))

    def series(self, name: Any) -> pd.Series:
        """Names are checked where they come in, by `check_names`."""
        if name not in self._series:
            self._series[name] = self.frame[name]
        return self._series[name]

    def load(self, names: Iterable[Any]) -> None:
        """Read several columns at once, on threads if they are text."""
        if self.size >= thresholds.THREADED_TEXT_ROWS:
            series = {name: self.series(name) for name in names if name not in self._read}
            text = sum(column.dtype.kind in "OU" for column in series.values())
            self._read.update(
                zip(series, parallel_map(reading.read, list(series.values()), text > 1))
            )

    def labels(self, name: Any) -> Factor:
        """A column as labels, whatever it holds."""
        if name not in self._labels:
            series = self.series(name)
            is_factor = series.dtype.kind not in "iufmM" and isinstance(self[name], Factor)
            self._labels[name] = (
                reading.as_factor(self[name]) if is_factor else reading.factorize(series)
            )
        return self._labels[name]

    def gaps(self, name: Any) -> Array:
        """For each row, whether the column's value is missing. Any column has an answer."""
        if name not in self._gaps:
            known = self._read.get(name, self._labels.get(name))
            self._gaps[name] = (
                reading.gaps(self.series(name)) if known is None else is_missing(known)
            )
        return self._gaps[name]

    def changed(self, values: dict[Any, Values]) -> Columns:
        """These columns with some replaced, as for a counterfactual."""
        view = Subset(self, None)
        view._read.update(values)
        return view

    def fixed(self, values: dict[Any, Any]) -> Columns:
        """These columns with one value in every row of some."""
        view, same = Subset(self, None), np.zeros(self.size, np.int8)
        for name, value in values.items():
            view._labels[name] = view._read[name] = Factor(same, (value,), "declared")
            if not isinstance(value, str) and not isinstance(self[name], Factor):
                number: Any = (
                    value if isinstance(value, float) else reading.read(pd.Series([value]))
                )
                view._read[name] = np.full(self.size, number, np.float64)
        return view

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_series": {}, "_read": {}, "_labels": {}, "_gaps": {}}


class Subset(Columns):
    """Some rows of other columns. Nothing is read twice, and pandas is not involved."""

    def __init__(self, parent: Columns, positions: Array | None) -> None:
        self.parent, self.positions, self.frame = parent, positions, parent.frame
        self.size = parent.size if positions is None else len(positions)
        self._read, self._labels = {}, {}

    def _take(self, values: Any) -> Any:
        if self.positions is None:
            return values
        if isinstance(values, Factor):
            return Factor(
                values.codes[self.positions], values.levels, values.origin, values.is_ordered
            )
        return values[self.positions]

    def _fetch(self, name: Any) -> Values:
        values: Values = self._take(self.parent[name])
        return values

    def series(self, name: Any) -> pd.Series:
        series = self.parent.series(name)
        return series if self.positions is None else series.iloc[self.positions]

    def labels(self, name: Any) -> Factor:
        factor: Factor = self._labels.get(name) or self._take(self.parent.labels(name))
        return factor

    def gaps(self, name: Any) -> Array:
        gaps: Array = self._take(self.parent.gaps(name))
        return gaps

    def load(self, names: Iterable[Any]) -> None:
        self.parent.load(names)
