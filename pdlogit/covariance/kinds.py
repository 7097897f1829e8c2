"""The kind of covariance that the options ask for."""

from __future__ import annotations

import numpy as np

from pdlogit.covariance import sandwich
from pdlogit.families.residuals import pearson_sum
from pdlogit.matrix.covariance import Covariance
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.optimize.problem import Problem
from pdlogit.results.estimate import Estimate
from pdlogit.results.result import Uncertainty


def uncertainty_of(
    model: Model, estimate: Estimate, frame: ModelFrame, inverse: Covariance
) -> Uncertainty:
    family, kind = estimate.family, model.options.cov
    dispersion, df = 1.0, np.inf
    if family.estimates_dispersion:
        df, squares = frame.nobs - estimate.rank, estimate.deviance
        if not family.is_least_squares:
            problem = Problem(estimate.likelihood, frame.data)
            squares = problem.total(
                lambda block: pearson_sum(family, block, estimate.fitted_eta(block))
            )
        dispersion = squares / df if df > 0 else np.nan
    if kind == "model" or estimate.on_boundary:
        return Uncertainty(
            inverse if dispersion == 1 else inverse.scaled(dispersion), inverse, dispersion, df
        )
    if kind != "cluster":
        return Uncertainty(sandwich.robust(estimate, frame, inverse, kind), inverse, dispersion, df)
    covariance, clusters = sandwich.clustered(model, estimate, frame, inverse)
    return Uncertainty(covariance, inverse, dispersion, clusters - 1, clusters)
