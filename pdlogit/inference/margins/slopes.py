"""The sums of the rows' slopes in some columns.

A term is a product of variables, so its slope is a sum of terms: one for each variable that moves,
with that variable's derivative in its place. The slope of a mean is then h'(eta) dX b, and its
gradient is h''(eta) (dX b) X + h'(eta) dX.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.formula.terms import Term
from pdlogit.inference.margins import means
from pdlogit.inference.margins.derivatives import Derivative
from pdlogit.inference.margins.parts import UsableRows
from pdlogit.inference.margins.scenarios import Scenario, filled
from pdlogit.inference.margins.sums import Summation, design_of, group_products
from pdlogit.matrix.block import Block
from pdlogit.matrix.design import Design
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import Model


@dataclass(frozen=True, eq=False)
class Tangent:
    """The columns that hold one variable, among those of some terms."""

    place: int
    design: Design
    columns: Array

    @classmethod
    def of(cls, model: Model, terms: Sequence[Term], starts: Array, place: int) -> Tangent:
        holding = [t for t, term in enumerate(terms) if place in term.variables]
        columns = [column for t in holding for column in range(starts[t], starts[t + 1])]
        return cls(place, design_of(model, [terms[t] for t in holding]), np.array(columns, np.intp))

    def block(self, rows: Rows, derivative: Array) -> Block:
        """dX, for the variable's derivative."""
        columns = list(rows.columns)
        columns[self.place] = derivative
        return Block(self.design, Rows(columns, rows.size))


@dataclass(frozen=True, eq=False)
class Slopes:
    summation: Summation
    names: Sequence[Any]
    term_of: Array  # For each reported coefficient.

    @cached_property
    def _paths(self) -> list[tuple[int, int]]:
        """Each column's position in `names`, with the place of each number made from it."""
        position = {name: q for q, name in enumerate(self.names)}
        return [
            (position[name], place)
            for place, variable in enumerate(self.summation.model.variables)
            for name in variable.expression.names
            if variable.levels is None and name in position
        ]

    def _tangents(self, terms: Sequence[Term]) -> list[Tangent]:
        model = self.summation.model
        starts = np.cumsum([0, *(term.size(model.variables) for term in terms)])
        return [Tangent.of(model, terms, starts, place) for _, place in self._paths]

    @cached_property
    def _fixed(self) -> list[Tangent]:
        return self._tangents([term for term in self.summation.model.terms if term.variables])

    @cached_property
    def _random(self) -> list[Tangent]:
        random = self.summation.averaging.random
        return self._tangents(random.terms if random else ())

    @cached_property
    def _positions(self) -> Array:
        """Of the reported coefficients that are slopes: outputs by the columns of X."""
        return np.flatnonzero(self.term_of >= 0).reshape(self._outputs, -1)

    @cached_property
    def _coef(self) -> Array:
        estimate = self.summation.estimate
        return np.asarray(estimate.predictor.to_user(estimate.coef)[self._positions])

    @property
    def _outputs(self) -> int:
        return self.summation.estimate.predictor.outputs

    def sums(self, scenario: Scenario, part: UsableRows) -> Array:
        """Columns by outcomes by groups by entries."""
        summation, estimate, model = self.summation, self.summation.estimate, self.summation.model
        part = scenario.applied(model, part)
        columns = filled(model, part.columns)
        derivatives = [Derivative(model.recipe.scope, columns, name) for name in self.names]
        further = [
            np.broadcast_to(
                derivatives[q].of(model.variables[place].expression.tree),
                part.rows.columns[place].shape,
            )
            for q, place in self._paths
        ]
        for derivative in derivatives:
            total = sum(derivative.of(offset.tree) for offset in model.recipe.offsets)
            further.append(np.broadcast_to(total, part.rows.size))
        width = len(self.names) * (1 + summation.outcomes * summation.width)
        sums = part.total(estimate.predictor.design, self._block_sums, width, further)
        sums, by_reported = np.split(sums, [summation.jacobian.start + summation.parameters], -1)
        by_coef = estimate.jacobian_of_reported(by_reported.reshape(-1, len(self.term_of)))
        jacobian = sums[..., summation.jacobian]
        jacobian[..., : len(estimate.coef)] += by_coef.reshape(*sums.shape[:-1], -1)
        return sums

    def _block_sums(self, block: Block, groups: Array, further: list[Array]) -> Array:
        """The entries go on with the part h'(eta) dX, which is in the reported coefficients."""
        summation, count = self.summation, len(self._paths)
        loadings = summation.loadings[: self._outputs]
        tangents = [tangent.block(block.rows, d) for tangent, d in zip(self._fixed, further)]
        output_slope = np.repeat(np.array(further[count:], float)[:, None], self._outputs, 1)
        for (q, _), tangent, dx in zip(self._paths, self._fixed, tangents):
            output_slope[q] += dx.matvec(self._coef[:, tangent.columns])
        eta_slope = output_slope if summation.outcomes == 1 else loadings.T @ output_slope
        sums, by_slope = self._through_eta(block, groups, eta_slope, further)
        if summation.is_probed:  # Uneven weights keep a centred column from summing to nothing.
            uneven = summation.mix[:, None] * (2 + np.sin(np.arange(block.size)))
            by_slope = np.concatenate([by_slope, uneven[None]])
        by_output = block.weighted(by_slope if summation.outcomes == 1 else loadings @ by_slope)
        by_reported = np.zeros((*sums.shape[:-1], len(self.term_of)))
        for (q, _), tangent, dx in zip(self._paths, self._fixed, tangents):
            products = group_products(dx, by_output, groups, summation.groups)
            by_reported[q][..., self._positions[:, tangent.columns]] += products.swapaxes(1, 2)
        return np.concatenate([sums, by_reported], axis=-1)

    def _through_eta(
        self, block: Block, groups: Array, eta_slope: Array, derivatives: list[Array]
    ) -> tuple[Array, Array]:
        """The sums with the slope of eta held fixed, and each row's derivatives in that slope."""
        summation, family = self.summation, self.summation.estimate.family
        eta, z = summation.eta(block), summation.random_columns(block)
        random, variance = summation.averaging.random, summation.variance(z)
        if random is None or z is None or variance is None:
            values, by_slope = means.slopes(family, eta, eta_slope)
            return summation.total(block, groups, summation.with_mix(values, 0), None), by_slope
        dz = np.zeros((len(self.names), *z.shape))
        for (q, _), tangent, derivative in zip(self._paths, self._random, derivatives):
            identity = np.eye(len(tangent.columns))
            dz[q, tangent.columns] += tangent.block(block.rows, derivative).matvec(identity)
        variance_slope = 2 * (dz * (random.covariance @ z)).sum(axis=1)
        values, by_slope, by_variance_slope = means.random_slopes(
            family, eta, eta_slope, variance, variance_slope
        )
        sums = summation.total(block, groups, summation.with_mix(values, 0), z)
        start = summation.jacobian.start + len(summation.estimate.coef)
        for total, change in zip(sums, dz):
            by_random = summation.by_random(
                2 * block.weighted(by_variance_slope), change, z, groups
            )
            total[:1, :, start : start + len(random.derivatives)] += by_random
        return sums, by_slope
