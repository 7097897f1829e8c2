"""What the columns were at the fit, where new rows must be read the same way."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

import pandas as pd

from pdlogit.errors import GlmError
from pdlogit.formula.expression import Call, Expression, Name, walk
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Factor
from pdlogit.frame.reading import as_factor, zone_of
from pdlogit.frame.source import Source
from pdlogit.messages import shown

_ORDERINGS = ("<", "<=", ">", ">=")
COMPARISONS = (*_ORDERINGS, "==", "!=", "%in%")
_KINDS = {"M": ("dates", "pd.to_datetime"), "m": ("spans of time", "pd.to_timedelta")}


@dataclass(frozen=True)
class Types:
    times: dict[Any, str] = field(default_factory=dict)  # NumPy's letter for dates or for spans.
    zones: dict[Any, str] = field(default_factory=dict)
    orders: dict[Any, tuple[Any, ...]] = field(default_factory=dict)  # Of categories under < or >.

    @classmethod
    def of(
        cls, expressions: Iterable[Expression], names: list[Any], dtype_of: Callable[[Any], Any]
    ) -> Types:
        types, dtypes = cls(), {name: dtype_of(name) for name in names}
        for name, dtype in dtypes.items():
            if dtype.kind in _KINDS:
                types.times[name] = dtype.kind
                if (zone := zone_of(dtype)) is not None:
                    types.zones[name] = zone
        for node in (
            node for e in expressions if isinstance(e.tree, Call) for node in walk(e.tree)
        ):
            if isinstance(node, Call) and node.function in _ORDERINGS:
                for name in (side.name for side in node.arguments if isinstance(side, Name)):
                    if isinstance(dtype := dtypes.get(name), pd.CategoricalDtype):
                        types.orders[name] = tuple(dtype.categories.tolist())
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
        for name in (name for name in names if name in source.names):
            then, now = self.times.get(name), source.dtype(name).kind
            is_changed = now != then and (now in _KINDS or (then is not None and now in "iufb"))
            if is_changed and source.parts([name]).reduce(partial(_filled, name)):
                held, remedy = _KINDS.get(then or "", ("no dates or spans", "astype"))
                raise GlmError(
                    f"Column {shown(name)} held {held} at the fit. Convert it with {remedy}."
                )


def _filled(name: Any, columns: Columns) -> int:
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
