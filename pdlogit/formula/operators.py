"""Arithmetic, comparisons and logic on columns, with R's rules for missing values."""

from __future__ import annotations

import operator
from collections.abc import Callable
from datetime import datetime
from functools import partial, reduce
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame.factor import LOGICAL, Factor, as_stored, is_missing
from pdlogit.frame.labels import words_first
from pdlogit.frame.times import days_of_object
from pdlogit.messages import listed, shown


def numbers(value: Any) -> Array:
    """A value as floats, with truths as 0 and 1."""
    if isinstance(value, Factor):
        if value.levels and not value.is_logical:
            raise GlmError(
                "numbers are needed, but the values are labels "
                f"({listed(words_first(value.levels), 4)}). "
                "Convert the column, for example with pd.to_numeric"
            )
        return value.as_numbers()
    if isinstance(value, str):
        return _date(value)
    if not isinstance(value, np.ndarray | np.number | float | int | np.bool_):
        raise GlmError(f"a number is needed in place of {shown(value)}")
    return np.asarray(value, dtype=np.float64)


def stored_numbers(value: Any) -> Array:
    """As `numbers`, but narrow floats stay narrow, so that an edge can be rounded as they were."""
    return value if isinstance(value, np.ndarray) and value.dtype.kind == "f" else numbers(value)


def whole(name: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, float | int) or value % 1 or not least <= value <= most:
        raise GlmError(
            f"{name} must be a whole number from {least} to {most:,}, not {shown(value)}"
        )
    return int(value)


def _arithmetic(function: Callable[..., Array]) -> Callable[..., Array]:
    def apply(*operands: Any) -> Array:
        values = [numbers(operand) for operand in operands]
        return function(*values) if len(values) == 2 else function(0.0, *values)

    return apply


def _power(base: Array, exponent: Array) -> Array:
    if exponent.ndim == 0 and exponent != 0:
        return base ** float(exponent)
    return np.where(np.isnan(base + exponent * 0), np.nan, base**exponent)  # NaN^0 stays missing.


def _compare(test: Callable[[Any, Any], Any], left: Any, right: Any) -> Factor:
    left, right = _untyped(left), _untyped(right)
    for side in (left, right):
        if isinstance(side, Factor) and not side.levels:
            return Factor(side.codes, LOGICAL)
    if not any(isinstance(side, Factor) and not side.is_logical for side in (left, right)):
        a, b = as_stored(numbers(left), right), as_stored(numbers(right), left)
        return Factor.of_truths(test(a, b), np.isnan(a) | np.isnan(b))
    if not isinstance(left, Factor):
        return _compare(lambda a, b: test(b, a), right, left)
    is_equality = test(0, 1) == test(1, 0)
    if isinstance(right, Factor):
        if not is_equality:
            raise GlmError("two columns of labels have no common order. Use == or !=")
        same = left.codes == right.recoded(left.levels).codes
        return Factor.of_truths(same == test(0, 0), is_missing(left) | is_missing(right))
    if np.ndim(right):
        raise GlmError("labels are compared with several values. Use %in%, or convert the column")
    _check_comparable(left, [right])
    if is_equality or not isinstance(right, str):
        truths = [test(level, right) for level in left.levels]
    elif left.origin == "declared" and right in left.levels:
        truths = list(test(np.arange(len(left.levels)), left.levels.index(right)))
    else:
        raise GlmError("text has no order. Make the column a category that has this label")
    return Factor.of_truths(left.lookup(truths, False), is_missing(left))


def _untyped(value: Any) -> Any:
    """pandas stores a column with no values as floats, whatever it was meant to hold."""
    is_column = isinstance(value, np.ndarray) and value.ndim == 1
    if is_column and np.isnan(value[:1]).all() and np.isnan(value).all():
        return Factor(np.full(len(value), -1), ())
    return value


def _check_comparable(factor: Factor, values: list[Any]) -> None:
    """A number never equals text, which would quietly make every row False."""
    kinds = {isinstance(level, str) for level in factor.levels}
    for value in values:
        if kinds and isinstance(value, str) not in kinds:
            raise GlmError(
                f"{shown(value)} is compared with labels of another type "
                f"({listed(factor.levels, 4)}). Convert the column, or mend the quotes"
            )


def _date(text: str) -> Array:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise GlmError(
            f"a number or an ISO date is needed in place of the text {shown(text)}"
        ) from None
    return np.asarray(days_of_object(moment))


def _among(value: Any, choices: Any) -> Factor:
    choices = choices if isinstance(choices, list) else [choices]
    if any(isinstance(choice, Factor) or np.ndim(choice) for choice in choices):
        raise GlmError("after %in% comes a list of values, such as c('a', 'b')")
    if isinstance(value := _untyped(value), Factor):
        _check_comparable(value, choices)
        truths = value.lookup([level in choices for level in value.levels], False)
        return Factor.of_truths(truths, is_missing(value))
    wanted, value = [as_stored(numbers(choice), value) for choice in choices], numbers(value)
    return Factor.of_truths(np.isin(value, wanted), np.isnan(value))


def _connect(decisive: bool, *operands: Any) -> Factor:
    """& and |. One decisive operand settles the answer even if another is missing."""
    values = [numbers(operand) for operand in operands]
    settled = reduce(operator.or_, [(abs(v) > 0) if decisive else (v == 0) for v in values])
    unknown = reduce(operator.or_, map(np.isnan, values))
    return Factor.of_truths(settled == decisive, unknown & ~settled)


OPERATORS: dict[str, Callable[..., Any]] = {
    "+": _arithmetic(np.add),
    "-": _arithmetic(np.subtract),
    "*": _arithmetic(np.multiply),
    "/": _arithmetic(np.divide),
    "^": _arithmetic(_power),
    "%%": _arithmetic(np.mod),
    "%/%": _arithmetic(np.floor_divide),
    "==": partial(_compare, operator.eq),
    "!=": partial(_compare, operator.ne),
    "<": partial(_compare, operator.lt),
    "<=": partial(_compare, operator.le),
    ">": partial(_compare, operator.gt),
    ">=": partial(_compare, operator.ge),
    "%in%": _among,
    "&": partial(_connect, False),
    "|": partial(_connect, True),
    "!": lambda value: _compare(operator.eq, numbers(value), 0.0),
}
