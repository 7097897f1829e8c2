"""The likelihood in the fixed coefficients alone, with the variances at their best for each."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.estimators.mixed.marginal import FLAT, Modes
from pdlogit.estimators.mixed.search import Search
from pdlogit.optimize.newton import Point, Want


@dataclass(frozen=True, eq=False)
class _Inverse:
    """A curvature whose inverse is factor factor'."""

    factor: Array
    is_full_rank = True

    def solve(self, right: Array) -> Array:
        return np.asarray(self.factor @ (self.factor.T @ right))


class ProfiledObjective:
    """An objective for profile intervals. The coefficients are origin + vector @ directions."""

    curvature_cost = 0.0  # Finding the variances takes curvatures anyway.

    def __init__(self, search: Search, origin: Array, directions: Array) -> None:
        self.marginal, self.origin, self.directions = search.marginal, origin, directions
        scale = np.linalg.norm(directions, axis=0)  # So that units do not pass for a lack of rank.
        scale[scale == 0] = 1
        self.to_vector = np.linalg.pinv(directions / scale) / scale[:, None]
        self.variances = search.vector[len(directions) :]

    def __call__(self, coef: Array, want: Want) -> Point[_Inverse]:
        marginal, fixed = self.marginal, (coef - self.origin) @ self.to_vector
        held = [replace(c, offset=c.offset + fixed @ c.x, x=c.x[:0]) for c in marginal.chunks]
        modes = Modes(self.variances, marginal.modes.values, [])
        search = Search(replace(marginal, chunks=held, modes=modes), self.variances)
        try:
            search.maximise()
        except ConvergenceError:
            return Point(np.inf, 0 * coef, None)
        # The search may have turned the columns of Z.
        chunks = [replace(c, z=own.z) for c, own in zip(marginal.chunks, search.marginal.chunks)]
        vector = np.concatenate([fixed, search.vector])
        whole = replace(
            marginal, chunks=chunks, modes=Modes(vector, search.marginal.modes.values, [])
        )
        point = whole(vector, Want.CURVATURE)
        gradient = self.to_vector @ point.gradient[: len(fixed)]
        if point.curvature is None:
            return Point(np.inf, gradient, None)
        factor = point.curvature.vectors / np.maximum(abs(point.curvature.values), FLAT) ** 0.5
        return Point(point.loss, gradient, _Inverse(self.directions.T @ factor[: len(fixed)]))

    def size(self, step: Array, coef: Array) -> float:
        return float(abs(step @ self.to_vector).max(initial=0))
