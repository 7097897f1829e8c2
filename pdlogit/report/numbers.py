"""Numbers as a reader wants them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pdlogit.arrays import Array

MAX_DECIMALS = 12  # Past these, or as many digits before the point, zeros are hard to count.
_STARS = (("***", 0.001), ("**", 0.01), ("*", 0.05))


def number(value: float, digits: int = 4) -> str:
    """To so many significant digits, or to all of those before the point."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(float(value))
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def fixed(value: float, decimals: int) -> str:
    if not math.isfinite(value):
        return number(value)
    return f"{value:.{decimals}{'f' if abs(value) < 10**MAX_DECIMALS else 'e'}}"


def p_value(value: float, decimals: int = 4) -> str:
    least = 10.0**-decimals
    return f"<{least:.{decimals}f}" if value < least else fixed(value, decimals)


def stars(p: float) -> str:
    return next((mark for mark, level in _STARS if p < level), "")


def decimals_to_part(a: float, b: float, decimals: int) -> int:
    """More decimals where two numbers would read the same, as in 1.00 (1.00, 1.00)."""
    more = range(decimals, MAX_DECIMALS + 1)
    return next((d for d in more if round(a, d) != round(b, d)), decimals)


def ratio(value: float, decimals: int) -> str:
    """A ratio is never 0 short of separation, and its size means little beyond a million."""
    if 0 < value < 0.5 * 10.0**-decimals:
        return p_value(value, decimals)
    return ">1000000" if 1e6 < value < math.inf else fixed(value, decimals)


def _decimals(sizes: Array, digits: int) -> Array:
    """Those that show so many significant digits. NaN for a size that has none."""
    sizes = np.where(np.isfinite(sizes) & (sizes > 0), sizes, np.nan)
    return np.asarray(np.maximum(digits - 1 - np.floor(np.log10(sizes)), 0))


def with_errors(estimates: Array, errors: Array) -> tuple[list[str], list[str]]:
    """Two columns in one notation. The rows share their decimals, and a small one takes more."""
    sizes = np.fmax(abs(estimates), errors)
    usual = _decimals(sizes, 5)
    # The error of an exact fit is rounding, and asks for no more than the estimate has.
    needed = np.fmax(_decimals(sizes, 3), np.minimum(_decimals(errors, 2), _decimals(sizes, 8)))
    known = usual[~np.isnan(usual)]
    decimals = np.fmax(needed, min(np.floor(np.median(known)), 4) if len(known) else 0)
    if (decimals > MAX_DECIMALS).any() or (sizes[np.isfinite(sizes)] >= 10**MAX_DECIMALS).any():
        return _scientific(estimates), _scientific(errors)
    places = decimals.astype(int).tolist()
    return (
        aligned(list(map(fixed, estimates.tolist(), places))),
        aligned(list(map(fixed, errors.tolist(), places))),
    )


def in_one_format(values: Array) -> list[str]:
    """With the decimals that give the largest of them four significant digits."""
    decimals = np.nan_to_num(_decimals(abs(values[np.isfinite(values)]).max(initial=0), 4))
    if decimals > MAX_DECIMALS:
        return _scientific(values)
    return [fixed(value, int(decimals)) for value in values.tolist()]


def _scientific(values: Array) -> list[str]:
    return [f"{value:.3e}" if math.isfinite(value) else number(value) for value in values.tolist()]


def aligned(cells: Sequence[str]) -> list[str]:
    """Padded on the right, so that the points line up when the cells are set to the right."""
    tails = [len(cell) - cell.index(".") if "." in cell else 0 for cell in cells]
    longest = max(tails, default=0)
    return [cell + " " * (longest - tail) for cell, tail in zip(cells, tails)]
