"""An estimate with absorbed effects. Its coefficients are the slopes alone."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.absorbed.groupings import Groupings
from pdlogit.estimators.absorbed.infinities import infinities
from pdlogit.estimators.absorbed.information import Information
from pdlogit.estimators.absorbed.levels import LevelSystem
from pdlogit.estimators.absorbed.limits import OPENED, Limits, Peeled
from pdlogit.estimators.absorbed.maximise import PanelMaximum
from pdlogit.estimators.absorbed.panel import Panel, PanelColumns, Shape, Working
from pdlogit.estimators.absorbed.redundancy import Redundancy
from pdlogit.matrix.basis import Basis, noise
from pdlogit.matrix.block import Block
from pdlogit.model.model import Model
from pdlogit.optimize.problem import Likelihood, Limit
from pdlogit.results.estimate import UNMOVED, Estimate
from pdlogit.results.result import Result


@dataclass(frozen=True, eq=False)
class AbsorbedEffects:
    values: Array  # The finite part of each level's.
    reported: Array  # Normalised, and infinite or NaN for a level at a limit.
    rank: int  # Of D.
    is_rank_exact: bool  # Otherwise it is an upper bound.
    #: Random changes in the coefficients of [X D]. No fitted row notices the first, and none but
    #: the separated rows notices the second.
    alias_probe: Array
    limit_probe: Array | None
    peeled: Peeled
    directions: tuple[Array, ...]
    n_separated: int


@dataclass(frozen=True, eq=False, kw_only=True)
class AbsorbedEstimate(Estimate):
    groupings: Groupings
    effects: AbsorbedEffects

    @cached_property
    def rank(self) -> int:
        return int(np.count_nonzero(~self.aliased)) + self.effects.rank

    @cached_property
    def limits(self) -> Limits:
        shape = Shape(self.predictor.design, self.groupings)
        return Limits(shape, self.effects.peeled, self.effects.directions)

    @cached_property
    def is_determined(self) -> bool:
        return self.limits.is_empty and not self.effects.alias_probe.any()

    def arbitrary_eta(self, block: Block) -> Array:
        effects = self.groupings.matvec(block.rows, noise(self.groupings.size))
        return np.asarray(super().arbitrary_eta(block) + effects)

    def _finite_eta(self, block: Block) -> Array:
        eta = self.groupings.matvec(block.rows, self.effects.values)
        eta += block.matvec(self.coef)
        return eta if block.rows.offset is None else np.add(eta, block.rows.offset, eta)

    def fitted_eta(self, block: Block) -> Array:
        return self.limits.imposed(block, self._finite_eta(block))

    def eta(self, block: Block) -> Array:
        eta = self._unless_moved(block, self._finite_eta(block), self.effects.limit_probe)
        return self._unless_moved(block, self.limits.imposed(block, eta), self.effects.alias_probe)

    def _unless_moved(self, block: Block, eta: Array, probe: Array | None) -> Array:
        if probe is not None and probe.any():
            eta[abs(self.limits.shape.matvec(block, probe)) > UNMOVED] = np.nan
        return eta


def estimate_of(model: Model, maximum: PanelMaximum) -> AbsorbedEstimate:
    """As in the model with the factors as terms, the rank counts what separated rows determine."""
    panel, limits, run = maximum.problem.panel, maximum.limits, maximum.run
    shape, size = panel.shape, panel.shape.design.size
    kept, whole = maximum.problem.first, maximum.of_all_rows  # The first has no separated row.
    # Connected sets depend on no weights. A null vector is exact only under even ones.
    is_even = maximum.family.is_quadratic and model.options.weights is None
    is_at_hand = is_even or len(shape.groupings.sizes) <= 2
    of_kept = Redundancy.of(kept.information.system if is_at_hand else _counts(panel, limits))
    of_whole = of_kept if limits.is_empty else Redundancy.of(_counts(panel, None))

    coef, values = np.split(kept.columns.in_shape(run.coef), [size])
    separated = bool((kept.aliased & ~whole.aliased).any())
    beyond = infinities(maximum, of_kept.probe) if separated else np.zeros(size)
    alias_probe = whole.probe + np.append(np.zeros(size), of_whole.probe)
    limit_probe = kept.probe + np.append(np.zeros(size), of_kept.probe)
    limit = None
    if separated:
        direction = np.sign(np.nan_to_num(beyond))
        limit = Limit(direction, OPENED, kept.aliased, limit_probe[:size])
    if not (separated and limits.moves_slopes):
        limits = limits.in_levels_alone(panel, maximum.family)
    probe = alias_probe[:size] if whole.aliased.any() else None
    basis = Basis(shape.design, whole.spread, whole.aliased, probe)
    effects = AbsorbedEffects(
        values,
        _reported(model, maximum, of_kept, values, beyond),
        of_whole.rank,
        of_whole.is_exact,
        alias_probe,
        None if limits.is_empty else limit_probe,
        limits.peeled,
        limits.directions,
        limits.count(panel),
    )
    return AbsorbedEstimate(
        Likelihood(basis, maximum.family, limit),
        coef,
        np.where(whole.aliased, np.nan, coef + beyond),
        maximum.deviance,
        [(2 * float(loss), share) for loss, share in run.history],
        separated,
        groupings=for_new_rows(model, effects),
        effects=effects,
    )


def _counts(panel: Panel, left_out: Limits | None) -> LevelSystem:
    """D'D."""

    def working(block: Block, matrix: Array) -> Working:
        weight = np.ones(block.size) if left_out is None else 1.0 - left_out.separates(block)
        return Working(weight, weight)

    groupings = panel.shape.groupings
    sums = panel.sums(PanelColumns(groupings, np.empty((0, panel.shape.design.size))), working)
    return Information(groupings, sums).system


def for_new_rows(model: Model, effects: AbsorbedEffects) -> Groupings:
    """An unseen level has the mean of the finite effects, weighted as their rows were."""
    groupings = Groupings.of(model)
    shares = np.concatenate([np.asarray(model.variables[p].shares) for p in groupings.places])
    return groupings.averaging_over(shares * np.isfinite(effects.reported))


def absorbed(result: Result) -> AbsorbedEstimate:
    assert isinstance(result.estimate, AbsorbedEstimate)
    return result.estimate


def _reported(
    model: Model, maximum: PanelMaximum, redundancy: Redundancy, values: Array, beyond: Array
) -> Array:
    """The formula's first factor has the intercept, as in `y ~ 0 + a + b + x`."""
    limits, groupings = maximum.limits, maximum.limits.shape.groupings
    has_rows = redundancy.has_rows
    leading = groupings.places.index(model.places[model.recipe.formula.absorbed[0]])

    def normalised(effects: Array) -> Array:
        effects = redundancy.normalised(effects)
        if leading and has_rows.any():
            constant = effects[has_rows.argmax()]
            effects[groupings.spans[0]] -= constant
            effects[groupings.spans[leading]] += constant
        return effects

    reported = normalised(values)
    for direction in reversed(limits.directions):  # An infinite slope can take effects with it.
        drift = normalised(direction[len(beyond) :])
        far = np.nan if np.isnan(beyond).any() else np.inf
        reported = np.where(abs(drift) > OPENED, drift * far, reported)
    return np.where(has_rows, reported, limits.peeled.signs * np.inf)
