"""The uncertainty of the slopes, which is that of the model with the factors as terms.

By Frisch, Waugh and Lovell, a row's influence on the slopes is its score times its columns within
the levels. Only a leverage needs more of the effects than that.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from pdlogit.arrays import Array
from pdlogit.covariance.kinds import uncertainty_of
from pdlogit.covariance.scores import Meat, Totals, WhitenedRows, WhitenedScores
from pdlogit.errors import GlmError, InferenceWarning, warn
from pdlogit.estimators.absorbed.estimate import AbsorbedEstimate, absorbed
from pdlogit.estimators.absorbed.groupings import sums_by
from pdlogit.estimators.absorbed.information import EXACT, Information
from pdlogit.estimators.absorbed.maximise import PanelMaximum
from pdlogit.estimators.absorbed.one_unit import OneUnit
from pdlogit.estimators.absorbed.panel import Panel, PanelColumns, Working
from pdlogit.estimators.absorbed.redundancy import DEPENDENT, MAX_FACTORISED
from pdlogit.estimators.absorbed.regression import Regression, regression
from pdlogit.formula.terms import code_terms
from pdlogit.matrix.arrow import Cholesky
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data, each_block
from pdlogit.matrix.design import Design
from pdlogit.matrix.layout import Layout
from pdlogit.matrix.predictors import Predictor
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.results.result import Result, remembered
from pdlogit.results.uncertainty import Uncertainty
from pdlogit.runtime.threads import parallel_map

#: Numbers in a matrix with a row for each level. It is then 400 MB, and a fit holds several.
MAX_BY_LEVEL = 50_000_000
_SAMPLED_ROWS = 30_000  # Enough that most columns vary within some levels of several units.
_REACH = (
    f"Leverages are found for up to {MAX_FACTORISED:,} absorbed levels besides those of the "
    f"largest factor, and {MAX_BY_LEVEL:,} for the product of the two."
)


def uncertainty(
    model: Model, frame: ModelFrame, maximum: PanelMaximum, estimate: AbsorbedEstimate
) -> Uncertainty:
    whitened = whitening(maximum.problem.loss.columns, maximum.information())
    inverse = Covariance(whitened.mix.T)
    leverages = Leverages.if_needed(model, frame.data, estimate, whitened)
    scores = WithinScores(estimate, inverse, whitened, leverages)
    return uncertainty_of(model, estimate, frame, inverse, scores)


def whitening(columns: PanelColumns, information: Information) -> PanelColumns:
    """The columns within the levels, mixed so that their information is the identity."""
    within = information.within(EXACT)
    root = within.cholesky.inverse_factor()
    return columns.mixed(root.T, within.effects @ root)


def at_estimate(result: Result, purpose: str) -> Regression:
    """The information of a fit, found again from its rows."""
    estimate, data = absorbed(result), result.model_frame(purpose).data
    return regression(
        Panel.of(estimate.limits.shape, data),
        lambda block: Working(np.zeros(block.size), _weight(estimate, block)),
        EXACT,
    )


def _row_terms(estimate: AbsorbedEstimate, block: Block) -> tuple[Array, Array]:
    """Each fitted row's score and information, with its prior weight. At a limit both are zero."""
    family, eta, weight = estimate.family, estimate.fitted_eta(block), block.rows.weight
    if estimate.effects.n_separated:
        weight = np.isfinite(eta) * (1.0 if weight is None else weight)
        eta = family.finite(eta)
    _, score, information = family.evaluate(block.y, eta, family.is_canonical)
    information = information if family.is_canonical else family.information(block.y, eta)
    return (score, information) if weight is None else (score * weight, information * weight)


def _weight(estimate: AbsorbedEstimate, block: Block) -> Array:
    information = _row_terms(estimate, block)[1]
    return information if block.rows.count is None else information * block.rows.count


@dataclass(frozen=True, eq=False)
class WithinScores(WhitenedScores):
    estimate: AbsorbedEstimate
    whitened: PanelColumns
    leverages: Leverages | None  # Where the covariance needs them.

    def of_block(self, block: Block) -> WhitenedRows:
        return WhitenedRows(self.whitened.of(block), *_row_terms(self.estimate, block))

    def leverage(self, block: Block, rows: WhitenedRows) -> Array:
        assert self.leverages is not None
        return np.asarray(rows.information * self.leverages.variances(block))

    def most_units(self, rows: Rows) -> int:
        """Totals no larger than a column of the rows."""
        return max(super().most_units(rows), rows.size // max(len(self.whitened), 1))

    def totals(self, rows: Rows, groups: Array, count: int) -> Totals:
        """Clusters are often as many as the levels, and need blocks that outweigh them too."""

        shape = self.estimate.limits.shape

        def of_span(span: slice) -> Array:
            size = span.stop - span.start
            matrix, scores = np.empty((size, len(self.whitened))), np.empty(size)
            for place, block in shape.blocks(rows, span):
                found, count_of = self.of_block(block), block.rows.count
                matrix[place] = found.x.T
                scores[place] = found.score if count_of is None else found.score * count_of
            return sums_by(groups[span], count, scores, matrix)

        return Totals(reduce(np.add, parallel_map(of_span, shape.spans(rows, count))))

    def is_supported(self, meat: Meat, dispersion: float) -> bool:
        return not meat.whitened.size

    def one_unit(self, marked: Data) -> OneUnit:
        estimate, weight = self.estimate, partial(_weight, self.estimate)
        return OneUnit.of(estimate.limits.shape, estimate.likelihood, marked, weight)

    def unsupported(self, marked: Data) -> Covariance | None:
        if marked.size > 4 * _SAMPLED_ROWS:  # What a sample supports, all the rows do.
            sampled = self.one_unit(marked.sample(_SAMPLED_ROWS / marked.size))
            if sampled.is_full_rank and not len(sampled.directions):
                return None
        directions = self.one_unit(marked).directions
        # If every factor is nested in the units, the columns within the levels show the rest.
        return Covariance(directions.mix.T) if len(directions) else super().unsupported(marked)


@dataclass(frozen=True, eq=False)
class Leverages:
    """The effects' part takes a factorisation of D'WD, so the design must be small."""

    whitened: PanelColumns
    predictor: Predictor  # Of D, as the terms of an ordinary model.
    inverse: Covariance

    @staticmethod
    def are_within_reach(estimate: AbsorbedEstimate) -> bool:
        largest, *others = estimate.groupings.sizes
        return sum(others) <= MAX_FACTORISED and largest * sum(others) <= MAX_BY_LEVEL

    @classmethod
    def of(
        cls, model: Model, data: Data, estimate: AbsorbedEstimate, whitened: PanelColumns
    ) -> Leverages:
        terms = code_terms([(p,) for p in estimate.groupings.places], model.variables, False)
        design = Design(Layout(model.variables, terms, coded=True))
        slopes = estimate.predictor.design
        gram = data.gram(design, lambda block: _weight(estimate, Block(slopes, block.rows)))
        return cls(
            whitened, Predictor(design), Covariance.inverse_of(Cholesky(gram, None, DEPENDENT))
        )

    @classmethod
    def if_needed(
        cls, model: Model, data: Data, estimate: AbsorbedEstimate, whitened: PanelColumns
    ) -> Leverages | None:
        if (cov := model.options.cov) not in ("HC2", "HC3"):
            return None
        if not cls.are_within_reach(estimate):
            raise GlmError(f"cov={cov!r} needs leverages. {_REACH} Use cov='HC1', or cluster=.")
        return cls.of(model, data, estimate, whitened)

    def variances(self, block: Block) -> Array:
        """Of each row's linear predictor, under the inverse information."""
        of_effects = each_block(
            block.rows.part(0, block.size),
            self.predictor.design,
            partial(self.inverse.of_rows, self.predictor),
            self.inverse.factor.shape[1],
        )
        return np.asarray(
            np.concatenate(list(of_effects)) + (self.whitened.of(block) ** 2).sum(axis=0)
        )


def leverage(result: Result) -> Callable[[Block, Array], Array]:
    if (leverages := _leverages(result)) is None:
        warn(InferenceWarning(f"The measures of influence are NaN. {_REACH}"))
        return lambda block, eta: np.full(block.size, np.nan)
    estimate = absorbed(result)
    return lambda block, eta: _row_terms(estimate, block)[1] * leverages.variances(block)


@remembered
def _leverages(result: Result) -> Leverages | None:
    if not Leverages.are_within_reach(absorbed(result)):
        return None
    found, data = at_estimate(result, "Leverage"), result.model_frame("Leverage").data
    whitened = whitening(found.columns, found.information)
    return Leverages.of(result.model, data, absorbed(result), whitened)
