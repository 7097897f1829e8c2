"""Which form of the Hessians to use. The choice changes the time taken, and not the answer.

Costs are nanoseconds for one Newton step of one fit, as measured on one core.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.penalised import curvature
from pdlogit.estimators.penalised.columns import COLUMNS_PER_CODE
from pdlogit.estimators.penalised.curvature import Hessians
from pdlogit.estimators.penalised.penalty import Penalty
from pdlogit.estimators.penalised.training import Training

HESSIAN_CELLS = 13_000_000  # In the Hessians of all the fits together: 104 MB.
#: Rows for each column from which the fits differ so little that one set of weights serves.
SHARED_ROWS = 15
_FLOPS = 30  # In a nanosecond, in a large product of matrices.
_REUSE = 8  # Newton steps that a whole X'WX lasts for.
#: Passes that conjugate gradients take for a step, on the high side, as collinearity slows them.
_RIDGE_PRODUCTS, _LASSO_PRODUCTS = 20, 100
_READING = 1e7  # What a pass costs besides, if it reads partitions.
_OVERHEAD = 5e4  # Of gathering a working set and its matrix, however small.
_NEAR = 0.9  # A gradient of this share of the penalty puts a column in the working set.
_NEWCOMERS = 32  # The working set grows by no more than doubling, and so many.
_GRAIN = 8  # Its size is a multiple of this, so that few designs are made.


class Costs(NamedTuple):
    whole: float
    on_columns: float
    products: float


def _may_share(training: Training) -> bool:
    return training.data.size > SHARED_ROWS * training.likelihood.predictor.design.size


def _costs(training: Training, fits: int, is_sparse: bool, working: int) -> Costs:
    predictor, rows = training.likelihood.predictor, training.data.size
    design, outputs = predictor.design, predictor.outputs
    dense, pieces = len(design.dense_columns), len(design.layout.coded)
    pairs, rest = outputs * (outputs + 1) / 2, len(design.rest) * outputs
    levels, active = design.local.size * outputs, working * outputs
    reading = 0 if training.data.parts.in_memory else _READING * training.data.parts.count / fits

    def gram(columns: int, codes: int) -> float:
        return pairs * rows * (columns**2 / _FLOPS + columns * (1 + codes) + 2 * codes**2)

    def solving(core: int, eliminated: int) -> float:
        return (core + eliminated) * core * (core / _FLOPS + 5)

    reuse = _REUSE * (fits if _may_share(training) else 1)
    whole = gram(dense, pieces) / reuse + solving(rest if levels else min(rest, active), levels)
    on_columns = gram(working, 2) + solving(active, 0) + reading + _OVERHEAD * pairs
    product = outputs * (rows * (dense + COLUMNS_PER_CODE * (pieces + 1)) / 7 + 30 * design.size)
    return Costs(
        whole if fits * rest * (rest + levels) <= HESSIAN_CELLS else np.inf,
        on_columns if is_sparse and fits * active**2 <= HESSIAN_CELLS else np.inf,
        (product + reading) * (_LASSO_PRODUCTS if is_sparse else _RIDGE_PRODUCTS),
    )


def _urgency(training: Training, penalty: Penalty, coef: Array, gradient: Array) -> Array:
    """For each fit and column, the gradient over the penalty, or infinity if it is in use."""
    predictor = training.likelihood.predictor
    urgency = np.where((coef != 0) | ~training.penalised, np.inf, abs(gradient) / penalty.l1)
    by_outcome = urgency[:, : predictor.outputs * predictor.design.size]
    return np.asarray(by_outcome.reshape(len(coef), predictor.outputs, -1).max(axis=1))


def _working_size(urgency: Array) -> int:
    used, near = (urgency == np.inf).sum(axis=1).max(), (urgency > _NEAR).sum(axis=1).max()
    return int(min((min(near, 2 * used + _NEWCOMERS) // _GRAIN + 1) * _GRAIN, urgency.shape[1]))


def hessians_at(
    training: Training,
    penalty: Penalty,
    fits: Array,
    coef: Array,
    gradient: Array,
    *,
    may_share: bool = False,
    most: float | None = None,
) -> Hessians:
    """As matrices, unless they cost more than `most`, which by default is what products do."""
    working = training.likelihood.predictor.design.size
    if penalty.l1:
        urgency = _urgency(training, penalty, coef, gradient)
        working = _working_size(urgency)
    costs = _costs(training, len(fits), penalty.l1 > 0, working)
    if min(costs.whole, costs.on_columns) > (costs.products if most is None else most):
        return curvature.Products(training, fits, coef)
    if costs.on_columns < costs.whole:
        columns = np.argpartition(urgency, -working, axis=1)[:, -working:]
        return curvature.on_columns(training, fits, coef, np.sort(columns, axis=1))
    if may_share and len(fits) > 1 and _may_share(training):
        return curvature.shared(training, coef[0])
    return curvature.whole(training, fits, coef)
