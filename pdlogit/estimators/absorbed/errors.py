"""The uncertainty of the slopes, which is that of the model with the factors as terms.

By Frisch, Waugh and Lovell, a row's influence on the slopes is its score times its columns within
the levels. Only a leverage needs more of the effects than that.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pdlogit.arrays import Array
from pdlogit.covariance.kinds import uncertainty_of
from pdlogit.covariance.scores import WhitenedRows, WhitenedScores
from pdlogit.errors import GlmError, InferenceWarning, warn
from pdlogit.estimators.absorbed.estimate import AbsorbedEstimate, absorbed
from pdlogit.estimators.absorbed.information import EXACT, Information
from pdlogit.estimators.absorbed.maximise import Maximum
from pdlogit.estimators.absorbed.panel import Columns, Panel, Working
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
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.results.result import Result
from pdlogit.results.uncertainty import Uncertainty

#: Numbers in a matrix with a row for each level. It is then 400 MB, and a fit holds several.
MAX_BY_LEVEL = 50_000_000
_REACH = (
    f"Leverages are found for up to {MAX_FACTORISED:,} absorbed levels besides those of the "
    f"largest factor, and {MAX_BY_LEVEL:,} for the product of the two."
)


def uncertainty(
    model: Model, frame: ModelFrame, maximum: Maximum, estimate: AbsorbedEstimate
) -> Uncertainty:
    whitened = _whitened(maximum.problem.loss.columns, maximum.information())
    inverse, variances = Covariance(whitened.mix.T), None
    if model.options.cov in ("HC2", "HC3"):
        variances = EffectVariances.of(model, estimate, frame.data)
    scores = WithinScores(estimate, inverse, whitened, variances)
    return uncertainty_of(model, estimate, frame, inverse, scores)


def _whitened(columns: Columns, information: Information) -> Columns:
    """The columns within the levels, mixed so that their information is the identity."""
    within = information.within(EXACT)
    root = within.cholesky.inverse_factor()
    return columns.mixed(root.T, within.effects @ root)


def at_estimate(result: Result, purpose: str) -> Regression:
    """The information of a fit, found again from its rows."""
    estimate = absorbed(result)

    def working(block: Block) -> Working:
        return Working(np.zeros(block.size), _total_information(estimate, block))

    return regression(Panel.of(estimate.limits.shape, result.model_frame(purpose).data), working)


def leverage(result: Result) -> Callable[[Block, Array], Array]:
    estimate, data = absorbed(result), result.model_frame("Leverage").data
    if not EffectVariances.is_within_reach(estimate):
        if result.frame is not None:
            warn(InferenceWarning(f"The measures of influence are NaN. {_REACH}"))
        return lambda block, eta: np.full(block.size, np.nan)
    found = at_estimate(result, "Leverage")
    whitened = _whitened(found.columns, found.information)
    variances = EffectVariances.of(result.model, estimate, data)
    scores = WithinScores(estimate, result.uncertainty.inverse, whitened, variances)
    return lambda block, eta: scores.leverage(block, scores.of_block(block))


def _total_information(estimate: AbsorbedEstimate, block: Block) -> Array:
    information = row_terms(estimate, block)[1]
    return information if block.rows.count is None else information * block.rows.count


def row_terms(estimate: AbsorbedEstimate, block: Block) -> tuple[Array, Array]:
    """Each fitted row's score and information, with its prior weight. At a limit both are zero."""
    family, eta = estimate.family, estimate.fitted_eta(block)
    weight = 1.0 if block.rows.weight is None else block.rows.weight
    if estimate.effects.n_separated:
        weight, eta = weight * np.isfinite(eta), family.finite(eta)
    _, score, information = family.evaluate(block.y, eta, family.is_canonical)
    information = information if family.is_canonical else family.information(block.y, eta)
    return score * weight, information * weight


@dataclass(frozen=True, eq=False)
class WithinScores(WhitenedScores):
    estimate: AbsorbedEstimate
    whitened: Columns
    variances: EffectVariances | None = None  # Where leverages are wanted.

    def of_block(self, block: Block) -> WhitenedRows:
        return WhitenedRows(self.whitened.of(block), *row_terms(self.estimate, block))

    def leverage(self, block: Block, rows: WhitenedRows) -> Array:
        assert self.variances is not None
        return super().leverage(block, rows) + rows.information * self.variances.of_rows(block)


@dataclass(frozen=True, eq=False)
class EffectVariances:
    """d'(D'WD)^-1 d, for each row d of D. It takes a factorisation, so the design must be small."""

    predictor: Predictor
    inverse: Covariance

    @staticmethod
    def is_within_reach(estimate: AbsorbedEstimate) -> bool:
        largest, *others = estimate.groupings.sizes
        return sum(others) <= MAX_FACTORISED and largest * sum(others) <= MAX_BY_LEVEL

    @classmethod
    def of(cls, model: Model, estimate: AbsorbedEstimate, data: Data) -> EffectVariances:
        if not cls.is_within_reach(estimate):
            raise GlmError(
                f"cov={model.options.cov!r} needs leverages. {_REACH} Use cov='HC1', or cluster=."
            )
        terms = code_terms([(p,) for p in estimate.groupings.places], model.variables, False)
        design = Design(Layout(model.variables, terms, coded=True))

        def weight(block: Block) -> Array:
            return _total_information(estimate, Block(estimate.predictor.design, block.rows))

        cholesky = Cholesky(data.gram(design, weight), None, DEPENDENT)
        return cls(Predictor(design), Covariance.inverse_of(cholesky))

    def of_rows(self, block: Block) -> Array:
        parts = each_block(
            block.rows.part(0, block.size),
            self.predictor.design,
            lambda part: self.inverse.of_rows(self.predictor, part),
            self.inverse.factor.shape[1],
        )
        return np.concatenate(list(parts))
