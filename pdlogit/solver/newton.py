"""The one Newton loop. It asks an objective for loss, gradient and curvature, and no more."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf, isfinite
from typing import Any, NamedTuple, Protocol

import numpy as np

from pdlogit.errors import ConvergenceError
from pdlogit.frame.factor import Array
from pdlogit.runtime.progress import advance

TOLERANCE = 1e-8  # On the linear predictor. The last step is taken too, which squares it.
MAX_ITERATIONS = 300


class Point(NamedTuple):
    loss: float
    gradient: Array  # Of the log-likelihood.
    curvature: Any  # Has `solve`. It may be None unless it was asked for.
    worst: float = 0.0  # The loss of the row that is fitted worst, if that is bounded in practice.
    losses: Any = None  # Of each model, where several are fitted together.


class Objective(Protocol):
    def __call__(self, coef: Array, curvature: bool, /) -> Point: ...

    def size(self, step: Array, coef: Array, /) -> float:
        """How far a step moves the linear predictor, in a measure that has no units."""


@dataclass
class Run:
    coef: Array
    step: Array  # The last that was proposed.
    loss: float
    gradient: Array  # Like the loss, from before that step.
    curvature: Any
    history: list[tuple[Any, float]]  # The loss after each step, and the share of it taken.
    converged: bool


def newton(
    objective: Objective,
    starts: Iterable[Array],
    curvature: Any = None,
    *,
    tolerance: float = TOLERANCE,
    patience: int = MAX_ITERATIONS,
    final_curvature: bool = True,
) -> Run:
    """Minimise from the first start that has a finite loss.

    Curvature costs more than a gradient, so an old one, or the one given, serves for as long as
    the steps shrink quickly. The loop gives up after `patience` steps in a row that hardly shrink.
    """
    for coef in starts:
        point = objective(coef, curvature is None)
        if isfinite(point.loss):
            break
    else:
        raise ConvergenceError(
            "No coefficients were found that keep every fitted mean in its range. "
            "Add an intercept, check the offset, or use the family's default link."
        )
    history: list[tuple[Any, float]] = []
    previous, stalled = inf, 0

    def ended(converged: bool) -> Run:
        last = coef + step if converged else coef
        return Run(last, step, point.loss, point.gradient, curvature, history, converged)

    while True:
        is_fresh = point.curvature is not None
        curvature = point.curvature if is_fresh else curvature
        step = curvature.solve(point.gradient)
        size = objective.size(step, coef)
        at_rounding = previous <= size < 100 * tolerance
        if (size < tolerance or at_rounding) and history and (is_fresh or not final_curvature):
            return ended(True)
        stalled = stalled + 1 if size > 0.6 * previous else 0
        if stalled >= patience or len(history) >= MAX_ITERATIONS or not isfinite(size):
            return ended(False)

        rate = size if is_fresh else size / previous if history else 0.02
        refresh = rate > 0.1 or (final_curvature and size * rate < tolerance)
        if (found := _line_search(objective, coef, point, step, size, refresh)) is None:
            return ended(size < tolerance)
        (coef, point, share), previous = found, size
        history.append((point.loss if point.losses is None else point.losses, share))


def _line_search(
    objective: Objective, coef: Array, point: Point, step: Array, size: float, curvature: bool
) -> tuple[Array, Point, float] | None:
    """Shorten the step until the loss falls enough. One too small to show in it is trusted."""
    share, gain = 1.0, float(np.vdot(point.gradient, step))
    while True:
        trial = objective(moved := coef + step, curvature)
        advance(loss=point.loss)
        enough = point.loss - 1e-4 * share * gain + 1e-9 * abs(point.loss)
        is_better = trial.loss <= enough or (size < 1e-6 and isfinite(trial.loss))
        if is_better and trial.worst <= 2 * point.worst + 10:
            return moved, trial, share
        shrink = 0.5 if share > 0.1 else 0.1
        share, step = share * shrink, step * shrink
        if share * size < 1e-14:
            return None
