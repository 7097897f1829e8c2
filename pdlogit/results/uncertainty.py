"""How sure an estimate is: its covariance, and the distribution that its tests use."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pdlogit.arrays import Array
from pdlogit.matrix.covariance import Covariance

#: If more of a variance than this rests on one unit, the sandwich misses over a tenth of the error.
UNSUPPORTED_SHARE = 0.2
_ROUNDING = 1e-12  # Of an eigenvalue of a matrix with a unit diagonal.


def diagonal_scale(matrix: Array) -> Array:
    """Dividing rows and columns by this gives a unit diagonal. An empty row stays empty."""
    return np.asarray(np.sqrt(abs(matrix.diagonal())) + 1e-150)  # Whose square is a float too.


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The matrices are of the solver's coefficients."""

    covariance: Covariance
    inverse: Covariance  # Of the information, whichever covariance was chosen.
    dispersion: float = 1.0
    df: float = np.inf  # Of the t distribution, which at infinity is the normal.
    clusters: int | None = None
    description: str = ""  # Of a covariance that is not the model's own.
    doubts: tuple[str, ...] = ()  # Reasons not to trust the errors.
    #: The part of `inverse` that one row or cluster fits on its own, which a sandwich cannot see.
    unsupported: Covariance | None = None

    @classmethod
    def unknown(cls, size: int, dispersion: float = 1.0) -> Uncertainty:
        """For estimates that have no standard errors."""
        nothing = Covariance(np.full((size, 1), np.nan))
        return cls(nothing, nothing, dispersion)

    def std_errors(self, variances: Callable[[Covariance], Array]) -> Array:
        """The delta method. `variances` gives the diagonal of J V J' for a covariance V."""
        errors = np.sqrt(np.maximum(variances(self.covariance), 0))
        if self.unsupported is None:
            return np.asarray(errors)
        is_unsupported = variances(self.unsupported) > UNSUPPORTED_SHARE * variances(self.inverse)
        return np.where(is_unsupported, np.nan, errors)

    def supports_jointly(self, through: Callable[[Covariance], Covariance]) -> bool:
        """Whether every combination of some quantities has an error. `through` gives J V J'."""
        if self.unsupported is None:
            return True
        whole, part = (through(v).matrix() for v in (self.inverse, self.unsupported))
        scale = diagonal_scale(whole)
        excess = np.nan_to_num((part - UNSUPPORTED_SHARE * whole) / scale / scale[:, None])
        return bool(np.linalg.eigvalsh(excess).max() <= _ROUNDING)
