"""A frame's columns by name, each read at most once."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame import reading
from pdlogit.frame.factor import Factor, Values, is_missing
from pdlogit.frame.times import TIMELESS, TimeType, time_type_of_dtype, time_type_of_objects
from pdlogit.messages import shown, suggestion
from pdlogit.runtime import thresholds
from pdlogit.runtime.threads import parallel_map

#: From so many columns, of up to so many rows, copying them all beats making a Series of each.
_WIDE, _SHORT = 100, 2_000


def check_names(available: Any, names: Iterable[Any]) -> None:
    """Refuse a name that does not pick exactly one column of an Index, or of a dict's keys."""
    may_repeat = not getattr(available, "is_unique", True) or getattr(available, "nlevels", 1) > 1
    for name in names:
        if type(name) is not str and not isinstance(name, Hashable):
            raise GlmError(
                f"A column name is needed, not a {type(name).__name__}. "
                "Add the values to the frame with assign(), and give their name."
            )
        if name not in available:
            raise GlmError(f"There is no column {shown(name)}. {suggestion(name, available)}")
        if may_repeat and not isinstance(available.get_loc(name), int):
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
        self._floats: set[Any] = set()  # Those that were read in one piece.

    @property
    def names(self) -> Collection[Any]:
        return self.frame.columns

    @property
    def index(self) -> pd.Index:
        """The rows' labels, as an object that a result may keep."""
        return self.frame.index.view()

    def __contains__(self, name: Hashable) -> bool:
        return name in self.names

    def __getitem__(self, name: Hashable) -> Values:
        if name not in self._read:
            self._read[name] = self._fetch(name)
        return self._read[name]

    def _fetch(self, name: Hashable) -> Values:
        return reading.read(self.series(name))

    def series(self, name: Hashable) -> pd.Series:
        """Names are checked where they come in, by `check_names`."""
        if name not in self._series:
            self._series[name] = self.frame[name]
        return self._series[name]

    def load(self, names: Collection[Any]) -> None:
        """Read several columns at once: on threads if they are text, in one piece if short."""
        if len(names) >= _WIDE and self.size <= _SHORT and self.frame.columns.is_unique:
            self._load_floats({name for name in names if name not in self._read})
        if self.size >= thresholds.THREADED_TEXT_ROWS:
            series = {name: self.series(name) for name in names if name not in self._read}
            text = sum(column.dtype.kind in "OU" for column in series.values())
            self._read.update(
                zip(series, parallel_map(reading.read, list(series.values()), text > 1))
            )

    def _load_floats(self, wanted: set[Any]) -> None:
        if wanted:
            names, are_floats = self.frame.columns.tolist(), self.frame.dtypes == np.dtype(float)
            places = [at for at in np.flatnonzero(are_floats).tolist() if names[at] in wanted]
            values = np.ascontiguousarray(self.frame.iloc[:, places].to_numpy().T)
            self._floats.update(found := [names[at] for at in places])
            self._read.update(zip(found, values))

    def labels(self, name: Hashable) -> Factor:
        """A column as labels, whatever it holds."""
        if name not in self._labels:
            self._labels[name] = self._fetch_labels(name)
        return self._labels[name]

    def _fetch_labels(self, name: Hashable) -> Factor:
        series = self.series(name)
        if series.dtype.kind not in "iufmM" and isinstance(values := self[name], Factor):
            return values
        return reading.factorize(series)

    def time_type(self, name: Hashable) -> TimeType | None:
        """Whether a column holds dates, spans or neither. None if it is objects, all missing."""
        if name in self._floats:
            return TIMELESS
        dtype = (series := self.series(name)).dtype
        if isinstance(dtype, np.dtypes.ObjectDType):
            return time_type_of_objects(series.values)
        return time_type_of_dtype(dtype)

    def gaps(self, name: Hashable) -> Array:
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
                number = reading.read_list([value], name)
                number = number.as_numbers() if isinstance(number, Factor) else number
                view._read[name] = np.full(self.size, number, np.float64)
        return view

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_series": {}, "_read": {}, "_labels": {}, "_gaps": {}}


class Subset(Columns):
    """Some rows of other columns. Nothing is read twice, and pandas is not involved."""

    def __init__(self, parent: Columns, positions: Array | None) -> None:
        self.parent, self.positions = parent, positions
        self.size = parent.size if positions is None else len(positions)
        self._read, self._labels = {}, {}

    @property
    def names(self) -> Collection[Any]:
        return self.parent.names

    @property
    def index(self) -> pd.Index:
        return self.parent.index if self.positions is None else self.parent.index[self.positions]

    @property
    def frame(self) -> pd.DataFrame:  # type: ignore[override]
        return self.parent.frame

    def time_type(self, name: Hashable) -> TimeType | None:
        return self.parent.time_type(name)

    def _take(self, values: Any) -> Any:
        if self.positions is None:
            return values
        if isinstance(values, Factor):
            return values.with_codes(values.codes[self.positions])
        return values[self.positions]

    def _fetch(self, name: Hashable) -> Values:
        values: Values = self._take(self.parent[name])
        return values

    def series(self, name: Hashable) -> pd.Series:
        series = self.parent.series(name)
        return series if self.positions is None else series.iloc[self.positions]

    def labels(self, name: Hashable) -> Factor:
        factor: Factor = self._labels.get(name) or self._take(self.parent.labels(name))
        return factor

    def gaps(self, name: Hashable) -> Array:
        gaps: Array = self._take(self.parent.gaps(name))
        return gaps

    def load(self, names: Collection[Any]) -> None:
        self.parent.load(names)
