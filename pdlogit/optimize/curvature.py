"""What is asked of the second derivatives of a loss, however they are held."""

from __future__ import annotations

from collections import deque
from typing import Generic, Protocol, TypeVar

import numpy as np

from pdlogit.arrays import Array

_MEMORY = 20  # Secants. A run that needs more gets a new curvature long before.


class Solver(Protocol):
    """All that Newton's method needs, and all that an iterative curvature has to offer."""

    def solve(self, right: Array, /) -> Array:
        """H^-1 times a vector, or times a matrix with a row for each coefficient."""


class Curvature(Solver, Protocol):
    """A symmetric, positive matrix H, such as the information. `Cholesky` is the usual one."""

    def log_determinant(self) -> float:
        """Over the coefficients that are free to move."""


C = TypeVar("C", bound=Solver)


class Secants(Generic[C]):
    """An old curvature, corrected so that H s = y for each step s and fall y in the gradient.

    This is the two-loop recursion of L-BFGS, with the old curvature as its first guess.
    """

    def __init__(self, curvature: C | None) -> None:
        assert curvature is not None
        self.curvature = curvature
        self._pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)

    def renew(self, curvature: C, keep: int) -> None:
        """Take another curvature, and forget all but the last secants."""
        self.curvature = curvature
        while len(self._pairs) > keep:
            self._pairs.popleft()

    def add(self, step: Array, fall: Array) -> None:
        if (second_derivative := float(np.vdot(fall, step))) > 0:  # Else H would not stay positive.
            self._pairs.append((step, fall, second_derivative))

    def solve(self, right: Array) -> Array:
        if not self._pairs:
            return self.curvature.solve(right)
        amounts = []
        for step, fall, second_derivative in reversed(self._pairs):
            amounts.append(np.vdot(step, right) / second_derivative)
            right = right - amounts[-1] * fall
        result = self.curvature.solve(right)
        for (step, fall, second_derivative), amount in zip(self._pairs, reversed(amounts)):
            result = result + step * (amount - np.vdot(fall, result) / second_derivative)
        return result
