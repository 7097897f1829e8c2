"""A point estimate, and the linear predictors that it gives to rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.families.family import Family
from pdlogit.matrix.block import Block
from pdlogit.matrix.predictors import Predictor
from pdlogit.optimize.boundary import snapped
from pdlogit.optimize.maximise import Maximum
from pdlogit.optimize.problem import Likelihood

UNSEEN = 1e-6  # A row that a probe moves by more than this cannot be estimated.


@dataclass(frozen=True, eq=False)
class Estimate:
    likelihood: Likelihood
    coef: Array  # The finite part, in the solver's basis.
    reported: Array  # In the formula's terms: NaN where aliased, and not finite where separated.
    deviance: float
    history: Any  # Rows of deviance and share of the step.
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
        if separated and deviance < 1e-30 * problem.moments[0]:  # All that stands in for infinity.
            deviance = 0.0
        history = [(2 * float(loss), share) for loss, share in run.history]
        unit = problem.family.unit(problem.moments) if maximum.on_boundary else None
        return cls(likelihood, run.coef, reported, deviance, history, separated, unit)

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
            moved = abs(self.predictor.eta(block, self.alias_probe)) > UNSEEN
            eta = np.where(np.atleast_2d(moved).any(axis=0), np.nan, eta)
        if limit is not None:  # Two infinities that cancel leave nothing certain.
            unsure = self.family.is_moved(eta, self.predictor.eta(block, limit.probe), UNSEEN)
            eta = np.where(unsure, np.nan, eta)
        return eta
