"""The one Newton loop. It asks an objective for loss, gradient and curvature, and no more.

Each step solves H d = g, for the curvature H of the loss and the gradient g of the log-likelihood,
and is shortened until the loss falls (Armijo's rule). While a new H would cost more than it saves,
an old one serves, corrected by the gradients seen since (L-BFGS).
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from math import inf, isfinite, sqrt
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.optimize.cost import SLOW_RATE, repays_new_curvature
from pdlogit.optimize.curvature import Secants, Solver

TOLERANCE = 1e-8  # On the linear predictor. The last step is taken too, which squares it.
MAX_ITERATIONS = 300  # Regular fits take under ten. A far outlier takes one for each factor of e.
_ROUNDING = 1e-6  # A smaller step may be only that, in an ill-conditioned problem.
_LOSS_DIGITS = 1e-13  # A smaller share of the loss is lost in adding it up.
_LOSS_SLACK = 1e-9  # The share by which rounding in the predictors may seem to raise the loss.
_ARMIJO = 1e-4  # The share of the promised fall that a step must deliver.
_SHORTEST = 1e-14  # A smaller move of a linear predictor changes none of its digits.
_RECENT = 2  # Secants from near enough to say something of the curvature here.
_FIRST_RATE = 0.05  # How steps usually shrink under the curvature of a sample.

C = TypeVar("C", bound=Solver)


class Want(IntEnum):
    """Each includes those before it. An objective may give more than is wanted."""

    GRADIENT = 0
    LOSS = 1
    CURVATURE = 2


class Point(NamedTuple, Generic[C]):
    """What an objective finds at some coefficients. What was not wanted may be None."""

    loss: float | None
    gradient: Array  # Of the log-likelihood, so it points downhill in the loss.
    curvature: C | None
    worst: float = 0.0  # The loss of the row that is fitted worst, if that is bounded in practice.
    losses: Array | None = None  # Of each model, where several are fitted together.

    @property
    def is_finite(self) -> bool:
        return isfinite(self.gradient.sum() if self.loss is None else self.loss)


class Objective(Protocol[C]):
    #: A pass with curvature, in passes for the gradient alone.
    curvature_cost: float

    def __call__(self, coef: Array, want: Want, /) -> Point[C]: ...

    def size(self, step: Array, coef: Array, /) -> float:
        """How far a step moves the linear predictor, in a measure that has no units."""


class Expansion(NamedTuple, Generic[C]):
    """A point with all three of its parts."""

    loss: float
    gradient: Array
    curvature: C


def expansion(objective: Objective[C], coef: Array) -> Expansion[C]:
    """The second-order expansion at coefficients whose loss is known to be finite."""
    point = objective(coef, Want.CURVATURE)
    assert point.loss is not None and point.curvature is not None
    return Expansion(point.loss, point.gradient, point.curvature)


class Iteration(NamedTuple):
    loss: float | Array  # By model, where several are fitted together.
    share: float  # Of the full step.


@dataclass
class Run(Generic[C]):
    coef: Array
    step: Array  # The last that was proposed.
    loss: float  # NaN if the run gave up on a pass for the gradient alone.
    gradient: Array  # Like the loss, from before that step.
    curvature: C
    history: list[Iteration]  # Those that computed the loss.
    converged: bool


def newton(
    objective: Objective[C],
    starts: Iterable[Array],
    curvature: C | None = None,
    *,
    first: Point[C] | None = None,
    tolerance: float = TOLERANCE,
    patience: int = MAX_ITERATIONS,
    final: Want = Want.CURVATURE,
    is_exact: bool = True,
) -> Run[C]:
    """Minimise from the first start that has a finite loss, and end on a pass that has `final`.

    `first` is the point at the first start, if that is at hand and finite.
    A `curvature` that is given serves in place of the first. The loop gives up after `patience`
    steps in a row that hardly shrink. Unless the objective's curvature `is_exact`, the last
    secants correct a new one too.
    """
    if first is None:
        coef, point = _first_finite(objective, starts, needs_curvature=curvature is None)
    else:
        coef, point = next(iter(starts)), first
    secants = Secants(point.curvature or curvature)
    pace, converged = _Pace(tolerance), False
    history: list[Iteration] = []
    for _ in range(MAX_ITERATIONS):
        if point.curvature is not None:
            secants.renew(point.curvature, keep=0 if is_exact else _RECENT)
        is_fresh = point.curvature is not None
        step = secants.solve(point.gradient)
        size = objective.size(step, coef)

        has_final = is_fresh or (final < Want.CURVATURE and point.loss is not None)
        if converged := bool(history) and has_final and pace.has_converged(point, step, size):
            break
        pace.record(point, size)
        if pace.stalled >= patience or not isfinite(size):
            break

        want = pace.next_want(size, is_fresh, objective.curvature_cost, final)
        move = _line_search(objective, coef, point, step, size, want)
        if move is None and is_fresh and want is Want.GRADIENT:  # Only the loss can shorten it.
            move = _line_search(objective, coef, point, step, size, Want.CURVATURE)
        if move is None and is_fresh:
            converged = size < tolerance
            break
        if move is None:  # The old curvature may be at fault.
            point = objective(coef, Want.CURVATURE)
            continue

        reached, step = move.point, move.step
        if reached.curvature is None or not is_exact:
            secants.add(step, point.gradient - reached.gradient)
        if reached.loss is not None:
            loss = reached.loss if reached.losses is None else reached.losses
            history.append(Iteration(loss, move.share))
        coef, point, pace.previous = coef + step, reached, size
    coef = coef + step if converged else coef
    loss = np.nan if point.loss is None else point.loss
    return Run(coef, step, loss, point.gradient, secants.curvature, history, converged)


def _first_finite(
    objective: Objective[C], starts: Iterable[Array], needs_curvature: bool
) -> tuple[Array, Point[C]]:
    for coef in starts:
        point = objective(coef, Want.CURVATURE if needs_curvature else Want.GRADIENT)
        if point.is_finite:
            return coef, point
    raise ConvergenceError(
        "No coefficients were found that keep every fitted mean in its range. "
        "Add an intercept, check the offset, or use the family's default link."
    )


@dataclass
class _Pace:
    """How the steps shrink, which tells convergence from a stall."""

    tolerance: float
    previous: float = inf  # The size of the last step.
    previous_fresh: float = inf  # Of the last that had a curvature of its own.
    rate: float = _FIRST_RATE  # By which the steps were last seen, or expected, to shrink.
    slowest: float = _FIRST_RATE  # The greatest such rate under the present curvature.
    least_loss: float = inf
    stalled: int = 0  # Such steps in a row that hardly shrank.

    def is_small(self, size: float) -> bool:
        """Below the tolerance, or near it and held up by rounding."""
        return size < self.tolerance or self.previous <= size < min(100 * self.tolerance, _ROUNDING)

    def has_converged(self, point: Point, step: Array, size: float) -> bool:
        """A far outlier makes tiny steps that still gain, so the gain must be nothing too."""
        if point.loss is None or not self.is_small(size):
            return False
        nothing = max(_LOSS_DIGITS, 10 * self.tolerance**2) * abs(point.loss)
        return bool(np.vdot(point.gradient, step) <= nothing or point.loss >= self.least_loss)

    def record(self, point: Point, size: float) -> None:
        if point.loss is not None:
            self.least_loss = min(point.loss, self.least_loss)
        if point.curvature is not None:
            self.stalled = self.stalled + 1 if size > SLOW_RATE * self.previous_fresh else 0
            self.previous_fresh = size

    def next_want(self, size: float, is_fresh: bool, cost: float, final: Want) -> Want:
        """What to ask of the point that this step leads to."""
        if is_fresh:  # Newton's error is about half the square of its step.
            earlier = self.rate = self.slowest = max(size / 2, self.stalled)
        else:  # Secants shrink the steps by fits and starts, so one rate alone misleads.
            earlier = self.rate
            self.rate = size / self.previous if 0 < self.previous < inf else _FIRST_RATE
            self.slowest = max(self.slowest, self.rate)
        # A final pass that comes too soon must be repeated, so the slowest rate decides.
        if self.is_small(size) or size * self.slowest < self.tolerance:
            return final
        rate = sqrt(earlier * self.rate)
        repays = repays_new_curvature(size, rate, self.tolerance, cost)
        return Want.CURVATURE if repays else Want.GRADIENT


class _Move(NamedTuple, Generic[C]):
    point: Point[C]  # Where it ends.
    step: Array
    share: float


def _line_search(
    objective: Objective[C], coef: Array, point: Point[C], step: Array, size: float, want: Want
) -> _Move[C] | None:
    """Shorten the step until the loss falls enough. One too small to show in it is trusted."""
    share = 1.0
    while share * size > _SHORTEST or share == 1:
        trial = objective(coef + step, want)
        if trial.loss is None or point.loss is None:  # The slopes at the two ends tell instead.
            is_better = np.vdot(point.gradient + trial.gradient, step) > 0 or size < _ROUNDING
            is_finite = isfinite(trial.gradient.sum() + (trial.loss or 0))
            return _Move(trial, step, share) if is_better and is_finite else None
        promised = np.vdot(point.gradient, step)
        enough = point.loss + _LOSS_SLACK * abs(point.loss) - _ARMIJO * promised
        is_better = trial.loss <= enough or (size < _ROUNDING and isfinite(trial.loss))
        # A row that is thrown far off loses its curvature, and the next step would be wild.
        if is_better and trial.worst <= 2 * point.worst + 10:
            return _Move(trial, step, share)
        shrink = 0.5 if share > 0.1 else 0.1  # What four halvings do not mend is far too long.
        share, step = share * shrink, step * shrink
    return None
