"""Sums over a block of rows for several fits at once.

Fit 0 is to all the rows, and fit k to all but fold k - 1. Arrays have a row for each of m fits.
The fits share the model matrix, so that a pass costs two matrix products, not 2 m by a vector.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.families.family import Evaluation
from pdlogit.matrix.block import Block
from pdlogit.matrix.predictors import Predictor
from pdlogit.optimize.problem import Likelihood


@dataclass(eq=False, slots=True)
class FitSums:
    loss: Array  # Over the rows that each fit learns from.
    held_out_loss: Array
    gradient: Array  # Of the log-likelihood.

    def __add__(self, other: FitSums) -> FitSums:
        return FitSums(
            self.loss + other.loss,
            self.held_out_loss + other.held_out_loss,
            self.gradient + other.gradient,
        )


class HeldOut(NamedTuple):
    """The cells of an m by n array whose row is held out from their fit."""

    cells: Array  # As flat positions.
    fits: Array  # As places among the m.


class FoldBlock:
    """Families see the m fits of its n rows as m n rows, so that any family serves."""

    def __init__(self, block: Block, folds: int) -> None:
        """With `folds`, the last column of the rows is their fold, or that number for none."""
        self.block, self.folds = block, folds
        self._last: tuple[bytes, HeldOut] | None = None

    def held_out(self, fits: Array) -> HeldOut:
        if self._last is None or self._last[0] != fits.tobytes():
            places = np.full(self.folds + 2, -1)
            places[fits] = np.arange(len(fits))
            by_row = places[1:][self.block.rows.columns[-1]] if self.folds else places[:0]
            rows = np.flatnonzero(by_row >= 0)
            self._last = (
                fits.tobytes(),
                HeldOut(by_row[rows] * self.block.size + rows, by_row[rows]),
            )
        return self._last[1]

    def by_fit(self, values: Array, count: int) -> Array:
        """From m n to m by n along the last axis, times the prior weights."""
        return self.block.weighted(values.reshape(*values.shape[:-1], count, self.block.size))

    def training(self, values: Array, fits: Array) -> Array:
        """As `by_fit`, with zeros for the rows that are held out. It writes to `values`."""
        values[..., self.held_out(fits).cells] = 0
        return self.by_fit(values, len(fits))

    def prior_weights(self, fits: Array) -> Array:
        return self.training(np.ones(len(fits) * self.block.size), fits)

    def _evaluate(self, likelihood: Likelihood, coef: Array, curvature: bool) -> Evaluation:
        eta = _as_rows(likelihood.finite_eta(self.block, coef))
        return likelihood.family.evaluate(np.tile(self.block.y, len(coef)), eta, curvature)

    def sums(self, likelihood: Likelihood, fits: Array, coef: Array) -> FitSums:
        loss, score, _ = self._evaluate(likelihood, coef, False)
        held, loss = self.held_out(fits), self.by_fit(loss, len(fits))
        held_out_loss = np.bincount(held.fits, loss.take(held.cells), len(fits))
        loss.put(held.cells, 0)
        gradient = self._pulled_back(likelihood.predictor, self.training(score, fits))
        return FitSums(loss.sum(axis=1), held_out_loss, gradient)

    def weights(self, likelihood: Likelihood, fits: Array, coef: Array) -> Array:
        """The observed information of each row, with the m fits on the axis before the last."""
        return self.training(convex(self._evaluate(likelihood, coef, True).weight), fits)

    def hessian_times(self, predictor: Predictor, weights: Array, vectors: Array) -> Array:
        drift = np.moveaxis(predictor.eta(self.block, vectors), 0, -2)
        return self._pulled_back(predictor, predictor.apply_weight(weights, drift))

    def _pulled_back(self, predictor: Predictor, score: Array) -> Array:
        """`Predictor.transpose_matvec` for each fit, by one product."""
        count, size = score.shape[-2:]
        of_columns, further = predictor.split(score)
        sums = self.block.transpose_matvec(of_columns.reshape(-1, size))
        sums = sums.reshape(len(of_columns), count, -1).swapaxes(0, 1).reshape(count, -1)
        return np.hstack([sums, further.sum(axis=-1).T]) if len(further) else sums


def _as_rows(eta: Array) -> Array:
    """From m by n, or m by K by n, to m n, or K by m n."""
    return eta.ravel() if eta.ndim == 2 else eta.swapaxes(0, 1).reshape(eta.shape[1], -1)


def convex(weight: Array) -> Array:
    """Without the negative weights of some links. More curvature only shortens a step."""
    return np.maximum(weight, 0.0) if weight.ndim == 1 else weight
