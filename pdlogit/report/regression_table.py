"""Several fits as one table of text, such as a journal prints.

Its own words hold no character that LaTeX or Markdown would take for markup, such as % or |.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.errors import GlmError
from pdlogit.formula.terms import spelt
from pdlogit.messages import shown
from pdlogit.report import estimates
from pdlogit.report.cells import REFERENCE, Cells
from pdlogit.report.estimates import Estimates
from pdlogit.report.footer import footer
from pdlogit.report.metadata import EXPONENTIAL, named_rows
from pdlogit.report.rows import Names, Row, merged
from pdlogit.results.collection import Collection

CONF_LEVEL = 0.95  # Of a fit. A table of effects brings its own.


def regression_table(
    fits: Mapping[Any, Collection | pd.DataFrame],
    exponentiate: bool | None,
    cells: Cells,
    labels: Mapping[Any, Any] | None,
) -> pd.DataFrame:
    by_heading = {
        heading: [_on_scale(series, heading, exponentiate, cells) for series in found]
        for heading, found in _series(fits).items()
    }
    columns = [series for found in by_heading.values() for series in found]
    rows = merged(line for series in columns for line in series.lines())
    below = footer(by_heading, cells)
    if not rows and not below:
        raise GlmError("There are only intercepts, which are no ratios. Leave exponentiate out.")
    names = Names(labels, [*rows, *below])

    body = [_cells(series, rows, cells) for series in columns]
    index = [(names.variable(row), names.level(row)) for row in rows]
    taken = {variable for variable, _ in index}
    for row in below:  # A predictor may well be called N.
        variable = names.variable(row)
        index.append((f"{variable} (model)" if variable in taken else variable, names.level(row)))
    return pd.DataFrame(
        [*map(list, zip(*body)), *below.values()],
        _index(index),
        [_title(heading, series) for heading, found in by_heading.items() for series in found],
    )


def _series(fits: Mapping[Any, Collection | pd.DataFrame]) -> dict[Any, list[Estimates]]:
    results = [
        r for fit in fits.values() if isinstance(fit, Collection) for r in fit.fitted.values()
    ]
    known = named_rows(results if any(isinstance(f, pd.DataFrame) for f in fits.values()) else [])
    return {
        heading: estimates.of_fit(fit, CONF_LEVEL)
        if isinstance(fit, Collection)
        else estimates.of_table(fit, heading, known)
        for heading, fit in fits.items()
    }


def _on_scale(
    series: Estimates, heading: Hashable, exponentiate: bool | None, cells: Cells
) -> Estimates:
    """The exponential of an intercept or a cutpoint is no ratio, so a column of ratios has none."""
    metadata = series.metadata
    if lacking := [name for name in cells.columns if name not in series.columns]:
        raise GlmError(
            f"The table {shown(heading)} has no column {shown(lacking[0])}. Leave it out of cells."
        )
    if metadata.is_ratio:
        return series.slopes()
    if exponentiate and metadata.is_known and metadata.ratio_name is None:
        raise GlmError(
            f"The exponentials of {shown(heading)} are no ratios. Leave exponentiate out, and each "
            "column shows ratios where it has them."
        )
    has_slopes = not all(row.is_constant for row in series.rows)
    has_ratios = has_slopes and metadata.ratio_name not in (None, EXPONENTIAL)
    if has_ratios if exponentiate is None else exponentiate:
        return series.slopes().exponentiated()
    return series


def _cells(series: Estimates, rows: list[Row], cells: Cells) -> list[str]:
    found = dict.fromkeys(series.references(), REFERENCE)
    found |= zip((row.identity for row in series.rows), cells.of(series))
    return [found.get(row.identity, "") for row in rows]


def _title(heading: Hashable, series: Estimates) -> str:
    keys = (f"{name} = {spelt(value)}" for name, value in series.key.items())
    named, quantity = ", ".join(filter(None, [str(heading), *keys])), series.metadata.quantity
    return f"{named}: {quantity.lower()}" if named else quantity


def _index(pairs: list[tuple[str, str]]) -> pd.MultiIndex:
    """With its levels in the table's order, so that `loc` finds it sorted."""
    codes, levels = zip(*(pd.factorize(np.array(side, object)) for side in zip(*pairs)))
    return pd.MultiIndex(
        [side.tolist() for side in levels],
        codes,
        names=["variable", "level"],
        verify_integrity=False,
    )
