"""Many small models as one block-diagonal objective, so that NumPy's overhead is paid once."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.matrix.basis import WEAK
from pdlogit.matrix.block import Block
from pdlogit.matrix.design import Design
from pdlogit.matrix.layout import Layout
from pdlogit.matrix.rows import Rows
from pdlogit.optimize.newton import TOLERANCE, Point, Want, newton


class _Inverses:
    """Of each model's information. A weak one is zero, so that its model stands still."""

    def __init__(self, information: Array) -> None:
        scale = np.sqrt(abs(information.diagonal(axis1=1, axis2=2))) + 1e-150
        outer = scale[:, None] * scale[..., None]
        self.information, unit = information, np.nan_to_num(information / outer)
        inverse = np.linalg.inv(unit + 1e-14 * np.eye(unit.shape[1]))
        inflation = inverse.diagonal(axis1=1, axis2=2)
        self.is_sound = np.asarray(((inflation > 0) & (inflation < 1 / WEAK)).all(axis=1))
        self.inverse = np.where(self.is_sound[:, None, None], inverse / outer, 0)

    def solve(self, gradient: Array) -> Array:
        return np.asarray((self.inverse @ gradient[..., None])[..., 0])


class Solved(NamedTuple):
    """Models run along the first axis. Those that are not `regular` must be fitted on their own."""

    regular: Array
    is_binary: Array  # Whether the response is all zeros and ones.
    centre: Array
    column_scale: Array
    coef: Array
    factor: Array  # F, where F F' is the inverse information.
    deviances: Array  # After each step.
    shares: list[float]


class Batch:
    curvature_cost = 0.0

    def __init__(self, layout: Layout, family: Any, rows: Rows, present: Array) -> None:
        """`rows` are those of all the models, each padded to the length that `present` shows."""
        block, shape = Block(Design(layout), rows), present.shape
        self.family, self.y = family, block.y.reshape(shape).astype(np.float64)
        self.w = present * (1.0 if block.w is None else block.w.reshape(shape))
        self.offset = 0.0 if rows.offset is None else rows.offset.reshape(shape)
        self.x = (
            block.dense.matrix[np.argsort(layout.dense_columns)].reshape(-1, *shape).swapaxes(0, 1)
        )
        share = self.w / self.w.sum(axis=1, keepdims=True)
        self.centre = (self.x @ share[..., None])[..., 0]
        self.centre[:, 0] = 0
        self.x -= self.centre[..., None]
        self.column_scale = abs(self.x).max(axis=2)
        mean, square = (self.y * share).sum(axis=1), (self.y**2 * share).sum(axis=1)
        self.start = np.zeros(self.centre.shape)
        self.start[:, 0] = np.nan_to_num(family.link.forward(mean), posinf=0, neginf=0)
        self.start[:, 0] -= (self.offset * share).sum(axis=1)
        self.scale = (
            self.column_scale
            if family.link.limits
            else self.column_scale / np.sqrt(square + 1e-300)[:, None]
        )

    def eta(self, coef: Array) -> Array:
        return np.asarray((coef[:, None] @ self.x)[:, 0] + self.offset)

    def gram(self, weight: Array) -> _Inverses:
        return _Inverses((self.x * (weight * self.w)[:, None]) @ self.x.swapaxes(1, 2))

    def __call__(self, coef: Array, want: Want) -> Point:
        loss, score, weight = self.family.evaluate(self.y, self.eta(coef), True)
        gradient = (self.x @ (score * self.w)[..., None])[..., 0]
        losses = np.einsum("gn,gn->g", loss, self.w)
        return Point(float(losses.sum()), gradient, self.gram(weight), losses=losses)

    def size(self, step: Array, coef: Array) -> float:
        return float(abs(step * self.scale).max())

    def solve(self) -> Solved:
        run = newton(self, [self.start], patience=5)
        if not run.history:
            raise ConvergenceError("No step could be taken.")
        inverses = run.curvature
        regular = inverses.is_sound & (abs(run.step * self.scale).max(axis=1) < TOLERANCE)
        if not self.family.is_canonical:
            inverses = self.gram(self.family.information(self.y, self.eta(run.coef)))
        regular &= inverses.is_sound & (self.y.min(axis=1) < self.y.max(axis=1))
        regular &= (
            (self.column_scale > 1e-6 * abs(self.centre)) & (abs(np.log10(self.column_scale)) < 50)
        ).all(axis=1)
        information = np.where(
            regular[:, None, None], inverses.information, np.eye(self.x.shape[1])
        )
        factor = np.linalg.inv(np.linalg.cholesky(information)).swapaxes(1, 2)
        deviances = 2 * np.transpose([losses for losses, _ in run.history])
        shares = [share for _, share in run.history]
        is_binary = np.asarray(((self.y == 0) | (self.y == 1)).all(axis=1))
        return Solved(
            regular, is_binary, self.centre, self.column_scale, run.coef, factor, deviances, shares
        )
