"""Predictions beside what was observed, whether they come from a fit or from any other model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError, warn
from pdlogit.frame.columns import Columns
from pdlogit.frame.crosstab import read_weights
from pdlogit.frame.factor import Factor, merged_levels
from pdlogit.frame.labels import numbers_as_text, spells_numbers
from pdlogit.frame.source import Source
from pdlogit.matrix.rows import Rows
from pdlogit.messages import listed, shown
from pdlogit.model.response import MAX_OUTCOMES, order_pair, spelling, whole_as_integers
from pdlogit.prediction.means import ROUNDING
from pdlogit.prediction.rows import by_row
from pdlogit.results.result import Result
from pdlogit.runtime.parts import Parts


class Scores(NamedTuple):
    """The rows that have both."""

    y: Array  # The share of events, or the code of the outcome.
    p: Array  # The event's probability, probabilities by outcome, or the code of a label.
    w: Array | None
    repeats: Array | None = None  # The part of `w` that is repeated rows.

    def weighted(self, values: Array) -> Array:
        return values if self.w is None else values * self.w

    def where(self, known: Array) -> Scores:
        if known.all():
            return self
        count = None if self.repeats is None else self.repeats[known]
        w = count if self.w is self.repeats or self.w is None else self.w[known]
        return Scores(self.y[known], self.p[..., known], w, count)

    def against_the_rest(self, outcome: int) -> Scores:
        return self._replace(y=self.y == outcome, p=self.p[outcome])


@dataclass(frozen=True)
class Scored:
    parts: Parts[Scores]
    labels: tuple[Any, ...]
    is_binary: bool  # Then the event is the second label.
    has_probabilities: bool = True
    slack: float = 0.0  # Rounding can part predictions that are tied.


def score_rows(result: Result, rows: Rows) -> tuple[Scores, Array]:
    """The scores of all rows in use, and which of them count."""
    estimate = result.estimate
    mean = by_row(result, rows, None, lambda block: estimate.mean(block))
    y, w = rows.used(rows.y), rows.total_weight()
    count = w if rows.weight is None else rows.used(rows.count)
    known = ~np.isnan(np.atleast_2d(mean)[0])
    return Scores(y, mean, w, count), known if w is None else known & (w > 0)


def of_fit(result: Result, given: Source | None, unseen: str, purpose: str) -> Scored:
    response, light = result.model.response, result.without_rows()
    parts = result.observed(given, unseen, purpose).parts.map(
        lambda rows: Scores.where(*score_rows(light, rows))
    )
    return Scored(parts, response.labels, response.kind != "outcomes", slack=ROUNDING / 10)


def of_columns(source: Source, observed: Any, predicted: Any, event: Any, weights: Any) -> Scored:
    """`predicted` holds labels if it has only values that `observed` could have, or is text."""
    parts = source.parts([observed, predicted, *([] if weights is None else [weights])])

    def survey(columns: Columns) -> tuple[tuple[Any, ...], tuple[Any, ...], bool]:
        values: Any = columns[predicted]
        is_text = isinstance(values, Factor) and values.origin == "text" and len(values.levels) > 20
        if is_text and spells_numbers(values.levels, values.counts()):
            raise numbers_as_text(str(predicted), values.levels, factor_will_do=False)
        fractional = (
            not isinstance(values, Factor) and values.dtype.kind == "f" and (values % 1 > 0).any()
        )
        guessed = () if fractional else tuple(columns.labels(predicted).used())
        return tuple(columns.labels(observed).used()), guessed, bool(fractional)

    seen, guessed, fractional = parts.reduce(
        survey, lambda a, b: (merged_levels(a[0], b[0]), merged_levels(a[1], b[1]), a[2] or b[2])
    )
    if not seen:
        raise GlmError(f"{shown(observed)} has no values. Give a column of observed outcomes.")
    fractional |= len(seen) == 2 and len(guessed) > 10 and not isinstance(guessed[0], str)
    are_labels = not fractional and not (
        set(guessed) <= {0, 1} and not any(v in (0, 1) for v in seen)
    )
    are_labels &= not (len(seen) == 2 and set(guessed) <= {0, 1} and not set(guessed) <= set(seen))
    if (
        are_labels
        and guessed
        and len({isinstance(label, str) for label in (seen[0], guessed[0])}) > 1
    ):
        raise GlmError(
            f"{shown(observed)} has {listed(seen, 3)} and {shown(predicted)} has "
            f"{listed(guessed, 3)}. Give both the same labels, or predict probabilities."
        )
    labels = whole_as_integers(
        merged_levels(seen, guessed) if are_labels and {*guessed} - {*seen} else seen
    )
    if len(labels) == 1:
        labels = _with_opposite(observed, labels[0], event)
    if len(labels) == 2:
        labels, notices = order_pair(
            str(observed), labels, event, not isinstance(labels[0], str | bool)
        )
        for notice in notices:
            warn(notice)
    elif not are_labels or event is not None or len(labels) > MAX_OUTCOMES:
        raise GlmError(
            f"{shown(observed)} has {len(labels):,} values ({listed(labels)}). Probabilities and "
            f"event= need two. For up to {MAX_OUTCOMES}, give predicted labels."
        )
    read = partial(_read_scores, observed, predicted, weights, labels, are_labels)
    return Scored(parts.map(read), tuple(labels), len(labels) == 2, not are_labels)


def _with_opposite(name: Any, label: Any, event: Any) -> list[Any]:
    """A small test set may lack one of the two outcomes."""
    if event is not None and event != label:
        return [label, event]
    if isinstance(label, bool):
        return [False, True]
    if label in (0, 1, -1):
        return [min(label, 0), 1]
    words = {"no": "yes", "yes": "no", "n": "y", "y": "n", "false": "true", "true": "false"}
    if (other := words.get(spelling(label))) is None:
        raise GlmError(f"{shown(name)} is {shown(label)} in every row. Name the event with event=.")
    return [
        label,
        other.upper() if label.isupper() else other.title() if label.istitle() else other,
    ]


def _read_scores(
    observed: Any,
    predicted: Any,
    weights: Any,
    labels: list[Any],
    are_labels: bool,
    columns: Columns,
) -> Scores:
    y, p = columns.labels(observed).recoded(labels).codes, columns[predicted]
    if are_labels:
        p = columns.labels(predicted).recoded(labels).codes
        known = p >= 0
    else:
        p = p.as_numbers() if isinstance(p, Factor) else p.astype(float, copy=False)
        known = ~np.isnan(p)
        if np.count_nonzero(abs(p - 0.5) > 1.5) > 0.2 * len(p):  # A linear model strays less.
            raise GlmError(
                f"{shown(predicted)} runs from {np.nanmin(p):.3g} to {np.nanmax(p):.3g}, so it "
                "holds no probabilities. Divide percentages by 100, or convert log odds."
            )
    w = None if weights is None else read_weights(columns, weights)
    return Scores(y, p, w).where(known & (y >= 0) & (True if w is None else w > 0))
