"""The columns that `augment` adds: predictions, residuals and influence."""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.estimators.choice import estimator_of
from pdlogit.families import residuals as kinds
from pdlogit.frame.columns import Columns
from pdlogit.matrix.block import Block
from pdlogit.model.model import FITTED
from pdlogit.prediction.means import as_labels, classes, predict
from pdlogit.prediction.residuals import residuals
from pdlogit.prediction.rows import by_row, rows_of
from pdlogit.results.estimate import FITS_ITSELF
from pdlogit.results.result import Result


def augment(result: Result, columns: Columns, unseen: str) -> Table:
    table = _predictions(result, columns, unseen)
    if not all(name in columns for name in result.model.recipe.response_columns):
        return table | {"residual": np.full(columns.size, np.nan)}
    if result.model.response.kind == "outcomes" or unseen != FITTED:
        # A response that the fit never saw has no residual, but its row keeps its prediction.
        return table | residuals(
            result, columns, "missing" if unseen == "refuse" else unseen, "deviance"
        )
    return table | _influence(result, columns)


def _predictions(result: Result, columns: Columns, unseen: str) -> Table:
    mean = predict(result, columns, unseen, "response", 0.5)
    rows = rows_of(result, columns, "predict", unseen)
    link = by_row(result, rows, columns.size, result.estimate.linear_predictor)
    if result.model.response.kind != "outcomes":
        return mean | {"linear_predictor": link}
    table = {"fitted": as_labels(result, classes(np.array([*mean.values()]), 0.5))}
    table |= {f"fitted_{label}": values for label, values in mean.items()}
    if link.ndim == 1:
        return table | {"linear_predictor": link}
    return table | {f"linear_predictor_{label}": values for label, values in zip(mean, link)}


def _influence(result: Result, columns: Columns) -> Table:
    """Cook's distance is (Pearson residual / (1 - h))^2 h / (dispersion rank), for leverage h."""
    estimate, dispersion = result.estimate, result.uncertainty.dispersion
    leverage_of = estimator_of(result.model.recipe).leverage(result)

    def influence(block: Block) -> Array:
        eta = estimate.eta(block)
        leverage = np.where(np.isinf(eta), np.nan, leverage_of(block, eta))
        room = np.where(leverage < 1 - FITS_ITSELF, 1 - leverage, np.nan)
        deviance, pearson = (
            kinds.residuals(result.family, block, eta, kind) for kind in ("deviance", "pearson")
        )
        cook = (pearson / room) ** 2 * leverage / (dispersion * estimate.rank)
        return np.stack([deviance, leverage, cook, deviance / np.sqrt(dispersion * room)])

    rows = rows_of(result, columns, "evaluate", FITTED)
    width = result.uncertainty.inverse.factor.shape[1]
    values = by_row(result, rows, columns.size, influence, width)
    return dict(zip(("residual", "leverage", "cooks_distance", "std_residual"), values))
