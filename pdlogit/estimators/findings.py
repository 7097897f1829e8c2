"""What the user must be told about a fit that has no ordinary maximum."""

from __future__ import annotations

import numpy as np

from pdlogit.errors import AliasWarning, BoundaryWarning, SeparationWarning
from pdlogit.matrix.aliases import Alias
from pdlogit.messages import counted, listed, shown
from pdlogit.results.result import Result

_MOST = 20  # Names in one list. Only a formula with a dot has more.


def findings(result: Result, remedy: str = "") -> list[Warning]:
    """`remedy` is the sentence of advice on separation, where Firth and penalties do not apply."""
    estimate = result.estimate
    found: list[Warning] = []
    if np.count_nonzero(estimate.likelihood.basis.aliased):
        found.append(AliasWarning(_aliasing(result)))
    if estimate.separated:
        found.append(SeparationWarning(_separation(result, remedy or _usual_remedy(result))))
    if estimate.on_boundary:
        found.append(BoundaryWarning(_boundary(result)))
    return found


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


def _separation(result: Result, remedy: str) -> str:
    diverges = ~np.isfinite(result.estimate.reported) & ~result.estimate.aliased
    names = listed(np.array(result.labels.names, object)[diverges], 12)
    return (
        f"Separation: some outcomes are predicted perfectly, so there is no finite estimate for "
        f"{names}. The other results are those of the limit. {remedy}"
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
