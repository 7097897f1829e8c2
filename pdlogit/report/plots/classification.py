"""Predictions along one predictor, marked right or wrong."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import NoRowsError
from pdlogit.evaluation.scores import Scores
from pdlogit.prediction.means import classes
from pdlogit.report.plots import canvas
from pdlogit.report.plots.along import Along, count, sample
from pdlogit.report.plots.canvas import BLUE, GUIDE, RED
from pdlogit.report.plots.observed import MAX_RAW
from pdlogit.results.collection import Collection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_POINTS = 2000  # More would hide each other, so a sample is drawn.


def classification(
    results: Collection, x: Hashable, data: Any, unseen: str, threshold: float, ax: Axes | None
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
    groups = list(results.on_rows(partial(Along, x, unseen, ()), data, unseen).values())
    rows, response = [along.placed(along.located) for along in groups], results.first.model.response
    if not (size := sum(map(count, rows))):
        raise NoRowsError
    totals = np.sum(
        [parts.reduce(lambda part: np.sum(judged(part.scores)[1:], axis=1)) for parts in rows], 0
    )
    samples = [sample(parts, MAX_POINTS / size, judged) for parts in rows]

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
    ax.set_ylabel(
        canvas.mean_name(response) if response.is_binary else "Probability of the prediction"
    )
    canvas.legend(ax, caption=caption if size > MAX_POINTS else "")
    return ax
