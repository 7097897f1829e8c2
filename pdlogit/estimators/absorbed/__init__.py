"""Absorbed effects: factors of any size, whose coefficients are fitted but not listed."""

from pdlogit.estimators.absorbed import averaging  # Importing it registers it for margins.
from pdlogit.estimators.absorbed.estimator import Absorbed

__all__ = ["Absorbed", "averaging"]
