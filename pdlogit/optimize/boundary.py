"""Maxima that may put a mean on the edge of its range, as risk-ratio models often do.

Moving the responses a little way off the edge is a logarithmic barrier: the maximum is then
inside, and follows a smooth path to the true one as the distance goes to zero.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.families.exponential import Exponential
from pdlogit.matrix.block import Block
from pdlogit.optimize.maximise import Maximum, maximise
from pdlogit.optimize.newton import TOLERANCE, Iteration, Want, newton
from pdlogit.optimize.problem import Problem

ON_EDGE = 1e-7  # In the units of the linear predictor.
#: Shares of the room that a typical mean has. Each fit starts from a tenth of the way further in.
_DISTANCES = 3 * 10.0 ** -np.arange(2, 9)
_FIRST_TOLERANCE = 1e-4  # The first fit is only a start.
_LEAST_TOLERANCE = 1e-9  # Near the edge, rounding allows no less.


def maximise_in_range(
    problem: Problem, start: Array | None, tolerance: float = TOLERANCE
) -> Maximum:
    family = _exponential(problem)
    typical = float(family.link.mean(family.null_eta(problem.moments, safe=True)))
    room = min(typical, family.mean_range[1] - typical)
    first = maximise(
        problem.with_(family=replace(family, smoothing=_DISTANCES[0] * room)),
        start,
        _FIRST_TOLERANCE,
    )
    plain = first.problem.with_(family=family)
    run, path = first.run, [first.run.coef]
    for distance in _DISTANCES:
        # A run's last step is not checked, and may have left the range.
        starts = [run.coef, run.coef - run.step]
        if distance < _DISTANCES[0]:
            inside = plain.with_(family=replace(family, smoothing=distance * room))
            run = newton(
                inside, [_extended(path), *starts], tolerance=max(distance / 100, _LEAST_TOLERANCE)
            )
            if not run.converged:
                raise ConvergenceError(
                    "The maximum on the edge of the mean's range could not be located. "
                    "Use the family's default link, or fewer terms."
                )
            path.append(run.coef)
        if distance in _DISTANCES[[0, -1]]:  # The maximum may be inside after all.
            with suppress(ConvergenceError):
                free = newton(
                    plain, [run.coef, *starts], tolerance=tolerance, patience=2, final=Want.LOSS
                )
                is_regular = free.converged and free.curvature.is_full_rank
                if is_regular and not _touches_edge(plain, free.coef):
                    return Maximum(plain, free, first.separation)
    run.coef = _extended(path, to_the_end=True)
    run.loss = _loss_at_edge(plain, run.coef)
    run.history.append(Iteration(run.loss, 1.0))
    return Maximum(plain, run, first.separation, on_boundary=True)


def _exponential(problem: Problem) -> Exponential:
    assert isinstance(problem.family, Exponential)  # No other has a boundary.
    return problem.family


def _extended(path: list[Array], to_the_end: bool = False) -> Array:
    """The next point, or the last. Steps shrink as the distance does, or as its square root."""
    if len(path) < 2:
        return path[-1]
    steps = np.diff(path[-3:], axis=0)
    ratio = 0.1
    if len(steps) == 2 and steps[0].any():
        ratio = min(float(np.linalg.norm(steps[1]) / np.linalg.norm(steps[0])), 0.1**0.5)
    return np.asarray(path[-1] + steps[-1] * (ratio / (1 - ratio) if to_the_end else ratio))


def snapped(eta: Array, edges: tuple[float, float], unit: float) -> Array:
    """Put on the edge the predictors that only rounding keeps from it."""
    for edge in edges:
        eta = np.where(abs(eta - edge) < ON_EDGE * unit, edge, eta)
    return eta


def _touches_edge(problem: Problem, coef: Array) -> bool:
    likelihood, family = problem.likelihood, problem.family
    edges, unit = family.eta_range, family.unit(problem.moments)

    def count(block: Block) -> Any:
        return np.isin(snapped(likelihood.finite_eta(block, coef), edges, unit), edges).sum()

    return bool(problem.total(count))


def _loss_at_edge(problem: Problem, coef: Array) -> float:
    likelihood, family = problem.likelihood, _exponential(problem)

    def loss(block: Block) -> Any:
        mean = family.mean(np.clip(likelihood.eta(block, coef), *family.eta_range))
        return block.total(family.loss(block.y, mean))

    return float(problem.total(loss))
