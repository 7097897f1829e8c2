"""The sets' scores, for errors clustered by something that holds whole sets."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.covariance import support
from pdlogit.covariance.scores import Meat, Scores, Totals
from pdlogit.estimators.conditional.likelihood import ConditionalLikelihood
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data
from pdlogit.matrix.rows import Rows
from pdlogit.runtime.parts import add


@dataclass(frozen=True, eq=False)
class SetScores(Scores):
    """The model's rows end in a column with the code of their set."""

    likelihood: ConditionalLikelihood
    codes: Array  # Of the fitted rows.

    @cached_property
    def _by_set(self) -> Array:
        whitened = np.zeros((self.codes.max() + 1, self.inverse.factor.shape[1]))
        for part in self.likelihood.parts:
            whitened[self.codes[part.stack.rows[0]]] = (
                part.scores(self.estimate.coef).T @ self.inverse.factor
            )
        return whitened

    def totals(self, rows: Rows, groups: Array, count: int) -> Totals:
        sets, first = np.unique(rows.used(rows.columns[-1]), return_index=True)
        entries = np.ones(len(sets)), (groups[first], sets)
        return Totals(sparse.csr_array(entries, (count, len(self._by_set))) @ self._by_set)

    def meat(self, data: Data, power: float) -> Meat:
        """The sets are the units that are independent."""
        return Totals(self._by_set).meat()

    def unsupported(self, marked: Data) -> Covariance | None:
        factor, coef = self.inverse.factor, self.estimate.coef

        def moment(marks: Array) -> Array:
            parts = self.likelihood.parts
            found = (part.moments(coef, True, marks[part.stack.rows[0]]) for part in parts)
            return np.asarray(factor.T @ reduce(add, (f.information for f in found)) @ factor)

        if not factor.size:
            return None
        marks, squares = marked.parts.whole("").columns[-2:]
        within = support.within_one_unit(*map(moment, (np.ones(len(marks)), marks, squares)))
        return Covariance(factor @ within) if within.size else None
