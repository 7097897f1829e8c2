"""The highest peak of a likelihood that can have several, as Firth's and the gaussian's can.

A second peak comes from a few rows that the fit can either hold or let go. Where no row has such a
hold, nothing is tried. Otherwise Newton's method climbs from starts that treat them differently.
This is a search, and proves nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.matrix.arrow import Cholesky
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.optimize.newton import Objective, Run, Want, newton
from pdlogit.optimize.problem import Problem

_ROUNDS = 5  # Each starts from a higher peak than the last.
_ROUGH = 1e-3  # A tolerance that is enough to tell peaks apart.
_PATIENCE = 20  # A far start creeps for some steps before it converges.
_HIGHER = 1e-5  # A share of the loss, beyond what that tolerance leaves open.

# The rest were chosen on simulated samples of 10 to 100 rows with log-normal predictors,
# where the first peak is not the highest in about one of twenty.
_UNCERTAIN = 1.0  # The variance of a linear predictor, under which the loss is near a parabola.
_MOVED_ROWS = 3
_MANY_ROWS = 10_000  # With more, each climb is dear, and one row is moved.
_MOVES = (-20, -7, -2, 2, 7, 20)  # In standard errors of a row's predictor.
_SLOPES = (-6, 6)  # Over the typical spread of a column.
_STEEPER = (3, 10)
_BENT = 1.5  # The slope at the end of a step over its mean: 2 for a parabola, 1 for a line.
_LEVERAGE = 0.25  # With no row of more, none has a hold on the fit.
_SUBSETS, _BEST_SUBSETS = 1000, 8
_FLAT = 0.02  # The rise in the loss, over that of the parabola at the peak.
_PREFERENCE = 3  # The highest power of the response by which rows are drawn.
_LOWERED = 4  # The mean fall of a linear predictor that is let go.
_SUBSET_COLUMNS = 12  # With more, a subset that suits the other rows is too rare to be drawn.

#: From the coefficients of a peak and the curvature there, to starts that may lead to another.
Starts = Callable[[Array, Cholesky], Iterable[Array]]


def higher_peak(objective: Objective, peak: Run[Cholesky], starts: Starts) -> Array | None:
    """Rough coefficients of the highest peak that is found, unless that is the one given."""
    best = peak
    for _ in range(_ROUNDS):
        runs = [_climb(objective, start) for start in starts(best.coef, best.curvature)]
        enough = best.loss - _HIGHER * abs(best.loss)
        if not (higher := [run for run in runs if run and run.loss < enough]):
            break
        best = min(higher, key=lambda run: run.loss)
    return None if best is peak else best.coef


def _climb(objective: Objective, start: Array) -> Run[Cholesky] | None:
    with suppress(ConvergenceError):
        run = newton(objective, [start], tolerance=_ROUGH, patience=_PATIENCE, final=Want.LOSS)
        if run.converged and run.curvature.is_full_rank:
            return run
    return None


def moved_rows(
    problem: Problem, objective: Objective, coef: Array, curvature: Cholesky
) -> Iterator[Array]:
    """Starts that move the least certain linear predictors, or steepen the whole curve.

    The cheapest change that moves a row's x'b is along H^-1 x. A start is worth a climb only if
    the loss has flattened out on the way there.
    """
    inverse, layout = Covariance.inverse_of(curvature), problem.design.layout
    is_numeric = np.ones(len(coef), bool)
    for term, span in zip(layout.terms, layout.spans):
        is_numeric[span] = any(layout.variables[v].levels is None for v in term.variables)
    # A factor has no far rows, so only what the numbers make uncertain counts.
    rows = _least_certain(problem, Covariance(inverse.factor * is_numeric[:, None]))
    if not len(rows.x):
        return
    steps = [(times - 1) * coef for times in _STEEPER]
    count = 1 if problem.data.size > _MANY_ROWS else _MOVED_ROWS
    for x in rows.x[:count]:
        error = np.sqrt(x @ (along := curvature.solve(x)))
        steps += [move * along / error for move in (*_MOVES, -(x @ coef) / error)]
    # Or let go of all far rows of a column, with a slope that is steep among the typical ones.
    far = abs(rows.x / problem.scale).max(axis=0) * is_numeric * ~problem.likelihood.pinned
    for column in np.argsort(-far)[: min(count, np.count_nonzero(far))]:
        unit = np.eye(1, len(coef), column)[0] / problem.scale
        steps += [slope * unit for slope in _SLOPES]
    loss = objective(coef, Want.LOSS).loss or 0
    for step in steps:
        trial = objective(coef + step, Want.LOSS)
        if trial.loss is not None and trial.is_finite:
            rise = trial.loss - loss
            if rise < 0 or -trial.gradient @ step < _BENT * rise:
                yield coef + step


class _Uncertain(NamedTuple):
    variances: Array  # Of the linear predictors.
    x: Array  # Rows by columns.


def _least_certain(problem: Problem, inverse: Covariance) -> _Uncertain:
    def of_block(block: Block) -> _Uncertain:
        variances = inverse.of_rows(problem.predictor, block)
        at = np.flatnonzero(variances > _UNCERTAIN)
        at = at[np.argsort(-variances[at])[:_MOVED_ROWS]]
        picked = at[:, None] == np.arange(block.size)
        return _Uncertain(variances[at], block.transpose_matvec(1.0 * picked))

    def combine(a: _Uncertain, b: _Uncertain) -> _Uncertain:
        variances = np.append(a.variances, b.variances)
        at = np.argsort(-variances)[:_MOVED_ROWS]
        return _Uncertain(variances[at], np.vstack([a.x, b.x])[at])

    return problem.total(of_block, inverse.factor.shape[1], combine)


def exact_subsets(problem: Problem, coef: Array, curvature: Cholesky) -> Iterator[Array]:
    """Starts that fit as many rows as there are columns exactly, as in robust regression.

    Large responses are drawn most often, since missing one costs the most.
    """
    likelihood, free = problem.likelihood, ~problem.likelihood.pinned
    if not 0 < (columns := int(free.sum())) <= _SUBSET_COLUMNS:
        return
    block = problem.data.glimpse_block(problem.design)
    variances = Covariance.inverse_of(curvature).of_rows(problem.predictor, block)
    information = likelihood.information(block, coef)
    if not (variances * information).max() > _LEVERAGE:
        return
    offset = 0 if block.rows.offset is None else block.rows.offset
    targets = problem.family.link.forward(block.y.astype(np.float64)) - offset
    if len(usable := np.flatnonzero(np.isfinite(targets))) < columns:
        return
    # The largest of log weights plus Gumbel noise are a weighted draw without replacement.
    rng = np.random.default_rng(0)
    keys = rng.gumbel(size=(_SUBSETS, len(usable)))
    keys += np.log(abs(block.y[usable])) * np.linspace(0, _PREFERENCE, _SUBSETS)[:, None]
    subsets = usable[np.argsort(-keys)[:, :columns]]
    # In a steep fit the means of some rows are next to nothing.
    lowered = rng.exponential(_LOWERED, subsets.shape) * (rng.random(subsets.shape) < 1 / columns)
    x = block.matvec(np.eye(len(coef))[free] / problem.scale).T[subsets]
    starts = np.zeros((len(subsets), len(coef)))
    starts[:, free] = (np.linalg.pinv(x) @ (targets[subsets] - lowered)[..., None])[..., 0]
    starts /= problem.scale
    eta = likelihood.finite_eta(block, np.vstack([coef, starts]))
    losses = block.total(problem.family.evaluate(block.y, eta, False).loss)
    rises, parabolas = losses[1:] - losses[0], (eta[1:] - eta[0]) ** 2 @ information / 2
    flat = np.flatnonzero(rises < _FLAT * parabolas)  # The others lie on this peak's own slopes.
    distinct = np.unique(rises[flat].round(9), return_index=True)[1]  # In rising order.
    yield from starts[flat[distinct[:_BEST_SUBSETS]]]
