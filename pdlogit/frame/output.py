"""Tables as DataFrames. pandas takes longer to infer their labels than a small model to fit."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

_FEW = 64


@lru_cache(maxsize=512)
def _text(labels: tuple[str, ...]) -> pd.Index:
    return pd.Index(labels)


def _is_short_text(values: Any) -> bool:
    return 0 < len(values) <= _FEW and set(map(type, values)) == {str}


def _is_floats(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype == np.float64


def _column(values: Any) -> Any:
    if not isinstance(values, list):
        return values.copy()
    if _is_short_text(values):
        return _text(tuple(values)).array.copy()
    is_number = len(values) == 1 and isinstance(values[0], int | float | np.number)
    return np.array(values) if is_number else values


def frame_of(table: dict[Any, Any], index: pd.Index | None = None) -> pd.DataFrame:
    """Columns on an `index` must be new arrays. Any others are copied, as they may be a fit's."""
    columns = map(_column, table.values()) if index is None else table.values()
    first, *others = table.values() or [None]
    if index is None and others and all(map(_is_floats, others)):  # As tables of estimates are.
        frame = pd.DataFrame(np.array(others).T, copy=False)
        frame.insert(0, -1, _column(first), allow_duplicates=True)
    else:
        frame = pd.DataFrame(dict(enumerate(columns)), index, copy=False)
    names = tuple(table)
    frame.columns = _text(names).copy(deep=True) if _is_short_text(names) else pd.Index(names)
    return frame
