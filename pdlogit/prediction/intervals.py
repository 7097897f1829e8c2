"""Confidence intervals for each row's mean."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import special

from pdlogit.arrays import Array, Table
from pdlogit.distributions import critical
from pdlogit.frame.columns import Columns
from pdlogit.matrix.block import Block
from pdlogit.prediction.rows import by_row, rows_of
from pdlogit.results.result import Result

_MEASURES = ("estimate", "std_error", "conf_low", "conf_high")


def interval(result: Result, columns: Columns, unseen: str, conf_level: float) -> Table:
    reach, response = critical(conf_level, result.uncertainty.df), result.model.response
    bounds = _of_outcomes if response.kind == "outcomes" else _of_mean
    rows = rows_of(result, columns, "predict", unseen)
    width = result.uncertainty.covariance.factor.shape[1]
    values = by_row(result, rows, columns.size, partial(bounds, result, reach), 2 * width)
    if response.kind != "outcomes":
        return dict(zip(_MEASURES, values))
    return {
        (measure, label): values[j, k]
        for j, measure in enumerate(_MEASURES)
        for k, label in enumerate(response.labels)
    }


def _of_mean(result: Result, reach: float, block: Block) -> Array:
    """The interval of the linear predictor, put through the inverse link."""
    family, eta = result.estimate.family, result.estimate.eta(block)
    error = result.uncertainty.std_errors(partial(result.estimate.eta_variance, block))
    error = np.where(np.isfinite(eta), error, np.nan)
    ends = np.stack([eta - reach * error, eta + reach * error])
    if family.is_bounded:
        low, high = family.eta_range
        ends = np.where((low <= eta) & (eta <= high), np.clip(ends, low, high), ends)
    ends, error = family.mean(ends), abs(family.mean_jacobian(eta)[0]) * error
    return np.stack([family.mean(eta), error, np.minimum(*ends), np.maximum(*ends)])


def _of_outcomes(result: Result, reach: float, block: Block) -> Array:
    """Each probability's interval is built on its log odds."""
    estimate = result.estimate
    eta = estimate.eta(block)
    mean, jacobian = estimate.family.mean(eta), estimate.family.mean_jacobian(eta)
    error = result.uncertainty.std_errors(lambda v: v.of_rows(estimate.predictor, block, jacobian))
    error = np.where(np.isinf(eta).any(axis=0) & ((mean == 0) | (mean == 1)), np.nan, error)
    centre, step = special.logit(mean), reach * error / (mean * (1 - mean))
    return np.stack([mean, error, special.expit(centre - step), special.expit(centre + step)])
