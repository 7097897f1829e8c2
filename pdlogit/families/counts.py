"""Counts: the Poisson, and two ways to let them vary more."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from pdlogit.arrays import Array
from pdlogit.families.exponential import TINY, Variance
from pdlogit.families.family import Family, TestOfFit
from pdlogit.families.mixable import Mixable

_ABOVE_MINUS_ONE = -1 + 1e-16  # Keeps log1p finite for a count of zero, which then cancels it.


class Poisson(Mixable):
    name, links, canonical_link = "poisson", ("log", "identity", "sqrt"), "log"
    mean_range = (0, np.inf)
    firth_links: ClassVar[tuple[str, ...]] = ("log",)
    random_links: ClassVar[tuple[str, ...]] = ("log",)
    ratios: ClassVar = {"log": "Rate ratio"}

    @property
    def tests_of_fit(self) -> tuple[TestOfFit, ...]:
        return () if self.estimates_dispersion else ("Pearson", "deviance")

    def variance(self, mu: Array) -> Variance:
        return Variance(mu, 1.0)

    def loss(self, y: Array, mu: Array) -> Array:
        # In this form rounding in the mean cancels, which matters when counts are large.
        gap = y - mu
        ratio = np.maximum(gap / (mu + TINY), _ABOVE_MINUS_ONE)
        loss = np.log1p(ratio, out=ratio)
        loss *= y
        loss -= gap
        return np.asarray(loss)

    def derivatives(self, y: Array, eta: Array, order: int) -> list[Array]:
        mu = np.exp(eta)
        return [mu - y, *(mu.copy() for _ in range(order - 1))]

    def latent_variance(self, mean: float) -> float:
        """That of a lognormal with the same mean and variance."""
        return float(np.log1p(self.variance(np.asarray(mean)).value / mean**2))

    def saturated(self, y: Array, weight: Array, trials: Array | None, dispersion: float) -> Array:
        return np.asarray(weight * by_value(self.log_density_at_mean, y))

    def log_density_at_mean(self, y: Array) -> Array:
        """Of each count, were it its own mean. Less the `loss`, it is that at any mean."""
        return np.asarray(special.xlogy(y, y) - y - special.gammaln(y + 1))

    def draw(
        self, rng: np.random.Generator, mean: Array, weight: Array, dispersion: float
    ) -> Array:
        return np.asarray(rng.poisson(mean))


class QuasiPoisson(Poisson):
    name = "quasipoisson"
    estimates_dispersion, has_likelihood = True, False
    firth_links = random_links = ()


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """At an infinite theta it is the Poisson."""

    theta: float = np.inf

    name, further_parameters, estimates_theta, firth_links = "negative_binomial", 1, True, ()
    needs_whole_numbers = True

    @property
    def parameters(self) -> dict[str, float]:
        return {"theta": self.theta}

    def nests(self, other: Family) -> bool:
        return super().nests(other) or Poisson(self.link).nests(other)

    @property
    def is_canonical(self) -> bool:
        return self.theta == np.inf and self.link.name == "log"

    def variance(self, mu: Array) -> Variance:
        excess = mu / self.theta
        return Variance(mu * (1 + excess), 1 + 2 * excess)

    def loss(self, y: Array, mu: Array) -> Array:
        if self.theta == np.inf:
            return super().loss(y, mu)
        theta, gap = self.theta, y - mu
        ratio = np.maximum(gap / (mu + TINY) * (theta / (theta + y)), _ABOVE_MINUS_ONE)
        return np.asarray(y * np.log1p(ratio) + theta * np.log1p(-gap / (theta + y)))

    def derivatives(self, y: Array, eta: Array, order: int) -> list[Array]:
        mu = np.exp(eta)
        q = 1 / (1 + mu / self.theta)
        weight = (1 + y / self.theta) * (mu * q) * q
        found = [(mu - y) * q, weight]
        if order > 2:
            found += [weight * (2 * q - 1), weight * (1 - 6 * q * (1 - q))]
        return found[:order]

    def excess_derivatives(self, y: Array, eta: Array) -> list[Array]:
        """How minus log density, and its first two derivatives in eta, change with 1 / theta."""
        theta, mu = self.theta, np.exp(eta)
        gammas = by_value(lambda k: special.digamma(theta + k) - special.digamma(theta), y)
        direct = (gammas - np.log1p(mu / theta) + (mu - y) / (theta + mu)) * theta * theta
        # Near the Poisson that cancels, and three terms of the series in 1 / theta serve.
        pairs, square = y * (y - 1) / 2, mu * mu
        linear = pairs * (2 * y - 1) / 3 + square * (2 * mu / 3 - y)
        quadratic = square * mu * (y - 0.75 * mu) - pairs * pairs
        series = (y - (y - mu) ** 2) / 2 + (linear + quadratic / theta) / theta
        q = 1 / (1 + mu / theta)
        first, second = self.derivatives(y, eta, 2)
        of_loss = np.where(np.maximum(y, mu) < 1e-3 * theta, series, direct)
        return [of_loss, -mu * q * first, mu * q * (y * q - 2 * second)]

    def log_density_at_mean(self, y: Array) -> Array:
        if (theta := self.theta) == np.inf:
            return super().log_density_at_mean(y)
        ways = -np.log(theta + y) - special.betaln(theta, y + 1)
        return np.asarray(ways - theta * np.log1p(y / theta) + special.xlogy(y, y / (theta + y)))

    def draw(
        self, rng: np.random.Generator, mean: Array, weight: Array, dispersion: float
    ) -> Array:
        rate = mean if self.theta == np.inf else rng.gamma(self.theta, mean / self.theta)
        return np.asarray(rng.poisson(rate))


def by_value(function: Callable[[Array], Array], counts: Array) -> Array:
    """A costly function of counts, from a table when they are few and small."""
    most = round(float(counts.max(initial=0)))
    if most >= len(counts):
        return np.asarray(function(counts.astype(np.float64)))
    return np.asarray(function(np.arange(most + 1.0))[..., (counts + 0.5).astype(np.intp)])
