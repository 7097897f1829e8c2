"""A conditional estimate, whose predictions compare the rows of a set."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.estimators.conditional.bernoulli import moments
from pdlogit.estimators.conditional.sets import differences, extreme, stacks
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import each_block
from pdlogit.matrix.rows import Rows
from pdlogit.results.estimate import UNMOVED, Estimate
from pdlogit.results.result import Result

_CERTAIN = 1e3  # Log odds that no finite part outweighs.


class _Parts(NamedTuple):
    """X times each vector that an estimate holds."""

    eta: Array  # Its finite part.
    drift: Array  # Along the direction of any limit.
    unseen: Array  # Along the probe of aliasing.
    free: Array  # Along that of the limit.


@dataclass(frozen=True, eq=False)
class ConditionalEstimate(Estimate):
    sets: int = 0
    uninformative_sets: int = 0  # Those with a single outcome,
    uninformative_rows: int = 0  # and their rows.

    def in_context(self, rows: Rows) -> Rows:
        """Adds a number of events for each row's set, and its chance of being one of them.

        The rows' last column says their sets. Rows without a response are given one event in each
        set, and rows with one as many as their set had. A set with a single outcome counts none.
        """
        codes, parts = rows.used(rows.columns[-1]).astype(np.intp), self._parts(rows)
        if rows.y is None:
            return rows.with_columns([np.ones(len(codes)), self._given_one_event(parts, codes)])
        y = rows.used(rows.y) > 0
        events = np.bincount(codes, y)
        events[events == np.bincount(codes)] = 0
        return rows.with_columns([events[codes], self._given_the_count(parts, codes, y)])

    def _parts(self, rows: Rows) -> _Parts:
        limit, nothing = self.likelihood.limit, np.zeros(len(self.coef))
        unseen = nothing if self.alias_probe is None else self.alias_probe
        coef = np.array(
            [self.coef, nothing, unseen, nothing]
            if limit is None
            else [self.coef, limit.direction, unseen, limit.probe]
        )
        parts = np.hstack(
            list(each_block(rows, self.predictor.design, lambda b: b.matvec(coef), 4))
        )
        parts[0] += 0 if rows.offset is None else rows.used(rows.offset)
        return _Parts(*parts)

    def _given_one_event(self, parts: _Parts, codes: Array) -> Array:
        eta, drift, unseen, free = parts
        leads = _near(drift, extreme(np.maximum, drift, codes, -np.inf)[codes])
        eta = np.where(leads, eta, -np.inf)
        odds = np.exp(eta - extreme(np.maximum, eta, codes, -np.inf)[codes])
        chances = odds / np.bincount(codes, odds)[codes]
        if self.is_determined:
            return np.asarray(chances)
        return np.where(_varies(unseen, codes, True) | _varies(free, codes, leads), np.nan, chances)

    def _given_the_count(self, parts: _Parts, codes: Array, y: Array) -> Array:
        eta, drift, unseen, _ = parts
        chances = y.astype(np.float64)  # The count settles a set with a single outcome.
        for stack in stacks(codes, y, 1):
            # In the limit, the rows that drift past the m-th highest are sure to be events.
            drifts = drift[stack.rows]
            border = np.sort(drifts, axis=0)[-stack.events, np.arange(len(stack.events))]
            far = np.where(_near(drifts, border), 0, np.sign(drifts - border) * _CERTAIN)
            found = moments(differences(eta, stack) + far - far[0], stack.events).chances
            chances[stack.rows] = np.where(far == 0, found.clip(0, 1), far > 0)
        return (
            chances
            if self.is_determined
            else np.where(_varies(unseen, codes, True), np.nan, chances)
        )

    def mean(self, block: Block) -> Array:
        """The chance given one event, which is all that can be scored against the response.

        A set's own count gives its outcomes away: noise would have an AUC of 0.7 or more.
        """
        events, chances = block.rows.columns[-2:]
        if (events > 1).any():
            raise GlmError(
                "A conditional logit predicts which row is a set's one event, and some sets have "
                "several, so it can neither score nor simulate them. Compare such fits with "
                "lr_test() or by the aic in glance(), or look at residuals()."
            )
        return np.where(events == 1, chances, np.nan)

    def eta(self, block: Block) -> Array:
        """The log odds given the count, from which residuals follow as in any logit."""
        return np.asarray(special.logit(block.rows.columns[-1]))

    fitted_eta = eta

    def linear_predictor(self, block: Block) -> Array:
        """X b, which means something only beside that of another row of the set."""
        return self.likelihood.eta(block, self.coef)

    def redrawn(self, rng: np.random.Generator) -> Estimate:
        raise GlmError(
            "A conditional logit does not say how many events a set has, so it cannot simulate "
            "them. Draw from predict() within each set."
        )


def conditional(result: Result) -> ConditionalEstimate:
    assert isinstance(result.estimate, ConditionalEstimate)
    return result.estimate


def _near(drift: Array, other: Array) -> Array:
    return np.asarray(abs(drift - other) <= UNMOVED * (1 + abs(other)))


def _varies(values: Array, codes: Array, among: Array | bool) -> Array:
    """For each row, whether the values differ `among` some rows of its set."""
    high = extreme(np.maximum, np.where(among, values, -np.inf), codes, -np.inf)
    low = extreme(np.minimum, np.where(among, values, np.inf), codes, np.inf)
    return ~_near(low, high)[codes]
