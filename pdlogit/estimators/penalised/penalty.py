"""The penalty on standard coefficients b: l1 sum |b| + l2 / 2 sum b^2."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pdlogit.arrays import Array


@dataclass(frozen=True, eq=False)
class Penalty:
    l1: float
    penalised: Array  # Which coefficients `l1` is on.
    l2: Array  # By fit and coefficient. One row stands for all the fits.
    #: A ridge on each step, not on the coefficients. It keeps a singular system solvable.
    damping: float

    def __getitem__(self, fits: Array) -> Penalty:
        return self if len(self.l2) == 1 else replace(self, l2=self.l2[fits])

    def __call__(self, coef: Array) -> Array:
        absolute = self.l1 * (abs(coef) @ self.penalised) if self.l1 else 0
        return np.asarray(absolute + np.einsum("ij,ij,ij->i", self.l2, coef, coef) / 2)

    def violation(self, coef: Array, gradient: Array) -> Array:
        """For each fit, the most that an optimality (Karush-Kuhn-Tucker) condition is missed by.

        With r = gradient - l2 b, they are r = l1 sign(b) where b is not 0, and else |r| <= l1.
        """
        residual = gradient - self.l2 * coef
        if not self.l1:
            return np.asarray(abs(residual).max(axis=1))
        l1 = self.l1 * self.penalised
        missed = abs(residual - l1 * np.sign(coef)) - l1 * (coef == 0)
        return np.asarray(missed.max(axis=1, initial=0))
