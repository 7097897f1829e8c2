"""A likelihood to maximise: rows, a basis for their columns, and a family."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite
from typing import Any, TypeVar

import numpy as np

from pdlogit.arrays import Array
from pdlogit.families.family import Family
from pdlogit.matrix.arrow import Arrow, Cholesky
from pdlogit.matrix.basis import Basis
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import Data
from pdlogit.matrix.extremes import greatest
from pdlogit.matrix.predictors import Predictor
from pdlogit.optimize.cost import curvature_cost
from pdlogit.optimize.newton import Point, Want
from pdlogit.runtime import thresholds
from pdlogit.runtime.parts import add

R = TypeVar("R")

_PRIOR_ROWS = 10  # The typical rows that a sample's ridge adds to each level.
_MOST_INFORMATION = 0.25  # In each of those, if the predictor has no units: that of a fair coin.
#: Separated rows keep a weight far below this. A column that has no other rows is then dependent.
_NO_WEIGHT = 1e-20
_HUGE = 1e3  # A coefficient that moves a predictor so far has that much more rounding.
_OUTLIER = 1e2  # A column's root mean square, over its typical size, that shows an outlier.


@dataclass(frozen=True, eq=False)
class Limit:
    """The far end of a direction along which the likelihood rises for ever."""

    direction: Array  # Opens each separated margin by 1 or more, and leaves the others at 0.
    tolerance: float  # A smaller drift along it is rounding.
    pinned: Array  # Enough coefficients to fix what the remaining rows leave free.
    probe: Array  # A random mix of what they leave free.


@dataclass(eq=False, slots=True)
class Sums:
    """What some rows add to a `Point`. What was not wanted is None."""

    gradient: Array
    loss: float | None = None
    gram: Any = None  # In the form that the predictor assembles.
    worst: float = 0.0

    def __add__(self, other: Sums) -> Sums:
        return Sums(
            self.gradient + other.gradient,
            add(self.loss, other.loss),
            add(self.gram, other.gram),
            max(self.worst, other.worst),
        )


@dataclass(frozen=True, eq=False)
class Likelihood:
    """How coefficients score rows. Passes close over this, so that no data travels with them."""

    basis: Basis
    family: Family
    limit: Limit | None = None

    @cached_property
    def predictor(self) -> Predictor:
        return self.family.predictor(self.basis.design)

    @cached_property
    def pinned(self) -> Array:
        pinned = self.predictor.pinned(self.basis.pinned)
        return pinned if self.limit is None else pinned | self.limit.pinned

    def eta(self, block: Block, coef: Array) -> Array:
        """The linear predictors, which are infinite where a limit makes them so."""
        eta = self.predictor.eta(block, coef)
        if block.rows.offset is not None:
            eta = self.predictor.shifted(eta, block.rows.offset)
        if self.limit is None:
            return eta
        drift = self.predictor.eta(block, self.limit.direction)
        return self.family.limit(eta, drift, self.limit.tolerance)

    def finite_eta(self, block: Block, coef: Array) -> Array:
        eta = self.eta(block, coef)
        return eta if self.limit is None else self.family.finite(eta)

    def sums(self, block: Block, coef: Array, want: Want) -> Sums:
        """The block function: l = sum of w loss, g = X'(w score), and H = X' diag(w weight) X."""
        eta, predictor = self.finite_eta(block, coef), self.predictor
        if want is Want.GRADIENT:
            score = self.family.score(block.y, eta)
            return Sums(predictor.transpose_matvec(block, block.weighted(score)))
        loss, score, weight = self.family.evaluate(block.y, eta, want is Want.CURVATURE)
        return Sums(
            predictor.transpose_matvec(block, block.weighted(score)),
            float(block.total(loss)),
            None if weight is None else predictor.gram(block, block.weighted(weight)),
            greatest(loss) if self.family.is_convex else 0.0,
        )

    def information(self, block: Block, coef: Array) -> Array:
        return block.weighted(self.family.information(block.y, self.finite_eta(block, coef)))


class Problem:
    """The objective of an ordinary fit."""

    def __init__(self, likelihood: Likelihood, data: Data, share: float = 1.0) -> None:
        """`share` is below 1 when the data is a sample, which then stands in for all the rows."""
        self.likelihood, self.data, self.share = likelihood, data, share
        self.family, self.predictor = likelihood.family, likelihood.predictor
        self.design = self.predictor.design
        self.curvature_cost = curvature_cost(self.predictor, data)
        # Only the loss shows a mean that has left its range.
        self._least = Want.GRADIENT if self.family.eta_range == (-np.inf, np.inf) else Want.LOSS
        if data.size * self.design.size < thresholds.CHEAP_CURVATURE_CELLS:
            self._least = Want.CURVATURE
        self._constant: Cholesky | None = None
        self._pinned = likelihood.pinned if np.count_nonzero(likelihood.pinned) else None

    def with_(self, **changes: Any) -> Problem:
        """The same rows under another basis, family or limit."""
        return Problem(replace(self.likelihood, **changes), self.data, self.share)

    def total(
        self, function: Callable[[Block], R], width: int = 0, combine: Callable[[R, R], R] = add
    ) -> R:
        width += self.predictor.width * self.predictor.outputs
        return self.data.total(self.design, function, width, combine)

    def gram(self, weight: Callable[[Block], Array], width: int = 0) -> Arrow:
        predictor = self.predictor
        return predictor.assemble(
            self.total(lambda block: predictor.gram(block, weight(block)), width)
        )

    def __call__(self, coef: Array, want: Want) -> Point[Cholesky]:
        likelihood = self.likelihood
        want = Want.LOSS if self._constant is not None else max(want, self._least)
        sums = self.total(lambda block: likelihood.sums(block, coef, want))
        loss, gradient = sums.loss, sums.gradient
        if self.share < 1:
            levels = self.predictor.levels
            gradient[levels] -= self._ridge * coef[levels]
            gradient /= self.share
            loss = loss and (loss + 0.5 * self._ridge * (coef[levels] ** 2).sum()) / self.share
        if sums.gram is None or loss is None or not isfinite(loss):
            return Point(loss, gradient, self._constant, sums.worst)
        cholesky = self._factorise(self.predictor.assemble(sums.gram))
        if not cholesky.is_full_rank and not self.family.is_canonical:
            cholesky = self.information(coef)  # The observed one need not be positive definite.
        if self.family.is_quadratic:
            self._constant = cholesky
        return Point(loss, gradient, cholesky, sums.worst)

    def information(self, coef: Array) -> Cholesky:
        """The information that standard errors come from."""
        likelihood = self.likelihood
        return self._factorise(self.gram(lambda block: likelihood.information(block, coef)))

    def _factorise(self, arrow: Arrow) -> Cholesky:
        if self.share < 1:
            if arrow.blocks is not None:
                ridge = np.zeros(arrow.size)
                ridge[self.predictor.levels] = self._ridge
                arrow = arrow.plus_diagonal(ridge)
                arrow.blocks, arrow.border = arrow.blocks / self.share, arrow.border / self.share
            arrow.core = arrow.core / self.share
        least = None if self.likelihood.limit is None else _NO_WEIGHT * self.scale**2
        return Cholesky(arrow, self._pinned, least=least)

    @cached_property
    def _ridge(self) -> float:
        """A sample has few rows of a rare level, so its levels are shrunk as by a few more."""
        if not len(self.design.levels):
            return 0.0
        likelihood, coef = replace(self.likelihood, limit=None), next(self.cold_starts())
        block = self.data.glimpse_block(self.design)
        weight = likelihood.predictor.row_weight(likelihood.information(block, coef))
        if (
            self.family.link.limits
        ):  # Large counts would else drown the levels that have small ones.
            weight = np.minimum(weight, block.weighted(np.full(block.size, _MOST_INFORMATION)))
        return _PRIOR_ROWS * float(weight.mean())

    @cached_property
    def moments(self) -> Array:
        """The family's moments of a sample. They are for starts and scales only."""
        family, data = self.family, [self.data, *self.data.pilots(self.design)][-1]
        return data.parts.reduce(
            lambda rows: family.moments(rows.used(rows.y), rows.total_weight())
        )

    @cached_property
    def scale(self) -> Array:
        """How far a unit of each coefficient moves a typical linear predictor."""
        column_scale = self.predictor.per_coefficient(self.likelihood.basis.column_scale, 1.0)
        return (
            column_scale
            if self.family.link.limits
            else column_scale / self.family.unit(self.moments)
        )

    def size(self, step: Array, coef: Array) -> float:
        """Relative to a coefficient that is huge, as rounding in it is too."""
        return _HUGE * greatest(abs(step) / (self._huge + abs(coef)))

    @cached_property
    def _huge(self) -> Array:
        """A step too small to move a typical row must still count if it moves an outlier."""
        basis = self.likelihood.basis
        if basis.reach is None:
            return _HUGE / self.scale
        excess = np.maximum(basis.reach / basis.column_scale / _OUTLIER, 1)
        return np.asarray(_HUGE / self.scale / self.predictor.per_coefficient(excess, 1.0))

    def cold_starts(self) -> Iterator[Array]:
        """The null model, and then others that an offset or a bounded mean may allow."""
        design, predictor = self.design, self.predictor
        data = self.data.pilot(design) or self.data
        if design.layout.intercept:
            ones = design.from_user(np.eye(1, design.layout.size)[0])
        else:
            gram, sums = data.total(
                design, lambda b: (b.gram(b.w), b.transpose_matvec(b.weighted(np.ones(b.size))))
            )
            ones = Cholesky(design.assemble(gram), self.likelihood.basis.pinned).solve(sums)
        eta = self.family.null_eta(self.moments, safe=True)
        offsets = data.glimpse(design).offset
        yield predictor.constant(
            ones, eta if offsets is None else predictor.shifted(eta, -offsets.mean())
        )
        if offsets is not None:
            minus_low, high = self.data.total(design, _offset_extremes, 0, np.maximum)
            low = -minus_low
            for shift in (low, high, (low + high) / 2):
                yield predictor.constant(ones, predictor.shifted(eta, -shift))
            if np.isfinite(middle := np.mean(self.family.eta_range)):
                yield predictor.constant(ones, middle - (low + high) / 2)
        for share in (0.5, 0.1, 1e-3, 0):
            yield predictor.constant(ones, share * eta)


def _offset_extremes(block: Block) -> Array:
    """The greatest of minus the offset, and of the offset."""
    assert block.rows.offset is not None
    return np.outer([-1, 1], block.rows.offset).max(axis=1, initial=-np.inf)
