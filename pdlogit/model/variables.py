"""From what the census saw of each expression to its variable: its levels and their coding."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from pdlogit.errors import GlmError
from pdlogit.formula.expression import Expression, Name
from pdlogit.formula.terms import Variable, spelt
from pdlogit.frame import labels
from pdlogit.frame.factor import MISSING, with_first
from pdlogit.messages import shown, suggestion
from pdlogit.model.census import Census, Levels
from pdlogit.model.limits import MAX_CONTRAST_LEVELS, check_levels
from pdlogit.model.recipe import Recipe


def variables_of(
    recipe: Recipe, census: Census, units: float
) -> tuple[tuple[Variable, ...], list[Warning]]:
    """`units` is the number of observations that a factor's levels are held against."""
    variables, notices = [], []
    for expression, seen in zip(recipe.predictors, census.shapes):
        if not isinstance(seen, Levels):
            variables.append(Variable(expression, width=seen))
            continue
        name, levels = expression.name, seen.used
        if MISSING in levels and recipe.options.missing == "fill":  # It is no reference.
            levels.append(levels.pop(levels.index(MISSING)))
        labels.check_spellings(name, levels)
        if expression in recipe.formula.groupings:
            variables.append(Variable(expression, tuple(levels), shares=seen.shares(levels)))
        else:
            notices += _checked_as_text(expression, seen)
            is_excused = recipe.options.is_penalised or expression in recipe.formula.may_be_constant
            if len(levels) == 1 and not is_excused:
                raise _one_level(expression, levels[0], census)
            check_levels(name, len(levels), units)
            variables.append(_coded(expression, seen, levels))
        notices += labels.near_duplicates(name, levels)
    return tuple(variables), notices


def _checked_as_text(expression: Expression, seen: Levels) -> list[Warning]:
    """A function such as C() says that labels are meant. A bare column may be a slip."""
    seen = seen.without(MISSING)
    name, factor = expression.name, seen.factor
    if factor.origin == "declared" and not isinstance(expression.tree, Name):
        return []
    notices = [] if factor.origin == "values" else labels.placeholders(name, seen.used)
    if not labels.may_be_numbers(factor):
        return notices
    if factor.origin == "text":
        labels.check_dates(name, factor.levels)
    if labels.spells_numbers(factor.levels, seen.counts):
        raise labels.numbers_as_text(name, factor.levels)  # The cause may be in a dropped row.
    return notices + labels.measurements(name, seen.used)


def _one_level(expression: Expression, level: Hashable, census: Census) -> GlmError:
    remedy = "Remove it from the formula"
    if expression.function == "is_na" and census.incomplete and expression.names:
        column = expression.names[0]
        remedy = (
            f"Rows with a gap are dropped unless it is filled: write fill({column}) + "
            f"{expression.name}, or pass missing='fill'"
        )
    return GlmError(
        f"{shown(expression.name)} has the one level {shown(level)} in the rows that are used, so "
        f"it explains nothing. {remedy}."
    )


def _coded(expression: Expression, seen: Levels, levels: list[Any]) -> Variable:
    name, coding = expression.name, seen.factor.contrast
    if (first := seen.factor.reference) is not None:
        first = {spelt(level): level for level in levels}.get(first, first)  # A date comes as text.
        if first not in levels:
            hint = suggestion(first, levels)
            raise GlmError(f"In {name}: no row that is used has the level {shown(first)}. {hint}")
        levels = with_first(levels, first)
    variable = Variable(expression, tuple(levels), shares=seen.shares(levels))
    if coding is None or len(levels) == 1:
        return variable
    if len(levels) > MAX_CONTRAST_LEVELS:
        raise GlmError(
            f"{shown(name)} has {len(levels):,} levels, over the limit of {MAX_CONTRAST_LEVELS:,} "
            "for contrasts. Use the default coding."
        )
    try:
        matrix, names = coding.matrix(levels), coding.labels(levels)
    except (TypeError, ValueError) as error:
        raise GlmError(f"In {name}: the contrast does not suit the levels. {error}") from error
    return replace(variable, contrast=matrix, contrast_labels=names)
