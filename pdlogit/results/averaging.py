"""What margins need to know of an estimate, beyond its coefficients.

A row's mean is E h(eta + z'u), for the inverse link h and random effects u ~ N(0, S). Most fits
have no u, and their eta is X b. An estimate with more to it registers with `averaging_of`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.formula.terms import Term
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.results.estimate import Estimate
from pdlogit.results.result import Result


class RandomEffects(NamedTuple):
    """The normal effects u that margins average over."""

    terms: tuple[Term, ...]  # Those of every random part, in turn. They make the q columns of z.
    covariance: Array  # S, which is q by q, with a block for each part.
    derivatives: Array  # Of S in each of its parameters: parameters by q by q.


@dataclass(frozen=True, eq=False)
class Averaging:
    """It travels to the parts of a frame, so it holds no rows."""

    estimate: Estimate
    random: RandomEffects | None = None
    #: The places among the model's variables of groupings whose levels add an effect to eta.
    absorbed: tuple[int, ...] = ()

    def eta(self, block: Block) -> Array:
        """With any absorbed effects, and without any random ones."""
        return self.estimate.eta(block)

    def variances(self, result: Result, jacobian: Array, covariance: Covariance) -> Array:
        """diag(J V J'), where V is of all parameters and `covariance` is that of `coef`.

        The columns of J are `coef`, then the parameters of `random`, then the effect of every
        level of each grouping in `absorbed`. Whoever adds columns overrides this.
        """
        return covariance.mapped(lambda factor: jacobian @ factor).variances()

    def diverges(self, jacobian: Array) -> Array:
        """As for an estimate, with the columns of J that `variances` takes."""
        return self.estimate.diverges(jacobian[:, : len(self.estimate.coef)])

    def is_arbitrary(self, jacobian: Array) -> Array:
        return self.estimate.is_arbitrary(jacobian[:, : len(self.estimate.coef)])


@singledispatch
def averaging_of(estimate: Estimate) -> Averaging:
    return Averaging(estimate)


def normal_rule(deviation: float) -> Iterator[tuple[float, float]]:
    """Nodes and weights of the trapezoidal rule for E f(Z), which is exact to about 1e-9.

    Its error is exp(-2 pi d / step) if f is analytic within d of the real line, and d is at least
    pi / (2 deviation) for every link. A log link moves the mass out to Z = deviation.
    """
    step = min(0.8, 0.5 / max(deviation, 1e-3))
    reach = int((7 + deviation) / step) + 1
    nodes = step * np.arange(-reach, reach + 1)
    weights = np.exp(-nodes * nodes / 2)
    return zip(nodes.tolist(), (weights / weights.sum()).tolist())
