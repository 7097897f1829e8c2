"""One row about the whole model."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdlogit.arrays import Table, stacked
from pdlogit.estimators.choice import estimator_of
from pdlogit.frame import verbs
from pdlogit.frame.columns import Subset
from pdlogit.frame.source import Source
from pdlogit.inference.nested import compared
from pdlogit.model.model import FITTED
from pdlogit.results.groups import Groups
from pdlogit.results.result import Result, remembered


@remembered
def figures(result: Result) -> dict[str, Any]:
    estimate, uncertainty, family = result.estimate, result.uncertainty, result.family
    estimator, nobs = estimator_of(result.model.recipe), int(result.nobs)
    null, likelihood = estimator.null(result), estimator.log_likelihood(result)
    spare, df_null = nobs - estimate.rank, nobs - null.rank
    parameters = estimate.rank + estimator.further_parameters(result)
    explained = 1 - float(np.divide(estimate.deviance, null.deviance))
    test = compared(result, result.labels.is_slope, null, uncertainty.dispersion, spare)
    row = {
        "family": family.name,
        "link": family.link.name,
        "event": result.model.response.event,
        "nobs": nobs,
        "n_dropped": result.incomplete,
        "rank": estimate.rank,
        "df_null": df_null,
        "df_residual": spare,
        "null_deviance": null.deviance,
        "deviance": estimate.deviance,
        "pseudo_r_squared": explained,
        "log_likelihood": likelihood,
        "aic": 2 * (parameters - likelihood),
        "bic": float(np.log(nobs)) * parameters - 2 * likelihood,
        "dispersion": float(uncertainty.dispersion),
        **test._asdict(),
        "n_clusters": np.nan if uncertainty.clusters is None else uncertainty.clusters,
        "iterations": len(estimate.history),
        "separated": estimate.separated,
        "boundary": estimate.on_boundary,
    }
    adjustment = df_null / spare if spare else np.nan
    row |= family.figures(explained, uncertainty.dispersion, adjustment)
    return row | estimator.figures(result)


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
    parts = [(groups.key(g), rows, names) for g, rows in enumerate(groups.members(columns, FITTED))]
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
