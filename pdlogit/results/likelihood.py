"""The log-likelihood and the deviance of a constant mean, as R defines them."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.matrix.block import Block
from pdlogit.matrix.design import Design
from pdlogit.matrix.layout import Layout
from pdlogit.model.validity import is_fractional
from pdlogit.results.result import Result, remembered


def _no_columns(result: Result) -> Design:
    """For passes that need only the response and weights."""
    return Design(Layout(result.model.variables, (), coded=False))


@remembered
def log_likelihood(result: Result) -> float:
    family, deviance = result.family, result.estimate.deviance
    if not family.has_likelihood or result.model.options.weight_type == "sampling":
        return np.nan
    if family.is_discrete_choice and result.model.response.kind != "shares":
        return 0.0 - deviance / 2
    family = result.exponential
    data, empty = result.model_frame("The likelihood").data, _no_columns(result)
    total_weight = data.total(empty, lambda block: block.total(np.ones(block.size)))

    is_rate = False
    if result.model.response.kind == "number" and not family.estimates_dispersion:
        fractional_rates, fractional_counts = data.total(empty, _fractional)
        if fractional_rates and fractional_counts:  # Amounts have no Poisson likelihood.
            return np.nan
        is_rate = bool(fractional_rates)

    def saturated(block: Block) -> Any:
        rows = block.rows
        weight = np.ones(block.size) if rows.weight is None else rows.weight
        # A rate weighted by its exposure has the likelihood of the count.
        y, weight = (block.y * weight, np.ones(block.size)) if is_rate else (block.y, weight)
        terms = family.saturated(y, weight, rows.trials, dispersion)
        return terms.sum() if rows.count is None else terms @ rows.count

    if not (dispersion := family.likelihood_dispersion(deviance, result.nobs, total_weight)):
        return np.inf
    return float(data.total(empty, saturated) - deviance / dispersion / 2)


def constant_deviance(result: Result) -> float:
    """Of one mean for all rows, or without an intercept of the offset alone."""
    family = result.family
    data = result.model_frame("The null deviance").data
    empty = _no_columns(result)
    eta = family.null_eta(data.total(empty, lambda block: family.moments(block.y, block.w)))
    eta = eta if result.model.recipe.formula.intercept else np.zeros_like(eta)

    def loss(block: Block) -> Any:
        offset = np.zeros(block.size) if block.rows.offset is None else block.rows.offset
        return block.total(family.evaluate(block.y, np.add.outer(eta, offset), False).loss)

    return 2 * float(data.total(empty, loss, np.size(eta)))


def _fractional(block: Block) -> Array:
    counts = block.y if block.rows.weight is None else block.y * block.rows.weight
    return np.array([is_fractional(block.y).sum(), is_fractional(counts).sum()])
