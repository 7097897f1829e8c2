"""From a model and its rows to the penalised estimate, by way of cross-validation if need be."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError, GlmError
from pdlogit.estimators.folds import Folds, folds_of
from pdlogit.estimators.penalised.blocks import FoldBlock
from pdlogit.estimators.penalised.columns import dense_means, layout_for_fits
from pdlogit.estimators.penalised.cost import factorisable
from pdlogit.estimators.penalised.descent import Descent, Sizes
from pdlogit.estimators.penalised.path import Path, cross_validate, descend_to, strengths_of
from pdlogit.estimators.penalised.terms import given_strength, l1_ratio_of
from pdlogit.estimators.penalised.training import Spread, Training, blocks_of
from pdlogit.estimators.penalised.unpenalised import Unpenalised
from pdlogit.estimators.theta import best_theta
from pdlogit.families.counts import NegativeBinomial
from pdlogit.matrix.collapse import collapse
from pdlogit.matrix.data import Data
from pdlogit.matrix.design import Design
from pdlogit.matrix.rows import Rows
from pdlogit.messages import shown
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.optimize.problem import Problem
from pdlogit.results.estimate import Estimate

MAX_CELLS = 10_000_000  # Coefficients times fits. Each takes about 400 bytes.
_THETA_PATHS = 3  # Paths that are tried, each at the theta that the last one led to.
_THETA_STEPS = 200
_DF_RIDGE = 1e-6  # Of a row's curvature. Under it, columns that others determine count for 0.
_DF_COST = 2e9  # Nanoseconds. Degrees of freedom that would take longer are NaN.


@dataclass(frozen=True, eq=False, kw_only=True)
class PenalisedEstimate(Estimate):
    strength: float
    path: Path
    #: The trace of the hat matrix: how many free coefficients would fit the noise as closely.
    effective_df: float


def penalised_estimate(model: Model, frame: ModelFrame) -> PenalisedEstimate:
    strength, l1_ratio = given_strength(model.options), l1_ratio_of(model.options)
    folds = folds_of(model, frame, model.options.folds) if strength is None else None
    count = 0 if folds is None else len(folds.labels)
    _check_size(model, count)
    if folds is not None:
        _check_outcomes(model, folds)
    data = frame.data if folds is None else _collapsed(folds.data)
    training, start = _training(model, frame, data, count)
    origin = start.embedded(start.estimate.coef)
    if strength is not None:
        descent = _descent(training, l1_ratio, origin)
        descend_to(descent, strength)
        path = Path(*(np.array([value]) for value in (strength, 0, np.nan, np.nan, np.nan)))
        return _estimate(_with_theta(descent, strength), start, path, 0)
    is_wide = training.penalised.sum() > frame.nobs * training.likelihood.predictor.outputs
    for _ in range(_THETA_PATHS):
        descent = _descent(training, l1_ratio, origin)
        strengths = strengths_of(descent, is_wide)
        if (training.is_slope & ~training.penalised).any():
            descent.settle(strengths[0])  # Any that a fold separates must not drift on the way.
        path, coef = cross_validate(descent, strengths)
        chosen = path.chosen(str(model.options.strength))
        final = Descent(training.alone(), l1_ratio, descent.sizes, coef[None])
        final.settle(strength := float(path.strength[chosen]))
        final = _with_theta(final, strength)
        before, after = training.likelihood, final.training.likelihood
        if np.allclose(
            [*before.family.parameters.values()], [*after.family.parameters.values()], 0.05
        ):
            break
        training = replace(training, likelihood=after)
        origin = _null_start(training, final.sizes, origin)
    return _estimate(final, start, path, chosen)


def _collapsed(data: Data) -> Data:
    """Within each fold. Partitions are read anew in each pass, and would not repay it."""
    return Data.of(collapse(data.parts.whole(""))) if data.parts.in_memory else data


def _check_size(model: Model, folds: int) -> None:
    outputs = len(model.family().symmetric().compared_outcomes(model.response.labels)) or 1
    size = outputs * sum(term.size(model.variables) for term in model.terms)
    if size * (folds + 1) > MAX_CELLS:
        raise GlmError(
            f"The model has {size:,} coefficients in each of {folds + 1:,} fits, over the limit "
            f"of {MAX_CELLS:,} in all. Use fewer folds, give a strength, or pool rare levels."
        )


def _check_outcomes(model: Model, folds: Folds) -> None:
    """No penalty keeps an intercept finite in rows that lack an outcome."""
    if model.response.kind not in ("binary", "outcomes"):
        return
    shape = len(model.response.labels), len(folds.labels)

    def counts(rows: Rows) -> Array:
        cells = rows.used(rows.y).astype(np.intp) * shape[1] + rows.used(rows.columns[-1])
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    if (is_rare := np.count_nonzero(folds.data.parts.reduce(counts), axis=1) == 1).any():
        raise GlmError(
            f"The outcome {shown(model.response.labels[is_rare.argmax()])} is in one fold only, "
            "so the other folds cannot predict it. Give a number as strength=, use other folds, "
            "or pool it with another outcome."
        )


def _training(
    model: Model, frame: ModelFrame, data: Data, folds: int
) -> tuple[Training, Unpenalised]:
    layout = layout_for_fits(model)
    centred = Design(layout, dense_means(layout, data))
    design = centred if layout.intercept else Design(layout)
    start = Unpenalised.fit(model, frame, design)
    predictor = start.family.predictor(design)
    blocks = blocks_of(centred, data, folds, predictor.width)
    spread = Spread.of(centred, blocks, folds)
    if design is not centred:
        blocks = blocks_of(design, data, folds, predictor.width)
    is_free = start.by_column(np.ones(len(start.columns), bool))
    scale = np.where(
        is_free,
        np.where(spread.deviation[0], spread.deviation[0], spread.size[0]),
        spread.deviation,
    )
    likelihood = start.likelihood(np.where(scale[0], scale[0], 1))
    penalised = predictor.per_coefficient(~is_free, False)
    pinned = likelihood.pinned.copy()
    if predictor.outputs > 1:  # Only differences between the outcomes matter.
        pinned[: design.size] |= is_free
    scale = np.array([predictor.per_coefficient(own, 1.0) for own in scale])
    units = np.where(pinned | (scale == 0), 0, 1 / scale)
    is_slope = predictor.per_coefficient(np.arange(design.size) >= layout.intercept, False)
    return Training(likelihood, data, blocks, spread.weight, units, penalised, is_slope), start


def _descent(training: Training, l1_ratio: float, coef: Array) -> Descent:
    """From coefficients in the design's units."""
    likelihood = training.likelihood
    family, predictor = likelihood.family, likelihood.predictor

    def sums(rows: FoldBlock) -> Array:
        block = rows.block
        loss = family.evaluate(block.y, likelihood.finite_eta(block, coef), False)[0]
        curvature = predictor.row_weight(likelihood.information(block, coef)).sum()
        return np.array([block.total(loss), curvature / predictor.outputs])

    loss, curvature = training.blocks.total(sums) / training.weight[0]
    curvature = max(curvature, 1e-30) if family.link.limits else curvature
    unit = 1.0 if family.link.limits else np.sqrt(2 * loss / curvature) or 1.0
    standard = np.where(training.units, coef / training.units, 0)
    return Descent(training, l1_ratio, Sizes(float(curvature), float(unit)), standard)


def _null_start(training: Training, sizes: Sizes, coef: Array) -> Array:
    """The fit of the unpenalised terms, from one that is near it."""
    alone = training.alone()
    held = replace(alone, units=alone.units * ~alone.penalised)
    descent = _descent(held, 0, coef)
    descent.settle(sizes.curvature)
    return np.asarray(descent.points.coef[0] * held.units[0])


def _with_theta(descent: Descent, strength: float) -> Descent:
    """A negative binomial's theta and the coefficients take turns, each at its best."""
    for _ in range(_THETA_STEPS):
        training, coef = descent.training, descent.points.coef
        likelihood, family = training.likelihood, training.likelihood.family
        if not isinstance(family, NegativeBinomial):
            return descent
        theta = best_theta(Problem(likelihood, training.data), coef[0] * training.units[0])
        if np.isclose(theta, family.theta, 1e-7, 0):
            return descent
        likelihood = replace(likelihood, family=replace(family, theta=theta))
        descent = Descent(
            replace(training, likelihood=likelihood), descent.l1_ratio, descent.sizes, coef
        )
        descent.settle(strength)
    raise ConvergenceError("Theta did not converge. Use the quasipoisson family.")


def _effective_df(descent: Descent, strength: float) -> float:
    """tr H (H + l2)^-1 over the active coefficients. For a lasso, the rank of their columns."""
    training, points = descent.training, descent.points
    penalty = descent.penalty(strength)
    active = (training.units[0] != 0) & (
        (points.coef[0] != 0) | ~training.penalised | (not penalty.l1)
    )
    ridge = np.maximum(penalty.l2[0], _DF_RIDGE * descent.sizes.curvature * training.penalised)
    at = training.fits, points.coef, points.gradient
    if (hessians := factorisable(training, penalty, *at, most=_DF_COST)) is None:
        return np.nan
    if hessians.working_set is not None:
        active, ridge = active[hessians.working_set[0]], ridge[hessians.working_set[0]]
    df = float(active.sum() - ridge @ hessians.inverse_diagonal(active, ridge))
    return float(np.rint(df)) if descent.l1_ratio == 1 else df


def _estimate(descent: Descent, start: Unpenalised, path: Path, chosen: int) -> PenalisedEstimate:
    training, points, strength = descent.training, descent.points, float(path.strength[chosen])
    predictor, coef = training.likelihood.predictor, points.coef[0] * training.units[0] + 0.0
    reported = predictor.to_user(coef)
    if predictor.outputs > 1:  # As in glmnet, unpenalised coefficients add up to 0 over outcomes.
        by_outcome = reported.reshape(predictor.outputs, -1)
        by_outcome[:, start.columns] -= by_outcome[:, start.columns].mean(axis=0)
        coef = predictor.from_user(reported)
    own = start.estimate.reported
    reported += start.reported(np.where(np.isfinite(own), 0, own))
    reported[predictor.reported(training.likelihood.basis.aliased, False)] = np.nan
    weight = training.weight[0]
    path.n_nonzero[chosen] = np.count_nonzero(points.coef[0, training.penalised])
    path.deviance[chosen] = 2 * points.loss[0]
    return PenalisedEstimate(
        training.likelihood,
        coef,
        reported,
        float(2 * max(points.loss[0], 0) * weight),
        [(deviance * weight, share) for deviance, share in descent.newton.history],
        start.estimate.separated,
        strength=strength,
        path=path,
        effective_df=_effective_df(descent, strength),
    )
