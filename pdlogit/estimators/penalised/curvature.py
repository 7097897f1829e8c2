"""The Hessians of several fits, in standard units, held in the way that costs least.

With few columns, or many only in one factor, X'WX is whole. A lasso on more needs it only for the
columns that are near to entering. Past that it is never formed, and conjugate gradients solve.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from scipy.linalg import lapack

from pdlogit.arrays import Array
from pdlogit.estimators.penalised.blocks import FoldBlock, convex
from pdlogit.estimators.penalised.columns import gathered, plain_design, squared
from pdlogit.estimators.penalised.training import Training
from pdlogit.matrix.arrow import Arrow, Cholesky
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data
from pdlogit.matrix.rows import Rows
from pdlogit.runtime.parts import add

_DAMPING = 1e-11  # Of the diagonal. It outweighs the rounding in a singular matrix.
_INEXACT = 1e-3  # What conjugate gradients leave of a residual. The next Newton step takes it up.
_MAX_PRODUCTS = 500
_SUMMED_CELLS = 1 << 20  # Of X'WX in one pass, which holds several copies of them.


class Hessians(ABC):
    """Each method takes the numbers of some of its fits, and arrays with a row for each."""

    #: For each fit, the coefficients that it is about, in a row of that number. None for all.
    working_set: Array | None = None

    @abstractmethod
    def times(self, fits: Array, vectors: Array) -> Array:
        """H v."""

    @abstractmethod
    def solve(self, fits: Array, active: Array, ridge: Array, right: Array, slack: float) -> Array:
        """(H + diag(ridge)) x = right, in the active coefficients. Its error may be `slack`."""

    def renew(self, training: Training, fits: Array, coef: Array) -> bool:
        """Take those of some fits afresh, if the others can stay. Returns whether it could."""
        return False

    def inverse_diagonal(self, active: Array, ridge: Array) -> Array:
        """Of that matrix, for the fit to all the rows. NaN if it is not at hand."""
        return np.full(len(active), np.nan)


class Matrices(Hessians):
    def __init__(self, matrices: dict[int, Array], working_set: Array | None = None) -> None:
        self.matrices, self.working_set = matrices, working_set
        for matrix in matrices.values():
            matrix.flat[:: len(matrix) + 1] *= 1 + _DAMPING

    @classmethod
    def of(cls, training: Training, arrows: dict[int, Arrow]) -> Matrices:
        return cls({fit: _square(arrow, _scale(training, fit)) for fit, arrow in arrows.items()})

    def times(self, fits: Array, vectors: Array) -> Array:
        return np.array([self.matrices[fit].dot(v) for fit, v in zip(fits.tolist(), vectors)])

    def renew(self, training: Training, fits: Array, coef: Array) -> bool:
        if self.working_set is None:
            self.matrices |= Matrices.of(training, _own_arrows(training, fits, coef)).matrices
        return self.working_set is None

    def _part(self, fit: int, chosen: Array, ridge: Array) -> Array:
        """In Fortran's order, which LAPACK can overwrite."""
        matrix = self.matrices[fit]
        is_all = len(chosen) == len(matrix)
        part = matrix.copy() if is_all else matrix.take(chosen, 0).take(chosen, 1)
        part.ravel()[:: len(chosen) + 1] += ridge.take(chosen)
        return part.T

    def solve(self, fits: Array, active: Array, ridge: Array, right: Array, slack: float) -> Array:
        steps = np.zeros(right.shape)
        for at, fit in enumerate(fits.tolist()):
            if len(chosen := active[at].nonzero()[0]):
                part, wanted = self._part(fit, chosen, ridge[at]), right[at].take(chosen)
                _, step, failed = lapack.dposv(part, wanted, lower=True, overwrite_a=True)
                if failed:
                    arrow = Arrow(self._part(fit, chosen, ridge[at]), np.arange(len(chosen)))
                    step = Cholesky(arrow, None).solve(wanted)
                steps[at].put(chosen, step)
        return steps

    def inverse_diagonal(self, active: Array, ridge: Array) -> Array:
        diagonal, chosen = np.zeros(len(active)), np.flatnonzero(active)
        arrow = Arrow(self._part(0, chosen, ridge), np.arange(len(chosen)))
        diagonal[chosen] = Covariance.inverse_of(Cholesky(arrow, None)).variances()
        return diagonal


class Arrows(Hessians):
    """With a large factor, which is eliminated. The arrows are in the design's units."""

    def __init__(self, arrows: dict[int, Arrow], training: Training) -> None:
        self.arrows, self.scale = arrows, partial(_scale, training)

    def times(self, fits: Array, vectors: Array) -> Array:
        products = np.empty(vectors.shape)
        for at, fit in enumerate(fits.tolist()):
            scale = self.scale(fit)
            products[at] = scale * self.arrows[fit].matvec((scale * vectors[at])[:, None])[:, 0]
        return products

    def renew(self, training: Training, fits: Array, coef: Array) -> bool:
        self.arrows |= _own_arrows(training, fits, coef)
        return True

    def _factorised(self, fit: int, active: Array, ridge: Array) -> Cholesky:
        arrow = self.arrows[fit]
        extra = np.where(active, ridge / self.scale(fit) ** 2, 0) + _DAMPING * arrow.diagonal()
        return Cholesky(arrow.plus_diagonal(extra), ~active)

    def solve(self, fits: Array, active: Array, ridge: Array, right: Array, slack: float) -> Array:
        steps = np.empty(right.shape)
        for at, fit in enumerate(fits.tolist()):
            inverse = np.where(active[at], 1 / self.scale(fit), 0)
            factorised = self._factorised(fit, active[at], ridge[at])
            steps[at] = inverse * factorised.solve(right[at] * inverse)
        return steps

    def inverse_diagonal(self, active: Array, ridge: Array) -> Array:
        variances = Covariance.inverse_of(self._factorised(0, active, ridge)).variances()
        return np.where(active, variances / self.scale(0) ** 2, 0)


class Products(Hessians):
    """H v = X'(W (X v)) by a pass over the rows, and Jacobi-preconditioned conjugate gradients."""

    def __init__(self, training: Training, fits: Array, coef: Array) -> None:
        likelihood, raw = training.likelihood, coef * training.units[fits]
        self.predictor = predictor = likelihood.predictor
        self.scale = _scale(training, training.fits)
        self.places = np.zeros(len(training.weight), np.intp)
        self.places[fits] = np.arange(len(fits))
        self.weighted = training.blocks.map(
            lambda rows: (rows, rows.weights(likelihood, fits, raw)),
            training.data.size * len(fits) * predictor.width**2,
        )

        def squares(pair: tuple[FoldBlock, Array]) -> tuple[Array, Array]:
            weights = predictor.row_weight(pair[1]) / predictor.outputs
            return squared(pair[0].block).transpose_matvec(weights), weights.sum(axis=1)

        by_column, totals = self.weighted.total(squares)
        diagonal = [predictor.per_coefficient(*own) for own in zip(by_column, totals)]
        self.diagonal = diagonal * self.scale[fits] ** 2

    def times(self, fits: Array, vectors: Array) -> Array:
        predictor, places, scale = self.predictor, self.places[fits], self.scale[fits]
        chosen: slice | Array = slice(None) if len(fits) == len(self.diagonal) else places
        raw = vectors * scale
        return scale * self.weighted.total(
            lambda pair: pair[0].hessian_times(predictor, pair[1][..., chosen, :], raw)
        )

    def solve(self, fits: Array, active: Array, ridge: Array, right: Array, slack: float) -> Array:
        diagonal = self.diagonal[self.places[fits]]
        ridge = ridge + _DAMPING * diagonal
        preconditioner = np.where(active, 1 / (diagonal + ridge), 0)
        steps, residual = np.zeros(right.shape), right * active
        enough = np.maximum(_INEXACT * abs(residual).max(axis=1), slack)
        direction, last = np.zeros(right.shape), np.ones(len(fits))
        for _ in range(_MAX_PRODUCTS):
            if not len(at := np.flatnonzero(abs(residual).max(axis=1) > enough)):
                break
            scaled = preconditioner[at] * residual[at]
            size = dots(residual[at], scaled)
            direction[at] = ahead = scaled + (size / last[at])[:, None] * direction[at]
            product = (self.times(fits[at], ahead) + ridge[at] * ahead) * active[at]
            length, last[at] = (size / dots(ahead, product))[:, None], size
            steps[at] += length * ahead
            residual[at] -= length * product
        return steps


def dots(left: Array, right: Array) -> Array:
    """Row by row."""
    return np.asarray(np.einsum("ij,ij->i", left, right))


def _scale(training: Training, fits: int | Array) -> Array:
    """D, where D X'WX D is the Hessian in standard units."""
    return np.asarray(training.units[fits] / np.sqrt(training.weight[fits, None]))


def _square(arrow: Arrow, scale: Array) -> Array:
    """In the order of the coefficients, and in standard units."""
    order = np.argsort(arrow.rest)
    core = arrow.core if (order == arrow.rest).all() else arrow.core.take(order, 0).take(order, 1)
    return np.asarray(core * scale * scale[:, None])


def _held(training: Training, arrows: dict[int, Arrow]) -> Hessians:
    has_large_factor = len(training.likelihood.predictor.design.local)
    return Arrows(arrows, training) if has_large_factor else Matrices.of(training, arrows)


def _own_arrows(training: Training, fits: Array, coef: Array) -> dict[int, Arrow]:
    likelihood, design = training.likelihood, training.likelihood.predictor.design

    def grams(some: Array, raw: Array, rows: FoldBlock) -> list[Any]:
        weights = np.moveaxis(rows.weights(likelihood, some, raw), -2, 0)
        return [likelihood.predictor.gram(rows.block, weight) for weight in weights]

    cells = design.size * len(design.rest) * likelihood.predictor.outputs**2
    arrows: dict[int, Arrow] = {}
    step = max(_SUMMED_CELLS // cells, 1)
    for at in range(0, len(fits), step):
        some = fits[at : at + step]
        sums = training.blocks.total(
            partial(grams, some, coef[at : at + step] * training.units[some])
        )
        arrows.update(zip(some.tolist(), map(likelihood.predictor.assemble, sums)))
    return arrows


def whole(training: Training, fits: Array, coef: Array) -> Hessians:
    return _held(training, _own_arrows(training, fits, coef))


def shared(training: Training, coef: Array) -> Hessians:
    """For all fits, at the weights of the first: each fold's X'WX is then summed just once."""
    likelihood, raw = training.likelihood, coef * training.units[0]
    predictor = likelihood.predictor
    folds = range(len(training.weight))  # The last holds the rows that are in no fold.

    def gram(block: Block) -> Any:
        weight = likelihood.family.evaluate(block.y, likelihood.finite_eta(block, raw), True).weight
        return predictor.gram(block, block.weighted(convex(weight)))

    def by_fold(rows: Rows) -> list[Any]:
        fold = rows.used(rows.columns[-1])
        parts = (Data.of(rows.only(np.flatnonzero(fold == k))) for k in folds)
        return [part.total(predictor.design, gram, predictor.width**2) for part in parts]

    grams = training.data.parts.reduce(by_fold)
    # A fold's fit has the folds before it and those after. Subtracting its own would lose digits.
    before = [None, *accumulate(grams, add)]
    after = [*accumulate(grams[:0:-1], add)][::-1]
    others = map(add, before, after)
    return _held(training, dict(enumerate(map(predictor.assemble, [before[-1], *others]))))


def on_columns(training: Training, fits: Array, coef: Array, columns: Array) -> Hessians:
    """For each fit, of the coefficients of its own row of `columns`."""
    likelihood, raw = training.likelihood, coef * training.units[fits]
    wide, narrow = likelihood.predictor, likelihood.family.predictor(plain_design(columns.shape[1]))

    def grams(rows: FoldBlock) -> list[Any]:
        weights = np.moveaxis(rows.weights(likelihood, fits, raw), -2, 0)
        return [narrow.gram(gathered(rows.block, own), w) for own, w in zip(columns, weights)]

    starts = np.arange(wide.outputs + 1) * wide.design.size
    further = np.arange(starts[-1], coef.shape[1])
    sets = np.zeros((len(training.weight), wide.outputs * columns.shape[1] + len(further)), np.intp)
    matrices = {}
    for fit, own, gram in zip(fits.tolist(), columns, training.blocks.total(grams)):
        sets[fit] = np.append(np.add.outer(starts[:-1], own), further)
        matrices[fit] = _square(narrow.assemble(gram), _scale(training, fit)[sets[fit]])
    return Matrices(matrices, sets)
