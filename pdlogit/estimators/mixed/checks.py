"""Random effects that the rows cannot determine, or that are too many, refused by name."""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.estimators.mixed.structure import Column, Structure
from pdlogit.families import FAMILIES
from pdlogit.matrix.rows import Rows
from pdlogit.messages import listed, shown
from pdlogit.model.options import Options

MAX_CROSSED = 4_000  # Effects in one dense core, of which two copies are held at 128 MB each.
MAX_COLUMNS = 20  # Of Z, which may make 210 variances and correlations.
MAX_FIXED = 2_000
MAX_CELLS = 500_000_000  # Rows times parameters: X is held as dense numbers.


def check_family(options: Options) -> None:
    if not options.kind.random_links:
        *some, last = (name for name, kind in FAMILIES.items() if kind.random_links)
        raise GlmError(
            f"Random effects are for {', '.join(some)} and {last} fits, not for the "
            f"{options.family} family. Use one of those, or leave them out and use cluster=."
        )
    if options.link not in options.kind.random_links:
        raise GlmError(
            f"Under the {options.link} link, normal random effects would take the mean out of its "
            f"range. Choose from {listed(options.kind.random_links)}."
        )


def check_size(structure: Structure, rows: int) -> None:
    model = structure.model
    if (width := sum(part.width for part in structure.parts)) > MAX_COLUMNS:
        raise GlmError(
            f"{width:,} coefficients vary by group, over the limit of {MAX_COLUMNS}. For a factor "
            "f that varies by g, write (1 | g / f), which has two variances."
        )
    fixed = sum(term.size(model.variables) for term in model.terms)
    if fixed > MAX_FIXED or fixed * rows > MAX_CELLS:
        raise GlmError(
            f"The model has {fixed:,} fixed coefficients and {rows:,} rows. With random effects "
            f"the limits are {MAX_FIXED:,}, and {MAX_CELLS:,} for the product of the two. Make a "
            "large factor g a random effect, (1 | g), or pool its rare levels."
        )
    for column in structure.columns:
        if structure.levels(column.place) < 2:
            raise GlmError(
                f"{shown(column.group)} has one level in the rows that are used, and a variance "
                "between groups needs several. Remove its random effects."
            )


def check_linked(structure: Structure, effects: int) -> None:
    if effects > MAX_CROSSED:
        first, *others = dict.fromkeys(column.group for column in structure.columns)
        raise GlmError(
            f"{listed(others)} has {effects:,} effects that are crossed with {shown(first)}, over "
            f"the limit of {MAX_CROSSED:,}. Pool rare levels, or absorb the groups: y ~ x | a + b. "
            "If the groups are nested, and only share labels, write (1 | a / b)."
        )


def check_outcomes_vary(structure: Structure, rows: Rows) -> None:
    """Where each group has a single outcome, nothing stops its variance from growing for ever."""
    y = rows.used(rows.y)
    if ((y > 0) & (y < 1)).any():
        return
    for place, columns in structure.groupings.items():
        codes, last = rows.used(rows.columns[place]), np.empty(structure.levels(place), y.dtype)
        for some in (slice(1000), slice(None)):  # The first rows usually settle it.
            last[codes[some]] = y[some]
            if (last[codes[some]] != y[some]).any():
                break
        else:
            raise _single_outcomes(structure.columns[columns.start].group, codes, rows)


def _single_outcomes(group: str, codes: Array, rows: Rows) -> GlmError:
    if np.bincount(codes, rows.total_weight()).max() <= 1:
        return GlmError(
            f"{shown(group)} has a level for each row, and single binary outcomes say nothing of "
            "a variance between levels. Remove its random effects, or use coarser groups."
        )
    return GlmError(
        f"The outcome never varies within a level of {shown(group)}, so the variance between "
        "levels is infinite. Remove its random effects, and fit one row for each level."
    )


def check_independent(columns: list[Column], upper: Array) -> None:
    """`upper` is the triangle of a QR decomposition of these columns of Z."""
    for column, values, pivot in zip(columns, upper.T, upper.diagonal()):
        if not abs(pivot) > 1e-11 * abs(values).max():  # What is left of it is rounding.
            raise GlmError(
                f"Among the terms that vary by {shown(column.group)}, {shown(column.term)} is "
                "zero, or is determined by those before it. Remove it from them."
            )
