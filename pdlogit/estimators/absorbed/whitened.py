"""The columns within the levels, and the rows' weights, at the estimate: what errors start from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.absorbed.estimate import AbsorbedEstimate, absorbed
from pdlogit.estimators.absorbed.information import EXACT, Information
from pdlogit.estimators.absorbed.panel import Panel, PanelColumns, Working
from pdlogit.estimators.absorbed.regression import Regression, regression
from pdlogit.matrix.block import Block
from pdlogit.results.result import Result


class RowTerms(NamedTuple):
    """Of one observation of each fitted row, with its prior weight. At a limit both are zero."""

    score: Array
    information: Array


def whitening(columns: PanelColumns, information: Information) -> PanelColumns:
    """The columns within the levels, mixed so that their information is the identity."""
    within = information.within(EXACT)
    root = within.cholesky.inverse_factor()
    return columns.mixed(root.T, within.effects @ root)


def at_estimate(result: Result, purpose: str) -> Regression:
    """The information of a fit, found again from its rows."""
    estimate, data = absorbed(result), result.model_frame(purpose).data
    return regression(
        Panel.of(estimate.limits.shape, data),
        lambda block: Working(np.zeros(block.size), total_information(estimate, block)),
        EXACT,
    )


def row_terms(estimate: AbsorbedEstimate, block: Block) -> RowTerms:
    family, eta, weight = estimate.family, estimate.fitted_eta(block), block.rows.weight
    if estimate.effects.n_separated:
        weight = np.isfinite(eta) * (1.0 if weight is None else weight)
        eta = family.finite(eta)
    _, score, information = family.evaluate(block.y, eta, family.is_canonical)
    information = information if family.is_canonical else family.information(block.y, eta)
    if weight is None:
        return RowTerms(score, information)
    return RowTerms(score * weight, information * weight)


def total_information(estimate: AbsorbedEstimate, block: Block) -> Array:
    """Of all the observations that each row stands for."""
    information = row_terms(estimate, block).information
    return information if block.rows.count is None else information * block.rows.count
