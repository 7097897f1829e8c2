"""Adaptive Gauss-Hermite quadrature for one random intercept, with its exact gradient and Hessian.

A group has eta = x'coef + sigma u, and h(u) = sum f + u^2 / 2, whose minimum is at the mode m and
has curvature H = 1 + sigma^2 sum d2. Here d1 to d4 are the derivatives of a row's loss f, and s1
to s3 their sums in a group. For the nodes z and weights w of the standard normal, and s = H^-1/2,

    loss = -log s - log sum w exp(z^2 / 2 - h(m + s z)).

One node gives Laplace's approximation. m and s move with the parameters, and the derivatives
follow them, so they are exact for any number of nodes. E is a mean over the terms of that sum.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from pdlogit.arrays import Array
from pdlogit.estimators.mixed.chunks import Chunk
from pdlogit.estimators.mixed.integral import MODE_STEPS, Integral, Parameters, Second, damping

_NODE_CELLS = 1 << 15  # Nodes are taken together up to so many values, to share NumPy's overhead.
_FAR = 200.0  # A node that moves eta by more would overflow, and is as good as infinite already.


@cache
def hermite(points: int) -> tuple[Array, Array]:
    """The nodes and weights for a mean over the standard normal."""
    nodes, weights = special.roots_hermitenorm(points)
    return nodes, weights / weights.sum()


def _modes(chunk: Chunk, at: Parameters, sigma: float, m: Array) -> tuple[Array, Array]:
    """By Newton's method, with their linear predictors. Those are NaN if it fails."""
    runs, fixed = chunk.pattern.runs, chunk.offset + at.coef @ chunk.x
    eta = fixed + runs.by_row(sigma * m)
    for _ in range(MODE_STEPS):
        s1, s2 = map(runs.total, chunk.weighted(at.family.derivatives(chunk.y, eta, 2)))
        step = (sigma * s1 + m) / (sigma * sigma * s2 + 1)
        if not (size := abs(sigma) * abs(step).max()) < np.inf:
            break
        m = m - (step * damping(abs(sigma * step)) if size > 1 else step)
        eta = fixed + runs.by_row(sigma * m)
        if size < at.mode_tolerance:
            return m, eta
    return m, eta * np.nan


class _Motion(NamedTuple):
    """Derivatives in the coefficients and then sigma: parameters by groups, or by rows for eta."""

    mode: Array
    log_scale: Array
    eta: Array


class _Means(NamedTuple):
    """What the nodes give, as if they stood still."""

    loss: float  # All but -log s.
    d1: Array  # E d1, by row.
    in_sigma: float  # The slope of the loss in sigma,
    in_excess: float  # in 1 / theta,
    in_mode: Array  # in each group's m,
    in_log_scale: Array | float  # and in its log s.
    d2: Array  # E d2, by row. It and the rest are for the Hessian alone.
    s1: Array  # E s1.
    hessian: Array | float  # The terms that one node does not have.


def quadrature(chunk: Chunk, at: Parameters, start: Array, second: bool, points: int) -> Integral:
    runs, sigma = chunk.pattern.runs, float(at.root[0, 0])
    m, eta = _modes(chunk, at, sigma, start)
    d1, d2, d3, *d4 = chunk.weighted(at.family.derivatives(chunk.y, eta, 3 + second))
    s1, s2, s3 = runs.total(d1), runs.total(d2), runs.total(d3)
    variance = 1 / (sigma * sigma * s2 + 1)
    excess = at.dispersed and chunk.weighted(at.dispersed.excess_derivatives(chunk.y, eta))

    motion = None
    if second:
        # First with b = sigma m held still. Then come the steps that keep sigma s1 + m at zero.
        of_s1 = np.concatenate([runs.total(chunk.x * d2), [s2 * m]])
        of_s2 = np.concatenate([runs.total(chunk.x * d3), [s3 * m]])
        of_mode = of_s1 * (-sigma * variance)
        of_mode[-1] -= s1 * variance
        of_s1 += sigma * s2 * of_mode
        of_s2 += sigma * s3 * of_mode
        of_scale = of_s2 * (-sigma * sigma / 2 * variance)
        of_scale[-1] -= sigma * s2 * variance
        of_effect = sigma * of_mode
        of_effect[-1] += m
        of_eta = runs.by_row(of_effect)
        of_eta[:-1] += chunk.x
        motion = _Motion(of_mode, of_scale, of_eta)

    if points == 1:
        (row_loss,) = chunk.weighted([at.family.row_loss(chunk.y, eta)])
        loss, in_excess = row_loss.sum() + m @ m / 2, excess[0].sum() if excess else 0.0
        means = _Means(loss, d1, float(s1 @ m), in_excess, sigma * s1 + m, -1.0, d2, s1, 0.0)
    else:
        means = _Nodes(chunk, at, sigma, m, np.sqrt(variance), eta, points).means(motion)
    loss = means.loss - np.log(variance).sum() / 2

    # How the loss answers to H, and to a push on the equation of the mode.
    in_curvature = variance * means.in_log_scale / -2
    in_s2 = in_curvature * (sigma * sigma)
    adjoint = (means.in_mode + sigma * in_s2 * s3) * variance
    in_d2, in_d1 = runs.by_row(in_s2), runs.by_row(-sigma * adjoint)
    in_effect = in_s2 * s3 - sigma * adjoint * s2
    in_sigma = means.in_sigma + in_effect @ m + 2 * sigma * (in_curvature @ s2) - adjoint @ s1
    gradient = [chunk.x @ (means.d1 + in_d2 * d3 + in_d1 * d2), [in_sigma]]
    if excess:
        gradient.append([means.in_excess + in_d1 @ excess[1] + in_d2 @ excess[2]])
    if motion is None:
        return Integral(loss, np.concatenate(gradient), m)

    hessian = (of_eta * (means.d2 + in_d2 * d4[0] + in_d1 * d3)) @ of_eta.T + means.hessian
    hessian += of_mode @ of_mode.T + (of_scale * (3 * means.in_log_scale + 1)) @ of_scale.T
    with_sigma = of_mode @ (means.s1 + in_effect) + of_s2 @ (2 * sigma * in_curvature)
    with_sigma -= of_s1 @ adjoint
    with_sigma[-1] += in_curvature @ s2
    hessian[-1] += with_sigma
    hessian[:, -1] += with_sigma
    return Integral(loss, np.concatenate(gradient), m, Second(hessian, of_mode, variance[None], d2))


@dataclass(frozen=True, eq=False)
class _Nodes:
    """The nodes u = m + s z of every group. Arrays are nodes by groups, or nodes by rows."""

    chunk: Chunk
    at: Parameters
    sigma: float
    mode: Array
    scale: Array
    eta: Array  # At the mode.
    points: int

    def _batches(self) -> Iterator[tuple[slice, Array]]:
        """Some of the nodes, and their linear predictors."""
        z, step = hermite(self.points)[0], max(_NODE_CELLS // len(self.eta), 1)
        stride = self.chunk.pattern.runs.by_row(self.sigma * self.scale)
        overflows = abs(self.sigma) * z[-1] > _FAR
        for nodes in (slice(first, first + step) for first in range(0, self.points, step)):
            shift = z[nodes, None] * stride
            yield nodes, self.eta + (shift.clip(-_FAR, _FAR) if overflows else shift)

    def _shares(self, u: Array) -> tuple[float, Array]:
        """Minus the log of the sum over the nodes, and each node's share in it."""
        chunk, (z, weights) = self.chunk, hermite(self.points)
        logs = (np.log(weights) + z * z / 2)[:, None] - u * u / 2
        for nodes, eta in self._batches():
            (row_loss,) = chunk.weighted([self.at.family.row_loss(chunk.y, eta)])
            logs[nodes] -= chunk.pattern.runs.total(row_loss)
        shares = np.exp(logs - (top := logs.max(axis=0)))
        total = shares.sum(axis=0)
        return -float((top + np.log(total)).sum()), shares / total

    def means(self, motion: _Motion | None) -> _Means:
        chunk, at, runs, sigma = self.chunk, self.at, self.chunk.pattern.runs, self.sigma
        z = hermite(self.points)[0]
        u = self.mode + z[:, None] * self.scale
        loss, shares = self._shares(u)
        s1, in_excess = np.empty_like(u), 0.0
        mean_d1, mean_d2 = np.zeros(len(chunk.y)), np.zeros(len(chunk.y))
        spread = motion and _Spread(self, motion)
        for nodes, eta in self._batches():
            d1, *d2 = chunk.weighted(at.family.derivatives(chunk.y, eta, 2 if spread else 1))
            s1[nodes], by_row = runs.total(d1), runs.by_row(shares[nodes])
            mean_d1 += np.einsum("kn,kn->n", by_row, d1)
            if at.dispersed is not None:
                (slopes,) = chunk.weighted(at.dispersed.excess_derivatives(chunk.y, eta)[:1])
                in_excess += np.vdot(by_row, np.where(by_row > 0, slopes, 0))
            if spread:
                mean_d2 += (shared := by_row * d2[0]).sum(axis=0)
                spread.add(z[nodes], shares[nodes], u[nodes], d1, s1[nodes], shared)
        shared_s1 = shares * s1
        slopes = sigma * shared_s1 + shares * u  # Of h, each times its share.
        in_log_scale = self.scale * (z @ slopes) - 1
        hessian = spread.hessian(z, shares, shared_s1) if spread else 0.0
        return _Means(
            loss,
            mean_d1,
            np.vdot(shared_s1, u),
            in_excess,
            slopes.sum(axis=0),
            in_log_scale,
            mean_d2,
            shared_s1.sum(axis=0),
            hessian,
        )


class _Spread:
    """The terms of the Hessian that come of the nodes' lying apart.

    The Hessian of -log sum exp(-h) is E h'' - Cov h' (Louis's identity). At node z, u moves with
    the parameters as the mode does plus z `of_node`, and eta as at the mode plus z `of_effect`.
    """

    def __init__(self, nodes: _Nodes, motion: _Motion) -> None:
        self.runs, self.motion = nodes.chunk.pattern.runs, motion
        self.of_node = motion.log_scale * nodes.scale
        self.of_effect = nodes.sigma * self.of_node
        self.of_effect[-1] += nodes.scale
        self.mean_slope = np.zeros_like(motion.mode)
        self.squares = np.zeros((len(motion.mode),) * 2)
        self.z_d2 = np.zeros((2, len(nodes.eta)))  # E z d2 and E z^2 d2.

    def add(self, z: Array, shares: Array, u: Array, d1: Array, s1: Array, d2: Array) -> None:
        """Some nodes. `d2` is already multiplied by the shares."""
        self.z_d2 += np.array([z, z * z]) @ d2
        slopes = self.runs.total(self.motion.eta[:, None] * d1) + self.motion.mode[:, None] * u
        slopes += z[:, None] * (self.of_effect[:, None] * s1 + self.of_node[:, None] * u)
        shared = slopes * shares
        self.mean_slope += shared.sum(axis=1)
        self.squares += shared.reshape(len(slopes), -1) @ slopes.reshape(len(slopes), -1).T

    def hessian(self, z: Array, shares: Array, shared_s1: Array) -> Array:
        of_node, of_effect, total = self.of_node, self.of_effect, self.runs.total
        half = (total(self.motion.eta * self.z_d2[0]) + of_effect * total(self.z_d2[1]) / 2) @ (
            of_effect.T
        )
        half += (self.motion.mode * (z @ shares) + of_node * (z * z @ shares / 2)) @ of_node.T
        half[-1] += of_node @ (z @ shared_s1)
        return np.asarray(half + half.T - self.squares + self.mean_slope @ self.mean_slope.T)
