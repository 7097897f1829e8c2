"""One row about the whole model."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdlogit.arrays import Table, stacked
from pdlogit.frame import verbs
from pdlogit.frame.columns import Subset
from pdlogit.frame.source import Source
from pdlogit.inference.likelihood import log_likelihood, null_deviance
from pdlogit.inference.nested import compared
from pdlogit.results.groups import Groups
from pdlogit.results.result import Result, remembered


@remembered
def figures(result: Result) -> dict[str, Any]:
    estimate, uncertainty, family = result.estimate, result.uncertainty, result.family
    slopes = result.term_of_coefficients() >= 0
    nobs, constants = int(result.nobs), len(slopes) - int(np.count_nonzero(slopes))
    spare, df = nobs - estimate.rank, estimate.rank - constants
    null, likelihood = null_deviance(result), log_likelihood(result)
    parameters = estimate.rank + family.further_parameters
    explained = 1 - float(np.divide(estimate.deviance, null))
    statistic, p_value = compared(result, slopes, null, df, uncertainty.dispersion, spare)
    row = {
        "family": family.name,
        "link": family.link.name,
        "event": result.model.response.event,
        "nobs": nobs,
        "n_dropped": result.incomplete,
        "rank": estimate.rank,
        "df_null": nobs - constants,
        "df_residual": spare,
        "null_deviance": null,
        "deviance": estimate.deviance,
        "pseudo_r_squared": explained,
        "log_likelihood": likelihood,
        "aic": 2 * (parameters - likelihood),
        "bic": float(np.log(nobs)) * parameters - 2 * likelihood,
        "dispersion": float(uncertainty.dispersion),
        "statistic": statistic,
        "df": df,
        "p_value": p_value,
        "n_clusters": np.nan if uncertainty.clusters is None else uncertainty.clusters,
        "iterations": len(estimate.history),
        "separated": estimate.separated,
        "boundary": estimate.on_boundary,
    }
    if family.name == "gaussian":
        row["r_squared"] = explained
        row["adj_r_squared"] = 1 - (1 - explained) * (nobs - constants) / spare if spare else np.nan
        row["sigma"] = float(np.sqrt(uncertainty.dispersion))
    if hasattr(family, "theta"):
        row["theta"] = family.theta
    return row


def glance(result: Result) -> Table:
    return {name: [value] for name, value in figures(result).items()}


@remembered
def dropped(result: Result) -> Table:
    return verbs.missing(result.model_frame("dropped").source, result.model.recipe.columns("fit"))


@remembered
def dropped_by_group(groups: Groups) -> Table:
    """Rows with a missing key come last, under missing keys."""
    assert groups.source is not None
    columns, names = groups.source.parts(()).whole("by="), groups.recipe.columns("fit")
    keyless = np.logical_or.reduce([columns.gaps(name) for name in groups.names])
    parts = [(groups.key(g), rows, names) for g, rows in enumerate(groups.members(columns, None))]
    if keyless.any():
        parts.append(
            ((None,) * len(groups.names), np.flatnonzero(keyless), [*groups.names, *names])
        )
    tables = [
        (key, verbs.missing(Source(Subset(columns, rows)), names)) for key, rows, names in parts
    ]
    return stacked(
        [
            {name: [value] * len(t["column"]) for name, value in zip(groups.names, key)} | t
            for key, t in tables
        ]
    )


def history(result: Result) -> Table:
    steps = result.estimate.history
    return {
        "iteration": np.arange(1, len(steps) + 1),
        "deviance": [deviance for deviance, _ in steps],
        "step": [share for _, share in steps],
    }
