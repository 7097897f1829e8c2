"""Counterfactuals: the same rows, with other values in some columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import product
from operator import or_
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula.expression import Expression, Name
from pdlogit.formula.operators import numbers
from pdlogit.formula.terms import Variable
from pdlogit.frame import records
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Factor, is_clean
from pdlogit.inference.margins.derivatives import moves
from pdlogit.inference.margins.parts import UsableRows
from pdlogit.model.model import Model, encode


@dataclass(frozen=True)
class Scenario:
    values: dict[Any, Any] = field(default_factory=dict)  # By column, every row's value.
    changes: dict[Any, float] = field(default_factory=dict)  # By column, added to each row's own.
    #: By place among the variables, every row's level of a factor that the formula derives.
    codes: dict[int, int] = field(default_factory=dict)

    def __or__(self, other: Scenario) -> Scenario:
        return Scenario(
            self.values | other.values, self.changes | other.changes, self.codes | other.codes
        )

    def touches(self, model: Model, expression: Expression) -> bool:
        return any(name in self.values for name in expression.names) or any(
            moves(model.recipe.scope, expression.tree, name) for name in self.changes
        )

    def touches_offset(self, model: Model) -> bool:
        return any(self.touches(model, offset) for offset in model.recipe.offsets)

    def places(self, model: Model) -> set[int]:
        """The variables that it alters."""
        touched = (p for p, v in enumerate(model.variables) if self.touches(model, v.expression))
        return {*touched, *self.codes}

    def settles(self, model: Model, place: int) -> bool:
        """Whether it leaves a variable the same in every row."""
        names = model.recipe.scope.columns(model.variables[place].expression)
        return place in self.codes or all(name in self.values for name in names)

    def applied(self, model: Model, part: UsableRows) -> UsableRows:
        if not (self.values or self.changes or self.codes):
            return part
        columns, recipe = part.columns.fixed(self.values), model.recipe
        if self.changes:
            columns = filled(model, columns)
            columns = columns.changed(
                {n: numbers(columns[n]) + by for n, by in self.changes.items()}
            )
        rows = replace(part.rows, columns=list(part.rows.columns), cache=None)
        for place in self.places(model):
            if place in self.codes:
                rows.columns[place] = np.full(rows.size, self.codes[place], np.int32)
            else:
                rows.columns[place] = _evaluated(model, model.variables[place], columns)
        if self.touches_offset(model):
            rows.offset = recipe.offset(
                [_finite(o, recipe.scope.evaluate(o, columns)) for o in recipe.offsets]
            )
        return replace(part, columns=columns, rows=rows)


def filled(model: Model, columns: Columns) -> Columns:
    """A value that fills a gap moves like any other, or gaps would dilute an effect."""
    fills = dict(model.recipe.fills.medians)
    for call, value in model.recipe.scope.learned.items():
        if call.function == "fill" and isinstance(column := call.arguments[0], Name):
            fills |= {column.name: value} if isinstance(value, float) else {}
    found = {name: x for name in fills if not isinstance(x := columns[name], Factor)}
    return columns.changed({n: np.where(np.isnan(x), fills[n], x) for n, x in found.items()})


def crossed(*choices: Sequence[Scenario]) -> list[Scenario]:
    """Every combination of one from each list. The last varies fastest."""
    return [reduce(or_, chosen, Scenario()) for chosen in product(*choices)]


def tabulated(model: Model, scenarios: Sequence[Scenario], place: int) -> Array:
    """The value in each scenario of a variable that all of them settle."""
    if place in scenarios[0].codes:
        return np.array([scenario.codes[place] for scenario in scenarios])
    variable = model.variables[place]
    names = model.recipe.scope.columns(variable.expression)
    if variable.is_column_of_labels:
        codes = {level: code for code, level in enumerate(variable.levels or ())}
        return np.array([codes[scenario.values[names[0]]] for scenario in scenarios])
    columns = records.of_dict({n: [scenario.values[n] for scenario in scenarios] for n in names})
    return _evaluated(model, variable, columns)


def _evaluated(model: Model, variable: Variable, columns: Columns) -> Array:
    values = encode(variable, model.recipe.evaluate(variable.expression, columns))
    if variable.levels and values.min(initial=0) < 0:
        raise GlmError(f"No fitted level of {variable.name} has such values. Choose others.")
    return _finite(variable.expression, values)


def _finite(expression: Expression, values: Any) -> Any:
    if not (is_clean(values) or np.isfinite(values).all()):
        raise GlmError(f"{expression.name} is infinite or undefined at such values. Choose others.")
    return values
