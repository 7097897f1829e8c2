"""Wald tests of linear combinations of the reported coefficients."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array, Matrix, Table
from pdlogit.distributions import Test, exponentiated, joint_test
from pdlogit.errors import GlmError
from pdlogit.families.family import check_ratios
from pdlogit.inference.estimand import Estimand
from pdlogit.inference.hypothesis import constraints
from pdlogit.matrix.arrow import Arrow, Cholesky
from pdlogit.matrix.covariance import Covariance
from pdlogit.results.result import Result

MAX_JOINT = 6_000  # Constraints in one test.
_DENSE = 200  # Coefficients. For fewer, a sparse matrix costs more to build than it saves.


def joint_statistic(values: Array, covariance: Covariance) -> float:
    """The chi-square v' C^-1 v. NaN where a value is not finite or the covariance is singular."""
    if not 0 < len(values) <= MAX_JOINT or not np.isfinite(values).all():
        return np.nan
    cholesky = Cholesky(Arrow(np.nan_to_num(covariance.matrix()), np.arange(len(values))), None)
    return float(values @ cholesky.solve(values)) if cholesky.is_full_rank else np.nan


def picking(chosen: Array) -> Matrix:
    """The combinations that are single coefficients."""
    if len(chosen) < _DENSE:
        return np.eye(len(chosen))[chosen]
    return sparse.eye_array(len(chosen), format="csr")[np.flatnonzero(chosen)]


def wald_test(result: Result, estimand: Estimand, targets: Array | float = 0.0) -> Test:
    """F on the degrees of freedom of `tidy`'s t, or chi-square where that is z."""
    uncertainty, count = result.uncertainty, len(estimand.value)
    statistic = joint_statistic(estimand.value - targets, estimand.covariance(uncertainty))
    if not np.isnan(statistic) and not uncertainty.supports_jointly(
        lambda v: v.mapped(lambda factor: estimand.jacobian @ factor)
    ):
        statistic = np.nan
    return joint_test(statistic, count, uncertainty.df)


def wald_of(result: Result, chosen: Array) -> Test:
    """The test that some coefficients are all zero."""
    return wald_test(
        result, Estimand.linear(result.estimate, picking(chosen & ~result.estimate.aliased))
    )


def wald(result: Result, hypothesis: Any, exponentiate: bool, conf_level: float) -> Table:
    matrix, targets = constraints(hypothesis, result.labels.names)
    is_joint, scaled = len(matrix) > 1, matrix / abs(matrix).max(axis=1)[:, None]
    if is_joint and np.linalg.matrix_rank(scaled) < len(matrix):
        raise GlmError("Some constraints follow from the others, or contradict them. Remove those.")
    estimand = Estimand.linear(result.estimate, matrix)
    columns = estimand.columns(result.uncertainty, conf_level)
    if exponentiate:
        check_ratios(result.family)
        columns = exponentiated(columns)
    if is_joint:  # Several constraints have no one estimate.
        columns = dict.fromkeys(columns, np.array([np.nan]))
    return (
        {name: columns[name] for name in ("estimate", "std_error")}
        | wald_test(result, estimand, targets).table()
        | {name: columns[name] for name in ("conf_low", "conf_high")}
    )
