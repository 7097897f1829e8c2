"""An estimate with random effects: the predictions for seen and unseen groups, and for margins."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.mixed.effects import Effects, Placed
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.results.averaging import Averaging, RandomEffects, averaging_of, normal_rule
from pdlogit.results.estimate import Estimate
from pdlogit.results.result import Result

_STEP = 1e-5  # For the slopes of an average, which is smooth and has all its digits.
_WIDEST = 30.0  # A far outlier in a slope's variable must not ask for millions of nodes.


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedEstimate(Estimate):
    """`coef` has the fixed coefficients alone, and `deviance` is of the marginal likelihood."""

    effects: Effects
    points: int  # Of the quadrature. One is Laplace's approximation.
    is_settled: bool  # False if the effects are too large for so few.
    theta_std_error: float = np.nan

    @property
    def fixed(self) -> Estimate:
        """With every effect at zero."""
        return self.extended(Estimate)

    def fitted_eta(self, block: Block) -> Array:
        """That of an unseen level is the link of its mean over the distribution of effects."""
        rows = self.effects.placed(block.rows)
        eta = super().fitted_eta(block) + self.effects.shift(rows)
        if len(unseen := _unseen(rows, eta)):
            eta[unseen] = self._averaged(eta[unseen], self.effects.unseen_variance(rows)[unseen])
        return eta

    def eta_variance(self, block: Block, covariance: Covariance) -> Array:
        """The errors of the estimates, and what the data leaves unknown of the seen effects."""
        effects, rows = self.effects, self.effects.placed(block.rows)
        errors = self.predictor.eta(block, covariance.factor.T) + effects.shift_errors(rows)
        unknown, eta = effects.shift_variance(rows), super().fitted_eta(block) + effects.shift(rows)
        if len(unseen := _unseen(rows, eta)):
            eta, variance = eta[unseen], effects.unseen_variance(rows)[unseen]
            middle = self._averaged(eta, variance)
            in_eta = (self._averaged(eta + _STEP, variance) - middle) / _STEP
            in_variance = (self._averaged(eta, variance + _STEP) - middle) / _STEP
            of_variance = effects.unseen_variance_errors(rows)[:, unseen]
            errors[:, unseen] = in_eta * errors[:, unseen] + in_variance * of_variance
            unknown[unseen] *= in_eta**2
        return np.asarray((errors**2).sum(axis=0) + unknown)

    def _averaged(self, eta: Array, variance: Array) -> Array:
        """The link of E mean(eta + b), for normal b."""
        spread, link = np.sqrt(variance), self.family.link
        rule = normal_rule(min(float(spread.max()), _WIDEST))
        mean = sum(weight * link.mean(eta + z * spread) for z, weight in rule)
        return np.asarray(link.forward(np.minimum(mean, self.family.mean_range[1])))

    def redrawn(self, rng: np.random.Generator) -> Estimate:
        modes = rng.standard_normal(len(self.effects.modes))
        return replace(self, effects=replace(self.effects, modes=modes))


def _unseen(rows: Placed, eta: Array) -> Array:
    return np.flatnonzero(rows.unseen.any(axis=0) & np.isfinite(eta))


def mixed_estimate(result: Result) -> MixedEstimate:
    assert isinstance(result.estimate, MixedEstimate)
    return result.estimate


@dataclass(frozen=True, eq=False)
class _OverEffects(Averaging):
    def variances(self, result: Result, jacobian: Array, covariance: Covariance) -> Array:
        factor = np.vstack([covariance.factor, mixed_estimate(result).effects.entry_errors])
        return np.asarray(((jacobian @ factor) ** 2).sum(axis=1))


@averaging_of.register
def _(estimate: MixedEstimate) -> Averaging:
    effects = estimate.effects
    terms = tuple(term for part in effects.structure.parts for term in part.terms)
    random = RandomEffects(terms, effects.covariance, effects.covariance_slopes)
    return _OverEffects(estimate.fixed, random)
