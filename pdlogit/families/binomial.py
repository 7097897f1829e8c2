"""Events, and successes out of trials."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from pdlogit.arrays import Array
from pdlogit.families.exponential import TINY, Variance
from pdlogit.families.family import Coding, Evaluation, Family, TestOfFit
from pdlogit.families.links import Link
from pdlogit.families.mixable import Mixable


@dataclass(frozen=True)
class Binomial(Mixable):
    proportions: bool = False  # Whether a response may lie between 0 and 1.

    name, links = "binomial", ("logit", "probit", "cloglog", "log", "identity")
    response, mean_range, canonical_link = "binary", (0, 1), "logit"
    is_discrete_choice = True
    options = ("event",)
    firth_links: ClassVar[tuple[str, ...]] = ("logit",)
    random_links: ClassVar[tuple[str, ...]] = ("logit", "probit", "cloglog")
    ratios: ClassVar = {"logit": "Odds ratio", "log": "Risk ratio", "cloglog": "Hazard ratio"}

    @classmethod
    def of(cls, link: Link, response: Coding, **options: Any) -> Family:
        return cls(link, proportions=response.kind == "shares")

    @property
    def tests_of_fit(self) -> tuple[TestOfFit, ...]:
        if self.estimates_dispersion:
            return ()
        return ("Pearson", "deviance") if self.proportions else ("Hosmer-Lemeshow",)

    def variance(self, mu: Array) -> Variance:
        return Variance(mu * (1 - mu), 1 - 2 * mu)

    def loss(self, y: Array, mu: Array) -> Array:
        return np.asarray(special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu))

    def evaluate(self, y: Array, eta: Array, curvature: bool) -> Evaluation:
        """From the linear predictor, so that the tails are exact."""
        y = self.smoothed(y).astype(np.float64, copy=False)
        loss, score, weight = (self._logit if self.is_canonical else self._any)(y, eta, curvature)
        if self.proportions or self.smoothing:
            loss += y * np.log(y + TINY) + (1 - y) * np.log(1 - y + TINY)
        return Evaluation(loss, score, weight)

    def score(self, y: Array, eta: Array) -> Array:
        if not self.is_canonical:
            return super().score(y, eta)
        (slope,) = _logit_derivatives(y, eta, 1)
        return np.asarray(np.negative(slope, slope))

    def _logit(self, y: Array, eta: Array, curvature: bool) -> Evaluation:
        # In place: on a large block, fresh memory costs as much as the arithmetic.
        small = np.copysign(eta, -1.0)
        np.exp(small, small)
        total = small + 1
        loss = _log1p(small, total)
        small /= total  # The smaller of the two probabilities.
        weight = np.divide(small, total, total) if curvature else None
        miss = y - ~np.signbit(eta)
        score = np.add(np.copysign(small, eta, small), miss, small)
        loss -= np.multiply(miss, eta, miss)
        return Evaluation(loss, score, weight)

    def _any(self, y: Array, eta: Array, curvature: bool) -> Evaluation:
        """The loss is -y log p - (1 - y) log q, and the score y up - (1 - y) down."""
        assert self.link.tails is not None
        log_p, log_q, up, down = self.link.tails(eta)
        others = 1 - y
        loss = self.in_range(-(y * log_p + others * log_q), eta)
        gain, cost = y * up, others * down
        if not curvature:
            return Evaluation(loss, gain - cost, None)
        second = self.link.derivative_ratio(eta, eta)  # With tails, it does not read the mean.
        return Evaluation(
            loss, gain - cost, np.maximum(gain * (up - second) + cost * (down + second), 0)
        )

    def information(self, y: Array, eta: Array) -> Array:
        assert self.link.tails is not None
        tails = self.link.tails(eta)
        return np.asarray(tails.up * tails.down)

    def row_loss(self, y: Array, eta: Array) -> Array:
        """Quadrature asks this at every node, so the logit's is in as few passes as can be."""
        if not self.is_canonical or self.proportions or not eta.max() < 700:  # exp overflows.
            return super().row_loss(y, eta)
        odds = np.exp(eta)
        loss = np.log(np.add(odds, 1, odds), odds)  # It feeds sums, so the tail may round.
        loss -= y * eta
        return loss

    def derivatives(self, y: Array, eta: Array, order: int) -> list[Array]:
        if self.is_canonical:
            return _logit_derivatives(y, eta, order)
        assert self.link.tails is not None and self.link.ratio_derivatives is not None
        _, _, up, down = self.link.tails(eta)
        ratio = self.link.derivative_ratio(eta, eta)
        ratio_1, ratio_2 = self.link.ratio_derivatives(eta)

        def of_log(first: Array) -> list[Array]:
            """The derivative a of log p, like that of log(1 - p), has a' = a (ratio - a)."""
            second = first * (ratio - first)
            if order <= 2:
                return [first, second][:order]
            third = second * (ratio - 2 * first) + first * ratio_1
            fourth = third * (ratio - 2 * first) + 2 * second * (ratio_1 - second) + first * ratio_2
            return [first, second, third, fourth][:order]

        return [(y - 1) * miss - y * hit for hit, miss in zip(of_log(up), of_log(-down))]

    def latent_variance(self, mean: float) -> float:
        return self.link.latent_variance

    def saturated(self, y: Array, weight: Array, trials: Array | None, dispersion: float) -> Array:
        if not self.proportions:
            return np.zeros(len(y))
        trials = weight if trials is None else trials
        hits = np.round(trials * y)
        ways = -np.log1p(trials) - special.betaln(hits + 1, trials - hits + 1)
        return np.asarray(weight * (ways / trials - special.entr(y) - special.entr(1 - y)))

    def draw(
        self, rng: np.random.Generator, mean: Array, weight: Array, dispersion: float
    ) -> Array:
        if not self.proportions:
            return np.asarray(rng.random(mean.shape) < mean)
        return np.asarray(rng.binomial(np.round(weight).astype(np.int64), mean) / weight)


class QuasiBinomial(Binomial):
    name = "quasibinomial"
    estimates_dispersion, has_likelihood = True, False
    firth_links = random_links = ()


def _log1p(x: Array, total: Array) -> Array:
    """log(1 + x), for x from 0 to 1, as log(total) and what the rounding of total = 1 + x lost.

    Without AVX-512, NumPy's own takes twice as long.
    """
    lost = total - 1
    np.subtract(x, lost, lost)
    return np.asarray(np.add(np.log(total), lost, lost))


def _logit_derivatives(y: Array, eta: Array, order: int) -> list[Array]:
    """p - y, w = p (1 - p), w (1 - 2 p) and w (1 - 6 w). They feed sums, so tails may round."""
    p = np.negative(eta)
    np.exp(p, p)  # Several times as quick as expit.
    p += 1
    np.reciprocal(p, p)
    found = [p - y]
    if order > 1:
        q = 1 - p
        weight = p * q
        found.append(weight)
    if order > 2:
        found.append(np.multiply(np.subtract(q, p, q), weight, q))
    if order > 3:
        found.append(weight * (1 - 6 * weight))
    return found
