"""Sorting across parts, for quantiles and the area under the ROC curve."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pdlogit.arrays import Array
from pdlogit.runtime.parts import Parts, add

R = TypeVar("R")


class Ranked(NamedTuple):
    """A run of the distinct values, in order."""

    values: Array
    sums: Array  # Quantities by values.
    before: Array  # Each quantity's total over all lower values.
    totals: Array


def distinct(values: Array, sums: Array, slack: float = 0.0) -> tuple[Array, Array]:
    """Values that differ by less than the share `slack` of their size count as tied."""
    order = np.argsort(values)
    values, sums = values.take(order), sums.take(order, axis=1)
    is_new = np.diff(values) > slack * abs(values[1:]) if slack else values[1:] > values[:-1]
    if is_new.all():
        return values, sums
    starts = np.flatnonzero(np.append(True, is_new))
    return values[starts], np.add.reduceat(sums, starts, axis=1)


def ranked(
    parts: Parts[tuple[Array, Array]],
    finish: Callable[[Ranked], R],
    combine: Callable[[Any, Any], Any] = add,
    slack: float = 0.0,
) -> R:
    """Summarise each run. The parts hold values, and quantities by values."""
    if (buckets := parts.buckets) is None:
        values, sums = distinct(*parts.whole(""), slack)
        return finish(Ranked(values, sums, np.zeros(len(sums)), sums.sum(axis=1)))
    glimpse = parts.reduce(
        lambda part: part[0][:: len(part[0]) // 500 + 1],
        lambda a, b: np.concatenate([a, b])[:: 1 + (len(a) + len(b) > 20_000)],
    )
    edges = np.quantile(np.append(glimpse, 0), np.arange(1, buckets) / buckets)
    edges = edges - 1e-9 * abs(edges)  # Off any value that many rows share.

    def count(part: tuple[Array, Array]) -> Array:
        bucket = np.searchsorted(edges, part[0])
        return np.array([np.bincount(bucket, quantity, buckets) for quantity in part[1]])

    by_bucket = parts.reduce(count)

    def split(part: tuple[Array, Array]) -> Iterator[tuple[Array, Array]]:
        values, sums = distinct(*part)
        cuts = np.searchsorted(values, edges, "right")
        return zip(np.split(values, cuts), np.split(sums, cuts, axis=1))

    def merge(bucket: int, pieces: list[tuple[Array, Array]]) -> R:
        values, sums = (np.concatenate(arrays, axis=-1) for arrays in zip(*pieces))
        before, totals = by_bucket[:, :bucket].sum(axis=1), by_bucket.sum(axis=1)
        return finish(Ranked(*distinct(values, sums, slack), before, totals))

    return parts.exchange(split, merge, combine)


def quantiles(parts: Parts[tuple[Array, Array | None]], shares: Any) -> Array:
    """R's default quantiles, of values that are repeated as often as they count."""
    if parts.in_memory and (part := parts.whole(""))[1] is None:
        return np.asarray(np.quantile(np.sort(part[0]), shares))

    def look_up(run: Ranked) -> Array:
        position = np.asarray(shares) * (run.totals[0] - 1)
        ranks = np.stack([np.floor(position), np.ceil(position)]) - run.before[0]
        at = np.searchsorted(np.cumsum(run.sums[0]), ranks, "right")
        below, above = np.where(ranks >= 0, np.append(run.values, 0)[at], 0)
        return np.stack([below, above, (above - below) * (position % 1)])

    counted = parts.map(
        lambda p: (p[0], np.atleast_2d(np.ones(len(p[0])) if p[1] is None else p[1]))
    )
    below, above, between = ranked(counted, look_up)
    return np.where(below == above, below, below + between)
