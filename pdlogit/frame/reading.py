"""How a column is read: as numbers, or as a factor."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame.factor import (
    LOGICAL,
    Factor,
    Values,
    as_typed,
    code_type,
    dictionary_order,
    is_missing,
    recode,
)
from pdlogit.frame.times import MOMENTS, SPANS, days, days_of_object
from pdlogit.messages import shown
from pdlogit.runtime import thresholds

_PLAIN_INTEGERS = {int, np.int64}
PLAIN_NUMBERS = {*_PLAIN_INTEGERS, float, np.float64, type(None)}

#: Up to so many values, a dict finds the distinct ones sooner than pandas is under way.
_FEW = 32


def read(series: pd.Series) -> Values:
    """Numbers keep a plain NumPy type, so that nothing is copied until it is computed on."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iufb":
        values = np.asarray(series.values)
        return Factor.of_truths(values) if dtype.kind == "b" else values
    if is_category(dtype):
        return _category(series)
    if dtype.kind in "iuf":
        return series.to_numpy(_float_type(dtype), na_value=np.nan)
    if dtype.kind in "mM":
        return days(series)
    if dtype.kind == "c":
        raise GlmError(f"Column {shown(series.name)} is complex. Take its real part or its size.")
    if isinstance(dtype, np.dtype) and series.size and isinstance(series.values[0], float):
        try:  # Spares a table of a million distinct floats.
            if pd.api.types.infer_dtype(series) in ("floating", "mixed-integer-float"):
                return series.to_numpy(np.float64, na_value=np.nan)
        except OverflowError:
            pass
    return _interpret(factorize(series), series.name)


def read_list(values: Sequence[Any], name: Hashable) -> Values:
    """As `read` would read a column of these objects."""
    if len(values) == 1:  # One row is scored in so little time that these steps would show.
        if type(value := values[0]) is float:
            return np.array(values)
        if type(value) is str and value.strip():
            return Factor(np.zeros(1, np.int8), (value,), "text")
    kinds = set(map(type, values))
    if kinds <= PLAIN_NUMBERS:
        try:
            return np.array(values, np.int64 if kinds <= _PLAIN_INTEGERS else np.float64)
        except OverflowError:
            pass
    if kinds == {bool}:
        return Factor.of_truths(np.array(values))
    return _interpret(factorize_list(values, name), name)


def is_category(dtype: Any) -> bool:
    """pandas' own, or an Arrow dictionary."""
    arrow = getattr(dtype, "pyarrow_dtype", None)
    return isinstance(dtype, pd.CategoricalDtype) or hasattr(arrow, "index_type")


def _category(series: pd.Series) -> Factor:
    declared = series.array
    if not isinstance(declared, pd.Categorical):
        arrow = declared.__arrow_array__()
        declared = pd.Categorical(arrow.to_pandas())
    found = _listed(declared.categories)
    levels = tuple(dict.fromkeys(label for label in found if not _is_blank(label)))
    codes = declared.codes if len(levels) == len(found) else recode(declared.codes, found, levels)
    return Factor(codes, levels, "declared", bool(declared.ordered))


def _float_type(dtype: Any) -> Any:
    """A narrow float stays narrow, as its width says which typed number it stands for."""
    return dtype.numpy_dtype if dtype.kind == "f" and hasattr(dtype, "numpy_dtype") else np.float64


def _interpret(factor: Factor, name: Hashable) -> Values:
    """Objects are read by what they hold."""
    levels = factor.levels
    if not levels or isinstance(levels[-1], str):
        return factor
    if factor.is_logical:
        return Factor(factor.recoded(LOGICAL).codes, LOGICAL)
    if any(all(isinstance(level, kind) for level in levels) for kind in (MOMENTS, SPANS)):
        if len({getattr(level, "tzinfo", None) is None for level in levels}) > 1:
            raise GlmError(
                f"Column {shown(name)} mixes dates that have a time zone with dates that have "
                "none. Give them all one."
            )
        return factor.lookup([days_of_object(level) for level in levels], np.nan)
    if all(isinstance(level, Real | Decimal) for level in levels):
        try:
            return factor.as_numbers()
        except OverflowError:
            raise GlmError(f"Column {shown(name)} has a number over 1e308. Correct it.") from None
    return factor


def gaps(series: pd.Series) -> Array:
    """What pandas calls missing, and blank text."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iubf":
        return np.isnan(series.to_numpy()) if dtype.kind == "f" else np.zeros(len(series), bool)
    if dtype.kind == "f":  # A nullable float can hold NaN beside its own missing value.
        return np.isnan(series.to_numpy(np.float64, na_value=np.nan))
    if is_category(dtype):
        return is_missing(_category(series))
    gaps = np.asarray(pd.isna(series.array))
    if dtype.kind not in "OUS":
        return gaps
    is_arrow = isinstance(dtype, pd.StringDtype) and dtype.storage != "python"
    if is_arrow and len(series) > thresholds.SCANNED_TEXT_ROWS:
        for is_blank in (series.str.isspace(), series == ""):
            gaps = gaps | is_blank.to_numpy(bool, na_value=False)
        return gaps
    try:
        distinct = series.unique().tolist()
    except (TypeError, NotImplementedError):  # Lists and the like are values too.
        return gaps
    has_blanks = any(isinstance(text, str | bytes) and not text.strip() for text in distinct)
    return gaps | is_missing(factorize(series)) if has_blanks else gaps


def as_factor(values: Values) -> Factor:
    """Numbers as labels. Whole ones become integers, so 2.0 and 2 are one level, named 2."""
    if isinstance(values, Factor):
        return values
    if values.dtype.kind in "iu" and len(values) > _FEW:
        low, high = int(values.min()), int(values.max())
        if high - low < 2 * len(values) and high < 2**63:  # A table is quicker than hashing.
            places = values.astype(np.intp, copy=False)
            places = places - low if low else places
            occurs = np.zeros(high - low + 1, bool)
            occurs[places] = True
            found = np.flatnonzero(occurs)
            codes = (np.cumsum(occurs) - 1).astype(code_type(len(found)))
            return Factor(codes.take(places), tuple((found + low).tolist()))
    if len(values) <= _FEW and values.dtype.itemsize == 8:
        factor = factorize_list(values.tolist(), None)
        return Factor(factor.codes, factor.levels)
    hashable = np.promote_types(values.dtype, "f4" if values.dtype.kind == "f" else values.dtype)
    codes, distinct = pd.factorize(values.astype(hashable, copy=False), sort=True)
    levels = _whole_if_all(_listed(distinct.astype(values.dtype)))
    return Factor(codes.astype(code_type(len(levels))), levels)


def factorize(series: pd.Series) -> Factor:
    """Any column as labels, in dictionary order."""
    dtype = series.dtype
    if dtype.kind == "f" or (dtype.kind in "iu" and isinstance(dtype, np.dtype)):
        return as_factor(read(series))
    try:
        codes, distinct = series.array.factorize()
    except (TypeError, NotImplementedError) as error:
        raise _containers(series.name) from error
    found = _listed(pd.Index(distinct) if dtype.kind in "mM" else distinct)
    return _in_order(codes, found, is_text=dtype.kind in "OUS")


def factorize_list(values: Sequence[Any], name: Hashable) -> Factor:
    places: dict[Any, int] = {}
    try:
        codes = [places.setdefault(value, len(places)) for value in values]
    except TypeError as error:
        raise _containers(name) from error
    return _in_order(np.array(codes, np.intp), list(map(plain, places)), is_text=True)


def _in_order(codes: Array, found: list[Any], is_text: bool) -> Factor:
    try:
        ordered = list(filter(str.strip, found))
    except TypeError:  # Not all are text.
        ordered = [label for label in found if not _is_blank(label)]
    if len(found) != 1 or not ordered:
        ordered = dictionary_order(dict.fromkeys(ordered))
        codes = recode(codes, found, ordered)
    return Factor(codes, _whole_if_all(ordered), "text" if is_text else "values")


def _whole_if_all(levels: list[Any]) -> tuple[Any, ...]:
    for level in levels:
        if not (isinstance(level, float) and level.is_integer()):
            return tuple(levels)
    return tuple(map(int, levels))


def _listed(distinct: Any) -> list[Any]:
    dtype = distinct.dtype
    if dtype.kind == "f" and dtype.itemsize < 8:
        return list(map(as_typed, np.asarray(distinct, getattr(dtype, "numpy_dtype", dtype))))
    if isinstance(dtype, pd.StringDtype):  # Its own `tolist` goes label by label.
        labels: list[Any] = np.asarray(distinct, object).tolist()
        return labels
    found: list[Any] = distinct.tolist()
    if dtype.kind not in "OS" or set(map(type, found)) == {str}:
        return found
    return list(map(plain, found))


def plain(label: object) -> Any:
    """A label as the Python value that a user would type."""
    if isinstance(label, bytes):
        try:
            return label.decode()
        except UnicodeDecodeError:  # As in files from SAS and Stata. Any bytes are valid here.
            return label.decode("latin-1")
    if not isinstance(label, np.generic):
        return label
    if isinstance(label, np.datetime64 | np.timedelta64):
        return pd.Timestamp(label) if isinstance(label, np.datetime64) else pd.Timedelta(label)
    return as_typed(label) if isinstance(label, np.floating) else label.item()


def _is_blank(label: object) -> bool:
    if isinstance(label, str):
        return not label.strip()
    return label is None or label is pd.NA or label != label


def _containers(name: Hashable) -> GlmError:
    return GlmError(
        f"Column {shown(name)} holds lists or other containers. "
        "Give each row one value, for example with explode()."
    )
