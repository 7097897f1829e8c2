"""The effects of a grouping's levels, in order of size."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdlogit.distributions import critical
from pdlogit.errors import GlmError
from pdlogit.messages import shown, suggestion
from pdlogit.report.plots import canvas
from pdlogit.report.plots.canvas import GUIDE, MAX_TICKS, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_DRAWN = 500  # More levels than this are finer than a page shows.


def caterpillar(
    table: pd.DataFrame, group: Hashable, term: Hashable, conf_level: float, ax: Axes | None
) -> Axes:
    table = _only(_only(table, "group", group), "term", term)
    group, term = plain(table.group.iloc[0], 24), plain(table.term.iloc[0], 24)
    ranked = table[np.isfinite(table.estimate)].sort_values("estimate", ascending=False)
    count, lost = len(ranked), len(table) - len(ranked)
    if not count:
        raise GlmError(f"No level of {group} has a finite effect. See group_effects().")
    ranks = np.unique(np.linspace(0, count - 1, min(count, _MAX_DRAWN)).round().astype(int))
    x, errors = ranked.estimate.to_numpy()[ranks], ranked.std_error.to_numpy()[ranks]
    reach, is_named = critical(conf_level, np.inf) * errors, count <= MAX_TICKS

    ax = canvas.axes(ax, (6.4, 1.4 + 0.19 * count) if is_named else None)
    y = canvas.places(ax.yaxis, ranked.level) if is_named else ranks + 1
    (marks,) = ax.plot(x, y, "o", markersize=4 if is_named else 2)
    ax.hlines(y, x - reach, x + reach, color=marks.get_color(), alpha=1 if is_named else 0.25)
    ax.axvline(0, **GUIDE)
    interval = f" ({100 * conf_level:g}% interval)" if np.isfinite(errors).any() else ""
    ax.set_xlabel(f"{term} by {group}{interval}")
    ax.set_ylabel(group if is_named else f"Rank among {count:,} levels")
    if not is_named:
        ax.set_yticks([1, *(int(rank) for rank in ax.get_yticks() if 1 < rank <= count)])
    ax.yaxis.set_inverted(True)
    canvas.lay_out(ax)
    if is_named:
        canvas.fit_names(ax)
    notes = []
    if len(ranks) < count:
        notes.append(f"{len(ranks)} levels are drawn, evenly by rank.")
    if lost:
        notes.append(f"Not drawn: {lost:,} with no finite effect.")
    canvas.legend(ax, caption=" ".join(notes))
    return ax


def _only(table: pd.DataFrame, column: str, value: Any) -> pd.DataFrame:
    """The rows with this value, or by default with the first."""
    known = table[column].unique().tolist()
    if value is not None and (not isinstance(value, Hashable) or value not in known):
        raise GlmError(f"There is no {column} {shown(value)}. {suggestion(value, known)}")
    return table[table[column] == (known[0] if value is None else value)]
