"""A fit in the terms of the maketables package, which writes Word and styled LaTeX."""

from __future__ import annotations

from typing import Any

import pandas as pd

from pdlogit.distributions import wald_columns
from pdlogit.inference.glance import figures
from pdlogit.results.result import Result

#: maketables' names, and ours.
_COLUMNS = {
    "b": "estimate",
    "se": "std_error",
    "t": "statistic",
    "p": "p_value",
    "ci95l": "conf_low",
    "ci95u": "conf_high",
}
_FIGURES = {
    "N": "nobs",
    "r2": "r_squared",
    "adj_r2": "adj_r_squared",
    "pseudo_r2": "pseudo_r_squared",
    "ll": "log_likelihood",
    "df_model": "df",
    "df_resid": "df_residual",
}


def coefficient_table(result: Result) -> pd.DataFrame:
    keys, names = result.labels.keys, result.labels.names
    if "outcome" in keys:  # maketables would take "outcome:term" for an interaction.
        names = [f"({outcome}) {term}" for outcome, term in zip(keys["outcome"], keys["term"])]
    table = wald_columns(result.estimate.reported, result.std_errors, result.uncertainty.df, 0.95)
    columns = {theirs: table[ours] for theirs, ours in _COLUMNS.items()}
    return pd.DataFrame(columns, pd.Index(names, name="Coefficient"))


def statistic(result: Result, key: str) -> Any:
    """Any column of `glance` answers to its own name too. None is maketables' word for absent."""
    return figures(result).get(_FIGURES.get(key, key))


def default_statistics(result: Result) -> list[str]:
    return ["N", "r2" if result.family.is_least_squares else "pseudo_r2"]


def absorbed(result: Result) -> str | None:
    return "+".join(factor.name for factor in result.model.recipe.formula.absorbed) or None


def covariance(result: Result) -> dict[str, Any]:
    options = result.model.options
    return {"vcov_type": options.cov, "clustervar": list(options.cluster)}
