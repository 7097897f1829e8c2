"""Responses and weights that a family cannot have given."""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.matrix.rows import Rows
from pdlogit.messages import counted, listed, shown
from pdlogit.model.options import Options
from pdlogit.model.response import Response

_WHOLE = 1e-3  # As in R, a count this near a whole number is one.
_SURVEY = "Use weight_type='sampling' for survey weights"


def check_rows(rows: Rows, response: Response, options: Options) -> None:
    if options.weight_type == "frequency" and rows.count is not None:
        cause = f"The frequencies {shown(options.weights)} are fractional"
        _whole(rows.used(rows.count), cause, "Use weight_type='sampling' or 'precision'")
    if response.kind in ("number", "shares"):
        _check_range(rows.used(rows.y), response, options)
    if not options.kind.estimates_dispersion:
        _check_counts(rows, response, options)


def _check_range(y: Array, response: Response, options: Options) -> None:
    kind = options.kind
    low, high = (0, 1) if response.is_binary else kind.mean_range
    if low > -np.inf:
        _refuse(
            (y < low) | (y > high) if kind.reaches_edges else y <= low,
            y,
            f"The response {shown(response.name)} is outside the range of the {kind.name} family",
            "Correct or drop those rows, or use another family",
        )


def _check_counts(rows: Rows, response: Response, options: Options) -> None:
    """With the dispersion fixed, a weight says how much was counted, and sets every error."""
    y, name = rows.used(rows.y), shown(response.name)
    weight = None if options.weight_type == "sampling" else rows.used(rows.weight)
    # Robust errors do not rest on the family's variance, and a penalised fit has no errors.
    trusts_variance = options.cov == "model" and not options.is_penalised
    if response.is_binary:
        if weight is not None:
            trials = weight if rows.trials is None else rows.used(rows.trials)
            cause = f"The response {name} and its weights make fractional successes or failures"
            for counts in (y * trials, (1 - y) * trials):
                _whole(counts, cause, f"{_SURVEY}, or the quasibinomial family")
    elif response.kind == "outcomes":
        if weight is not None and trusts_variance:
            _whole(weight, f"The weights {shown(options.weights)} are fractional counts", _SURVEY)
    else:
        if options.kind.needs_whole_numbers or (weight is None and trusts_variance):
            remedy = "Model a count with exposure=, or use quasipoisson, or poisson with cov='HC1'"
            _whole(y, f"The response {name} is not a whole number", remedy)
        if weight is not None and trusts_variance:
            cause = f"The response {name} and its weights make fractional counts"
            _whole(y * weight, cause, f"{_SURVEY}, or the quasipoisson family")


def _whole(values: Array, cause: str, remedy: str) -> None:
    _refuse(is_fractional(values), values, cause, remedy)


def _refuse(bad: Array, values: Array, cause: str, remedy: str) -> None:
    if bad.any():
        examples = listed(np.unique(values[bad][:1000]).tolist(), 4)
        raise GlmError(f"{cause} in {counted(bad.sum(), 'row')} ({examples}). {remedy}.")


def is_fractional(values: Array) -> Array:
    if values.dtype.kind != "f":
        return np.zeros(1, bool)
    nearest = np.rint(values)
    return np.asarray(abs(values - nearest) > np.where(nearest == 0, 0, _WHOLE))
