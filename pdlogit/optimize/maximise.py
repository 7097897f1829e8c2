"""The maximum of a likelihood, or its limit. This wraps the Newton loop.

A run that converges with full, well-conditioned curvature proves that there is no separation,
so an ordinary fit pays nothing for the check. Only a run that stalls sets off a search.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.matrix.arrow import Cholesky
from pdlogit.matrix.basis import WEAK, conditioned
from pdlogit.matrix.block import Block
from pdlogit.matrix.design import dense
from pdlogit.optimize.levels import can_sweep, swept
from pdlogit.optimize.newton import MAX_ITERATIONS, TOLERANCE, Iteration, Run, Want, newton
from pdlogit.optimize.problem import Problem
from pdlogit.optimize.separation import Separation
from pdlogit.runtime import thresholds

_ATTEMPTS = 12  # Each finds more separation, mends the start or the basis, or waits longer.
_REBASES = 2  # The second is at the weights of an accurate fit, so a third would gain nothing.
_PILOT_TOLERANCE = 3e-2  # Less than the error that sampling brings.
_QUICK_SEARCH = 60  # With this few coefficients, a search of all directions costs little.
#: The rows of a sample, for each column and each level, that make its curvature good for all.
_ROWS_PER_COLUMN, _ROWS_PER_LEVEL = 30, 100


@dataclass(eq=False)
class Maximum:
    problem: Problem  # With the limit, and the family's final parameters.
    run: Run[Cholesky]
    separation: Separation | None = None
    on_boundary: bool = False


def maximise(problem: Problem, start: Array | None = None, tolerance: float = TOLERANCE) -> Maximum:
    """Climb, and if that reaches no maximum, try each remedy in turn and climb again.

    A looser `tolerance` is for when the deviance is wanted, and not the curvature.
    """
    ascent = _Ascent(problem, start, tolerance)
    if start is None:
        ascent.start_from_pilot()
    for attempt in range(_ATTEMPTS):
        was_cut_short = ascent.is_impatient
        run = ascent.climb(attempt)
        if ascent.is_at_maximum(run):
            return ascent.maximum(run)
        may_go_on = (
            ascent.find_separation(run, attempt)
            or ascent.drop_warm_start(run)
            or ascent.rebase(run)
            or was_cut_short
        )
        if not may_go_on:
            break
    family = problem.family
    raise ConvergenceError(
        f"The {family.name} fit with the {family.link.name} link did not converge: its likelihood "
        "may have no maximum, as when the data asks for a mean that the link cannot give. "
        "Try another link, fewer terms, or pooling rare levels."
    )


def _is_regular(run: Run[Cholesky]) -> bool:
    return run.converged and run.curvature.is_full_rank


class _Ascent:
    """What is known so far. Each remedy returns whether it changed anything."""

    def __init__(self, problem: Problem, start: Array | None, tolerance: float) -> None:
        self.family, self.is_pilot, self.tolerance = problem.family, problem.share < 1, tolerance
        self.separation = Separation.of_levels(problem)
        self.start, self.is_warm = start, start is not None
        self.curvature: Cholesky | None = None  # To serve at the start.
        self.history: list[Iteration] = []
        self.may_separate = self.family.can_separate  # Until all directions have been searched.
        self.rebases = 0

    def start_from_pilot(self) -> None:
        """Fit a sample first. What is not separated in a sample is not separated in all rows."""
        problem = self.separation.problem
        sample = problem.data.pilot(problem.design)
        if sample is None or self.family.is_quadratic:
            return
        share = problem.share * sample.size / problem.data.size
        try:
            pilot = maximise(Problem(problem.likelihood, sample, share), None, _PILOT_TOLERANCE)
        except ConvergenceError:
            return
        self.start, self.is_warm = pilot.run.coef, True
        levels = len(problem.design.levels)
        columns = problem.design.size - levels
        if pilot.separation is not None and (cone := pilot.separation.cone) is not None:
            self.separation = self.separation.within(cone.span, cone.direction)
        elif sample.size > _ROWS_PER_COLUMN * columns + _ROWS_PER_LEVEL * levels:
            self.curvature = pilot.run.curvature
        elif levels and not self.is_pilot and can_sweep(problem):
            for _ in range(thresholds.LEVEL_SWEEPS):
                self.start = swept(self.separation.limited, self.separation.finite_part(self.start))

    @property
    def is_impatient(self) -> bool:
        """Whether a run stops soon after it stalls, as a remedy is left to try."""
        return self.may_separate or self.is_warm

    def climb(self, attempt: int) -> Run[Cholesky]:
        """Newton's method on what the separation found so far leaves finite."""
        problem = self.separation.limited
        warm = [] if self.start is None else [self.separation.finite_part(self.start)]
        # The last curvature serves again: for a pilot in the full fit, and else for the errors.
        keeps_curvature = self.is_pilot or (
            self.tolerance <= TOLERANCE and self.family.is_canonical
        )
        run = newton(
            problem,
            chain(warm, problem.cold_starts()),
            self.curvature,
            tolerance=self.tolerance,
            patience=2 + 2 * attempt if self.is_impatient else MAX_ITERATIONS,
            final=Want.CURVATURE if keeps_curvature else Want.LOSS,
        )
        run.history = self.history = self.history + run.history
        self.start, self.curvature = run.coef, None
        return run

    def is_at_maximum(self, run: Run[Cholesky]) -> bool:
        return _is_regular(run) and not self._wants_new_basis(run)

    def maximum(self, run: Run[Cholesky]) -> Maximum:
        separation = self.separation
        if self.tolerance <= TOLERANCE and separation.dimension > 1:
            separation = separation.widened()
        return Maximum(separation.limited, run, separation)

    def find_separation(self, run: Run[Cholesky], attempt: int) -> bool:
        """Search the likely directions first, and all of them once that is due."""
        if _is_regular(run) or not self.family.can_separate:
            return False
        known = found = self.separation
        levels = known.problem.predictor.levels.size
        is_narrow = len(run.coef) - levels <= _QUICK_SEARCH
        if is_narrow and levels and not attempt and not self.is_warm:
            found = known.anywhere(run.step, in_levels=False)  # Far fewer directions.
        if found is known:
            found = known.where_moving(run)
        is_cheap = is_narrow and (self.is_pilot or not levels)
        is_due = run.converged or attempt >= (1 if is_cheap else 3)
        if found is known and self.may_separate and is_due:
            found, self.may_separate = known.anywhere(run.step), False
        self.separation = found
        return found is not known

    def drop_warm_start(self, run: Run[Cholesky]) -> bool:
        """It may be far off for a row that it never saw."""
        if _is_regular(run) or not self.is_warm:
            return False
        self.start, self.is_warm, self.history = None, False, []
        return True

    def _wants_new_basis(self, run: Run[Cholesky]) -> bool:
        # The weights may cost two digits more than the basis allowed for before that is worth it.
        is_weak = run.curvature.weakest < WEAK / 100 or not run.curvature.is_full_rank
        return is_weak and not self.is_pilot and self.rebases < _REBASES

    def rebase(self, run: Run[Cholesky]) -> bool:
        """Mend weak curvature, once it is certain that a maximum exists."""
        has_maximum = _is_regular(run) or (not self.may_separate and self.family.is_convex)
        if not has_maximum or not self._wants_new_basis(run):
            return False
        self.separation, self.start = _rebase(self.separation, run.coef)
        self.rebases, self.may_separate = self.rebases + 1, self.family.can_separate
        return True


def _rebase(separation: Separation, coef: Array) -> tuple[Separation, Array]:
    """Condition the basis under the weights of the fit, which a steep curve makes very uneven."""
    problem, likelihood = separation.problem, separation.limited.likelihood

    def weight(block: Block) -> Array:
        block = Block(likelihood.basis.design, block.rows)  # The one that `coef` is in.
        weight = likelihood.predictor.row_weight(likelihood.information(block, coef))
        separated = np.isinf(np.atleast_2d(likelihood.eta(block, coef))).any(axis=0)
        # Separated rows weigh as ordinary ones do, or their columns would seem to be empty.
        return np.asarray(abs(weight) + block.weighted(separated * 0.1))

    basis = conditioned(likelihood.basis, problem.data, weight)
    if basis is likelihood.basis:
        return separation, coef
    rebased = problem.with_(basis=basis)

    def restated(coef: Array) -> Array:
        return rebased.predictor.from_user(problem.predictor.to_user(coef))

    found = Separation(rebased, separation.pure)
    if separation.cone is not None:  # Without it, `coef` may fit the separated rows very badly.
        found = found.within(restated(dense(separation.span)), restated(separation.cone.direction))
    return found, restated(coef)
