"""The columns that a model's terms are made from, and the values that each may be given."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdlogit.errors import GlmError
from pdlogit.formula.expression import Call, Name
from pdlogit.formula.terms import Variable
from pdlogit.frame.factor import Factor, as_typed
from pdlogit.frame.source import Source
from pdlogit.frame.tally import Tally
from pdlogit.frame.times import MOMENTS, SPANS, days_of_object
from pdlogit.inference.margins.derivatives import Derivative, rough_calls
from pdlogit.inference.margins.parts import (
    UsableRows,
    fitted_parts,
    given_parts,
    without_random_groups,
)
from pdlogit.inference.margins.scenarios import Scenario, filled
from pdlogit.messages import shown, suggestion
from pdlogit.model.model import Model
from pdlogit.results.result import Result, remembered
from pdlogit.runtime.parts import Parts

_WITH_A_REST = ("lump", "fill")  # They add the level "(other)" or "(missing)".
_CHANGES = [10.0**power for power in range(13)]
_GLANCE = 100  # Rows enough to show a third value in most columns that have one.


class Settings(NamedTuple):
    """Values that an input is given in turn."""

    labels: Sequence[Any]  # As a table shows them.
    scenarios: list[Scenario]


class Inputs:
    def __init__(self, result: Result, given: Source | None = None) -> None:
        self.result, self.given = result, given
        self.model = model = without_random_groups(result.model)
        self.columns = model.recipe.columns("predict")  # With those of offsets and groupings.
        self.uses = _uses(model)
        self.names = list(self.uses)
        #: Factors by the name of their variable, as "cut(age, 3)", and by that of their column.
        self.factors: dict[Hashable, int] = {
            v.name: p for p, v in enumerate(model.variables) if v.levels is not None
        }
        self.factors |= {
            v.expression.names[0]: p for p, v in enumerate(model.variables) if _keeps_labels(v)
        }
        self._labels: dict[Any, tuple[Any, ...] | None] = {}

    def resolved(self, name: Hashable, option: str) -> Any:
        """The column that a name stands for, or the name itself for a derived factor."""
        if not isinstance(name, Hashable):
            raise GlmError(f"{option} takes names one by one, not {shown(name)}. Unpack it with *.")
        if name in self.columns:
            return name
        self.check_not_averaged(name, option)
        if name not in self.factors:
            raise GlmError(
                f"{option} names {shown(name)}, which the model does not use. "
                f"{suggestion(name, self.columns)}"
            )
        variable = self.model.variables[self.factors[name]]
        return variable.expression.names[0] if _keeps_labels(variable) else name

    def check_not_averaged(self, name: Hashable, option: str) -> None:
        """A row for one group would be read as having that group's effect."""
        groupings = self.result.model.recipe.formula.groupings
        if name not in self.columns and any(name in grouping.names for grouping in groupings):
            raise GlmError(
                f"{option} cannot name {shown(name)}, whose random effects are averaged over. "
                "Use group_effects() or predict() for single groups."
            )

    def labels(self, name: Hashable) -> tuple[Any, ...] | None:
        """The levels of a factor, the reference first. None for a number."""
        if name not in self._labels:
            self._labels[name] = self._find_labels(name)
        return self._labels[name]

    def _find_labels(self, name: Hashable) -> tuple[Any, ...] | None:
        if name in self.factors:
            variable = self.model.variables[self.factors[name]]
            if _keeps_labels(variable) or name not in self.columns:
                return variable.levels
        if any(v.expression.tree == Name(name) for v in self.model.variables) or name in self.pairs:
            return None
        # The model holds only what expressions made of this column, so the rows must say.
        groupings = self.model.recipe.formula.groupings
        is_grouping = any(name in grouping.names for grouping in groupings)
        tally = self._parts.reduce(partial(_tally, name, is_grouping and name not in self.uses))
        return None if tally is None else tuple(tally.factors[0].used())

    @cached_property
    def _parts(self) -> Parts[UsableRows]:
        """The fitted rows if there are any, as what an input is must not depend on `given`."""
        if self.result.frame is None and self.given is not None:
            return given_parts(self.model, self.given, "missing")
        return fitted_parts(self.result, "A column that enters through an expression")

    def step(self, name: Hashable) -> float | None:
        """The change to report for a column that makes some number jump, and so has no slope.

        It is the least power of ten that moves a row, as a change that crosses no step would pass
        for no effect.
        """
        model, recipe = self.model, self.model.recipe
        variables = (model.variables[place] for place in self.uses.get(name, ()))
        expressions = [*(v.expression for v in variables if v.levels is None), *recipe.offsets]
        trees = [e.tree for e in expressions if rough_calls(recipe.scope, e.tree, name)]

        def jumps(part: UsableRows) -> bool:
            derivative = Derivative(recipe.scope, filled(model, part.columns), name)
            return bool(part.rows.size) and any(map(derivative.jumps, trees))

        def least_change(part: UsableRows) -> float:
            derivative = Derivative(recipe.scope, filled(model, part.columns), name)
            moving = (by for by in _CHANGES if any(derivative.is_moved(tree, by) for tree in trees))
            return next(moving, np.inf) if part.rows.size else np.inf

        if not trees or not self._parts.reduce(jumps):
            return None
        change = self._parts.reduce(least_change, min)
        return change if isfinite(change) else 1.0

    def levels(self, name: Hashable) -> tuple[Any, ...] | None:
        """Like `labels`, but a number that had two values at the fit has them as its levels."""
        return self.labels(name) or self.pairs.get(name)

    @cached_property
    def pairs(self) -> dict[Any, tuple[Any, ...]]:
        found = two_valued(self.result) if self.knows_pairs else []
        return {name: tuple(values) for name, *values in found}

    @property
    def knows_pairs(self) -> bool:
        """A file of format 1 does not say which numbers had two values."""
        return self.result.frame is not None or two_valued.__name__ in self.result.memory

    def settings(self, name: Hashable, values: Sequence[Any]) -> Settings:
        """Refuses a value that the input cannot take."""
        if (levels := self.labels(name)) is None:
            numbers = [self.number(name, value) for value in values]
            labels = [self._shown(name, *pair) for pair in zip(values, numbers)]
            return Settings(labels, [Scenario({name: number}) for number in numbers])
        codes = {level: code for code, level in enumerate(levels)}
        for value in values:
            if not isinstance(value, Hashable) or value not in codes:
                hint = suggestion(value, levels)
                raise GlmError(f"{shown(name)} has no level {shown(value)}. {hint}")
        chosen = [codes[value] for value in values]
        if name in self.columns:
            scenarios = [Scenario({name: levels[code]}) for code in chosen]
        else:
            scenarios = [Scenario(codes={self.factors[name]: code}) for code in chosen]
        return Settings([levels[code] for code in chosen], scenarios)

    def number(self, name: Hashable, value: Any, option: str = "at") -> float:
        """A value of a numeric column, or for the option "change" a difference between two.

        Dates and spans of time count in days.
        """
        types, number = self.model.recipe.scope.types, value
        kind, zone = types.times.get(name), types.zones.get(name)
        kind = "m" if kind == "M" and option == "change" else kind
        if kind == "m" and isinstance(value, SPANS):
            number = days_of_object(value)
        elif kind == "M" and isinstance(value, MOMENTS):
            moment = pd.Timestamp(value)
            number = days_of_object(moment if moment.tz else moment.tz_localize(zone))
        if (
            isinstance(number, np.timedelta64)
            or not isinstance(number, Real)
            or not isfinite(number)
        ):
            wanted = {"M": "a pd.Timestamp", "m": "a pd.Timedelta"}.get(kind or "", "a number")
            raise GlmError(f"{option}[{shown(name)}] must be {wanted}, not {shown(value)}.")
        return float(number)

    def _shown(self, name: Hashable, value: Any, number: float) -> Any:
        """Dates and spans are computed on as days, and shown as what they were."""
        types = self.model.recipe.scope.types
        if (kind := types.times.get(name)) not in ("M", "m") or not isinstance(value, Real):
            return value
        span = pd.Timedelta(milliseconds=round(number * 86_400_000))
        if kind == "m":
            return span
        zone = types.zones.get(name)
        return (pd.Timestamp(0, tz="UTC") + span).tz_convert(zone)


def _keeps_labels(variable: Variable) -> bool:
    """Whether a factor's levels are the labels of one column, with perhaps one for the rest."""
    tree = variable.expression.tree
    if isinstance(tree, Call) and tree.function in _WITH_A_REST and variable.levels:
        return isinstance(tree.arguments[0], Name)
    return variable.is_column_of_labels


def _uses(model: Model) -> dict[Any, list[int]]:
    """For each column of the terms, the places of the variables that are made from it."""
    uses: dict[Any, list[int]] = {}
    groupings = model.recipe.formula.groupings
    for place, variable in enumerate(model.variables):
        if variable.expression not in groupings:
            for name in model.recipe.scope.columns(variable.expression):
                uses.setdefault(name, []).append(place)
    return uses


def _tally(name: Hashable, as_labels: bool, part: UsableRows) -> Tally | None:
    if not part.rows.size or not (as_labels or isinstance(part.columns[name], Factor)):
        return None
    return Tally.of([part.columns.labels(name)], [None], part.rows.size)


@remembered
def two_valued(result: Result) -> list[list[Any]]:
    """Each number that has just two values in the fitted rows: its name, the low and the high."""
    variables = result.model.variables
    names = [
        name
        for name, places in _uses(result.model).items()
        if not any(_keeps_labels(variables[place]) for place in places)
    ]
    if not names:
        return []
    found = fitted_parts(result, "").reduce(
        lambda part: [_few_values(part, name) for name in names],
        lambda left, right: [set(sorted(a | b)[:3]) for a, b in zip(left, right)],
    )
    return [[name, *sorted(values)] for name, values in zip(names, found) if len(values) == 2]


def _few_values(part: UsableRows, name: Hashable) -> set[float]:
    """All the values of a number, or three of them if it has more."""
    if isinstance(x := part.columns[name], Factor):
        return set()
    found = np.unique(x[:_GLANCE])
    found = found[found == found]  # Without NaN.
    if len(found) < 3:
        rest = x[~np.isin(x, found)]
        found = np.append(found, np.unique(rest[rest == rest]))
    numbers = (as_typed(v) if x.dtype.kind == "f" else int(v) for v in found[:3])
    return {int(number) if number % 1 == 0 else number for number in numbers}
