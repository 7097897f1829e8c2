"""The likeliest effects given the data, by Newton's method.

They minimise h(u) = sum f(eta) + u'u / 2, where a row has eta = x'coef + t'u and a convex loss f.
The Hessian is H = I + sum f'' t t'. t is held as columns by rows.
"""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.mixed.arrow import Factorised
from pdlogit.estimators.mixed.chunks import Chunk
from pdlogit.estimators.mixed.integral import MODE_STEPS, Parameters, damping

_STALE = 0.05  # Until the predictors have moved so far, an old H gains a digit or more a step.
_OVERSHOT = 1e4  # Times its count, a mean from which Newton's method would take ten steps down.
_LONG = 20  # Of a longer move, the safe share is so small that a search repays its losses.


def row_dot(left: Array, right: Array) -> Array:
    """Each row's own: over the columns of two arrays, or of a matrix and a vector."""
    return np.asarray(np.einsum("...cn,cn->...n", left, right))


def factorise(chunk: Chunk, t: Array, d2: Array) -> Factorised:
    return Factorised.identity_plus(chunk.pattern, chunk.pattern.products(t * d2, t))


def find_modes(chunk: Chunk, at: Parameters, t: Array, u: Array) -> tuple[Array, Array]:
    """From the start `u`. They come with their linear predictors, which are NaN if it fails."""
    pattern = chunk.pattern
    drift = np.inf  # How far the predictors have moved since H was factorised.
    eta = chunk.offset + at.coef @ chunk.x + row_dot(t, pattern.by_row(u))
    for count in range(MODE_STEPS):
        d1, d2 = at.family.derivatives(chunk.y, eta, 2)
        is_thrown = count == 0 and not (is_sane := d1 < _OVERSHOT * (chunk.y + 1)).all()
        if is_thrown:
            # The start threw an outlier far off. Its loss is expanded about the plain fit instead.
            around = np.where(is_sane, eta, chunk.offset)
            d1, d2 = at.family.derivatives(chunk.y, around, 2)
            d1 += d2 * (eta - around)
        chunk.weighted([d1, d2])  # In place.
        if drift > _STALE:
            factorised, drift = factorise(chunk, t, d2), 0.0
        step = -factorised.solve(pattern.total(t * d1) + u)
        move = row_dot(t, pattern.by_row(step))
        if not np.isfinite(size := abs(move).max()):
            break
        if size > 1 and not is_thrown:
            step, move = _shortened(chunk, at, u, eta, step, move)
        u, eta = u + step, eta + move
        drift += np.inf if is_thrown else size
        if size * drift < at.mode_tolerance**2:  # The error that the step leaves.
            return u, eta
    return u, eta * np.nan


def _shortened(
    chunk: Chunk, at: Parameters, u: Array, eta: Array, step: Array, move: Array
) -> tuple[Array, Array]:
    """A share of the step that lowers h. Without a core, each level goes at its own pace."""
    pattern, runs, is_joint = chunk.pattern, chunk.pattern.runs, bool(chunk.pattern.core_size)

    def scaled(share: Array) -> tuple[Array, Array]:
        if is_joint:
            return step * share, move * share
        return step * np.tile(share, pattern.width), move * runs.by_row(share)

    def h(step: Array | float, move: Array | float) -> Array:
        (losses,) = chunk.weighted([at.family.row_loss(chunk.y, eta + move)])
        squares = (u + step) ** 2
        if is_joint:
            return np.array([losses.sum() + squares.sum() / 2])
        return np.asarray(runs.total(losses) + squares.reshape(pattern.width, -1).sum(axis=0) / 2)

    sizes = np.maximum.reduceat(abs(move), [0] if is_joint else runs.starts)
    safe = damping(sizes)
    share = np.where(sizes > _LONG, 1.0, safe)
    if (share > safe).any():  # A row that moves far may do so where its loss is flat.
        before = h(0.0, 0.0)
        while (is_worse := ~(h(*scaled(share)) < before) & (share > safe)).any():
            share = np.where(is_worse, np.maximum(share / 4, safe), share)
    return scaled(share)
