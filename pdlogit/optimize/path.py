"""The best fits as some linear forms in the coefficients are moved from their estimates.

This is a predictor-corrector method. The curvature predicts how the other coefficients follow, and
Newton's method corrects that on the plane where the forms keep their values.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.matrix.arrow import Cholesky
from pdlogit.optimize.constrained import Constrained, Plane
from pdlogit.optimize.newton import Expansion, Objective, Point, Want, newton
from pdlogit.optimize.roots import rising_root

_TOLERANCE = 1e-6  # The loss errs by its square.
_STAGES = 30  # Of one move. Most take one.
#: A start is trusted if its loss rises by no more than twice what was predicted, and this much.
_SURPRISE = 20.0


class Profiled(NamedTuple):
    """NaN where no fit was found."""

    loss: float  # The least.
    slopes: Array  # Of that, in each form.


class Path:
    def __init__(
        self, objective: Objective, forms: Array, coef: Array, start: Expansion, unit: float = 1.0
    ) -> None:
        """`start` is the expansion at `coef`. `unit` is that of the loss: the dispersion."""
        self.objective, self.coef, self.unit = Constrained(objective, forms), coef, unit
        self.plane: Plane[Cholesky] = Plane(start.curvature, forms)
        self.last = Profiled(start.loss, -start.gradient @ self.plane.slides)

    def at(self, values: Array, others: Iterable[Array] = ()) -> Profiled:
        """`others` are starts at these values, for when they are too far off for one stage."""
        share, others = 1.0, iter(others)
        for _ in range(_STAGES):
            change = share * (values - self.plane.forms @ self.coef)
            step = self.plane.slides @ change
            first = self.objective(self.coef + step, Want.LOSS)
            trusted = 1.0 if self._surprise(first, change) <= 1 else self._trusted_share(change)
            if trusted < 1 and any(map(self._correct, islice(others, 1))):
                return self.last
            if not self._correct(self.coef + trusted * step, first if trusted == 1 else None):
                share /= 2
            elif share == trusted == 1:
                return self.last
            else:
                share = 1.0
        return Profiled(np.nan, np.full(len(values), np.nan))

    def _surprise(self, point: Point, change: Array) -> float:
        """Over 1 if the loss after this change is too high to trust as a start."""
        predicted = self.last.slopes @ change + self.plane.rise(change)
        rise = np.inf if point.loss is None else point.loss - self.last.loss
        return float((rise - predicted - abs(predicted)) / (_SURPRISE * self.unit))

    def _trusted_share(self, change: Array) -> float:
        """A far row can be a wall of which the curvature shows nothing. The stage ends on it."""

        def surprise(share: float) -> float:
            point = self.objective(self.coef + self.plane.slides @ change * share, Want.LOSS)
            return self._surprise(point, share * change)

        return where_it_reaches(surprise, 1.0, 0.5, 0.25, low=0, high=1)

    def _correct(self, start: Array, first: Point | None = None) -> bool:
        with suppress(ConvergenceError):
            run = newton(
                self.objective,
                [start],
                self.plane,
                first=first,
                tolerance=_TOLERANCE,
                final=Want.LOSS,
            )
            if run.converged and run.curvature.curvature.is_full_rank:
                self.coef, self.plane = run.coef, run.curvature
                loss = run.loss - run.gradient @ run.step / 2
                self.last = Profiled(loss, -run.gradient @ self.plane.slides)
                return True
        return False


def where_it_reaches(
    rising: Callable[[float], float],
    height: float,
    x: float,
    stride: float,
    low: float = -np.inf,
    high: float = np.inf,
) -> float:
    """Where a function is between a tenth of `height` and all of it, by bisection."""

    def side(x: float) -> tuple[float, float]:
        value = rising(x)
        return (-1, 0) if value < height / 10 else (0, 1) if value <= height else (1, 0)

    return rising_root(side, x, stride, 1e-8 * stride, low, high)
