"""Predictions beside what was observed, and how a fit makes them for its own rows or new ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.evaluation.coverage import Coverage
from pdlogit.frame.columns import Columns
from pdlogit.frame.crosstab import read_weights
from pdlogit.frame.factor import Factor
from pdlogit.frame.source import Source
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import FITTED, Model
from pdlogit.prediction.means import ROUNDING
from pdlogit.prediction.rows import by_row, rows_of
from pdlogit.results.collection import Collection
from pdlogit.results.result import Result
from pdlogit.runtime.parts import Parts

R = TypeVar("R")


class Scores(NamedTuple):
    """The rows that have both."""

    y: Array  # A number, the share of events, or the code of the outcome.
    p: Array  # The mean, the event's probability, probabilities by outcome, or the code of a label.
    w: Array | None
    repeats: Array | None = None  # The part of `w` that is repeated rows.
    exposure: Array | None = None

    def weighted(self, values: Array) -> Array:
        return values if self.w is None else values * self.w

    @property
    def rate(self) -> Array:
        """What ranks the rows: a long exposure is not a high risk."""
        return self.p if self.exposure is None else self.p / self.exposure

    @property
    def weighted_exposure(self) -> Array | None:
        return self.w if self.exposure is None else self.weighted(self.exposure)

    def take(self, chosen: Array) -> Scores:
        y, p, w, repeats, exposure = (None if a is None else a[..., chosen] for a in self)
        assert y is not None and p is not None
        return Scores(y, p, repeats if self.w is self.repeats else w, repeats, exposure)

    def where(self, known: Array) -> Scores:
        return self if known.all() else self.take(known)

    def against_the_rest(self, outcome: int) -> Scores:
        return self._replace(y=self.y == outcome, p=self.p[outcome])


class Located(NamedTuple):
    """Scores, and where they stand in a frame."""

    columns: Columns
    scores: Scores
    is_scored: Array  # For each row of the frame.
    is_lost: Array  # It should have counted. A row of no weight is neither.

    def at_scores(self, values: Array) -> Array:
        return values if len(self.scores.y) == len(values) else values[self.is_scored]

    def labels(self, name: Any) -> Factor:
        factor = self.columns.labels(name)
        return Factor(self.at_scores(factor.codes), factor.levels)


def scores_of(part: Located) -> Scores:
    return part.scores


@dataclass(frozen=True)
class Scored:
    parts: Parts[Scores]
    labels: tuple[Any, ...]  # Of two, the event is the second.
    kind: Literal["binary", "outcomes", "number"]
    coverage: Coverage
    has_probabilities: bool = True  # Or else only labels were predicted.
    has_exposure: bool = False
    slack: float = 0.0  # Rounding can part predictions that are tied.

    @classmethod
    def of(cls, model: Model, parts: Parts[Scores], coverage: Coverage) -> Scored:
        response = model.response
        kind = "binary" if response.kind == "shares" else response.kind
        exposed = has_exposure(model)
        return cls(parts, response.labels, kind, coverage, True, exposed, ROUNDING / 10)


def by_outcome(scored: Scored, function: Callable[[Parts[Scores]], Table]) -> Table:
    """The one table, or among several outcomes one for each against the rest."""
    if scored.kind != "outcomes":
        return function(scored.parts)
    tables = [
        function(scored.parts.map(partial(Scores.against_the_rest, outcome=outcome)))
        for outcome in range(len(scored.labels))
    ]
    sizes = [len(next(iter(table.values()))) for table in tables]
    outcomes = [label for label, size in zip(scored.labels, sizes) for _ in range(size)]
    return {"outcome": outcomes} | {n: np.concatenate([t[n] for t in tables]) for n in tables[0]}


def has_exposure(model: Model) -> bool:
    """A probability does not grow in step with its exposure, so it has no rate."""
    return bool(model.recipe.exposures) and model.response.kind == "number"


def unfilled(model: Model) -> list[Any]:
    """The columns whose gaps a fit with missing="fill" would mend, and this one does not."""
    recipe = model.recipe
    terms = () if recipe.options.missing == "fill" else recipe.predictors
    return [name for term in terms for name in recipe.scope.columns(term)]


def score_rows(result: Result, rows: Rows) -> tuple[Scores, Array]:
    """The scores of all rows in use, and which of them count."""
    mean = by_row(result, rows, None, result.estimate.mean)
    y, w = rows.used(rows.y), rows.total_weight()
    count = w if rows.weight is None else rows.used(rows.count)
    known = ~np.isnan(np.atleast_2d(mean)[0])
    return Scores(y, mean, w, count), known if w is None else known & (w > 0)


def locate(result: Result, columns: Columns, unseen: str) -> Located:
    """`unseen` is FITTED for the fitted frame, where only the fitted rows are scored."""
    rows = rows_of(result, columns, "fit" if unseen == FITTED else "evaluate", unseen)
    return locate_rows(result, columns, rows, is_fitted=unseen == FITTED)


def locate_rows(result: Result, columns: Columns, rows: Rows, is_fitted: bool) -> Located:
    model, (scores, known) = result.model, score_rows(result, rows)
    if has_exposure(model):
        logs = [model.recipe.scope.evaluate(log, columns) for log in model.recipe.exposures]
        scores = scores._replace(exposure=np.exp(rows.used(model.recipe.offset(logs))))
    is_scored = known
    if rows.index is not None:
        is_scored = np.zeros(columns.size, bool)
        is_scored[rows.index] = known
    is_lost = ~is_scored
    if is_lost.any():
        is_lost &= counts_for_something(model, columns, is_fitted)
        if rows.trials is not None:
            is_lost &= rows.trials != 0
        if rows.offset is not None:  # Nothing was exposed, and nothing happened.
            is_lost &= (rows.offset != -np.inf) | (rows.y != 0)
    return Located(columns, scores.where(known), is_scored, is_lost)


def counts_for_something(model: Model, columns: Columns, is_fitted: bool) -> Array:
    """For each row: not if its weight is zero, or it is outside the fit's subset."""
    options, counts = model.options, np.ones(columns.size, bool)
    for name in (options.weights, options.subset if is_fitted else None):
        if name is not None and name in columns.names:
            counts &= read_weights(columns, name) != 0
    return counts


@dataclass(frozen=True)
class Scoring:
    """A fit, and the rows to judge it by: `given`, or those that it was fitted to."""

    result: Result
    given: Source | None
    unseen: str
    purpose: str

    @cached_property
    def names(self) -> list[Any]:
        if self.given is None:
            return self.result.model.recipe.columns("fit")
        return self.result.observed_columns(self.given)

    def located(self, others: Sequence[Any] = ()) -> Parts[Located]:
        """With some `others` of the frame's columns at hand."""
        frames = self.result.source(self.given, self.purpose).parts([*others, *self.names])
        result = self.result if frames.in_memory else self.result.without_rows()
        return frames.map(partial(locate, result, unseen=self.unseen if self.given else FITTED))

    def coverage_of(self, keys: Sequence[Any] = ()) -> Callable[[Located], Coverage]:
        """What counts one part's rows. A row that lacks one of the `keys` is lost too."""
        names, is_fitted = [*keys, *self.names], self.given is None

        def count(part: Located) -> Coverage:
            is_lost = part.is_lost & (not is_fitted)
            for key in keys:
                is_lost |= part.is_scored & part.columns.gaps(key)
            coverage = Coverage.of(part.columns, is_lost, names)
            incomplete = int(np.count_nonzero(part.is_lost)) if is_fitted else 0
            return replace(coverage, incomplete=incomplete)

        return count

    def scored(self) -> Scored:
        result = self.result
        if self.given is not None or has_exposure(result.model) or result.model.options.sets:
            located = self.located()
            return Scored.of(
                result.model, located.map(scores_of), located.reduce(self.coverage_of())
            )
        light = result.without_rows()  # The fit's own rows are quicker: identical ones are merged.
        rows = result.model_frame(self.purpose).data.parts
        parts = rows.map(lambda part: Scores.where(*score_rows(light, part)))
        coverage = Coverage(incomplete=result.incomplete)
        return Scored.of(result.model, parts, coverage)


def judged(
    results: Collection,
    judge: Callable[[Scoring], tuple[R, Coverage]],
    data: Any,
    unseen: str,
    purpose: str,
) -> dict[int, R]:
    """What `judge` makes of each group's rows, with one warning of all that were left out."""
    answers = results.on_rows(
        lambda result, given: judge(Scoring(result, given, unseen, purpose)), data, unseen
    )
    total = sum((coverage for _, coverage in answers.values()), Coverage())
    if data is not None and results.groups is not None:
        total = total.among(results.source(data, purpose).columns.size)
    total.warn(purpose, unfilled(results.first.model), unseen)
    return {group: answer for group, (answer, _) in answers.items()}


def each_scored(
    results: Collection,
    function: Callable[[Result, Scored], R],
    data: Any,
    unseen: str,
    purpose: str,
) -> dict[int, R]:
    """`function` of each group's fit and its scores."""

    def judge(scoring: Scoring) -> tuple[R, Coverage]:
        scored = scoring.scored()
        return function(scoring.result, scored), scored.coverage

    return judged(results, judge, data, unseen, purpose)
