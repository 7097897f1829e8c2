"""The conditional Bernoulli distribution: which rows of a set have its m events.

A choice of m rows has a chance in proportion to exp(the sum of their eta). The loss is minus the
log chance of the observed choice. With T the sum of the chosen rows of X, its gradient is
E T - T and its information is Cov T. Below, eta is rows by sets, and X is p by rows by sets.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from pdlogit.arrays import Array

_NEGLIGIBLE = 40.0  # exp(-40) is lost in rounding.


class Moments(NamedTuple):
    loss: float
    chances: Array  # That each row is among the events.
    information: Array | None  # Cov T, summed over the sets with their weights, if X was given.


def moments(
    eta: Array, events: Array, x: Array | None = None, weights: Array | None = None
) -> Moments:
    """The events are in the first rows, and the first row's eta and X are 0."""
    if events.max() == 1:
        return _of_one_event(eta, x, weights)
    return _of_several(eta, events, x, weights)


def _of_one_event(eta: Array, x: Array | None, weights: Array | None) -> Moments:
    """The softmax."""
    top = eta.max(axis=0)
    chances = np.exp(eta - top)
    others = chances[1:].sum(
        axis=0
    )  # Apart from the event's, so that a tiny loss keeps its digits.
    loss = float(top.sum() + np.log1p(chances[0] - 1 + others).sum())
    chances /= chances[0] + others
    if x is None:
        return Moments(loss, chances, None)
    weighted = x[:, 1:] * chances[1:]
    mean = weighted.sum(axis=1)
    if weights is not None:
        weighted *= weights
    squares = np.dot(_flat(weighted), _flat(x[:, 1:]).T)
    return Moments(
        loss, chances, squares - np.dot(mean if weights is None else mean * weights, mean.T)
    )


def _of_several(eta: Array, events: Array, x: Array | None, weights: Array | None) -> Moments:
    """By inverting the characteristic function of the count S of independent events.

    Shifting a set's eta changes nothing, so it is shifted until chances p = expit(eta) expect m
    events. Then P(S = m) is at least 1 / (n + 1), and neither overflows nor cancels. For the N-th
    roots of unity w, it is the mean of phi = w^-m prod(1 - p + p w). Under each w, the rows are
    independent with the complex chances q = p w / (1 - p + p w), which gives the moments of T.
    """
    eta = eta + _shift(eta, events)
    p, rest = special.expit(eta), special.expit(-eta)
    angles = _angles(p * rest, events)
    raised = p[..., None] * np.exp(1j * angles)  # Rows by sets by roots.
    factors = raised + rest[..., None]
    phi = factors.prod(axis=0) * np.exp(-1j * events[:, None] * angles)
    phi[:, 1:] *= 2  # Each root stands for its conjugate too.
    total = phi.real.sum(axis=1)
    y = np.arange(len(eta))[:, None] < events
    loss = (
        np.log(total / (2 * len(angles) - 1)).sum()
        - special.log_expit(np.where(y, eta, -eta)).sum()
    )
    phi /= total[:, None]
    q = np.divide(raised, factors, raised)
    chances = np.einsum("nsk,sk->ns", q, phi).real
    if x is None:
        return Moments(float(loss), chances, None)
    weights = np.ones(len(events)) if weights is None else weights
    x = x - (x * chances).sum(axis=1, keepdims=True) / events  # So that E T is 0.
    variances = chances - np.einsum("nsk,nsk,sk->ns", q, q, phi).real
    means = (x.transpose(2, 0, 1) @ q.view(np.float64).swapaxes(0, 1)).view(np.complex128)
    between = np.tensordot(means * (phi * weights[:, None])[:, None], means, ((0, 2), (0, 2))).real
    return Moments(
        float(loss), chances, np.dot(_flat(x * (variances * weights)), _flat(x).T) + between
    )


def _shift(eta: Array, events: Array) -> Array:
    """For each set, the a at which expit(eta + a) adds up to about m: a bracketed Newton search."""
    even = special.logit(events / len(eta))
    low, high, shift = even - eta.max(axis=0), even - eta.min(axis=0), even - eta.mean(axis=0)
    for _ in range(200):
        p = special.expit(eta + shift)
        excess = p.sum(axis=0) - events
        if not (is_off := abs(excess) > 0.01).any():
            break
        low, high = np.where(excess < 0, shift, low), np.where(excess > 0, shift, high)
        step = shift - excess / (p * (1 - p)).sum(axis=0)
        shift = np.where(
            is_off, np.where((low < step) & (step < high), step, (low + high) / 2), shift
        )
    return np.asarray(shift)


def _angles(variances: Array, events: Array) -> Array:
    """Of half the roots. N roots confuse S = m with m ± N, which must be impossible or negligible.

    Bernstein's inequality bounds that chance. N is odd, so that no factor is zero, as at w = -1.
    """
    third, variance = _NEGLIGIBLE / 3, float(variances.sum(axis=0).max())
    negligible = third + np.sqrt(third**2 + 2 * _NEGLIGIBLE * variance)
    impossible = max(events.max(), len(variances) - events.min()) + 1
    half = int(np.fmin(negligible + 1, impossible)) // 2
    return np.arange(half + 1) * (2 * np.pi / (2 * half + 1))


def _flat(x: Array) -> Array:
    return x.reshape(len(x), x.shape[1] * x.shape[2])
