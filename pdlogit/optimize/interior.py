"""Mehrotra's interior-point method, for the margins A of large factors, which are sparse.

It minimises d'G d / 2 where z = A d - b >= 0. With multipliers u, that is

    G d = A'u,    A d - z = b,    z u = 0,    z, u >= 0,

and each Newton step on these solves with G + A' diag(u / z) A. A is margins by directions.
"""

from __future__ import annotations

from collections.abc import Iterator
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


def tied_margins(margins: Any) -> Array:
    """Some of those that no direction opens without closing another, if there are any.

    With G and b zero, the path ends with just one of z and u positive for each margin (the
    theorem of Goldman and Tucker). A'u = 0 then proves that those with u > 0 cancel each other.
    """
    lengths = np.sqrt(margins.power(2).sum(axis=1))
    margins = sparse.csr_array(margins.multiply(1 / lengths[:, None]))
    for d, z, u in _path(margins, sparse.csr_array((margins.shape[1],) * 2), 0.0):
        if (margins @ d > z / 2).all():
            return np.zeros(len(z), bool)
        if (u / z).max() > _TIED:
            return np.asarray(u / z > _TIED / 100)
    raise _lost()


def widest_direction(margins: Any, metric: Any) -> Array:
    """The shortest d, in the `metric` G, that opens every margin by 1."""
    for d, z, u in _path(margins, metric / metric.diagonal().mean(), 1.0):
        if z @ u < _SOLVED * u.sum() and (margins @ d > 1 - _SOLVED**0.5).all():
            return d
    raise _lost()


def _lost() -> ConvergenceError:
    return ConvergenceError("The search for separation was lost in rounding.")


def _path(a: Any, metric: Any, least: float) -> Iterator[_State]:
    state = _State(np.zeros(a.shape[1]), np.ones(a.shape[0]), np.ones(a.shape[0]))
    for _ in range(_STEPS):
        yield (state := _advance(state, a, metric, least))


def _advance(state: _State, a: Any, metric: Any, least: float) -> _State:
    """A predictor step shows how far z u can fall, and a corrector aims at that."""
    from scipy.sparse.linalg import splu  # Slow to import, and seldom needed.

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

    guess = step(-z * u)
    share, gap = _longest(state, guess), np.mean(z * u)
    left = np.mean((z + share * guess.slacks) * (u + share * guess.multipliers))
    second_order = share * guess.slacks * guess.multipliers  # After a short step it would mislead.
    move = step(min(left / gap, 1) ** 3 * gap - z * u - second_order)
    share = _INSIDE * _longest(state, move)
    return _State(*(now + share * change for now, change in zip(state, move)))


def _longest(state: _State, step: _State) -> float:
    """The share of the step, up to all of it, that keeps z and u positive."""
    shrinking = np.minimum(step.slacks / state.slacks, step.multipliers / state.multipliers)
    return 1 / max(1.0, -float(shrinking.min()))
