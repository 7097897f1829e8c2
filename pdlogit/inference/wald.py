"""Wald tests of linear combinations of the reported coefficients."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array, Table
from pdlogit.distributions import Test, chi_square_tail, joint_test
from pdlogit.errors import GlmError
from pdlogit.inference.estimand import Estimand
from pdlogit.inference.hypothesis import constraints
from pdlogit.matrix.arrow import Arrow, Cholesky
from pdlogit.matrix.covariance import Covariance
from pdlogit.results.result import Result

MAX_JOINT = 6_000  # Constraints in one test.


def joint_statistic(values: Array, covariance: Covariance) -> float:
    """Chi-square. NaN where a value is not finite or the covariance is singular."""
    if not 0 < len(values) <= MAX_JOINT or not np.isfinite(values).all():
        return np.nan
    cholesky = Cholesky(Arrow(np.nan_to_num(covariance.matrix()), np.arange(len(values))), None)
    return float(values @ cholesky.solve(values)) if cholesky.is_full_rank else np.nan


def picking(chosen: Array) -> Any:
    """The combinations that are single coefficients."""
    if len(chosen) < 200:
        return np.eye(len(chosen))[chosen]
    return sparse.eye_array(len(chosen), format="csr")[np.flatnonzero(chosen)]


def wald_of(result: Result, chosen: Array) -> Test:
    """The test that some coefficients are all zero."""
    estimand = Estimand.linear(result.estimate, picking(chosen & ~result.estimate.aliased))
    statistic = joint_statistic(estimand.value, estimand.covariance(result.uncertainty))
    return joint_test(statistic, len(estimand.value), np.inf)


def wald(result: Result, hypothesis: Any) -> Table:
    matrix, targets = constraints(hypothesis, result.labels.names)
    if len(matrix) > 1 and np.linalg.matrix_rank(matrix / abs(matrix).max(axis=1)[:, None]) < len(
        matrix
    ):
        raise GlmError("Some constraints follow from the others, or contradict them. Remove those.")
    estimand = Estimand.linear(result.estimate, matrix)
    values, covariance = estimand.value, estimand.covariance(result.uncertainty)
    statistic, single = joint_statistic(values - targets, covariance), len(values) == 1
    return {
        "estimate": values if single else [np.nan],
        "std_error": estimand.std_errors(result.uncertainty) if single else [np.nan],
        "statistic": [statistic],
        "df": [len(values)],
        "p_value": [chi_square_tail(statistic, len(values))],
    }
