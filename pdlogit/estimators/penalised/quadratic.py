"""One proximal Newton step: the minimum of a quadratic model of the loss, plus the penalty.

Given the signs s of the coefficients that are not zero, that minimum solves
(H + l2) step = gradient - l2 b - l1 s. An active-set method finds the signs: feature-sign search
(Lee, Battle, Raina and Ng), with a projected step so that many can leave at once. Each of its
moves lowers the model, so it ends. All the fits go through it together.
"""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.penalised.curvature import Hessians, dots
from pdlogit.estimators.penalised.penalty import Penalty

_MAX_MOVES = 60  # A search that is cut short has still gone down, and the next step goes on.


def newton_step(
    hessians: Hessians,
    penalty: Penalty,
    fits: Array,
    movable: Array,
    coef: Array,
    gradient: Array,
    slack: float,
) -> Array:
    """The new coefficients, fits by p. A condition that is missed by `slack` counts as met."""
    ridge = np.broadcast_to(penalty.l2 + penalty.damping, coef.shape)
    residual = gradient - penalty.l2 * coef
    if not penalty.l1:
        return np.asarray(hessians.solve(fits, movable, ridge, residual, slack) + coef)
    l1 = (penalty.l1 * penalty.penalised) * movable
    if hessians.working_set is None:
        return _search(hessians, fits, coef.copy(), residual, l1, ridge, movable, slack)
    cells = hessians.working_set[fits] + coef.shape[1] * np.arange(len(fits))[:, None]
    moved = coef.copy()
    coef, residual, l1, ridge, movable = (
        a.take(cells) for a in (coef, residual, l1, ridge, movable)
    )
    moved.put(cells, _search(hessians, fits, coef, residual, l1, ridge, movable, slack))
    return moved


def _search(
    hessians: Hessians,
    fits: Array,
    coef: Array,
    residual: Array,
    l1: Array,
    ridge: Array,
    movable: Array,
    slack: float,
) -> Array:
    """`residual` is minus the gradient of the model's smooth part. Finished fits drop out."""
    found, places = coef, np.arange(len(fits))
    is_signed = l1 > 0
    is_free, bound = movable & ~is_signed, np.where(is_signed, l1 + slack, np.inf)
    signs = np.sign(np.where(coef != 0, coef, residual * (abs(residual) > bound))) * is_signed
    for _ in range(_MAX_MOVES):
        step = hessians.solve(fits, is_free | (signs != 0), ridge, residual - l1 * signs, slack)
        crosses = (coef + step) * signs < 0
        move = np.where(crosses, -coef, step)
        fall = hessians.times(fits, move) + ridge * move
        if (is_blocked := crosses.any(axis=1)).any():
            gain = dots(move, residual - l1 * signs - fall / 2)
            if len(at := np.flatnonzero(is_blocked & ~(gain > 0))):
                move[at], crosses[at] = _to_first_zero(coef[at], step[at], crosses[at])
                fall[at] = hessians.times(fits[at], move[at]) + ridge[at] * move[at]
            signs[crosses] = 0
        found[places] = coef = coef + move
        residual -= fall
        # Only the minimum for the present signs shows rightly which others should enter.
        enters = (abs(residual) > bound) & (signs == 0) & ~is_blocked[:, None]
        if not (goes_on := is_blocked | enters.any(axis=1)).any():
            break
        signs[enters] = np.sign(residual[enters])
        if not goes_on.all():
            fits, places, coef, residual, signs, l1, ridge, is_free, bound = (
                array[goes_on]
                for array in (fits, places, coef, residual, signs, l1, ridge, is_free, bound)
            )
    return found


def _to_first_zero(coef: Array, step: Array, crosses: Array) -> tuple[Array, Array]:
    """The move along `step` until a coefficient reaches zero, and which ones do."""
    shares = np.where(crosses, -coef / step, np.inf)
    first = shares.min(axis=1, keepdims=True)
    stopped = shares <= first
    return np.where(stopped, -coef, first * step), stopped
