"""An objective on the plane where some linear forms F in the coefficients keep their values.

With the slides S = H^-1 F' (F H^-1 F')^-1, Newton's step d becomes d - S F d (the range-space
method). F is forms by coefficients, and S is coefficients by forms.
"""

from __future__ import annotations

from typing import Generic

import numpy as np

from pdlogit.arrays import Array
from pdlogit.optimize.curvature import C
from pdlogit.optimize.newton import Objective, Point, Want


class Plane(Generic[C]):
    """A curvature whose steps leave the forms as they are."""

    def __init__(self, curvature: C, forms: Array) -> None:
        self.curvature, self.forms = curvature, forms
        solved = curvature.solve(forms.T)
        # Only a form that is exactly fixed is dropped, as the others may differ vastly in scale.
        self._stiffness = np.linalg.pinv(forms @ solved, 1e-300, hermitian=True)
        #: For each form, the cheapest change in the coefficients that raises it by 1.
        self.slides = solved @ self._stiffness

    def solve(self, gradient: Array) -> Array:
        step = self.curvature.solve(gradient)
        return np.asarray(step - self.slides @ (self.forms @ step))

    def rise(self, change: Array) -> float:
        """The second-order part of the rise in the least loss, for a change in the forms."""
        return float(change @ self._stiffness @ change / 2)


class Constrained(Generic[C]):
    def __init__(self, objective: Objective[C], forms: Array) -> None:
        self.objective, self.forms, self.size = objective, forms, objective.size
        self.curvature_cost = objective.curvature_cost

    def __call__(self, coef: Array, want: Want) -> Point[Plane[C]]:
        point = self.objective(coef, want)
        plane = Plane(point.curvature, self.forms) if point.curvature and point.is_finite else None
        return Point(point.loss, point.gradient, plane, point.worst)
