"""When a new curvature repays its cost. This changes the time of a fit, and never its answer.

Costs are in passes over the rows for the gradient alone.
"""

from __future__ import annotations

from math import ceil, log

from pdlogit.matrix.data import Data
from pdlogit.matrix.predictors import Predictor

#: Steps that shrink by less are not converging as Newton's do. Under separation the rate is 1.
SLOW_RATE = 0.6

# Fitted to timings of the benchmarks' workloads.
_IN_MEMORY = 3.3  # The loss, the weights and the tables of the factors.
_FROM_PARTITIONS = 0.5  # Reading the rows is most of the cost of any pass.
_OUTPUT_PAIRS = 5  # So many pairs of linear predictors add one pass,
_DENSE_COLUMNS = 50  # and so do so many dense columns.
_FLOPS_PER_ROW = 500  # What LAPACK does in the time that a pass spends on a row.


def curvature_cost(predictor: Predictor, data: Data) -> float:
    """Of adding up the information, and of factorising it."""
    design, outputs = predictor.design, predictor.outputs
    core, levels = len(design.rest) * outputs, design.local.size * outputs
    factorising = core**2 * (core / 3 + levels) / _FLOPS_PER_ROW / max(data.size, 1)
    if not data.parts.in_memory:
        return _FROM_PARTITIONS + factorising
    dense = len(design.dense_columns)
    return _IN_MEMORY + outputs**2 / _OUTPUT_PAIRS + dense / _DENSE_COLUMNS + factorising


def repays_new_curvature(size: float, rate: float, tolerance: float, cost: float) -> bool:
    """Whether to renew it after a step of `size`, if steps shrink at `rate` under the old one."""
    if rate > SLOW_RATE or size > 1:  # So long a step changes the weights altogether.
        return True
    after = size * rate
    with_old = ceil(log(tolerance / after) / log(rate / 2))  # Secants about halve the rate.
    with_new = max(ceil(log(tolerance / after) / log(after / 2)) - 1, 0)
    return cost + with_new < with_old
