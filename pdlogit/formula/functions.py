"""The functions of a formula that learn nothing. A new one is an entry in FUNCTIONS."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula.contrasts import CONTRASTS, ContrastCoding, Treatment
from pdlogit.formula.operators import numbers, stored_numbers, whole
from pdlogit.frame.factor import Factor, dictionary_order, is_missing
from pdlogit.frame.reading import as_factor
from pdlogit.messages import listed, shown


def _factor(x: Any, contrasts: Any = None, *, ref: Any = None, levels: Any = None) -> Factor:
    if not isinstance(x, Factor) and np.ndim(x) != 1:
        raise GlmError("one column is needed")
    factor = as_factor(x)
    if isinstance(contrasts, list) and levels is None:  # R's factor(x, c(...)).
        contrasts, levels = None, contrasts
    if levels is not None:
        levels = [label_of(level) for level in levels]
        if len(set(levels)) < len(levels):
            raise GlmError(f"the levels {listed(levels)} repeat. List each once")
        factor = replace(factor.recoded(levels), origin="declared", is_ordered=True)
    if not isinstance(contrasts, ContrastCoding | Treatment | None):
        raise GlmError(
            f"{shown(contrasts)} is no contrast. Use ref=, or one of {listed(CONTRASTS)}"
        )
    if isinstance(contrasts, Treatment):
        ref, contrasts = ref if contrasts.reference is None else contrasts.reference, None
    if not isinstance(ref := label_of(ref), str | int | float | None):
        raise GlmError("ref is one level. Put it in quotes if it is text")
    return replace(
        factor,
        origin="values" if factor.origin == "text" else factor.origin,
        reference=factor.reference if ref is None else ref,
        contrast=factor.contrast if contrasts is None else contrasts,
    )


def label_of(value: Any) -> Any:
    """A constant as a level: the formula's 2.0 is the level 2."""
    value = value.item() if isinstance(value, np.ndarray) and not value.ndim else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _log(x: Any, base: Any = None) -> Array:
    return np.log(numbers(x)) if base is None else np.log(numbers(x)) / np.log(numbers(base))


def _cbind(*columns: Any) -> Array:
    values = [numbers(column) for column in columns]
    size = max(value.shape[-1:] for value in values)
    return np.vstack([value if value.ndim else np.full(size, value) for value in values])


def _is_na(x: Any) -> Factor:
    return Factor.of_truths(is_missing(x if isinstance(x, Factor) else numbers(x)))


def _list(*items: Any) -> list[Any]:
    flat = [part for item in items for part in (item if isinstance(item, list) else [item])]
    if any(isinstance(item, Factor) or np.ndim(item) for item in flat):
        raise GlmError("a list holds single values, not columns. Put text in quotes")
    return [item.item() if isinstance(item, np.ndarray | np.generic) else item for item in flat]


def _ifelse(test: Any, yes: Any, no: Any) -> Array | Factor:
    """Missing where the test is, or the branch that it picks."""
    truth = numbers(test)
    if not (_is_labels(yes) or _is_labels(no)) or _is_column_of_numbers(yes, no):
        return np.where(np.isnan(truth), np.nan, np.where(truth != 0, numbers(yes), numbers(no)))
    sides = [
        side if isinstance(side, Factor) else Factor(np.zeros(1, np.int8), (label_of(side),))
        for side in (_without_numbers(yes), _without_numbers(no))
    ]
    declared = [level for side in sides if side.origin == "declared" for level in side.levels]
    others = dictionary_order({level for side in sides for level in side.levels})
    levels = tuple(dict.fromkeys([*declared, *others]))
    codes = np.where(truth != 0, *(side.recoded(levels).codes for side in sides))
    return Factor(
        np.where(np.isnan(truth), -1, codes), levels, "declared" if declared else "values"
    )


def _is_labels(value: Any) -> bool:
    if isinstance(value, Factor):
        return bool(value.levels) and not value.is_logical
    return isinstance(value, str)


def _is_column_of_numbers(*values: Any) -> bool:
    """Text beside it is a date."""
    return any(isinstance(v, np.ndarray) and v.ndim and not np.isnan(v).all() for v in values)


def _without_numbers(value: Any) -> Any:
    """A column with no values, which pandas stores as floats, as labels."""
    return as_factor(value) if isinstance(value, np.ndarray) and value.ndim == 1 else value


def _pmin(*values: Any, na_rm: Any = False) -> Array:
    return reduce(np.fmin if na_rm else np.minimum, map(numbers, values))


def _pmax(*values: Any, na_rm: Any = False) -> Array:
    return reduce(np.fmax if na_rm else np.maximum, map(numbers, values))


def _clip(x: Any, lower: Any = -np.inf, upper: Any = np.inf) -> Array:
    if (numbers(lower) > numbers(upper)).any():
        raise GlmError("the lower bound is above the upper. Swap them")
    return _pmin(_pmax(x, lower), upper)


def _round(x: Any, digits: Any = 0) -> Array:
    """R's rule: the nearer of the two candidates as they are stored, and the even one in a tie."""
    x, scale = numbers(x), 10.0 ** whole("digits", label_of(digits), -15, 15)
    lower = np.floor(x * scale)
    down, up = lower / scale, np.ceil(x * scale) / scale
    is_down = (x - down < up - x) | ((x - down == up - x) & (lower % 2 == 0))
    return np.where(is_down, down, up)


def _elementwise(function: Callable[[Array], Array], x: Any) -> Array:
    return function(numbers(x))


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    name: partial(_elementwise, getattr(np, name))
    for name in ("log2", "log10", "log1p", "exp", "sqrt")
} | {"log": _log, "abs": lambda x: abs(stored_numbers(x))}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": lambda x: x,
    "C": _factor,
    "factor": _factor,
    "as.factor": _factor,
    "Treatment": Treatment,
    "relevel": lambda x, ref: _factor(x, ref=ref),
    "offset": numbers,
    "cbind": _cbind,
    "is_na": _is_na,
    "c": _list,
    "ifelse": _ifelse,
    "pmin": _pmin,
    "pmax": _pmax,
    "clip": _clip,
    "round": _round,
    "floor": partial(_elementwise, np.floor),
    "ceiling": partial(_elementwise, np.ceil),
    **_ELEMENTWISE,
    **{f"np.{name}": function for name, function in _ELEMENTWISE.items()},
    **CONTRASTS,
}
