"""Cross-validation. Each fold is scored by a fit that was made without it, from the formula up."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array, Table, stacked
from pdlogit.errors import GlmError, LabelWarning, warn
from pdlogit.estimators.choice import estimator_of
from pdlogit.estimators.folds import Dealt, folds_of
from pdlogit.estimators.single import fit_one
from pdlogit.evaluation.coverage import Coverage
from pdlogit.evaluation.metrics import metrics
from pdlogit.evaluation.scores import (
    Located,
    Scored,
    counts_for_something,
    locate_rows,
    scores_of,
    unfilled,
)
from pdlogit.frame.columns import Columns, Subset
from pdlogit.frame.crosstab import read_weights
from pdlogit.frame.source import Source
from pdlogit.frame.times import TimeType
from pdlogit.messages import counted, shown
from pdlogit.model.model import Model
from pdlogit.model.recipe import Recipe
from pdlogit.results.collection import Collection as Results
from pdlogit.results.result import Result
from pdlogit.runtime.parts import Parts

PURPOSE = "cross_validate"


class Validated(NamedTuple):
    table: Table
    coverage: Coverage
    notices: list[Warning]


def cross_validate(results: Results, folds: Any) -> dict[int, Table]:
    """The table of each group, with one warning of each kind."""
    found = results.each(lambda result: _validated(result, folds))
    one_of_each = {type(notice): notice for group in found.values() for notice in group.notices}
    for notice in one_of_each.values():
        warn(notice)
    coverage = sum((group.coverage for group in found.values()), Coverage())
    coverage.warn(PURPOSE, unfilled(results.first.model))
    return {key: group.table for key, group in found.items()}


def _validated(result: Result, folds: Any) -> Validated:
    model, frame = result.model, result.model_frame(PURPOSE)
    dealt, recipe = folds_of(model, frame, folds), _for_refits(model.recipe)
    tables, coverage = [], Coverage()
    # The whole fit has told of these, and of its labels.
    known = {str(notice) for notice in estimator_of(model.recipe).findings(result)}
    notices: dict[type[Warning], list[tuple[Any, Warning]]] = {}
    for fold, label in enumerate(dealt.labels):
        split = _Split(model, fold, None if isinstance(folds, Integral) else folds, label)
        try:
            refit, found = fit_one(recipe, _Training(frame.source, dealt.parts.map(split.training)))
            scored = _scored(refit.without_rows(), dealt.parts.map(split.held_out))
            tables.append({"fold": [label]} | metrics(refit, scored))
        except GlmError as error:
            raise type(error)(f"In fold {shown(label)}: {error}") from None
        coverage += scored.coverage
        news = [n for n in found if not isinstance(n, LabelWarning) and str(n) not in known]
        for kind, notice in {type(notice): notice for notice in news}.items():
            notices.setdefault(kind, []).append((label, notice))
    return Validated(stacked(tables), coverage, [_one_warning(found) for found in notices.values()])


def _scored(refit: Result, held_out: Parts[Columns]) -> Scored:
    """A value outside the bins that a fold has learned is no mistake, so it is not refused."""
    model, names = refit.model, refit.model.recipe.columns("evaluate")

    def locate(columns: Columns) -> Located:
        rows = model.rows(columns, "evaluate", "average", lenient=True)
        return locate_rows(refit, columns, rows, is_fitted=False)

    located = held_out.map(locate)
    coverage = located.reduce(lambda part: Coverage.of(part.columns, part.is_lost, names))
    return Scored.of(model, located.map(scores_of), coverage)


def _one_warning(found: list[tuple[Any, Warning]]) -> Warning:
    label, first = found[0]
    others = f" and {counted(len(found) - 1, 'other')}" if len(found) > 1 else ""
    return type(first)(f"In the fit without fold {shown(label)}{others}: {first}")


def _for_refits(recipe: Recipe) -> Recipe:
    """A fold may take all but one of a factor's levels, or of a stratum's units."""
    formula = replace(recipe.formula, may_be_constant=frozenset(recipe.predictors))
    recipe = replace(recipe, formula=formula)
    if recipe.options.strata is None:
        return recipe
    # The design bears only on the errors, which no score needs.
    options = replace(recipe.options, strata=None, fpc=None, cluster=(), cov="HC1")
    return replace(recipe, options=options)


@dataclass(frozen=True)
class _Split:
    """One fold's rows in a part, and the others."""

    model: Model
    fold: int
    column: Any  # Of the folds' labels, unless they were drawn.
    label: Any

    def _held(self, part: Dealt) -> Array:
        """For each row of the frame, how many of its observations are held out."""
        columns, rows = part.columns, part.rows
        if self.column is not None:  # The fold's incomplete rows are its own too.
            is_held = columns.labels(self.column).recoded([self.label]).codes == 0
            is_held &= counts_for_something(self.model, columns, is_fitted=True)
            return np.where(is_held, self._frequencies(columns), 0)
        held, is_own = np.zeros(columns.size), rows.used(rows.columns[-1]) == self.fold
        held[part.positions[is_own]] = 1 if rows.count is None else rows.used(rows.count)[is_own]
        return held

    def _frequencies(self, columns: Columns) -> Array | float:
        options = self.model.options
        if options.weight_type != "frequency":
            return 1.0
        return np.rint(read_weights(columns, options.weights))

    def _only(self, columns: Columns, observations: Array) -> Columns:
        options, chosen = self.model.options, np.flatnonzero(observations != 0)
        subset = Subset(columns, chosen)
        if options.weight_type != "frequency":
            return subset
        return subset.changed({options.weights: observations[chosen]})

    def held_out(self, part: Dealt) -> Columns:
        return self._only(part.columns, self._held(part))

    def training(self, part: Dealt) -> Columns:
        return self._only(part.columns, self._frequencies(part.columns) - self._held(part))


class _Training(Source):
    """Some of the fitted frame's rows, with the columns that the fit reads."""

    def __init__(self, whole: Source, parts: Parts[Columns]) -> None:
        self._whole, self._parts, self.in_memory = whole, parts, whole.in_memory

    @property
    def frame(self) -> Any:
        return self._whole.frame

    @property
    def names(self) -> Collection[Any]:
        return self._whole.names

    def time_type(self, name: Any) -> TimeType | None:
        return self._whole.time_type(name)

    def dtype(self, name: Any) -> Any:
        return self._whole.dtype(name)

    def parts(self, names: Iterable[Any], read: bool = True) -> Parts[Columns]:
        return self._parts
