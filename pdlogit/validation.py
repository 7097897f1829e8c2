"""Checks of the options that public calls take."""

from __future__ import annotations

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from pdlogit.errors import GlmError
from pdlogit.messages import listed, shown


def choice(option: str, value: Any, allowed: Collection[Any]) -> None:
    """Refuse a value that is not among those allowed."""
    if not (value is None or isinstance(value, str)) or value not in allowed:
        raise GlmError(f"{option}={shown(value)} is not known. Choose from {listed(allowed, 12)}.")


def fraction(option: str, value: Any, *, ends: bool = False) -> None:
    """Refuse a value that is not between 0 and 1."""
    number = float(value) if isinstance(value, Real) else np.nan
    if not (0 <= number <= 1 if ends else 0 < number < 1):
        raise GlmError(f"{option}={shown(value)} will not do: give a number between 0 and 1.")


def flag(option: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise GlmError(f"{option}={shown(value)} will not do: give True or False.")


def whole(option: str, value: Any, most: int) -> None:
    """Refuse a value that is not a count from 1 to `most`."""
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise GlmError(f"{option}={shown(value)} will not do: give a whole number, 1 to {most:,}.")
