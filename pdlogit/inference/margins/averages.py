"""Average predictions under counterfactuals, with their gradients in the coefficients."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame.columns import Columns
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import Data
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import Model, encode
from pdlogit.prediction.rows import rows_of
from pdlogit.results.estimate import Estimate
from pdlogit.results.result import Result
from pdlogit.runtime.parts import Parts

_STEP = 1e-5  # Of a central difference, as a share of the scale.


class Average(NamedTuple):
    """One value for each outcome."""

    value: Array
    gradient: Array  # Outcomes by the solver's coefficients.
    drift: Array  # Tells scenarios apart that differ in where separation puts their rows.


@dataclass(frozen=True)
class Population:
    """The rows to average over: each part's columns, and the model's rows from them."""

    model: Model
    estimate: Estimate
    parts: Parts[tuple[Columns, Rows]]

    @classmethod
    def of(cls, result: Result, purpose: str) -> Population:
        model = result.model
        frames = result.model_frame(purpose).source.parts(model.recipe.columns("fit"))
        scorer = result if frames.in_memory else result.without_rows()
        return cls(
            model,
            result.estimate,
            frames.map(lambda columns: (columns, rows_of(scorer, columns, "fit", None))),
        )

    def fixing(self, values: dict[Any, Any]) -> Population:
        """Every row, with these values in place of its own."""

        def fix(model: Model, part: tuple[Columns, Rows]) -> tuple[Columns, Rows]:
            changed = part[0].fixed(values)
            return changed, _reread(model, changed, part[1], values)

        return replace(self, parts=self.parts.map(partial(fix, self.model)))

    def at_level(self, variable: int, code: int) -> Population:
        """Every row at one level of a factor that the formula derives."""

        def fix(part: tuple[Columns, Rows]) -> tuple[Columns, Rows]:
            rows = _copy(part[1])
            rows.columns[variable] = np.full(part[0].size, code)
            return part[0], rows

        return replace(self, parts=self.parts.map(fix))

    def _average(self, rows: Parts[Rows], sums: Callable[[Block], Any]) -> Average:
        predictor = self.estimate.predictor

        def with_weight(block: Block) -> tuple[Any, ...]:
            return *sums(block), block.size if block.w is None else block.w.sum()

        *totals, weight = Data(rows, 0).total(predictor.design, with_weight, predictor.width**2)
        return Average(*(total / weight for total in totals))

    def prediction(self) -> Average:
        return self._average(self.parts.map(lambda part: part[1]), partial(_sums, self.estimate))

    def mean_row(self) -> Array:
        def sums(block: Block) -> tuple[Array, Array, Array]:
            return (
                np.zeros(1),
                block.transpose_matvec(block.weighted(np.ones(block.size))),
                np.zeros(1),
            )

        return self._average(self.parts.map(lambda part: part[1]), sums).gradient

    def slope(self, name: Any, scale: float, smallest: float) -> Average:
        """The derivative in one column, through every number that is made from it."""
        model, estimate, count = self.model, self.estimate, len(self.model.variables)

        def both_sides(part: tuple[Columns, Rows]) -> Rows:
            x = np.asarray(part[0][name], np.float64)
            step = _STEP * np.clip(np.where(x == 0, smallest, abs(x)), 1e-6 * smallest, scale)
            up, down = (
                _reread(
                    model, part[0].changed({name: x + sign * step}), part[1], [name], smooth=True
                )
                for sign in (1, -1)
            )
            up.columns += [
                *down.columns,
                (x + step) - (x - step),
                *([] if down.offset is None else [down.offset]),
            ]
            return up

        def sums(up: Block) -> tuple[Array, Array, Array]:
            columns = up.rows.columns
            rows = Rows(
                columns[count : 2 * count],
                up.size,
                offset=None if up.rows.offset is None else columns[-1],
            )
            down, weight = Block(up.design, rows), up.weighted(1 / columns[2 * count])
            etas = [estimate.eta(side) for side in (up, down)]
            means, slopes = (
                [f(eta) for eta in etas]
                for f in (estimate.family.mean, estimate.family.mean_jacobian)
            )
            # Weights of 1 / step would swamp the sums, so the rows' own changes come first.
            gradient = _pull(estimate, down, (slopes[0] - slopes[1]) * weight)
            gradient += _pull(estimate, up.minus(down), slopes[0] * weight, further=False)
            return np.atleast_2d(means[0] - means[1]) @ weight, gradient, np.zeros(1)

        return self._average(self.parts.map(both_sides), sums)

    def unit_slopes(self, unit: float) -> list[Average]:
        """The derivative in each output's X b, which a plain column's coefficient only scales."""
        estimate = self.estimate
        family, width, step = estimate.family, estimate.predictor.width, _STEP * unit
        shape = () if self.model.response.kind != "outcomes" else (width, 1)
        shifts = estimate.predictor.split(np.eye(width) if shape else np.ones(1))[0]

        def sums(shift: Array, block: Block) -> tuple[Array, Array, Array]:
            eta, shift = estimate.eta(block), shift.reshape(shape)
            up, down = (
                family.mean_jacobian(eta + step * shift),
                family.mean_jacobian(eta - step * shift),
            )
            slope = ((up + down) * (shift / 2)).reshape(len(up), width, block.size).sum(axis=1)
            return (
                block.total(slope),
                _pull(estimate, block, block.weighted(up - down) / (2 * step)),
                np.zeros(1),
            )

        rows = self.parts.map(lambda part: part[1])
        return [self._average(rows, partial(sums, shift)) for shift in shifts]


def _copy(rows: Rows) -> Rows:
    copy = Rows.of_arrays(rows.arrays(), rows.size)
    copy.index = rows.index
    return copy


def _reread(
    model: Model, changed: Columns, rows: Rows, changes: Collection[Any], smooth: bool = False
) -> Rows:
    """The rows with what depends on the changes worked out again. Steps stay if `smooth`."""
    recipe, rows = model.recipe, _copy(rows)
    for place, variable in enumerate(model.variables):
        is_affected = any(name in changes for name in variable.expression.names)
        if is_affected and not (smooth and variable.levels):
            values = encode(variable, recipe.scope.evaluate(variable.expression, changed))
            if variable.levels and rows.used(values).min(initial=0) < 0:
                raise GlmError(
                    f"No fitted level of {variable.name} has such values. Choose others."
                )
            rows.columns[place] = values
    if any(name in changes for offset in recipe.offsets for name in offset.names):
        rows.offset = recipe.offset(
            [recipe.scope.evaluate(offset, changed) for offset in recipe.offsets]
        )
    return rows


def _pull(estimate: Estimate, block: Block, slopes: Array, further: bool = True) -> Array:
    """Unless `further`, coefficients that multiply no column, such as cutpoints, get 0."""
    predictor = estimate.predictor
    gradient = np.array([predictor.transpose_matvec(block, slope) for slope in slopes])
    gradient[:, predictor.outputs * predictor.design.size :] *= further
    return gradient


def _sums(estimate: Estimate, block: Block) -> tuple[Array, Array, Array]:
    eta, family, limit = estimate.eta(block), estimate.family, estimate.likelihood.limit
    drift = (
        np.zeros(1)
        if limit is None
        else np.atleast_1d(block.total(estimate.predictor.eta(block, limit.probe)))
    )
    gradient = _pull(estimate, block, block.weighted(family.mean_jacobian(eta)))
    return block.total(np.atleast_2d(family.mean(eta))), gradient, drift
