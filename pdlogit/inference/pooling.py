"""Rubin's rules for the fits to m imputed copies of one data set.

With estimates Q_i and variances U_i, the pooled estimate is mean(Q), and its variance is
T = mean(U) + (1 + 1/m) var(Q). The share of T that imputation adds is lambda = 1 - mean(U) / T.
The degrees of freedom are Barnard and Rubin's, for v of them in complete data:
1 / df = lambda^2 / (m - 1) + (v + 3) / ((v + 1) v (1 - lambda)).
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pdlogit.arrays import Table
from pdlogit.errors import GlmError
from pdlogit.estimators.choice import estimator_of
from pdlogit.inference.coefficients import tidy
from pdlogit.messages import listed
from pdlogit.results.collection import Collection
from pdlogit.results.result import Result


def pool(results: Collection, conf_level: float, exponentiate: bool) -> Table:
    fits = _imputations(results)
    m, first = len(fits), fits[0]
    estimates = np.array([fit.estimate.reported for fit in fits])
    within = np.mean([fit.std_errors**2 for fit in fits], axis=0)
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    total = within + between
    share, complete = between / total, min(first.uncertainty.df, first.df_residual)
    df = 1 / (share**2 / (m - 1) + (complete + 3) / ((complete + 1) * complete * (1 - share)))
    table = {"estimate": estimates.mean(axis=0), "std_error": np.sqrt(total), "df": df}
    table = tidy(first.labels.keys | table, conf_level, exponentiate)
    table |= {"df": df, "fmi": share + (1 - share) * 2 / (df + 3)}
    # Cutpoints come last, and their exponentials are no ratios.
    kept = np.count_nonzero(~first.labels.is_cutpoint) if exponentiate else None
    return {name: values[:kept] for name, values in table.items()}


def _imputations(results: Collection) -> list[Result]:
    groups = results.groups
    if groups is None or len(groups.outcomes) < 2:
        raise GlmError(
            "pool needs a fit to each of several imputations. Stack them in one frame, and name "
            "the column that numbers them, as in by='imputation'."
        )
    if len(groups.names) > 1:
        raise GlmError(
            f"pool takes each group for an imputation of the same rows, and by has "
            f"{listed(groups.names)}. Keep only the column that numbers the imputations."
        )
    if reason := estimator_of(groups.recipe).lacks_inference:
        raise GlmError(f"pool does not apply. {reason}")
    for group, outcome in enumerate(groups.outcomes):
        if not isinstance(outcome, Result):
            raise GlmError(f"There is no fit to pool for {groups.describe(group)}: {outcome}")
        if _coding(outcome) != _coding(results.first):
            raise GlmError(
                f"The levels in {groups.describe(group)} are not those in {groups.describe(0)}, so "
                "their coefficients mean different things. Merge the rare levels."
            )
    return list(results.fitted.values())


def _coding(result: Result) -> list[Any]:
    model = result.model
    coded = [model.variables[place].levels for term in model.terms for place in term.variables]
    return [model.response.labels, model.column_names, *coded]
