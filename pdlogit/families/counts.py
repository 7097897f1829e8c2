"""Counts: the Poisson, and two ways to let them vary more."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from pdlogit.arrays import Array
from pdlogit.families.exponential import TINY, Exponential
from pdlogit.families.family import TestOfFit


class Poisson(Exponential):
    name, links, canonical_link = "poisson", ("log", "identity", "sqrt"), "log"
    mean_range, needs_whole_numbers = (0, np.inf), True
    firth_links: ClassVar[tuple[str, ...]] = ("log",)
    ratios: ClassVar = {"log": "Rate ratio"}

    @property
    def tests_of_fit(self) -> tuple[TestOfFit, ...]:
        return () if self.estimates_dispersion else ("Pearson", "deviance")

    def variance(self, mu: Array) -> tuple[Any, Any]:
        return mu, 1.0

    def loss(self, y: Array, mu: Array) -> Array:
        # In this form rounding in the mean cancels, which matters when counts are large.
        gap = y - mu
        ratio = np.maximum(gap / (mu + TINY), -1 + 1e-16)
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
    firth_links = ()


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """At an infinite theta it is the Poisson."""

    theta: float = np.inf

    name, further_parameters, estimates_theta, firth_links = "negative_binomial", 1, True, ()

    @property
    def parameters(self) -> dict[str, float]:
        return {"theta": self.theta}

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
        ratio = np.maximum(gap / (mu + TINY) * (theta / (theta + y)), -1 + 1e-16)
        return np.asarray(y * np.log1p(ratio) + theta * np.log1p(-gap / (theta + y)))

    def _log_density_at_mean(self, y: Array) -> Array:
        if (theta := self.theta) == np.inf:
            return super()._log_density_at_mean(y)
        ways = -np.log(theta + y) - special.betaln(theta, y + 1)
        return np.asarray(ways - theta * np.log1p(y / theta) + special.xlogy(y, y / (theta + y)))

    def draw(self, rng: np.random.Generator, mean: Array, weight: Any, dispersion: float) -> Array:
        rate = mean if self.theta == np.inf else rng.gamma(self.theta, mean / self.theta)
        return np.asarray(rng.poisson(rate))


def by_value(function: Any, counts: Array) -> Array:
    """A costly function of counts, from a table when they are few and small."""
    most = int(counts.max(initial=0))
    if most >= len(counts):
        return np.asarray(function(counts.astype(np.float64)))
    return np.asarray(function(np.arange(most + 1.0))[..., counts.astype(np.intp)])
