"""Margins along one predictor, over the data."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.inference.margins.population import Population
from pdlogit.inference.margins.predictions import margins
from pdlogit.messages import shown
from pdlogit.prediction.means import ROUNDING
from pdlogit.report.estimates import Key, group_key
from pdlogit.report.plots import canvas
from pdlogit.report.plots.along import Along
from pdlogit.report.plots.canvas import GUIDE, OBSERVED, plain
from pdlogit.report.plots.observed import Observed, adjusted_for, observed
from pdlogit.results.collection import Collection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DATA = "_observed"  # A label that the legend skips.
_MAX_NAMED = 4  # Columns in the caption.


class _EffectCurve(NamedTuple):
    key: Key
    along: Along
    values: Array  # The margins and the ends of their intervals, by the steps of the grid.
    points: Observed | None


@dataclass(frozen=True)
class EffectPlot:
    """What `plot.effect` is asked for."""

    x: Hashable
    by: Sequence[Any]
    at: Mapping[Any, Any]
    shows_data: bool
    conf_level: float

    def curves(self, results: Collection, data: Any, unseen: str) -> list[_EffectCurve]:
        canvas.legible(len(results.fitted), "margins")
        groups = results.on_rows(partial(Along, self.x, unseen, self.by), data, unseen)
        found = [
            curve._replace(key=group_key(results, group) | curve.key)
            for group, along in groups.items()
            for curve in self._of_one_fit(along)
        ]
        canvas.legible(len(found), "margins")
        return found

    def _of_one_fit(self, along: Along) -> Iterator[_EffectCurve]:
        result, size, inputs = along.result, len(along.grid), along.population.inputs
        at = {
            inputs.resolved(name, "at"): list(value)
            if pd.api.types.is_list_like(value)
            else [value]
            for name, value in self.at.items()
        }
        if self.x in at or self.x in self.by:
            raise GlmError(f"{shown(self.x)} is what varies here. Leave it out of at and by.")
        self._check_count(along, at)
        settings = at | {self.x: along.values}
        table = margins(
            result, [self.x], self.by, settings, along.given, self.conf_level, along.unseen
        )
        values = np.array([table[name] for name in ("estimate", "conf_low", "conf_high")])
        names = list(table)[: list(table).index(self.x)]
        keys = [{n: table[n][start] for n in names} for start in range(0, values.shape[1], size)]
        curves = values.reshape(3, len(keys), size)
        points = observed(along, keys, at, curves[0]) if self.shows_data else repeat(None)
        return map(_EffectCurve, keys, repeat(along), curves.swapaxes(0, 1), points)

    def _check_count(self, along: Along, at: dict[Any, list[Any]]) -> None:
        """Before the work is done."""
        response, count = along.result.model.response, 1
        if self.by:
            split = Population.of(along.result, along.given, "margins", self.by, along.unseen)
            count = len(split.weights)
            if count > canvas.MAX_SERIES:
                raise GlmError(
                    f"by makes {count:,} curves, and a plot can tell {canvas.MAX_SERIES} apart. "
                    f"Pick some values, as in at={{{shown(self.by[0])}: [...]}}."
                )
        count *= len(response.labels) if response.kind == "outcomes" else 1
        canvas.legible(count * int(np.prod([len(values) for values in at.values()])), "margins")


def effect(
    results: Collection,
    asked: EffectPlot,
    data: Any,
    unseen: str,
    label: str | None,
    ax: Axes | None,
) -> Axes:
    curves, response = asked.curves(results, data, unseen), results.first.model.response
    ax = canvas.axes(ax)
    for (key, along, values, points), dodge in zip(curves, canvas.dodges(ax, len(curves))):
        grid, name = along.on(ax, along.grid), canvas.series_name(ax, along.result, key, label)
        if along.levels:
            (line,) = ax.plot(grid + dodge, values[0], "o", markersize=5, label=name)
            ax.vlines(grid + dodge, *values[1:], color=line.get_color())
        else:
            (line,) = ax.plot(grid, values[0], label=name, linewidth=2)
            ax.fill_between(grid, *values[1:], color=line.get_color(), alpha=0.18, linewidth=0)
        if points is not None and len(points.x):
            points = points._replace(x=along.on(ax, points.x) + dodge * bool(along.levels))
            _draw_points(ax, points, line.get_color(), bool(along.levels))
        if response.is_binary and (abs(values[0] - 0.5) > 0.5 + ROUNDING).any():
            ax.axhline(0, **GUIDE)
            ax.axhline(1, **GUIDE)
    ax.set_ylabel(canvas.mean_name(response))
    canvas.legend(ax, 1 if curves[0].key else 2, _caption(curves, asked))
    return ax


def _caption(curves: list[_EffectCurve], asked: EffectPlot) -> str:
    if any(np.isnan(curve.values[0]).any() for curve in curves):
        return "Nothing is drawn where the fit cannot estimate the mean, as with aliasing."
    if not (others := adjusted_for(curves[0].along, asked.at)):
        return ""
    names = [plain(name, 24).strip() for name in others]
    if len(names) > _MAX_NAMED:
        names[_MAX_NAMED - 1 :] = [f"{len(names) - _MAX_NAMED + 1} more"]
    listing = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    return f"{'Fit and points adjusted' if asked.shows_data else 'Adjusted'} for {listing}."


def _draw_points(ax: Axes, points: Observed, colour: Any, is_dodged: bool) -> None:
    """Points that another fit has drawn are not drawn again."""
    drawn = [np.asarray(c.get_offsets()) for c in ax.collections if c.get_label() == _DATA]
    xy, slack = np.column_stack([points.x, points.y]), np.array([is_dodged / 2, 0]) + 1e-9
    if any(len(other) == len(xy) and np.allclose(other - xy, 0, atol=slack) for other in drawn):
        return
    style: dict[str, Any] = {"facecolors": "none", "alpha": 0.7, "linewidths": 1}
    if not drawn:
        ax.scatter([], [], 30, edgecolors=canvas.GREY, label=OBSERVED, **style)
    are_rows = np.ptp(points.weight) == 0 and len(xy) > 10
    areas = canvas.areas(points.weight, 30 if are_rows else 110)
    ax.scatter(points.x, points.y, areas, edgecolors=colour, label=_DATA, **style)
