"""What the user must be told about a fit that has no ordinary maximum."""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import AliasWarning, BoundaryWarning, SeparationWarning
from pdlogit.matrix.aliases import Alias
from pdlogit.messages import counted, listed, shown
from pdlogit.results.result import Result

_MOST = 20  # Names in one list. Only a formula with a dot has more.
_PREDICTED = "some outcomes are predicted perfectly"
#: The advice on separation, where neither Firth's method nor a penalty applies.
POOL_OR_REMOVE = "For finite ones, pool rare levels or remove the terms."


def findings(result: Result, remedy: str = "", cause: str = _PREDICTED) -> list[Warning]:
    """Of aliasing, separation and a boundary. `remedy` and `cause` reword that of separation."""
    estimate = result.estimate
    found: list[Warning] = []
    if np.count_nonzero(estimate.likelihood.basis.aliased):
        found.append(AliasWarning(_aliasing(result)))
    if estimate.separated:
        found.append(_separation(result, cause, remedy or _usual_remedy(result)))
    if estimate.on_boundary:
        found.append(BoundaryWarning(_boundary(result)))
    return found


def findings_within(result: Result, groups: str, determiner: str, advice: str) -> list[Warning]:
    """The same for a fit that compares only rows of one group: an absorbed level, or a set.

    It separates within the `groups`, and the `determiner` is what aliases a column.
    """
    estimate = result.estimate
    found: list[Warning] = []
    if estimate.aliased.any():
        found.append(
            AliasWarning(
                f"{determiner}, with any earlier columns, determine "
                f"{listed(_names(result, estimate.aliased))}, so the estimates there are NaN. "
                f"{advice}"
            )
        )
    if estimate.separated:
        found.append(_separation(result, f"within {groups} {_PREDICTED}", POOL_OR_REMOVE))
    return found


def _names(result: Result, chosen: Array) -> Array:
    return np.array(result.labels.names, object)[chosen]


def _aliasing(result: Result) -> str:
    basis = result.estimate.likelihood.basis
    columns = np.array(result.model.column_names, object)
    lost = f"so there is no estimate (NaN) for {listed(columns[basis.aliased])}"
    if np.count_nonzero(~basis.aliased) >= result.nobs:
        return (
            f"The model has {len(columns):,} columns for {counted(result.nobs, 'row')}, {lost}. "
            "The rest reproduce these rows whatever they hold, and nothing can be predicted for "
            "new ones. Use fewer terms, or penalty='ridge' or 'lasso'."
        )
    causes = [_cause(result, alias) for alias in basis.aliases[:_MOST]]
    if len(basis.aliases) > _MOST:
        causes.append(f"earlier columns determine {len(basis.aliases) - _MOST:,} more terms")
    remedy = ""
    if any(alias.is_nested for alias in basis.aliases):
        remedy = (
            " To estimate a term that varies only between the levels of a factor, take that factor "
            "out, and allow for it with cluster= or a random intercept."
        )
    return (
        f"Aliasing: {'; '.join(causes) or 'other columns determine some'}, {lost}. "
        f"The other estimates are those of the model without them.{remedy}"
    )


def _cause(result: Result, alias: Alias) -> str:
    variables = result.model.variables
    term = shown(alias.term.name(variables))
    others = listed([other.name(variables) for other in alias.others], _MOST)
    if alias.is_nested:
        return f"{term} is constant within each level of {others}"
    subject = term if alias.term.size(variables) == 1 else f"part of {term}"
    if not alias.others:
        return f"{subject} is zero in every row"
    return f"{subject} is a linear combination of {others}"


def _separation(result: Result, cause: str, remedy: str) -> SeparationWarning:
    diverges = ~np.isfinite(result.estimate.reported) & ~result.estimate.aliased
    return SeparationWarning(
        f"Separation: {cause}, so there is no finite estimate for "
        f"{listed(_names(result, diverges), 12)}. The other results are those of the limit. "
        f"{remedy}"
    )


def _usual_remedy(result: Result) -> str:
    has_firth = result.family.link.name in result.family.firth_links
    finite = "use method='firth'" if has_firth else "pool rare levels or remove the terms"
    return f"For finite ones, {finite}. For prediction, use penalty='ridge'."


def _boundary(result: Result) -> str:
    family = result.family
    remedy = f"The {family.links[0]} link has no such edge."
    if result.model.response.is_binary and family.ratio_name:  # A log link can pass a risk of 1.
        remedy = (
            "For risk ratios with errors, fit the 0/1 response with family='poisson' and cov='HC1'."
        )
    return (
        "The maximum puts some fitted means on the edge of their range, so Wald errors do not "
        f"apply and are NaN. {remedy}"
    )
