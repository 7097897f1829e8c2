"""Linear forms in the reported coefficients, and Wald tests of them."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

import numpy as np
from formulaic.utils.constraints import LinearConstraints
from scipy import sparse

from pdlogit.arrays import Array, Table
from pdlogit.distributions import chi_square_tail
from pdlogit.errors import GlmError
from pdlogit.matrix.arrow import Arrow, Cholesky
from pdlogit.matrix.covariance import Covariance
from pdlogit.messages import shown, suggestion
from pdlogit.results.result import Result

MAX_JOINT = 6_000  # Constraints in one test.


def estimate_forms(result: Result, forms: Any) -> tuple[Array, Covariance]:
    """A form that the data leaves free is infinite if its coefficients agree on a sign, else NaN.

    Two infinite coefficients can still have a finite difference.
    """
    estimate = result.estimate
    if isinstance(forms, np.ndarray) and not np.isfinite(estimate.reported).all():
        forms = sparse.csr_array(forms)  # So that zero times infinity is zero.
    values, limit = forms @ estimate.reported, estimate.likelihood.limit
    if limit is not None:
        probe = estimate.predictor.to_user(limit.probe) * ~np.isfinite(estimate.reported)
        is_fixed = (abs(forms @ probe) <= 1e-7 * (abs(forms) @ abs(probe))) & (
            abs(forms) @ estimate.aliased == 0
        )
        values = np.where(is_fixed, forms @ estimate.predictor.to_user(estimate.coef), values)
    return values, result.covariance.mapped(lambda matrix: forms @ matrix)


def std_errors(values: Array, covariance: Covariance) -> Array:
    return np.where(np.isfinite(values), np.sqrt(covariance.variances()), np.nan)


def joint_statistic(values: Array, covariance: Covariance) -> float:
    """Chi-square. NaN where a value is not finite or the covariance is singular."""
    if not 0 < len(values) <= MAX_JOINT or not np.isfinite(values).all():
        return np.nan
    cholesky = Cholesky(Arrow(np.nan_to_num(covariance.matrix()), np.arange(len(values))), None)
    return float(values @ cholesky.solve(values)) if cholesky.is_full_rank else np.nan


def picking(chosen: Array) -> Any:
    """The forms that are single coefficients."""
    if len(chosen) < 200:
        return np.eye(len(chosen))[chosen]
    return sparse.eye_array(len(chosen), format="csr")[np.flatnonzero(chosen)]


def wald_of(result: Result, chosen: Array) -> tuple[float, int, float]:
    """Statistic, df and p-value of the test that some coefficients are all zero."""
    chosen = chosen & ~result.estimate.aliased
    statistic, df = joint_statistic(*estimate_forms(result, picking(chosen))), int(chosen.sum())
    return statistic, df, chi_square_tail(statistic, df)


def wald(result: Result, hypothesis: Any) -> Table:
    matrix, targets = _constraints(hypothesis, result.names)
    if len(matrix) > 1 and np.linalg.matrix_rank(matrix / abs(matrix).max(axis=1)[:, None]) < len(
        matrix
    ):
        raise GlmError("Some constraints follow from the others, or contradict them. Remove those.")
    values, covariance = estimate_forms(result, matrix)
    statistic, single = joint_statistic(values - targets, covariance), len(values) == 1
    return {
        "estimate": values if single else [np.nan],
        "std_error": std_errors(values, covariance) if single else [np.nan],
        "statistic": [statistic],
        "df": [len(values)],
        "p_value": [chi_square_tail(statistic, len(values))],
    }


_NUMBER = r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]+)?(?![\w.])"


@lru_cache(maxsize=256)
def _parsed(spec: str, count: int) -> Any:
    return LinearConstraints.from_spec(spec, [f"b{place}" for place in range(count)])


def _constraints(hypothesis: Any, names: list[str]) -> tuple[Array, Array]:
    """Names may hold any character, so formulaic reads the text with placeholders for them."""
    texts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if (
        not isinstance(texts, list | tuple)
        or not texts
        or not all(isinstance(t, str) for t in texts)
    ):
        raise GlmError(
            "A hypothesis is text such as 'x = 1', or a list such as ['a = b', 'c = 0']."
        )
    rows, targets = [], []
    for text in texts:
        present = sorted((name for name in names if name in text), key=len, reverse=True)
        known = "|".join(map(re.escape, present)) or "(?!)"
        token = re.compile(
            rf"`?({known})`?(?![\w.\[(:|])|({_NUMBER})|(==|[-+*/()=,])|([^\s=+*/,-]+)"
        )
        used: dict[str, str] = {}
        plain = []
        for name, number, symbol, stray in token.findall(text):
            if stray:
                raise GlmError(
                    f"There is no coefficient {shown(stray)}. {suggestion(stray, names)}"
                )
            if name:
                plain.append(used.setdefault(name, f"b{len(used)}"))
            else:
                plain.append(symbol[:1] or np.format_float_positional(float(number), trim="0"))
        spec = re.sub(r"(^|[=,]) ?([-+])", r"\1 0.0 \2", " ".join(plain))
        try:
            parsed = _parsed(spec, len(used))
        except Exception as error:  # formulaic raises many kinds.
            raise GlmError(
                f"{shown(text)} is not a linear constraint. Write one such as 'a - 2 * b = 1'."
            ) from error
        matrix = np.asarray(parsed.constraint_matrix, float)
        if not matrix.size or not matrix.any(axis=1).all():
            raise GlmError(f"{shown(text)} constrains no coefficient. Write one such as 'x = 1'.")
        rows.append(np.zeros((len(matrix), len(names))))
        rows[-1][:, [names.index(name) for name in used]] = matrix
        targets.append(np.ravel(parsed.constraint_values))
    return np.vstack(rows), np.concatenate(targets)
