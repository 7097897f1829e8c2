"""The maximum of a likelihood with absorbed effects, or its limit. This wraps the Newton loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.estimators.absorbed.information import Information
from pdlogit.estimators.absorbed.limits import Limits, Peeled
from pdlogit.estimators.absorbed.panel import Panel, Working
from pdlogit.estimators.absorbed.problem import PanelProblem
from pdlogit.estimators.absorbed.regression import Regression, regression
from pdlogit.families.exponential import Exponential
from pdlogit.families.family import Family
from pdlogit.matrix.block import Block
from pdlogit.optimize.newton import MAX_ITERATIONS, TOLERANCE, Iteration, Run, newton
from pdlogit.results.estimate import NO_DEVIANCE

R = TypeVar("R")

#: Steps that hardly shrink, before each search for separation. Far rows stall a regular fit too.
_PATIENCE = (3, 4, 6, 10, 20, MAX_ITERATIONS)
_SEARCHES = 3  # After so many in vain, no row that is still moving is separated.
_LOSS_DIGITS = 1e-13  # A smaller share of the loss is lost in adding it up.
_ONE_STEP = 1e-6  # For least squares, whose second step only mends the error of the first.
_MOVING = 0.05  # A row that a step helps by more has not settled.
_FAR = 5.0  # A linear predictor this far on its outcome's side may be on its way to a limit.
_FADED = 1e-9  # A column with less of its own may rest on rows that have lost all their weight.
_INSIDE = 0.03  # The share of their room by which responses are first kept off the range's edges.


@dataclass(frozen=True, eq=False)
class PanelMaximum:
    problem: PanelProblem
    run: Run[Information]

    @property
    def family(self) -> Family:
        return self.problem.loss.family

    @property
    def limits(self) -> Limits:
        return self.problem.loss.limits

    @property
    def deviance(self) -> float:
        deviance = 2 * max(self.run.loss, 0)
        is_none = deviance < NO_DEVIANCE * self.problem.means.moments[0]
        return 0.0 if is_none and not self.limits.is_empty else deviance

    @cached_property
    def of_all_rows(self) -> Regression:
        """Which columns are aliased. None is, unless it is so without the separated rows too."""
        first = self.problem.first
        if self.limits.is_empty or not first.aliased.any():
            return first
        return regression(self.problem.panel, lambda b: Working(np.zeros(b.size), np.ones(b.size)))

    def total(self, function: Callable[[Block, Array], R]) -> R:
        """One pass, in which `function` is given each block and its means."""
        loss, coef = self.problem.loss, self.run.coef

        def of_block(block: Block) -> R:
            eta = loss.eta(coef, block, loss.columns.of(block))
            loss.at_limits(block, eta)
            return function(block, loss.family.mean(eta))

        return self.problem.panel.total(of_block)

    def refit(self, family: Family, tolerance: float) -> PanelMaximum:
        """For another shape of the same family, which separates the same rows."""
        problem = self.problem.with_family(family)
        run = newton(problem, [self.run.coef], tolerance=tolerance)
        if not (run.converged or _is_flat(problem, run)):
            raise _no_maximum(family)
        return PanelMaximum(problem, replace(run, history=self.run.history + run.history))

    def information(self) -> Information:
        """That which standard errors come from."""
        if self.family.is_canonical:
            return self.run.curvature
        return self.problem.information(self.run.coef)


def maximise(panel: Panel, family: Family, peeled: Peeled) -> PanelMaximum:
    """A run that converges without a stall shows that nothing else is separated."""
    limits = Limits(panel.shape, peeled)
    tolerance = _ONE_STEP if family.is_quadratic else TOLERANCE
    while True:  # Each turn but the last sets more rows aside.
        problem = PanelProblem.of(panel, family, limits)
        starts = _inside(problem) if family.has_boundary else problem.starts()
        history: list[Iteration] = []
        for attempt, patience in enumerate(_PATIENCE if family.can_separate else _PATIENCE[-1:]):
            run = newton(problem, starts, tolerance=tolerance, patience=patience)
            history, starts = history + run.history, iter([run.coef])
            is_plain = run.converged and not attempt and run.curvature.weakest > _FADED
            found = limits if is_plain else _separation(problem, run)
            if found is not limits:
                break
            if run.converged or (attempt >= _SEARCHES and _is_flat(problem, run)):
                return PanelMaximum(problem, replace(run, history=history))
        else:
            raise _no_maximum(family)
        limits = found


def _separation(problem: PanelProblem, run: Run[Information]) -> Limits:
    """The limits, with a further direction if the last step or all the steps together show one."""
    loss = problem.loss
    for hint, least in ((run.step, _MOVING), (run.coef, _FAR)):
        if loss.family.can_separate and np.isfinite(hint).all():
            hint = loss.columns.in_shape(hint)
            found = loss.limits.widened(problem.panel, loss.family, hint, least)
            if found is not loss.limits:
                return found
    return loss.limits


def _inside(problem: PanelProblem) -> Iterable[Array]:
    """A start from behind a barrier, without which a step could strand a mean on its edge."""
    family = problem.loss.family
    assert isinstance(family, Exponential)
    typical = float(family.link.mean(problem.means.eta))
    smoothed = replace(family, smoothing=_INSIDE * min(typical, family.mean_range[1] - typical))
    run = newton(problem.with_family(smoothed), problem.starts(), tolerance=1e-3, patience=10)
    return chain([run.coef, run.coef - run.step], problem.starts())


def _no_maximum(family: Family) -> ConvergenceError:
    if family.has_boundary:
        return ConvergenceError(
            f"The maximum puts some means on the edge of their range, which absorbed effects "
            f"cannot follow under the {family.link.name} link. Use the {family.links[0]} link, or "
            "write the factors as terms."
        )
    return ConvergenceError(
        f"The {family.name} fit with the {family.link.name} link and absorbed effects did not "
        "converge: some level may ask for a mean that the link cannot give. Try another link, "
        "fewer terms, or pooling rare levels."
    )


def _is_flat(problem: PanelProblem, run: Run[Information]) -> bool:
    """Whether all that still moves is the effects of levels that are fitted to every digit.

    Their maximum is finite, but lies so deep in the tails that the likelihood cannot show where.
    """
    of_slopes = run.step * (np.arange(len(run.step)) < len(problem.loss.columns))
    is_spent = run.gradient @ run.step <= _LOSS_DIGITS * run.loss
    is_settled = problem.size(of_slopes, run.coef) < TOLERANCE
    return bool(is_spent and is_settled and run.curvature.weakest > _FADED)
