"""What the columns were at the fit, where new rows must be read the same way."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

import pandas as pd

from pdlogit.errors import GlmError
from pdlogit.formula.expression import Call, Expression, Name
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Factor, merged
from pdlogit.frame.labels import is_merely_sorted
from pdlogit.frame.reading import as_factor, is_category
from pdlogit.frame.source import Source
from pdlogit.frame.times import TIMELESS, TimeType
from pdlogit.messages import listed, shown

_ORDERINGS = ("<", "<=", ">", ">=")
COMPARISONS = (*_ORDERINGS, "==", "!=", "%in%")
_KINDS = {"M": ("dates", "pd.to_datetime"), "m": ("spans of time", "pd.to_timedelta")}


@dataclass(frozen=True)
class Types:
    times: dict[Any, str] = field(default_factory=dict)  # The `kind` of each column's TimeType.
    zones: dict[Any, str] = field(default_factory=dict)
    orders: dict[Any, tuple[Any, ...]] = field(default_factory=dict)  # Of categories under < or >.

    @classmethod
    def of(cls, expressions: Iterable[Expression], names: list[Any], source: Source) -> Types:
        source.preload(names)
        types = cls()
        for name in names:
            types.times[name], zone = source.time_type(name) or TIMELESS
            if zone is not None:
                types.zones[name] = zone
        for call in chain.from_iterable(expression.calls for expression in expressions):
            if call.function in _ORDERINGS:
                for name in (side.name for side in call.arguments if isinstance(side, Name)):
                    if name in names and is_category(source.dtype(name)):
                        types.orders[name] = _order(name, source)
        return types

    def comparable(self, call: Call, sides: list[Any]) -> list[Any]:
        """Categories take the order of the fit, and dates in text the zone of their column."""
        for place, node in enumerate(call.arguments):
            name = node.name if isinstance(node, Name) else None
            if name in self.orders and call.function in _ORDERINGS:
                order = self.orders[name]
                sides[place] = Factor(
                    as_factor(sides[place]).recoded(order).codes, order, "declared"
                )
            elif name in self.zones:
                sides[1 - place] = _in_zone(sides[1 - place], self.zones[name])
        return sides

    def check(self, source: Source, names: Iterable[Any]) -> None:
        """Refuse numbers where the fit had dates, and the reverse: both would be scored."""
        available = source.names
        names = [name for name in names if name in available]
        source.preload(names)
        for name, now in zip(names, map(source.time_type, names)):
            kind = self.times.get(name, "O")
            if now is None or (now.kind == kind and (now.zone is None) != (name in self.zones)):
                continue
            if refusal := self._refusal(name, now, source):
                raise GlmError(f"Column {shown(name)} held {refusal}.")

    def _refusal(self, name: Hashable, now: TimeType, source: Source) -> str | None:
        if name not in self.times and source.dtype(name) == "object":
            return None  # A file of format 1 does not say what objects were.
        if not source.parts([name]).reduce(partial(_filled, name)):
            return None
        if now.kind != (kind := self.times.get(name, "O")):
            held, remedy = _KINDS.get(kind, ("no dates or spans", "astype"))
            return f"{held} at the fit. Convert it with {remedy}"
        zone = self.zones.get(name)
        held = "without a time zone" if zone is None else f"in the time zone {zone}"
        return f"dates {held} at the fit. Make these alike, with .dt.tz_localize({zone!r})"


def _order(name: Hashable, source: Source) -> tuple[Any, ...]:
    category = source.parts([name]).reduce(partial(_levels, name), merged)
    if is_merely_sorted(category):
        raise GlmError(
            f"The levels of {shown(name)} are only sorted as text ({listed(category.levels)}), so "
            "< and > may mislead. Declare their order with pd.Categorical(column, [lowest, ..., "
            "highest], ordered=True), or confirm this one with .cat.as_ordered()."
        )
    return category.levels


def _levels(name: Hashable, columns: Columns) -> Factor:
    factor = columns.labels(name)
    return factor.with_codes(factor.codes[:0].copy())


def _filled(name: Hashable, columns: Columns) -> int:
    return int((~columns.gaps(name)).sum())


def _in_zone(value: Any, zone: str) -> Any:
    if isinstance(value, list):
        return [_in_zone(item, zone) for item in value]
    if not isinstance(value, str):
        return value
    try:
        moment = pd.Timestamp(datetime.fromisoformat(value))
        return (moment if moment.tz else moment.tz_localize(zone)).isoformat()
    except Exception as error:  # Each library of time zones has errors of its own.
        raise GlmError(
            f"{shown(value)} is no moment in {zone}. Write it as 2024-01-31T00:00+01:00"
        ) from error
