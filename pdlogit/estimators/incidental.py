"""The incidental parameter problem: an effect for each small group biases a binary fit's slopes.

More groups do not help, as each brings a parameter of its own. With T rows in a group the slopes
are too large by roughly 1 / (T - 1), and for pairs a logit's are doubled.
"""

from __future__ import annotations

from pdlogit.errors import BiasWarning
from pdlogit.formula.terms import Variable
from pdlogit.messages import shown
from pdlogit.results.result import Result

_FEW_ROWS = 10  # In a group, on average. With more, the bias is about a tenth or less.
_MANY_GROUPS = 10  # Fewer are the levels of an ordinary factor in a small study.


def incidental_bias(result: Result) -> list[Warning]:
    """A warning if a factor of the model, absorbed or as dummies, has groups of a few rows."""
    model, family = result.model, result.family
    # A model that is linear in the mean, or in its logarithm, has no such bias.
    if model.response.kind != "binary" or family.link.limits != (0, 1):
        return []
    if not any(variable.levels for variable in model.variables):
        return []
    dummies = [term.variables[0] for term in model.terms if len(term.variables) == 1]
    absorbed = [model.places[factor] for factor in model.recipe.formula.absorbed]
    place = max(dummies + absorbed, key=lambda p: _groups(model.variables[p]), default=None)
    if place is None or all(term.variables in ((), (place,)) for term in model.terms):
        return []
    factor = model.variables[place]
    if not _MANY_GROUPS <= _groups(factor) >= result.nobs / _FEW_ROWS:
        return []
    names = factor.expression.names
    remedy = f"conditional_on={shown(names[0])}" if len(names) == 1 else "conditional_on="
    return [
        BiasWarning(
            f"{shown(factor.name)} has an effect for each of {_groups(factor):,} groups of about "
            f"{result.nobs / _groups(factor):.0f} rows. With so few rows the other estimates are "
            f"biased away from zero, by as much as double for pairs. For a logit without that "
            f"bias, take it out of the formula and pass {remedy}."
        )
    ]


def _groups(variable: Variable) -> int:
    return len(variable.levels or ())
