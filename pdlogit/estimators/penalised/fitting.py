"""From a model and its rows to the penalised estimate, by way of cross-validation if need be."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError, GlmError
from pdlogit.estimators.folds import Folds, folds_of, is_discrete
from pdlogit.estimators.penalised.descent import Descent
from pdlogit.estimators.penalised.estimate import PenalisedEstimate, estimate_at
from pdlogit.estimators.penalised.path import PenaltyPath, cross_validate, descend_to, strengths_of
from pdlogit.estimators.penalised.start import descent_from, refitted_origin, set_up
from pdlogit.estimators.penalised.terms import given_strength, l1_ratio_of
from pdlogit.estimators.theta import best_theta
from pdlogit.families.counts import NegativeBinomial
from pdlogit.matrix.collapse import collapse
from pdlogit.matrix.data import Data
from pdlogit.matrix.rows import Rows
from pdlogit.messages import shown
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.optimize.problem import Problem

MAX_CELLS = 10_000_000  # Coefficients times fits. Each takes about 300 bytes.
_THETA_PATHS = 3  # Paths that are tried, each at the theta that the last one led to.
_THETA_SETTLED = 0.05  # A path is not run again for a smaller change.
_THETA_STEPS = 200


def penalised_estimate(model: Model, frame: ModelFrame) -> PenalisedEstimate:
    strength = given_strength(model.options)
    return _validated(model, frame) if strength is None else _at_strength(model, frame, strength)


def _at_strength(model: Model, frame: ModelFrame, strength: float) -> PenalisedEstimate:
    _check_size(model, 0)
    training, unpenalised = set_up(model, frame, frame.data, 0)
    descent = descent_from(training, l1_ratio_of(model.options), unpenalised.coef)
    descend_to(descent, strength)
    descent = _with_theta(descent, strength)
    return estimate_at(descent, unpenalised, strength, PenaltyPath.of_one(descent, strength))


def _validated(model: Model, frame: ModelFrame) -> PenalisedEstimate:
    """Deviances compare only at one theta, so a negative binomial's path is run at a fixed one."""
    folds, l1_ratio = folds_of(model, frame, model.options.folds), l1_ratio_of(model.options)
    _check_size(model, len(folds.labels))
    validation = _with_rare_outcomes_kept(model, folds)
    training, unpenalised = set_up(model, frame, _collapsed(validation.data), validation.folds)
    is_wide = training.penalised.sum() > frame.nobs * training.likelihood.predictor.outputs
    origin = unpenalised.coef
    for _ in range(_THETA_PATHS):
        descent = descent_from(training, l1_ratio, origin)
        path, coef = cross_validate(descent, strengths_of(descent, is_wide))
        chosen = path.chosen(str(model.options.strength))
        strength = float(path.strength[chosen])
        descent = Descent(training.alone(), l1_ratio, descent.sizes, coef[None])
        descent.settle(strength)
        exact = PenaltyPath.of_one(descent, strength)
        path.n_nonzero[chosen], path.deviance[chosen] = exact.n_nonzero[0], exact.deviance[0]
        descent = _with_theta(descent, strength)
        before, after = training.likelihood.family, descent.training.likelihood.family
        pairs = zip(before.parameters.values(), after.parameters.values())
        if all(np.isclose(old, new, _THETA_SETTLED) for old, new in pairs):
            break
        training = replace(training, likelihood=descent.training.likelihood)
        origin = refitted_origin(training, descent.sizes, origin)
    return estimate_at(descent, unpenalised, strength, path)


def _with_theta(descent: Descent, strength: float) -> Descent:
    """A negative binomial's theta and the coefficients take turns, each at its best."""
    for _ in range(_THETA_STEPS):
        training, coef = descent.training, descent.points.coef
        likelihood, family = training.likelihood, training.likelihood.family
        if not isinstance(family, NegativeBinomial):
            return descent
        theta = best_theta(Problem(likelihood, training.data), coef[0] * training.units[0])
        if np.isclose(theta, family.theta, 1e-7, 0):
            return descent
        likelihood = replace(likelihood, family=replace(family, theta=theta))
        descent = Descent(
            replace(training, likelihood=likelihood), descent.l1_ratio, descent.sizes, coef
        )
        descent.settle(strength)
    raise ConvergenceError("Theta did not converge. Use the quasipoisson family.")


def _collapsed(data: Data) -> Data:
    """Within each fold. Partitions are read anew in each pass, and would not repay it."""
    return Data.of(collapse(data.parts.whole(""))) if data.parts.in_memory else data


def _check_size(model: Model, folds: int) -> None:
    outputs = len(model.family().symmetric().compared_outcomes(model.response.labels)) or 1
    size = outputs * sum(term.size(model.variables) for term in model.terms)
    if size * (folds + 1) > MAX_CELLS:
        raise GlmError(
            f"The model has {size:,} coefficients in each of {folds + 1:,} fits, over the limit "
            f"of {MAX_CELLS:,} in all. Use fewer folds, give a strength, or pool rare levels."
        )


class _Validation(NamedTuple):
    data: Data  # The last column of its rows is their fold, or `folds` if they are in none.
    folds: int


def _with_rare_outcomes_kept(model: Model, folds: Folds) -> _Validation:
    """An outcome that only one fold has is never held out.

    Without it a fit would call it impossible at every strength, as no penalty is on an intercept.
    """
    whole = _Validation(folds.data, len(folds.labels))
    if not is_discrete(model):
        return whole
    shape = len(model.response.labels), whole.folds

    def cells(rows: Rows) -> Array:
        return np.asarray(
            rows.used(rows.y).astype(np.intp) * shape[1] + rows.used(rows.columns[-1])
        )

    counts = whole.data.parts.reduce(lambda rows: np.bincount(cells(rows), minlength=prod(shape)))
    is_held = counts.reshape(shape) > 0
    if not (is_rare := is_held.sum(axis=1) == 1).any():
        return whole
    is_held[is_rare] = False
    if is_held.any(axis=1).sum() < 2:
        raise GlmError(
            f"The outcome {shown(model.response.labels[is_rare.argmax()])} is in one fold only, "
            "which leaves no two outcomes to choose a strength by. Give a number as strength=, "
            "or other folds."
        )
    is_left = is_held.any(axis=0)  # A fold may have had nothing else.
    new_folds = np.where(is_held, is_left.cumsum() - 1, is_left.sum()).astype(np.int16)

    def dealt_again(rows: Rows) -> Rows:
        rows = rows.part(0, rows.size)
        rows.columns[-1] = new_folds.take(cells(rows))
        return rows

    return _Validation(Data(whole.data.parts.map(dealt_again), whole.data.size), int(is_left.sum()))
