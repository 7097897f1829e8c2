"""What a reader calls each estimate: a variable and a level. Tables and forests share them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula.terms import Variable, spelt
from pdlogit.messages import listed, shown, suggestion
from pdlogit.model.model import Model
from pdlogit.results.labels import Part
from pdlogit.results.result import Result

TIMES = " \N{MULTIPLICATION SIGN} "


class Row(NamedTuple):
    variables: tuple[str, ...]  # Several in an interaction.
    levels: tuple[str, ...]  # One for each variable, which is empty for a number.
    references: tuple[str, ...] = ()  # The level that a factor's main effect is set against.
    is_constant: bool = False  # An intercept or a cutpoint, whose exponential is no ratio.

    @property
    def identity(self) -> frozenset[tuple[str, str]]:
        """The same for a:b and b:a, and whatever the reference."""
        return frozenset(zip(self.variables, self.levels))

    @property
    def reference_rows(self) -> list[Row]:
        return [Row(self.variables, (level,)) for level in self.references]


def variable_names(model: Model) -> dict[Variable, str]:
    """`C(race)` is called `race`, as its marginal effects are, unless two factors would be."""
    factors = [variable for variable in model.variables if variable.is_column_of_labels]
    columns = {v: str(name) for v in factors for name in v.expression.names[:1]}
    claims = Counter(columns.values())
    short = {variable: name for variable, name in columns.items() if claims[name] == 1}
    return {variable: short.get(variable, variable.name) for variable in model.variables}


def constants(result: Result) -> Array:
    """Which coefficients are levels of the linear predictor, and not changes in it.

    They are intercepts and cutpoints, and in `y ~ 0 + g` the levels that stand in for an intercept.
    """
    model, labels = result.model, result.labels
    stand_ins = [
        place
        for place, term in enumerate(() if model.recipe.formula.intercept else model.terms)
        if not any(term.reduced) and all(model.variables[v].levels for v in term.variables)
    ]
    return np.asarray(~labels.is_slope | np.isin(labels.terms, stand_ins[:1]))


def lacks_references(result: Result) -> bool:
    """Whether every level of a factor, or every outcome, has a coefficient, as under a penalty.

    Then only differences have meaning, and a coefficient's exponential is no ratio of anything.
    """
    model, labels = result.model, result.model.response.labels
    if labels and len(result.family.compared_outcomes(labels)) == len(labels):
        return True
    return model.recipe.formula.intercept and any(
        term.reduced == (False,) and model.variables[term.variables[0]].levels
        for term in model.terms
    )


def coefficient_rows(result: Result) -> list[Row]:
    """One for each reported coefficient."""
    model, labels = result.model, result.labels
    names, rows = variable_names(model), []
    outcomes = [spelt(label) for label in model.response.labels]
    cutpoints = (f"{low} / {high}" for low, high in pairwise(outcomes))
    for parts, place, is_cutpoint, is_constant in zip(
        labels.parts, labels.terms, labels.is_cutpoint, constants(result).tolist()
    ):
        if is_cutpoint:
            rows.append(Row(("Cutpoint",), (next(cutpoints),), is_constant=True))
        elif not parts:
            rows.append(Row(("Intercept",), ("",), is_constant=True))
        else:
            first = parts[0]
            has_reference = first.is_level and model.terms[place].reduced == (True,)
            references = (spelt(first._replace(column=0).level),) if has_reference else ()
            variables = tuple(names[part.variable] for part in parts)
            rows.append(Row(variables, tuple(map(_level, parts)), references, is_constant))
    return rows


def _level(part: Part) -> str:
    variable = part.variable
    if part.is_level:
        return spelt(part.level)
    if variable.levels is not None:
        return f"contrast {variable.contrast_labels[part.column]}"
    return f"column {part.column + 1}" if (variable.width or 1) > 1 else ""


def merged(rows: Iterable[Row]) -> list[Row]:
    """Each row once, with those of a term together: main effects, interactions, then constants."""
    terms: dict[frozenset[str], dict[Any, Row]] = {}
    first: dict[frozenset[str], Row] = {}
    for row in rows:
        term = frozenset(row.variables)
        order = first.setdefault(term, row).variables
        if row.variables != order:
            levels = dict(row.identity)
            row = row._replace(variables=order, levels=tuple(levels[name] for name in order))
        terms.setdefault(term, {}).setdefault(row.identity, row)
    ordered = sorted(terms, key=lambda term: (first[term].is_constant, len(term)))
    return [row for term in ordered for row in terms[term].values()]


class Names:
    """The user's `labels`: by variable, and by (variable, level)."""

    def __init__(self, labels: Mapping[Any, Any] | None, rows: Iterable[Row]) -> None:
        if not isinstance(labels, Mapping | None):
            raise GlmError(
                f"labels={shown(labels)} will not do: give a dict, such as "
                "{'age': 'Age (years)', ('smoke', 1): 'Smoker'}."
            )
        self.labels = {
            tuple(map(spelt, key)) if isinstance(key, tuple) else spelt(key): str(label)
            for key, label in (labels or {}).items()
        }
        # One dict may serve all the tables of a paper, so some of its keys may be idle here.
        pairs = dict.fromkeys(pair for row in rows for pair in zip(row.variables, row.levels))
        variables = dict.fromkeys(variable for variable, _ in pairs)
        if labels and not any(key in variables or key in pairs for key in self.labels):
            hint = suggestion(next(iter(labels)), variables)
            raise GlmError(f"labels names {listed(labels)}, and no row does. {hint}")

    def variable(self, row: Row) -> str:
        return TIMES.join(self.labels.get(name, name) for name in row.variables)

    def level(self, row: Row) -> str:
        levels = (self.labels.get(pair, pair[1]) for pair in zip(row.variables, row.levels))
        return TIMES.join(filter(None, levels))
