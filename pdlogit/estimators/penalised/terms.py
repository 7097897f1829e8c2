"""The options of a penalised fit, and which of its terms the penalty is on."""

from __future__ import annotations

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from pdlogit.errors import GlmError
from pdlogit.families.links import LINKS
from pdlogit.formula.expression import Expression
from pdlogit.formula.parse import parse
from pdlogit.formula.terms import Term, code_terms
from pdlogit.messages import listed, shown, suggestion
from pdlogit.model.model import Model
from pdlogit.model.options import Options
from pdlogit.model.recipe import Recipe
from pdlogit.validation import choice, fraction

#: Each penalty's share of absolute values. Only that of the elastic net can be changed.
L1_RATIOS = {"ridge": 0.0, "lasso": 1.0, "elastic_net": 0.5}
RULES = ("cv", "1se")


def l1_ratio_of(options: Options) -> float:
    return float(L1_RATIOS[str(options.penalty)] if options.l1_ratio is None else options.l1_ratio)


def given_strength(options: Options) -> float | None:
    """None if cross-validation is to choose it."""
    return None if isinstance(options.strength, str | None) else float(options.strength)


def check_options(options: Options) -> None:
    choice("penalty", options.penalty, L1_RATIOS)
    if options.l1_ratio is not None:
        if options.penalty != "elastic_net":
            raise GlmError(
                f"l1_ratio is for penalty='elastic_net', and {options.penalty} fixes it. "
                "Leave it out."
            )
        fraction("l1_ratio", options.l1_ratio, ends=True)
    _check_strength(options.strength)
    if options.folds is not None and given_strength(options) is not None:
        raise GlmError(
            "folds is for choosing the strength, which is given. Leave one of them out, "
            "or pass the folds to cross_validate()."
        )
    if options.baseline is not None:
        raise GlmError(
            "A penalised fit has coefficients for every outcome, and no baseline. Leave it out."
        )
    is_set_by_weights = options.cov == "HC1" and options.weight_type == "sampling"
    if options.cov not in ("model", "cluster") and not is_set_by_weights:
        raise GlmError("A penalised fit has no standard errors for cov= to choose. Leave it out.")
    kind = options.kind
    usable = [name for name in kind.links if not kind(LINKS[name]).has_boundary]
    if options.link not in usable:
        raise GlmError(
            f"A penalised {options.family} fit does not take the {options.link} link, which can "
            f"put means on the edge of their range, and past it for held-out rows. "
            f"Choose from {listed(usable)}."
        )


def _check_strength(strength: Any) -> None:
    is_number = isinstance(strength, Real) and not isinstance(strength, bool)
    if not (0 < strength < np.inf if is_number else strength in (None, *RULES)):
        raise GlmError(
            f"strength={shown(strength)} will not do: give a number above 0, 'cv' or '1se'. "
            "For no penalty, leave penalty= out."
        )


def unpenalised_products(recipe: Recipe) -> set[frozenset[Expression]]:
    """The terms that `unpenalized` names, as the table does or as a formula would."""
    if not recipe.options.unpenalized:
        return set()
    known = {":".join(e.name for e in term): frozenset(term) for term in recipe.formula.terms}
    found: set[frozenset[Expression]] = set()
    for name in map(str, recipe.options.unpenalized):
        products = {known[name]} if name in known else _parsed(name)
        if not products or not products <= {*known.values()}:
            raise GlmError(
                f"unpenalized names {shown(name)}, which is no term of the formula. "
                f"{suggestion(name, known)}"
            )
        found |= products
    return found


def _parsed(text: str) -> set[frozenset[Expression]]:
    try:
        return {frozenset(term) for term in parse(f"y ~ {text}").terms}
    except GlmError:
        return set()


def unpenalised_terms(model: Model) -> tuple[Term, ...]:
    """With the intercept, and coded as in a model of their own: nothing else identifies them."""
    products = unpenalised_products(model.recipe)
    chosen = [
        term.variables
        for term in (model.terms if products else ())
        if frozenset(model.variables[v].expression for v in term.variables) in products
    ]
    return code_terms(chosen, model.variables, model.recipe.formula.intercept)


def recoded(model: Model) -> Model:
    """Every level in a penalised term gets a column, so that no reference matters."""
    free = {term.variables: term for term in unpenalised_terms(model)}
    terms = (
        free.get(term.variables) or Term(term.variables, (False,) * len(term.variables))
        for term in model.terms
    )
    return replace(model, terms=tuple(terms))
