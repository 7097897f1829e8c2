"""Mehrotra's interior-point method, for the margins A of large factors, which are sparse.

It minimises d'G d / 2 where z = A d - b >= 0. With multipliers u, that is

    G d = A'u,    A d - z = b,    z u = 0,    z, u >= 0,

and each Newton step on these solves with G + A' diag(u / z) A. A is margins by directions.

With a slope in each level the problem falls into independent parts, whose scales differ widely.
They share each solve, but each has its own step length and stops when it is done.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError

_STEPS = 60  # It takes 10 to 30.
#: A ratio u / z that proves a tie. Going on much further would lose the open margins in rounding.
_TIED = 1e7
_SOLVED = 1e-8  # The products z u, beside the multipliers, and the residuals.
_RIDGE = 1e-14  # Of the diagonal: a direction that moves no margin then stays put.
_INSIDE = 0.99  # The share of the way to the boundary that a step may go.


class _State(NamedTuple):
    direction: Array  # d
    slacks: Array  # z
    multipliers: Array  # u


class _Parts(NamedTuple):
    """The independent part that each direction and each margin is in."""

    of_direction: Array
    of_margin: Array

    @classmethod
    def of(cls, margins: Any, metric: Any) -> _Parts:
        from scipy.sparse.csgraph import connected_components  # Slow to import, and seldom needed.

        labels = connected_components(abs(margins).T @ abs(margins) + abs(metric), False)[1]
        return cls(labels, labels[margins.indices[margins.indptr[:-1]]])

    def total(self, by_margin: Array) -> Array:
        return np.bincount(self.of_margin, by_margin, self.of_direction.max() + 1)

    def least(self, by_margin: Array) -> Array:
        least = np.full(self.of_direction.max() + 1, np.inf)
        np.minimum.at(least, self.of_margin, by_margin)
        return least


class Opening(NamedTuple):
    is_tied: Array  # Some margins that no direction opens without closing another, if any are.
    direction: Array  # If none is, this opens them all.


def opening(margins: Any) -> Opening:
    """With G and b zero, the path ends with just one of z and u positive for each margin.

    That is the theorem of Goldman and Tucker. A'u = 0 then proves that those with u > 0 cancel.
    """
    lengths = np.sqrt(margins.power(2).sum(axis=1))
    margins = sparse.csr_array(margins.multiply(1 / lengths[:, None]))
    (count, size), metric = margins.shape, sparse.csr_array((margins.shape[1],) * 2)
    parts = _Parts.of(margins, metric)

    def has_tie(state: _State) -> Array:
        return parts.least(state.slacks / state.multipliers) < 1 / _TIED

    def is_done(state: _State) -> Array:
        is_open = parts.least(margins @ state.direction - state.slacks / 2) > 0
        return is_open | has_tie(state)

    start = _State(np.zeros(size), np.ones(count), np.ones(count))
    end = _follow(start, margins, metric, 0.0, parts, is_done)
    # A tie stands even if its part looks open, as rounding can leave it so.
    is_tied = (end.multipliers / end.slacks > _TIED / 100) & has_tie(end)[parts.of_margin]
    return Opening(is_tied, end.direction)


def widest_direction(margins: Any, metric: Any, inside: Array) -> Array:
    """The shortest d, in the `metric` G, that opens every margin by 1. `inside` opens them all."""
    metric = metric / metric.diagonal().mean()
    parts = _Parts.of(margins, metric)

    def is_done(state: _State) -> Array:
        d, z, u = state
        return (parts.total(z * u) <= _SOLVED * parts.total(u)) & (
            parts.least(margins @ d) > 1 - _SOLVED**0.5
        )

    # From outside the cone, the path may never find its way into a narrow one.
    d = 2 * inside / parts.least(margins @ inside)[parts.of_direction]
    z, sizes = margins @ d - 1, np.bincount(parts.of_direction, d * (metric @ d))
    gaps = sizes / np.maximum(parts.total(np.ones(len(z))), 1)
    start = _State(d, z, gaps[parts.of_margin] / z)
    return _follow(start, margins, metric, 1.0, parts, is_done).direction


def _lost() -> ConvergenceError:
    return ConvergenceError("The search for separation was lost in rounding.")


def _follow(
    state: _State,
    a: Any,
    metric: Any,
    least: float,
    parts: _Parts,
    is_done: Callable[[_State], Array],
) -> _State:
    for _ in range(_STEPS):
        if (done := is_done(state)).all():
            return state
        step = _step(state, a, metric, least, parts)
        shares = _INSIDE * _longest(state, step, parts) * ~done
        places = parts.of_direction, parts.of_margin, parts.of_margin
        state = _State(*(now + shares[at] * by for now, by, at in zip(state, step, places)))
    raise _lost()


def _step(state: _State, a: Any, metric: Any, least: float, parts: _Parts) -> _State:
    """A predictor step shows how far z u can fall, and a corrector aims at that."""
    from scipy.sparse.linalg import splu

    d, z, u = state
    normal = metric + a.T @ a.multiply((u / z)[:, None])
    diagonal = normal.diagonal()
    normal = sparse.csc_array(normal + sparse.diags_array(_RIDGE * diagonal + (diagonal == 0)))
    try:
        factors = splu(normal, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    except RuntimeError as singular:
        raise _lost() from singular
    primal, dual = least + z - a @ d, a.T @ u - metric @ d

    def step(change: Array) -> _State:
        """The one that would mend the residuals, and change z u by so much."""
        move = factors.solve(dual + a.T @ ((change + u * primal) / z))
        slacks = a @ move - primal
        return _State(move, slacks, (change - u * slacks) / z)

    def mean(values: Array) -> Array:
        return np.asarray(parts.total(values)[parts.of_margin] / counts)

    guess, counts = step(-z * u), np.bincount(parts.of_margin)[parts.of_margin]
    share, gap = _longest(state, guess, parts)[parts.of_margin], mean(z * u)
    left = mean((z + share * guess.slacks) * (u + share * guess.multipliers))
    second_order = share * guess.slacks * guess.multipliers  # After a short step it would mislead.
    return step(np.minimum(left / gap, 1) ** 3 * gap - z * u - second_order)


def _longest(state: _State, step: _State, parts: _Parts) -> Array:
    """For each part the share of the step, up to all of it, that keeps z and u positive."""
    shrinking = np.minimum(step.slacks / state.slacks, step.multipliers / state.multipliers)
    return 1 / np.maximum(1, -parts.least(shrinking))
