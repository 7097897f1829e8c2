"""Confidence intervals for each row's mean."""

from __future__ import annotations

import numpy as np
from scipy import special

from pdlogit.arrays import Array, Table
from pdlogit.distributions import critical
from pdlogit.frame.columns import Columns
from pdlogit.matrix.block import Block
from pdlogit.prediction.rows import by_row, rows_of
from pdlogit.results.result import Result


def interval(result: Result, columns: Columns, unseen: str | None, conf_level: float) -> Table:
    """For several outcomes, each probability's interval is built on its log odds."""
    estimate, family, covariance = result.estimate, result.family, result.uncertainty.covariance
    reach = critical(conf_level, result.uncertainty.df)
    several = result.model.response.kind == "outcomes"

    def bounds(block: Block) -> Array:
        eta = estimate.eta(block)
        mean, slopes = family.mean(eta), family.mean_jacobian(eta)
        error_of_eta = np.sqrt(
            np.maximum(
                covariance.of_rows(estimate.predictor, block, slopes if several else None), 0
            )
        )
        if several:
            error = np.where(
                np.isinf(eta).any(axis=0) & ((mean == 0) | (mean == 1)), np.nan, error_of_eta
            )
            centre, step = special.logit(mean), reach * error / (mean * (1 - mean))
            return np.stack(
                [mean, error, special.expit(centre - step), special.expit(centre + step)]
            )
        error_of_eta = np.where(np.isfinite(eta), error_of_eta, np.nan)
        low, high = family.eta_range
        ends = np.stack([eta - reach * error_of_eta, eta + reach * error_of_eta])
        if family.is_bounded:
            ends = np.where((low <= eta) & (eta <= high), np.clip(ends, low, high), ends)
        ends = family.mean(ends)
        return np.stack([mean, abs(slopes[0]) * error_of_eta, np.minimum(*ends), np.maximum(*ends)])

    rows = rows_of(result, columns, "predict", unseen)
    values = by_row(result, rows, columns.size, bounds, 2 * covariance.factor.shape[1])
    names = ("estimate", "std_error", "conf_low", "conf_high")
    if not several:
        return dict(zip(names, values))
    labels = result.model.response.labels
    return {
        (name, label): values[j, k]
        for j, name in enumerate(names)
        for k, label in enumerate(labels)
    }
