"""The rows under a regression table's estimates: N, and what sets each fit apart."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from pdlogit.estimators.choice import estimator_of
from pdlogit.formula.expression import Name
from pdlogit.formula.terms import spelt
from pdlogit.inference.glance import figures
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import Model
from pdlogit.report import numbers
from pdlogit.report.cells import Cells
from pdlogit.report.estimates import Estimates
from pdlogit.report.rows import Row
from pdlogit.results.result import Result

_SHARE, _TOTAL = partial(numbers.fixed, decimals=3), partial(numbers.fixed, decimals=1)

#: The columns of `glance` that are shown where a fit has them, with their titles and formats.
_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "n_clusters": ("Clusters", "{:,.0f}".format),
    "r_squared": ("R-squared", _SHARE),
    "pseudo_r_squared": ("Pseudo R-squared", _SHARE),
    "dispersion": ("Dispersion", numbers.number),
    "theta": ("Theta", numbers.number),
    "icc": ("ICC", _SHARE),
    "strength": ("Penalty strength", numbers.number),
    "log_likelihood": ("Log-likelihood", _TOTAL),
    "aic": ("AIC", _TOTAL),
}
_ORDER = [
    *("N", "Response", "Baseline outcome", "Absorbed", "Matched on", "Random effect SD"),
    *(title for title, _ in _FIGURES.values()),
    *("Errors", "Confidence level", "Note"),
]


def footer(by_heading: dict[Any, list[Estimates]], cells: Cells) -> dict[Row, list[str]]:
    """By row, a cell for each series."""
    columns = [series for found in by_heading.values() for series in found]
    # A Poisson model of 0 and 1 has the response of a logit, though it has no event.
    responses = {series.metadata.response.removesuffix(" = 1") for series in columns} - {""}
    found = []
    for series, note in zip(columns, _notes(by_heading)):
        texts = {_row("N"): _count(series), _row("Note"): note}
        if series.result is not None:
            texts |= _of_fit(series.result)
        if len(responses) > 1:
            texts[_row("Response")] = series.metadata.response
        if series.metadata.conf_level and {"conf_low", "conf_high"} & set(cells.columns):
            has_intervals = not np.isnan(series.columns["conf_low"]).all()
            level = f"{series.metadata.conf_level:g}"
            texts[_row("Confidence level")] = level if has_intervals else ""
        found.append(texts)
    rows = dict.fromkeys(row for texts in found for row in texts if texts[row])
    ordered = sorted(rows, key=lambda row: _ORDER.index(row.variables[0]))
    return {row: [texts.get(row, "") for texts in found] for row in ordered}


def _row(title: str, level: str = "") -> Row:
    return Row((title,), (level,))


def _of_fit(result: Result) -> dict[Row, str]:
    recipe, family, glance = result.model.recipe, result.family, dict(figures(result))
    if family.is_least_squares:  # R-squared says both.
        del glance["pseudo_r_squared"]
    if family.is_least_squares or not family.estimates_dispersion:
        del glance["dispersion"]
    texts = {
        _row(title): written(glance[name])
        for name, (title, written) in _FIGURES.items()
        if math.isfinite(glance.get(name, math.nan))
    }
    texts |= {_row("Absorbed", factor.name): "yes" for factor in recipe.formula.absorbed}
    if recipe.options.conditional_on is not None:
        texts[_row("Matched on")] = str(recipe.options.conditional_on)
    if (baseline := baseline_outcome(result)) is not None:
        texts[_row("Baseline outcome")] = spelt(baseline)
    for table in estimator_of(recipe).tables(result).values():
        for group, term, value in zip(*(table.get(n, ()) for n in ("group", "term", "std_dev"))):
            texts[_row("Random effect SD", f"{group}: {term}")] = _SHARE(value)
    if recipe.options.cov != "model":
        texts[_row("Errors")] = result.uncertainty.description
    return texts


def baseline_outcome(result: Result) -> Any:
    """The outcome that the others are compared with, or None if there is no such one."""
    labels = result.model.response.labels
    compared = result.family.compared_outcomes(labels)
    return next((label for label in labels if compared and label not in compared), None)


def _sizes(series: Estimates) -> list[float]:
    """The distinct counts of rows. A screen may have one for each term."""
    if "nobs" in series.columns:
        return sorted(set(series.columns["nobs"].tolist()))
    return [] if series.metadata.nobs is None else [series.metadata.nobs]


def _count(series: Estimates) -> str:
    sizes = _sizes(series)
    return " to ".join(f"{size:,.0f}" for size in dict.fromkeys(sizes[:1] + sizes[-1:]))


def _notes(by_heading: dict[Any, list[Estimates]]) -> Iterator[str]:
    """Each series is set against the first with the same key, as groups differ by design."""
    firsts: dict[Any, tuple[Any, Estimates]] = {}
    for heading, found in by_heading.items():
        for series in found:
            if len(_sizes(series)) != 1:
                yield "different rows by term" if _sizes(series) else ""
                continue
            group = tuple(item for item in series.key.items() if item[0] != "outcome")
            other, first = firsts.setdefault(group, (heading, series))
            yield "" if _share_rows(first, series) else f"different rows from {other}"


def _share_rows(a: Estimates, b: Estimates) -> bool:
    """Equally many rows may still be other rows. Then the columns' totals give them away."""
    if _sizes(a) != _sizes(b):
        return False
    if a.result is None or b.result is None or a.result is b.result:
        return True
    first, second = _totals(a.result), _totals(b.result)
    return all(
        math.isclose(first[key], second[key], rel_tol=1e-9) for key in first.keys() & second.keys()
    )


def _totals(result: Result) -> dict[Any, float]:
    """Sums that the order of the rows does not change. They are not worth a pass over Dask."""
    frame, model = result.frame, result.model
    if frame is None or not frame.data.parts.in_memory or model.options.missing == "fill":
        return {}
    return frame.data.parts.reduce(partial(_sums, model))


def _sums(model: Model, rows: Rows) -> dict[Any, float]:
    """Of the response and of each plain column, by its name and its coding."""
    arrays = {(model.response.name, model.response.labels): rows.y}
    for variable, values in zip(model.variables, rows.columns):
        if isinstance(variable.expression.tree, Name):
            arrays[variable.name, variable.levels or ()] = values
    count = rows.used(rows.count)
    sizes = ((key, abs(rows.used(values).astype(np.float64))) for key, values in arrays.items())
    return {key: float(size.sum() if count is None else size @ count) for key, size in sizes}
