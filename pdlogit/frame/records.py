"""New rows in plain Python: a dict of values or of lists, a list of dicts, or a frame's row."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame import reading
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Factor, Values, is_missing
from pdlogit.frame.times import TimeType, time_type_of_objects
from pdlogit.messages import shown

_SINGLE = {*reading.PLAIN_NUMBERS, str, bool}
_SEQUENCES = (list, tuple, range)


class Records(Columns):
    """Columns as lists. pandas takes longer to build one row than a model takes to score it."""

    def __init__(
        self, lists: dict[Any, Sequence[Any]], size: int, index: pd.Index | None = None
    ) -> None:
        self.lists, self.size, self._index = lists, size, index
        self._series, self._read, self._labels, self._gaps = {}, {}, {}, {}

    @property
    def names(self) -> Collection[Any]:
        return self.lists.keys()

    @property
    def index(self) -> pd.Index:
        return (_positions(self.size) if self._index is None else self._index).view()

    @cached_property
    def frame(self) -> pd.DataFrame:  # type: ignore[override]
        return pd.DataFrame(self.lists, self.index)

    def _fetch(self, name: Hashable) -> Values:
        return reading.read_list(self.lists[name], name)

    def _fetch_labels(self, name: Hashable) -> Factor:
        return reading.factorize_list(self.lists[name], name)

    def gaps(self, name: Hashable) -> Array:
        return is_missing(self[name])

    def time_type(self, name: Hashable) -> TimeType | None:
        return time_type_of_objects(self.lists[name])

    def load(self, names: Collection[Any]) -> None:
        """Threads would not hasten Python's own objects."""


_ONE_ROW = pd.RangeIndex(1)


def _positions(size: int) -> pd.Index:
    return _ONE_ROW if size == 1 else pd.RangeIndex(size)


def of_dict(data: Mapping[Any, Any]) -> Columns:
    """Single values make one row. Beside columns they repeat, as they do in a DataFrame."""
    if set(map(type, data.values())) <= _SINGLE:
        return Records({name: [value] for name, value in data.items()}, 1)
    if all(isinstance(value, Mapping) for value in data.values()):  # As `to_dict()` gives.
        return Columns(pd.DataFrame(data))
    columns = {name: value for name, value in data.items() if _is_column(value)}
    first = next(iter(columns), None)
    size = len(columns[first]) if columns else 1
    for name, column in columns.items():
        if len(column) != size:
            raise GlmError(
                f"The columns of data differ in length: {shown(first)} has {size:,} values, and "
                f"{shown(name)} has {len(column):,}. Give each a value for every row."
            )
    filled = {name: columns.get(name, [value] * size) for name, value in data.items()}
    if all(isinstance(column, _SEQUENCES) for column in columns.values()):
        return Records(filled, size)
    indexes = [column.index for column in columns.values() if isinstance(column, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise GlmError("The Series in data have different indexes. Join them in a DataFrame.")
    try:
        return Columns(pd.DataFrame(filled))
    except ValueError as error:
        raise GlmError(f"data makes no DataFrame ({error}). Give flat columns.") from error


def _is_column(value: Any) -> bool:
    return isinstance(value, _SEQUENCES) or bool(getattr(value, "shape", ()))


def of_dicts(rows: Sequence[Any]) -> Columns:
    """A key that only some rows have is a gap in the others."""
    for kind in set(map(type, rows)):
        if not issubclass(kind, Mapping):
            raise GlmError(
                f"A list of rows holds a dict for each, not a {kind.__name__}. Name the values, "
                "as in [{'x': 1}, {'x': 2}] or {'x': [1, 2]}."
            )
    if not rows:
        raise GlmError("data is an empty list, so it names no column. Give at least one row.")
    names = dict.fromkeys(chain.from_iterable(rows))
    return Records({name: [row.get(name) for row in rows] for name in names}, len(rows))


def of_series(series: pd.Series) -> Columns:
    """One row, as `df.iloc[0]` gives, or one column if its labels cannot be columns' names."""
    if isinstance(series.name, str) and series.index.dtype.kind not in "OU":
        return Columns(series.to_frame())
    if not series.index.is_unique:
        raise GlmError("The Series names a column twice. Give one row, or a DataFrame.")
    index = None if series.name is None else pd.Index([series.name])
    return Records({name: [value] for name, value in zip(series.index, series.array)}, 1, index)
