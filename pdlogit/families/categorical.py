"""The families for several outcomes. The response holds their codes, and the mean is by outcome."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from pdlogit.arrays import Array
from pdlogit.families.family import Coding, Evaluation, Family, TestOfFit
from pdlogit.families.links import Link
from pdlogit.matrix.design import Design
from pdlogit.matrix.outcomes import Cumulative, PerOutcome
from pdlogit.matrix.predictors import Predictor


@dataclass(frozen=True)
class Categorical(Family):
    outcomes: int = 2

    is_discrete_choice = True

    @classmethod
    def of(cls, link: Link, response: Coding, **options: Any) -> Family:
        return cls(link, len(response.labels))

    def indicators(self, y: Array) -> Array:
        return np.asarray(y == np.arange(self.outcomes)[:, None])

    def moments(self, y: Array, w: Array | None) -> Array:
        return np.bincount(y, w, self.outcomes).astype(np.float64)

    def shares(self, moments: Array, safe: bool) -> Array:
        if safe and not moments.all():
            moments = moments + moments[moments > 0].min() / 2
        return np.asarray(moments / moments.sum())

    def draw(
        self, rng: np.random.Generator, mean: Array, weight: Array, dispersion: float
    ) -> Array:
        below = np.cumsum(mean[:-1], axis=0)
        return np.asarray((rng.random(mean.shape[1:]) >= below).sum(axis=0))


def _at(values: Array, position: Array) -> Array:
    """For each row, the value at its own position along the axis before the last."""
    return values[..., position, np.arange(len(position))]


@dataclass(frozen=True)
class Multinomial(Categorical):
    baseline: int | None = 0  # Without one, every outcome has coefficients.

    name, links, response = "multinomial", ("logit",), "outcomes"
    options, takes_offset = ("baseline",), False
    ratios: ClassVar = {"logit": "Odds ratio"}

    @classmethod
    def of(cls, link: Link, response: Coding, baseline: Any = None, **options: Any) -> Family:
        return cls(
            link, len(response.labels), 0 if baseline is None else response.code_of(baseline)
        )

    def symmetric(self) -> Family:
        return replace(self, baseline=None)

    def compared_outcomes(self, labels: Sequence[Any]) -> list[Any]:
        return [label for code, label in enumerate(labels) if code != self.baseline]

    def predictor(self, design: Design) -> Predictor:
        return PerOutcome(design, self.outcomes, self.baseline)

    def evaluate(self, y: Array, eta: Array, curvature: bool) -> Evaluation:
        seen = self.indicators(y)
        eta = eta - eta.max(axis=0)
        others = np.exp(eta)
        own_eta, own = _at(eta, y), _at(others, y)
        others *= ~seen
        miss = others.sum(axis=0)  # Summed apart, so that a tiny miss is not lost beside 1.
        total = own + miss
        loss = np.log1p(own - 1 + miss) - own_eta
        others /= total
        score = seen * (miss / total) - others
        if not curvature:
            return Evaluation(loss, score, None)
        # The probabilities stand for the covariance of the indicators.
        return Evaluation(loss, score, others + seen * (own / total))

    def score(self, y: Array, eta: Array) -> Array:
        return np.asarray(self.indicators(y) - self.mean(eta))

    def _covariance(self, p: Array) -> Array:
        """The covariance of the indicators."""
        weight = p * -p[:, None]
        diagonal = np.arange(self.outcomes)
        weight[diagonal, diagonal] = 0
        weight[diagonal, diagonal] = -weight.sum(axis=0)
        return np.asarray(weight)

    def mean(self, eta: Array) -> Array:
        odds = np.exp(eta - eta.max(axis=0))
        return np.asarray(odds / odds.sum(axis=0))

    def mean_jacobian(self, eta: Array) -> Array:
        return self._covariance(self.mean(eta))

    def mean_curvature(self, eta: Array, direction: Array) -> Array:
        p = self.mean(eta)
        change = (p * (direction - (p * direction).sum(axis=-2, keepdims=True)))[..., None, :]
        product = change * p
        return np.asarray(
            change * np.eye(self.outcomes)[..., None] - product - product.swapaxes(-2, -3)
        )

    def null_eta(self, moments: Array, safe: bool = False) -> Any:
        return np.log(self.shares(moments, safe))

    def has_margin(self, y: Array) -> Array:
        return ~self.indicators(y)

    def margins(self, y: Array, drift: Array) -> Array:
        return np.asarray(_at(drift, y)[..., None, :] - drift)

    def ties(self, y: Array, tied: Array) -> Array:
        rivals = tied | self.indicators(y)
        return np.asarray(rivals / rivals.sum(axis=0))

    @property
    def moves(self) -> Array:
        down = -np.eye(self.outcomes)
        if self.baseline is None:
            return down
        return np.delete(down - down[:, [self.baseline]], self.baseline, axis=1)

    def resists(self, y: Array) -> Array:
        return self.indicators(y)

    def limit(self, eta: Array, drift: Array, tolerance: float) -> Array:
        return np.where(drift < drift.max(axis=0) - tolerance, -np.inf, eta)

    def is_moved(self, eta: Array, drift: Array, tolerance: float) -> Array:
        return super().is_moved(eta, drift - _at(drift, eta.argmax(axis=0)), tolerance)


class Ordinal(Categorical):
    name, links, response = "ordinal", ("logit", "probit", "cloglog"), "ordered"
    has_cutpoints = True
    #: Under cloglog a slope raises the outcome, so its exponential is the hazard's inverse.
    ratios: ClassVar = {"logit": "Odds ratio", "cloglog": "Inverse hazard ratio"}

    @property
    def tests_of_fit(self) -> tuple[TestOfFit, ...]:
        return ("Brant",) if self.link.name == "logit" else ()

    def predictor(self, design: Design) -> Predictor:
        return Cumulative(design, self.outcomes - 1)

    def _edge(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        """The log probabilities below and above a cut, its log density, and the density's bend."""
        assert self.link.tails is not None
        finite = np.clip(eta, -1e100, 1e100)
        log_p, log_q, up, down = self.link.tails(finite)
        log_density = np.where(finite < 0, log_p, log_q) + np.log(np.where(finite < 0, up, down))
        return log_p, log_q, log_density, self.link.derivative_ratio(finite, down)

    def evaluate(self, y: Array, eta: Array, curvature: bool) -> Evaluation:
        # Padding with the two infinite cuts lets every row have a cut on each side.
        size = eta.shape[1]
        low_at = y.astype(np.intp) * size + np.arange(size)
        high_at = low_at + size
        cuts = np.empty((self.outcomes + 1, size))
        cuts[0], cuts[1:-1], cuts[-1] = -np.inf, eta, np.inf
        low, high = cuts.take(low_at), cuts.take(high_at)
        below, above = self._edge(low), self._edge(high)
        # Subtract in the tail where the two probabilities are small.
        upper_tail = low > 0
        larger = np.where(upper_tail, below[1], above[0])
        smaller = np.where(upper_tail, above[1], below[0])
        log_p = larger + np.log1p(-np.exp(smaller - larger))
        fall, rise = np.exp(below[2] - log_p), np.exp(above[2] - log_p)
        score = np.zeros(cuts.size)
        score[low_at], score[high_at] = -fall, rise
        if not curvature:
            return Evaluation(-log_p, score.reshape(cuts.shape)[1:-1], None)
        weight = np.zeros((2, cuts.size))
        weight[0][low_at] = fall * (fall + below[3])
        weight[0][high_at] = rise * (rise - above[3])
        weight[1][low_at] = -fall * rise
        return Evaluation(
            -log_p, score.reshape(cuts.shape)[1:-1], weight.reshape(2, *cuts.shape)[:, 1:-1]
        )

    def mean(self, eta: Array) -> Array:
        return np.diff(self.link.mean(eta), axis=0, prepend=0, append=1)

    def mean_jacobian(self, eta: Array) -> Array:
        steps = np.eye(self.outcomes, len(eta)) - np.eye(self.outcomes, len(eta), -1)
        return np.asarray(steps[..., None] * self.link.derivative(eta, self.link.mean(eta)))

    def null_eta(self, moments: Array, safe: bool = False) -> Any:
        return self.link.forward(np.cumsum(self.shares(moments, safe))[:-1])

    def has_margin(self, y: Array) -> Array:
        return np.stack([y > 0, y < self.outcomes - 1])

    def margins(self, y: Array, drift: Array) -> Array:
        return np.stack([-_at(drift, y - 1), _at(drift, np.minimum(y, self.outcomes - 2))], -2)

    def ties(self, y: Array, tied: Array) -> Array:
        seen = self.indicators(y)
        diagonal = (seen[1:] & tied[0]) | (seen[:-1] & tied[1])
        return np.stack([diagonal, np.zeros(diagonal.shape)])
