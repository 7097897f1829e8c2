"""The best fits as some linear combinations of the coefficients are moved from their estimates."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.optimize.constrained import Constrained, Plane
from pdlogit.optimize.newton import Objective, Want, newton


class Path:
    """The best fits as some linear forms move away from their estimates."""

    def __init__(self, objective: Objective, forms: Array, coef: Array, curvature: Any) -> None:
        self.objective, self.coef = Constrained(objective, forms), coef
        self.plane = Plane(curvature, forms)

    def at(self, values: Any, others: Iterable[Array] = (), depth: int = 0) -> tuple[float, Array]:
        """The least loss, and its slope in each form. A long way is taken in halves."""
        start = self.plane.moved(self.coef, values)
        try:
            run = newton(
                self.objective,
                chain([start], others),
                self.plane,
                tolerance=1e-6,
                final=Want.LOSS,
            )
        except ConvergenceError:
            run = None
        if run is not None and run.converged and run.curvature.curvature.is_full_rank:
            self.coef, self.plane = run.coef, run.curvature
            return run.loss - run.gradient @ run.step / 2, -run.gradient @ self.plane.slides
        if depth < 5 and np.isfinite(
            self.at((values + self.plane.forms @ self.coef) / 2, (), depth + 1)[0]
        ):
            return self.at(values, (), depth + 1)
        return np.nan, np.full(len(self.plane.forms), np.nan)
