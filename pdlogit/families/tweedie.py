"""Amounts with exact zeros, such as claims: a Poisson number of gamma amounts, added up.

The variance is dispersion times mu^p, for a power p between 1 and 2. Half the unit deviance is

    y^(2-p) / ((1-p) (2-p)) - y mu^(1-p) / (1-p) + mu^(2-p) / (2-p).
"""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.families.exponential import Exponential, Variance
from pdlogit.families.family import Coding, Evaluation, Family
from pdlogit.families.links import Link
from pdlogit.messages import shown

_NOTHING = 100.0  # exp(-100) is lost beside any other term.


@dataclass(frozen=True)
class Tweedie(Exponential):
    power: float = 1.5

    name, links, options = "tweedie", ("log",), ("power",)
    mean_range = (0, np.inf)
    estimates_dispersion, has_likelihood = True, False  # Its density is an infinite series.
    ratios: ClassVar = {"log": "Ratio of means"}

    @classmethod
    def of(cls, link: Link, response: Coding, power: object = None, **options: Any) -> Family:
        if power is not None and not (isinstance(power, Real) and 1 < float(power) < 2):
            raise GlmError(
                f"power={shown(power)} will not do: give a number between 1 and 2. "
                "For those ends, use the quasipoisson or the gamma family."
            )
        return cls(link) if power is None else cls(link, power=float(power))

    def nests(self, other: Family) -> bool:
        return other == self

    def figures(self, explained: float, dispersion: float, adjustment: float) -> dict[str, float]:
        return {"power": self.power}

    def variance(self, mu: Array) -> Variance:
        return Variance(mu**self.power, self.power * mu ** (self.power - 1))

    def loss(self, y: Array, mu: Array) -> Array:
        return self.evaluate(y, np.log(mu), False).loss

    def evaluate(self, y: Array, eta: Array, curvature: bool) -> Evaluation:
        """From the linear predictor, so that a mean that underflows does no harm."""
        down, up = self.power - 1, 2 - self.power
        observed, expected = np.exp(np.where(y > 0, -down * eta, 0)) * y, np.exp(up * eta)
        loss = observed / down + expected / up - y**up / (down * up)
        return Evaluation(
            loss, observed - expected, down * observed + up * expected if curvature else None
        )

    def information(self, y: Array, eta: Array) -> Array:
        return np.asarray(np.exp((2 - self.power) * eta))

    def finite(self, eta: Array) -> Array:
        return np.where(np.isinf(eta), np.copysign(_NOTHING / (2 - self.power), eta), eta)

    @property
    def can_draw(self) -> bool:
        return True

    def draw(
        self, rng: np.random.Generator, mean: Array, weight: Array, dispersion: float
    ) -> Array:
        down, up, scale = self.power - 1, 2 - self.power, dispersion / weight
        count = rng.poisson(mean**up / (up * scale))
        return np.asarray(rng.gamma(count * up / down, scale * down * mean**down))
