"""How one vector of coefficients makes a family's linear predictors from the model matrix.

Each kind gives the predictors of a block, and pulls their scores and weights back to a gradient
and an information matrix. Leading axes of `coef` carry through. `outcomes` has the other kinds.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.matrix.arrow import Arrow
from pdlogit.matrix.block import Block
from pdlogit.matrix.design import Design


@dataclass(frozen=True, eq=False)
class Predictor:
    """One linear predictor, X b."""

    design: Design

    @property
    def outputs(self) -> int:
        """How many times the coefficients run through the model matrix."""
        return 1

    @property
    def width(self) -> int:
        """How many linear predictors a row has."""
        return 1

    @cached_property
    def local(self) -> Array:
        """The eliminated coefficients: levels by outputs by pieces."""
        return self.design.local[:, None] + np.arange(self.outputs)[:, None] * self.design.size

    @cached_property
    def levels(self) -> Array:
        """Those of them that are the levels' intercepts: levels by outputs."""
        return self.local[: len(self.design.levels), :, 0]

    def eta(self, block: Block, coef: Array) -> Array:
        return block.matvec(coef)

    def linear(self, block: Block, coef: Array) -> Array:
        """What users know as the linear predictor."""
        return self.eta(block, coef)

    def shifted(self, eta: Array, offset: Array) -> Array:
        return np.asarray(eta + offset)

    def transpose_matvec(self, block: Block, score: Array) -> Array:
        return block.transpose_matvec(score)

    def split(self, score: Array) -> tuple[Array, Array]:
        """The scores that multiply a row of X, and those of any further coefficients."""
        return score[None], score[None][:0]

    def gram(self, block: Block, weight: Array) -> Any:
        return block.gram(weight)

    def assemble(self, sums: Any) -> Arrow:
        return self.design.assemble(sums)

    def outer(self, score: Array) -> Array:
        """The weights whose information is the sum of the squared gradients of the rows."""
        return score * score

    def apply_weight(self, weight: Array, drift: Array) -> Array:
        """Each row's weights times a change in its predictors: how far its scores then fall."""
        return np.asarray(weight * drift)

    def row_weight(self, weight: Array) -> Array:
        """One number for each row, that says how much it weighs in the information."""
        return weight

    def per_coefficient(self, per_column: Array, further: Any) -> Array:
        """Spread a value for each column over the solver's coefficients."""
        return per_column

    def pinned(self, pinned: Array) -> Array:
        return self.per_coefficient(pinned, False)

    def reported(self, per_column: Array, further: Any) -> Array:
        """Spread a value for each of the formula's columns over the reported coefficients."""
        return self.per_coefficient(per_column, further)

    def constant(self, ones: Array, eta: Any) -> Array:
        """The coefficients that make every row's predictors `eta`, given those that make 1."""
        return np.asarray(ones * eta)

    def to_user(self, coef: Array) -> Array:
        return self.design.to_user(coef)

    def from_user(self, coef: Array) -> Array:
        return self.design.from_user(coef)

    def pulled_back(self, weights: Any) -> Any:
        """W T, for weights W on the reported coefficients, which are T times the solver's."""
        if isinstance(weights, np.ndarray) and len(self.positions) <= 200:
            return (
                weights
                @ self.to_user(np.eye(len(self.per_coefficient(np.zeros(self.design.size), 0)))).T
            )
        return weights @ self.to_user_matrix

    @cached_property
    def to_user_matrix(self) -> Any:
        """T, sparse. Only dense columns, and centred slopes, are ever mixed into others."""
        columns = np.append(self.design.dense_columns, self.design.reference_slopes)
        mixed = self.per_coefficient(np.isin(np.arange(self.design.size), columns), True)
        kept = np.flatnonzero(~mixed[self.positions])
        same = sparse.csr_array(
            (np.ones(len(kept)), (kept, self.positions[kept])), (len(self.positions), len(mixed))
        )
        units = sparse.eye_array(len(mixed), format="csr")[np.flatnonzero(mixed)]
        matrix = same + sparse.csr_array(self.to_user(units.toarray()).T) @ units
        if (centre := self.design.slope_centre) is None:
            return matrix
        levels, slopes, centre = (
            each.ravel()
            for each in np.broadcast_arrays(self.local[..., :1], self.local[..., 1:], centre)
        )
        shifts = sparse.csr_array((centre, (levels, slopes)), (len(mixed),) * 2)
        return matrix - shifts[self.positions]

    @cached_property
    def positions(self) -> Array:
        """For each reported coefficient, the solver's coefficient of the same column."""
        own = self.per_coefficient(np.arange(self.design.size) < self.design.layout.size, True)
        return np.flatnonzero(own)[-len(self.reported(np.zeros(self.design.layout.size), 0)) :]
