"""The functions of a formula that learn from the data, once, and are replayed on new rows.

Each is a pair: `learn(pool, ...)` returns plain numbers that can be saved, and
`apply(x, learned)` treats each row on its own.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula import recoding
from pdlogit.formula.operators import whole
from pdlogit.formula.pool import Pool
from pdlogit.formula.recoding import MAX_PIECES

MAX_DEGREE = 30


class Learner(NamedTuple):
    learn: Callable[..., Any]
    apply: Callable[..., Any] | None = None  # None: the learned number is the value.
    slope: Callable[[Array, Any], Any] | None = None  # The derivative of `apply`, if it is smooth.
    #: How it gets its data: as float64, as the column has it, or as a factor whatever it holds.
    reads: Literal["numbers", "values", "labels"] = "numbers"
    takes_several: bool = False  # Whether all arguments without a name are data, or just the first.


def _statistic(learn: Callable[[Pool], float]) -> Learner:
    # Missing values are always left out, so R's na.rm=TRUE is accepted.
    return Learner(lambda pool, na_rm=True: learn(pool), reads="values")


def _learn_scale(pool: Pool, center: Any = True, scale: Any = True) -> list[float]:
    centre = pool.mean if center is True else float(center)
    unit = pool.standard_deviation(centre) if scale is True else float(scale or 1)
    if not unit > 0 or (scale is True and center is True and pool.extent[0] == pool.extent[1]):
        raise GlmError("the argument is constant, so it has no scale. Remove the term")
    return [centre, unit]


def _learn_poly(pool: Pool, degree: Any = 1, raw: Any = False) -> dict[str, Any]:
    """The three-term recurrence of the orthonormal polynomials, one degree a pass."""
    degree = whole("the degree", degree, 1, MAX_DEGREE)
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
        # What is left of this degree is lost in the rounding of x's spread, or of its mean.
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


def _poly_slope(x: Array, learned: dict[str, Any]) -> Array:
    """The complex step: for real f, Im f(x + ih) / h is f'(x), with nothing subtracted."""
    return np.asarray(_poly(x + 1e-100j, learned).imag * 1e100)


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
        inner = whole("df", fewest if df is None else df, fewest, MAX_PIECES) - fewest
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
    degree = whole("the degree", degree, 1, MAX_DEGREE)
    return _learn_spline(pool, df, knots, degree, intercept, Boundary_knots, natural=False)


def _learn_ns(
    pool: Pool,
    df: Any = None,
    knots: Any = None,
    intercept: Any = False,
    Boundary_knots: Any = None,
) -> dict[str, Any]:
    return _learn_spline(pool, df, knots, 3, intercept, Boundary_knots, natural=True)


def _spline(x: Array, learned: dict[str, Any], derivative: int = 0) -> Array:
    from scipy.interpolate import BSpline

    knots, degree = np.array(learned["knots"]), learned["degree"]
    mix = np.eye(len(knots) - degree - 1)[:, 0 if learned["intercept"] else 1 :]
    if not learned["natural"]:
        return np.ascontiguousarray(BSpline(knots, mix, degree)(x, derivative).T)
    # Keep the combinations that have no curvature at the ends, and go on straight from there.
    curvature = BSpline(knots, mix, degree)(knots[[0, -1]], 2)
    basis = BSpline(knots, mix @ np.linalg.qr(curvature.T, "complete")[0][:, 2:], degree)
    inside = np.clip(x, knots[0], knots[-1])
    values, outside = basis(inside, derivative), np.flatnonzero(x != inside)
    if not derivative:
        values[outside] += basis(inside[outside], 1) * (x - inside)[outside, None]
    return np.ascontiguousarray(values.T)


def _standardise(x: Array, learned: list[float]) -> Array:
    return (x - learned[0]) / learned[1]


def _standardised_slope(x: Array, learned: list[float]) -> float:
    return 1 / learned[1]


LEARNERS = {
    "mean": _statistic(lambda pool: pool.mean),
    "median": _statistic(lambda pool: pool.median),
    "sd": _statistic(lambda pool: pool.standard_deviation(pool.mean)),
    "min": _statistic(lambda pool: pool.as_typed(pool.extent)[0]),
    "max": _statistic(lambda pool: pool.as_typed(pool.extent)[1]),
    "scale": Learner(_learn_scale, _standardise, _standardised_slope),
    "center": Learner(lambda pool: [pool.mean, 1.0], _standardise, _standardised_slope),
    "poly": Learner(_learn_poly, _poly, _poly_slope),
    "bs": Learner(_learn_bs, _spline, partial(_spline, derivative=1)),
    "ns": Learner(_learn_ns, _spline, partial(_spline, derivative=1)),
    "cut": Learner(recoding.learn_cut, recoding.cut, reads="values"),
    "qcut": Learner(recoding.learn_qcut, recoding.cut, reads="values"),
    "fill": Learner(recoding.learn_fill, recoding.fill, reads="values"),
    "as.numeric": Learner(recoding.learn_as_numeric, recoding.as_numeric, reads="values"),
    "lump": Learner(recoding.learn_lump, recoding.lump, reads="labels"),
    "interaction": Learner(
        recoding.learn_interaction, recoding.interaction, reads="labels", takes_several=True
    ),
}
