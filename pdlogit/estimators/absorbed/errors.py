"""The uncertainty of the slopes, which is that of the model with the factors as terms.

By Frisch, Waugh and Lovell, a row's influence on the slopes is its score times its columns within
the levels. Only a leverage needs more of the effects than that.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from pdlogit.arrays import Array
from pdlogit.covariance.kinds import uncertainty_of
from pdlogit.covariance.scores import Meat, Totals, WhitenedRows, WhitenedScores
from pdlogit.estimators.absorbed.estimate import AbsorbedEstimate
from pdlogit.estimators.absorbed.groupings import sums_by
from pdlogit.estimators.absorbed.leverages import Leverages
from pdlogit.estimators.absorbed.maximise import PanelMaximum
from pdlogit.estimators.absorbed.one_unit import OneUnit
from pdlogit.estimators.absorbed.panel import PanelColumns
from pdlogit.estimators.absorbed.whitened import (
    row_terms,
    total_information,
    whitening,
)
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.results.uncertainty import Uncertainty
from pdlogit.runtime.threads import parallel_map

_SAMPLED_ROWS = 30_000  # Enough that most columns vary within some levels of several units.


def uncertainty(
    model: Model, frame: ModelFrame, maximum: PanelMaximum, estimate: AbsorbedEstimate
) -> Uncertainty:
    whitened = whitening(maximum.problem.loss.columns, maximum.information())
    inverse = Covariance(whitened.mix.T)
    leverages = Leverages.if_needed(model, frame.data, estimate, whitened)
    scores = WithinScores(estimate, inverse, whitened, leverages)
    return uncertainty_of(model, estimate, frame, inverse, scores)


@dataclass(frozen=True, eq=False)
class WithinScores(WhitenedScores):
    estimate: AbsorbedEstimate
    whitened: PanelColumns
    leverages: Leverages | None  # Where the covariance needs them.

    def of_block(self, block: Block) -> WhitenedRows:
        return WhitenedRows(self.whitened.of(block), *row_terms(self.estimate, block))

    def leverage(self, block: Block, rows: WhitenedRows) -> Array:
        assert self.leverages is not None
        return self.leverages.of_rows(block, rows.information)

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
        estimate, weight = self.estimate, partial(total_information, self.estimate)
        return OneUnit.of(estimate.limits.shape, estimate.likelihood, marked, weight)

    def unsupported(self, marked: Data) -> Covariance | None:
        if marked.size > 4 * _SAMPLED_ROWS:  # What a sample supports, all the rows do.
            sampled = self.one_unit(marked.sample(_SAMPLED_ROWS / marked.size))
            if sampled.is_full_rank and not len(sampled.directions):
                return None
        directions = self.one_unit(marked).directions
        # If every factor is nested in the units, the columns within the levels show the rest.
        return Covariance(directions.mix.T) if len(directions) else super().unsupported(marked)
