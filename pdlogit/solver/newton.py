"""The one Newton loop. It asks an objective for loss, gradient and curvature, and no more."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from pdlogit.errors import ConvergenceError
from pdlogit.frame.factor import Array
from pdlogit.runtime.progress import advance

TOLERANCE = 1e-8  # On the linear predictor. The last step is taken too, which squares it.
MAX_ITERATIONS = 300


class Point(NamedTuple):
    loss: Any  # A number, or one for each of several models that are fitted together.
    gradient: Array  # Of the log-likelihood.
    curvature: Any  # Has `solve`. It may be None unless it was asked for.
    worst: float = 0.0  # The loss of the row that is fitted worst, if that is bounded in practice.


class Objective(Protocol):
    def __call__(self, coef: Array, curvature: bool, /) -> Point: ...

    def size(self, step: Array, coef: Array, /) -> float:
        """How far a step moves the linear predictor, in a measure that has no units."""


@dataclass
class Run:
    coef: Array
    step: Array  # The last that was proposed.
    loss: Any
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
        if np.isfinite(loss := np.sum(point.loss)):
            break
    else:
        raise ConvergenceError(
            "No coefficients were found that keep every fitted mean in its range. "
            "Add an intercept, check the offset, or use the family's default link."
        )
    history: list[tuple[Any, float]] = []
    previous, stalled = np.inf, 0
    while True:
        is_fresh = point.curvature is not None
        curvature = point.curvature if is_fresh else curvature
        step = curvature.solve(point.gradient)
        size, decrement = objective.size(step, coef), float(np.vdot(point.gradient, step))
        at_rounding = previous <= size < 100 * tolerance
        if (size < tolerance or at_rounding) and history and (is_fresh or not final_curvature):
            return Run(coef + step, step, point.loss, point.gradient, curvature, history, True)
        stalled = stalled + 1 if size > 0.6 * previous else 0
        if stalled >= patience or len(history) >= MAX_ITERATIONS or not np.isfinite(size):
            return Run(coef, step, point.loss, point.gradient, curvature, history, False)

        rate = size if is_fresh else size / previous if history else 0.02
        refresh = rate > 0.1 or (final_curvature and size * rate < tolerance)
        share = 1.0
        while True:
            trial = objective(coef + share * step, refresh)
            trial_loss = np.sum(trial.loss)
            advance(loss=loss)
            # A step too small to show in the loss is trusted.
            enough = loss - 1e-4 * share * decrement + 1e-12 * abs(loss) if size > 1e-6 else np.inf
            if (
                trial_loss <= enough
                and np.isfinite(trial_loss)
                and trial.worst <= 2 * point.worst + 10
            ):
                break
            share *= 0.5 if share > 0.1 else 0.1
            if share * size < 1e-14:
                return Run(
                    coef, step, point.loss, point.gradient, curvature, history, size < tolerance
                )
        coef, point, loss, previous = coef + share * step, trial, trial_loss, size
        history.append((point.loss, share))
