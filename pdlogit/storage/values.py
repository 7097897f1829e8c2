"""Labels, arrays and non-finite numbers in strict JSON. Each comes back as the type that it was."""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.errors import GlmError
from pdlogit.messages import shown


def _moment(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text) if zone is None else pd.Timestamp(text).tz_convert(zone)


def _array(kind: str, shape: list[int], values: list[Any]) -> Any:
    return np.array(values, {"f": np.float64, "i": np.int64, "b": np.bool_}[kind]).reshape(shape)


def _parts_of_array(array: Any) -> list[Any]:
    return [array.dtype.kind, list(array.shape), array.ravel().tolist()]


#: For each tag: its type, its parts, and how they make the value again. Subtypes come first.
_TYPES: dict[str, tuple[type, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "float": (float, lambda v: [str(v)], float),
    "tuple": (tuple, list, lambda *items: items),
    "array": (np.ndarray, _parts_of_array, _array),
    "timestamp": (pd.Timestamp, lambda v: [v.isoformat(), getattr(v.tz, "key", None)], _moment),
    "datetime": (datetime.datetime, lambda v: [v.isoformat()], datetime.datetime.fromisoformat),
    "date": (datetime.date, lambda v: [v.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda v: [v.isoformat()], datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda v: [pd.Timedelta(v).value], pd.Timedelta),
    "period": (
        pd.Period,
        lambda v: [v.ordinal, v.freqstr],
        lambda n, f: pd.Period(ordinal=n, freq=f),
    ),
    "interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
    "decimal": (Decimal, lambda v: [str(v)], Decimal),
    "bytes": (bytes, lambda v: [v.hex()], bytes.fromhex),
}


def pack(value: Any) -> Any:
    """What JSON has no form for becomes {"$": [tag, *parts]}."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if (isinstance(value, float) and math.isfinite(value)) or isinstance(value, str | int | None):
        return value
    if isinstance(value, list):
        return [pack(item) for item in value]
    if isinstance(value, dict):
        return {name: pack(item) for name, item in value.items()}
    for tag, (kind, parts, _) in _TYPES.items():
        if isinstance(value, kind):
            return {"$": [tag, *map(pack, parts(value))]}
    raise GlmError(
        f"The label {shown(value)} is a {type(value).__name__}, which cannot be saved as data. "
        "Convert its column to text, and fit again."
    )


def unpack(value: Any) -> Any:
    if isinstance(value, list):
        return [unpack(item) if isinstance(item, list | dict) else item for item in value]
    if not isinstance(value, dict):
        return value
    if "$" not in value:
        return {name: unpack(item) for name, item in value.items()}
    tag, *parts = unpack(value["$"])
    return _TYPES[tag][2](*parts)
