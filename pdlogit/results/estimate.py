"""A point estimate, and the linear predictors that it gives to rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from pdlogit.arrays import Array, Matrix
from pdlogit.errors import GlmError
from pdlogit.families.family import Family
from pdlogit.matrix.basis import noise
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.predictors import Predictor
from pdlogit.matrix.rows import Rows
from pdlogit.optimize.boundary import snapped
from pdlogit.optimize.maximise import Maximum
from pdlogit.optimize.problem import Likelihood

MAX_PROFILED = 2_000  # Coefficients. Each costs several refits.
FITS_ITSELF = 1e-10  # A leverage this near 1 is 1.
NO_DEVIANCE = 1e-30  # For each row. Less comes of the large number that stands in for infinity.
UNMOVED = 1e-6  # A row that a probe moves by more than this cannot be estimated.

E = TypeVar("E", bound="Estimate")


@dataclass(frozen=True, eq=False)
class Estimate:
    """An estimator with more to hold, such as the effects of groups, subclasses this."""

    likelihood: Likelihood
    coef: Array  # The finite part, in the solver's basis.
    reported: Array  # In the formula's terms: NaN where aliased, and not finite where separated.
    deviance: float
    history: Sequence[Sequence[float]] | Array  # Rows of deviance and share of the step.
    separated: bool = False
    edge_unit: float | None = None  # Set when the maximum is on the boundary.

    @classmethod
    def of(cls, maximum: Maximum) -> Estimate:
        problem, run, likelihood = maximum.problem, maximum.run, maximum.problem.likelihood
        reported, separated = problem.predictor.to_user(run.coef), False
        if likelihood.limit is not None and maximum.separation is not None:
            infinities = maximum.separation.infinities()
            reported, separated = reported + infinities, bool((infinities != 0).any())
        if likelihood.basis.probe is not None:
            reported[problem.predictor.reported(likelihood.basis.aliased, False)] = np.nan
        deviance = 2 * max(float(run.loss), 0)
        if separated and deviance < NO_DEVIANCE * problem.moments[0]:
            deviance = 0.0
        history = [(2 * float(loss), share) for loss, share in run.history]
        unit = problem.family.unit(problem.moments) if maximum.on_boundary else None
        return cls(likelihood, run.coef, reported, deviance, history, separated, unit)

    def extended(self, kind: type[E], **more: Any) -> E:
        """The same estimate as one of a subclass, which has `more` fields."""
        return kind(**{field.name: getattr(self, field.name) for field in fields(Estimate)} | more)

    @property
    def family(self) -> Family:
        return self.likelihood.family

    @property
    def predictor(self) -> Predictor:
        return self.likelihood.predictor

    @property
    def on_boundary(self) -> bool:
        return self.edge_unit is not None

    @cached_property
    def aliased(self) -> Array:
        """For each reported coefficient."""
        return self.predictor.reported(self.likelihood.basis.aliased, False)

    @cached_property
    def rank(self) -> int:
        return len(self.reported) - int(np.count_nonzero(self.aliased))

    @cached_property
    def is_determined(self) -> bool:
        """Whether every complete row is sure to have a prediction."""
        return self.alias_probe is None and self.likelihood.limit is None

    @cached_property
    def alias_probe(self) -> Array | None:
        """A change in the solver's coefficients that no fitted row would notice."""
        if (probe := self.likelihood.basis.probe) is None:
            return None
        coef = self.predictor.per_coefficient(self.predictor.design.from_user(probe), 0.0)
        outputs, size = self.predictor.outputs, self.predictor.design.size
        coef[: outputs * size] *= np.repeat(1 + np.arange(outputs) / np.pi, size)
        return coef

    def fitted_eta(self, block: Block) -> Array:
        """The linear predictors of rows that the model was fitted to."""
        eta = self.likelihood.eta(block, self.coef)
        return (
            eta if self.edge_unit is None else snapped(eta, self.family.eta_range, self.edge_unit)
        )

    def eta(self, block: Block) -> Array:
        """The linear predictors of any rows: NaN where the fit cannot estimate them."""
        eta, limit = self.fitted_eta(block), self.likelihood.limit
        if self.alias_probe is not None:
            moved = abs(self.predictor.eta(block, self.alias_probe)) > UNMOVED
            eta = np.where(np.atleast_2d(moved).any(axis=0), np.nan, eta)
        if limit is not None:  # Two infinities that cancel leave nothing certain.
            unsure = self.family.is_moved(eta, self.predictor.eta(block, limit.probe), UNMOVED)
            eta = np.where(unsure, np.nan, eta)
        return eta

    def mean(self, block: Block) -> Array:
        """The prediction for any rows."""
        return self.family.mean(self.eta(block))

    def linear_predictor(self, block: Block) -> Array:
        """What users know by that name. Unlike `eta`, it has no cutpoints in it."""
        predictor, limit = self.predictor, self.likelihood.limit
        if predictor.width == 1 and not self.family.has_cutpoints:
            return self.eta(block)
        eta = predictor.linear(block, self.coef)
        eta = eta if block.rows.offset is None else eta + block.rows.offset
        if limit is not None:
            eta = np.where(abs(predictor.linear(block, limit.probe)) > UNMOVED, np.nan, eta)
            eta = Family.limit(
                self.family, eta, predictor.linear(block, limit.direction), limit.tolerance
            )
        return np.where(np.isnan(self.eta(block)).any(axis=0), np.nan, eta)

    def in_context(self, rows: Rows) -> Rows:
        """The rows, with a further column for whatever a row's mean needs of the others."""
        return rows

    def eta_variance(self, block: Block, covariance: Covariance) -> Array:
        """Of each row's one linear predictor, given a covariance of `coef`."""
        return covariance.of_rows(self.predictor, block)

    def redrawn(self, rng: np.random.Generator) -> Estimate:
        """With any random effects drawn afresh, for one simulation."""
        return self

    def leverage(self, block: Block, eta: Array, inverse: Covariance) -> Array:
        """w x'(X'WX)^-1 x, for one observation of each fitted row."""
        weight = self.family.information(block.y, eta)
        weight = weight if block.rows.weight is None else weight * block.rows.weight
        return np.asarray(weight * inverse.of_rows(self.predictor, block))

    def arbitrary_eta(self, block: Block) -> Array:
        """X b for a random b, which stands for every linear predictor that the model can make."""
        basis = self.likelihood.basis
        return block.matvec(noise(basis.design.size) / basis.column_scale * ~basis.pinned)

    def reported_as_combinations(self) -> Array:
        """Each reported coefficient as a linear combination of the solver's, to hold it fixed."""
        if (size := len(self.coef)) > MAX_PROFILED:
            raise GlmError(
                f"This refits the model for each of {size:,} coefficients, and the limit is "
                f"{MAX_PROFILED:,}. Use Wald tests and intervals."
            )
        return self.predictor.to_user(np.eye(size)).T

    def reported_covariance(self, covariance: Covariance) -> Covariance:
        """From a covariance of `coef` to one of `reported`."""
        return covariance.to_user(self.predictor)

    def jacobian_of_reported(self, weights: Matrix) -> Matrix:
        """Combinations of `reported` as combinations of `coef`. Sparse ones stay sparse."""
        return self.predictor.pulled_back(weights)

    # Estimability. A quantity is determined if no change in the coefficients that the rows cannot
    # see would move it. A random mix of such changes, a probe, stands for all of them.

    def is_arbitrary(self, jacobian: Matrix) -> Array:
        """Which quantities aliasing leaves undetermined."""
        return is_moved_by(jacobian, self.alias_probe, self._unit_steps)

    def diverges(self, jacobian: Matrix) -> Array:
        """Which quantities move along a direction of separation."""
        limit = self.likelihood.limit
        return is_moved_by(jacobian, None if limit is None else limit.probe, self._unit_steps)

    @cached_property
    def _unit_steps(self) -> Array:
        """The change in each coefficient that moves a typical row by 1."""
        return 1 / self.predictor.per_coefficient(self.likelihood.basis.column_scale, 1.0)


def is_moved_by(jacobian: Matrix, probe: Array | None, unit_steps: Array) -> Array:
    """The rule of estimability, |J v| > tolerance |J| u, for each of the k rows of J.

    J is k by p. The probe v and the `unit_steps` u, which free the rule of units, have length p.
    """
    if probe is None:
        return np.zeros(jacobian.shape[0], bool)
    return np.asarray(abs(jacobian @ probe) > UNMOVED * (abs(jacobian) @ unit_steps))
