"""A frame's columns as rows: the values of a recipe's expressions, and which rows can be used."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Literal

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula.expression import Expression, Name
from pdlogit.frame.columns import Columns
from pdlogit.frame.crosstab import read_weights
from pdlogit.frame.factor import Factor, Values, is_clean, is_missing
from pdlogit.frame.reading import as_factor
from pdlogit.matrix.rows import Rows
from pdlogit.messages import counted, listed, shown
from pdlogit.model.options import Options
from pdlogit.runtime import thresholds
from pdlogit.runtime.threads import parallel_map

if TYPE_CHECKING:
    from pdlogit.model.recipe import Recipe

#: Rows to "predict" need the predictors, rows to "evaluate" also the response and any weights, and
#: rows to "fit" also the clusters and a weight above zero.
Purpose = Literal["predict", "evaluate", "fit"]


@dataclass(eq=False)
class Reading:
    """A frame's usable rows, with factors still coded by the frame's own levels."""

    rows: Rows
    factors: list[Factor | None]  # For each variable, and last for the response.
    is_incomplete: Array | np.bool_ = np.False_  # For each row of the frame, or False for all.

    @property
    def incomplete(self) -> int:
        return int(np.count_nonzero(self.is_incomplete))


class Reader:
    """One reading. A row is unusable through a gap, a weight of zero, or an impossible value."""

    def __init__(self, recipe: Recipe, columns: Columns, purpose: Purpose) -> None:
        self.recipe, self.options, self.columns = recipe, recipe.options, columns
        self.purpose = purpose
        self.unusable: list[Array] = []
        self.impossible: dict[Expression, Array] = {}

    def read(self, strict: bool) -> Reading:
        recipe, options, columns = self.recipe, self.options, self.columns
        predictors = [recipe.evaluate(predictor, columns) for predictor in recipe.predictors]
        others = list(recipe.offsets)
        if self.purpose != "predict":
            others.append(recipe.formula.response)
        values = [recipe.scope.evaluate(other, columns) for other in others]
        self._inspect(recipe.predictors + others, predictors + values)
        weights = None if self.purpose == "predict" else weights_of(options, columns, self.purpose)
        is_incomplete = self._incomplete(weights)

        factors = [value if isinstance(value, Factor) else None for value in predictors]
        rows = Rows([v.codes if isinstance(v, Factor) else v for v in predictors], columns.size)
        rows.offset = recipe.offset(values[: len(recipe.offsets)])
        if options.weight_type == "frequency":
            rows.count = weights
        else:
            rows.weight = weights
        response = None if self.purpose == "predict" else self._respond(rows, values[-1])
        if self.purpose == "fit":
            self.unusable += [w == 0 for w in (rows.weight, rows.count) if w is not None]
        if self.impossible:
            self._excuse_unexposed(rows, response)
            if strict:
                self._refuse_impossible()
            self.unusable += self.impossible.values()
        if self.unusable and (unusable := self._unusable()).any():
            rows = rows.only(np.flatnonzero(~unusable))
        return Reading(rows, [*factors, response], is_incomplete)

    def _unusable(self) -> Array | np.bool_:
        """Their union, which takes their place."""
        self.unusable = [reduce(np.logical_or, self.unusable)] if self.unusable else []
        return self.unusable[0] if self.unusable else np.False_

    def _inspect(self, expressions: list[Expression], values: list[Values]) -> None:
        """Find where a value is missing because a column is, and where it is impossible."""
        is_large = self.columns.size > thresholds.THREADED_SCAN_ROWS
        for expression, value, clean in zip(
            expressions, values, parallel_map(is_clean, values, is_large)
        ):
            if clean:
                continue
            gaps = bad = is_missing(value)
            if not isinstance(value, Factor):
                bad = np.asarray(np.atleast_2d(~np.isfinite(value)).any(axis=0))
            if not isinstance(expression.tree, Name):
                names = self.recipe.scope.columns(expression)
                gaps = gaps & np.logical_or.reduce([is_missing(self.columns[n]) for n in names])
            self.unusable.append(gaps)
            if (bad := bad & ~gaps).any():
                self.impossible[expression] = bad

    def _incomplete(self, weights: Array | None) -> Array | np.bool_:
        """A row of no weight was never one of the data, so it is not counted as lost."""
        for name in self.options.units if self.purpose == "fit" else self.options.sets:
            self.unusable.append(is_missing(self.columns.labels(name)))
        if weights is None:
            return self._unusable()
        self.unusable.append(np.isnan(weights))
        return self._unusable() & (weights != 0)

    def _respond(self, rows: Rows, value: Values) -> Factor | None:
        """Put the response in the rows. Returns it if it is a factor."""
        if isinstance(value, Factor) or value.ndim == 1:
            if isinstance(value, Factor) or self.options.kind.response in ("outcomes", "ordered"):
                factor = as_factor(value)
                rows.y = factor.codes
                return factor
            is_float = value.dtype.kind == "f"  # Residuals need more digits than narrow ones have.
            rows.y = value.astype(np.float64, copy=False) if is_float else value
            return None
        name = shown(self.recipe.formula.response.name)
        if len(value) != 2 or not self.options.binary:
            raise GlmError(
                f"The response {name} has several columns, and only a binomial "
                "cbind(successes, failures) may. Fit one column at a time."
            )
        if number := np.count_nonzero((value < 0).any(axis=0) & ~self._unusable()):
            raise GlmError(
                f"The response {name} has a negative count in {counted(number, 'row')}. "
                "Its columns are the successes and the failures: correct those rows."
            )
        rows.trials = trials = value[0] + value[1]
        rows.y = value[0] / np.where(trials == 0, 1, trials)
        rows.weight = trials if rows.weight is None else rows.weight * trials
        return None

    def _excuse_unexposed(self, rows: Rows, response: Factor | None) -> None:
        """Rows with no exposure and no event have the mean 0, and say nothing of a rate."""
        options = self.options
        has_one_mean = options.kind.response in ("binary", "number")
        if rows.offset is None or not options.models_rate or not has_one_mean:
            return
        unexposed = rows.offset == -np.inf
        if rows.y is not None:
            if options.event is not None or (response is not None and not response.is_logical):
                return
            unexposed &= rows.y == 0
            self.unusable.append(unexposed)
        for offset in self.impossible.keys() & self.recipe.offsets:
            self.impossible[offset] &= ~unexposed

    def _refuse_impossible(self) -> None:
        for expression, bad in self.impossible.items():
            if len(rows := np.flatnonzero(bad & ~self._unusable())):
                name = self.recipe.scope.columns(expression)[0]
                examples = listed(self.columns.series(name).iloc[rows[:1000]].unique().tolist(), 3)
                remedy = "change the term" if self.purpose == "fit" else "pass unseen='missing'"
                raise GlmError(
                    f"{expression.name} is infinite or undefined in {counted(len(rows), 'row')} "
                    f"where values were present ({name} is {examples}). Drop or correct those "
                    f"rows, or {remedy}."
                )


def weights_of(options: Options, columns: Columns, purpose: Purpose) -> Array | None:
    """Outside a survey's subset they are zero. New rows may come without them."""
    if options.weights is None or options.weights not in columns:
        return None
    weights = read_weights(columns, options.weights)
    if purpose != "fit" or options.subset is None:
        return weights
    labels = columns.labels(options.subset)
    if not set(labels.levels) <= {False, True}:
        raise GlmError(
            f"The subset {shown(options.subset)} holds {listed(labels.levels, 4)}, and must be "
            "True or False. Make it with a comparison."
        )
    inside = labels.as_numbers()
    return np.where(inside == 0, 0.0, weights * inside)
