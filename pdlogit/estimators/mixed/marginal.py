"""The likelihood with the effects integrated out, as an objective for Newton's method.

Its vector holds the fixed coefficients, the free entries of the root, and for a negative binomial
the square root of 1 / theta. The loss is smooth and even in each column of the root and in that
last one, so a variance of zero is a minimum like any other, and is reached as quickly.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.mixed.chunks import Chunk
from pdlogit.estimators.mixed.integral import MODE_TOLERANCE, Integral, Parameters
from pdlogit.estimators.mixed.laplace import laplace
from pdlogit.estimators.mixed.quadrature import quadrature
from pdlogit.estimators.mixed.structure import Structure
from pdlogit.families.counts import NegativeBinomial
from pdlogit.families.mixable import Mixable
from pdlogit.optimize.newton import Point, Want
from pdlogit.runtime.progress import advance
from pdlogit.runtime.threads import parallel_map

FLAT = 1e-6  # A smaller curvature means a standard error of a thousand in the linear predictor.
_LARGE_CORE = 1_000  # Products of such cores take longer than all the work on the rows.
_EXCESS_STEP = 1e-4  # Central differences of the exact gradient then have eight digits.


class Spectrum:
    """A Hessian that need not be positive. Its steps go downhill, and no further than `reach`."""

    def __init__(self, hessian: Array, reach: float) -> None:
        self.hessian, self.reach = hessian, reach
        self.values, self.vectors = np.linalg.eigh(hessian)

    def solve(self, right: Array) -> Array:
        amounts = right @ self.vectors / np.maximum(abs(self.values), FLAT)
        return np.asarray(self.vectors @ amounts.clip(-self.reach, self.reach))


class Modes(NamedTuple):
    """Those of each chunk at some vector, and how they move with it."""

    vector: Array
    values: list[Array]
    slopes: list[Array]  # Parameters by effects. Empty until there has been a Hessian.
    loss: float = np.inf

    def near(self, vector: Array) -> list[Array]:
        if not self.slopes:
            return self.values
        step = vector - self.vector
        return [values + step @ slopes for values, slopes in zip(self.values, self.slopes)]


class Total(NamedTuple):
    loss: float
    gradient: Array
    integrals: list[Integral]


@dataclass(eq=False)
class Marginal:
    structure: Structure
    chunks: list[Chunk]
    family: Mixable
    modes: Modes  # The last that were found, which are the start for the next.
    points: int = 1
    mode_tolerance: float = MODE_TOLERANCE

    def __post_init__(self) -> None:
        fixed = len(self.chunks[0].x)
        self.entries = slice(fixed, fixed + len(self.structure.entries[0]))
        self.latest: list[Integral] = []  # Those of the last Hessian.
        # Timed: the passes that each parameter adds, for one intercept, a large core and all else.
        core = max(chunk.pattern.core_size for chunk in self.chunks)
        passes = 0.2 if self.structure.is_one_intercept else 2.0 if core > _LARGE_CORE else 0.5
        self.curvature_cost = passes * self.entries.stop + 2 * self.family.estimates_theta

    def use(self, points: int) -> None:
        """Another number of nodes, whose losses do not compare with those before."""
        self.points, self.modes = points, self.modes._replace(loss=np.inf)

    def parameters(self, vector: Array) -> Parameters:
        dispersed = None
        if isinstance(self.family, NegativeBinomial):
            dispersed = replace(self.family, theta=float(1 / vector[-1] ** 2))
        coef, root = vector[: self.entries.start], self.structure.triangle(vector[self.entries])
        family, entries = dispersed or self.family, self.structure.entries
        is_first = not self.latest
        return Parameters(family, coef, root, entries, dispersed, self.mode_tolerance, is_first)

    def saturated(self, at: Parameters) -> float:
        """The log-likelihood of a perfect fit, where that changes with the parameters."""
        if at.dispersed is None:
            return 0.0
        weights = (np.ones(1) if chunk.weight is None else chunk.weight for chunk in self.chunks)
        return sum(
            float(at.family.saturated(chunk.y, weight, None, 1.0).sum())
            for chunk, weight in zip(self.chunks, weights)
        )

    def total(self, vector: Array, second: bool = False) -> Total:
        """One pass over the rows."""
        advance("passes")
        at, starts = self.parameters(vector), self.modes.near(vector)
        is_scalar = self.structure.is_one_intercept
        integrate = partial(quadrature, points=self.points) if is_scalar else laplace
        found = list(
            parallel_map(
                lambda k: integrate(self.chunks[k], at, starts[k], second), range(len(starts))
            )
        )
        loss = float(sum(integral.loss for integral in found)) - self.saturated(at)
        gradient = np.add.reduce([integral.gradient for integral in found])
        if at.dispersed is not None:
            gradient[-1] *= 2 * vector[-1]
        if not np.isfinite(loss + gradient.sum()):
            return Total(np.inf, gradient, found)
        if loss < self.modes.loss + 1:  # A step that overshot would be a poor start for the next.
            modes = [integral.modes for integral in found]
            self.modes = Modes(vector, modes, self.modes.slopes, loss)
        return Total(loss, gradient, found)

    def __call__(self, vector: Array, want: Want) -> Point[Spectrum]:
        total = self.total(vector, want is Want.CURVATURE)
        if want is not Want.CURVATURE or total.loss == np.inf:
            return Point(total.loss, -total.gradient, None)
        seconds = [integral.second for integral in total.integrals if integral.second]
        hessian = np.add.reduce([second.hessian for second in seconds])
        is_kept = self.modes.vector is vector
        values = [integral.modes for integral in total.integrals]
        modes = Modes(vector, values, [second.mode_slopes for second in seconds], total.loss)
        if len(vector) > len(hessian):
            hessian, modes = self._with_excess(vector, hessian, modes)
        if not np.isfinite(hessian.sum()):
            return Point(np.inf, -total.gradient, None)
        if is_kept:
            self.modes, self.latest = modes, total.integrals
        return Point(total.loss, -total.gradient, Spectrum(hessian, max(abs(vector).max() / 2, 1)))

    def _with_excess(self, vector: Array, hessian: Array, modes: Modes) -> tuple[Array, Modes]:
        """Add the last row. Differences cost two passes, and spare the family five derivatives."""
        width = _EXCESS_STEP * max(abs(vector[-1]), 0.1)
        step = np.append(np.zeros(len(hessian)), width)
        above, below = self.total(vector + step), self.total(vector - step)
        hessian = np.pad(hessian, (0, 1))
        hessian[-1] = hessian[:, -1] = (above.gradient - below.gradient) / (2 * width)
        slopes = [
            np.vstack([slopes, (high.modes - low.modes) / (2 * width)])
            for slopes, high, low in zip(modes.slopes, above.integrals, below.integrals)
        ]
        return hessian, modes._replace(slopes=slopes)

    def size(self, step: Array, vector: Array) -> float:
        """The columns of X and Z are scaled so that a unit of each moves a typical row by 1."""
        return float(abs(step).max())
