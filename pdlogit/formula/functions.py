"""The functions of a formula that learn nothing. A new one is an entry in FUNCTIONS."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from formulaic.transforms import contrasts as codings

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula.expression import GROUPS
from pdlogit.formula.operators import numbers
from pdlogit.frame.factor import Factor, is_missing
from pdlogit.frame.reading import as_factor
from pdlogit.frame.tally import combinations
from pdlogit.messages import listed, shown

CONTRASTS: dict[str, Callable[..., Any]] = {
    f"contr.{name}": getattr(codings.ContrastsRegistry, name)
    for name in ("treatment", "sum", "helmert", "poly", "SAS", "diff")
}


def _factor(x: Any, contrasts: Any = None, *, ref: Any = None, levels: Any = None) -> Factor:
    if not isinstance(x, Factor) and np.ndim(x) != 1:
        raise GlmError("one column is needed")
    factor = as_factor(x)
    if isinstance(contrasts, list) and levels is None:  # R's factor(x, c(...)).
        contrasts, levels = None, contrasts
    if levels is not None:
        levels = [_label(level) for level in levels]
        if len(set(levels)) < len(levels):
            raise GlmError(f"the levels {listed(levels)} repeat. List each once")
        factor = replace(factor.recoded(levels), origin="declared", is_ordered=True)
    if contrasts is not None and not isinstance(contrasts, codings.Contrasts):
        raise GlmError(
            f"{shown(contrasts)} is no contrast. Use ref=, or one of {listed(CONTRASTS)}"
        )
    if contrasts is not None and type(contrasts) is codings.TreatmentContrasts:
        ref = contrasts.base if isinstance(contrasts.base, str | float | bool) else ref
        contrasts = None
    if not isinstance(ref := _label(ref), str | int | float | None):
        raise GlmError("ref is one level. Put it in quotes if it is text")
    return replace(
        factor,
        origin="values" if factor.origin == "text" else factor.origin,
        reference=factor.reference if ref is None else ref,
        contrast=factor.contrast if contrasts is None else contrasts,
    )


def _groups(*values: Any) -> Factor:
    """The combinations that occur. Those of several variables have tuples as their labels."""
    factors = [_factor(value) for value in values]
    if len(factors) == 1:
        return factors[0]
    codes, keys = combinations(factors, len(factors[0].codes))
    labels = ([key.levels[code] for code in key.codes.tolist()] for key in keys)
    return Factor(codes, tuple(zip(*labels)))


def _label(value: Any) -> Any:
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


def _elementwise(function: Callable[[Array], Array], x: Any) -> Array:
    return function(numbers(x))


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    name: partial(_elementwise, getattr(np, name))
    for name in ("log2", "log10", "log1p", "exp", "sqrt", "abs")
} | {"log": _log}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": lambda x: x,
    "C": _factor,
    "factor": _factor,
    "relevel": lambda x, ref: _factor(x, ref=ref),
    GROUPS: _groups,
    "offset": numbers,
    "cbind": _cbind,
    "is_na": _is_na,
    "c": _list,
    **_ELEMENTWISE,
    **{f"np.{name}": function for name, function in _ELEMENTWISE.items()},
    **CONTRASTS,
}
