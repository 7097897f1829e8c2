"""The path of strengths, its cross-validated deviance, and the strength that this chooses."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.errors import ConvergenceError
from pdlogit.estimators.penalised.cost import hessians_at
from pdlogit.estimators.penalised.descent import Descent
from pdlogit.estimators.penalised.training import Points

STRENGTHS = 100
TALL_RANGE, WIDE_RANGE = 1e-4, 1e-2  # The last strength over the first, as in glmnet.
LEAST_L1_RATIO = 1e-3  # No ridge zeroes anything, so glmnet starts as this elastic net would.
_PAST_MINIMUM = 8  # Strengths in a row that are all worse, before a rise is believed.
#: Where the columns could fit any response: the shares by which the held-out deviance must have
#: risen, and the fit's own fallen. Under a strong common factor both drift by less, for as long as
#: it takes the columns' differences to enter.
_WIDE_RISE, _WIDE_FALL = 0.02, 0.05
#: A ridge's deviances are smooth in the log of its strength. They are computed at every third,
#: and the rest follow from the nearest six, more closely than the fits converge.
RIDGE_STRIDE, _NODES = 3, 6
_RATIO = 0.5  # Of the strengths that lead a lasso down to a given one.


@dataclass(frozen=True, eq=False)
class PenaltyPath:
    """Deviances are per unit of weight."""

    strength: Array
    n_nonzero: Array  # Of the penalised coefficients.
    deviance: Array
    cv_deviance: Array
    cv_std_error: Array

    @classmethod
    def of_one(cls, descent: Descent, strength: float) -> PenaltyPath:
        """Where the fit to all the rows now stands."""
        values = strength, _nonzero(descent), 2 * descent.points.loss[0], np.nan, np.nan
        return cls(*(np.array([value]) for value in values))

    @property
    def table(self) -> Table:
        return {field.name: getattr(self, field.name).copy() for field in fields(self)}

    @property
    def still_falls(self) -> bool:
        return self.chosen("cv") == len(self.strength) - 1

    def chosen(self, rule: str) -> int:
        """The place of the lowest deviance, or for "1se" of the first within an error of it."""
        best = int(self.cv_deviance.argmin())
        margin = self.cv_std_error[best] if rule == "1se" else 0
        return int((self.cv_deviance <= self.cv_deviance[best] + np.nan_to_num(margin)).argmax())


def _nonzero(descent: Descent) -> int:
    return int(np.count_nonzero(descent.points.coef[0, descent.training.penalised]))


def _steepest(descent: Descent) -> float:
    """The l1 that just keeps every penalised coefficient at zero, where the descent starts."""
    gradient = abs(descent.points.gradient[0, descent.training.penalised])
    return max(float(gradient.max(initial=0)), 1e-9 * descent.sizes.gradient)


def strengths_of(descent: Descent, is_wide: bool) -> Array:
    """A ridge is in units of curvature and a lasso in those of the gradient.

    The two differ by the unit of the linear predictor, which is the response's under an identity
    link. So that a ridge's path gives the same fits in cents as in dollars, it is divided by that.
    """
    steepest, l1_ratio = _steepest(descent), descent.l1_ratio
    of_ridge = steepest / descent.sizes.predictor / LEAST_L1_RATIO
    first = steepest / max(l1_ratio, LEAST_L1_RATIO) if l1_ratio else of_ridge
    last = min(first, of_ridge / (1 - l1_ratio) if l1_ratio < 1 else np.inf)
    return np.geomspace(first, last * (WIDE_RANGE if is_wide else TALL_RANGE), STRENGTHS)


def descend_to(descent: Descent, strength: float) -> None:
    """From the unpenalised terms alone. By strides, the signs of a lasso change a few at a time."""
    if descent.l1_ratio:
        first = _steepest(descent) / descent.l1_ratio
        count = min(int(np.log(strength / first) / np.log(_RATIO)), 20)
        for _ in descent.follow(first * _RATIO ** np.arange(1, count + 1)):
            pass
    descent.settle(strength)


class ValidatedPath(NamedTuple):
    path: PenaltyPath
    coef: Array  # Of the fit to all the rows, at the lowest cross-validated deviance.


def cross_validate(descent: Descent, strengths: Array) -> ValidatedPath:
    training, stride = descent.training, 1 if descent.l1_ratio else RIDGE_STRIDE
    held = training.weight[0] - training.weight[1:]  # By each fold.
    shares = held / held.sum()
    if (training.is_slope & ~training.penalised).any():
        descent.settle(strengths[0])  # Any that a fold separates must not drift along the path.
    is_tall = training.data.size >= 2 * len(training.penalised)
    counts, deviances, by_fold, means = [], [], [], []
    best, coef = 0, descent.points.coef[0]
    for place, points in enumerate(_while_converging(descent, strengths[::stride])):
        counts.append(_nonzero(descent))
        deviances.append(2 * points.loss[0])
        by_fold.append(2 * points.held_out_loss[1:] / held)
        means.append(float(_or_infinite(by_fold[-1] @ shares)))
        if means[-1] < means[best] or not place:
            best, coef = place, points.coef[0].copy()
        elif (place - best) * stride >= _PAST_MINIMUM and means[-1] > means[-2]:
            rise = means[-1] - means[best]
            if not rise > _std_error(by_fold[-1] - by_fold[best], shares):
                continue
            fall = 1 - deviances[-1] / deviances[best]
            fits_noise = rise > _WIDE_RISE * means[best] and fall > _WIDE_FALL
            if (rise > _left_to_gain(descent, points)) if is_tall else fits_noise:
                break
    held_out = _interpolated(np.array(by_fold), stride)
    path = PenaltyPath(
        strengths[: len(held_out)],
        np.repeat(counts, stride)[: len(held_out)],
        _interpolated(np.array(deviances), stride),
        _or_infinite(held_out @ shares),
        _std_error(held_out, shares),
    )
    return ValidatedPath(path, coef)


def _while_converging(descent: Descent, strengths: Array) -> Iterator[Points]:
    """As in glmnet, the path ends before a strength at which some fit finds no minimum.

    Under a weak penalty, a loss that is not convex can draw a mean into a pit at a tiny response.
    """
    points = descent.follow(strengths)
    yield next(points)
    with suppress(ConvergenceError):
        yield from points


def _or_infinite(deviance: Array) -> Array:
    """A held-out row may get a mean that is out of its range."""
    return np.where(np.isfinite(deviance), deviance, np.inf)


def _interpolated(values: Array, stride: int) -> Array:
    """At `stride` times as many places along the first axis, by Lagrange's local polynomials."""
    if stride == 1:
        return values
    places, nodes = np.arange((len(values) - 1) * stride + 1) / stride, min(_NODES, len(values))
    first = np.clip(places.astype(int) + 1 - nodes // 2, 0, len(values) - nodes)
    steps = np.arange(nodes)
    weights = np.vander(places - first, nodes) @ np.linalg.inv(np.vander(steps))
    between = np.einsum("pn,pn...->p...", weights, values[first[:, None] + steps])
    between[::stride] = values
    return np.asarray(between)


def _std_error(by_fold: Array, shares: Array) -> Array:
    """Of the weighted mean along the last axis, as in glmnet."""
    gaps = by_fold - (by_fold @ shares)[..., None]
    return np.asarray(np.sqrt(gaps**2 @ shares / (len(shares) - 1)))


def _left_to_gain(descent: Descent, points: Points) -> float:
    """How far the deviance would fall with no penalty, by Newton's decrement g' H^-1 g.

    Held-out rows gain less than that. Columns that help only together, as near twins do, enter
    late, and this keeps the path going until they have.
    """
    training, hessians = descent.training, descent.newton.hessians
    fits, gradient = training.fits[:1], points.gradient[:1]
    if hessians is None or hessians.working_set is not None:
        hessians = hessians_at(training, descent.penalty(0), fits, points.coef[:1], gradient)
    ridge = np.full(gradient.shape, 1e-8 * descent.sizes.curvature)
    return float(
        np.vdot(gradient, hessians.solve(fits, training.units[:1] != 0, ridge, gradient, 0))
    )
