"""Signs that the labels of a factor are not what their author meant."""

from __future__ import annotations

import datetime
import re
from collections.abc import Hashable, Sequence
from math import isnan, nan
from typing import Any
from unicodedata import normalize

from pdlogit.arrays import Array
from pdlogit.errors import GlmError, LabelWarning
from pdlogit.frame.factor import Factor, dictionary_order
from pdlogit.messages import listed, shown

NUMBER_SHARE = 0.8  # Text with more numbers than this is taken for numbers with some typos.

# A number as people and spreadsheets write it: any sign, currency, grouping and decimal mark.
_SIGN, _MONEY = r"[-+\u2212\u2013]", r"(?:[A-Z]{0,2}[$\u00a2-\u00a5\u20a0-\u20bf]|USD|EUR|GBP|CHF)"
_DIGITS = r"(?:\d{1,3}(?:[\s,.'\u2019_]\d{2,3})*[\s,.'\u2019_]\d{3}|\d+)(?:[.,]\d*)?|[.,]\d+"
_NUMBER = re.compile(
    rf"""(?:=?["'])?\(?{_SIGN}?\s?(?:{_MONEY}\s?)?{_SIGN}?\(?(?:{_DIGITS})(?:[eE][-+]?\d+)?"""
    rf"""(?:\s?(?:%|{_MONEY}))?\)?-?["']?"""
)
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
_DATE = (
    r"(?:[A-Za-z]{3,9},?\s)?(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"  # Perhaps after a weekday.
    rf"|\d{{1,4}}(?:st|nd|rd|th|\.)?[-/\s]?{_MONTH},?[-/\s]?\d{{1,4}}"
    rf"|{_MONTH}[-/\s](?:\d{{1,2}}(?:st|nd|rd|th)?,?[-/\s])?\d{{2,4}})(?:,?[ T:]\d.*)?"
)
_CLOCK = r"\d{1,2}:\d\d(?::\d\d[.\d]*)?(?i:\s?[ap]m)?"
_MEASUREMENT = re.compile(rf"[<>~\u2264\u2265]?=?\s?{_NUMBER.pattern}\D{{0,8}}|{_DATE}|{_CLOCK}")
_MANY_LEVELS = 15  # Fewer may well be real categories, such as bands of age.
#: What Stata, SAS and spreadsheets write for a gap.
_PLACEHOLDERS = {".", "..", "-", "--", "\u2013", "\u2014", "?"}


def may_be_numbers(factor: Factor) -> bool:
    """Whether labels need the checks for text. A category does if a word stands among numbers,
    as when a survey's file labels one of its values. Parquet makes all of those text.
    """
    if factor.origin != "declared":
        return factor.origin == "text"
    levels = factor.levels
    text = [level for level in levels if isinstance(level, str)]
    if len(text) < len(levels) or len(levels) < _MANY_LEVELS:
        return 0 < len(text) < len(levels)
    return any(map(_spells_number, text)) and not all(map(_spells_number, text))


def _spells_number(label: Hashable) -> bool:
    return bool(_NUMBER.fullmatch(str(label).strip()[:100]))


def words_first(levels: Sequence[Any]) -> list[Any]:
    """For a message: the labels that keep a column from being numbers, then the others."""
    return sorted(levels, key=_spells_number)


def spells_numbers(levels: Sequence[Any], counts: Array) -> bool:
    """Whether over 80% of the rows of a text column spell numbers."""
    allowance = (1 - NUMBER_SHARE) * counts.sum() * (1 - 1e-12)
    for level, count in zip(levels, counts.tolist()):
        if count and not _spells_number(level):
            allowance -= count
            if allowance <= 0:
                return False
    return bool(allowance > 0)


def numbers_as_text(name: str, levels: Sequence[Any], *, factor_will_do: bool = True) -> GlmError:
    """The refusal of a number column that arrived as text."""
    words = [level for level in levels if not _spells_number(level)]
    decorated = [level for level in levels if isnan(number_or_nan(level))]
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


def number_or_nan(label: Any) -> float:
    try:
        return float(label)
    except (TypeError, ValueError, OverflowError):
        return nan


def placeholders(name: Hashable, levels: Sequence[Any]) -> list[Warning]:
    """A warning, if a label is a mark for "no value". Beside a plus, a minus is a result."""
    marks = {level.strip() for level in levels if isinstance(level, str) and len(level) < 13}
    if not (
        found := sorted(marks & (_PLACEHOLDERS - {"-", "--"} if "+" in marks else _PLACEHOLDERS))
    ):
        return []
    return [
        LabelWarning(
            f"Column {shown(name)} has {listed(found)} as a level. If that marks a gap, make it "
            f"one, as with read_csv's na_values={found}. If it is a level, write C({name})."
        )
    ]


def check_spellings(name: Hashable, levels: Sequence[Any]) -> None:
    """Refuse 1 beside "1", which would be two levels or clusters of one name."""
    if str not in (kinds := set(map(type, levels))) or len(kinds) == 1:
        return
    text = {level for level in levels if isinstance(level, str)}
    for level in levels:
        if level not in text and str(level) in text:
            raise GlmError(
                f"{shown(name)} has both {shown(level)} and the text {shown(str(level))}. "
                "Give the column one type, with astype(str) or pd.to_numeric."
            )


def check_dates(name: Hashable, levels: Sequence[Any]) -> None:
    """Refuse dates that a word among them has made labels, as in a spreadsheet's column."""
    if levels and isinstance(levels[-1], datetime.date):  # Dates sort after numbers and text.
        others = [level for level in levels if not isinstance(level, datetime.date)]
        raise GlmError(
            f"Column {shown(name)} holds dates, and also {listed(others)}. Correct those, or make "
            f"them gaps with pd.to_datetime(errors='coerce'), or write C({name}) for labels."
        )


def is_merely_sorted(category: Factor) -> bool:
    """`read_spss`, `as_factors` and `astype` sort text, and that is seldom its order."""
    levels = list(category.levels)
    if category.is_ordered or not any(isinstance(level, str) for level in levels):
        return False
    return levels in (dictionary_order(levels), sorted(levels, key=str))


def measurements(name: Hashable, levels: Sequence[Any]) -> list[Warning]:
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


def near_duplicates(name: Hashable, levels: Sequence[Any]) -> list[Warning]:
    """A warning, if some labels differ only in case, outer spaces or type."""
    if str not in (kinds := set(map(type, levels))):
        return []
    text = levels if kinds == {str} else list(map(str, levels))
    if not "".join(text).isascii():
        text = [normalize("NFKC", label) for label in text]
    plain = list(map(str.casefold, map(str.strip, text)))
    if len(set(plain)) == len(plain):
        return []
    spellings: dict[str, list[Any]] = {}
    for key, level in zip(plain, levels):
        spellings.setdefault(key, []).append(level)
    twins = [group for group in spellings.values() if len(group) > 1]
    return [
        LabelWarning(
            f"Labels of {shown(name)} differ only in case, outer spaces or type, and are kept "
            f"apart: {listed(twins)}. To merge them, use .astype(str).str.strip().str.lower()."
        )
    ]
