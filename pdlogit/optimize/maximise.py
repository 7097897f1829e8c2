"""The maximum of a likelihood, or its limit. This wraps the Newton loop.

A run that converges with full, well-conditioned curvature proves that there is no separation,
so an ordinary fit pays nothing for the check. Only a run that stalls sets off a search.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.matrix.basis import WEAK, conditioned
from pdlogit.matrix.block import Block
from pdlogit.optimize.newton import MAX_ITERATIONS, TOLERANCE, Run, Want, newton
from pdlogit.optimize.problem import Problem
from pdlogit.optimize.separation import Separation

_PILOT_TOLERANCE = 3e-2  # Less than the error that sampling brings.
_QUICK_SEARCH = 60  # With this few coefficients, a search of all directions costs little.


@dataclass(eq=False)
class Maximum:
    problem: Problem  # With the limit, and the family's final parameters.
    run: Run
    separation: Separation | None = None
    on_boundary: bool = False


def maximise(problem: Problem, start: Array | None = None, tolerance: float = TOLERANCE) -> Maximum:
    """A looser `tolerance` is for when the deviance is wanted, and not the curvature."""
    is_pilot, exact, family = problem.share < 1, tolerance <= TOLERANCE, problem.family
    final = Want.CURVATURE if is_pilot or (exact and family.is_canonical) else Want.LOSS
    separation, start, curvature = _warm_start(problem, start)
    history: list[tuple[Any, float]] = []
    is_warm, searched_all, rebased = start is not None, not family.can_separate, 0
    for attempt in range(12):
        problem = separation.limited
        starts = chain(
            [] if start is None else [separation.finite_part(start)], problem.cold_starts()
        )
        patience = MAX_ITERATIONS if searched_all and not is_warm else 2 + 2 * attempt
        run = newton(
            problem, starts, curvature, tolerance=tolerance, patience=patience, final=final
        )
        run.history = history = history + run.history
        start, curvature = run.coef, None
        is_regular = run.converged and run.curvature.is_full_rank
        is_weak = run.curvature.weakest < WEAK / 100 or not run.curvature.is_full_rank
        if is_regular and (not is_weak or is_pilot or rebased > 1):
            if exact and len(separation.span) > 1:
                separation = separation.widened()
            return Maximum(separation.limited, run, separation)
        if not is_regular and family.can_separate:
            found, has_levels = separation, bool(len(problem.design.local))
            few = len(run.coef) - problem.predictor.local.size <= _QUICK_SEARCH
            if few and has_levels and not attempt and not is_warm:
                found = found.anywhere(run.step, in_levels=False)  # Far fewer directions.
            if found is separation:
                found = found.where_moving(run)
            is_due = run.converged or attempt >= (1 if few and (is_pilot or not has_levels) else 3)
            if found is separation and not searched_all and is_due:
                found, searched_all = separation.anywhere(run.step), True
            if found is not separation:
                separation = found
                continue
        if is_warm and not is_regular:  # The start may be far off for a row that it never saw.
            start, is_warm, history = None, False, []
        elif (
            is_weak
            and not is_pilot
            and rebased < 2
            and (is_regular or (searched_all and family.is_convex))
        ):
            rebased += 1
            separation, start = _rebase(separation, run.coef)
            searched_all = not family.can_separate
        elif patience == MAX_ITERATIONS:
            break
    raise ConvergenceError(
        f"The {family.name} fit with the {family.link.name} link did not converge: its likelihood "
        "may have no maximum, as when the data asks for a mean that the link cannot give. "
        "Try another link, fewer terms, or pooling rare levels."
    )


def _warm_start(problem: Problem, start: Array | None) -> tuple[Separation, Array | None, Any]:
    """Fit a sample first. What is not separated in a sample is not separated in all the rows."""
    separation = Separation.of_levels(problem)
    sample = problem.data.pilot(problem.design)
    if sample is None or problem.family.is_quadratic or start is not None:
        return separation, start, None
    pilot = Problem(problem.likelihood, sample, problem.share * sample.size / problem.data.size)
    try:
        found = maximise(pilot, None, _PILOT_TOLERANCE)
    except ConvergenceError:
        return separation, None, None
    if found.separation is not None and (cone := found.separation.cone) is not None:
        return separation.within(cone.span, cone.direction), found.run.coef, None
    trusted = sample.size > 30 * len(problem.design.rest) + 100 * len(problem.design.local)
    return separation, found.run.coef, found.run.curvature if trusted else None


def _rebase(separation: Separation, coef: Array) -> tuple[Separation, Array]:
    """Condition the basis under the weights of the fit, which a steep curve makes very uneven."""
    problem, likelihood = separation.problem, separation.limited.likelihood

    def weight(block: Block) -> Array:
        block = Block(likelihood.basis.design, block.rows)  # The one that `coef` is in.
        weight = likelihood.predictor.row_weight(likelihood.information(block, coef))
        separated = np.isinf(np.atleast_2d(likelihood.eta(block, coef))).any(axis=0)
        return np.asarray(abs(weight) + block.weighted(separated * 0.1))

    basis = conditioned(likelihood.basis, problem.data, weight)
    if basis is likelihood.basis:
        return separation, coef
    rebased = problem.with_(basis=basis)
    start = rebased.predictor.from_user(problem.predictor.to_user(coef))
    return replace(separation, problem=rebased, cone=None, idle=None), start
