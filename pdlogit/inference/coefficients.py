"""Tables with a row for each coefficient."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array, Table
from pdlogit.distributions import exponentiated, wald_columns
from pdlogit.errors import GlmError
from pdlogit.estimators.choice import estimator_of
from pdlogit.families.categorical import Multinomial
from pdlogit.inference.estimand import Estimand
from pdlogit.inference.profile import profile
from pdlogit.results.result import Result

MAX_MATRIX = 20_000  # Coefficients in `vcov`, which is then 3 GB.


def estimates(result: Result, conf_level: float, conf_method: str, baseline: Hashable) -> Table:
    """The columns of `tidy` that need the fit. `tidy` adds the rest for all groups at once."""
    values, errors = result.estimate.reported, result.std_errors
    if baseline is not None:
        if not isinstance(result.family, Multinomial) or result.family.baseline is None:
            raise GlmError("baseline is for multinomial fits without a penalty. Leave it out.")
        code = result.model.response.code_of(baseline)
        other = replace(result.family, baseline=code)
        if conf_method == "profile":
            refitted = estimator_of(result.model.recipe).fit(
                result.model, result.model_frame("A profile interval"), other
            )
            return estimates(refitted, conf_level, conf_method, None)
        restated = Estimand.linear(result.estimate, _against(result, result.family.baseline, code))
        values, errors = restated.value, restated.std_errors(result.uncertainty)
        likelihood = replace(result.estimate.likelihood, family=other)
        result = replace(result, estimate=replace(result.estimate, likelihood=likelihood))
    table = result.labels.keys | {
        "estimate": values,
        "std_error": errors,
        "df": [result.uncertainty.df] * len(values),
    }
    return table | profile(result, conf_level) if conf_method == "profile" else table


def _against(result: Result, fitted: int, baseline: int) -> sparse.csr_array:
    """The forms that compare each outcome with `baseline`, in place of the `fitted` one."""
    same = np.eye(result.categorical.outcomes)
    pairs = np.delete(np.delete(same - same[baseline], baseline, 0), fitted, 1)
    return sparse.kron(
        sparse.csr_array(pairs), sparse.eye_array(len(result.model.column_names)), "csr"
    )


def tidy(table: Table, conf_level: float, exponentiate: bool) -> Table:
    profiled = {name: table.pop(name) for name in _PROFILED if name in table}
    df = np.asarray(table.pop("df"))
    table |= wald_columns(table["estimate"], table["std_error"], df, conf_level) | profiled
    return exponentiated(table) if exponentiate else table


_PROFILED = ("statistic", "p_value", "conf_low", "conf_high")


def odds_ratios(table: Table) -> Table:
    """From an exponentiated `tidy`."""
    ratios = {"odds_ratio": table.pop("estimate")}
    ratios |= {name: table.pop(name) for name in ("conf_low", "conf_high", "p_value")}
    return {name: table[name] for name in table if name not in ("std_error", "statistic")} | ratios


def covariance_matrix(result: Result) -> Array:
    if (size := len(result.estimate.reported)) > MAX_MATRIX:
        raise GlmError(
            f"vcov would be {size:,} by {size:,}, over the limit of {MAX_MATRIX:,}. "
            "Use tidy() or wald(), which do not build it."
        )
    matrix, unknown = result.covariance.matrix(), np.isnan(result.std_errors)
    matrix[unknown] = matrix[:, unknown] = np.nan
    return (matrix + matrix.T) / 2


def check_has_references(result: Result) -> None:
    """Under a penalty no level is the reference, and a level's own coefficient is no ratio."""
    model, family = result.model, result.family
    if estimator_of(model.recipe).has_references:
        return
    if family.compared_outcomes(model.response.labels) or any(v.levels for v in model.variables):
        raise GlmError(
            "Under a penalty every level has a coefficient, so their exponentials are no ratios to "
            "a reference. Use regression_table(), or contrasts(exponentiate=True)."
        )
