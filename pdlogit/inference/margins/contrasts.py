"""Differences between the levels of a factor, on the scale of the link."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array, Table
from pdlogit.distributions import wald_columns
from pdlogit.errors import GlmError
from pdlogit.inference.margins.averages import Population
from pdlogit.matrix.block import Block
from pdlogit.matrix.rows import Rows
from pdlogit.messages import shown, suggestion
from pdlogit.results.estimate import UNSEEN
from pdlogit.results.result import Result

MAX_LEVELS = 1_000  # They make half a million pairs.


def contrasts(result: Result, factor: Any, conf_level: float) -> Table:
    """In an interaction, a level's linear predictor is averaged over the fitted rows."""
    model, estimate = result.model, result.estimate
    factors = {v.name: place for place, v in enumerate(model.variables) if v.levels is not None}
    factors |= {
        v.expression.names[0]: p for p, v in enumerate(model.variables) if v.is_column_of_labels
    }
    if np.ndim(factor) or factor not in factors:
        raise GlmError(
            f"{shown(factor)} is not a factor of the model. {suggestion(factor, factors)}"
        )
    levels: Any = model.variables[factors[factor]].levels
    if len(levels) > MAX_LEVELS:
        raise GlmError(
            f"{shown(factor)} has over {MAX_LEVELS:,} levels. Test some pairs with wald()."
        )
    forms = _level_forms(result, factors[factor])
    first, second = np.triu_indices(len(levels), 1)
    tables = []
    for form in forms:
        form = form - form[0]
        matrix = result.uncertainty.covariance.mapped(lambda m, form=form: form @ m).matrix()  # type: ignore[misc]
        variance = matrix.diagonal()[first] + matrix.diagonal()[second] - 2 * matrix[first, second]

        def between(coef: Array, form: Array = form) -> Array:
            return np.asarray((form @ coef)[second] - (form @ coef)[first])

        value = between(estimate.coef)
        if (limit := estimate.likelihood.limit) is not None:
            free = np.flatnonzero(abs(between(limit.probe)) > UNSEEN)
            as_reported = estimate.predictor.from_user(np.eye(len(estimate.reported))) @ form.T
            pairs = (as_reported[:, second[free]] - as_reported[:, first[free]]).T
            value[free] = (
                sparse.csr_array(np.where(abs(pairs) > 1e-9, pairs, 0)) @ estimate.reported
            )
        if estimate.alias_probe is not None:
            value[abs(between(estimate.alias_probe)) > UNSEEN] = np.nan
        error = np.where(np.isfinite(value), np.sqrt(np.maximum(variance, 0)), np.nan)
        tables.append(wald_columns(value, error, result.uncertainty.df, conf_level))
        tables[-1]["p_value"] = _holm(tables[-1]["p_value"])
    pairs = [f"{levels[b]} - {levels[a]}" for a, b in zip(first.tolist(), second.tolist())]
    table: Table = {"term": [factor] * (len(pairs) * len(forms)), "contrast": pairs * len(forms)}
    if "outcome" in result.labels.keys:
        table = {
            "outcome": [o for o in dict.fromkeys(result.labels.keys["outcome"]) for _ in pairs]
        } | table
    return table | {name: np.concatenate([t[name] for t in tables]) for name in tables[0]}


def _level_forms(result: Result, place: int) -> Array:
    """Outputs by levels by the solver's coefficients: the mean row of X at each level."""
    model, predictor = result.model, result.estimate.predictor
    variable = model.variables[place]
    count = len(variable.levels or ())
    related = {
        p
        for p, v in enumerate(model.variables)
        if set(v.expression.names) & set(variable.expression.names)
    }
    if all(term.variables == (place,) for term in model.terms if related & set(term.variables)):
        columns = [
            np.zeros((v.width, count) if v.width else count, np.intp) for v in model.variables
        ]
        columns[place] = np.arange(count)
        rows = Block(predictor.design, Rows(columns, count)).transpose_matvec(np.eye(count))
    else:
        everyone = Population.of(result, "A contrast within an interaction")
        if variable.is_column_of_labels:
            name = variable.expression.names[0]
            rows = np.array([everyone.fixing({name: v}).mean_row() for v in variable.levels or ()])
        else:
            rows = np.array([everyone.at_level(place, code).mean_row() for code in range(count)])
    forms = np.zeros((predictor.outputs, count, len(result.estimate.coef)))
    for k in range(predictor.outputs):
        forms[k, :, k * rows.shape[1] : (k + 1) * rows.shape[1]] = rows
    return forms


def _holm(p_values: Array) -> Array:
    order = np.argsort(p_values)
    steps = np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order))
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(steps * p_values[order]), 1)
    return adjusted
