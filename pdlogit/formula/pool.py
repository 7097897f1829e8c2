"""What a function learns from: its arguments' values in all parts of the data."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula.operators import stored_numbers
from pdlogit.frame.factor import Factor, as_typed, merged
from pdlogit.frame.tally import Tally
from pdlogit.runtime.parts import Parts
from pdlogit.runtime.ranks import quantiles

EVERYWHERE = [-np.inf, np.inf]


class Sample(NamedTuple):
    """One part's share of a pool."""

    columns: list[Any]
    counts: Array | None  # How many times each row counts, if not once.


class Pool:
    def __init__(self, samples: Parts[Sample]) -> None:
        self.samples = samples

    @cached_property
    def parts(self) -> Parts[tuple[Array, Array | None]]:
        """The finite values of the first argument, and how many times each one counts."""
        return self.samples.map(_finite)

    def total(self, function: Callable[[Array], Array]) -> Array:
        def weighted(part: tuple[Array, Array | None]) -> Array:
            values = function(part[0])
            return np.asarray(values.sum(axis=-1) if part[1] is None else values @ part[1])

        return self.parts.reduce(weighted)

    @cached_property
    def count(self) -> float:
        if not (count := self.parts.reduce(lambda p: len(p[0]) if p[1] is None else p[1].sum())):
            raise GlmError("the argument has no values. Fill the column, or remove the term")
        return float(count)

    @cached_property
    def mean(self) -> float:
        return float(self.total(lambda x: x) / self.count)

    @cached_property
    def median(self) -> float:
        return self.as_typed(self.quantiles(np.array([0.5]), EVERYWHERE))[0]

    def standard_deviation(self, centre: float) -> float:
        return float(np.sqrt(self.total(lambda x: (x - centre) ** 2) / (self.count - 1)))

    @cached_property
    def extent(self) -> list[float]:
        self.count  # noqa: B018  Refuses an empty argument.
        return self.parts.reduce(
            lambda part: [float(part[0].min(initial=np.inf)), float(part[0].max(initial=-np.inf))],
            lambda a, b: [min(a[0], b[0]), max(a[1], b[1])],
        )

    def quantiles(self, shares: Array, within: list[float]) -> list[float]:
        """R's default quantiles, of the values repeated as often as they count."""
        if not len(shares) or not self.count:
            return []
        inside = (
            self.parts
            if within == EVERYWHERE
            else self.parts.map(partial(_within, within[0], within[1]))
        )
        if inside is not self.parts and not inside.reduce(lambda part: len(part[0])):
            raise GlmError("no value lies between the boundary knots. Widen them")
        return [float(value) for value in quantiles(inside, shares)]

    def as_typed(self, values: list[float]) -> list[float]:
        """Values of a narrow float column as the decimals that new rows will bring."""
        kind = self.samples.reduce(_float_type, np.promote_types).type
        return [as_typed(kind(v)) if float(kind(v)) == v else v for v in values]

    @cached_property
    def labels(self) -> Factor | None:
        """The levels of the first argument, without rows. None if it is numbers."""
        return self.samples.reduce(_levels, _merged)

    @cached_property
    def tally(self) -> Tally:
        """How often each combination of the arguments' labels occurs."""
        return self.samples.reduce(_tally)


def _finite(sample: Sample) -> tuple[Array, Array | None]:
    x, times = stored_numbers(sample.columns[0]), sample.counts
    usable = np.isfinite(x) if times is None else np.isfinite(x) & (times > 0)
    counts = None if times is None or (times[usable] == 1).all() else times[usable]
    return x[usable].astype(np.float64, copy=False), counts


def _within(low: float, high: float, part: tuple[Array, Array | None]) -> tuple[Array, Any]:
    x, counts = part
    inside = (low <= x) & (x <= high)
    return x[inside], None if counts is None else counts[inside]


def _float_type(sample: Sample) -> np.dtype[Any]:
    dtype = getattr(sample.columns[0], "dtype", None)
    return dtype if dtype is not None and dtype.kind == "f" else np.dtype(np.float64)


def _levels(sample: Sample) -> Factor | None:
    x = sample.columns[0]
    return x.with_codes(x.codes[:0].copy()) if isinstance(x, Factor) and x.levels else None


def _merged(left: Factor | None, right: Factor | None) -> Factor | None:
    return merged(left, right) if left and right else left or right


def _tally(sample: Sample) -> Tally:
    counts = None if sample.counts is None else np.nan_to_num(sample.counts)
    return Tally.of(sample.columns, [counts], len(sample.columns[0].codes))
