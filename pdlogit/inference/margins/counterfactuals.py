"""The sums of the rows' means in each of many scenarios, at a cost that does not grow with them.

Scenarios often differ only by a shift a of every row's linear predictor. The sum
F(a) = sum of h(eta + a) is then a smooth function of one number, as is its gradient, so that a few
dozen values of it give all the others by Chebyshev interpolation.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from pdlogit.arrays import Array
from pdlogit.frame.reading import as_factor
from pdlogit.frame.tally import combinations
from pdlogit.inference.margins.means import RowValues, means
from pdlogit.inference.margins.parts import UsableRows
from pdlogit.inference.margins.scenarios import Scenario, tabulated
from pdlogit.inference.margins.sums import Summation
from pdlogit.matrix.block import Block
from pdlogit.matrix.rows import Rows
from pdlogit.results.groups import split_rows

_FEW = 3  # So many scenarios are quickest one by one.
_MANY = 33  # Interpolation seldom needs fewer points.
_MOST_STRATA = 50  # Each has a cost that does not shrink with its rows.
#: Doubling the points squares the relative error, so agreeing to this gives about 1e-12.
_AGREEMENT = 1e-6
_BATCH = 16  # Shifts that share a block. More would only make the blocks shorter.


def scenario_sums(summation: Summation, scenarios: Sequence[Scenario], part: UsableRows) -> Array:
    """Scenarios by outcomes by groups by entries. More than a few must set the same columns."""
    model, first = summation.model, scenarios[0]
    if len(scenarios) <= _FEW or not _is_fixed_part(summation, first):
        return _one_by_one(summation, scenarios, part)
    places = first.places(model)
    terms = [term for term in model.terms if places.intersection(term.variables)]
    partners = {place for term in terms for place in term.variables} - places
    if not partners:
        return _by_shifts(summation, scenarios, part)
    if len(scenarios) > _MANY:
        # Among rows that are alike in what the set variables interact with, they only shift eta.
        columns = [row for p in partners for row in np.atleast_2d(part.rows.columns[p])]
        codes, keys = combinations([as_factor(column) for column in columns], part.rows.size)
        if (count := len(keys[0].codes)) <= _MOST_STRATA:
            strata = (part.take(rows) for rows in split_rows(codes, count))
            return reduce(np.add, map(partial(_by_shifts, summation, scenarios), strata))
    return _one_by_one(summation, scenarios, part)


def _is_fixed_part(summation: Summation, scenario: Scenario) -> bool:
    """Whether all that it alters is the same in every row, and is no offset or random slope."""
    model, random = summation.model, summation.averaging.random
    slopes = {place for term in (random.terms if random else ()) for place in term.variables}
    return not scenario.touches_offset(model) and all(
        scenario.settles(model, place) and place not in slopes for place in scenario.places(model)
    )


def _one_by_one(summation: Summation, scenarios: Sequence[Scenario], part: UsableRows) -> Array:
    none, model = np.zeros((1, summation.width)), summation.model
    return np.concatenate([_shifted(summation, s.applied(model, part), none) for s in scenarios])


def _shifted(summation: Summation, part: UsableRows, shifts: Array) -> Array:
    """The sums with each row of `shifts` added to the linear predictors."""

    def sums(block: Block, groups: Array, _: list[Array]) -> Array:
        eta, z = summation.eta(block), summation.random_columns(block)
        variance, totals = summation.variance(z), []
        for start in range(0, len(shifts), _BATCH):
            shifted = eta + shifts[start : start + _BATCH, :, None]
            values = summation.with_mix(means(summation.estimate.family, shifted, variance), 1)
            totals.append(summation.total(block, groups, values, z))
        return np.concatenate(totals)

    width = min(len(shifts), _BATCH) * summation.outcomes * summation.width
    return part.total(summation.estimate.predictor.design, sums, width)


def _by_shifts(summation: Summation, scenarios: Sequence[Scenario], part: UsableRows) -> Array:
    """One row, put through every scenario, shows how each shifts eta and its gradient."""
    eta, gradient = _first_row(summation, scenarios, part)
    is_finite = np.isfinite(eta).all(axis=1)
    if not is_finite.any():
        return _one_by_one(summation, scenarios, part)
    base = int(is_finite.argmax())
    shifts, rows = eta - eta[base], scenarios[base].applied(summation.model, part)
    finite = _at_finite_shifts(summation, rows, shifts[is_finite])
    sums = np.zeros((len(scenarios), *finite.shape[1:]))
    sums[is_finite] = finite
    others = np.flatnonzero(~is_finite)
    are_shifts = not len(others) or _is_finite(summation, rows)
    if len(others) and are_shifts:  # Levels that go to the same limit have the same sums.
        kinds = np.nan_to_num(shifts[others])
        _, firsts, which = np.unique(kinds + np.isnan(shifts[others]), True, True, axis=0)
        sums[others] = _shifted(summation, rows, shifts[others[firsts]])[which.ravel()]
    by_eta = sums[..., 1 : 1 + summation.width]
    sums[..., summation.jacobian] += by_eta @ (gradient - gradient[base])[:, None]
    if not are_shifts:  # Infinities may cancel.
        sums[others] = _one_by_one(summation, [scenarios[s] for s in others.tolist()], part)
    return sums


def _first_row(
    summation: Summation, scenarios: Sequence[Scenario], part: UsableRows
) -> tuple[Array, Array]:
    """By scenario: its linear predictors, and their gradients in the parameters."""
    model, count, width = summation.model, len(scenarios), summation.width
    copies = part.rows.take(np.zeros(count, np.intp))
    rows = Rows(copies.columns, count, offset=copies.offset)
    for place in scenarios[0].places(model):
        rows.columns[place] = tabulated(model, scenarios, place)
    block, nothing = Block(summation.estimate.predictor.design, rows), np.zeros((1, width, count))
    each = RowValues(nothing, nothing[:, :, None] + np.eye(width)[..., None], nothing)
    z = summation.random_columns(block)
    sums = replace(summation, groups=count).total(block, np.arange(count), each, z)
    return summation.eta(block).T, sums[0, ..., summation.jacobian].swapaxes(0, 1)


def _is_finite(summation: Summation, part: UsableRows) -> bool:
    def count(block: Block, *_: object) -> Array:
        return np.asarray((~np.isfinite(summation.eta(block))).sum())

    return not part.total(summation.estimate.predictor.design, count, summation.width)


def _at_finite_shifts(summation: Summation, part: UsableRows, shifts: Array) -> Array:
    if summation.estimate.predictor.outputs == 1 and len(shifts) > _MANY:
        # With one X b, all of a row's predictors shift alike.
        def evaluate(points: Array) -> Array:
            return _shifted(summation, part, np.repeat(points[:, None], summation.width, 1))

        return _interpolated(evaluate, shifts[:, 0])
    return _shifted(summation, part, shifts)


def _interpolated(function: Callable[[Array], Array], x: Array) -> Array:
    """Chebyshev points are doubled until the old ones predict the values at the new."""
    centre, radius = (x.max() + x.min()) / 2, np.ptp(x) / 2 or 1.0
    nodes = np.cos(np.linspace(0, np.pi, 9))
    known = function(centre + radius * nodes)
    while 2 * len(nodes) <= len(x):
        gaps = len(nodes) - 1
        between = np.cos(np.pi * (np.arange(gaps) + 0.5) / gaps)
        found = function(centre + radius * between)
        errors = _polynomial(nodes, known[..., 0], between) - found[..., 0]
        nodes, known = np.append(nodes, between), np.concatenate([known, found])
        if not (abs(errors) > _AGREEMENT * abs(found[..., 0])).any():
            return _polynomial(nodes, known, (x - centre) / radius)
    return function(x)


def _polynomial(nodes: Array, values: Array, x: Array) -> Array:
    """The polynomial through values at the nodes, along their first axis."""
    degree = len(nodes) - 1
    weights = np.linalg.solve(chebvander(nodes, degree).T, chebvander(x, degree).T)
    return np.tensordot(weights.T, values, 1)
