"""Leverages, as in the model with the factors as terms.

For a row with information w, indicators d of its levels, and whitened columns x within them,

    h = w (d'(D'WD)^-1 d + x'x).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError, InferenceWarning, warn
from pdlogit.estimators.absorbed.estimate import AbsorbedEstimate, absorbed
from pdlogit.estimators.absorbed.panel import PanelColumns
from pdlogit.estimators.absorbed.redundancy import DEPENDENT, MAX_FACTORISED
from pdlogit.estimators.absorbed.whitened import (
    at_estimate,
    row_terms,
    total_information,
    whitening,
)
from pdlogit.formula.terms import code_terms
from pdlogit.matrix.arrow import Cholesky
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data, each_block
from pdlogit.matrix.design import Design
from pdlogit.matrix.layout import Layout
from pdlogit.matrix.predictors import Predictor
from pdlogit.model.model import Model
from pdlogit.results.result import Result, remembered

#: Numbers in a matrix with a row for each level. It is then 400 MB, and a fit holds several.
MAX_BY_LEVEL = 50_000_000
_REACH = (
    f"Leverages are found for up to {MAX_FACTORISED:,} absorbed levels besides those of the "
    f"largest factor, and {MAX_BY_LEVEL:,} for the product of the two."
)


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
        gram = data.gram(
            design, lambda block: total_information(estimate, Block(slopes, block.rows))
        )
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

    def of_rows(self, block: Block, information: Array) -> Array:
        """h, given each row's w."""
        of_effects = each_block(
            block.rows.part(0, block.size),
            self.predictor.design,
            partial(self.inverse.of_rows, self.predictor),
            self.inverse.factor.shape[1],
        )
        variances = np.concatenate(list(of_effects)) + (self.whitened.of(block) ** 2).sum(axis=0)
        return np.asarray(information * variances)


def leverage(result: Result) -> Callable[[Block, Array], Array]:
    if (leverages := _leverages(result)) is None:
        warn(InferenceWarning(f"The measures of influence are NaN. {_REACH}"))
        return lambda block, eta: np.full(block.size, np.nan)
    estimate = absorbed(result)
    return lambda block, eta: leverages.of_rows(block, row_terms(estimate, block).information)


@remembered
def _leverages(result: Result) -> Leverages | None:
    if not Leverages.are_within_reach(absorbed(result)):
        return None
    found, data = at_estimate(result, "Leverage"), result.model_frame("Leverage").data
    whitened = whitening(found.columns, found.information)
    return Leverages.of(result.model, data, absorbed(result), whitened)
