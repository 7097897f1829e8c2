"""The proximal Newton method (Lee, Sun and Saunders) for several fits under one penalty.

Each step minimises a quadratic model of the loss plus the penalty, and one pass over the rows then
checks it. Hessians are kept from one strength to the next, for as long as the steps converge fast.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.estimators.penalised.cost import hessians_at
from pdlogit.estimators.penalised.curvature import Hessians
from pdlogit.estimators.penalised.penalty import Penalty
from pdlogit.estimators.penalised.quadratic import newton_step
from pdlogit.estimators.penalised.training import Points, Training

_SLOW = 0.2  # A step that leaves more of the violation calls for new Hessians.
_PATIENCE = 3  # Passes beyond one for each strength, after which new Hessians are worth their cost.
_MAX_STEPS = 1000  # Where the loss is not convex, the steps are short and converge only linearly.
_STALLED = 4  # Steps in a row that gain nothing.
_FLAT = 1e-8  # Near the minimum, a smaller share of the objective may be only its rounding.


class Tolerance(NamedTuple):
    """What the optimality conditions may be missed by."""

    wanted: float
    stalled: float  # By a fit that gets no nearer, having met the rounding of its data.

    @property
    def slack(self) -> float:
        """Of one step's quadratic model."""
        return self.wanted / 4


class Guess(NamedTuple):
    """Where to step from. The gradient need not be exact."""

    coef: Array
    gradient: Array


class _Standing:
    """The best point of each fit so far, and how its steps have fared."""

    def __init__(self, points: Points, penalty: Penalty, tolerance: Tolerance) -> None:
        self.points, self.penalty, self.tolerance = points, penalty, tolerance
        self.violation = penalty.violation(points.coef, points.gradient)
        self.shares = np.ones(len(points.loss))  # Of the next step.
        self.idle = np.zeros(len(points.loss), int)  # Steps in a row that gained next to nothing.

    def judge(self, fits: Array, trial: Points, is_fresh: Array) -> Array:
        """Keep the trials that are better, and say which fits were slow or got worse."""
        penalty, before = self.penalty[fits], self.violation[fits]
        after = penalty.violation(trial.coef, trial.gradient)
        old = self.points.loss[fits] + penalty(self.points.coef[fits])
        new = trial.loss + penalty(trial.coef)
        is_better = new <= old + _FLAT * abs(old) * (after < before)
        is_better |= (after <= self.tolerance.wanted) & np.isfinite(new)
        self.points[fits[is_better]] = trial[is_better]
        self.violation[fits[is_better]] = after[is_better]
        # A step that failed is halved only if its Hessian was not to blame.
        self.shares[fits] = np.where(is_better, 1, self.shares[fits] / (1 + is_fresh))
        self.idle[fits] = np.where(self.violation[fits] > 0.9 * before, self.idle[fits] + 1, 0)
        return np.asarray(~is_better | (after > _SLOW * before))

    def is_done(self, fits: Array) -> Array:
        has_stalled = self.idle[fits] >= _STALLED
        limit = np.where(has_stalled, max(self.tolerance), self.tolerance.wanted)
        return np.asarray(self.violation[fits] <= limit)


class ProximalNewton:
    def __init__(self, training: Training) -> None:
        self.training, self.movable = training, training.units != 0
        self.hessians: Hessians | None = None  # Of all the fits, while they are good enough.
        self.history: list[tuple[float, float]] = []  # Of the first fit: deviance, and step.
        self._extra_passes = 0

    def step_from(
        self, penalty: Penalty, tolerance: Tolerance, latest: Array, guess: Guess
    ) -> Array:
        """The coefficients of every fit after one step. `latest` are those at the last strength."""
        fits, hessians = self.training.fits, self._hessians_for_all(penalty, latest, guess)
        coef, gradient = _without_overshoot(hessians, penalty, fits, latest, guess)
        return newton_step(hessians, penalty, fits, self.movable, coef, gradient, tolerance.slack)

    def minimise(
        self, penalty: Penalty, tolerance: Tolerance, start: Points, coef: Array
    ) -> Points:
        """`coef` is from `step_from`. If it is no better, the search goes on from `start`."""
        training, fits, hessians = self.training, self.training.fits, self.hessians
        assert hessians is not None
        trial = training(fits, coef)
        violation = penalty.violation(trial.coef, trial.gradient)
        if (violation <= tolerance.wanted).all() and np.isfinite(trial.loss).all():
            self.history.append((2 * float(trial.loss[0]), 1.0))
            return trial
        standing, is_fresh = _Standing(start[fits], penalty, tolerance), np.zeros(len(fits), bool)
        is_slow = self._judged(standing, fits, trial, is_fresh)
        del trial  # With a huge factor, each array of fits by coefficients counts.
        for _ in range(_MAX_STEPS):
            if (is_done := standing.is_done(fits)).all():
                return standing.points
            fits, is_fresh, slack = fits[~is_done], is_slow[~is_done], tolerance.slack
            own, here = penalty[fits], standing.points[fits]
            self._extra_passes += 1
            if is_fresh.any() or not _covers(hessians, own, fits, here, slack):
                hessians, is_fresh = self._renewed(hessians, own, fits, here, is_fresh)
            movable = self.movable[fits]
            coef = newton_step(hessians, own, fits, movable, here.coef, here.gradient, slack)
            coef += (1 - standing.shares[fits, None]) * (here.coef - coef)
            del own, here
            is_slow = self._judged(standing, fits, training(fits, coef), is_fresh)
        family = training.likelihood.family
        raise ConvergenceError(
            f"The penalised {family.name} fit with the {family.link.name} link did not converge. "
            "Try another link, a greater strength, or fewer unpenalized terms."
        )

    def _judged(self, standing: _Standing, fits: Array, trial: Points, is_fresh: Array) -> Array:
        share = float(standing.shares[0])
        is_slow = standing.judge(fits, trial, is_fresh)
        self.history.append((2 * float(standing.points.loss[0]), share))
        return is_slow

    def _hessians_for_all(self, penalty: Penalty, latest: Array, guess: Guess) -> Hessians:
        kept, training = self.hessians, self.training
        if kept is not None and kept.working_set is None and self._extra_passes < _PATIENCE:
            return kept
        self.hessians = kept = None  # To free their memory first.
        coef = np.where(guess.coef == 0, latest, guess.coef)
        self._extra_passes, fits = 0, training.fits
        self.hessians = hessians_at(training, penalty, fits, coef, guess.gradient, may_share=True)
        return self.hessians

    def _renewed(
        self, hessians: Hessians, penalty: Penalty, fits: Array, here: Points, is_slow: Array
    ) -> tuple[Hessians, Array]:
        """Hessians for the fits that go on, and which of those are new."""
        if hessians.renew(self.training, fits[is_slow], here.coef[is_slow]):
            self._extra_passes = max(self._extra_passes - 1, 0)
            return hessians, is_slow
        self.hessians = None
        fresh = hessians_at(self.training, penalty, fits, here.coef, here.gradient)
        return fresh, np.ones(len(fits), bool)


def _without_overshoot(
    hessians: Hessians, penalty: Penalty, fits: Array, latest: Array, guess: Guess
) -> Guess:
    """A coefficient that was extrapolated past zero most likely stops there."""
    if not penalty.l1:
        return guess
    overshoot = guess.coef * ((guess.coef * latest <= 0) & penalty.penalised)
    if not overshoot.any():
        return guess
    if hessians.working_set is None:
        return Guess(guess.coef - overshoot, guess.gradient + hessians.times(fits, overshoot))
    chosen, rise = hessians.working_set[fits], np.zeros(overshoot.shape)
    inside = hessians.times(fits, np.take_along_axis(overshoot, chosen, 1))
    np.put_along_axis(rise, chosen, inside, 1)
    return Guess(guess.coef - overshoot, guess.gradient + rise)


def _covers(hessians: Hessians, penalty: Penalty, fits: Array, here: Points, slack: float) -> bool:
    """Whether the working sets have every coefficient that would move."""
    if hessians.working_set is None:
        return True
    moves = (abs(here.gradient) > penalty.l1 + slack) | (here.coef != 0)
    np.put_along_axis(moves, hessians.working_set[fits], False, 1)
    return not moves.any()
