"""Tail areas and quantiles. `scipy.stats` has them too, but takes ten times as long to import."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pdlogit.arrays import Array, Table


def _is_normal(df: Array | float) -> bool:
    return not np.count_nonzero(df != np.inf)


def critical(conf_level: float, df: Any) -> Any:
    """The two-sided quantile of t, which at infinite `df` is the normal."""
    tail = (1 - conf_level) / 2
    if _is_normal(df):
        return -special.ndtri(tail)
    distinct, which = np.unique(df, return_inverse=True)
    return -special.stdtrit(distinct, tail)[which].reshape(np.shape(df))


def two_sided(statistic: Array, df: Any) -> Array:
    tail = special.ndtr(-abs(statistic)) if _is_normal(df) else special.stdtr(df, -abs(statistic))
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


class Test(NamedTuple):
    statistic: float
    df: int
    p_value: float

    def table(self) -> Table:
        return {name: [value] for name, value in self._asdict().items()}


def joint_test(chi_square: float, df: int, denominator_df: float) -> Test:
    """Chi-square if `denominator_df` is infinite, and otherwise F, which is chi-square over df."""
    if df <= 0:
        return Test(np.nan, df, np.nan)
    chi_square = float(np.maximum(chi_square, 0))
    if denominator_df == np.inf:
        return Test(chi_square, df, chi_square_tail(chi_square, df))
    return Test(chi_square / df, df, float(special.fdtrc(df, denominator_df, chi_square / df)))


def exponentiated(table: Table) -> Table:
    """Estimates and intervals as ratios, and errors by the delta method."""
    ratios = {name: np.exp(table[name]) for name in ("estimate", "conf_low", "conf_high")}
    return table | ratios | {"std_error": table["std_error"] * ratios["estimate"]}
