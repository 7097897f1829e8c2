"""The families with one linear predictor. A new one states its variance, loss and density."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.families.family import Evaluation, Family, ResponseKind

TINY = 1e-300  # Keeps a logarithm or a quotient finite at a mean of zero.
_FAR = 100.0  # No link may tell a predictor of this size from an infinite one.


class Variance(NamedTuple):
    """The variance function at some means. A constant may be a float."""

    value: Any
    derivative: Any


@dataclass(frozen=True)
class Exponential(Family):
    #: Keeps responses this far inside the edges that the mean can reach: a barrier against them.
    smoothing: float = 0.0

    response: ClassVar[ResponseKind] = "number"
    mean_range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    canonical_link: ClassVar[str | None] = None

    @abstractmethod
    def variance(self, mu: Array) -> Variance:
        """For a dispersion of 1."""

    @abstractmethod
    def loss(self, y: Array, mu: Array) -> Array:
        """Half the unit deviance."""

    def saturated(self, y: Array, weight: Array, trials: Array | None, dispersion: float) -> Array:
        """By row, the log-likelihood at mean y, given the `likelihood_dispersion`."""
        return np.full(len(y), np.nan)  # Unless it `has_likelihood`.

    def likelihood_dispersion(self, deviance: float, nobs: float, total_weight: float) -> float:
        return 1.0

    def evaluate(self, y: Array, eta: Array, curvature: bool) -> Evaluation:
        """With the variance V(mu), and primes on mu for derivatives in eta,

        score = (y - mu) mu' / V,    weight = mu'^2 / V - score (mu'' / mu' - mu' (dV / dmu) / V).
        """
        y, mu = self.smoothed(y), self.link.mean(eta)
        loss, residual = self.in_range(self.loss(y, mu), eta), y - mu
        if self.is_canonical and self.link.rises:  # Its slope is then the variance.
            return Evaluation(loss, residual, self.link.derivative(eta, mu) if curvature else None)
        slope, (variance, growth) = self.link.derivative(eta, mu), self.variance(mu)
        ratio = slope / variance
        score = residual * ratio
        if not curvature:
            return Evaluation(loss, score, None)
        return Evaluation(
            loss,
            score,
            slope * ratio - score * (self.link.derivative_ratio(eta, mu) - ratio * growth),
        )

    def score(self, y: Array, eta: Array) -> Array:
        if self.is_canonical and not self.is_bounded:
            mean = self.link.mean(eta)
            return np.asarray(y - mean if mean is eta else np.subtract(y, mean, mean))
        return super().score(y, eta)

    def information(self, y: Array, eta: Array) -> Array:
        """Fisher's, mu'^2 / V: the expected value of the weight."""
        mu = self.link.mean(eta)
        slope = self.link.derivative(eta, mu)
        return np.asarray(slope / self.variance(mu).value * slope)

    @property
    def is_canonical(self) -> bool:
        return self.link.name == self.canonical_link

    def mean(self, eta: Array) -> Array:
        return np.asarray(self.link.mean(eta))

    def mean_jacobian(self, eta: Array) -> Array:
        return np.asarray(self.link.derivative(eta, self.link.mean(eta)))[None]

    def moments(self, y: Array, w: Array | None) -> Array:
        """The sums of w, w y and w y^2."""
        y = y.astype(np.float64, copy=False)
        if w is None:
            return np.array([len(y), y.sum(), np.dot(y, y)])
        return np.array([w.sum(), y @ w, (y * y) @ w])

    def null_eta(self, moments: Array, safe: bool = False) -> Any:
        mean = moments[1] / moments[0]
        if safe:
            low, high = self.link.limits or self.mean_range
            high = min(high, self.mean_range[1])
            if not low < mean < high:
                mean = 0.5 if high == 1 else (moments[2] / moments[0]) ** 0.5 or 1.0
        return self.link.forward(mean)

    def unit(self, moments: Array) -> float:
        if self.link.limits is not None:
            return 1.0
        return float(self.link.forward((moments[2] / moments[0]) ** 0.5 or 1.0))

    @cached_property
    def eta_range(self) -> tuple[float, float]:
        if self.mean_range[0] == -np.inf:
            return self.mean_range
        low, high = sorted(float(self.link.forward(mean)) for mean in self.mean_range)
        return low, high

    @property
    def has_boundary(self) -> bool:
        return self.reaches_edges and self.is_bounded

    def in_range(self, loss: Array, eta: Array) -> Array:
        if not self.is_bounded:
            return loss
        return np.where((eta < self.eta_range[0]) | (eta > self.eta_range[1]), np.inf, loss)

    def smoothed(self, y: Array) -> Array:
        if not self.smoothing:
            return y
        (low, high), reached = self.mean_range, np.isfinite(self.eta_range)
        return np.clip(y, low + self.smoothing * reached[0], high - self.smoothing * reached[1])

    @property
    def can_separate(self) -> bool:
        return self.link.limits is not None and self.reaches_edges

    def has_margin(self, y: Array) -> Array:
        low, high = self.link.limits or self.mean_range
        return np.stack([y > low, y < high])

    def margins(self, y: Array, drift: Array) -> Array:
        return np.stack([drift, -drift], axis=-2)

    def ties(self, y: Array, tied: Array) -> Array:
        return np.asarray(tied.any(axis=0), dtype=np.float64)

    def finite(self, eta: Array) -> Array:
        return np.where(np.isinf(eta), np.copysign(_FAR, eta), eta)
