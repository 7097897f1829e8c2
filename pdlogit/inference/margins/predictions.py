"""Predictive margins: the mean prediction with every row set to the same values."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.distributions import critical
from pdlogit.errors import GlmError
from pdlogit.families.family import Family
from pdlogit.families.links import LINKS
from pdlogit.frame.source import Source
from pdlogit.inference.margins.averages import Averages, averaging_for, keyed
from pdlogit.inference.margins.counterfactuals import scenario_sums
from pdlogit.inference.margins.inputs import Settings
from pdlogit.inference.margins.means import has_outcomes
from pdlogit.inference.margins.population import Population
from pdlogit.inference.margins.scenarios import crossed
from pdlogit.messages import listed
from pdlogit.results.result import Result

_QUARTILES = (0, 0.25, 0.5, 0.75, 1)


def margins(
    result: Result,
    variables: Sequence[Any] = (),
    by: Sequence[Any] = (),
    at: Any = None,
    source: Source | None = None,
    conf_level: float = 0.95,
    unseen: str = "refuse",
) -> Table:
    averaging = averaging_for(result, "margins")
    everyone = Population.of(result, source, "margins", by, unseen)
    population, settings = everyone.at("average" if at is None else at)
    names = [everyone.inputs.resolved(name, "margins") for name in variables]
    if len(set(names)) < len(names):
        raise GlmError(f"The variables {listed(variables)} repeat. Name each once.")
    headings = {name: name for name in everyone.listed(at) if name not in names}
    for name, heading in zip(names, variables):
        settings[name] = settings.pop(name) if name in settings else _own_values(everyone, name)
        headings[name] = heading

    averages = Averages.of(averaging, population)
    averages.check_size(prod(len(setting.labels) for setting in settings.values()))
    scenarios = crossed(*(setting.scenarios for setting in settings.values()))
    (means,) = population.means([partial(scenario_sums, averages.summation, scenarios)])
    estimand = averages.estimand(means)
    errors = averages.std_errors(estimand)
    reach = critical(conf_level, result.uncertainty.df) * errors
    low, high = _interval(result.family, estimand.value, reach)
    keys = [{heading: settings[name].labels} for name, heading in headings.items()]
    return keyed(
        [averages.outcome_keys(), population.keys, *keys],
        {"estimate": estimand.value, "std_error": errors, "conf_low": low, "conf_high": high},
    )


def _own_values(population: Population, name: Hashable) -> Settings:
    inputs = population.inputs
    levels = inputs.levels(name) or np.unique(population.quantiles(name, _QUARTILES)).tolist()
    return inputs.settings(name, levels)


def _interval(family: Family, mean: Array, reach: Array) -> tuple[Array, Array]:
    """Symmetric on the scale of the link, or for several outcomes on that of the log odds."""
    link = LINKS["logit"] if has_outcomes(family) else family.link
    if link.limits is None and not family.is_bounded:
        return mean - reach, mean + reach
    centre, (low, high) = link.forward(mean), family.eta_range
    step = np.where(reach == 0, 0, reach / link.derivative(centre, mean))
    ends = np.stack([centre - step, centre + step])
    ends = link.mean(np.where((low <= centre) & (centre <= high), np.clip(ends, low, high), ends))
    return np.minimum(*ends), np.maximum(*ends)
