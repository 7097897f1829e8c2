"""Several fits going down the strengths together: their penalties, tolerances and warm starts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.penalised.newton import Guess, ProximalNewton, Tolerance
from pdlogit.estimators.penalised.penalty import Penalty
from pdlogit.estimators.penalised.training import Points, Training

#: What the optimality conditions may be missed by, as shares of a row's typical score and of the
#: penalty's pull. Along a path that is finer than glmnet's default, and at the end near rounding.
PATH_TOLERANCE, PATH_SHARE = 5e-5, 3e-3
FINAL_TOLERANCE, FINAL_SHARE = 1e-11, 1e-7
FINAL_MISS = 1e-9  # In the response's own units, however large, if rounding allows.
_FINEST = 1e-14
_ROUNDING = 1e-6  # A fit that can get no nearer than this share has met the rounding of its data.
#: Columns that are collinear, as a factor's are, can leave a lasso many solutions. A ridge of this
#: share picks the one of least norm, which no order of the levels or the terms changes.
_TIE_BREAK = 1e-6
#: A fold may alias or separate unpenalised terms that all the rows do not. This share of a row's
#: curvature, as a ridge in the folds alone, gives them an estimate.
_FOLD_RIDGE = 1e-6
_DAMPING = 1e-14  # Of a row's curvature, for coefficients that no row has any curvature in.
#: Points from which the next is extrapolated. A lasso's path has kinks, and a ridge's has none.
_LASSO_TRAIL, _RIDGE_TRAIL = 3, 4


@dataclass(frozen=True)
class Sizes:
    """Typical values in the rows, which make the tolerances free of units."""

    curvature: float
    predictor: float  # A change in the linear predictor.

    def score(self, loss: float) -> float:
        """A row's, from loss = score^2 / (2 curvature). It stays above zero for an exact fit."""
        return float(np.sqrt(2 * max(loss, 0) * self.curvature)) + 1e-8 * self.gradient

    @property
    def gradient(self) -> float:
        return self.curvature * self.predictor


class Descent:
    def __init__(self, training: Training, l1_ratio: float, sizes: Sizes, coef: Array) -> None:
        """`coef` has a start for each fit."""
        self.training, self.l1_ratio, self.sizes = training, l1_ratio, sizes
        self.points = training(training.fits, coef)
        self.newton = ProximalNewton(training)
        is_free = training.is_slope & ~training.penalised
        is_fold = training.fits > 0 if is_free.any() else [False]
        self._fold_ridge = _FOLD_RIDGE * sizes.curvature * np.outer(is_fold, is_free)

    def penalty(self, strength: float, breaks_ties: bool = True) -> Penalty:
        l1, penalised = strength * self.l1_ratio, self.training.penalised
        tie_break = _TIE_BREAK * min(l1 / self.sizes.predictor, self.sizes.curvature)
        l2, damping = strength - l1, _DAMPING * self.sizes.curvature
        if breaks_ties:
            l2 += tie_break
        else:  # It then only steadies the steps, and leaves the minimum where it is.
            damping += tie_break
        return Penalty(l1, penalised, l2 * penalised + self._fold_ridge, damping)

    def _tolerance(
        self, strength: float, of_score: float, of_pull: float, most: float = np.inf
    ) -> Tolerance:
        score = self.sizes.score(self.points.loss[0])
        pull = strength * (self.l1_ratio + (1 - self.l1_ratio) * self.sizes.predictor)
        wanted = max(min(of_score * score, of_pull * pull, most), _FINEST * score)
        return Tolerance(wanted, _ROUNDING * score)

    def follow(self, strengths: Array) -> Iterator[Points]:
        """The fits at each of some strengths, which fall by equal ratios."""
        trail: list[Points] = []
        for strength in strengths.tolist():
            tolerance = self._tolerance(strength, PATH_TOLERANCE, PATH_SHARE)
            penalty = self.penalty(strength)
            coef = self.newton.step_from(penalty, tolerance, self.points.coef, self._guess(trail))
            del trail[(_LASSO_TRAIL if self.l1_ratio else _RIDGE_TRAIL) - 1 :]
            self.points = self.newton.minimise(penalty, tolerance, self.points, coef)
            trail.insert(0, self.points)
            yield self.points

    def settle(self, strength: float) -> None:
        """Go to the minimum at one strength, as near as rounding allows."""
        tolerance = self._tolerance(strength, FINAL_TOLERANCE, FINAL_SHARE, FINAL_MISS)
        for breaks_ties in (True, False):
            penalty, guess = self.penalty(strength, breaks_ties), self._guess([])
            if penalty.violation(*guess).max() > tolerance.wanted:
                coef = self.newton.step_from(penalty, tolerance, self.points.coef, guess)
                self.points = self.newton.minimise(penalty, tolerance, self.points, coef)

    def _guess(self, trail: list[Points]) -> Guess:
        """Coefficients and their gradient, by polynomials in the log of the strength.

        A Newton step from there needs no pass first, and its error is of a higher order than that
        of either guess. So one pass, which checks the result, is mostly all that a strength takes.
        """
        if len(trail) < 2:
            return Guess(self.points.coef, self.points.gradient)
        # The polynomial through n equally spaced points makes their n-th difference with the
        # next one zero, which gives these binomial weights.
        terms = [((-1) ** k * comb(len(trail), k + 1), points) for k, points in enumerate(trail)]
        coef = sum(weight * points.coef for weight, points in terms)
        gradient = sum(weight * points.gradient for weight, points in terms)
        return Guess(np.asarray(coef), np.asarray(gradient))
