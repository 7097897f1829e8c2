"""Plots against one predictor: the fitted curve, and right and wrong predictions."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.evaluation.scores import Scores
from pdlogit.messages import shown
from pdlogit.prediction.means import ROUNDING, classes
from pdlogit.report.estimates import group_key
from pdlogit.report.plots import canvas
from pdlogit.report.plots.along import Along, weights
from pdlogit.report.plots.canvas import BLUE, GREY, GUIDE, RED, plain
from pdlogit.results.collection import Collection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pdlogit.model.response import Response

MAX_RAW = 300  # More rows than this hide one another, and are binned.
MAX_POINTS = 2000
_DATA = "_observed"  # A label that the legend skips.
_COLUMNS = ("estimate", "conf_low", "conf_high")


def effect(
    results: Collection,
    x: Any,
    data: Any,
    unseen: str,
    at: Mapping[Any, Any],
    conf_level: float,
    label: str | None,
    ax: Axes | None,
) -> Axes:
    response = results.first.model.response
    keys = canvas.outcome_keys(response)
    canvas.legible(len(results.fitted) * len(keys), "predict_interval")
    series = []
    for group, along in results.on_rows(partial(Along, x, unseen), data, unseen).items():
        if x in at:
            raise GlmError(f"{shown(x)} is what varies in this plot. Leave it out of at.")
        table, exposure = along.curve(others := along.others(at), conf_level)
        if along.size > MAX_RAW or along.levels or len(keys) > 1:
            seen = along.means()
        else:
            seen = along.sample(1, lambda scores: (weights(scores), scores.y))
        seen[2:] *= exposure
        for k, key in enumerate(keys):
            curve = np.array([table[(name, *key.values()) if key else name] for name in _COLUMNS])
            key = group_key(results, group) | key | dict(at)
            series.append((key, along, curve, seen[[0, 1, 2 + k]]))

    ax = canvas.axes(ax)
    for (key, along, curve, seen), dodge in zip(series, canvas.dodges(ax, len(series))):
        grid, name = along.on(ax, along.grid), canvas.series_name(ax, along.result, key, label)
        if along.levels:
            (line,) = ax.plot(grid + dodge, curve[0], "o", label=name)
            ax.vlines(grid + dodge, *curve[1:], color=line.get_color())
        else:
            (line,) = ax.plot(grid, curve[0], label=name, linewidth=2)
            ax.fill_between(grid, *curve[1:], color=line.get_color(), alpha=0.18, linewidth=0)
        seen[0] = along.on(ax, seen[0]) + dodge * bool(along.levels)
        _observed(ax, seen, line.get_color(), len(series) == 1, bool(along.levels))
        if response.is_binary and (abs(curve[0] - 0.5) > 0.5 + ROUNDING).any():
            ax.axhline(0, **GUIDE)
            ax.axhline(1, **GUIDE)
    caption = ""
    if any(np.isnan(curve[0]).any() for _, _, curve, _ in series):
        caption = "Nothing is drawn where the fit cannot estimate the mean, as with aliasing."
    elif typical := [f"{n} = {_brief(v)}" for n, v in others.items() if n not in at]:
        named = f": {', '.join(typical)}" * (len(results.fitted) == 1)
        caption = plain(f"Other predictors at typical values{named}", 100)
    ax.set_ylabel(_mean_name(response))
    canvas.legend(ax, caption=caption)
    return ax


def _brief(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _observed(ax: Axes, seen: Array, colour: Any, alone: bool, dodged: bool) -> None:
    """Data that another fit has drawn are not drawn again. Other data take their curve's colour."""
    x, weight, y = seen
    drawn = [np.asarray(c.get_offsets()) for c in ax.collections if c.get_label() == _DATA]
    points, slack = np.column_stack([x, y]), np.array([dodged, 0])
    if any(len(p) == len(x) and np.allclose(p - points, 0, atol=slack + 1e-9) for p in drawn):
        return
    style: dict[str, Any] = {"facecolors": "none", "alpha": 0.7}
    if not drawn:
        ax.scatter([], [], 30, edgecolors=GREY, label="observed", **style)
    areas = canvas.areas(weight, 30 if np.ptp(weight) == 0 and len(x) > 10 else 90)
    ax.scatter(
        x, y, areas, edgecolors=GREY if alone and not drawn else colour, label=_DATA, **style
    )


def _mean_name(response: Response) -> str:
    name = plain(response.name, 28)
    return {
        "binary": f"Probability of {name} = {plain(response.event, 16)}",
        "shares": "Probability of success",
        "outcomes": f"Probability of each {name}",
        "number": f"Mean of {name}",
    }[response.kind]


def classification(
    results: Collection, x: Any, data: Any, unseen: str, threshold: float, ax: Axes | None
) -> Axes:
    def judged(scores: Scores) -> tuple[Array, Array, Array]:
        """The height of each row, and its weight that is right and wrong. Shares have both."""
        guess = classes(scores.p, threshold)
        if scores.p.ndim == 1:
            height, right = scores.p, np.where(guess, scores.y, 1.0 - scores.y)
        else:
            height, right = scores.p.max(axis=0), 1.0 * (guess == scores.y)
        return height, scores.weighted(right), scores.weighted(1 - right)

    canvas.legible(len(results.fitted), "augment")
    groups = list(results.on_rows(partial(Along, x, unseen), data, unseen).values())
    size, response = sum(along.size for along in groups), results.first.model.response
    totals: Any = sum(
        a.parts.reduce(lambda part: np.sum(judged(part[1])[1:], axis=1)) for a in groups
    )
    samples = [along.sample(MAX_POINTS / size, judged) for along in groups]

    ax = canvas.axes(ax)
    position = np.concatenate([along.on(ax, s[0]) for along, s in zip(groups, samples)])
    if groups[0].levels:
        position += np.random.default_rng(0).uniform(-0.25, 0.25, len(position))
    _, height, *sides = np.hstack(samples)
    areas = canvas.areas(np.array(sides), 45 if len(height) <= MAX_RAW else 14)
    styles = ("right", BLUE, "o"), ("wrong", RED, "X")
    for (name, colour, marker), side, area, total in zip(styles, sides, areas, totals):
        ax.scatter(
            position[side > 0],
            height[side > 0],
            area[side > 0] * (1.4 if marker == "X" else 1),
            color=colour,
            marker=marker,
            label=f"{name}: {total / totals.sum():.1%}",
            alpha=0.75,
            linewidths=0,
        )
    if response.is_binary:
        ax.axhline(threshold, label=f"threshold {threshold:g}", **GUIDE)
    caption = f"A sample of {len(height):,} of {size:,} rows. Percentages are of all."
    ax.set_ylabel(_mean_name(response) if response.is_binary else "Probability of the prediction")
    canvas.legend(ax, caption=caption * (size > MAX_POINTS))
    return ax
