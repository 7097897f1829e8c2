"""The errors of margins, which depend on the effects as well as on the slopes.

For a Jacobian J in the coefficients of [X D], the columns [X D] H^-1 J' hold each row's influence.
They take one solve for each quantity, and then stand where the slopes' columns do in a sandwich.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil

import numpy as np

from pdlogit.arrays import Array
from pdlogit.covariance.kinds import kind_of
from pdlogit.errors import InferenceWarning, warn
from pdlogit.estimators.absorbed.errors import WithinScores
from pdlogit.estimators.absorbed.estimate import AbsorbedEstimate, absorbed
from pdlogit.estimators.absorbed.information import EXACT
from pdlogit.estimators.absorbed.leverages import Leverages
from pdlogit.estimators.absorbed.regression import Regression
from pdlogit.estimators.absorbed.whitened import (
    at_estimate,
    whitening,
)
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data
from pdlogit.results.averaging import Averaging, averaging_of
from pdlogit.results.estimate import is_moved_by
from pdlogit.results.result import Result
from pdlogit.results.uncertainty import Uncertainty, diagonal_scale

_TOGETHER = 32  # Quantities that share a solve and a pass. Their meat costs the square of this.
_REPEATED = 1e-12  # A combination of quantities with less of their variance is none.
_NO_PART = 1e-9  # Of a Jacobian. Less in the effects is what is left of a difference of zero.


@dataclass(frozen=True, eq=False)
class WithEffects(Averaging):
    estimate: AbsorbedEstimate

    def diverges(self, jacobian: Array) -> Array:
        return self._is_moved(jacobian, self.estimate.effects.limit_probe)

    def is_arbitrary(self, jacobian: Array) -> Array:
        return self._is_moved(jacobian, self.estimate.effects.alias_probe)

    def _is_moved(self, jacobian: Array, probe: Array | None) -> Array:
        units = 1 / self.estimate.likelihood.basis.column_scale
        units = np.append(units, np.ones(self.estimate.groupings.size))
        return is_moved_by(jacobian, probe, units)

    def variances(self, result: Result, jacobian: Array, covariance: Covariance) -> Array:
        of_slopes, of_effects = np.split(jacobian, [len(self.estimate.coef)], axis=1)
        variances = super().variances(result, of_slopes, covariance)
        size = abs(of_slopes) @ (1 / self.estimate.likelihood.basis.column_scale)
        involved = np.flatnonzero(abs(of_effects).sum(axis=1) > _NO_PART * size)
        variances[involved] = np.nan
        # The other covariances only judge this one's support, which is done here for these.
        if not len(involved) or covariance is not result.uncertainty.covariance:
            return variances
        if result.frame is None:
            warn(
                InferenceWarning(
                    "Some errors are NaN: they depend on the uncertainty of the absorbed effects, "
                    "which takes the fitted rows, and a saved fit has none. Fit the model again."
                )
            )
            return variances
        found = at_estimate(result, "A margin")
        whitened = whitening(found.columns, found.information)
        leverages = Leverages.if_needed(result.model, result.frame.data, absorbed(result), whitened)
        for some in np.array_split(involved, ceil(len(involved) / _TOGETHER)):
            errors = _uncertainty(result, found, leverages, of_slopes[some], of_effects[some])
            variances[some] = errors.std_errors(Covariance.variances) ** 2
        if result.model.options.cov != "model" and np.isnan(variances[involved]).any():
            unit = "row" if result.uncertainty.clusters is None else "cluster"
            warn(
                InferenceWarning(
                    f"Some errors are NaN: they rest on the effects of levels that lie within one "
                    f"{unit}, whose uncertainty a robust error cannot measure. Ask for differences "
                    "with marginal_effects(), or use cov='model'."
                )
            )
        return variances


@averaging_of.register
def _(estimate: AbsorbedEstimate) -> Averaging:
    return WithEffects(estimate, absorbed=estimate.groupings.places)


def _uncertainty(
    result: Result,
    found: Regression,
    leverages: Leverages | None,
    of_slopes: Array,
    of_effects: Array,
) -> Uncertainty:
    """Of k quantities, whose Jacobian has these two parts."""
    columns, system = found.columns, found.information.system
    within = found.information.within(EXACT)
    right, of_columns = of_effects.T, columns.mix @ of_slopes.T
    if columns.shift is not None:
        of_columns = of_columns - columns.shift.T @ right
    slopes = within.cholesky.solve(of_columns - within.effects.T @ right)
    effects = system.solve(right, EXACT**2 * system.energy(right)).effects - within.effects @ slopes
    matrix = of_columns.T @ slopes + right.T @ effects  # J H^-1 J'.
    scale = diagonal_scale(matrix)
    values, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
    values, vectors = values[values > _REPEATED], vectors[:, values > _REPEATED]
    inverse = Covariance(scale[:, None] * vectors * np.sqrt(values))
    dispersion, options = result.uncertainty.dispersion, result.model.options
    plain = Uncertainty(inverse.scaled(dispersion), inverse, dispersion)
    if options.cov == "model":
        return plain
    whitening = vectors / np.sqrt(values) / scale[:, None]
    whitened = columns.mixed((slopes @ whitening).T, -effects @ whitening)
    scores = _QuantityScores(
        absorbed(result), inverse, whitened, leverages, of_slopes=of_slopes, of_effects=of_effects
    )
    return kind_of(options).uncertainty(result.model, result.model_frame("A margin"), scores, plain)


@dataclass(frozen=True, eq=False, kw_only=True)
class _QuantityScores(WithinScores):
    of_slopes: Array
    of_effects: Array

    def unsupported(self, marked: Data) -> Covariance | None:
        found = self.one_unit(marked)
        assert found.directions.shift is not None
        moved = self.of_slopes @ found.directions.mix.T - self.of_effects @ found.directions.shift
        matrix = moved @ moved.T + (self.of_effects * found.nested) @ self.of_effects.T
        return Covariance(np.eye(len(matrix)), matrix)

    def positive_part(self, matrix: Array) -> Array:
        """Only the diagonal is used, so each variance is mended on its own."""
        return np.diag(np.maximum(matrix.diagonal(), 0))
