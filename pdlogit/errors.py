"""The errors and warnings of pdlogit, and the phrases that their messages share."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Collection, Iterable
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np


class GlmError(ValueError):
    """A refusal. The message names the column, term or value at fault, and the remedy."""


class ConvergenceError(GlmError):
    """The likelihood has no maximum that the solver could reach."""


class MissingExtraError(GlmError, ImportError):
    """An optional dependency is not installed."""


class MissingFileError(GlmError, FileNotFoundError):
    """A path to save to or load from does not exist."""


class NoRowsError(GlmError):
    """There is nothing to judge a fit by."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message or "No row has both an observed value and a prediction. Check for gaps."
        )


class GlmWarning(UserWarning):
    """The base of every warning that pdlogit gives."""


class SeparationWarning(GlmWarning):
    """Some outcomes are predicted perfectly, so some estimates are infinite."""


class AliasWarning(GlmWarning):
    """Earlier columns determine a column, so it has no estimate."""


class LabelWarning(GlmWarning):
    """Labels look like slips of the hand, or the event had to be chosen by order."""


class BoundaryWarning(GlmWarning):
    """The maximum puts fitted means on the edge of their range."""


def warn(warning: Warning) -> None:
    """Give a warning that points at the user's line, however deep it arose."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("pdlogit."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def shown(value: Any) -> str:
    """A value as the user would type it."""
    if isinstance(value, np.generic):
        value = value.item()
    text = f"{value:.10g}" if isinstance(value, float) else repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def listed(values: Collection[Any], most: int = 6) -> str:
    """The first few values, and how many more there are."""
    text = ", ".join(shown(value) for value in islice(values, most))
    return text if len(values) <= most else f"{text} and {len(values) - most:,} more"


def counted(count: Any, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def suggestion(name: Any, known: Iterable[Any]) -> str:
    """A sentence that offers the nearest of the known names, or else lists them."""
    from difflib import get_close_matches

    spellings = {str(other).strip().casefold(): other for other in known}
    for match in get_close_matches(str(name).strip().casefold()[:200], spellings, n=1):
        return f"Did you mean {shown(spellings[match])}?"
    return f"Choose from {listed(spellings.values(), 12)}." if spellings else "There are none."


def choice(option: str, value: Any, allowed: Collection[Any]) -> None:
    """Refuse a value that is not among those allowed."""
    if not (value is None or isinstance(value, str)) or value not in allowed:
        raise GlmError(f"{option}={shown(value)} is not known. Choose from {listed(allowed, 12)}.")


def fraction(option: str, value: Any, *, ends: bool = False) -> None:
    """Refuse a value that is not between 0 and 1."""
    number: Any = value if isinstance(value, Real) else np.nan
    if not (0 <= number <= 1 if ends else 0 < number < 1):
        raise GlmError(f"{option}={shown(value)} will not do: give a number between 0 and 1.")


def flag(option: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise GlmError(f"{option}={shown(value)} will not do: give True or False.")


def whole(option: str, value: Any, most: int) -> None:
    """Refuse a value that is not a count from 1 to `most`."""
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise GlmError(f"{option}={shown(value)} will not do: give a whole number, 1 to {most:,}.")
