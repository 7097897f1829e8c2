"""Differences between the levels of a factor, on the scale of the link."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from math import prod
from operator import matmul
from typing import Any

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array, Table
from pdlogit.distributions import exponentiated, wald_columns
from pdlogit.errors import GlmError
from pdlogit.families.family import check_ratios
from pdlogit.formula.terms import Term, spelt
from pdlogit.inference.estimand import Estimand
from pdlogit.inference.margins.averages import check_size, keyed
from pdlogit.inference.margins.inputs import Inputs, Settings
from pdlogit.inference.margins.parts import UsableRows
from pdlogit.inference.margins.population import Population
from pdlogit.inference.margins.scenarios import Scenario, crossed, tabulated
from pdlogit.inference.margins.sums import design_of, group_products
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.rows import Rows
from pdlogit.messages import shown, suggestion
from pdlogit.model.model import Model
from pdlogit.results.estimate import Estimate
from pdlogit.results.result import Result

MAX_LEVELS = 1_000  # They make half a million pairs.
_PAIRS = 5_000  # At a time, as a pair may weigh every coefficient of its factor.


def contrasts(
    result: Result,
    factor: Any,
    by: Sequence[Any] = (),
    exponentiate: bool = False,
    conf_level: float = 0.95,
) -> Table:
    """Whatever else the factor interacts with is averaged over the fitted rows."""
    estimate, inputs = result.estimate, Inputs(result)
    if exponentiate:
        check_ratios(result.family)
    *strata, levels = (_levels(inputs, name) for name in (*by, factor))
    if len({inputs.resolved(name, "by") for name in (*by, factor)}) <= len(by):
        raise GlmError(f"by repeats a factor, or names {shown(factor)} itself. Name each once.")
    if (count := len(levels.labels)) > MAX_LEVELS:
        raise GlmError(
            f"{shown(factor)} has over {MAX_LEVELS:,} levels. Test some pairs with wald()."
        )
    cells = prod(len(stratum.labels) for stratum in strata)
    check_size(cells * count * estimate.predictor.outputs, len(estimate.coef))
    check_size(cells * count * (count - 1) // 2, 1)
    scenarios = crossed(*(stratum.scenarios for stratum in strata), levels.scenarios)
    forms = _forms(inputs, scenarios, levels.scenarios[0].places(inputs.model))
    forms = forms.reshape(-1, count, forms.shape[-1])
    value, errors = _pairs(result, forms - forms[:, :1])

    columns = wald_columns(value.ravel(), errors.ravel(), result.uncertainty.df, conf_level)
    columns["p_value"] = _holm(columns["p_value"].reshape(value.shape)).ravel()
    names, sign = [spelt(label) for label in levels.labels], "/" if exponentiate else "-"
    pairs = [f"{b} {sign} {a}" for first, a in enumerate(names) for b in names[first + 1 :]]
    outcomes = list(dict.fromkeys(result.labels.keys.get("outcome", ())))
    return keyed(
        [
            {"outcome": outcomes} if outcomes else {},
            *({name: stratum.labels} for name, stratum in zip(by, strata)),
            {"term": [factor] * len(pairs), "contrast": pairs},
        ],
        exponentiated(columns) if exponentiate else columns,
    )


def _levels(inputs: Inputs, name: Any) -> Settings:
    known = [*inputs.names, *inputs.factors]
    column = inputs.resolved(name, "contrasts") if not np.ndim(name) and name in known else None
    is_absorbed = any(column in (g.name, *g.names) for g in inputs.model.recipe.formula.absorbed)
    if column is None or is_absorbed or (levels := inputs.levels(column)) is None:
        hint = suggestion(name, inputs.factors) if column is None else "Use marginal_effects()."
        raise GlmError(f"{shown(name)} is not a factor among the model's terms. {hint}")
    return inputs.settings(column, levels)


def _forms(inputs: Inputs, scenarios: list[Scenario], places: set[int]) -> Array:
    """Outputs by scenarios by reported coefficients: the mean row of the terms with `places`."""
    model, term_of, first = inputs.model, inputs.result.labels.terms, scenarios[0]
    outputs, altered = inputs.result.estimate.predictor.outputs, first.places(model)
    everyone = cache(partial(Population.of, inputs.result, None, "A contrast in an interaction"))
    forms = np.zeros((outputs, len(scenarios), len(term_of)))
    for position, term in enumerate(model.terms):
        if not places.intersection(term.variables):
            continue
        own = [place for place in term.variables if place in altered]
        if all(first.settles(model, place) for place in own):
            rest = _restricted(term, [place for place in term.variables if place not in altered])
            mean = _mean_rows(everyone(), rest, [Scenario()])[0] if rest.variables else np.ones(1)
            rows = _joined(model, term, own, _set_rows(model, term, own, scenarios), mean)
        else:
            rows = _mean_rows(everyone(), term, scenarios)
        for form, columns in zip(forms, np.flatnonzero(term_of == position).reshape(outputs, -1)):
            form[:, columns] = rows
    return forms


def _restricted(term: Term, places: list[int]) -> Term:
    reduced = dict(zip(term.variables, term.reduced))
    return replace(term, variables=tuple(places), reduced=tuple(map(reduced.__getitem__, places)))


def _set_rows(model: Model, term: Term, own: list[int], scenarios: list[Scenario]) -> Array:
    """Scenarios by the columns that a term's `own` variables make."""
    count, columns = len(scenarios), [np.empty(0)] * len(model.variables)
    for place in own:
        columns[place] = tabulated(model, scenarios, place)
    block = Block(design_of(model, [_restricted(term, own)]), Rows(columns, count))
    return group_products(block, np.ones(count), np.arange(count), count)


def _mean_rows(population: Population, term: Term, scenarios: list[Scenario]) -> Array:
    """Scenarios by the term's columns."""
    model = population.inputs.model
    design = design_of(model, [term])

    def sums(block: Block, *_: object) -> Array:
        return block.transpose_matvec(block.weighted(np.ones((1, block.size))))

    def under(scenario: Scenario, part: UsableRows) -> Array:
        return scenario.applied(model, part).total(design, sums, 1)

    return np.vstack(population.means([partial(under, scenario) for scenario in scenarios]))


def _joined(model: Model, term: Term, own: list[int], rows: Array, mean: Array) -> Array:
    """A term's columns from those of its own variables and of the rest. The first is fastest."""
    sizes = {p: model.variables[p].size(cut) for p, cut in zip(term.variables, term.reduced)}
    slowest_first = term.variables[::-1]
    left = rows.reshape(len(rows), *(sizes[p] if p in own else 1 for p in slowest_first))
    right = mean.reshape(*(1 if p in own else sizes[p] for p in slowest_first))
    return np.asarray((left * right).reshape(len(rows), -1))


def _pairs(result: Result, forms: Array) -> tuple[Array, Array]:
    """Values and errors of the differences within each set of forms: sets by pairs.

    A pair's variance comes from the covariance of its set, as pairs can far outnumber levels.
    """
    estimate, (sets, count, _) = result.estimate, forms.shape
    first, second = np.triu_indices(count, 1)
    weights = forms.reshape(sets * count, -1)
    jacobian = estimate.jacobian_of_reported(weights)

    def variances(covariance: Covariance) -> Array:
        if count == 2:  # The first form of a set is zero.
            return covariance.mapped(partial(matmul, jacobian[1::2])).variances()
        matrices = np.array(
            [covariance.mapped(partial(matmul, rows)).matrix() for rows in np.split(jacobian, sets)]
        )
        own = matrices.diagonal(axis1=1, axis2=2)
        return np.ravel(own[:, first] + own[:, second] - 2 * matrices[:, first, second])

    if np.isfinite(estimate.reported).all() and estimate.alias_probe is None:
        levels = forms @ estimate.reported
        value = levels[:, second] - levels[:, first]
    else:
        starts = count * np.arange(sets)[:, None]
        value = _estimable(estimate, weights, np.ravel(starts + first), np.ravel(starts + second))
    errors = result.uncertainty.std_errors(variances).reshape(sets, -1)
    value = value.reshape(sets, -1)
    return value, np.where(np.isfinite(value), errors, np.nan)


def _estimable(estimate: Estimate, weights: Array, first: Array, second: Array) -> Array:
    """Differences of combinations: infinite or NaN where the rows do not determine them."""
    rows, values = sparse.csr_array(weights), []
    for start in range(0, len(first), _PAIRS):
        pairs = rows[second[start : start + _PAIRS]] - rows[first[start : start + _PAIRS]]
        estimand = Estimand.linear(estimate, pairs)
        value = np.where(
            estimate.diverges(estimand.jacobian), estimand.value, estimand.jacobian @ estimate.coef
        )
        values.append(replace(estimand, value=value).where_estimable(estimate).value)
    return np.concatenate(values)


def _holm(p_values: Array) -> Array:
    """Holm's adjustment within each row."""
    order = np.argsort(p_values, axis=1)
    steps = (~np.isnan(p_values)).sum(axis=1, keepdims=True) - np.arange(p_values.shape[1])
    rising = np.maximum.accumulate(steps * np.take_along_axis(p_values, order, 1), axis=1)
    adjusted = np.empty(p_values.shape)
    np.put_along_axis(adjusted, order, np.minimum(rising, 1), 1)
    return adjusted
