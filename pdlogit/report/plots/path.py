"""How a penalty's strength was chosen."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pdlogit.errors import GlmError
from pdlogit.report.plots import canvas
from pdlogit.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def path(
    table: pd.DataFrame, chosen: list[float], result: Result, label: str | None, ax: Axes | None
) -> Axes:
    """`chosen` has the strength of each group's fit."""
    if table.cv_deviance.isna().all():
        raise GlmError("A fit at one given strength has no path. Fit with strength='cv'.")
    series = canvas.split(table, "strength", "path")
    ax = canvas.axes(ax)
    for (key, part), strength in zip(series, chosen):
        part = part.replace(np.inf, np.nan)
        best = part.iloc[[int(np.argmin(abs(part.strength - strength)))]]
        name = canvas.series_name(ax, result, key, label)
        name += f" (strength {strength:.3g}, {best.n_nonzero.item():,} nonzero)"
        (line,) = ax.plot(part.strength, part.cv_deviance, linewidth=2, label=name)
        band = part.cv_deviance - part.cv_std_error, part.cv_deviance + part.cv_std_error
        ax.fill_between(part.strength, *band, color=line.get_color(), alpha=0.18, linewidth=0)
        ax.plot(part.strength, part.deviance, ":", color=line.get_color())
        ax.plot(best.strength, best.cv_deviance, "o", color=line.get_color())
    ax.set(xscale="log", xlabel="Strength of the penalty", ylabel="Cross-validated deviance")
    caption = "The band is one standard error. The dotted line is of the fitted rows."
    canvas.legend(ax, 1, caption)
    return ax
