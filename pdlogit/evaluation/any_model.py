"""Any model's predictions, given as a column of labels or of probabilities."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError, LabelWarning, warn
from pdlogit.evaluation.coverage import Coverage
from pdlogit.evaluation.scores import Located, Scored, Scores, scores_of
from pdlogit.frame.columns import Columns
from pdlogit.frame.crosstab import read_weights
from pdlogit.frame.factor import Factor, as_stored, merged_levels
from pdlogit.frame.labels import near_duplicates, numbers_as_text, spells_numbers
from pdlogit.frame.reading import read
from pdlogit.frame.source import Source
from pdlogit.messages import listed, shown
from pdlogit.model.response import MAX_OUTCOMES, order_pair, spelling, whole_as_integers


class _Values(NamedTuple):
    """What the two columns hold."""

    seen: tuple[Any, ...]
    guessed: tuple[Any, ...]  # Nothing, if they are fractional.
    is_fractional: bool

    def merged(self, other: _Values) -> _Values:
        return _Values(
            merged_levels(self.seen, other.seen),
            merged_levels(self.guessed, other.guessed),
            self.is_fractional or other.is_fractional,
        )

    @property
    def are_labels(self) -> bool:
        """Zeros and ones are probabilities, unless they are among the observed labels."""
        seen, guessed = {*self.seen}, {*self.guessed}
        is_many_numbers = len(guessed) > 10 and not isinstance(self.guessed[0], str)
        if self.is_fractional or (len(seen) == 2 and is_many_numbers):
            return False
        if not guessed <= {0, 1}:
            return True
        return bool(seen & {0, 1}) and (len(seen) != 2 or guessed <= seen)


def of_columns(source: Source, observed: Any, predicted: Any, event: Any, weights: Any) -> Scored:
    """`predicted` holds labels if it has only values that `observed` could have, or is text."""
    names = [observed, predicted, *([] if weights is None else [weights])]
    parts = source.parts(names)
    found = parts.reduce(lambda columns: _survey(columns, observed, predicted), _Values.merged)
    if not found.seen:
        raise GlmError(f"{shown(observed)} has no values. Give a column of observed outcomes.")
    matched = _matched(observed, predicted, found) if found.are_labels else None
    labels = _outcomes(observed, found.seen, matched, event)
    located = parts.map(_Reader(observed, predicted, weights, labels, matched).read)
    return Scored(
        located.map(scores_of),
        tuple(labels),
        "binary" if len(labels) == 2 else "outcomes",
        located.reduce(lambda part: Coverage.of(part.columns, part.is_lost, names)),
        has_probabilities=matched is None,
    )


def threshold_for(dtype: Any, threshold: float) -> float:
    """The threshold that a stored 0.7 reaches, though as a float32 it is 0.69999999."""
    return min(threshold, float(as_stored(threshold, read(pd.Series([], dtype=dtype)))))


def _survey(columns: Columns, observed: Any, predicted: Any) -> _Values:
    values, seen = columns[predicted], tuple(columns.labels(observed).used())
    if isinstance(values, Factor):
        is_text = values.origin == "text" and len(values.levels) > 20
        if is_text and spells_numbers(values.levels, values.counts()):
            raise numbers_as_text(str(predicted), values.levels, factor_will_do=False)
    elif values.dtype.kind == "f" and any((np.floor(v) < v).any() for v in (values[:64], values)):
        return _Values(seen, (), True)
    return _Values(seen, tuple(columns.labels(predicted).used()), False)


def _matched(observed: Any, predicted: Any, found: _Values) -> dict[Any, Any]:
    """Each predicted label as the observed column spells it, whatever its case and outer spaces."""
    seen = found.seen
    twins = near_duplicates(observed, seen)
    own = {} if twins else {spelling(label): label for label in seen if isinstance(label, str)}
    matched = {
        label: own.get(spelling(label), label) if isinstance(label, str) else label
        for label in found.guessed
    }
    strays, missed = {*matched.values()} - {*seen}, {*seen} - {*matched.values()}
    both = (
        f"{shown(observed)} has {listed(seen, 3)} and {shown(predicted)} has "
        f"{listed(found.guessed, 3)}"
    )
    is_other_type = bool(matched) and isinstance(seen[0], str) != isinstance(found.guessed[0], str)
    # A few rows may lack an outcome, but a stray in the place of one is another coding.
    is_other_coding = bool(strays and missed) and len(seen) > 1
    if is_other_type or (is_other_coding and len(missed) in (len(seen), len(seen) - 1)):
        raise GlmError(f"{both}. Give both the same labels, or predict probabilities.")
    if is_other_coding:
        warn(LabelWarning(f"{both}: each has labels that the other lacks. Check their coding."))
    for notice in twins:
        warn(notice)
    return matched


def _outcomes(
    name: Any, seen: Sequence[Any], matched: dict[Any, Any] | None, event: Any
) -> list[Any]:
    """All the labels. Of two, the event comes second."""
    guessed = tuple(dict.fromkeys((matched or {}).values()))
    labels = whole_as_integers(merged_levels(seen, guessed) if {*guessed} - {*seen} else seen)
    if len(labels) == 1:
        labels = _with_opposite(name, labels[0], event)
    if len(labels) == 2:
        labels, notices = order_pair(
            str(name), labels, event, not isinstance(labels[0], str | bool)
        )
        for notice in notices:
            warn(notice)
    elif matched is None or event is not None or len(labels) > MAX_OUTCOMES:
        raise GlmError(
            f"{shown(name)} has {len(labels):,} values ({listed(labels)}). Probabilities and "
            f"event= need two. For up to {MAX_OUTCOMES}, give predicted labels."
        )
    return labels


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


@dataclass(frozen=True)
class _Reader:
    observed: Any
    predicted: Any
    weights: Any
    labels: list[Any]
    matched: dict[Any, Any] | None  # None for probabilities.

    def read(self, columns: Columns) -> Located:
        y = columns.labels(self.observed).recoded(self.labels).codes
        if self.matched is None:
            p = self._probabilities(columns)
            known = ~np.isnan(p)
        else:
            guess = columns.labels(self.predicted)
            spelt = tuple(self.matched.get(label, label) for label in guess.levels)
            p = Factor(guess.codes, spelt).recoded(self.labels).codes
            known = p >= 0
        known &= y >= 0
        w = None if self.weights is None else read_weights(columns, self.weights)
        lost = ~known if w is None else (~known | np.isnan(w)) & (w != 0)
        known = known if w is None else known & (w > 0)
        return Located(columns, Scores(y, p, w).where(known), known, lost)

    def _probabilities(self, columns: Columns) -> Array:
        p = columns[self.predicted]
        p = p.as_numbers() if isinstance(p, Factor) else p.astype(float, copy=False)
        is_within = p.min(initial=0) >= -1 and p.max(initial=0) <= 2
        # A linear probability model strays less.
        if not is_within and np.count_nonzero(abs(p - 0.5) > 1.5) > 0.2 * len(p):
            raise GlmError(
                f"{shown(self.predicted)} runs from {np.nanmin(p):.3g} to {np.nanmax(p):.3g}, so "
                "it holds no probabilities. Divide percentages by 100, or convert log odds."
            )
        return p
