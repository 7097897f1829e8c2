"""The rows that a fit is averaged over, a part at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.frame.columns import Columns, Subset
from pdlogit.frame.crosstab import read_weights
from pdlogit.frame.factor import Factor
from pdlogit.frame.source import Source
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import each_block
from pdlogit.matrix.design import Design
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import FITTED, Model
from pdlogit.prediction.rows import rows_of
from pdlogit.results.result import Result
from pdlogit.runtime.parts import Parts


@dataclass(frozen=True, eq=False)
class UsableRows:
    """Usable rows, both as the frame's columns and as the model's variables."""

    columns: Columns
    rows: Rows
    groups: Array  # Which average each row belongs to.
    left_out: int = 0  # Rows of the frame that could not be used.

    @classmethod
    def of(cls, columns: Columns, rows: Rows, left_out: int = 0) -> UsableRows:
        used = columns if rows.index is None else Subset(columns, rows.index)
        return cls(used, rows.part(0, rows.size), np.zeros(rows.size, np.int8), left_out)

    def take(self, positions: Array) -> UsableRows:
        columns = Subset(self.columns, positions)
        return UsableRows(columns, self.rows.take(positions), self.groups[positions], self.left_out)

    def total(
        self,
        design: Design,
        function: Callable[[Block, Array, list[Array]], Array],
        width: int,
        further: Sequence[Array] = (),
    ) -> Array:
        """Add up `function` of each block, its rows' groups, and their `further` values."""
        count = len(self.rows.columns)

        def apply(block: Block) -> Array:
            groups, *values = block.rows.columns[count:]
            return function(block, groups, values)

        rows = self.rows.with_columns([self.groups, *further])
        return reduce(np.add, each_block(rows, design, apply, width))


def fitted_parts(result: Result, purpose: str, also: Sequence[Any] = ()) -> Parts[UsableRows]:
    """The rows that were fitted, with some columns besides those of the model."""
    frames = result.model_frame(purpose).source.parts([*result.model.recipe.columns("fit"), *also])
    return frames.map(partial(_fitted, result if frames.in_memory else result.without_rows()))


def _fitted(result: Result, columns: Columns) -> UsableRows:
    return UsableRows.of(columns, rows_of(result, columns, "fit", FITTED))


def given_parts(
    model: Model, source: Source, unseen: str, also: Sequence[Any] = ()
) -> Parts[UsableRows]:
    """New rows. They need no response, but carry their weights and trials if they have them."""
    recipe, weights = model.recipe, model.options.weights
    optional = [] if weights is None else [weights]
    optional += recipe.response_columns if model.response.kind == "shares" else []
    names = [*recipe.columns("predict"), *(n for n in optional if n in source.names), *also]
    return source.parts(names).map(partial(_given, model, unseen))


def _given(model: Model, unseen: str, columns: Columns) -> UsableRows:
    rows, recipe, options = model.rows(columns, "predict", unseen), model.recipe, model.options
    if options.weights is not None and options.weights in columns:
        weights = read_weights(columns, options.weights)
        rows.count, rows.weight = (
            (weights, None) if options.weight_type == "frequency" else (None, weights)
        )
    if model.response.kind == "shares" and all(n in columns for n in recipe.response_columns):
        counts = recipe.scope.evaluate(recipe.formula.response, columns)
        if not isinstance(counts, Factor) and counts.ndim == 2:
            rows.weight = counts.sum(axis=0) * (1 if rows.weight is None else rows.weight)
    left_out = columns.size - rows.size
    if (weight := rows.total_weight()) is not None and not (weight > 0).all():
        left_out += int(np.isnan(weight).sum())
        rows = rows.only(np.flatnonzero(weight > 0))
    return UsableRows.of(columns, rows, left_out)


def without_random_groups(model: Model) -> Model:
    """Margins average over all the groups that there could be, so rows need not name theirs."""
    formula = model.recipe.formula
    if not formula.random:
        return model
    slopes = tuple(term for part in formula.random for term in part.terms)
    recipe = replace(
        model.recipe, formula=replace(formula, terms=formula.terms + slopes, random=())
    )
    return replace(model, recipe=recipe, variables=model.variables[: len(recipe.predictors)])
