"""Quantities that depend on the coefficients, and the one way that they get standard errors.

For k quantities g(b) of p coefficients with covariance V, the delta method gives
Cov g = J V J', where the Jacobian J = dg/db is k by p.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array, Matrix, Table
from pdlogit.distributions import wald_columns
from pdlogit.matrix.covariance import Covariance
from pdlogit.results.estimate import Estimate
from pdlogit.results.uncertainty import Uncertainty


@dataclass(frozen=True, eq=False)
class Estimand:
    value: Array
    jacobian: Matrix  # In the solver's coefficients.

    @classmethod
    def linear(cls, estimate: Estimate, weights: Matrix) -> Estimand:
        """Combinations of the reported coefficients, a row of `weights` for each.

        One that separation leaves free is infinite if its coefficients agree on a sign, and
        otherwise NaN. Two infinite coefficients can still have a finite difference.
        """
        if isinstance(weights, np.ndarray) and not np.isfinite(estimate.reported).all():
            weights = sparse.csr_array(weights)  # So that zero times infinity is zero.
        value, jacobian = weights @ estimate.reported, estimate.jacobian_of_reported(weights)
        if estimate.likelihood.limit is not None:
            is_finite = ~estimate.diverges(jacobian) & (abs(weights) @ estimate.aliased == 0)
            value = np.where(is_finite, jacobian @ estimate.coef, value)
        return cls(value, jacobian)

    def where_estimable(self, estimate: Estimate) -> Estimand:
        """NaN for a value that depends on which of some aliased columns was left out."""
        return replace(
            self, value=np.where(estimate.is_arbitrary(self.jacobian), np.nan, self.value)
        )

    def _through(self, covariance: Covariance) -> Covariance:
        return covariance.mapped(lambda factor: self.jacobian @ factor)

    def covariance(self, uncertainty: Uncertainty) -> Covariance:
        return self._through(uncertainty.covariance)

    def std_errors(self, uncertainty: Uncertainty) -> Array:
        errors = uncertainty.std_errors(lambda covariance: self._through(covariance).variances())
        return np.where(np.isfinite(self.value), errors, np.nan)

    def columns(self, uncertainty: Uncertainty, conf_level: float) -> Table:
        """The test columns, against a null value of zero."""
        return wald_columns(self.value, self.std_errors(uncertainty), uncertainty.df, conf_level)
