"""A model: all that was settled on the fitted rows, and is replayed on any others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.families.family import Family
from pdlogit.families.links import LINKS
from pdlogit.formula.expression import Expression
from pdlogit.formula.terms import Term, Variable, code_terms
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import MISSING, OTHER, Factor, Values, has_gaps
from pdlogit.frame.labels import numbers_as_text
from pdlogit.frame.reading import as_factor
from pdlogit.matrix.rows import Rows
from pdlogit.messages import listed, shown
from pdlogit.model.options import Options
from pdlogit.model.reader import Purpose, Reading
from pdlogit.model.recipe import Recipe
from pdlogit.model.response import Response
from pdlogit.model.validity import check_rows

#: What `unseen=` may say of a level that the fit never saw.
UNSEEN_CHOICES = ("refuse", "missing", "average")
#: In its place, for the fitted frame: what the fit left out is left out again, in silence.
FITTED = "fitted"


@dataclass(frozen=True, eq=False)
class Model:
    recipe: Recipe
    response: Response
    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]
    weight_unit: float = 1.0  # Sampling weights are divided by their mean.

    @cached_property
    def places(self) -> dict[Expression, int]:
        """Where each variable stands in `variables`, and so among the columns of rows."""
        return {variable.expression: place for place, variable in enumerate(self.variables)}

    def coded(self, terms: Sequence[Sequence[Expression]], intercept: bool) -> tuple[Term, ...]:
        """Some of the formula's terms, such as those of a random part, as columns."""
        placed = [tuple(self.places[expression] for expression in term) for term in terms]
        return code_terms(placed, self.variables, intercept)

    def family(self) -> Family:
        """Before any parameter of its own is estimated."""
        options = self.options
        own = {name: getattr(options, name) for name in options.kind.options}
        return options.kind.of(LINKS[options.link], self.response, **own)

    @property
    def options(self) -> Options:
        return self.recipe.options

    @cached_property
    def column_names(self) -> list[str]:
        return [name for term in self.terms for name in term.column_names(self.variables)]

    def rows(self, columns: Columns, purpose: Purpose, unseen: str, lenient: bool = False) -> Rows:
        """The usable rows of a frame. `unseen` is FITTED for the fitted one: none is refused.

        If `lenient`, a row with an impossible value is left out whatever `unseen` says.
        """
        is_strict = unseen in ("refuse", "average") and not lenient
        rows = self.encode(self.recipe.read(columns, purpose, is_strict), unseen)
        rows.columns += [columns.labels(name).codes for name in self.options.sets]
        return rows if unseen == FITTED or purpose == "predict" else self.check(rows)

    def encode(self, reading: Reading, unseen: str) -> Rows:
        given = reading.rows
        rows = Rows.of_arrays(given.arrays(), given.size)
        rows.index, lost = given.index, []
        for place, (variable, factor) in enumerate(zip(self.variables, reading.factors)):
            if factor is not None or variable.levels is not None:
                raw = given.columns[place]
                values = raw if factor is None else Factor(raw, factor.levels)
                rows.columns[place] = codes = encode(variable, values)
                if variable.levels is not None and codes is not raw and has_gaps(codes):
                    rows.columns[place] = codes = self._averaged(variable, values, codes, unseen)
                    lost += _unseen(
                        variable.name, values, codes, given, unseen, ", or unseen='average'"
                    )
        if given.y is not None:
            factor = reading.factors[-1]
            lost += self._respond(
                rows, given.y if factor is None else Factor(given.y, factor.levels), unseen
            )
        if self.weight_unit != 1 and rows.weight is not None:
            rows.weight = rows.weight / self.weight_unit
        if lost:
            rows = rows.only(np.flatnonzero(~np.logical_or.reduce(lost)))
        return rows

    def _averaged(self, variable: Variable, values: Values, codes: Array, unseen: str) -> Array:
        """The code past the last stands for the average over the levels."""
        is_average = codes < 0
        if unseen != "average":
            # These stand in for what the fit did not know, though it may have had no row of them.
            stand_ins = [MISSING] if self.options.missing == "fill" else []
            if variable.expression.function == "lump":
                stand_ins.append(OTHER)
            if not stand_ins or not isinstance(values, Factor):
                return codes
            is_average &= values.recoded(stand_ins).codes >= 0
        return np.where(is_average, np.intp(len(variable.levels or ())), codes)

    def _respond(self, rows: Rows, values: Values, unseen: str) -> list[Array]:
        response = self.response
        if response.kind in ("number", "shares"):
            rows.y = encode(Variable(self.recipe.formula.response), values)
        elif isinstance(values, Factor) or response.kind == "outcomes":
            rows.y = as_factor(values).recoded(response.labels).codes
        elif any(isinstance(label, str) for label in response.labels):
            rows.y = np.full(len(values), -1, np.int8)
        else:
            is_event = values == response.labels[1]
            rows.y = is_event.view(np.int8) - (~is_event & (values != response.labels[0]))
        assert rows.y is not None
        if response.kind in ("number", "shares"):
            return []
        return _unseen(response.name, values, rows.y, rows, unseen, "")

    def check(self, rows: Rows) -> Rows:
        """Refuse responses and weights that the family cannot have given."""
        check_rows(rows, self.response, self.options)
        return rows


def encode(variable: Variable, values: Values) -> Array:
    """Values as the model holds them. A level that it never saw becomes -1."""
    if variable.levels is not None:
        return variable.codes(as_factor(values))
    if not isinstance(values, Factor):
        return values
    if any(not isinstance(level, int | float) for level in values.levels):
        raise numbers_as_text(variable.name, values.levels, factor_will_do=False)
    return values.as_numbers()


def _unseen(
    name: str, values: Values, codes: Array, rows: Rows, unseen: str, also: str
) -> list[Array]:
    """Which of the rows in use have a level that the model never saw."""
    codes = rows.used(codes)
    if not has_gaps(codes):
        return []
    if unseen == "refuse":
        factor = as_factor(values)
        strange = rows.used(factor.codes)[codes < 0]
        raise GlmError(
            f"{shown(name)} has levels that the fit never saw: "
            f"{listed(Factor(strange, factor.levels).used())}. Correct them, refit with them, "
            f"or pass unseen='missing' to treat those rows as missing{also}."
        )
    return [codes < 0]
