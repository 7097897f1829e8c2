"""What all plots share. matplotlib is imported only once there is something to draw."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError, MissingExtraError
from pdlogit.formula.terms import spelt
from pdlogit.model.response import Response
from pdlogit.report.estimates import Key
from pdlogit.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SERIES = 10  # The colours in matplotlib's cycle.
MAX_TICKS = 40  # Labels that one axis can show legibly.
_LINE_HEIGHT = 1.2  # Of text, over its font size: ascenders and descenders reach past that.
GREY, BLUE, RED = "#808080", "#0072b2", "#d55e00"  # Apart for colour-blind eyes too.
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": "--", "zorder": 1}
LETTER = 0.58  # The width of a character, in font sizes. Most fonts are a little narrower.
SMALLEST = 6  # Points. Smaller text cannot be read in print.
_MOST_FOR_NAMES = 0.55  # Of the width of a subplot.
OBSERVED = "observed"  # In a legend, where it comes last.


def axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """Call this last, so that a refusal leaves no empty figure behind."""
    try:
        from matplotlib.axes import Axes
    except ImportError as error:
        raise MissingExtraError(
            "Plots need matplotlib, the extra of pdlogit[plot]. Run: pip install matplotlib"
        ) from error
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    elif not isinstance(ax, Axes):
        raise GlmError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}. Pick one.")
    return ax


def plain(label: Hashable, most: int = 44) -> str:
    """One short line that matplotlib shows as it is. Names tend to differ at their ends."""
    text = " ".join(str(label).split())
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    if text.startswith("_"):  # A legend would skip it.
        text = f" {text}"
    return text.replace("$", r"\$")


def brief(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else spelt(value)


def legend(ax: Axes, least: int = 2, caption: str = "") -> None:
    """Call this last. Fewer than `least` entries are not listed, and an earlier caption stays."""
    keep_fitted(ax, partial(place_legend, least=least, caption=caption))


def keep_fitted(ax: Axes, fit: Callable[[Axes], None]) -> None:
    """Call `fit` now, and again if the Axes has shrunk by the time that it is drawn."""
    from pdlogit.report.plots.resize import Watch

    fit(ax)
    ax.figure.add_artist(Watch(ax, fit))


def place_legend(ax: Axes, least: int = 2, caption: str = "", on_top: bool = False) -> None:
    from pdlogit.report.plots.legend_box import place

    entries = sorted(zip(*ax.get_legend_handles_labels()), key=lambda e: e[1] == OBSERVED)
    if not caption and (earlier := ax.get_legend()) is not None:
        caption = earlier.get_title().get_text()
    if len(entries) >= least or caption:
        place(ax, entries if len(entries) >= least else [], caption, on_top)


def font_size(name: str) -> float:
    """In points, under the style that is in force."""
    from matplotlib.font_manager import FontProperties

    return FontProperties(size=name).get_size_in_points()


def in_points(ax: Axes, pixels: float) -> float:
    return float(pixels * 72 / ax.figure.dpi)


def lay_out(ax: Axes) -> None:
    """Give the names on the y axis their room now, so that the Axes' size is known."""
    figure, cell = ax.figure.figure, ax.get_subplotspec()
    box = ax.get_position() if cell is None else cell.get_position(figure)
    letters = max(len(text.get_text()) for text in ax.get_yticklabels())
    room = _MOST_FOR_NAMES * in_points(ax, ax.figure.bbox.width) * box.width
    size = max(room / (LETTER * letters), SMALLEST)
    ax.tick_params(axis="y", labelsize=min(font_size("medium"), size))
    if (engine := figure.get_layout_engine()) is not None:
        engine.execute(figure)
    elif cell is not None:
        # A figure without a layout has room for about three digits, and the Axes gives the rest.
        longest = max(ax.get_yticklabels(), key=lambda text: len(text.get_text()))
        extra = longest.get_window_extent().width - 2 * font_size("medium") * figure.dpi / 72
        box.x0 += float(np.clip(extra / ax.figure.bbox.width, 0, 0.6 * box.width))
        ax.set_position(box)
        ax.set_in_layout(True)


def fit_names(ax: Axes) -> float:
    """Shrink the names on the y axis to the height of a row, which is returned in points."""
    row = in_points(ax, ax.bbox.height / abs(np.diff(ax.get_ylim())[0]))
    size = ax.yaxis.get_major_ticks(1)[0].label1.get_fontsize()
    ax.tick_params(axis="y", labelsize=min(float(size), row))
    return row


def thin_out(axis: Any, anchor: float) -> None:
    """Leave out the ticks whose labels would touch one that is nearer to the anchor."""
    ticks, texts = axis.get_ticklocs(), axis.get_ticklabels()
    kept: dict[float, Any] = {}
    for place in np.argsort(abs(np.arange(len(ticks)) - np.searchsorted(ticks, anchor))):
        box = texts[place].get_window_extent()
        if not box.padded(box.height / 2).count_overlaps(list(kept.values())):
            kept[ticks[place]] = box
    axis.set_ticks(sorted(kept))


def legible(count: int, table: str) -> None:
    if count > MAX_SERIES:
        raise GlmError(
            f"The groups and outcomes make {count:,} series, and a plot can tell {MAX_SERIES} "
            f"apart. Fit fewer of them, or draw your own from {table}()."
        )


def mean_name(response: Response) -> str:
    name = plain(response.name, 28)
    return {
        "binary": f"Probability of {name} = {plain(response.event, 16)}",
        "shares": "Probability of success",
        "outcomes": f"Probability of each {name}",
        "number": f"Mean of {name}",
    }[response.kind]


def split(table: pd.DataFrame, first: str, source: str) -> Iterator[tuple[Key, pd.DataFrame]]:
    """The series of a tidy table, whose key columns are those before `first`."""
    if not (names := list(table.columns[: list(table.columns).index(first)])):
        return iter([({}, table)])
    groups = table.groupby(names, sort=False, observed=True)
    legible(groups.ngroups, source)
    return ((dict(zip(names, key)), part) for key, part in groups)


def series_name(ax: Axes, result: Result, key: Key, label: str | None) -> str:
    """The model is named where the key alone would not tell its series apart."""
    keys = ", ".join(
        f"{plain(name, 16)} = {plain(brief(value), 24).strip()}" for name, value in key.items()
    )
    if label is None:
        taken = ax.get_legend_handles_labels()[1]  # Some end in a score, in brackets.
        if keys and not any(name == keys or name.startswith(f"{keys} (") for name in taken):
            return keys
        family, is_binary = result.family, result.model.response.is_binary
        kind = family.link.name if is_binary else family.name.replace("_", " ")
        label = f"{'lpm' if is_binary and family.is_quadratic else kind}: "
        label += result.model.recipe.text
    return ", ".join(filter(None, (plain(label), keys)))


def dodges(ax: Axes, count: int) -> Array:
    """Offsets that keep series at one level apart, and clear of those already drawn."""
    drawn = sum(not str(line.get_label()).startswith("_") for line in ax.lines)
    return (np.arange(count) - (count - 1) / 2 + drawn) * min(0.15, 0.7 / (count + drawn))


def areas(weights: Array, largest: float = 36) -> Array:
    """Of markers. The lightest stay visible."""
    return np.asarray(largest * (0.12 + 0.88 * weights / weights.max(initial=0)))


class _Levels(dict[Any, int]):
    """Each level's place. As an axis's formatter, it is there for the next fit that is drawn."""

    width = 44

    def __call__(self, place: float, _: Any = None) -> str:
        return next((plain(level, self.width) for level in self if self[level] == place), "")


def places(axis: Any, levels: Iterable[Any]) -> Array:
    """Where levels lie on an axis, which gains those that it lacks."""
    known = getattr(axis.get_major_formatter(), "func", None)
    known = known if isinstance(known, _Levels) else _Levels()
    found = np.array([known.setdefault(level, len(known)) for level in levels], float)
    room = in_points(axis.axes, axis.axes.bbox.width)
    line = _LINE_HEIGHT * font_size("small")
    most = MAX_TICKS if axis.axis_name == "y" else min(MAX_TICKS, room / line)
    ticks = range(0, len(known), ceil(len(known) / most))
    axis.set_ticks(ticks)
    axis.set_major_formatter(known)
    if axis.axis_name == "y":
        axis.axes.set_ylim(len(known) - 0.5, -0.5)
        return found
    known.width = 24
    axis.axes.set_xlim(-0.5, len(known) - 0.5)
    if len(ticks) * max(len(known(tick)) + 1 for tick in ticks) > room / (
        LETTER * font_size("medium")
    ):
        for text in axis.get_ticklabels():
            text.set(
                rotation=45 if len(ticks) <= most / 2 else 90, ha="right", rotation_mode="anchor"
            )
            text.set(va="center", fontsize="small")
    return found
