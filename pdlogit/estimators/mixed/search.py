"""The maximum of the marginal likelihood: a start, Newton's method, and the edges of the space."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.estimators.mixed.integral import MODE_TOLERANCE
from pdlogit.estimators.mixed.marginal import FLAT, Marginal, Modes, Spectrum
from pdlogit.estimators.mixed.scaling import whitening
from pdlogit.optimize.newton import Iteration, Run, newton

#: The numbers of nodes that are tried in turn. Past the last, the weights underflow.
LADDER = (7, 9, 13, 17, 23, 31, 45, 65, 95, 141, 201, 301)
_SETTLED = 1e-4  # More nodes then move no estimate by this share of its standard error,
_SETTLED_LOSS = 1e-5  # nor the log-likelihood by this, and a billionth of itself.
_WORTH_TELLING = 100  # Times those, a change that is left at the last number of nodes.

_TOLERANCE = 1e-6  # The standard errors come from before the last step, so are about this exact.
#: Only so near does a ridge show as flat, and a fit with a variance of zero have the same errors
#: as the model without it.
_CLOSE = 1e-7
_ROUGH = 3e-2  # Near enough to judge the scale of a variance, or the number of nodes.
_SAFE_STEP = 0.1  # So short a step needs no line search.
_ZERO = 1e-6  # Newton's method leaves far less than this of a standard deviation that is zero.
_ROUNDS = 8  # Of starting afresh. Hard fits take three.


@dataclass(eq=False)
class Search:
    marginal: Marginal
    vector: Array

    def __post_init__(self) -> None:
        self.axes = np.eye(self.marginal.structure.width)  # The chunks hold axes @ z, not z.
        self.history: list[Iteration] = []
        self.is_settled = True  # Whether more nodes would change nothing.

    @classmethod
    def started(cls, marginal: Marginal, spread: float) -> Search:
        """`spread` is a first guess for all the effects of a grouping together."""
        structure = marginal.structure
        search = cls(marginal, marginal.modes.vector)
        if not structure.is_one_intercept:
            search._turn(whitening(structure, marginal.chunks))
        widths = [c.stop - c.start for c in structure.groupings.values()]
        search._set_root(np.diag(spread / np.repeat(widths, widths) ** 0.5))
        search._rescale()
        return search

    @property
    def root(self) -> Array:
        return self.marginal.structure.triangle(self.vector[self.marginal.entries])

    def _set_root(self, root: Array) -> None:
        self.vector = self.vector.copy()
        self.vector[self.marginal.entries] = root[self.marginal.structure.entries]

    def _turn(self, axes: Array) -> None:
        self.marginal.chunks = [replace(c, z=axes @ c.z) for c in self.marginal.chunks]
        self.axes = axes @ self.axes

    def _columns_of_effects(self) -> list[Array]:
        starts = self.marginal.structure.starts
        return [starts.searchsorted(chunk.effects, "right") - 1 for chunk in self.marginal.chunks]

    def _rescale(self) -> None:
        """One step of MacKay's iteration, which finds the scale of a variance from far away.

        The slope of the loss in log sigma is a count of effective parameters less the sum of u^2.
        At the minimum their ratio is 1.
        """
        marginal, structure, spreads = self.marginal, self.marginal.structure, self.root.diagonal()
        marginal.mode_tolerance = _ROUGH
        gradient = structure.triangle(marginal.total(self.vector).gradient[marginal.entries])
        marginal.mode_tolerance = MODE_TOLERANCE
        columns, modes = self._columns_of_effects(), marginal.modes.values
        squares = np.add.reduce([np.bincount(c, u * u) for c, u in zip(columns, modes)])
        effective = np.maximum(squares + spreads * gradient.diagonal(), 0.2 * squares)
        ratios = np.fmax(np.sqrt(squares / effective), 0.05)
        self._set_root(np.diag(spreads * ratios))
        marginal.modes = Modes(self.vector, [u / ratios[c] for c, u in zip(columns, modes)], [])

    def _newton(self, tolerance: float, patience: int, first: Spectrum | None) -> Run[Spectrum]:
        try:
            run = newton(
                self.marginal, [self.vector], first, tolerance=tolerance, patience=patience
            )
        except ConvergenceError:
            raise _no_maximum() from None
        self.vector, self.history = run.coef, self.history + run.history
        return run

    def maximise(
        self, tolerance: float = _TOLERANCE, first: Spectrum | None = None
    ) -> Run[Spectrum]:
        """A `first` curvature serves for as long as it is good enough."""
        is_principal = False
        for attempt in range(_ROUNDS):
            run = self._newton(tolerance, 6 + 6 * attempt, None if attempt else first)
            if not run.converged or (self._is_tilted() and not is_principal):
                self._to_principal_axes()
                is_principal = True
                continue
            if tolerance == _ROUGH:
                return run
            scale = max(abs(run.curvature.hessian.diagonal()[self.marginal.entries]).max(), 1)
            is_flat = abs(run.curvature.values[0]) < 10 * tolerance * scale
            if is_flat or (abs(run.step).max() > _CLOSE and not self.free().all()):
                run = self._newton(_CLOSE, 2, None)
            if run.curvature.values[0] > -FLAT * scale:
                return run
            # A saddle, as zero is if a variance should grow.
            self.vector, is_principal = self.vector + 0.1 * run.curvature.vectors[:, 0], False
        raise _no_maximum()

    def _is_tilted(self) -> bool:
        """Whether a pivot of the root is nearly zero, which leaves those after it undetermined."""
        blocks = (self.root[b, b] for b in self.marginal.structure.blocks if b.stop > b.start + 1)
        return any(abs(b.diagonal()[:-1]).min() < 0.02 * abs(b).max() > _ZERO / 50 for b in blocks)

    def _to_principal_axes(self) -> None:
        """Make the root diagonal, with the largest entry first. Any zeros are then the last."""
        root, axes = self.root, np.eye(self.marginal.structure.width)
        modes = [u.copy() for u in self.marginal.modes.near(self.vector)]
        for block in self.marginal.structure.blocks:
            if block.stop > block.start + 1:
                directions, spreads, turn = np.linalg.svd(root[block, block])
                root[block, block], axes[block, block] = np.diag(spreads), directions.T
                for u, columns in zip(modes, self._columns_of_effects()):
                    own = (block.start <= columns) & (columns < block.stop)
                    u[own] = (turn @ u[own].reshape(len(turn), -1)).ravel()
        self._turn(axes)
        self._set_root(root)
        self.marginal.modes = Modes(self.vector, modes, [])

    def with_enough_nodes(self) -> Run[Spectrum]:
        """Choose the nodes near the maximum, and again if finding it moves the variance."""
        run = self.maximise(_ROUGH)
        for _ in range(_ROUNDS):
            before, spread = self.marginal.points, abs(self.root[0, 0])
            points, gradient = self._enough_nodes(run.curvature)
            self.marginal.use(max(before, points))
            if points <= before:
                break
            if abs(step := run.curvature.solve(gradient)).max() < _SAFE_STEP:
                self.vector = self.vector - step
            run = self.maximise(first=run.curvature)
            if self.is_settled and abs(self.root[0, 0]) < 1.02 * spread:
                break
        return run

    def _enough_nodes(self, curvature: Spectrum) -> tuple[int, Array]:
        """The number after which more change nothing, and the best gradient that was seen."""
        marginal = self.marginal
        ladder = [points for points in LADDER if points >= min(marginal.points, LADDER[-2])]
        marginal.use(ladder[0])
        fewer = marginal.total(self.vector)
        for points, more_points in pairwise(ladder):
            marginal.use(more_points)
            more = marginal.total(self.vector)
            change = more.gradient - fewer.gradient
            unrest = max(
                abs(change @ curvature.solve(change)) ** 0.5 / _SETTLED,
                abs(more.loss - fewer.loss) / (_SETTLED_LOSS + 1e-9 * abs(more.loss)),
            )
            self.is_settled, fewer = unrest < _WORTH_TELLING, more
            if unrest < 1:
                return points, more.gradient
        return LADDER[-1], fewer.gradient

    def free(self) -> Array:
        """Which parameters are not at zero but for rounding."""
        entries, free = self.marginal.entries, np.ones(len(self.vector), bool)
        free[entries] = (abs(self.root).max(axis=0) > _ZERO)[self.marginal.structure.entries[1]]
        free[entries.stop :] = abs(self.vector[entries.stop :]) > _ZERO
        return free

    def snap(self) -> Array:
        """Put the others at zero. Gives those that remain free."""
        self.vector = np.where(free := self.free(), self.vector, 0.0)
        return free


def _no_maximum() -> ConvergenceError:
    return ConvergenceError(
        "The likelihood with these random effects has no maximum that could be reached. A variance "
        "grows without end when the terms predict the outcomes within every group perfectly. "
        "Use fewer terms or fewer random slopes, and look for far outliers in their columns."
    )
