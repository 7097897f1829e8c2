"""Separation within sets: a direction that ranks no non-event above an event of its set.

That is separation in an ordinary logit on the differences of such pairs. A large set has too many
pairs, so only those with an anchor row are used, and anchors are added until none is wronged.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.estimators.conditional.sets import extreme
from pdlogit.families.binomial import Binomial
from pdlogit.families.links import LINKS
from pdlogit.formula.expression import Expression
from pdlogit.formula.terms import Term, Variable
from pdlogit.matrix.basis import find_basis
from pdlogit.matrix.data import Data
from pdlogit.matrix.layout import Layout
from pdlogit.matrix.rows import Rows
from pdlogit.optimize.maximise import maximise
from pdlogit.optimize.problem import Likelihood, Problem
from pdlogit.results.estimate import Estimate

_ALL_PAIRS = 30  # Every row of a set up to this size is an anchor.
_ROUNDS = 50


class Separated(NamedTuple):
    direction: Array
    probe: Array  # A random mix of all that the tied rows leave free.
    infinities: Array  # For each coefficient: 0 if it is finite, else inf, -inf or NaN.
    is_tied: Array  # The rows whose outcome the limit leaves open.


def plain_layout(width: int) -> Layout:
    """For columns that are already a matrix."""
    return Layout([Variable(Expression.of_column("x"), width=width)], [Term((0,), (False,))], False)


def find_separation(x: Array, y: Array, codes: Array, hint: Array) -> Separated | None:
    """`x` is p by rows, of full rank within the sets, all of which have both outcomes."""
    is_anchor = (np.bincount(codes)[codes] <= _ALL_PAIRS) | _is_extreme(hint @ x, y, codes)
    for _ in range(_ROUNDS):
        estimate = _fit_to_pairs(x, *_pairs(y, codes, is_anchor))
        if (limit := estimate.likelihood.limit) is None:
            return None
        direction, probe = map(estimate.predictor.to_user, (limit.direction, limit.probe))
        drift = direction @ x
        lowest, highest = _borders(drift, y, codes)
        anchored = _borders(drift[is_anchor], y[is_anchor], codes[is_anchor])
        if np.allclose([lowest, highest], anchored, 0, limit.tolerance):
            is_tied = np.where(y, drift - highest[codes], lowest[codes] - drift) < 0.5
            infinities = np.where(np.isfinite(estimate.reported), 0, estimate.reported)
            return Separated(direction, probe, infinities, is_tied)
        is_anchor |= _is_extreme(drift, y, codes)
    raise ConvergenceError("The search for separation did not end. Simplify the model.")


def _borders(eta: Array, y: Array, codes: Array) -> tuple[Array, Array]:
    """For each set, the lowest event and the highest non-event."""
    lowest = extreme(np.minimum, eta[y], codes[y], np.inf)
    highest = extreme(np.maximum, eta[~y], codes[~y], -np.inf)
    return lowest, highest


def _is_extreme(eta: Array, y: Array, codes: Array) -> Array:
    """One row on each of those borders."""
    lowest, highest = _borders(eta, y, codes)
    found = np.flatnonzero(eta == np.where(y, lowest[codes], highest[codes]))
    first = np.unique(2 * codes[found] + y[found], return_index=True)[1]
    return np.bincount(found[first], minlength=len(y)) > 0


def _pairs(y: Array, codes: Array, is_anchor: Array) -> tuple[Array, Array]:
    """The events and the non-events of the pairs."""

    def by_set(chosen: Array) -> sparse.csr_array:
        rows = np.flatnonzero(chosen)
        return sparse.csr_array(
            (np.ones(len(rows)), (rows, codes[rows])), (len(y), codes.max() + 1)
        )

    pairs = (by_set(y & is_anchor) @ by_set(~y).T + by_set(y) @ by_set(~y & is_anchor).T).tocoo()
    return pairs.row, pairs.col


def _fit_to_pairs(x: Array, events: Array, others: Array) -> Estimate:
    y = np.arange(len(events)) % 2  # Every other pair is turned round, so that both outcomes occur.
    rows = Rows([(x[:, events] - x[:, others]) * (2 * y - 1)], len(y), y)
    data = Data.of(rows)
    likelihood = Likelihood(find_basis(plain_layout(len(x)), data), Binomial(LINKS["logit"]))
    return Estimate.of(maximise(Problem(likelihood, data)))
