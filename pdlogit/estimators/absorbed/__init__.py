"""Absorbed effects: factors of any size, whose coefficients are fitted but not listed."""

from __future__ import annotations

from pdlogit.errors import GlmError
from pdlogit.estimators.estimator import Estimator
from pdlogit.families import Family
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.results.result import Result


class Absorbed(Estimator):
    title = "A fit with absorbed effects"

    def fit(self, model: Model, frame: ModelFrame, family: Family) -> Result:
        raise GlmError(f"{self.title} is not available. Fit an ordinary model.")
