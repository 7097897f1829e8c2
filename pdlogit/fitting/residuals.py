"""Residuals of a block of rows, from the linear predictors so that they are exact in the tails."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdlogit.design.block import Block
from pdlogit.families.categorical import Categorical
from pdlogit.frame.factor import Array

KINDS = ("deviance", "pearson", "response", "working")


def residuals(family: Any, block: Block, eta: Array, kind: str) -> Array:
    """For one observation of each row, however many it stands for."""
    y, mean = block.y, family.mean(eta)
    weight = 1.0 if block.rows.weight is None else block.rows.weight
    if isinstance(family, Categorical):
        if kind == "deviance":
            return np.sqrt(2 * weight * np.maximum(family.evaluate(y, eta, False)[0], 0))
        gap = family.indicators(y) - mean
        return gap if kind == "response" else np.where(gap == 0, 0, gap * np.sqrt(weight / mean))
    gap = y - mean
    if kind == "response":
        return np.asarray(gap)
    finite = family.finite(eta)
    loss, score, _ = family.evaluate(y, finite, False)
    on_edge = np.isinf(eta) | np.isin(eta, family.eta_range)
    if kind == "working":
        return np.where(on_edge, np.nan, score / family.information(y, finite))
    if kind == "deviance":
        size = 2 * np.maximum(loss, 0)
    else:
        size = np.where(score == 0, 0, score * (score / family.information(y, finite)))
    if on_edge.any():
        squared = (
            2 * family.loss(y, mean) if kind == "deviance" else gap**2 / family.variance(mean)[0]
        )
        size = np.where(on_edge, np.where(gap == 0, 0, squared), size)
    return np.asarray(np.copysign(np.sqrt(size * weight), np.where(gap == 0, score, gap)) + 0.0)


def pearson_sum(family: Any, block: Block, eta: Array) -> float:
    squares = residuals(family, block, eta, "pearson") ** 2
    return float(squares.sum() if block.rows.count is None else squares @ block.rows.count)
