"""Tables of counts and shares."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError, warn
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Factor
from pdlogit.frame.labels import near_duplicates, words_first
from pdlogit.frame.source import Source
from pdlogit.frame.tally import Tally
from pdlogit.messages import counted, listed, shown
from pdlogit.runtime import thresholds
from pdlogit.runtime.threads import parallel_map
from pdlogit.validation import flag

MAX_CELLS = 50_000_000
MARGIN = "Sum"
WITHIN = {"row": 1, "column": 0, "all": None}


def read_weights(columns: Columns, name: Any) -> Array:
    values = columns[name]
    if isinstance(values, Factor):
        if values.levels and not values.is_logical:
            raise GlmError(
                f"The weights {shown(name)} are text ({listed(words_first(values.levels), 3)}). "
                "Convert them with pd.to_numeric."
            )
        values = values.as_numbers()
    for kind, bad in (("negative", values < 0), ("infinite", np.isinf(values))):
        if bad.any():
            raise GlmError(
                f"The weights {shown(name)} are {kind} in {counted(bad.sum(), 'row')}. "
                "Correct or drop those rows."
            )
    return np.asarray(values, dtype=np.float64)


def table(
    source: Source, rows: Any, columns: Any, weights: Any, margins: bool, within: str | None
) -> pd.DataFrame | pd.Series:
    """Counts, or with `within` shares."""
    names = [rows] if columns is None else [rows, columns]
    if any(isinstance(name, list) for name in names):
        raise GlmError("Each axis takes one column. Join several into one first, or use groupby.")
    if columns is None and within == "column":
        raise GlmError("within='column' needs a second column. Give one, or leave it out.")

    def count(part: Columns) -> Tally:
        factors = list(parallel_map(part.labels, names, part.size > thresholds.THREADED_TEXT_ROWS))
        weight = None if weights is None else read_weights(part, weights)
        if weight is not None and np.isnan(weight).any():
            factors[0] = Factor(np.where(np.isnan(weight), -1, factors[0].codes), factors[0].levels)
        return Tally.of(factors, [weight], part.size)

    tally = source.parts(names if weights is None else [*names, weights], read=False).reduce(count)
    axes = [factor.recoded(factor.used()) for factor in tally.factors]
    for name, axis in zip(names, axes):
        for notice in near_duplicates(name, axis.levels):
            warn(notice)
    shape = [len(axis.levels) for axis in axes]
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise GlmError(
            f"A table of {shown(rows)} by {shown(columns)} would have {shape[0]:,} by {shape[1]:,} "
            f"cells, over the limit of {MAX_CELLS:,}. Bin the columns first."
        )
    counts = np.zeros(shape)
    counts[tuple(axis.codes for axis in axes)] = tally.sums[0]
    within = "all" if within and columns is None else within
    return labelled(counts, [axis.levels for axis in axes], names, margins, within)


def labelled(
    counts: Array, labels: Sequence[Any], names: Sequence[Any], margins: bool, within: str | None
) -> Any:
    """Counts as a Series or frame. Margins of shares are the shares of the margins."""
    flag("margins", margins)
    total = counts.sum(axis=WITHIN[within], keepdims=True) if within else None
    if margins:
        if any(MARGIN in axis for axis in labels):
            raise GlmError(f"A level is named {MARGIN!r}, as the margins are. Rename the level.")
        labels = [[*axis, MARGIN] for axis in labels]
        for axis in range(counts.ndim):
            counts = np.concatenate([counts, counts.sum(axis=axis, keepdims=True)], axis)
        if within:
            total = {"row": counts[..., -1:], "column": counts[-1:], "all": total}[within]
    counts = as_counts(counts) if total is None else counts / total
    axes = [
        pd.Index(list(axis), name=name, tupleize_cols=False) for axis, name in zip(labels, names)
    ]
    if counts.ndim == 1:
        return pd.Series(counts, axes[0], name="share" if within else "n")
    return pd.DataFrame(counts, *axes)


def as_counts(totals: Array) -> Array:
    return (
        totals.astype(np.int64)
        if not (totals % 1).any() and totals.max(initial=0) < 2**53
        else totals
    )
