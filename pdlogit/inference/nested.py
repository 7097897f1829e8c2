"""Tests between nested models: term by term, and between two fits."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.distributions import Test, joint_test
from pdlogit.errors import GlmError
from pdlogit.estimators.choice import estimator_of
from pdlogit.estimators.estimator import Estimator, Restricted
from pdlogit.formula.terms import Term
from pdlogit.inference.wald import wald_of
from pdlogit.matrix.arrow import Cholesky
from pdlogit.matrix.basis import noise
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import Data, each_block
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import Model
from pdlogit.prediction.rows import rows_of
from pdlogit.results.estimate import Estimate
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


def _estimator(result: Result, purpose: str) -> Estimator:
    estimator = estimator_of(result.model.recipe)
    if estimator.lacks_inference:
        raise GlmError(f"{purpose} does not apply. {estimator.lacks_inference}")
    return estimator


class _Row(NamedTuple):
    term: str
    df: int
    residual_deviance: float
    statistic: float
    p_value: float


def _table(rows: list[_Row]) -> Table:
    return {name: [getattr(row, name) for row in rows] for name in _Row._fields}


def anova(result: Result) -> Table:
    """Each term against the model of the terms before it."""
    model, estimator, rows = result.model, _estimator(result, "anova"), []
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
        rows.append(_Row(name, test.df, now.deviance, test.statistic, test.p_value))
        before = now
    return _table(rows)


def drop1(result: Result) -> Table:
    """Each term that no interaction contains, against the model without it."""
    model, estimator, rows = result.model, _estimator(result, "drop1"), []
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
            rows.append(_Row(name, test.df, smaller.deviance, test.statistic, test.p_value))
    return _table(rows)


def lr_test(small: Result, large: Result) -> Table:
    if small.estimate.rank > large.estimate.rank:
        small, large = large, small
    a, b = small.model.options, large.model.options
    if a.cov != "model" or b.cov != "model":
        raise GlmError("A likelihood-ratio test needs cov='model'. Use wald() or drop1().")
    if "firth" in (a.method, b.method):
        raise GlmError("Two Firth fits have different penalties. Use drop1() on the larger one.")
    if (a.family, a.link) != (b.family, b.link):
        raise GlmError(
            f"A {a.family} ({a.link}) fit and a {b.family} ({b.link}) fit are not nested. "
            "Compare their aic in glance()."
        )
    rows = [
        rows_of(r, r.model_frame("lr_test").source.parts(()).whole("lr_test"), "fit", None)
        for r in (small, large)
    ]
    if not _same_rows(*rows):
        raise GlmError(
            f"The fits do not use the same rows, response and weights ({small.nobs:,.0f} and "
            f"{large.nobs:,.0f} rows). Fit both to one frame, after complete_cases()."
        )
    df = large.estimate.rank - small.estimate.rank
    is_nested = _has_terms(large.model, rows[1], small.model, rows[0])
    if not df or not (is_nested or _spans(large.estimate, rows[1], small.estimate, rows[0])):
        raise GlmError(
            "The fits are not nested: one must be a restriction of the other. "
            "Compare their aic in glance()."
        )
    estimator = _estimator(large, "lr_test")
    change = (
        estimator.criterion(small) - estimator.criterion(large)
    ) / large.uncertainty.dispersion
    return joint_test(change, df, large.uncertainty.df).table()


def _same_rows(a: Rows, b: Rows) -> bool:
    def used(rows: Rows) -> list[Any]:
        return [rows.used(array) for array in (rows.y, rows.weight, rows.count)]

    return a.size == b.size and all(map(np.array_equal, used(a), used(b)))


def _has_terms(large: Model, rows: Rows, small: Model, small_rows: Rows) -> bool:
    """The usual way to be nested: each term is in the larger model, with the same values."""
    places = {variable.expression: place for place, variable in enumerate(large.variables)}
    same = [places.get(variable.expression, -1) for variable in small.variables]
    terms = (Term(tuple(same[v] for v in term.variables), term.reduced) for term in small.terms)
    if not all(term in large.terms for term in terms):
        return False
    pairs = zip(
        [small_rows.offset, *small_rows.columns], [rows.offset, *(rows.columns[v] for v in same)]
    )
    return all(np.array_equal(small_rows.used(a), rows.used(b)) for a, b in pairs)


def _spans(large: Estimate, rows: Rows, small: Estimate, small_rows: Rows) -> bool:
    """Whether the larger model can make a random linear predictor of the smaller one."""
    design, basis = small.predictor.design, small.likelihood.basis
    mix = noise(design.size) / basis.column_scale * ~basis.pinned
    target = np.concatenate(list(each_block(small_rows, design, lambda block: block.matvec(mix))))
    for sign, side in ((1, small_rows), (-1, rows)):
        if side.offset is not None:
            target += sign * side.used(side.offset)
    data, design = Data.of(rows.with_columns([target])), large.predictor.design

    def sums(block: Block) -> Any:
        return block.gram(None), block.transpose_matvec(block.rows.columns[-1])

    gram, pulled = data.total(design, sums)
    coef = Cholesky(design.assemble(gram), large.likelihood.basis.pinned).solve(pulled)
    left = data.total(
        design, lambda block: ((block.rows.columns[-1] - block.matvec(coef)) ** 2).sum()
    )
    return bool(left <= 1e-12 * (target @ target))
