"""The likelihood in the slopes and the effects, as an objective for Newton's method."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import isfinite

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.absorbed.information import EXACT, Information
from pdlogit.estimators.absorbed.limits import Limits, side_of
from pdlogit.estimators.absorbed.panel import Panel, PanelColumns, Working
from pdlogit.estimators.absorbed.regression import ENOUGH, Regression, regression
from pdlogit.families.family import Family
from pdlogit.matrix.block import Block
from pdlogit.optimize.newton import Point, Want

_STAND_IN = 0.1  # The share of its expected information that a row with no curvature is given.
_SHRINKAGE = 0.1  # The rows at the overall mean that keep a level's mean off the range's edges.


@dataclass(frozen=True, eq=False)
class Loss:
    """How coefficients of [U D] score rows. It travels with the passes, and so holds no rows."""

    family: Family
    columns: PanelColumns
    limits: Limits

    def eta(self, coef: Array, block: Block, matrix: Array) -> Array:
        """`matrix` is the block's part of U."""
        eta = self.columns.groupings.matvec(block.rows, coef[len(matrix) :])
        eta += np.dot(coef[: len(matrix)], matrix)
        return eta if block.rows.offset is None else np.add(eta, block.rows.offset, eta)

    def at_limits(self, block: Block, eta: Array) -> Array:
        """Put the separated rows at their limits, and return their positions."""
        if self.limits.is_empty:
            return np.empty(0, np.intp)
        separated = np.flatnonzero(self.limits.separates(block))
        eta[separated] = self.family.finite(side_of(self.family, block.y[separated]) * np.inf)
        return separated

    def working(self, coef: Array, want: Want, block: Block, matrix: Array) -> Working:
        family, eta = self.family, self.eta(coef, block, matrix)
        separated = self.at_limits(block, eta)
        if want is Want.GRADIENT:
            return _cleared(block, separated, Working(family.score(block.y, eta)))
        loss, score, weight = family.evaluate(block.y, eta, want is Want.CURVATURE)
        if weight is not None and not family.is_canonical and weight.min(initial=1) <= 0:
            weight = np.where(weight > 0, weight, _STAND_IN * family.information(block.y, eta))
        worst = float(loss.max(initial=0)) if family.is_convex else 0.0
        return _cleared(block, separated, Working(score, weight, float(block.total(loss)), worst))

    def expected(self, coef: Array, block: Block, matrix: Array) -> Working:
        """With the weights that standard errors come from."""
        eta = self.eta(coef, block, matrix)
        separated = self.at_limits(block, eta)
        weight = self.family.information(block.y, eta)
        return _cleared(block, separated, Working(np.zeros(block.size), weight))


def _cleared(block: Block, separated: Array, found: Working) -> Working:
    """With the rows' own weights, and with nothing from the separated ones."""
    score = block.weighted(found.score)
    weight = None if found.weight is None else block.weighted(found.weight)
    score[separated] = 0
    if weight is not None:
        weight[separated] = 0
    return found._replace(score=score, weight=weight)


class PanelProblem:
    def __init__(self, panel: Panel, loss: Loss, first: Regression, means: Means) -> None:
        """`first` is the regression that gave the columns."""
        self.panel, self.loss, self.first, self.means = panel, loss, first, means
        self.latest = first.information
        # On Dask, reading the rows is most of the cost of any pass.
        self.curvature_cost = 2.0 + len(loss.columns) / 8 if panel.data.parts.in_memory else 0.5
        system, squares = self.latest.system, self.latest.core.diagonal()
        typical = np.sqrt(squares / system.diagonal[system.groupings.spans[0]].sum())
        #: The change in each coefficient that moves a typical linear predictor by one unit.
        self._unit = loss.family.unit(means.moments) / np.append(
            typical, np.ones_like(system.diagonal)
        )

    @classmethod
    def of(cls, panel: Panel, family: Family, limits: Limits) -> PanelProblem:
        means = Means.of(panel, family)
        plain = Loss(family, PanelColumns(panel.shape.groupings, np.empty((0, 0))), limits)
        accuracy = EXACT if family.is_quadratic else ENOUGH  # Least squares ends here.
        first = regression(panel, partial(_working_response, plain, means), accuracy)
        return cls(panel, replace(plain, columns=first.columns), first, means)

    def with_family(self, family: Family) -> PanelProblem:
        other = PanelProblem(self.panel, replace(self.loss, family=family), self.first, self.means)
        other.latest = self.latest
        return other

    def __call__(self, coef: Array, want: Want, /) -> Point[Information]:
        family = self.loss.family
        if family.is_quadratic and not coef.any():  # The first regression has made this pass.
            return Point(self.latest.loss, self.latest.gradient, self.latest)
        if family.is_quadratic:
            want = Want.LOSS
        elif family.is_bounded:  # Only the loss shows a mean that has left its range.
            want = max(want, Want.LOSS)
        working = partial(self.loss.working, coef, want)
        sums = self.panel.sums(self.loss.columns, working, is_weighted=want is Want.CURVATURE)
        if want is Want.CURVATURE and isfinite(sums.loss):
            self.latest = Information(self.panel.shape.groupings, sums, self.latest)
        elif family.is_quadratic:
            self.latest.loss = sums.loss
        else:
            return Point(sums.loss if want else None, sums.gradient, None, sums.worst)
        return Point(sums.loss, sums.gradient, self.latest, sums.worst)

    def size(self, step: Array, coef: Array, /) -> float:
        """Relative to a coefficient that is huge, as rounding in it is too."""
        return float((abs(step) / (self._unit + abs(coef) / 1e3)).max())

    def information(self, coef: Array) -> Information:
        sums = self.panel.sums(self.loss.columns, partial(self.loss.expected, coef))
        return Information(self.panel.shape.groupings, sums, self.latest)

    def starts(self) -> Iterator[Array]:
        """A step of iteratively reweighted least squares, and then starts that are safer."""
        family, size = self.loss.family, len(self.latest.gradient)
        yield np.zeros(size) if family.is_quadratic else self.first.coefficients()
        first = len(self.loss.columns) + np.arange(len(self.means.by_level))
        low, high = self.panel.total(_offset_range, np.maximum) * [-1, 1]
        for eta in (family.link.forward(self.means.by_level), self.means.eta):
            for shift in dict.fromkeys([(low + high) / 2, low, high]):
                start = np.zeros(size)
                start[first] = eta - shift
                yield start


@dataclass(frozen=True, eq=False)
class Means:
    """Of the response, for starts and scales."""

    moments: Array
    eta: float  # Of the overall mean, or of another that the link can give.
    by_level: Array  # Of the largest factor.

    @classmethod
    def of(cls, panel: Panel, family: Family) -> Means:
        place, size = panel.shape.groupings.places[0], panel.shape.groupings.sizes[0]

        def sums(block: Block) -> tuple[Array, Array]:
            by_level = np.zeros((2, size))
            if not family.is_quadratic:  # It needs no start.
                codes = block.rows.columns[place].astype(np.intp)
                by_level[:] = [
                    np.bincount(codes, v, size) for v in (block.w, block.weighted(block.y))
                ]
            return family.moments(block.y, block.w), by_level

        moments, (weights, totals) = panel.total(sums)
        eta = float(family.null_eta(moments, safe=True))
        added = _SHRINKAGE * moments[0] / panel.data.size
        return cls(moments, eta, (totals + added * family.link.mean(eta)) / (weights + added))


def _working_response(loss: Loss, means: Means, block: Block) -> Working:
    """At a mean halfway between each row's response and its level's mean, much as R starts."""
    family, offset = loss.family, 0.0 if block.rows.offset is None else block.rows.offset
    if family.is_quadratic:
        response = np.subtract(block.y, offset, dtype=np.float64)
        plain = Working(response, np.ones(block.size), float(block.total(response**2)) / 2)
        return _cleared(block, np.empty(0, np.intp), plain)
    of_level = means.by_level.take(block.rows.columns[loss.columns.groupings.places[0]])
    mean = (of_level + block.y) / 2
    eta = family.link.forward(mean)
    if not (is_finite := np.isfinite(eta)).all():
        eta = np.where(is_finite, eta, means.eta)
        mean = family.mean(eta)
    slope = family.link.derivative(eta, mean)
    weight = family.information(block.y, eta)
    response = eta - offset + (block.y - mean) / slope
    return _cleared(block, loss.at_limits(block, eta), Working(weight * response, weight))


def _offset_range(block: Block) -> Array:
    """The lowest offset, negated, and the highest."""
    offset = np.zeros(1) if block.rows.offset is None else block.rows.offset
    return np.array([-offset.min(initial=np.inf), offset.max(initial=-np.inf)])
