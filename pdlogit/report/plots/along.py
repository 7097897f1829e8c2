"""The rows of a fit along one predictor, boiled down to what a plot can show."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array, Table
from pdlogit.errors import GlmError
from pdlogit.evaluation.scores import Scores, score_rows
from pdlogit.frame.columns import Columns
from pdlogit.frame.reading import as_factor
from pdlogit.frame.source import Source
from pdlogit.inference.margins.population import Population
from pdlogit.matrix.rows import Rows
from pdlogit.messages import shown, suggestion
from pdlogit.prediction.intervals import interval
from pdlogit.report.plots.canvas import MAX_TICKS, places, plain
from pdlogit.results.result import Result
from pdlogit.runtime.parts import Parts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GRID = 301  # Enough for a separated fit's step to look upright.
BINS = 40

Part = tuple[Array, Scores]  # Each row's number, days or level code, and its scores.


class Along:
    def __init__(self, name: Any, unseen: str, result: Result, given: Source | None) -> None:
        self.name, self.result, model = name, result, result.model
        if given is None:
            population = Population.of(result, None, "This plot")
            parts = population.parts.map(lambda part: (part.columns, part.rows))
        else:
            frames = given.parts(result.observed_columns(given))
            parts = frames.map(lambda columns: (columns, model.rows(columns, "evaluate", unseen)))
            population = Population.of(result, given, "This plot", unseen=unseen)
        self.population, self.known = population, model.recipe.columns("predict")
        if not isinstance(name, Hashable) or name not in self.known:
            hint = suggestion(name, self.known)
            raise GlmError(f"{shown(name)} is not a predictor of the model. {hint}")
        self.levels = population.inputs.labels(name)
        offsets = [column for offset in model.recipe.offsets for column in offset.names]
        is_rate = result.family.link.name == "log" and not model.response.is_binary
        #: Counts over unlike exposures compare only as rates.
        self.as_rates = is_rate and bool(offsets) and name not in offsets
        self.parts: Parts[Part] = parts.map(
            partial(_read, result.without_rows(), name, self.levels, self.as_rates)
        )
        self.size = self.parts.reduce(lambda part: len(part[0]))
        if not self.size:
            raise GlmError(
                f"No row has {shown(name)}, a response and a prediction. Check for gaps."
            )
        self.holds = parts.reduce(
            lambda part: pd.api.types.infer_dtype(part[0].series(name).dropna().head()),
            lambda a, b: b if a == "empty" else a,
        )

    @cached_property
    def grid(self) -> Array:
        """Even steps over a number, or the codes of a factor's commonest levels."""
        if self.levels is None:
            low = self.parts.reduce(lambda part: part[0].min(initial=np.inf), min)
            high = self.parts.reduce(lambda part: part[0].max(initial=-np.inf), max)
            return np.linspace(low, high, GRID)
        size = len(self.levels)
        weights = self.parts.reduce(lambda part: np.bincount(part[0], part[1].w, size))
        return np.sort(np.argsort(-weights, kind="stable")[:MAX_TICKS])

    def others(self, at: Mapping[Any, Any]) -> dict[Any, Any]:
        """The other columns' values: those in `at`, or typical ones."""
        _, settings = self.population.at(at)
        given = {name: setting.scenarios[0].values[name] for name, setting in settings.items()}
        rest = [name for name in self.known if name != self.name and name not in at]
        return given | {name: self.population.typical(name)[0] for name in rest}

    def curve(self, values: dict[Any, Any], conf_level: float) -> tuple[Table, float]:
        """Predictions over the grid, and the exposure that they are for."""
        frame: Table = {self.name: self.grid}
        for name in self.known:
            levels = self.population.inputs.labels(name)
            if name != self.name:
                value = values[name]
                frame[name] = np.full(len(self.grid), levels.index(value) if levels else value)
            if levels:
                categories = pd.Index(levels, dtype=object, tupleize_cols=False)
                frame[name] = pd.Categorical.from_codes(frame[name], categories)
        columns = Columns(pd.DataFrame(frame))
        offset: Any = self.result.model.rows(columns, "predict", "missing").offset
        exposure = float(np.exp(offset[0])) if self.as_rates else 1.0
        return interval(self.result, columns, "missing", conf_level), exposure

    def means(self) -> Array:
        """Position, weight and each outcome's observed mean, by level or in bins of one width."""
        grid, levels = self.grid, self.levels
        bins = min(BINS, max(self.size // 25, 5))
        cuts, size = np.linspace(grid[0], grid[-1], bins + 1)[1:-1], len(levels or range(bins))

        def sums(part: Part) -> Array:
            x, scores = part
            codes = x if levels else np.searchsorted(cuts, x)
            ys = [scores.y] if scores.p.ndim == 1 else [scores.y == k for k in range(len(scores.p))]
            amounts = [scores.weighted(x), scores.w, *map(scores.weighted, ys)]
            return np.array([np.bincount(codes, amount, size) for amount in amounts], float)

        totals = self.parts.reduce(sums)[:, grid if levels else slice(None)]
        x, weight, *ys = totals[:, totals[1] > 0]
        return np.array([np.rint(x / weight) if levels else x / weight, weight, *(ys / weight)])

    def sample(self, share: float, quantities: Callable[[Scores], Sequence[Array]]) -> Array:
        """The positions and the `quantities` of the scores, for a random share of the rows."""

        def pick(part: Part) -> Array:
            kept = np.random.default_rng(0).random(len(part[0])) < share
            return np.vstack([part[0][kept], *quantities(part[1].where(kept))])

        return self.parts.reduce(pick, lambda a, b: np.hstack([a, b]))

    def on(self, ax: Axes, x: Array) -> Array:
        """Positions as coordinates, on an axis made ready for them. NaN for a level left out."""
        from matplotlib import dates

        label = plain(self.name, 60)
        if self.levels is not None:
            found = np.full(len(self.levels), np.nan)
            found[self.grid] = places(ax.xaxis, (self.levels[code] for code in self.grid))
            x = found[x.astype(np.intp)]
            if len(self.levels) > MAX_TICKS:
                label += f" (the {MAX_TICKS} commonest of {len(self.levels):,} levels)"
        elif self.holds.startswith("date"):
            ax.xaxis_date()
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
            x = x + dates.date2num(np.datetime64("1970-01-01"))
        elif self.holds.startswith("timedelta"):
            label += " (days)"
        ax.set_xlabel(label)
        return x


def weights(scores: Scores) -> Array:
    return np.ones(len(scores.y)) if scores.w is None else scores.w


def _read(
    result: Result, name: Any, levels: Any, as_rates: bool, part: tuple[Columns, Rows]
) -> Part:
    values, rows = part[0][name], part[1]
    scores, known = score_rows(result, rows)
    if as_rates:
        exposure = np.exp(rows.used(rows.offset))
        scores = scores._replace(y=scores.y / exposure, w=scores.weighted(exposure))
    if levels is None:
        x = rows.used(values).astype(np.float64)
        known = known & np.isfinite(x)
    else:
        x = rows.used(as_factor(values).recoded(levels).codes).astype(np.intp)
        known = known & (x >= 0)
    return x[known], scores.where(known)
