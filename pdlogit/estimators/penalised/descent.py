"""Proximal Newton descent of several fits together, from one strength to the next."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.estimators.penalised.cost import hessians_at
from pdlogit.estimators.penalised.curvature import Hessians
from pdlogit.estimators.penalised.penalty import Penalty
from pdlogit.estimators.penalised.quadratic import newton_step
from pdlogit.estimators.penalised.training import Points, Training

#: What the optimality conditions may be missed by, as shares of a row's typical score and of the
#: penalty's pull. Along a path that is finer than glmnet's default, and at the end near rounding.
PATH_TOLERANCE, PATH_SHARE = 5e-5, 3e-3
FINAL_TOLERANCE, FINAL_SHARE = 1e-11, 1e-7
_ROUNDING = 1e-6  # A fit that can get no nearer than this share has met the rounding of its data.
#: Columns that are collinear, as a factor's are, can leave a lasso many solutions. A ridge of this
#: share picks the one of least norm, which no order of the levels or the terms changes.
_TIE_BREAK = 1e-6
#: A fold may alias or separate unpenalised terms that all the rows do not. This share of a row's
#: curvature, as a ridge in the folds alone, gives them an estimate.
_FOLD_RIDGE = 1e-6
_DAMPING = 1e-14  # Of a row's curvature, for coefficients that no row has any curvature in.
_SLOW = 0.2  # A step that leaves more of the violation calls for new Hessians.
_PATIENCE = 3  # Passes beyond one for each strength, after which new Hessians are worth their cost.
_MAX_STEPS = 200
_STALLED = 4
#: The next point from the last few, latest first: by polynomials in the log of the strength.
_EXTRAPOLATION = ((1,), (2, -1), (3, -3, 1))


@dataclass(frozen=True)
class Sizes:
    """Typical values in the rows, which make the tolerances free of units."""

    curvature: float
    predictor: float  # A change in the linear predictor.

    def score(self, loss: float) -> float:
        return float(np.sqrt(2 * max(loss, 0) * self.curvature)) + 1e-8 * self.gradient

    @property
    def gradient(self) -> float:
        return self.curvature * self.predictor


class Descent:
    def __init__(self, training: Training, l1_ratio: float, sizes: Sizes, coef: Array) -> None:
        """`coef` has a start for each fit."""
        self.training, self.l1_ratio, self.sizes = training, l1_ratio, sizes
        self.movable = training.units != 0
        self.points = training(training.fits, coef)
        self.hessians: Hessians | None = None  # Of all the fits, while they are good enough.
        self.history: list[tuple[float, float]] = []
        self._extra_passes = 0
        in_folds = (training.fits > 0)[:, None] & ~training.penalised & training.is_slope
        self._fold_ridge = _FOLD_RIDGE * sizes.curvature * in_folds

    def penalty(self, strength: float, breaks_ties: bool = True) -> Penalty:
        l1, penalised = strength * self.l1_ratio, self.training.penalised
        tie_break = _TIE_BREAK * min(l1 / self.sizes.predictor, self.sizes.curvature)
        l2 = (strength - l1 + tie_break * breaks_ties) * penalised + self._fold_ridge
        damping = _DAMPING * self.sizes.curvature + tie_break * (not breaks_ties)
        return Penalty(l1, penalised, l2, damping)

    def _tolerance(self, strength: float, of_score: float, of_pull: float) -> float:
        score = self.sizes.score(self.points.loss[0])
        pull = strength * (self.l1_ratio + (1 - self.l1_ratio) * self.sizes.predictor)
        return max(min(of_score * score, of_pull * pull), 1e-14 * score)

    def follow(self, strengths: Array) -> Iterator[Points]:
        """The fits at each of some strengths, which fall by equal ratios."""
        trail: list[Points] = []
        for strength in strengths.tolist():
            tolerance = self._tolerance(strength, PATH_TOLERANCE, PATH_SHARE)
            self.minimise(self.penalty(strength), tolerance, *self._guess(trail))
            trail = [self.points, *trail][: len(_EXTRAPOLATION)]
            yield self.points

    def settle(self, strength: float) -> None:
        """Go to the minimum at one strength, as near as rounding allows."""
        tolerance = self._tolerance(strength, FINAL_TOLERANCE, FINAL_SHARE)
        for breaks_ties in (True, False):
            penalty = self.penalty(strength, breaks_ties)
            if penalty.violation(self.points.coef, self.points.gradient).max() > tolerance:
                self.minimise(penalty, tolerance, self.points.coef, self.points.gradient)

    def _guess(self, trail: list[Points]) -> tuple[Array, Array]:
        """Coefficients and their gradient, both extrapolated.

        A Newton step from there needs no pass first, and its error is of a higher order than that
        of either guess. So one pass, which checks the result, is mostly all that a strength takes.
        """
        if len(trail) < 2:
            return self.points.coef, self.points.gradient
        terms = list(zip(_EXTRAPOLATION[len(trail) - 1], trail))
        coef = sum(weight * points.coef for weight, points in terms)
        return np.asarray(coef), np.asarray(sum(weight * p.gradient for weight, p in terms))

    def _first_step(self, penalty: Penalty, slack: float, coef: Array, gradient: Array) -> Array:
        fits, latest = self.training.fits, self.points.coef
        if self.hessians is None or self.hessians.working_set is not None:
            used = np.where(coef == 0, latest, coef)
            self.hessians = hessians_at(
                self.training, penalty, fits, used, gradient, may_share=True
            )
            self._extra_passes = 0
        if penalty.l1:  # Start with the signs that are likely.
            overshoot = coef * ((coef * latest <= 0) & penalty.penalised)
            if overshoot.any():
                coef, gradient = coef - overshoot, gradient + _times(self.hessians, fits, overshoot)
        return newton_step(self.hessians, penalty, fits, self.movable, coef, gradient, slack)

    def minimise(self, penalty: Penalty, tolerance: float, coef: Array, gradient: Array) -> None:
        """Take a step from `coef`, and then more until each fit meets the optimality conditions."""
        training, fits, slack = self.training, self.training.fits, tolerance / 4
        trial = training(fits, self._first_step(penalty, slack, coef, gradient))
        if (penalty.violation(trial.coef, trial.gradient) <= tolerance).all() and np.isfinite(
            trial.loss
        ).all():
            self.points = trial
            self.history.append((2 * float(trial.loss[0]), 1.0))
            return
        points, hessians = self.points[fits], self.hessians
        assert hessians is not None
        violation = penalty.violation(points.coef, points.gradient)
        shares, idle = np.ones(len(fits)), np.zeros(len(fits), int)
        floor = _ROUNDING * self.sizes.score(points.loss[0])
        is_fresh = np.zeros(len(fits), bool)
        for _ in range(_MAX_STEPS):
            own, before = penalty[fits], violation[fits]
            after = own.violation(trial.coef, trial.gradient)
            old, new = points.loss[fits] + own(points.coef[fits]), trial.loss + own(trial.coef)
            # Near the minimum the objective changes by less than its rounding.
            is_better = (new <= old + abs(old) * np.where(after < before, 1e-8, 0)) | (
                (after <= tolerance) & np.isfinite(new)
            )
            points[fits[is_better]], violation[fits[is_better]] = trial[is_better], after[is_better]
            self.history.append((2 * float(points.loss[0]), float(shares[0])))
            is_slow = ~is_better | (after > _SLOW * before)
            shares[fits] = np.where(is_better, 1, shares[fits] / (1 + is_fresh[fits]))
            idle[fits] = np.where(violation[fits] > 0.9 * before, idle[fits] + 1, 0)
            is_done = (violation <= tolerance) | ((idle >= _STALLED) & (violation <= floor))
            is_slow, fits = is_slow[~is_done[fits]], fits[~is_done[fits]]
            if not len(fits):
                self.points = points
                return
            own, here = penalty[fits], points[fits]
            self._extra_passes += 1
            if is_slow.any() or self._extra_passes >= _PATIENCE:
                self.hessians = None
            is_fresh[:] = is_slow.any() or not _covers(hessians, own, fits, here, slack)
            if is_fresh[0]:
                hessians = hessians_at(training, own, fits, here.coef, here.gradient)
            target = newton_step(
                hessians, own, fits, self.movable[fits], here.coef, here.gradient, slack
            )
            trial = training(fits, target + (1 - shares[fits, None]) * (here.coef - target))
        family = training.likelihood.family
        raise ConvergenceError(
            f"The penalised {family.name} fit with the {family.link.name} link did not converge. "
            "Try another link, a greater strength, or fewer unpenalized terms."
        )


def _times(hessians: Hessians, fits: Array, vectors: Array) -> Array:
    """H v, in the working set if there is one."""
    if hessians.working_set is None:
        return hessians.times(fits, vectors)
    chosen, product = hessians.working_set[fits], np.zeros(vectors.shape)
    inside = hessians.times(fits, np.take_along_axis(vectors, chosen, 1))
    np.put_along_axis(product, chosen, inside, 1)
    return product


def _covers(hessians: Hessians, penalty: Penalty, fits: Array, here: Points, slack: float) -> bool:
    """Whether the working sets have every coefficient that would move."""
    if hessians.working_set is None:
        return True
    moves = (abs(here.gradient) > penalty.l1 + slack) | (here.coef != 0)
    np.put_along_axis(moves, hessians.working_set[fits], False, 1)
    return not moves.any()
