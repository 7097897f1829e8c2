"""The functions of a formula that learn from the data, once, and are replayed on new rows.

Each is a pair: `learn(pool, ...)` returns plain numbers that can be saved, and
`apply(x, learned)` treats each row on its own.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame.factor import Factor
from pdlogit.messages import shown
from pdlogit.runtime.parts import Parts, Whole
from pdlogit.runtime.ranks import quantiles

MAX_DEGREE = 30
MAX_PIECES = 1_000  # Of a spline or a cut.


class Pool:
    """The finite values of an argument, and how many times each one counts."""

    def __init__(self, parts: Parts[tuple[Array, Array | None]]) -> None:
        self.parts = parts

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
        if not len(shares):
            return []
        x, counts = self.parts.whole("A quantile (give the number, or knots=, yourself)")
        inside = (within[0] <= x) & (x <= within[1])
        if not inside.any():
            raise GlmError("no value lies between the boundary knots. Widen them")
        found = quantiles(Whole((x[inside], None if counts is None else counts[inside])), shares)
        return [float(value) for value in found]


class Learner(NamedTuple):
    learn: Callable[..., Any]
    apply: Callable[[Array, Any], Any] | None = None  # None: the learned number is the value.


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, float | int) or value % 1 or not least <= value <= most:
        raise GlmError(
            f"{name} must be a whole number from {least} to {most:,}, not {shown(value)}"
        )
    return int(value)


def _statistic(learn: Callable[[Pool], float]) -> Learner:
    # Missing values are always left out, so R's na.rm=TRUE is accepted.
    return Learner(lambda pool, na_rm=True: learn(pool))


def _learn_scale(pool: Pool, center: Any = True, scale: Any = True) -> list[float]:
    centre = pool.mean if center is True else float(center)
    unit = pool.standard_deviation(centre) if scale is True else float(scale or 1)
    if not unit > 0 or (scale is True and center is True and pool.extent[0] == pool.extent[1]):
        raise GlmError("the argument is constant, so it has no scale. Remove the term")
    return [centre, unit]


def _learn_poly(pool: Pool, degree: Any = 1, raw: Any = False) -> dict[str, Any]:
    """The three-term recurrence of the orthonormal polynomials, one degree a pass."""
    degree = _whole("the degree", degree, 1, MAX_DEGREE)
    if raw:
        return {"raw": degree}
    learned: dict[str, Any] = {"centre": pool.mean, "shifts": [], "norms": [pool.count**0.5]}

    def moments(x: Array) -> Array:
        square = _recurrence(x, learned)[-1] ** 2
        return np.stack([square, square * (x - learned["centre"])])

    shift = 0.0
    for _ in range(degree):
        learned["shifts"].append(shift)
        learned["norms"].append(1.0)
        size, moment = pool.total(moments)
        learned["norms"][-1], shift = float(size**0.5), float(moment / size)
        if not size**0.5 > max(1e-9 * learned["norms"][1], 1e-15 * abs(learned["centre"])):
            raise GlmError("the degree must be below the number of distinct values. Lower it")
    return learned


def _recurrence(x: Array, learned: dict[str, Any]) -> list[Array]:
    x, norms = x - learned["centre"], learned["norms"]
    columns = [np.zeros(()), np.full(x.shape, 1 / norms[0])]
    for shift, (last, norm) in zip(learned["shifts"], pairwise(norms)):
        columns.append(((x - shift) * columns[-1] - last * columns[-2]) / norm)
    return columns[2:]


def _poly(x: Array, learned: dict[str, Any]) -> Array:
    if "raw" in learned:
        return np.stack([x**power for power in range(1, learned["raw"] + 1)])
    return np.stack(_recurrence(x, learned))


def _learn_spline(
    pool: Pool, df: Any, knots: Any, degree: int, intercept: Any, ends: Any, natural: bool
) -> dict[str, Any]:
    ends = pool.extent if ends is None else sorted(map(float, ends))
    fewest = (1 if natural else degree) + bool(intercept)
    if knots is not None:
        if df is not None:
            raise GlmError("df and knots both set the number of columns. Give one of them")
        knots = sorted(np.ravel(knots).astype(float).tolist())
    else:
        inner = _whole("df", fewest if df is None else df, fewest, MAX_PIECES) - fewest
        knots = pool.quantiles(np.arange(1, inner + 1) / (inner + 1), ends)
        # As R does, move knots that ties put on the boundary an eighth of the way inwards.
        if inside := [knot for knot in knots if ends[0] < knot < ends[-1]]:
            low, high = (7 * ends[0] + inside[0]) / 8, (7 * ends[-1] + inside[-1]) / 8
            knots = [min(max(knot, low), high) for knot in knots]
    if len(ends) != 2 or len(knots) > MAX_PIECES or not np.isfinite(ends).all():
        raise GlmError(f"a spline takes two boundary knots and up to {MAX_PIECES:,} others")
    if not ends[0] < min(knots, default=ends[1]) or not max(knots, default=ends[0]) < ends[1]:
        raise GlmError(
            "the knots must lie strictly inside the range of values. Use fewer or others"
        )
    padded = [ends[0]] * (degree + 1) + knots + [ends[1]] * (degree + 1)
    return {"knots": padded, "degree": degree, "intercept": bool(intercept), "natural": natural}


def _learn_bs(
    pool: Pool,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: Any = False,
    Boundary_knots: Any = None,
) -> dict[str, Any]:
    degree = _whole("the degree", degree, 1, MAX_DEGREE)
    return _learn_spline(pool, df, knots, degree, intercept, Boundary_knots, natural=False)


def _learn_ns(
    pool: Pool,
    df: Any = None,
    knots: Any = None,
    intercept: Any = False,
    Boundary_knots: Any = None,
) -> dict[str, Any]:
    return _learn_spline(pool, df, knots, 3, intercept, Boundary_knots, natural=True)


def _spline(x: Array, learned: dict[str, Any]) -> Array:
    from scipy.interpolate import BSpline

    knots, degree = np.array(learned["knots"]), learned["degree"]
    mix = np.eye(len(knots) - degree - 1)[:, 0 if learned["intercept"] else 1 :]
    if not learned["natural"]:
        return np.ascontiguousarray(BSpline(knots, mix, degree)(x).T)
    # Keep the combinations that have no curvature at the ends, and go on straight from there.
    curvature = BSpline(knots, mix, degree)(knots[[0, -1]], 2)
    basis = BSpline(knots, mix @ np.linalg.qr(curvature.T, "complete")[0][:, 2:], degree)
    inside = np.clip(x, knots[0], knots[-1])
    values, outside = basis(inside), np.flatnonzero(x != inside)
    values[outside] += basis(inside[outside], 1) * (x - inside)[outside, None]
    return np.ascontiguousarray(values.T)


def _learn_cut(
    pool: Pool, breaks: Any, labels: Any = None, include_lowest: Any = False, right: Any = True
) -> dict[str, Any]:
    if isinstance(breaks, list):
        edges = np.sort(np.array(breaks, dtype=float))
    else:
        low, high = pool.extent
        edges = np.linspace(low, high, _whole("the number of bins", breaks, 2, MAX_PIECES) + 1)
        edges[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    if not 2 <= len(edges) <= MAX_PIECES + 1 or not (np.diff(edges) > 0).all():
        raise GlmError("the breaks must be two or more distinct numbers")
    if labels is None:
        for digits in range(3, 18):
            names = [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in edges + 0.0]
            if len(set(names)) == len(names):
                break
        labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(names)]
        if include_lowest:
            labels[0 if right else -1] = f"[{labels[0 if right else -1][1:-1]}]"
    if (
        not isinstance(labels, list)
        or len(set(labels)) != len(edges) - 1
        or len(labels) >= len(edges)
    ):
        raise GlmError(
            f"labels must be a list of {len(edges) - 1} distinct values, one for each bin"
        )
    if include_lowest:
        end = 0 if right else -1
        edges[end] = np.nextafter(edges[end], -np.inf if right else np.inf)
    return {"edges": edges.tolist(), "labels": labels, "right": bool(right)}


def _cut(x: Array, learned: dict[str, Any]) -> Factor:
    codes = np.searchsorted(learned["edges"], x, "left" if learned["right"] else "right") - 1
    labels = tuple(learned["labels"])
    return Factor(np.where(codes < len(labels), codes, -1), labels, "declared", is_ordered=True)


def _standardise(x: Array, learned: list[float]) -> Array:
    return (x - learned[0]) / learned[1]


LEARNERS = {
    "mean": _statistic(lambda pool: pool.mean),
    "median": _statistic(lambda pool: pool.quantiles(np.array([0.5]), [-np.inf, np.inf])[0]),
    "sd": _statistic(lambda pool: pool.standard_deviation(pool.mean)),
    "min": _statistic(lambda pool: pool.extent[0]),
    "max": _statistic(lambda pool: pool.extent[1]),
    "scale": Learner(_learn_scale, _standardise),
    "center": Learner(lambda pool: [pool.mean, 1.0], _standardise),
    "poly": Learner(_learn_poly, _poly),
    "bs": Learner(_learn_bs, _spline),
    "ns": Learner(_learn_ns, _spline),
    "cut": Learner(_learn_cut, _cut),
}
