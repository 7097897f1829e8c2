"""The learners that bin numbers, pool levels and fill gaps. `learners` lists them."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula.functions import label_of
from pdlogit.formula.operators import numbers, stored_numbers, whole
from pdlogit.formula.pool import EVERYWHERE, Pool
from pdlogit.formula.terms import spelt
from pdlogit.frame.factor import (
    LOGICAL,
    MISSING,
    OTHER,
    Factor,
    as_stored,
    code_type,
    is_missing,
    recode,
)
from pdlogit.frame.labels import may_be_numbers, number_or_nan, spells_numbers
from pdlogit.frame.reading import as_factor
from pdlogit.frame.tally import combinations
from pdlogit.messages import shown

MAX_PIECES = 1_000  # Of a spline or a cut.


def learn_cut(
    pool: Pool, breaks: Any, labels: Any = None, include_lowest: Any = False, right: Any = True
) -> dict[str, Any]:
    if isinstance(breaks, list):
        edges = np.sort(np.array(breaks, dtype=float))
    else:
        low, high = pool.as_typed(pool.extent)
        edges = np.linspace(low, high, whole("the number of bins", breaks, 2, MAX_PIECES) + 1)
        edges[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    if not 2 <= len(edges) <= MAX_PIECES + 1 or not (np.diff(edges) > 0).all():
        raise GlmError("the breaks must be two or more distinct numbers")
    return _bins(edges, labels, bool(right), bool(include_lowest), fewest_digits=3)


def learn_qcut(pool: Pool, bins: Any, labels: Any = None) -> dict[str, Any]:
    """Bins that ties leave empty join their neighbours, so that every new value has a level."""
    count = whole("the number of bins", bins, 2, MAX_PIECES)
    inner = np.unique(pool.quantiles(np.arange(1, count) / count, EVERYWHERE))
    sizes = pool.parts.reduce(
        lambda part: np.bincount(np.searchsorted(inner, part[0]), minlength=len(inner) + 1)
    )
    kept = pool.as_typed(inner[np.flatnonzero(sizes)[:-1]].tolist())
    if not kept:
        raise GlmError("ties put all values in one bin. Use cut, with breaks of your own")
    digits = max(3, len(f"{max(map(abs, kept)):.0f}"))  # So that a year is not 2e+03.
    return _bins(np.array([-np.inf, *kept, np.inf]), labels, True, False, min(digits, 15))


def _bins(
    edges: Array, labels: Any, right: bool, closed: bool, fewest_digits: int
) -> dict[str, Any]:
    if labels is None:
        for digits in range(fewest_digits, 18):
            names = [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in edges + 0.0]
            if len(set(names)) == len(names):
                break
        labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(names)]
        if closed:
            labels[0 if right else -1] = f"[{labels[0 if right else -1][1:-1]}]"
    count = len(edges) - 1
    if not isinstance(labels, list) or not len(labels) == len(set(labels)) == count:
        raise GlmError(f"labels must be a list of {count} distinct values, one for each bin")
    return {"edges": edges.tolist(), "labels": labels, "right": right, "closed": closed}


def cut(value: Any, learned: dict[str, Any]) -> Factor:
    x, labels, right = stored_numbers(value), tuple(learned["labels"]), learned["right"]
    edges = as_stored(learned["edges"], x)
    codes = np.searchsorted(edges, x, "left" if right else "right") - 1
    if learned.get("closed"):  # Format 1 has an outer edge moved outwards instead.
        codes = np.where(x == edges[0 if right else -1], 0 if right else len(labels) - 1, codes)
    return Factor(np.where(codes < len(labels), codes, -1), labels, "declared", is_ordered=True)


def learn_fill(pool: Pool, value: Any = None) -> Any:
    """What a gap becomes: a number in numbers, a truth in truths, and text in any other labels."""
    labels = pool.labels
    if labels is None:
        number = pool.median if value is None else float(numbers(value))
        if not np.isfinite(number):
            raise GlmError(f"a gap cannot become {shown(number)}. Give a finite number")
        return number
    if labels.is_logical and not isinstance(value, str):
        return pool.median > 0.5 if value is None else bool(float(numbers(value)))
    if may_be_numbers(labels) and spells_numbers(labels.levels, np.ones(len(labels.levels))):
        numbers(labels)  # Refuses numbers that are stored as text.
    if not isinstance(label := label_of(MISSING if value is None else value), str | int | float):
        raise GlmError("a gap becomes one label. Put it in quotes if it is text")
    return {"label": label, "levels": list(labels.levels)}


def fill(value: Any, learned: Any) -> Array | Factor:
    if isinstance(learned, float):
        x = stored_numbers(value)
        return np.where(np.isnan(x), learned, x)
    if isinstance(learned, bool):
        return Factor.of_truths(np.nan_to_num(numbers(value), nan=learned))
    factor, label = as_factor(value), learned["label"]
    factor = _among(factor, [*dict.fromkeys([*learned["levels"], label])])
    codes = factor.codes.astype(code_type(len(factor.levels)))
    return factor.with_codes(np.where(codes < 0, factor.levels.index(label), codes))


def _among(factor: Factor, known: list[Any]) -> Factor:
    """In the order of the fit, whatever part this is. Levels that the fit never saw come last."""
    places = recode(np.arange(len(factor.levels)), factor.levels, known)
    unseen = [factor.levels[at] for at in np.flatnonzero(places < 0).tolist()]
    levels = (*known, *dict.fromkeys(unseen))
    return Factor(recode(factor.codes, factor.levels, levels), levels, "declared")


def learn_lump(pool: Pool, min_n: Any = 10) -> list[Any]:
    """The levels that stay."""
    least = whole("min_n", min_n, 1, 10**9)
    (factor,), (counts,) = pool.tally.factors, pool.tally.sums
    common = (factor.levels[code] for code in factor.codes[counts >= least].tolist())
    return [level for level in common if level != OTHER]


def lump(factor: Factor, kept: list[Any]) -> Factor:
    codes = factor.recoded(kept).codes.astype(code_type(len(kept) + 1))
    codes[(codes < 0) & ~is_missing(factor)] = len(kept)
    return Factor(codes, (*kept, OTHER), "declared")


def learn_interaction(pool: Pool, sep: Any = ".") -> dict[str, Any]:
    """As in R, the first factor varies fastest."""
    if not isinstance(sep, str):
        raise GlmError("sep must be text")
    factors = pool.tally.factors
    order = np.lexsort([factor.codes for factor in factors])
    labels = _joined([factor.with_codes(factor.codes[order]) for factor in factors], sep)
    if len(set(labels)) < len(labels):
        raise GlmError(f"two combinations have one name. Give a sep other than {shown(sep)}")
    return {"sep": sep, "levels": labels}


def interaction(*arguments: Any) -> Factor:
    *factors, learned = arguments
    codes, keys = combinations(factors, len(factors[0].codes))
    return _among(Factor(codes, tuple(_joined(keys, learned["sep"]))), learned["levels"])


def _joined(factors: list[Factor], sep: str) -> list[str]:
    names = [np.array([spelt(label_of(v)) for v in f.levels], object)[f.codes] for f in factors]
    return list(map(sep.join, zip(*names)))


def learn_as_numeric(pool: Pool) -> list[Any] | None:
    """The levels of a category of words, which R numbers from 1. Any other labels are read."""
    labels = pool.labels
    if labels is None or labels.levels == LOGICAL:
        return None
    if 2 * np.isfinite(list(map(number_or_nan, labels.levels))).sum() > len(labels.levels):
        return None
    if labels.origin != "declared":
        numbers(labels)  # Refuses the words.
    return list(labels.levels)


def as_numeric(value: Any, levels: list[Any] | None) -> Array:
    if levels is not None:
        return as_factor(value).recoded(levels).lookup(np.arange(1.0, len(levels) + 1), np.nan)
    if isinstance(value, Factor):
        return value.lookup(list(map(number_or_nan, value.levels)), np.nan)
    return stored_numbers(value)
