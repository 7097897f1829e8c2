"""Residuals of a block of rows, from the linear predictors so that they are exact in the tails."""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array
from pdlogit.families.categorical import Categorical
from pdlogit.families.exponential import Exponential
from pdlogit.families.family import Family
from pdlogit.matrix.block import Block

KINDS = ("deviance", "pearson", "response", "working")


def residuals(family: Family, block: Block, eta: Array, kind: str) -> Array:
    """For one observation of each row, however many it stands for."""
    y = block.y
    weight = 1.0 if block.rows.weight is None else block.rows.weight
    if isinstance(family, Categorical):
        if kind == "deviance":
            return np.sqrt(2 * weight * np.maximum(family.evaluate(y, eta, False).loss, 0))
        gap = family.indicators(y) - (mean := family.mean(eta))
        return gap if kind == "response" else np.where(gap == 0, 0, gap * np.sqrt(weight / mean))
    if kind == "response":
        return np.asarray(y - family.mean(eta))
    on_edge = ~((eta > family.eta_range[0]) & (eta < family.eta_range[1]) | np.isnan(eta))
    inside = family.finite(eta) if on_edge.any() else eta
    loss, score, _ = family.evaluate(y, inside, False)
    if kind == "deviance":
        size = 2 * abs(loss)
    else:
        size = score / family.information(y, inside)
        if kind == "working":
            return np.where(on_edge, np.nan, size)
        size = np.where(score == 0, 0, score * size)
    side = score if family.link.rises else -score
    if inside is not eta:
        assert isinstance(family, Exponential)
        gap = y - (mean := family.mean(eta))
        squared = (
            2 * family.loss(y, mean) if kind == "deviance" else gap**2 / family.variance(mean).value
        )
        size = np.where(on_edge, np.where(gap == 0, 0, squared), size)
        side = np.where(on_edge, gap, side)
    return np.asarray(np.copysign(np.sqrt(size * weight), side))


def pearson_sum(family: Family, block: Block, eta: Array) -> float:
    squares = residuals(family, block, eta, "pearson") ** 2
    return float(squares.sum() if block.rows.count is None else squares @ block.rows.count)
