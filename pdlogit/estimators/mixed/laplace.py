"""Laplace's approximation for any random effects, with its exact gradient and Hessian.

A row has eta = x'coef + t'u, where t = root'z, and a loss f with derivatives d1 to d4 in eta. At
the modes u, which minimise h = sum f + u'u / 2, the approximation is

    loss = h + log det H / 2,    H = I + sum d2 t t'.

The modes move with the parameters. One solve, the adjoint v, accounts for that in the gradient,
and for their second derivatives in the Hessian. x, z and t are held as columns by rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.mixed.arrow import Inverted
from pdlogit.estimators.mixed.chunks import Chunk
from pdlogit.estimators.mixed.integral import Integral, Parameters, Second
from pdlogit.estimators.mixed.modes import factorise, find_modes, row_dot
from pdlogit.runtime.threads import parallel_map

_THREADED_ROWS = 20_000  # With fewer, NumPy's calls are too short to run side by side.
_THREADED_CORE = 2_000  # Each thread holds a copy of the core: 32 MB at this size.


def laplace(chunk: Chunk, at: Parameters, start: Array, second: bool) -> Integral:
    pattern, t = chunk.pattern, at.root.T @ chunk.z
    u, eta = find_modes(chunk, at, t, start)
    d1, d2, d3, d4 = chunk.weighted(at.family.derivatives(chunk.y, eta, 4))
    factorised = factorise(chunk, t, d2).inverted()
    (row_loss,) = chunk.weighted([at.family.row_loss(chunk.y, eta)])
    loss = row_loss.sum() + (u @ u + factorised.log_determinant) / 2

    inverse = pattern.of_rows(factorised.entries())
    inverse_t = row_dot(inverse, t)
    half_leverage = row_dot(inverse_t, t) / 2
    direct = d1 + half_leverage * d3  # The slope of the loss in a row's eta, at fixed modes.
    v = pattern.by_row(factorised.solve(pattern.total(t * direct) + u))
    v_eta = row_dot(t, v)
    residual, u_rows = direct - d2 * v_eta, pattern.by_row(u)
    in_root = chunk.z @ (residual * u_rows - d1 * v + d2 * inverse_t).T
    gradient = [chunk.x @ residual, in_root[at.entries]]
    if at.dispersed is not None:
        e0, e1, e2 = chunk.weighted(at.dispersed.excess_derivatives(chunk.y, eta))
        gradient.append([e0.sum() - v_eta @ e1 + half_leverage @ e2])
    if not second or not np.isfinite(loss):
        return Integral(loss, np.concatenate(gradient), u)

    tilt, weight = d3 * inverse_t - d2 * v, d2 + half_leverage * d4 - v_eta * d3
    mode = _Mode(chunk, at, factorised, t, u_rows, d1, d2, d3, inverse, residual, tilt, weight)
    return Integral(loss, np.concatenate(gradient), u, mode.second())


class _Motion(NamedTuple):
    """Derivatives in one parameter."""

    modes: Array
    eta: Array
    modes_by_row: Array  # Columns by rows.


@dataclass(frozen=True, eq=False)
class _Mode:
    """The values by row that the Hessian is made of."""

    chunk: Chunk
    at: Parameters
    factorised: Inverted
    t: Array
    u: Array
    d1: Array
    d2: Array
    d3: Array
    inverse: Array  # Columns by columns by rows.
    residual: Array  # The slope of the loss in eta.
    tilt: Array  # The slope of the residual in t.
    weight: Array  # Its slope in eta, while H^-1 and v stand still.

    def second(self) -> Second:
        chunk, (rows, columns), fixed = self.chunk, self.at.entries, len(self.at.coef)
        pattern, size = chunk.pattern, fixed + len(rows)
        eta, modes = np.empty((size, len(chunk.y))), np.empty((size, pattern.size))
        mixed, trace = np.zeros((size, size)), np.zeros((size, size))
        threaded = len(chunk.y) > _THREADED_ROWS and pattern.core_size <= _THREADED_CORE

        def move(parameter: int) -> None:
            motion = self._moved(parameter)
            modes[parameter], eta[parameter] = motion.modes, motion.eta
            pulled = self.residual * motion.modes_by_row + self.tilt * eta[parameter]
            mixed[fixed:, parameter] = (chunk.z @ pulled.T)[rows, columns]

        def bend(parameter: int) -> None:
            """tr(H^-1 dH H^-1 dH) / 2, where the first dH is in this parameter."""
            left = self.t * (self.d3 * eta[parameter])
            if parameter >= fixed:
                left[columns[parameter - fixed]] += 2 * self.d2 * chunk.z[rows[parameter - fixed]]
            fall = self.factorised.sandwich(pattern.products(left, self.t))
            fall_t = row_dot(pattern.of_rows(fall), self.t)
            trace[parameter] = np.dot(eta, self.d3 * row_dot(fall_t, self.t)) / 2
            trace[parameter, fixed:] += (chunk.z @ (self.d2 * fall_t).T)[rows, columns]

        list(parallel_map(move, range(size), threaded))
        list(parallel_map(bend, range(fixed if self.at.is_first else 0, size), threaded))
        trace[:fixed, fixed:] = trace[fixed:, :fixed].T
        hessian = (eta * self.weight) @ eta.T + modes @ modes.T + mixed + mixed.T - trace
        for entry, (row, column) in enumerate(zip(rows, columns), fixed):
            through_t = chunk.z @ (self.inverse[column] * (self.d2 * chunk.z[row])).T
            hessian[entry, fixed:] += through_t[rows, columns]
        covariances = np.empty((len(self.t), pattern.size))
        covariances[:, pattern.by_row(np.arange(pattern.size))] = self.inverse
        return Second(hessian, modes, covariances, self.d2)

    def _moved(self, parameter: int) -> _Motion:
        """By implicit differentiation. The gradient of h stays zero, so H du = -(its change)."""
        chunk, pattern, entry = self.chunk, self.chunk.pattern, parameter - len(self.at.coef)
        if entry < 0:
            direct = chunk.x[parameter]
            push = self.t * (self.d2 * direct)
        else:
            z, column = chunk.z[self.at.entries[0][entry]], self.at.entries[1][entry]
            direct = z * self.u[column]
            push = self.t * (self.d2 * direct)
            push[column] += self.d1 * z
        modes = -self.factorised.solve(pattern.total(push))
        by_row = pattern.by_row(modes)
        return _Motion(modes, direct + row_dot(self.t, by_row), by_row)
