"""The cone of directions d along which no row's margin shrinks, A d >= 0, within a subspace.

Margins that cancel each other are tied at 0 all over the cone, and each such tie shrinks the
subspace. What is left is the span of the cone, and in it one direction opens all other margins.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lu

from pdlogit.arrays import Array, Matrix
from pdlogit.errors import ConvergenceError
from pdlogit.matrix.arrow import Arrow, Cholesky
from pdlogit.matrix.basis import noise
from pdlogit.matrix.design import dense
from pdlogit.optimize.active_set import Widest
from pdlogit.optimize.interior import opening, widest_direction
from pdlogit.optimize.margins import (
    Margins,
    enough_margins,
    exact_product,
    lowest_margins,
    margins_in_play,
    sparse_directions,
    sparse_margins,
)
from pdlogit.optimize.problem import Problem
from pdlogit.runtime import thresholds

_PASSES = 500  # A search takes under ten, unless it meets many ties.
_MET = 0.999  # A margin that should be 1 and is no lower needs no further pass.
NULL_PIVOT = 1e-10  # A smaller share of a column, under weights of 0 and 1, is rounding.
_NARROWEST = 1e-7  # In a sparse search. The rounding in its directions can reach a tenth of that.
_LEAST_PIVOT = 1e-4  # Of a direction's largest entry.
_FLATTEST = 1e-8  # Of the metric's greatest size, which keeps it positive definite.


def cone_within(
    problem: Problem, space: Matrix, settled: Array | None, hint: Array, quick: bool
) -> Cone:
    """The rows of `space` span the directions to search. `hint` is a guess at the answer.

    If `quick`, many sparse directions go to a method that may take a gap of 1e-6 for a tie.
    """
    filled = len(problem.design.dense_columns) * problem.predictor.outputs
    if quick and space.shape[0] > thresholds.SPARSE_DIRECTIONS * (1 + filled / 10):
        with suppress(ConvergenceError):
            return SparseCone(problem, space, settled).search(hint)
    return DenseCone(problem, dense(space), settled).search(hint)


class Cone(ABC):
    """Margins that the direction `settled` opens are left out."""

    span: Matrix  # Directions by coefficients, dense or sparse.
    direction: Array  # Opens by 1 or more each margin that can be opened.

    def __init__(self, problem: Problem, settled: Array | None) -> None:
        self.problem, self.tied = problem, problem.likelihood.basis.resolution
        self.in_play = partial(margins_in_play, problem.likelihood, settled=settled)
        self.direction = np.zeros(len(problem.scale))

    @property
    def dimension(self) -> int:
        return int(self.span.shape[0])

    @abstractmethod
    def echelon(self) -> Echelon: ...

    @abstractmethod
    def reported_span(self) -> Matrix:
        """Reported coefficients by directions."""

    def search(self, hint: Array) -> Cone:
        self._add_wronged(hint, below=np.inf)
        self._settle()
        return self

    @abstractmethod
    def widen(self) -> None:
        """Take the direction of widest margin for the size of its linear predictors.

        That choice depends on neither units nor reference levels.
        """

    @abstractmethod
    def _meet(self) -> bool:
        """Make `direction` open the margins that are held, or else shrink `span` and say False."""

    @abstractmethod
    def _hold(self, margins: Margins) -> None: ...

    def _settle(self) -> None:
        for _ in range(_PASSES):
            if not self.dimension or (self._meet() and not self._add_wronged(self.direction, _MET)):
                return
        raise ConvergenceError("The search for separation did not end. Simplify the model.")

    def _add_wronged(self, directions: Array, below: float) -> bool:
        mix, most = noise(self.dimension), enough_margins(self.dimension)
        probe = mix / np.linalg.norm(mix) @ self.span
        margins = lowest_margins(
            self.problem, self.in_play, probe, np.atleast_2d(directions), below, most
        )
        self._hold(margins)
        return margins.rows.size > 0

    def _predictor_sizes(self) -> Arrow:
        """G, where d'G d is the weighted sum of squares of the linear predictors of d."""
        family, in_play = self.problem.family, self.in_play
        return self.problem.gram(lambda block: block.weighted(family.ties(block.y, in_play(block))))


class DenseCone(Cone):
    """In an orthonormal basis, by an active set. It tells a gap of 1e-9 from a tie."""

    def __init__(self, problem: Problem, space: Array, settled: Array | None) -> None:
        super().__init__(problem, settled)
        self.span = np.linalg.qr((space * problem.scale).T)[0].T / problem.scale
        self.span *= space.any(axis=0)  # Exact zeros stay so.
        self.rows = np.empty((0, len(space)))  # Margins by directions.
        self._restart(np.eye(len(space)))

    def _restart(self, metric: Array) -> None:
        """`metric` maps the coordinates of `widest` to those of `span`."""
        self.widest, self.metric = Widest.empty(self.dimension, self.tied), metric

    def echelon(self) -> Echelon:
        return Echelon.of(self.span, self.problem.scale)

    def reported_span(self) -> Array:
        return self.problem.predictor.to_user(self.span).T

    def search(self, hint: Array) -> Cone:
        scale = self.problem.scale
        return super().search((self.span * scale) @ (hint * scale) @ self.span)

    def widen(self) -> None:
        sizes, axes = np.linalg.eigh(self.span @ self._predictor_sizes().matvec(self.span.T))
        self._restart((axes / np.sqrt(np.maximum(sizes / sizes.max(), _FLATTEST))).T)
        self._settle()

    def _hold(self, margins: Margins) -> None:
        self.rows = np.vstack([self.rows, margins.along(self.problem.likelihood, self.span)])

    def _meet(self) -> bool:
        self.widest = self.widest.meeting(self.rows @ self.metric.T)
        if self.widest.conflict is None:
            self.direction = self.widest.direction @ self.metric @ self.span
            return True
        tied = np.linalg.solve(self.metric, self.widest.conflict.T)
        free = np.linalg.qr(tied, "complete")[0][:, max(tied.shape[1], 1) :]
        rows = self.rows @ free
        left = np.linalg.norm(rows, axis=1) > self.tied * (1 + np.linalg.norm(self.rows, axis=1))
        self.span, self.rows = free.T @ self.span, rows[left]
        self._restart(np.eye(self.dimension))
        return False

    def signs(self, forms: Array) -> Array:
        """The sign that each linear form has all over the cone, or NaN if it has both.

        `forms` are rows in the coordinates of `span`. A direction of the cone that gives one the
        other sign is a counter-example.
        """
        inside = self.widest.direction @ self.metric
        if self.dimension == 1:  # The cone is a ray.
            return np.sign(forms @ inside)
        forms = forms / np.linalg.norm(forms, axis=1, keepdims=True)
        _, first, same = np.unique(  # Adding 0 makes -0 equal to it.
            forms.round(9) + 0.0, axis=0, return_index=True, return_inverse=True
        )
        forms = forms[first]
        signs = np.sign(forms @ inside)
        signs[abs(forms @ inside) <= self.tied * np.linalg.norm(inside)] = np.nan
        doubted = np.flatnonzero(~np.isnan(signs))
        for _ in range(_PASSES):
            opposites = -signs[doubted, None] * forms[doubted] @ self.metric.T
            refuted, examples = self.widest.can_open(opposites, self.rows @ self.metric.T)
            doubted = doubted[refuted]
            # They stand if the other rows too are open along them, however little.
            if not len(examples) or not self._add_wronged(examples @ self.metric @ self.span, 0.01):
                break
        signs[doubted] = np.nan
        return np.asarray(signs[same.ravel()])


class SparseCone(Cone):
    """In a sparse basis, by interior points. It finds all ties at once, and is always widest."""

    def __init__(self, problem: Problem, space: Matrix, settled: Array | None) -> None:
        super().__init__(problem, settled)
        self._set_span(sparse_directions(space, problem))
        self.rows = sparse.csr_array((0, len(problem.scale)))  # Margins by coefficients.
        self.sizes = self._predictor_sizes().sparse()

    def _set_span(self, basis: Any) -> None:
        lengths = np.sqrt(basis.power(2) @ self.problem.scale**2)
        self.span = sparse.csr_array(basis.multiply(1 / lengths[:, None]))

    def echelon(self) -> Echelon:
        """A sparse basis has that form already, unless its pivots would cost digits."""
        sizes = sparse.csr_array(abs(self.span) * self.problem.scale)
        alone = sparse.csr_array(sizes * ((sizes > 0).sum(axis=0) == 1))
        if not (dense(alone.max(axis=1)) > _LEAST_PIVOT * dense(sizes.max(axis=1))).all():
            return Echelon.of(dense(self.span), self.problem.scale)
        pivots = np.ravel(alone.argmax(axis=1))
        return Echelon(pivots, self.span / self.span[:, pivots].diagonal()[:, None])

    def reported_span(self) -> Matrix:
        return self.problem.predictor.to_user_matrix @ self.span.T

    def widen(self) -> None:
        pass

    def _hold(self, margins: Margins) -> None:
        self.rows = sparse.vstack([self.rows, margins.matrix(self.problem.likelihood)], "csr")

    def _meet(self) -> bool:
        margins = sparse_margins(self.rows, self.span, self.tied, max(self.tied, _NARROWEST))
        margins = margins[np.diff(margins.indptr) > 0]
        if not margins.shape[0]:
            self.direction = np.zeros(len(self.direction))
            return True
        tied, inside = opening(margins)
        if tied.any():
            self._set_span(exact_product(self._null_space(margins[tied]), self.span, self.tied))
            return False
        sizes = self.span @ self.sizes @ self.span.T
        sizes += _FLATTEST * sizes.max() * sparse.eye_array(self.dimension)
        self.direction = widest_direction(margins, sizes, inside) @ self.span
        return True

    def _null_space(self, margins: Any) -> Any:
        """Sparse: the mixes of the basis that leave these margins at 0."""
        involved = np.bincount(margins.indices, minlength=margins.shape[1]) > 0
        units, margins = sparse.eye_array(len(involved), format="csr"), margins[:, involved]
        gram = Arrow((margins.T @ margins).toarray(), np.arange(margins.shape[1]))
        mixes = Cholesky(gram, None, NULL_PIVOT).residuals()
        mixes[abs(mixes) < self.tied * abs(mixes).max(axis=1, keepdims=True, initial=0)] = 0
        return sparse.vstack([units[~involved], sparse.csr_array(mixes) @ units[involved]], "csr")


class Echelon(NamedTuple):
    """A basis in which each direction moves its own pivot by 1, and no other pivot."""

    pivots: Array  # Coefficients that can stand for the span.
    basis: Matrix

    @classmethod
    def of(cls, span: Array, scale: Array) -> Echelon:
        """By an LU factorisation with partial pivoting."""
        if not len(span):
            return cls(np.empty(0, np.intp), span)
        order = lu((span * scale).T, p_indices=True, check_finite=False)[0]
        pivots = np.argsort(order)[: len(span)]
        return cls(pivots, np.linalg.solve(span[:, pivots], span))
