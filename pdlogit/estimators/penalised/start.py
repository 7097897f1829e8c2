"""Before the first step: the rows in standard units, and the fit of the unpenalised terms."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.penalised.blocks import FoldBlock
from pdlogit.estimators.penalised.columns import dense_means, layout_for_fits
from pdlogit.estimators.penalised.descent import Descent, Sizes
from pdlogit.estimators.penalised.training import Spread, Training, blocks_of
from pdlogit.estimators.penalised.unpenalised import Unpenalised
from pdlogit.matrix.data import Data
from pdlogit.matrix.design import Design
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame

_LEAST_CURVATURE = 1e-30  # Of a row, where the unpenalised terms separate them all.


def set_up(model: Model, frame: ModelFrame, data: Data, folds: int) -> tuple[Training, Unpenalised]:
    """`data` has the rows of the frame, with their folds if there are any."""
    layout = layout_for_fits(model)
    centred = Design(layout, dense_means(layout, data))
    design = centred if layout.intercept else Design(layout)
    unpenalised = Unpenalised.fit(model, frame, design)
    predictor = unpenalised.family.predictor(design)
    blocks = blocks_of(centred, data, folds, predictor.width)
    spread = Spread.of(centred, blocks, folds)
    if design is not centred:
        blocks = blocks_of(design, data, folds, predictor.width)
    # Any scale will do for an unpenalised column, so long as a constant one is not lost.
    is_free = unpenalised.by_column(np.ones(len(unpenalised.columns), bool))
    any_scale = np.where(spread.deviation[0], spread.deviation[0], spread.size[0])
    by_column = np.where(is_free, any_scale, spread.deviation)
    likelihood = unpenalised.likelihood(np.where(by_column[0], by_column[0], 1))
    pinned = likelihood.pinned.copy()
    if predictor.outputs > 1:  # Only differences between the outcomes matter.
        pinned[: design.size] |= is_free
    scale = np.array([predictor.per_coefficient(own, 1.0) for own in by_column])
    training = Training(
        likelihood,
        data,
        blocks,
        spread.weight,
        units=np.where(pinned | (scale == 0), 0, 1 / scale),
        penalised=predictor.per_coefficient(~is_free, False),
        is_slope=predictor.per_coefficient(np.arange(design.size) >= layout.intercept, False),
    )
    return training, unpenalised


def descent_from(training: Training, l1_ratio: float, coef: Array) -> Descent:
    """`coef` is in the design's units."""
    likelihood = training.likelihood
    family, predictor = likelihood.family, likelihood.predictor

    def sums(rows: FoldBlock) -> Array:
        block = rows.block
        loss = family.evaluate(block.y, likelihood.finite_eta(block, coef), False).loss
        curvature = predictor.row_weight(likelihood.information(block, coef)).sum()
        return np.array([block.total(loss), curvature / predictor.outputs])

    loss, curvature = (training.blocks.total(sums) / training.weight[0]).tolist()
    if family.link.limits:  # Its predictor has no units.
        sizes = Sizes(max(curvature, _LEAST_CURVATURE), 1.0)
    else:
        sizes = Sizes(curvature, (2 * max(loss, 0) / curvature) ** 0.5 or 1.0)
    return Descent(training, l1_ratio, sizes, np.where(training.units, coef / training.units, 0))


def refitted_origin(training: Training, sizes: Sizes, coef: Array) -> Array:
    """The fit of the unpenalised terms alone, after the family's parameters have changed."""
    alone = training.alone()
    held = replace(alone, units=alone.units * ~alone.penalised)
    descent = descent_from(held, 0, coef)
    descent.settle(sizes.curvature)  # Any strength would do.
    return np.asarray(descent.points.coef[0] * held.units[0])
