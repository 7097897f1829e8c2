"""One model for each term of a formula: the crude estimates that adjusted ones are set beside."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Table, stacked
from pdlogit.errors import GlmError
from pdlogit.estimators.choice import estimator_of
from pdlogit.estimators.grouped import fit_groups
from pdlogit.estimators.single import fit_one
from pdlogit.families.family import check_ratios
from pdlogit.formula.expression import Expression
from pdlogit.frame.source import Source
from pdlogit.inference import coefficients
from pdlogit.messages import shown
from pdlogit.model.recipe import Recipe
from pdlogit.results.collection import Collection
from pdlogit.results.result import Result
from pdlogit.runtime.progress import Progress

Term = tuple[Expression, ...]


class Screen(NamedTuple):
    table: Table
    results: list[Result]  # Without their rows.
    notices: list[Warning]


def screen(
    recipe: Recipe, source: Source, conf_level: float, exponentiate: bool, progress: bool
) -> Screen:
    estimator = estimator_of(recipe)
    estimator.check(recipe)
    if estimator.lacks_inference:
        raise GlmError(f"screen does not apply. {estimator.lacks_inference}")
    if not recipe.formula.terms:
        raise GlmError("The formula has no term to screen. Add some, as in 'y ~ x + g'.")
    tables, results = [], []
    notices: dict[str, Warning] = {}
    for term in recipe.formula.terms:
        fits, found = _fit(recipe, term, source, progress)
        if exponentiate:
            check_ratios(fits.first.family)
        tables.append(fits.table(partial(_coefficients, term)))
        results += [result.without_rows() for result in fits.fitted.values()]
        notices |= {str(notice): notice for notice in found}  # Those on the response repeat.
    table = stacked(tables)
    nobs = table.pop("nobs")
    table = coefficients.tidy(table, conf_level, exponentiate) | {"nobs": nobs}
    return Screen(table, results, list(notices.values()))


def _fit(
    recipe: Recipe, term: Term, source: Source, progress: bool
) -> tuple[Collection, list[Warning]]:
    """An interaction keeps the formula's terms that it contains, and so its meaning."""
    inner = [other for other in recipe.formula.terms if set(other) < set(term)]
    recipe = replace(recipe, formula=replace(recipe.formula, terms=(*inner, term)))
    try:
        if recipe.options.by:
            groups, notices = fit_groups(recipe, source, progress)
            return Collection(groups=groups), notices
        with Progress(progress):
            result, notices = fit_one(recipe, source)
        return Collection(result), notices
    except GlmError as error:
        name = ":".join(variable.name for variable in term)
        raise type(error)(f"In the model of {shown(name)}: {error}") from None


def _coefficients(term: Term, result: Result) -> Table:
    """A main effect's model has nothing else, unless it is an indicator of the filled gaps."""
    model, labels = result.model, result.labels
    places = [place for place, each in enumerate(model.terms) if len(each.variables) == len(term)]
    chosen = np.flatnonzero(np.isin(labels.terms, places))
    return {name: [values[k] for k in chosen] for name, values in labels.keys.items()} | {
        "estimate": result.estimate.reported[chosen],
        "std_error": result.std_errors[chosen],
        "df": np.full(len(chosen), result.uncertainty.df),
        "nobs": np.full(len(chosen), int(result.nobs)),
    }
