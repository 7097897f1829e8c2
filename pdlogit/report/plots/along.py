"""One predictor as a plot's x axis, and the scored rows along it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.evaluation.scores import Located, Scores, Scoring
from pdlogit.formula.terms import Variable
from pdlogit.frame.factor import Factor
from pdlogit.frame.source import Source
from pdlogit.inference.margins.population import Population
from pdlogit.messages import shown, suggestion
from pdlogit.model.model import Model, encode
from pdlogit.report.plots.canvas import MAX_TICKS, places, plain
from pdlogit.results.result import Result
from pdlogit.runtime.parts import Parts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Steps of a curve. The finer are enough for a separated fit's jump to look upright, and the
#: coarser for any smooth curve, where each step is a pass over many rows.
_FINE, _COARSE, _MANY_ROWS = 301, 61, 20_000

#: An input's value in each of a part's scored rows: a number, days, or the code of a level.
Reader = Callable[[Located], Array]
#: Which of a part's scored rows belong to a series.
Choice = Callable[[Located], Array]


class ScoresAlong(NamedTuple):
    x: Array
    scores: Scores


@dataclass(frozen=True, eq=False)
class Along:
    name: Hashable
    unseen: str
    by: Sequence[Any]
    result: Result
    given: Source | None

    def __post_init__(self) -> None:
        known = self.population.inputs.columns
        if not isinstance(self.name, Hashable) or self.name not in known:
            hint = suggestion(self.name, known)
            raise GlmError(f"{shown(self.name)} is not a predictor of the model. {hint}")

    @cached_property
    def population(self) -> Population:
        return Population.of(self.result, self.given, "margins", (), self.unseen)

    @cached_property
    def levels(self) -> tuple[Any, ...] | None:
        """None for a number, unless it has just two values."""
        return self.population.inputs.levels(self.name)

    @cached_property
    def grid(self) -> Array:
        """Even steps over a number, or the codes of a factor's commonest levels."""
        if self.levels is None:
            low, high = self.population.quantiles(self.name, (0, 1))
            size = self.population.parts.reduce(lambda part: part.rows.size)
            return np.linspace(low, high, _FINE if size < _MANY_ROWS else _COARSE)
        if len(self.levels) <= MAX_TICKS:
            return np.arange(len(self.levels))
        split = Population.of(self.result, self.given, "margins", [self.name], self.unseen)
        weights = dict(zip(split.keys[self.name], split.weights))
        order = np.argsort([-weights.get(level, 0) for level in self.levels], kind="stable")
        return np.sort(order[:MAX_TICKS])

    @property
    def values(self) -> list[Any]:
        """The grid, as `margins` takes it."""
        return [self.levels[code] for code in self.grid] if self.levels else self.grid.tolist()

    @cached_property
    def located(self) -> Parts[Located]:
        """The rows that have a response and a prediction."""
        return Scoring(self.result, self.given, self.unseen, "This plot").located(self.by)

    def placed(self, located: Parts[Located], choices: Sequence[Choice] = ()) -> Parts[ScoresAlong]:
        """Those of the rows that all the choices keep."""
        return located.map(partial(_placed, self.reader(self.name), bool(self.levels), choices))

    def reader(self, name: Hashable) -> Reader:
        inputs, model = self.population.inputs, self.result.model
        if (levels := inputs.levels(name)) is None:
            return partial(_numbers, name)
        # The model's own factor has the levels that it added, such as one for gaps.
        if (
            name in inputs.factors
            and (own := model.variables[inputs.factors[name]]).levels == levels
        ):
            return partial(_model_codes, model, own)
        return partial(_codes, name, levels)

    def on(self, ax: Axes, x: Array) -> Array:
        """Positions as coordinates, on an axis made ready for them. NaN for a level left out."""
        from matplotlib import dates

        label, kind = (
            plain(self.name, 60),
            self.result.model.recipe.scope.types.times.get(self.name),
        )
        if self.levels is not None:
            found = np.full(len(self.levels), np.nan)
            found[self.grid] = places(ax.xaxis, self.values)
            x = found[x.astype(np.intp)]
            if len(self.levels) > MAX_TICKS:
                label += f" (the {MAX_TICKS} commonest of {len(self.levels):,})"
        elif kind == "M":
            ax.xaxis_date()
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
            x = x + dates.date2num(np.datetime64("1970-01-01"))
        elif kind == "m":
            label += " (days)"
        ax.set_xlabel(label)
        return x


def _numbers(name: Hashable, part: Located) -> Array:
    values = part.columns[name]  # A part without values may hold them as labels.
    return part.at_scores(values.as_numbers() if isinstance(values, Factor) else values) * 1.0


def _codes(name: Hashable, levels: tuple[Any, ...], part: Located) -> Array:
    return part.labels(name).recoded(levels).codes.astype(np.intp)


def _model_codes(model: Model, variable: Variable, part: Located) -> Array:
    values = model.recipe.evaluate(variable.expression, part.columns)
    return part.at_scores(encode(variable, values)).astype(np.intp)


def _placed(read: Reader, are_codes: bool, choices: Sequence[Choice], part: Located) -> ScoresAlong:
    x = read(part)
    kept = x >= 0 if are_codes else np.isfinite(x)
    for choice in choices:
        kept &= choice(part)
    return ScoresAlong(x[kept], part.scores.where(kept))


def count(parts: Parts[ScoresAlong]) -> int:
    return parts.reduce(lambda part: len(part.x))


def sample(
    parts: Parts[ScoresAlong], share: float, quantities: Callable[[Scores], Sequence[Array]]
) -> Array:
    """The positions and the `quantities` of the scores, for a random share of the rows."""

    def pick(part: ScoresAlong) -> Array:
        kept = np.random.default_rng(0).random(len(part.x)) < share
        return np.vstack([part.x[kept], *quantities(part.scores.where(kept))])

    return parts.reduce(pick, lambda a, b: np.hstack([a, b]))


def weights(scores: Scores) -> Array:
    return np.ones(len(scores.y)) if scores.w is None else scores.w
