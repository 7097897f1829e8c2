"""The root of a rising function of one number."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

_STEPS = 200  # Enough to double a stride past any root, and to bisect back.
_JUMP = 1e-4  # Of the tolerance. Across so narrow a bracket the function jumps over zero.


def rising_root(
    function: Callable[[float], tuple[float, float]],
    x: float,
    stride: float,
    tolerance: float,
    low: float = -np.inf,
    high: float = np.inf,
) -> float:
    """Newton's method on (value, slope), inside a bracket that it widens by doubling `stride`.

    A value may be infinite where the function is not defined. Gives NaN if no root is found.
    """
    for _ in range(_STEPS):
        value, slope = function(x)
        if np.isnan(value):
            break
        low, high = (x, high) if value < 0 else (low, x)
        step = -value / slope if slope > 0 else -np.sign(value) * np.inf
        if abs(step) < tolerance:
            return float(x + step)
        if high - low < tolerance * _JUMP:
            return float(x)
        if not abs(step) <= stride:
            step, stride = -np.sign(value) * stride, 2 * stride
        x = x + step if low < x + step < high else (low + high) / 2
    return np.nan
