"""From a recipe and a frame to a model, its family, and the rows to fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache, partial

from pdlogit.errors import GlmError
from pdlogit.formula.expression import Expression
from pdlogit.formula.terms import Term, Variable
from pdlogit.frame import verbs
from pdlogit.frame.columns import Columns
from pdlogit.frame.source import Source
from pdlogit.matrix.collapse import collapse
from pdlogit.matrix.data import Data
from pdlogit.matrix.layout import Layout
from pdlogit.matrix.rows import Rows
from pdlogit.messages import counted, shown
from pdlogit.model.census import Census
from pdlogit.model.model import FITTED, Model
from pdlogit.model.pilot import Draw
from pdlogit.model.reader import Reading
from pdlogit.model.recipe import Recipe
from pdlogit.model.response import interpret
from pdlogit.model.variables import variables_of
from pdlogit.runtime import thresholds


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The frame of a fit, and those of its rows that were used."""

    source: Source
    data: Data
    nobs: float
    incomplete: int


def prepare(
    recipe: Recipe, source: Source, merge: bool = True
) -> tuple[Model, ModelFrame, list[Warning]]:
    """With `merge`, identical rows become one."""
    parts = source.parts(recipe.columns("fit"))
    recipe = recipe.learned_from(parts)
    readings = parts.map(partial(_read, recipe, merge))
    census, draw = readings.reduce(partial(_survey, 0 if parts.in_memory else parts.count))
    if census.response is None:
        raise _nothing_left(recipe, source, census)
    formula, options = recipe.formula, recipe.options
    may_be_constant = bool(recipe.offsets) or not formula.terms
    response, notices = interpret(formula.response.name, census.response, options, may_be_constant)
    # Rows of grouped counts stand for more, so each may well have a level of its own.
    units = max(census.nobs, census.weight) if response.kind != "shares" else float("inf")
    variables, doubts = variables_of(recipe, census, units)
    unit = census.weight / census.nobs if options.weight_type == "sampling" else 1.0
    model = Model(recipe, response, variables, (), unit)
    model = replace(model, terms=model.coded(formula.terms, formula.intercept))
    pilot = None if draw is None else draw.as_pilot(model, census.size)
    data = Data(readings.map(partial(_finish, model)), census.size, pilot)
    return model, ModelFrame(source, data, census.nobs, census.incomplete), notices + doubts


def _read(recipe: Recipe, merge: bool, columns: Columns) -> Reading:
    reading = recipe.read(columns, "fit")
    return replace(reading, rows=collapse(reading.rows)) if merge else reading


def _survey(parts: int, reading: Reading) -> tuple[Census, Draw | None]:
    return Census.of(reading), Draw.of(reading, parts) if parts else None


def _finish(model: Model, reading: Reading) -> Rows:
    return model.check(model.encode(reading, FITTED))


def _nothing_left(recipe: Recipe, source: Source, census: Census) -> GlmError:
    if not census.incomplete:
        return GlmError(
            "There are no rows to fit, or none with a weight above zero. Check the frame."
        )
    table = verbs.missing(source, recipe.columns("fit"))
    gaps = sorted(zip(table["n_missing"].tolist(), table["column"]), key=lambda pair: -pair[0])
    causes = ", ".join(
        f"{shown(name)} is missing in {counted(n, 'row')}" for n, name in gaps[:6] if n
    )
    return GlmError(
        f"No complete row is left to fit: {causes}. Fill such columns, or leave them out."
    )


def layout_of(variables: tuple[Variable, ...], terms: tuple[Term, ...], rows: int) -> Layout:
    columns = sum(term.size(variables) for term in terms)
    coded = columns > thresholds.ELIMINATED_COLUMNS or rows * columns**2 > thresholds.CODED_WORK
    if coded or any(variable.contrast is not None for variable in variables):
        return Layout(variables, terms, coded)
    shapes = tuple((v.expression, len(v.levels or ()), v.width) for v in variables)
    return _small_layout(shapes, terms).for_variables(variables)


@lru_cache(maxsize=128)
def _small_layout(
    shapes: tuple[tuple[Expression, int, int | None], ...], terms: tuple[Term, ...]
) -> Layout:
    """Small models are often fitted by the thousand, and a layout has no use for the labels."""
    variables = [Variable(e, tuple(range(levels)) or None, width) for e, levels, width in shapes]
    return Layout(variables, terms, coded=False)
