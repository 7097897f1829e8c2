"""A weighted regression on [X D], which finds the columns that the levels and others determine.

The normal equations cannot tell a column with 1e-8 of its size to itself from one with none. So a
weak column is replaced by its residual, and measured again in the rows, until it either stands on
its own or has shrunk to rounding. This is Gram and Schmidt's method with reorthogonalisation. It
also centres a column that lies far from zero.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.estimators.absorbed.information import Information
from pdlogit.estimators.absorbed.panel import Panel, PanelColumns, Working
from pdlogit.matrix.basis import WEAK, noise
from pdlogit.matrix.block import Block

ENOUGH = 1e-5  # An accuracy whose square is well below WEAK, so no weak column passes for strong.
_ROUNDING = 1e-14  # Of a stored value, with room for the arithmetic that made it.
_NEGLIGIBLE = 1e-12  # Of a column's variation.
_ROUNDS = 20  # Each gains three digits or more for every weak column.


@dataclass(frozen=True, eq=False)
class Regression:
    columns: PanelColumns  # One for each column of X that is not aliased.
    information: Information
    aliased: Array  # For each column of X.
    null: PanelColumns  # One for each that is aliased, which is zero in every row that has weight.
    spread: Array  # Of each column of X: its standard deviation, or some size if it has none.

    def coefficients(self) -> Array:
        """Of [U D], to the accuracy that the regression was asked for."""
        return self.information.solve(self.information.gradient)

    @property
    def probe(self) -> Array:
        """A random mix of the null columns, as coefficients of [X D]."""
        amounts = noise(len(self.null)) / abs(self.null.mix * self.spread).max(axis=1, initial=0)
        return self.null.in_shape(np.append(amounts, np.zeros(self.null.groupings.size)))


def regression(
    panel: Panel, working: Callable[[Block], Working], accuracy: float = ENOUGH
) -> Regression:
    """`working` gives W z as the score, for the response z."""
    found = _regression(panel, working, accuracy, np.zeros(panel.shape.design.size, bool))
    mixes = np.vstack([found.columns.mix, found.null.mix])
    if (np.count_nonzero(mixes[:, found.aliased], axis=0) > 1).any():
        return _regression(panel, working, accuracy, found.aliased)  # One had passed for strong.
    return found


def _regression(
    panel: Panel, working: Callable[[Block], Working], accuracy: float, shunned: Array
) -> Regression:
    """No residual is taken on a `shunned` column."""
    groupings, same = panel.shape.groupings, np.eye(panel.shape.design.size)
    columns = PanelColumns(groupings, same * panel.free)
    for turn in range(_ROUNDS):
        sums = panel.sums(columns, lambda block, _: working(block))
        information = Information(groupings, sums)
        squares = information.core.diagonal()
        if not turn:
            spread, floor = _sizes(information)
        taken = 0 if columns.shift is None else information.system.diagonal @ columns.shift**2
        aliased = np.sqrt(squares) <= abs(columns.mix) @ floor + _ROUNDING * np.sqrt(taken)
        within = information.within(accuracy, with_gradient=True)
        weak, residuals = _weak_columns(within.gram, WEAK * squares, aliased, shunned)
        if not weak.any():
            break
        columns = columns.mixed(residuals, within.effects @ residuals.T * weak)
    else:
        raise ConvergenceError(
            "Some terms are too nearly determined by the absorbed effects to be told from them. "
            "Remove the terms that hardly vary within the levels."
        )
    null = columns.mixed(same[aliased])
    if aliased.any():
        kept, columns = np.flatnonzero(~aliased), columns.mixed(same[~aliased])
        by_column = sums.by_column[kept][:, [0, *(kept + 1)]]
        sums = replace(sums, by_column=by_column, by_level=sums.by_level[:, [0, *(kept + 1), -1]])
        information, is_slow = Information(groupings, sums), information.system.is_slow
        information.system.is_slow = is_slow
        information.within(accuracy, with_gradient=True)
    return Regression(columns, information, aliased, null, spread)


def _sizes(information: Information) -> tuple[Array, Array]:
    """The spread of each column, and the norm below which what is left of it is rounding."""
    first = information.system.groupings.spans[0]
    total = information.system.diagonal[first].sum() or 1.0
    squares, sums = information.core.diagonal(), information.border[first].sum(axis=0)
    varying = np.maximum(squares - sums**2 / total, _ROUNDING * squares)
    spread = np.where(squares > 0, np.sqrt(varying / total), 1)
    return spread, _NEGLIGIBLE * np.sqrt(varying) + _ROUNDING * np.sqrt(squares)


def _weak_columns(gram: Array, least: Array, aliased: Array, shunned: Array) -> tuple[Array, Array]:
    """Which are weak, and a row for each column: itself, or if weak its residual on earlier ones.

    This is Cholesky's elimination in the formula's order, passing over the weak columns.
    """
    gram, residuals, weak = gram.copy(), np.eye(len(gram)), np.zeros(len(gram), bool)
    for column in np.flatnonzero(~aliased):
        weak[column] = gram[column, column] <= least[column]
        if weak[column] or shunned[column]:
            continue
        later = slice(column + 1, None)
        slopes = gram[later, column] / gram[column, column]
        gram[later, later] -= np.outer(slopes, gram[column, later])
        residuals[later] -= np.outer(slopes, residuals[column])
    return weak, np.where(weak[:, None], residuals, np.eye(len(gram)))
