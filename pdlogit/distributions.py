"""Tail areas and quantiles. `scipy.stats` has them too, but takes ten times as long to import."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from pdlogit.arrays import Array, Table


def critical(conf_level: float, df: Any) -> Any:
    """The two-sided quantile of t, which at infinite `df` is the normal."""
    tail = (1 - conf_level) / 2
    if np.all(df == np.inf):
        return -special.ndtri(tail)
    distinct, which = np.unique(df, return_inverse=True)
    return -special.stdtrit(distinct, tail)[which].reshape(np.shape(df))


def two_sided(statistic: Array, df: Any) -> Array:
    tail = (
        special.ndtr(-abs(statistic))
        if np.all(df == np.inf)
        else special.stdtr(df, -abs(statistic))
    )
    return np.asarray(2 * tail)


def chi_square_tail(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, np.maximum(statistic, 0))) if df > 0 else np.nan


def wald_columns(estimate: Array, std_error: Array, df: Any, conf_level: float) -> Table:
    """A p-value and an interval from the same distribution."""
    statistic, reach = estimate / std_error, critical(conf_level, df) * std_error
    return {
        "estimate": estimate,
        "std_error": std_error,
        "statistic": statistic,
        "p_value": two_sided(statistic, df),
        "conf_low": estimate - reach,
        "conf_high": estimate + reach,
    }


def deviance_test(
    change: float, df: float, dispersion: float | None, spare: float
) -> tuple[float, float]:
    """The likelihood-ratio statistic and its p-value, or F where the dispersion is estimated."""
    if df <= 0:
        return np.nan, np.nan
    change = max(change, 0.0)
    if dispersion is None:
        return change, chi_square_tail(change, df)
    statistic = float(np.divide(change / df, dispersion))
    return statistic, float(special.fdtrc(df, spare, statistic))
