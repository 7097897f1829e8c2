"""Limits on the size of a model, checked before anything of that size is built."""

from __future__ import annotations

from pdlogit.errors import GlmError
from pdlogit.families.family import Family
from pdlogit.formula.terms import Term
from pdlogit.messages import shown
from pdlogit.model.model import Model

MAX_COEFFICIENTS = 8_000  # Besides those of the largest factor.
MAX_PRODUCT = 100_000_000  # Of the largest factor's coefficients and the others.
MAX_LEVELS = 2_000_000
MAX_CONTRAST_LEVELS = 1_000


def check_levels(name: str, levels: int, nobs: float) -> None:
    if levels > 50 and levels > 0.9 * nobs:
        raise GlmError(
            f"{shown(name)} has {levels:,} levels in {nobs:,.0f} rows, so it is an id and not a "
            "factor. Remove it from the formula, or convert it if it holds numbers or dates."
        )


def check_size(model: Model, family: Family, nobs: float) -> None:
    """For estimators that factorise X'WX."""
    terms, variables = model.terms, model.variables
    outputs = len(family.compared_outcomes(model.response.labels)) or 1
    sizes = [term.size(variables) for term in terms]
    if sum(sizes) * outputs <= MAX_COEFFICIENTS:
        return

    def is_eliminable(term: Term) -> bool:
        coded = (variables[v] for v in term.variables)
        return all(variable.levels is not None and variable.contrast is None for variable in coded)

    candidates = [place for place, term in enumerate(terms) if is_eliminable(term)]
    largest = max(candidates, key=sizes.__getitem__, default=None)
    levels = 0 if largest is None else sizes[largest] * outputs
    others = sum(sizes) * outputs - levels
    is_mostly_empty = levels > max(MAX_COEFFICIENTS, nobs * outputs)
    if (
        others <= MAX_COEFFICIENTS
        and levels * others <= MAX_PRODUCT
        and not is_mostly_empty
        and levels <= MAX_LEVELS
    ):
        return
    culprits = sorted(range(len(terms)), key=lambda place: -sizes[place])[:2]
    named = "".join(
        f", {sizes[place] * outputs:,} of them from {shown(terms[place].name(variables))}"
        for place in culprits
        if terms[place].variables
    )
    raise GlmError(
        f"The model has {sum(sizes) * outputs:,} coefficients{named}. "
        f"The limits are {MAX_LEVELS:,} for the "
        f"largest factor, and no more than the rows; {MAX_COEFFICIENTS:,} for all other terms; and "
        f"{MAX_PRODUCT:,} for the product of the two. Remove id columns, or pool rare levels."
    )
