"""Scores of predicted counts and amounts."""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.errors import NoRowsError
from pdlogit.evaluation.scores import Scored, Scores
from pdlogit.families.exponential import Exponential
from pdlogit.runtime.parts import Parts
from pdlogit.runtime.ranks import Ranked, ranked


def metrics(scored: Scored, family: Exponential) -> Table:
    def totals(scores: Scores) -> Array:
        y, mean = scores.y.astype(np.float64, copy=False), scores.p
        miss = y - mean
        by_row = np.ones(len(y)), _deviances(family, y, mean), miss * miss, abs(miss), y, mean
        return np.array([scores.weighted(values).sum() for values in by_row])

    weight, deviance, squares, misses, observed, fitted = scored.parts.reduce(totals)
    if not weight:
        raise NoRowsError
    by_prediction = _concentration(scored.parts.map(_by_prediction), scored.slack)
    at_best = _concentration(scored.parts.map(_by_observation), 0.0)
    row = {
        "deviance": deviance / weight,
        "rmse": np.sqrt(squares / weight),
        "mae": misses / weight,
        "gini": by_prediction / at_best if at_best > 0 else np.nan,
        "observed": observed,
        "fitted": fitted,
    }
    return {name: np.array([value]) for name, value in row.items()} | scored.coverage.table(weight)


def _deviances(family: Exponential, y: Array, mean: Array) -> Array:
    """Infinite where what was observed could not have come from the mean."""
    deviances, low = 2 * family.loss(y, mean), family.mean_range[0]
    if mean.min(initial=np.inf) > low and mean.max(initial=0) < np.inf:
        return deviances
    return np.where((mean > low) & (mean < np.inf), deviances, np.where(y == mean, 0, np.inf))


def _quantities(scores: Scores) -> Array:
    exposure = scores.weighted_exposure
    return np.stack(
        [np.ones(len(scores.y)) if exposure is None else exposure, scores.weighted(scores.y)]
    )


def _by_prediction(scores: Scores) -> tuple[Array, Array]:
    return scores.rate, _quantities(scores)


def _by_observation(scores: Scores) -> tuple[Array, Array]:
    return scores.y / (1.0 if scores.exposure is None else scores.exposure), _quantities(scores)


def _concentration(parts: Parts[tuple[Array, Array]], slack: float) -> float:
    """Σ y (F - 1/2), where F is the share of the exposure that ranks below a row, and half its own.

    It is in proportion to the area between the Lorenz curve and the diagonal. Over the same for a
    perfect ranking it is the normalised Gini, which for zeros and ones is 2 AUC - 1.
    """

    def summarise(run: Ranked) -> float:
        exposure, observed = run.sums
        below = np.cumsum(exposure) - exposure / 2 + run.before[0]
        return float(observed @ (below / run.totals[0] - 0.5))

    return ranked(parts, summarise, slack=slack)
