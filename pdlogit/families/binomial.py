"""Events, and successes out of trials."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from pdlogit.arrays import Array
from pdlogit.families.exponential import TINY, Exponential
from pdlogit.families.family import Coding, Family, TestOfFit
from pdlogit.families.links import Link


@dataclass(frozen=True)
class Binomial(Exponential):
    proportions: bool = False  # Whether a response may lie between 0 and 1.

    name, links = "binomial", ("logit", "probit", "cloglog", "log", "identity")
    response, mean_range, canonical_link = "binary", (0, 1), "logit"
    needs_whole_numbers = is_discrete_choice = True
    options = ("event",)
    firth_links: ClassVar[tuple[str, ...]] = ("logit",)
    ratios: ClassVar = {"logit": "Odds ratio", "log": "Risk ratio", "cloglog": "Hazard ratio"}

    @classmethod
    def of(cls, link: Link, response: Coding, **options: Any) -> Family:
        return cls(link, proportions=response.kind == "shares")

    @property
    def tests_of_fit(self) -> tuple[TestOfFit, ...]:
        if self.estimates_dispersion:
            return ()
        return ("Pearson", "deviance") if self.proportions else ("Hosmer-Lemeshow",)

    def variance(self, mu: Array) -> tuple[Any, Any]:
        return mu * (1 - mu), 1 - 2 * mu

    def loss(self, y: Array, mu: Array) -> Array:
        return np.asarray(special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu))

    def evaluate(self, y: Array, eta: Array, curvature: bool) -> tuple[Array, Array, Any]:
        """From the linear predictor, so that the tails are exact."""
        y = self.smoothed(y).astype(np.float64, copy=False)
        loss, score, weight = (self._logit if self.is_canonical else self._any)(y, eta, curvature)
        if self.proportions or self.smoothing:
            loss += y * np.log(y + TINY) + (1 - y) * np.log(1 - y + TINY)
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
    firth_links = ()
