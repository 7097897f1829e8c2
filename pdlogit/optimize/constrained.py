"""An objective on the plane where some linear forms in the coefficients keep their values."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.optimize.curvature import Solver
from pdlogit.optimize.newton import Objective, Point, Want


class Plane:
    """A curvature whose steps leave the forms as they are."""

    def __init__(self, curvature: Solver, forms: Array) -> None:
        self.curvature, self.forms = curvature, forms
        pulled = curvature.solve(forms.T)
        #: For each form, the cheapest change in the coefficients that raises it by 1.
        self.slides = pulled @ np.linalg.pinv(forms @ pulled, 1e-300, hermitian=True)

    def solve(self, gradient: Array) -> Array:
        step = self.curvature.solve(gradient)
        return np.asarray(step - self.slides @ (self.forms @ step))

    def moved(self, coef: Array, values: Any) -> Array:
        return np.asarray(coef + self.slides @ (values - self.forms @ coef))


class Constrained:
    def __init__(self, objective: Objective, forms: Array) -> None:
        self.objective, self.forms, self.size = objective, forms, objective.size
        self.curvature_cost = objective.curvature_cost

    def __call__(self, coef: Array, want: Want) -> Point:
        point = self.objective(coef, want)
        if point.curvature is None or not point.is_finite:
            return point._replace(curvature=None)
        return point._replace(curvature=Plane(point.curvature, self.forms))
