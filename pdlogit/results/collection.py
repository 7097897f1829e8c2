"""One result or one for each group, and how their tables are put together."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array, Table, stacked
from pdlogit.errors import GlmError, GlmWarning, NoRowsError, warn
from pdlogit.frame.columns import Columns, Subset
from pdlogit.frame.factor import merged_levels
from pdlogit.frame.source import Source, source_of
from pdlogit.messages import listed, shown
from pdlogit.model.model import UNSEEN_CHOICES
from pdlogit.results.groups import Groups
from pdlogit.results.result import Result
from pdlogit.runtime.threads import numerical
from pdlogit.validation import choice

#: BLAS starts no threads for so few, and holding it to one would take as long as scoring them.
_FEW_ROWS = 16

#: The values of a result for some rows, given the choice for `unseen`.
RowFunction = Callable[[Result, Columns, str], Table]
#: From the values of all rows to what the user gets.
Finish = Callable[[Table, Columns], Any]


@dataclass(frozen=True, eq=False)
class Collection:
    """Without groups, there is the one result."""

    single: Result | None = None
    groups: Groups | None = None

    @cached_property
    def fitted(self) -> dict[int, Result]:
        outcomes = [self.single] if self.groups is None else self.groups.outcomes
        return {
            group: result for group, result in enumerate(outcomes) if isinstance(result, Result)
        }

    @cached_property
    def first(self) -> Result:
        """Any of the results, for what they all share."""
        return next(iter(self.fitted.values()))

    def only(self, purpose: str) -> Result:
        if self.single is None:
            raise GlmError(
                f"{purpose} is for one model, not for a fit with by=. Pick one with group(key)."
            )
        return self.single

    def keyed(self, tables: dict[int, Table]) -> Table:
        table = stacked(list(tables.values()))
        if self.groups is None:
            return table
        if clashes := [name for name in self.groups.names if name in table]:
            raise GlmError(
                f"The by column {shown(clashes[0])} is named like one of this table. Rename it."
            )
        groups = np.repeat(list(tables), [len(next(iter(t.values()))) for t in tables.values()])
        keys = (
            pd.Index(list(key.levels), tupleize_cols=False).take(key.codes[groups])
            for key in self.groups.keys
        )
        return dict(zip(self.groups.names, keys)) | table

    @cached_property
    def labels(self) -> tuple[Any, ...]:
        """The response's labels over all groups."""
        return merged_levels(*{r.model.response.labels: None for r in self.fitted.values()})

    def each(self, function: Callable[[Result], Any]) -> dict[int, Any]:
        return self._despite(GlmError, lambda group: function(self.fitted[group]), self.fitted)

    def _despite(
        self, excused: type[GlmError], answer: Callable[[int], Any], groups: Iterable[int]
    ) -> dict[int, Any]:
        """A group that has no answer is left out with a warning, unless none has one."""
        answers, refusals = {}, {}
        for group in groups:
            try:
                answers[group] = answer(group)
            except excused as error:
                refusals[group] = error
        if refusals:
            group, first = next(iter(refusals.items()))
            if not answers or self.groups is None:
                raise first
            warn(GlmWarning(f"No rows for {self.groups.describe(group, len(refusals))}: {first}"))
        return answers

    def table(self, function: Callable[[Result], Table]) -> Table:
        return self.keyed(self.each(function))

    def on_rows(
        self, function: Callable[[Result, Source | None], Any], data: Any, unseen: str
    ) -> dict[int, Any]:
        """`function` of each result and its rows of `data`. Groups that have none are left out."""
        choice("unseen", unseen, UNSEEN_CHOICES)
        if data is None:
            return self.each(lambda result: function(result, None))
        given = self.source(data, "")
        if self.groups is None:
            return {0: function(self.first, given)}
        columns = given.parts(self.groups.names).whole("A fit with by=")
        members = self.groups.members(columns, unseen)
        present = [group for group in self.fitted if len(members[group])]
        if not present:
            raise GlmError(f"No row belongs to a fitted group. Check {listed(self.groups.names)}.")

        def answer(group: int) -> Any:
            return function(self.fitted[group], Source(Subset(columns, members[group])))

        return self._despite(NoRowsError, answer, present)

    def indexed(self, frames: dict[int, Any]) -> Any:
        """Matrices of all groups, with the keys as the outer levels of the index."""
        if self.groups is None:
            return frames[0]
        keys = [self.groups.key(group) for group in frames]
        return pd.concat(frames.values(), keys=keys, names=list(self.groups.names), sort=False)

    def source(self, data: Any, purpose: str) -> Source:
        if data is not None:
            given, recipe = source_of(data), self.first.model.recipe
            if recipe.options.sets:
                given.parts((), read=False).whole("A prediction within sets")
            recipe.scope.types.check(given, recipe.columns("predict"))
            return given
        whole = None if self.groups is None else self.groups.source
        return whole or self.first.model_frame(purpose).source

    def by_row(
        self,
        function: RowFunction,
        finish: Finish,
        source: Source,
        names: list[Any] | None,
        unseen: str,
    ) -> Any:
        """`function` gives values for a result's rows, and `finish` shapes those of all rows."""
        names = names if names is None or self.groups is None else [*names, *self.groups.names]
        if source.in_memory:
            return source.transform(partial(self._rows, function, finish, unseen), names)
        finish = partial(_with_one_type, pd.array(list(self.labels)).dtype, finish)
        return source.transform(partial(self.without_rows()._rows, function, finish, unseen), names)

    def without_rows(self) -> Collection:
        light = self.mapped(Result.without_rows)
        return replace(light, groups=light.groups and replace(light.groups, source=None))

    def mapped(self, function: Callable[[Result], Result]) -> Collection:
        if self.groups is None:
            return Collection(function(self.first))
        outcomes = [function(o) if isinstance(o, Result) else o for o in self.groups.outcomes]
        return Collection(groups=replace(self.groups, outcomes=outcomes))

    def _rows(self, function: RowFunction, finish: Finish, unseen: str, columns: Columns) -> Any:
        table = self._table_of_rows
        with np.errstate(all="ignore"):
            guarded = table if columns.size <= _FEW_ROWS else numerical(table)
            return finish(guarded(function, unseen, columns), columns)

    def _table_of_rows(self, function: RowFunction, unseen: str, columns: Columns) -> Table:
        if self.groups is None:
            return function(self.first, columns, unseen)
        members = self.groups.members(columns, unseen)
        table: dict[Any, list[Any]] = {}
        # The group with the most outcomes comes first, and so sets the columns.
        fullest = max(self.fitted, key=lambda g: len(self.fitted[g].model.response.labels))
        for group in [fullest, *(g for g in self.fitted if len(members[g]) and g != fullest)]:
            own = function(self.fitted[group], Subset(columns, members[group]), unseen)
            for name, values in own.items():
                table.setdefault(name, []).append((members[group], values))
        return {name: _placed(parts, columns.size) for name, parts in table.items()}


def _with_one_type(labels: Any, finish: Finish, table: Table, columns: Columns) -> Any:
    """Predicted labels get a type that can hold gaps, so that all partitions have the same."""
    typed = {n: v if v.dtype.kind == "f" else pd.array(v, labels) for n, v in table.items()}
    return finish(typed, columns)


def _placed(parts: list[tuple[Array, Array]], size: int) -> Array:
    positions, values = (np.concatenate(side) for side in zip(*parts))
    if len(positions) == size:
        placed = np.empty(size, values.dtype)
    else:
        placed = np.full(size, np.nan, np.float64 if values.dtype.kind == "f" else object)
    placed[positions] = values
    return placed
