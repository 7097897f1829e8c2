"""The fit of the unpenalised terms alone, where every path starts.

A penalised coefficient is never aliased or infinite. So the whole model has just the aliasing and
the separation of this ordinary fit, and takes them over.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.maximum_likelihood import MaximumLikelihood
from pdlogit.estimators.penalised.terms import unpenalised_terms
from pdlogit.estimators.theta import WithTheta
from pdlogit.families.family import Family
from pdlogit.matrix.basis import Basis, find_basis
from pdlogit.matrix.design import Design
from pdlogit.model.limits import check_size
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame, layout_of
from pdlogit.optimize.problem import Likelihood, Limit, Problem
from pdlogit.results.estimate import Estimate


@dataclass(frozen=True, eq=False)
class Unpenalised:
    estimate: Estimate
    design: Design  # Of the whole model.
    columns: Array  # Where its own columns are among those.

    @classmethod
    def fit(cls, model: Model, frame: ModelFrame, design: Design) -> Unpenalised:
        terms, family = unpenalised_terms(model), model.family()
        check_size(replace(model, terms=terms), family, frame.nobs)
        basis = find_basis(layout_of(model.variables, terms, frame.data.size), frame.data)
        estimator = WithTheta() if family.estimates_theta else MaximumLikelihood()
        maximum = estimator.maximum(Problem(Likelihood(basis, family), frame.data))
        spans = dict(zip(model.terms, design.layout.spans))
        columns = np.array([column for term in terms for column in spans[term]], np.intp)
        return cls(Estimate.of(maximum), design, columns)

    @cached_property
    def family(self) -> Family:
        return self.estimate.family.symmetric()

    def by_column(self, own: Array) -> Array:
        """A value for each of its columns, and zero for the penalised ones."""
        values = np.zeros(self.design.size, own.dtype)
        values[self.columns] = own
        return values

    @cached_property
    def places(self) -> Array:
        """Where its reported coefficients are among those of the whole model."""
        predictor = self.family.predictor(self.design)
        is_own = predictor.reported(self.by_column(np.ones(len(self.columns), bool)), True)
        # Its first outcome is a baseline, and has none.
        return np.flatnonzero(is_own)[is_own.sum() - len(self.estimate.reported) :]

    def reported(self, own: Array) -> Array:
        """From its reported coefficients to the whole model's."""
        predictor = self.family.predictor(self.design)
        values = predictor.reported(np.zeros(self.design.size), 0.0)
        values[self.places] = own
        return values

    def embedded(self, coef: Array) -> Array:
        """From its solver's coefficients to the whole model's."""
        reported = self.reported(self.estimate.predictor.to_user(coef))
        return self.family.predictor(self.design).from_user(reported)

    @property
    def coef(self) -> Array:
        """Of the whole model, under a penalty that zeroes all the others."""
        return self.embedded(self.estimate.coef)

    def likelihood(self, column_scale: Array) -> Likelihood:
        """Of the whole model."""
        own, limit = self.estimate.likelihood.basis, self.estimate.likelihood.limit
        probe = None if own.probe is None else self.by_column(own.probe)
        basis = Basis(self.design, column_scale, self.by_column(own.aliased), probe)
        if limit is not None:
            direction = self.embedded(limit.direction)
            pinned = np.zeros(len(direction), bool)
            limit = Limit(direction, limit.tolerance, pinned, self.embedded(limit.probe))
        return Likelihood(basis, self.family, limit)
