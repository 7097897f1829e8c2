"""What each reported coefficient is the coefficient of. No code parses a name."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.families.family import Family
from pdlogit.formula.terms import Variable
from pdlogit.model.model import Model

CONSTANT = -1


@dataclass(frozen=True, eq=False)
class Labels:
    """Each list and array has an entry for each reported coefficient, and is made when asked."""

    model: Model
    family: Family

    @cached_property
    def _outcomes(self) -> list[Any]:
        return self.family.compared_outcomes(self.model.response.labels)

    @cached_property
    def _cutpoints(self) -> list[str]:
        labels = self.model.response.labels if self.family.has_cutpoints else ()
        return [f"{low}|{high}" for low, high in pairwise(labels)]

    def _laid_out(self, by_column: list[Any], by_cutpoint: list[Any]) -> list[Any]:
        if self._cutpoints:
            return by_column[1:] + by_cutpoint
        return by_column * (len(self._outcomes) or 1)

    @cached_property
    def keys(self) -> Table:
        """The leading columns of `tidy`."""
        columns = self.model.column_names
        terms = {"term": self._laid_out(columns, self._cutpoints)}
        if not self._outcomes:
            return terms
        return {"outcome": [outcome for outcome in self._outcomes for _ in columns]} | terms

    @property
    def names(self) -> list[str]:
        """As `wald` takes them: with any outcome in front."""
        return [":".join(map(str, parts)) for parts in zip(*self.keys.values())]

    @cached_property
    def terms(self) -> Array:
        """The position of its term in the model, or CONSTANT for an intercept or a cutpoint."""
        places: list[int] = []
        for place, term in enumerate(self.model.terms):
            places += [place if term.variables else CONSTANT] * term.size(self.model.variables)
        return np.array(self._laid_out(places, [CONSTANT] * len(self._cutpoints)), np.intp)

    @property
    def is_slope(self) -> Array:
        return np.asarray(self.terms != CONSTANT)

    @property
    def is_cutpoint(self) -> Array:
        return np.arange(len(self.terms)) >= len(self.terms) - len(self._cutpoints)

    @cached_property
    def parts(self) -> list[tuple[Part, ...]]:
        """One part for each variable of its term."""
        variables, found = self.model.variables, []
        for term in self.model.terms:
            each = [_parts(variables[v], cut) for v, cut in zip(term.variables, term.reduced)]
            found += [parts[::-1] for parts in product(*each[::-1])]
        return self._laid_out(found, [()] * len(self._cutpoints))


class Part(NamedTuple):
    """One variable's share in a column of the model matrix."""

    variable: Variable
    column: int  # Among the variable's own: the code of a level, unless it has other contrasts.
    is_level: bool

    @property
    def level(self) -> Any:
        return (self.variable.levels or ())[self.column]


def _parts(variable: Variable, reduced: bool) -> list[Part]:
    is_level = variable.levels is not None and not (reduced and variable.contrast is not None)
    first = int(is_level and reduced)
    return [Part(variable, first + k, is_level) for k in range(variable.size(reduced))]
