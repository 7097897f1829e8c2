"""Tests of each term, against the model without it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.distributions import Test, joint_test
from pdlogit.errors import GlmError
from pdlogit.estimators.choice import estimator_of
from pdlogit.estimators.estimator import Estimator, Restricted
from pdlogit.inference.wald import wald_of
from pdlogit.results.result import Result


def compared(
    larger: Result, chosen: Array, smaller: Restricted, dispersion: float, spare: float
) -> Test:
    """Test that the `chosen` coefficients, which the `smaller` model lacks, are zero."""
    estimator, df = estimator_of(larger.model.recipe), larger.estimate.rank - smaller.rank
    if df <= 0 or estimator.lacks_inference:
        return Test(np.nan, df, np.nan)
    if larger.model.options.cov != "model":
        return wald_of(larger, chosen)._replace(df=df)
    change = estimator.likelihood_ratio(larger, chosen, smaller)
    return joint_test(
        np.divide(change, dispersion), df, spare if larger.family.estimates_dispersion else np.inf
    )


def testing_estimator(result: Result, purpose: str) -> Estimator:
    estimator = estimator_of(result.model.recipe)
    if estimator.lacks_inference:
        raise GlmError(f"{purpose} does not apply. {estimator.lacks_inference}")
    return estimator


class _TermTest(NamedTuple):
    term: str
    df: int
    residual_deviance: float
    statistic: float
    p_value: float


def _table(rows: list[_TermTest]) -> Table:
    return {name: [getattr(row, name) for row in rows] for name in _TermTest._fields}


def anova(result: Result) -> Table:
    """Each term against the model of the terms before it."""
    model, estimator, rows = result.model, testing_estimator(result, "anova"), []
    first = sum(not term.variables for term in model.terms)
    dispersion, spare = result.uncertainty.dispersion, result.df_residual
    before = estimator.null(result)
    for place in range(first, len(model.terms)):
        terms = model.terms[: place + 1]
        if terms == model.terms:
            now = Restricted(
                result.estimate.deviance, result.estimate.rank, estimator.criterion(result)
            )
        else:
            now = estimator.restricted(result, terms, "anova")
        if model.options.cov == "model" and estimator.fits_compare:
            df = spare if result.family.estimates_dispersion else np.inf
            test = joint_test(
                np.divide(before.criterion - now.criterion, dispersion), now.rank - before.rank, df
            )
        else:
            larger = result if terms == model.terms else estimator.refit(result, terms, "anova")
            test = compared(larger, larger.labels.terms == place, before, dispersion, spare)
        name = terms[-1].name(model.variables)
        rows.append(_TermTest(name, test.df, now.deviance, test.statistic, test.p_value))
        before = now
    return _table(rows)


def drop1(result: Result) -> Table:
    """Each term that no interaction contains, against the model without it."""
    model, estimator, rows = result.model, testing_estimator(result, "drop1"), []
    sets = [frozenset(term.variables) for term in model.terms]
    interactions = [variables for variables in sets if len(variables) > 1]
    spare, dispersion = result.df_residual, 1.0
    if result.family.estimates_dispersion:
        dispersion = float(np.divide(result.estimate.deviance, spare))  # R's choice here.
    for place, term in enumerate(model.terms):
        if term.variables and not any(sets[place] < other for other in interactions):
            others = model.terms[:place] + model.terms[place + 1 :]
            smaller = estimator.restricted(result, others, "drop1")
            test = compared(result, result.labels.terms == place, smaller, dispersion, spare)
            name = term.name(model.variables)
            rows.append(_TermTest(name, test.df, smaller.deviance, test.statistic, test.p_value))
    return _table(rows)
