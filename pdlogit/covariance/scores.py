"""The rows' scores, added up in the two ways that a sandwich needs.

The inverse information is F F' + E, where F is `inverse.factor`, p by k, and E is block diagonal
in the levels of the eliminated factor, if there is one. A row's score u has p entries, and is
*whitened* as F'u.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.covariance import support
from pdlogit.matrix.arrow import by_level
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data, each_block
from pdlogit.matrix.rows import Rows
from pdlogit.optimize.problem import Problem
from pdlogit.results.estimate import FITS_ITSELF, Estimate
from pdlogit.results.uncertainty import diagonal_scale
from pdlogit.runtime import thresholds
from pdlogit.runtime.parts import add

#: Whitened meat is near the dispersion in every direction. Only below this share can one be empty.
_SINGULAR = 1e-9
_ROUNDING = 1e-10  # An eigenvalue of a correlation matrix this little below zero is zero.


@dataclass(frozen=True)
class Meat:
    """M, a sum of outer products of scores, as much of it as the sandwich needs."""

    whitened: Array  # F'M F.
    crossed: Array | None = None  # M F, in the rows of the eliminated factor.
    roots: tuple[Any, ...] = ()  # Sparse. Side by side, a root of M's block for that factor.

    def __add__(self, other: Meat) -> Meat:
        return Meat(
            self.whitened + other.whitened,
            add(self.crossed, other.crossed),
            self.roots + other.roots,
        )


class Totals(NamedTuple):
    """The scores summed within groups of rows."""

    whitened: Array  # Groups by k.
    local: sparse.csr_array | None = None  # Groups by p: the entries for the eliminated factor.

    def meat(self) -> Meat:
        if self.local is None:
            return Meat(np.dot(self.whitened.T, self.whitened))
        return Meat(self.whitened.T @ self.whitened, self.local.T @ self.whitened, (self.local.T,))


@dataclass(frozen=True, eq=False)
class Scores(ABC):
    """What an estimator gives a kind of covariance. It holds no rows, as it travels to them."""

    estimate: Estimate
    inverse: Covariance

    @abstractmethod
    def totals(self, rows: Rows, groups: Array, count: int) -> Totals:
        """`groups` has a code below `count` for each row in use."""

    @abstractmethod
    def meat(self, data: Data, power: float) -> Meat:
        """Of single rows, each score divided by (1 - leverage) to the `power`."""

    @abstractmethod
    def unsupported(self, marked: Data) -> Covariance | None:
        """The part of `inverse` that rests on one unit. `support` explains the marks."""

    def most_units(self, rows: Rows) -> int:
        """How many groups of these rows `totals` takes at once."""
        return max(thresholds.CLUSTER_CELLS // max(self.inverse.factor.shape[1], 1), 1)

    def is_supported(self, meat: Meat, dispersion: float) -> bool:
        """Whether the meat has every direction, which spares `unsupported` its pass."""
        least = np.linalg.eigvalsh(meat.whitened).min(initial=np.inf)
        size = max(meat.whitened.trace(), dispersion)
        return bool(self.inverse.local is None and least > _SINGULAR * size)

    def positive_part(self, matrix: Array) -> Array:
        """Negative eigenvalues become zero. They depend on basis, and R's is the reported one."""
        scale = diagonal_scale(matrix)
        if np.linalg.eigvalsh(matrix / scale / scale[:, None]).min(initial=0) >= -_ROUNDING:
            return matrix
        finite = np.isfinite(self.estimate.reported)
        reported = self.estimate.reported_covariance(
            Covariance(np.eye(len(matrix)), matrix)
        ).matrix()
        values, vectors = np.linalg.eigh(reported[np.ix_(finite, finite)])
        lift = np.zeros((int((values < 0).sum()), len(finite)))
        lift[:, finite] = (vectors[:, values < 0] * np.sqrt(-values[values < 0])).T
        lift = self.estimate.predictor.from_user(lift)
        return np.asarray(matrix + lift.T @ lift)


def unleveraged(score: Array, leverage: Array, power: float) -> Array:
    """A row that fits itself adds nothing."""
    return np.where(1 - leverage > FITS_ITSELF, score / (1 - leverage) ** power, 0)


class GlmScores(Scores):
    """A row's score is its row of X, times the derivative of its log-likelihood in eta."""

    def _in_eta(self, block: Block) -> tuple[Array, Array]:
        eta = self.estimate.likelihood.finite_eta(block, self.estimate.coef)
        return eta, self.estimate.family.evaluate(block.y, eta, False).score

    def meat(self, data: Data, power: float) -> Meat:
        predictor, factor = self.estimate.predictor, self.inverse.factor

        def squares(block: Block) -> Array:
            eta, score = self._in_eta(block)
            score = score if block.rows.weight is None else score * block.rows.weight
            if power:
                score = unleveraged(score, self.estimate.leverage(block, eta, self.inverse), power)
            return predictor.outer(score) * (1 if block.rows.count is None else block.rows.count)

        meat = Problem(self.estimate.likelihood, data).gram(
            squares, factor.shape[1] if power else 0
        )
        crossed = meat.matvec(factor)
        if meat.blocks is None:
            return Meat(factor.T @ crossed)
        values, vectors = np.linalg.eigh(meat.blocks)
        root = by_level(vectors * np.sqrt(np.maximum(values, 0))[:, None], meat.local, meat.size)
        return Meat(factor.T @ crossed, crossed, (root,))

    def totals(self, rows: Rows, groups: Array, count: int) -> Totals:
        predictor, factor = self.estimate.predictor, self.inverse.factor
        design = predictor.design

        def sums(block: Block) -> tuple[Any, ...]:
            own, further = predictor.split(block.weighted(self._in_eta(block)[1]))
            group = block.rows.columns[-1]
            cutpoints = [np.bincount(group, score, count) for score in further]
            return [block.by_group(group, count, score) for score in own], cutpoints

        blocks = each_block(rows.with_columns([groups]), design, sums, predictor.width)
        by_output, cutpoints = reduce(add, blocks)
        whitened = reduce(
            np.add,
            (rest @ factor[k * design.size + design.rest] for k, (rest, _) in enumerate(by_output)),
        )
        if cutpoints:
            whitened += np.transpose(cutpoints) @ factor[design.size :]
        if not len(design.local):
            return Totals(whitened)
        entries = sparse.hstack([local for _, local in by_output], "coo")
        columns = predictor.local.transpose(1, 2, 0).ravel()[entries.col]
        local = sparse.csr_array((entries.data, (entries.row, columns)), (count, len(factor)))
        return Totals(whitened + local @ factor, local)

    def unsupported(self, marked: Data) -> Covariance | None:
        likelihood, coef = self.estimate.likelihood, self.estimate.coef
        predictor = likelihood.predictor

        def sums(block: Block) -> list[Any]:
            weight = likelihood.information(block, coef)
            return [predictor.gram(block, weight * power) for power in support.powers(block)]

        moments = map(predictor.assemble, Problem(likelihood, marked).total(sums))
        return support.of_arrows(support.MarkedGrams(*moments), likelihood.pinned, self.inverse)


class AdjustedScores(GlmScores):
    """At an estimate that solves adjusted equations, as Firth's does."""

    def is_supported(self, meat: Meat, dispersion: float) -> bool:
        """A lone unit's score is the adjustment and not zero, so a full meat proves nothing."""
        return False


class WhitenedScores(Scores):
    """For an estimator that has each row's whitened predictors, and no eliminated factor."""

    @abstractmethod
    def of_block(self, block: Block) -> WhitenedRows:
        """The block may have further columns after those of the model's variables."""

    @abstractmethod
    def leverage(self, block: Block, rows: WhitenedRows) -> Array:
        """For HC2 and HC3. It includes the share of whatever was partialled out of `rows.x`."""

    def meat(self, data: Data, power: float) -> Meat:
        def squares(block: Block) -> Array:
            rows = self.of_block(block)
            score = rows.score
            if power:
                score = unleveraged(score, self.leverage(block, rows), power)
            scaled = rows.x * (score if block.rows.count is None else score * block.rows.count**0.5)
            return np.asarray(np.dot(scaled, scaled.T))

        return Meat(
            data.total(self.estimate.predictor.design, squares, self.inverse.factor.shape[1])
        )

    def totals(self, rows: Rows, groups: Array, count: int) -> Totals:
        def sums(block: Block) -> Array:
            found, group = self.of_block(block), block.rows.columns[-1].astype(np.intp, copy=False)
            score = found.score if block.rows.count is None else found.score * block.rows.count
            sums = [np.bincount(group, x * score, count) for x in found.x]
            return np.reshape(sums, (len(found.x), count))

        design, width = self.estimate.predictor.design, self.inverse.factor.shape[1]
        return Totals(reduce(add, each_block(rows.with_columns([groups]), design, sums, width)).T)

    def unsupported(self, marked: Data) -> Covariance | None:
        def sums(block: Block) -> list[Array]:
            rows = self.of_block(block)
            weight = rows.information * (1 if block.rows.count is None else block.rows.count)
            return [np.dot(rows.x * (weight * power), rows.x.T) for power in support.powers(block)]

        factor = self.inverse.factor
        within = support.within_one_unit(
            *marked.total(self.estimate.predictor.design, sums, factor.shape[1])
        )
        return Covariance(factor @ within) if within.size else None


class WhitenedRows(NamedTuple):
    """The last two have the prior weight in them, and not the count."""

    x: Array  # F'x, k by rows.
    score: Array  # The derivative of the log-likelihood in eta.
    information: Array
