"""A better start for the levels of a large factor, of which a sample has seen few rows.

With all other coefficients held, each level is a problem of its own in one unknown. Its Newton step
is sum(w score) / sum(w weight) over its rows, so one pass moves all levels (block coordinate
descent). That pass costs little more than a gradient, and does the work of one with curvature.
"""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array
from pdlogit.matrix.block import Block
from pdlogit.optimize.problem import Problem

_LONGEST = 1.5  # Of a step in a linear predictor. No loss is computed that could shorten it.


def can_sweep(problem: Problem) -> bool:
    """A level must have one coefficient, which any step leaves valid, and passes must be cheap."""
    family = problem.family
    is_safe = family.is_convex and not family.is_bounded and family.link.limits is not None
    return is_safe and problem.predictor.width == 1 and problem.data.parts.in_memory


def swept(problem: Problem, coef: Array) -> Array:
    """The coefficients, after a Newton step in each level of the eliminated factor."""
    likelihood, piece = problem.likelihood, problem.design.layout.level_intercepts
    assert piece is not None

    def by_cell(block: Block) -> Array:
        eta = likelihood.finite_eta(block, coef)
        slope, weight = likelihood.family.derivatives(block.y, eta, 2)
        codes = block.codes[0]
        return np.array(
            [np.bincount(codes, block.weighted(v), piece.cells) for v in (slope, weight)]
        )

    sums, is_free = problem.total(by_cell), ~likelihood.pinned[piece.columns]
    own, step = piece.fold(sums.T).T[:, is_free], np.zeros(len(coef))
    if problem.design.layout.intercept and not likelihood.pinned[0]:
        step[0] = _step(*(sums.sum(axis=1) - own.sum(axis=1)))  # The reference level's.
    step[piece.columns[is_free]] = _step(*own) - step[0]
    return np.asarray(coef + step)


def _step(slope: Array, weight: Array) -> Array:
    return np.where(weight > 0, -slope / weight, 0).clip(-_LONGEST, _LONGEST)
