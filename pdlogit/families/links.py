"""Links between the mean and the linear predictor. A new one is an entry in LINKS."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from pdlogit.arrays import Array

_ROOT_2PI = np.sqrt(2 * np.pi)


@dataclass(frozen=True)
class Link:
    name: str
    forward: Callable[[Any], Any]  # The linear predictor of a mean.
    mean: Callable[[Any], Any]
    derivative: Callable[[Array, Array], Any]  # Of the mean, given eta and the mean.
    derivative_ratio: Callable[[Array, Array], Any]  # The mean's second derivative over its first.
    #: The means at -inf and inf. Only such links have a predictor without units, which can diverge.
    limits: tuple[float, float] | None = None
    #: For a probability p: log p, log(1 - p), slope / p and slope / (1 - p), exact in the tails.
    tails: Callable[[Array], tuple[Any, Any, Any, Any]] | None = None
    rises: bool = True  # Whether the mean grows with the linear predictor.
    #: The first two derivatives of `derivative_ratio` in eta, for random effects.
    ratio_derivatives: Callable[[Array], tuple[Any, Any]] | None = None
    latent_variance: float = np.nan  # Of the distribution whose quantile function it is.

    def __reduce__(self) -> tuple[Any, ...]:
        return link_named, (self.name,)


def _logit_tails(eta: Array) -> tuple[Array, Array, Array, Array]:
    small = np.exp(-abs(eta))
    shared, large = np.log1p(small), 1 / (1 + small)
    small *= large
    above = eta > 0
    log_p, log_q = np.minimum(eta, 0) - shared, np.minimum(-eta, 0) - shared
    return log_p, log_q, np.where(above, small, large), np.where(above, large, small)


def _probit_tails(eta: Array) -> tuple[Array, Array, Array, Array]:
    half_square, small = eta * eta / 2, special.ndtr(-abs(eta))
    density = np.exp(-half_square) / _ROOT_2PI
    logs, hazards = (np.log(small), np.log1p(-small)), (density / small, density / (1 - small))
    if (far := half_square > 400).any():  # The tail underflows, but not its ratio to the density.
        ratio = special.erfcx(abs(eta[far]) * 0.5**0.5) / 2
        logs[0][far], hazards[0][far] = np.log(ratio) - half_square[far], 1 / (_ROOT_2PI * ratio)
    below = eta < 0
    return (
        np.where(below, *logs),
        np.where(below, *logs[::-1]),
        np.where(below, *hazards),
        np.where(below, *hazards[::-1]),
    )


def _cloglog_tails(eta: Array) -> tuple[Array, Array, Array, Array]:
    rate = np.exp(np.clip(eta, -300, 300))
    p = -np.expm1(-rate)
    log_p = np.where(rate > 20, -np.exp(-rate), np.log(p) + np.minimum(eta + 300, 0))
    return log_p, -rate, rate * np.exp(-rate) / p, rate


def _log_tails(eta: Array) -> tuple[Array, Array, float, Array]:
    odds = 1 / np.expm1(0.0 - eta)
    return eta, -np.log1p(odds), 1.0, odds


def _identity_tails(p: Array) -> tuple[Array, Array, Array, Array]:
    return np.log(p), np.log1p(-p), 1 / p, 1 / (1 - p)


_ALL = (
    Link(
        "logit",
        special.logit,
        special.expit,
        lambda eta, mu: mu * special.expit(-eta),
        lambda eta, mu: 1 - 2 * mu,
        (0, 1),
        _logit_tails,
        latent_variance=np.pi**2 / 3,
    ),
    Link(
        "probit",
        special.ndtri,
        special.ndtr,
        lambda eta, mu: np.exp(-eta * eta / 2) / _ROOT_2PI,
        lambda eta, mu: -eta,
        (0, 1),
        _probit_tails,
        ratio_derivatives=lambda eta: (-1.0, 0.0),
        latent_variance=1.0,
    ),
    Link(
        "cloglog",
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-np.exp(eta)),
        lambda eta, mu: np.exp(np.minimum(eta, 300) - np.exp(eta)),
        lambda eta, mu: -np.expm1(np.minimum(eta, 300)),
        (0, 1),
        _cloglog_tails,
        ratio_derivatives=lambda eta: (-np.exp(np.minimum(eta, 300)),) * 2,
        latent_variance=np.pi**2 / 6,
    ),
    Link("log", np.log, np.exp, lambda eta, mu: mu, lambda eta, mu: 1.0, (0, np.inf), _log_tails),
    Link(
        "identity",
        lambda mu: mu,
        lambda eta: eta,
        lambda eta, mu: np.ones_like(eta),
        lambda eta, mu: 0.0,
        tails=_identity_tails,
    ),
    Link("sqrt", np.sqrt, np.square, lambda eta, mu: 2 * eta, lambda eta, mu: 1 / eta),
    Link(
        "inverse",
        lambda mu: np.divide(1.0, mu),
        lambda eta: 1 / eta,
        lambda eta, mu: -mu * mu,
        lambda eta, mu: -2 * mu,
        rises=False,
    ),
)
LINKS = {link.name: link for link in _ALL}


def link_named(name: str) -> Link:
    return LINKS[name]
