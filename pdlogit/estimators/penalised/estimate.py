"""The penalised estimate: its coefficients as they are reported, and its degrees of freedom."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pdlogit.errors import GlmError
from pdlogit.estimators.penalised.cost import hessians_at
from pdlogit.estimators.penalised.descent import Descent
from pdlogit.estimators.penalised.path import PenaltyPath
from pdlogit.estimators.penalised.unpenalised import Unpenalised
from pdlogit.results.estimate import Estimate
from pdlogit.results.result import Result

_DF_RIDGE = 1e-6  # Of a row's curvature. Under it, columns that others determine count for 0.
_DF_COST = 2e9  # Nanoseconds. Degrees of freedom that would take longer are NaN.


@dataclass(frozen=True, eq=False, kw_only=True)
class PenalisedEstimate(Estimate):
    strength: float
    path: PenaltyPath
    #: The trace of the hat matrix: how many free coefficients would fit the noise as closely.
    effective_df: float


def penalised(result: Result) -> PenalisedEstimate:
    if not isinstance(result.estimate, PenalisedEstimate):
        raise GlmError("Only a penalised fit has a path. Fit with penalty='ridge' or 'lasso'.")
    return result.estimate


def estimate_at(
    descent: Descent, unpenalised: Unpenalised, strength: float, path: PenaltyPath
) -> PenalisedEstimate:
    """From a descent that has settled at that strength."""
    training, points = descent.training, descent.points
    likelihood, weight = training.likelihood, training.weight[0]
    predictor, coef = likelihood.predictor, points.coef[0] * training.units[0] + 0.0  # Not -0.
    reported = predictor.to_user(coef)
    if predictor.outputs > 1:  # As in glmnet, unpenalised coefficients add up to 0 over outcomes.
        by_outcome, free = reported.reshape(predictor.outputs, -1), unpenalised.columns
        by_outcome[:, free] -= by_outcome[:, free].mean(axis=0)
        coef = predictor.from_user(reported)
    own = unpenalised.estimate.reported
    reported += unpenalised.reported(np.where(np.isfinite(own), 0, own))
    reported[predictor.reported(likelihood.basis.aliased, False)] = np.nan
    return PenalisedEstimate(
        likelihood,
        coef,
        reported,
        float(2 * max(points.loss[0], 0) * weight),
        [(deviance * weight, share) for deviance, share in descent.newton.history],
        unpenalised.estimate.separated,
        strength=strength,
        path=path,
        effective_df=_effective_df(descent, strength),
    )


def _effective_df(descent: Descent, strength: float) -> float:
    """tr H (H + l2)^-1 over the active coefficients. For a lasso, the rank of their columns."""
    training, points, penalty = descent.training, descent.points, descent.penalty(strength)
    coef, gradient = points.coef, points.gradient
    hessians = hessians_at(training, penalty, training.fits, coef, gradient, most=_DF_COST)
    is_dropped = training.penalised & (points.coef[0] == 0) & (penalty.l1 > 0)
    active = (training.units[0] != 0) & ~is_dropped
    ridge = np.maximum(penalty.l2[0], _DF_RIDGE * descent.sizes.curvature * training.penalised)
    if hessians.working_set is not None:
        active, ridge = active[hessians.working_set[0]], ridge[hessians.working_set[0]]
    df = float(active.sum() - ridge @ hessians.inverse_diagonal(active, ridge))
    return float(np.rint(df)) if descent.l1_ratio == 1 else df
