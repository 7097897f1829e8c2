"""Tables in quantile bins of the predictions: calibration and gains."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.distributions import critical
from pdlogit.errors import NoRowsError
from pdlogit.evaluation.scores import Scored, Scores, by_outcome
from pdlogit.frame.crosstab import as_counts
from pdlogit.results.result import Result
from pdlogit.runtime.parts import Parts
from pdlogit.runtime.ranks import quantiles

MAX_BINS = 10_000


def quantile_edges(parts: Parts[tuple[Array, Array | None]], bins: int) -> Array:
    """Ties merge bins, but a least value that fills a bin keeps it to itself."""
    edges = quantiles(parts, np.linspace(0, 1, bins + 1))
    return np.append(edges[0], np.unique(edges[1:]))


def bins_of(edges: Array, values: Array) -> Array:
    """Bins are closed on the right, and the first also on the left."""
    if len(edges) > 32:
        return np.searchsorted(edges[1:-1], values)
    codes = np.zeros(len(values), np.int8)
    for edge in edges[1:-1]:  # Quicker than a search, which cannot predict its branches.
        codes += values > edge
    return codes


class Bins(NamedTuple):
    """Totals in each bin that has rows, from the lowest predictions up."""

    weight: Array
    observed: Array
    fitted: Array
    squared_weight: Array


def _totals(
    parts: Parts[Scores],
    bins: int,
    slack: float,
    quantities: Callable[[Scores], Sequence[Array | None]],
) -> Array:
    """Quantities by bins: the weight, the observed and the fitted, then those asked for."""
    if not parts.reduce(lambda scores: len(scores.y)):
        raise NoRowsError
    edges = quantile_edges(parts.map(lambda scores: (scores.rate, scores.repeats)), bins)
    edges += slack * abs(edges)

    def count(scores: Scores) -> Array:
        codes = bins_of(edges, scores.rate).astype(np.intp)
        weight = np.bincount(codes, scores.w, len(edges))
        others = [scores.weighted(scores.y), scores.weighted(scores.p), *quantities(scores)]
        sums = [weight if q is scores.w else np.bincount(codes, q, len(edges)) for q in others]
        return np.array([weight, *sums], np.float64)

    sums = parts.reduce(count)
    return sums[:, sums[0] > 0]


def _squared_weight(scores: Scores) -> Array | None:
    """Summed over the observations that each row stands for."""
    if scores.w is None or scores.w is scores.repeats:
        return scores.w
    return scores.w**2 if scores.repeats is None else scores.w**2 / scores.repeats


def binned(parts: Parts[Scores], bins: int, slack: float) -> Bins:
    return Bins(*_totals(parts, bins, slack, lambda scores: [_squared_weight(scores)]))


def _means(weight: Array, observed: Array, fitted: Array, exposure: Array) -> Table:
    return {
        "bin": np.arange(1, len(weight) + 1),
        "n": as_counts(weight),
        "observed": observed / exposure,
        "fitted": fitted / exposure,
    }


def calibration(result: Result, scored: Scored, bins: int) -> Table:
    if scored.kind == "number":
        return _calibration_of_amounts(scored, bins, result)
    are_counts = result.model.options.weight_type != "sampling" and result.family.is_discrete_choice
    return _calibration_of_shares(scored, bins, are_counts)


def _calibration_of_shares(scored: Scored, bins: int, weights_are_counts: bool) -> Table:
    """With Wilson's 95% interval for each observed share."""

    def table(parts: Parts[Scores]) -> Table:
        sums = binned(parts, bins, scored.slack)
        size = sums.weight if weights_are_counts else sums.weight**2 / sums.squared_weight
        share, z = sums.observed / sums.weight, critical(0.95, np.inf)
        centre = share + z * z / (2 * size)
        reach = z * np.sqrt(np.maximum(share * (1 - share), 0) / size + (z / (2 * size)) ** 2)
        low, high = ((centre + sign * reach) / (1 + z * z / size) for sign in (-1, 1))
        return _means(sums.weight, sums.observed, sums.fitted, sums.weight) | {
            "conf_low": np.clip(low, 0, share),
            "conf_high": np.clip(high, share, 1),
        }

    return by_outcome(scored, table)


def _calibration_of_amounts(scored: Scored, bins: int, result: Result) -> Table:
    """With a 95% score interval, which is to counts and amounts what Wilson's is to shares.

    A bin's total O has the variance S = φ Σ w V(μ), with φ measured on all these rows, so that
    overdispersion widens it. A few counts that are fitted closely do not take φ below 1. Where
    means are positive, S is taken to grow in step with the true total m, and the ends solve
    (O - m)² = z² m S / Σ w μ.
    """
    family = result.family
    trusts_variance = not family.estimates_dispersion and result.model.options.cov == "model"

    def quantities(scores: Scores) -> list[Array | None]:
        squares, squared_weight = (scores.y - scores.p) ** 2, _squared_weight(scores)
        variance = np.broadcast_to(
            np.maximum(result.exponential.variance(scores.p).value, 0), squares.shape
        )
        spread = squares if squared_weight is None else squares * squared_weight
        return [scores.weighted_exposure, scores.weighted(variance), spread]

    weight, observed, fitted, exposure, variance, spread = _totals(
        scored.parts, bins, scored.slack, quantities
    )
    dispersion = max(spread.sum() / variance.sum(), 1.0 if trusts_variance else 0.0)
    variance, z = dispersion * variance, critical(0.95, np.inf)
    centre, reach = observed, z * np.sqrt(variance)
    if family.mean_range[0] == 0:
        shift = z * z * variance / fitted / 2
        centre, reach = observed + shift, np.sqrt(shift * (2 * observed + shift))
    return (
        _means(weight, observed, fitted, exposure)
        | {"conf_low": (centre - reach) / exposure, "conf_high": (centre + reach) / exposure}
        | ({"exposure": exposure} if scored.has_exposure else {})
    )


def gains(scored: Scored, bins: int) -> Table:
    """From the highest predictions down. Amounts below zero have no shares, and so no lift."""

    def table(parts: Parts[Scores]) -> Table:
        weight, observed, fitted, exposure, negatives = _totals(
            parts, bins, scored.slack, lambda scores: [scores.weighted_exposure, scores.y < 0]
        )[:, ::-1]
        running = np.cumsum(observed)
        total = np.nan if negatives.any() else running[-1]
        return (
            _means(weight, observed, fitted, exposure)
            | {"lift": observed / total * exposure.sum() / exposure, "captured": running / total}
            | ({"exposure": exposure} if scored.has_exposure else {})
        )

    return by_outcome(scored, table)
