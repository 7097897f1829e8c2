"""The conditional likelihood, as an objective for the Newton loop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.conditional.bernoulli import Moments, moments
from pdlogit.estimators.conditional.sets import STACK_CELLS, Stack
from pdlogit.matrix.arrow import Arrow, Cholesky
from pdlogit.optimize.newton import MAX_ITERATIONS, Point, Run, Want, newton
from pdlogit.runtime.parts import add
from pdlogit.runtime.progress import advance
from pdlogit.runtime.threads import parallel_map


class Differenced(NamedTuple):
    """A stack's columns and offset, each row less its set's first."""

    stack: Stack
    x: Array  # p by rows by sets.
    offset: Array | None

    def moments(
        self, coef: Array, information: bool = False, weights: Array | None = None
    ) -> Moments:
        eta = np.tensordot(coef, self.x, 1)
        eta = eta if self.offset is None else eta + self.offset
        return moments(eta, self.stack.events, self.x if information else None, weights)

    def scores(self, coef: Array) -> Array:
        """The gradient of each set's log-likelihood: p by sets."""
        return np.asarray((self.x * (self.stack.y - self.moments(coef).chances)).sum(axis=1))


class _Sums(NamedTuple):
    loss: float
    gradient: Array
    information: Array | None


@dataclass(eq=False)
class ConditionalLikelihood:
    parts: list[Differenced]
    scale: Array  # The typical size of each column's differences.
    pinned: Array
    curvature_cost: float = 2.0

    def __call__(self, coef: Array, want: Want, /) -> Point[Cholesky]:
        def sums(part: Differenced) -> _Sums:
            found = part.moments(coef, want is Want.CURVATURE)
            gradient = np.dot(
                part.x.reshape(len(coef), found.chances.size),
                (part.stack.y - found.chances).ravel(),
            )
            return _Sums(found.loss, gradient, found.information)

        loss, gradient, information = 0.0, np.zeros(len(coef)), np.zeros((len(coef),) * 2)
        advance("passes")
        is_large = sum(part.x.size for part in self.parts) > STACK_CELLS
        for found in parallel_map(sums, self.parts, is_large):
            loss, gradient = loss + found.loss, gradient + found.gradient
            information = add(information, found.information)
        if want is not Want.CURVATURE or not np.isfinite(loss):
            return Point(loss, gradient, None)
        return Point(
            loss, gradient, Cholesky(Arrow(information, np.arange(len(coef))), self.pinned)
        )

    def size(self, step: Array, coef: Array, /) -> float:
        return float(abs(step * self.scale).max(initial=0))

    def maximised(self, patience: int = MAX_ITERATIONS) -> Run[Cholesky]:
        return newton(self, [np.zeros(len(self.scale))], patience=patience)
