"""Many small models as one block-diagonal objective, so that NumPy's overhead is paid once.

Models run along the first axis of every array: X is models by columns by rows, the response and
the weights are models by rows, and the coefficients are models by columns.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.families.family import Family
from pdlogit.matrix.basis import WEAK
from pdlogit.matrix.block import Block
from pdlogit.matrix.design import Design
from pdlogit.matrix.layout import Layout
from pdlogit.matrix.rows import Rows
from pdlogit.optimize.newton import TOLERANCE, Point, Want, newton

_PATIENCE = 5  # Steps for which a separated model may hold up the rest, which is all they need.
_TINY = 1e-150  # Keeps a quotient finite, and its square too.
_JITTER = 1e-14  # Lets LAPACK invert a singular matrix, which then shows as unsound.
_LEAST_SPREAD = 1e-6  # Of a column's mean. Less may be rounding, which a single fit looks into.
_EXTREME = 1e50  # A single fit has the limits on a column's size.


class _Inverses:
    """Of each model's information. A weak one is zero, so that its model stands still."""

    def __init__(self, information: Array) -> None:
        scale = np.sqrt(abs(information.diagonal(axis1=1, axis2=2))) + _TINY
        outer = scale[:, None] * scale[..., None]
        self.information, unit = information, np.nan_to_num(information / outer)
        inverse = np.linalg.inv(unit + _JITTER * np.eye(unit.shape[1]))
        inflation = inverse.diagonal(axis1=1, axis2=2)
        self.is_sound = np.asarray(((inflation > 0) & (inflation < 1 / WEAK)).all(axis=1))
        self.inverse = np.where(self.is_sound[:, None, None], inverse / outer, 0)

    def solve(self, gradient: Array) -> Array:
        return np.asarray((self.inverse @ gradient[..., None])[..., 0])


class Solved(NamedTuple):
    """Models that are not `regular` must be fitted on their own."""

    regular: Array
    is_binary: Array  # Whether the response is all zeros and ones.
    centre: Array  # In the order of the layout's dense columns.
    column_scale: Array
    coef: Array  # Of the centred columns.
    reported: Array
    factor: Array  # F, where F F' is the inverse information.
    unit_errors: Array  # Of `reported`, from that inverse alone.
    history: Array  # Models by steps, with the deviance and the share of the step.


class Batch:
    curvature_cost = 3.0  # As timed for a few columns.

    def __init__(self, layout: Layout, family: Family, rows: Rows, present: Array) -> None:
        """`rows` are those of all the models, each padded to the length that `present` shows."""
        block, shape = Block(Design(layout), rows), present.shape
        self.layout, self.family = layout, family
        self.y = block.y.reshape(shape).astype(np.float64)
        self.w = present * (1.0 if block.w is None else block.w.reshape(shape))
        self.offset = 0.0 if rows.offset is None else rows.offset.reshape(shape)
        columns = block.dense.matrix[np.argsort(layout.dense_columns)]
        self.x = columns.reshape(-1, *shape).swapaxes(0, 1)
        share = self.w / self.w.sum(axis=1, keepdims=True)
        self.centre = (self.x @ share[..., None])[..., 0]
        self.centre[:, 0] = 0
        self.x -= self.centre[..., None]
        self.scale = self.column_scale = abs(self.x).max(axis=2)
        if family.link.limits is None:  # The predictor has the units of the response.
            self.scale = self.scale / (np.sqrt((self.y**2 * share).sum(axis=1)) + _TINY)[:, None]
        self.start = np.zeros(self.centre.shape)
        null = np.nan_to_num(family.link.forward((self.y * share).sum(axis=1)), posinf=0, neginf=0)
        self.start[:, 0] = null - (self.offset * share).sum(axis=1)

    def eta(self, coef: Array) -> Array:
        return np.asarray((coef[:, None] @ self.x)[:, 0] + self.offset)

    def gram(self, weight: Array) -> _Inverses:
        return _Inverses((self.x * (weight * self.w)[:, None]) @ self.x.swapaxes(1, 2))

    def __call__(self, coef: Array, want: Want) -> Point[_Inverses]:
        if want is Want.GRADIENT:
            return Point(None, self._gradient(self.family.score(self.y, self.eta(coef))), None)
        loss, score, weight = self.family.evaluate(self.y, self.eta(coef), True)
        losses = np.einsum("gn,gn->g", loss, self.w)
        return Point(float(losses.sum()), self._gradient(score), self.gram(weight), losses=losses)

    def _gradient(self, score: Array) -> Array:
        return np.asarray((self.x @ (score * self.w)[..., None])[..., 0])

    def size(self, step: Array, coef: Array) -> float:
        return float(abs(step * self.scale).max())

    def solve(self) -> Solved:
        run = newton(self, [self.start], patience=_PATIENCE)
        if not run.history:
            raise ConvergenceError("No step could be taken.")
        inverses = run.curvature
        regular = inverses.is_sound & (abs(run.step * self.scale).max(axis=1) < TOLERANCE)
        if not self.family.is_canonical:
            inverses = self.gram(self.family.information(self.y, self.eta(run.coef)))
        regular &= inverses.is_sound & self._is_ordinary()
        identity = np.eye(self.x.shape[1])
        information = np.where(regular[:, None, None], inverses.information, identity)
        factor = np.linalg.inv(np.linalg.cholesky(information)).swapaxes(1, 2)
        history = [np.broadcast_arrays(2 * losses, share) for losses, share in run.history]
        return Solved(
            regular=regular,
            is_binary=np.asarray(((self.y == 0) | (self.y == 1)).all(axis=1)),
            centre=self.centre[:, self.layout.dense_columns],
            column_scale=self.column_scale,
            coef=run.coef,
            reported=self._to_user(run.coef[..., None])[..., 0],
            factor=factor,
            unit_errors=np.linalg.norm(self._to_user(factor), axis=2),
            history=np.transpose(history, (2, 0, 1)),
        )

    def _to_user(self, vectors: Array) -> Array:
        """Undo the centring, in a matrix for each model that has a row for each coefficient."""
        moved = vectors.copy()
        moved[:, :1] -= self.centre[:, None] @ vectors
        return moved

    def _is_ordinary(self) -> Array:
        """Whether the response varies, and every column does so on a plain scale."""
        spread = self.column_scale
        is_plain = (spread > _LEAST_SPREAD * abs(self.centre)) & (spread > 1 / _EXTREME)
        varies = self.y.min(axis=1) < self.y.max(axis=1)
        return np.asarray(varies & (is_plain & (spread < _EXTREME)).all(axis=1))
