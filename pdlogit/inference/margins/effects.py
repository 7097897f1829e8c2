"""Marginal effects: slopes, and comparisons of the mean prediction between scenarios."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.distributions import exponentiated, wald_columns
from pdlogit.errors import GlmError
from pdlogit.formula.terms import spelt
from pdlogit.frame.source import Source
from pdlogit.inference.margins import SLOPE
from pdlogit.inference.margins.averages import Averages, averaging_for, keyed
from pdlogit.inference.margins.counterfactuals import scenario_sums
from pdlogit.inference.margins.inputs import Inputs
from pdlogit.inference.margins.population import Population
from pdlogit.inference.margins.scenarios import Scenario, crossed
from pdlogit.inference.margins.slopes import Slopes
from pdlogit.messages import shown
from pdlogit.results.result import Result

SCALES = ("difference", "ratio", "odds_ratio")


class Effect(NamedTuple):
    """Each scenario after the first against the first. A slope has no scenarios."""

    term: Hashable
    contrasts: list[str]
    scenarios: list[Scenario]


def marginal_effects(
    result: Result,
    variables: Sequence[Any] = (),
    by: Sequence[Any] = (),
    at: Any = "average",
    scale: str = "difference",
    change: Mapping[Any, Any] | None = None,
    source: Source | None = None,
    conf_level: float = 0.95,
) -> Table:
    averaging, response = averaging_for(result, "marginal_effects"), result.model.response
    if scale == "odds_ratio" and response.kind == "number":
        raise GlmError(
            f"scale='odds_ratio' needs probabilities, and this fit takes {shown(response.name)} as "
            "a number. Use scale='ratio'."
        )
    everyone = Population.of(result, source, "marginal_effects", by)
    population, settings = everyone.at(at)
    effects = _chosen(everyone.inputs, variables, _changes(everyone.inputs, change), scale)
    averages = Averages.of(averaging, population)
    count = sum(len(effect.scenarios) or 1 for effect in effects)
    averages.check_size(count * prod(len(setting.labels) for setting in settings.values()))
    backgrounds = crossed(*(setting.scenarios for setting in settings.values()))
    means = _means(averages, population, effects, backgrounds, scale)

    rows = {
        "term": [effect.term for effect in effects for _ in effect.contrasts],
        "contrast": [contrast for effect in effects for contrast in effect.contrasts],
    }
    estimand = averages.estimand(means)
    is_open = np.zeros(len(estimand.value), bool)
    if averages.summation.is_probed:
        # A comparison with a limit has a value but no error. A slope at one has neither.
        linear = averages.linear(means)
        is_slope = np.resize([not e.scenarios for e in effects for _ in e.contrasts], len(linear))
        is_open = averages.summation.averaging.diverges(linear)
        is_unknown = averages.summation.averaging.is_arbitrary(linear) | (is_open & is_slope)
        estimand = replace(estimand, value=np.where(is_unknown, np.nan, estimand.value))
    errors = np.where(is_open, np.nan, averages.std_errors(estimand))
    columns = wald_columns(estimand.value, errors, result.uncertainty.df, conf_level)
    keys = [{name: settings[name].labels} for name in everyone.listed(at)]
    return keyed(
        [averages.outcome_keys(), population.keys, *keys, rows],
        columns if scale == "difference" else exponentiated(columns),
    )


def _changes(inputs: Inputs, change: Any) -> dict[Any, float]:
    if not isinstance(change, Mapping | None):
        raise GlmError(f"change={shown(change)} will not do: give a dict, such as {{'age': 10}}.")
    changes = {}
    for given, amount in (change or {}).items():
        if inputs.labels(name := inputs.resolved(given, "change")) is not None:
            raise GlmError(
                f"{shown(given)} has levels, which are compared. Leave it out of change."
            )
        changes[name] = inputs.number(name, amount, "change")
        if not changes[name]:
            raise GlmError(f"change[{shown(given)}] is zero. Leave it out to get the slope.")
    return changes


def _chosen(
    inputs: Inputs, variables: Sequence[Any], changes: dict[Any, float], scale: str
) -> list[Effect]:
    named = [inputs.resolved(name, "marginal_effects") for name in variables]
    if strays := [name for name in changes if named and name not in named]:
        raise GlmError(f"change names {shown(strays[0])}. Add it to the variables, or remove it.")
    effects: dict[tuple[Any, str], Effect] = {}  # A factor made of two columns comes up twice.
    for name in named or [*inputs.names, *changes]:
        found = list(_effects_of(inputs, name, changes.get(name), scale))
        if named and not found:
            raise GlmError(
                f"{shown(name)} is a number, and scale={scale!r} compares two values. Say which, "
                f"as in change={{{shown(name)}: 1}}."
            )
        effects |= {(effect.term, effect.contrasts[0]): effect for effect in found}
    if not effects:
        if scale == "difference" or not inputs.names:
            raise GlmError("The model has no predictor. Use margins() or tidy().")
        raise GlmError(
            f"The model has no factor, and scale={scale!r} compares two values. Say which, as in "
            f"change={{{shown(inputs.names[0])}: 1}}."
        )
    return list(effects.values())


def _effects_of(
    inputs: Inputs, name: Hashable, change: float | None, scale: str
) -> Iterator[Effect]:
    model, sign = inputs.model, "-" if scale == "difference" else "/"

    def against_first(term: Hashable, factor: Any, levels: Sequence[Any]) -> Effect:
        labels, scenarios = inputs.settings(factor, levels)
        first, *others = map(spelt, labels)
        return Effect(term, [f"{other} {sign} {first}" for other in others], scenarios)

    if change is None and (levels := inputs.levels(name)) is not None:
        if len(levels) < 2:  # A loaded fit takes the levels inside an expression from `data`.
            raise GlmError(f"{shown(name)} has one level in these rows. Give rows with several.")
        yield against_first(name, name, levels)
        return
    if change is None:
        change = inputs.step(name)
    if change is not None:
        yield Effect(name, [f"{change:+.15g}"], [Scenario(), Scenario(changes={name: change})])
        return
    if not inputs.knows_pairs:
        raise GlmError(
            f"This fit's file does not say whether {shown(name)} had just two values, which "
            f"would be compared. Give change={{{shown(name)}: 1}}, or fit the model again."
        )
    uses = [model.variables[place] for place in inputs.uses.get(name, ())]
    if scale == "difference" and (not uses or any(variable.levels is None for variable in uses)):
        yield Effect(name, [SLOPE], [])
    for variable in uses:
        if variable.levels is not None:  # A factor that is derived from it, as by cut().
            is_alone = len(uses) == len(model.recipe.scope.columns(variable.expression)) == 1
            yield against_first(name if is_alone else variable.name, variable.name, variable.levels)


def _means(
    averages: Averages,
    population: Population,
    effects: list[Effect],
    backgrounds: list[Scenario],
    scale: str,
) -> Array:
    """For each background, each contrast in turn. A ratio comes as its logarithm."""
    summation, sums = averages.summation, []
    names = [effect.term for effect in effects if not effect.scenarios]
    slopes = Slopes(summation, names, averages.result.labels.terms)
    for background in backgrounds:
        sums += [partial(slopes.sums, background)] if names else []
        cases = (crossed([background], e.scenarios) for e in effects if e.scenarios)
        sums += [partial(scenario_sums, summation, scenarios) for scenarios in cases]
    found, means = iter(population.means(sums)), []
    for _ in backgrounds:
        each_slope = iter(next(found)[:, None] if names else ())
        for effect in effects:
            if effect.scenarios:
                levels = _on_scale(next(found), scale, summation.outcomes)
                means.append(levels[1:] - levels[0])
            else:
                means.append(next(each_slope))
    return np.concatenate(means)


def _on_scale(means: Array, scale: str, outcomes: int) -> Array:
    """The means, or their logs or log odds, with the derivatives to match."""
    if scale == "difference":
        return means
    mean = means[:, :outcomes, :, :1].copy()
    if scale == "ratio":  # Two negative means have a ratio too.
        value, derivative = np.log(mean * np.where(mean[0] < 0, -1, 1)), 1 / mean
    else:
        value, derivative = np.log(mean / (1 - mean)), 1 / (mean * (1 - mean))
    means[:, :outcomes] *= derivative
    means[:, :outcomes, :, :1] = value
    return means
