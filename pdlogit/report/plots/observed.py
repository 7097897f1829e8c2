"""The data under a curve of margins, adjusted so that a right model passes through them.

The rows in a bin of x have their own mix of the other predictors, whereas the margin m there is
for the mix of all rows. So their observed mean y is set against their own fitted mean f, and the
point is m moved by as much: g(point) = g(m) + g(y) - g(f). This is indirect standardisation. g is
the logit for probabilities, the log for positive means, and otherwise the identity.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.evaluation.scores import Located, Scores
from pdlogit.inference.margins.means import means
from pdlogit.inference.margins.sums import Summation
from pdlogit.matrix.block import Block
from pdlogit.prediction.rows import by_row
from pdlogit.report.estimates import Key
from pdlogit.report.plots.along import Along, Choice, Reader, ScoresAlong, count, sample, weights
from pdlogit.results.averaging import averaging_of
from pdlogit.results.result import Result
from pdlogit.runtime.parts import Parts

MAX_RAW = 300  # More rows than this hide one another, and are binned.
_FEWEST_BINS, _MOST_BINS = 5, 40  # Between them, more rows make both more bins and surer ones.
_LIGHTEST = 0.3  # A bin's least weight, as a share of an average bin's.


class Observed(NamedTuple):
    x: Array
    weight: Array
    y: Array


def _judged_rows(along: Along) -> Parts[Located]:
    """With f averaged over any random effects, as m is. A group's own would absorb its misfit."""
    averaging = averaging_of(along.result.estimate)
    if averaging.random is None:
        return along.located
    summation = Summation(along.population.inputs.model, averaging, 1)
    return along.located.map(partial(_averaged, along.result.without_rows(), summation))


def _averaged(result: Result, summation: Summation, part: Located) -> Located:
    def mean(block: Block) -> Array:
        variance = summation.variance(summation.random_columns(block))
        return means(result.family, summation.eta(block)[None], variance).value.ravel()

    rows = summation.model.rows(part.columns, "predict", "missing")
    fitted = part.at_scores(by_row(result, rows, part.columns.size, mean))
    return part._replace(scores=part.scores._replace(p=fitted))


def observed(
    along: Along, keys: list[Key], at: Mapping[Any, list[Any]], curves: Array
) -> list[Observed]:
    """For each curve, of the rows that belong to its key. If any are binned, all are."""
    rows = _judged_rows(along)
    parts = [along.placed(rows, _choices(along, key, at)) for key in keys]
    sizes = list(map(count, parts))
    points = partial(_points, along, at, max(sizes) <= MAX_RAW)
    return list(map(points, keys, parts, sizes, curves))


def _points(
    along: Along,
    at: Mapping[Any, list[Any]],
    are_few: bool,
    key: Key,
    parts: Parts[ScoresAlong],
    size: int,
    curve: Array,
) -> Observed:
    response = along.result.model.response
    matched = [name for name in at if _is_level(along, name, key[name])]
    if response.kind == "outcomes":
        code = response.labels.index(key["outcome"])
        parts = parts.map(lambda part: ScoresAlong(part.x, part.scores.against_the_rest(code)))
    elif are_few and not along.levels and not adjusted_for(along, matched):
        return Observed(*sample(parts, 1, lambda scores: (weights(scores), scores.y)))
    x, weight, y, fitted = _binned(along, parts, size)
    margin = np.interp(x, along.grid, curve)
    return Observed(x, weight, _moved(margin, y, fitted, along.result.family.mean_range))


def adjusted_for(along: Along, held: Iterable[Any]) -> list[Any]:
    """The columns that a curve averages over, given those that it holds at a value."""
    fixed = [along.name, *along.by, *held]
    return [name for name in along.result.model.recipe.columns("predict") if name not in fixed]


def _is_level(along: Along, name: Hashable, value: Any) -> bool:
    return value in (along.population.inputs.levels(name) or ())


def _choices(along: Along, key: Key, at: Mapping[Any, list[Any]]) -> list[Choice]:
    """A level has its own rows. Of several numbers, each has the rows that are nearest to it."""
    inputs = along.population.inputs
    choices: list[Choice] = [partial(_has_label, name, key[name]) for name in along.by]
    for name, values in at.items():
        if _is_level(along, name, key[name]):
            code = (inputs.levels(name) or ()).index(key[name])
            choices.append(partial(_has_code, along.reader(name), code))
        elif len(values) > 1:
            numbers = np.array([inputs.number(name, value) for value in values])
            own = abs(numbers - inputs.number(name, key[name])).argmin()
            choices.append(partial(_is_nearest, along.reader(name), own, numbers))
    return choices


def _has_label(name: Hashable, label: Hashable, part: Located) -> Array:
    return np.asarray(part.labels(name).recoded((label,)).codes == 0)


def _has_code(read: Reader, code: int, part: Located) -> Array:
    return np.asarray(read(part) == code)


def _is_nearest(read: Reader, place: int, values: Array, part: Located) -> Array:
    return np.asarray(abs(read(part) - values[:, None]).argmin(axis=0) == place)


def _binned(along: Along, parts: Parts[ScoresAlong], size: int) -> Array:
    """Position, weight, observed and fitted mean: by level, or in bins of one width."""
    grid, levels = along.grid, along.levels
    bins = len(levels) if levels else int(np.clip(size**0.5 / 2, _FEWEST_BINS, _MOST_BINS))
    cuts = np.linspace(grid[0], grid[-1], bins + 1)[1:-1]

    def sums(x: Array, scores: Scores) -> Array:
        codes = x if levels else np.searchsorted(cuts, x)
        amounts = [scores.w, *map(scores.weighted, (x, scores.y, scores.p))]
        return np.array([np.bincount(codes, amount, bins) for amount in amounts], float)

    totals = parts.reduce(lambda part: sums(*part))[:, grid if levels else slice(None)]
    totals = totals[:, totals[0] > 0]
    weight, x, y, fitted = totals if levels else _merged(totals, totals[0].sum() / bins * _LIGHTEST)
    x = np.rint(x / weight) if levels else x / weight
    return np.array([x, weight, y / weight, fitted / weight])


def _merged(totals: Array, least: float) -> Array:
    """Bins that are too light join their neighbours, as the mean of a row or two is only noise."""
    starts, weight = [0], 0.0
    for place, own in enumerate(totals[0]):
        weight += own
        if weight >= least and totals[0, place + 1 :].sum() >= least:
            starts, weight = [*starts, place + 1], 0.0
    return np.add.reduceat(totals, starts, axis=1) if totals.size else totals


def _moved(margin: Array, y: Array, fitted: Array, mean_range: tuple[float, float]) -> Array:
    """Where separation puts a mean on the edge of its range, there is only the difference."""
    added = point = margin + y - fitted
    if mean_range == (0, 1):
        odds_for, odds_against = margin * y * (1 - fitted), (1 - margin) * (1 - y) * fitted
        point = odds_for / (odds_for + odds_against)
    elif mean_range[0] == 0:
        point = margin * y / fitted
    return np.where(np.isfinite(point), point, added)
