"""What a fit with absorbed effects tells its user: warnings, notes and the effects themselves."""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Table
from pdlogit.errors import InferenceWarning
from pdlogit.estimators.absorbed.estimate import absorbed
from pdlogit.estimators.findings import findings_within
from pdlogit.estimators.incidental import incidental_bias
from pdlogit.formula.terms import Variable
from pdlogit.messages import counted
from pdlogit.results.result import Result


def findings(result: Result) -> list[Warning]:
    """Effects at their limits are the usual thing in a panel, and get a note but no warning."""
    found = findings_within(
        result,
        groups="the absorbed levels",
        determiner="The absorbed effects",
        advice="The others are those of the model without them.",
    )
    return [*found, *incidental_bias(result), *map(InferenceWarning, result.cautions)]


def _factors(result: Result) -> list[tuple[Variable, slice]]:
    """In the formula's order, each with its span among the levels."""
    model, groupings = result.model, absorbed(result).groupings
    spans = dict(zip(groupings.places, groupings.spans))
    places = (model.places[factor] for factor in model.recipe.formula.absorbed)
    return [(model.variables[place], spans[place]) for place in places]


def notes(result: Result) -> list[str]:
    found, factors = absorbed(result).effects, _factors(result)
    sizes = (f"{v.name} ({counted(len(v.levels or ()), 'level')})" for v, _ in factors)
    lines = [f"Absorbed: {', '.join(sizes)}. Tests are of the terms, given these."]
    if found.n_separated:
        pure = [(v.name, int(found.peeled.levels[span].sum())) for v, span in factors]
        levels = ", ".join(f"{counted(count, 'level')} of {name}" for name, count in pure if count)
        rows = counted(found.n_separated, "row")
        line = f"At their limit: {rows}, which say nothing of the finite estimates"
        lines.append(f"{line} ({levels} with a single outcome)" if levels else line)
    if not found.is_rank_exact:
        lines.append(
            "Some absorbed levels may repeat others, so the residual degrees of freedom are a "
            "lower bound"
        )
    return [*lines, *map(str, incidental_bias(result))]


def effects(result: Result) -> list[Table]:
    """The rows of `group_effects` for each factor."""
    reported, tables = absorbed(result).effects.reported, []
    for variable, span in _factors(result):
        levels = list(variable.levels or ())
        tables.append(
            {
                "group": [variable.name] * len(levels),
                "level": levels,
                "term": ["Intercept"] * len(levels),
                "estimate": reported[span],
                "std_error": np.full(len(levels), np.nan),
            }
        )
    return tables
