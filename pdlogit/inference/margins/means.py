"""Each row's mean as a function of its linear predictors, with the derivatives that margins need.

Under random effects the mean is m(eta, v) = E h(eta + sqrt(v) Z), for a standard normal Z and the
row's variance v. It obeys the heat equation dm/dv = m''/2, where primes are derivatives in eta.

Shapes: Q quantities, K outcomes, W linear predictors, n rows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.families.family import Family
from pdlogit.results.averaging import normal_rule

#: A variance is raised to this, as m''' and m'''' are found by dividing by it.
_LEAST_VARIANCE = 1e-10


class RowValues(NamedTuple):
    """Quantities of each row, and their derivatives."""

    value: Array  # Q by K by n.
    by_eta: Array  # Q by K by W by n.
    by_variance: Array | None = None  # Q by K by n, under random effects.


class RandomSlopes(NamedTuple):
    """The slopes of the means under random effects, and their derivatives in two slopes."""

    values: RowValues
    by_eta_slope: Array
    by_variance_slope: Array


def means(family: Family, eta: Array, variance: Array | None) -> RowValues:
    """`eta` is Q by W by n."""
    count, width, size = eta.shape
    if variance is not None:
        mean, first, second = _expectations(family, eta, variance, 3)
        return RowValues(mean, first[:, :, None], second / 2)
    if not has_outcomes(family):
        mean = family.link.mean(eta)
        return RowValues(mean, family.link.derivative(eta, mean)[:, None])
    flat = eta.swapaxes(0, 1).reshape(width, -1)
    value = family.mean(flat).reshape(-1, count, size)
    by_eta = family.mean_jacobian(flat).reshape(-1, width, count, size)
    return RowValues(value.swapaxes(0, 1), by_eta.transpose(2, 0, 1, 3))


def slopes(family: Family, eta: Array, eta_slope: Array) -> tuple[RowValues, Array]:
    """The slopes of the means, and their derivatives in `eta_slope`, which are K by W by n.

    `eta` is W by n, and `eta_slope` is Q by W by n.
    """
    count, width, size = eta_slope.shape
    eta = eta if has_outcomes(family) else eta[0]
    first = family.mean_jacobian(eta).reshape(-1, width, size)
    second = family.mean_curvature(eta, eta_slope.reshape(count, *eta.shape))
    value = np.einsum("kwn,qwn->qkn", first, eta_slope)
    return RowValues(value, second.reshape(count, -1, width, size)), first


def random_slopes(
    family: Family, eta: Array, eta_slope: Array, variance: Array, variance_slope: Array
) -> RandomSlopes:
    """Like `slopes`, where the variance has a slope too."""
    _, first, second, third, fourth = _expectations(family, eta, variance, 5)
    half = variance_slope[:, None] / 2
    by_eta = second * eta_slope + third * half
    by_variance = (third * eta_slope + fourth * half) / 2
    values = RowValues(first * eta_slope + second * half, by_eta[:, :, None], by_variance)
    return RandomSlopes(values, first[None], second / 2)


def has_outcomes(family: Family) -> bool:
    """Whether a row has a mean for each of several outcomes, and not just one."""
    return family.response in ("outcomes", "ordered")


def _expectations(family: Family, eta: Array, variance: Array, count: int) -> list[Array]:
    """m and its derivatives, `count` in all. Those past the second use Stein's identity."""
    link, deviation = family.link, np.sqrt(np.maximum(variance, _LEAST_VARIANCE))
    totals = [np.zeros(eta.shape) for _ in range(count)]
    for z, weight in normal_rule(float(deviation.max(initial=0))):
        point = eta + z * deviation
        mean = link.mean(point)
        first = link.derivative(point, mean)
        second = np.where(first == 0, 0, first * link.derivative_ratio(point, mean))
        factors = (1, 1, 1, z, z * z - 1)
        for total, term, factor in zip(totals, (mean, first, second, second, second), factors):
            total += weight * factor * term
    return totals[:3] + [total / deviation**power for power, total in enumerate(totals[3:], 1)]
