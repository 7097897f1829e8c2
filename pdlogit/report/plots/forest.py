"""Estimates with their intervals, on the rows of a regression table and beside their numbers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame.columns import name_list
from pdlogit.messages import shown, suggestion
from pdlogit.report.cells import REFERENCE, WITH_INTERVAL, Cells
from pdlogit.report.estimates import Estimates
from pdlogit.report.plots import canvas
from pdlogit.report.plots.canvas import GREY, GUIDE, MAX_TICKS, plain
from pdlogit.report.rows import Names, Row, merged
from pdlogit.results.result import Result

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.text import Text

_FARTHEST = 1e40  # Of a ratio, or its inverse. The margins of a log axis overflow not far beyond.
_SPREAD = 0.8  # The share of a row that its series take.
_MOST_FOR_NUMBERS = 0.6  # Of the Axes' width.


def chosen(series: list[Estimates], terms: Any, as_ratios: bool) -> list[Estimates]:
    """By the names of coefficients or of variables. Intercepts would set the scale for all."""
    if terms is None:
        if as_ratios:
            return [each.slopes() for each in series]
        slopes = [each.where(each.columns["is_slope"]) for each in series]
        return slopes if any(each.rows for each in slopes) else series
    names = [
        [(term, ":".join(row.variables)) for term, row in zip(each.columns["term"], each.rows)]
        for each in series
    ]
    known = dict.fromkeys(name for pairs in names for pair in pairs for name in pair)
    for term in (terms := name_list(terms)):
        if not isinstance(term, str) or term not in known:
            raise GlmError(f"There is no term {shown(term)}. {suggestion(term, known)}")
    return [
        each.where(np.array([not set(pair).isdisjoint(terms) for pair in pairs], bool))
        for each, pairs in zip(series, names)
    ]


def forest(
    series: list[Estimates],
    result: Result,
    labels: Mapping[Any, Any] | None,
    label: str | None,
    ax: Axes | None,
) -> Axes:
    canvas.legible(len(series), "tidy")
    if not any(each.rows for each in series):
        raise GlmError("There is no coefficient to draw. Name some of the terms in tidy().")
    Names(labels, (line for each in series for line in each.lines()))  # Refuses before drawing.
    series, caption = _strongest(series)
    is_new, ax = ax is None, canvas.axes(ax)
    drawn = getattr(ax.yaxis.get_major_formatter(), "func", None)
    if not isinstance(drawn, _Forest):
        drawn = _Forest(series[0].metadata.is_ratio, owns_figure=is_new)
    elif drawn.is_ratio != series[0].metadata.is_ratio:
        raise GlmError("Ratios and differences cannot share an axis. Draw on another Axes.")
    drawn.labels |= labels or {}
    for each in series:
        (marks,) = ax.plot([], [], "o", label=canvas.series_name(ax, result, each.key, label))
        drawn.series.append((each, marks))
    drawn.draw(ax)
    canvas.keep_fitted(ax, partial(drawn.fit_text, caption=caption))
    return ax


def _strongest(series: list[Estimates]) -> tuple[list[Estimates], str]:
    """As many rows as can be read, and a caption if that is not all."""
    has_tests = any(np.isfinite(each.columns["statistic"]).any() for each in series)
    strength: dict[Any, float] = {}
    for each in series:
        sizes = each.columns["statistic" if has_tests else "estimate"]
        sizes = np.log(sizes) if each.metadata.is_ratio and not has_tests else sizes
        for row, size in zip(each.rows, np.where(np.isfinite(sizes), abs(sizes), -1)):
            strength[row.identity] = max(size, strength.get(row.identity, -1))
    if len(strength) <= MAX_TICKS:
        return series, ""
    ranked = sorted(strength, key=strength.__getitem__, reverse=True)
    kept, lost = set(ranked[:MAX_TICKS]), sum(strength[row] < 0 for row in ranked[MAX_TICKS:])
    caption = (
        f"The {MAX_TICKS} {'most significant' if has_tests else 'largest'} of {len(ranked):,}."
    )
    if lost:
        caption += f" Of the others, {lost:,} have no finite test."
    return [s.where(np.array([r.identity in kept for r in s.rows], bool)) for s in series], caption


def _with_minus(text: str) -> str:
    return text.replace("-", "\N{MINUS SIGN}")


class _Words(NamedTuple):
    in_full: str
    in_brief: str  # Without the interval.


@dataclass(eq=False)
class _Forest:
    """All that an Axes shows. As its y formatter, it is there for the next fit to join."""

    is_ratio: bool
    owns_figure: bool
    series: list[tuple[Estimates, Any]] = field(default_factory=list)  # Each with its markers.
    labels: dict[Any, Any] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)  # Of the rows.
    artists: list[Artist] = field(default_factory=list)  # Those that each drawing replaces.
    numbers: dict[Text, _Words] = field(default_factory=dict)
    limits: tuple[float, float] = (0, 1)  # Of the estimates, with their margins.

    def __call__(self, place: float, _: Any = None) -> str:
        return self.names[round(place)] if 0 <= round(place) < len(self.names) else ""

    @property
    def null(self) -> float:
        return float(self.is_ratio)

    def draw(self, ax: Axes) -> None:
        for artist in (*self.artists, *self.numbers):
            artist.remove()
        rows = merged(line for each, _ in self.series for line in each.lines())
        names, count = Names(self.labels, rows), len(self.series)
        self.names = [
            plain(": ".join(filter(None, (names.variable(row), names.level(row))))) for row in rows
        ]
        self.artists, self.numbers = [], {}
        self._scale(ax)
        ax.set_yticks(range(len(rows)))
        ax.yaxis.set_major_formatter(self)
        ax.yaxis.grid(False)
        ax.tick_params(axis="y", which="both", length=0)
        ax.set_ylim(len(rows) - 0.5, -0.5)
        self.artists.append(ax.vlines(self.null, -0.5, len(rows) - 0.5, **GUIDE))
        # Bands keep a row's series together.
        for row in range(0, len(rows) if count > 1 else 0, 2):
            self.artists.append(
                ax.axhspan(row - 0.5, row + 0.5, color=GREY, alpha=0.1, linewidth=0)
            )
        for k, (each, marks) in enumerate(self.series):
            self._draw_series(ax, each, marks, rows, (k - (count - 1) / 2) * _SPREAD / count)
        if self.owns_figure:
            width = 5.6 + 0.085 * max(map(len, self.names))
            height = 0.9 + 0.3 * (count > 1) + len(rows) * (0.1 + 0.18 * count)
            ax.figure.figure.set_size_inches(width, min(max(height, 1.6), 16))
            ax.spines["left"].set_visible(False)
        canvas.lay_out(ax)

    def _draw_series(
        self, ax: Axes, series: Estimates, marks: Any, rows: list[Row], dodge: float
    ) -> None:
        places = {row.identity: place + dodge for place, row in enumerate(rows)}
        y, colour = np.array([places[row.identity] for row in series.rows]), marks.get_color()
        x, low, high = self._positions(series)
        marks.set(data=(x, y), markersize=5)
        self.artists.append(ax.hlines(y, low, high, color=colour))
        references = sorted(places[identity] for identity in series.references())
        # No point on the scale can stand for an infinite estimate, so an arrow points off it.
        estimates = series.columns["estimate"]
        for marker, at, heights in (
            ("o", self.null, references),
            ("<", self.limits[0], y[estimates == (0 if self.is_ratio else -np.inf)]),
            (">", self.limits[1], y[estimates == np.inf]),
        ):
            style: dict[str, Any] = {"color": colour, "markersize": 5, "markerfacecolor": "none"}
            if len(heights):
                self.artists += ax.plot(
                    [at] * len(heights), heights, marker, clip_on=False, **style
                )
        cells = (Cells(form, self._digits()).of(series) for form in (WITH_INTERVAL, "{estimate}"))
        texts = [
            *zip(y, map(_Words, *(map(_with_minus, column) for column in cells))),
            *((height, _Words(REFERENCE, "ref.")) for height in references),
        ]
        column: dict[str, Any] = {
            "transform": ax.get_yaxis_transform(),
            "ha": "right",
            "va": "center",
        }
        column |= {"color": colour} if len(self.series) > 1 else {}
        self.numbers |= {ax.text(0.99, y, "", **column): words for y, words in texts}

    def _digits(self) -> int:
        """Changes in a probability need more decimals than ratios do, and grams need none."""
        size = max(map(abs, self.limits))
        return 2 if self.is_ratio or 1 <= size < 100 else 3 if size < 1 else 0

    def _positions(self, series: Estimates) -> Array:
        """The estimates and the ends of their intervals, NaN where the axis has no place."""
        x = np.array([series.columns[name] for name in ("estimate", "conf_low", "conf_high")])
        is_placed = np.isfinite(x[0]) & ((x[0] > 0) | (not self.is_ratio))
        return np.where(is_placed, x.clip(1 / _FARTHEST, _FARTHEST) if self.is_ratio else x, np.nan)

    def _scale(self, ax: Axes) -> None:
        """The x axis, with plain numbers at round values however short a log axis is."""
        from matplotlib import ticker

        ends = np.concatenate([[self.null], *(self._positions(s).ravel() for s, _ in self.series)])
        ends = ends[np.isfinite(ends)]
        low, high = np.quantile(np.log(ends) if self.is_ratio else ends, [0, 1])
        margin = 0.06 * (high - low) or 1.0
        low, high = low - margin, high + margin
        locator: ticker.Locator = ticker.MaxNLocator(5, steps=[1, 2, 5, 10])
        if self.is_ratio:
            low, high = np.exp([low, high])
            ax.set_xscale("log")
            if high / low > 5:
                locator = ticker.LogLocator(
                    subs=(1, 2, 5) if high / low < 1000 else (1,), numticks=9
                )
        self.limits = low, high
        ticks = np.asarray(locator.tick_values(low, high))
        ax.set_xticks(np.union1d(ticks[(ticks >= low) & (ticks <= high)], self.null))
        ax.xaxis.set_major_formatter(lambda x, _: _with_minus(f"{x:g}"))
        ax.xaxis.set_minor_locator(ticker.NullLocator())
        ax.set_xlim(low, high)
        ax.set_xlabel(self._quantity())

    def _quantity(self) -> str:
        quantities = {each.metadata.quantity for each, _ in self.series}
        levels = {
            f"{100 * (each.metadata.conf_level or 0):g}%"
            for each, _ in self.series
            if not np.isnan(each.columns["conf_low"]).all()
        }
        name = (
            quantities.pop() if len(quantities) == 1 else "Ratio" if self.is_ratio else "Estimate"
        )
        return f"{name} ({' or '.join(sorted(levels))} interval)" if levels else name

    def fit_text(self, ax: Axes, caption: str) -> None:
        """The legend stands above the rows, and the numbers to the right of the scale."""
        ax.set(xlim=self.limits, ylim=(len(self.names) - 0.5, -0.5))
        canvas.place_legend(ax, caption=caption, on_top=True)
        row = canvas.fit_names(ax)
        share = self._write(ax, min(canvas.font_size("small"), row * _SPREAD / len(self.series)))
        edge = (ax.transAxes + ax.transData.inverted()).transform((1 / (1 - share), 0))[0]
        ax.set_xlim(right=edge)
        if not ax.spines["top"].get_visible():
            ax.spines["bottom"].set_bounds(*self.limits)
        ax.xaxis.label.set_x((1 - share) / 2)
        canvas.thin_out(ax.xaxis, self.null)

    def _write(self, ax: Axes, size: float) -> float:
        """As much of the numbers as can be read, and the share of the width that they take."""
        for texts in zip(*self.numbers.values()):
            for number, text in zip(self.numbers, texts):
                number.set(text=text, fontsize=size, visible=True)
            widest = max(self.numbers, key=lambda number: len(number.get_text()))
            wanted = (1.1 * widest.get_window_extent().width + ax.figure.dpi / 9) / ax.bbox.width
            share = min(wanted, _MOST_FOR_NUMBERS)
            if size * share / wanted >= min(canvas.SMALLEST, canvas.font_size("small")):
                for number in self.numbers:
                    number.set_fontsize(size * share / wanted)
                return float(share)
        for number in self.numbers:
            number.set_visible(False)
        return 0.0
