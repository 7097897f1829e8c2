"""Absorbed effects: factors of any size, whose coefficients are fitted but not listed."""

from pdlogit.estimators.absorbed.averaging import WithEffects
from pdlogit.estimators.absorbed.estimator import Absorbed

__all__ = ["Absorbed", "WithEffects"]
