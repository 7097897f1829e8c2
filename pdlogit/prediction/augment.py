"""The columns that `augment` adds: predictions, residuals and influence."""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.families import residuals as kinds
from pdlogit.frame.columns import Columns
from pdlogit.matrix.block import Block
from pdlogit.prediction.means import as_labels, classes, predict
from pdlogit.prediction.residuals import residuals
from pdlogit.prediction.rows import by_row, rows_of
from pdlogit.results.result import Result


def augment(result: Result, columns: Columns, unseen: str | None) -> Table:
    estimate, family = result.estimate, result.family
    mean, link = (predict(result, columns, unseen, kind, 0.5) for kind in ("response", "link"))
    table = mean | link
    if several := result.model.response.kind == "outcomes":
        table = {"fitted": as_labels(result, classes(np.array([*mean.values()]), 0.5))}
        table |= {f"fitted_{label}": values for label, values in mean.items()}
        table |= (
            link if family.has_cutpoints else {f"linear_predictor_{k}": v for k, v in link.items()}
        )
    if not all(name in columns.frame for name in result.model.recipe.response_columns):
        return table | {"residual": np.full(columns.size, np.nan)}
    if several or unseen is not None:
        return table | residuals(result, columns, unseen and "missing", "deviance")
    inverse, dispersion = result.uncertainty.inverse, result.uncertainty.dispersion

    def influence(block: Block) -> Array:
        eta, weight = estimate.eta(block), 1.0 if block.rows.weight is None else block.rows.weight
        leverage = (
            weight * family.information(block.y, eta) * inverse.of_rows(estimate.predictor, block)
        )
        leverage = np.where(np.isinf(eta), np.nan, leverage)
        room = np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
        deviance, pearson = (
            kinds.residuals(family, block, eta, kind) for kind in ("deviance", "pearson")
        )
        cook = (pearson / room) ** 2 * leverage / (dispersion * estimate.rank)
        return np.stack([deviance, leverage, cook, deviance / np.sqrt(dispersion * room)])

    rows = rows_of(result, columns, "evaluate", None)
    values = by_row(result, rows, columns.size, influence, inverse.factor.shape[1])
    return table | dict(zip(("residual", "leverage", "cooks_distance", "std_residual"), values))
