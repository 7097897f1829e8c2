"""A legend and a caption, inside the Axes and clear of the data.

Whatever lies outside an Axes can be cut off, or run into its neighbours. So the caption is the
legend's title, and if no corner is free the y axis grows to make room.
"""

from __future__ import annotations

import textwrap
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import collections, ticker

from pdlogit.report.plots.canvas import GUIDE, LETTER, font_size

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.legend import Legend
    from matplotlib.lines import Line2D
    from matplotlib.path import Path
    from matplotlib.transforms import Bbox

_CORNERS = ("upper left", "upper right", "lower right", "lower left")
_FONTS = ("small", "x-small", "xx-small")  # The first that fits is used.
_HANDLE = 7  # The characters that an entry's symbol and margins take.
_SLACK = 1.15  # A layout may yet shrink the Axes by about this much.
_MOST_ROOM = 0.6  # Of the Axes' height.


def place(ax: Axes, entries: list[tuple[Artist, str]], caption: str, on_top: bool) -> None:
    ax.autoscale_view()  # Takes back the room that was made for an earlier legend.
    ax.apply_aspect()
    for font in _FONTS:
        if _place(ax, entries, caption, on_top, font, must=font == _FONTS[-1]):
            return


def _place(
    ax: Axes, entries: list[tuple[Artist, str]], caption: str, on_top: bool, font: str, must: bool
) -> bool:
    """Whether there is room for it in this font. If it `must`, it takes what there is."""
    size = font_size(font) * ax.figure.dpi / 72
    width = max(int(ax.bbox.width / _SLACK / (LETTER * size)), 2 * _HANDLE)
    labels = [_wrapped(label, width - _HANDLE) for _, label in entries]

    def box(corner: Any, columns: int, letters: int) -> Legend:
        legend = ax.legend(
            [handle for handle, _ in entries],
            labels,
            title=_wrapped(caption, letters) or None,
            loc=corner,
            ncols=columns,
            fontsize=font,
            title_fontsize=font,
            alignment="left",
            frameon=True,
            edgecolor="none",
            framealpha=0.9,
            shadow=False,
            numpoints=1,
            scatterpoints=1,
        )
        legend.set_in_layout(False)  # Or one that sticks out would shrink its Axes further.
        return legend

    longest = max(map(len, labels), default=0) + _HANDLE
    if not on_top:
        legend = box(_CORNERS[0], 1, min(width, max(longest, width // 2)))
        marks = [line for line in ax.lines if line.get_zorder() != GUIDE["zorder"]]
        # Better to hide a piece of a guide than to squeeze the data.
        for lines, corner in product((list(ax.lines), marks), _CORNERS):
            legend.set(loc=corner)
            taken = legend.get_window_extent().expanded(_SLACK, _SLACK).padded(size / 3)
            if taken.width < _SLACK * ax.bbox.width and not _covers(taken, ax, lines):
                return True
    taken = box(_CORNERS[0], max(width // longest, 1), width).get_window_extent()
    share = (taken.height * _SLACK + size) / ax.bbox.height
    if fits := must or (share <= _MOST_ROOM and taken.width + size <= ax.bbox.width):
        _make_room(ax, share)
    return bool(fits)


def _wrapped(text: str, width: int) -> str:
    """No word is broken, as that could part a dollar sign from its backslash."""
    return textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)


def _covers(box: Bbox, ax: Axes, lines: list[Line2D]) -> bool:
    """Whether the box covers any of these lines, or any of the Axes' points, bars and bands."""
    points = []
    strokes: list[Path] = []
    areas: list[Path] = []
    for line in lines:
        path = line.get_transform().transform_path(line.get_path())
        points.append(path.vertices)
        if line.get_linestyle() != "None":
            strokes.append(path)
    for drawn in ax.collections:
        if isinstance(drawn, collections.PathCollection):
            points.append(ax.transData.transform(np.asarray(drawn.get_offsets())))
        else:
            paths = strokes if isinstance(drawn, collections.LineCollection) else areas
            paths.extend(map(ax.transData.transform_path, drawn.get_paths()))
    return (
        any(box.count_contains(xy) for xy in points)
        or any(path.intersects_bbox(box, filled=False) for path in strokes)
        or any(path.intersects_bbox(box) for path in areas)
    )


def _make_room(ax: Axes, share: float) -> None:
    """Leave this share of the Axes' height empty at the top."""
    height = 1 / (1 - min(share, _MOST_ROOM))
    top = (ax.transAxes + ax.transData.inverted()).transform((0, height))[1]
    ax.set_ylim(top=top, auto=None)
    if type(ax.yaxis.get_major_locator()) is ticker.AutoLocator:
        ax.yaxis.set_major_locator(_BesideData())


class _BesideData(ticker.AutoLocator):
    """The legend's room has no ticks, so that an axis of probabilities does not read 1.2."""

    def __call__(self) -> Any:
        assert self.axis is not None
        ticks, (low, high) = np.asarray(super().__call__()), self.axis.get_data_interval()
        return ticks[ticks <= high + 0.1 * (high - low)]
