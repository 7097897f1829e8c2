"""The saved fields of a recipe and of a model.

Fields are named one by one, so that renaming something in the code cannot change the format.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pdlogit.errors import GlmError
from pdlogit.formula.evaluate import Scope
from pdlogit.formula.expression import Call, Constant, Expression, Name, Node
from pdlogit.formula.groups import RandomTerm
from pdlogit.formula.parse import Formula
from pdlogit.formula.terms import Term, Variable
from pdlogit.formula.types import Types
from pdlogit.messages import listed
from pdlogit.model.fills import Fills
from pdlogit.model.model import Model
from pdlogit.model.options import Options
from pdlogit.model.recipe import Recipe
from pdlogit.model.response import Response

Record = dict[str, Any]


def fields(value: Any, names: str) -> Record:
    return {name: getattr(value, name) for name in names.split()}


def _pairs(mapping: dict[Any, Any]) -> list[list[Any]]:
    """JSON's own keys are text, and a column's name need not be."""
    return [list(pair) for pair in mapping.items()]


def write_tree(node: Node) -> Record:
    if not isinstance(node, Call):
        return (
            {"name": node.name}
            if isinstance(node, Name)
            else {"value": node.value, "kind": node.kind}
        )
    keywords = [[name, write_tree(value)] for name, value in node.keywords]
    return {
        "call": node.function,
        "arguments": list(map(write_tree, node.arguments)),
        "keywords": keywords,
    }


def read_tree(record: Record) -> Any:
    if "call" not in record:
        return (
            Name(record["name"]) if "name" in record else Constant(record["value"], record["kind"])
        )
    keywords = tuple((name, read_tree(value)) for name, value in record["keywords"])
    return Call(record["call"], tuple(map(read_tree, record["arguments"])), keywords)


def write_recipe(recipe: Recipe) -> Record:
    """Expressions are saved parsed, so that a later grammar cannot change what they mean."""
    if recipe.scope.functions:
        raise GlmError(
            f"The formula calls {listed(recipe.scope.functions)} from context, and a saved fit "
            "holds no code. Compute that column with assign() and fit again, or use pickle."
        )
    recipe = recipe.with_fills(Fills())
    formula, options = recipe.formula, recipe.options
    expressions = [formula.response, *recipe.predictors, *formula.offsets]
    place = {expression: at for at, expression in enumerate(expressions)}

    def places(some: Iterable[Expression]) -> list[int]:
        return [place[expression] for expression in some]

    return {
        "formula": recipe.text,
        "options": fields(options, " ".join(["family link binary", *options.given])),
        "expressions": [[e.name, write_tree(e.tree)] for e in expressions],
        "terms": list(map(places, formula.terms)),
        "offsets": places(formula.offsets),
        "intercept": formula.intercept,
        "absorbed": places(formula.absorbed),
        "random": [
            fields(part, "intercept correlated")
            | {"group": place[part.group], "terms": list(map(places, part.terms))}
            for part in formula.random
        ],
        "types": {
            kind: _pairs(found)
            for kind, found in fields(recipe.scope.types, "times zones orders").items()
        },
        "constants": _pairs(recipe.scope.constants),
    }


def read_recipe(record: Record) -> Recipe:
    expressions = [Expression(read_tree(tree), name) for name, tree in record["expressions"]]

    def at(places: list[int]) -> tuple[Expression, ...]:
        return tuple(expressions[place] for place in places)

    random = tuple(
        RandomTerm(
            expressions[part["group"]],
            tuple(map(at, part["terms"])),
            part["intercept"],
            part["correlated"],
        )
        for part in record["random"]
    )
    formula = Formula(
        response=expressions[0],
        terms=tuple(map(at, record["terms"])),
        offsets=at(record["offsets"]),
        intercept=record["intercept"],
        absorbed=at(record["absorbed"]),
        random=random,
    )
    types = Types(**{kind: dict(pairs) for kind, pairs in record["types"].items()})
    scope = Scope(dict(record["constants"]), types=types)
    return Recipe(record["formula"], formula, Options(**record["options"]), scope)


def write_model(model: Model) -> Record:
    """What was settled on the fitted rows, which with `by=` differs from group to group."""
    recipe = model.recipe
    return {
        "learned": [[write_tree(call), state] for call, state in recipe.scope.learned.items()],
        "medians": _pairs(recipe.fills.medians),
        "flagged": recipe.fills.flagged,
        "response": fields(model.response, "name kind labels"),
        "variables": [
            fields(v, "levels shares width contrast contrast_labels") for v in model.variables
        ],
        "terms": [[term.variables, term.reduced] for term in model.terms],
        "weight_unit": model.weight_unit,
    }


def read_model(record: Record, recipe: Recipe) -> Model:
    learned = {read_tree(call): state for call, state in record["learned"]}
    recipe = replace(recipe, scope=replace(recipe.scope, learned=learned))
    recipe = recipe.with_fills(Fills(dict(record["medians"]), record["flagged"]))
    shapes = zip(recipe.predictors, record["variables"], strict=True)
    variables = tuple(Variable(expression, **shape) for expression, shape in shapes)
    terms = tuple(Term(*term) for term in record["terms"])
    return Model(recipe, Response(**record["response"]), variables, terms, record["weight_unit"])
