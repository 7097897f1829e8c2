"""From an estimate to its uncertainty, by the kind of covariance that the options ask for."""

from __future__ import annotations

import numpy as np

from pdlogit.covariance.kind import CovarianceKind
from pdlogit.covariance.sandwich import Clustered, Robust
from pdlogit.covariance.scores import GlmScores, Scores
from pdlogit.covariance.survey import Survey
from pdlogit.families.residuals import pearson_sum
from pdlogit.matrix.covariance import Covariance
from pdlogit.model.model import Model
from pdlogit.model.options import Options
from pdlogit.model.prepare import ModelFrame
from pdlogit.results.estimate import Estimate
from pdlogit.results.uncertainty import Uncertainty

_NO_FREEDOM = (
    "No degree of freedom is left to estimate the dispersion, so errors are NaN. Use fewer terms."
)


def kind_of(options: Options) -> CovarianceKind:
    if options.has_design:
        return Survey()
    return Clustered(options.cluster) if options.cluster else Robust(options.cov)


def uncertainty_of(
    model: Model,
    estimate: Estimate,
    frame: ModelFrame,
    inverse: Covariance,
    scores: Scores | None = None,
) -> Uncertainty:
    """`inverse` is that of the information. `scores` are by default those of an ordinary GLM."""
    plain = Uncertainty(inverse, inverse)
    if estimate.family.estimates_dispersion:
        df = frame.nobs - estimate.rank
        dispersion = _pearson(estimate, frame) / df if df > 0 else np.nan
        doubts = () if df > 0 else (_NO_FREEDOM,)
        plain = Uncertainty(inverse.scaled(dispersion), inverse, dispersion, df, doubts=doubts)
    if model.options.cov == "model" or estimate.on_boundary:
        return plain
    return kind_of(model.options).uncertainty(
        model, frame, scores or GlmScores(estimate, inverse), plain
    )


def _pearson(estimate: Estimate, frame: ModelFrame) -> float:
    family = estimate.family
    if family.is_least_squares:
        return estimate.deviance
    return frame.data.total(
        estimate.predictor.design,
        lambda block: pearson_sum(family, block, estimate.fitted_eta(block)),
    )
