"""The families with one linear predictor. A new one states its variance, loss and density."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import special

from pdlogit.arrays import Array
from pdlogit.families.family import Family, ResponseKind

_TINY = 1e-300
_FAR = 100.0  # No link can tell a predictor of this size from an infinite one.


@dataclass(frozen=True)
class Exponential(Family):
    #: Keeps responses this far inside the edges that the mean can reach: a barrier against them.
    smoothing: float = 0.0

    response: ClassVar[ResponseKind] = "number"
    mean_range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    reaches_edges: ClassVar[bool] = True  # Whether a response may lie on an end of that range.
    needs_whole_numbers: ClassVar[bool] = False
    canonical_link: ClassVar[str | None] = None

    @abstractmethod
    def variance(self, mu: Array) -> tuple[Any, Any]:
        """The variance function and its derivative."""

    @abstractmethod
    def loss(self, y: Array, mu: Array) -> Array:
        """Half the unit deviance."""

    @abstractmethod
    def saturated(self, y: Array, weight: Array, trials: Any, deviance: float, sizes: Any) -> Array:
        """By row, the log-likelihood at mean y. `sizes` are the totals of counts and of weights."""

    def likelihood_dispersion(self, deviance: float, sizes: Any) -> float:
        return 1.0

    def evaluate(self, y: Array, eta: Array, curvature: bool) -> tuple[Array, Array, Any]:
        y, mu = self.smoothed(y), self.link.mean(eta)
        loss, residual = self.in_range(self.loss(y, mu), eta), y - mu
        if self.is_canonical and self.link.name != "inverse":  # Its slope is minus the variance.
            return loss, residual, self.link.derivative(eta, mu) if curvature else None
        slope, (variance, growth) = self.link.derivative(eta, mu), self.variance(mu)
        ratio = slope / variance
        score = residual * ratio
        if not curvature:
            return loss, score, None
        return (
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
        mu = self.link.mean(eta)
        slope = self.link.derivative(eta, mu)
        return np.asarray(slope / self.variance(mu)[0] * slope)

    @property
    def is_canonical(self) -> bool:
        return self.link.name == self.canonical_link

    def mean(self, eta: Array) -> Array:
        return np.asarray(self.link.mean(eta))

    def mean_jacobian(self, eta: Array) -> Array:
        return np.asarray(self.link.derivative(eta, self.link.mean(eta)))[None]

    def moments(self, y: Array, w: Array | None) -> Array:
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

    @cached_property
    def is_bounded(self) -> bool:
        return self.eta_range != (-np.inf, np.inf)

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


class Gaussian(Exponential):
    name, links, canonical_link = "gaussian", ("identity", "log", "logit"), "identity"
    estimates_dispersion, further_parameters, is_convex = True, 1, False

    @property
    def is_quadratic(self) -> bool:
        return self.is_canonical

    def variance(self, mu: Array) -> tuple[Any, Any]:
        return 1.0, 0.0

    def loss(self, y: Array, mu: Array) -> Array:
        return np.asarray(0.5 * (y - mu) ** 2)

    def likelihood_dispersion(self, deviance: float, sizes: Any) -> float:
        return float(deviance / sizes[0])

    def saturated(self, y: Array, weight: Array, trials: Any, deviance: float, sizes: Any) -> Array:
        return -0.5 * np.log(2 * np.pi * self.likelihood_dispersion(deviance, sizes) / weight)

    def draw(self, rng: np.random.Generator, mean: Array, weight: Any, dispersion: float) -> Array:
        return np.asarray(rng.normal(mean, np.sqrt(dispersion / weight)))


@dataclass(frozen=True)
class Binomial(Exponential):
    proportions: bool = False  # Whether a response may lie between 0 and 1.

    name, links = "binomial", ("logit", "probit", "cloglog", "log", "identity")
    response, mean_range, canonical_link = "binary", (0, 1), "logit"
    needs_whole_numbers = is_discrete_choice = True

    def variance(self, mu: Array) -> tuple[Any, Any]:
        return mu * (1 - mu), 1 - 2 * mu

    def loss(self, y: Array, mu: Array) -> Array:
        return np.asarray(special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu))

    def evaluate(self, y: Array, eta: Array, curvature: bool) -> tuple[Array, Array, Any]:
        """From the linear predictor, so that the tails are exact."""
        y = self.smoothed(y).astype(np.float64, copy=False)
        loss, score, weight = (self._logit if self.is_canonical else self._any)(y, eta, curvature)
        if self.proportions or self.smoothing:
            loss += y * np.log(y + _TINY) + (1 - y) * np.log(1 - y + _TINY)
        return loss, score, weight

    def _logit(self, y: Array, eta: Array, curvature: bool) -> tuple[Array, Array, Any]:
        # In place: on a large block, fresh memory costs as much as the arithmetic.
        small = np.copysign(eta, -1.0)
        np.exp(small, small)
        loss, total = np.log1p(small), small + 1
        small /= total  # The smaller of the two probabilities.
        weight = np.divide(small, total, total) if curvature else None
        miss = y - ~np.signbit(eta)
        score = np.add(np.copysign(small, eta, small), miss, small)
        loss -= np.multiply(miss, eta, miss)
        return loss, score, weight

    def _any(self, y: Array, eta: Array, curvature: bool) -> tuple[Array, Array, Any]:
        assert self.link.tails is not None
        log_p, log_q, up, down = self.link.tails(eta)
        others = 1 - y
        loss = self.in_range(-(y * log_p + others * log_q), eta)
        gain, cost = y * up, others * down
        if not curvature:
            return loss, gain - cost, None
        second = self.link.derivative_ratio(eta, eta)  # Only the logit's needs the mean.
        return loss, gain - cost, np.maximum(gain * (up - second) + cost * (down + second), 0)

    def information(self, y: Array, eta: Array) -> Array:
        assert self.link.tails is not None
        _, _, up, down = self.link.tails(eta)
        return np.asarray(up * down)

    def saturated(self, y: Array, weight: Array, trials: Any, deviance: float, sizes: Any) -> Array:
        if not self.proportions:
            return np.zeros(len(y))
        trials = weight if trials is None else trials
        hits = np.round(trials * y)
        ways = -np.log1p(trials) - special.betaln(hits + 1, trials - hits + 1)
        return np.asarray(weight * (ways / trials - special.entr(y) - special.entr(1 - y)))

    def draw(self, rng: np.random.Generator, mean: Array, weight: Any, dispersion: float) -> Array:
        if not self.proportions:
            return np.asarray(rng.random(mean.shape) < mean)
        return np.asarray(rng.binomial(np.round(weight).astype(np.int64), mean) / weight)


class QuasiBinomial(Binomial):
    name = "quasibinomial"
    estimates_dispersion, has_likelihood, needs_whole_numbers = True, False, False


class Poisson(Exponential):
    name, links, canonical_link = "poisson", ("log", "identity", "sqrt"), "log"
    mean_range, needs_whole_numbers = (0, np.inf), True

    def variance(self, mu: Array) -> tuple[Any, Any]:
        return mu, 1.0

    def loss(self, y: Array, mu: Array) -> Array:
        # In this form rounding in the mean cancels, which matters when counts are large.
        gap = y - mu
        ratio = np.maximum(gap / (mu + _TINY), -1 + 1e-16)
        loss = np.log1p(ratio, out=ratio)
        loss *= y
        loss -= gap
        return np.asarray(loss)

    def saturated(self, y: Array, weight: Array, trials: Any, deviance: float, sizes: Any) -> Array:
        return np.asarray(weight * by_value(self._log_density_at_mean, y))

    def _log_density_at_mean(self, y: Array) -> Array:
        return np.asarray(special.xlogy(y, y) - y - special.gammaln(y + 1))

    def draw(self, rng: np.random.Generator, mean: Array, weight: Any, dispersion: float) -> Array:
        return np.asarray(rng.poisson(mean))


class QuasiPoisson(Poisson):
    name = "quasipoisson"
    estimates_dispersion, has_likelihood, needs_whole_numbers = True, False, False


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """At an infinite theta it is the Poisson."""

    theta: Any = None  # None until it has been estimated.

    name, further_parameters = "negative_binomial", 1

    @property
    def is_canonical(self) -> bool:
        return self.theta == np.inf and self.link.name == "log"

    def variance(self, mu: Array) -> tuple[Any, Any]:
        excess = mu / self.theta
        return mu * (1 + excess), 1 + 2 * excess

    def loss(self, y: Array, mu: Array) -> Array:
        if self.theta == np.inf:
            return super().loss(y, mu)
        theta, gap = self.theta, y - mu
        ratio = np.maximum(gap / (mu + _TINY) * (theta / (theta + y)), -1 + 1e-16)
        return np.asarray(y * np.log1p(ratio) + theta * np.log1p(-gap / (theta + y)))

    def _log_density_at_mean(self, y: Array) -> Array:
        if (theta := self.theta) == np.inf:
            return super()._log_density_at_mean(y)
        ways = -np.log(theta + y) - special.betaln(theta, y + 1)
        return np.asarray(ways - theta * np.log1p(y / theta) + special.xlogy(y, y / (theta + y)))

    def draw(self, rng: np.random.Generator, mean: Array, weight: Any, dispersion: float) -> Array:
        rate = mean if self.theta == np.inf else rng.gamma(self.theta, mean / self.theta)
        return np.asarray(rng.poisson(rate))


class Gamma(Exponential):
    name, links, canonical_link = "gamma", ("inverse", "log", "identity"), "inverse"
    mean_range, reaches_edges = (0, np.inf), False
    estimates_dispersion, further_parameters = True, 1

    def variance(self, mu: Array) -> tuple[Any, Any]:
        return mu * mu, 2 * mu

    def evaluate(self, y: Array, eta: Array, curvature: bool) -> tuple[Array, Array, Any]:
        if self.link.name != "log":
            return super().evaluate(y, eta, curvature)
        # The loss grows only as eta does, so a maximum may put an outlier's mean past any float.
        log_ratio = np.log(y, dtype=np.float64) - eta
        score = np.expm1(log_ratio)
        return score - log_ratio, score, score + 1 if curvature else None

    def information(self, y: Array, eta: Array) -> Array:
        return np.ones(eta.shape) if self.link.name == "log" else super().information(y, eta)

    def loss(self, y: Array, mu: Array) -> Array:
        ratio = y / mu
        return np.asarray(ratio - 1 - np.log(ratio))

    def likelihood_dispersion(self, deviance: float, sizes: Any) -> float:
        return float(deviance / sizes[1])

    def saturated(self, y: Array, weight: Array, trials: Any, deviance: float, sizes: Any) -> Array:
        shape = np.divide(1, self.likelihood_dispersion(deviance, sizes))
        constant = shape * np.log(shape) - shape - special.gammaln(shape)
        return np.asarray(weight * (constant - np.log(y, dtype=np.float64)))

    def draw(self, rng: np.random.Generator, mean: Array, weight: Any, dispersion: float) -> Array:
        return np.asarray(rng.gamma(weight / dispersion, mean * dispersion / weight))


def by_value(function: Any, counts: Array) -> Array:
    """A costly function of counts, from a table when they are few and small."""
    most = int(counts.max(initial=0))
    if most >= len(counts):
        return np.asarray(function(counts.astype(np.float64)))
    return np.asarray(function(np.arange(most + 1.0))[..., counts.astype(np.intp)])
