"""From the fit without random effects to the one with them.

That fit finds aliased columns and separation, which random effects cannot change: a direction that
raises the likelihood for ever does so whatever the effects are. It also gives the start, and a
basis in which the coefficients are of one scale and nearly uncorrelated.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError
from pdlogit.estimators.mixed.checks import check_outcomes_vary
from pdlogit.estimators.mixed.chunks import Fixed, chunks_of
from pdlogit.estimators.mixed.effects import Effects
from pdlogit.estimators.mixed.estimate import MixedEstimate
from pdlogit.estimators.mixed.marginal import FLAT, Marginal, Modes, Spectrum
from pdlogit.estimators.mixed.profiled import ProfiledObjective
from pdlogit.estimators.mixed.search import Search
from pdlogit.estimators.mixed.structure import Structure
from pdlogit.families.counts import NegativeBinomial
from pdlogit.families.mixable import Mixable
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import each_block
from pdlogit.matrix.rows import Rows
from pdlogit.optimize.newton import Run
from pdlogit.results.result import Result
from pdlogit.results.uncertainty import Uncertainty

_LAPLACE_RATIO = 9  # Of the effects' variance to a row's own: an intraclass correlation of 0.9.
_USUAL_SPREAD, _WIDE_SPREAD = 0.7, 3.0  # Of the effects, at a start. The first is typical of data.
_SMALL = 500  # Rows. Of 2,000 simulated fits, those with a lesser peak had under 100.
_HIGHER = 1e-4  # A smaller gain in log-likelihood is the same peak, with other nodes.
_NO_PRECISION = sparse.coo_array((0, 0))


def with_effects(plain: Result, structure: Structure, rows: Rows) -> Result:
    estimate, family = plain.estimate, plain.family
    if estimate.likelihood.limit is not None:  # Separated rows have a likelihood of 1.
        eta = each_block(rows, estimate.predictor.design, estimate.fitted_eta)
        rows = rows.only(np.flatnonzero(np.isfinite(np.concatenate(list(eta)))))
    if not rows.size:
        return _without_information(plain, structure)
    if family.is_discrete_choice:
        check_outcomes_vary(structure, rows)
    directions = _directions(plain, rows)
    search, run = _maximum(plain, structure, rows, directions)
    marginal, free = search.marginal, search.snap()
    errors, ridges = _errors(run.curvature.hessian, free)
    at = marginal.parameters(search.vector)
    coef, saturated = estimate.coef + at.coef @ directions, marginal.saturated(at)
    is_finite = np.isfinite(estimate.reported)
    fixed = replace(
        estimate,
        likelihood=replace(estimate.likelihood, family=at.family),
        coef=coef,
        reported=np.where(is_finite, estimate.predictor.to_user(coef), estimate.reported),
        deviance=2 * (run.loss + saturated) - float(run.gradient @ run.step),
        history=[(2 * (float(loss) + saturated), share) for loss, share in search.history],
    )
    theta_error = np.nan
    if at.dispersed is not None and free[-1]:  # The last parameter is 1 / sqrt(theta).
        theta_error = 2 * at.dispersed.theta**1.5 * float(np.linalg.norm(errors[-1]))
    mixed = fixed.extended(
        MixedEstimate,
        effects=_effects(search, errors, ridges),
        points=marginal.points,
        is_settled=_is_trusted(search),
        theta_std_error=theta_error,
    )
    covariance = Covariance(directions.T @ errors[: len(directions)])
    return replace(plain, estimate=mixed, uncertainty=Uncertainty(covariance, covariance))


def profiled(plain: Result, structure: Structure, rows: Rows) -> ProfiledObjective:
    directions = _directions(plain, rows)
    search, _ = _maximum(plain, structure, rows, directions)
    return ProfiledObjective(search, plain.estimate.coef, directions)


def _maximum(
    plain: Result, structure: Structure, rows: Rows, directions: Array
) -> tuple[Search, Run[Spectrum]]:
    """In a small sample, a variance of zero may be a lesser peak, and so may a low theta."""
    points = plain.model.options.quadrature

    def climb(spread: float) -> tuple[Search, Run[Spectrum]]:
        search = Search.started(_marginal(plain, structure, rows, directions), spread)
        if structure.is_one_intercept and points is None:
            return search, search.with_enough_nodes()
        search.marginal.use(int(points or 1))
        return search, search.maximise()

    search, run = climb(_USUAL_SPREAD)
    if rows.size <= _SMALL and (plain.family.estimates_theta or not search.free().all()):
        with suppress(ConvergenceError):
            other, its_run = climb(_WIDE_SPREAD)
            if its_run.loss < run.loss - _HIGHER and _is_trusted(other):
                return other, its_run
    return search, run


def _directions(plain: Result, rows: Rows) -> Array:
    """The ways in which the coefficients may move, each of which moves a typical row by 1."""
    inverse, family = plain.uncertainty.inverse, plain.family
    assert isinstance(family, Mixable)
    factor = inverse.factor
    if inverse.local is not None:
        factor = np.hstack([factor, inverse.local.toarray()])
    moments = family.moments(rows.used(rows.y), rows.total_weight())
    total_weight, null_eta = moments[0], np.full(1, family.null_eta(moments))
    _, curvature = family.derivatives(moments[1:2] / total_weight, null_eta, 2)  # Of a typical row.
    return np.asarray(factor.T[factor.any(axis=0)] * np.sqrt(total_weight * curvature))


def _marginal(plain: Result, structure: Structure, rows: Rows, directions: Array) -> Marginal:
    estimate, family = plain.estimate, plain.family
    assert isinstance(family, Mixable)

    def fixed(part: Rows) -> Fixed:
        block = Block(estimate.predictor.design, part)
        return Fixed(estimate.fitted_eta(block), block.matvec(directions))

    vector = np.zeros(len(directions) + len(structure.entries[0]))
    if isinstance(family, NegativeBinomial):  # The groups will explain some of the excess.
        vector = np.append(vector, max(0.7 / family.theta**0.5, 0.05))
    chunks = chunks_of(structure, rows, fixed, len(vector))
    modes = Modes(vector, [np.zeros(chunk.pattern.size) for chunk in chunks], [])
    return Marginal(structure, chunks, family, modes)


def _is_trusted(search: Search) -> bool:
    """Once most groups have a single outcome, Laplace's has peaks that the likelihood lacks."""
    family = search.marginal.family
    if search.marginal.points > 1 or not family.is_discrete_choice:
        return search.is_settled
    return bool((search.root**2).sum() <= _LAPLACE_RATIO * family.link.latent_variance)


def _errors(hessian: Array, free: Array) -> tuple[Array, Array]:
    """F, where the covariance of the vector is F F', and the directions that have no curvature."""
    values, vectors = np.linalg.eigh(hessian[free][:, free])
    curved, directions = values > 10 * FLAT, np.eye(len(free))[:, free] @ vectors
    return directions[:, curved] / np.sqrt(values[curved]), directions[:, ~curved]


def _effects(search: Search, errors: Array, ridges: Array) -> Effects:
    """Gather what the chunks know. A level that none of them has keeps its prior."""
    marginal, structure = search.marginal, search.marginal.structure
    starts, (rows, columns) = structure.starts, structure.entries
    modes, mode_errors = np.zeros(starts[-1]), np.zeros((errors.shape[1], starts[-1]))
    covariances = np.eye(structure.width).repeat(starts[1:] - starts[:-1], 1)
    seconds = [integral.second for integral in marginal.latest if integral.second]
    found = zip(marginal.chunks, marginal.modes.near(search.vector), marginal.modes.slopes, seconds)
    for chunk, values, slopes, second in found:
        modes[chunk.effects], mode_errors[:, chunk.effects] = values, errors.T @ slopes
        covariances[:, chunk.effects] = second.covariances
    root_slopes = np.zeros((len(rows), structure.width, structure.width))
    root_slopes[np.arange(len(rows)), :, columns] = search.axes[rows]
    precision = _NO_PRECISION
    if len(structure.groupings) > 1:
        precision = _precision(search, [second.weights for second in seconds])
    return Effects(
        structure,
        root=search.axes.T @ search.root,
        root_slopes=root_slopes,
        entry_errors=errors[marginal.entries],
        ridges=ridges[marginal.entries],
        modes=modes,
        mode_errors=mode_errors,
        covariances=covariances,
        precision=precision,
    )


def _precision(search: Search, weights: list[Array]) -> sparse.coo_array:
    """H = I + T'WT, over all the effects."""
    chunks, size = search.marginal.chunks, search.marginal.structure.starts[-1]
    values = np.hstack([search.root.T @ c.z * np.sqrt(abs(w)) for c, w in zip(chunks, weights)])
    positions = np.hstack([chunk.pattern.by_row(chunk.effects) for chunk in chunks])
    ends = np.arange(0, values.size + 1, len(values))
    t = sparse.csr_array((values.T.ravel(), positions.T.ravel(), ends), (values.shape[1], size))
    return sparse.coo_array(t.T @ t + sparse.eye_array(size))


def _without_information(plain: Result, structure: Structure) -> Result:
    """The fixed terms predict every row perfectly, whatever the variances are."""
    q, size, r = structure.width, structure.starts[-1], plain.uncertainty.covariance.factor.shape[1]
    effects = Effects(
        structure,
        root=np.zeros((q, q)),
        root_slopes=np.zeros((0, q, q)),
        entry_errors=np.zeros((0, r)),
        ridges=np.zeros((0, 0)),
        modes=np.zeros(size),
        mode_errors=np.zeros((r, size)),
        covariances=np.zeros((q, size)),
        precision=sparse.coo_array(sparse.eye_array(size)),
    )
    mixed = plain.estimate.extended(MixedEstimate, effects=effects, points=1, is_settled=True)
    return replace(plain, estimate=mixed)
