"""The phrases that errors and warnings share."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

import numpy as np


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
