"""How a pandas column is read: as numbers, or as a factor."""

from __future__ import annotations

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame.factor import LOGICAL, Factor, Values, dictionary_order, is_missing, recode
from pdlogit.messages import shown


def read(series: pd.Series) -> Values:
    """Numbers keep a plain NumPy type, so that nothing is copied until it is computed on."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iufb":
        values = series.to_numpy()
        return Factor.of_truths(values) if dtype.kind == "b" else values
    if isinstance(dtype, pd.CategoricalDtype):
        declared: Any = series.array
        factor = Factor(
            declared.codes, tuple(dtype.categories.tolist()), "declared", bool(dtype.ordered)
        )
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
    return _interpret(factorize(series))


def _interpret(factor: Factor) -> Values:
    """Objects are read by what they hold."""
    if not factor.levels or isinstance(factor.levels[-1], str):
        return factor
    if factor.is_logical:
        return Factor(factor.recoded(LOGICAL).codes, LOGICAL)
    if all(isinstance(level, Real | Decimal) for level in factor.levels):
        return factor.as_numbers()
    if all(isinstance(level, datetime.date) for level in factor.levels):
        return factor.lookup(
            [pd.Timestamp(level).timestamp() / 86400 for level in factor.levels], np.nan
        )
    if all(isinstance(level, datetime.timedelta) for level in factor.levels):
        return factor.lookup(days(pd.Series(pd.to_timedelta(list(factor.levels)))), np.nan)
    return factor


def gaps(series: pd.Series) -> Array:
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
    return gaps | is_missing(factorize(series)) if blanks else gaps


def days(series: pd.Series) -> Array:
    """Spans in days, and moments in days since 1970-01-01 UTC."""
    if series.dtype.kind == "m":
        spans = pd.TimedeltaIndex(series).to_numpy()
    else:
        moments = pd.DatetimeIndex(series)
        moments = moments if moments.tz is None else moments.tz_convert(None)
        spans = moments.to_numpy() - np.datetime64(0, "s")
    # By way of whole seconds, so that one moment is one number in whatever unit it is stored.
    whole, second = spans.astype("m8[s]"), np.timedelta64(1, "s")
    return np.asarray((whole / second + (spans - whole) / second) / 86400)


def zone_of(dtype: Any) -> str | None:
    zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)
    return None if zone is None else str(zone)


def as_factor(values: Values) -> Factor:
    """Numbers as labels. Whole ones become integers, so 2.0 and 2 are one level, named 2."""
    return values if isinstance(values, Factor) else factorize(pd.Series(values, copy=False))


def factorize(series: pd.Series) -> Factor:
    if isinstance(dtype := series.dtype, np.dtype) and (dtype == np.float16 or not dtype.isnative):
        series = series.astype(np.promote_types(dtype, "f4" if dtype.kind == "f" else dtype))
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
    return not label.strip() if isinstance(label, str) else label is pd.NA or label != label
