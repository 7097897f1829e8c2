"""What one row or cluster fits on its own, which a sandwich cannot see.

`covariance.support` explains the search. A treatment given in one state is such a direction, but
the effects of the years spread it over all states. So here the columns are regressed on just those
levels that lie within one unit.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pdlogit.arrays import Array
from pdlogit.covariance import support
from pdlogit.estimators.absorbed.panel import Panel, PanelColumns, Shape
from pdlogit.matrix.arrow import Arrow, Cholesky
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import Data
from pdlogit.optimize.problem import Likelihood

_NO_VARIANCE = 1e-11  # Of the marks within a level that has one unit.
_VANISHED = 1e-10  # The share of a column that is only rounding.


@dataclass(frozen=True, eq=False)
class OneUnit:
    directions: PanelColumns  # Each is zero outside one unit, and has an information of 1.
    nested: Array  # For each level within one unit, the inverse of its information. Otherwise 0.
    is_full_rank: bool  # Whether every column could be judged.

    @classmethod
    def of(
        cls, shape: Shape, likelihood: Likelihood, marked: Data, weight: Callable[[Block], Array]
    ) -> OneUnit:
        groupings, kept = shape.groupings, np.eye(shape.design.size)[~likelihood.pinned]
        panel, spread = Panel.of(shape, marked), np.append(kept @ likelihood.basis.column_scale, 0)

        def by_level(block: Block) -> Array:
            terms = np.vstack([*np.broadcast_arrays(*support.powers(block)), block.matvec(kept)])
            return groupings.transpose_matvec(block.rows, (terms * weight(block)).T)

        sums = panel.total(by_level)
        weights, means = sums[:, 0], np.nan_to_num(sums[:, 1:] / sums[:, :1])
        is_nested = (weights > 0) & (means[:, 1] - means[:, 0] ** 2 < _NO_VARIANCE)
        # Of one factor alone, so that the regression on them is a subtraction.
        span = max(groupings.spans, key=lambda span: weights[span] @ is_nested[span])
        is_nested[: span.start] = is_nested[span.stop :] = False
        shift, total = np.zeros((groupings.size, len(kept) + 1)), weights[span].sum()
        shift[span, :-1] = np.nan_to_num(sums[span, 3:].sum(axis=0) / total)
        shift[is_nested, :-1] = means[is_nested, 2:]
        shift[span, -1] = -1.0 * ~is_nested[span]  # The constant, on the other levels.
        columns = PanelColumns(groupings, np.vstack([kept, np.zeros(shape.design.size)]), shift)

        def moments(block: Block) -> list[Array]:
            matrix, own = columns.of(block), weight(block)
            return [np.dot(matrix * (own * power), matrix.T) for power in support.powers(block)]

        found = panel.total(moments)
        zeroth = found[0]
        vanished = zeroth.diagonal() <= _VANISHED * total * spread**2
        cholesky = Cholesky(Arrow(zeroth, np.arange(len(zeroth))), vanished, _VANISHED)
        root = cholesky.inverse_factor()
        mixes = root @ support.within_one_unit(*(root.T @ moment @ root for moment in found))
        nested = np.where(is_nested, 1 / weights, 0)
        return cls(
            columns.mixed(mixes.T), nested, cholesky.is_full_rank and not vanished[:-1].any()
        )
