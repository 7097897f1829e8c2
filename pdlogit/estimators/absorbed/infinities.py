"""What separation makes of each slope."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.absorbed.limits import OPENED
from pdlogit.estimators.absorbed.maximise import PanelMaximum, maximise
from pdlogit.estimators.absorbed.panel import PanelColumns
from pdlogit.matrix.block import Block
from pdlogit.results.estimate import UNMOVED

_PARALLEL = 1 - 1e-13  # A cosine.


def infinities(maximum: PanelMaximum, level_probe: Array) -> Array:
    """For each slope: 0 if it is finite, else inf, -inf, or NaN if either would do.

    A slope that only separated rows determine is infinite if fewer are separated without it.
    `level_probe` is a random change in the effects that only they notice.
    """
    first, limits, aliased = maximum.problem.first, maximum.limits, maximum.of_all_rows.aliased
    spread = maximum.of_all_rows.spread
    largest = abs(first.null.mix * spread).max(axis=1, initial=0)
    free = first.null.mixed(np.diag(1 / largest)[~aliased[first.aliased]])
    is_moved = (abs(free.mix * spread) > UNMOVED).any(axis=0)
    signs = np.zeros(len(aliased))
    for direction in reversed(limits.directions):
        slopes = direction[: len(signs)]
        signs = np.where(is_moved & (abs(slopes * spread) > OPENED), np.sign(slopes), signs)
    if signs.any():
        panel, columns = maximum.problem.panel, np.arange(len(signs))
        separated = limits.count(panel)
        for column in columns[(signs != 0) & ~_is_margin(maximum, free, level_probe)]:
            others = replace(panel, free=~aliased & (columns != column))
            signs[column] *= (
                maximise(others, maximum.family, limits.peeled).limits.count(panel) < separated
            )
    return np.where(is_moved, signs * np.inf, 0)


def _is_margin(maximum: PanelMaximum, free: PanelColumns, level_probe: Array) -> Array:
    """Which slopes move just as some separated row does, like the dummy of a pure level.

    That row is not separated without the slope, so no refit is needed to show it.
    """
    forms = np.nan_to_num(free.mix / np.linalg.norm(free.mix, axis=0))

    def of_block(block: Block) -> Array:
        margins = free.of(block)
        lengths = np.linalg.norm(margins, axis=0)
        is_held = abs(free.groupings.matvec(block.rows, level_probe)) < UNMOVED
        telling = is_held & (lengths > OPENED)
        cosines = forms.T @ (margins[:, telling] / lengths[telling])
        return np.asarray((abs(cosines) > _PARALLEL).any(axis=1))

    return maximum.problem.panel.total(of_block, np.logical_or)
