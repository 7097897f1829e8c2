"""Coefficients with their intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdlogit.errors import GlmError
from pdlogit.frame.columns import name_list
from pdlogit.messages import shown, suggestion
from pdlogit.report.plots import canvas
from pdlogit.report.plots.canvas import GUIDE, MAX_TICKS
from pdlogit.results.collection import Collection

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_FARTHEST = 200  # In log odds. The margins of a log axis overflow not far beyond.


def forest(
    results: Collection,
    table: pd.DataFrame,
    terms: Any,
    odds_ratios: bool,
    conf_level: float,
    label: str | None,
    ax: Axes | None,
) -> Axes:
    table["is_aliased"] = np.concatenate([r.estimate.aliased for r in results.fitted.values()])
    table = _chosen(table, results, terms)
    strength = table.statistic.abs().groupby(table.term, sort=False).max()
    names = strength.index[strength.fillna(-1).rank(ascending=False, method="first") <= MAX_TICKS]
    series = list(canvas.split(table[table.term.isin(names)], "term", "tidy"))

    ax = canvas.axes(ax, (8, min(1.4 + len(names) * (0.14 + 0.08 * len(series)), 16)))
    place = pd.Series(canvas.places(ax.yaxis, names), names)
    for (key, part), dodge in zip(series, canvas.dodges(ax, len(series))):
        y = place[part.term].to_numpy() + dodge
        x = part[["estimate", "conf_low", "conf_high"]].to_numpy().T
        x = np.where(np.isfinite(x), x, np.nan)
        x = np.exp(x.clip(-_FARTHEST, _FARTHEST)) if odds_ratios else x
        name = canvas.series_name(ax, results.first, key, label)
        (line,) = ax.plot(x[0], y, "o", markersize=5, label=name)
        ax.hlines(y, *x[1:], color=line.get_color())
        for k in np.flatnonzero(np.isnan(x[0])):
            row = part.iloc[k]
            _not_finite(ax, y[k], row.estimate, row.is_aliased, odds_ratios, line.get_color())
    ax.axvline(int(odds_ratios), **GUIDE)
    ax.update_datalim([(int(odds_ratios), 0)], updatey=False)
    if odds_ratios:
        _ratio_scale(ax)
    ax.margins(x=0.1)
    ax.set_xlabel(f"{'Odds ratio' if odds_ratios else 'Estimate'} ({100 * conf_level:g}% interval)")
    if len(names) < len(strength):
        lost = (~np.isfinite(table.estimate[~table.term.isin(names)])).sum()
        text = f"The {len(names)} most significant of {len(strength):,} terms"
        canvas.note(ax, text + f"\n{lost:,} not shown are infinite or aliased" * bool(lost))
    canvas.legend(ax, loc="upper left", bbox_to_anchor=(1, 1))  # Every row inside is in use.
    return ax


def _chosen(table: pd.DataFrame, results: Collection, terms: Any) -> pd.DataFrame:
    if terms is None:  # Intercepts and cutpoints are no effects, and would set the scale.
        slopes = np.concatenate([r.labels.is_slope for r in results.fitted.values()])
        table = table.loc[slopes] if slopes.any() else table
    else:
        known = dict.fromkeys(table.term)
        for term in (terms := name_list(terms)):
            if not isinstance(term, str) or term not in known:
                raise GlmError(f"There is no term {shown(term)}. {suggestion(term, known)}")
        table = table[table.term.isin(terms)]
    if table.empty:
        raise GlmError("There is no coefficient to draw. Name some of the terms in tidy().")
    return table


def _not_finite(ax: Axes, y: float, value: float, aliased: bool, ratio: bool, colour: Any) -> None:
    """Words at the edge of the Axes, as any point on the scale would be a finite stand-in."""
    if np.isnan(value):
        x, side, text = 0.01, "left", "aliased" if aliased else "not determined"
    elif value > 0:
        x, side, text = 0.99, "right", "∞ →"
    else:
        x, side, text = 0.01, "left", "← 0" if ratio else "← \N{MINUS SIGN}∞"
    ax.text(x, y, text, transform=ax.get_yaxis_transform(), ha=side, va="center", color=colour)


def _ratio_scale(ax: Axes) -> None:
    """A log axis with plain numbers, at round values however short it is."""
    from matplotlib import ticker

    ax.set_xscale("log")
    span = ax.dataLim.x1 / ax.dataLim.x0
    if span < 300:
        short = ticker.MaxNLocator(6) if span < 5 else ticker.LogLocator(subs=(1, 2, 5))
        ax.xaxis.set_major_locator(short)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())
