"""The cone of directions along which no row's margin shrinks, within a given subspace.

A few telling rows stand for all. Each pass over the data adds those that the present answer
wrongs, so the search is exact although it never holds the rows.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.matrix.basis import noise
from pdlogit.matrix.block import Block
from pdlogit.optimize.margin import Widest
from pdlogit.optimize.problem import Likelihood, Problem

_PASSES = 500


def margins_in_play(likelihood: Likelihood, block: Block, settled: Array | None) -> Array:
    """The margins that the rows have, but for those that the direction `settled` opens."""
    family = likelihood.family
    in_play = family.has_margin(block.y)
    if settled is not None:
        in_play &= family.margins(block.y, likelihood.predictor.eta(block, settled)) < 0.5
    return in_play


class Cone:
    def __init__(self, problem: Problem, space: Array, settled: Array | None) -> None:
        """The rows of `space` span the directions to search."""
        self.problem, self.settled = problem, settled
        self.tied = problem.likelihood.basis.resolution
        #: Shrinks to the span of the cone: the directions that leave every tied margin at 0.
        self.span = np.linalg.qr((space * problem.scale).T)[0].T / problem.scale
        self.span *= space.any(axis=0)  # Exact zeros stay so.
        self.rows = np.empty((0, len(space)))
        self.widest = Widest.empty(len(space), self.tied)
        self.metric = np.eye(len(space))  # Maps the coordinates of `widest` to those of `span`.

    @property
    def direction(self) -> Array:
        return np.asarray(self.widest.direction @ self.metric @ self.span)

    def search(self, hint: Array) -> None:
        """Find a direction that opens every margin that can be opened."""
        if not len(self.span):
            return
        scale = self.problem.scale
        hint = (self.span * scale) @ (hint * scale)
        self._add_wronged(hint[None], below=np.inf)
        self._settle()

    def widen(self) -> None:
        """Take the direction of widest margin for the size of its linear predictors.

        That choice depends on neither units nor reference levels.
        """
        if len(self.span) < 2:
            return
        likelihood, settled = self.problem.likelihood, self.settled
        gram = self.problem.gram(
            lambda b: b.weighted(
                likelihood.family.ties(b.y, margins_in_play(likelihood, b, settled))
            )
        )
        sizes, axes = np.linalg.eigh(self.span @ gram.matvec(self.span.T))
        self.metric = (axes / np.sqrt(np.maximum(sizes / sizes.max(), 1e-8))).T
        self.widest = Widest.empty(len(self.span), self.tied)
        self._settle()

    def _settle(self) -> None:
        for _ in range(_PASSES):
            self.widest = self.widest.meeting(self.rows @ self.metric.T)
            if (conflict := self.widest.conflict) is not None:
                self._tie(np.linalg.solve(self.metric, conflict.T))
                if not len(self.span):
                    return
            elif not self._add_wronged((self.widest.direction @ self.metric)[None], below=0.999):
                return
        raise ConvergenceError("The search for separation did not end. Simplify the model.")

    def _tie(self, tied: Array) -> None:
        free = np.linalg.qr(tied, "complete")[0][:, max(tied.shape[1], 1) :]
        rows = self.rows @ free
        left = np.linalg.norm(rows, axis=1) > self.tied * (1 + np.linalg.norm(self.rows, axis=1))
        self.span, self.rows = free.T @ self.span, rows[left]
        self.widest, self.metric = Widest.empty(len(self.span), self.tied), np.eye(len(self.span))

    def _add_wronged(self, directions: Array, below: float) -> bool:
        """One pass, for the margins that some direction leaves lowest. True if there were any."""
        likelihood, settled, span = self.problem.likelihood, self.settled, self.span
        family, predictor, tied = likelihood.family, likelihood.predictor, self.tied
        most = max(200, 20 * len(span))
        probe = noise(len(span))
        lengths = np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-300)
        trials = np.vstack([probe / np.linalg.norm(probe), directions]) @ span

        def lowest(heights: Array, marks: Array) -> Array:
            near = np.arange(len(heights))
            if len(near) > 8 * most:
                near = np.argpartition(heights, 8 * most)[: 8 * most]
            near = near[np.unique(marks[near], return_index=True)[1]]  # Twins teach nothing.
            return near[np.argsort(heights[near])[:most]]

        def wronged(block: Block) -> tuple[Array, Array, Array]:
            margins = family.margins(block.y, predictor.eta(block, trials))
            heights = margins[1] if len(margins) == 2 else margins[1:].min(axis=0)
            at = np.flatnonzero((heights < below) & margins_in_play(likelihood, block, settled))
            found = margins.reshape(len(margins), -1).take(at, axis=1)
            moves = (abs(found[0]) > tied) | (abs(found[1:]) > tied * lengths).any(axis=0)
            at, marks = at[moves], found[0, moves]
            chosen = lowest(heights.take(at), marks)
            kind, row = np.divmod(at[chosen], max(block.size, 1))
            few = Block(block.design, block.rows.take(row))
            rows = family.margins(few.y, predictor.eta(few, span))[:, kind, np.arange(len(row))].T
            return heights.take(at[chosen]), marks[chosen], rows

        def combine(left: Any, right: Any) -> Any:
            heights, marks, rows = map(np.concatenate, zip(left, right))
            chosen = lowest(heights, marks)
            return heights[chosen], marks[chosen], rows[chosen]

        rows = self.problem.total(wronged, len(trials) * predictor.width, combine)[2]
        self.rows = np.vstack([self.rows, rows])
        return bool(len(rows))

    def signs(self, forms: Array) -> Array:
        """The sign that each linear form has all over the cone, or NaN if it has both.

        `forms` are rows in the coordinates of `span`.
        """
        if len(self.span) == 1:  # The cone is a ray.
            return np.sign(forms @ self.widest.direction)
        forms = forms / np.linalg.norm(forms, axis=1, keepdims=True)
        _, first, same = np.unique(
            forms.round(9) + 0.0, axis=0, return_index=True, return_inverse=True
        )
        forms, inside = forms[first], self.widest.direction @ self.metric
        signs = np.sign(forms @ inside)
        signs[abs(forms @ inside) <= self.tied * np.linalg.norm(inside)] = np.nan
        doubted = np.flatnonzero(~np.isnan(signs))
        if len(doubted):  # A form that is itself a margin, as a pure level's is, needs no search.
            alike = (signs[doubted, None] * forms[doubted]) @ self.rows.T
            doubted = doubted[(alike < (1 - 1e-14) * np.linalg.norm(self.rows, axis=1)).all(axis=1)]
        for _ in range(_PASSES):
            opposites = -signs[doubted, None] * forms[doubted]
            refuted, witnesses, rows = np.zeros(len(doubted), bool), [], self.rows @ self.metric.T
            for i, opposite in enumerate(opposites):
                if not refuted[i]:
                    trial = self.widest.meeting((self.metric @ opposite)[None])
                    trial = trial.meeting(np.vstack([rows, self.metric @ opposite]))
                    if trial.conflict is None:
                        witnesses.append(trial.direction @ self.metric)
                        refuted |= opposites @ witnesses[-1] > 0.5
            doubted = doubted[refuted]
            if not witnesses or not self._add_wronged(np.array(witnesses), below=0.01):
                break
        signs[doubted] = np.nan
        return np.asarray(signs[same.ravel()])
