"""Measurements and positive amounts."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from scipy import special

from pdlogit.arrays import Array
from pdlogit.families.exponential import Exponential, Variance
from pdlogit.families.family import Evaluation


class Gaussian(Exponential):
    name, links, canonical_link = "gaussian", ("identity", "log", "logit"), "identity"
    estimates_dispersion, further_parameters, is_convex = True, 1, False
    is_least_squares, options = True, ("event",)
    ratios: ClassVar = {"log": "Ratio of means", "logit": "Odds ratio"}

    def figures(self, explained: float, dispersion: float, adjustment: float) -> dict[str, float]:
        return {
            "r_squared": explained,
            "adj_r_squared": 1 - (1 - explained) * adjustment,
            "sigma": float(np.sqrt(dispersion)),
        }

    @property
    def is_quadratic(self) -> bool:
        return self.is_canonical

    def variance(self, mu: Array) -> Variance:
        return Variance(1.0, 0.0)

    def loss(self, y: Array, mu: Array) -> Array:
        return np.asarray(0.5 * (y - mu) ** 2)

    def likelihood_dispersion(self, deviance: float, nobs: float, total_weight: float) -> float:
        return float(deviance / nobs)

    def saturated(self, y: Array, weight: Array, trials: Array | None, dispersion: float) -> Array:
        return -0.5 * np.log(2 * np.pi * dispersion / weight)

    def draw(
        self, rng: np.random.Generator, mean: Array, weight: Array, dispersion: float
    ) -> Array:
        return np.asarray(rng.normal(mean, np.sqrt(dispersion / weight)))


class Gamma(Exponential):
    name, links, canonical_link = "gamma", ("inverse", "log", "identity"), "inverse"
    mean_range, reaches_edges = (0, np.inf), False
    estimates_dispersion, further_parameters = True, 1
    ratios: ClassVar = {"log": "Ratio of means"}

    def variance(self, mu: Array) -> Variance:
        return Variance(mu * mu, 2 * mu)

    def evaluate(self, y: Array, eta: Array, curvature: bool) -> Evaluation:
        if self.link.name != "log":
            return super().evaluate(y, eta, curvature)
        # The loss grows only as eta does, so a maximum may put an outlier's mean past any float.
        log_ratio = np.log(y, dtype=np.float64) - eta
        score = np.expm1(log_ratio)
        return Evaluation(score - log_ratio, score, score + 1 if curvature else None)

    def information(self, y: Array, eta: Array) -> Array:
        return np.ones(eta.shape) if self.link.name == "log" else super().information(y, eta)

    def loss(self, y: Array, mu: Array) -> Array:
        ratio = y / mu
        return np.asarray(ratio - 1 - np.log(ratio))

    def likelihood_dispersion(self, deviance: float, nobs: float, total_weight: float) -> float:
        return float(deviance / total_weight)

    def saturated(self, y: Array, weight: Array, trials: Array | None, dispersion: float) -> Array:
        shape = np.divide(1, dispersion)
        constant = shape * np.log(shape) - shape - special.gammaln(shape)
        return np.asarray(weight * (constant - np.log(y, dtype=np.float64)))

    def draw(
        self, rng: np.random.Generator, mean: Array, weight: Array, dispersion: float
    ) -> Array:
        return np.asarray(rng.gamma(weight / dispersion, mean * dispersion / weight))
