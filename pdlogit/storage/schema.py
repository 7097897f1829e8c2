"""The fields of format 1. Each part of a fit is written and read by a pair of functions here.

Fields are named one by one, so that renaming something in the code cannot change the format.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from pdlogit.errors import GlmError
from pdlogit.formula.evaluate import Scope
from pdlogit.formula.expression import Call, Constant, Expression, Name, Node
from pdlogit.formula.parse import Formula
from pdlogit.formula.terms import Term, Variable
from pdlogit.formula.types import Types
from pdlogit.frame.factor import Factor
from pdlogit.inference.glance import dropped, dropped_by_group, figures
from pdlogit.matrix.basis import Basis
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.design import Design, Layer
from pdlogit.matrix.layout import Layout
from pdlogit.messages import listed
from pdlogit.model.model import Model
from pdlogit.model.options import Options
from pdlogit.model.recipe import Recipe
from pdlogit.model.response import Response
from pdlogit.optimize.problem import Likelihood, Limit
from pdlogit.prediction.residuals import outside_unit_range, residual_quantiles
from pdlogit.results.collection import Collection
from pdlogit.results.estimate import Estimate
from pdlogit.results.groups import Groups
from pdlogit.results.result import Result, Uncertainty

Record = dict[str, Any]

_OPTIONS = (
    "family link binary weights weight_type offset exposure cov cluster by event baseline method"
)
_TYPES = "times zones orders"
_VARIABLE = "levels width contrast contrast_labels"
_RESPONSE = "name kind labels"
_ESTIMATE = "coef reported deviance history separated edge_unit"
_REMEMBERED = {
    "glance": figures,
    "dropped": dropped,
    "residual_quantiles": residual_quantiles,
    "outside_unit_range": outside_unit_range,
}


def _fields(value: Any, names: str) -> Record:
    return {name: getattr(value, name) for name in names.split()}


def _tree(node: Node) -> Record:
    if not isinstance(node, Call):
        return (
            {"name": node.name}
            if isinstance(node, Name)
            else {"value": node.value, "kind": node.kind}
        )
    keywords = [[name, _tree(value)] for name, value in node.keywords]
    return {
        "call": node.function,
        "arguments": list(map(_tree, node.arguments)),
        "keywords": keywords,
    }


def _read_tree(record: Record) -> Any:
    if "call" not in record:
        return (
            Name(record["name"]) if "name" in record else Constant(record["value"], record["kind"])
        )
    keywords = tuple((name, _read_tree(value)) for name, value in record["keywords"])
    return Call(record["call"], tuple(map(_read_tree, record["arguments"])), keywords)


def _recipe(recipe: Recipe) -> Record:
    if recipe.scope.functions:
        raise GlmError(
            f"The formula calls {listed(recipe.scope.functions)} from context, and a saved fit "
            "holds no code. Compute that column with assign() and fit again, or use pickle."
        )
    formula, place = recipe.formula, {e: v for v, e in enumerate(recipe.predictors)}
    expressions = [formula.response, *recipe.predictors, *formula.offsets]
    return {
        "formula": recipe.text,
        "options": _fields(recipe.options, _OPTIONS),
        "expressions": [[expression.name, _tree(expression.tree)] for expression in expressions],
        "terms": [[place[expression] for expression in term] for term in formula.terms],
        "offsets": len(formula.offsets),
        "intercept": formula.intercept,
        "types": {
            kind: [list(pair) for pair in pairs.items()]
            for kind, pairs in _fields(recipe.scope.types, _TYPES).items()
        },
        "constants": [list(pair) for pair in recipe.scope.constants.items()],
    }


def _read_recipe(record: Record) -> Recipe:
    response, *others = (Expression(_read_tree(tree), name) for name, tree in record["expressions"])
    terms = tuple(tuple(others[v] for v in term) for term in record["terms"])
    offsets = tuple(others[len(others) - record["offsets"] :])
    formula = Formula(response, terms, offsets, record["intercept"])
    types = Types(**{kind: dict(pairs) for kind, pairs in record["types"].items()})
    scope = Scope(dict(record["constants"]), types=types)
    return Recipe(record["formula"], formula, Options(**record["options"]), scope)


def _model(model: Model) -> Record:
    return {
        "learned": [[_tree(call), state] for call, state in model.recipe.scope.learned.items()],
        "response": _fields(model.response, _RESPONSE),
        "variables": [_fields(variable, _VARIABLE) for variable in model.variables],
        "terms": [[term.variables, term.reduced] for term in model.terms],
        "weight_unit": model.weight_unit,
    }


def _read_model(record: Record, recipe: Recipe) -> Model:
    learned = {_read_tree(call): state for call, state in record["learned"]}
    recipe = replace(recipe, scope=replace(recipe.scope, learned=learned))
    variables = tuple(
        Variable(e, **v) for e, v in zip(recipe.predictors, record["variables"], strict=True)
    )
    terms = tuple(Term(*term) for term in record["terms"])
    return Model(recipe, Response(**record["response"]), variables, terms, record["weight_unit"])


def _estimate(estimate: Estimate) -> Record:
    basis, limit = estimate.likelihood.basis, estimate.likelihood.limit
    design, centre = basis.design, np.zeros(basis.design.layout.size)
    centre[design.layout.dense_columns] = 0 if design.centre is None else design.centre
    return _fields(estimate, _ESTIMATE) | {
        "theta": getattr(estimate.family, "theta", None),
        "coded": design.layout.is_coded,
        "centre": centre,
        "layers": [[layer.replaced, layer.mix] for layer in design.layers],
        "spread": basis.column_scale,
        "aliased": basis.aliased,
        "alias_probe": basis.probe,
        "limit": limit and _fields(limit, "direction tolerance probe") | {"held": limit.pinned},
    }


def _read_estimate(record: Record, model: Model) -> Estimate:
    layout = Layout(model.variables, model.terms, record["coded"])
    centre = record["centre"][layout.dense_columns] if layout.intercept else None
    design = Design(layout, centre, tuple(Layer(*layer) for layer in record["layers"]))
    basis = Basis(design, record["spread"], record["aliased"], record["alias_probe"])
    family: Any = model.family()
    family = family if record["theta"] is None else replace(family, theta=record["theta"])
    saved = record["limit"]
    limit = saved and Limit(saved["direction"], saved["tolerance"], saved["held"], saved["probe"])
    likelihood = Likelihood(basis, family, limit)
    return Estimate(likelihood, **{name: record[name] for name in _ESTIMATE.split()})


def _errors(errors: Uncertainty) -> Record:
    local = errors.covariance.local
    if local is not None:
        local = local.sorted_indices().tocoo()
        local = [local.data, local.row, local.col, local.shape]
    return (
        _fields(errors, "dispersion df clusters")
        | _fields(errors.covariance, "factor core")
        | {"local": local}
    )


def _read_errors(record: Record) -> Uncertainty:
    local = record["local"]
    local = local and sparse.csr_array((local[0], (local[1], local[2])), local[3])
    covariance = Covariance(record["factor"], record["core"], local)
    # The plain inverse serves only calls that need the rows.
    return Uncertainty(
        covariance, covariance, record["dispersion"], record["df"], record["clusters"]
    )


def _result(result: Result) -> Record:
    return {
        "model": _model(result.model),
        "estimate": _estimate(result.estimate),
        "errors": _errors(result.uncertainty),
        "nobs": result.nobs,
        "incomplete": result.incomplete,
    } | {name: function(result) for name, function in _REMEMBERED.items()}


def _read_result(record: Record, recipe: Recipe) -> Result:
    model = _read_model(record["model"], recipe)
    estimate, errors = _read_estimate(record["estimate"], model), _read_errors(record["errors"])
    memory = {function.__name__: record[name] for name, function in _REMEMBERED.items()}
    return Result(model, estimate, errors, record["nobs"], record["incomplete"], memory=memory)


def to_record(collection: Collection) -> Record:
    record = _recipe(collection.first.model.recipe)
    if (groups := collection.groups) is None:
        return record | {"result": _result(collection.first)}
    return record | {
        "keys": [[key.codes, key.levels] for key in groups.keys],
        "groups": [o if isinstance(o, str) else _result(o) for o in groups.outcomes],
        "keyless": groups.keyless,
        "dropped": [[name, list(values)] for name, values in dropped_by_group(groups).items()],
    }


def from_record(record: Record) -> Collection:
    recipe = _read_recipe(record)
    if not recipe.options.by:
        return Collection(_read_result(record["result"], recipe))
    outcomes = [o if isinstance(o, str) else _read_result(o, recipe) for o in record["groups"]]
    keys, memory = (
        [Factor(*key) for key in record["keys"]],
        {"dropped_by_group": dict(record["dropped"])},
    )
    return Collection(groups=Groups(recipe, keys, outcomes, record["keyless"], memory=memory))
