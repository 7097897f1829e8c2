"""Sums of the rows' values within groups, with their Jacobians in the fit's parameters.

One array holds them, so that they add and interpolate together. It is quantities by outcomes by
groups by entries, and the entries are the value, its derivative in each linear predictor, and its
derivative in each parameter.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdlogit.arrays import Array
from pdlogit.formula.terms import Term
from pdlogit.inference.margins.means import RowValues
from pdlogit.matrix.block import Block
from pdlogit.matrix.design import Design
from pdlogit.matrix.layout import Layout
from pdlogit.model.model import Model
from pdlogit.results.averaging import Averaging
from pdlogit.results.estimate import Estimate

#: Up to this many groups times rows, a dense matrix of indicators beats a sparse one.
_DENSE_INDICATORS = 20_000
#: Up to this many columns, factors are quicker spelt out than as codes.
_DENSE_COLUMNS = 16


@dataclass(frozen=True, eq=False)
class Summation:
    """What a pass over the rows carries with it."""

    model: Model
    averaging: Averaging
    groups: int

    @property
    def estimate(self) -> Estimate:
        return self.averaging.estimate

    @property
    def width(self) -> int:
        return self.estimate.predictor.width

    @cached_property
    def outcomes(self) -> int:
        response = self.model.response
        return len(response.labels) if response.kind == "outcomes" else 1

    @cached_property
    def is_probed(self) -> bool:
        """Whether a fixed mix of the linear predictors is summed as one more outcome.

        A mean at its limit has no gradient. The mix keeps one, which shows what is estimable.
        """
        return not self.estimate.is_determined

    @cached_property
    def mix(self) -> Array:
        """Weights of the linear predictors, unlike enough that their drifts cannot cancel."""
        return np.sqrt(2.0 + np.arange(self.width))

    @cached_property
    def loadings(self) -> Array:
        """How each X b, and then each cutpoint, enters the linear predictors."""
        sides = self.estimate.predictor.split(np.eye(self.width))
        return np.vstack([side.reshape(-1, self.width) for side in sides])

    @cached_property
    def absorbed(self) -> dict[int, int]:
        """The number of levels of each absorbed grouping, by its place."""
        return {p: len(self.model.variables[p].levels or ()) for p in self.averaging.absorbed}

    @cached_property
    def parameters(self) -> int:
        random = self.averaging.random
        further = 0 if random is None else len(random.derivatives)
        return len(self.estimate.coef) + further + sum(self.absorbed.values())

    @property
    def jacobian(self) -> slice:
        """Where it lies among the entries."""
        return slice(1 + self.width, None)

    @cached_property
    def _random_designs(self) -> list[Design]:
        """One for each term, as several of them may be intercepts."""
        random = self.averaging.random
        return [design_of(self.model, [term]) for term in (random.terms if random else ())]

    def eta(self, block: Block) -> Array:
        """Linear predictors by rows."""
        return self.averaging.eta(block).reshape(self.width, block.size)

    def random_columns(self, block: Block) -> Array | None:
        """z: the columns that the random effects multiply, by rows."""
        columns = [Block(d, block.rows).matvec(np.eye(d.size)) for d in self._random_designs]
        return np.vstack(columns) if columns else None

    def variance(self, z: Array | None) -> Array | None:
        """z'Sz: that of the random part of each row's predictor."""
        if z is None or self.averaging.random is None:
            return None
        return np.asarray((z * (self.averaging.random.covariance @ z)).sum(axis=0))

    def total(self, block: Block, groups: Array, values: RowValues, z: Array | None) -> Array:
        """The sums of one block."""
        value, by_eta = block.weighted(values.value), block.weighted(values.by_eta)
        by_eta_sums = np.moveaxis(group_sums(by_eta, groups, self.groups), -1, -2)
        outputs = self.estimate.predictor.outputs
        by_output = by_eta if self.outcomes == 1 else self.loadings[:outputs] @ by_eta
        entries = [
            group_sums(value, groups, self.groups)[..., None],
            by_eta_sums,
            *np.moveaxis(group_products(block, by_output, groups, self.groups), -3, 0),
            by_eta_sums @ self.loadings[outputs:].T,
        ]
        if z is not None and values.by_variance is not None:
            entries.append(self.by_random(block.weighted(values.by_variance), z, z, groups))
        for place, levels in self.absorbed.items():
            cells = groups.astype(np.intp) * levels + block.rows.columns[place]
            sums = group_sums(by_eta[..., 0, :], cells, self.groups * levels)
            entries.append(sums.reshape(*sums.shape[:-1], self.groups, levels))
        return np.concatenate(entries, axis=-1)

    def by_random(self, weights: Array, left: Array, right: Array, groups: Array) -> Array:
        """The derivatives of the sums of weights * left'S right, in the parameters of S."""
        assert self.averaging.random is not None
        forms = (left * (self.averaging.random.derivatives @ right)).sum(axis=1)
        return np.moveaxis(group_sums(weights[..., None, :] * forms, groups, self.groups), -1, -2)

    def with_mix(self, values: RowValues, weight: float) -> RowValues:
        """The values, and the mix as one more outcome if it is needed."""
        if not self.is_probed:
            return values
        nothing = np.zeros_like(values.value[:, :1])
        mix = nothing[:, :, None] + weight * self.mix[:, None]
        value, by_eta, by_variance = values
        return RowValues(
            np.concatenate([value, nothing], axis=1),
            np.concatenate([by_eta, mix], axis=1),
            None if by_variance is None else np.concatenate([by_variance, nothing], axis=1),
        )


def design_of(model: Model, terms: Sequence[Term]) -> Design:
    """The columns of some terms, as the formula has them."""
    size = sum(term.size(model.variables) for term in terms)
    return Design(Layout(model.variables, terms, coded=size > _DENSE_COLUMNS))


def group_sums(values: Array, groups: Array, count: int) -> Array:
    """The sums in each group, along the last axis."""
    if count == 1:
        return np.asarray(values.sum(axis=-1, keepdims=True))
    sums = [np.bincount(groups, row, count) for row in values.reshape(-1, len(groups))]
    return np.reshape(sums, (*values.shape[:-1], count))


def group_products(block: Block, values: Array, groups: Array, count: int) -> Array:
    """X'v in each group. The last axis of `values`, the rows, becomes groups by columns."""
    design, vectors = block.design, values.reshape(-1, block.size)
    if count == 1:
        products = block.transpose_matvec(vectors)
    elif count * block.size <= _DENSE_INDICATORS:
        apart = np.where(groups == np.arange(count)[:, None], vectors[:, None], 0)
        products = block.transpose_matvec(apart.reshape(-1, block.size))
    else:
        products, groups = np.empty((len(vectors), count, design.size)), groups.astype(np.intp)
        for product, vector in zip(products, vectors):
            product[:, design.rest], local = block.by_group(groups, count, vector)
            if local is not None:
                product[:, design.local.T.ravel()] = local.toarray()
    return products.reshape(*values.shape[:-1], count, design.size)
