"""The one Newton loop. It asks an objective for loss, gradient and curvature, and no more."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from math import ceil, inf, isfinite, log
from typing import Any, NamedTuple, Protocol

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError

TOLERANCE = 1e-8  # On the linear predictor. The last step is taken too, which squares it.
MAX_ITERATIONS = 300
_ROUNDING = 1e-6  # A smaller step may be only that, in an ill-conditioned problem.


class Want(IntEnum):
    """Each includes those before it. An objective may give more than is wanted."""

    GRADIENT = 0
    LOSS = 1
    CURVATURE = 2


class Point(NamedTuple):
    loss: Any  # A float, or None.
    gradient: Array  # Of the log-likelihood.
    curvature: Any  # Has `solve`, or is None.
    worst: float = 0.0  # The loss of the row that is fitted worst, if that is bounded in practice.
    losses: Any = None  # Of each model, where several are fitted together.


class Objective(Protocol):
    #: A pass with curvature, in passes for the gradient alone.
    curvature_cost: float

    def __call__(self, coef: Array, want: Want, /) -> Point: ...

    def size(self, step: Array, coef: Array, /) -> float:
        """How far a step moves the linear predictor, in a measure that has no units."""


@dataclass
class Run:
    coef: Array
    step: Array  # The last that was proposed.
    loss: float
    gradient: Array  # Like the loss, from before that step.
    curvature: Any
    history: list[tuple[Any, float]]  # Each loss that was computed, and the share of its step.
    converged: bool


def newton(
    objective: Objective,
    starts: Iterable[Array],
    curvature: Any = None,
    *,
    tolerance: float = TOLERANCE,
    patience: int = MAX_ITERATIONS,
    final: Want = Want.CURVATURE,
) -> Run:
    """Minimise from the first start that has a finite loss, and end on a pass that has `final`.

    An old curvature, or the one given, serves for as long as that is cheaper than a new one.
    The loop gives up after `patience` steps in a row that hardly shrink.
    """
    for coef in starts:
        point = objective(coef, Want.CURVATURE if curvature is None else Want.GRADIENT)
        if isfinite(point.gradient.sum() if point.loss is None else point.loss):
            break
    else:
        raise ConvergenceError(
            "No coefficients were found that keep every fitted mean in its range. "
            "Add an intercept, check the offset, or use the family's default link."
        )
    history: list[tuple[Any, float]] = []
    secants: list[tuple[Array, Array]] = []
    previous, last_fresh, least, stalled, converged = inf, inf, inf, 0, False
    for _ in range(MAX_ITERATIONS):
        if is_fresh := point.curvature is not None:
            curvature, secants = point.curvature, []
        step = _step(curvature, secants, point.gradient)
        size = objective.size(step, coef)
        has_final = is_fresh or (final < Want.CURVATURE and point.loss is not None)
        is_small = size < tolerance or previous <= size < min(100 * tolerance, _ROUNDING)
        if is_small and has_final and history:
            # A far outlier makes tiny steps that still gain, so the gain must be nothing too.
            is_spent = np.vdot(point.gradient, step) <= max(1e-13, 10 * tolerance**2) * abs(
                point.loss
            )
            if converged := bool(is_spent or point.loss >= least):
                break
        least = least if point.loss is None else min(point.loss, least)
        if is_fresh:
            stalled, last_fresh = stalled + 1 if size > 0.6 * last_fresh else 0, size
        if stalled >= patience or not isfinite(size):
            break
        rate = max(size / 2, stalled) if is_fresh else size / previous if previous < inf else 0.05
        want = (
            final if is_small else _wanted(size, rate, tolerance, objective.curvature_cost, final)
        )
        found = _line_search(objective, coef, point, step, size, want)
        if found is None and is_fresh and want is Want.GRADIENT:
            found = _line_search(objective, coef, point, step, size, Want.CURVATURE)
        if found is None:
            if is_fresh:
                converged = size < tolerance
                break
            point = objective(coef, Want.CURVATURE)
            continue
        trial, step, share = found
        if trial.curvature is None:
            secants.append((step, point.gradient - trial.gradient))
        if trial.loss is not None:
            history.append((trial.loss if trial.losses is None else trial.losses, share))
        coef, point, previous = coef + step, trial, size
    coef = coef + step if converged else coef
    return Run(coef, step, point.loss, point.gradient, curvature, history, converged)


def _step(curvature: Any, secants: list[tuple[Array, Array]], gradient: Array) -> Array:
    """Newton's step, with an old curvature corrected by the gradients seen since (L-BFGS)."""
    if not secants:
        return np.asarray(curvature.solve(gradient))
    *earlier, (move, change) = secants[-20:]
    if not (second := change @ move) > 0:
        return _step(curvature, earlier, gradient)
    along = move @ gradient / second
    step = _step(curvature, earlier, gradient - along * change)
    return np.asarray(step + move * (along - change @ step / second))


def _wanted(size: float, rate: float, tolerance: float, cost: float, final: Want) -> Want:
    """What to ask of the next point, if steps shrink at `rate` under the present curvature."""
    if (after := size * rate) < tolerance:
        return final
    if rate > 0.6 or size > 1:
        return Want.CURVATURE
    with_old = ceil(log(tolerance / after) / log(rate / 2))  # Secants about halve the rate.
    with_new = max(ceil(log(tolerance / after) / log(after / 2)) - 1, 0)
    return Want.CURVATURE if cost + with_new < with_old else Want.GRADIENT


def _line_search(
    objective: Objective, coef: Array, point: Point, step: Array, size: float, want: Want
) -> tuple[Point, Array, float] | None:
    """Shorten the step until the loss falls enough. One too small to show in it is trusted."""
    share = 1.0
    while share * size > 1e-14 or share == 1:
        trial = objective(coef + step, want)
        if trial.loss is None or point.loss is None:  # The slopes at the two ends tell instead.
            is_better = np.vdot(point.gradient + trial.gradient, step) > 0 or size < _ROUNDING
            is_finite = isfinite(trial.gradient.sum() + (trial.loss or 0))
            return (trial, step, share) if is_better and is_finite else None
        enough = point.loss + 1e-9 * abs(point.loss) - 1e-4 * np.vdot(point.gradient, step)
        is_better = trial.loss <= enough or (size < _ROUNDING and isfinite(trial.loss))
        if is_better and trial.worst <= 2 * point.worst + 10:
            return trial, step, share
        shrink = 0.5 if share > 0.1 else 0.1
        share, step = share * shrink, step * shrink
    return None
