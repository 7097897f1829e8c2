"""The likelihood-ratio test between two fits, and the proof that they are nested."""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array, Table
from pdlogit.distributions import Test, chi_square_tail, joint_test
from pdlogit.errors import GlmError
from pdlogit.estimators.choice import estimator_of
from pdlogit.formula.terms import Term
from pdlogit.inference.nested import testing_estimator
from pdlogit.matrix.data import each_block
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import FITTED, Model
from pdlogit.prediction.rows import rows_of
from pdlogit.results.estimate import Estimate
from pdlogit.results.result import Result


def lr_test(one: Result, other: Result) -> Table:
    small, large = sorted((one, other), key=_parameters)
    estimators = [testing_estimator(result, "lr_test") for result in (small, large)]
    if {small.model.options.cov, large.model.options.cov} != {"model"}:
        raise GlmError("A likelihood-ratio test needs cov='model'. Use wald() or drop1().")
    for estimator in estimators:
        if not estimator.fits_compare:
            raise GlmError(
                f"{estimator.title} gives each model its own penalty. Use drop1() on the larger."
            )
    df = _parameters(large) - _parameters(small)
    _check_nested(small, large, df)
    small = estimators[1].comparable(small, large)
    if large.family.estimates_dispersion:
        change = small.estimate.deviance - large.estimate.deviance
        return joint_test(
            np.divide(change, large.uncertainty.dispersion), df, large.uncertainty.df
        ).table()
    change = 2 * (estimators[1].log_likelihood(large) - estimators[0].log_likelihood(small))
    test = joint_test(change, df, np.inf)
    if estimators[1].boundary_parameters(large) > estimators[0].boundary_parameters(small):
        test = _on_the_boundary(test)
    return test.table()


def _parameters(result: Result) -> int:
    return result.estimate.rank + estimator_of(result.model.recipe).further_parameters(result)


def _on_the_boundary(test: Test) -> Test:
    """A variance that is truly zero is estimated as zero half the time (Self and Liang, 1987).

    The statistic is then an even mix of chi-squares on df - 1 and df. With several such
    parameters, this p-value errs on the large side.
    """
    fewer = (
        chi_square_tail(test.statistic, test.df - 1)
        if test.df > 1
        else float(test.statistic < 1e-8)  # On 0 df it is zero, but for rounding.
    )
    return test._replace(p_value=(fewer + test.p_value) / 2)


def _check_nested(small: Result, large: Result, df: int) -> None:
    a, b = small.model.options, large.model.options
    if not large.family.nests(small.family):
        raise GlmError(
            f"A {a.family} ({a.link}) fit and this {b.family} ({b.link}) fit are not nested. "
            "Compare their aic in glance()."
        )
    if a.conditional_on != b.conditional_on:
        raise GlmError(
            "The fits are not nested, and their likelihoods do not compare, since they condition "
            "on different things. Give both the same conditional_on."
        )
    small_rows, rows = (
        rows_of(r, r.model_frame("lr_test").source.parts(()).whole("lr_test"), "fit", FITTED)
        for r in (small, large)
    )
    if not _same_rows(small_rows, rows):
        raise GlmError(
            f"The fits do not use the same rows, response and weights ({small.nobs:,.0f} and "
            f"{large.nobs:,.0f} rows). Fit both to one frame, after complete_cases()."
        )
    is_nested = (
        df > 0
        and _variances(small.model) <= _variances(large.model)
        and all(
            map(
                _same_groups,
                _groups(small.model, small_rows, small.model),
                _groups(large.model, rows, small.model),
            )
        )
    )
    if not is_nested or not (
        _has_terms(large.model, rows, small.model, small_rows)
        or _spans(large, rows, small.estimate, small_rows)
    ):
        raise GlmError(
            "The fits are not nested: one must be a restriction of the other. "
            "Compare their aic in glance()."
        )


def _variances(model: Model) -> set[Any]:
    """Each variance and covariance of the random effects."""
    found: set[Any] = set()
    for part in model.recipe.formula.random:
        terms = [(), *part.terms] if part.intercept else [*part.terms]
        pairs = combinations_with_replacement(terms, 2) if part.correlated else zip(terms, terms)
        found |= {(part.group, frozenset(pair)) for pair in pairs}
    return found


def _groups(model: Model, rows: Rows, small: Model) -> list[Array]:
    """Each row's code in the random groupings and the matched sets that the smaller model has."""
    places = [model.places[part.group] for part in small.recipe.formula.random]
    if small.options.sets:
        places.append(-1)  # The rows of a conditional fit end in the codes of their sets.
    return [rows.used(rows.columns[place]) for place in places]


def _same_groups(a: Array, b: Array) -> bool:
    """Whatever their labels."""
    return np.array_equal(pd.factorize(a)[0], pd.factorize(b)[0])


def _same_rows(a: Rows, b: Rows) -> bool:
    def used(rows: Rows) -> list[Any]:
        return [rows.used(array) for array in (rows.y, rows.weight, rows.count)]

    return a.size == b.size and all(map(np.array_equal, used(a), used(b)))


def _has_terms(large: Model, rows: Rows, small: Model, small_rows: Rows) -> bool:
    """The usual way to be nested: each term is in the larger model, with the same values."""
    same = [large.places.get(variable.expression, -1) for variable in small.variables]
    terms = (Term(tuple(same[v] for v in term.variables), term.reduced) for term in small.terms)
    if not {*small.recipe.formula.absorbed} <= {*large.recipe.formula.absorbed}:
        return False
    has_constant = bool(large.recipe.formula.absorbed)
    if not all(term in large.terms or (has_constant and not term.variables) for term in terms):
        return False
    pairs = zip(
        [small_rows.offset, *small_rows.columns], [rows.offset, *(rows.columns[v] for v in same)]
    )
    return all(np.array_equal(small_rows.used(a), rows.used(b)) for a, b in pairs)


def _spans(large: Result, rows: Rows, small: Estimate, small_rows: Rows) -> bool:
    """Whether the larger model can make a random linear predictor of the smaller one."""
    target = np.concatenate(
        list(each_block(small_rows, small.predictor.design, small.arbitrary_eta))
    )
    for sign, side in ((1, small_rows), (-1, rows)):
        if side.offset is not None:
            target += sign * side.used(side.offset)
    return estimator_of(large.model.recipe).spans(large, rows, target)
