"""Links between the mean and the linear predictor. A new one is an entry in LINKS."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pdlogit.arrays import Array

_ROOT_2PI = np.sqrt(2 * np.pi)
_ONE = np.ones(1)  # It broadcasts.
_FAR_HALF_SQUARE = 400  # Of a probit's eta. Past it the tail is under 1e-175.
_MOST_LOG_RATE = 300  # Of a cloglog's eta, so that the square of exp(eta) is a float.


class Tails(NamedTuple):
    """For a probability p with slope d in eta. Each keeps its digits where p is near 0 or 1."""

    log_p: Array
    log_q: Array  # q = 1 - p.
    up: Array  # d / p.
    down: Array  # d / q.


@dataclass(frozen=True, kw_only=True)
class Link:
    """`tests/families/test_links.py` checks all that is asked of one here."""

    name: str
    #: The linear predictor of a mean. At `limits` it must be infinite, and not just large: a family
    #: takes a finite value there for a boundary.
    forward: Callable[[Any], Any]
    mean: Callable[[Any], Any]
    derivative: Callable[[Array, Array], Any]  # Of the mean, given eta and the mean.
    #: The mean's second derivative over its first, given eta and the mean. With `tails` it must
    #: not read the mean, which is then not computed. The logit may: its mean is `Tails.down`.
    derivative_ratio: Callable[[Array, Array], Any]
    #: The means at -inf and inf. Only such links have a predictor without units, which can diverge.
    limits: tuple[float, float] | None = None
    #: Binomial and ordinal fits need it. Both logs must be concave in eta, or the likelihood could
    #: have several peaks, and the solver would stop at the first.
    tails: Callable[[Array], Tails] | None = None
    rises: bool = True  # Whether the mean grows with the linear predictor.
    is_log_odds: bool = False  # Whether eta is the log of odds, so that it gives odds ratios.
    is_log_rate: bool = False  # Whether eta is the log of a rate, which an exposure multiplies.
    #: The first two derivatives of `derivative_ratio` in eta, for random effects.
    ratio_derivatives: Callable[[Array], tuple[Any, Any]] | None = None
    latent_variance: float = np.nan  # Of the distribution whose quantile function it is.

    def __reduce__(self) -> tuple[Any, ...]:
        return link_named, (self.name,)


def _logit_tails(eta: Array) -> Tails:
    small = np.exp(-abs(eta))
    shared, large = np.log1p(small), 1 / (1 + small)
    small *= large
    above = eta > 0
    log_p, log_q = np.minimum(eta, 0) - shared, np.minimum(-eta, 0) - shared
    return Tails(log_p, log_q, np.where(above, small, large), np.where(above, large, small))


def _probit_tails(eta: Array) -> Tails:
    half_square, small = eta * eta / 2, special.ndtr(-abs(eta))
    density = np.exp(-half_square) / _ROOT_2PI
    logs, hazards = (np.log(small), np.log1p(-small)), (density / small, density / (1 - small))
    if (far := half_square > _FAR_HALF_SQUARE).any():
        # The tail underflows, but not its ratio to the density.
        ratio = special.erfcx(abs(eta[far]) * 0.5**0.5) / 2
        logs[0][far], hazards[0][far] = np.log(ratio) - half_square[far], 1 / (_ROOT_2PI * ratio)
    below = eta < 0
    return Tails(
        np.where(below, *logs),
        np.where(below, *logs[::-1]),
        np.where(below, *hazards),
        np.where(below, *hazards[::-1]),
    )


def _cloglog_tails(eta: Array) -> Tails:
    rate = np.exp(np.clip(eta, -_MOST_LOG_RATE, _MOST_LOG_RATE))
    p, q = -np.expm1(-rate), np.exp(-rate)
    # Past a rate of 20, log(1 - q) is -q to nine digits, and p itself has lost more.
    log_p = np.where(rate > 20, -q, np.log(p) + np.minimum(eta + _MOST_LOG_RATE, 0))
    return Tails(log_p, -rate, rate * q / p, rate)


def _log_tails(eta: Array) -> Tails:
    odds = 1 / np.expm1(0.0 - eta)
    return Tails(eta, -np.log1p(odds), _ONE, odds)


def _identity_tails(p: Array) -> Tails:
    return Tails(np.log(p), np.log1p(-p), 1 / p, 1 / (1 - p))


_ALL = (
    Link(
        name="logit",
        forward=special.logit,
        mean=special.expit,
        derivative=lambda eta, mu: mu * special.expit(-eta),
        derivative_ratio=lambda eta, mu: 1 - 2 * mu,
        limits=(0, 1),
        tails=_logit_tails,
        is_log_odds=True,
        latent_variance=np.pi**2 / 3,
    ),
    Link(
        name="probit",
        forward=special.ndtri,
        mean=special.ndtr,
        derivative=lambda eta, mu: np.exp(-eta * eta / 2) / _ROOT_2PI,
        derivative_ratio=lambda eta, mu: -eta,
        limits=(0, 1),
        tails=_probit_tails,
        ratio_derivatives=lambda eta: (-1.0, 0.0),
        latent_variance=1.0,
    ),
    Link(
        name="cloglog",
        forward=lambda mu: np.log(-np.log1p(-mu)),
        mean=lambda eta: -np.expm1(-np.exp(eta)),
        derivative=lambda eta, mu: np.exp(np.minimum(eta, _MOST_LOG_RATE) - np.exp(eta)),
        derivative_ratio=lambda eta, mu: -np.expm1(np.minimum(eta, _MOST_LOG_RATE)),
        limits=(0, 1),
        tails=_cloglog_tails,
        is_log_rate=True,
        ratio_derivatives=lambda eta: (-np.exp(np.minimum(eta, _MOST_LOG_RATE)),) * 2,
        latent_variance=np.pi**2 / 6,
    ),
    Link(
        name="log",
        forward=np.log,
        mean=np.exp,
        derivative=lambda eta, mu: mu,
        derivative_ratio=lambda eta, mu: 1.0,
        limits=(0, np.inf),
        tails=_log_tails,
        is_log_rate=True,
    ),
    Link(
        name="identity",
        forward=lambda mu: mu,
        mean=lambda eta: eta,
        derivative=lambda eta, mu: np.ones_like(eta),
        derivative_ratio=lambda eta, mu: 0.0,
        tails=_identity_tails,
    ),
    Link(
        name="sqrt",
        forward=np.sqrt,
        mean=np.square,
        derivative=lambda eta, mu: 2 * eta,
        derivative_ratio=lambda eta, mu: 1 / eta,
    ),
    Link(
        name="inverse",
        forward=lambda mu: np.divide(1.0, mu),
        mean=lambda eta: 1 / eta,
        derivative=lambda eta, mu: -mu * mu,
        derivative_ratio=lambda eta, mu: -2 * mu,
        rises=False,
    ),
)
LINKS = {link.name: link for link in _ALL}


def link_named(name: str) -> Link:
    return LINKS[name]
