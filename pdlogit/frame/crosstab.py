"""Tables of counts and shares."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError, warn
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Factor, is_missing
from pdlogit.frame.labels import near_duplicates, words_first
from pdlogit.frame.source import Source
from pdlogit.frame.tally import Tally, grouped
from pdlogit.messages import counted, listed, shown
from pdlogit.runtime import thresholds
from pdlogit.runtime.threads import parallel_map
from pdlogit.validation import flag

MAX_CELLS = 50_000_000  # 400 MB of counts.
MARGIN = "Sum"
WITHIN = {"row": 1, "column": 0, "all": None}


def read_weights(columns: Columns, name: Hashable) -> Array:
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
    source: Source,
    rows: Hashable,
    columns: Any,
    *,
    weights: Hashable,
    margins: bool,
    dropna: bool,
    within: str | None = None,
) -> pd.DataFrame | pd.Series:
    """Counts, or with `within` shares. Several `rows` give the combinations that occur."""
    flag("dropna", dropna)
    down = rows if isinstance(rows, list) else [rows]
    names = down if columns is None else [*down, columns]
    if not down or isinstance(columns, list):
        raise GlmError("rows takes one column or a list of them, and columns one. List the others.")
    if columns is None and within == "column":
        raise GlmError("within='column' needs a second column. Give one, or leave it out.")
    parts = source.parts(names if weights is None else [*names, weights], read=False)
    tally = parts.reduce(partial(_count, names, weights, dropna))
    factors = [_levels_in_use(factor) for factor in tally.factors]
    for name, factor in zip(names, factors):
        for notice in near_duplicates(name, factor.levels):
            warn(notice)
    axes = [grouped(factors[: len(down)]), *factors[len(down) :]]
    shape = [len(axis.levels) for axis in axes]
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise GlmError(
            f"A table of {shown(rows)} by {shown(columns)} would have {shape[0]:,} by {shape[1]:,} "
            f"cells, over the limit of {MAX_CELLS:,}. Bin the columns first."
        )
    counts = np.zeros(shape)
    counts[tuple(axis.codes for axis in axes)] = tally.sums[0]
    within = "all" if within and columns is None else within
    titles = [down if down[1:] else down[0], *names[len(down) :]]
    return labelled(counts, [axis.levels for axis in axes], titles, margins, within)


def _count(names: list[Any], weights: Hashable, dropna: bool, part: Columns) -> Tally:
    factors = list(parallel_map(part.labels, names, part.size > thresholds.THREADED_TEXT_ROWS))
    weight = None if weights is None else read_weights(part, weights)
    if weight is not None and not (known := ~np.isnan(weight)).all():
        factors, weight = [f.with_codes(f.codes[known]) for f in factors], weight[known]
    return Tally.of(factors, [weight], len(factors[0].codes), keep_gaps=not dropna)


def _levels_in_use(factor: Factor) -> Factor:
    """With NaN last, if there are gaps."""
    factor = factor.recoded(factor.used())
    if not (gaps := is_missing(factor)).any():
        return factor
    return Factor(
        np.where(gaps, np.intp(len(factor.levels)), factor.codes), (*factor.levels, np.nan)
    )


def labelled(
    counts: Array, labels: Sequence[Any], names: Sequence[Any], margins: bool, within: str | None
) -> Any:
    """Counts as a Series or frame. Margins of shares are the shares of the margins.

    An axis that has a list of names has tuples as its labels.
    """
    flag("margins", margins)
    total = counts.sum(axis=WITHIN[within], keepdims=True) if within else None
    if margins:
        labels = [_with_margin(axis, name) for axis, name in zip(labels, names)]
        for axis in range(counts.ndim):
            counts = np.concatenate([counts, counts.sum(axis=axis, keepdims=True)], axis)
        if within:
            total = {"row": counts[..., -1:], "column": counts[-1:], "all": total}[within]
    counts = as_counts(counts) if total is None else counts / total
    axes = [
        pd.MultiIndex.from_tuples(axis, names=name)
        if isinstance(name, list)
        else pd.Index(list(axis), name=name, tupleize_cols=False)
        for axis, name in zip(labels, names)
    ]
    if counts.ndim == 1:
        return pd.Series(counts, axes[0], name="share" if within else "n")
    return pd.DataFrame(counts, axes[0], axes[1])


def _with_margin(labels: Sequence[Any], name: Hashable) -> list[Any]:
    margin = (MARGIN,) * len(name) if isinstance(name, list) else MARGIN
    if margin in labels:
        raise GlmError(f"A level is named {MARGIN!r}, as the margins are. Rename the level.")
    return [*labels, margin]


def as_counts(totals: Array) -> Array:
    return (
        totals.astype(np.int64)
        if not (totals % 1).any() and totals.max(initial=0) < 2**53
        else totals
    )
