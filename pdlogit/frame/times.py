"""Dates and spans of time, however they are stored, as numbers of days."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from pdlogit.arrays import Array

MOMENTS = (datetime.date, np.datetime64)
SPANS = (datetime.timedelta, np.timedelta64)


class TimeType(NamedTuple):
    """What a column holds, as far as time goes."""

    kind: Literal["M", "m", "O"]  # NumPy's letters for dates, for spans, and for anything else.
    zone: str | None = None


TIMELESS = TimeType("O")


def time_type_of_dtype(dtype: Any) -> TimeType:
    return TimeType(dtype.kind, zone_of(dtype)) if dtype.kind in "mM" else TIMELESS


def time_type_of_objects(values: Iterable[Any]) -> TimeType | None:
    """Judged by the first value that is there. None if there is none."""
    for value in values:
        if type(value) is float or type(value) is int:  # The commonest by far, so first.
            if value == value:
                return TIMELESS
        elif isinstance(value, (str, bytes)):
            if value.strip():
                return TIMELESS
        elif isinstance(value, np.ndarray):
            return TIMELESS
        elif value is not None and value is not pd.NA and value == value:
            if isinstance(value, MOMENTS):
                return TimeType("M", _zone_name(getattr(value, "tzinfo", None)))
            return TimeType("m") if isinstance(value, SPANS) else TIMELESS
    return None


def zone_of(dtype: Any) -> str | None:
    return _zone_name(getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None))


def _zone_name(zone: Any) -> str | None:
    """A name by which pandas finds the zone again, whichever library made it."""
    if zone is None or isinstance(zone, str):
        return zone
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # zoneinfo and pytz.
        return str(name)
    if path := getattr(zone, "_filename", None):  # dateutil keeps the name nowhere else.
        return "dateutil/" + str(path).rpartition("zoneinfo/")[2]
    offset = zone.utcoffset(None)
    return str(zone if offset is None else datetime.timezone(offset))


def days(series: pd.Series) -> Array:
    """Spans in days, and moments in days since 1970-01-01 UTC."""
    if series.dtype.kind == "m":
        return _days(pd.TimedeltaIndex(series).to_numpy())
    moments = pd.DatetimeIndex(series)
    moments = moments if moments.tz is None else moments.tz_convert(None)
    return _days(moments.to_numpy() - np.datetime64(0, "s"))


def days_of_object(value: Any) -> float:
    """The same for one date or span, to the last digit."""
    if isinstance(value, SPANS):
        return float(_days(pd.Timedelta(value).to_timedelta64()))
    return float(_days(pd.Timestamp(value).to_datetime64() - np.datetime64(0, "s")))


def _days(spans: Any) -> Array:
    # By way of whole seconds, so that one moment is one number in whatever unit it is stored.
    whole, second = spans.astype("m8[s]"), np.timedelta64(1, "s")
    return np.asarray((whole / second + (spans - whole) / second) / 86400)
