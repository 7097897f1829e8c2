"""What a kind of covariance is. A new one is a subclass, and a branch in `kinds`."""

from __future__ import annotations

from abc import ABC, abstractmethod

from pdlogit.covariance.scores import Scores
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.results.uncertainty import Uncertainty


class CovarianceKind(ABC):
    @abstractmethod
    def uncertainty(
        self, model: Model, frame: ModelFrame, scores: Scores, plain: Uncertainty
    ) -> Uncertainty:
        """`plain` is that of the model's own covariance, which this one takes the place of."""
