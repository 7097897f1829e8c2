"""Which coefficients have one sign along every direction of separation.

Only those are reported as infinite. The sign is read off one direction inside the cone, and must
then be proved for all the others, from the margins of the rows. This is for the directions that a
large factor brings. Without one, `DenseCone.signs` takes up its own search again.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.matrix.basis import noise
from pdlogit.matrix.block import Block
from pdlogit.optimize.active_set import Widest
from pdlogit.optimize.margins import (
    enough_margins,
    lowest_margins,
    margins_in_play,
    sparse_margins,
)
from pdlogit.optimize.problem import Problem
from pdlogit.optimize.simplex import OutOfWork, Tableau

# Limits on the proofs. Past any of them a sign is left open, and its coefficient is NaN.
MAX_WORK = 1e8  # Numbers changed by pivots, which take about a second.
MAX_CELLS = 4e7  # In a tableau, most of which is never touched.
MAX_DENSE = 300  # Directions that the active set takes on when the simplex method is slow.
_PASSES = 12  # Each adds the margins that the last counter-examples overlooked.

_PURE_AT_ONCE = 250  # Pure levels do not bear on each other, so few need share a tableau.


@dataclass(eq=False)
class Directions:
    """A basis for all directions of separation."""

    basis: Any  # Sparse, directions by coefficients.
    inside: Array  # The mix of them that opens every margin that can be opened.
    is_pure: Array  # Which are moves of pure levels. Those close no margin.
    #: Where to look first for the margins that prove a sign: by block, which of its rows.
    telling: Callable[[Block], Array] | None = None


def proved_positive(problem: Problem, directions: Directions, forms: Any) -> Array:
    """Which forms are never negative in the cone. They are sparse, and forms by directions."""
    prover, proved = _Prover(problem, directions), np.zeros(forms.shape[0], bool)
    on_pure = abs(forms) @ directions.is_pure > 0
    of_pure = np.flatnonzero(on_pure)
    batches = np.split(of_pure, range(_PURE_AT_ONCE, len(of_pure), _PURE_AT_ONCE))
    for batch in filter(len, [np.flatnonzero(~on_pure), *batches]):
        proved[batch] = prover.prove(forms[batch])
    return proved


class _Prover:
    def __init__(self, problem: Problem, directions: Directions) -> None:
        self.problem, self.directions = problem, directions
        self.tied, self.work = problem.likelihood.basis.resolution, MAX_WORK
        self.margins = sparse.csr_array((0, len(directions.inside)))  # Margins by directions.
        # Without the moves of pure levels, the margins that need them are the lowest.
        self._add_lowest((directions.inside * ~directions.is_pure)[None], None, np.inf)

    def prove(self, forms: Any) -> Array:
        """A counter-example stands once no row of the data objects to it."""
        # The moves of other pure levels can open their margins, whatever the rest does.
        unused = self.directions.is_pure & (abs(forms).sum(axis=0) == 0)
        settled = unused @ self.directions.basis if unused.any() else None
        proved = np.zeros(forms.shape[0], bool)
        with suppress(OutOfWork, ConvergenceError):
            for _ in range(_PASSES):
                rays = self._try(forms, self.margins[abs(self.margins) @ unused == 0], proved)
                if not rays or not self._add_lowest(np.array(rays), settled, -10 * self.tied):
                    break
        return proved

    def _try(self, forms: Any, margins: Any, proved: Array) -> list[Array]:
        """Mark the forms that these margins prove. Returns counter-examples to the others."""
        inside, used = self.directions.inside, np.union1d(margins.indices, forms.indices)
        if (margins.shape[0] + len(used)) * len(used) > MAX_CELLS:
            raise OutOfWork
        forms, margins, is_small = forms[:, used], margins[:, used], len(used) <= MAX_DENSE
        try:
            work = self.work / 10 if is_small else self.work
            rays = self._by_simplex(forms, Tableau(margins, inside[used], self.tied, work), proved)
        except OutOfWork:
            if not is_small:
                raise
            rays = self._by_active_set(forms.toarray(), margins.toarray(), proved)
        return [np.bincount(used, ray / np.linalg.norm(ray), len(inside)) for ray in rays]

    def _by_simplex(self, forms: Any, tableau: Tableau, proved: Array) -> list[Array]:
        doubted, rays, sizes, before = ~proved, [], abs(forms), tableau.work
        depths = forms @ tableau.inside / np.sqrt(forms.power(2).sum(axis=1))
        try:
            for form in np.argsort(-depths, kind="stable"):  # The likeliest come first.
                if not doubted[form]:
                    continue
                entries = slice(*forms.indptr[form : form + 2])
                ray = tableau.falling_ray(forms.indices[entries], forms.data[entries])
                proved[form] = ray is None
                if ray is not None:
                    doubted &= forms @ ray >= -self.tied * (sizes @ abs(ray))
                    rays.append(ray)
        finally:
            self.work -= before - tableau.work
        return rays

    def _by_active_set(self, forms: Array, margins: Array, proved: Array) -> list[Array]:
        """It takes far fewer steps once the tableau has filled in, though each is dense."""
        widest, doubted = Widest.empty(margins.shape[1], self.tied).meeting(margins), ~proved
        if widest.conflict is not None:  # Only rounding can do that.
            raise OutOfWork
        opposites = -forms[doubted] / np.linalg.norm(forms[doubted], axis=1, keepdims=True)
        refuted, examples = widest.can_open(opposites, margins)
        proved[doubted] = ~refuted
        return list(examples)

    def _add_lowest(self, mixes: Array, settled: Array | None, below: float) -> bool:
        problem, likelihood, basis = self.problem, self.problem.likelihood, self.directions.basis
        inside, telling, before = self.directions.inside, self.directions.telling, self.margins
        probe = noise(len(inside)) / np.sqrt(len(inside)) @ basis

        def anywhere(block: Block) -> Array:
            return margins_in_play(likelihood, block, settled)

        places = [anywhere] if telling is None else [anywhere, lambda b: anywhere(b) & telling(b)]
        most = enough_margins(len(np.flatnonzero(inside)))
        for in_play in places:
            found = lowest_margins(problem, in_play, probe, mixes @ basis, below, most)
            margins = sparse_margins(found.matrix(likelihood), basis, self.tied, self.tied)
            # What is tied at the interior point is tied everywhere, but for rounding.
            self.margins = sparse.vstack([self.margins, margins[margins @ inside > 0.25]], "csr")
        return bool(self.margins.shape[0] > before.shape[0])
