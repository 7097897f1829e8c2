"""Signs that the labels of a factor are not what their author meant."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

from pdlogit.arrays import Array
from pdlogit.errors import GlmError, LabelWarning
from pdlogit.messages import listed, shown

NUMBER_SHARE = 0.8

# A number as people and spreadsheets write it: any sign, currency, grouping and decimal mark.
_SIGN, _MONEY = r"[-+\u2212\u2013]", r"(?:[A-Z]{0,2}[$\u00a2-\u00a5\u20a0-\u20bf]|USD|EUR|GBP|CHF)"
_DIGITS = r"(?:\d{1,3}(?:[\s,.'\u2019_]\d{2,3})*[\s,.'\u2019_]\d{3}|\d+)(?:[.,]\d*)?|[.,]\d+"
_NUMBER = re.compile(
    rf"""(?:=?["'])?\(?{_SIGN}?\s?(?:{_MONEY}\s?)?{_SIGN}?\(?(?:{_DIGITS})(?:[eE][-+]?\d+)?"""
    rf"""(?:\s?(?:%|{_MONEY}))?\)?-?["']?"""
)
_DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ T]\d.*)?"
_MEASUREMENT = re.compile(rf"[<>~\u2264\u2265]?=?\s?{_NUMBER.pattern}\D{{0,8}}|{_DATE}")
_MANY_LEVELS = 15


def spells_numbers(levels: Sequence[Any], counts: Array) -> bool:
    """Whether over 80% of the rows of a text column spell numbers."""
    allowance = (1 - NUMBER_SHARE) * counts.sum() * (1 - 1e-12)
    for level, count in zip(levels, counts.tolist()):
        if count and not _NUMBER.fullmatch(str(level).strip()[:100]):
            allowance -= count
            if allowance <= 0:
                return False
    return bool(allowance > 0)


def numbers_as_text(name: str, levels: Sequence[Any], *, factor_will_do: bool = True) -> GlmError:
    """The refusal of a number column that arrived as text."""
    words = [level for level in levels if not _NUMBER.fullmatch(str(level).strip()[:100])]
    decorated = [level for level in levels if not _is_plain_number(level)]
    obstacles = words or decorated
    cause = f"because of {listed(obstacles)}" if obstacles else f"such as {listed(levels, 3)}"
    remedy = "Convert it, with pd.to_numeric or with read_csv's na_values, decimal and thousands"
    if all(re.fullmatch(_DATE, str(level).strip()) for level in levels[:100]):
        return GlmError(
            f"Column {shown(name)} holds dates as text. Convert it with pd.to_datetime."
        )
    if factor_will_do:
        remedy += (
            f", or write C({name if name.isidentifier() else f'`{name}`'}) to use it as labels"
        )
    return GlmError(f"Column {shown(name)} holds numbers stored as text, {cause}. {remedy}.")


def _is_plain_number(label: Any) -> bool:
    try:
        float(label)
    except (TypeError, ValueError):
        return False
    return True


def measurements(name: Any, levels: Sequence[Any]) -> list[Warning]:
    """A warning, if the many labels of a text column are mostly amounts or dates."""
    some = levels[:: len(levels) // 200 + 1]
    if len(levels) < _MANY_LEVELS:
        return []
    others = [level for level in some if not _MEASUREMENT.fullmatch(str(level).strip()[:100])]
    if len(others) >= (1 - NUMBER_SHARE) * len(some):
        return []
    return [
        LabelWarning(
            f"Column {shown(name)} is used as {len(levels):,} labels, but they look like amounts "
            f"or dates ({listed([*others[:2], *some[:3]])}). Convert it, or write C({name}) "
            "if they are labels."
        )
    ]


def near_duplicates(name: Any, levels: Sequence[Any]) -> list[Warning]:
    """A warning, if some labels differ only in case or outer spaces."""
    text = [level for level in levels if isinstance(level, str)]
    plain = [normalize("NFKC", level).strip().casefold() for level in text]
    if len(set(plain)) == len(plain):
        return []
    spellings: dict[str, list[str]] = {}
    for key, level in zip(plain, text):
        spellings.setdefault(key, []).append(level)
    twins = [group for group in spellings.values() if len(group) > 1]
    return [
        LabelWarning(
            f"Labels of {shown(name)} differ only in case or outer spaces, and are kept apart: "
            f"{listed(twins)}. To merge them, use .str.strip().str.lower()."
        )
    ]
