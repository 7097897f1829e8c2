"""One fitted model, as a small frozen value. Tables and tests are functions of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, wraps
from typing import Any, TypeVar

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.families.categorical import Categorical
from pdlogit.families.exponential import Exponential
from pdlogit.families.family import Family
from pdlogit.frame.columns import Columns
from pdlogit.frame.source import Source
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data
from pdlogit.matrix.rows import Rows
from pdlogit.messages import listed
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.optimize.problem import Problem
from pdlogit.optimize.separation import Separation
from pdlogit.results.estimate import Estimate
from pdlogit.results.labels import Labels
from pdlogit.results.uncertainty import Uncertainty

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Result:
    model: Model
    estimate: Estimate
    uncertainty: Uncertainty
    nobs: float
    incomplete: int
    frame: ModelFrame | None = None  # A loaded fit has none.
    separation: Separation | None = None
    #: Figures from the rows, kept once computed. They are saved with the fit.
    memory: dict[str, Any] = field(default_factory=dict)

    @property
    def family(self) -> Family:
        return self.estimate.family

    @property
    def exponential(self) -> Exponential:
        """The family, for a caller that has made sure that each row has one mean."""
        assert isinstance(self.estimate.family, Exponential)
        return self.estimate.family

    @property
    def categorical(self) -> Categorical:
        """The family, for a caller that has made sure that the response has several outcomes."""
        assert isinstance(self.estimate.family, Categorical)
        return self.estimate.family

    @property
    def df_residual(self) -> float:
        return self.nobs - self.estimate.rank

    @cached_property
    def covariance(self) -> Covariance:
        """Of the reported coefficients. Rows of those that are not finite mean nothing."""
        return self.estimate.reported_covariance(self.uncertainty.covariance)

    @cached_property
    def std_errors(self) -> Array:
        errors = self.uncertainty.std_errors(
            lambda v: self.estimate.reported_covariance(v).variances()
        )
        return np.where(np.isfinite(self.estimate.reported), errors, np.nan)

    @property
    def cautions(self) -> list[str]:
        """Why some errors are NaN, and why the others may mislead."""
        uncertainty = self.uncertainty
        if uncertainty.unsupported is None:
            return [*uncertainty.doubts]
        lost = np.isnan(self.std_errors) & np.isfinite(self.estimate.reported)
        if not lost.any():
            return [*uncertainty.doubts]
        unit, remedy = "row", "Pool levels that have one row."
        if uncertainty.clusters is not None:
            unit = "cluster"
            remedy = "Pool such levels, or absorb them with | if they are controls."
        names = listed(np.array(self.labels.names, object)[lost])
        reason = (
            f"The estimate of {names} rests on a single {unit}, which leaves a robust error "
            f"nothing to measure, so the error is NaN. {remedy}"
        )
        return [reason, *uncertainty.doubts]

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.model, self.family)

    def cache(self, **values: Any) -> None:
        """Fill in cached properties whose values are at hand."""
        vars(self).update(values)

    def without_rows(self) -> Result:
        """What a function over the parts may carry with it."""
        return replace(self, frame=None, separation=None)

    def model_frame(self, purpose: str) -> ModelFrame:
        if self.frame is None:
            raise GlmError(
                f"{purpose} needs the fitted rows, which a saved fit does not hold. "
                "Pass data= where the call takes it, or fit the model again."
            )
        return self.frame

    def problem(self, purpose: str) -> Problem:
        return Problem(self.estimate.likelihood, self.model_frame(purpose).data)

    def source(self, given: Source | None, purpose: str) -> Source:
        return self.model_frame(purpose).source if given is None else given

    def observed(self, given: Source | None, unseen: str, purpose: str) -> Data:
        """Rows with a response to judge the fit by: those that were fitted, or new ones."""
        if given is None:
            return self.model_frame(purpose).data
        read = partial(self.model.rows, purpose="evaluate", unseen=unseen)
        return Data(given.parts(self.observed_columns(given)).map(read), 0)

    def observed_columns(self, source: Source) -> list[Any]:
        """New rows may come without weights, and then count once each."""
        names, weights = self.model.recipe.columns("evaluate"), self.model.options.weights
        return [name for name in names if name in source.names or name != weights]


def remembered(function: Callable[[T], R]) -> Callable[[T], R]:
    """Keep the value in its argument's `memory`."""

    @wraps(function)
    def recall(result: Any) -> R:
        if function.__name__ not in result.memory:
            result.memory[function.__name__] = function(result)
        value: R = result.memory[function.__name__]
        return value

    return recall


def rows_at_hand(frame: ModelFrame, columns: Columns) -> Rows | None:
    """The fitted rows, if they are the frame's own one for one, and so need not be read again."""
    if not frame.data.parts.in_memory:
        return None
    rows = frame.data.parts.whole("")
    return rows if rows.size == columns.size and rows.index is None and rows.count is None else None
