"""The linear predictors of the families with several outcomes."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.matrix.arrow import Arrow
from pdlogit.matrix.block import Block
from pdlogit.matrix.design import Gram
from pdlogit.matrix.predictors import Predictor
from pdlogit.runtime import thresholds

_TINY = 1e-300  # Keeps a quotient finite in a row of no weight.


@dataclass(frozen=True, eq=False)
class PerOutcome(Predictor):
    """X b for each outcome, and zero for any baseline.

    Weights are K by K by rows. Or they are a, K by rows, for diag(a) - a a' / sum(a), which is
    the covariance of the indicators of the outcomes, times a prior weight.
    """

    outcomes: int = 2
    baseline: int | None = 0

    @property
    def outputs(self) -> int:
        return self.outcomes - (self.baseline is not None)

    @property
    def width(self) -> int:
        return self.outcomes

    @property
    def others(self) -> list[int]:
        return [outcome for outcome in range(self.outcomes) if outcome != self.baseline]

    def _each(self, function: Any, coef: Array) -> Array:
        result = function(
            coef.reshape(*coef.shape[:-1], self.outputs, coef.shape[-1] // self.outputs)
        )
        return np.asarray(result.reshape(*coef.shape[:-1], self.outputs * result.shape[-1]))

    def eta(self, block: Block, coef: Array) -> Array:
        stacked = np.zeros((*coef.shape[:-1], self.outcomes, self.design.size))
        stacked[..., self.others, :] = coef.reshape(
            *coef.shape[:-1], self.outputs, self.design.size
        )
        return block.matvec(stacked)

    def transpose_matvec(self, block: Block, score: Array) -> Array:
        return block.transpose_matvec(score[self.others]).ravel()

    def split(self, score: Array) -> tuple[Array, Array]:
        return score[self.others], score[:0]

    def gram(self, block: Block, weight: Array) -> list[Gram] | Array:
        """The sums for each pair of outcomes, or for a narrow model the whole matrix."""
        pairs = combinations_with_replacement(self.others, 2)
        if weight.ndim == 3:
            return [block.gram(weight[j, k]) for j, k in pairs]
        roots, variances = _roots(weight), _variances(weight)
        if self.design.size > thresholds.KRONECKER_COLUMNS or len(self.design.local):
            return [block.gram(variances[j] if j == k else -roots[j] * roots[k]) for j, k in pairs]
        x = block.matvec(np.eye(self.design.size)) if block.codes else block.dense.matrix
        x = x[self.design.rest] if block.codes else x
        crossed = (roots[self.others, None] * x).reshape(self.outputs * len(x), block.size)
        whole, own = -np.dot(crossed, crossed.T), np.arange(self.outputs)
        by_outcome = whole.reshape(self.outputs, len(x), self.outputs, len(x))
        by_outcome[own, :, own] = (variances[self.others, None] * x) @ x.T
        return np.asarray(whole)

    def assemble(self, sums: Any) -> Arrow:
        design, count = self.design, self.outputs
        positions = np.add.outer(np.arange(count) * design.size, design.rest).ravel()
        if isinstance(sums, np.ndarray):
            return Arrow(sums, positions)
        (levels, pieces), rest = design.local.shape, len(design.rest)
        core = np.empty((count, rest, count, rest))
        blocks = np.empty((levels, count, pieces, count, pieces))
        border = np.empty((levels, count, pieces, count, rest))
        for (j, k), pair in zip(combinations_with_replacement(range(count), 2), sums):
            part = design.assemble(pair)
            core[j, :, k] = core[k, :, j] = part.core
            if levels:
                blocks[:, j, :, k] = blocks[:, k, :, j] = part.blocks
                border[:, j, :, k] = border[:, k, :, j] = part.border
        arrow = Arrow(core.reshape(count * rest, count * rest), positions)
        if levels:
            arrow.local = self.local.reshape(levels, count * pieces)
            arrow.blocks = blocks.reshape(*arrow.local.shape, count * pieces)
            arrow.border = border.reshape(*arrow.local.shape, count * rest)
        return arrow

    def outer(self, score: Array) -> Array:
        return np.asarray(score * score[:, None])

    def apply_weight(self, weight: Array, drift: Array) -> Array:
        mean = (weight * drift).sum(axis=0) / (weight.sum(axis=0) + _TINY)
        return np.asarray(weight * (drift - mean))

    def row_weight(self, weight: Array) -> Array:
        return np.asarray(_variances(weight).sum(axis=0))

    def per_coefficient(self, per_column: Array, further: Any) -> Array:
        return np.tile(per_column, self.outputs)

    def constant(self, ones: Array, eta: Any) -> Array:
        level = 0 if self.baseline is None else eta[self.baseline]
        return np.outer(eta[self.others] - level, ones).ravel()

    def to_user(self, coef: Array) -> Array:
        return self._each(self.design.to_user, coef)

    def from_user(self, coef: Array) -> Array:
        return self._each(self.design.from_user, coef)


def _roots(weight: Array) -> Array:
    return np.asarray(weight / np.sqrt(weight.sum(axis=0) + _TINY))


def _variances(weight: Array) -> Array:
    """a (sum(a) - a) / sum(a). The others are added up, so that 1 - p keeps its digits."""
    others = np.zeros(weight.shape)
    for k in range(1, len(weight)):
        others[k] = others[k - 1] + weight[k - 1]
    after = np.zeros(weight.shape[1:])
    for k in reversed(range(len(weight))):
        others[k] += after
        after += weight[k]
    return np.asarray(weight * others / (after + _TINY))


@dataclass(frozen=True, eq=False)
class Cumulative(Predictor):
    """A cutpoint less X b, for each cutpoint. Weights are a diagonal and the one above it.

    The solver keeps the intercept and holds the first cutpoint at zero, so that the design may
    centre its columns. Users see the cutpoints and no intercept.
    """

    cutpoints: int = 1

    @property
    def width(self) -> int:
        return self.cutpoints

    def eta(self, block: Block, coef: Array) -> Array:
        size = self.design.size
        return np.asarray(coef[..., size:, None] - block.matvec(coef[..., :size])[..., None, :])

    def linear(self, block: Block, coef: Array) -> Array:
        slopes = coef[: self.design.size]
        return np.asarray(block.matvec(slopes) - self.design.to_user(slopes)[0])

    def shifted(self, eta: Array, offset: Array) -> Array:
        return np.asarray(eta - offset)

    def transpose_matvec(self, block: Block, score: Array) -> Array:
        return np.concatenate([block.transpose_matvec(-score.sum(axis=0)), score.sum(axis=1)])

    def split(self, score: Array) -> tuple[Array, Array]:
        return -score.sum(axis=0)[None], score

    def _row_sums(self, weight: Array) -> Array:
        sums = weight[0] + weight[1]
        sums[1:] += weight[1, :-1]
        return np.asarray(sums)

    def gram(self, block: Block, weight: Array) -> Any:
        sums = self._row_sums(weight)
        return block.gram(sums.sum(axis=0)), block.transpose_matvec(-sums), weight.sum(axis=2)

    def assemble(self, sums: Any) -> Arrow:
        arrow, (cross, (diagonal, above)) = self.design.assemble(sums[0]), sums[1:]
        own = np.diag(diagonal) + np.diag(above[:-1], 1) + np.diag(above[:-1], -1)
        arrow.core = np.block([[arrow.core, cross[:, arrow.rest].T], [cross[:, arrow.rest], own]])
        arrow.rest = np.append(arrow.rest, self.design.size + np.arange(self.cutpoints))
        if arrow.blocks is not None:
            arrow.border = np.concatenate([arrow.border, cross.T[arrow.local]], axis=2)
        return arrow

    def outer(self, score: Array) -> Array:
        weight = np.zeros((2, *score.shape))
        weight[0], weight[1, :-1] = score * score, score[:-1] * score[1:]
        return weight

    def apply_weight(self, weight: Array, drift: Array) -> Array:
        fall = weight[0] * drift
        fall[:-1] += weight[1, :-1] * drift[1:]
        fall[1:] += weight[1, :-1] * drift[:-1]
        return np.asarray(fall)

    def row_weight(self, weight: Array) -> Array:
        return np.asarray(self._row_sums(weight).sum(axis=0))

    def per_coefficient(self, per_column: Array, further: Any) -> Array:
        return np.append(per_column, np.full(self.cutpoints, further, per_column.dtype))

    def pinned(self, pinned: Array) -> Array:
        return np.append(pinned, np.arange(self.cutpoints) == 0)

    def reported(self, per_column: Array, further: Any) -> Array:
        return self.per_coefficient(per_column, further)[1:]

    def constant(self, ones: Array, eta: Any) -> Array:
        return np.append(-eta[0] * ones, eta - eta[0])

    def to_user(self, coef: Array) -> Array:
        slopes = self.design.to_user(coef[..., : self.design.size])
        return np.concatenate(
            [slopes[..., 1:], coef[..., self.design.size :] - slopes[..., :1]], -1
        )

    def from_user(self, coef: Array) -> Array:
        slopes, cuts = coef[..., : -self.cutpoints], coef[..., -self.cutpoints :]
        slopes = self.design.from_user(np.concatenate([-cuts[..., :1], slopes], -1))
        return np.concatenate([slopes, cuts - cuts[..., :1]], -1)
