"""What the response means: a number, an event and its absence, or one of several outcomes."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from pdlogit.errors import GlmError, LabelWarning
from pdlogit.frame.factor import with_first
from pdlogit.frame.labels import (
    check_spellings,
    is_merely_sorted,
    near_duplicates,
    numbers_as_text,
    placeholders,
    spells_numbers,
)
from pdlogit.messages import listed, shown, suggestion
from pdlogit.model.census import Levels, Numbers
from pdlogit.model.options import Options

MAX_OUTCOMES = 200
_DECLARE = (
    "Make it an ordered category: pd.Categorical(column, [lowest, ..., highest], ordered=True)."
)

#: Labels that need no telling which is the event: the second.
PLAIN_PAIRS = (("0", "1"), ("-1", "1"), ("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t"))


@dataclass(frozen=True)
class Response:
    name: str
    #: "shares" are successes out of trials. Their labels are 0 and 1.
    kind: Literal["number", "binary", "shares", "outcomes"]
    labels: tuple[Any, ...] = ()  # The event comes second.

    @property
    def is_binary(self) -> bool:
        return self.kind in ("binary", "shares")

    @property
    def event(self) -> Any:
        return self.labels[1] if self.is_binary else None

    def code_of(self, label: Hashable) -> int:
        if not isinstance(label, Hashable) or label not in self.labels:
            hint = suggestion(label, self.labels)
            raise GlmError(f"The response {shown(self.name)} has no outcome {shown(label)}. {hint}")
        return self.labels.index(label)


def spelling(label: Hashable) -> str:
    return f"{label:g}" if isinstance(label, float) else str(label).strip().casefold()


def order_pair(
    name: str, labels: list[Any], event: Hashable, are_numbers: bool
) -> tuple[list[Any], list[Warning]]:
    """Two labels with the event second."""
    if event is not None:
        if event is pd.NA or event not in labels:
            hint = suggestion(event, labels)
            raise GlmError(f"The response {shown(name)} has no value {shown(event)}. {hint}")
        return (labels if labels[1] == event else labels[::-1]), []
    for ordered in (labels, labels[::-1]):
        if tuple(map(spelling, ordered)) in PLAIN_PAIRS:
            return ordered, []
    if are_numbers:
        raise GlmError(
            f"The response {shown(name)} is coded {listed(labels)}, and either could be the event. "
            f"Name it, as in event={shown(labels[1])}."
        )
    message = (
        f"The event of {shown(name)} is taken to be {shown(labels[1])}, its second level, and not "
        f"{shown(labels[0])}. Name the event with event= to be sure."
    )
    return labels, [LabelWarning(message)]


def interpret(
    name: str, seen: Levels | Numbers, options: Options, may_be_constant: bool
) -> tuple[Response, list[Warning]]:
    values = seen.used if isinstance(seen, Levels) else whole_as_integers(seen.values)
    is_counts = isinstance(seen, Numbers) and seen.is_counts
    is_amount = (
        isinstance(seen, Numbers)
        and values[0] != 0
        and not (options.binary and values[0] in (-1, 1))
    )
    if len(values) == 1 and not (is_amount and (may_be_constant or is_counts)):
        raise GlmError(
            f"The response {shown(name)} is {shown(values[0])} in every row that is used, so there "
            "is nothing to model. Check the filters, and the rows dropped as incomplete."
        )
    if options.kind.response in ("outcomes", "ordered"):
        assert isinstance(seen, Levels)
        check_spellings(name, values)
        notices = near_duplicates(name, values)
        notices += placeholders(name, values) if seen.factor.origin == "text" else []
        return _outcomes(name, seen, options), notices
    if isinstance(seen, Numbers):
        if not options.binary:
            is_binary = values == [0, 1] and options.kind.is_least_squares
            return Response(name, "binary", (0, 1)) if is_binary else Response(name, "number"), []
        has_trials = options.weights is not None and options.weight_type != "frequency"
        may_be_shares = has_trials or not options.kind.has_likelihood
        in_range = values[0] >= 0 and values[-1] <= 1 and values != [0, 1]
        if is_counts or (may_be_shares and in_range):
            if options.event is not None:
                raise GlmError(f"The response {shown(name)} counts successes. Leave event out.")
            return Response(name, "shares", (0, 1)), []
    elif not options.binary and (not options.kind.is_least_squares or len(values) != 2):
        if seen.factor.is_logical:
            return Response(name, "number"), []
        if spells_numbers(seen.factor.levels, seen.counts):
            raise numbers_as_text(name, seen.factor.levels, factor_will_do=False)
        raise GlmError(
            f"The {options.family} family needs numbers, but the response {shown(name)} has the "
            f"labels {listed(values)}. Convert it, or use logit, multinomial or ordinal."
        )
    if len(values) != 2:
        raise GlmError(
            f"The response {shown(name)} is not binary: its values include {listed(values, 10)}. "
            f"{_other_families(seen, values)}"
        )
    labels, notices = order_pair(name, values, options.event, isinstance(seen, Numbers))
    return Response(name, "binary", tuple(labels)), notices + near_duplicates(name, values)


def _other_families(seen: Levels | Numbers, values: list[Any]) -> str:
    """Advice for a response that is not binary, by what it is."""
    if isinstance(seen, Levels):
        return "Recode it to two values, or use multinomial, or ordinal if they have an order."
    if values[0] >= 0 and values[-1] <= 1:
        return "Give a proportion its trials as weights, or use family='quasibinomial'."
    if values[0] < 0 or not all(isinstance(value, int) for value in values):
        return "For a measurement, use family='gaussian'. Or recode it to two values."
    return (
        "Use family='gaussian' for a measurement, poisson for a count, or ordinal or multinomial "
        "for codes. Or recode it to two values."
    )


def whole_as_integers(values: Any) -> list[Any]:
    return [
        int(v) if isinstance(v, float) and v.is_integer() and abs(v) < 2**53 else v for v in values
    ]


def _outcomes(name: str, seen: Levels, options: Options) -> Response:
    labels = seen.used
    if options.kind.response == "ordered":
        _check_order(name, seen)
    if len(labels) > min(MAX_OUTCOMES, max(20, np.sum(seen.counts) / 2)):
        raise GlmError(
            f"The response {shown(name)} has {len(labels):,} outcomes ({listed(labels, 4)}). The "
            f"limit is {MAX_OUTCOMES}, and two rows each. Pool them, or use a family for numbers."
        )
    if (first := seen.factor.reference) is not None and first in labels:
        labels = with_first(labels, first)
    return Response(name, "outcomes", tuple(labels))


def _check_order(name: str, seen: Levels) -> None:
    factor, labels = seen.factor, seen.used
    if not any(isinstance(label, str) for label in labels):
        return
    if factor.origin != "declared":
        raise GlmError(
            f"The response {shown(name)} is text, so {listed(labels)} have no order. {_DECLARE}"
        )
    if is_merely_sorted(factor) and tuple(map(spelling, labels)) not in PLAIN_PAIRS:
        raise GlmError(
            f"The outcomes of {shown(name)} are only sorted as text ({listed(labels)}), which may "
            f"not be their order. {_DECLARE} If it is, use .cat.as_ordered()."
        )
