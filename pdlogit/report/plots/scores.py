"""Plots of predictions against observations."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Table
from pdlogit.distributions import critical
from pdlogit.errors import GlmError
from pdlogit.evaluation.bins import binned
from pdlogit.evaluation.scores import Scored, Scores, by_outcome, each_scored
from pdlogit.report.numbers import number
from pdlogit.report.plots import canvas
from pdlogit.report.plots.canvas import GUIDE, MAX_TICKS
from pdlogit.results.collection import Collection
from pdlogit.results.result import Result
from pdlogit.runtime.parts import Parts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STEPS = 1000  # Along each side of a ROC curve: finer than a screen shows.
_MAX_WRITTEN = 12  # Labels of a confusion table whose cells still have room for their numbers.


def roc(table: pd.DataFrame, result: Result, label: str | None, ax: Axes | None) -> Axes:
    series = canvas.split(table, "threshold", "roc")
    ax = canvas.axes(ax)
    for key, part in series:
        x, y = 1 - part.specificity.to_numpy(), part.sensitivity.to_numpy()
        area = np.diff(x) @ (y[1:] + y[:-1]) / 2
        # Both ends of each move are kept, so that corners stay where they are.
        moves = np.diff(np.floor((x + y) * _STEPS)) > 0
        kept = np.append(True, moves) | np.append(moves, True)
        name = canvas.series_name(ax, result, key, label)
        ax.plot(x[kept], y[kept], linewidth=2, label=f"{name} (AUC {area:.3f})")
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity", box_aspect=1)
    canvas.legend(ax, 1)
    return ax


def calibration(table: pd.DataFrame, result: Result, label: str | None, ax: Axes | None) -> Axes:
    series = canvas.split(table, "bin", "calibration")
    ax = canvas.axes(ax)
    for key, part in series:
        name = canvas.series_name(ax, result, key, label)
        (line,) = ax.plot(part.fitted, part.observed, "o-", markersize=5, linewidth=1, label=name)
        ax.vlines(part.fitted, part.conf_low, part.conf_high, color=line.get_color(), alpha=0.5)
    ends = [table.fitted.min(), table.fitted.max()]  # Rare events would be lost in 0 to 1.
    ax.update_datalim(np.column_stack([ends, ends]))
    ax.axline((ends[0], ends[0]), slope=1, **GUIDE)
    predicted, observed = "probability", "share"
    if result.model.response.kind == "number":
        predicted = observed = "rate" if "exposure" in table else "mean"
    ax.set(xlabel=f"Predicted {predicted}", ylabel=f"Observed {observed} (95% interval)")
    canvas.legend(ax)
    return ax


def gains(table: pd.DataFrame, result: Result, label: str | None, ax: Axes | None) -> Axes:
    if table.captured.isna().all():
        raise GlmError(
            "Gains are shares of the response's total, and here it is 0 or has negative parts. "
            "Use plot.calibration()."
        )
    series, size = canvas.split(table, "bin", "gains"), "exposure" if "exposure" in table else "n"
    ax = canvas.axes(ax)
    for key, part in series:
        x, y = np.append(0, part[size].cumsum() / part[size].sum()), np.append(0, part.captured)
        name = canvas.series_name(ax, result, key, label)
        ax.plot(x, y, "o-" if len(x) <= MAX_TICKS else "-", markersize=4, label=name)
    ax.plot([0, 1], [0, 1], **GUIDE)
    response = result.model.response
    found = f"all {canvas.plain(response.name, 20)}" if response.kind == "number" else "events"
    ax.set_xlabel(f"Share of {'rows' if size == 'n' else size}, highest first")
    ax.set_ylabel(f"Share of {found} captured")
    canvas.legend(ax)
    return ax


def confusion(table: pd.DataFrame, are_shares: bool, ax: Axes | None) -> Axes:
    ax, values = canvas.axes(ax), table.to_numpy(float)
    image = ax.imshow(values, cmap="Blues", vmin=0, interpolation="nearest")
    canvas.places(ax.xaxis, table.columns)
    canvas.places(ax.yaxis, table.index)
    if len(table) > _MAX_WRITTEN:
        ax.figure.colorbar(image, ax=ax)
    else:
        for (row, column), value in np.ndenumerate(values):
            ax.text(
                column,
                row,
                f"{value:.1%}" if are_shares else number(value, 3),
                color="white" if value > 0.6 * np.nanmax(values) else "black",
                fontsize=min(12, 70 / len(table)),
                ha="center",
                va="center",
                visible=not np.isnan(value),
            )
    ax.set(xlabel="Observed", ylabel="Predicted")
    ax.spines[:].set_visible(False)
    ax.grid(False)
    return ax


def _binned_residuals(result: Result, scored: Scored, bins: int | None) -> Table:
    """The band is what the model expects. A bin's own spread vanishes where events are rare."""
    are_outcomes = scored.kind == "outcomes"

    def table(parts: Parts[Scores]) -> Table:
        count = bins or int(np.clip(np.sqrt(parts.reduce(_count)), 1, 50))
        total, observed, expected, squares = binned(parts, count, scored.slack)
        size = total**2 / squares if result.model.options.weight_type == "sampling" else total
        mean = expected / total
        variance = mean * (1 - mean) if are_outcomes else result.exponential.variance(mean).value
        error = np.sqrt(result.uncertainty.dispersion * variance / size)
        reach = critical(0.95, np.inf) * error
        columns = {"fitted": mean, "residual": observed / total - mean, "reach": reach}
        # With an exposure the bins are in the order of their rates.
        return {name: values[np.argsort(mean)] for name, values in columns.items()}

    return by_outcome(scored, table)


def _count(scores: Scores) -> float:
    return float(len(scores.y) if scores.repeats is None else scores.repeats.sum())


def residuals(
    results: Collection,
    data: Any,
    unseen: str,
    bins: int | None,
    label: str | None,
    ax: Axes | None,
) -> Axes:
    tables = each_scored(results, partial(_binned_residuals, bins=bins), data, unseen, "This plot")
    series = canvas.split(pd.DataFrame(results.keyed(tables)), "fitted", "augment")
    ax = canvas.axes(ax)
    for key, part in series:
        name = canvas.series_name(ax, results.first, key, label)
        (line,) = ax.plot(part.fitted, part.residual, "o", markersize=5, label=name)
        band = ax.fill_between if len(part) > 1 else ax.vlines
        band(part.fitted, -part.reach, part.reach, color=line.get_color(), alpha=0.18)
    ax.axhline(0, **GUIDE)
    ax.set(xlabel="Fitted value", ylabel="Observed \N{MINUS SIGN} fitted")
    canvas.legend(ax, caption="If the model holds, about 95% of the bins lie in the band.")
    return ax
