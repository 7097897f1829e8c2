"""Tests between nested models: term by term, and between two fits."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.distributions import deviance_test
from pdlogit.errors import GlmError
from pdlogit.estimators.likelihood import solve
from pdlogit.estimators.single import refit
from pdlogit.formula.terms import Term
from pdlogit.inference.forms import wald_of
from pdlogit.inference.likelihood import log_likelihood, null_deviance
from pdlogit.inference.profile import firth_test
from pdlogit.matrix.arrow import Cholesky
from pdlogit.matrix.basis import find_basis, noise
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import Data, each_block
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import Model
from pdlogit.model.prepare import layout_of
from pdlogit.prediction.rows import rows_of
from pdlogit.results.estimate import Estimate
from pdlogit.results.result import Result

_DEVIANCE_ONLY = 1e-5  # The deviance errs by the square of this.


def compared(
    larger: Result, chosen: Array, deviance: float, df: int, dispersion: float, spare: float
) -> tuple[float, float]:
    """Test that the chosen coefficients are zero, given the deviance without them."""
    options = larger.model.options
    if options.cov != "model":
        statistic, _, p_value = wald_of(larger, chosen)
        return (statistic, p_value) if df > 0 else (np.nan, np.nan)
    change = deviance - larger.estimate.deviance
    if options.method == "firth" and df > 0:
        change = firth_test(larger, chosen)
    return deviance_test(
        change, df, dispersion if larger.family.estimates_dispersion else None, spare
    )


def _smaller(result: Result, terms: tuple[Term, ...], purpose: str) -> tuple[float, int]:
    """The deviance and rank with only some terms, on the same rows."""
    model, data, basis = (
        result.model,
        result.model_frame(purpose).data,
        result.estimate.likelihood.basis,
    )
    places, wanted = result.term_of_coefficients(), set(terms)
    if not any(term.variables for term in terms):
        return null_deviance(result), int((places < 0).sum())
    start = None
    if basis.design.layers or basis.probe is not None or data.pilot(basis.design) is not None:
        # Fewer columns may need another basis, and with many rows they repay finding one.
        basis = find_basis(layout_of(model.variables, terms, data.size), data)
    else:
        sizes = [len(span) for span in basis.design.layout.spans]
        left_out = np.repeat([term not in wanted for term in model.terms], sizes)
        basis = replace(basis, aliased=left_out)
        start = _without(result, result.estimate.predictor.reported(left_out, False))
    maximum = solve(basis, data, result.family, model.options.method, start, _DEVIANCE_ONLY)
    run, aliased = maximum.run, maximum.problem.predictor.reported(basis.aliased, False)
    is_plain = model.options.method == "mle" and not maximum.on_boundary
    deviance = 2 * run.loss - is_plain * float(run.gradient @ run.step)
    return max(deviance, 0.0), int((~aliased).sum())


def _without(result: Result, left_out: Array) -> Array | None:
    """A start: the estimates with some at zero, and the others moved as their covariance says."""
    reported, inverse = result.estimate.reported, result.uncertainty.inverse
    if result.estimate.separated or result.estimate.on_boundary or inverse.local is not None:
        return None
    factor = inverse.to_user(result.estimate.predictor).factor
    pull = np.linalg.lstsq(factor[left_out], reported[left_out], None)[0]
    return np.where(left_out, 0, reported - factor @ pull)


def _table(rows: list[tuple[Any, ...]]) -> Table:
    names = ("term", "df", "residual_deviance", "statistic", "p_value")
    return {name: [row[place] for row in rows] for place, name in enumerate(names)}


def anova(result: Result) -> Table:
    """Each term against the model of the terms before it."""
    model, rows = result.model, []
    first = int(model.recipe.formula.intercept)
    before = _smaller(result, model.terms[:first], "anova")
    needs_fit = model.options.cov != "model" or model.options.method == "firth"
    for place in range(first, len(model.terms)):
        terms = model.terms[: place + 1]
        if terms == model.terms:
            larger, rank = result, result.estimate.rank
        elif needs_fit:
            larger = refit(result, terms, "anova")
            rank = larger.estimate.rank
        else:
            deviance, rank = _smaller(result, terms, "anova")
            larger = replace(result, estimate=replace(result.estimate, deviance=deviance))
        now = larger.estimate.deviance, rank
        df, chosen = now[1] - before[1], larger.term_of_coefficients() == place
        test = compared(
            larger, chosen, before[0], df, result.uncertainty.dispersion, result.df_residual
        )
        rows.append((terms[-1].name(model.variables), df, now[0], *test))
        before = now
    return _table(rows)


def drop1(result: Result) -> Table:
    """Each term that no interaction contains, against the model without it."""
    model, rows = result.model, []
    sets = [frozenset(term.variables) for term in model.terms]
    interactions = [variables for variables in sets if len(variables) > 1]
    spare = result.df_residual
    dispersion = float(np.divide(result.estimate.deviance, spare))  # R's choice here.
    for place, term in enumerate(model.terms):
        if term.variables and not any(sets[place] < other for other in interactions):
            deviance, rank = _smaller(
                result, model.terms[:place] + model.terms[place + 1 :], "drop1"
            )
            df, chosen = result.estimate.rank - rank, result.term_of_coefficients() == place
            test = compared(result, chosen, deviance, df, dispersion, spare)
            rows.append((term.name(model.variables), df, deviance, *test))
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
    change = small.estimate.deviance - large.estimate.deviance
    if hasattr(large.family, "theta"):  # Each has its own, so their deviances do not compare.
        change = 2 * (log_likelihood(large) - log_likelihood(small))
    dispersion = large.uncertainty.dispersion if large.family.estimates_dispersion else None
    statistic, p_value = deviance_test(change, df, dispersion, large.df_residual)
    return {"statistic": [statistic], "df": [df], "p_value": [p_value]}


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
