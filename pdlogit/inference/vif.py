"""Variance inflation factors."""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Table
from pdlogit.errors import GlmError
from pdlogit.inference.estimand import Estimand
from pdlogit.inference.wald import MAX_JOINT, picking
from pdlogit.matrix.arrow import Arrow, Cholesky
from pdlogit.results.result import Result
from pdlogit.results.uncertainty import diagonal_scale


def vif(result: Result) -> Table:
    """Fox and Monette's generalised factors, from the covariance of the estimates.

    For the slopes' correlations R, a term's is det R_tt det (R^-1)_tt, over its own columns t.
    """
    model, terms = result.model, result.labels.terms
    chosen = (terms >= 0) & np.isfinite(result.estimate.reported)
    if chosen.sum() > MAX_JOINT:
        raise GlmError(f"vif allows {MAX_JOINT:,} coefficients. Leave out the largest factor.")
    matrix = np.nan_to_num(
        Estimand.linear(result.estimate, picking(chosen)).covariance(result.uncertainty).matrix()
    )
    scale = diagonal_scale(matrix)
    matrix = matrix / scale / scale[:, None]
    cholesky = Cholesky(Arrow(matrix, np.arange(len(matrix))), None)
    factor = cholesky.inverse_factor()  # F F' is R^-1.
    table: Table = {"term": [], "df": [], "gvif": []}
    for place, term in enumerate(model.terms):
        if term.variables:
            own = terms[chosen] == place
            is_known = chosen[terms == place].all() and cholesky.is_full_rank
            blocks = matrix[np.ix_(own, own)], np.dot(factor[own], factor[own].T)
            logs = [np.linalg.slogdet(block)[1] if is_known else np.nan for block in blocks]
            table["term"].append(term.name(model.variables))
            table["df"].append(int((~result.estimate.aliased[terms == place]).sum()))
            table["gvif"].append(float(np.exp(sum(logs))))
    return table
