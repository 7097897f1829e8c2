"""How a pandas column is read: as numbers, or as a factor."""

from __future__ import annotations

import datetime
from collections.abc import Hashable, Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.errors import GlmError, shown, suggestion
from pdlogit.frame.factor import (
    LOGICAL,
    Array,
    Factor,
    Values,
    dictionary_order,
    is_missing,
    recode,
)
from pdlogit.runtime.threads import spread

MANY_ROWS = 20_000  # From here on, threads repay their cost when columns are read.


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
    if isinstance(names, list | tuple | set | pd.Index):
        return list(names)
    return [] if names is None else [names]


class Columns:
    """The columns of a frame, each read at most once."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.size = frame, len(frame)
        self._read: dict[Any, Values] = {}
        self._labels: dict[Any, Factor] = {}
        self._gaps: dict[Any, Array] = {}

    def __getitem__(self, name: Any) -> Values:
        if name not in self._read:
            self._read[name] = self._fetch(name)
        return self._read[name]

    def _fetch(self, name: Any) -> Values:
        return read(self.series(name))

    def series(self, name: Any) -> pd.Series:
        """Names are checked where they come in, by `check_names`."""
        series: pd.Series = self.frame[name]
        return series

    def load(self, names: Iterable[Any]) -> None:
        """Read several columns at once, on threads if they are text."""
        if self.size >= MANY_ROWS:
            series = {name: self.series(name) for name in names if name not in self._read}
            text = sum(column.dtype.kind in "OU" for column in series.values())
            self._read.update(zip(series, spread(read, list(series.values()), text > 1)))

    def labels(self, name: Any) -> Factor:
        """A column as labels, whatever it holds."""
        if name not in self._labels:
            series = self.series(name)
            is_factor = series.dtype.kind not in "iufmM" and isinstance(self[name], Factor)
            self._labels[name] = as_factor(self[name]) if is_factor else _factorize(series)
        return self._labels[name]

    def gaps(self, name: Any) -> Array:
        """For each row, whether the column's value is missing. Any column has an answer."""
        if name not in self._gaps:
            known = self._read.get(name, self._labels.get(name))
            self._gaps[name] = _gaps(self.series(name)) if known is None else is_missing(known)
        return self._gaps[name]

    def changed(self, values: dict[Any, Values]) -> Columns:
        """These columns with some replaced, as for a counterfactual."""
        view = Subset(self, None)
        view._read.update(values)
        view.replaced = tuple(values)
        return view

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_read": {}, "_labels": {}, "_gaps": {}}


class Subset(Columns):
    """Some rows of other columns. Nothing is read twice, and pandas is not involved."""

    def __init__(self, parent: Columns, positions: Array | None) -> None:
        self.parent, self.positions, self.frame = parent, positions, parent.frame
        self.size = parent.size if positions is None else len(positions)
        self._read = {}
        self.replaced: tuple[Any, ...] = ()

    def _take(self, values: Any) -> Any:
        if self.positions is None:
            return values
        if isinstance(values, Factor):
            return Factor(values.codes[self.positions], values.levels, values.origin)
        return values[self.positions]

    def _fetch(self, name: Any) -> Values:
        values: Values = self._take(self.parent[name])
        return values

    def series(self, name: Any) -> pd.Series:
        series = self.parent.series(name)
        return series if self.positions is None else series.iloc[self.positions]

    def labels(self, name: Any) -> Factor:
        if name in self.replaced:
            return as_factor(self[name])
        factor: Factor = self._take(self.parent.labels(name))
        return factor

    def gaps(self, name: Any) -> Array:
        gaps: Array = self._take(self.parent.gaps(name))
        return gaps

    def load(self, names: Iterable[Any]) -> None:
        self.parent.load(names)


def read(series: pd.Series) -> Values:
    """Numbers keep a plain NumPy type, so that nothing is copied until it is computed on."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iufb":
        values = series.to_numpy()
        return Factor.of_truths(values) if dtype.kind == "b" else values
    if isinstance(dtype, pd.CategoricalDtype):
        declared: Any = series.array
        factor = Factor(declared.codes, tuple(dtype.categories.tolist()), "declared")
        return factor.recoded([level for level in factor.levels if not _is_blank(level)])
    if dtype.kind in "iuf":
        return series.to_numpy(np.float64, na_value=np.nan)
    if dtype.kind in "mM":
        return days(series)
    if dtype.kind == "c":
        raise GlmError(f"Column {shown(series.name)} is complex. Take its real part or its size.")
    if isinstance(dtype, np.dtype) and series.size and isinstance(series.iloc[0], float):
        try:  # Spares a table of a million distinct floats.
            if pd.api.types.infer_dtype(series) in ("floating", "mixed-integer-float"):
                return series.to_numpy(np.float64, na_value=np.nan)
        except OverflowError:
            pass
    return _interpret(_factorize(series))


def _interpret(factor: Factor) -> Values:
    """Objects are read by what they hold."""
    if not factor.levels or isinstance(factor.levels[-1], str):
        return factor
    if factor.is_logical:
        return Factor(factor.recoded(LOGICAL).codes, LOGICAL)
    if all(isinstance(level, Real | Decimal) for level in factor.levels):
        return factor.lookup(np.array(factor.levels, dtype=np.float64), np.nan)
    if all(isinstance(level, datetime.date) for level in factor.levels):
        return factor.lookup(days(pd.Series(pd.to_datetime(list(factor.levels), utc=True))), np.nan)
    if all(isinstance(level, datetime.timedelta) for level in factor.levels):
        return factor.lookup(days(pd.Series(pd.to_timedelta(list(factor.levels)))), np.nan)
    return factor


def _gaps(series: pd.Series) -> Array:
    """What pandas calls missing, and blank text."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iubf":
        return (
            np.isnan(series.to_numpy()) if series.dtype.kind == "f" else np.zeros(len(series), bool)
        )
    if series.dtype.kind == "f":  # A nullable float can hold NaN beside its own missing value.
        return np.isnan(series.to_numpy(np.float64, na_value=np.nan))
    gaps = np.asarray(pd.isna(series.array))
    if series.dtype.kind not in "OU":
        return gaps
    try:
        distinct = series.cat.categories if series.dtype == "category" else series.unique()
    except (TypeError, NotImplementedError):  # Lists and the like are values too.
        return gaps
    blanks = [text for text in distinct.tolist() if isinstance(text, str) and not text.strip()]
    return gaps | series.isin(blanks).to_numpy(bool) if blanks else gaps


def days(series: pd.Series) -> Array:
    """Spans in days, and moments in days since 1970-01-01 UTC."""
    if series.dtype.kind == "m":
        return np.asarray(pd.TimedeltaIndex(series).to_numpy() / np.timedelta64(1, "D"))
    moments = pd.DatetimeIndex(series)
    moments = moments if moments.tz is None else moments.tz_convert(None)
    return np.asarray((moments.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def as_factor(values: Values) -> Factor:
    """Numbers as labels. Whole ones become integers, so 2.0 and 2 are one level, named 2."""
    return values if isinstance(values, Factor) else _factorize(pd.Series(values, copy=False))


def _factorize(series: pd.Series) -> Factor:
    try:
        codes, distinct = series.array.factorize()
    except (TypeError, NotImplementedError) as error:
        raise GlmError(
            f"Column {shown(series.name)} holds lists or other containers. "
            "Give each row one value, for example with explode()."
        ) from error
    found: list[Any] = (pd.Index(distinct) if series.dtype.kind in "mM" else distinct).tolist()
    if series.dtype == object:
        found = [
            label.item() if isinstance(label, np.number | np.bool_) else label for label in found
        ]
    ordered = dictionary_order([label for label in found if not _is_blank(label)])
    codes = recode(codes, found, ordered)
    if all(isinstance(level, float) and level.is_integer() for level in ordered):
        ordered = [int(level) for level in ordered]
    return Factor(codes, tuple(ordered), "text" if series.dtype.kind in "OU" else "values")


def _is_blank(label: Any) -> bool:
    return not label.strip() if isinstance(label, str) else label != label
